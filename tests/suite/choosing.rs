//! `tags`, `skip`, `disabled`, `every` and `within`.

use canary_tests::{Conn, Db, assert_fields, json};

use crate::cycles::{HOUR, START, brief, run_with, timeline, watch_bad};

canary_tests::on_every_engine!(
    whatever_is_left_out_is_listed,
    a_name_that_matches_nothing_is_an_error_with_the_nearest,
    a_disabled_check_stays_so_after_an_install,
    a_passing_check_rests_until_it_is_due_and_is_not_stale,
    a_client_that_keeps_the_state_lets_it_rest_too,
    numbers_within_the_tolerance_are_equal,
    keys_that_cannot_work_are_refused,
    other_parameters_or_views_end_a_rest,
);

const PACK: &str = r#"{"name": "p", "check": [
    {"id": "ledger", "tags": ["money", "core"], "query": "SELECT 1 WHERE 1 = 0"},
    {"id": "paid", "tags": "Money", "query": "SELECT 1"},
    {"id": "stock", "query": "SELECT 1"}]}"#;

fn installed(db: &Db) -> Conn {
    let mut conn = db.connect();
    conn.call("canary_install", &[PACK]);
    conn
}

fn whatever_is_left_out_is_listed(db: &Db) {
    let mut conn = installed(db);
    assert_fields!(run_with(&mut conn, 0, json!({ "tags": ["money"], "skip": ["PAID"] })), {
        "status": "pass",
        "left_out": [{ "id": "paid", "why": "skipped" }, { "id": "stock", "why": "not_tagged" }],
    });
    assert_eq!(conn.text(r#"SELECT id FROM canary_checks('{"tags": "money"}')"#), "ledger, paid");
    assert_eq!(
        conn.text(r#"SELECT id, status, reason FROM canary_checks('{"tags": ["core"], "left_out": true}')"#),
        "ledger pass NULL, paid left_out not_tagged, stock left_out not_tagged"
    );
}

fn a_name_that_matches_nothing_is_an_error_with_the_nearest(db: &Db) {
    let mut conn = installed(db);
    let cases = [
        ("canary_run", r#"{"tags": ["mony"]}"#, r#"did you mean "money""#),
        ("canary_run", r#"{"skip": ["legder"]}"#, r#"did you mean "ledger""#),
        ("canary_run", r#"{"tags": ["core"], "skip": ["ledger"]}"#, "no checks to judge"),
        ("canary_configure", r#"{"disabled": ["stok"]}"#, r#"did you mean "stock""#),
    ];
    for (call, options, expected) in cases {
        let refusal = conn.try_call(call, &[options]).unwrap_err();
        assert!(refusal.message.contains(expected), "{refusal}");
    }
}

fn a_disabled_check_stays_so_after_an_install(db: &Db) {
    let mut conn = installed(db);
    assert_fields!(conn.call("canary_configure", &[r#"{"disabled": ["paid", "stock"]}"#]), { "disabled": ["paid", "stock"] });
    conn.call("canary_uninstall", &["p"]);
    conn.call("canary_install", &[PACK]);
    assert_fields!(conn.call("canary_run", &[]), { "status": "pass", "left_out.1": { "id": "stock", "why": "disabled" } });
    assert_eq!(conn.text("SELECT status, stale FROM canary_status"), "pass 0, disabled 0, disabled 0");
    assert_eq!(conn.outcome("paid"), "fail null");
    assert_fields!(db.canary(&["status", "--format=json"]).gave(0, "").json(), { "left_out.0.id": "paid" });
    db.canary(&["check"]).gave(0, "left out: paid (disabled), stock (disabled)");

    conn.call("canary_configure", &[r#"{"disabled": []}"#]);
    assert_fields!(conn.call("canary_run", &[]), { "status": "fail", "left_out": [] });
}

fn a_passing_check_rests_until_it_is_due_and_is_not_stale(db: &Db) {
    let mut conn = watch_bad(db, r#"{"every": "2h"}"#);
    timeline(&mut conn, &[(0, "", "pass"), (HOUR, "INSERT INTO bad (id) VALUES (1)", "")]);
    assert_fields!(run_with(&mut conn, HOUR, json!({})), { "status": "pass", "left_out": [{ "id": "T", "why": "not_due" }] });
    let mut is_stale =
        |at: i64| conn.text(&format!("SELECT stale FROM canary_status('{}')", json!({ "now": START + at })));
    assert_eq!([2 * HOUR + 60, 3 * HOUR].map(&mut is_stale), ["0", "1"]);
    timeline(
        &mut conn,
        &[
            (2 * HOUR, "", "fail +fired:T"),
            (2 * HOUR + 1, "DELETE FROM bad", "pass +resolved:T"),
            (2 * HOUR + 2, "", ""),
            (2 * HOUR + 3, r#"SELECT canary_define('T', 'SELECT 1', '{"every": "2h"}')"#, "fail +fired:T"),
        ],
    );
}

fn a_client_that_keeps_the_state_lets_it_rest_too(db: &Db) {
    let mut conn = db.connect();
    let mut ledger = json!({});
    let mut cycle = |at: i64, query: &str| {
        let pack = json!({ "name": "p", "check": [{ "id": "T", "every": "1h", "query": query }] });
        let mut cycle = run_with(&mut conn, at, json!({ "pack": pack.to_string(), "ledger": ledger }));
        ledger = cycle["ledger"].take();
        brief(&cycle)
    };
    assert_eq!([0, 60, 120, HOUR].map(|at| cycle(at, "SELECT 1 WHERE 1 = 0")), ["pass", "", "", "pass"]);
    assert_eq!(cycle(HOUR + 1, "SELECT 1"), "fail +fired:T");
}

fn numbers_within_the_tolerance_are_equal(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE t (id INTEGER, a NUMERIC, b DOUBLE PRECISION);
         INSERT INTO t VALUES (1, 10, 10.005), (2, 10, 10.0051), (3, 0.3, 0.30000000000000004), (4, NULL, 0)",
    );
    let sides =
        json!({ "id": "T", "left": "SELECT id, a FROM t", "right": "SELECT id, b FROM t", "within": 0.005 });
    conn.call("canary_install", &[&json!({ "name": "p", "check": [sides] }).to_string()]);
    assert_eq!(conn.text("SELECT key FROM canary_findings('T')"), "[2], [4]");
    let sql = canary_tests::pick(&conn.call("canary_explain", &["T"]), "sql");
    assert_eq!(conn.text(&format!("SELECT id FROM ({sql}) AS found ORDER BY 1")), "2, 4");
}

fn keys_that_cannot_work_are_refused(db: &Db) {
    let memory = r#""memory": {"name": "m", "columns": {"a": "integer"}, "key": "a", "remember": "SELECT 1 AS a", "keep": "1d"}"#;
    let cases = [
        (r#"{"within": 1}"#.to_owned(), "`within` goes with"),
        (r#"{"tags": [""]}"#.into(), "is empty"),
        (format!(r#"{{"every": "2h", "max_gap": "1h", {memory}}}"#), "`max_gap` is below `every`"),
    ];
    for (fields, expected) in cases {
        let refusal = db.connect().try_call("canary_define", &["T", "SELECT 1", &fields]).unwrap_err();
        assert!(refusal.message.contains(expected), "{refusal}");
    }
}

fn other_parameters_or_views_end_a_rest(db: &Db) {
    let pack = |most: i64, view: &str| {
        let check = json!({ "id": "T", "every": "1h", "query": "SELECT n FROM v WHERE n > :most" });
        json!({ "name": "p", "params": { "most": most }, "views": { "v": view }, "check": [check] })
    };
    for change in [
        format!("canary_install('{}')", pack(0, "SELECT 1 AS n")),
        format!("canary_install('{}')", pack(5, "SELECT 9 AS n")),
        r#"canary_configure('{"params": {"p": {"most": 0}}}')"#.into(),
    ] {
        let db = Db::new(db.engine);
        let mut conn = db.with(&format!("SELECT canary_install('{}')", pack(5, "SELECT 1 AS n")));
        timeline(
            &mut conn,
            &[(0, "", "pass"), (1, "", ""), (2, &format!("SELECT {change}"), "fail +fired:T")],
        );
    }
}
