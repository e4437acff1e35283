//! Checks of every shape on three small tables, for the differential tests of enforcement and tracking.

use canary_tests::invariants::Table;
use canary_tests::{Json, json};
use fastrand::Rng;

pub const SCHEMA: &str = "
    CREATE TABLE p (id INTEGER PRIMARY KEY, k INTEGER, v INTEGER);
    CREATE TABLE c (id INTEGER PRIMARY KEY, p INTEGER REFERENCES p ON DELETE CASCADE ON UPDATE SET NULL, k INTEGER, v INTEGER);
    CREATE TABLE g (id INTEGER PRIMARY KEY, c INTEGER, k INTEGER, v INTEGER, UNIQUE (c, v));
    CREATE VIEW totals AS SELECT k, sum(v) AS total FROM c GROUP BY k";
pub const TABLES: &[Table] = &[("p", &["k", "v"]), ("c", &["p", "k", "v"]), ("g", &["c", "k", "v"])];

pub const SHAPES: &[&str] = &[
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

/// Each kind of check but a query.
pub fn each_kind() -> Vec<Json> {
    let orphans = json!({ "parent": "p", "column": "id", "from": [{ "table": "g", "column": "c" }] });
    vec![
        json!({ "table": "g", "holds": "k <= v", "where": "c > 1" }),
        json!({ "table": "g", "not_null": ["k", "v"] }),
        json!({ "table": "g", "unique": ["k", "v"] }),
        json!({ "table": "g", "column": "k", "one_of": [0, 1, 2] }),
        json!({ "table": "g", "column": "k", "references": "p(id)" }),
        json!({ "left": "SELECT k, count(*) FROM p WHERE v = 1 GROUP BY k", "right": "SELECT k, count(*) FROM g WHERE v = 1 GROUP BY k" }),
        json!({ "left": "SELECT k, v FROM p WHERE v < 2", "right": "SELECT k, v FROM g WHERE v < 2" }),
        json!({ "orphans": orphans }),
    ]
}

/// Many of these can't be sliced, and must then be refused.
pub fn generated_query(rng: &mut Rng) -> String {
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
