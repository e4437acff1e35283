//! `--sample` bounds the rows that leave the database, by any path.

use std::fs;

use canary_tests::{Conn, Db, Engine, Running, Webhook, assert_fields, json};

use crate::cycles::START;

canary_tests::on_every_engine!(
    with_none_no_row_is_printed_or_sent,
    with_none_an_engines_error_quotes_no_row,
    alerts_of_another_caller_are_bounded_too
);

/// Three rows that violate `T`, whose key, evidence and reason all say `private`.
fn with_private_rows(db: &Db) -> Conn {
    let mut conn =
        db.with("CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('private1'), ('private2'), ('private3')");
    conn.call("canary_define", &["T", "SELECT v, v AS canary_reason FROM t"]);
    conn
}

#[track_caller]
fn assert_no_row(seen: &dyn std::fmt::Debug) {
    assert!(!format!("{seen:?}").contains("private"), "{seen:?}");
}

fn with_none_no_row_is_printed_or_sent(db: &Db) {
    let mut conn = with_private_rows(db);
    let hook = Webhook::answering(&[]);
    for (format, message) in
        [("json", "json"), ("table", "slack"), ("junit", "json"), ("prometheus", "slack")]
    {
        conn.call("canary_define", &[format, "SELECT v, v AS canary_reason FROM t"]);
        let args = [format, "--sample=0", "--format", format];
        assert_no_row(&db.canary(&[&["check"], &args[..]].concat()).gave(4, "3"));
        let run = ["run", "--webhook", &hook.url, "--webhook-format", message];
        assert_no_row(&db.canary(&[&run[..], &args].concat()).gave(4, "3"));
    }
    let mut command = db.command(&["watch", "T", "--sample=0", "--format=json", "--webhook", &hook.url]);
    let watch = Running::start(&mut command, db.beside("log"));
    hook.await_taken(5);
    assert_no_row(&watch.log());
    assert_no_row(&hook.posts());
    assert_fields!(hook.posts()[0].body, { "violations": 3, "message": "3 violations", "sample": [] });
}

fn with_none_an_engines_error_quotes_no_row(db: &Db) {
    let mut conn = with_private_rows(db);
    let quoting = db.pick("SELECT json_extract('{}', v) FROM t", "SELECT v::int FROM t");
    conn.call("canary_define", &["E", quoting]);
    db.canary(&["check", "E"]).gave(3, "private");
    let hook = Webhook::answering(&[]);
    for at in [START, START + 60] {
        let args =
            ["run", "E", "--sample=0", "--format=json", "--now", &at.to_string(), "--webhook", &hook.url];
        assert_no_row(&db.canary(&args).gave(3, "query_failed"));
    }
    assert_eq!(hook.taken(), ["blind E"]);
    assert_no_row(&hook.posts());
}

fn alerts_of_another_caller_are_bounded_too(db: &Db) {
    let mut conn = with_private_rows(db);
    conn.call("canary_define", &["U", "SELECT v FROM t"]);
    let hook = Webhook::answering(&[]);
    for (id, sample) in [("T", "--sample=0"), ("U", "--sample=2")] {
        conn.call("canary_run", &[&json!({ "only": [id] }).to_string()]);
        db.canary(&["run", id, sample, "--webhook", &hook.url]).gave(4, "1 fail");
    }
    let posts = hook.posts();
    assert_no_row(&posts[0]);
    assert_eq!(posts[1].body["sample"].as_array().unwrap().len(), 2);
}

const READ_ONLY: [&str; 2] = ["--db=file:app.db?mode=ro", "--state=state.json"];

fn state(db: &Db) -> String {
    fs::read_to_string(db.beside("state.json")).unwrap()
}

#[test]
fn with_none_the_state_file_holds_no_row_not_even_from_before() {
    let db = Db::new(Engine::Sqlite);
    with_private_rows(&db).call("canary_define", &["U", "SELECT v FROM t"]);
    let run = |more: &[&str]| db.canary(&[&["run"], &READ_ONLY[..], more].concat()).gave(4, "1 fail");
    run(&["T"]);
    assert!(state(&db).contains("private"));
    let hook = Webhook::answering(&["500 Oops", "500 Oops"]);
    run(&["U", "--sample=0", "--retry-for=1ms", "--webhook", &hook.url]);
    assert_no_row(&state(&db));
    run(&["U", "--sample=0", "--webhook", &hook.url]);
    assert_eq!(hook.taken().len(), 2);
    assert_no_row(&hook.posts());
}

#[test]
fn with_none_a_checks_memory_stays_in_the_watcher_and_a_run_without_it_is_blind() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = with_private_rows(&db);
    let memory = json!({ "max_gap": "1h", "memory": {
        "name": "seen", "columns": { "v": "text" }, "key": ["v"], "remember": "SELECT v FROM t", "keep": "1h",
    } });
    conn.call(
        "canary_define",
        &["M", "SELECT v FROM seen WHERE v NOT IN (SELECT v FROM t)", &memory.to_string()],
    );
    let args = [&["M", "--sample=0", "--format=json"], &READ_ONLY[..]].concat();
    let ran = db.canary(&[&["run"], &args[..]].concat()).gave(3, "");
    assert_fields!(ran.json(), { "status": "blind", "checks.0.reason": "no_memory" });
    assert_no_row(&state(&db));

    let mut command = db.command(&[&["watch", "--every=20ms"], &args[..]].concat());
    let mut watch = Running::start(&mut command, db.beside("log"));
    watch.says("no violations", 1);
    conn.exec("DELETE FROM t");
    watch.says("3 violations", 1);
    assert_no_row(&state(&db));
    assert_no_row(&watch.log());
}
