//! Decides which of a check's violations fire now, and which are still waiting.

use super::{Evaluation, observer};
use crate::base::key_encoding::digest;
use crate::base::time::{Instant, Span};
use crate::model::marker::{Marker, Readings, Sighting};
pub use crate::model::marker::{Markers, TRACKED}; // SHIM
use crate::model::verdict::{Status, Verdict};
use crate::model::violation::{Evidence, Violation};

/// The key of the marker that the violations after the tracked ones share.
const THE_REST: &str = "*";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Markers will be written.
    Recording,
    /// They can't be, so what has none fires at once: waiting could last for ever.
    ReadOnly,
}

pub struct Confirmed {
    pub verdict: Verdict,
    pub markers: Markers,
    /// The violations that fire, with the digests of their keys.
    pub firing: Vec<(String, Violation)>,
}

pub fn confirm(judged: &Evaluation, wait: Span, earlier: &Markers, mode: Mode) -> Confirmed {
    let mut result =
        Confirmed { verdict: judged.verdict.clone(), markers: Markers::new(), firing: Vec::new() };
    let now = judged.verdict.checked_at;
    match judged.verdict.status {
        Status::Blind | Status::Error => result.markers.clone_from(earlier),
        Status::Fail if wait > Span::ZERO || judged.race.is_some() => {
            wait_for(judged, wait, earlier, mode, &mut result)
        }
        Status::Fail if mode == Mode::Recording => {
            result.firing = keyed(judged).map(|(key, v)| (key, v.clone())).collect()
        }
        _ => {}
    }
    let firing = result.firing.iter_mut().map(|(_, violation)| violation);
    date(result.verdict.sample.iter_mut().chain(firing), &result.markers, now);
    result
}

fn keyed(judged: &Evaluation) -> impl Iterator<Item = (String, &Violation)> {
    let key = |(index, violation): (usize, &Violation)| {
        if index < TRACKED { digest(&violation.key) } else { THE_REST.into() }
    };
    let kept = judged.tally.kept.iter().take(TRACKED + 1);
    kept.clone().enumerate().map(key).zip(kept)
}

fn wait_for(judged: &Evaluation, wait: Span, earlier: &Markers, mode: Mode, result: &mut Confirmed) {
    let Confirmed { verdict, markers, firing } = result;
    let now = verdict.checked_at;
    verdict.confirmed = false;
    let wall_clock = Instant::now();
    let readings = judged.read_at.map(|(oldest, newest)| Readings { oldest, newest });
    let mut waiting = 0;
    for (key, violation) in keyed(judged) {
        let earlier = earlier.get(&key).filter(|marker| marker.is_armed(now));
        let sighting =
            || Sighting { now, wall_clock, readings, side: judged.race.map(|race| violation.side(race)) };
        let marker = markers.entry(key.clone()).or_insert_with(|| Marker::after(earlier, sighting(), wait));
        let cannot_wait = mode == Mode::ReadOnly && (earlier.is_none() || judged.race.is_some());
        if cannot_wait || marker.is_confirmed() {
            verdict.confirmed |= !cannot_wait;
            firing.push((key, violation.clone()));
        } else {
            waiting += 1;
        }
    }
    let until =
        if judged.race.is_some() { "a later reading to agree".into() } else { format!("{wait} to pass") };
    // The first of the most severe, as in the tally.
    match firing.iter().map(|(_, violation)| violation).rev().max_by_key(|violation| violation.severity) {
        None => {
            verdict.status = Status::Pending;
            verdict.note(&format!("waiting for {until}"));
        }
        Some(worst) if waiting > 0 => {
            (verdict.severity, verdict.reason) = (worst.severity, worst.reason.clone());
            verdict.note(&format!("{waiting} of them waiting for {until}"));
        }
        Some(_) => {}
    }
}

/// Tells an observer's evidence when its marker was armed.
pub fn date<'a>(violations: impl Iterator<Item = &'a mut Violation>, markers: &Markers, now: Instant) {
    for violation in violations {
        if let Evidence::Object(fields) = &mut violation.evidence
            && let Some(field) = fields.get_mut(observer::SINCE)
        {
            *field = markers.values().next().map_or(now, Marker::first_seen).to_string().into();
        }
    }
}
