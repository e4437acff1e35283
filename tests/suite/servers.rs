//! More than one Postgres server: a standby, and shards behind postgres_fdw.

use canary_tests::{Cluster, Conn, Db, Engine, assert_fields, eventually, json};

use crate::cycles::{brief, run_with, watch_bad};

#[test]
fn a_standby_judges_and_attests_and_goes_on_after_its_promotion() {
    let primary = Cluster::start("");
    let db = Db::create(&primary);
    let mut conn = watch_bad(&db, "{}");
    conn.call("canary_install", &["health"]);
    conn.exec(
        "CREATE UNLOGGED TABLE scratch (id serial); SELECT canary_define('U', 'SELECT id FROM scratch')",
    );
    let declaration = conn.export();
    let standby = primary.standby();
    let mut replica = Db::existing(&standby, &db.name).connect();
    assert_eq!(replica.differences(&declaration), [""; 0]);
    // An unlogged table has no rows on a standby.
    assert_eq!(replica.text("SELECT id, status FROM canary_checks() WHERE status <> 'pass'"), "U error");

    conn.exec("INSERT INTO bad VALUES (1, NULL); ALTER TABLE bad ADD COLUMN more text");
    let only = json!({ "only": ["T"] });
    assert_eq!(brief(&run_with(&mut conn, 0, only.clone())), "fail +fired:T");
    eventually("the standby has the alert", || replica.text("SELECT count(*) FROM canary_alerts") == "1");
    assert_eq!(replica.differences(&declaration), ["column bad.more unexpected"]);
    assert_fields!(run_with(&mut replica, 10, only.clone()), {
        "status": "fail",
        "recorded": false,
        "cause": "standby",
    });
    let script = "ALTER TABLE bad ADD COLUMN later text";
    assert_eq!(replica.apply("ALTER TABLE bad ADD COLUMN more text"), "up_to_date");
    assert_eq!(replica.probe(script), "needed");
    assert_eq!(replica.try_apply(script, json!({})).unwrap_err().code, "25006");

    primary.stop("immediate");
    standby.run("pg_ctl", &["promote", "-w", "-D", "data"]);
    assert_fields!(run_with(&mut replica, 20, only.clone()), {
        "status": "fail",
        "recorded": true,
        "alerts": [],
    });
    replica.exec("DELETE FROM bad");
    assert_eq!(brief(&run_with(&mut replica, 30, only)), "pass +resolved:T");
    assert_eq!(replica.apply(script), "applied");
    assert_eq!(replica.differences(&declaration).len(), 2);
}

const SALES: &str = "CREATE TABLE sale (id int, total int) PARTITION BY RANGE (id);
    CREATE TABLE sale_0 PARTITION OF sale FOR VALUES FROM (0) TO (100); INSERT INTO sale VALUES (1, 5);
    SELECT canary_define('query', 'SELECT id FROM sale WHERE total < 0'),
           canary_define('rule', NULL, '{\"table\": \"sale\", \"holds\": \"total >= 0\"}'),
           canary_define('twin', NULL, '{\"table\": \"sale\", \"unique\": \"id\"}');";

fn statuses(conn: &mut Conn) -> String {
    conn.text("SELECT status FROM canary_checks()")
}

#[test]
fn every_partition_is_read_and_one_that_is_emptied_meanwhile_is_no_pass() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(SALES);
    conn.exec("CREATE TABLE sale_1 PARTITION OF sale DEFAULT; INSERT INTO sale VALUES (100, -1), (100, 2)");
    assert_eq!(
        (statuses(&mut conn), &conn.check("rule")["examined"]),
        ("fail, fail, fail".into(), &json!(3))
    );
    let declaration = conn.export();
    conn.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.with("TRUNCATE sale_1");
    assert_eq!(conn.text("SELECT DISTINCT status, reason FROM canary_checks()"), "error table_rewritten");
    conn.exec("COMMIT; ALTER TABLE sale DETACH PARTITION sale_1");
    assert!(conn.differences(&declaration)[0].starts_with("table sale_1 changed"));
}

#[test]
fn a_shard_that_is_out_of_reach_is_never_a_pass() {
    let db = Db::new(Engine::Postgres);
    let far = Cluster::start("");
    let shard = Db::create(&far);
    shard.with("CREATE TABLE sale_1 (id int, total int); INSERT INTO sale_1 VALUES (100, 5)");
    db.connect_as("postgres").exec(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', dbname '{}'); GRANT USAGE ON FOREIGN SERVER far TO app;
         CREATE USER MAPPING FOR app SERVER far OPTIONS (user 'app', password_required 'false')",
        far.dir.display(),
        shard.name
    ));
    let mut conn = db.with(SALES);
    conn.exec("CREATE FOREIGN TABLE sale_1 PARTITION OF sale FOR VALUES FROM (100) TO (200) SERVER far");
    conn.call("canary_define", &["unsharded", "SELECT id FROM sale_0 WHERE total < 0"]);
    assert_eq!(statuses(&mut conn), "pass, pass, pass, pass");

    // A shard's snapshot begins at its first read, and lasts until our transaction ends.
    conn.exec("BEGIN; SELECT canary_check('query')");
    shard.with("UPDATE sale_1 SET total = -1");
    assert_eq!(statuses(&mut conn), "pass, pass, pass, pass");
    conn.exec("COMMIT");
    assert_eq!(statuses(&mut conn), "fail, fail, pass, pass");

    shard.with("DELETE FROM sale_1; ALTER TABLE sale_1 RENAME TO moved");
    assert_eq!(statuses(&mut conn), "blind, blind, blind, pass");
    shard.with("ALTER TABLE moved RENAME TO sale_1");
    assert_eq!(statuses(&mut conn), "pass, pass, pass, pass");
    far.stop("immediate");
    for conn in [&mut conn, &mut db.connect()] {
        assert_eq!(statuses(conn), "error, error, error, pass");
        assert_fields!(conn.call("canary_run", &[]), { "status": "error", "recorded": true });
    }
    far.resume();
    assert_eq!(statuses(&mut conn), "pass, pass, pass, pass");
}
