//! The objects that enforce a check on SQLite.
//!
//! After each changed row, a trigger inserts the keys of its slices into the view `recheck`. That view's
//! trigger judges the slice, and keeps a row in `open` while it is violated. Such a row breaks a deferred
//! foreign key, so COMMIT fails. No table here has a constraint that a statement's OR clause could override.

use super::text;
use crate::base::Dialect;
use crate::engine::triggers::{Conflict, Guard, GuardedTable};
use crate::sql::quote;
use crate::sql::slices::{FOUND, Route, Slicing};
use crate::sql::write::{join_conditions, quote_all};

pub struct Object {
    pub name: String,
    /// It begins with the kind and the name.
    pub sql: String,
}

/// By name. With foreign keys off the probe's cascade leaves a row, which needs no pragma to see.
pub const SHARED: [(&str, &str); 4] = [
    ("_canary_never", "CREATE TABLE _canary_never(id INTEGER PRIMARY KEY)"),
    (
        "_canary_probe",
        "CREATE TABLE _canary_probe(id INTEGER PRIMARY KEY, up REFERENCES _canary_probe ON DELETE CASCADE)",
    ),
    (
        "_canary_batch",
        "CREATE TABLE _canary_batch(never DEFAULT 0 REFERENCES _canary_never DEFERRABLE INITIALLY DEFERRED)",
    ),
    (
        "_canary_batch_begins",
        "CREATE TRIGGER _canary_batch_begins BEFORE INSERT ON _canary_batch BEGIN
  INSERT INTO _canary_probe VALUES (1, NULL), (2, 1);
  DELETE FROM _canary_probe WHERE id = 1;
  SELECT RAISE(ABORT, 'canary: a batch needs PRAGMA foreign_keys = ON') FROM _canary_probe;
END",
    ),
];

const IN_BATCH: &str = "EXISTS (SELECT 1 FROM _canary_batch)";
const MICROSECONDS_NOW: &str = "(julianday('now') - 2440587.5) * 86400000000";
const ROWID_NAMES: [&str; 3] = ["rowid", "oid", "_rowid_"];

struct Writer<'a> {
    guard: &'a Guard,
    slicing: &'a Slicing,
    /// The columns in which our tables have a slice's key.
    key: Vec<String>,
    /// For each of those, its COLLATE clause if it needs one.
    collations: Vec<String>,
    objects: Vec<Object>,
}

/// How a row leads to the keys of its slices.
struct Lookup {
    /// Each column of the key.
    values: Vec<String>,
    /// Empty if the row has the key itself.
    tables: Vec<String>,
    conditions: Vec<String>,
    finds_one_at_most: bool,
}

pub fn of(guard: &Guard) -> Vec<Object> {
    let slicing = &guard.slicing;
    let collate = |collation: &String| {
        if collation.is_empty() { String::new() } else { format!(" COLLATE {collation}") }
    };
    let mut writer = Writer {
        guard,
        slicing,
        key: (0..slicing.slice_key.len()).map(|place| format!("canary_k{place}")).collect(),
        collations: slicing.comparisons().iter().map(|comparison| collate(&comparison.collation)).collect(),
        objects: Vec::new(),
    };
    writer.tables();
    writer.recheck();
    writer.batch();
    for (number, table) in guard.tables.iter().enumerate() {
        writer.replacements(number, table);
    }
    for (number, route) in slicing.routes.iter().enumerate() {
        writer.changes(number, route);
    }
    writer.objects
}

impl Writer<'_> {
    fn name(&self, part: &str) -> String {
        self.guard.name.part(part)
    }

    fn add(&mut self, kind: &str, part: &str, rest: &str) {
        let name = self.name(part);
        self.objects.push(Object { sql: format!("CREATE {kind} {name}{rest}"), name });
    }

    fn trigger(&mut self, part: &str, event: &str, conditions: &[String], statements: &[String]) {
        let when =
            if conditions.is_empty() { String::new() } else { format!(" WHEN {}", conditions.join(" AND ")) };
        self.add("TRIGGER", part, &format!(" {event}{when} BEGIN\n  {};\nEND", statements.join(";\n  ")));
    }

    /// That a column has this place of the key that is being rechecked.
    fn has_new(&self, column: &str, place: usize) -> String {
        format!("{column} IS NEW.{}{}", self.key[place], self.collations[place])
    }

    fn have_new(&self, columns: &[String]) -> String {
        let conditions: Vec<_> =
            columns.iter().enumerate().map(|(place, column)| self.has_new(column, place)).collect();
        conditions.join(" AND ")
    }

    fn new_key(&self) -> String {
        self.key.iter().map(|column| format!("NEW.{column}")).collect::<Vec<_>>().join(", ")
    }

    fn tables(&mut self) {
        let key = self.key.join(", ");
        let collated: Vec<_> = self
            .key
            .iter()
            .zip(&self.collations)
            .map(|(column, collate)| format!("{column}{collate}"))
            .collect();
        let collated = collated.join(", ");
        let never = "never DEFAULT 0 REFERENCES _canary_never DEFERRABLE INITIALLY DEFERRED";
        self.add("TABLE", "open", &format!("({collated}, {never})"));
        self.add("INDEX", "open_key", &format!(" ON {}({key})", self.name("open")));
        self.add("TABLE", "noted", &format!("({collated})"));
        self.add("INDEX", "noted_key", &format!(" ON {}({key})", self.name("noted")));
        self.add("TABLE", "replaced", &format!("(source, {collated})"));
        self.add("INDEX", "replaced_source", &format!(" ON {}(source)", self.name("replaced")));

        let whole_key: Vec<_> = (0..self.slicing.key.len()).map(|place| format!("c{place}")).collect();
        self.add(
            "TABLE",
            "accepted",
            &format!("(id INTEGER PRIMARY KEY, {}, allowed, until)", whole_key.join(", ")),
        );
        let sliced = self
            .slicing
            .slice_key
            .iter()
            .zip(&self.collations)
            .map(|(column, collate)| format!("c{column}{collate}"));
        let indexed: Vec<_> = sliced.chain(whole_key).collect();
        self.add("INDEX", "accepted_key", &format!(" ON {}({})", self.name("accepted"), indexed.join(", ")));

        let nulls = vec!["NULL"; self.key.len()].join(", ");
        self.add("VIEW", "recheck", &format!("({key}) AS SELECT {nulls} WHERE 0"));
        let shown: Vec<_> = self.key.iter().map(|column| format!("quote({column})")).collect();
        let select = format!("SELECT {} AS id, {} AS key", text(&self.guard.id), shown.join(" || ', ' || "));
        self.add("VIEW", "refused", &format!(" AS {select} FROM {}", self.name("open")));
    }

    fn recheck(&mut self) {
        let (open, accepted) = (self.name("open"), self.name("accepted"));
        let violations = self.slicing.violations(Some(&|column, place| self.has_new(column, place)));
        let sliced: Vec<_> =
            self.slicing.slice_key.iter().map(|column| format!("{accepted}.c{column}")).collect();
        let in_slice = self.have_new(&sliced);
        // A call takes away a column's affinity and its collation, as a key that is accepted has neither.
        let exact: Vec<_> =
            (0..self.slicing.key.len()).map(|place| format!("coalesce({FOUND}.c{place}, NULL)")).collect();
        let same: Vec<_> = exact
            .iter()
            .enumerate()
            .map(|(place, found)| format!("{accepted}.c{place} IS {found}"))
            .collect();
        let same = same.join(" AND ");
        let allowed = format!(
            "SELECT allowed FROM {accepted} WHERE {in_slice} AND {same} AND (until IS NULL OR until > {MICROSECONDS_NOW})"
        );
        let statements = [
            format!("DELETE FROM {open} WHERE {}", self.have_new(&self.key)),
            format!(
                "DELETE FROM {accepted} WHERE {in_slice} AND NOT EXISTS (SELECT 1 FROM {violations} AND {same})"
            ),
            // This ends only the recheck of one key. It is far quicker than an INSERT with a WHERE.
            format!(
                "SELECT RAISE(IGNORE) WHERE NOT EXISTS (SELECT 1 FROM {violations}) OR (EXISTS (SELECT 1 FROM {accepted} WHERE {in_slice}) \
                 AND NOT EXISTS (SELECT 1 FROM {violations} GROUP BY {} HAVING count(*) > coalesce(({allowed}), 0)))",
                exact.join(", ")
            ),
            format!("INSERT INTO {open}({}) VALUES ({})", self.key.join(", "), self.new_key()),
        ];
        self.trigger(
            "now",
            &format!("INSTEAD OF INSERT ON {}", self.name("recheck")),
            &[format!("NOT {IN_BATCH}")],
            &statements,
        );

        let message = format!(
            "canary: {} is violated (to defer that to COMMIT, set PRAGMA foreign_keys = ON)",
            self.guard.id
        );
        let probe = [
            "INSERT INTO _canary_probe VALUES (1, NULL), (2, 1)".into(),
            "DELETE FROM _canary_probe WHERE id = 1".into(),
            format!("SELECT RAISE(ABORT, {}) FROM _canary_probe", text(&message)),
        ];
        // Only with foreign keys on can another row be open.
        self.trigger(
            "at_once",
            &format!("BEFORE INSERT ON {open}"),
            &[format!("NOT EXISTS (SELECT 1 FROM {open})")],
            &probe,
        );
    }

    /// While `_canary_batch` has a row, keys are only noted, each once.
    fn batch(&mut self) {
        let (noted, recheck) = (self.name("noted"), self.name("recheck"));
        let is_new = format!("NOT EXISTS (SELECT 1 FROM {noted} WHERE {})", self.have_new(&self.key));
        let note = [format!("INSERT INTO {noted} VALUES ({})", self.new_key())];
        self.trigger("later", &format!("INSTEAD OF INSERT ON {recheck}"), &[IN_BATCH.into(), is_new], &note);
        let flush = [format!("INSERT INTO {recheck} SELECT * FROM {noted}"), format!("DELETE FROM {noted}")];
        self.trigger("flush", "AFTER DELETE ON _canary_batch", &[format!("NOT {IN_BATCH}")], &flush);
    }

    fn lookup(&self, route: &Route, row: &str) -> Lookup {
        let values = self.slicing.columns_of(row, &route.table, &route.columns);
        let mut lookup =
            Lookup { values, tables: Vec::new(), conditions: Vec::new(), finds_one_at_most: true };
        let mut route = route;
        while let Some(hop) = &route.via {
            route = &self.slicing.routes[hop.route];
            let alias = format!("canary_t{}", hop.route);
            lookup.tables.push(format!("{} AS {alias}", route.table.relation.sql(Dialect::Sqlite)));
            let theirs = self.slicing.columns_of(&alias, &route.table, &hop.columns);
            lookup
                .conditions
                .extend(theirs.iter().zip(&lookup.values).map(|(theirs, own)| format!("{theirs} = {own}")));
            lookup.finds_one_at_most &= route.table.is_unique_by(&hop.columns);
            lookup.values = self.slicing.columns_of(&alias, &route.table, &route.columns);
        }
        lookup
    }

    /// Rechecks the slices of the row `OLD` or `NEW`.
    fn on_row(&mut self, part: &str, event: &str, mut conditions: Vec<String>, route: &Route, row: &str) {
        let Lookup { values, tables, conditions: joins, finds_one_at_most } = self.lookup(route, row);
        let from = format!("FROM {} WHERE {}", tables.join(" CROSS JOIN "), joins.join(" AND "));
        // An INSERT with a SELECT makes a temporary table each time, even for no row.
        let keys = if tables.is_empty() {
            format!("VALUES ({})", values.join(", "))
        } else if finds_one_at_most {
            let each: Vec<_> = values.iter().map(|value| format!("(SELECT {value} {from})")).collect();
            format!("VALUES ({})", each.join(", "))
        } else {
            format!("SELECT {} {from}", values.join(", "))
        };
        if !tables.is_empty() {
            conditions.push(format!("EXISTS (SELECT 1 {from})"));
        }
        self.trigger(part, event, &conditions, &[format!("INSERT INTO {} {keys}", self.name("recheck"))]);
    }

    fn changes(&mut self, number: usize, route: &Route) {
        let place = self.guard.tables.iter().position(|own| own.table.relation == route.table.relation);
        let place = place.expect("each route's table is guarded");
        let guarded = &self.guard.tables[place];
        let table = route.table.relation.sql(Dialect::Sqlite);
        let read = Vec::from_iter(self.slicing.tables[place].1.iter().copied());
        self.on_row(
            &format!("insert{number}"),
            &format!("AFTER INSERT ON {table}"),
            Vec::new(),
            route,
            "NEW",
        );
        self.on_row(
            &format!("delete{number}"),
            &format!("AFTER DELETE ON {table}"),
            Vec::new(),
            route,
            "OLD",
        );
        for (part, columns, row) in [("update", &read, "NEW"), ("leave", &route.columns, "OLD")] {
            let event = format!("AFTER {} ON {table}", update_of(guarded, columns));
            self.on_row(
                &format!("{part}{number}"),
                &event,
                vec![self.any_changed(guarded, columns)],
                route,
                row,
            );
        }
    }

    fn any_changed(&self, guarded: &GuardedTable, columns: &[usize]) -> String {
        let [old, new] = ["OLD", "NEW"].map(|row| self.slicing.columns_of(row, &guarded.table, columns));
        let changed =
            |(old, new)| format!("{old} IS NOT {new} COLLATE BINARY OR typeof({old}) <> typeof({new})");
        join_conditions(&Vec::from_iter(old.iter().zip(&new).map(changed)), "OR")
    }

    /// REPLACE deletes rows without firing their triggers, so their keys are noted before, and rechecked after.
    fn replacements(&mut self, number: usize, guarded: &GuardedTable) {
        let columns: Vec<_> =
            guarded.conflicts.iter().flat_map(|conflict| conflict.columns.clone()).collect();
        // A cascade or a trigger may update other rows meanwhile, and must leave these notes alone.
        let mut identity = self.slicing.columns_of("OLD", &guarded.table, &guarded.table.primary_key);
        if identity.is_empty() {
            identity.push("OLD.rowid".into());
        }
        let of_row: String = identity.iter().map(|column| format!(" || ' ' || quote({column})")).collect();
        self.around_replacement(guarded, &format!("insert{number}"), "INSERT", &number.to_string());
        self.around_replacement(
            guarded,
            &format!("update{number}"),
            &update_of(guarded, &columns),
            &format!("{number}{of_row}"),
        );
    }

    /// `source` is SQL for what tells this write's notes from those of others.
    fn around_replacement(&mut self, guarded: &GuardedTable, part: &str, event: &str, source: &str) {
        let table = guarded.table.relation.sql(Dialect::Sqlite);
        let own = format!("{} WHERE source = {source}", self.name("replaced"));
        let flush = vec![
            format!("INSERT INTO {} SELECT {} FROM {own}", self.name("recheck"), self.key.join(", ")),
            format!("DELETE FROM {own}"),
        ];
        // Those of a row that was ignored in the end are still there, as are those of the write that fired this one.
        let mut note = flush.clone();
        for route in self.slicing.routes.iter().filter(|route| route.table.relation == guarded.table.relation)
        {
            note.extend(
                guarded
                    .conflicts
                    .iter()
                    .map(|conflict| self.note_replaced(route, &conflict.condition, source)),
            );
        }
        let columns: Vec<_> =
            guarded.conflicts.iter().flat_map(|conflict| conflict.columns.clone()).collect();
        if columns.iter().any(|column| guarded.generated.contains(column)) {
            // SQLite computes a generated column of NEW from only those columns that a trigger names.
            note.push(format!(
                "SELECT {}",
                self.slicing.columns_of("NEW", &guarded.table, &columns).join(", ")
            ));
        }
        let exists =
            |conflict: &Conflict| format!("EXISTS (SELECT 1 FROM {table} WHERE {})", conflict.condition);
        let may_replace = format!("({})", Vec::from_iter(guarded.conflicts.iter().map(exists)).join(" OR "));
        self.trigger(&format!("pre_{part}"), &format!("BEFORE {event} ON {table}"), &[may_replace], &note);
        let has_noted = format!("EXISTS (SELECT 1 FROM {own})");
        self.trigger(&format!("post_{part}"), &format!("AFTER {event} ON {table}"), &[has_noted], &flush);
    }

    /// Notes the keys of the rows for which `condition` holds.
    fn note_replaced(&self, route: &Route, condition: &str, source: &str) -> String {
        let Lookup { values, tables, conditions, .. } = self.lookup(route, "canary_old");
        let columns = route.table.names(&route.columns).into_iter().map(|name| quote(Dialect::Sqlite, name));
        let named: Vec<_> = columns.map(|column| format!("{column} AS {column}")).collect();
        let table = route.table.relation.sql(Dialect::Sqlite);
        let old = format!("(SELECT {} FROM {table} WHERE {condition}) AS canary_old", named.join(", "));
        let joined = [&[old], &tables[..]].concat().join(" CROSS JOIN ");
        let filter = [&["1".to_owned()], &conditions[..]].concat().join(" AND ");
        format!(
            "INSERT INTO {} SELECT {source}, {} FROM {joined} WHERE {filter}",
            self.name("replaced"),
            values.join(", ")
        )
    }
}

/// The event of an UPDATE that may change one of these columns. Any other doesn't even compile the trigger.
fn update_of(guarded: &GuardedTable, columns: &[usize]) -> String {
    if columns.iter().any(|column| guarded.generated.contains(column)) {
        return "UPDATE".into();
    }
    let mut names = guarded.table.names(columns);
    names.sort_unstable();
    names.dedup();
    format!("UPDATE OF {}", quote_all(Dialect::Sqlite, names.into_iter().chain(ROWID_NAMES)))
}
