//! Runs each sqllogictest file on a fresh database of each engine.
//!
//! A query may end in `-- pick: status sample.0.key`; its last column is then JSON, and is replaced
//! by the values at those paths. `-- fleet` as a statement makes the fleet's tables.

use canary_tests::{Conn, Db, Engine, FLEET_SCHEMA, Failure, pick, root};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

struct Session(Conn, &'static str);

impl DB for Session {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let mut rows = self.0.try_rows(if sql == "-- fleet" { FLEET_SCHEMA } else { sql })?;
        if let Some((_, paths)) = sql.rsplit_once("-- pick:") {
            for cell in rows.iter_mut().filter_map(|row| row.last_mut()) {
                *cell = pick(&serde_json::from_str(cell).unwrap(), paths);
            }
        }
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }

    fn engine_name(&self) -> &str {
        self.1
    }
}

fn run_all(engine: Engine) {
    let mut files: Vec<_> =
        root().join("tests/sql").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    assert!(!files.is_empty());
    let failures = files.iter().filter_map(|file| {
        let db = Db::new(engine);
        let mut runner =
            Runner::new(|| std::future::ready(Ok(Session(db.connect(), db.pick("sqlite", "postgres")))));
        runner.run_file(file).err().map(|error| error.display(false).to_string())
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn sqlite_gives_the_scripted_answers() {
    run_all(Engine::Sqlite);
}

#[test]
fn postgres_gives_the_scripted_answers() {
    run_all(Engine::Postgres);
}
