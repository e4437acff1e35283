//! The fleet pack on 1,000 agents with a long history, beside bare SQL for its eight SQL-only checks.

use canary_tests::{Conn, Db, FLEET_SCHEMA, Json, json, literal};

use crate::measure::{race, ratio, series};

pub const NOW: i64 = 1_767_225_600;
pub const EIGHT: [&str; 8] = ["B-01", "E-01", "E-03", "E-04", "E-05", "E-06", "G-03", "G-04"];

/// Simplified as one would by hand: times compare as text, and JSON isn't read.
pub const BARE: &str = "
    SELECT agent_name FROM schedule_executions WHERE status = 'queued' GROUP BY agent_name HAVING count(*) <> count(id);
    SELECT e.id FROM schedule_executions e CROSS JOIN agent_ownership o
    WHERE e.status = 'running' AND o.agent_name = e.agent_name AND e.started_at || '' < '2025-12-31T22:55:00';
    SELECT id FROM schedule_executions WHERE started_at BETWEEN '2025-12-31T22:55:00' AND '2026-01-02'
    AND status || '' IN ('success', 'failed', 'cancelled') AND completed_at IS NULL;
    SELECT id FROM schedule_executions WHERE status = 'queued' AND (queued_at IS NULL OR backlog_metadata IS NULL);
    SELECT id FROM schedule_executions WHERE status = 'running' AND lease_expires_at IS NULL AND claude_session_id IS NULL;
    SELECT s.id FROM agent_schedules s JOIN agent_ownership o USING (agent_name) WHERE enabled = 1 AND next_run_at < '2025-12-31T23:00:00';
    SELECT id FROM schedule_executions WHERE started_at BETWEEN '2025-12-31T22:55:00' AND '2026-01-02'
    AND status || '' IN ('success', 'failed', 'cancelled') AND started_at > completed_at;
    SELECT id FROM schedule_executions WHERE status = 'queued' AND backlog_metadata LIKE '%ghp_%'";

/// One finishes every five seconds, back from now.
pub fn add_finished(db: &Db, conn: &mut Conn, done: usize, more: usize) {
    conn.exec(&format!(
        "INSERT INTO schedule_executions (id, agent_name, status, started_at, completed_at, claude_session_id)
         SELECT 'f' || n, 'a' || (n % 1000), CASE n % 10 WHEN 0 THEN 'failed' ELSE 'success' END,
                canary_iso({NOW} - n * 5 - 4), canary_iso({NOW} - n * 5), 's'
         FROM (SELECT {} - value AS n FROM {}) numbers",
        done + more + 1,
        series(db, more)
    ));
}

pub fn populate(db: &Db) -> Conn {
    let mut conn = db.with(&format!(
        "{} {FLEET_SCHEMA}",
        db.pick("PRAGMA synchronous = OFF; PRAGMA cache_size = -200000;", "")
    ));
    let time = format!("canary_iso({NOW} - value % 50)");
    conn.exec(&format!(
        "INSERT INTO agent_ownership (agent_name) SELECT 'a' || (value % 1000) FROM {agents};
         INSERT INTO agent_schedules (id, agent_name, next_run_at) SELECT 's' || value, 'a' || (value % 1000), {time} FROM {agents};
         INSERT INTO agent_git_config (agent_name) SELECT agent_name FROM agent_ownership;
         INSERT INTO agent_sync_state (agent_name, pack_count, git_stats_at) SELECT 'a' || (value % 1000), 3, {time} FROM {agents};
         INSERT INTO schedule_executions (id, agent_name, status, started_at, claude_session_id)
         SELECT 'r' || value, 'a' || (value % 1000), 'running', {time}, 's' FROM {};
         INSERT INTO schedule_executions (id, agent_name, status, started_at, queued_at, backlog_metadata)
         SELECT 'q' || value, 'a' || (value % 1000), 'queued', {time}, {time}, '{{\"message\": \"summarise task-' || value || '\", \"images\": []}}' FROM {};
         SELECT canary_install('fleet')",
        series(db, 3000),
        series(db, 10_000),
        agents = series(db, 1000),
    ));
    conn
}

fn facts() -> Json {
    let each = |count: usize, row: &dyn Fn(String, String) -> Json| {
        (1..=count).map(|n| row(format!("a{}", n % 1000), format!("r{n}"))).collect::<Json>()
    };
    json!({
        "slots": each(3000, &|agent, id| json!({ "agent_name": agent, "member": id, "acquired_at": NOW - 20 })),
        "slot_ttls": each(3000, &|agent, id| json!({ "agent_name": agent, "execution_id": id, "ttl": 3880, "timeout_seconds": 3600, "read_at": NOW })),
        "containers": each(1000, &|agent, _| json!({ "agent_name": agent, "started_at": "2025-12-01T00:00:00Z", "pull_mode": false })),
        "zombie_scans": each(1000, &|agent, _| json!({ "agent_name": agent, "ok": true })),
        "zombies": [],
        "drain_tick": [{ "at": NOW - 5 }],
    })
}

pub fn pack(db: &Db) {
    let mut conn = populate(db);
    let options = json!({ "now": NOW, "facts": facts() }).to_string();
    let checks =
        |options: &str| format!("SELECT id FROM canary_checks({}) WHERE status <> 'pass'", literal(options));
    let (eight, all) = (checks(&json!({ "now": NOW, "only": EIGHT }).to_string()), checks(&options));
    let measure = |conn: &mut Conn, state: &str| {
        conn.call("canary_run", &[&options]);
        assert_eq!(conn.text(&all), "");
        let [eight, all, bare] = race(conn, [&eight, &all, BARE]);
        ratio(&format!("eight checks, {state}"), eight, bare, 6.0, 0.0);
        ratio(&format!("all nineteen, {state}"), all, bare, 20.0, 0.0);
        let each = conn.call("canary_run", &[&options])["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|verdict| {
                format!("{} {:.0}", verdict["id"].as_str().unwrap(), verdict["duration_ms"].as_f64().unwrap())
            })
            .collect::<Vec<_>>();
        println!("    in a cycle, ms: {}", each.join(", "));
        all
    };
    conn.exec(db.pick(
        "",
        "SET client_min_messages = error; ALTER TABLE schedule_executions SET (autovacuum_enabled = off)",
    ));
    add_finished(db, &mut conn, 0, 100_000);
    measure(&mut conn, "100,000 rows, no ANALYZE");
    conn.exec(db.pick("ANALYZE", "VACUUM ANALYZE"));
    let small = measure(&mut conn, "100,000 rows");
    add_finished(db, &mut conn, 100_000, 900_000);
    conn.exec(db.pick("ANALYZE", "VACUUM ANALYZE"));
    let large = measure(&mut conn, "1,000,000 rows");
    ratio("all nineteen, with ten times the history", large, small, 1.5, 0.0);
}
