//! On Postgres: which schema a check's bare names mean, and how that is told.

use canary_tests::{ABSENT, Cluster, Conn, Db, Engine, Json, assert_fields, json};

const ALERTS: &str =
    "CREATE TABLE public.alerts (id int PRIMARY KEY, level int); INSERT INTO public.alerts VALUES (1, -1)";

/// A superuser named `canary`, as Docker's image makes one, and the application's table `alerts`.
fn as_canary() -> (Db, Conn) {
    let db = Db::create(&Cluster::start(""));
    let mut admin = db.connect_as("postgres");
    admin.exec("CREATE ROLE canary LOGIN SUPERUSER; DROP EXTENSION canary; CREATE EXTENSION canary");
    assert!(admin.notices().concat().contains("the role canary"));
    let mut conn = db.connect_as("canary");
    conn.exec(ALERTS);
    (db, conn)
}

fn define_rule(conn: &mut Conn) {
    conn.exec(r#"SELECT canary_define('RULE', NULL, '{"table": "alerts", "holds": "id < 0"}')"#);
}

#[test]
fn a_role_named_canary_reads_the_applications_tables() {
    let (db, mut conn) = as_canary();
    assert_eq!(conn.text("SELECT count(*) FROM alerts"), "0");
    assert_eq!(conn.try_out("SELECT id FROM alerts"), "fail null");
    assert_eq!(conn.try_out("SELECT * FROM history"), "blind missing_table");
    assert_eq!(conn.try_out("SELECT * FROM canary.own_history"), "pass null");
    define_rule(&mut conn);
    assert_fields!(conn.check("RULE"), { "status": "fail", "schemas": ["public"] });

    // The path is stored as the first release stored it.
    let stored = conn.text("SELECT search_path FROM canary.own_checks WHERE id = 'RULE'");
    assert_fields!(stored.parse::<Json>().unwrap(), { "schemas": ["canary", "public"] });

    assert_eq!(
        conn.apply("ALTER TABLE alerts ADD COLUMN note text; DELETE FROM alerts WHERE level < 0"),
        "applied"
    );
    assert_eq!(conn.text("SELECT count(note), count(*) FROM public.alerts"), "0 0");
    assert_eq!(conn.probe("CREATE TABLE IF NOT EXISTS history (id int)"), "needed");

    conn.exec("INSERT INTO public.alerts SELECT n, n FROM generate_series(1, 200) n");
    let suggested = conn.text("SELECT canary_suggest()");
    assert!(suggested.contains("level"), "{suggested}");
    assert_eq!(conn.export(), db.connect_as("postgres").export());
}

#[test]
fn canarys_tables_stand_in_for_none_where_the_application_shares_its_schema() {
    let (_db, mut conn) = as_canary();
    conn.exec("CREATE TABLE jobs AS SELECT 1 AS id");
    assert_eq!(conn.text("SELECT count(*) FROM canary.jobs"), "1");
    assert_eq!(conn.try_out("SELECT id FROM jobs JOIN alerts USING (id)"), "fail null");
    assert_eq!(conn.try_out("WITH history AS (SELECT 1) SELECT * FROM history"), "fail null");
    assert_eq!(conn.probe("CREATE TABLE IF NOT EXISTS jobs (id int)"), "up_to_date");
    define_rule(&mut conn);
    assert_fields!(conn.check("RULE"), { "status": "fail", "schemas": ["public", "canary"] });

    conn.exec("DROP TABLE public.alerts");
    assert_eq!(conn.try_out("SELECT id FROM alerts"), "blind missing_table");
    assert_eq!(conn.outcome("RULE"), "blind missing_table");
}

#[test]
fn a_listed_schema_named_canary_is_passed_over() {
    let mut conn = Db::new(Engine::Postgres).with(ALERTS);
    for path in ["canary, public", r#"pg_temp, "canary", public"#, "CANARY, public, canary"] {
        conn.exec(&format!("SELECT set_config('search_path', '{path}', false)"));
        assert_eq!(conn.try_out("SELECT id FROM alerts"), "fail null", "{path}");
    }
}

#[test]
fn without_the_extension_a_schema_named_canary_is_the_applications() {
    let db = Db::new(Engine::Postgres);
    db.connect_as("postgres").exec("DROP EXTENSION canary");
    db.with("CREATE SCHEMA canary; CREATE TABLE canary.t (n int, the_key int PRIMARY KEY)");
    db.with(&format!("ALTER DATABASE {} SET search_path = canary, public", db.name));
    db.write("up.sql", "INSERT INTO t VALUES (1, 2) ON CONFLICT DO NOTHING");
    db.canary(&["migrate", "--emit-probes", "up.sql"]).gave(0, "the_key");
}

#[test]
fn a_renamed_role_keeps_the_schema_of_its_former_name() {
    let db = Db::new(Engine::Postgres);
    let role = format!("tenant_{}", db.name);
    let mut admin = db.connect_as("postgres");
    admin.exec(&format!(
        "CREATE ROLE {role}; CREATE SCHEMA AUTHORIZATION {role};
         CREATE TABLE public.t (n int); GRANT SELECT ON public.t TO {role};
         SET ROLE {role}; CREATE TABLE t AS SELECT 1 AS n; SELECT canary_define('T', 'TABLE t');
         RESET ROLE; ALTER ROLE {role} RENAME TO {role}_renamed; SET ROLE {role}_renamed"
    ));
    assert_fields!(admin.check("T"), { "status": "fail", "schemas": [role, "public"] });
}

#[test]
fn a_pack_that_is_installed_under_another_path_says_that_it_moved() {
    let pack = "name = 'p'\n[[check]]\nid = 'T'\nquery = 'SELECT n FROM t'";
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE SCHEMA a; CREATE TABLE a.t AS SELECT 1 AS n; CREATE SCHEMA b; CREATE TABLE b.t (n int);
         SET search_path = a, public",
    );
    assert_fields!(conn.call("canary_install", &[pack]), { "status": "installed", "moved": ABSENT });
    conn.exec("SET search_path = b, public");
    let moved = json!({ "from": ["a", "public"], "to": ["b", "public"] });
    assert_fields!(conn.call("canary_install", &[pack]), { "status": "installed", "moved": moved });
    assert!(conn.notices().concat().contains("moved from the schemas (a, public) to (b, public)"));
    assert_fields!(conn.call("canary_install", &[pack]), { "status": "unchanged", "moved": ABSENT });

    conn.exec("SET search_path = a, public");
    assert_fields!(conn.check("T"), { "status": "pass", "schemas": ["b", "public"] });
    assert_fields!(conn.call("canary_define", &["T", "TABLE t"]), { "moved.from": ["b", "public"] });
    conn.exec("SELECT canary_run()");
    assert_eq!(conn.text("SELECT payload #>> '{schemas,0}' FROM canary_alerts"), "a");

    db.write("p.toml", pack);
    db.canary(&["install", "p.toml"]).gave(0, "1 check; moved from the schemas (a, public) to (public)");
}
