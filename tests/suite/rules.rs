//! Rules: checks on one table that need no query.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use canary_tests::{ABSENT, Conn, Db, Failure, Json, assert_fields, assert_has_fields, json, literal};

canary_tests::on_every_engine!(
    each_rule_finds_its_violations_alone_and_in_a_shared_scan,
    a_table_is_fresh_only_with_a_recent_readable_time,
    a_malformed_rule_is_refused,
    rules_share_one_scan_and_a_broken_one_spoils_only_itself,
    a_rule_reads_views_parameters_facts_and_examples,
);

fn define(conn: &mut Conn, id: &str, fields: &Json) -> Result<(), Failure> {
    conn.try_rows(&format!("SELECT canary_define('{id}', NULL, {})", literal(&fields.to_string()))).map(drop)
}

fn on(table: &str, mut fields: Json) -> Json {
    fields["table"] = table.into();
    fields
}

fn shop(db: &Db) -> Conn {
    db.with(
        r#"CREATE TABLE users (id INTEGER, team TEXT); INSERT INTO users VALUES (1, 'a'), (NULL, 'b');
           CREATE TABLE nothing_yet (id INTEGER);
           CREATE TABLE orders (secret TEXT, id INTEGER PRIMARY KEY, "user" INTEGER, team TEXT, due INTEGER, paid INTEGER, "Odd name" TEXT);
           INSERT INTO orders VALUES ('s', 1, 1, 'a', 5, 5, 'it''s'), ('s', 2, 1, 'b', 5, NULL, NULL),
                                     ('s', 3, 9, 'a', 0, 1, 'x'), ('s', 4, NULL, 'a', 5, 5, NULL)"#,
    )
}

/// What a rule's verdict must be. `first` is the evidence of its first violation.
enum Expected {
    Passes { examined: u32 },
    Tolerates { violations: u32, examined: u32, first: Json },
    Fails { violations: u32, examined: u32, first: Json },
    IsBlind,
}

impl Expected {
    fn fields(&self) -> Json {
        match self {
            Self::Passes { examined } => {
                json!({ "status": "pass", "violations": 0, "examined": examined, "sample": [] })
            }
            Self::Tolerates { violations, examined, first } | Self::Fails { violations, examined, first } => {
                json!({
                    "status": if matches!(self, Self::Fails { .. }) { "fail" } else { "pass" },
                    "violations": violations,
                    "examined": examined,
                    "sample.0.evidence": first,
                })
            }
            Self::IsBlind => json!({ "status": "blind", "violations": 0, "examined": ABSENT, "sample": [] }),
        }
    }
}

fn each_rule_finds_its_violations_alone_and_in_a_shared_scan(db: &Db) {
    use Expected::{Fails, IsBlind, Passes, Tolerates};
    let mut conn = shop(db);
    let cases = [
        (
            json!({ "holds": "paid = due -- settled" }),
            Fails { violations: 2, examined: 4, first: json!({ "due": 5, "id": 2, "paid": null }) },
        ),
        (
            json!({ "holds": "paid = due", "tolerate": 2 }),
            Tolerates { violations: 2, examined: 4, first: json!({ "due": 5, "id": 2, "paid": null }) },
        ),
        (
            json!({ "holds": "paid = due", "tolerate": 1, "key": "team" }),
            Fails { violations: 2, examined: 4, first: json!({ "due": 0, "paid": 1, "team": "a" }) },
        ),
        (json!({ "holds": "paid / due = 1", "where": "due <> 0 AND paid > 0" }), Passes { examined: 2 }),
        (json!({ "holds": "id > 0", "where": "id > 9" }), Passes { examined: 0 }),
        (json!({ "holds": "id > 0", "where": "id > 1", "min_rows": 3 }), Passes { examined: 3 }),
        (
            json!({ "holds": "id > 0", "min_rows": 5, "tolerate": 9 }),
            Fails { violations: 1, examined: 4, first: json!({ "row_count": 4 }) },
        ),
        (
            json!({ "not_null": ["user", "paid"] }),
            Fails { violations: 2, examined: 4, first: json!({ "id": 2, "paid": null, "user": 1 }) },
        ),
        (
            json!({ "column": "\"Odd name\"", "one_of": ["it's", "x"] }),
            Fails { violations: 2, examined: 4, first: json!({ "Odd name": null, "id": 2 }) },
        ),
        (json!({ "column": "due", "one_of": [0, 5] }), Passes { examined: 4 }),
        (
            json!({ "unique": "user" }),
            Fails { violations: 1, examined: 4, first: json!({ "row_count": 2, "user": 1 }) },
        ),
        (json!({ "unique": ["user", "team"] }), Passes { examined: 4 }),
        (json!({ "unique": "\"Odd name\"" }), Passes { examined: 4 }),
        (
            json!({ "column": "user", "references": "users(id)" }),
            Fails { violations: 1, examined: 4, first: json!({ "id": 3, "user": 9 }) },
        ),
        (json!({ "column": "user", "references": "users(id)", "where": "due > 0" }), Passes { examined: 3 }),
        (
            json!({ "column": ["user", "team"], "references": "users(id, team)" }),
            Fails { violations: 2, examined: 4, first: json!({ "id": 2, "team": "b", "user": 1 }) },
        ),
        (
            json!({ "column": "paid", "references": "orders(id)" }),
            Fails { violations: 2, examined: 4, first: json!({ "id": 1, "paid": 5 }) },
        ),
        (json!({ "row_count": { "min": 4, "max": 4 } }), Passes { examined: 4 }),
        (
            json!({ "row_count": { "min": 5 } }),
            Fails { violations: 1, examined: 4, first: json!({ "row_count": 4 }) },
        ),
        (
            json!({ "row_count": { "max": 2 }, "where": "team = 'a'" }),
            Fails { violations: 1, examined: 3, first: json!({ "row_count": 3 }) },
        ),
        (json!({ "column": "due", "references": "users(due)" }), IsBlind),
        (json!({ "not_null": "orders" }), IsBlind),
        (json!({ "not_null": "id", "key": "nope" }), IsBlind),
    ];
    for (number, (fields, expected)) in cases.iter().enumerate() {
        define(&mut conn, &format!("R{number:02}"), &on("orders", fields.clone())).unwrap();
        assert_has_fields(&conn.check(&format!("R{number:02}")), &expected.fields());
    }
    let cycle = conn.call("canary_run", &[]);
    let verdicts = cycle["checks"].as_array().unwrap();
    assert_eq!(verdicts.len(), cases.len());
    for (verdict, (_, expected)) in verdicts.iter().zip(&cases) {
        assert_has_fields(verdict, &expected.fields());
    }
    define(&mut conn, "E", &on("nothing_yet", json!({ "not_null": "id" }))).unwrap();
    assert_fields!(conn.check("E"), { "status": "pass", "message": "no violations in 0 rows" });
    assert_eq!(conn.text("SELECT count(*) FROM canary_findings('R00')"), "2");
}

fn a_table_is_fresh_only_with_a_recent_readable_time(db: &Db) {
    let mut conn = db.with("CREATE TABLE beat (said TEXT, native TIMESTAMPTZ)");
    let mut after = |column: &str, values: &str| {
        define(&mut conn, "F", &on("beat", json!({ "column": column, "fresh": "1h" }))).unwrap();
        conn.exec("DELETE FROM beat");
        for value in values.split_terminator(',') {
            conn.exec(&format!("INSERT INTO beat ({column}) VALUES ({value})"));
        }
        conn.call("canary_check", &["F", r#"{"now": "2030-01-02T12:00:00Z"}"#])
    };
    for column in ["said", "native"] {
        assert_fields!(after(column, ""), { "status": "fail", "reason": "empty" });
        assert_fields!(after(column, "NULL"), { "status": "fail", "reason": "no_timestamp" });
        assert_fields!(after(column, "'2030-01-02T11:00:00Z'"), { "status": "fail", "reason": "stale" });
        assert_fields!(after(column, "'2030-01-02T11:00:00Z','2030-01-02 06:00:01-05:00'"), {
            "status": "pass",
            "reason": null,
        });
        assert_fields!(after(column, "'2030-01-02T13:00:00Z'"), { "status": "pass", "reason": null });
        assert_fields!(after(column, "'2030-01-02T13:00:01Z'"), {
            "status": "fail",
            "reason": "in_the_future",
        });
    }
    assert_fields!(after("said", "'soon','2030-01-01'"), { "status": "fail", "reason": "stale" });
    assert_fields!(after("native", "'infinity','2030-01-02T11:30:00Z'"), {
        "status": "pass",
        "reason": null,
    });
    conn.exec("UPDATE beat SET said = '1893585000000'");
    define(&mut conn, "F", &on("beat", json!({ "column": "CAST(said AS bigint) / 1000", "fresh": "1h" })))
        .unwrap();
    assert_eq!(conn.call("canary_check", &["F", r#"{"now": "2030-01-02T12:00:00Z"}"#])["status"], "pass");
}

fn a_malformed_rule_is_refused(db: &Db) {
    let mut conn = db.connect();
    for (fields, cause) in [
        (json!({}), "needs `table`, and one of"),
        (json!({ "holds": "a", "unique": "a" }), "several rules"),
        (json!({ "holds": "a", "query": "SELECT 1" }), "give one of"),
        (json!({ "holds": "a) OR (1 = 1" }), "parentheses"),
        (json!({ "holds": "a", "where": "-- later" }), "is empty"),
        (json!({ "holds": "a; DELETE FROM t" }), "one statement"),
        (json!({ "holds": "a", "column": "a" }), "`column` goes only with"),
        (json!({ "not_null": [] }), "list is empty"),
        (json!({ "not_null": "a b" }), "is not a name"),
        (json!({ "one_of": ["a"] }), "need one `column`"),
        (json!({ "column": "a", "one_of": [null] }), "To allow NULL"),
        (json!({ "references": "users(id)" }), "needs `column`"),
        (json!({ "column": "a", "references": "users" }), "like users(id)"),
        (json!({ "row_count": { "min": 0 } }), "can never fail"),
        (json!({ "row_count": { "min": 2, "max": 1 } }), "above `max`"),
        (json!({ "column": "a", "fresh": "1h", "tolerate": 1 }), "could never fail"),
    ] {
        let failure = define(&mut conn, "T", &on("t", fields.clone())).unwrap_err();
        assert!(failure.message.contains(cause), "{fields}: {failure}");
    }
    assert!(define(&mut conn, "T", &json!({ "query": "SELECT 1", "where": "a" })).is_err());
}

fn rules_share_one_scan_and_a_broken_one_spoils_only_itself(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1)");
    let visits = Arc::new(AtomicU32::new(0));
    if db.is_sqlite() {
        let visits = visits.clone();
        let visit = move |_: &rusqlite::functions::Context| Ok(visits.fetch_add(1, Ordering::Relaxed) + 1);
        conn.raw_sqlite().create_scalar_function("visit", 0, Default::default(), visit).unwrap();
    } else {
        conn.exec("CREATE FUNCTION visit() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE 'visit'; RETURN true; END$$");
    }
    conn.exec("CREATE VIEW watched AS SELECT n FROM t WHERE visit()");
    let cycle = |conn: &mut Conn| {
        let statuses = crate::cycles::brief(&conn.call("canary_run", &[]));
        let mut noticed = || conn.notices().iter().filter(|notice| notice.contains("visit")).count() as u32;
        (
            statuses.split(" +").next().unwrap().to_owned(),
            if db.is_sqlite() { visits.swap(0, Ordering::Relaxed) } else { noticed() },
        )
    };
    let rules = [
        json!({ "holds": "n > 0" }),
        json!({ "not_null": "n", "where": "1 = 1" }),
        json!({ "column": "n", "one_of": [1] }),
        json!({ "row_count": { "min": 1 } }),
    ];
    rules
        .into_iter()
        .zip(["A", "B", "C", "D"])
        .for_each(|(rule, id)| define(&mut conn, id, &on("watched", rule)).unwrap());
    assert_eq!(cycle(&mut conn), ("pass pass pass pass".into(), 1));
    define(&mut conn, "E", &on("watched", json!({ "holds": "nope > 0" }))).unwrap();
    define(&mut conn, "F", &on("watched", json!({ "holds": "n >" }))).unwrap();
    assert_eq!(cycle(&mut conn), ("pass pass pass pass blind error".into(), 1));
    conn.exec("UPDATE t SET n = NULL");
    assert_eq!(cycle(&mut conn), ("fail fail fail pass blind error".into(), 2));
    let raises = db.pick("json(coalesce(n, 'x'))", "1 / coalesce(n, 0) = 1");
    define(&mut conn, "F", &on("watched", json!({ "holds": raises }))).unwrap();
    assert_eq!(cycle(&mut conn).0, "fail fail fail pass blind error");
}

fn a_rule_reads_views_parameters_facts_and_examples(db: &Db) {
    let mut conn = shop(db);
    let pack = |name: &str, most: u32| {
        format!(
            r#"name = "{name}"
            params.most = {most}
            views.open = "SELECT * FROM orders WHERE due > 0"
            facts.known.columns.id = "integer"
            check = [
              {{ id = "{name}1", table = "open", holds = "due < :most", example = [{{ name = "e", expect = "fail", rows.orders = [{{ id = 7, due = 99 }}] }}] }},
              {{ id = "{name}2", table = "open", column = "id", references = "known(id)", needs = "known" }},
            ]"#
        )
    };
    conn.call("canary_install", &[&pack("a", 5)]);
    conn.call("canary_install", &[&pack("b", 6)]);
    let found = conn.text(r#"SELECT id, violations FROM canary_checks('{"facts": {"known": [{"id": 1}]}}')"#);
    assert_eq!(found, "a1 3, a2 2, b1 0, b2 2");
    assert_eq!(conn.text("SELECT ok FROM canary_prove('b1')"), "1");
}

#[test]
fn on_sqlite_a_reference_is_what_a_foreign_key_would_accept() {
    for (parent, key, child, value) in [
        ("TEXT", "'Abc'", "TEXT COLLATE NOCASE", "'abc'"),
        ("TEXT", "'007'", "INTEGER", "7"),
        ("TEXT COLLATE NOCASE", "'Abc'", "TEXT", "'abc'"),
        ("INTEGER", "7", "TEXT", "'7'"),
    ] {
        let db = Db::new(canary_tests::Engine::Sqlite);
        let mut conn = db.with(&format!(
            r#"CREATE TABLE p ("k,(" {parent} PRIMARY KEY); CREATE TABLE c (k {child} REFERENCES p);
               INSERT INTO p VALUES ({key}); INSERT INTO c VALUES ({value})"#
        ));
        define(&mut conn, "T", &on("c", json!({ "column": "k", "references": "p(\"k,(\")" }))).unwrap();
        let expected = conn.rows("PRAGMA foreign_key_check").len();
        let verdict = conn.check("T");
        assert_eq!(verdict["violations"], expected, "{parent} {child}");
        assert_eq!(verdict["examined"], 1, "{parent} {child}");
    }
}

#[test]
fn on_postgres_a_rule_needs_only_the_columns_that_it_shows() {
    let db = Db::new(canary_tests::Engine::Postgres);
    shop(&db).exec("GRANT SELECT (id, due) ON orders TO other");
    let mut conn = db.connect_as("other");
    define(&mut conn, "T", &on("orders", json!({ "holds": "due > 0" }))).unwrap();
    assert_eq!(conn.outcome("T"), "fail null");
}
