//! Writers that commit late, and the ways in which Postgres changes rows without a statement on their table.

use canary_tests::invariants::{PAID, track, writer};
use canary_tests::{Cluster, Db, Engine, assert_fields, json};

use super::{UNBALANCED, count, cycle, how, judge, many_entries, object, tracked_ledger};

canary_tests::on_postgres!(
    a_cycle_clears_only_what_its_snapshot_saw,
    a_write_past_the_cap_that_commits_late_is_not_lost,
    writers_of_one_key_never_wait_or_clash,
    a_truncation_in_place_is_noticed,
    partitions_are_tracked,
    a_replica_and_a_publication_change_nothing,
    a_restored_dump_goes_on,
    what_a_value_means_may_change_with_no_write,
    settings_do_not_count_for_a_check_of_numbers,
    a_writer_needs_no_right_to_the_notes,
    writes_go_on_when_the_notes_are_moved_or_dropped,
    writes_that_roll_back_do_not_use_up_the_cap,
);

fn a_cycle_clears_only_what_its_snapshot_saw(db: &Db) {
    let mut conn = tracked_ledger(db);
    let mut late = writer(db);
    late.exec(&format!("BEGIN; {UNBALANCED}"));
    writer(db).exec("UPDATE entries SET amount = -amount");
    assert_eq!(how(&cycle(&mut conn, "ledger")), "pass 1");
    late.exec("COMMIT");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");

    // This one commits between the cycle's snapshot and its write.
    let mend = "DELETE FROM entries WHERE txn = 8; UPDATE entries SET amount = 1 WHERE id = 1";
    let change = format!("LOCK {} IN EXCLUSIVE MODE; {mend}", object(db, "state"));
    assert_fields!(db.racing(&change, || cycle(&mut db.connect(), "ledger")), { "sample.0.key": [8] });
    assert_fields!(judge(&mut conn, "ledger"), { "sample.0.key": [7], "rechecked": 2 });
}

fn a_write_past_the_cap_that_commits_late_is_not_lost(db: &Db) {
    let mut conn = tracked_ledger(db);
    conn.exec(&format!("SELECT setval('{}', 100000)", object(db, "count")));
    let mut late = writer(db);
    late.exec(&format!("BEGIN; {UNBALANCED}"));
    for _ in 0..3 {
        assert_eq!(how(&cycle(&mut conn, "ledger")), "pass too_many_keys");
    }
    late.exec("COMMIT");
    assert_eq!(count(db, "noted"), 0);
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail too_many_keys");
    cycle(&mut conn, "ledger");
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");
}

fn writers_of_one_key_never_wait_or_clash(db: &Db) {
    let mut conn = tracked_ledger(db);
    let mut writers = [writer(db), writer(db)];
    for (id, writer) in (50..).zip(&mut writers) {
        writer.exec(&format!("BEGIN ISOLATION LEVEL SERIALIZABLE; SET lock_timeout = 100; INSERT INTO entries VALUES ({id}, 7, 1)"));
        cycle(&mut conn, "ledger");
    }
    writers.iter_mut().for_each(|writer| writer.exec("COMMIT"));
    assert_fields!(judge(&mut conn, "ledger"), { "status": "fail", "rechecked": 1 });
}

fn a_truncation_in_place_is_noticed(db: &Db) {
    let mut conn = db.with(&format!(
        "BEGIN; {}; INSERT INTO orders VALUES (1, 1); INSERT INTO payments VALUES (1, 1)",
        PAID.schema
    ));
    track(&mut conn, PAID.check()).unwrap();
    cycle(&mut conn, "paid");
    // A table that this transaction has made is emptied in place.
    conn.exec("TRUNCATE payments");
    assert_fields!(cycle(&mut conn, "paid"), { "status": "fail", "evaluation": "full" });
}

fn partitions_are_tracked(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE t (k int, v int) PARTITION BY LIST (v);
         CREATE TABLE up PARTITION OF t FOR VALUES IN (1); CREATE TABLE down PARTITION OF t FOR VALUES IN (-1)",
    );
    track(&mut conn, json!({ "id": "T", "query": "SELECT k FROM t GROUP BY k HAVING sum(v) <> 0" })).unwrap();
    cycle(&mut conn, "T");
    for (change, expected) in [
        ("INSERT INTO up VALUES (1, 1), (1, 1)", "fail 1"),
        ("UPDATE t SET v = -1 WHERE ctid = '(0,1)'", "pass 1"),
        ("ALTER TABLE t DETACH PARTITION down", "fail changed"),
        ("ALTER TABLE t ATTACH PARTITION down FOR VALUES IN (-1)", "pass changed"),
        ("TRUNCATE up", "fail changed"),
        ("DELETE FROM down", "pass 1"),
    ] {
        conn.exec(change);
        assert_eq!(how(&cycle(&mut conn, "T")), expected, "{change}");
    }
}

fn a_replica_and_a_publication_change_nothing(db: &Db) {
    let mut admin = db.connect_as("postgres");
    admin.exec("CREATE PUBLICATION everything FOR ALL TABLES");
    let mut conn = tracked_ledger(db);
    admin.exec(&format!("SET session_replication_role = replica; {UNBALANCED}"));
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail 1");
    conn.exec("DELETE FROM entries WHERE txn = 8");
    assert_eq!(how(&cycle(&mut conn, "ledger")), "pass 1");
    assert_eq!((count(db, "noted"), count(db, "kept")), (0, 0));
    assert_eq!(
        conn.text(r"SELECT DISTINCT relpersistence FROM pg_class WHERE relname LIKE '\_canary\_ledger%'"),
        "p"
    );
}

fn a_restored_dump_goes_on(db: &Db) {
    tracked_ledger(db).exec(UNBALANCED);
    let restored = db.empty_sibling();
    db.dump_into(&restored);
    let mut conn = restored.connect();
    assert_eq!(how(&cycle(&mut conn, "ledger")), "fail changed");
    conn.exec("DELETE FROM entries WHERE txn = 8");
    assert_eq!(how(&judge(&mut conn, "ledger")), "pass 1");
}

fn what_a_value_means_may_change_with_no_write(db: &Db) {
    let mut conn = db.with(
        "CREATE TYPE mood AS ENUM ('a'); CREATE DOMAIN known AS mood; CREATE DOMAIN moment AS timestamptz;
         CREATE FUNCTION moment_of(text) RETURNS moment IMMUTABLE LANGUAGE sql AS 'SELECT $1::public.moment'",
    );
    let tokyo = "SET TimeZone = 'Asia/Tokyo'";
    for (declared, value, condition, change) in [
        ("timestamptz", "2026-01-01 23:00Z", "v::date > '2026-01-01'", tokyo),
        ("tstzrange", "[2026-01-01 23:00Z,)", "lower(v)::date > '2026-01-01'", tokyo),
        ("text", "2026-01-01 23:00Z", "v::timestamptz::date > '2026-01-01'", tokyo),
        ("date", "2026-01-15", "v < '01/02/2026'", "SET DateStyle = 'ISO, DMY'"),
        ("known", "a", "v::text = 'z'", "ALTER TYPE mood RENAME VALUE 'a' TO 'z'"),
        ("text", "2026-01-01 23:00Z", "v::moment::text > '2026-01-02'", tokyo),
        ("text", "2026-01-01 23:00Z", "moment_of(v)::text > '2026-01-02'", tokyo),
    ] {
        conn.exec(&format!(
            "SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; DROP TABLE IF EXISTS t;
             CREATE TABLE t (id int PRIMARY KEY, v {declared}); INSERT INTO t VALUES (1, '{value}')"
        ));
        track(&mut conn, json!({ "id": "T", "query": format!("SELECT id FROM t WHERE {condition}") }))
            .unwrap();
        cycle(&mut conn, "T");
        assert_eq!(how(&judge(&mut conn, "T")), "pass 0", "{declared}");
        conn.exec(change);
        assert_eq!(how(&judge(&mut conn, "T")), "fail changed", "{declared}");
    }
}

fn settings_do_not_count_for_a_check_of_numbers(db: &Db) {
    let mut conn = db.with("CREATE TABLE updates (id int PRIMARY KEY, downtime int)");
    let query = "SELECT id FROM updates WHERE abs(downtime::bigint) > 5";
    track(&mut conn, json!({ "id": "T", "query": query })).unwrap();
    cycle(&mut conn, "T");
    conn.exec("SET TimeZone = 'Asia/Tokyo'");
    assert_eq!(how(&judge(&mut conn, "T")), "pass 0");
}

fn a_writer_needs_no_right_to_the_notes(db: &Db) {
    let mut conn = tracked_ledger(db);
    conn.exec(
        "CREATE SCHEMA api; CREATE VIEW api.entries AS TABLE entries; REVOKE ALL ON SCHEMA public FROM PUBLIC;
         GRANT USAGE ON SCHEMA api TO pg_monitor; GRANT INSERT ON api.entries TO pg_monitor",
    );
    cycle(&mut conn, "ledger");
    let mut admin = db.connect_as("postgres");
    admin.exec(&format!(
        "SET ROLE pg_monitor; SET search_path = api; {UNBALANCED}; RESET ROLE; RESET search_path"
    ));
    assert_eq!(how(&judge(&mut conn, "ledger")), "fail 1");
}

fn writes_go_on_when_the_notes_are_moved_or_dropped(db: &Db) {
    tracked_ledger(db).exec("CREATE SCHEMA api");
    let mut admin = db.connect_as("postgres");
    let noted = object(db, "noted");
    for change in [
        format!("ALTER TABLE {noted} OWNER TO postgres"),
        format!("ALTER TABLE {noted} SET SCHEMA api"),
        format!("DROP TABLE {noted}"),
        format!("DROP SEQUENCE {}", object(db, "dropped")),
    ] {
        admin.exec(&format!("BEGIN; UPDATE entries SET amount = 1; {change}"));
        assert_eq!(admin.text("UPDATE entries SET amount = 0 RETURNING amount"), "0, 0", "{change}");
        admin.exec("ROLLBACK");
    }
}

fn writes_that_roll_back_do_not_use_up_the_cap(db: &Db) {
    let mut conn = tracked_ledger(db);
    for _ in 0..2 {
        conn.exec(&format!("BEGIN; {}; ROLLBACK", many_entries(100, 60_000)));
        assert_eq!(how(&cycle(&mut conn, "ledger")), "pass 0");
    }
}

#[test]
fn inside_a_trigger_it_is_judged_in_full() {
    let db = Db::new(Engine::Postgres);
    let mut conn = tracked_ledger(&db);
    conn.exec(
        "CREATE FUNCTION assert() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM canary_assert('ledger'); RETURN NULL; END $$;
         CREATE TRIGGER assert AFTER INSERT ON entries FOR EACH ROW EXECUTE FUNCTION assert()",
    );
    cycle(&mut conn, "ledger");
    assert!(conn.fails(UNBALANCED).message.contains("ledger"));
}

#[test]
fn a_standby_rechecks_what_is_noted() {
    let primary = Cluster::start("");
    let db = Db::create(&primary);
    let standby = primary.standby();
    let mut conn = tracked_ledger(&db);
    let mut reader = Db::existing(&standby, &db.name).connect();
    let mut has_come = |expected: &str| {
        let is_there =
            || reader.try_call("canary_check", &["ledger"]).is_ok_and(|verdict| how(&verdict) == expected);
        canary_tests::eventually(&format!("the standby says {expected}"), is_there);
    };
    has_come("pass 0");

    conn.exec(&format!("SELECT setval('{}', 100000); {UNBALANCED}", object(&db, "count")));
    has_come("fail too_many_keys");
    cycle(&mut conn, "ledger");
    cycle(&mut conn, "ledger");
    has_come("fail 1");
}
