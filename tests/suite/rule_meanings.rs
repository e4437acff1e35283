//! What rules, orphans and `left`/`right` take for equal, and for recent. `rule_model` tries many
//! more cases at random.

use canary_tests::{Conn, Db, Engine, Json, assert_fields, json, literal, pick};

canary_tests::on_every_engine!(
    an_optional_child_that_is_a_fact_is_judged,
    a_date_is_fresh_until_its_end,
    the_newest_time_is_found_among_dates_and_instants,
);

fn define(conn: &mut Conn, fields: &Json) {
    conn.exec(&format!("SELECT canary_define('T', NULL, {})", literal(&fields.to_string())));
}

fn judge(conn: &mut Conn, fields: &Json) -> Json {
    define(conn, fields);
    conn.check("T")
}

fn orphans(children: &[&str]) -> Json {
    let from: Vec<_> = children.iter().map(|table| json!({ "table": table, "id": "k" })).collect();
    json!({ "orphans": { "parent": "parent", "column": "k", "from": from } })
}

fn an_optional_child_that_is_a_fact_is_judged(db: &Db) {
    let mut conn = db.with("CREATE TABLE parent (id INTEGER); CREATE TABLE child (id INTEGER)");
    let from = json!([{ "table": "child" }, { "table": "Held", "optional": true }]);
    for need in ["needs", "optional", "additive"] {
        let fields = json!({
            "orphans": { "parent": "parent", "column": "id", "from": from },
            "facts": { "held": { "columns": { "id": "integer" } } },
            need: "held",
        });
        define(&mut conn, &fields);
        assert_fields!(conn.call("canary_check", &["T", r#"{"facts": {"held": [{"id": 7}]}}"#]), {
            "status": "fail",
            "message": "1 violation",
            "sample.0.key": [7],
        });
    }
}

/// The status and the reason of a rule that wants a time from the last six hours.
fn freshness(conn: &mut Conn, table: &str, column: &str, now: &str) -> String {
    define(conn, &json!({ "table": table, "column": column, "fresh": "6h" }));
    pick(&conn.call("canary_check", &["T", &json!({ "now": now }).to_string()]), "status reason")
}

fn a_date_is_fresh_until_its_end(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE load (day DATE, said TEXT, short TEXT, stamp TIMESTAMP, midnight DATE);
         INSERT INTO load VALUES ('2026-03-10', ' 2026-03-10', '20260310', '2026-03-10 00:00:00', '2026-03-10 00:00:00+00:00');
         INSERT INTO load (day, said) VALUES ('2026-03-01', 'never'); CREATE VIEW loads AS SELECT * FROM load",
    );
    conn.exec(db.pick("", "SET TimeZone = 'Pacific/Kiritimati'; SET DateStyle = German"));
    let converted = db.pick("date(stamp)", "CAST(stamp AS date)");
    for table in ["load", "loads"] {
        for column in ["day", "said", "short", "midnight", converted] {
            for (now, expected) in [
                ("2026-03-09T17:59:59Z", "fail in_the_future"),
                ("2026-03-09T18:00:00Z", "pass null"),
                ("2026-03-10T12:00:00Z", "pass null"),
                ("2026-03-11T05:59:59Z", "pass null"),
                ("2026-03-11T06:00:00Z", "fail stale"),
            ] {
                assert_eq!(freshness(&mut conn, table, column, now), expected, "{table}.{column} at {now}");
            }
        }
        assert_eq!(freshness(&mut conn, table, "stamp", "2026-03-10T12:00:00Z"), "fail stale");
    }
}

fn the_newest_time_is_found_among_dates_and_instants(db: &Db) {
    let mut conn = db.with(db.pick("CREATE TABLE beat (at)", "CREATE TABLE beat (at text)"));
    for (values, expected) in [
        ("('2026-03-10'), ('2026-03-10 01:00:00')", "pass null"),
        ("('2026-03-09'), ('2026-03-10 01:00:00')", "fail stale"),
        ("('2026-03-09'), ('2026-03-10 11:00:00')", "pass null"),
        ("('20260310T000000Z')", "fail stale"),
        (r#"('"2026-03-10"')"#, "pass null"),
        ("('Tue Mar 10 2026')", "pass null"),
        // Eleven o'clock in milliseconds, and one o'clock in nanoseconds.
        ("(1773140400000), (1773104400000000000)", "pass null"),
        // Eleven o'clock in seconds, and one o'clock in microseconds.
        ("(1773140400), (1773104400000000)", "pass null"),
        ("(1773104400000)", "fail stale"),
        // Midnight, in Unix seconds.
        ("(1773100800)", "fail stale"),
        ("('9000-01-01 00:00:00')", "fail in_the_future"),
    ] {
        conn.exec(&format!("DELETE FROM beat; INSERT INTO beat VALUES {values}"));
        assert_eq!(freshness(&mut conn, "beat", "at", "2026-03-10T12:00:00Z"), expected, "{values}");
    }
}

#[test]
fn on_sqlite_the_parents_column_says_which_keys_are_missing() {
    for (parent, present, missing) in [
        ("TEXT", "'007'", r#"[7], ["A"], ["a"]"#),
        ("TEXT COLLATE NOCASE", "'007'", r#"[7], ["A"]"#),
        ("INTEGER", "'007'", r#"["A"], ["a"]"#),
        ("", "'a'", r#"[7], ["7"], ["A"]"#),
    ] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(&format!(
            "CREATE TABLE parent (k {parent}); INSERT INTO parent VALUES ({present}), (NULL);
             CREATE TABLE numbers (k INTEGER); INSERT INTO numbers VALUES (7);
             CREATE TABLE words (k TEXT COLLATE NOCASE); INSERT INTO words VALUES ('a'), ('A'), ('7'), ('a')"
        ));
        define(&mut conn, &orphans(&["numbers", "words"]));
        assert_eq!(conn.text("SELECT key FROM canary_findings('T')"), missing, "{parent}");
    }
}

#[test]
fn on_postgres_the_columns_own_equality_decides() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE EXTENSION citext; CREATE TYPE pair AS (x int, y int); CREATE TABLE parent (k citext);
         CREATE TABLE t (k citext, r real, n smallint, half pair, blank pair);
         INSERT INTO t SELECT CASE n % 2 WHEN 0 THEN 'ann' ELSE 'Ann' END, 0.1, 2, '(1,)', '(,)' FROM generate_series(1, 10) n",
    );
    assert_fields!(judge(&mut conn, &orphans(&["t"])), {
        "violations": 1,
        "sample.0.key": ["Ann"],
        "sample.0.evidence.row_count": 10,
    });
    for (mut fields, violations) in [
        (json!({ "column": "r", "one_of": [0.1] }), 0),
        (json!({ "column": "n", "one_of": [1.5] }), 10),
        (json!({ "column": "n", "one_of": [2, 100_000] }), 0),
        (json!({ "unique": "half" }), 1),
        (json!({ "not_null": ["half", "blank"] }), 0),
        (json!({ "column": "half", "references": "t(blank)" }), 10),
        (json!({ "column": "blank", "references": "t(blank)" }), 0),
    ] {
        fields["table"] = "t".into();
        let status = if violations == 0 { "pass" } else { "fail" };
        let verdict = judge(&mut conn, &fields);
        assert_eq!(pick(&verdict, "status violations"), format!("{status} {violations}"), "{fields}");
    }
}

#[test]
fn on_postgres_a_session_decides_what_sql_means_but_not_how_values_compare() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "SET extra_float_digits = 0; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German;
         SET IntervalStyle = iso_8601; SET bytea_output = escape",
    );
    for (left, right, expected) in [
        ("ARRAY[0.3::float8]", "ARRAY[0.1::float8 + 0.2]", "fail"),
        ("point(0.3, 0)", "point(0.1::float8 + 0.2, 0)", "fail"),
        ("interval '1 day'", "'1 day'", "pass"),
        ("ARRAY['a'::bytea]", r#"'{"\\x61"}'"#, "pass"),
        ("ARRAY[timestamptz '2026-01-02Z']", r#"'{"2026-01-02 09:00:00+09"}'"#, "pass"),
        ("CAST(timestamptz '2026-01-01 20:00Z' AS date)", "date '02.01.2026'", "pass"),
    ] {
        let sides = json!({ "left": format!("SELECT 1, {left}"), "right": format!("SELECT 1, {right}") });
        assert_eq!(judge(&mut conn, &sides)["status"], expected, "{left}");
    }
    conn.call("canary_define", &["Z", "SELECT 1 WHERE current_setting('TimeZone') <> 'Asia/Tokyo'"]);
    assert_eq!(conn.text("SELECT status FROM canary_checks(); SHOW TimeZone"), "pass, pass, Asia/Tokyo");
}

#[test]
fn on_postgres_a_null_in_a_fact_stays_null_without_array_nulls() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("SET array_nulls = off");
    let facts = json!({ "people": { "columns": { "name": "text" } } });
    define(
        &mut conn,
        &json!({ "query": "SELECT 1 FROM people WHERE name IS NULL", "needs": "people", "facts": facts }),
    );
    let verdict = conn.call("canary_check", &["T", r#"{"facts": {"people": [{"name": null}]}}"#]);
    assert_eq!(verdict["status"], "fail");
}
