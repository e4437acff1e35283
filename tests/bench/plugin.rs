//! What `pytest --canary` adds to a test.

use std::process::Command;

use canary_tests::invariants::SIX;
use canary_tests::{Db, Engine, json, output, root, wheel};

use crate::measure::{bound, median, milliseconds};

const TESTS: usize = 500;
const SUITE: &str = r#"
import os, sqlite3, psycopg2, pytest

DSN = os.environ["DATABASE_URL"]
# As usual, the tests share a connection to Postgres, and each has its own to SQLite.
SHARED = psycopg2.connect(DSN) if "://" in DSN else None

@pytest.fixture
def canary_connection():
    connection = SHARED or sqlite3.connect(DSN)
    yield connection
    connection.rollback()

@pytest.mark.parametrize("id", range(int(os.environ["TESTS"])))
def test_writes(canary_connection, id):
    canary_connection.cursor().execute(f"INSERT INTO entries VALUES ({id}, 1, 0, NULL)")
"#;

fn measure(what: &str, db: &Db) {
    db.with(&SIX.map(|invariant| invariant.schema).join(";"));
    db.write(
        "pack.json",
        json!({ "name": "six", "check": SIX.map(|invariant| invariant.check()) }).to_string(),
    );
    db.write("test_suite.py", SUITE);
    let run = |flags: &[&str]| {
        let mut pytest = Command::new(root().join("target/bench-pytest/bin/python"));
        pytest.args(["-m", "pytest", "-q"]).args(flags).current_dir(db.beside(""));
        milliseconds(|| drop(output(pytest.env("DATABASE_URL", db.dsn()).env("TESTS", TESTS.to_string()))))
    };
    let added = (0..3).map(|_| (run(&["--canary=pack.json"]) - run(&[])) / TESTS as f64);
    bound(what, median(added.collect()), 5.0, "ms");
}

pub fn each_test(db: &Db) {
    let venv = root().join("target/bench-pytest");
    output(Command::new("/usr/bin/python3").args(["-m", "venv", "--system-site-packages"]).arg(&venv));
    output(Command::new(venv.join("bin/pip")).args(["install", "--force-reinstall", "pytest"]).arg(wheel()));
    measure("added to a test by six checks", db);
    if !db.is_sqlite() {
        measure("the same without the extension", &Db::new(Engine::Plain));
    }
}
