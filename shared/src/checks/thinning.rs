//! Drops the evidence that a call can't come to show. A cycle follows thousands of each check's
//! violations by their keys, but a verdict has its own sample by now, and an alert shows only a few.

use std::collections::{BTreeMap, BTreeSet};

use super::Evaluation;
use super::confirm::{Mode, confirm};
use crate::base::key_encoding::digest;
use crate::base::time::TimeSpan;
use crate::model::alert_state::Failure;
use crate::model::marker::{Markers, TRACKED};
use crate::model::pack::Severity;
use crate::model::violation::{STORED_SAMPLE, Violation};

/// All that decides whether an alert prefers one violation to another, besides their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    severity: Severity,
    /// For each [`Mode`]. It is not yet known whether the cycle will be recorded.
    fires: [bool; 2],
    /// For each failure that people may have been told of.
    is_known: Vec<bool>,
}

/// Leaves their evidence to the first few violations of each standing. `told` has the failure that the
/// database has alerted, and the one that a client has in its stead.
pub fn thin(evaluation: &mut Evaluation, wait: TimeSpan, earlier: &Markers, told: &[&Failure]) {
    if evaluation.violations().len() <= STORED_SAMPLE {
        return;
    }
    let firing = [Mode::Recording, Mode::ReadOnly].map(|mode| {
        let firing = confirm(evaluation, wait, earlier, mode).firing;
        firing.into_iter().map(|firing| firing.digest).collect::<BTreeSet<_>>()
    });
    let race = evaluation.race;
    let mut counts: BTreeMap<Standing, usize> = BTreeMap::new();
    let mut position = 0;
    evaluation.collector.amend_each(&mut |violation: &mut Violation| {
        let digest = digest(&violation.key);
        let standing = Standing {
            severity: violation.severity,
            fires: firing.each_ref().map(|digests| digests.contains(&digest)),
            is_known: told.iter().map(|failure| failure.keys.contains(&digest)).collect(),
        };
        let count = counts.entry(standing).or_default();
        *count += 1;
        let may_stand_for_the_rest = position == TRACKED;
        if *count > STORED_SAMPLE && !may_stand_for_the_rest {
            violation.drop_evidence(race);
        }
        position += 1;
    });
}
