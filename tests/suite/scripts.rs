//! Runs each sqllogictest file as a test of its own, on a fresh database of each engine.
//!
//! A query may end in `-- pick: status sample.0.key`; its last column is then JSON, and is replaced
//! by the values at those paths. If there are several paths, each value has its path before it, and
//! a result of one cell is shown with a line for each. `-- fleet` as a statement makes the fleet's tables.

use std::collections::BTreeSet;

use canary_tests::{Conn, Db, Engine, FLEET_SCHEMA, Failure, assert_fields, json, pick, root};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

use crate::plain_helpers::rows_with_helpers;

/// Makes the tests of the files `tests/sql/NAME.slt`, and lists those names in `SCRIPTS`.
macro_rules! scripts {
    ($($name:ident),* $(,)?) => {
        const SCRIPTS: &[&str] = &[$(stringify!($name)),*];
        $(fn $name(db: &Db) { run_script(db, stringify!($name)) })*
        canary_tests::on_every_engine!($($name),*);
    };
}

scripts!(b01, coherence, fact_fields, facts, helpers, install, packs, queries, verdicts);

struct Session {
    conn: Conn,
    engine_name: &'static str,
}

impl DB for Session {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let mut rows = rows_with_helpers(&mut self.conn, if sql == "-- fleet" { FLEET_SCHEMA } else { sql })?;
        if let Some((_, paths)) = sql.rsplit_once("-- pick:") {
            rows = picked(rows, paths);
        }
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }

    fn engine_name(&self) -> &str {
        self.engine_name
    }
}

fn picked(mut rows: Vec<Vec<String>>, paths: &str) -> Vec<Vec<String>> {
    let paths: Vec<_> = paths.split_whitespace().collect();
    let is_one_cell = rows.len() == 1 && rows[0].len() == 1;
    for row in &mut rows {
        let document = serde_json::from_str(&row.pop().unwrap()).unwrap();
        for path in &paths {
            let value = pick(&document, path);
            row.push(if paths.len() == 1 { value } else { format!("{path}: {value}") });
        }
    }
    if is_one_cell {
        return rows.remove(0).into_iter().map(|line| vec![line]).collect();
    }
    rows
}

fn run_script(db: &Db, name: &str) {
    let connect = || Session { conn: db.connect(), engine_name: db.pick("sqlite", "postgres") };
    let mut runner = Runner::new(|| std::future::ready(Ok(connect())));
    if db.engine == Engine::Plain {
        runner.add_label("plain");
    }
    if let Err(error) = runner.run_file(root().join(format!("tests/sql/{name}.slt"))) {
        panic!("{}", error.display(false));
    }
}

#[test]
fn every_file_is_a_test() {
    let mut files = BTreeSet::new();
    for file in root().join("tests/sql").read_dir().unwrap() {
        files.insert(file.unwrap().file_name().into_string().unwrap());
    }
    let listed: BTreeSet<_> = SCRIPTS.iter().map(|name| format!("{name}.slt")).collect();
    assert_eq!(files, listed, "name each file of tests/sql in `scripts!`");
}

#[test]
fn only_a_real_boolean_is_shown_as_a_digit() {
    let mut conn = Db::new(Engine::Postgres).connect();
    assert_eq!(conn.text("SELECT true, false, 't', 'f'::\"char\""), "1 0 t f");
    let script = "SELECT 't', ';' AS \";\"; -- it's; a comment\n; SELECT true, $a$;$a$ /* ; */; SELECT 'f'";
    assert_eq!(conn.text(script), "t ;, 1 ;, f");
}

#[test]
#[should_panic(expected = "a: expected 1, found \"1\"\nb.0: expected null, found \"<absent>\"\nin")]
fn an_assertion_of_fields_names_each_that_is_wrong() {
    assert_fields!(json!({ "a": "1", "b": [], "c": true }), { "a": 1, "b.0": null, "c": true });
}
