//! Kills, cancels and failed writes under load, and what must be true afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use canary_tests::{Cluster, Conn, Db, Ran, eventually};
use fastrand::Rng;

use crate::worker::SCHEMA;

/// It ignores SIGXFSZ, so that a write past the limit on file size fails as one on a full disk does.
fn start(db: &Db, seed: u64, lines: Sender<String>) -> Child {
    let mut command = Command::new("sh");
    command.args(["-c", r#"trap "" XFSZ; exec "$@""#, "sh"]).arg(std::env::current_exe().unwrap());
    let mut child =
        command.args(["worker", &db.dsn(), &seed.to_string()]).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    std::thread::spawn(move || {
        let mut line = String::new();
        while stdout.read_line(&mut line).is_ok() && line.pop() == Some('\n') {
            let _ = lines.send(std::mem::take(&mut line));
        }
    });
    child
}

fn admin(db: &Db) -> Option<postgres::Client> {
    db.cluster().config(&db.name, "postgres").connect(postgres::NoTls).ok()
}

/// The backends of our workers, in our own cluster. None while it recovers.
fn backends(db: &Db) -> Vec<String> {
    let rows = admin(db).and_then(|mut admin| {
        admin.query("SELECT pid::text FROM pg_stat_activity WHERE usename = 'app'", &[]).ok()
    });
    rows.unwrap_or_default().iter().map(|row| row.get(0)).collect()
}

/// The process may have ended meanwhile.
fn on_process(db: &Db, script: &str, pid: &str) {
    let mut shell =
        if db.is_sqlite() { Command::new("sh") } else { Cluster::command_in(&db.cluster().dir, "sh") };
    Ran::of(shell.args(["-c", script, "sh", pid]));
}

pub fn soak(db: &Db, seconds: u64, seed: u64) {
    db.with(SCHEMA);
    let ((sender, lines), mut random, mut counts) = (mpsc::channel(), Rng::with_seed(seed), BTreeMap::new());
    let mut workers = [(); 3].map(|()| start(db, random.u64(..), sender.clone()));
    let (end, mut heard) = (Instant::now() + Duration::from_secs(seconds), Vec::new());
    // On a slow machine it goes on until there has been enough to judge by.
    let is_enough = |heard: &[String], counts: &BTreeMap<_, u32>| {
        counts.len() >= db.pick(2, 4) && heard.iter().filter(|line| line.starts_with("alert ")).count() >= 5
    };
    while Instant::now() < end || (!is_enough(&heard, &counts) && end.elapsed() < Duration::from_secs(120)) {
        std::thread::sleep(Duration::from_millis(random.u64(50..400)));
        heard.extend(lines.try_iter());
        let worker = &mut workers[random.usize(..3)];
        let victim = if db.is_sqlite() { Some(worker.id().to_string()) } else { random.choice(backends(db)) };
        let Some(victim) = victim else { continue };
        let (fault, script) = match random.u8(..12) {
            0 => (
                "failed writes",
                "prlimit --pid $1 --fsize=0: && sleep 0.2 && prlimit --pid $1 --fsize=unlimited:",
            ),
            1 if !db.is_sqlite() => ("server kills", "kill -9 $1"),
            2..8 if !db.is_sqlite() => ("cancels", "kill -INT $1"),
            _ => {
                worker
                    .kill()
                    .and_then(|()| worker.wait())
                    .map(|status| assert_eq!(status.code(), None, "{heard:?}"))
                    .unwrap();
                *worker = start(db, random.u64(..), sender.clone());
                ("client kills", "")
            }
        };
        on_process(db, script, &victim);
        *counts.entry(fault).or_default() += 1;
    }
    workers.iter_mut().for_each(|worker| worker.kill().and_then(|()| worker.wait()).map(drop).unwrap());
    drop(sender);
    heard.extend(lines);
    assert!(is_enough(&heard, &counts), "{counts:?}");
    if !db.is_sqlite() {
        // It may be recovering, or about to. A crash of our own makes that certain.
        eventually("the server is up", || admin(db).is_some());
        db.cluster().stop("immediate");
        db.cluster().resume();
        assert!(
            !db.cluster().log().contains("signal 11")
                && !db.cluster().log().contains("internal error in canary")
        );
    }
    let mut conn = db.connect();
    let (migrations, alerts) = (whole_migrations(db, &mut conn), exact_alerts(&mut conn, &heard));
    true_verdicts(db, &mut conn, &heard);
    let count = |start: &str| heard.iter().filter(|line| line.starts_with(start)).count();
    println!("  faults: {counts:?}; errors seen: {}", count("error"));
    println!(
        "  {} verdicts, {} recorded cycles, {alerts} alerts, {migrations} migrations: all sound",
        count("verdict"),
        count("cycle true")
    );
}

fn true_verdicts(db: &Db, conn: &mut Conn, heard: &[String]) {
    let is_false = |line: &&String| {
        ["verdict SUM fail", "verdict STUCK pass", "panic"].iter().any(|start| line.starts_with(start))
            || line.contains("internal")
    };
    assert_eq!(heard.iter().find(is_false), None);
    assert_eq!([conn.outcome("SUM"), conn.outcome("STUCK")], ["pass null", "fail null"]);
    if db.is_sqlite() {
        return assert_eq!(conn.text("PRAGMA integrity_check"), "ok");
    }
    db.cluster().run("pg_amcheck", &["--install-missing", "--heapallindexed", &db.name]);
}

fn whole_migrations(db: &Db, conn: &mut Conn) -> usize {
    let done: usize = conn.text("SELECT next FROM migration").parse().unwrap();
    let tables = db.pick(
        "(SELECT name FROM sqlite_master WHERE type = 'table')",
        "(SELECT tablename AS name FROM pg_tables)",
    );
    let count = format!("SELECT count(*) FROM {tables} t WHERE name LIKE 'm%_first' OR name LIKE 'm%_last'");
    assert_eq!(conn.text(&count), (2 * done).to_string());
    (0..done).for_each(|number| assert_eq!(conn.text(&format!("SELECT note FROM m{number}_first")), "done"));
    done
}

/// Every alert that a worker was told of is in the outbox, and the outbox is what history calls for.
fn exact_alerts(conn: &mut Conn, heard: &[String]) -> usize {
    let outbox = conn.rows("SELECT id, check_id, kind, delivered_at FROM canary_alerts");
    assert!(outbox.iter().map(|alert| alert[0].parse::<usize>().unwrap()).eq(1..=outbox.len()));
    let mut once = BTreeSet::new();
    for line in heard {
        let words: Vec<_> = line.split(' ').collect();
        let stored = || &outbox[words[1].parse::<usize>().unwrap() - 1];
        match words[0] {
            "alert" => assert_eq!(stored()[..3], words[1..], "{line}"),
            "delivered" => assert_ne!(stored()[3], "NULL", "{line}"),
            _ => continue,
        }
        assert!(once.insert(line), "heard twice: {line}");
    }
    for id in ["FLAG", "STUCK", "SUM"] {
        let mut runs = conn
            .rows(&format!(
                "SELECT status FROM canary_history WHERE id = '{id}' AND status IN ('pass', 'fail')"
            ))
            .concat();
        runs.dedup();
        let due = runs
            .iter()
            .skip_while(|status| *status == "pass")
            .map(|status| if status == "pass" { "resolved" } else { "fired" });
        assert!(
            due.eq(outbox.iter().filter(|alert| alert[1] == id).map(|alert| &alert[2])),
            "{id}: {runs:?} {outbox:?}"
        );
    }
    outbox.len()
}
