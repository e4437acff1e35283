//! Accepted keys, and many databases.

use std::process::Command;

use canary_tests::{Conn, Db, output, root};

use crate::measure::{bound, median, milliseconds, race, ratio, series};

/// The keys come in order from one table, and in no order from the other.
pub fn accepted(db: &Db) {
    let mut conn = db.with(db.pick("", "SET client_min_messages = error"));
    for (table, key) in [("ordered", "value"), ("scattered", "value * 7919 % 100003")] {
        conn.exec(&format!(
            "CREATE TABLE {table} AS SELECT {key} AS id, value AS n FROM {}",
            series(db, 100_000)
        ));
        for id in ["bare", "known"] {
            conn.call("canary_define", &[id, &format!("SELECT id, n FROM {table} WHERE n > 0")]);
        }
        assert_eq!(conn.call("canary_accept", &["known", "old"])["keys"], 100_000);
        let [known, bare] = race(&mut conn, ["SELECT canary_check('known')", "SELECT canary_check('bare')"]);
        ratio(&format!("100,000 accepted keys, {table}"), known, bare, 1.5, 0.0);
    }
}

pub fn tenants(db: &Db) {
    if !db.is_sqlite() {
        return println!("  it is measured on SQLite files");
    }
    let mut first = Conn::sqlite(db.beside("t0.db").to_str().unwrap(), Default::default());
    first.exec(&format!("CREATE TABLE item AS SELECT value AS id, value AS total FROM {}", series(db, 100)));
    for floor in 0..3 {
        first.call(
            "canary_define",
            &[&format!("C{floor}"), &format!("SELECT id FROM item WHERE total < {floor} - 2")],
        );
    }
    for number in 1..1000 {
        std::fs::copy(db.beside("t0.db"), db.beside(&format!("t{number}.db"))).unwrap();
    }
    let canary = root().join("dist/canary").display().to_string();
    let shell = |script: &str| output(Command::new("sh").args(["-ec", script]).current_dir(db.beside("")));
    let each = format!("{canary} check --each-db 't*.db'");
    let time = |script: &str| median((0..3).map(|_| milliseconds(|| drop(shell(script)))).collect());
    ratio(
        "1,000 files, against a shell loop",
        time(&each),
        time(&format!("for f in t*.db; do {canary} check --db $f; done")),
        0.2,
        0.0,
    );

    let peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); \
                print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)";
    bound("peak memory", shell(&format!("python3 -c '{peak}' {each}")).parse().unwrap(), 100.0, "MB");
}
