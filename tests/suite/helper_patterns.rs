//! Checks and probes whose patterns and paths must be translated on Postgres without the extension.

use canary_tests::{Db, Engine, assert_fields, on_every_engine};

on_every_engine!(a_pattern_or_a_path_may_be_computed, a_probe_may_compute_a_pattern);

const WITH_PATTERNS: &str = r#"
    CREATE TABLE t (id INTEGER, doc TEXT, path TEXT, pattern TEXT);
    INSERT INTO t VALUES (1, '{"a": "é", "b": 2}', '$.a', '(?i)É'), (2, '{"a": "é", "b": 2}', '$.b', '(?i)É'),
                         (3, '[7]', '$.b', '\d'), (4, NULL, 'no path', '('), (5, '[]', NULL, NULL)"#;

fn a_pattern_or_a_path_may_be_computed(db: &Db) {
    let mut conn = db.with(WITH_PATTERNS);
    let query =
        "SELECT id FROM t WHERE canary_match(canary_json_remove(doc, path), pattern) ORDER BY id DESC";
    conn.call("canary_define", &["T", query]);
    assert_fields!(conn.check("T"), { "status": "fail", "violations": 2 });
    conn.exec("UPDATE t SET doc = '{}', path = '$.a' WHERE id = 4");
    assert_eq!(conn.outcome("T"), db.pick("error query_failed", "error bad_sql"));
}

fn a_probe_may_compute_a_pattern(db: &Db) {
    let mut conn = db.with(WITH_PATTERNS);
    let script =
        "-- canary:probe SELECT 1 FROM t WHERE canary_match(doc, pattern)\nDELETE FROM t WHERE id < 4;";
    assert_eq!(conn.probe(script), "needed");
    conn.exec(script);
    assert_eq!(conn.probe(script), "up_to_date");
}

#[test]
fn too_many_computed_patterns_are_an_error_that_names_them() {
    let mut conn = Db::new(Engine::Plain).connect();
    conn.call(
        "canary_define",
        &["T", "SELECT n FROM generate_series(1, 300) n WHERE canary_match('x', 'y' || n)"],
    );
    let verdict = conn.check("T");
    assert_fields!(verdict, { "status": "error", "reason": "unsupported" });
    assert!(verdict["message"].as_str().unwrap().contains("`'y' || n`"), "{verdict}");
}

#[test]
fn a_pattern_is_refused_where_the_encoding_would_change_its_meaning() {
    let db = Db::new(Engine::Plain);
    let name = format!("{}_cyrillic", db.name);
    db.connect_as("postgres")
        .exec(&format!("CREATE DATABASE {name} OWNER app TEMPLATE template0 ENCODING 'WIN1251'"));
    let mut cyrillic = Db::existing(db.cluster(), &name);
    cyrillic.engine = Engine::Plain;
    let mut conn = cyrillic.connect();
    assert_eq!(
        conn.try_out(r"SELECT 1 AS n WHERE canary_match('a', '\W') OR canary_match('я', '..')"),
        "pass null"
    );
    assert_eq!(conn.try_out(r"SELECT 1 AS n WHERE canary_match('я', '\W')"), "error unsupported");
}
