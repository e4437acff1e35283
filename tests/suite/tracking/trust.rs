//! When a tracked check is judged in full, and what it says then.

use canary_tests::invariants::{LEDGER, track, writer};
use canary_tests::{ABSENT, Db, Engine, assert_fields, json};

use super::{UNBALANCED, count, cycle, how, judge, many_entries, object, tracked_ledger};

canary_tests::on_every_engine!(
    it_is_full_at_first_when_asked_and_when_due,
    it_is_full_when_a_scan_is_cheaper,
    it_is_full_for_other_parameters,
    the_notes_stay_under_their_cap_and_none_is_lost,
    a_full_evaluation_tells_what_tracking_missed,
    it_is_full_while_the_triggers_are_broken_or_an_index_is_gone,
);

fn it_is_full_at_first_when_asked_and_when_due(db: &Db) {
    let mut conn = db.with(&format!("{}; {UNBALANCED}", LEDGER.schema));
    track(&mut conn, json!({ "id": "ledger", "query": LEDGER.query, "full_every": "1h" })).unwrap();
    let mut at = |call: &str, time: &str, full: bool| {
        let options = json!({ "now": format!("2026-01-01T{time}:00Z"), "full": full }).to_string();
        match call {
            "check" => how(&conn.call("canary_check", &["ledger", &options])),
            _ => how(&conn.call("canary_run", &[&options])["checks"][0]),
        }
    };
    assert_eq!(at("check", "01:00", false), "fail first");
    assert_eq!(at("cycle", "01:00", false), "fail first");
    assert_eq!(at("cycle", "01:59", false), "fail 1");
    assert_eq!(at("check", "01:59", true), "fail asked");
    assert_eq!(at("check", "00:59", false), "fail full_every");
    assert_eq!(at("check", "02:00", false), "fail full_every");
    assert_eq!(at("cycle", "02:00", false), "fail full_every");
    assert_eq!(at("check", "02:59", false), "fail 1");
}

fn it_is_full_when_a_scan_is_cheaper(db: &Db) {
    let mut conn = tracked_ledger(db);
    let mut writer = writer(db);
    writer.exec(&"UPDATE entries SET amount = -amount;".repeat(200));
    assert_eq!(how(&judge(&mut conn, "ledger")), "pass 1");
    writer.exec(&many_entries(100, 10_000));
    assert_eq!(how(&cycle(&mut conn, "ledger")), "pass too_many_keys");

    // The table is larger now.
    writer.exec(&many_entries(20_000, 400));
    assert_eq!(how(&cycle(&mut conn, "ledger")), "pass 400");
    writer.exec("UPDATE entries SET amount = 1 WHERE id BETWEEN 100 AND 399");
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail too_many_keys");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail too_many_keys");
    writer.exec("UPDATE entries SET amount = 0 WHERE id BETWEEN 101 AND 399");
    cycle(&mut conn, "ledger");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");
}

fn it_is_full_for_other_parameters(db: &Db) {
    let mut conn = db.with(&format!("{}; {UNBALANCED}", LEDGER.schema));
    let check = json!({ "id": "T", "query": "SELECT id FROM entries WHERE amount > :most", "track": true });
    conn.call(
        "canary_install",
        &[&json!({ "name": "p", "params": { "most": 9 }, "check": [check] }).to_string()],
    );
    conn.call("canary_run", &[]);
    assert_eq!(how(&conn.check("T")), "pass 0");
    assert_eq!(how(&conn.call("canary_check", &["T", r#"{"params": {"most": 1}}"#])), "fail changed");
    conn.call("canary_configure", &[r#"{"params": {"p": {"most": 2}}}"#]);
    assert_eq!(how(&conn.check("T")), "fail changed");
}

fn the_notes_stay_under_their_cap_and_none_is_lost(db: &Db) {
    let mut conn = tracked_ledger(db);
    let mut writer = writer(db);
    // All but two of the notes are of one key, so that only the cap can make the evaluation full.
    writer.exec(&many_entries(100, 1000).replace("i, i, 0", "i, 5, 0"));
    writer.exec(UNBALANCED);
    writer.exec(&"UPDATE entries SET amount = CASE WHEN id % 2 = 0 THEN amount + 1 ELSE amount - 1 END WHERE txn = 5;".repeat(101));
    writer.exec("INSERT INTO entries (id, txn, amount) VALUES (98, 9, 5)");
    assert!(count(db, "noted") <= 100_000);
    assert_fields!(cycle(&mut conn, "ledger"), { "violations": 2, "why_full": "too_many_keys" });
    assert_eq!(count(db, "noted"), 0);
    if !db.is_sqlite() {
        cycle(&mut conn, "ledger");
    }
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 2");
}

fn a_full_evaluation_tells_what_tracking_missed(db: &Db) {
    let mut conn = tracked_ledger(db);
    writer(db).exec(&format!("{UNBALANCED}; DELETE FROM {} WHERE hop = 0", object(db, "noted")));
    assert_eq!(how(&conn.check("ledger")), "pass 0");

    let full = conn.call("canary_check", &["ledger", r#"{"full": true}"#]);
    assert_fields!(full, { "status": "fail", "missed": 1 });
    assert!(full["message"].as_str().unwrap().contains("tracking missed 1 violated key"), "{full}");
    if db.engine != Engine::Plain {
        assert_eq!(how(&conn.check("ledger")), "fail missed");
    }
    let cycle = conn.call("canary_run", &[r#"{"full": true}"#]);
    assert!(cycle["alerts"].to_string().contains("tracking missed"), "{cycle}");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");
    assert_fields!(conn.call("canary_check", &["ledger", r#"{"full": true}"#]), { "missed": ABSENT });
}

fn it_is_full_while_the_triggers_are_broken_or_an_index_is_gone(db: &Db) {
    let mut conn = tracked_ledger(db);
    assert_eq!(how(&judge(&mut conn, "ledger")), "pass 0");
    let trigger = db.pick(object(db, "insert0"), object(db, "rows ON entries"));
    writer(db).exec(&format!("DROP TRIGGER {trigger}; {UNBALANCED}"));
    let verdict = cycle(&mut conn, "ledger");
    assert_eq!(how(&verdict), "fail broken");
    assert!(verdict["message"].as_str().unwrap().contains("is missing; install it again"), "{verdict}");
    assert_fields!(track(&mut conn, LEDGER.check()).unwrap(), { "status": "installed" });
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail first");

    writer(db).exec(&format!("{}; DROP INDEX entries_txn", many_entries(100, 1000)));
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail changed");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail missing_index");
}
