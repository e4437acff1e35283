//! On Postgres: making, verifying and removing a check's triggers. `enforcing` and `tracking` say how they work.

mod enforcing;
mod layout;
mod notes;
mod queries;
mod tables;
mod tracking;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use layout::{Expected, Layout};
use serde::Deserialize;
use serde_json::Value as Json;

use super::Postgres;
use crate::base::{Dialect, Error, Kind, Result, Value, json};
use crate::engine::triggers::{Described, Guard, GuardName, Mode, Triggers};
use crate::engine::{Database, Sandbox, Scope};
use crate::sql::Relation;
use crate::sql::resolve::FunctionUse;
use crate::sql::slices::{Route, unsliceable};
use crate::sql::write::array_text;

const OBJECTS: &str = include_str!("../../../../../sql/postgres/triggers/objects.sql");
const UNFIT_FUNCTIONS: &str = include_str!("../../../../../sql/postgres/triggers/unfit-functions.sql");
const HIDDEN_EQUALITY: &str = include_str!("../../../../../sql/postgres/triggers/hidden-equality.sql");
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// What `tgenabled` is for a trigger that fires whatever the session's replication role.
const ALWAYS: &str = "A";

/// One of a check's objects, as the catalog has it.
#[derive(Deserialize)]
struct Stored {
    kind: String,
    schema: String,
    name: String,
    /// What DROP takes; for a trigger, when it is enabled.
    signature: String,
    /// Of a function that runs as its owner.
    source: Option<String>,
    table_schema: Option<String>,
    table_name: Option<String>,
    is_for_each_row: bool,
    /// Those that a trigger's condition reads.
    columns: BTreeSet<String>,
}

impl Stored {
    fn all(db: &dyn Database, name: &GuardName) -> Result<Vec<Self>> {
        db.query(OBJECTS, &[name.0.as_str().into(), db.tenant().unwrap_or_default().into()])
    }

    fn table(&self) -> Option<Relation> {
        Some(Relation { schema: self.table_schema.clone(), name: self.table_name.clone()? })
    }
}

impl Triggers for Postgres {
    fn describe(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Described> {
        tables::describe(sandbox, relation)
    }

    fn unfit_call<'c>(&self, db: &dyn Database, calls: &'c [FunctionUse]) -> Result<Option<&'c FunctionUse>> {
        if calls.is_empty() {
            return Ok(None);
        }
        let names: BTreeSet<_> = calls.iter().map(|call| &call.function.name).collect();
        let unfit: Vec<String> = db.query(UNFIT_FUNCTIONS, &[Value::json(&names)])?;
        let reads_clock = |call: &FunctionUse| call.function.name == "age" && call.arguments == 1;
        Ok(calls.iter().find(|call| unfit.contains(&call.function.name) || reads_clock(call)))
    }

    fn statements(&self, db: &dyn Database, guard: &Guard) -> Vec<String> {
        Layout::of(db, guard).design().statements
    }

    fn accepted_table(&self, db: &dyn Database, guard: &Guard) -> String {
        Layout::of(db, guard).name("accepted")
    }

    fn tables_in_plan(&self, db: &dyn Database, guard: &Guard) -> Result<BTreeSet<Relation>> {
        let plan: String = db.query_one_by(
            guard.origin(),
            &format!("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {}", guard.sql),
            &[],
        )?;
        let mut pending: Vec<Json> = vec![json::parse(&plan).map_err(Error::internal)?];
        let mut read = BTreeSet::new();
        while let Some(node) = pending.pop() {
            if let Some(name) = node["Relation Name"].as_str() {
                read.insert(Relation {
                    schema: node["Schema"].as_str().map(String::from),
                    name: name.into(),
                });
            }
            match node {
                Json::Array(nodes) => pending.extend(nodes),
                Json::Object(fields) => pending.extend(fields.into_values()),
                _ => {}
            }
        }
        Ok(read)
    }

    fn make(&self, db: &dyn Database, guard: &Guard) -> Result<()> {
        if db.query_one("SELECT current_setting('transaction_isolation') NOT LIKE 'read%'", &[])? {
            let message = "this transaction's snapshot could miss a violation that was committed before the triggers are there";
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Do it after BEGIN ISOLATION LEVEL READ COMMITTED."));
        }
        let tables: BTreeSet<_> = guard.tables.iter().map(|guarded| guarded.table.relation.clone()).collect();
        refuse_foreign_owner(db, &tables)?;
        refuse_hidden_equality(db, guard)?;
        self.remove(db, &guard.name)?;
        lock(db, &tables, "SHARE ROW EXCLUSIVE")?;
        let layout = Layout::of(db, guard);
        for statement in layout.design().statements {
            guard.run(db, &statement)?;
        }
        revoke_writes(db, &layout)?;
        if guard.mode == Mode::Track {
            return Ok(());
        }
        refuse_unsteady_operator(db, &layout)?;
        // A type that can't be hashed or sorted would otherwise fail the first write.
        guard.run(db, &layout.rehearsal())
    }

    fn remove(&self, db: &dyn Database, name: &GuardName) -> Result<()> {
        let stored = Stored::all(db, name)?;
        let guarded =
            stored.iter().filter_map(Stored::table).filter(|table| !table.name.starts_with(&name.0));
        lock(db, &guarded.collect(), "ACCESS EXCLUSIVE")?;
        // A table can't be dropped while this transaction has notes in it that wait for COMMIT.
        for trigger in
            stored.iter().filter(|object| object.kind == "TRIGGER" && object.name == name.part("commit"))
        {
            let in_schema =
                |name| Relation { schema: Some(trigger.schema.clone()), name }.sql(Dialect::Postgres);
            db.execute(&format!("DELETE FROM {}", in_schema(name.part("queue"))), &[])?;
            db.execute(&format!("SET CONSTRAINTS {} IMMEDIATE", in_schema(trigger.name.clone())), &[])?;
        }
        for kind in ["FUNCTION", "TABLE", "TYPE", "SEQUENCE"] {
            let own: Vec<_> = stored
                .iter()
                .filter(|object| object.kind == kind)
                .map(|object| object.signature.as_str())
                .collect();
            if !own.is_empty() {
                quietly(db, &format!("DROP {kind} IF EXISTS {} CASCADE", own.join(", ")))?;
            }
        }
        Ok(())
    }

    fn fault(&self, db: &dyn Database, guard: &Guard) -> Result<Option<String>> {
        let layout = Layout::of(db, guard);
        let mut stored = Stored::all(db, &guard.name)?;
        stored.retain(|object| object.schema == layout.schema);
        if let Some(weak) =
            stored.iter().find(|object| object.kind == "TRIGGER" && object.signature != ALWAYS)
        {
            let table = weak.table_name.as_deref().unwrap_or_default();
            return Ok(Some(format!("the trigger {} on {table} is no longer enabled always", weak.name)));
        }
        for Expected { name, table, is_for_each_row, source, columns } in layout.design().expected {
            let Some(found) = stored.iter().find(|object| object.name == name && object.table() == table)
            else {
                return Ok(Some(format!("{name} is missing")));
            };
            if found.source != source || found.is_for_each_row != is_for_each_row || found.columns != columns
            {
                return Ok(Some(format!("{name} is not as the check and its tables now need it")));
            }
        }
        match guard.mode {
            Mode::Enforce => lost_partition(db, &layout, &stored),
            Mode::Track => {
                if db.has_rows(guard.origin(), &format!("SELECT 1 FROM {}", layout.name("state")), &[])? {
                    return Ok(None);
                }
                Ok(Some(format!("{} has lost its row", guard.name.part("state"))))
            }
        }
    }
}

/// A partition that is added gets the row triggers by itself. One that goes takes its rows unseen.
fn lost_partition(db: &dyn Database, layout: &Layout, stored: &[Stored]) -> Result<Option<String>> {
    let guard = layout.guard;
    let partitions: Vec<_> = guard.tables.iter().flat_map(|guarded| &guarded.partitions).collect();
    let is_guarded_partition = |object: &&Stored| {
        object.name == layout.trigger_name("truncate")
            && object.table().is_some_and(|table| partitions.contains(&&table))
    };
    let left = stored.iter().filter(is_guarded_partition).count();
    let installed: Vec<usize> =
        db.query_by(guard.origin(), &format!("SELECT partitions FROM {}", layout.name("installed")), &[])?;
    Ok(match installed[..] {
        [count] if count == left => None,
        [_] => Some("a partition has been detached or dropped".into()),
        _ => Some(format!("{} has lost its row", guard.name.part("installed"))),
    })
}

/// Postgres would name each object that the statement takes along.
fn quietly(db: &dyn Database, statement: &str) -> Result<()> {
    const SET: &str = "SELECT set_config('client_min_messages', $1, true)";
    let before: String = db.query_one("SELECT current_setting('client_min_messages')", &[])?;
    db.execute(SET, &["error".into()])?;
    db.execute(statement, &[])?;
    db.execute(SET, &[before.into()]).map(drop)
}

/// It lets go of all of them after a short wait, so that no writer is ended as its partner in a deadlock.
fn lock(db: &dyn Database, tables: &BTreeSet<Relation>, mode: &str) -> Result<()> {
    let names: Vec<_> = tables.iter().map(|table| table.sql(Dialect::Postgres)).collect();
    let sql = format!("LOCK TABLE {} IN {mode} MODE", names.join(", "));
    if names.is_empty() {
        return Ok(());
    }
    let longest_wait = db.engine().longest_safe_wait(db)?.unwrap_or(LOCK_TIMEOUT);
    let spell = longest_wait / names.len() as u32;
    let start = Instant::now();
    loop {
        let attempt =
            || db.within(Scope::LockWait(spell.max(Duration::from_millis(1))), || db.execute(&sql, &[]));
        match db.within(Scope::Write { eager: false }, attempt) {
            Err(error) if error.is_contention() && start.elapsed() < LOCK_TIMEOUT => {}
            result => return result.map(drop),
        }
    }
}

fn refuse_foreign_owner(db: &dyn Database, tables: &BTreeSet<Relation>) -> Result<()> {
    let sql = "SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = $1::text::regclass AND NOT pg_has_role(relowner, 'USAGE')";
    for table in tables {
        if let Some(owner) = db.query::<String>(sql, &[table.sql(Dialect::Postgres).into()])?.pop() {
            let message = format!("only the owner of {}, {owner}, can put triggers on it", table.name);
            return Err(Error::new(Kind::Denied, message).hint("Install the check as that role."));
        }
    }
    Ok(())
}

/// An operator has no name in the query by which its function could have been vetted.
fn refuse_unsteady_operator(db: &dyn Database, layout: &Layout) -> Result<()> {
    let sql = "SELECT o.oprname FROM pg_depend d JOIN pg_operator o ON o.oid = d.refobjid JOIN pg_proc p ON p.oid = o.oprcode
               WHERE d.classid = 'pg_proc'::regclass AND d.objid = $1::text::regproc AND d.refclassid = 'pg_operator'::regclass
                 AND p.provolatile <> 'i'";
    match db.query::<String>(sql, &[layout.name("refused").into()])?.pop() {
        Some(name) => {
            Err(unsliceable(format!("the operator {name} is not immutable"), "Compare stored values alone."))
        }
        None => Ok(()),
    }
}

/// GROUP BY always uses a type's own equality. A bare `=` would fall back on that of text, and cut a group in two.
fn refuse_hidden_equality(db: &dyn Database, guard: &Guard) -> Result<()> {
    let comparisons = guard.slicing.routes.iter().flat_map(Route::comparisons);
    let types: Vec<Value> = comparisons.map(|comparison| comparison.type_name.as_str().into()).collect();
    match db.query_by::<String>(guard.origin(), HIDDEN_EQUALITY, &[array_text(&types).into()])?.pop() {
        Some(name) => Err(unsliceable(
            format!("the `=` of the type {name} is not on the search_path"),
            "Add the type's schema to the search_path.",
        )),
        None => Ok(()),
    }
}

/// ALTER DEFAULT PRIVILEGES may have let a writer accept its own violations. Others may still read, for backups.
fn revoke_writes(db: &dyn Database, layout: &Layout) -> Result<()> {
    let sql = "
        SELECT DISTINCT format('REVOKE %s FROM %s', what, CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END)
        FROM (SELECT format('INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER ON %s', oid::regclass), relacl, relowner, relnamespace
              FROM pg_class WHERE relname >= $1::name AND relname < ($1 || '~')::name AND relkind = 'r'
              UNION ALL
              SELECT format('USAGE, UPDATE ON SEQUENCE %s', oid::regclass), relacl, relowner, relnamespace
              FROM pg_class WHERE relname >= $1::name AND relname < ($1 || '~')::name AND relkind = 'S'
              UNION ALL
              SELECT format('ALL ON FUNCTION %s', oid::regprocedure), coalesce(proacl, acldefault('f', proowner)), proowner, pronamespace
              FROM pg_proc WHERE proname >= $1::name AND proname < ($1 || '~')::name) AS own (what, privileges, owner, schema),
             aclexplode(privileges) AS acl
        WHERE acl.grantee <> owner AND schema = (SELECT oid FROM pg_namespace WHERE nspname = $2::name)";
    for revocation in
        db.query::<String>(sql, &[layout.guard.name.0.as_str().into(), layout.schema.as_str().into()])?
    {
        db.send(&revocation, &[])?;
    }
    Ok(())
}
