//! What a check costs beyond its own SQL.

use std::process::Command;

use canary_tests::{Db, sqlite_library};

use crate::measure::{bound, extra_memory, median, milliseconds, race, ratio, series};

pub fn load(db: &Db) {
    if !db.is_sqlite() {
        return println!("  (SQLite only)");
    }
    let shell = |command: &str| {
        milliseconds(|| {
            assert!(Command::new("sqlite3").args([":memory:", command]).status().unwrap().success())
        })
    };
    let load = format!(".load {}", sqlite_library().display());
    let (with, without): (Vec<_>, Vec<_>) = (0..201).map(|_| (shell(&load), shell(".timeout 0"))).unzip();
    bound("first load in a process", median(with) - median(without), 1.0, "ms");
    bound(
        "opening a further connection, with the load",
        median((0..201).map(|_| milliseconds(|| drop(db.connect()))).collect()),
        1.0,
        "ms",
    );
}

fn items(db: &Db) -> canary_tests::Conn {
    let mut conn = db.with(&format!(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, total INTEGER);
         INSERT INTO item SELECT value, 'item ' || value, value % 1000 FROM {}",
        series(db, 1_000_000)
    ));
    conn.exec(db.pick("ANALYZE", "VACUUM ANALYZE item"));
    conn
}

pub fn overhead(db: &Db) {
    let mut conn = items(db);
    for (what, sql) in [
        ("one row by key", "SELECT id FROM item WHERE id = 7 AND total < 0"),
        ("a scan of a million rows", "SELECT id FROM item WHERE total < 0 OR name LIKE '%x%'"),
    ] {
        conn.call("canary_define", &["T", sql]);
        assert_eq!(conn.outcome("T"), "pass null");
        let [ours, bare] = race(&mut conn, ["SELECT canary_check('T')", sql]);
        ratio(what, ours, bare, 1.05, db.pick(0.1, 0.3));
    }
}

pub fn violations(db: &Db) {
    let mut conn = items(db);
    let sql = "SELECT name, id, total FROM item";
    conn.call("canary_define", &["T", sql]);
    // The table goes into the cache first, so that it is not counted.
    conn.exec(db.pick("", "SET max_parallel_workers_per_gather = 0"));
    conn.exec("SELECT sum(total) FROM item");
    bound(
        "a million violations, extra memory",
        extra_memory(db, &mut conn, "SELECT canary_check('T')"),
        50.0,
        "MB",
    );
    assert_eq!(conn.check("T")["violations"], 1_000_000);
    let [ours, bare] = race(&mut conn, ["SELECT canary_check('T')", sql]);
    ratio("a million violations, against a client fetching them", ours, bare, 1.05, db.pick(0.1, 0.3));
}
