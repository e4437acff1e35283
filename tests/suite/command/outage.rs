//! A database that is down, or can't record, is watched through the state file.

use std::fs;
use std::time::Duration;

use canary_tests::{Cluster, Db, Engine, Ran, Running, Webhook, assert_fields, eventually, json};

use crate::cycles::{START, brief, watch_bad};

canary_tests::on_every_engine!(an_outage_is_confirmed_after_a_minute_across_runs);

const CONTAINERS: &str = "--fact=containers=echo agent_name; echo a1";

fn run_at(db: &Db, at: i64, more: &[&str]) -> Ran {
    db.canary(&[&["run", "--format=json", "--now", &(START + at).to_string()], more].concat())
}

fn briefly(db: &Db, at: i64, more: &[&str]) -> String {
    brief(&run_at(db, at, more).json())
}

#[test]
fn a_stopped_postgres_is_one_alert_and_one_recovery() {
    let cluster = Cluster::start("");
    let db = Db::create(&cluster);
    let observer = json!({
        "confirm_after": "1s", "facts": { "containers": { "columns": { "agent_name": "text" } } },
        "observer": { "roster": "SELECT 1", "witnesses": { "docker": { "fact": "containers", "column": "agent_name" } } },
    });
    db.connect().exec(&format!("SELECT canary_define('EYES', NULL, '{observer}')"));
    let hook = Webhook::answering(&["429 Busy\r\nRetry-After: 2", "500 Oops", "hang"]);
    let mut command =
        db.command(&["watch", "--every=200ms", CONTAINERS, "--webhook-timeout=2s", "--webhook", &hook.url]);
    let mut watch = Running::start(&mut command, db.beside("log"));
    watch.says("1 pass", 1);
    cluster.stop("fast");
    eventually("the webhook has refused twice", || hook.posts().len() >= 2);
    assert_eq!(watch.terminate(), Some(0));
    let mut watch = Running::start(&mut command, db.beside("log"));
    hook.await_taken(1);
    watch.says("1 fail", 3);
    cluster.resume();
    hook.await_taken(2);
    watch.says("1 pass", 3);
    assert_eq!((watch.terminate(), watch.log().contains("hush")), (Some(0), false));

    assert_eq!(hook.taken(), ["fired EYES", "resolved EYES"]);
    let posts = hook.posts();
    assert_eq!(posts[3].body["database"], posts[4].body["database"]);
    assert_eq!(posts.len(), 5);
    assert!(posts[1].at - posts[0].at >= Duration::from_secs(2));
    assert_fields!(posts[3].body, {
        "reason": "roster_read_failed",
        "severity": "critical",
        "confirmed": true,
        "sources": { "containers": "up", "database": "unavailable" },
        "sample.0.evidence.evidence_sample": ["a1"],
    });
}

#[test]
fn a_server_that_accepts_and_never_answers_is_down() {
    let db = Db::new(Engine::Sqlite);
    let _silent = std::os::unix::net::UnixListener::bind(db.beside(".s.PGSQL.5432")).unwrap();
    let dsn = format!("host={} user=app connect_timeout=1", db.beside("").display());
    db.canary(&["run", "--db", &dsn]).gave(3, "no answer within 1s");
}

#[test]
fn a_cycle_past_its_timeout_is_an_outage() {
    for db in [Db::new(Engine::Sqlite), Db::new(Engine::Postgres)] {
        let endless =
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n WHERE i < 0";
        db.connect().call("canary_define", &["T", endless]);
        assert_eq!(run_at(&db, 0, &["--cycle-timeout=500ms"]).gave(3, "500").pick("cause"), "unreachable");
    }
}

fn set_reachable(db: &Db, reachable: bool) {
    if db.is_sqlite() {
        let [from, to] = if reachable { ["away.db", "app.db"] } else { ["app.db", "away.db"] };
        return fs::rename(db.beside(from), db.beside(to)).unwrap();
    }
    let mut admin = Db::existing(db.cluster(), "postgres").connect_as("postgres");
    admin.exec(&format!("ALTER DATABASE {} ALLOW_CONNECTIONS {reachable}", db.name));
}

fn an_outage_is_confirmed_after_a_minute_across_runs(db: &Db) {
    db.fleet().call("canary_install", &["fleet"]);
    let only = ["E-03", CONTAINERS];
    assert_eq!(briefly(db, 0, &only), "pass");
    set_reachable(db, false);
    assert_eq!(briefly(db, 100, &only), "pending");
    set_reachable(db, true);
    assert_eq!(briefly(db, 130, &only), "pass");
    set_reachable(db, false);
    assert_eq!([200, 259].map(|at| briefly(db, at, &only)), ["pending"; 2]);
    let fired = run_at(db, 260, &only).gave(3, db.pick("No such file", "not currently accepting")).json();
    assert_eq!(brief(&fired), "fail +fired:H-01");
    assert_fields!(fired["alerts"][0]["payload"]["sample"][0]["evidence"], {
        "blind_since": "2026-01-01T00:03:20Z",
        "docker_available": true,
        "redis_available": null,
    });
    // On SQLite, an empty file in its place is no recovery.
    db.write("app.db", "");
    assert_eq!(briefly(db, 900, &[]), "fail");
    set_reachable(db, true);
    assert_eq!([1000, 1100].map(|at| briefly(db, at, &only)), ["pass +resolved:H-01", "pass"]);
}

#[test]
fn without_a_usable_state_file_an_outage_alerts_unconfirmed() {
    let db = Db::new(Engine::Sqlite);
    let files = [("newer", r#"{"format":2}"#), ("notes", "mine"), ("torn", r#"{"format":1,"data"#)];
    files.iter().for_each(|(name, text)| db.write(name, text));
    for state in ["notes/below", ".", "newer", "notes", "torn"] {
        let ran = run_at(&db, 0, &["--db=gone.db", "--state", state]).gave(3, "can't be used");
        assert_fields!(ran.json(), {
            "alerts.0.kind": "fired",
            "alerts.0.check_id": "database",
            "alerts.0.payload.confirmed": false,
        });
    }
    for (name, text) in files {
        assert_eq!(fs::read_to_string(db.beside(&name.replace("torn", "torn.damaged"))).unwrap(), text);
    }
    let hook = Webhook::answering(&[]);
    let mut command =
        db.command(&["watch", "--db=gone.db", "--state=.", "--every=10ms", "--webhook", &hook.url]);
    let mut watch = Running::start(&mut command, db.beside("log"));
    watch.says("1 fail", 5);
    assert_eq!((hook.taken(), watch.log().contains("pending")), (vec!["fired database".into()], false));
}

#[test]
fn a_replica_is_watched_and_a_filtered_run_disturbs_no_other_check() {
    let primary = Cluster::start("");
    let db = Db::create(&primary);
    let mut conn = watch_bad(&db, r#"{"confirm_after": "60s"}"#);
    conn.call("canary_define", &["U", "SELECT 1 WHERE false"]);
    conn.exec("INSERT INTO bad VALUES (1, NULL)");
    let replica = Db::existing(&primary.standby(), &db.name);
    let hook = Webhook::answering(&[]);
    let step = |at, only: &[&str]| briefly(&replica, at, &[&["--webhook", &hook.url], only].concat());
    assert_fields!(run_at(&replica, 0, &[]).gave(0, "").json(), {
        "recorded": false,
        "cause": "standby",
        "status": "pending",
    });
    assert_eq!(step(30, &["U"]), "pass");
    assert_eq!(step(59, &[]), "pending pass");
    assert_eq!(step(60, &[]), "fail pass +fired:T");
    assert_eq!(step(70, &["U"]), "pass");
    assert_eq!(step(80, &[]), "fail pass");
    conn.exec("DELETE FROM bad");
    eventually("the replica has caught up", || replica.connect().text("SELECT count(*) FROM bad") == "0");
    assert_eq!(step(90, &[]), "pass pass +resolved:T");
    assert_eq!(hook.taken(), ["fired T", "resolved T"]);
}

#[test]
fn recorded_and_unrecorded_cycles_take_turns_without_repeating_or_losing_an_alert() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = watch_bad(&db, "{}");
    let read_only = ["--db=file:app.db?mode=ro"];
    conn.exec("INSERT INTO bad VALUES (1, NULL)");
    assert_eq!(briefly(&db, 0, &read_only), "fail +fired:T");
    assert_eq!(briefly(&db, 10, &[]), "fail");
    conn.exec("BEGIN IMMEDIATE");
    assert_fields!(run_at(&db, 20, &[]).gave(4, "not recorded").json(), { "cause": "busy", "alerts": [] });
    conn.exec("DELETE FROM bad; COMMIT");
    assert_eq!(briefly(&db, 30, &[]), "pass +resolved:T");

    // Someone else records in between, and never learns of our alert.
    conn.exec("INSERT INTO bad VALUES (1, NULL)");
    assert_eq!(briefly(&db, 40, &read_only), "fail +fired:T");
    conn.exec("DELETE FROM bad; SELECT canary_run()");
    assert_eq!(briefly(&db, 50, &[]), "pass +resolved:T");

    conn.exec("INSERT INTO bad VALUES (1, NULL)");
    assert_eq!(briefly(&db, 60, &[]), "fail +fired:T");
    assert_eq!(briefly(&db, 70, &read_only), "fail");
    conn.exec("DELETE FROM bad");
    assert_eq!(briefly(&db, 80, &read_only), "pass +resolved:T");
    assert_eq!(briefly(&db, 90, &[]), "pass");
}

#[test]
fn memory_lasts_between_unrecorded_cycles() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.fleet();
    conn.exec("UPDATE schedule_executions SET status = 'success', completed_at = '2026-01-01T00:00:00Z'");
    let args = ["E-02", "--db=file:app.db?mode=ro"];
    assert_eq!([0, 10].map(|at| briefly(&db, at, &args)), ["blind", "pass"]);
    conn.exec("UPDATE schedule_executions SET status = 'running'");
    assert_eq!(briefly(&db, 20, &args), "fail +fired:E-02");
}
