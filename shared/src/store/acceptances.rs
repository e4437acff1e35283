//! The table of accepted keys. A row has all the keys of one call, packed, since reading a row for each
//! would take as long as the check itself.

use serde::Deserialize;

use super::columns::MaybeDamaged;
use super::{FORMAT_WITH_ACCEPTANCES, Store};
use crate::base::time::Instant;
use crate::base::{Result, Value};
use crate::model::acceptance::{Acceptance, CountedKeys};

#[derive(Deserialize)]
struct AcceptanceRow {
    why: MaybeDamaged<String>,
    accepted_at: MaybeDamaged<Instant>,
    until: Value,
    content: Value,
}

impl From<AcceptanceRow> for Acceptance {
    /// What is damaged accepts nothing.
    fn from(row: AcceptanceRow) -> Self {
        let until = match row.until {
            Value::Null => None,
            time => Some(time.as_int().and_then(Instant::from_micros).unwrap_or(Instant::EPOCH)),
        };
        let keys = match row.content {
            Value::Blob(bytes) => CountedKeys(bytes),
            _ => CountedKeys::default(),
        };
        Self { why: row.why.or_default(), accepted_at: row.accepted_at.or(Instant::EPOCH), until, keys }
    }
}

impl Store<'_> {
    fn has_acceptances(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.format.get() >= FORMAT_WITH_ACCEPTANCES)
    }

    /// Oldest first, with those that have expired. No two have a key in common.
    pub fn acceptances(&self, key: &str) -> Result<Vec<Acceptance>> {
        if !self.has_acceptances() {
            return Ok(Vec::new());
        }
        let sql = "SELECT why, accepted_at, until, content FROM @acceptances WHERE key = $1 ORDER BY place";
        Ok(self.query::<AcceptanceRow>(sql, &[key.into()])?.into_iter().map(Acceptance::from).collect())
    }

    /// The keys of the checks that have any, in order.
    pub fn checks_with_acceptances(&self) -> Result<Vec<String>> {
        if !self.has_acceptances() {
            return Ok(Vec::new());
        }
        let sql = "SELECT DISTINCT key FROM @acceptances ORDER BY key";
        Ok(self.query(sql, &[])?.into_iter().map(MaybeDamaged::<String>::or_default).collect())
    }

    /// Replaces all of a check's. The first brings in their table, and the format that has it.
    pub fn put_acceptances(&self, key: &str, acceptances: &[Acceptance]) -> Result<()> {
        if self.has_acceptances() {
            self.execute("DELETE FROM @acceptances WHERE key = $1", &[key.into()])?;
        }
        for (place, acceptance) in acceptances.iter().filter(|own| !own.keys.is_empty()).enumerate() {
            if !self.has_acceptances() {
                self.db().engine().create_acceptances_table(self.db(), &self.connection.location)?;
                self.raise_format(FORMAT_WITH_ACCEPTANCES)?;
            }
            let sql = "INSERT INTO @acceptances (key, place, why, accepted_at, until, content)
                       VALUES ($1, $2, $3, $4, CAST($5 AS bigint), $6)";
            let row = [
                key.into(),
                (place as i64).into(),
                acceptance.why.as_str().into(),
                acceptance.accepted_at.micros().into(),
                acceptance.until.map(Instant::micros).into(),
                Value::Blob(acceptance.keys.0.clone()),
            ];
            self.execute(sql, &row)?;
        }
        Ok(())
    }
}
