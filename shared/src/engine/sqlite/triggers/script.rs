//! Writes the objects of one check on SQLite, whether it is enforced or tracked.

use crate::base::Dialect;
use crate::engine::triggers::{Conflict, Guard, GuardedTable};
use crate::sql::slices::Comparison;
use crate::sql::write::{join_conditions, quote_all};

const ROWID_NAMES: [&str; 3] = ["rowid", "oid", "_rowid_"];

pub struct Object {
    pub name: String,
    /// It begins with the kind and the name.
    pub sql: String,
}

pub struct Script<'a> {
    guard: &'a Guard,
    pub objects: Vec<Object>,
}

impl<'a> Script<'a> {
    pub fn new(guard: &'a Guard) -> Self {
        Self { guard, objects: Vec::new() }
    }

    pub fn add(&mut self, kind: &str, part: &str, rest: &str) {
        let name = self.guard.name.part(part);
        self.objects.push(Object { sql: format!("CREATE {kind} {name}{rest}"), name });
    }

    pub fn trigger(&mut self, part: &str, event: &str, conditions: &[String], statements: &[String]) {
        let when =
            if conditions.is_empty() { String::new() } else { format!(" WHEN {}", conditions.join(" AND ")) };
        self.add("TRIGGER", part, &format!(" {event}{when} BEGIN\n  {};\nEND", statements.join(";\n  ")));
    }

    pub fn any_changed(&self, guarded: &GuardedTable, columns: &[usize]) -> String {
        let [old, new] =
            ["OLD", "NEW"].map(|row| self.guard.slicing.columns_of(row, &guarded.table, columns));
        let changed =
            |(old, new)| format!("{old} IS NOT {new} COLLATE BINARY OR typeof({old}) <> typeof({new})");
        join_conditions(&Vec::from_iter(old.iter().zip(&new).map(changed)), "OR")
    }

    /// A trigger that runs before an INSERT or an UPDATE whose row conflicts with another, and so may replace it.
    pub fn before_replacement(
        &mut self,
        guarded: &GuardedTable,
        part: &str,
        event: &str,
        mut statements: Vec<String>,
    ) {
        let table = guarded.table.relation.sql(Dialect::Sqlite);
        let columns = conflicting_columns(guarded);
        if columns.iter().any(|column| guarded.generated.contains(column)) {
            // SQLite computes a generated column of NEW from only those columns that a trigger names.
            statements.push(format!(
                "SELECT {}",
                self.guard.slicing.columns_of("NEW", &guarded.table, &columns).join(", ")
            ));
        }
        let exists =
            |conflict: &Conflict| format!("EXISTS (SELECT 1 FROM {table} WHERE {})", conflict.condition);
        let may_replace = format!("({})", Vec::from_iter(guarded.conflicts.iter().map(exists)).join(" OR "));
        self.trigger(part, &format!("BEFORE {event} ON {table}"), &[may_replace], &statements);
    }
}

/// A COLLATE clause, if the comparison needs one.
pub fn collate(comparison: &Comparison) -> String {
    if comparison.collation.is_empty() { String::new() } else { format!(" COLLATE {}", comparison.collation) }
}

/// Those by which a row can come to replace another.
pub fn conflicting_columns(guarded: &GuardedTable) -> Vec<usize> {
    guarded.conflicts.iter().flat_map(|conflict| conflict.columns.clone()).collect()
}

/// The event of an UPDATE that may change one of these columns. Any other doesn't even compile the trigger.
pub fn update_of(guarded: &GuardedTable, columns: &[usize]) -> String {
    if columns.iter().any(|column| guarded.generated.contains(column)) {
        return "UPDATE".into();
    }
    let mut names = guarded.table.names(columns);
    names.sort_unstable();
    names.dedup();
    format!("UPDATE OF {}", quote_all(Dialect::Sqlite, names.into_iter().chain(ROWID_NAMES)))
}
