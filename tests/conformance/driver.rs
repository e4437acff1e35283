//! Runs each conformance case in each host, on a fresh database. `make test` builds the hosts first.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use canary_core::engine::Row;
use canary_pg_client::{Home, Plain};
use canary_tests::{Conn, Db, Engine};

/// None of these may change a value that the core reads.
const BENDING_SETTINGS: [&str; 5] = [
    "DateStyle = 'SQL, DMY'",
    "TimeZone = 'Asia/Kathmandu'",
    "extra_float_digits = -5",
    "bytea_output = 'escape'",
    "standard_conforming_strings = off",
];

/// How many prepared statements and settings a pooler would hand on to its next client.
const LEFT_IN_SESSION: &str = "SELECT (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_settings WHERE source = 'session')";

fn host(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("conformance").join(name);
    assert!(path.exists(), "{path:?} is missing: run make test");
    path
}

/// Gives `run_case` a database with the cases' tables, and serves its rival meanwhile.
fn with_database(engine: Engine, run_case: impl FnOnce(&Db)) -> Db {
    let db = Db::new(engine);
    // The server may run as another user, who can reach only its own folder.
    let socket = if db.is_sqlite() { db.beside("rival") } else { db.cluster().dir.join(&db.name) };
    let listener = UnixListener::bind(&socket).unwrap();
    std::fs::set_permissions(&socket, PermissionsExt::from_mode(0o777)).unwrap();
    let mut rival = db.with(&format!(
        "CREATE TABLE item (id int PRIMARY KEY, name text); INSERT INTO item VALUES (1, 'a'), (2, 'b'), (3, 'c');
         CREATE TABLE rival (socket text); INSERT INTO rival VALUES ('{}')",
        socket.display()
    ));
    if !db.is_sqlite() {
        for setting in BENDING_SETTINGS.iter().chain(&["lock_timeout = '1min'"]) {
            rival.exec(&format!("ALTER DATABASE {} SET {setting}", db.name));
        }
    }
    std::thread::scope(|scope| {
        scope.spawn(move || serve_rival(&listener, &mut rival));
        let _stop_rival = canary_core::base::Finally(|| drop(UnixStream::connect(&socket)));
        run_case(&db);
    });
    db
}

/// Runs the SQL of each request, until one has none.
fn serve_rival(listener: &UnixListener, rival: &mut Conn) {
    loop {
        let (mut stream, _) = listener.accept().unwrap();
        let mut sql = String::new();
        stream.read_to_string(&mut sql).unwrap();
        if sql.is_empty() {
            return;
        }
        rival.exec(&sql);
        stream.write_all(b"done").unwrap();
    }
}

fn in_sqlite_extension(case: &str) -> Db {
    with_database(Engine::Sqlite, |db| {
        let connection = rusqlite::Connection::open(&db.name).unwrap();
        connection.busy_timeout(Duration::from_secs(60)).unwrap();
        // SAFETY: the library is our own, and no SQL runs while loading is allowed.
        unsafe {
            let _allowed = rusqlite::LoadExtensionGuard::new(&connection).unwrap();
            connection.load_extension(host("sqlite"), Some("sqlite3_canary_init")).unwrap();
        }
        let answer: String =
            connection.query_row("SELECT canary_conformance($1)", [case], |row| row.get(0)).unwrap();
        assert_eq!(answer, "passed");
        assert!(connection.is_autocommit(), "the call left a transaction open");
    })
}

fn in_postgres_extension(case: &str) -> Db {
    static COPIED: Once = Once::new();
    with_database(Engine::Postgres, |db| {
        let library = db.cluster().dir.join("conformance.so");
        COPIED.call_once(|| {
            std::fs::copy(host("postgres"), &library).unwrap();
        });
        db.connect_as("postgres").exec(&format!(
            "CREATE FUNCTION canary_conformance(name text) RETURNS text LANGUAGE c AS '{}', 'canary_call'",
            library.display()
        ));
        assert_eq!(db.connect().text(&format!("SELECT canary_conformance('{case}')")), "passed");
    })
}

fn over_plain_connection(case: &str) -> Db {
    with_database(Engine::Postgres, |db| {
        db.connect_as("postgres").exec("DROP EXTENSION canary");
        let connection = db.plain_connection("app");
        Plain::invoke(&connection, Home::StateSchema, &canary_conformance::CALLS[0], &[case.into()]).unwrap();
        assert!(!connection.is_in_transaction(), "the call left a transaction open");
        let mut left = Vec::new();
        let mut keep = |row: &dyn Row| row.values().map(|values| left = values);
        connection.run(LEFT_IN_SESSION, &[], &mut keep).unwrap();
        assert_eq!(left, [0_i64.into(), 0_i64.into()], "the call left something in the session");
    })
}

macro_rules! tests_of_host {
    ($host:ident, $($case:ident)*) => {
        mod $host {
            $(#[test] fn $case() { super::$host(stringify!($case)); })*

            #[test]
            fn a_write_is_committed_when_the_call_ends() {
                let db = super::$host("a_write_keeps_what_it_wrote");
                assert_eq!(db.connect().text("SELECT count(*) FROM item"), "5");
            }
        }
    };
}

macro_rules! define_tests {
    (
        everywhere: [$($_a:ident::$everywhere:ident,)*],
        postgres: [$($_b:ident::$postgres:ident,)*],
        postgres_extension: [$($_c:ident::$extension:ident,)*],
    ) => {
        tests_of_host!(in_sqlite_extension, $($everywhere)*);
        tests_of_host!(in_postgres_extension, $($everywhere)* $($postgres)* $($extension)*);
        tests_of_host!(over_plain_connection, $($everywhere)* $($postgres)*);
    };
}
canary_conformance::with_cases!(define_tests);
