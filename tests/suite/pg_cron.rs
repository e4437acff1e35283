//! `canary_schedule` makes a job that pg_cron will run, or says why it can't.

use canary_tests::{Cluster, Conn, Db, Engine, eventually, pick};

/// The database that has pg_cron, and a superuser's connection to it.
fn home_of_pg_cron() -> (Db, Conn) {
    let cluster = Cluster::start("shared_preload_libraries = pg_cron\ncron.use_background_workers = on");
    let db = Db::existing(&cluster, "postgres");
    let mut admin = db.connect_as("postgres");
    admin.exec("CREATE EXTENSION canary; CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO PUBLIC");
    (db, admin)
}

fn hinted_statement(conn: &mut Conn, sql: &str) -> String {
    conn.fails(sql).message.split_once("run there: ").unwrap().1.into()
}

#[test]
fn a_real_pg_cron_job_that_the_hint_makes_is_the_roles_own() {
    let (home, mut admin) = home_of_pg_cron();
    let db = Db::create(home.cluster());
    let mut conn = db.with("SELECT canary_define('it''s', 'SELECT 1')");
    admin.exec(&hinted_statement(&mut conn, r#"SELECT canary_schedule('7 3 1 1 *', '{"only": ["it''s"]}')"#));
    assert_eq!(admin.text("SELECT username FROM cron.job"), "app");
    assert_eq!(admin.text("SELECT database FROM cron.job"), db.name);
    assert_eq!(admin.text("SELECT schedule FROM cron.job"), "7 3 1 1 *");
    conn.exec(&admin.text("SELECT command FROM cron.job"));
    assert_eq!(conn.text("SELECT status FROM canary_status"), "fail");

    admin.exec(&hinted_statement(&mut conn, "SELECT canary_unschedule()"));
    assert_eq!(admin.text("SELECT count(*) FROM cron.job"), "0");
}

#[test]
fn a_real_pg_cron_job_is_refused_or_revived_where_it_would_never_run() {
    let (db, mut admin) = home_of_pg_cron();
    for (attribute, remedy) in [("NOLOGIN", "LOGIN"), ("LOGIN CONNECTION LIMIT 0", "CONNECTION LIMIT 1")] {
        admin.exec(&format!("ALTER ROLE other {attribute}"));
        let refusal = admin.fails("SET ROLE other; SELECT canary_schedule()");
        assert_eq!(refusal.code, "42501");
        assert!(refusal.message.contains(&format!(r#"ALTER ROLE "other" {remedy}"#)), "{refusal}");
    }

    let mut conn = db.with("SELECT canary_schedule()");
    for harm in ["active = false", "nodeport = 1"] {
        admin.exec(&format!("UPDATE cron.job SET {harm}"));
        let id = conn.call("canary_schedule", &[])["job_id"].to_string();
        assert_eq!(admin.text("SELECT jobid FROM cron.job"), id);
        assert_eq!(
            admin.text("SELECT active AND nodeport = current_setting('port')::int FROM cron.job"),
            "1"
        );
    }
    admin.exec("UPDATE cron.job SET database = 'template1'");
    assert!(conn.fails("SELECT canary_schedule()").message.contains("is for the database \"template1\""));

    admin.exec("ALTER SYSTEM SET cron.database_name = template1");
    db.cluster().stop("fast");
    db.cluster().resume();
    let refusal = db.connect_as("postgres").fails("SELECT canary_schedule()");
    assert!(refusal.message.contains("cron.database_name is template1"), "{refusal}");
}

#[test]
fn a_real_pg_cron_job_records_a_cycle() {
    let (db, mut admin) = home_of_pg_cron();
    admin.exec("REVOKE USAGE ON SCHEMA cron FROM PUBLIC");
    let mut conn = db.with("SELECT canary_define('it''s', 'SELECT 1')");
    assert!(conn.fails("SELECT canary_schedule()").message.contains("GRANT USAGE ON SCHEMA cron"));
    admin.exec("GRANT USAGE ON SCHEMA cron TO app");
    let scheduled = conn.call("canary_schedule", &[]);
    assert_eq!(scheduled["cron"], "*/5 * * * *");
    assert_eq!(scheduled["status"], "scheduled");
    assert_eq!(scheduled["job_id"], 1);
    assert_eq!(scheduled["command"], r#"SELECT "public".canary_run()"#);
    conn.fails("SELECT canary_schedule('often')");
    conn.fails(r#"SELECT canary_schedule('* * * * *', '{"only": ["typo"]}')"#);
    assert!(conn.fails(r#"SELECT canary_schedule('* * * * *', '{"now": 0}')"#).message.contains("for ever"));
    conn.call("canary_schedule", &["* * * * *", r#"{"only": ["it's"]}"#]);
    assert_eq!(conn.text("SELECT schedule FROM cron.job"), "* * * * *");
    eventually("the job has run", || conn.text("SELECT status, stale FROM canary_status") == "fail 0");
    assert!(db.cluster().log().contains("WARNING:  canary check it's: fail"));
    assert_eq!(
        [(); 2].map(|()| pick(&conn.call("canary_unschedule", &[]), "status")),
        ["unscheduled", "unchanged"]
    );
}

#[test]
fn scheduling_without_pg_cron_says_what_to_do() {
    for (engine, advice) in [(Engine::Sqlite, "canary watch"), (Engine::Postgres, "shared_preload_libraries")]
    {
        assert!(Db::new(engine).connect().fails("SELECT canary_schedule()").message.contains(advice));
    }
}
