//! A check changes nothing, and needs no lock that a writer holds.

use canary_tests::{Db, Engine, on_every_engine};
use rusqlite::functions::FunctionFlags;

on_every_engine!(
    a_check_cannot_change_data,
    a_check_that_calls_canary_is_an_error,
    a_check_and_an_unchanged_install_need_no_write_lock,
    a_check_answers_on_a_read_only_connection,
    a_busy_database_is_an_error,
);

fn a_check_cannot_change_data(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1)");
    let attempts = [
        "DELETE FROM t",
        "UPDATE t SET a = 2 RETURNING a",
        "WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone",
        "WITH changed AS (UPDATE t SET a = 2 RETURNING a) SELECT * FROM changed",
        "WITH x AS (SELECT 1) UPDATE t SET a = 2",
        "WITH x AS (SELECT 1) INSERT INTO t SELECT * FROM x",
        "SELECT * INTO u FROM t",
        "SELECT 1; DELETE FROM t",
        "SELECT 1) AS x; DELETE FROM t; SELECT * FROM (SELECT 1",
        "ATTACH ':memory:' AS more",
        "PRAGMA user_version = 1",
        "BEGIN",
        "SELECT * FROM t FOR UPDATE",
    ];
    for sql in attempts {
        if conn.try_call("canary_define", &["T", sql]).is_ok() {
            assert_eq!(conn.check("T")["status"], "error", "{sql}");
        }
        // Stored behind canary's back, it fares no better.
        conn.call("canary_define", &["T", "SELECT 1"]);
        let definition = canary_tests::literal(&canary_tests::json!({ "id": "T", "query": sql }).to_string());
        conn.exec(&format!(
            "UPDATE {}checks SET definition = {definition}",
            db.pick("_canary_", "canary.own_")
        ));
        assert_eq!(conn.check("T")["status"], "error", "{sql}");
        assert_eq!(conn.text("SELECT a FROM t"), "1", "{sql}");
    }
}

fn a_check_that_calls_canary_is_an_error(db: &Db) {
    let mut conn = db.with("SELECT canary_define('kept', 'SELECT 1')");
    for sql in [
        "SELECT canary_check('T')",
        "SELECT * FROM canary_checks",
        "SELECT canary_drop('kept')",
        "SELECT \"canary_install\"('fleet') WHERE 1 = 0",
    ] {
        assert_eq!(conn.try_out(sql), "error nested_call", "{sql}");
    }
    assert_eq!(conn.text("SELECT id FROM canary_invariants"), "T, kept");
}

fn a_check_and_an_unchanged_install_need_no_write_lock(db: &Db) {
    let mut writer = db.fleet();
    writer.exec("SELECT canary_install('fleet'), canary_define('T', 'SELECT 1')");
    // The writer holds the application's table, and canary's own state.
    writer.exec(
        "BEGIN; UPDATE schedule_executions SET status = 'QUEUED'; SELECT canary_define('U', 'SELECT 1')",
    );
    let mut conn = db.with("BEGIN");
    assert_eq!(conn.outcome("B-01"), "pass null");
    assert_eq!(conn.call("canary_install", &["fleet"])["status"], "unchanged");
    assert_eq!(conn.call("canary_define", &["T", "SELECT 1"])["status"], "unchanged");
    if !db.is_sqlite() {
        assert_eq!(conn.text("SELECT pg_current_xact_id_if_assigned()"), "NULL");
    }
    assert_eq!(conn.fails("SELECT canary_define('T', 'SELECT 2')").code, db.pick("5", "55P03"));
}

fn a_check_answers_on_a_read_only_connection(db: &Db) {
    let mut writer = db.fleet();
    let mut conn = db.connect_read_only();
    assert_eq!(conn.outcome("B-01"), "pass null");
    assert_eq!(conn.fails("SELECT canary_install('fleet')").code, db.pick("8", "25006"));
    writer.exec("SELECT canary_install('fleet'); UPDATE schedule_executions SET status = 'QUEUED'");
    assert_eq!(conn.call("canary_install", &["fleet"])["status"], "unchanged");
    assert_eq!(conn.outcome("B-01"), "fail null");
}

fn a_busy_database_is_an_error(db: &Db) {
    let mut holder = db.fleet();
    holder.exec(db.pick("PRAGMA journal_mode = DELETE", ""));
    // Recent SQLite compiles no SELECT at all until it has read the schema once.
    let mut conn = db.with(db.pick("SELECT 1", "SET lock_timeout = 50"));
    holder.exec(db.pick("BEGIN EXCLUSIVE", "BEGIN; LOCK schedule_executions"));
    assert_eq!(conn.outcome("B-01"), "error busy");
    assert_eq!(conn.text("SELECT canary_ok('B-01')"), "0");
    holder.exec("ROLLBACK");
    assert_eq!(conn.outcome("B-01"), "pass null");
}

#[test]
fn a_postgres_function_cannot_write_or_leave_a_trace() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE t (a int); CREATE TEMP TABLE scratch (a int); CREATE SEQUENCE s;
         CREATE FUNCTION run(q text) RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN EXECUTE q; END'; LISTEN news",
    );
    for sql in [
        "SELECT run('INSERT INTO t VALUES (1)')",
        "SELECT run('INSERT INTO scratch VALUES (1)')",
        "SELECT nextval('s')",
    ] {
        assert_eq!(conn.try_out(sql), "error write_attempt", "{sql}");
    }
    assert_eq!(conn.try_out("SELECT run('SELECT canary_drop(''T'')')"), "error nested_call");
    assert_eq!(conn.text("SELECT count(*), nextval('s') FROM (TABLE t UNION ALL TABLE scratch) x"), "0 1");

    let settings = "SELECT name, setting FROM pg_settings";
    conn.exec("BEGIN");
    let before = conn.text(settings);
    conn.try_out("SELECT set_config('work_mem', '9MB', false), pg_notify('news', 'x')");
    assert_eq!(conn.text(settings), before);
    conn.exec("INSERT INTO t VALUES (1); COMMIT");
    assert!(conn.raw_postgres().notifications().is_empty());
}

#[test]
fn a_sqlite_function_cannot_write() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("CREATE TABLE t (a); CREATE TABLE log (a); CREATE VIEW v AS SELECT sneak() AS a");
    // The first look at `risky` comes before the host has added it.
    assert_eq!(conn.try_out("SELECT risky(1)"), "error bad_sql");
    let raw = conn.raw_sqlite();
    raw.create_scalar_function("risky", 1, FunctionFlags::SQLITE_DIRECTONLY, |_| -> rusqlite::Result<i32> {
        panic!()
    })
    .unwrap();
    raw.create_scalar_function("sneak", 0, FunctionFlags::SQLITE_UTF8, |context| {
        // SAFETY: the connection is used only during this call.
        unsafe { context.get_connection() }?.execute("INSERT INTO t VALUES (1)", []).map(|_| 0)
    })
    .unwrap();
    conn.exec("CREATE TEMP VIEW inner_view AS SELECT risky(1); CREATE TEMP VIEW outer_view AS SELECT * FROM inner_view");
    for sql in [
        "SELECT risky(1)",
        "SELECT \"RISKY\" /* */ (1)",
        "SELECT * FROM outer_view",
        "SELECT load_extension('x')",
        "SELECT * FROM pragma_optimize",
        "SELECT 1 WHERE sneak()",
        "SELECT * FROM v WHERE a",
    ] {
        assert_eq!(conn.try_out(sql), "error write_attempt", "{sql}");
    }
    assert!(conn.raw_sqlite().is_autocommit());
    conn.fails("INSERT INTO log SELECT canary_check('T')");
    conn.exec("BEGIN; INSERT INTO log VALUES ('mine'); SELECT canary_check('T'); COMMIT");
    assert_eq!(conn.text("SELECT count(*), (SELECT a FROM log) FROM t"), "0 mine");
}
