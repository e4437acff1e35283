//! What release 0.2 stores: acceptances, triggers with their notes, run-once names, plain state, and its files.

use std::fs;

use canary_tests::invariants::{CREDIT, LEDGER, writer};
use canary_tests::{Conn, Db, Engine, Json, assert_fields, json};

use super::{fill, fixture, opens_whole_and_goes_on};
use crate::cycles::START;

canary_tests::on_every_engine!(the_state_of_cycles_goes_on, acceptances_triggers_and_migrations_go_on);

const ONCE: &str = "-- canary:once doubled\nUPDATE customers SET lim = lim * 2";

/// Restores the fixture of this name into `db`. `fill` is what once made it.
fn restore(db: &Db, name: &str, fill: fn(Conn) -> Conn) {
    let name = format!("{name}-{:?}.{}", db.engine, db.pick("db", "sql")).to_lowercase();
    let stored = fixture(2, &name, || dump(db, fill));
    if db.is_sqlite() {
        db.write("app.db", stored);
    } else {
        db.connect_as("postgres").exec(&String::from_utf8(stored).unwrap());
    }
}

fn dump(db: &Db, fill: fn(Conn) -> Conn) -> Vec<u8> {
    if db.is_sqlite() {
        // Verdicts hold the file's path, which a fixture shouldn't.
        let mut conn = fill(Conn::sqlite(":memory:", Default::default()));
        conn.exec(&format!("PRAGMA page_size = 1024; VACUUM INTO '{}'", db.beside("state.db").display()));
        return fs::read(db.beside("state.db")).unwrap();
    }
    fill(db.connect());
    let dump = db.cluster().run("pg_dump", &["--column-inserts", &db.name]);
    let lines =
        dump.lines().filter(|line| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\'));
    lines.flat_map(|line| [line, "\n"]).collect::<String>().into()
}

fn the_state_of_cycles_goes_on(db: &Db) {
    restore(db, "state", fill);
    opens_whole_and_goes_on(db, 2);
}

fn pack(with_triggers: bool) -> String {
    let ledger = json!({ "id": "ledger", "query": LEDGER.query, "enforce": with_triggers, "tags": ["money"], "every": "1m" });
    let credit = json!({ "id": "credit", "query": CREDIT.query, "track": with_triggers });
    json!({ "name": "books", "check": [ledger, credit] }).to_string()
}

fn fill_books(mut conn: Conn) -> Conn {
    conn.exec(&format!("{}; {}", LEDGER.schema, CREDIT.schema));
    conn.exec("INSERT INTO entries VALUES (1, 7, 5, NULL); INSERT INTO customers VALUES (1, 5, NULL); INSERT INTO corders VALUES (1, 1, NULL)");
    conn.apply(ONCE);
    conn.call("canary_install", &[&pack(false)]);
    conn.call("canary_accept", &["ledger", "an old import"]);
    conn.call("canary_install", &[&pack(true)]);
    conn.call("canary_run", &[&json!({ "now": START }).to_string()]);
    conn.exec("INSERT INTO lines VALUES (1, 1, 11, NULL)");
    conn
}

fn acceptances_triggers_and_migrations_go_on(db: &Db) {
    restore(db, "books", fill_books);
    let mut conn = db.connect();
    assert_eq!(
        conn.text("SELECT id, mode, state FROM canary_triggers"),
        "credit track active, ledger enforce active"
    );
    assert_eq!(conn.text("SELECT id, key, why FROM canary_accepted"), "ledger [7] an old import");
    assert_fields!(conn.call("canary_install", &[&pack(true)]), { "status": "unchanged" });
    assert_eq!(conn.probe(ONCE), "up_to_date");

    let mut writer = writer(db);
    writer.exec("INSERT INTO entries VALUES (2, 7, 1, NULL)");
    writer.fails("INSERT INTO entries VALUES (3, 8, 1, NULL)");
    assert_fields!(conn.call("canary_run", &[]), { "checks.0.violations": 1, "checks.1.status": "pass", "checks.1.accepted": 1 });
    writer.exec("DELETE FROM lines");
    assert_fields!(conn.check("credit"), { "status": "pass", "evaluation": "incremental" });
}

#[test]
fn a_baseline_and_a_state_file_go_on() {
    let db = Db::new(Engine::Sqlite);
    db.with("CREATE TABLE t (k); INSERT INTO t VALUES (1), ('wörker'), (x'00ff'), (0.5), (NULL)");
    db.write("pack.toml", "name = 'p'\n[[check]]\nid = 'T'\nquery = 'SELECT k FROM t'");
    let baseline = fixture(2, "baseline.jsonl", || {
        db.canary(&["accept", "--pack=pack.toml", "--baseline=known.jsonl", "--why=old"]).gave(0, "");
        fs::read(db.beside("known.jsonl")).unwrap()
    });
    db.write("known.jsonl", baseline);
    db.canary(&["check", "--pack=pack.toml", "--baseline=known.jsonl"]).gave(0, "5 accepted");

    let alerts = || {
        db.canary(&["run", "--pack=pack.toml", "--state=state.json", "--format=json"]).json()["alerts"]
            .clone()
    };
    let state = fixture(2, "watcher.json", || {
        assert_fields!(alerts(), { "0.kind": "fired" });
        fs::read_to_string(db.beside("state.json")).unwrap().replace(&db.name, "app.db").into()
    });
    db.write("state.json", String::from_utf8(state).unwrap().replace("app.db", &db.name));
    assert_eq!(alerts(), json!([]));
}

#[test]
fn a_declaration_with_functions_and_policies_stays_equal() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE job (owner text); ALTER TABLE job ENABLE ROW LEVEL SECURITY;
         CREATE FUNCTION me() RETURNS text LANGUAGE sql STABLE AS 'SELECT current_user::text';
         CREATE POLICY own_rows ON job USING (owner = me())",
    );
    let export =
        || db.canary(&["export", "--include=functions", "--include=policies"]).gave(0, "own_rows").out.into();
    let declaration: Json = serde_json::from_slice(&fixture(2, "declaration-postgres.json", export)).unwrap();
    assert_eq!(conn.differences(&declaration), [""; 0]);
}
