//! A long outbox, which is read through indexes, hands out what the plain rule says: each check's oldest
//! undelivered alert unless it is leased, oldest first.

use canary_tests::{Conn, Db, Engine, json, on_every_engine};

on_every_engine!(claims_follow_the_plain_rule);

const ALERTS: i64 = 240;

/// A long backlog of one check, and then alerts of several in no order.
fn fill(db: &Db, conn: &mut Conn, random: &mut fastrand::Rng) -> String {
    conn.call("canary_define", &["T", "SELECT 1"]);
    let prefix = db.pick("_canary_", "canary.own_");
    let mut rows = Vec::new();
    for id in 1..=ALERTS {
        let check = if id <= 50 { 0 } else { random.u8(0..40) };
        rows.push(format!("({id}, 'C{check}', 'fired', 'major', '{{}}', 0)"));
    }
    conn.exec(&format!(
        "INSERT INTO {prefix}alerts (id, check_id, kind, severity, payload, created_at) VALUES {};
         UPDATE {prefix}state SET last_alert = {ALERTS}",
        rows.join(", ")
    ));
    format!("{prefix}alerts")
}

fn claims_follow_the_plain_rule(db: &Db) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut conn = db.connect();
    let alerts = fill(db, &mut conn, &mut random);
    let mut delivered = 0;
    let mut now = 0;
    while delivered < ALERTS {
        now += random.i64(0..30);
        let limit = [1, 2, 10, 100][random.usize(..4)];
        let expected = conn.rows(&format!(
            "SELECT id FROM {alerts}
             WHERE id IN (SELECT min(id) FROM {alerts} WHERE delivered_at IS NULL GROUP BY check_id)
               AND coalesce(claimed_until <= {now}000000, true) ORDER BY id LIMIT {limit}"
        ));
        let claim = conn.call("canary_claim_alerts", &[&json!({ "now": now, "limit": limit }).to_string()]);
        let ids: Vec<_> =
            claim["alerts"].as_array().unwrap().iter().map(|alert| alert["id"].to_string()).collect();
        assert_eq!(ids, expected.concat(), "at {now}, with a limit of {limit}");
        for id in ids.iter().filter(|_| random.u8(..4) > 0) {
            conn.exec(&format!("SELECT canary_mark_delivered({id})"));
            delivered += 1;
        }
    }
    let index =
        db.pick("PRAGMA index_info(_canary_queues)", "SELECT FROM pg_class WHERE relname LIKE '%queues'");
    assert_ne!(conn.rows(index).len(), 0);
}

#[test]
fn a_role_is_offered_none_of_another_roles_alerts() {
    let db = Db::new(Engine::Postgres);
    fill(&db, &mut db.connect(), &mut fastrand::Rng::with_seed(1));
    let queued =
        "SELECT (SELECT count(*) FROM canary.own_queue), (SELECT count(*) FROM canary.own_queue_firsts)";
    assert_eq!(db.connect().text(queued), format!("{ALERTS} 40"));
    assert_eq!(db.connect_as("other").text(queued), "0 0");
}

#[test]
fn a_claim_reads_neither_delivered_alerts_nor_far_into_one_checks_queue() {
    for (check_id, most_read) in [("'C'", 50), ("'C' || i", 300)] {
        let db = Db::new(Engine::Postgres);
        let mut conn = db.with(&format!(
            "SELECT canary_define('T', 'SELECT 1');
             INSERT INTO canary.own_alerts (id, check_id, kind, severity, payload, created_at)
             SELECT i, {check_id}, 'fired', 'major', '{{}}', 0 FROM generate_series(1, 2000) i"
        ));
        // The planner now believes that none is delivered.
        db.connect_as("postgres")
            .exec("ALTER TABLE canary.alerts SET (autovacuum_enabled = off); ANALYZE canary.alerts");
        conn.exec("UPDATE canary.own_alerts SET delivered_at = 1 WHERE id <= 1000");
        conn.exec("BEGIN");
        let fetched = |conn: &mut Conn| -> i64 {
            let sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_all_tables WHERE relid = 'canary.alerts'::regclass";
            conn.rows(sql)[0][0].parse().unwrap()
        };
        let before = fetched(&mut conn);
        assert_eq!(conn.call("canary_claim_alerts", &[r#"{"limit": 1}"#])["alerts"][0]["id"], 1001);
        let read = fetched(&mut conn) - before;
        assert!(read <= most_read, "it read {read} rows with the checks {check_id}");
    }
}
