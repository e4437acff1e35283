//! What the tests of cycles share.

use canary_tests::{Conn, Json, json, pick};

/// The tests' clock starts at 2026-01-01T00:00:00Z.
pub const START: i64 = 1_767_225_600;
pub const HOUR: i64 = 3600;
/// Fields of a check that is confirmed after a minute.
pub const WAIT: &str = r#"{"confirm_after": "60s"}"#;
/// One violation of the check of [`watch_bad`].
pub const ONE: &str = "INSERT INTO bad (id) VALUES (1)";

pub fn run_with(conn: &mut Conn, at: i64, mut options: Json) -> Json {
    options["now"] = (START + at).into();
    conn.call("canary_run", &[&options.to_string()])
}

/// Each check's status, then each alert as `+kind:id`.
pub fn brief(cycle: &Json) -> String {
    let mut words = Vec::new();
    for verdict in cycle["checks"].as_array().unwrap() {
        words.push(pick(verdict, "status"));
    }
    for alert in cycle["alerts"].as_array().unwrap() {
        words.push(format!("+{}:{}", pick(alert, "kind"), pick(alert, "check_id")));
    }
    words.join(" ")
}

/// Runs a cycle at each time, after its SQL, and compares the briefs.
#[track_caller]
pub fn timeline(conn: &mut Conn, steps: &[(i64, &str, &str)]) {
    for (at, sql, expected) in steps {
        conn.exec(sql);
        let cycle = run_with(conn, *at, json!({}));
        assert_eq!(brief(&cycle), *expected, "at {at}: {cycle}");
        assert_eq!(cycle["recorded"], true, "at {at}: {cycle}");
    }
}

/// SQL that reports a fact as observed at `at`.
pub fn report(name: &str, at: i64, rows: Json) -> String {
    format!("SELECT canary_report('{name}', '{}');", json!({ "rows": rows, "observed_at": START + at }))
}

/// A table `bad`, each of whose rows violates the check T.
pub fn watch_bad(db: &canary_tests::Db, fields: &str) -> Conn {
    let mut conn = db.with("CREATE TABLE bad (id INTEGER, level TEXT)");
    conn.call("canary_define", &["T", "SELECT id, level AS canary_severity FROM bad", fields]);
    conn
}
