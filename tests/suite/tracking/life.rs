//! What reads and clears the notes, and what makes and removes the triggers.

use canary_tests::invariants::{LEDGER, enforce, track, twin, writer};
use canary_tests::{ABSENT, Db, assert_fields, json};

use super::{BALANCED, UNBALANCED, count, cycle, how, judge, object, tracked_ledger};

canary_tests::on_every_engine!(
    a_check_only_reads_and_a_cycle_clears,
    a_cycle_that_is_not_recorded_clears_nothing,
    accepted_keys_stay_accepted_until_they_are_mended,
    a_violation_may_wait_to_be_confirmed,
    suspension_and_a_migration_make_the_triggers_again,
    nothing_of_it_shows_in_the_catalog_or_outlasts_it,
    what_cannot_be_tracked_is_refused,
    an_enforced_check_is_judged_in_full,
    the_command_can_ask_for_a_full_evaluation,
);

fn a_check_only_reads_and_a_cycle_clears(db: &Db) {
    let mut conn = tracked_ledger(db);
    let mut writer = writer(db);
    writer.exec(&format!("{UNBALANCED}; UPDATE entries SET amount = -amount WHERE txn = 7"));
    let noted = count(db, "noted");
    assert_eq!(how(&judge(&mut db.connect_read_only(), "ledger")), "fail 2");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 2");
    assert_eq!(count(db, "noted"), noted);

    assert_eq!(conn.call("canary_run", &[])["alerts"].as_array().unwrap().len(), 2);
    assert_eq!((count(db, "noted"), count(db, "kept")), (0, 1));
    writer.exec("UPDATE entries SET note = 'not read'");
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail 1");

    writer.exec("DELETE FROM entries WHERE txn = 8");
    assert_eq!(how(&cycle(&mut conn, "ledger")), "pass 1");
    assert_eq!(how(&judge(&mut conn, "ledger")), "pass 0");
}

fn a_cycle_that_is_not_recorded_clears_nothing(db: &Db) {
    drop(tracked_ledger(db));
    writer(db).exec(UNBALANCED);
    assert_fields!(db.connect_read_only().call("canary_run", &[]), { "recorded": false, "checks.0.rechecked": 1 });
    assert_eq!(count(db, "noted"), 1);
}

fn accepted_keys_stay_accepted_until_they_are_mended(db: &Db) {
    let mut conn = tracked_ledger(db);
    writer(db).exec(UNBALANCED);
    for id in ["ledger", &twin("ledger")] {
        conn.call("canary_accept", &[id, "old"]);
    }
    // On SQLite the first acceptance makes a table.
    cycle(&mut conn, "ledger");
    assert_fields!(cycle(&mut conn, "ledger"), { "status": "pass", "accepted": 1, "rechecked": 1 });
    writer(db).exec("DELETE FROM entries WHERE txn = 8");
    cycle(&mut conn, "ledger");
    writer(db).exec(UNBALANCED);
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");
}

fn a_violation_may_wait_to_be_confirmed(db: &Db) {
    let mut conn = db.with(LEDGER.schema);
    track(&mut conn, json!({ "id": "ledger", "query": LEDGER.query, "confirm_after": "1m" })).unwrap();
    let mut at =
        |time: &str| how(&conn.call("canary_run", &[&json!({ "now": time }).to_string()])["checks"][0]);
    assert_eq!(at("2026-01-01T00:00:00Z"), "pass first");
    writer(db).exec(UNBALANCED);
    assert_eq!(at("2026-01-01T00:01:00Z"), "pending 1");
    assert_eq!(at("2026-01-01T00:03:00Z"), "fail 1");
}

fn suspension_and_a_migration_make_the_triggers_again(db: &Db) {
    let mut conn = tracked_ledger(db);
    assert_fields!(conn.call("canary_suspend", &["a load"]), { "status": "suspended", "checks": ["ledger"] });
    assert_eq!(conn.text("SELECT mode, state FROM canary_triggers"), "track suspended");
    let verdict = cycle(&mut conn, "ledger");
    assert_fields!(verdict, { "status": "pass", "why_full": "suspended", "message": "no violations; its tracking is suspended: a load" });
    writer(db).exec(UNBALANCED);
    conn.call("canary_resume", &[]);
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail first");

    assert_eq!(conn.apply("ALTER TABLE entries ADD COLUMN extra INTEGER"), "applied");
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail first");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");

    // Unlike enforcement, it never refuses a migration.
    assert_eq!(conn.apply("ALTER TABLE entries DROP COLUMN amount"), "applied");
    assert_eq!(how(&judge(&mut conn, "ledger")), "blind broken");
}

fn nothing_of_it_shows_in_the_catalog_or_outlasts_it(db: &Db) {
    let mut conn = db.with(&format!("{}; {BALANCED}", LEDGER.schema));
    let (declaration, starter) = (conn.export(), conn.text("SELECT canary_suggest()"));
    assert_fields!(track(&mut conn, LEDGER.check()).unwrap(), { "status": "installed" });
    assert_fields!(track(&mut conn, LEDGER.check()).unwrap(), { "status": "unchanged" });
    assert_eq!(conn.export(), declaration);
    assert_eq!(conn.text("SELECT canary_suggest()"), starter);
    assert!(conn.call("canary_explain", &["ledger"])["triggers"].to_string().contains(&object(db, "noted")));

    enforce(&mut conn, LEDGER.check()).unwrap();
    assert_eq!(conn.text("SELECT mode, state FROM canary_triggers"), "enforce active");
    track(&mut conn, LEDGER.check()).unwrap();
    writer(db).exec(UNBALANCED);
    conn.call("canary_uninstall", &["ledger"]);
    assert_eq!(crate::enforcement::traces(db), "");
}

fn what_cannot_be_tracked_is_refused(db: &Db) {
    let mut conn = db.with(LEDGER.schema);
    let mut refusal = |check| track(&mut conn, check).unwrap_err().message;
    let whole_table = refusal(json!({ "id": "T", "query": "SELECT count(*) FROM entries" }));
    assert!(whole_table.contains(r#"check "T" can't be tracked"#), "{whole_table}");
    assert!(
        refusal(json!({ "id": "T", "query": LEDGER.query, "enforce": true }))
            .contains("both `enforce` and `track`")
    );
    let untracked = conn.try_call("canary_define", &["T", LEDGER.query, r#"{"full_every": "1h"}"#]);
    assert!(untracked.unwrap_err().message.contains("`full_every` goes with `track`"));
}

fn an_enforced_check_is_judged_in_full(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    conn.call("canary_run", &[]);
    assert_fields!(conn.call("canary_run", &[]), { "checks.0.evaluation": "full", "checks.0.why_full": ABSENT });
}

fn the_command_can_ask_for_a_full_evaluation(db: &Db) {
    drop(tracked_ledger(db));
    let first = |args: &[&str]| how(&db.canary(&[args, &["--format", "json"]].concat()).json()["checks"][0]);
    assert_eq!(first(&["check"]), "pass 0");
    assert_eq!(first(&["check", "--full"]), "pass asked");
    assert_eq!(first(&["run", "--full"]), "pass asked");
    assert!(db.canary(&["list"]).out.contains("tracked"));
}
