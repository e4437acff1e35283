//! SHIM: what outage.rs used. It moves to `alerts::raise(&mut alerted, check, &outcome, false)`, which
//! gives an `Option<store::Alert>`, and to `Cycle::unreachable`. `ClientState` has `outage`,
//! `is_persisted` and `mode` for it.
#![allow(dead_code)]

use serde_json::Value as Json;

use super::alerts::{self, Payload};
use super::client_state::ClientState;
use super::results::Cycle;
use crate::base::Value;
use crate::checks::Outcome;
use crate::model::alert_state::{AlertKind, Alerted, News};
use crate::model::pack::Severity;
use crate::store::Alert;

impl Alerted {
    pub(super) fn advance(&mut self, outcome: &Outcome, muted: bool) -> Option<(AlertKind, Severity)> {
        let news = self.observe(alerts::event(outcome), outcome.confirmed.verdict.checked_at, muted)?;
        Some((news.kind, news.severity))
    }
}

pub fn unstored(kind: AlertKind, severity: Severity, payload: &Payload) -> Json {
    Value::json(&alerts::alert(News { kind, severity }, payload)).to_json()
}

impl From<Json> for Alert {
    fn from(json: Json) -> Self {
        serde_json::from_value(json).expect("an alert reads back")
    }
}

impl Cycle {
    pub(super) fn new(
        mut outcomes: Vec<Outcome>,
        mut alerts: Vec<Json>,
        unrecorded: Option<(&'static str, String)>,
        state: Option<ClientState>,
    ) -> Self {
        let why = unrecorded.unwrap_or_default().1;
        Self::unreachable(outcomes.remove(0), alerts.pop().map(Alert::from), &why, state.unwrap_or_default())
    }
}
