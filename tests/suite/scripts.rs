//! Runs each sqllogictest file as a test of its own, on a fresh database of each engine.
//!
//! A query may end in `-- pick: status sample.0.key`; its last column is then JSON, and is replaced
//! by the values at those paths. `-- fleet` as a statement makes the fleet's tables.

use std::collections::BTreeSet;

use canary_tests::{Conn, Db, Engine, FLEET_SCHEMA, Failure, pick, root};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

/// Makes the tests of the files `tests/sql/NAME.slt`, and lists those names in `SCRIPTS`.
macro_rules! scripts {
    ($($name:ident),* $(,)?) => {
        const SCRIPTS: &[&str] = &[$(stringify!($name)),*];
        $(fn $name(db: &Db) { run_script(db, stringify!($name)) })*
        canary_tests::on_both_engines!($($name),*);
    };
}

scripts!(b01, coherence, facts, helpers, install, packs, verdicts);

struct Session {
    conn: Conn,
    engine_name: &'static str,
}

impl DB for Session {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let mut rows = self.conn.try_rows(if sql == "-- fleet" { FLEET_SCHEMA } else { sql })?;
        if let Some((_, paths)) = sql.rsplit_once("-- pick:") {
            for cell in rows.iter_mut().filter_map(|row| row.last_mut()) {
                *cell = pick(&serde_json::from_str(cell).unwrap(), paths);
            }
        }
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }

    fn engine_name(&self) -> &str {
        self.engine_name
    }
}

fn run_script(db: &Db, name: &str) {
    let connect = || Session { conn: db.connect(), engine_name: db.pick("sqlite", "postgres") };
    let mut runner = Runner::new(|| std::future::ready(Ok(connect())));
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
