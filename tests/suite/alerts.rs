//! Alerts, status and history.

use canary_tests::{ABSENT, Db, Engine, Json, assert_fields, json, on_every_engine};
use postgres::fallible_iterator::FallibleIterator;

use crate::cycles::{HOUR, ONE, START, run_with, timeline, watch_bad};

on_every_engine!(
    a_cycle_with_nothing_to_judge_is_an_error,
    a_condition_alerts_when_it_starts_worsens_and_ends,
    blindness_alerts_after_a_minute_and_keeps_a_failure_open,
    a_mute_holds_alerts_back_and_leaves_the_status_true,
    status_goes_stale_when_cycles_stop,
    an_assertion_names_the_count_or_else_the_reason,
    history_is_runs_of_equal_verdicts_within_the_retention,
    each_alert_goes_to_one_deliverer_in_order,
);

const NONE: &str = "DELETE FROM bad";

fn a_cycle_with_nothing_to_judge_is_an_error(db: &Db) {
    let mut conn = db.connect();
    for sql in ["SELECT canary_run()", r#"SELECT canary_run('{"only": []}')"#] {
        assert!(conn.fails(sql).message.contains("no checks to judge"));
    }
    assert_eq!(
        conn.text("SELECT * FROM canary_status; SELECT * FROM canary_history; SELECT * FROM canary_alerts"),
        ""
    );
    // The cycle's status is the worst of its checks'.
    for (query, worst) in [
        ("SELECT 1 WHERE 1 = 0", "pass"),
        ("SELECT * FROM nowhere", "blind"),
        ("SELECT FROM FROM", "error"),
        ("SELECT 1", "fail"),
    ] {
        conn.call("canary_define", &[query, query]);
        assert_eq!(conn.call("canary_run", &[])["status"], worst);
    }
}

fn a_condition_alerts_when_it_starts_worsens_and_ends(db: &Db) {
    let mut conn = watch_bad(db, r#"{"runbook": "Delete them."}"#);
    timeline(
        &mut conn,
        &[
            (0, "", "pass"),
            (10, ONE, "fail +fired:T"),
            (20, "INSERT INTO bad (id) VALUES (2)", "fail"),
            (HOUR + 9, "", "fail"),
            (HOUR + 10, "", "fail +changed:T"),
            (HOUR + 20, "UPDATE bad SET level = 'critical'", "fail +changed:T"),
            (5 * HOUR, "DELETE FROM bad WHERE id = 2; UPDATE bad SET level = 'minor'", "fail"),
            (6 * HOUR, NONE, "pass +resolved:T"),
            (7 * HOUR, "", "pass"),
        ],
    );
    let alerts = conn.text(
        "SELECT id, check_id, kind, severity, created_at, delivered_at FROM canary_alerts WHERE id IN (1, 4)",
    );
    assert_eq!(
        alerts,
        "1 T fired major 2026-01-01T00:00:10Z NULL, 4 T resolved critical 2026-01-01T06:00:00Z NULL"
    );
    let payload = conn.text("SELECT payload FROM canary_alerts WHERE id = 2").parse().unwrap();
    assert_fields!(payload, { "runbook": "Delete them.", "violations": 2, "sample.0.key": [2] });
}

fn blindness_alerts_after_a_minute_and_keeps_a_failure_open(db: &Db) {
    let away = "ALTER TABLE bad RENAME TO away";
    let back = "ALTER TABLE away RENAME TO bad";
    let mut conn = watch_bad(db, "{}");
    timeline(
        &mut conn,
        &[
            (0, away, "blind"),
            (59, back, "pass"),
            (60, away, "blind"),
            (119, "", "blind"),
            (25 * HOUR, "", "blind +blind:T"),
        ],
    );
    timeline(
        &mut conn,
        &[(30 * HOUR, "", "blind"), (31 * HOUR, "", "blind"), (32 * HOUR, back, "pass +resolved:T")],
    );
    timeline(
        &mut conn,
        &[
            (33 * HOUR, ONE, "fail +fired:T"),
            (35 * HOUR - 60, away, "blind"),
            (35 * HOUR, "", "blind +blind:T"),
            (36 * HOUR, back, "fail"),
        ],
    );
}

fn a_mute_holds_alerts_back_and_leaves_the_status_true(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    let clock = |at: i64| json!({ "now": START + at });
    let mute = |at: i64, duration: &str| {
        format!("SELECT canary_mute('t', '{duration}', 'a backfill', '{}')", clock(at))
    };
    timeline(
        &mut conn,
        &[(0, &mute(0, "1h"), "pass"), (10, ONE, "fail"), (20, NONE, "pass"), (HOUR - 1, ONE, "fail")],
    );
    let status = format!("SELECT status, muted_until, muted_why FROM canary_status('{}')", clock(HOUR - 1));
    assert_eq!(conn.text(&status), "fail 2026-01-01T01:00:00Z a backfill");
    timeline(
        &mut conn,
        &[(HOUR, "", "fail +fired:T"), (HOUR + 1, &mute(HOUR, "7d"), "fail"), (HOUR + 2, NONE, "pass")],
    );
    timeline(&mut conn, &[(HOUR + 3, &mute(HOUR + 3, "0s"), "pass +resolved:T")]);
    for (args, expected) in [
        (["U", "1h", "x"], "no check"),
        (["T", "soon", "x"], "not a duration"),
        (["T", "1h", " "], "`why` is empty"),
    ] {
        assert!(conn.try_call("canary_mute", &args).unwrap_err().message.contains(expected));
    }
}

fn status_goes_stale_when_cycles_stop(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    let status = |at: i64| {
        format!(
            "SELECT id, status, violations, since, checked_at, stale FROM canary_status('{{\"now\": {}}}')",
            START + at
        )
    };
    assert_eq!(conn.text(&status(0)), "T unchecked NULL NULL NULL 1");
    timeline(&mut conn, &[(0, "", "pass"), (60, ONE, "fail +fired:T"), (120, ONE, "fail")]);
    let failing = "T fail 2 2026-01-01T00:01:00Z 2026-01-01T00:02:00Z";
    assert_eq!(
        [conn.text(&status(1020)), conn.text(&status(1021))],
        [format!("{failing} 0"), format!("{failing} 1")]
    );
    conn.call("canary_configure", &[r#"{"stale_after": "3h"}"#]);
    assert_eq!(conn.text(&status(1021)), format!("{failing} 0"));
    assert_eq!(conn.text("SELECT stale FROM canary_status"), "1");
    conn.call("canary_run", &[]);
    assert_eq!(conn.text("SELECT stale FROM canary_status"), "0");
    conn.call("canary_define", &["T", "SELECT 2"]);
    assert_eq!(conn.text("SELECT stale FROM canary_status"), "1");
}

fn history_is_runs_of_equal_verdicts_within_the_retention(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec(db.pick("PRAGMA synchronous = OFF", "SET client_min_messages = error"));
    for cycle in 0..300 {
        conn.exec(if cycle == 100 {
            ONE
        } else if cycle == 110 {
            NONE
        } else {
            ""
        });
        run_with(&mut conn, cycle * 300, json!({}));
    }
    let history = "SELECT status, cycles FROM canary_history";
    assert_eq!(conn.text(history), "pass 100, fail 10, pass 190");
    assert_eq!(
        conn.text("SELECT since, checked_at FROM canary_history WHERE status = 'fail'"),
        "2026-01-01T08:20:00Z 2026-01-01T09:05:00Z"
    );

    conn.exec("SELECT canary_mark_delivered(1)");
    timeline(&mut conn, &[(30 * 24 * HOUR + 9 * HOUR, "", "pass")]);
    assert_eq!(conn.text(history), "fail 10, pass 191");
    assert_eq!(conn.text("SELECT kind FROM canary_alerts"), "resolved");

    let settings = conn.call("canary_configure", &[r#"{"retention": "90d", "history_limit": 3}"#]);
    assert_fields!(settings, {
        "status": "configured",
        "retention": "2160h",
        "history_limit": 3,
        "stale_after": "15m",
    });
    for cycle in 0..6 {
        conn.exec(ONE);
        run_with(&mut conn, 80 * 24 * HOUR + cycle, json!({}));
    }
    assert_eq!(conn.text("SELECT violations FROM canary_history"), "4, 5, 6");
    conn.exec("SELECT canary_drop('T')");
    assert_eq!(conn.text("SELECT count(*) FROM canary_history; SELECT count(*) FROM canary_alerts"), "3, 2");
}

fn each_alert_goes_to_one_deliverer_in_order(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    timeline(&mut conn, &[(0, ONE, "fail +fired:T"), (1, NONE, "pass +resolved:T")]);
    let mut claim = |at: i64| conn.call("canary_claim_alerts", &[&json!({ "now": at }).to_string()]);
    assert_fields!(claim(0), { "alerts.0.kind": "fired", "alerts.0.attempts": 1, "alerts.1": ABSENT });
    assert_fields!(claim(59), { "alerts": [] });
    assert_fields!(claim(60), { "alerts.0.kind": "fired", "alerts.0.attempts": 2, "alerts.1": ABSENT });
    let mark = || db.connect().text("SELECT canary_mark_delivered(1)").parse::<Json>().unwrap();
    assert_fields!(mark(), { "status": "delivered" });
    assert_fields!(mark(), { "status": "unchanged" });
    assert_fields!(claim(61), { "alerts.0.kind": "resolved", "alerts.0.attempts": 1, "alerts.1": ABSENT });
    assert!(conn.fails("SELECT canary_mark_delivered(9)").message.contains("no alert 9"));

    for id in 0..40 {
        conn.call("canary_define", &[&id.to_string(), "SELECT 1"]);
    }
    conn.call("canary_run", &[]);
    let deliver = || {
        let mut conn = db.connect();
        let mut sent = Vec::new();
        while let Some(id) =
            conn.call("canary_claim_alerts", &[r#"{"limit": 1}"#])["alerts"][0]["id"].as_i64()
        {
            conn.exec(&format!("SELECT canary_mark_delivered({id})"));
            sent.push(id);
        }
        sent
    };
    let mut sent = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(deliver)).map(|thread| thread.join().unwrap()).concat()
    });
    sent.sort();
    assert_eq!(sent, (2..=42).collect::<Vec<_>>());
}

#[test]
fn each_new_alert_is_notified_without_its_evidence() {
    let db = Db::new(Engine::Postgres);
    let mut listener = db.with("LISTEN canary");
    timeline(&mut watch_bad(&db, "{}"), &[(0, ONE, "fail +fired:T"), (1, "", "fail")]);
    listener.exec("SELECT 1");
    let heard: Vec<Json> = listener
        .raw_postgres()
        .notifications()
        .iter()
        .map(|notice| Ok(notice.payload().parse().unwrap()))
        .collect()
        .unwrap();
    assert_eq!(
        json!(heard),
        json!([{ "id": 1, "check_id": "T", "kind": "fired", "severity": "major", "role": "app" }])
    );
}

fn an_assertion_names_the_count_or_else_the_reason(db: &Db) {
    let mut conn = db.with("SELECT canary_define('A', 'SELECT 1 AS k, ''hush'' AS canary_reason'), canary_define('B', 'SELECT k FROM gone')");
    for (id, summary) in [("A", "A: fail (major, 1 violation)"), ("B", "B: blind (major, missing_table)")] {
        assert!(conn.fails(&format!("SELECT canary_assert('{id}')")).message.contains(summary));
    }
}
