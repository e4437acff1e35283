//! On random schemas, rows and scripts, a migration agrees with running the script bare.
//!
//! `rows` tries single writes against awkward keys and types. `scripts` tries whole scripts, which
//! `generate` makes of the `forms`, in a `lab` that can return to any `state`. `releases` applies
//! those as they grow.

mod forms;
mod generate;
mod lab;
mod releases;
mod rows;
mod scripts;
mod state;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use canary_tests::setting;

/// The seeds from `CANARY_TEST_SEED` on: for `CANARY_TEST_SECONDS`, or else `count` of them.
fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let first = setting("CANARY_TEST_SEED").unwrap_or(0);
    let end = setting("CANARY_TEST_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    (first..).take_while(move |seed| match end {
        Some(end) => *seed == first || Instant::now() < end,
        None => *seed < first + count,
    })
}

/// How often each outcome has occurred.
#[derive(Default)]
struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    fn add(&mut self, outcome: &'static str) {
        *self.0.entry(outcome).or_default() += 1;
    }

    /// Prints the counts. Each floor is an outcome, and the least share of the cases that it must have.
    fn assert_floors(&self, title: &str, floors: &[(&str, f64)]) {
        let cases: u64 = self.0.values().sum();
        let mut report = format!("{title}: {cases} cases\n");
        for (outcome, count) in &self.0 {
            report += &format!("{count:>9}  {outcome}\n");
        }
        println!("{report}");
        for (outcome, floor) in floors {
            let share = self.0.get(outcome).copied().unwrap_or(0) as f64 / cases as f64;
            assert!(share >= *floor, "\"{outcome}\" is {share:.3} of the cases, and should be {floor}");
        }
    }
}

fn one<'a, T: ?Sized>(rng: &mut fastrand::Rng, choices: &[&'a T]) -> &'a T {
    choices[rng.usize(..choices.len())]
}
