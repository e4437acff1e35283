//! After random writes, checks and cycles give what the full query does in the same snapshot.
//! `CANARY_TEST_ROUNDS` sets how many steps each check is tried with, and `CANARY_TEST_SEED` which.

use canary_tests::invariants::{SIX, Table, random_write, track, try_write, writer};
use canary_tests::{Conn, Db, Failure, Json, json, setting};
use fastrand::Rng;

use super::{cycle, judge};
use crate::shapes::{SCHEMA, SHAPES, TABLES, each_kind, generated_query};

canary_tests::on_every_engine!(
    the_six_invariants,
    each_shape_of_query,
    each_kind_of_check,
    generated_queries,
    keys_of_any_type
);

struct Trial<'a> {
    db: &'a Db,
    conn: Conn,
    writer: Conn,
    rng: Rng,
    verdicts: u64,
    incremental: u64,
    incremental_failures: u64,
}

impl<'a> Trial<'a> {
    fn new(db: &'a Db, schema: &str) -> Self {
        let rng = Rng::with_seed(setting("CANARY_TEST_SEED").unwrap_or(1));
        let conn = db.with(&format!("{}; {schema}", db.pick("PRAGMA synchronous = OFF", "SELECT 1")));
        Self { db, conn, writer: writer(db), rng, verdicts: 0, incremental: 0, incremental_failures: 0 }
    }

    /// It takes the place of the check before.
    fn start(&mut self, mut check: Json) -> Result<Json, Failure> {
        check["id"] = "T".into();
        track(&mut self.conn, check)
    }

    fn count(&mut self, verdict: &Json) {
        self.verdicts += 1;
        if verdict["evaluation"] == "incremental" {
            self.incremental += 1;
            self.incremental_failures += u64::from(verdict["status"] == "fail");
        } else {
            assert!(["first", "changed"].contains(&verdict["why_full"].as_str().unwrap()), "{verdict}");
        }
    }

    fn step(&mut self, tables: &[Table], repair: Option<&str>) {
        for _ in 0..self.rng.u8(1..5) {
            // One that breaks a constraint is undone, on SQLite by its own conflict clause.
            try_write(&mut self.writer, &random_write(self.db, tables, &mut self.rng));
        }
        if let Some(repair) = repair.filter(|_| self.rng.u8(..3) == 0) {
            self.writer.exec(repair);
        }
        let verdict = match self.rng.u8(..5) {
            0 | 1 => cycle(&mut self.conn, "T"),
            2 => self.with_own_write(tables),
            _ => judge(&mut self.conn, "T"),
        };
        self.count(&verdict);
    }

    fn with_own_write(&mut self, tables: &[Table]) -> Json {
        self.conn.exec("BEGIN; SAVEPOINT own");
        if !try_write(&mut self.conn, &random_write(self.db, tables, &mut self.rng)) {
            self.conn.exec("ROLLBACK TO own");
        }
        let verdict = judge(&mut self.conn, "T");
        self.conn.exec(if self.rng.bool() { "COMMIT" } else { "ROLLBACK" });
        verdict
    }

    fn run(&mut self, tables: &[Table], repair: Option<&str>, usual_steps: u64) {
        cycle(&mut self.conn, "T");
        for _ in 0..setting("CANARY_TEST_ROUNDS").unwrap_or(usual_steps * self.db.pick(5, 1)) {
            self.step(tables, repair);
        }
    }

    fn assert_tracking_was_tried(&self) {
        let Self { verdicts, incremental, incremental_failures, .. } = *self;
        println!(
            "{verdicts} verdicts agreed: {incremental} were incremental, and {incremental_failures} of those failed"
        );
        assert!(incremental > verdicts / 2);
        assert!(incremental_failures > incremental / 50);
        assert!(incremental_failures < incremental);
    }
}

fn the_six_invariants(db: &Db) {
    let mut trial = Trial::new(db, &SIX.map(|invariant| invariant.schema).join(";"));
    for invariant in SIX {
        trial.start(invariant.check()).unwrap();
        trial.run(invariant.tables, Some(invariant.repair), 15);
    }
    trial.assert_tracking_was_tried();
}

fn each_shape_of_query(db: &Db) {
    let mut trial = Trial::new(db, SCHEMA);
    for query in SHAPES {
        trial.start(json!({ "query": query })).unwrap_or_else(|failure| panic!("{query}: {failure}"));
        trial.run(TABLES, None, 6);
    }
    trial.assert_tracking_was_tried();
}

fn each_kind_of_check(db: &Db) {
    let mut trial = Trial::new(db, SCHEMA);
    let more = [
        json!({ "table": "g", "holds": "k <= v", "tolerate": 1 }),
        json!({ "query": "SELECT * FROM g WHERE k > v", "key": ["c", "k"] }),
        json!({ "query": "SELECT k, CASE v WHEN 3 THEN 'critical' END AS canary_severity, id + 1 AS next FROM g WHERE k > 1" }),
        json!({ "left": "SELECT id, k, v FROM p", "right": "SELECT v, id, k FROM g", "within": 1 }),
    ];
    for check in each_kind().into_iter().chain(more) {
        trial.start(check.clone()).unwrap_or_else(|failure| panic!("{check}: {failure}"));
        trial.run(TABLES, None, 8);
    }
    trial.assert_tracking_was_tried();
}

fn generated_queries(db: &Db) {
    let mut trial = Trial::new(db, SCHEMA);
    let mut rng = trial.rng.fork();
    for _ in 0..setting("CANARY_TEST_QUERIES").unwrap_or(40) {
        let query = generated_query(&mut rng);
        match trial.start(json!({ "query": query })) {
            Ok(_) => trial.run(TABLES, None, 6),
            Err(failure) => assert!(failure.message.contains("can't be tracked"), "{query}: {failure:?}"),
        }
    }
    trial.assert_tracking_was_tried();
}

/// Each pair of values is one key to its engine.
fn keys_of_any_type(db: &Db) {
    let sqlite = vec![
        ("TEXT COLLATE NOCASE", "'Ann'", "'aNN'"),
        ("REAL", "0.1 + 0.2", "0.30000000000000004"),
        ("BLOB", "x'00ff'", "x'00ff'"),
        ("TEXT", "'1'", "1"),
        ("INTEGER", "NULL", "NULL"),
    ];
    let postgres = vec![
        ("numeric", "1.0", "1.00"),
        ("float8", "0.1::float8 + 0.2", "0.30000000000000004"),
        ("text", r#"'a "b", (c) \ {d}'"#, r#"'a "b", (c) \ {d}'"#),
        ("text", "''", "''"),
        ("char(3)", "'a'", "'a  '"),
        ("bytea", r"'\x00ff'", r"'\x00ff'"),
        ("uuid", "md5('a')::uuid", "md5('a')::uuid"),
        ("timestamptz", "'2026-01-01 12:00:00.123456Z'", "'2026-01-01 13:00:00.123456+01'"),
        ("int[]", "'{1,2}'", "'{1,2}'"),
        ("integer", "NULL", "NULL"),
    ];
    let mut trial = Trial::new(db, "SELECT 1");
    for (declared, one, same) in db.pick(sqlite, postgres) {
        trial.conn.exec(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (k {declared}, v INTEGER)"));
        trial
            .start(json!({ "query": "SELECT k, sum(v) AS total FROM t GROUP BY k HAVING sum(v) <> 0" }))
            .unwrap();
        cycle(&mut trial.conn, "T");
        trial.writer.exec(&format!("INSERT INTO t VALUES ({one}, 1)"));
        assert_eq!(super::how(&cycle(&mut trial.conn, "T")), "fail 1", "{declared}");
        assert_eq!(super::how(&judge(&mut trial.conn, "T")), "fail 1", "{declared}");
        trial.writer.exec(&format!("INSERT INTO t VALUES ({same}, -1)"));
        assert_eq!(super::how(&cycle(&mut trial.conn, "T")), "pass 1", "{declared}");
    }
}
