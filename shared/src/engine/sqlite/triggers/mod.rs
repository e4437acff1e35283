//! On SQLite: making, verifying and removing a check's triggers. `enforcing` and `tracking` say how they work.

mod enforcing;
mod notes;
mod script;
mod tables;
mod tracking;

use std::collections::{BTreeMap, BTreeSet};

use enforcing::SHARED;
use script::Object;
use serde::Deserialize;

use super::{Sqlite, functions};
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::triggers::{Described, Guard, GuardName, Mode, Triggers};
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

/// What all enforced checks have in common, if the guard is one of them.
fn shared_objects(guard: &Guard) -> Vec<Object> {
    let shared = if guard.mode == Mode::Enforce { &SHARED[..] } else { &[] };
    shared.iter().map(|(name, sql)| Object { name: name.to_string(), sql: sql.to_string() }).collect()
}

fn own_objects(guard: &Guard) -> Vec<Object> {
    match guard.mode {
        Mode::Enforce => enforcing::objects(guard),
        Mode::Track => tracking::objects(guard),
    }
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
        shared_objects(guard).into_iter().chain(own_objects(guard)).map(|object| object.sql).collect()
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
        if guard.mode == Mode::Enforce {
            refuse_old_orphans(db)?;
        }
        drop_objects(db, &guard.name)?;
        let existing = stored(db, "name GLOB '_canary_*'", &[])?;
        let mut lacking = shared_objects(guard);
        lacking.retain(|shared| existing.iter().all(|object| object.name != shared.name));
        for Object { name, sql } in lacking.into_iter().chain(own_objects(guard)) {
            // With the schema, no temporary table can stand in for the real one. SQLite doesn't store it.
            guard.run(db, &sql.replacen(&name, &format!("main.{name}"), 1))?;
        }
        match guard.mode {
            Mode::Enforce => {
                db.execute("DELETE FROM main._canary_batch", &[])?;
                // SQLite looks into a trigger only when a statement would fire it.
                guard.run(
                    db,
                    &format!(
                        "EXPLAIN INSERT INTO main.{}(canary_k0) VALUES (NULL)",
                        guard.name.part("recheck")
                    ),
                )?;
            }
            Mode::Track => {
                guard.run(db, &format!("INSERT INTO main.{} DEFAULT VALUES", guard.name.part("state")))?
            }
        }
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
        for Object { name, sql } in shared_objects(guard).into_iter().chain(own_objects(guard)) {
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
        let has_rows =
            |table: &str| db.has_rows(SqlOrigin::Canary, &format!("SELECT 1 FROM main.{table}"), &[]);
        let state = guard.name.part("state");
        match guard.mode {
            Mode::Enforce if has_rows("_canary_batch")? => {
                Ok(Some("a batch is open, so no write is judged".into()))
            }
            Mode::Track if !has_rows(&state)? => Ok(Some(format!("{state} has lost its row"))),
            _ => later_interruption(&all, guard),
        }
    }
}

/// The newest trigger runs first. If it ends its row's triggers with IGNORE or FAIL, ours never run.
fn later_interruption(all: &[Stored], guard: &Guard) -> Result<Option<String>> {
    let is_guarded =
        |table: &Value| guard.tables.iter().any(|own| table.as_str() == Some(&own.table.relation.name));
    let later =
        all.iter().skip_while(|object| object.kind != "trigger" || !object.name.starts_with(&guard.name.0));
    for trigger in later.filter(|object| !GuardName::is_in(&object.name) && is_guarded(&object.on_table)) {
        let text = words::normalized(Dialect::Sqlite, &trigger.sql.lossy_text())?.replace(' ', "");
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
