//! The command as a whole process.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use canary_tests::{Conn, Db, Usage, Webhook, output, root};

use crate::measure::{bound, median, milliseconds, ratio, series};

pub fn start_up(db: &Db) {
    db.fleet();
    let once = |_| milliseconds(|| drop(db.canary(&["check", "B-01"]).gave(0, "1 pass")));
    let time = median((0..201).map(once).collect());
    if db.is_sqlite() {
        bound("canary check B-01", time, 15.0, "ms")
    } else {
        println!("  canary check B-01 takes {time:.1} ms")
    }
}

/// With a collector, and an alert to deliver every hundred cycles.
pub fn watch(db: &Db) {
    let mut conn = db.fleet();
    conn.exec(db.pick("PRAGMA busy_timeout = 5000", ""));
    conn.call("canary_define", &["T", "SELECT id FROM schedule_executions WHERE claude_session_id = 'bad'"]);
    let hook = Webhook::answering(&[]);
    let mut command =
        db.command(&["watch", "T", "--every=1ms", "--fact=containers=echo []", "--webhook", &hook.url]);
    let mut watch = command.stdout(Stdio::piped()).spawn().unwrap();
    let (pid, mut early) = (watch.id().to_string(), 0.0);
    for (cycle, _) in BufReader::new(watch.stdout.as_mut().unwrap()).lines().take(10_000).enumerate() {
        if cycle.is_multiple_of(100) {
            conn.exec(&format!(
                "UPDATE schedule_executions SET claude_session_id = '{}'",
                ["bad", "good"][cycle / 100 % 2]
            ));
        }
        if cycle == 1000 {
            early = Usage::of(&pid).peak_mb;
        }
    }
    let late = Usage::of(&pid).peak_mb;
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert!(hook.taken().len() > 90);
    bound("peak memory over 10,000 cycles", late, 30.0, "MB");
    bound("of which after the first 1,000", late - early, 1.0, "MB");
}

pub fn tenants(db: &Db) {
    if !db.is_sqlite() {
        return println!("  (SQLite only)");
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
