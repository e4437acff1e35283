//! COMMIT fails exactly when the full query finds a violation. `CANARY_TEST_ROUNDS` sets how many
//! transactions each check is tried with, and `CANARY_TEST_SEED` which.

use canary_tests::invariants::{SIX, Table, enforce, random_write, writer};
use canary_tests::{Conn, Db, Json, json};
use fastrand::Rng;

use super::is_refusal;

canary_tests::on_every_engine!(the_six_invariants, each_shape_of_query, each_kind_of_rule, generated_queries);

const SCHEMA: &str = "
    CREATE TABLE p (id INTEGER PRIMARY KEY, k INTEGER, v INTEGER);
    CREATE TABLE c (id INTEGER PRIMARY KEY, p INTEGER REFERENCES p ON DELETE CASCADE ON UPDATE SET NULL, k INTEGER, v INTEGER);
    CREATE TABLE g (id INTEGER PRIMARY KEY, c INTEGER, k INTEGER, v INTEGER, UNIQUE (c, v));
    CREATE VIEW totals AS SELECT k, sum(v) AS total FROM c GROUP BY k";
const TABLES: &[Table] = &[("p", &["k", "v"]), ("c", &["p", "k", "v"]), ("g", &["c", "k", "v"])];

const SHAPES: &[&str] = &[
    "SELECT p.id FROM p, c WHERE c.k = p.id AND c.v > p.v",
    "SELECT k FROM p JOIN c USING (k) WHERE p.v > c.v",
    "SELECT k FROM p NATURAL JOIN (SELECT k, v FROM g) AS other",
    "SELECT p.id FROM p LEFT JOIN c ON c.k = p.id AND c.v > 0 WHERE c.id IS NULL AND p.v = 1",
    "SELECT id FROM p WHERE k IN (SELECT k FROM g WHERE v = 2)",
    "SELECT id FROM p WHERE v = 1 AND id NOT IN (SELECT id FROM g)",
    "SELECT p.id FROM p LEFT JOIN (SELECT k, count(*) AS n FROM g GROUP BY k) AS n ON n.k = p.id WHERE p.v < coalesce(n.n, 0)",
    "SELECT p.id FROM p JOIN totals ON totals.k = p.k WHERE total > p.v",
    "WITH both_ways AS (SELECT k, v FROM g) SELECT a.k FROM both_ways a JOIN both_ways b ON a.k = b.k AND a.v = b.v + 1",
    "SELECT k FROM (SELECT k, v, lag(v) OVER (PARTITION BY k ORDER BY id) AS earlier FROM g) AS w WHERE v < earlier",
    "SELECT k FROM p WHERE v = 1 EXCEPT SELECT k FROM g",
    "SELECT k FROM p INTERSECT SELECT k FROM g WHERE v > 1",
    "SELECT k FROM (SELECT k, v FROM p UNION ALL SELECT k, -v FROM g) AS moves GROUP BY k HAVING sum(v) > 2",
    "SELECT k, v FROM g GROUP BY k, v HAVING count(*) > 1",
    "SELECT DISTINCT k FROM g WHERE v = 3",
    "SELECT child.id FROM p child JOIN p parent ON parent.id = child.k WHERE parent.v < child.v",
    "SELECT p.id FROM p JOIN c ON c.p = p.id JOIN g ON g.c = c.id GROUP BY p.id, p.v HAVING sum(g.v) > p.v",
    "SELECT p.id FROM p WHERE EXISTS (SELECT 1 FROM c WHERE c.k = p.k AND NOT EXISTS (SELECT 1 FROM g WHERE g.k = c.v))",
    "SELECT id FROM p WHERE v < (SELECT v FROM g WHERE g.k = p.id ORDER BY id DESC LIMIT 1)",
];

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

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
            rng: Rng::with_seed(setting("CANARY_TEST_SEED", 1)),
            committed: 0,
            refused: 0,
        }
    }

    /// A statement that fails by the table's own constraints is undone, on SQLite by its own conflict clause.
    fn write(&mut self, tables: &[Table]) -> String {
        let sql = random_write(self.db, tables, &mut self.rng);
        self.writer.exec("SAVEPOINT one");
        let failure = self.writer.try_rows(&sql).err();
        if let Some(failure) = &failure {
            assert!(
                ["23505", "23503", "1555", "2067", "787"].contains(&failure.code.as_str()),
                "{failure:?} from: {sql}"
            );
        }
        let is_undone = (failure.is_some() && !self.db.is_sqlite()) || self.rng.u8(..8) == 0;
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
        for _ in 0..setting("CANARY_TEST_ROUNDS", 60) {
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
    let orphans = json!({ "parent": "p", "column": "id", "from": [{ "table": "g", "column": "c" }] });
    for check in [
        json!({ "table": "g", "holds": "k <= v", "where": "c > 1" }),
        json!({ "table": "g", "not_null": ["k", "v"] }),
        json!({ "table": "g", "unique": ["k", "v"] }),
        json!({ "table": "g", "column": "k", "one_of": [0, 1, 2] }),
        json!({ "table": "g", "column": "k", "references": "p(id)" }),
        json!({ "left": "SELECT k, count(*) FROM p WHERE v = 1 GROUP BY k", "right": "SELECT k, count(*) FROM g WHERE v = 1 GROUP BY k" }),
        json!({ "left": "SELECT k, v FROM p WHERE v < 2", "right": "SELECT k, v FROM g WHERE v < 2" }),
        json!({ "orphans": orphans }),
    ] {
        trial.start(&mut conn, check.clone()).unwrap_or_else(|failure| panic!("{check}: {failure}"));
        let explained = conn.call("canary_explain", &["T"]);
        trial.run(TABLES, explained["sql"].as_str().unwrap(), None);
        assert_eq!(conn.check("T")["violations"], 0, "{check}");
    }
    trial.assert_both_happened();
}

/// Many of these can't be sliced, and must then be refused.
fn generated_query(rng: &mut Rng) -> String {
    let mut pick = |choices: &[&str]| choices[rng.usize(..choices.len())].to_owned();
    let sources = [
        "p",
        "c",
        "g",
        "g",
        "(SELECT min(id) AS id, k, sum(v) AS v FROM g GROUP BY k)",
        "(SELECT id, k, v FROM p UNION SELECT id, v, k FROM g)",
        "(SELECT id, k, count(*) OVER (PARTITION BY k) AS v FROM c)",
        "(SELECT x.id, y.k, y.v FROM p x LEFT JOIN g y ON y.c = x.id)",
    ];
    let columns = ["id", "k", "k", "k", "k", "k", "k", "v"];
    let [a, b, z] = [(); 3].map(|()| pick(&sources));
    let join = pick(&["JOIN", "JOIN", "LEFT JOIN"]);
    let on = format!(
        "a.{} = b.{}{}",
        pick(&columns),
        pick(&columns),
        pick(&["", "", " AND b.v > 0", " AND a.v > 0", " OR a.v = 9"])
    );
    let outer = format!("{}.{}", pick(&["a", "b"]), pick(&columns));
    let inner = format!("FROM {z} z WHERE z.{} = {outer}", pick(&columns));
    let filter = pick(&[
        "a.v > b.v",
        "b.id IS NULL AND a.v = 1",
        &format!("a.v = 1 AND NOT EXISTS (SELECT 1 {inner})"),
        &format!("EXISTS (SELECT 1 {inner} AND z.v > 1)"),
        &format!("a.v < (SELECT count(*) {inner})"),
        &format!("a.v = 3 OR {outer} IN (SELECT k FROM {z} z)"),
    ]);
    let key = format!("{}.{}", pick(&["a", "a", "b"]), pick(&columns));
    let grouping = pick(&[
        "",
        "",
        &format!(" GROUP BY {key} HAVING count(*) = 1"),
        &format!(" GROUP BY {key} HAVING sum(a.v) > 1"),
    ]);
    format!("SELECT {key} FROM {a} a {join} {b} b ON {on} WHERE {filter}{grouping}")
}

fn generated_queries(db: &Db) {
    let mut conn = db.with(SCHEMA);
    let mut trial = Trial::new(db);
    let mut enforced = 0;
    let tries = setting("CANARY_TEST_QUERIES", 40);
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
