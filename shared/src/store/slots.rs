//! State that is one row per name, replaced whole: reported facts, memories and mutes.

use std::collections::BTreeMap;

use super::{Store, text, time};
use crate::base::time::Instant;
use crate::base::{Result, Value};

pub struct Report {
    pub observed_at: Instant,
    /// The rows as JSON, or the collector's error.
    pub rows: std::result::Result<String, String>,
}

pub struct Mute {
    pub until: Instant,
    pub why: String,
}

impl Store<'_> {
    /// `row` starts with the key.
    fn replace(&self, table: &str, columns: &str, row: &[Value]) -> Result<()> {
        let values: Vec<_> = (2..=row.len()).map(|n| format!("${n}")).collect();
        let values = values.join(", ");
        if self.execute(&format!("UPDATE @{table} SET ({columns}) = ({values}) WHERE key = $1"), row)? == 0 {
            self.execute(&format!("INSERT INTO @{table} (key, {columns}) VALUES ($1, {values})"), row)?;
        }
        Ok(())
    }

    pub fn report(&self, fact: &str) -> Result<Option<Report>> {
        let rows =
            self.stored("SELECT observed_at, content, error FROM @reports WHERE key = $1", &[fact.into()])?;
        Ok(rows.first().and_then(|row| {
            let rows = row[1].as_str().map(String::from).ok_or_else(|| text(&row[2]));
            Some(Report { observed_at: time(&row[0])?, rows })
        }))
    }

    pub fn put_report(&self, fact: &str, report: &Report) -> Result<()> {
        let (content, error) = (report.rows.as_deref().ok(), report.rows.as_ref().err().map(String::as_str));
        let row = [fact.into(), report.observed_at.micros().into(), content.into(), error.into()];
        self.replace("reports", "observed_at, content, error", &row)
    }

    pub fn memory(&self, key: &str) -> Result<Option<(Instant, String)>> {
        let rows =
            self.stored("SELECT remembered_at, content FROM @memories WHERE key = $1", &[key.into()])?;
        Ok(rows.first().and_then(|row| Some((time(&row[0])?, text(&row[1])))))
    }

    pub fn put_memory(&self, key: &str, at: Instant, rows: &str) -> Result<()> {
        self.replace("memories", "remembered_at, content", &[key.into(), at.micros().into(), rows.into()])
    }

    /// Those that are in force.
    pub fn mutes(&self, now: Instant) -> Result<BTreeMap<String, Mute>> {
        let mute =
            |row: &Vec<Value>| Some((text(&row[0]), Mute { until: time(&row[1])?, why: text(&row[2]) }));
        Ok(self
            .stored("SELECT key, until, why FROM @mutes", &[])?
            .iter()
            .filter_map(mute)
            .filter(|(_, mute)| now < mute.until)
            .collect())
    }

    pub fn put_mute(&self, key: &str, mute: Option<&Mute>) -> Result<()> {
        match mute {
            Some(mute) => self.replace(
                "mutes",
                "until, why",
                &[key.into(), mute.until.micros().into(), mute.why.as_str().into()],
            ),
            None => self.execute("DELETE FROM @mutes WHERE key = $1", &[key.into()]).map(drop),
        }
    }
}
