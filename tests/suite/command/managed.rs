//! The command on a Postgres that has no extension: where its state is, and what each kind of role can do.

use canary_tests::{Cluster, Db, Engine, Ran, Running, Webhook, assert_fields, eventually};

const PACK: &str = r#"name = "shop"
[[check]]
id = "NEG"
query = "SELECT id FROM t WHERE total < 0 AND canary_age(at) > 0"
[[check.example]]
name = "negative"
expect = "fail"
rows.t = [{ id = 1, total = -1, at = "2020-01-01T00:00:00Z" }]
"#;

/// Every relation and schema that isn't the server's, temporary ones too.
const OBJECTS: &str = "SELECT (SELECT count(*) FROM pg_class WHERE oid >= 16384),
                              (SELECT count(*) FROM pg_namespace WHERE oid >= 16384)";

fn shop(db: Db) -> Db {
    db.with(
        "CREATE TABLE t (id int PRIMARY KEY, total int, at timestamptz); INSERT INTO t VALUES (1, -5, '2020-01-01');
         CREATE VIEW v AS SELECT id FROM t WHERE total > 0; GRANT SELECT ON t, v TO other",
    );
    db.connect_as("postgres").exec(&format!("REVOKE TEMPORARY ON DATABASE {} FROM PUBLIC", db.name));
    db.write("shop.toml", PACK);
    db.write(
        "up.sql",
        "CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE total > 0; DELETE FROM t WHERE id = 9",
    );
    db
}

fn as_other(db: &Db, args: &[&str]) -> Ran {
    Ran::of(db.command(args).env("DATABASE_URL", db.dsn().replace("app@", "other@")))
}

fn reads_everything(canary: &dyn Fn(&[&str]) -> Ran) {
    canary(&["check", "--pack", "shop.toml"]).gave(4, "NEG");
    canary(&["check", "--pack", "health"]).gave(0, "pass");
    canary(&["prove", "--pack", "shop.toml"]).gave(0, "negative");
    canary(&["init"]).gave(0, "[[check]]");
    canary(&["migrate", "up.sql"]).gave(0, "nothing to do");
    canary(&["migrate", "up.sql", "--emit-probes"]).gave(0, "always");
    canary(&["export"]).gave(0, "total");
    canary(&["status"]).gave(3, "none is installed");
    for alerts in [1, 0] {
        let cycle = canary(&["run", "--pack", "shop.toml", "--state", "state.json", "--format=json"]).json();
        assert_fields!(cycle, { "status": "fail", "recorded": false, "cause": "pack" });
        assert_eq!(cycle["alerts"].as_array().unwrap().len(), alerts);
    }
}

#[test]
fn a_command_that_only_reads_creates_nothing_whatever_its_role_may() {
    for role in ["app", "other"] {
        let db = shop(Db::new(Engine::Plain));
        let before = db.connect().text(OBJECTS);
        let dsn = db.dsn().replace("app@", &format!("{role}@"));
        reads_everything(&|args| Ran::of(db.command(args).env("DATABASE_URL", &dsn)));
        assert_eq!(db.connect().text(OBJECTS), before);
    }
}

#[test]
fn a_standby_answers_as_its_primary_does() {
    let cluster = Cluster::start("");
    let db = shop(Db::create_plain(&cluster));
    let standby = Db::existing(&cluster.standby(), &db.name);
    reads_everything(&|args| Ran::of(db.command(args).env("DATABASE_URL", standby.dsn())));
}

#[test]
fn state_is_in_ordinary_tables_that_the_catalog_leaves_out_and_a_dump_keeps() {
    let db = shop(Db::new(Engine::Plain));
    db.connect_as("postgres").exec("CREATE PUBLICATION everything FOR ALL TABLES");
    db.with("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO other");
    let schema = db.canary(&["export"]).out;
    db.canary(&["install", "shop.toml"]).gave(0, "installed");
    db.write("once.sql", "INSERT INTO t VALUES (2, 0, NULL)");
    db.canary(&["migrate", "once.sql", "--apply", "--unprobed=once"]).gave(0, "applied");
    let hook = Webhook::answering(&[]);
    db.canary(&["run", "--webhook", &hook.url]).gave(4, "NEG");
    assert_eq!(hook.posts().len(), 1);
    assert_eq!(db.canary(&["export"]).out, schema);
    let may_write = "SELECT has_table_privilege('other', 'canary_state._canary_checks', 'INSERT, UPDATE')";
    assert_eq!(db.connect().text(may_write), "0");

    let copy = Db::new(Engine::Plain);
    let dump = format!("{}.sql", db.name);
    db.cluster().run("pg_dump", &["-U", "app", "--no-publications", "-f", &dump, &db.name]);
    db.cluster().run("psql", &["-Xq", "-v", "ON_ERROR_STOP=1", "-U", "app", "-f", &dump, &copy.name]);
    copy.canary(&["status"]).gave(4, "NEG");
    copy.write("once.sql", "INSERT INTO t VALUES (2, 0, NULL)");
    copy.canary(&["migrate", "once.sql", "--unprobed=once"]).gave(0, "nothing to do");
}

#[test]
fn a_role_keeps_its_state_in_a_schema_of_its_own_and_never_runs_anothers_checks() {
    let db = shop(Db::new(Engine::Plain));
    as_other(&db, &["install", "shop.toml"]).gave(3, "--state-schema");
    db.canary(&["install", "shop.toml"]).gave(0, "installed");
    db.with("GRANT USAGE ON SCHEMA canary_state TO other; GRANT SELECT ON ALL TABLES IN SCHEMA canary_state TO other");
    as_other(&db, &["check"]).gave(3, "none is installed");
    as_other(&db, &["install", "shop.toml"]).gave(2, "the canary state of the role app");

    db.connect_as("postgres").exec(r#"CREATE SCHEMA "Other's @" AUTHORIZATION other"#);
    as_other(&db, &["install", "shop.toml", "--state-schema", "Other's @"]).gave(0, "installed");
    as_other(&db, &["run", "--state-schema", "Other's @"]).gave(4, "NEG");
}

#[test]
fn with_both_kinds_of_state_the_command_asks_which() {
    let db = shop(Db::new(Engine::Postgres));
    db.canary(&["install", "shop.toml", "--no-extension"]).gave(0, "installed");
    db.canary(&["install", "health"]).gave(0, "installed");
    for command in ["check", "run", "status"] {
        db.canary(&[command]).gave(2, "--extension or --no-extension");
    }
    db.canary(&["check", "--no-extension"]).gave(4, "NEG");
    db.canary(&["check", "--extension"]).gave(0, "pass");
}

#[test]
fn a_statement_runs_once_whichever_way_it_is_reached() {
    let db = shop(Db::new(Engine::Postgres));
    db.write("once.sql", "INSERT INTO t VALUES (2, 0, NULL)");
    db.canary(&["migrate", "once.sql", "--apply", "--unprobed=once"]).gave(0, "applied");
    db.canary(&["migrate", "once.sql", "--unprobed=once", "--no-extension"]).gave(0, "nothing to do");
}

#[test]
fn a_parameter_takes_the_type_of_its_place_in_emitted_probes() {
    let db = shop(Db::new(Engine::Plain));
    db.write("old.sql", "DELETE FROM t WHERE at::date < :cutoff");
    db.canary(&["migrate", "old.sql", "--emit-probes", "--param", "cutoff=2020-01-01"]).gave(0, "$1");
}

/// One server connection serves all clients in turn, so whatever one left would show.
#[test]
fn everything_works_through_pgbouncer_in_transaction_mode_and_nothing_is_left() {
    let db = shop(Db::new(Engine::Plain));
    let folder = db.cluster().dir.display().to_string();
    let [settings, users] = ["ini", "users"].map(|kind| format!("{folder}/{}.{kind}", db.name));
    std::fs::write(&users, "\"app\" \"\"\n").unwrap();
    let ini = format!(
        "[databases]\n* = host={folder} port=5432\n[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\n\
         auth_type = trust\nauth_file = {users}\npool_mode = transaction\ndefault_pool_size = 1\n"
    );
    std::fs::write(&settings, ini).unwrap();
    let mut command = Cluster::command_in(&db.cluster().dir, "pgbouncer");
    command.env("PATH", "/usr/sbin:/usr/bin:/usr/local/bin");
    let _pooler = Running::start(command.arg(&settings), db.beside("pgbouncer.log"));
    eventually("it listens", || db.cluster().dir.join(".s.PGSQL.6432").exists());

    let dsn = format!("{}&port=6432", db.dsn());
    let pooled = |args: &[&str]| Ran::of(db.command(args).env("DATABASE_URL", &dsn));
    let session = || {
        let left = "SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
            (SELECT md5(string_agg(setting, ',' ORDER BY name)) FROM pg_settings)";
        db.cluster().run("psql", &["-XAt", "-U", "app", "-p", "6432", "-c", left, &db.name])
    };
    let before = session();
    reads_everything(&pooled);
    pooled(&["install", "shop.toml"]).gave(0, "installed");
    let hook = Webhook::answering(&[]);
    std::thread::scope(|scope| {
        for state in ["a", "b", "c"] {
            let run = ["run", "--timeout=30s", "--webhook", &hook.url, "--state", state];
            scope.spawn(move || pooled(&run).gave(4, "NEG"));
        }
    });
    assert_eq!(hook.posts().len(), 1);
    db.write("up.sql", "SET timezone = 'Asia/Tokyo'; ALTER TABLE t ADD note text; INSERT INTO t VALUES (2)");
    pooled(&["migrate", "up.sql", "--apply", "--unprobed=once"]).gave(0, "applied");
    assert_eq!(session(), before);
}
