//! The one row that describes a store: its counters and settings.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::{FORMAT, Store, int, stored_json, time};
use crate::base::json::Map;
use crate::base::time::{Instant, Span};
use crate::base::{Error, Kind, Result, Value};

#[derive(Clone, Default)]
pub struct Head {
    /// Counts changes to the installed checks.
    pub revision: i64,
    /// Counts recorded cycles. It orders them, where a clock could not.
    pub generation: i64,
    pub last_alert: i64,
    pub pruned_at: Option<Instant>,
    pub settings: Settings,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    retention: Option<Span>,
    history_limit: Option<NonZeroU32>,
    stale_after: Option<Span>,
    /// By pack, overrides of its parameters. In a change, null removes one.
    pub params: Map<Map<Option<serde_json::Number>>>,
}

impl Settings {
    pub fn retention(&self) -> Span {
        self.retention.unwrap_or(Span::seconds(30 * 24 * 3600))
    }

    pub fn history_limit(&self) -> i64 {
        self.history_limit.map_or(1000, |limit| limit.get().into())
    }

    pub fn stale_after(&self) -> Span {
        self.stale_after.unwrap_or(Span::seconds(15 * 60))
    }

    pub fn with(&self, changes: &Self) -> Self {
        let mut params = self.params.clone();
        for (pack, overrides) in changes.params.iter() {
            let own = params.entry(crate::model::pack::fold(pack)).or_default();
            own.extend(overrides.0.clone());
            own.retain(|_, value| value.is_some());
        }
        params.retain(|_, overrides| !overrides.is_empty());
        Self {
            params,
            retention: changes.retention.or(self.retention),
            history_limit: changes.history_limit.or(self.history_limit),
            stale_after: changes.stale_after.or(self.stale_after),
        }
    }
}

impl Store<'_> {
    /// The format is the first column in every format, and is read before any other is trusted.
    pub(super) fn read_head(&self) -> Result<Option<Head>> {
        let Some(row) = self.rows("SELECT * FROM @state", &[])?.pop() else { return Ok(None) };
        let format = row.first().map_or(0, int);
        if format > FORMAT {
            let message = format!(
                "{} holds canary state of format {format}, newer than {FORMAT}",
                self.location.database
            );
            return Err(Error::new(Kind::Unsupported, message).hint("Upgrade canary.").into_fatal());
        }
        let [_, revision, generation, last_alert, pruned_at, settings] = &row[..] else {
            return Err(Error::new(
                Kind::Corrupt,
                "canary's state table has other columns than its format promises",
            ));
        };
        let (revision, generation, last_alert) = (int(revision), int(generation), int(last_alert));
        Ok(Some(Head {
            revision,
            generation,
            last_alert,
            pruned_at: time(pruned_at),
            settings: stored_json(settings)?,
        }))
    }

    pub fn put_head(&self, head: &Head) -> Result<()> {
        let sql = "UPDATE @state SET generation = $1, last_alert = $2, pruned_at = CAST($3 AS bigint), settings = $4";
        let pruned_at = head.pruned_at.map(Instant::micros);
        self.execute(
            sql,
            &[head.generation.into(), head.last_alert.into(), pruned_at.into(), Value::json(&head.settings)],
        )
        .map(drop)
    }
}
