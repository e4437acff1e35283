//! Memory and descriptors stay flat, however long the host lives.

use std::process::Command;

use canary_tests::{Db, Engine, TOUR, Usage};

/// Runs `round` this many times, and compares the end with the state after the first fifth.
fn stays_flat(what: &str, process: &str, rounds: u64, mut round: impl FnMut(u64)) {
    (0..rounds / 5).for_each(&mut round);
    let before = Usage::of(process);
    (rounds / 5..rounds).for_each(round);
    let after = Usage::of(process);
    let (memory, descriptors) =
        (after.private_mb - before.private_mb, after.descriptors as i64 - before.descriptors as i64);
    println!("  {rounds} {what}: {memory:+.2} MB, {descriptors:+} descriptors");
    assert!(memory < 2.0 && descriptors <= 0, "{before:?} {after:?}");
}

pub fn calls(db: &Db, calls: u64) {
    let mut conn = db.connect();
    conn.exec(db.pick("PRAGMA synchronous = OFF; PRAGMA cache_size = 50", "SET client_min_messages = error"));
    conn.exec(
        "DROP TABLE ballast; UPDATE flag SET up = 1; SELECT canary_configure('{\"history_limit\": 5}')",
    );
    let process = conn.process();
    stays_flat("calls on one connection", &process, calls, |number| {
        let (sql, succeeds) = match number % 50 {
            0 => ("SELECT canary_run()", true),
            1 => ("SELECT canary_check('nope')", false),
            2 => ("SELECT canary_assert('FLAG')", false),
            3 => ("SELECT * FROM canary_findings('FLAG')", true),
            4 => ("SELECT canary_check('STUCK')", true),
            5 => (r#"SELECT canary_check('B-01', '{"facts": {"queued_counts": [{"count": 1}]}}')"#, true),
            6..12 => ("SELECT migrate_if_needed('UPDATE flag SET up = 1', '{\"apply\": true}')", true),
            _ => ("SELECT canary_check('SUM')", true),
        };
        assert_eq!(conn.try_rows(sql).is_ok(), succeeds, "{sql}");
    });
}

pub fn loads(rounds: u64) {
    let db = Db::new(Engine::Sqlite);
    db.fleet();
    stays_flat("rounds of load, check and close", "self", rounds, |_| {
        assert_eq!(db.connect().outcome("B-01"), "pass null")
    });
}

pub fn valgrind() {
    let db = Db::new(Engine::Sqlite);
    let errors = "SELECT canary_check('%s'); SELECT * FROM canary_findings('B-01');\nSELECT * FROM canary_attest('{');";
    db.write(
        "tour.sql",
        format!("{TOUR}SELECT canary_journal_mode('delete');\n.bail off\n{errors}\nSELECT 'toured';\n"),
    );
    let (shell, mut valgrind) = (db.shell(".read tour.sql"), Command::new("valgrind"));
    valgrind.args(["--leak-check=full", "--errors-for-leak-kinds=definite,indirect", "--log-file=log"]);
    let ran = canary_tests::Ran::of(
        valgrind.arg(shell.get_program()).args(shell.get_args()).current_dir(db.beside("")),
    );
    let log = std::fs::read_to_string(db.beside("log")).unwrap();
    assert!(ran.out.ends_with("toured\n") && log.contains("ERROR SUMMARY: 0 errors"), "{} {log}", ran.err);
    println!("  valgrind: no errors and no lost memory");
}
