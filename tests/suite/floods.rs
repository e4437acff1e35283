//! More violations than have a marker each: none fires before its wait, and one that lasts still does.

use canary_tests::{ABSENT, Db, assert_fields, json, on_every_engine};

use crate::cycles::{HOUR, START, WAIT, brief, run_with, timeline, watch_bad};

on_every_engine!(
    keys_that_are_new_in_each_cycle_stay_pending,
    a_key_keeps_its_marker_behind_a_flood,
    a_lasting_key_is_found_behind_a_flood_of_a_rule,
    a_flood_of_ever_new_keys_fires_unconfirmed_after_a_day,
);

/// Makes each of a flood's keys a new one.
const CHURN: &str = "UPDATE bad SET id = id - 100000 WHERE id < 0";

/// Adds this many negative keys.
fn flood(count: usize) -> String {
    format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO bad (id) SELECT -i FROM n"
    )
}

fn keys_that_are_new_in_each_cycle_stay_pending(db: &Db) {
    timeline(
        &mut watch_bad(db, WAIT),
        &[(0, &flood(10_001), "pending"), (60, CHURN, "pending"), (120, CHURN, "pending")],
    );
}

fn a_key_keeps_its_marker_behind_a_flood(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    timeline(&mut conn, &[(0, "INSERT INTO bad (id) VALUES (7)", "pending")]);
    conn.exec(&flood(21_000));
    let cycle = run_with(&mut conn, 60, json!({}));
    assert_fields!(cycle["checks"][0], { "status": "fail", "confirmed": true, "violations": 21_001 });
    assert_fields!(cycle["alerts"][0], { "payload.sample.0.key": [7], "payload.sample.1": ABSENT });
    // Keys that only wait are no news, whatever their number and their severity.
    let grow = format!("{CHURN}; INSERT INTO bad VALUES (8, 'critical')");
    timeline(&mut conn, &[(2 * HOUR, &grow, "fail")]);
}

fn a_lasting_key_is_found_behind_a_flood_of_a_rule(db: &Db) {
    let mut conn = db.with("CREATE TABLE bad (id INTEGER, level TEXT); INSERT INTO bad (id) VALUES (7)");
    let pack = "name = 'p'
        check = [{ id = 'T', table = 'bad', not_null = 'level', confirm_after = '60s' },
                 { id = 'U', table = 'bad', not_null = 'id' }]";
    conn.call("canary_install", &[pack]);
    timeline(&mut conn, &[(0, &flood(10_500), "pending pass")]);
    let alone = conn.call("canary_check", &["T", &json!({ "now": START + 30 }).to_string()]);
    assert_fields!(alone, { "status": "pending" });
    conn.exec(CHURN);
    let cycle = run_with(&mut conn, 60, json!({}));
    assert_eq!(brief(&cycle), "fail pass +fired:T");
    assert_fields!(cycle["alerts"][0], { "payload.sample.0.key": [7], "payload.sample.1": ABSENT });
}

fn a_flood_of_ever_new_keys_fires_unconfirmed_after_a_day(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    timeline(&mut conn, &[(0, &flood(20_100), "pending"), (23 * HOUR, CHURN, "pending")]);
    conn.exec(CHURN);
    let cycle = run_with(&mut conn, 24 * HOUR + 60, json!({}));
    assert_eq!(brief(&cycle), "fail +fired:T");
    assert_fields!(cycle["checks"][0], {
        "confirmed": false,
        "message": "20100 violations; too many to tell whether any one has lasted",
    });
}
