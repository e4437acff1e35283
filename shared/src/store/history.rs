//! History: each check's runs of equal verdicts. The current run lives in the check's record, and is
//! copied out only when it ends.

use serde::{Deserialize, Serialize};

use super::columns::MaybeDamaged;
use super::{Head, JsonText, Store};
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Result, Value};
use crate::engine::rows::Decoded;
use crate::model::pack::Severity;
use crate::model::verdict::Status;

const PRUNE_EVERY: TimeSpan = TimeSpan::seconds(3600);
/// The columns that describe a run, which records and history have in common.
const RUN: &str = "id, status, severity, violations, reason, first_at, checked_at, cycles, verdict";

/// A row of `canary_history`: one run of equal verdicts.
#[derive(Clone, Serialize, Deserialize)]
pub struct HistoryRow {
    pub id: String,
    pub status: Status,
    pub severity: Severity,
    pub violations: i64,
    pub reason: Option<String>,
    /// The time of the run's first cycle. Like the next, it is missing only if it is damaged.
    pub since: Option<Instant>,
    /// The time of its last cycle.
    pub checked_at: Option<Instant>,
    pub cycles: i64,
    /// The verdict of its last cycle.
    pub verdict: JsonText,
}

impl HistoryRow {
    pub(crate) const COLUMNS: [&str; 9] =
        ["id", "status", "severity", "violations", "reason", "since", "checked_at", "cycles", "verdict"];

    /// In the order of [`Self::COLUMNS`].
    pub(crate) fn into_values(self) -> Vec<Value> {
        vec![
            self.id.into(),
            self.status.name().into(),
            self.severity.name().into(),
            self.violations.into(),
            self.reason.into(),
            self.since.into(),
            self.checked_at.into(),
            self.cycles.into(),
            self.verdict.into(),
        ]
    }
}

#[derive(Deserialize)]
struct RunRow {
    id: MaybeDamaged<String>,
    status: MaybeDamaged<Status>,
    severity: MaybeDamaged<Severity>,
    violations: MaybeDamaged<i64>,
    reason: MaybeDamaged<String>,
    first_at: MaybeDamaged<Instant>,
    checked_at: MaybeDamaged<Instant>,
    cycles: MaybeDamaged<i64>,
    verdict: MaybeDamaged<String>,
}

impl From<RunRow> for HistoryRow {
    fn from(row: RunRow) -> Self {
        Self {
            id: row.id.or_default(),
            status: row.status.or(Status::Error),
            severity: row.severity.or_default(),
            violations: row.violations.or(0),
            reason: row.reason.0,
            since: row.first_at.0,
            checked_at: row.checked_at.0,
            cycles: row.cycles.or(0),
            verdict: JsonText(row.verdict.or_default()),
        }
    }
}

impl Store<'_> {
    /// Every run, each check's from oldest to newest.
    pub fn history(&self, receive: &mut dyn FnMut(HistoryRow) -> Result<()>) -> Result<()> {
        let current = i64::MAX;
        let sql = format!(
            "SELECT {RUN}
             FROM (SELECT key, run, {RUN} FROM @history UNION ALL SELECT key, {current}, {RUN} FROM @records) runs
             ORDER BY key, run"
        );
        self.stream(&sql, &mut Decoded::new(&mut |row: RunRow| receive(row.into())))
    }

    /// Copies a check's current run out of its record.
    pub(super) fn end_run(&self, key: &str) -> Result<()> {
        let sql = format!(
            "INSERT INTO @history (key, run, {RUN})
             SELECT key, coalesce((SELECT max(run) FROM @history WHERE key = $1), 0) + 1, {RUN}
             FROM @records WHERE key = $1"
        );
        self.execute(&sql, &[key.into()])
    }

    /// Leaves a check this many runs, counting the one in its record.
    pub(super) fn limit_history(&self, key: &str, runs: i64) -> Result<()> {
        let sql = "DELETE FROM @history
                   WHERE key = $1 AND run <= (SELECT max(run) FROM @history WHERE key = $1) - $2 + 1";
        self.execute(sql, &[key.into(), runs.into()])
    }

    /// Drops what has outlived the retention, once an hour. An undelivered alert is never dropped.
    pub fn prune(&self, head: &mut Head, now: Instant) -> Result<()> {
        if let Some(pruned_at) = head.pruned_at
            && now.distance_to(pruned_at) < PRUNE_EVERY
        {
            return Ok(());
        }
        head.pruned_at = Some(now);
        let cutoff = [(now - head.settings.retention()).micros().into()];
        self.execute("DELETE FROM @history WHERE checked_at < $1", &cutoff)?;
        self.execute("DELETE FROM @alerts WHERE created_at < $1 AND delivered_at IS NOT NULL", &cutoff)
    }
}
