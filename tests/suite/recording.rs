//! Recording a cycle: once, in order, whole or not at all, and never at the cost of its verdicts.

use std::process::Command;
use std::thread;

use canary_tests::{
    ABSENT, Cluster, Conn, Db, Engine, Json, assert_fields, eventually, json, on_every_engine,
};
use rusqlite::functions::FunctionFlags;

use crate::cycles::{ONE, START, WAIT, brief, run_with, timeline, watch_bad};

on_every_engine!(
    a_damaged_record_or_alert_stops_no_cycle_and_no_delivery,
    eight_processes_record_one_alert_for_each_transition,
    an_older_snapshot_never_overwrites_a_newer_verdict,
    without_the_write_the_verdicts_still_come_back,
    a_cycle_joins_the_callers_transaction,
);

fn eight_processes_record_one_alert_for_each_transition(db: &Db) {
    let mut conn = db.fleet();
    // Nothing is installed, so the very first round also races to make the state.
    for (round, status) in ["QUEUED", "QUEUED", "queued", "QUEUED", "queued"].iter().enumerate() {
        conn.exec(&format!("UPDATE schedule_executions SET status = '{status}'"));
        let cycles: Vec<Json> = db.together(8, r#"SELECT canary_run('{"only": ["B-01"]}')"#);
        assert!(
            cycles.iter().all(|cycle| cycle["recorded"] == true || cycle["cause"] == "superseded"),
            "{cycles:?}"
        );
        assert_eq!(
            cycles.iter().map(|cycle| cycle["alerts"].as_array().unwrap().len()).sum::<usize>(),
            usize::from(round != 1)
        );
    }
    assert_eq!(conn.text("SELECT kind FROM canary_alerts"), "fired, resolved, fired, resolved");
}

/// Runs a cycle that stops inside its checks until `meanwhile` has run.
fn interleaved(db: &Db, options: Json, meanwhile: impl FnOnce()) -> Json {
    let mut slow = db.connect();
    let (mut gate, (arrived, arrival)) = (db.connect(), std::sync::mpsc::channel());
    let (release, released) = std::sync::mpsc::channel::<()>();
    if db.is_sqlite() {
        let channels = std::panic::AssertUnwindSafe((arrived, released));
        let pause = move |_: &rusqlite::functions::Context| {
            let (arrived, released) = &*channels;
            arrived.send(()).unwrap();
            Ok(released.recv().is_ok())
        };
        slow.raw_sqlite().create_scalar_function("pause", 0, FunctionFlags::SQLITE_UTF8, pause).unwrap();
    } else {
        gate.exec("SELECT pg_advisory_lock(1)");
    }
    thread::scope(|scope| {
        let cycle = scope.spawn(|| run_with(&mut slow, 500, options));
        eventually("the cycle is inside a check", || {
            if db.is_sqlite() { arrival.try_recv().is_ok() } else { gate.is_waited_for() }
        });
        meanwhile();
        drop((release, gate));
        cycle.join().unwrap()
    })
}

fn an_older_snapshot_never_overwrites_a_newer_verdict(db: &Db) {
    let mut conn = watch_bad(db, WAIT);
    conn.call(
        "canary_define",
        &[
            "A",
            db.pick("SELECT 1 WHERE pause()", "SELECT 1 FROM pg_advisory_xact_lock(1) WHERE random() < 0"),
        ],
    );
    conn.exec(ONE);
    // These writes also show that the slow cycle holds no write lock while it judges.
    let older = interleaved(db, json!({}), || {
        conn.exec("DELETE FROM bad");
        assert_eq!(run_with(&mut conn, 0, json!({ "only": ["T"], "lock_timeout_ms": 0 }))["recorded"], true);
    });
    assert_eq!(brief(&older), "pass pending");
    assert_fields!(older, { "recorded": false, "cause": "superseded" });
    assert_eq!(conn.text("SELECT id, status FROM canary_status"), "A unchecked, T pass");

    let disjoint =
        interleaved(db, json!({ "only": ["A"] }), || drop(run_with(&mut conn, 1, json!({ "only": ["T"] }))));
    assert_eq!(disjoint["recorded"], true);
    let redefined = interleaved(db, json!({}), || conn.exec("SELECT canary_drop('T')"));
    assert_eq!(redefined["cause"], "superseded");
}

#[track_caller]
fn assert_unrecorded(conn: &mut Conn, cause: &str) {
    let cycle = run_with(conn, 0, json!({ "lock_timeout_ms": 20 }));
    assert_fields!(cycle, {
        "recorded": false,
        "cause": cause,
        "status": "fail",
        "checks.0.confirmed": false,
        "alerts": [],
        "awaits_commit": ABSENT,
    });
}

fn without_the_write_the_verdicts_still_come_back(db: &Db) {
    let mut holder = watch_bad(db, WAIT);
    holder.exec(ONE);
    assert_unrecorded(&mut db.connect_read_only(), "read_only");
    holder.exec("BEGIN; SELECT canary_mute('T', '1s', 'to hold the lock')");
    assert_unrecorded(&mut db.connect(), "busy");
    holder.exec("ROLLBACK");
    // A marker that is armed already is honoured.
    timeline(&mut holder, &[(0, "", "pending")]);
    assert_fields!(run_with(&mut db.connect_read_only(), 59, json!({})), {
        "recorded": false,
        "status": "pending",
    });
}

fn a_cycle_joins_the_callers_transaction(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec(&format!("BEGIN; {ONE}"));
    assert_fields!(conn.call("canary_run", &[]), {
        "status": "fail",
        "recorded": true,
        "awaits_commit": true,
    });
    assert_eq!(
        conn.text("ROLLBACK; SELECT count(*) FROM canary_alerts; SELECT status FROM canary_status"),
        "0, unchecked"
    );
}

/// Users can write to the state tables, and SQLite takes any value in any column.
fn a_damaged_record_or_alert_stops_no_cycle_and_no_delivery(db: &Db) {
    let mut conn = db.with("SELECT canary_define('A', 'SELECT 1'), canary_define('B', 'SELECT 1')");
    timeline(&mut conn, &[(0, "", "fail fail +fired:A +fired:B")]);
    let prefix = db.pick("_canary_", "canary.own_");
    let no_time = db.pick("'never'", "9223372036854775807");
    conn.exec(&format!(
        "UPDATE {prefix}records SET status = 'fine', severity = '', checked_at = {no_time}, tracking = '{{' WHERE id = 'A';
         UPDATE {prefix}alerts SET kind = 'odd', payload = '{{', created_at = {no_time} WHERE check_id = 'A'"
    ));

    let status = format!("SELECT id, status, stale FROM canary_status('{}')", json!({ "now": START }));
    assert_eq!(conn.text(&status), "A error 1, B fail 0");
    assert_eq!(conn.text("SELECT id, status FROM canary_history"), "A error, B fail");
    let claimed = conn.call("canary_claim_alerts", &[]);
    assert_eq!(claimed["alerts"][0]["kind"], "fired");
    assert_eq!(claimed["alerts"][0]["payload"], "{");
    assert_eq!(claimed["alerts"][1]["payload"]["id"], "B");
    timeline(&mut conn, &[(1, "", "fail fail +fired:A")]);
    assert_eq!(conn.text(&status), "A fail 0, B fail 0");
}

#[test]
fn a_standby_judges_but_does_not_record_until_it_is_promoted() {
    let cluster = Cluster::start("");
    let db = Db::create(&cluster);
    watch_bad(&db, WAIT).exec(ONE);
    let standby = cluster.standby();
    let mut conn = Db::existing(&standby, &db.name).connect();
    assert_unrecorded(&mut conn, "standby");
    assert!(conn.notices().contains(&"WARNING: canary cycle not recorded: standby".into()));
    standby.run("pg_ctl", &["promote", "-w", "-D", "data"]);
    timeline(&mut conn, &[(0, "", "pending")]);
}

const RECORDED: &str = "SELECT count(*) FROM canary_alerts; SELECT status, cycles FROM canary_history";

#[test]
fn a_sqlite_process_killed_while_recording_leaves_nothing() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = watch_bad(&db, "{}");
    timeline(&mut conn, &[(0, "", "pass")]);
    conn.exec(ONE);
    // The generation is the last thing that a cycle writes.
    let flag = db.beside("flag");
    let stall = format!(
        "PRAGMA cache_size = 1; CREATE TEMP TRIGGER stall AFTER UPDATE OF generation ON main._canary_state BEGIN
           SELECT writefile('{}', '');
           SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e9) SELECT i FROM n);
         END; SELECT canary_run()",
        flag.display()
    );
    let mut victim = db.shell(&stall).spawn().unwrap();
    eventually("the cycle has written everything", || flag.exists());
    victim.kill().unwrap();
    victim.wait().unwrap();
    assert_eq!(conn.text(&format!("PRAGMA integrity_check; {RECORDED}")), "ok, 0, pass 1");
    timeline(&mut conn, &[(1, "", "fail +fired:T")]);
}

#[test]
fn a_postgres_backend_killed_while_recording_leaves_nothing() {
    let cluster = Cluster::start("");
    let db = Db::create(&cluster);
    let mut conn = watch_bad(&db, "{}");
    let mut admin = db.connect_as("postgres");
    timeline(&mut conn, &[(0, "", "pass")]);
    conn.exec(ONE);
    admin.exec(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(100); RETURN NEW; END';
         CREATE TRIGGER stall AFTER UPDATE OF generation ON canary.state FOR EACH ROW EXECUTE FUNCTION stall()",
    );
    let pid = conn.text("SELECT pg_backend_pid()");
    thread::scope(|scope| {
        scope.spawn(|| conn.fails("SELECT canary_run()"));
        eventually("the cycle has written everything", || {
            admin.text("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == pid
        });
        assert!(Command::new("sh").args(["-c", &format!("kill -9 {pid}")]).status().unwrap().success());
    });
    eventually("the server has recovered", || cluster.log().matches("ready to accept").count() == 2);
    db.connect_as("postgres").exec("DROP FUNCTION stall CASCADE");
    assert_eq!(db.connect().text(RECORDED), "0, pass 1");
    timeline(&mut db.connect(), &[(1, "", "fail +fired:T")]);
}

#[test]
fn history_markers_and_alerts_survive_dump_and_restore() {
    let db = Db::new(Engine::Postgres);
    let copy = Db::new(Engine::Postgres);
    let mut conn = watch_bad(&db, WAIT);
    timeline(
        &mut conn,
        &[
            (0, ONE, "pending"),
            (60, "", "fail +fired:T"),
            (70, "INSERT INTO bad VALUES (2, 'critical')", "fail"),
        ],
    );
    db.dump_into(&copy);
    let all = format!(
        "TABLE canary_history; TABLE canary_alerts; SELECT * FROM canary_status('{{\"now\": {START}}}')"
    );
    assert_eq!(copy.connect().text(&all), conn.text(&all));
    timeline(&mut copy.connect(), &[(129, "", "fail"), (130, "", "fail +changed:T")]);
    assert_eq!(copy.connect().text("SELECT id FROM canary_alerts"), "1, 2");
}
