//! A managed server is far away, so without the extension each call waits for it only a few times.

use canary_core::api::{Call, calls};
use canary_pg_client::{Home, Plain};
use canary_tests::{Db, Engine, Json, assert_fields, json};

/// The call's result, and its round trips on a new connection, with the one that each connection begins with.
fn counted(db: &Db, call: &'static Call, args: &[&str]) -> (Json, u64) {
    let connection = db.plain_connection("app");
    let args: Vec<_> = args.iter().map(|arg| (*arg).into()).collect();
    let result = Plain::invoke(&connection, Home::StateSchema, call, &args).unwrap().into_scalar().unwrap();
    (result.to_json(), connection.round_trips())
}

#[track_caller]
fn assert_cycle_is_within_its_budget(db: &Db, options: Json) {
    for _first_then_usual in 0..2 {
        let (cycle, trips) = counted(db, &calls::RUN, &[&options.to_string()]);
        assert_fields!(cycle, { "recorded": true });
        let checks = cycle["checks"].as_array().unwrap().len() as u64;
        println!("{checks} checks: {trips} round trips");
        assert!(trips <= 10 + 3 * checks, "{checks} checks took {trips} round trips");
    }
}

#[test]
fn a_cycle_takes_ten_and_three_for_each_check() {
    let db = Db::new(Engine::Plain);
    let mut conn = db.fleet();
    conn.call("canary_define", &["ONE", "SELECT id FROM schedule_executions"]);
    assert_cycle_is_within_its_budget(&db, json!({}));
    conn.call("canary_install", &["fleet"]);
    assert_cycle_is_within_its_budget(&db, json!({}));
    conn.call("canary_install", &["health"]);
    assert_cycle_is_within_its_budget(&db, json!({}));
}

#[test]
fn so_does_one_of_rules_on_many_tables() {
    let db = Db::new(Engine::Plain);
    let mut conn = db.connect();
    for n in 0..10 {
        conn.exec(&format!(
            "CREATE TABLE t{n} (id int PRIMARY KEY, total int); INSERT INTO t{n} VALUES (1, -1)"
        ));
        let rule = json!({ "table": format!("t{n}"), "holds": "total >= 0" });
        conn.exec(&format!("SELECT canary_define('R{n}', NULL, '{rule}')"));
    }
    assert_cycle_is_within_its_budget(&db, json!({}));
}

#[test]
fn a_long_script_with_nothing_to_do_takes_ten() {
    let db = Db::new(Engine::Plain);
    let mut script = String::from("SET lock_timeout = '1s';");
    for n in 0..25 {
        script += &format!(
            "CREATE TABLE IF NOT EXISTS t{n} (id int PRIMARY KEY, name text);
             ALTER TABLE t{n} ADD COLUMN IF NOT EXISTS total int;
             CREATE INDEX IF NOT EXISTS i{n} ON t{n} (name);
             INSERT INTO t{n} VALUES (1, lower('A')) ON CONFLICT DO NOTHING;
             UPDATE t{n} SET total = 0 WHERE total IS NULL;
             CREATE OR REPLACE VIEW v{n} AS SELECT id FROM t{n};
             CREATE OR REPLACE FUNCTION f{n}() RETURNS int LANGUAGE sql AS 'SELECT 1';
             GRANT SELECT ON t{n} TO other;"
        );
    }
    assert_eq!(db.connect().apply(&script), "applied");
    let (outcome, trips) = counted(&db, &calls::MIGRATE_IF_NEEDED, &[&script, r#"{"apply": true}"#]);
    assert_fields!(outcome, { "status": "up_to_date" });
    println!("{trips} round trips");
    assert!(trips <= 10, "it took {trips} round trips");
}
