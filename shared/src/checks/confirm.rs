//! Decides which of a check's violations fire now, and which are still waiting.

use super::Evaluation;
use super::kinds::observer;
use crate::base::key_encoding::digest;
use crate::base::time::{Instant, TimeSpan};
use crate::model::marker::{Marker, Markers, Sighting, TRACKED};
use crate::model::verdict::{Status, Verdict};
use crate::model::violation::{Evidence, Violation};

/// Stands for the keys of all the violations that are not followed one by one.
const THE_REST: &str = "*";
/// Nothing shows that any one of those has lasted, so they fire only when there have been some for this
/// long past the check's wait, and then unconfirmed.
const FLOOD_WAIT: TimeSpan = TimeSpan::seconds(24 * 3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Markers will be written.
    Recording,
    /// They can't be, so what has none fires at once: waiting could last for ever.
    ReadOnly,
}

/// A verdict that has been compared with the markers of earlier cycles.
pub struct Confirmed {
    pub verdict: Verdict,
    /// The markers to keep for the next cycle.
    pub markers: Markers,
    /// Left empty where no cycle could need it.
    pub firing: Vec<Firing>,
}

/// A violation that has waited long enough, or need not wait.
pub struct Firing {
    /// The digest of its key, by which markers and alerts know it.
    pub digest: String,
    pub violation: Violation,
}

/// Confirms the violations that have lasted for `wait`, by the markers of `earlier` cycles.
pub fn confirm(evaluation: &Evaluation, wait: TimeSpan, earlier: &Markers, mode: Mode) -> Confirmed {
    let mut confirmed =
        Confirmed { verdict: evaluation.verdict.clone(), markers: Markers::new(), firing: Vec::new() };
    match evaluation.verdict.status {
        // A check that saw nothing can't say that a condition has ended.
        Status::Blind | Status::Error => confirmed.markers.clone_from(earlier),
        Status::Fail if wait > TimeSpan::ZERO || evaluation.race.is_some() => {
            confirmed.hold_back(evaluation, wait, earlier, mode);
        }
        Status::Fail if mode == Mode::Recording => {
            for (digest, violation) in tracked(evaluation) {
                confirmed.firing.push(Firing { digest, violation: violation.clone() });
            }
        }
        Status::Fail | Status::Pass | Status::Pending => {}
    }
    let firing = confirmed.firing.iter_mut().map(|firing| &mut firing.violation);
    date(
        confirmed.verdict.sample.iter_mut().chain(firing),
        &confirmed.markers,
        evaluation.verdict.checked_at,
    );
    confirmed
}

/// The first violations with the digests of their keys, and one more that stands for the rest.
fn tracked(evaluation: &Evaluation) -> impl Iterator<Item = (String, &Violation)> {
    let violations = evaluation.violations().iter().take(TRACKED + 1);
    violations.enumerate().map(|(index, violation)| {
        let key = if index < TRACKED { digest(&violation.key) } else { THE_REST.into() };
        (key, violation)
    })
}

/// The violations that get a marker, in key order.
fn followed(evaluation: &Evaluation) -> Vec<&Violation> {
    let mut violations: Vec<_> = evaluation.violations().iter().take(TRACKED + 1).collect();
    if let Some(reserve) = evaluation.collector.reserve() {
        violations.extend(reserve.violations());
    }
    violations
}

/// Whether some keys get no marker.
fn is_flood(evaluation: &Evaluation) -> bool {
    match evaluation.collector.reserve() {
        Some(reserve) => reserve.has_overflowed(),
        None => evaluation.verdict.violations > TRACKED as u64 + 1,
    }
}

impl Confirmed {
    /// How many violations fire. Those that aren't followed count only once none that is has to wait.
    pub fn firing_count(&self) -> u64 {
        let some_wait = self.markers.iter().any(|(key, marker)| key != THE_REST && !marker.is_confirmed());
        if some_wait { self.firing.len() as u64 } else { self.verdict.violations }
    }

    /// Shows each violation to its marker, and lets only those fire that need wait no longer.
    fn hold_back(&mut self, evaluation: &Evaluation, wait: TimeSpan, earlier: &Markers, mode: Mode) {
        let now = self.verdict.checked_at;
        let wall_clock = evaluation.wall_clock;
        let readings = evaluation.read_at;
        let may_race = evaluation.race.is_some();
        let mut waiting = 0;
        self.verdict.confirmed = false;
        for violation in followed(evaluation) {
            let digest = digest(&violation.key);
            let armed = earlier.get(&digest).filter(|marker| marker.is_armed(now));
            // Of several violations with one key, the first speaks for all.
            let marker = self.markers.entry(digest.clone()).or_insert_with(|| {
                let side = evaluation.race.map(|race| violation.side(race));
                Marker::after(armed, Sighting { now, wall_clock, readings, side }, wait)
            });
            let can_wait = mode == Mode::Recording || (armed.is_some() && !may_race);
            if can_wait && !marker.is_confirmed() {
                waiting += 1;
                continue;
            }
            if can_wait {
                self.verdict.confirmed = true;
            }
            self.firing.push(Firing { digest, violation: violation.clone() });
        }
        if is_flood(evaluation) {
            let armed = earlier.get(THE_REST).filter(|marker| marker.is_armed(now));
            let sighting = Sighting { now, wall_clock, readings, side: None };
            let marker = Marker::after(armed, sighting, (wait.duration() + FLOOD_WAIT.duration()).into());
            let can_wait = mode == Mode::Recording || armed.is_some();
            let fires = self.firing.is_empty() && (marker.is_confirmed() || !can_wait);
            self.markers.insert(THE_REST.into(), marker);
            if fires {
                return self.fire_as_flood(evaluation);
            }
        }
        let awaited = if may_race { "a later reading to agree".into() } else { format!("{wait} to pass") };
        self.describe_wait(waiting, &awaited);
    }

    /// No key is confirmed, so the first speaks for them all.
    fn fire_as_flood(&mut self, evaluation: &Evaluation) {
        if let Some(first) = evaluation.violations().first() {
            self.firing.push(Firing { digest: THE_REST.into(), violation: first.clone() });
        }
        self.verdict.note("too many to tell whether any one has lasted");
    }

    /// Makes the verdict speak for the violations that fire, and mention those that wait.
    fn describe_wait(&mut self, waiting: usize, awaited: &str) {
        // The first of the most severe, as in a verdict that has no wait.
        let violations = self.firing.iter().map(|firing| &firing.violation);
        match violations.rev().max_by_key(|violation| violation.severity) {
            None => {
                self.verdict.status = Status::Pending;
                self.verdict.note(&format!("waiting for {awaited}"));
            }
            Some(worst) if waiting > 0 => {
                self.verdict.severity = worst.severity;
                self.verdict.reason.clone_from(&worst.reason);
                self.verdict.note(&format!("{waiting} of them waiting for {awaited}"));
            }
            Some(_) => {}
        }
    }
}

/// Tells an observer's evidence when its marker was armed.
pub fn date<'a>(violations: impl Iterator<Item = &'a mut Violation>, markers: &Markers, now: Instant) {
    let since = markers.values().next().map_or(now, Marker::first_seen);
    for violation in violations {
        if let Evidence::Object(fields) = &mut violation.evidence
            && let Some(field) = fields.get_mut(observer::SINCE)
        {
            *field = since.to_string().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Error, Kind, Value};
    use crate::model::pack::Severity::{self, Critical, Major, Minor};
    use crate::model::verdict::tests::unjudged;
    use crate::model::violation::Race;

    const MINUTE: TimeSpan = TimeSpan::seconds(60);

    /// What a check found, `at` this many seconds: a violation for each key and severity.
    fn found(at: i64, violations: &[(i64, Severity)]) -> Evaluation {
        let mut evaluation = Evaluation::new(unjudged(at), TRACKED + 1);
        for &(key, severity) in violations {
            let evidence = || Ok(Evidence::Object(serde_json::Map::new()));
            evaluation.collector.add(&[key.into()], severity, None, evidence).unwrap();
        }
        evaluation.conclude(10);
        evaluation
    }

    fn markers_of(evaluation: &Evaluation) -> Markers {
        confirm(evaluation, MINUTE, &Markers::new(), Mode::Recording).markers
    }

    fn firing(confirmed: &Confirmed) -> Vec<Value> {
        confirmed.firing.iter().map(|firing| firing.violation.key[0].clone()).collect()
    }

    #[test]
    fn a_new_violation_waits_only_if_its_marker_will_be_kept() {
        let evaluation = found(0, &[(1, Major)]);
        let recorded = confirm(&evaluation, MINUTE, &Markers::new(), Mode::Recording);
        assert_eq!(recorded.verdict.status, Status::Pending);
        assert_eq!(firing(&recorded), []);

        let read_only = confirm(&evaluation, MINUTE, &Markers::new(), Mode::ReadOnly);
        assert_eq!(read_only.verdict.status, Status::Fail);
        assert!(!read_only.verdict.confirmed);
        assert_eq!(firing(&read_only), [Value::Int(1)]);
    }

    #[test]
    fn the_verdict_speaks_for_the_violations_that_have_waited() {
        let earlier = markers_of(&found(0, &[(1, Minor), (3, Major)]));
        let confirmed = confirm(&found(60, &[(1, Minor), (2, Critical)]), MINUTE, &earlier, Mode::Recording);
        assert_eq!(confirmed.verdict.status, Status::Fail);
        assert_eq!(confirmed.verdict.severity, Minor);
        assert_eq!(confirmed.verdict.message, "2 violations; 1 of them waiting for 1m to pass");
        assert_eq!(firing(&confirmed), [Value::Int(1)]);
        assert!(!confirmed.markers.contains_key(&digest(&[Value::Int(3)])));
    }

    #[test]
    fn a_read_only_call_honours_a_marker_unless_the_violation_may_be_a_race() {
        let earlier = markers_of(&found(0, &[(1, Major)]));
        let mut evaluation = found(30, &[(1, Major)]);
        assert_eq!(confirm(&evaluation, MINUTE, &earlier, Mode::ReadOnly).verdict.status, Status::Pending);
        evaluation.race = Some(Race::Whole);
        assert_eq!(confirm(&evaluation, MINUTE, &earlier, Mode::ReadOnly).verdict.status, Status::Fail);
    }

    #[test]
    fn only_a_check_that_could_see_ends_a_wait() {
        let earlier = markers_of(&found(0, &[(1, Major)]));
        let mut evaluation = found(30, &[]);
        assert_eq!(confirm(&evaluation, MINUTE, &earlier, Mode::Recording).markers.len(), 0);
        evaluation.abandon(Error::new(Kind::MissingTable, "it is gone"));
        assert_eq!(confirm(&evaluation, MINUTE, &earlier, Mode::Recording).markers.len(), 1);
    }
}
