//! What a check answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::facts::Provenance;
use super::pack::{Check, Severity};
use super::violation::Violation;
use crate::base::time::Instant;
use crate::base::value::{counted, cut};
use crate::base::{Dialect, Error, Kind};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Pending,
    Blind,
    Error,
    Fail,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Pending => "pending",
            Self::Blind => "blind",
            Self::Error => "error",
            Self::Fail => "fail",
        }
    }

    /// Whether the check could see its data.
    pub fn is_judged(self) -> bool {
        !matches!(self, Self::Blind | Self::Error)
    }
}

/// How much of its data a check looked at.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    #[default]
    Full,
    /// Only the keys that were noted, or violated before.
    Incremental,
}

/// Why a tracked check was judged in full.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhyFull {
    First,
    Asked,
    FullEvery,
    /// The schema, the check or its parameters.
    Changed,
    TooManyKeys,
    MissingIndex,
    /// This connection has seen tracking miss a violation.
    Missed,
    Suspended,
    Broken,
    #[serde(other)]
    RecheckFailed,
}

/// Reading one ignores fields that it doesn't know, which a newer extension may have added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub id: String,
    pub name: String,
    pub status: Status,
    pub severity: Severity,
    pub reason: Option<String>,
    pub message: String,
    pub violations: u64,
    /// How many more it found, which are known and don't count.
    #[serde(default)]
    pub accepted: u64,
    /// It found violations, but couldn't see everything.
    #[serde(skip)]
    pub may_be_more: bool,
    /// For a rule: how many rows it looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examined: Option<u64>,
    #[serde(default)]
    pub evaluation: Extent,
    /// How many keys an incremental evaluation looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rechecked: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_full: Option<WhyFull>,
    /// How many violated keys a full evaluation found that tracking didn't know of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed: Option<usize>,
    pub sample: Vec<Violation>,
    pub confirmed: bool,
    pub facts: BTreeMap<String, Provenance>,
    pub checked_at: Instant,
    #[serde(deserialize_with = "read_real")]
    pub duration_ms: f64,
    pub database: Identity,
    /// On Postgres: where a name without a schema was looked for, in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schemas: Option<Vec<String>>,
}

/// The database that a verdict is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub dialect: Dialect,
    pub name: String,
}

impl Verdict {
    /// A verdict starts as an error, so that no forgotten path can be green.
    pub fn unjudged(check: &Check, database: Identity, now: Instant) -> Self {
        Self {
            id: check.id.clone(),
            name: check.name.clone().unwrap_or_else(|| check.id.clone()),
            status: Status::Error,
            severity: check.severity,
            reason: Some(Kind::Internal.reason().into()),
            message: "the check was not judged".into(),
            violations: 0,
            accepted: 0,
            may_be_more: false,
            examined: None,
            evaluation: Extent::Full,
            rechecked: None,
            why_full: None,
            missed: None,
            sample: Vec::new(),
            confirmed: true,
            facts: BTreeMap::new(),
            checked_at: now,
            duration_ms: 0.0,
            database,
            schemas: None,
        }
    }

    /// A copy for the history or the outbox, which name the schemas unless they are `public` alone.
    pub fn to_store(&self) -> Self {
        let mut stored = self.clone();
        stored.schemas.take_if(|schemas| *schemas == ["public"]);
        stored
    }

    pub fn set(&mut self, status: Status, reason: &str, message: &str) {
        self.status = status;
        self.reason = Some(reason.into());
        self.message = cut(message);
    }

    /// Makes this the verdict of a check that `error` kept from being evaluated.
    pub fn broke(&mut self, error: &Error) {
        let status = match error.kind {
            Kind::MissingTable | Kind::MissingColumn | Kind::Denied | Kind::RowSecurity => Status::Blind,
            _ => Status::Error,
        };
        self.set(status, error.kind.reason(), &error.to_string());
    }

    /// For a call that relies on this verdict: one that a migration overtook is no answer, so the
    /// call must be tried again too.
    pub(crate) fn refuse_overtaken(&self) -> Result<(), Error> {
        if self.status == Status::Error && self.reason.as_deref() == Some(Kind::Rewritten.reason()) {
            return Err(Error::new(Kind::Rewritten, &self.message).at(format_args!("check {}", self.id)));
        }
        Ok(())
    }

    /// The number of violations, in words.
    pub fn count(&self) -> String {
        counted(self.violations, "violation")
    }

    /// Adds a clause to the message.
    pub fn note(&mut self, note: &str) {
        self.message = format!("{}; {note}", self.message);
    }

    /// One line for a server's log. An engine's message, a collector's, and a violation's reason can
    /// all quote data, so it holds none of them.
    pub fn summary(&self) -> String {
        let detail = match &self.reason {
            Some(reason) if self.violations == 0 => reason.clone(),
            _ => self.count(),
        };
        format!("canary check {}: {} ({}, {detail})", self.id, self.status.name(), self.severity.name())
    }
}

/// Where a struct is flattened into another, a number with a fraction reaches only `Number`.
fn read_real<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let number = serde_json::Number::deserialize(deserializer)?;
    number.as_f64().ok_or_else(|| de::Error::custom("the number is out of range"))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::base::json;
    use crate::base::time::TimeSpan;

    /// The verdict that the check T starts with, `at` this many seconds after the epoch.
    pub fn unjudged(at: i64) -> Verdict {
        let check = Check::unreadable("T", Error::internal("it is only a name"));
        let database = Identity { dialect: Dialect::Sqlite, name: ":memory:".into() };
        Verdict::unjudged(&check, database, Instant::EPOCH + TimeSpan::seconds(at))
    }

    const SHOWN: &str = concat!(
        r#"{"id":"a","name":"A","status":"fail","severity":"major","reason":null,"message":"1 violation","#,
        r#""violations":1,"accepted":0,"examined":3,"evaluation":"full","sample":[{"key":[1,"x",0.10000000000000000001,null,{"b":1,"a":2}],"#,
        r#""severity":"major","reason":"why","evidence":{"z":12345678901234567890123,"a":1.50}}],"#,
        r#""confirmed":true,"facts":{"f":{"state":"not_read","from":null},"#,
        r#""g":{"state":"unavailable","from":"report","observed_at":"2026-01-01T00:00:00Z","error":"down"}},"#,
        r#""checked_at":"2026-01-01T00:00:01Z","duration_ms":0.25,"database":{"dialect":"sqlite","name":"d"}}"#
    );

    #[test]
    fn only_data_that_is_missing_or_hidden_makes_a_check_blind() {
        let cases = [
            (Kind::MissingTable, Status::Blind),
            (Kind::MissingColumn, Status::Blind),
            (Kind::Denied, Status::Blind),
            (Kind::RowSecurity, Status::Blind),
            (Kind::BadSql, Status::Error),
            (Kind::Busy, Status::Error),
        ];
        for (kind, expected) in cases {
            let mut verdict = unjudged(0);
            verdict.broke(&Error::new(kind, "why"));
            assert_eq!(verdict.status, expected, "{kind:?}");
        }
    }

    #[test]
    fn a_verdict_that_is_read_is_shown_again_with_the_same_digits_and_order() {
        assert_eq!(json::write(&json::parse::<Verdict>(SHOWN).unwrap()), SHOWN);
    }

    #[test]
    fn a_verdict_can_be_read_beside_other_fields() {
        #[derive(Deserialize)]
        struct Outer {
            #[serde(flatten)]
            verdict: Verdict,
        }
        let longer = SHOWN.replacen('{', r#"{"added_later":[1.5],"#, 1);
        assert_eq!(json::write(&json::parse::<Outer>(&longer).unwrap().verdict), SHOWN);
    }
}
