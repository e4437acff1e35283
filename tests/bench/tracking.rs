//! Tracked checks against their full queries, and writes to their tables against the same untracked.

use canary_tests::{Conn, Db, Engine, Json};

use crate::measure::{median, milliseconds, verdict};
use crate::workloads::{Guard, LARGE, SMALL, Stage, WORKLOADS, Workload, in_turns};

const PAST_THE_CAP: usize = 150_000;

/// In milliseconds.
#[derive(Clone, Copy)]
struct Times {
    check: f64,
    check_in_ten_million: f64,
    cycle: f64,
    full_query: f64,
    /// This and the rest are multiples of the same untracked.
    write: f64,
    write_past_cap: f64,
    bulk: f64,
}

fn assert_incremental(verdict: &Json) {
    assert_eq!(verdict["evaluation"], "incremental", "{verdict}");
    assert_eq!(verdict["status"], "pass", "{verdict}");
}

/// Each is the first after ten new transactions, so nothing that it reads of their slices is in its own cache.
fn check(stage: &mut Stage, conn: &mut Conn, workload: &Workload) -> f64 {
    let mut once = || {
        conn.call("canary_run", &[]);
        stage.transactions(workload.small, 10);
        milliseconds(|| assert_incremental(&conn.check(workload.invariant.id)))
    };
    median((0..31).map(|_| once()).collect())
}

fn cycle(stage: &mut Stage, conn: &mut Conn, workload: &Workload) -> f64 {
    let mut once = || {
        stage.transactions(workload.small, 1000);
        milliseconds(|| assert_incremental(&conn.call("canary_run", &[])["checks"][0]))
    };
    median((0..5).map(|_| once()).collect())
}

fn measure(db: &Db, workload: &Workload) -> Times {
    let guards = [Guard::None, Guard::Tracked, Guard::None, Guard::Tracked];
    let mut stages = guards.map(|guard| Stage::new(db, workload, guard, SMALL));
    for stage in &mut stages[2..] {
        stage.load(workload.load, PAST_THE_CAP);
    }
    let writes = in_turns(&mut stages, 21, |stage| stage.turn(workload.small));

    let bulk = in_turns(&mut stages[..2], 3, |stage| stage.load(workload.load, 2 * SMALL));

    let mut stage = Stage::new(db, workload, Guard::Tracked, LARGE);
    let mut conn = stage.db.connect();
    let full_query = median((0..3).map(|_| milliseconds(|| conn.exec(workload.invariant.query))).collect());
    let in_a_million = check(&mut stage, &mut conn, workload);
    let cycle = cycle(&mut stage, &mut conn, workload);

    conn.call("canary_suspend", &["a load"]);
    stage.load(workload.load, 9 * LARGE);
    conn.exec(db.pick("PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM ANALYZE"));
    conn.call("canary_resume", &[]);
    let check_in_ten_million = check(&mut stage, &mut conn, workload);
    stage.discard(conn);
    Times {
        check: in_a_million,
        check_in_ten_million,
        cycle,
        full_query,
        write: writes[1] / writes[0],
        write_past_cap: writes[3] / writes[2],
        bulk: bulk[1] / bulk[0],
    }
}

enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

fn print(what: &str, measured: &[Times], figure: fn(&Times) -> f64, goal: Goal) {
    let middle = median(measured.iter().map(figure).collect());
    let (bound, is_met) = match goal {
        Goal::AtMost(most) => (format!("at most {most}"), middle <= most),
        Goal::AtLeast(least) => (format!("at least {least}"), middle >= least),
    };
    println!("  {what:<52} {middle:>7.2}   goal {bound}: {}", verdict(is_met));
    let each = WORKLOADS
        .iter()
        .zip(measured)
        .map(|(own, times)| format!("{} {:.2}", own.invariant.id, figure(times)));
    println!("    {}", Vec::from_iter(each).join(", "));
}

pub fn checks_and_writes(db: &Db) {
    let all = WORKLOADS.each_ref().map(|workload| measure(db, workload));
    let (most_ms, most_for_write) = db.pick((1.0, 1.4), (3.0, 1.6));
    print("a check after ten writes, in a million rows (ms)", &all, |own| own.check, Goal::AtMost(most_ms));
    print("the same in ten million (ms)", &all, |own| own.check_in_ten_million, Goal::AtMost(most_ms));
    print("the full query, against that check", &all, |own| own.full_query / own.check, Goal::AtLeast(100.0));
    print(
        "the full query, against a cycle after 1,000 writes",
        &all,
        |own| own.full_query / own.cycle,
        Goal::AtLeast(10.0),
    );
    print("a small write, against untracked", &all, |own| own.write, Goal::AtMost(most_for_write));
    print("the same past the cap", &all, |own| own.write_past_cap, Goal::AtMost(most_for_write));

    println!(
        "  20,000 rows at once, against untracked {:.2}",
        median(all.iter().map(|own| own.bulk).collect())
    );
    if !db.is_sqlite() {
        let mut stage = Stage::new(&Db::new(Engine::Plain), &WORKLOADS[0], Guard::Tracked, LARGE);
        let mut conn = stage.db.connect();
        println!(
            "  the ledger's check without the extension {:.2} ms",
            check(&mut stage, &mut conn, &WORKLOADS[0])
        );
    }
}
