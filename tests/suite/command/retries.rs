//! What a migration or a standby's recovery interrupts is tried again, and leaves no trace.

use canary_tests::{ABSENT, Cluster, Db, Engine, assert_fields, eventually, json};

use crate::cycles::watch_bad;

const REWRITE: &str = "ALTER TABLE bad ALTER COLUMN id TYPE bigint USING id + 0";

fn with_a_bad_row(isolation: &str) -> Db {
    let db = Db::new(Engine::Postgres);
    watch_bad(&db, "{}").exec(&format!(
        "INSERT INTO bad VALUES (1, NULL); ALTER DATABASE {0} SET lock_timeout = '2min';
         ALTER DATABASE {0} SET default_transaction_isolation = '{isolation}'",
        db.name
    ));
    db
}

#[test]
fn behind_a_migration_the_answer_is_the_bare_querys_at_every_default_isolation() {
    for isolation in ["read committed", "repeatable read", "serializable"] {
        let db = with_a_bad_row(isolation);
        for command in ["check", "run"] {
            let ran = db.racing(REWRITE, || db.canary(&[command, "--format=json"])).gave(4, "");
            assert_fields!(ran.json(), { "checks.0.violations": 1, "awaits_commit": ABSENT });
        }
        let mut conn = db.connect();
        assert_eq!(conn.text("SELECT status, cycles FROM canary_history"), "fail 1", "{isolation}");
        assert_eq!(conn.text("SELECT kind FROM canary_alerts"), "fired", "{isolation}");
    }
}

#[test]
fn a_probe_a_required_check_and_an_attestation_are_tried_again() {
    let db = with_a_bad_row("repeatable read");
    db.write("up.sql", "DELETE FROM bad WHERE id = 1");
    db.racing(REWRITE, || db.canary(&["migrate", "up.sql"])).gave(4, "add --apply");

    let mut conn = db.with("DELETE FROM bad");
    db.write("up.sql", "CREATE TABLE more (id int)");
    db.racing(REWRITE, || db.canary(&["migrate", "up.sql", "--apply", "--require=T"])).gave(0, "applied");

    let mut declaration = conn.export();
    assert_eq!(declaration["artifacts"]["tables"][0]["name"], "bad");
    declaration["artifacts"]["tables"][0]["invariants"] = json!(["T"]);
    db.write("schema.json", declaration.to_string());
    let attest =
        ["attest", "--only=postgres", "--postgres", &db.dsn(), "--compare=schema.json", "--lock-timeout=2m"];
    db.racing(REWRITE, || db.canary(&attest)).gave(0, "equal");
}

#[test]
fn only_the_last_try_of_a_cycle_is_recorded() {
    let db = with_a_bad_row("read committed");
    let mut conn = db.with(
        "CREATE FUNCTION fails_after_waiting() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
           IF pg_try_advisory_xact_lock_shared(1) THEN RETURN false; END IF;
           PERFORM pg_advisory_xact_lock_shared(1);
           RAISE serialization_failure;
         END $$;
         SELECT canary_define('U', 'SELECT 1 WHERE fails_after_waiting()')",
    );
    let hold = "SELECT pg_advisory_xact_lock(1)";
    db.racing(hold, || db.canary(&["check", "U", "--fact=slots=@-"])).gave(0, "1 pass");
    let ran = db.racing(hold, || db.canary(&["run", "--format=json"])).gave(4, "");
    assert_fields!(ran.json(), { "recorded": true, "alerts.0.kind": "fired", "checks.1.status": "pass" });
    assert_eq!(conn.text("SELECT id, status, cycles FROM canary_history ORDER BY id"), "T fail 1, U pass 1");

    // One that never gets better is reported and recorded as what it is.
    conn.exec(
        "CREATE OR REPLACE FUNCTION fails_after_waiting() RETURNS boolean LANGUAGE plpgsql
         AS $$ BEGIN RAISE serialization_failure; END $$",
    );
    db.canary(&["run", "U"]).gave(3, "1 error");
    assert_eq!(conn.text("SELECT cycles FROM canary_history WHERE status = 'error'"), "1");
}

#[test]
fn a_recovery_conflict_is_no_outage() {
    let primary = Cluster::start("max_standby_streaming_delay = 0\nlock_timeout = '2min'");
    let db = Db::create(&primary);
    let mut conn = db.with(
        "CREATE TABLE t AS SELECT 1 AS id;
         SELECT canary_define('T', 'SELECT id FROM t WHERE pg_advisory_xact_lock_shared(1)::text IS NOT NULL')",
    );
    let replica = Db::existing(&primary.standby(), &db.name);
    let conflicts =
        || replica.cluster().log().matches("terminating connection due to conflict with recovery").count();
    for (earlier, command) in ["check", "run"].into_iter().enumerate() {
        let mut gate = replica.with("SELECT pg_advisory_lock(1)");
        let ran = std::thread::scope(|scope| {
            let call = scope.spawn(|| replica.canary(&[command, "--format=json"]));
            eventually("the check is under way", || gate.is_waited_for());
            conn.exec(&format!("ALTER TABLE t ADD COLUMN by_{command} int"));
            eventually("recovery has ended its session", || conflicts() > earlier);
            gate.exec("SELECT pg_advisory_unlock(1)");
            call.join().unwrap()
        });
        assert_fields!(ran.gave(4, "").json(), { "checks.0.id": "T", "checks.0.violations": 1 });
    }
}
