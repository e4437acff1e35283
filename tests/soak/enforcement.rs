//! Random writers at every isolation level, an install among them, and an auditor who must never see a violation.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use canary_tests::invariants::{Invariant, SIX, enforce, random_write, writer};
use canary_tests::{Db, Engine, eventually};
use fastrand::Rng;

const WRITERS: u64 = 6;
const LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];
/// A refusal, a duplicate, a lost race, a lock that was held too long, and TRUNCATE under an old snapshot.
const EXPECTED: [&str; 6] = ["23514", "23505", "40001", "40P01", "55P03", "0A000"];

/// Returns how each transaction ended.
fn write_until(is_over: &AtomicBool, db: &Db, invariant: &Invariant, mut rng: Rng) -> Vec<String> {
    let mut writer = writer(db);
    // The writers take their own rows' locks in any order, and would wait a second to hear of a deadlock.
    writer.exec("SET lock_timeout = 30");
    let mut ends = Vec::new();
    while !is_over.load(Ordering::Relaxed) {
        let level = LEVELS[rng.usize(..LEVELS.len())];
        let write = random_write(db, invariant.tables, &mut rng);
        let repair = if rng.u8(..4) > 0 { invariant.repair } else { "" };
        let written = writer.try_rows(&format!("BEGIN ISOLATION LEVEL {level}; {write}; {repair}"));
        std::thread::sleep(Duration::from_micros(rng.u64(..1000)));
        ends.push(
            written
                .and_then(|_| writer.try_rows("COMMIT"))
                .map_or_else(|failure| failure.code, |_| "committed".into()),
        );
        writer.exec("ROLLBACK");
    }
    ends
}

/// Ends the writers even if the auditor panics.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub fn races(seconds: u64, seed: u64) {
    let mut ends: BTreeMap<String, usize> = BTreeMap::new();
    let mut audits = 0;
    for invariant in SIX {
        let db = Db::new(Engine::Postgres);
        let mut auditor = db.with(invariant.schema);
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let (db, is_over) = (&db, &is_over);
            let ending = Ending(is_over);
            let spawn = |number| {
                scope.spawn(move || {
                    write_until(is_over, db, invariant, Rng::with_seed(seed * WRITERS + number))
                })
            };
            let writers: Vec<_> = (0..WRITERS).map(spawn).collect();
            eventually("an install finds no violation", || enforce(&mut auditor, invariant.check()).is_ok());
            let start = Instant::now();
            while start.elapsed() < Duration::from_secs(seconds) / SIX.len() as u32 {
                match auditor.try_rows(invariant.query) {
                    Ok(violations) => {
                        assert!(violations.is_empty(), "{}: {violations:?} was committed", invariant.id)
                    }
                    Err(failure) => assert_eq!(failure.code, "40P01", "{failure}"),
                }
                audits += 1;
            }
            drop(ending);
            for end in writers.into_iter().flat_map(|writer| writer.join().unwrap()) {
                *ends.entry(end).or_default() += 1;
            }
        });
        assert_eq!(auditor.outcome(invariant.id), "pass null");
    }
    println!("enforcement: no violation in {audits} audits; transactions ended as {ends:?}");
    assert!(ends.keys().all(|end| end == "committed" || EXPECTED.contains(&end.as_str())));
    assert!(["committed", "23514", "40001"].iter().all(|end| ends.contains_key(*end)));
}
