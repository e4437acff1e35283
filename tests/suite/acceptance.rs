//! Known violations: what an acceptance hides, and when it ends.

use canary_tests::{Db, assert_fields, json, pick};

use crate::cycles::{HOUR, START, timeline, watch_bad};

canary_tests::on_every_engine!(
    only_new_keys_count_once_the_present_ones_are_accepted,
    a_key_with_more_violations_than_it_had_fails_with_all_of_them,
    keys_that_are_shown_alike_are_told_apart,
    a_cycle_that_sees_a_key_mended_ends_its_acceptance,
    a_cycle_that_cannot_see_everything_ends_none,
    an_expired_acceptance_alerts_again_even_before_the_check_is_due,
    named_keys_add_to_those_that_are_accepted,
    rules_that_share_a_scan_each_have_their_own,
    acceptances_outlast_an_edit_but_not_another_key_or_a_drop,
    a_baseline_accepts_without_a_write,
    what_cannot_be_judged_cannot_be_accepted,
);

fn only_new_keys_count_once_the_present_ones_are_accepted(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec("INSERT INTO bad VALUES (3, 'critical'), (1, NULL), (NULL, NULL)");
    assert_fields!(conn.call("canary_accept", &["t", "old"]), { "status": "accepted", "id": "T", "keys": 3 });
    assert_fields!(conn.check("T"), { "status": "pass", "violations": 0, "accepted": 3, "message": "no violations; 3 accepted" });
    assert_eq!(
        conn.text("SELECT id, key, why, until FROM canary_accepted"),
        "T [null] old NULL, T [1] old NULL, T [3] old NULL"
    );

    conn.exec("INSERT INTO bad VALUES (2, 'minor')");
    assert_fields!(conn.check("T"), { "status": "fail", "severity": "minor", "violations": 1, "accepted": 3, "sample.0.key": [2] });
    assert_eq!(conn.text("SELECT key FROM canary_findings('T')"), "[2]");

    assert_fields!(conn.call("canary_unaccept", &["T"]), { "status": "unaccepted", "keys": 3 });
    assert_fields!(conn.check("T"), { "violations": 4, "accepted": 0 });
    assert_fields!(conn.call("canary_unaccept", &["T"]), { "status": "unchanged" });
}

fn a_key_with_more_violations_than_it_had_fails_with_all_of_them(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec("INSERT INTO bad (id) VALUES (1), (1), (2); SELECT canary_accept('T', 'old'); INSERT INTO bad (id) VALUES (1)");
    assert_fields!(conn.check("T"), { "status": "fail", "violations": 3, "accepted": 1 });
}

fn keys_that_are_shown_alike_are_told_apart(db: &Db) {
    let long = "x".repeat(2000);
    let mut conn = db.with(&format!(
        "CREATE TABLE t (a TEXT, b TEXT); INSERT INTO t VALUES ('{long}1', ''), ('ab', 'c'), (NULL, 'n')"
    ));
    conn.call("canary_define", &["T", "SELECT a, b FROM t", r#"{"key": ["a", "b"]}"#]);
    conn.exec(&format!(
        "SELECT canary_accept('T', 'old'); DELETE FROM t; INSERT INTO t VALUES ('{long}2', ''), ('a', 'bc'), ('null', 'n')"
    ));
    assert_fields!(conn.check("T"), { "violations": 3, "accepted": 0 });
}

fn a_cycle_that_sees_a_key_mended_ends_its_acceptance(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    timeline(
        &mut conn,
        &[
            (0, "INSERT INTO bad (id) VALUES (1), (2)", "fail +fired:T"),
            (60, "SELECT canary_accept('T', 'old')", "pass +resolved:T"),
            (120, "DELETE FROM bad WHERE id = 1", "pass"),
            (180, "INSERT INTO bad (id) VALUES (1)", "fail +fired:T"),
        ],
    );
    assert_eq!(conn.text("SELECT key FROM canary_accepted"), "[2]");
}

fn a_cycle_that_cannot_see_everything_ends_none(db: &Db) {
    let mut conn = watch_bad(db, r#"{"blind_if": {"dark": "SELECT 1 FROM bad WHERE id = 9"}}"#);
    timeline(
        &mut conn,
        &[
            (0, "INSERT INTO bad (id) VALUES (1); SELECT canary_accept('T', 'old')", "pass"),
            (10, "ALTER TABLE bad RENAME TO away", "blind"),
            (20, "ALTER TABLE away RENAME TO bad; UPDATE bad SET id = 9", "fail +fired:T"),
            (30, "UPDATE bad SET id = 1", "pass +resolved:T"),
        ],
    );
}

fn an_expired_acceptance_alerts_again_even_before_the_check_is_due(db: &Db) {
    let mut conn = watch_bad(db, r#"{"every": "24h"}"#);
    conn.exec("INSERT INTO bad (id) VALUES (1)");
    let options = json!({ "until": "1h", "now": START }).to_string();
    assert_fields!(conn.call("canary_accept", &["T", "soon", &options]), { "until": "2026-01-01T01:00:00Z" });
    timeline(&mut conn, &[(0, "", "pass"), (HOUR - 1, "", ""), (HOUR, "", "fail +fired:T")]);
    assert_eq!(conn.text("SELECT count(*) FROM canary_accepted"), "0");
}

fn named_keys_add_to_those_that_are_accepted(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec("INSERT INTO bad (id) VALUES (1), (2), (3)");
    conn.call("canary_accept", &["T", "first", r#"{"keys": [[1], 2.0]}"#]);
    conn.call("canary_accept", &["T", "second", r#"{"keys": ["2"]}"#]);
    assert_eq!(conn.text("SELECT key, why FROM canary_accepted"), "[1] first, [2] second");
    assert_fields!(conn.check("T"), { "violations": 1, "accepted": 2 });
    let refusal = conn.try_call("canary_accept", &["T", "x", r#"{"keys": [3, 4]}"#]).unwrap_err();
    assert!(refusal.message.contains("no present violation has the key 4"), "{refusal}");
}

fn rules_that_share_a_scan_each_have_their_own(db: &Db) {
    let mut conn =
        db.with("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, -1)");
    let rule = |id, holds| json!({ "id": id, "table": "t", "holds": holds });
    let pack = json!({ "name": "p", "check": [rule("A", "n > 0"), rule("B", "n > 1"), rule("C", "n > 2")] })
        .to_string();
    conn.call("canary_install", &[&pack]);
    conn.call("canary_accept", &["B", "old"]);
    assert_eq!(conn.text("SELECT status FROM canary_checks()"), "fail, pass, fail");
    assert_eq!(
        pick(&conn.call("canary_check", &["B", &json!({ "pack": pack }).to_string()]), "status"),
        "fail"
    );
}

fn acceptances_outlast_an_edit_but_not_another_key_or_a_drop(db: &Db) {
    let mut conn = db.with("CREATE TABLE t AS SELECT 1 AS a, 1 AS b");
    let mut after = |before: &str, fields: &str| {
        conn.exec(before);
        conn.call("canary_define", &["T", "SELECT a, b FROM t", fields]);
        conn.outcome("T")
    };
    assert_eq!(after("", "{}"), "fail null");
    assert_eq!(after("SELECT canary_accept('T', 'old')", r#"{"runbook": "new"}"#), "pass null");
    assert_eq!(after("", r#"{"key": "b"}"#), "fail null");
    assert_eq!(
        after("SELECT canary_accept('T', 'old'); SELECT canary_drop('T')", r#"{"key": "b"}"#),
        "fail null"
    );
}

fn a_baseline_accepts_without_a_write(db: &Db) {
    watch_bad(db, "{}").exec("INSERT INTO bad (id) VALUES (1), (1), (2)");
    let mut reader = db.connect_read_only();
    let listed = reader.call("canary_accept", &["T", "old", r#"{"store": false}"#]);
    assert_fields!(listed, { "status": "listed", "baseline": [{ "key": [1], "count": 2 }, { "key": [2], "count": 1 }] });
    let options = json!({ "baseline": { "t": listed["baseline"] } }).to_string();
    assert_fields!(reader.call("canary_check", &["T", &options]), { "status": "pass", "accepted": 3 });
    assert_eq!(reader.outcome("T"), "fail null");
}

fn what_cannot_be_judged_cannot_be_accepted(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.call("canary_define", &["GONE", "SELECT 1 FROM nowhere"]);
    let cases = [
        (["GONE", "x", "{}"], "can't be judged"),
        (["T", " ", "{}"], "`why` is empty"),
        (["T", "x", r#"{"until": "soon"}"#], "`until` must be"),
        (["T", "x", r#"{"pack": "health"}"#], "only tried"),
        (["H-01", "x", "{}"], "an observer's finding"),
    ];
    for (arguments, expected) in cases {
        let refusal = conn.try_call("canary_accept", &arguments).unwrap_err();
        assert!(refusal.message.contains(expected), "{refusal}");
    }
}
