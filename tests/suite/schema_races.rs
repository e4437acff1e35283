//! Postgres prints definitions from the catalog as it is now, not from the snapshot that listed them.

use canary_tests::{Db, Engine, Failure, json};

const SCHEMA: &str = "CREATE TABLE t (a int); CREATE UNIQUE INDEX u ON t (a); INSERT INTO t VALUES (1)";
const SEED: &str = "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING";
const REINDEX: &str = "DROP INDEX u; CREATE UNIQUE INDEX u ON t (a DESC)";
const PATIENT: &str = r#"{"lock_timeout_ms": 60000}"#;

#[track_caller]
fn is_told_to_try_again(failure: Failure) {
    assert_eq!(failure.code, "40001", "{failure}");
    assert!(failure.message.contains("the schema changed"), "{failure}");
}

#[test]
fn a_migration_that_waited_for_an_index_to_be_replaced_finds_it_done() {
    for script in [SEED, REINDEX] {
        let db = Db::new(Engine::Postgres);
        let mut conn = db.with(SCHEMA);
        let status = db.racing(REINDEX, || conn.try_apply(script, json!({ "lock_timeout_ms": 60000 })));
        assert_eq!(status.unwrap(), "up_to_date", "{script}");
    }
}

#[test]
fn a_probe_that_waited_for_an_index_to_be_dropped_gives_no_stale_answer() {
    // Probes are kept from the first call in which no schema change is heard of.
    for earlier_calls in [0, 2] {
        let db = Db::new(Engine::Postgres);
        let mut conn = db.with(SCHEMA);
        for _ in 0..earlier_calls {
            assert_eq!(conn.probe(SEED), "up_to_date");
        }
        let raced = db.racing("DROP INDEX u", || conn.try_call("migrate_if_needed", &[SEED, PATIENT]));
        is_told_to_try_again(raced.unwrap_err());
        assert_eq!(conn.probe(SEED), "needed");
    }
}

#[test]
fn an_export_that_waited_for_an_index_to_be_dropped_can_be_tried_again() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(SCHEMA);
    let raced = db.racing("DROP INDEX u", || conn.try_call("canary_catalog_export", &[PATIENT]));
    is_told_to_try_again(raced.unwrap_err());
    assert_eq!(conn.export(), db.connect().export());
}
