//! An alert's sample leads with what it was raised for.

use canary_tests::{Conn, Db, json, on_every_engine, pick};

use crate::cycles::{HOUR, run_with, watch_bad};

on_every_engine!(
    a_changed_alert_leads_with_the_new_keys,
    a_higher_severity_leads_with_the_violations_that_have_it,
    a_first_alert_shows_the_violation_that_gives_its_severity,
);

fn fifteen_old(db: &Db) -> Conn {
    let mut conn = watch_bad(db, "{}");
    for id in 1..=15 {
        conn.exec(&format!("INSERT INTO bad VALUES ({id}, 'minor')"));
    }
    conn
}

/// The kind of the alert that a cycle raises after `sql`, and its first three keys.
fn alert_after(conn: &mut Conn, at: i64, sql: &str) -> String {
    conn.exec(sql);
    let alert = &run_with(conn, at, json!({}))["alerts"][0];
    assert_eq!(alert["payload"]["sample"].as_array().unwrap().len(), 10);
    pick(alert, "kind payload.sample.0.key.0 payload.sample.1.key.0 payload.sample.2.key.0")
}

fn a_changed_alert_leads_with_the_new_keys(db: &Db) {
    let mut conn = fifteen_old(db);
    assert_eq!(alert_after(&mut conn, 0, ""), "fired 1 2 3");
    assert_eq!(alert_after(&mut conn, HOUR, "INSERT INTO bad VALUES (99, 'minor')"), "changed 99 1 2");
    let two = "INSERT INTO bad VALUES (100, 'minor'), (50, 'minor')";
    assert_eq!(alert_after(&mut conn, 2 * HOUR, two), "changed 50 100 1");
}

fn a_higher_severity_leads_with_the_violations_that_have_it(db: &Db) {
    let mut conn = fifteen_old(db);
    assert_eq!(alert_after(&mut conn, 0, ""), "fired 1 2 3");
    let worse = "UPDATE bad SET level = 'critical' WHERE id = 14; INSERT INTO bad VALUES (99, 'minor')";
    assert_eq!(alert_after(&mut conn, 60, worse), "changed 14 99 1");
    assert_eq!(alert_after(&mut conn, 2 * HOUR, "INSERT INTO bad VALUES (98, 'minor')"), "changed 98 1 2");
}

fn a_first_alert_shows_the_violation_that_gives_its_severity(db: &Db) {
    let worse = "UPDATE bad SET level = 'critical' WHERE id = 14";
    assert_eq!(alert_after(&mut fifteen_old(db), 0, worse), "fired 14 1 2");
}
