//! Each check's latest verdict, and its history. History is runs of equal verdicts: the current run
//! lives in the check's record, and is copied out only when it ends.

use std::collections::BTreeSet;

use super::{Head, Settings, Store, int, stored_json, text, time};
use crate::base::time::{Instant, Span};
use crate::base::{Result, Value};
use crate::model::alert_state::Tracking;

const PRUNE_EVERY: Span = Span::seconds(3600);
const RUN: &str = "id, status, severity, violations, reason, first_at, checked_at, cycles, verdict";
pub const HISTORY_COLUMNS: [&str; 9] =
    ["id", "status", "severity", "violations", "reason", "since", "checked_at", "cycles", "verdict"];

pub struct Record {
    pub id: String,
    pub generation: i64,
    pub status: String,
    pub severity: String,
    pub violations: i64,
    pub reason: Option<String>,
    /// When the status last changed.
    pub since: Instant,
    /// When the current run began.
    pub first_at: Instant,
    pub checked_at: Instant,
    pub cycles: i64,
    /// Equal for equal verdicts; empty once the check's definition has changed.
    pub signature: String,
    pub verdict: String,
    pub tracking: Tracking,
}

impl Record {
    pub fn is_outdated(&self) -> bool {
        self.signature.is_empty()
    }
}

impl Store<'_> {
    pub fn record(&self, key: &str) -> Result<Option<Record>> {
        let sql =
            format!("SELECT {RUN}, generation, since, signature, tracking FROM @records WHERE key = $1");
        let at = |value| time(value).unwrap_or(Instant::EPOCH);
        let rows = self.stored(&sql, &[key.into()])?;
        Ok(rows.first().map(|row| Record {
            id: text(&row[0]),
            status: text(&row[1]),
            severity: text(&row[2]),
            violations: int(&row[3]),
            reason: row[4].as_str().map(String::from),
            first_at: at(&row[5]),
            checked_at: at(&row[6]),
            cycles: int(&row[7]),
            verdict: text(&row[8]),
            generation: int(&row[9]),
            since: at(&row[10]),
            signature: text(&row[11]),
            // Starting afresh repeats an alert at worst, where an error would stop every cycle.
            tracking: stored_json(&row[12]).unwrap_or_default(),
        }))
    }

    pub fn recorded_since(&self, generation: i64) -> Result<BTreeSet<String>> {
        let rows = self.rows("SELECT key FROM @records WHERE generation > $1", &[generation.into()])?;
        Ok(rows.iter().map(|row| text(&row[0])).collect())
    }

    pub fn put_record(
        &self,
        key: &str,
        earlier: Option<&Record>,
        next: Record,
        settings: &Settings,
    ) -> Result<()> {
        if earlier.is_some() && next.cycles == 1 {
            self.end_run(key)?;
            let oldest_kept = "(SELECT max(run) FROM @history WHERE key = $1) - $2 + 1";
            let sql = format!("DELETE FROM @history WHERE key = $1 AND run <= {oldest_kept}");
            self.execute(&sql, &[key.into(), settings.history_limit().into()])?;
        }
        let values = "$2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14";
        let columns = format!("{RUN}, generation, since, signature, tracking");
        let sql = match earlier {
            Some(_) => format!("UPDATE @records SET ({columns}) = ({values}) WHERE key = $1"),
            None => format!("INSERT INTO @records (key, {columns}) VALUES ($1, {values})"),
        };
        let row = [
            key.into(),
            next.id.into(),
            next.status.into(),
            next.severity.into(),
            next.violations.into(),
            next.reason.into(),
            next.first_at.micros().into(),
            next.checked_at.micros().into(),
            next.cycles.into(),
            next.verdict.into(),
            next.generation.into(),
            next.since.micros().into(),
            next.signature.into(),
            Value::json(&next.tracking),
        ];
        self.execute(&sql, &row).map(drop)
    }

    fn end_run(&self, key: &str) -> Result<()> {
        let run = "coalesce((SELECT max(run) FROM @history WHERE key = $1), 0) + 1";
        let sql = format!(
            "INSERT INTO @history (key, run, {RUN}) SELECT key, {run}, {RUN} FROM @records WHERE key = $1"
        );
        self.execute(&sql, &[key.into()]).map(drop)
    }

    /// A changed check keeps its markers, memory and open alert, but its status is stale.
    pub(super) fn outdate_record(&self, key: &str) -> Result<()> {
        self.execute("UPDATE @records SET signature = '' WHERE key = $1", &[key.into()]).map(drop)
    }

    /// A removed check leaves only its history and its alerts.
    pub(super) fn retire(&self, key: &str) -> Result<()> {
        self.end_run(key)?;
        let delete =
            |table| self.execute(&format!("DELETE FROM @{table} WHERE key = $1"), &[key.into()]).map(drop);
        ["records", "memories", "mutes"].into_iter().try_for_each(delete)
    }

    /// Every run, each check's from oldest to newest.
    pub fn history(&self) -> Result<Vec<Vec<Value>>> {
        let sql = format!(
            "SELECT {RUN} FROM (SELECT key, run, {RUN} FROM @history UNION ALL SELECT key, {}, {RUN} FROM @records) runs
             ORDER BY key, run",
            i64::MAX
        );
        let mut rows = self.stored(&sql, &[])?;
        for row in &mut rows {
            (row[5], row[6], row[8]) =
                (time(&row[5]).into(), time(&row[6]).into(), Value::Json(text(&row[8])));
        }
        Ok(rows)
    }

    /// Drops what has outlived the retention, once an hour. An undelivered alert is never dropped.
    pub fn prune(&self, head: &mut Head, now: Instant) -> Result<()> {
        if head.pruned_at.is_some_and(|at| (now - at).max(at - now) < PRUNE_EVERY) {
            return Ok(());
        }
        head.pruned_at = Some(now);
        let cutoff = [(now - head.settings.retention()).micros().into()];
        self.execute("DELETE FROM @history WHERE checked_at < $1", &cutoff)?;
        self.execute("DELETE FROM @alerts WHERE created_at < $1 AND delivered_at IS NOT NULL", &cutoff)
            .map(drop)
    }
}
