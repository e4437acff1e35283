//! The one cycle that runs outside the database: the one that finds it down.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::alerts::Payload;
use super::outbox;
use super::run::Cycle;
use crate::base::time::Instant;
use crate::base::{Dialect, Result, json};
use crate::checks::{self, Confirmed, Identity, Markers, Options, Outcome, Status, Verdict};
use crate::model::pack::{Check, Observer, Severity, Sql, fold};
use crate::store::{Entry, Tracking};

/// The observer that speaks for the database while none can be read from it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutageState {
    /// It declares its witnesses' facts itself.
    observer: Option<Check>,
    tracking: Tracking,
    /// As the outage's alert named it, so that its recovery can be paired with it.
    database: String,
}

fn self_contained(entry: &Entry) -> Check {
    let mut check = Check { examples: Vec::new(), ..(*entry.check).clone() };
    let declared =
        entry.check.uses().filter_map(|(name, _)| Some((name, entry.check.fact(&entry.shared, name)?)));
    check.facts.extend(declared.map(|(name, fact)| (name.into(), fact.clone())));
    check
}

/// For a database whose checks have no observer.
fn stand_in() -> Check {
    Check {
        id: "database".into(),
        name: Some("The database can be checked".into()),
        severity: Severity::Critical,
        runbook: Some(
            "Nothing is being checked. See that the database is up, and still has its checks.".into(),
        ),
        observer: Some(Observer {
            roster: Sql::portable("SELECT 1"),
            subject: None,
            witnesses: Default::default(),
        }),
        ..Check::default()
    }
}

/// For a database that has never answered: a bundled observer that the call has something to do with.
fn guess(options: &Options) -> Check {
    let is_meant = |entry: &Entry| {
        entry.check.uses().any(|(fact, _)| options.facts.contains_key(fact))
            || options.only.iter().flatten().any(|id| fold(id) == entry.key())
    };
    Entry::bundled()
        .find(|entry| entry.observer && is_meant(entry))
        .map_or_else(stand_in, |entry| self_contained(&entry))
}

impl OutageState {
    /// A run of only some checks may not have met the observer, so it dismisses none.
    pub(super) fn appoint(&mut self, observer: Option<&Entry>, saw_every_check: bool) {
        if saw_every_check || self.observer.is_none() {
            self.observer = Some(observer.map_or_else(stand_in, self_contained));
        }
    }

    fn advance(&mut self, check: &Check, confirmed: Confirmed) -> (Outcome, Option<Json>) {
        self.tracking.markers.clone_from(&confirmed.markers);
        let outcome = Outcome { confirmed, shielded: false, guarded: false };
        let news = self.tracking.alerted.advance(&outcome, false);
        let alert =
            news.map(|(kind, severity)| outbox::unstored(kind, severity, &Payload::new(check, &outcome)));
        (outcome, alert)
    }

    pub(super) fn recover(&mut self, dialect: Dialect, now: Instant) -> Option<Json> {
        let (check, database) =
            (self.observer.clone()?, Identity { dialect, name: std::mem::take(&mut self.database) });
        let mut verdict = Verdict::unjudged(&check, database, now);
        (verdict.status, verdict.reason, verdict.message) =
            (Status::Pass, None, "the database answers again".into());
        self.advance(&check, Confirmed { verdict, markers: Markers::new(), firing: Vec::new() }).1
    }
}

/// What `canary_run(options)` would have answered about a database that it couldn't be run in.
pub fn outage(dialect: Dialect, database: &str, options: &str, why: &str) -> Result<String> {
    let options = Options::for_cycle(Some(options))?;
    let mut ledger = options.ledger.clone().unwrap_or_default();
    let check = ledger.sentry.observer.get_or_insert_with(|| guess(&options)).clone();
    ledger.sentry.database = database.into();
    let (database, now) =
        (Identity { dialect, name: database.into() }, options.now.unwrap_or_else(Instant::now));
    let judged = checks::unreachable(&check, Verdict::unjudged(&check, database, now), &options, why)?;
    ledger.sentry.tracking.markers.retain(|_, _| !ledger.fleeting);
    let confirmed = checks::confirm(&judged, check.wait(), &ledger.sentry.tracking.markers, ledger.mode());
    let (outcome, alert) = ledger.sentry.advance(&check, confirmed);
    let unrecorded = Some(("unreachable", why.into()));
    Ok(json::write(&Cycle::new(vec![outcome], alert.into_iter().collect(), unrecorded, Some(ledger))))
}
