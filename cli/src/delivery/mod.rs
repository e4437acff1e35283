//! Delivering alerts at least once: those of the state file, then those of the database's outbox.

mod message;
mod webhook;

use std::time::Duration;

use canary_core::base::time::{Instant, Span};
use canary_core::{Result, Value};
use serde_json::{Value as Json, json};
pub use webhook::Webhook;

use crate::db::Db;
use crate::output::{self, plain};
use crate::state::State;
use crate::stop;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

/// One round of attempts.
pub struct Round<'a> {
    pub webhook: &'a Webhook,
    pub state: &'a mut State,
    /// No attempt but the first of each outbox starts after this, so that cycles keep their time.
    pub deadline: std::time::Instant,
    /// When something that is still undelivered can be tried.
    pub again: Option<Instant>,
}

impl Round<'_> {
    fn come_back_at(&mut self, time: Instant) {
        self.again = Some(self.again.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether an attempt may start. A time that is absurdly far off comes from a clock that was wrong.
    fn is_due(&mut self, not_before: Option<Instant>, is_first: bool) -> bool {
        let now = Instant::now();
        let waits = [not_before, self.state.quiet_until].into_iter().flatten();
        let until =
            waits.filter(|time| *time > now && (*time - now).duration() <= webhook::LONGEST_WAIT).max();
        let until = until.or((!is_first && std::time::Instant::now() > self.deadline).then_some(now));
        until.inspect(|time| self.come_back_at(*time)).is_none()
    }

    /// `None` if it was taken; otherwise how long to leave it.
    fn attempt(&mut self, alert: &Json) -> Result<Option<Span>> {
        let Err(refusal) = self.webhook.send(alert)? else { return Ok(None) };
        let doublings = alert["attempts"].as_u64().unwrap_or(1).clamp(1, 16) - 1;
        let back_off = Duration::from_secs(1 << doublings).min(LONGEST_BACK_OFF);
        let wait = Span::from(back_off.max(refusal.retry_after.unwrap_or_default()));
        if let Some(asked) = refusal.retry_after {
            self.state.quiet_until = Some(Instant::now() + asked.into());
        }
        let (kind, id) = (plain(&alert["kind"]), plain(&alert["check_id"]));
        output::warn(&format!(
            "the webhook did not take the `{kind}` alert of {id}: {}; it is due again in {wait}",
            refusal.why
        ));
        Ok(Some(wait))
    }

    /// A check's later alerts wait for its first, and no other check's do.
    pub fn deliver_own(&mut self) -> Result<()> {
        let (mut held, mut index, mut is_first) = (Vec::new(), 0, true);
        while let Some(mut alert) = self.state.outbox.get(index).cloned() {
            let retry_at = alert["retry_at"].as_str().and_then(Instant::parse);
            if !held.contains(&alert["check_id"]) && self.is_due(retry_at, is_first) {
                (alert["attempts"], is_first) = ((alert["attempts"].as_u64().unwrap_or(0) + 1).into(), false);
                let Some(wait) = self.attempt(&alert)? else {
                    self.state.outbox.remove(index);
                    continue;
                };
                self.come_back_at(Instant::now() + wait);
                alert["retry_at"] = (Instant::now() + wait).to_string().into();
            }
            held.push(alert["check_id"].clone());
            self.state.outbox[index] = alert;
            index += 1;
        }
        Ok(())
    }

    /// Each alert is leased while it is sent, so that no other watcher sends it too.
    pub fn deliver_stored(&mut self, db: &Db) -> Result<()> {
        let claim =
            json!({ "limit": 1, "lease": Span::from(self.webhook.timeout + Duration::from_secs(30)) });
        let mut is_first = true;
        while self.is_due(None, std::mem::take(&mut is_first)) {
            stop::check()?;
            let claimed: Json = db.call("canary_claim_alerts", &[Value::json(&claim)])?;
            claimed["next_at"]
                .as_str()
                .and_then(Instant::parse)
                .into_iter()
                .for_each(|time| self.come_back_at(time));
            let alert = &claimed["alerts"][0];
            let Some(id) = alert["id"].as_i64() else { break };
            // A `resolved` from the database must not overtake the `fired` that we still hold.
            let is_behind = self.state.outbox.iter().any(|own| own["check_id"] == alert["check_id"]);
            let outcome = if is_behind { Ok(Some(Span::seconds(5))) } else { self.attempt(alert) };
            stop::regardless(|| match outcome.clone().unwrap_or(Some(Span::ZERO)) {
                None => db.call::<Json>("canary_mark_delivered", &[id.into()]),
                Some(wait) => db.call("canary_defer_alert", &[id.into(), wait.to_string().into()]),
            })?;
            outcome?.into_iter().for_each(|wait| self.come_back_at(Instant::now() + wait));
        }
        Ok(())
    }
}
