//! State that is one row for each name, replaced whole: reported facts, memories and mutes.
//! A row whose time is damaged counts as missing.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Store;
use super::columns::MaybeDamaged;
use crate::base::time::Instant;
use crate::base::{Result, Value};
use crate::model::remembered::Remembered;

/// The latest reading of a fact that `canary_report` was given.
pub struct StoredReport {
    pub observed_at: Instant,
    /// The rows as JSON, or the collector's error.
    pub rows: std::result::Result<String, String>,
}

pub struct Mute {
    pub until: Instant,
    pub why: String,
}

impl Store<'_> {
    /// `row` has the key, and then a value for each of `columns`.
    fn replace(&self, table: &str, columns: &str, row: &[Value]) -> Result<()> {
        let placeholders: Vec<_> = (2..=row.len()).map(|number| format!("${number}")).collect();
        let values = placeholders.join(", ");
        let updated = self
            .execute_counting(&format!("UPDATE @{table} SET ({columns}) = ({values}) WHERE key = $1"), row)?;
        if updated == 0 {
            self.execute(&format!("INSERT INTO @{table} (key, {columns}) VALUES ($1, {values})"), row)?;
        }
        Ok(())
    }

    pub fn report(&self, fact: &str) -> Result<Option<StoredReport>> {
        #[derive(Deserialize)]
        struct ReportRow {
            observed_at: MaybeDamaged<Instant>,
            content: Value,
            error: MaybeDamaged<String>,
        }
        let sql = "SELECT observed_at, content, error FROM @reports WHERE key = $1";
        let Some(row) = self.query::<ReportRow>(sql, &[fact.into()])?.pop() else {
            return Ok(None);
        };
        let rows = match row.content {
            Value::Text(rows) => Ok(rows),
            _ => Err(row.error.or_default()),
        };
        Ok(row.observed_at.0.map(|observed_at| StoredReport { observed_at, rows }))
    }

    pub fn put_report(&self, fact: &str, report: &StoredReport) -> Result<()> {
        let (content, error) = match &report.rows {
            Ok(rows) => (rows.as_str().into(), Value::Null),
            Err(error) => (Value::Null, error.as_str().into()),
        };
        let row = [fact.into(), report.observed_at.micros().into(), content, error];
        self.replace("reports", "observed_at, content, error", &row)
    }

    pub fn memory(&self, key: &str) -> Result<Option<Remembered>> {
        #[derive(Deserialize)]
        struct MemoryRow {
            remembered_at: MaybeDamaged<Instant>,
            content: MaybeDamaged<String>,
        }
        let sql = "SELECT remembered_at, content FROM @memories WHERE key = $1";
        let Some(row) = self.query::<MemoryRow>(sql, &[key.into()])?.pop() else {
            return Ok(None);
        };
        Ok(row.remembered_at.0.map(|at| Remembered { at, rows: row.content.or_default() }))
    }

    pub fn put_memory(&self, key: &str, now: Instant, rows: &str) -> Result<()> {
        self.replace("memories", "remembered_at, content", &[key.into(), now.micros().into(), rows.into()])
    }

    /// Those that are in force, by the key of their check.
    pub fn mutes(&self, now: Instant) -> Result<BTreeMap<String, Mute>> {
        #[derive(Deserialize)]
        struct MuteRow {
            key: MaybeDamaged<String>,
            until: MaybeDamaged<Instant>,
            why: MaybeDamaged<String>,
        }
        let mut mutes = BTreeMap::new();
        for row in self.query::<MuteRow>("SELECT key, until, why FROM @mutes", &[])? {
            if let Some(until) = row.until.0
                && now < until
            {
                mutes.insert(row.key.or_default(), Mute { until, why: row.why.or_default() });
            }
        }
        Ok(mutes)
    }

    pub fn put_mute(&self, key: &str, mute: &Mute) -> Result<()> {
        self.replace(
            "mutes",
            "until, why",
            &[key.into(), mute.until.micros().into(), mute.why.as_str().into()],
        )
    }

    pub fn delete_mute(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM @mutes WHERE key = $1", &[key.into()])
    }
}
