//! Writers, late commits and two cycles at once, under one fault after another. A tracked check must always
//! agree with its twin. Each late write violates a key that nothing else touches, so a lost note would show.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use canary_tests::invariants::{
    CREDIT, LEDGER, assert_same_as_twin, judge_twins, random_write, track, writer,
};
use canary_tests::{Cluster, Conn, Db, Engine, Failure, Json};
use fastrand::Rng;

const ROUND: Duration = Duration::from_millis(400);
const FAULTS: [&str; 6] = ["none", "kills", "crash", "truncation", "overflow", "restore"];
const IDS: [&str; 2] = ["ledger", "credit"];

/// Repeats `work` for one round, and returns what it gave. It may fail while the server is down.
fn repeat<T>(db: &Db, mut conn: Conn, mut work: impl FnMut(&mut Conn) -> Result<T, Failure>) -> Vec<T> {
    let _ = conn.try_rows(db.pick("PRAGMA busy_timeout = 2000", "SET lock_timeout = 2000"));
    let start = Instant::now();
    let mut results = Vec::new();
    while results.is_empty() || start.elapsed() < ROUND {
        match work(&mut conn) {
            Ok(result) => results.push(result),
            Err(_) if start.elapsed() > ROUND => break,
            Err(_) => drop(conn.try_rows("ROLLBACK")),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    results
}

fn violate_new_key(rng: &mut Rng) -> String {
    format!("INSERT INTO entries (id, txn, amount) VALUES ({0}, {0}, 1)", rng.i32(10..))
}

fn compared(verdicts: &[Json]) -> Vec<Json> {
    let judged = IDS.iter().filter(|id| {
        let own = |verdict: &&Json| verdict["id"].as_str().unwrap().starts_with(**id);
        verdicts.iter().filter(own).filter(|verdict| verdict["status"] != "error").count() == 2
    });
    judged.map(|id| assert_same_as_twin(verdicts, id)).collect()
}

fn audit(conn: &mut Conn) -> Result<Vec<Json>, Failure> {
    Ok(compared(&[judge_twins(conn, IDS[0])?, judge_twins(conn, IDS[1])?].concat()))
}

fn restore_and_audit(db: &Db) {
    let restored = db.empty_sibling();
    db.dump_into(&restored);
    let mut conn = restored.connect();
    assert_eq!(audit(&mut conn).unwrap().len(), 2);
    conn.call("canary_run", &[]);
    assert_eq!(audit(&mut conn).unwrap().len(), 2);
}

fn cause(fault: &str, db: &Db, rng: &mut Rng) {
    match fault {
        "kills" => {
            let mut cycle = db.command(&["run"]);
            let mut write = db.shell(&format!("BEGIN; {}; COMMIT", violate_new_key(rng)));
            for command in [&mut cycle, &mut write] {
                let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                std::thread::sleep(Duration::from_millis(rng.u64(..60)));
                child.kill().and_then(|()| child.wait()).unwrap();
            }
        }
        "crash" if !db.is_sqlite() => {
            db.cluster().stop("immediate");
            db.cluster().resume();
        }
        "truncation" => {
            drop(writer(db).try_rows(db.pick("DELETE FROM lines", "SET lock_timeout = 500; TRUNCATE lines")))
        }
        "overflow" if !db.is_sqlite() => {
            writer(db).exec("SELECT setval(oid, 100000) FROM pg_class WHERE relname LIKE '%canary%count'");
        }
        "restore" => restore_and_audit(db),
        _ => {}
    }
}

/// Returns the tracked verdicts that it saw.
fn round(db: &Db, fault: &str, rng: &mut Rng) -> Vec<Json> {
    let mut verdicts = std::thread::scope(|scope| {
        let (conn, mut random) = (writer(db), rng.fork());
        scope.spawn(move || {
            repeat(db, conn, |conn| conn.try_rows(&random_write(db, CREDIT.tables, &mut random)))
        });
        for _ in 0..db.pick(1, 3) {
            let (conn, mut random) = (writer(db), rng.fork());
            scope.spawn(move || {
                repeat(db, conn, |conn| {
                    conn.try_rows(&format!("BEGIN; {}", violate_new_key(&mut random)))?;
                    std::thread::sleep(Duration::from_millis(random.u64(..db.pick(20, 200))));
                    conn.try_rows("COMMIT")
                })
            });
        }
        let cycle =
            |conn: &mut Conn| Ok(compared(conn.try_call("canary_run", &[])?["checks"].as_array().unwrap()));
        let judges = [cycle, cycle, audit].map(|judge| {
            let conn = db.connect();
            scope.spawn(move || repeat(db, conn, judge).concat())
        });
        std::thread::sleep(ROUND.mul_f64(rng.f64()));
        cause(fault, db, rng);
        judges.map(|judge| judge.join().unwrap()).concat()
    });
    let mut conn = db.connect();
    let at_rest = audit(&mut conn).unwrap();
    assert_eq!(at_rest.len(), 2);
    verdicts.extend(at_rest);
    conn.exec("DELETE FROM entries");
    verdicts
}

pub fn faults(seconds: u64, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    // A cluster of its own, since it is crashed.
    let cluster = Cluster::start("");
    for db in [Db::new(Engine::Sqlite), Db::create(&cluster), Db::create_plain(&cluster)] {
        let mut conn = db.with(&format!("{}; {}", LEDGER.schema, CREDIT.schema));
        for invariant in [&LEDGER, &CREDIT] {
            track(&mut conn, invariant.check()).unwrap();
        }
        let mut seen: BTreeMap<String, usize> = BTreeMap::new();
        let start = Instant::now();
        let mut rounds = 0;
        while rounds < FAULTS.len() || start.elapsed() < Duration::from_secs(seconds) / 3 {
            for verdict in round(&db, FAULTS[rounds % FAULTS.len()], &mut rng) {
                *seen.entry(verdict["why_full"].as_str().unwrap_or("incremental").into()).or_default() += 1;
            }
            rounds += 1;
        }
        println!("tracking, {:?}: every verdict agreed in {rounds} rounds: {seen:?}", db.engine);
        assert!(seen.contains_key("incremental"));
    }
}
