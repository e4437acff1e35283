//! On Postgres: who can dump and restore canary's state, and whose it is afterwards.

use std::fs;
use std::sync::Arc;

use canary_tests::{Cluster, Db, Engine, Ran};

const DUMP: &str = "dump.sql";

fn dump_as(db: &Db, role: &str, more: &[&str]) -> Ran {
    Ran::of(db.cluster().command("pg_dump").args(["-U", role, "--no-comments", &db.name]).args(more))
}

fn restore_as(db: &Db, role: &str, dump: &Ran) -> Ran {
    assert_eq!(dump.code, 0, "{}", dump.err);
    let file = db.cluster().dir.join(format!("{}-{DUMP}", db.name));
    fs::write(&file, &dump.out).unwrap();
    let mut psql = db.cluster().command("psql");
    Ran::of(psql.args(["-Xq", "-v", "ON_ERROR_STOP=1", "-U", role, "-d", &db.name, "-f"]).arg(file))
}

/// Gives the role a check with this id, and a cycle's worth of other state.
fn store_as(db: &Db, role: &str, id: &str) {
    db.connect_as(role).exec(&format!("SELECT canary_define('{id}', 'SELECT 1'); SELECT canary_run()"));
}

fn checks_of(db: &Db, role: &str) -> String {
    db.connect_as(role).text("SELECT string_agg(id, ' ') FROM canary_invariants")
}

fn owners(db: &Db) -> String {
    db.connect_as("postgres")
        .text("SELECT string_agg(owner::text, ' ' ORDER BY owner::text) FROM canary.state")
}

#[test]
fn the_owners_dump_holds_every_roles_state() {
    let db = Db::new(Engine::Postgres);
    store_as(&db, "app", "mine");
    store_as(&db, "other", "theirs");
    for format in [&[][..], &["--inserts"]] {
        let copy = Db::new(Engine::Postgres);
        restore_as(&copy, "postgres", &dump_as(&db, "app", format)).gave(0, "");
        assert_eq!(checks_of(&copy, "app"), "mine");
        assert_eq!(checks_of(&copy, "other"), "theirs");
    }
}

#[test]
fn the_owner_restores_its_own_state_and_can_write_no_other() {
    let db = Db::new(Engine::Postgres);
    store_as(&db, "app", "mine");
    let copy = Db::new(Engine::Postgres);
    restore_as(&copy, "app", &dump_as(&db, "app", &[])).gave(0, "");
    assert_eq!(checks_of(&copy, "app"), "mine");

    store_as(&db, "postgres", "theirs");
    restore_as(&Db::new(Engine::Postgres), "app", &dump_as(&db, "app", &[]))
        .gave(3, "Restore the dump as a superuser");
    let mut owner = db.connect();
    for sql in [
        "INSERT INTO canary.checks SELECT 'postgres', 'x', id, pack, definition, search_path, observer FROM canary.own_checks",
        "UPDATE canary.checks SET definition = ''",
        "DELETE FROM canary.checks",
        "TRUNCATE canary.checks",
        "SELECT canary.forget_dropped_roles()",
    ] {
        assert_eq!(owner.fails(sql).code, "42501", "{sql}");
    }
}

#[test]
fn the_manuals_revoke_closes_the_state_to_the_owner() {
    let revoke = "REVOKE ALL ON ALL TABLES IN SCHEMA canary FROM pg_database_owner;";
    assert!(include_str!("../../docs/reference/guarantees.md").contains(revoke));
    let db = Db::new(Engine::Postgres);
    db.connect_as("postgres").exec(revoke);
    store_as(&db, "app", "mine");
    assert_eq!(db.connect().fails("TABLE canary.checks").code, "42501");
    dump_as(&db, "app", &["--exclude-table-data=canary.*"]).gave(0, "");

    let copy = Db::new(Engine::Postgres);
    restore_as(&copy, "postgres", &dump_as(&db, "postgres", &[])).gave(0, "");
    assert_eq!(copy.connect().fails("TABLE canary.checks").code, "42501");
}

#[test]
fn creating_the_extension_names_another_role_that_could_dump() {
    let db = Db::new(Engine::Postgres);
    let mut admin = db.connect_as("postgres");
    db.with("CREATE TABLE t (n int)");
    admin.exec("DROP EXTENSION canary; CREATE EXTENSION canary");
    assert_eq!(admin.notices(), [""; 0]);

    admin.exec("DROP EXTENSION canary; GRANT SELECT ON t TO other");
    dump_as(&db, "other", &[]).gave(0, "");
    admin.exec("CREATE EXTENSION canary");
    let warning = admin.notices().concat();
    assert!(warning.contains("pg_dump will fail for other,"), "{warning}");
    admin.exec("GRANT SELECT ON ALL TABLES IN SCHEMA canary TO other");
    dump_as(&db, "other", &[]).gave(0, "COPY canary.checks");
}

/// The first role that is added to each such cluster gets the same OID.
fn cluster_with(role: &str) -> Arc<Cluster> {
    let cluster = Cluster::start("");
    Db::existing(&cluster, "postgres").connect_as("postgres").exec(&format!("CREATE ROLE {role} LOGIN"));
    cluster
}

#[test]
fn a_dropped_roles_state_is_left_behind() {
    let source = cluster_with("leaver");
    let target = cluster_with("heir");
    let oid = |cluster, role| {
        Db::existing(cluster, "postgres").connect().text(&format!("SELECT '{role}'::regrole::oid"))
    };
    assert_eq!(oid(&source, "leaver"), oid(&target, "heir"));
    let old = Db::create(&source);
    old.connect_as("postgres").exec("DROP EXTENSION canary; CREATE EXTENSION canary VERSION '0.1.0'");
    let new = Db::create(&source);
    for db in [&old, &new] {
        store_as(db, "app", "kept");
        store_as(db, "leaver", "left");
    }
    let made_before_the_drop = dump_as(&new, "postgres", &[]);
    new.connect_as("postgres").exec("DROP ROLE leaver");
    let made_after = dump_as(&new, "postgres", &[]);
    assert!(!made_after.out.contains(r#""id":"left""#));

    let warning = "the canary state of a role that does not exist here is left out";
    for (dump, warns) in [
        (made_after, false),
        (made_before_the_drop, true),
        (dump_as(&old, "postgres", &[]), true),
        (dump_as(&old, "postgres", &["--inserts"]), true),
    ] {
        let copy = Db::create(&target);
        let restored = restore_as(&copy, "postgres", &dump).gave(0, "");
        assert_eq!(restored.err.contains(warning), warns, "{restored:?}");
        assert_eq!(copy.connect_as("heir").text("SELECT count(*) FROM canary_invariants"), "0");
        assert_eq!(checks_of(&copy, "app"), "kept");
        assert_eq!(owners(&copy), "app");
    }
    let copy = Db::create(&target);
    restore_as(&copy, "postgres", &dump_as(&old, "postgres", &["--data-only", "--disable-triggers"]))
        .gave(0, "");
    assert_eq!(copy.connect_as("heir").text("SELECT count(*) FROM canary_invariants"), "0");

    old.connect_as("postgres").exec("ALTER EXTENSION canary UPDATE");
    new.connect_as("postgres").exec("SELECT canary.forget_dropped_roles()");
    assert_eq!(owners(&old), "app");
    assert_eq!(owners(&new), "app");
}

#[test]
fn state_follows_a_renamed_role_whatever_its_name() {
    let cluster = cluster_with("first");
    let db = Db::create(&cluster);
    store_as(&db, "first", "mine");
    let mut admin = db.connect_as("postgres");
    admin.exec("ALTER ROLE first RENAME TO moving; CREATE ROLE first LOGIN");
    let mut former = "moving".to_owned();
    for name in ["10", "-", r#"It's "É""#, "user"] {
        let quoted = format!("\"{}\"", name.replace('"', "\"\""));
        admin.exec(&format!("ALTER ROLE {former} RENAME TO {quoted}"));
        former = quoted;
        let copy = Db::create(&cluster);
        restore_as(&copy, "postgres", &dump_as(&db, "postgres", &[])).gave(0, "");
        assert_eq!(checks_of(&copy, name), "mine");
        assert_eq!(copy.connect_as("first").text("SELECT count(*) FROM canary_invariants"), "0");
    }
}

#[test]
fn checks_survive_dump_and_restore() {
    let db = Db::new(Engine::Postgres);
    let copy = Db::new(Engine::Postgres);
    let mut conn = db.fleet();
    conn.exec("SELECT canary_install('fleet'), canary_define('T', 'SELECT 1')");
    db.connect_as("other").exec("SELECT canary_define('theirs', 'SELECT 2')");
    copy.connect_as("postgres").exec("DROP EXTENSION canary");
    db.dump_into(&copy);
    let mut restored = copy.connect();
    assert_eq!(restored.text("TABLE canary_invariants"), conn.text("TABLE canary_invariants"));
    assert_eq!(restored.outcome("B-01"), "pass null");
    assert_eq!(restored.call("canary_install", &["fleet"])["status"], "unchanged");
    assert_eq!(copy.connect_as("other").text("SELECT id FROM canary_invariants"), "theirs");
}
