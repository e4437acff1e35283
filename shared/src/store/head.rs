//! The one row that describes a store: its format, counters and settings. Writers lock it.

use std::cell::Cell;

use serde::Deserialize;

use super::columns::{MaybeDamaged, stored_json};
use super::{FIRST_FORMAT, FORMAT, Settings, Store};
use crate::base::error::Subject;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::rows::{decode, without_tables};
use crate::engine::{Row, Sink, SqlOrigin};

#[derive(Clone, Default)]
pub struct Head {
    pub(super) format: Cell<i64>,
    /// Counts changes to the installed checks.
    pub revision: i64,
    /// Counts recorded cycles. It orders them, where a clock could not.
    pub generation: i64,
    /// The id of the newest alert.
    pub last_alert: i64,
    pub pruned_at: Option<Instant>,
    pub settings: Settings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HeadRow {
    format: MaybeDamaged<i64>,
    revision: MaybeDamaged<i64>,
    generation: MaybeDamaged<i64>,
    last_alert: MaybeDamaged<i64>,
    pruned_at: MaybeDamaged<Instant>,
    settings: Value,
}

/// The row, with whatever columns its format has.
#[derive(Default)]
struct RawRow {
    names: Vec<String>,
    values: Option<Vec<Value>>,
}

impl Sink for RawRow {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.names = without_tables(names);
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self.values = Some(row.values()?);
        Ok(())
    }
}

impl Store<'_> {
    /// The format is the first column in every format, and is read before any other is trusted.
    pub(super) fn read_head(&self) -> Result<Option<Head>> {
        let mut raw = RawRow::default();
        self.db().run(SqlOrigin::Canary, &self.qualified("SELECT * FROM @state"), &[], &mut raw)?;
        let Some(values) = raw.values else {
            return Ok(None);
        };
        if let Some(format) = values.first().and_then(Value::as_int)
            && format > FORMAT
        {
            return Err(self.too_new(format));
        }
        let row: HeadRow = decode(&raw.names, &values).map_err(|_| {
            Error::new(Kind::Corrupt, "canary's state table has other columns than its format promises")
        })?;
        Ok(Some(Head {
            format: row.format.or(FIRST_FORMAT).into(),
            revision: row.revision.or(0),
            generation: row.generation.or(0),
            last_alert: row.last_alert.or(0),
            pruned_at: row.pruned_at.0,
            settings: stored_json(&row.settings)?,
        }))
    }

    fn too_new(&self, format: i64) -> Error {
        let database = &self.connection.location.database;
        let message = format!("{database} holds canary state of format {format}, newer than {FORMAT}");
        Error::new(Kind::Unsupported, message)
            .about(Subject::Database(database.clone()))
            .hint("Upgrade canary.")
            .into_fatal()
    }

    /// The head, or the one that a store begins with.
    pub fn head_or_default(&self) -> Head {
        self.head.clone().unwrap_or_default()
    }

    /// Waits until this is the only writer, and reads the head. The first writer adds its row.
    pub(super) fn lock_head(&mut self) -> Result<()> {
        const LOCK: &str = "UPDATE @state SET format = format";
        if self.execute_counting(LOCK, &[])? == 0 {
            self.execute(
                "INSERT INTO @state (format) VALUES ($1) ON CONFLICT DO NOTHING",
                &[FIRST_FORMAT.into()],
            )?;
            self.execute(LOCK, &[])?;
        }
        self.head = self.read_head()?;
        Ok(())
    }

    pub(super) fn raise_format(&self, format: i64) -> Result<()> {
        if let Some(head) = &self.head {
            head.format.set(format);
        }
        self.execute("UPDATE @state SET format = $1", &[format.into()])
    }

    /// Stores all but the revision, which [`Self::revise`] counts.
    pub fn put_head(&self, head: &Head) -> Result<()> {
        let sql = "UPDATE @state SET generation = $1, last_alert = $2, pruned_at = CAST($3 AS bigint), settings = $4";
        let params = [
            head.generation.into(),
            head.last_alert.into(),
            head.pruned_at.map(Instant::micros).into(),
            Value::json(&head.settings),
        ];
        self.execute(sql, &params)
    }
}
