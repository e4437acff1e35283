//! COMMIT fails exactly when the full query finds a violation. `CANARY_TEST_ROUNDS` sets how many
//! transactions each check is tried with, and `CANARY_TEST_SEED` which.

use canary_tests::invariants::{SIX, Table, enforce, random_write, try_write, writer};
use canary_tests::{Conn, Db, Json, json, setting};
use fastrand::Rng;

use super::is_refusal;
use crate::shapes::{SCHEMA, SHAPES, TABLES, each_kind, generated_query};

canary_tests::on_every_engine!(the_six_invariants, each_shape_of_query, each_kind_of_rule, generated_queries);

struct Trial<'a> {
    db: &'a Db,
    writer: Conn,
    rng: Rng,
    committed: u64,
    refused: u64,
}

impl<'a> Trial<'a> {
    fn new(db: &'a Db) -> Self {
        Self {
            db,
            writer: writer(db),
            rng: Rng::with_seed(setting("CANARY_TEST_SEED").unwrap_or(1)),
            committed: 0,
            refused: 0,
        }
    }

    /// A statement that fails by the table's own constraints is undone, on SQLite by its own conflict clause.
    fn write(&mut self, tables: &[Table]) -> String {
        let sql = random_write(self.db, tables, &mut self.rng);
        self.writer.exec("SAVEPOINT one");
        let has_failed = !try_write(&mut self.writer, &sql);
        let is_undone = (has_failed && !self.db.is_sqlite()) || self.rng.u8(..8) == 0;
        self.writer.exec(if is_undone { "ROLLBACK TO one; RELEASE one" } else { "RELEASE one" });
        format!("{sql}; -- undone: {is_undone}\n")
    }

    fn transaction(&mut self, tables: &[Table], query: &str, repair: Option<&str>) {
        let dump = |writer: &mut Conn| {
            Vec::from_iter(tables.iter().map(|(name, _)| writer.text(&format!("SELECT * FROM {name}"))))
        };
        let is_batch = self.db.is_sqlite() && self.rng.u8(..5) == 0;
        self.writer.exec(if is_batch { "BEGIN; INSERT INTO _canary_batch DEFAULT VALUES" } else { "BEGIN" });
        let written: String = (0..self.rng.u8(1..5)).map(|_| self.write(tables)).collect();
        if let Some(repair) = repair.filter(|_| self.rng.bool()) {
            self.writer.exec(repair);
        }
        if is_batch {
            self.writer.exec("DELETE FROM _canary_batch");
        }
        let violations = self.writer.text(query);
        let is_violated = !violations.is_empty();
        match self.writer.try_rows("COMMIT") {
            Ok(_) if !is_violated => self.committed += 1,
            Err(failure) if is_violated && is_refusal(&failure) => {
                self.writer.exec("ROLLBACK");
                self.refused += 1;
            }
            ended => panic!(
                "{query}\nfinds [{violations}], but COMMIT gave {ended:?} after\n{written}{:#?}",
                dump(&mut self.writer)
            ),
        }
    }

    fn run(&mut self, tables: &[Table], query: &str, repair: Option<&str>) {
        for _ in 0..setting("CANARY_TEST_ROUNDS").unwrap_or(60) {
            self.transaction(tables, query, repair);
        }
    }

    /// The check starts from empty tables, and takes the place of the one before.
    fn start(&mut self, conn: &mut Conn, mut check: Json) -> Result<Json, canary_tests::Failure> {
        self.writer.exec("BEGIN; DELETE FROM g; DELETE FROM c; DELETE FROM p; COMMIT");
        check["id"] = "T".into();
        enforce(conn, check)
    }

    fn assert_both_happened(&self) {
        println!("{} transactions committed, and {} were refused", self.committed, self.refused);
        assert!(self.committed > self.refused / 2 && self.refused > self.committed / 50);
    }
}

fn the_six_invariants(db: &Db) {
    let mut trial = Trial::new(db);
    for invariant in SIX {
        let mut conn = invariant.set_up(db);
        trial.run(invariant.tables, invariant.query, Some(invariant.repair));
        assert_eq!(conn.outcome(invariant.id), "pass null");
    }
    trial.assert_both_happened();
}

fn each_shape_of_query(db: &Db) {
    let mut conn = db.with(SCHEMA);
    let mut trial = Trial::new(db);
    let mut refusals = String::new();
    for query in SHAPES {
        match trial.start(&mut conn, json!({ "query": query })) {
            Ok(_) => trial.run(TABLES, query, None),
            Err(failure) => refusals += &format!("{query}: {failure}\n"),
        }
    }
    assert!(refusals.is_empty(), "{refusals}");
    trial.assert_both_happened();
}

fn each_kind_of_rule(db: &Db) {
    let mut conn = db.with(SCHEMA);
    let mut trial = Trial::new(db);
    for check in each_kind() {
        trial.start(&mut conn, check.clone()).unwrap_or_else(|failure| panic!("{check}: {failure}"));
        let explained = conn.call("canary_explain", &["T"]);
        trial.run(TABLES, explained["sql"].as_str().unwrap(), None);
        assert_eq!(conn.check("T")["violations"], 0, "{check}");
    }
    trial.assert_both_happened();
}

fn generated_queries(db: &Db) {
    let mut conn = db.with(SCHEMA);
    let mut trial = Trial::new(db);
    let mut enforced = 0;
    let tries = setting("CANARY_TEST_QUERIES").unwrap_or(40);
    let mut rng = trial.rng.fork();
    for _ in 0..tries {
        let query = generated_query(&mut rng);
        match trial.start(&mut conn, json!({ "query": query })) {
            Ok(_) => {
                enforced += 1;
                trial.run(TABLES, &query, None);
            }
            Err(failure) => assert!(
                failure.code == db.pick("1", "0A000") && failure.message.contains("can't be enforced"),
                "{query}: {failure:?}"
            ),
        }
    }
    println!("{enforced} of {tries} queries were enforced");
    assert!(enforced > tries / 5);
    trial.assert_both_happened();
}
