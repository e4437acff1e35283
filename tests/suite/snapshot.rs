//! One database, one instant.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use canary_tests::{Conn, Db, Engine, assert_fields, eventually, json, on_every_engine};

on_every_engine!(a_racing_writer_causes_no_false_alarm);

const COUNT: &str = "SELECT count(*) FROM schedule_executions WHERE status = 'queued'";
const LIST: &str = "SELECT id FROM schedule_executions WHERE status = 'queued'";

/// Runs `body` while another connection repeats `statements` as fast as it can.
fn while_repeating(db: &Db, statements: &[&str], body: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut writer = db.with(db.pick("PRAGMA synchronous = OFF; PRAGMA busy_timeout = 60000", ""));
            while !stop.load(Ordering::Relaxed) {
                statements.iter().for_each(|sql| writer.exec(sql));
            }
        });
        let _stop = Stop(&stop);
        body();
    });
}

fn a_racing_writer_causes_no_false_alarm(db: &Db) {
    let mut conn = db.fleet();
    conn.exec(
        "CREATE VIEW queued_counts AS
         SELECT agent_name, count(*) AS count FROM schedule_executions WHERE status = 'queued' GROUP BY agent_name;
         CREATE TEMP TABLE scratch (a INTEGER)",
    );
    // B-01 is one statement. This check is two, so only the call's snapshot holds them together.
    let two = json!({ "id": "two", "left": COUNT, "right": format!("SELECT count(id) FROM ({LIST}) ids") });
    conn.call("canary_install", &[&json!({ "name": "p", "check": [two] }).to_string()]);
    let churn = [
        "INSERT INTO schedule_executions (id, agent_name, status, started_at) VALUES ('e2', 'a1', 'queued', '')",
        "DELETE FROM schedule_executions WHERE id = 'e2'",
    ];
    // A client can hold a snapshot inside its caller's transaction only if that keeps one.
    let is_plain = db.engine == canary_tests::Engine::Plain;
    let (begin, calls) = if is_plain { ("BEGIN ISOLATION LEVEL REPEATABLE READ", 2) } else { ("BEGIN", 100) };
    while_repeating(db, &churn, || {
        eventually("two plain reads disagree", || {
            (0..200).any(|_| conn.text(COUNT) != conn.rows(LIST).len().to_string())
        });
        for round in 0..100 {
            let has_written = round % 2 == 1;
            if has_written {
                conn.exec(&format!("{begin}; INSERT INTO scratch VALUES (1)"));
            }
            for _ in 0..calls {
                assert_eq!(conn.text("SELECT canary_ok('B-01'), canary_ok('two')"), "1 1");
            }
            conn.exec(if has_written { "COMMIT" } else { "" });
            // The churn leaves dead rows, which would slow every later read.
            conn.exec(db.pick("", "VACUUM schedule_executions"));
        }
    });
}

fn racing(db: &Db, conn: &mut Conn, change: &str) -> String {
    db.racing(change, || conn.text("SELECT id, status, reason FROM canary_checks()"))
}

#[test]
fn a_table_rewritten_under_the_snapshot_is_neither_pass_nor_fail() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE t (a int); CREATE TABLE copy (a int); INSERT INTO t VALUES (-1); INSERT INTO copy VALUES (-1);
         CREATE FUNCTION negatives() RETURNS SETOF t STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE t; END';
         SELECT canary_define('bad-row', 'SELECT * FROM t WHERE a < 0'), canary_define('by-function', 'SELECT negatives()'),
                canary_define('equal', NULL, '{\"left\": \"TABLE t\", \"right\": \"TABLE copy\"}'),
                canary_define('other', 'SELECT * FROM copy WHERE a > 0')",
    );
    let truth = "bad-row fail NULL, by-function fail NULL, equal pass NULL, other pass NULL";
    let spoiled = "bad-row error table_rewritten, by-function error table_rewritten, equal error table_rewritten, other pass NULL";
    for change in ["TRUNCATE t; INSERT INTO t VALUES (-1)", "ALTER TABLE t ALTER a TYPE bigint"] {
        conn.exec("BEGIN ISOLATION LEVEL REPEATABLE READ");
        assert_eq!(racing(&db, &mut conn, change), spoiled, "{change}");
        conn.exec("COMMIT");
        assert_eq!(conn.text("SELECT id, status, reason FROM canary_checks()"), truth);
    }
    assert_eq!(racing(&db, &mut conn, "TRUNCATE t; INSERT INTO t VALUES (-1)"), truth);
    assert_eq!(racing(&db, &mut conn, "LOCK t; CREATE INDEX ON t (a)"), truth);

    conn.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.with("DROP TABLE copy; CREATE TABLE copy AS SELECT 1 AS a");
    assert_eq!(conn.outcome("other"), "error table_rewritten");
    conn.exec("ROLLBACK; BEGIN; TRUNCATE t");
    assert_eq!(conn.outcome("bad-row"), "pass null");
}

#[test]
fn each_connection_reports_its_own_database() {
    let stale = Db::new(Engine::Sqlite);
    let live = Db::new(Engine::Postgres);
    let mut old = stale.fleet();
    let mut new = live.fleet();
    new.exec("UPDATE schedule_executions SET status = 'QUEUED'");
    assert_fields!(old.check("B-01"), {
        "status": "pass",
        "database.dialect": "sqlite",
        "database.name": stale.name,
    });
    assert_fields!(new.check("B-01"), {
        "status": "fail",
        "database.dialect": "postgres",
        "database.name": live.name,
    });
}
