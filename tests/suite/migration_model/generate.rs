//! Filling in the forms' templates, to make a script that runs bare and damage that can be done.

use std::collections::BTreeMap;

use canary_tests::Db;
use fastrand::Rng;

use super::forms::{DAMAGES, FORMS, Form};
use super::lab::{Lab, Statement};
use super::one;
use super::state::{Object, State};

const POSTGRES_LOGGER: &str = "CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO log VALUES (new.id); RETURN NULL; END'";

/// How many forms are drawn, at most, to find one that the engine accepts.
const DRAWS: usize = 20;

pub struct Generator<'a> {
    db: &'a Db,
    rng: Rng,
    quotes_every_name: bool,
    names_made: usize,
    /// Those that stand for `{new}` and `{other}`.
    pub probed_names: Vec<String>,
    /// The texts in the base's rows. Each is in one place there.
    pub values: Vec<String>,
}

impl<'a> Generator<'a> {
    pub fn new(db: &'a Db, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let quotes_every_name = rng.u8(..3) == 0;
        Self { db, rng, quotes_every_name, names_made: 0, probed_names: Vec::new(), values: Vec::new() }
    }

    /// Three tables with rows, of which the last may be a child of the first, and a log for triggers.
    pub fn base(&mut self) -> String {
        let enforcement = format!("PRAGMA foreign_keys = {}", one(&mut self.rng, &["ON", "ON", "OFF"]));
        let mut statements = vec![
            "CREATE TABLE log (id INTEGER)".to_owned(),
            self.db.pick(enforcement, POSTGRES_LOGGER.into()),
        ];
        for table in ["p", "q", "r"] {
            let mut key = "id INTEGER PRIMARY KEY".to_owned();
            if table == "r" && self.rng.bool() {
                key += " REFERENCES p ON DELETE CASCADE";
            }
            statements
                .push(format!("CREATE TABLE {table} ({key}, {table}a TEXT, {table}b TEXT, {table}c TEXT)"));
            let mut rows = Vec::new();
            for id in 1..=3 {
                let [a, b, c] = ["a", "b", "c"].map(|column| self.value(&format!("<{table}{column}{id}>")));
                rows.push(format!("({id}, {a}, {b}, {c})"));
            }
            statements.push(format!("INSERT INTO {table} VALUES {}", rows.join(", ")));
        }
        for extra in ["CREATE INDEX qi ON q (qa)", "CREATE VIEW pv AS SELECT id, pa FROM p"] {
            if self.rng.u8(..4) == 0 {
                statements.push(extra.into());
            }
        }
        statements.join(";\n")
    }

    fn value(&mut self, text: &str) -> String {
        if self.rng.u8(..5) == 0 {
            return "NULL".into();
        }
        self.values.push(text.into());
        format!("'{text}'")
    }

    /// A script that runs bare on the lab's base.
    pub fn script(&mut self, lab: &mut Lab) -> Vec<Statement> {
        let mut script = Vec::new();
        for _ in 0..self.rng.usize(1..=5) {
            let statements = self.accepted(lab, FORMS, &script, &[]);
            script.extend(statements);
        }
        script
    }

    /// Damage that can be done after `prefix`, if any is found. `earlier` are the states on the way there.
    pub fn damage(&mut self, lab: &mut Lab, prefix: &[Statement], earlier: &[State]) -> Vec<Statement> {
        self.accepted(lab, DAMAGES, prefix, earlier)
    }

    fn accepted(
        &mut self,
        lab: &mut Lab,
        forms: &[Form],
        after: &[Statement],
        earlier: &[State],
    ) -> Vec<Statement> {
        let known: Vec<_> = forms.iter().filter(|form| form.0.contains(self.db.pick('S', 'P'))).collect();
        lab.restore(after);
        let state = lab.state();
        for _ in 0..DRAWS {
            let template = one(&mut self.rng, &known).1;
            let Some(statements) = self.fill(template, &state, earlier) else { continue };
            let accepted =
                statements.chunks(1).take_while(|statement| lab.attempt_checked(statement)).count();
            if accepted == statements.len() {
                return statements;
            } else if accepted > 0 {
                lab.restore(after);
            }
        }
        Vec::new()
    }

    /// `None` if the database has nothing for one of its placeholders.
    fn fill(&mut self, template: &str, state: &State, earlier: &[State]) -> Option<Vec<Statement>> {
        let mut text = self.choose_alternatives(template);
        for (placeholder, name) in self.names(state, earlier) {
            if ["new", "other"].contains(&placeholder) && text.contains(&format!("{{{placeholder}}}")) {
                self.probed_names.push(name.clone());
            }
            let needs_quotes = self.quotes_every_name || name.contains(' ');
            let written = if needs_quotes { format!("\"{name}\"") } else { name.clone() };
            text = text.replace(&format!("{{{placeholder}}}"), &written);
            text = text.replace(&format!("{{{placeholder}:bare}}"), &name);
        }
        text = text.replace("{n}", &self.rng.u8(1..=4).to_string());
        text = text.replace("{x}", &format!("'{}'", self.new_name()));

        let mut statements = Vec::new();
        for pair in text.split("; ") {
            for (place, sql) in pair.split(" && ").enumerate() {
                let repeats = if sql.contains("{i}") { self.rng.usize(8..=10) } else { 1 };
                for number in 1..=repeats {
                    let sql = sql.replace("{i}", &number.to_string());
                    statements.push(Statement { sql, is_replacement: place > 0 });
                }
            }
        }
        if statements.iter().any(|statement| statement.sql.contains('{')) { None } else { Some(statements) }
    }

    fn choose_alternatives(&mut self, mut template: &str) -> String {
        let mut text = String::new();
        while let Some((before, rest)) = template.split_once('[') {
            let (alternatives, after) = rest.split_once(']').unwrap();
            text += before;
            text += one(&mut self.rng, &alternatives.split('/').collect::<Vec<_>>());
            template = after;
        }
        text + template
    }

    /// A name for each placeholder that can have one.
    fn names(&mut self, state: &State, earlier: &[State]) -> BTreeMap<&'static str, String> {
        let mut names =
            BTreeMap::from(["new", "other", "inner"].map(|placeholder| (placeholder, self.new_name())));
        let mut draw = |placeholders: &[&'static str], objects: &mut dyn Iterator<Item = &Object>| {
            let mut found: Vec<_> = objects.map(|object| object.name.clone()).collect();
            self.rng.shuffle(&mut found);
            names.extend(placeholders.iter().copied().zip(found.clone()));
            found
        };
        let tables = draw(&["t", "s", "r"], &mut state.all("table").filter(|table| table.name != "log"));
        for (table, placeholders) in tables.iter().zip([&["a", "b"][..], &["c"], &["d"]]) {
            draw(
                placeholders,
                &mut state.all("column").filter(|own| own.table == *table && own.name != "id"),
            );
        }
        draw(&["index"], &mut state.all("index"));
        draw(&["view"], &mut state.all("view"));
        for kind in ["trigger", "constraint"] {
            draw(&[kind], &mut state.all(kind).filter(|own| Some(&own.table) == tables.first()));
        }
        let gone =
            |kind| earlier.iter().flat_map(move |old| old.all(kind)).filter(|own| !state.has(&own.name));
        draw(&["gone"], &mut gone("table"));
        draw(&["gone_column"], &mut gone("column").filter(|own| Some(&own.table) == tables.first()));
        names
    }

    fn new_name(&mut self) -> String {
        self.names_made += 1;
        format!("{}{}x", one(&mut self.rng, &["n", "n", "n", "New "]), self.names_made)
    }
}
