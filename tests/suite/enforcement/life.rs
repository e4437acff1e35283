//! Old violations, suspension, migrations and backups.

use canary_tests::invariants::{LEDGER, OVERLAP, enforce, writer};
use canary_tests::{Db, assert_fields, json};

use super::{BALANCED, UNBALANCED, assert_refused, is_refusal, traces};

canary_tests::on_every_engine!(
    an_old_violation_refuses_the_install_until_it_is_accepted,
    an_accepted_key_hides_no_other_of_its_slice,
    an_acceptance_that_ends_is_refused_again,
    a_suspension_is_never_green_and_ends_only_without_violations,
    a_migration_rebuilds_and_retypes_an_enforced_table,
    a_migration_that_breaks_the_invariant_is_undone,
    a_migration_that_renames_keeps_the_triggers_for_the_check_s_next_version,
    a_restored_dump_still_refuses,
);

fn an_old_violation_refuses_the_install_until_it_is_accepted(db: &Db) {
    let mut conn = db.with(&format!("{}; {UNBALANCED}", LEDGER.schema));
    assert!(
        enforce(&mut conn, LEDGER.check()).unwrap_err().message.contains("it is violated, as by the key [8]")
    );
    assert_eq!(traces(db), "");
    conn.call("canary_install", &[&json!({ "name": "ledger", "check": [LEDGER.check()] }).to_string()]);
    conn.call("canary_accept", &["ledger", "from the import"]);
    enforce(&mut conn, LEDGER.check()).unwrap();

    let mut writer = writer(db);
    writer.exec("UPDATE entries SET amount = 6");
    assert_refused(&mut writer, "INSERT INTO entries (id, txn, amount) VALUES (1, 9, 1)");
    assert_fields!(conn.check("ledger"), { "status": "pass", "accepted": 1 });
    writer.exec("UPDATE entries SET amount = 0");
    assert_refused(&mut writer, "UPDATE entries SET amount = 6");
}

fn an_accepted_key_hides_no_other_of_its_slice(db: &Db) {
    let mut conn = db.with(&format!(
        "{}; INSERT INTO bookings (id, room, s, e) VALUES (1, 1, 0, 2), (2, 1, 1, 3)",
        OVERLAP.schema
    ));
    conn.call("canary_install", &[&json!({ "name": "overlap", "check": [OVERLAP.check()] }).to_string()]);
    conn.call("canary_accept", &["overlap", "both are coming"]);
    enforce(&mut conn, OVERLAP.check()).unwrap();
    let mut writer = writer(db);
    writer.exec("INSERT INTO bookings (id, room, s, e) VALUES (3, 1, 5, 6)");
    assert_refused(&mut writer, "INSERT INTO bookings (id, room, s, e) VALUES (4, 1, 2, 4)");
}

fn an_acceptance_that_ends_is_refused_again(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    let mut writer = writer(db);
    conn.call("canary_suspend", &["an import"]);
    writer.exec(UNBALANCED);
    conn.call("canary_accept", &["ledger", "from the import"]);
    conn.call("canary_resume", &[]);
    writer.exec("UPDATE entries SET amount = 6");
    conn.call("canary_unaccept", &["ledger"]);
    assert_refused(&mut writer, "UPDATE entries SET amount = 7");

    conn.call("canary_accept", &["ledger", "for a while", r#"{"until": "1h"}"#]);
    writer.exec("UPDATE entries SET amount = 7");
    conn.call("canary_unaccept", &["ledger"]);
    conn.call("canary_accept", &["ledger", "for a moment", r#"{"until": "2s"}"#]);
    canary_tests::eventually("the acceptance ends", || {
        writer.try_rows("UPDATE entries SET amount = amount + 1").is_err_and(|failure| is_refusal(&failure))
    });
}

fn a_suspension_is_never_green_and_ends_only_without_violations(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    let mut writer = writer(db);
    db.canary(&["suspend", "--why", "a bulk load"]).gave(0, "suspended");
    assert_eq!(traces(db), "");
    assert_eq!(conn.outcome("ledger"), "error enforcement_suspended");
    assert_eq!(conn.text("SELECT state, detail FROM canary_triggers"), "suspended a bulk load");
    db.canary(&["list"]).gave(0, "enforcement suspended: a bulk load");
    enforce(&mut conn, LEDGER.check()).unwrap();
    writer.exec(UNBALANCED);
    assert_eq!(conn.check("ledger")["status"], "fail");
    assert!(conn.fails("SELECT canary_resume()").message.contains("[8]"));
    assert_eq!(traces(db), "");

    writer.exec("DELETE FROM entries");
    db.canary(&["resume"]).gave(0, "resumed");
    assert_eq!(conn.outcome("ledger"), "pass null");
    assert_refused(&mut writer, UNBALANCED);
    assert_fields!(conn.call("canary_resume", &[]), { "status": "unchanged", "checks": ["ledger"] });
}

fn a_migration_rebuilds_and_retypes_an_enforced_table(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    let mut writer = writer(db);
    writer.exec(BALANCED);
    let rebuild = "CREATE TABLE next (id INTEGER PRIMARY KEY, txn BIGINT, amount BIGINT, note TEXT);
                   INSERT INTO next SELECT * FROM entries; DROP TABLE entries; ALTER TABLE next RENAME TO entries;
                   CREATE INDEX entries_txn ON entries (txn)";
    let retype =
        db.pick("ALTER TABLE entries DROP COLUMN note", "ALTER TABLE entries ALTER amount TYPE numeric");
    for script in [rebuild, retype, "CREATE UNIQUE INDEX once ON entries (txn, amount)"] {
        assert_eq!(conn.try_apply(script, json!({ "unprobed": "once" })).unwrap(), "applied");
        assert_eq!(conn.outcome("ledger"), "pass null", "{script}");
        assert_refused(&mut writer, UNBALANCED);
    }
}

fn a_migration_that_breaks_the_invariant_is_undone(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    for (script, cause) in [
        (format!("ALTER TABLE entries ADD COLUMN more TEXT; {UNBALANCED} ON CONFLICT DO NOTHING"), "[8]"),
        ("ALTER TABLE entries DROP COLUMN amount".into(), "amount"),
    ] {
        let message = conn.refuses(&script);
        assert!(message.contains(cause), "{message}");
        assert_eq!(conn.outcome("ledger"), "pass null");
        assert_refused(&mut writer(db), UNBALANCED);
    }
}

fn a_migration_that_renames_keeps_the_triggers_for_the_check_s_next_version(db: &Db) {
    let mut conn = LEDGER.set_up(db);
    let unbalanced = UNBALANCED.replace("amount", "cents");
    conn.apply("ALTER TABLE entries RENAME COLUMN amount TO cents");
    assert_eq!(conn.outcome("ledger"), "blind missing_column");
    assert_refused(&mut writer(db), &unbalanced);
    enforce(&mut conn, json!({ "id": "ledger", "query": LEDGER.query.replace("amount", "cents") })).unwrap();
    assert_eq!(conn.outcome("ledger"), "pass null");
    assert_refused(&mut writer(db), &unbalanced);
}

fn a_restored_dump_still_refuses(db: &Db) {
    LEDGER.set_up(db);
    writer(db).exec(BALANCED);
    let copy = db.empty_sibling();
    db.dump_into(&copy);
    assert_refused(&mut writer(&copy), UNBALANCED);
    writer(&copy).exec("UPDATE entries SET amount = -amount");
    assert_eq!(copy.connect().outcome("ledger"), "pass null");
}
