//! Writes to enforced tables, against the same writes unguarded, and under a trigger as people write it by hand.

use canary_tests::Db;

use crate::measure::{median, verdict};
use crate::workloads::{Guard, LARGE, SMALL, Stage, WORKLOADS, Workload, in_turns};

const BULK: usize = 100_000;

/// For each kind of work, the ratios under canary's triggers and under the one by hand.
fn measure(db: &Db, workload: &Workload) -> [[f64; 2]; 4] {
    let sizes = [
        (Guard::None, SMALL),
        (Guard::Enforced, SMALL),
        (Guard::ByHand, SMALL),
        (Guard::Enforced, LARGE),
        (Guard::ByHand, LARGE),
    ];
    let mut stages = sizes.map(|(guard, rows)| Stage::new(db, workload, guard, rows));
    let (largest, _) = workload.keys[workload.keys.len() - 1];
    let unread = format!("UPDATE {largest} SET note = CAST($1 AS TEXT) WHERE id = $2");
    let small = in_turns(&mut stages, 21, |stage| stage.turn(workload.small));
    let unread = in_turns(&mut stages[..3], 21, |stage| stage.turn(&[&unread]));
    let bulk = in_turns(&mut stages[..3], 3, |stage| stage.load(workload.load, BULK));
    let against_unguarded = |times: &[f64]| [times[1] / times[0], times[2] / times[0]];
    [
        against_unguarded(&small),
        [small[3] / small[1], small[4] / small[2]],
        against_unguarded(&bulk),
        against_unguarded(&unread),
    ]
}

pub fn writes(db: &Db) {
    let measured = WORKLOADS.each_ref().map(|workload| measure(db, workload));
    let goals = db.pick([2.5, 1.5, 10.0, 1.2], [3.5, 1.5, 3.0, 1.5]);
    let works = [
        "a small transaction",
        "a million rows, against 10,000",
        "100,000 rows at once",
        "an UPDATE of an unread column",
    ];
    for (place, (work, goal)) in works.into_iter().zip(goals).enumerate() {
        let [ours, by_hand] = [0, 1].map(|side| measured.map(|ratios| ratios[place][side]));
        let worst = ours.into_iter().fold(0.0, f64::max);
        let middle = median(ours.into());
        println!(
            "  {work:<32} {middle:>5.2}x (by hand {:.2}x)   goal {goal}x: {}; each within half more: {}",
            median(by_hand.into()),
            verdict(middle <= goal),
            verdict(worst <= 1.5 * goal)
        );
        let each = WORKLOADS
            .iter()
            .zip(ours)
            .map(|(workload, ratio)| format!("{} {ratio:.2}", workload.invariant.id));
        println!("    {}", Vec::from_iter(each).join(", "));
    }

    let mut stage = Stage::new(db, &WORKLOADS[0], Guard::Enforced, SMALL);
    let under_one_key =
        "INSERT INTO entries (id, txn, amount) SELECT i, -(SELECT max(id) FROM entries), 0 FROM numbers";
    let [few, many] = [SMALL, BULK].map(|rows| stage.load(under_one_key, rows));
    println!(
        "  ten times the rows under one key {:>5.2}x   goal 15x: {}",
        many / few,
        verdict(many <= 15.0 * few)
    );
}
