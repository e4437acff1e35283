//! On SQLite: making, verifying and removing the triggers that enforce a check. `objects` says how they work.

mod objects;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use objects::{Object, SHARED};
use serde::Deserialize;

use super::{Sqlite, functions};
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::triggers::{Described, Guard, GuardName, Triggers};
use crate::engine::{Database, Row, Sandbox, SqlOrigin};
use crate::sql::resolve::FunctionUse;
use crate::sql::{Relation, literal, quote, words};

/// The view that says which checks and keys keep a transaction from committing.
const REFUSED: &str = "_canary_refused";

#[derive(Deserialize)]
struct Stored {
    kind: String,
    name: String,
    /// In lower case.
    on_table: Value,
    sql: Value,
}

/// Oldest first.
fn stored(db: &dyn Database, filter: &str, params: &[Value]) -> Result<Vec<Stored>> {
    let columns = "type AS kind, name, lower(tbl_name) AS on_table, sql";
    db.query(&format!("SELECT {columns} FROM main.sqlite_master WHERE {filter} ORDER BY rowid"), params)
}

impl Triggers for Sqlite {
    fn describe(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Described> {
        tables::describe(sandbox, relation)
    }

    fn unfit_call<'c>(&self, db: &dyn Database, calls: &'c [FunctionUse]) -> Result<Option<&'c FunctionUse>> {
        if calls.is_empty() {
            return Ok(None);
        }
        let known = functions::list(db)?;
        let is_fit = |call: &&FunctionUse| {
            let forms = || known.iter().filter(|function| function.name == call.function.name);
            // Before 3.38 the JSON functions came as an extension that was built in.
            let is_sqlites =
                call.function.name.starts_with("json") || forms().any(|function| function.is_built_in);
            is_sqlites && !forms().any(|function| function.is_volatile() && !call.is_operator)
        };
        Ok(calls.iter().find(|call| !is_fit(call)))
    }

    fn statements(&self, _: &dyn Database, guard: &Guard) -> Vec<String> {
        SHARED
            .iter()
            .map(|(_, sql)| sql.to_string())
            .chain(objects::of(guard).into_iter().map(|object| object.sql))
            .collect()
    }

    fn accepted_table(&self, _: &dyn Database, guard: &Guard) -> String {
        format!("main.{}", guard.name.part("accepted"))
    }

    fn tables_in_plan(&self, db: &dyn Database, guard: &Guard) -> Result<BTreeSet<Relation>> {
        const OPCODE: usize = 1;
        const ROOT_PAGE: usize = 3;
        let mut pages = Vec::new();
        db.run(guard.origin(), &format!("EXPLAIN {}", guard.sql), &[], &mut |row: &dyn Row| {
            if matches!(row.get(OPCODE)?.as_str(), Some("OpenRead" | "ReopenIdx")) {
                pages.push(row.get(ROOT_PAGE)?.as_int().unwrap_or(0).to_string());
            }
            Ok(())
        })?;
        let read = stored(db, &format!("rootpage IN ({})", pages.join(", ")), &[])?;
        Ok(read
            .iter()
            .map(|object| Relation::unqualified(object.on_table.text().unwrap_or_default()))
            .collect())
    }

    fn make(&self, db: &dyn Database, guard: &Guard) -> Result<()> {
        refuse_old_orphans(db)?;
        drop_objects(db, &guard.name)?;
        let existing = stored(db, "name GLOB '_canary_*'", &[])?;
        for (name, sql) in
            SHARED.iter().filter(|(name, _)| existing.iter().all(|object| object.name != *name))
        {
            guard.run(db, &sql.replacen(name, &format!("main.{name}"), 1))?;
        }
        for Object { name, sql } in objects::of(guard) {
            // With the schema, no temporary table can stand in for the real one. SQLite doesn't store it.
            guard.run(db, &sql.replacen(&name, &format!("main.{name}"), 1))?;
        }
        db.execute("DELETE FROM main._canary_batch", &[])?;
        // SQLite looks into a trigger only when a statement would fire it.
        guard.run(
            db,
            &format!("EXPLAIN INSERT INTO main.{}(canary_k0) VALUES (NULL)", guard.name.part("recheck")),
        )?;
        settle_shared(db)
    }

    fn remove(&self, db: &dyn Database, name: &GuardName) -> Result<()> {
        if drop_objects(db, name)? { settle_shared(db) } else { Ok(()) }
    }

    fn fault(&self, db: &dyn Database, guard: &Guard) -> Result<Option<String>> {
        let all = stored(db, "type = 'trigger' OR name GLOB '_canary_*'", &[])?;
        let by_name: BTreeMap<_, _> = all
            .iter()
            .map(|object| (object.name.as_str(), object.sql.as_str().unwrap_or_default()))
            .collect();
        let shared = SHARED.iter().map(|(name, sql)| Object { name: name.to_string(), sql: sql.to_string() });
        for Object { name, sql } in shared.chain(objects::of(guard)) {
            let normal = |sql: &str| words::normalized(Dialect::Sqlite, sql);
            match by_name.get(name.as_str()) {
                None => return Ok(Some(format!("{name} is missing"))),
                // Renaming something and back again leaves its name in other quotes.
                Some(found) if *found != sql && normal(found)? != normal(&sql)? => {
                    return Ok(Some(format!("{name} is not as the check and its tables now need it")));
                }
                Some(_) => {}
            }
        }
        if db.has_rows(SqlOrigin::Canary, "SELECT 1 FROM main._canary_batch", &[])? {
            return Ok(Some("a batch is open, so no write is judged".into()));
        }
        later_interruption(&all, guard)
    }
}

/// The newest trigger runs first. If it ends its row's triggers with IGNORE or FAIL, ours never run.
fn later_interruption(all: &[Stored], guard: &Guard) -> Result<Option<String>> {
    let is_guarded =
        |table: &Value| guard.tables.iter().any(|own| table.as_str() == Some(&own.table.relation.name));
    let later =
        all.iter().skip_while(|object| object.kind != "trigger" || !object.name.starts_with(&guard.name.0));
    for trigger in later.filter(|object| !GuardName::is_in(&object.name) && is_guarded(&object.on_table)) {
        let text =
            words::normalized(Dialect::Sqlite, trigger.sql.as_str().unwrap_or_default())?.replace(' ', "");
        if text.contains("raise(ignore") || text.contains("raise(fail") {
            return Ok(Some(format!("the later trigger {} can keep canary's from running", trigger.name)));
        }
    }
    Ok(None)
}

/// SQLite keeps one count of deferred violations, so deleting an old orphan would cancel out a new violation.
fn refuse_old_orphans(db: &dyn Database) -> Result<()> {
    for table in stored(db, "type = 'table' AND sql LIKE '%deferred%' AND name NOT GLOB '_canary_*'", &[])? {
        let sql = format!("PRAGMA main.foreign_key_check({})", quote(Dialect::Sqlite, &table.name));
        if db.has_rows(SqlOrigin::Canary, &sql, &[])? {
            let message = format!(
                "rows of {} break a deferred foreign key, and deleting one would let a violation commit",
                table.name
            );
            return Err(Error::new(Kind::Assertion, message)
                .hint("Mend them first. PRAGMA foreign_key_check lists them."));
        }
    }
    Ok(())
}

/// Returns whether there were any.
fn drop_objects(db: &dyn Database, name: &GuardName) -> Result<bool> {
    let own = stored(db, "name GLOB $1", &[name.part("*").into()])?;
    for kind in ["trigger", "view", "table"] {
        for object in own.iter().filter(|object| object.kind == kind) {
            db.execute(&format!("DROP {kind} IF EXISTS main.{}", quote(Dialect::Sqlite, &object.name)), &[])?;
        }
    }
    Ok(!own.is_empty())
}

/// Makes the view of all checks' open violations anew, or with the last check removes all that they share.
fn settle_shared(db: &dyn Database) -> Result<()> {
    db.execute(&format!("DROP VIEW IF EXISTS main.{REFUSED}"), &[])?;
    let views = stored(db, "type = 'view' AND name GLOB '_canary_*_refused'", &[])?;
    if views.is_empty() {
        for (name, _) in SHARED.iter().rev().filter(|(_, sql)| sql.starts_with("CREATE TABLE")) {
            db.execute(&format!("DROP TABLE IF EXISTS main.{name}"), &[])?;
        }
        return Ok(());
    }
    let selects: Vec<_> = views.iter().map(|view| format!("SELECT id, key FROM {}", view.name)).collect();
    let union = crate::engine::of(Dialect::Sqlite).union_all(&selects);
    db.execute(&format!("CREATE VIEW main.{REFUSED} AS {union}"), &[]).map(drop)
}

fn text(value: &str) -> String {
    literal(Dialect::Sqlite, value)
}
