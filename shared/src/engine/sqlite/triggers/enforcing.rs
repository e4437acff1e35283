//! The objects that enforce a check on SQLite.
//!
//! After each changed row, a trigger inserts the keys of its slices into the view `recheck`. That view's
//! trigger judges the slice, and keeps a row in `open` while it is violated. Such a row breaks a deferred
//! foreign key, so COMMIT fails. No table here has a constraint that a statement's OR clause could override.

use super::script::{Object, Script, collate, conflicting_columns, update_of};
use super::text;
use crate::base::Dialect;
use crate::engine::triggers::{Guard, GuardedTable};
use crate::sql::quote;
use crate::sql::slices::{FOUND, Lookup, Route, Slicing};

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

struct Enforcer<'a> {
    script: Script<'a>,
    guard: &'a Guard,
    slicing: &'a Slicing,
    /// The columns in which our tables have a slice's key.
    key: Vec<String>,
    /// For each of those, its COLLATE clause if it needs one.
    collations: Vec<String>,
}

pub fn objects(guard: &Guard) -> Vec<Object> {
    let slicing = &guard.slicing;
    let mut enforcer = Enforcer {
        script: Script::new(guard),
        guard,
        slicing,
        key: (0..slicing.slice_key.len()).map(|place| format!("canary_k{place}")).collect(),
        collations: slicing.routes[0].comparisons().map(collate).collect(),
    };
    enforcer.tables();
    enforcer.recheck();
    enforcer.batch();
    for (number, table) in guard.tables.iter().enumerate() {
        enforcer.replacements(number, table);
    }
    for (number, route) in slicing.routes.iter().enumerate() {
        enforcer.changes(number, route);
    }
    enforcer.script.objects
}

impl Enforcer<'_> {
    fn name(&self, part: &str) -> String {
        self.guard.name.part(part)
    }

    fn lookup(&self, route: &Route, row: &str) -> Lookup {
        self.slicing.lookup(route, self.slicing.columns_of(row, &route.table, &route.columns))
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
        self.script.add("TABLE", "open", &format!("({collated}, {never})"));
        self.script.add("INDEX", "open_key", &format!(" ON {}({key})", self.name("open")));
        self.script.add("TABLE", "noted", &format!("({collated})"));
        self.script.add("INDEX", "noted_key", &format!(" ON {}({key})", self.name("noted")));
        self.script.add("TABLE", "replaced", &format!("(source, {collated})"));
        self.script.add("INDEX", "replaced_source", &format!(" ON {}(source)", self.name("replaced")));

        let whole_key: Vec<_> = (0..self.slicing.key.len()).map(|place| format!("c{place}")).collect();
        self.script.add(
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
        self.script.add(
            "INDEX",
            "accepted_key",
            &format!(" ON {}({})", self.name("accepted"), indexed.join(", ")),
        );

        let nulls = vec!["NULL"; self.key.len()].join(", ");
        self.script.add("VIEW", "recheck", &format!("({key}) AS SELECT {nulls} WHERE 0"));
        let shown: Vec<_> = self.key.iter().map(|column| format!("quote({column})")).collect();
        let select = format!("SELECT {} AS id, {} AS key", text(&self.guard.id), shown.join(" || ', ' || "));
        self.script.add("VIEW", "refused", &format!(" AS {select} FROM {}", self.name("open")));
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
        self.script.trigger(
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
        self.script.trigger(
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
        self.script.trigger(
            "later",
            &format!("INSTEAD OF INSERT ON {recheck}"),
            &[IN_BATCH.into(), is_new],
            &note,
        );
        let flush = [format!("INSERT INTO {recheck} SELECT * FROM {noted}"), format!("DELETE FROM {noted}")];
        self.script.trigger("flush", "AFTER DELETE ON _canary_batch", &[format!("NOT {IN_BATCH}")], &flush);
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
        self.script.trigger(
            part,
            event,
            &conditions,
            &[format!("INSERT INTO {} {keys}", self.name("recheck"))],
        );
    }

    fn changes(&mut self, number: usize, route: &Route) {
        let place = self.guard.tables.iter().position(|own| own.table.relation == route.table.relation);
        let place = place.expect("each route's table is guarded");
        let guarded = &self.guard.tables[place];
        let table = route.table.relation.sql(Dialect::Sqlite);
        let read = self.guard.columns_read(place);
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
                vec![self.script.any_changed(guarded, columns)],
                route,
                row,
            );
        }
    }

    /// REPLACE deletes rows without firing their triggers, so their keys are noted before, and rechecked after.
    fn replacements(&mut self, number: usize, guarded: &GuardedTable) {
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
            &update_of(guarded, &conflicting_columns(guarded)),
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
        for (_, route) in self.guard.routes_of(guarded) {
            note.extend(
                guarded
                    .conflicts
                    .iter()
                    .map(|conflict| self.note_replaced(route, &conflict.condition, source)),
            );
        }
        self.script.before_replacement(guarded, &format!("pre_{part}"), event, note);
        let has_noted = format!("EXISTS (SELECT 1 FROM {own})");
        self.script.trigger(
            &format!("post_{part}"),
            &format!("AFTER {event} ON {table}"),
            &[has_noted],
            &flush,
        );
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
