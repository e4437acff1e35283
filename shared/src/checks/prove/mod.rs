//! `canary_prove`: judging a check on its examples, with every real relation out of sight.

mod known_names;

use known_names::KnownNames;

use super::confirm::{Mode, confirm};
use super::evaluator::{Demand, evaluate};
use super::inputs::{ExampleCycle, ExampleFixture};
use crate::base::Result;
use crate::base::time::{Instant, TimeSpan};
use crate::model::marker::{Markers, TRACKED};
use crate::model::pack::Example;
use crate::model::remembered::Remembered;
use crate::model::verdict::{Status, Verdict};
use crate::store::{Connection, Entry};

/// The clock of an example that gives none, in microseconds: 2026-01-02T12:00:00Z.
const NOON: i64 = 1_767_355_200_000_000;

/// A row of `canary_prove`.
pub struct Proof {
    /// `None` in the row that says that no example fires.
    pub example: Option<String>,
    pub ok: bool,
    pub detail: String,
}

pub fn prove(connection: &Connection, entry: &Entry) -> Result<Vec<Proof>> {
    let examples = entry.check.examples();
    let mut proofs = Vec::new();
    if !examples.is_empty() {
        let known = KnownNames::of(entry, connection.db.dialect());
        for example in examples {
            let played = play(connection, entry, example)?;
            let stray = known.as_ref().and_then(|known| known.stray_in(example));
            let fault = stray.or(played.fault).or_else(|| mismatch(example, &played.verdict));
            proofs.push(Proof {
                example: Some(example.name.clone()),
                ok: fault.is_none(),
                detail: fault.unwrap_or_else(|| describe(&played.verdict)),
            });
        }
    }
    if !examples.iter().any(|example| example.expect == Status::Fail) {
        proofs.push(Proof {
            example: None,
            ok: false,
            detail: "unproven: it has no example that fires".into(),
        });
    }
    Ok(proofs)
}

struct Played {
    verdict: Verdict,
    /// Why the verdict proves nothing, if that is so.
    fault: Option<String>,
}

/// What the cycles of one example leave for the next.
#[derive(Default)]
struct Playback {
    memory: Option<Remembered>,
    markers: Markers,
    fault: Option<String>,
}

fn play(connection: &Connection, entry: &Entry, example: &Example) -> Result<Played> {
    let last = ExampleCycle {
        now: example.now.or(Instant::from_micros(NOON)).unwrap_or(Instant::EPOCH),
        rows: &example.rows,
        unavailable: &example.unavailable,
        not_read: &example.not_read,
    };
    let has_history = !example.earlier.is_empty();
    let mut playback = Playback::default();
    for earlier in &example.earlier {
        let now = last.now - TimeSpan::seconds(earlier.ago.into());
        let cycle = ExampleCycle { now, rows: &earlier.rows, unavailable: &earlier.unavailable, ..last };
        playback.advance(connection, entry, cycle, has_history)?;
    }
    let verdict = playback.advance(connection, entry, last, has_history)?;
    Ok(Played { verdict, fault: playback.fault })
}

impl Playback {
    /// Judges one cycle. In an example with no history, the check doesn't wait.
    fn advance(
        &mut self,
        connection: &Connection,
        entry: &Entry,
        cycle: ExampleCycle,
        has_history: bool,
    ) -> Result<Verdict> {
        let fixture = ExampleFixture::new(connection, entry, cycle, self.memory.as_ref());
        let evaluation =
            evaluate(&fixture, entry, Demand { violations: TRACKED + 1, next_memory: has_history })?;
        let fault = fixture.into_fault();
        if self.fault.is_none() {
            self.fault = fault;
        }
        if !has_history {
            return Ok(evaluation.verdict);
        }
        let confirmed = confirm(&evaluation, entry.check.wait(), &self.markers, Mode::Recording);
        self.markers = confirmed.markers;
        if let Some(rows) = evaluation.memory {
            self.memory = Some(Remembered { at: cycle.now, rows });
        }
        Ok(confirmed.verdict)
    }
}

/// How the verdict differs from what the example expects, if it does.
fn mismatch(example: &Example, verdict: &Verdict) -> Option<String> {
    let is_expected = verdict.status == example.expect
        && example.reason.as_ref().is_none_or(|reason| verdict.reason.as_ref() == Some(reason))
        && example.severity.is_none_or(|severity| severity == verdict.severity)
        && example.violations.is_none_or(|count| count == verdict.violations);
    if is_expected {
        return None;
    }
    let mut expected = String::from(example.expect.name());
    if let Some(severity) = example.severity {
        expected += &format!(", {}", severity.name());
    }
    if let Some(reason) = &example.reason {
        expected += &format!(", {reason}");
    }
    if let Some(count) = example.violations {
        expected += &format!(" with {count} violations");
    }
    Some(format!("expected {expected}, got {}", describe(verdict)))
}

fn describe(verdict: &Verdict) -> String {
    let reason = verdict.reason.as_ref().map(|reason| format!(", {reason}")).unwrap_or_default();
    format!("{} ({}{reason}): {}", verdict.status.name(), verdict.severity.name(), verdict.message)
}
