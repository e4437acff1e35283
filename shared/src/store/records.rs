//! Each check's record: its latest verdict, its current run of equal verdicts, and what the next
//! cycle needs to know.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::columns::{MaybeDamaged, stored_json};
use super::{JsonText, Settings, Store};
use crate::base::time::Instant;
use crate::base::{Result, Value};
use crate::model::alert_state::Tracking;
use crate::model::pack::Severity;
use crate::model::verdict::Status;

const SELECT: &str = "
    SELECT id, generation, status, severity, violations, reason, since, first_at, checked_at, cycles,
           signature, tracking
    FROM @records WHERE key = $1";
const INSERT: &str = "
    INSERT INTO @records (key, id, generation, status, severity, violations, reason, since, first_at,
                          checked_at, cycles, signature, tracking, verdict)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";
const UPDATE: &str = "
    UPDATE @records
    SET id = $2, generation = $3, status = $4, severity = $5, violations = $6, reason = $7, since = $8,
        first_at = $9, checked_at = $10, cycles = $11, signature = $12, tracking = $13, verdict = $14
    WHERE key = $1";

pub struct Record {
    pub id: String,
    /// The store's generation when this was written.
    pub generation: i64,
    pub status: Status,
    pub severity: Severity,
    pub violations: i64,
    pub reason: Option<String>,
    /// When the status last changed.
    pub since: Instant,
    /// When the current run began.
    pub first_at: Instant,
    pub checked_at: Instant,
    /// How many cycles the current run has had.
    pub cycles: i64,
    /// Equal for equal verdicts; `None` once the check's definition has changed.
    pub signature: Option<String>,
    pub tracking: Tracking,
}

#[derive(Deserialize)]
struct RecordRow {
    id: MaybeDamaged<String>,
    generation: MaybeDamaged<i64>,
    status: MaybeDamaged<Status>,
    severity: MaybeDamaged<Severity>,
    violations: MaybeDamaged<i64>,
    reason: MaybeDamaged<String>,
    since: MaybeDamaged<Instant>,
    first_at: MaybeDamaged<Instant>,
    checked_at: MaybeDamaged<Instant>,
    cycles: MaybeDamaged<i64>,
    signature: MaybeDamaged<String>,
    tracking: Value,
}

impl From<RecordRow> for Record {
    fn from(row: RecordRow) -> Self {
        Self {
            id: row.id.or_default(),
            generation: row.generation.or(0),
            status: row.status.or(Status::Error),
            severity: row.severity.or_default(),
            violations: row.violations.or(0),
            reason: row.reason.0,
            since: row.since.or(Instant::EPOCH),
            first_at: row.first_at.or(Instant::EPOCH),
            checked_at: row.checked_at.or(Instant::EPOCH),
            cycles: row.cycles.or(0),
            signature: row.signature.0.filter(|signature| !signature.is_empty()),
            // Starting afresh repeats an alert at worst, where an error would stop every cycle.
            tracking: stored_json(&row.tracking).unwrap_or_default(),
        }
    }
}

impl Store<'_> {
    pub fn record(&self, key: &str) -> Result<Option<Record>> {
        Ok(self.query::<RecordRow>(SELECT, &[key.into()])?.pop().map(Record::from))
    }

    /// The keys of the checks that a cycle after `generation` has recorded.
    pub fn recorded_since(&self, generation: i64) -> Result<BTreeSet<String>> {
        let sql = "SELECT key FROM @records WHERE generation > $1";
        let keys = self.query::<MaybeDamaged<String>>(sql, &[generation.into()])?;
        Ok(keys.into_iter().map(MaybeDamaged::or_default).collect())
    }

    /// Stores `next` in the place of `earlier`. If it begins a run, the earlier run becomes history.
    pub fn put_record(
        &self,
        key: &str,
        earlier: Option<&Record>,
        next: Record,
        verdict: JsonText,
        settings: &Settings,
    ) -> Result<()> {
        if earlier.is_some() && next.cycles == 1 {
            self.end_run(key)?;
            self.limit_history(key, settings.history_limit())?;
        }
        let params = [
            key.into(),
            next.id.into(),
            next.generation.into(),
            next.status.name().into(),
            next.severity.name().into(),
            next.violations.into(),
            next.reason.into(),
            next.since.micros().into(),
            next.first_at.micros().into(),
            next.checked_at.micros().into(),
            next.cycles.into(),
            next.signature.unwrap_or_default().into(),
            Value::json(&next.tracking),
            Value::Text(verdict.0),
        ];
        self.execute(if earlier.is_some() { UPDATE } else { INSERT }, &params)
    }

    /// A changed check keeps its markers, memory and open alert, but its status is stale.
    pub fn outdate_record(&self, key: &str) -> Result<()> {
        self.execute("UPDATE @records SET signature = '' WHERE key = $1", &[key.into()])
    }

    /// A pass under other views or parameters is no reason for a check with `every` to rest.
    pub fn wake_checks_of(&self, pack: &str) -> Result<()> {
        for entry in self.entries_of(pack)? {
            if entry.check.every().is_some() {
                self.outdate_record(&entry.key())?;
            }
        }
        Ok(())
    }

    /// A removed check leaves only its history and its alerts.
    pub(super) fn retire(&self, key: &str) -> Result<()> {
        self.end_run(key)?;
        self.put_acceptances(key, &[])?;
        for table in ["records", "memories", "mutes"] {
            self.execute(&format!("DELETE FROM @{table} WHERE key = $1"), &[key.into()])?;
        }
        Ok(())
    }
}
