//! Violations wait by the clock, key by key; facts that can race wait for a second reading.

use canary_tests::{ABSENT, Conn, Db, Json, assert_fields, json, on_every_engine};

use crate::cycles::{HOUR, ONE, START, WAIT, brief, report, run_with, timeline, watch_bad};

on_every_engine!(
    each_key_waits_for_itself,
    a_blind_cycle_leaves_markers_alone,
    an_idle_marker_expires_but_a_long_episode_alerts_once,
    a_clock_that_steps_back_confirms_nothing,
    keys_past_those_tracked_still_fire,
    a_racing_count_raises_no_alert_but_a_lasting_drift_does,
    one_stored_reading_is_one_sighting,
    a_dead_collector_makes_its_checks_blind,
    memory_is_read_in_later_cycles,
    a_run_with_only_disturbs_no_other_check,
);

fn each_key_waits_for_itself(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    conn.exec(ONE);
    assert_fields!(conn.check("T"), { "status": "fail", "confirmed": false });
    let next = "UPDATE bad SET id = id + 1";
    timeline(
        &mut conn,
        &[(0, "", "pending"), (60, next, "pending"), (120, "UPDATE bad SET id = 1", "pending")],
    );
    conn.exec("INSERT INTO bad VALUES (0, 'critical')");
    let cycle = run_with(&mut conn, 180, json!({}));
    assert_fields!(cycle["checks"][0], {
        "status": "fail",
        "severity": "major",
        "violations": 2,
        "confirmed": true,
    });
    assert_fields!(cycle["alerts"][0], {
        "kind": "fired",
        "payload.sample.0.key": [1],
        "payload.sample.1": ABSENT,
    });
    // The key that fires lies beyond the sample, and a read-only call honours both markers.
    let mut alone = |at: i64| {
        let options = json!({ "now": START + at, "sample": 1 }).to_string();
        conn.call("canary_check", &["T", &options])
    };
    assert_fields!(alone(200), {
        "status": "fail",
        "severity": "major",
        "confirmed": true,
        "message": "2 violations; 1 of them waiting for 1m to pass",
    });
    assert_fields!(alone(240), {
        "status": "fail",
        "severity": "critical",
        "confirmed": true,
        "message": "2 violations",
    });
    timeline(&mut conn, &[(239, "", "fail"), (240, "", "fail +changed:T")]);
}

fn a_blind_cycle_leaves_markers_alone(db: &Db) {
    let away = "ALTER TABLE bad RENAME TO away";
    let back = "ALTER TABLE away RENAME TO bad";
    timeline(
        &mut watch_bad(db, WAIT),
        &[(0, ONE, "pending"), (30, away, "blind"), (60, back, "fail +fired:T")],
    );
}

fn an_idle_marker_expires_but_a_long_episode_alerts_once(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    timeline(
        &mut conn,
        &[(0, ONE, "pending"), (24 * HOUR, "", "pending"), (48 * HOUR - 1, "", "fail +fired:T")],
    );
    timeline(
        &mut conn,
        &[
            (60 * HOUR, "", "fail"),
            (80 * HOUR, "", "fail"),
            (110 * HOUR, "", "pending"),
            (111 * HOUR, "", "fail"),
        ],
    );
}

fn a_clock_that_steps_back_confirms_nothing(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    timeline(
        &mut conn,
        &[
            (0, ONE, "pending"),
            (-HOUR, "", "pending"),
            (-2 * HOUR, "", "pending"),
            (0, "", "pending"),
            (59, "", "pending"),
        ],
    );
    // If it stays back, the wait starts again there rather than lasting for hours.
    timeline(
        &mut conn,
        &[
            (-HOUR, "", "pending"),
            (59 - HOUR, "", "pending"),
            (60 - HOUR, "", "fail +fired:T"),
            (-9 * HOUR, "", "fail"),
        ],
    );
}

fn keys_past_those_tracked_still_fire(db: &Db) {
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10005) INSERT INTO bad (id) SELECT i FROM n";
    let churn = "UPDATE bad SET id = CASE WHEN id <= 10000 THEN -id ELSE id + 100 END";
    let grow = "INSERT INTO bad (id) VALUES (99999)";
    timeline(
        &mut watch_bad(db, WAIT),
        &[
            (0, fill, "pending"),
            (60, churn, "pending"),
            (120, "", "fail +fired:T"),
            (2 * HOUR, "", "fail"),
            (6 * HOUR, grow, "fail"),
            (6 * HOUR + 60, "", "fail +changed:T"),
        ],
    );
}

fn a_racing_count_raises_no_alert_but_a_lasting_drift_does(db: &Db) {
    let mut conn = db.fleet();
    let cycle = |conn: &mut Conn, at: i64, count: i64| {
        brief(&run_with(
            conn,
            at,
            json!({ "only": ["B-01"], "facts": { "queued_counts": [{ "agent_name": "a1", "count": count }] } }),
        ))
    };
    // The queue is as long at each cycle, but never the same queue.
    let churn = "UPDATE schedule_executions SET id = id || '+'";
    for minute in (0..60).step_by(5) {
        conn.exec(churn);
        assert_eq!(cycle(&mut conn, minute * 60, 2), "pending");
    }
    assert_eq!(cycle(&mut conn, HOUR, 1), "pass");
    assert_eq!(cycle(&mut conn, HOUR + 300, 2), "pending");
    assert_eq!(cycle(&mut conn, HOUR + 600, 3), "fail +fired:B-01");
    conn.exec(churn);
    assert_eq!(cycle(&mut conn, HOUR + 900, 3), "fail");
    assert_eq!(cycle(&mut conn, 2 * HOUR, 1), "pass +resolved:B-01");
    for (at, expected) in [(3 * HOUR, "pending"), (4 * HOUR - 1, "pending"), (4 * HOUR, "fail +fired:B-01")] {
        conn.exec(churn);
        assert_eq!(cycle(&mut conn, at, 2), expected);
    }
}

fn ledger(db: &Db) -> Conn {
    let mut conn = db.with("CREATE TABLE ledger AS SELECT 'mon' AS day, 5 AS cents");
    let pack = "name = 'shop'
        facts.totals.columns = { day = 'text', cents = 'integer' }
        check = [{ id = 'T', needs = ['totals'], left = 'SELECT day, cents FROM ledger', right = 'SELECT * FROM totals' }]";
    conn.call("canary_install", &[pack]);
    conn
}

fn totals(at: i64, cents: i64) -> String {
    report("totals", at, json!([{ "day": "mon", "cents": cents, "token": "hush" }]))
}

fn one_stored_reading_is_one_sighting(db: &Db) {
    let mut conn = ledger(db);
    timeline(&mut conn, &[(0, &totals(0, 4), "pending"), (300, "", "pending"), (600, "", "pending")]);
    let alone = conn.call("canary_check", &["T", &json!({ "now": START + 600 }).to_string()]);
    assert_fields!(alone, { "status": "fail", "confirmed": false, "facts.totals.from": "report" });
    // Neither an older reading confirms, nor a newer one from before the first sighting.
    timeline(
        &mut conn,
        &[
            (610, &totals(-100, 4), "pending"),
            (620, &(totals(605, 4) + "UPDATE ledger SET cents = 7"), "pending"),
        ],
    );
    timeline(&mut conn, &[(630, &totals(615, 4), "pending")]);
    let moved = totals(700, 5) + "UPDATE ledger SET cents = 6";
    timeline(&mut conn, &[(700, &moved, "pending"), (800, &totals(800, 3), "fail +fired:T")]);
    // A cycle with no new reading still notes the database's side, which the next reading then outlives.
    timeline(&mut conn, &[(900, &totals(900, 6), "pass +resolved:T"), (1000, &totals(1000, 1), "pending")]);
    timeline(
        &mut conn,
        &[(1100, "UPDATE ledger SET cents = 8", "pending"), (1200, &totals(1200, 1), "fail +fired:T")],
    );
    assert!(
        !conn.text(&format!("SELECT * FROM {}reports", db.pick("_canary_", "canary.own_"))).contains("hush")
    );
}

fn a_dead_collector_makes_its_checks_blind(db: &Db) {
    let mut conn = ledger(db);
    timeline(
        &mut conn,
        &[(0, &totals(0, 5), "pass"), (900, "", "pass"), (901, "", "blind"), (961, "", "blind +blind:T")],
    );
    assert_eq!(conn.text("SELECT reason FROM canary_status"), "fact_stale");
    conn.call("canary_report", &["totals", r#"{"error": "refused"}"#]);
    assert_fields!(conn.check("T"), {
        "reason": "fact_unavailable",
        "message": "the fact totals is unavailable: refused",
    });
    conn.call("canary_report", &["totals", r#"[{"day": "mon", "cents": 5}]"#]);
    assert_eq!(conn.outcome("T"), "pass null");
    for (name, rows, expected) in [
        ("queued_counts", "[]", "forbids storing"),
        ("total", "[]", "did you mean \"totals\""),
        ("totals", r#"[{"day": 1}]"#, "totals[0].day"),
    ] {
        assert!(conn.try_call("canary_report", &[name, rows]).unwrap_err().message.contains(expected));
    }
}

const REVIVAL: &str = "name = 'jobs'
    [[check]]
    id = 'M'
    max_gap = '30m'
    query = '''SELECT id, first_seen, last_seen FROM job JOIN finished USING (id) WHERE state = 'running' '''
    [check.memory]
    name = 'finished'
    columns = { id = 'integer' }
    key = ['id']
    keep = '1h'
    remember = '''SELECT id FROM job WHERE state = 'done' '''
    forget = '''SELECT id FROM job WHERE state = 'reset' '''";

fn memory_is_read_in_later_cycles(db: &Db) {
    let mut conn = db.with("CREATE TABLE job AS SELECT 1 AS id, 'done' AS state");
    conn.call("canary_install", &[REVIVAL]);
    assert_eq!(conn.outcome("M"), "blind no_memory");
    let [done, running, reset] =
        ["done", "running", "reset"].map(|state| format!("UPDATE job SET state = '{state}'"));
    timeline(&mut conn, &[(0, "", "blind"), (300, "", "pass"), (600, &running, "fail +fired:M")]);
    let verdict: Json = conn.text("SELECT payload FROM canary_alerts").parse().unwrap();
    assert_eq!(
        verdict["sample"][0]["evidence"],
        json!({ "id": 1, "first_seen": START, "last_seen": START + 300 })
    );
    // A violation stands however long the gap; then the row expires.
    timeline(&mut conn, &[(HOUR + 299, "", "fail"), (HOUR + 300, "", "pass +resolved:M")]);
    timeline(
        &mut conn,
        &[
            (4000, &done, "pass"),
            (4100, &reset, "pass"),
            (4200, &running, "pass"),
            (6000, "", "pass"),
            (7801, "", "blind"),
        ],
    );
}

fn a_run_with_only_disturbs_no_other_check(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    conn.exec(
        "CREATE TABLE job AS SELECT 1 AS id, 'done' AS state; SELECT canary_define('other', 'SELECT 1')",
    );
    conn.call("canary_install", &[REVIVAL]);
    timeline(&mut conn, &[(0, ONE, "blind pending fail +fired:other")]);
    let state = format!(
        "SELECT * FROM {0}records WHERE key <> 'other' ORDER BY key; SELECT * FROM {0}memories",
        db.pick("_canary_", "canary.own_")
    );
    let before = conn.text(&state);
    conn.exec("DELETE FROM bad; UPDATE job SET state = 'reset'");
    assert_eq!(brief(&run_with(&mut conn, 30, json!({ "only": ["other"] }))), "fail");
    assert_eq!(conn.text(&state), before);
    timeline(
        &mut conn,
        &[(60, &format!("{ONE}; UPDATE job SET state = 'running'"), "fail fail fail +fired:M +fired:T")],
    );
}
