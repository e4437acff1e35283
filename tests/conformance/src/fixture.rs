//! What the cases have in common. The table `item (id, name)` starts with the ids 1, 2 and 3.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use canary_core::engine::{Row, Scope, SqlOrigin};
use canary_core::{Database, Error, Result, Value};

pub const USER: SqlOrigin = SqlOrigin::User { search_path: "public" };
pub const EVERY_ORIGIN: [SqlOrigin; 3] =
    [SqlOrigin::Canary, USER, SqlOrigin::Repeated { search_path: "public" }];
pub const WRITE: Scope = Scope::Write { eager: false };

/// The integers from 1 upwards, as the column `n` of `counted`.
pub const ENDLESS: &str = "WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted)";

/// Runs a user's statement, and returns how many rows it changed.
pub fn run(db: &dyn Database, sql: &str) -> Result<u64> {
    db.run(USER, sql, &[], &mut |_: &dyn Row| Ok(()))
}

#[track_caller]
pub fn value(db: &dyn Database, sql: &str) -> Value {
    db.query_one_by(USER, sql, &[]).expect(sql)
}

#[track_caller]
pub fn ids(db: &dyn Database) -> Vec<i64> {
    db.query_by(USER, "SELECT id FROM item ORDER BY id", &[]).unwrap()
}

pub fn insert(db: &dyn Database, id: i64) -> Result<u64> {
    run(db, &format!("INSERT INTO item VALUES ({id}, 'new')"))
}

pub fn give_up<T>() -> Result<T> {
    Err(Error::input("the body gave up"))
}

/// A sandbox, in the snapshot that it needs.
pub fn sandboxed<T>(
    db: &dyn Database,
    timeout: Option<Duration>,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    db.within(Scope::Snapshot, || db.within(Scope::Sandbox { timeout, context: "" }, body))
}

/// Another connection to the database, which the driver holds.
pub struct Rival {
    socket: String,
}

impl Rival {
    pub fn of(db: &dyn Database) -> Self {
        Self { socket: db.query_one_by(USER, "SELECT socket FROM rival", &[]).unwrap() }
    }

    /// Returns once the statements have run.
    pub fn run(&self, sql: &str) {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.write_all(sql.as_bytes()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "done", "{sql}");
    }
}
