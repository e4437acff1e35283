//! The ways around a trigger on Postgres: each is closed, refused at install, or noticed.

use canary_tests::invariants::{CREDIT, LEDGER, PAID, enforce, writer};
use canary_tests::{Cluster, Db, Engine, json};

use super::{BALANCED, LOST, UNBALANCED, assert_refused, ledger};

#[test]
fn every_way_to_write_is_bound() {
    let (db, _, mut writer) = ledger(Engine::Postgres);
    for sql in [
        format!("WITH w AS ({UNBALANCED} RETURNING id) SELECT * FROM w"),
        format!("BEGIN; {UNBALANCED}; RESET ALL; COMMIT"),
        format!("BEGIN; {UNBALANCED}; SET canary.pending = 'x'; COMMIT"),
        format!("BEGIN; {UNBALANCED}; CREATE TEMP TABLE entries (txn int, amount int); COMMIT"),
        format!("BEGIN; {UNBALANCED}; ALTER TABLE entries ADD more int; COMMIT"),
        format!("BEGIN; {BALANCED}; SET CONSTRAINTS ALL IMMEDIATE; {UNBALANCED}"),
    ] {
        assert_refused(&mut writer, &sql);
        writer.exec("ROLLBACK");
    }
    assert_refused(
        &mut db.connect_as("postgres"),
        &format!("SET session_replication_role = replica; {UNBALANCED}"),
    );
}

#[test]
fn a_disabled_trigger_is_noticed_and_an_install_cures_it() {
    let (_db, mut conn, mut writer) = ledger(Engine::Postgres);
    writer.exec("ALTER TABLE entries DISABLE TRIGGER USER");
    assert_eq!(conn.outcome("ledger"), LOST);
    enforce(&mut conn, LEDGER.check()).unwrap();
    assert_refused(&mut writer, UNBALANCED);
}

#[test]
fn a_table_that_becomes_a_partition_is_noticed_and_an_install_cures_it() {
    let (_db, mut conn, mut writer) = ledger(Engine::Postgres);
    writer.exec("CREATE TABLE whole (LIKE entries) PARTITION BY RANGE (id); ALTER TABLE whole ATTACH PARTITION entries DEFAULT");
    assert_eq!(conn.outcome("ledger"), LOST);
    enforce(&mut conn, LEDGER.check()).unwrap();
    assert_refused(&mut writer, "INSERT INTO whole VALUES (9, 9, 1)");
}

#[test]
fn a_writer_s_time_zone_and_date_order_decide_nothing() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("SET TimeZone = 'UTC'; CREATE TABLE visits (id int PRIMARY KEY, at text)");
    let query = "SELECT id FROM visits WHERE at::timestamptz < '2024-01-06 03:00+00'";
    enforce(&mut conn, json!({ "id": "T", "query": query })).unwrap();
    assert_refused(
        &mut writer(&db),
        "SET TimeZone = 'America/Los_Angeles'; SET DateStyle = DMY; INSERT INTO visits VALUES (1, '01/06/2024 02:00')",
    );
}

#[test]
fn a_whole_row_is_not_taken_for_the_column_of_a_function() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (id int PRIMARY KEY, required text[], name text)");
    let query = "SELECT t.id FROM t, unnest(t.required) f WHERE to_jsonb(t) ->> f = ''";
    assert!(
        enforce(&mut conn, json!({ "id": "T", "query": query })).unwrap_err().message.contains("whole row")
    );
}

#[test]
fn partitions_are_guarded_and_one_that_goes_is_noticed() {
    for removal in ["ALTER TABLE entries DETACH PARTITION low", "DROP TABLE low"] {
        let db = Db::new(Engine::Postgres);
        let mut conn = db.with(
            "CREATE TABLE entries (id int, txn int, amount int) PARTITION BY RANGE (id);
             CREATE TABLE low PARTITION OF entries FOR VALUES FROM (0) TO (2);
             CREATE TABLE high PARTITION OF entries FOR VALUES FROM (2) TO (100)",
        );
        enforce(&mut conn, LEDGER.check()).unwrap();
        let mut writer = writer(&db);
        writer.exec(&format!("{BALANCED}; CREATE TABLE later PARTITION OF entries DEFAULT"));
        for sql in
            ["INSERT INTO high VALUES (50, 1, 1)", "INSERT INTO later VALUES (500, 1, 1)", "TRUNCATE low"]
        {
            assert_refused(&mut writer, sql);
        }
        assert_eq!(conn.outcome("ledger"), "pass null");
        writer.exec(&format!("TRUNCATE entries; {removal}"));
        assert_eq!(conn.outcome("ledger"), LOST);
    }
}

#[test]
fn an_old_snapshot_cannot_commit_past_an_install_a_truncation_or_a_rewrite() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(&format!(
        "{}; INSERT INTO orders VALUES (1, 0); INSERT INTO payments VALUES (1, 1)",
        PAID.schema
    ));
    let mut old = writer(&db);
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    old.exec(begin);
    conn.exec("UPDATE orders SET paid = 1");
    enforce(&mut conn, PAID.check()).unwrap();
    assert_eq!(old.fails("DELETE FROM payments; COMMIT").code, "40001");

    assert_eq!(old.fails(&format!("{begin}; TRUNCATE payments")).code, "0A000");
    old.exec(&format!("ROLLBACK; {begin}"));
    conn.exec("TRUNCATE orders; INSERT INTO orders VALUES (1, 1)");
    assert_eq!(old.fails("DELETE FROM payments; COMMIT").code, "40001");
}

#[test]
fn a_writer_needs_no_right_on_canary_s_tables_and_learns_no_hidden_key() {
    let db = Db::new(Engine::Postgres);
    let mut conn = CREDIT.set_up(&db);
    db.connect_as("postgres")
        .exec("DO $$ BEGIN CREATE ROLE enforced_clerk LOGIN; EXCEPTION WHEN duplicate_object THEN END $$");
    conn.exec("INSERT INTO customers VALUES (4711, 1); INSERT INTO corders VALUES (1, 4711); GRANT SELECT, INSERT ON customers, corders, lines TO enforced_clerk");
    let mut clerk = db.connect_as("enforced_clerk");
    let too_much = "INSERT INTO lines VALUES (2, 1, 5)";
    clerk.exec("INSERT INTO lines VALUES (1, 1, 1)");
    assert!(clerk.fails(too_much).message.contains("4711"));
    conn.exec("ALTER TABLE customers ENABLE ROW LEVEL SECURITY");
    assert_eq!(clerk.fails(too_much).message.trim(), "canary: credit is violated");
}

#[test]
fn forced_row_security_is_refused_at_install_and_noticed_later() {
    let (_db, mut conn, mut writer) = ledger(Engine::Postgres);
    writer.exec("CREATE POLICY few ON entries USING (id < 2) WITH CHECK (true); ALTER TABLE entries ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
    writer.exec(BALANCED);
    assert_eq!(conn.text("SELECT state FROM canary_triggers"), "broken");
    assert_ne!(conn.check("ledger")["status"], "pass");
    enforce(&mut conn, LEDGER.check()).unwrap_err();
}

#[test]
fn rewriting_the_table_for_another_column_may_be_refused_but_a_migration_can() {
    let (_db, mut conn, mut writer) = ledger(Engine::Postgres);
    for change in [
        "ALTER TABLE entries ALTER note TYPE varchar(9)",
        "ALTER TABLE entries ADD noise float8 DEFAULT random()",
    ] {
        // Whether it is depends on the server's version.
        if let Err(failure) = writer.try_rows(change) {
            assert_eq!(failure.code, "0A000");
            assert_eq!(conn.apply(change), "applied");
        }
        writer.exec(&format!("DELETE FROM entries; {BALANCED}"));
        assert_eq!(conn.outcome("ledger"), "pass null");
        assert_refused(&mut writer, UNBALANCED);
    }
}

#[test]
fn a_renamed_schema_keeps_its_tables_writable() {
    let (db, _, mut writer) = ledger(Engine::Postgres);
    db.connect_as("postgres").exec("ALTER SCHEMA public RENAME TO other");
    writer.exec(&format!(
        "SET search_path = other; {BALANCED}; UPDATE entries SET amount = -amount; TRUNCATE entries"
    ));
}

#[test]
fn a_publication_of_all_tables_stops_no_writer() {
    let (db, _, mut writer) = ledger(Engine::Postgres);
    db.connect_as("postgres").exec("CREATE PUBLICATION everything FOR ALL TABLES");
    writer.exec(&format!("{BALANCED}; UPDATE entries SET amount = -amount"));
    assert_refused(&mut writer, UNBALANCED);
}

#[test]
fn writes_go_on_when_its_tables_are_given_to_another_owner() {
    let db = Db::new(Engine::Postgres);
    let mut conn = LEDGER.set_up(&db);
    let queue = conn.text("SELECT tablename FROM pg_tables WHERE tablename LIKE '%canary%queue'");
    db.connect_as("postgres").exec(&format!("ALTER TABLE {queue} OWNER TO postgres"));
    writer(&db).exec(BALANCED);
    assert_eq!(conn.outcome("ledger"), LOST);
}

#[test]
fn only_a_valid_not_null_lets_not_in_be_sliced() {
    let db = Db::new(Engine::Postgres);
    let mut conn =
        db.with("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (a int); INSERT INTO b VALUES (NULL)");
    let not_null = if Cluster::major() < 18 { "CHECK (a IS NOT NULL)" } else { "NOT NULL a" };
    conn.exec(&format!("ALTER TABLE b ADD CONSTRAINT known {not_null} NOT VALID"));
    let check = json!({ "id": "T", "query": "SELECT id FROM a WHERE id NOT IN (SELECT a FROM b)" });
    let failure = enforce(&mut conn, check.clone()).unwrap_err();
    assert!(failure.message.contains("NOT IN"), "{failure}");
    conn.exec("DELETE FROM b; ALTER TABLE b VALIDATE CONSTRAINT known; ALTER TABLE b ALTER a SET NOT NULL");
    enforce(&mut conn, check).unwrap();
}

#[test]
fn a_writers_text_search_configuration_decides_nothing() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("SET default_text_search_config = english; CREATE TABLE t (id int, body text)");
    enforce(&mut conn, json!({ "id": "T", "query": "SELECT id FROM t WHERE body @@ 'run'::text" })).unwrap();
    let mut writer = writer(&db);
    writer.exec("SET default_text_search_config = simple");
    assert_refused(&mut writer, "INSERT INTO t VALUES (1, 'running')");
}

#[test]
fn a_key_has_its_types_own_equality() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE EXTENSION citext; CREATE TABLE t (e citext); INSERT INTO t VALUES ('a')");
    enforce(&mut conn, json!({ "id": "T", "query": "SELECT e FROM t GROUP BY e HAVING count(*) > 1" }))
        .unwrap();
    assert_refused(&mut writer(&db), "INSERT INTO t VALUES ('A')");
}
