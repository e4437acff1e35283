//! What a release stored opens whole in every later one. The files in `tests/fixtures/format-N` are never
//! edited; one that is missing for the current format is written, and its test then fails once.

mod extension;
mod replay;
mod second_format;

use std::fs;
use std::path::PathBuf;

use canary_tests::{Cluster, Conn, Db, Engine, Json, assert_fields, json, root};

use crate::cycles::{START, brief, report, run_with};

canary_tests::on_every_engine!(
    a_schema_exports_the_same_bytes_on_every_version;
    not_plain: stored_state_opens_whole_and_goes_on
);

const NEWEST_FORMAT: u32 = 2;

fn fixture(format: u32, name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let path: PathBuf = root().join(format!("tests/fixtures/format-{format}/{name}"));
    fs::read(&path).unwrap_or_else(|_| {
        assert_eq!(format, NEWEST_FORMAT, "{path:?} is missing");
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, make())).unwrap();
        panic!("{path:?} has been written: review it, and commit it")
    })
}

fn fill(mut conn: Conn) -> Conn {
    conn.exec(
        "CREATE TABLE job (id INTEGER, state TEXT, size INTEGER); INSERT INTO job VALUES (1, 'done', 1)",
    );
    conn.call("canary_install", &[include_str!("../fixtures/pack.toml")]);
    conn.call(
        "canary_configure",
        &[r#"{"retention": "90d", "stale_after": "1h", "params": {"kept": {"most": 50}}}"#],
    );
    conn.call("canary_mute", &["MUTED", "24h", "known", &json!({ "now": START }).to_string()]);
    conn.exec(&report("workers", 0, json!([{ "name": "wörker", "load": 0.5, "up": true, "n": 1.25 }])));
    for (at, change) in [
        (0, "SELECT 1"),
        (60, "INSERT INTO job VALUES (2, 'run', 99)"),
        (120, "DELETE FROM job WHERE id = 2"),
        (180, "INSERT INTO job VALUES (3, 'lost', 99), (4, 'run', 20)"),
    ] {
        conn.exec(change);
        run_with(&mut conn, at, json!({}));
    }
    conn.exec("SELECT canary_mark_delivered(1)");
    conn
}

/// A fixture that is never written again.
fn of_first_format(name: &str) -> Vec<u8> {
    fs::read(root().join("tests/fixtures/format-1").join(name)).unwrap()
}

/// All that the views show, in the columns of the first release.
fn shown(conn: &mut Conn) -> Json {
    let status = format!("canary_status('{}')", json!({ "now": START + 200 }));
    let queries = [
        "SELECT id, pack, name, severity, kind, runbook, definition FROM canary_invariants".into(),
        format!("SELECT id, status, severity, violations, since, checked_at, stale, reason, muted_until, muted_why FROM {status}"),
        "SELECT id, status, severity, violations, reason, since, checked_at, cycles, verdict FROM canary_history".into(),
        "SELECT id, check_id, kind, severity, payload, created_at, delivered_at, attempts FROM canary_alerts".into(),
    ];
    let cell = |text: String| serde_json::from_str(&text).unwrap_or(Json::String(text));
    queries
        .iter()
        .flat_map(|sql| conn.rows(sql))
        .map(|row| Json::from_iter(row.into_iter().map(cell)))
        .collect()
}

/// A later version may add fields.
fn includes(now: &Json, then: &Json) -> bool {
    match (now, then) {
        (Json::Object(_), Json::Object(then)) => then.iter().all(|(name, then)| includes(&now[name], then)),
        (Json::Array(now), Json::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

fn stored_state_opens_whole_and_goes_on(db: &Db) {
    let stored = of_first_format(db.pick("state.db", "state.sql"));
    if db.is_sqlite() {
        db.write("app.db", stored);
    } else {
        db.connect_as("postgres").exec(&String::from_utf8(stored).unwrap());
    }
    opens_whole_and_goes_on(db, 1);
}

/// `db` holds what [`fill`] left in this format.
fn opens_whole_and_goes_on(db: &Db, format: u32) {
    let mut conn = db.connect();
    let name = format!("shown-{:?}.json", db.engine).to_lowercase();
    let now = shown(&mut conn);
    let lines = || now.as_array().unwrap().iter().map(Json::to_string).collect::<Vec<_>>().join(",\n");
    let then = fixture(format, &name, || format!("[{}]\n", lines()).into());
    assert!(includes(&now, &serde_json::from_slice(&then).unwrap()), "{now}");
    assert_fields!(conn.call("canary_configure", &[]), { "retention": "2160h", "params.kept.most": 50 });
    assert_eq!(conn.text("SELECT ok FROM canary_prove('BIG')"), "1");

    // BIG has alerted already, MUTED reads its report, REVIVED remembers, and SLOW's marker is armed.
    conn.exec("UPDATE job SET state = 'run' WHERE id = 1");
    let cycle = run_with(&mut conn, 780, json!({}));
    assert_eq!(brief(&cycle), "fail pass fail pass fail pass fail +fired:REVIVED +fired:SLOW");
    assert_fields!(cycle, {
        "checks.0.violations": 1,
        "checks.2.sample.0.key": ["wörker"],
        "alerts.0.id": 4,
    });
    conn.call("canary_install", &[include_str!("../fixtures/pack.toml")]);
}

fn a_schema_exports_the_same_bytes_on_every_version(db: &Db) {
    let mut conn = db.with(include_str!("../fixtures/schema.sql"));
    let export = db.canary(&["export"]).gave(0, "").out;
    let stored = of_first_format(db.pick("declaration-sqlite.json", "declaration-postgres.json"));
    assert_eq!(export, String::from_utf8(stored).unwrap());
    assert_eq!(conn.export(), serde_json::from_str::<Json>(&export).unwrap());
    assert_eq!(conn.differences(&export.parse().unwrap()), [""; 0]);
}

#[test]
fn a_stored_state_file_goes_on_with_its_outage() {
    let db = Db::new(Engine::Sqlite);
    let run = |at: i64, more: &[&str]| {
        let args = [
            "run",
            "--db=/nonexistent/app.db",
            "--state=state.json",
            "--format=json",
            "--now",
            &(START + at).to_string(),
        ];
        brief(&db.canary(&[&args, more].concat()).json())
    };
    db.write("state.json", of_first_format("watcher.json"));
    let hook = canary_tests::Webhook::answering(&[]);
    assert_eq!(
        (run(120, &["--webhook", &hook.url]), hook.taken()),
        ("fail".into(), vec!["fired H-01".into()])
    );
}

/// A released install script is frozen; each later version adds a script that updates the one before.
#[test]
fn every_version_of_the_extension_updates_to_this_one() {
    for (format, script) in [(1, "canary--0.1.0.sql"), (2, "canary--0.1.0--0.2.0.sql")] {
        let frozen = fs::read_to_string(root().join("sql/postgres").join(script)).unwrap();
        let print = canary_core::client::fingerprint(&frozen) + "\n";
        assert_eq!(print.as_bytes(), fixture(format, "install-script.sum", || print.clone().into()));
    }
    let package: Json = fs::read_to_string(root().join("package.json")).unwrap().parse().unwrap();
    assert_eq!(package["version"], env!("CARGO_PKG_VERSION"));

    let cluster = Cluster::start("");
    let versions = "SELECT version FROM pg_available_extension_versions WHERE name = 'canary'";
    for version in Db::create(&cluster).connect().rows(versions).concat() {
        let db = Db::create(&cluster);
        let mut admin = db.connect_as("postgres");
        admin.exec(&format!("DROP EXTENSION canary; CREATE EXTENSION canary VERSION '{version}'"));
        let before = shown(&mut fill(db.connect()));
        admin.exec("ALTER EXTENSION canary UPDATE");
        assert_eq!(
            admin.text("SELECT extversion = canary_version() FROM pg_extension WHERE extname = 'canary'"),
            "1"
        );

        // A rehearsal of the next one, which does what docs/internals/architecture.md allows an update to do.
        let folder = PathBuf::from(admin.text("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"))
            .join("extension");
        let script = folder.join(format!("canary--{}--rehearsal.sql", env!("CARGO_PKG_VERSION")));
        let update = "ALTER TABLE canary.mutes ADD COLUMN who text;
            CREATE OR REPLACE VIEW canary.own_mutes WITH (security_barrier) AS SELECT key, until, why, who FROM canary.mutes
            WHERE owner::oid = to_regrole(quote_ident(CURRENT_USER))::oid;";
        fs::write(&script, update).unwrap();
        let updated = admin.try_rows("ALTER EXTENSION canary UPDATE TO rehearsal");
        fs::remove_file(script).unwrap();
        updated.unwrap();
        assert_eq!(shown(&mut db.connect()), before);
    }
}
