//! A script that grows: each of its prefixes is a release, applied with `unprobed: once` on the last.
//! It ends as that prefix does bare, or is refused with nothing changed.

use canary_tests::{Db, json, on_every_engine};

use super::generate::Generator;
use super::lab::{Lab, Statement, text_of};
use super::state::State;
use super::{Tally, seeds};

on_every_engine!(each_release_of_a_growing_script_ends_as_it_does_bare);

const REACHED: &str = "ended as the bare script";
const REFUSED: &str = "refused";

fn each_release_of_a_growing_script_ends_as_it_does_bare(db: &Db) {
    let mut lab = Lab::new(db);
    let mut tally = Tally::default();
    let mut failed_seeds = Vec::new();
    for seed in seeds(db.pick(150, 30)) {
        let mut generator = Generator::new(db, seed);
        let base = generator.base();
        lab.set_base(&base);
        let script = generator.script(&mut lab);
        lab.restore(&[]);
        let mut states = Vec::new();
        for statement in script.chunks(1) {
            lab.run(statement).unwrap();
            states.push(lab.state());
        }
        // A database may also miss some releases.
        for stride in [1, 3] {
            if let Err(broken) = grow(&mut lab, &script, &states, stride, &mut tally) {
                println!("-- {:?}, CANARY_TEST_SEED={seed}, by {stride}\n{base};\n{broken}", db.engine);
                failed_seeds.push(seed);
                break;
            }
        }
    }
    assert!(failed_seeds.is_empty(), "these seeds fail, and their cases are above: {failed_seeds:?}");
    tally.assert_floors(&format!("Releases on {:?}", db.engine), &[(REACHED, 0.95)]);
}

/// `states` has the bare script's after each statement.
fn grow(
    lab: &mut Lab,
    script: &[Statement],
    states: &[State],
    stride: usize,
    tally: &mut Tally,
) -> Result<(), String> {
    lab.restore(&[]);
    let options = json!({ "unprobed": "once" });
    for length in (1..=script.len()).filter(|length| length % stride == 0 || *length == script.len()) {
        let release = text_of(&script[..length]);
        let before = lab.state();
        let result = lab.apply_with(&release, options.clone());
        let expected = if result.is_ok() { &states[length - 1] } else { &before };
        let after = lab.state();
        if after != *expected {
            return Err(format!(
                "{release}gives {result:?}, and leaves\n{}",
                after.difference_from(expected)
            ));
        }
        match result {
            Ok(_) => match lab.apply_with(&release, options.clone()) {
                Ok(status) if status == "up_to_date" => tally.add(REACHED),
                second => return Err(format!("{release}gives {second:?} at the second start")),
            },
            Err(failure) if failure.message.contains("internal") => {
                return Err(format!("{release}{failure}"));
            }
            Err(failure) => {
                println!("-- Refused: {failure}\n{release}");
                tally.add(REFUSED);
            }
        }
    }
    Ok(())
}
