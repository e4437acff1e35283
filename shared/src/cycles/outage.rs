//! The one cycle that runs outside the database: the one that finds it down.

use serde::{Deserialize, Serialize};

use super::alerts;
use super::client_state::ClientState;
use super::results::Cycle;
use crate::base::time::Instant;
use crate::base::{Dialect, Result, json};
use crate::checks::{self, Confirmed, CycleOptions, Mode, Outcome};
use crate::model::alert_state::Tracking;
use crate::model::marker::Markers;
use crate::model::pack::kinds::Observer;
use crate::model::pack::{Check, CheckDefinition, Severity, Sql, fold};
use crate::model::verdict::{Identity, Status, Verdict};
use crate::store::{Alert, Entry};

/// The observer that speaks for the database while none can be read from it, and what it has said.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutageState {
    /// It declares its witnesses' facts itself, since its pack is out of reach.
    observer: Option<CheckDefinition>,
    tracking: Tracking,
    /// The database as the outage's alert named it, so that the recovery can be paired with that alert.
    database: String,
}

/// What `canary_run(options)` would have answered about a database that it couldn't be run in.
pub fn outage(dialect: Dialect, database: &str, options: &str, why: &str) -> Result<String> {
    let mut options = CycleOptions::<ClientState>::read(Some(options))?;
    let mut client_state = options.client_state.take().unwrap_or_default();
    let mode = client_state.mode();
    let state = client_state.outage();
    let observer =
        Check::from_stored(state.observer.get_or_insert_with(|| likely_observer(&options)).clone());
    state.database = database.into();
    if mode == Mode::ReadOnly {
        state.tracking.markers.clear();
    }

    let now = options.common.now.unwrap_or_else(Instant::now);
    let verdict = Verdict::unjudged(&observer, Identity { dialect, name: database.into() }, now);
    let evaluation = checks::unreachable(&observer, verdict, &options.common, why)?;
    let outcome = unguarded(checks::confirm(&evaluation, observer.wait(), &state.tracking.markers, mode));
    let alert = state.record(&observer, &outcome);
    Ok(json::write(&Cycle::unreachable(outcome, alert, why, client_state)))
}

impl OutageState {
    /// Takes the observer that a cycle found in the database. A cycle of only some checks may not
    /// have met the observer, so it dismisses none.
    pub(super) fn appoint(&mut self, observer: Option<&Entry>, has_every_check: bool) {
        if has_every_check || self.observer.is_none() {
            self.observer = Some(observer.map_or_else(stand_in, self_contained));
        }
    }

    /// Notes that the database answers, and returns the alert that ends an outage, if one was alerted.
    pub(super) fn recover(&mut self, dialect: Dialect, now: Instant) -> Option<Alert> {
        let observer = Check::from_stored(self.observer.clone()?);
        let database = Identity { dialect, name: std::mem::take(&mut self.database) };
        let mut verdict = Verdict::unjudged(&observer, database, now);
        verdict.status = Status::Pass;
        verdict.reason = None;
        verdict.message = "the database answers again".into();
        let outcome = unguarded(Confirmed { verdict, markers: Markers::new(), firing: Vec::new() });
        self.record(&observer, &outcome)
    }

    /// Mutes are in the database, so none applies.
    fn record(&mut self, observer: &Check, outcome: &Outcome) -> Option<Alert> {
        self.tracking.markers.clone_from(&outcome.confirmed.markers);
        alerts::raise(&mut self.tracking.alerted, observer, outcome, false)
    }
}

/// No observer guards an observer.
fn unguarded(confirmed: Confirmed) -> Outcome {
    Outcome { confirmed, shielded: false, guarded: false }
}

/// The check without its examples, and with the declarations of the facts that it uses.
fn self_contained(entry: &Entry) -> CheckDefinition {
    let mut check = CheckDefinition { examples: Vec::new(), ..entry.check.definition().clone() };
    for used in entry.check.uses() {
        if let Some(fact) = entry.check.fact(entry.scope(), &used.name) {
            check.facts.insert(used.name.clone(), fact.clone());
        }
    }
    check
}

/// The observer of a database whose checks have none.
fn stand_in() -> CheckDefinition {
    let runbook = "Nothing is being checked. See that the database is up, and still has its checks.";
    let observer =
        Observer { roster: Sql::portable("SELECT 1"), subject: None, witnesses: Default::default() };
    CheckDefinition {
        id: "database".into(),
        name: Some("The database can be checked".into()),
        severity: Severity::Critical,
        runbook: Some(runbook.into()),
        observer: Some(observer),
        ..CheckDefinition::default()
    }
}

/// The observer of a database that has never answered: a bundled one that the call names or has a fact for.
fn likely_observer(options: &CycleOptions<ClientState>) -> CheckDefinition {
    for entry in Entry::bundled().filter(|entry| entry.is_observer) {
        let is_named = options.choice.only.iter().flatten().any(|id| fold(id) == entry.key());
        let has_a_fact = entry.check.uses().iter().any(|used| options.common.facts.contains_key(&used.name));
        if is_named || has_a_fact {
            return self_contained(&entry);
        }
    }
    stand_in()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::alert_state::AlertKind;

    fn cycle(options: serde_json::Value) -> Cycle {
        json::parse(&outage(Dialect::Postgres, "shop", &options.to_string(), "refused").unwrap()).unwrap()
    }

    fn kinds(cycle: &Cycle) -> Vec<AlertKind> {
        cycle.alerts.iter().map(|alert| alert.kind).collect()
    }

    #[test]
    fn an_outage_waits_a_minute_alerts_once_and_is_resolved_under_the_same_name() {
        let first = cycle(json!({ "now": 0 }));
        assert_eq!(first.status, Status::Pending);
        assert_eq!(kinds(&first), []);
        let second = cycle(json!({ "now": 60, "ledger": first.client_state }));
        assert_eq!(second.status, Status::Fail);
        assert_eq!(kinds(&second), [AlertKind::Fired]);
        let third = cycle(json!({ "now": 120, "ledger": second.client_state }));
        assert_eq!(kinds(&third), []);

        let mut client_state = third.client_state.unwrap();
        let recovery = client_state.outage().recover(Dialect::Postgres, Instant::now()).unwrap();
        assert_eq!(recovery.kind, AlertKind::Resolved);
        assert_eq!(recovery.payload.read::<Verdict>().unwrap().database.name, "shop");
        assert!(client_state.outage().recover(Dialect::Postgres, Instant::now()).is_none());
    }

    #[test]
    fn a_client_that_cannot_keep_its_state_alerts_at_once() {
        let only = cycle(json!({ "now": 0, "ledger": { "fleeting": true } }));
        assert_eq!(kinds(&only), [AlertKind::Fired]);
    }

    #[test]
    fn a_bundled_observer_speaks_only_if_the_call_has_to_do_with_it() {
        let speaker = |options| cycle(options).checks.remove(0).id;
        assert_eq!(speaker(json!({})), "database");
        assert_eq!(speaker(json!({ "only": ["h-01"] })), "H-01");
        assert_eq!(speaker(json!({ "facts": { "containers": [] } })), "H-01");
    }
}
