//! A database that can be put into any state, and can run a script bare or through canary.

use canary_tests::{Conn, Db, Failure, Json, json};
use rusqlite::OpenFlags;
use rusqlite::config::DbConfig;

use super::state::{POSTGRES_OBJECTS, State};

/// SQLite checks its views and triggers only when it renames something.
const CHECK_SQLITE_SCHEMA: &str =
    "CREATE TABLE scratch (a); ALTER TABLE scratch RENAME a TO b; DROP TABLE scratch";

/// What is rolled back stays in the Postgres catalog until then.
const BASES_BETWEEN_VACUUMS: usize = 10;

/// One statement, or a group of them under an explicit probe.
#[derive(Clone)]
pub struct Statement {
    pub sql: String,
    /// It replaces what the one before it has dropped.
    pub is_replacement: bool,
}

pub struct Lab<'a> {
    pub db: &'a Db,
    conn: Conn,
    base: String,
    bases: usize,
}

impl<'a> Lab<'a> {
    pub fn new(db: &'a Db) -> Self {
        let mut conn = db.connect();
        if !db.is_sqlite() {
            conn.exec(
                "CREATE SCHEMA model; SET search_path = model, public; SET client_min_messages = error",
            );
            conn.exec(&format!("SET jit = off; PREPARE objects AS {POSTGRES_OBJECTS}"));
        }
        Self { db, conn, base: String::new(), bases: 0 }
    }

    /// From now on every state begins with this SQL.
    pub fn set_base(&mut self, base: &str) {
        self.base = base.into();
        self.bases += 1;
        if !self.db.is_sqlite() {
            self.conn.exec("ROLLBACK");
            if self.bases.is_multiple_of(BASES_BETWEEN_VACUUMS) {
                self.conn.exec("VACUUM");
            }
            self.conn.exec(&format!("BEGIN; {base}; SAVEPOINT base"));
        }
    }

    /// Returns to the base, and runs these bare.
    pub fn restore(&mut self, statements: &[Statement]) {
        if self.db.is_sqlite() {
            self.conn = Conn::sqlite(":memory:", OpenFlags::default());
        }
        self.conn.exec(self.db.pick(&self.base, "ROLLBACK TO base"));
        self.run(statements).unwrap();
    }

    pub fn state(&mut self) -> State {
        State::of(self.db, &mut self.conn)
    }

    /// Runs them bare, up to the first that fails. A quoted name is never a string here.
    pub fn run(&mut self, statements: &[Statement]) -> Result<(), Failure> {
        self.allow_quoted_strings(false);
        let result = statements.iter().try_for_each(|statement| self.run_one(&statement.sql));
        self.allow_quoted_strings(true);
        result
    }

    /// Like [`Self::attempt`], but they also fail if they leave a view or a trigger broken.
    pub fn attempt_checked(&mut self, statements: &[Statement]) -> bool {
        let mut checked = statements.to_vec();
        if self.db.is_sqlite() && statements.iter().any(|statement| statement.changes_schema()) {
            checked.push(Statement { sql: CHECK_SQLITE_SCHEMA.into(), is_replacement: false });
        }
        self.attempt(&checked)
    }

    /// Runs all of them or none, and says which.
    pub fn attempt(&mut self, statements: &[Statement]) -> bool {
        // A pragma may do nothing inside a transaction.
        if statements.iter().all(|statement| statement.sql.starts_with("PRAGMA")) {
            return self.run(statements).is_ok();
        }
        self.conn.exec("SAVEPOINT attempt");
        let has_run = self.run(statements).is_ok();
        self.conn.exec(if has_run { "RELEASE attempt" } else { "ROLLBACK TO attempt; RELEASE attempt" });
        has_run
    }

    /// The status that canary gives.
    pub fn apply(&mut self, script: &str) -> Result<String, Failure> {
        self.apply_with(script, json!({}))
    }

    pub fn apply_with(&mut self, script: &str, options: Json) -> Result<String, Failure> {
        if self.db.is_sqlite() {
            return self.conn.try_apply(script, options);
        }
        self.conn.exec("SAVEPOINT call");
        let status = self.conn.try_apply(script, options);
        self.conn.exec(if status.is_ok() { "RELEASE call" } else { "ROLLBACK TO call" });
        status
    }

    /// Bare, a group runs if its explicit probe returns a row.
    fn run_one(&mut self, sql: &str) -> Result<(), Failure> {
        let Some(probed) = sql.strip_prefix("-- canary:probe ") else {
            return self.conn.try_rows(sql).map(drop);
        };
        let (probe, group) = probed.split_once('\n').unwrap();
        if !self.conn.try_rows(probe)?.is_empty() {
            self.conn.try_rows(group.trim_start_matches("BEGIN;").trim_end_matches("COMMIT"))?;
        }
        Ok(())
    }

    fn allow_quoted_strings(&self, is_allowed: bool) {
        if let Conn::Sqlite(conn) = &self.conn {
            conn.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, is_allowed).unwrap();
            conn.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, is_allowed).unwrap();
        }
    }
}

impl Statement {
    pub fn changes_schema(&self) -> bool {
        !["INSERT", "UPDATE", "DELETE", "PRAGMA"].iter().any(|verb| self.sql.starts_with(verb))
    }
}

pub fn text_of(statements: &[Statement]) -> String {
    statements.iter().map(|statement| format!("{};\n", statement.sql)).collect()
}
