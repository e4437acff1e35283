//! Judges each guess on the whole of its tables, as the very text that is handed out, and within a
//! bounded time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::guess::Guess;
use super::starter::{HEAD, MOST_EXCEPTIONS_SHOWN};
use crate::base::limits::CHECKS;
use crate::base::{Kind, Result};
use crate::checks::{Batch, CommonOptions, LiveInputs, Purpose, valid_pack};
use crate::model::pack::fold;
use crate::model::verdict::{Status, Verdict};
use crate::store::{Entry, Store};

const MOST_TIME_FOR_ONE: Duration = Duration::from_secs(10);
const LEAST_TIME_FOR_ONE: Duration = Duration::from_secs(1);
/// All the guesses about tables that are larger than their samples share this.
const TIME_FOR_LARGE_TABLES: Duration = Duration::from_secs(60);

/// Why a guess is worth writing down.
pub enum Finding {
    Holds,
    NearlyHolds(Box<Verdict>),
    TooSlow,
}

/// The guesses with one id.
#[derive(Default)]
struct Alternatives<'a> {
    /// The likeliest first.
    guesses: Vec<&'a Guess>,
    best: Option<(&'a Guess, Finding)>,
}

/// For each id in order, the first guess that holds, or else the one with the fewest exceptions.
pub fn judge<'a>(store: &Store, guesses: &'a [Guess]) -> Result<Vec<(&'a Guess, Finding)>> {
    let mut subjects = by_id(guesses);
    let mut time_left = TIME_FOR_LARGE_TABLES;
    for round in 0.. {
        // By large table, the subjects that have another guess to try. Those with none come first.
        let mut batches: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
        for (position, subject) in subjects.iter().enumerate() {
            if let Some(guess) = subject.guesses.get(round)
                && !matches!(subject.best, Some((_, Finding::Holds)))
            {
                batches.entry(guess.large_table.as_deref()).or_default().push(position);
            }
        }
        if batches.is_empty() {
            break;
        }
        for (large_table, positions) in batches {
            let batch: Vec<_> = positions.iter().map(|&position| subjects[position].guesses[round]).collect();
            let findings = match large_table {
                None => judge_together(store, &batch, MOST_TIME_FOR_ONE)?,
                Some(_) => judge_large(store, &batch, &mut time_left)?,
            };
            for ((position, guess), finding) in positions.into_iter().zip(batch).zip(findings) {
                if let Some(finding) = finding {
                    subjects[position].consider(guess, finding);
                }
            }
        }
    }
    Ok(subjects.into_iter().filter_map(|subject| subject.best).collect())
}

fn by_id(guesses: &[Guess]) -> Vec<Alternatives<'_>> {
    let mut subjects = Vec::new();
    let mut positions = BTreeMap::new();
    for guess in guesses {
        let position = *positions.entry(fold(&guess.id)).or_insert(subjects.len());
        if position == subjects.len() && position < CHECKS.max {
            subjects.push(Alternatives::default());
        }
        if let Some(subject) = subjects.get_mut(position) {
            subject.guesses.push(guess);
        }
    }
    subjects
}

impl<'a> Alternatives<'a> {
    fn consider(&mut self, guess: &'a Guess, finding: Finding) {
        let distance = |finding: &Finding| match finding {
            Finding::Holds => 0,
            Finding::NearlyHolds(verdict) => verdict.violations,
            Finding::TooSlow => u64::MAX,
        };
        if guess.is_hunch && matches!(finding, Finding::TooSlow) {
            return;
        }
        if self.best.as_ref().is_none_or(|(_, best)| distance(&finding) < distance(best)) {
            self.best = Some((guess, finding));
        }
    }
}

fn judge_large(store: &Store, guesses: &[&Guess], time_left: &mut Duration) -> Result<Vec<Option<Finding>>> {
    if time_left.is_zero() {
        return Ok(guesses.iter().map(|_| Some(Finding::TooSlow)).collect());
    }
    // If the scan that they share runs out of time, each is still tried alone.
    let share = *time_left / (guesses.len() as u32 + 1);
    let start = Instant::now();
    let findings = judge_together(store, guesses, share.clamp(LEAST_TIME_FOR_ONE, MOST_TIME_FOR_ONE));
    *time_left = time_left.saturating_sub(start.elapsed());
    findings
}

/// One for each guess: `None` if it is wrong, or could not be installed, as when its id is too long.
fn judge_together(store: &Store, guesses: &[&Guess], timeout: Duration) -> Result<Vec<Option<Finding>>> {
    let mut entries = Vec::new();
    let mut positions = Vec::new();
    for (position, guess) in guesses.iter().enumerate() {
        if let Ok(mut pack) = valid_pack(&format!("{HEAD}{}", guess.toml()), store.db().dialect())
            && let Some(check) = pack.checks.pop()
        {
            entries.push(Entry::standalone(check));
            positions.push(position);
        }
    }
    let options =
        CommonOptions { timeout: Some(timeout), sample: MOST_EXCEPTIONS_SHOWN, ..CommonOptions::default() };
    let verdicts = Batch::judge(&LiveInputs::new(store, &options), entries, Purpose::Verdict)?.verdicts();
    let mut findings: Vec<_> = guesses.iter().map(|_| None).collect();
    for (position, verdict) in positions.into_iter().zip(verdicts) {
        findings[position] = match verdict.status {
            Status::Pass => Some(Finding::Holds),
            Status::Fail if verdict.violations <= guesses[position].most_exceptions => {
                Some(Finding::NearlyHolds(Box::new(verdict)))
            }
            _ if verdict.reason.as_deref() == Some(Kind::Timeout.reason()) => Some(Finding::TooSlow),
            _ => None,
        };
    }
    Ok(findings)
}
