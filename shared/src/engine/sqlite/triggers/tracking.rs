//! The objects that track a check on SQLite.
//!
//! Each changed row appends notes to `noted`. No trigger names any table but its own and that one, so that the
//! check's other tables can be dropped or rebuilt. No constraint is there for a statement's OR clause to override.

use std::collections::BTreeSet;

use super::script::{Object, Script, collate, conflicting_columns, update_of};
use crate::base::Dialect;
use crate::engine::notes::{MOST_NOTES, STATE_COLUMNS};
use crate::engine::triggers::{Guard, GuardedTable};
use crate::sql::write::quote_all;

/// Past the cap, the oldest notes go so many at a time.
const NOTES_PER_TRIM: usize = 250;

struct Tracker<'a> {
    script: Script<'a>,
    guard: &'a Guard,
    noted: String,
}

pub fn objects(guard: &Guard) -> Vec<Object> {
    let mut tracker = Tracker { script: Script::new(guard), guard, noted: guard.name.part("noted") };
    tracker.tables();
    for (number, guarded) in guard.tables.iter().enumerate() {
        tracker.changes(number, guarded);
        tracker.replacements(number, guarded);
    }
    tracker.script.objects
}

impl Tracker<'_> {
    /// The columns have no type, so that they change no value.
    fn columns(&self, hop: usize) -> String {
        let slicing = &self.guard.slicing;
        let fields = slicing.fields(hop).into_iter().zip(slicing.routes[hop].comparisons());
        Vec::from_iter(fields.map(|(field, comparison)| field + &collate(comparison))).join(", ")
    }

    fn tables(&mut self) {
        let hops = [0].into_iter().chain(self.guard.slicing.hops());
        let fields = Vec::from_iter(hops.map(|hop| self.columns(hop))).join(", ");
        self.script.add("TABLE", "noted", &format!("(id INTEGER PRIMARY KEY, hop, {fields})"));
        self.script.add("TABLE", "kept", &format!("({})", self.columns(0)));
        self.script.add("TABLE", "state", &format!("({STATE_COLUMNS})"));
        let noted = &self.noted;
        self.script.trigger(
            "trim",
            &format!("AFTER INSERT ON {noted}"),
            &[format!("NEW.id % {NOTES_PER_TRIM} = 0")],
            &[format!("DELETE FROM {noted} WHERE id <= NEW.id - {}", MOST_NOTES - NOTES_PER_TRIM)],
        );
    }

    /// The beginning of an INSERT of a route's note, and its hop.
    fn insert(&self, route: usize) -> (String, usize) {
        let hop = self.guard.slicing.hop_of(route);
        (format!("INSERT INTO {}(hop, {})", self.noted, self.guard.slicing.fields(hop).join(", ")), hop)
    }

    /// Statements that note the row `OLD` or `NEW`.
    fn note(&self, guarded: &GuardedTable, row: &str) -> Vec<String> {
        let mut statements = Vec::new();
        for (number, route) in self.guard.routes_of(guarded) {
            let (insert, hop) = self.insert(number);
            let values = self.guard.slicing.columns_of(row, &route.table, &route.columns);
            statements.push(format!("{insert} VALUES ({hop}, {})", values.join(", ")));
        }
        statements
    }

    /// A row is noted before it is written, wherever its values are known by then: another trigger that fails
    /// under OR FAIL, or raises IGNORE, can keep a write and skip the AFTER triggers. A spare note does no harm.
    fn changes(&mut self, number: usize, guarded: &GuardedTable) {
        let read = self.guard.columns_read(number);
        let noted: Vec<_> =
            self.guard.routes_of(guarded).flat_map(|(_, route)| route.columns.clone()).collect();
        let timing = |columns: &[usize], late: &BTreeSet<usize>| {
            if columns.iter().any(|column| late.contains(column)) { "AFTER" } else { "BEFORE" }
        };
        let of_new_key = timing(&noted, &guarded.settled_late);
        let mut add = |part: &str, event: String, changed: Option<&[usize]>, row: &str| {
            let conditions = Vec::from_iter(changed.map(|columns| self.script.any_changed(guarded, columns)));
            let event = format!("{event} ON {}", guarded.table.relation.sql(Dialect::Sqlite));
            let statements = self.note(guarded, row);
            self.script.trigger(&format!("{part}{number}"), &event, &conditions, &statements);
        };
        add("insert", format!("{of_new_key} INSERT"), None, "NEW");
        add("delete", "BEFORE DELETE".into(), None, "OLD");
        add(
            "update",
            format!("{} {}", timing(&read, &guarded.generated), update_of(guarded, &read)),
            Some(&read),
            "OLD",
        );
        add("enter", format!("{of_new_key} {}", update_of(guarded, &noted)), Some(&noted), "NEW");
    }

    /// REPLACE deletes rows without firing their triggers, so any row that is in a new one's way is noted.
    fn replacements(&mut self, number: usize, guarded: &GuardedTable) {
        let table = guarded.table.relation.sql(Dialect::Sqlite);
        let mut statements = Vec::new();
        for (route_number, route) in self.guard.routes_of(guarded) {
            let (insert, hop) = self.insert(route_number);
            let columns = quote_all(Dialect::Sqlite, route.table.names(&route.columns));
            for conflict in &guarded.conflicts {
                statements.push(format!(
                    "{insert} SELECT {hop}, {columns} FROM {table} WHERE {}",
                    conflict.condition
                ));
            }
        }
        let update = update_of(guarded, &conflicting_columns(guarded));
        self.script.before_replacement(guarded, &format!("pre_insert{number}"), "INSERT", statements.clone());
        self.script.before_replacement(guarded, &format!("pre_update{number}"), &update, statements);
    }
}
