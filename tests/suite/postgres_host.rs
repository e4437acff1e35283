//! Being a good guest in a Postgres server.

use canary_tests::{Cluster, Db, Engine, eventually, pick};

#[test]
fn a_verdict_other_than_pass_warns_without_row_data() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t AS SELECT 'row' || 'data' AS a");
    conn.try_out("SELECT a FROM t WHERE false");
    assert_eq!(conn.notices(), [""; 0]);
    conn.try_out("SELECT a, a AS canary_reason FROM t");
    conn.try_out("SELECT a::int FROM t");
    let refusal = conn.fails("SELECT canary_assert('T')");
    conn.try_out("TABLE nowhere");
    conn.exec("SELECT canary_ok('T'); SELECT * FROM canary_checks()");
    let blind = "WARNING: canary check T: blind (major, missing_table)";
    let failed = "WARNING: canary check T: fail (major, 1 violation)";
    let broken = "WARNING: canary check T: error (major, query_failed)";
    assert_eq!(conn.notices(), [failed, broken, blind, blind, blind]);
    assert_eq!(refusal.code, "23514");
    assert!(db.cluster().log().contains("canary check T: fail"));
    assert!(!db.cluster().log().contains("rowdata"));
}

#[test]
fn the_callers_timeout_or_cancel_stops_the_whole_call() {
    let db = Db::new(Engine::Postgres);
    let mut conn =
        db.with("SELECT canary_define('slow', 'SELECT pg_sleep(100)'); SET statement_timeout = 200");
    assert_eq!(conn.fails("SELECT * FROM canary_checks()").code, "57014");
    assert_eq!(conn.fails("SELECT canary_check('slow', '{\"timeout_ms\": 90000}')").code, "57014");
    conn.exec("RESET statement_timeout");
    let pid = conn.text("SELECT pg_backend_pid()");
    std::thread::scope(|scope| {
        let call = scope.spawn(|| conn.fails("SELECT canary_check('slow', '{\"timeout_ms\": 90000}')"));
        let cancel = format!(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = {pid} AND wait_event = 'PgSleep'"
        );
        let mut watcher = db.connect();
        eventually("the check is cancelled", || watcher.text(&cancel) == "1");
        assert_eq!(call.join().unwrap().code, "57014");
    });
}

#[test]
fn a_check_keeps_its_parallel_plan_and_its_clock() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(&format!(
        "CREATE TABLE t AS SELECT generate_series(1, 5000) AS n; ANALYZE t; SET {} = on;
         CREATE FUNCTION pid() RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN pg_backend_pid(); END';
         SELECT canary_define('T', 'SELECT pid() FROM t WHERE n = canary_now()')",
        if Cluster::major() < 16 { "force_parallel_mode" } else { "debug_parallel_query" }
    ));
    let leader = conn.text("SELECT pg_backend_pid()");
    // Other tests may have taken every worker for a moment.
    eventually("a worker finds the row", || {
        let verdict = conn.call("canary_check", &["T", r#"{"now": 77}"#]);
        assert_eq!(verdict["violations"], 1);
        pick(&verdict, "sample.0.key.0") != leader
    });
}

#[test]
fn arguments_may_be_jsonb_and_native_types_are_evidence() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("SET timezone = 'Asia/Tokyo'; SET datestyle = German; CREATE DOMAIN small AS int");
    conn.exec(
        "SELECT canary_define('T', $q$SELECT 1::small AS d, 0.1::real AS r, 1.50 AS n, '\\xff'::bytea AS b, true AS t,
           '2026-01-02 03:04:05Z'::timestamptz AS at, '2026-01-02'::date AS day, '{\"a\": [1]}'::jsonb AS j,
           '[\"\\u0000\"]'::json AS nul, '1e999999'::json AS huge, 'NaN'::float8 AS nan$q$, '{\"severity\": \"minor\"}'::jsonb)",
    );
    let verdict = conn.text("SELECT canary_check('T', jsonb_build_object('sample', 1)) #> '{sample,0}'");
    assert_eq!(
        pick(&verdict.parse().unwrap(), "evidence"),
        r#"{"at":"2026-01-02T03:04:05Z","b":"\\xff","d":1,"day":"2026-01-02","huge":"1e999999","j":{"a":[1]},"n":1.50,"nan":"NaN","nul":"[\"\\u0000\"]","r":0.1,"t":true}"#
    );
}

#[test]
fn a_panic_is_an_sql_error() {
    let db = Db::new(Engine::Postgres);
    let mut admin = db.connect_as("postgres");
    // Declared as a scalar, a table function with no rows has no first value to index.
    admin.exec("CREATE FUNCTION pg_temp.canary_invariants() RETURNS text LANGUAGE c AS '$libdir/canary', 'canary_call'");
    assert_eq!(admin.fails("SELECT pg_temp.canary_invariants()").code, "XX000");
    assert_eq!(admin.try_out("SELECT 1"), "fail null");
}
