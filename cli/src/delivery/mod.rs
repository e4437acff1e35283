//! Delivering alerts at least once: those of the state file, then those of the database's outbox.

mod forwarding;
mod message;
mod proxy;
mod refusal;
mod webhook;

use std::collections::BTreeSet;
use std::time::Duration;

use canary_core::api::calls;
use canary_core::api::results::{Alert, Claimed};
use canary_core::base::time::{Instant, TimeSpan};
use canary_core::{Result, Value};
use serde_json::json;
use webhook::Answer;
pub use webhook::Webhook;

use crate::db::{Db, Target};
use crate::output::{self, Progress};
use crate::state::State;
use crate::stop;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// How much longer than the webhook's time limit an alert is leased for.
const LEASE_MARGIN: Duration = Duration::from_secs(30);
/// How long an alert of the database's waits for an earlier one in the state file.
const WHILE_BEHIND: TimeSpan = TimeSpan::seconds(5);

/// What became of an alert.
#[derive(Clone, Copy)]
enum Attempt {
    Taken,
    RetryAfter(TimeSpan),
}

/// One round of attempts.
pub struct Round<'a> {
    webhook: &'a Webhook,
    state: &'a mut State,
    /// No attempt but the first of each outbox starts after this, so that cycles keep their time.
    deadline: std::time::Instant,
    /// When something that is still undelivered can be tried.
    again: Option<Instant>,
}

/// One second after the first attempt, and twice as long after each later one.
fn back_off(attempts: i64) -> Duration {
    let doublings = attempts.clamp(1, 16) - 1;
    Duration::from_secs(1 << doublings).min(LONGEST_BACK_OFF)
}

impl Round<'_> {
    /// `outbox` is the database, if its outbox can be written. Returns when the next round is due,
    /// if anything is left.
    pub fn run(
        webhook: &Webhook,
        state: &mut State,
        outbox: Option<&Target>,
        deadline: std::time::Instant,
    ) -> Result<Option<Instant>> {
        let _progress = Progress::start("delivering");
        let mut round = Round { webhook, state, deadline, again: None };
        round.deliver_held()?;
        if let Some(target) = outbox
            && let Err(error) = target.connect().and_then(|db| round.deliver_stored(&db))
        {
            stop::check()?;
            output::warn(&format!("the outbox could not be worked through: {error}"));
        }
        Ok(round.again)
    }

    fn come_back_at(&mut self, time: Instant) {
        self.again = Some(self.again.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether an attempt may start. If not, the next round is due when it may.
    fn may_start(&mut self, not_before: Option<Instant>, is_first: bool) -> bool {
        let now = Instant::now();
        // A time that is absurdly far off comes from a clock that was wrong.
        let binds = |time: &Instant| *time > now && (*time - now).duration() <= webhook::LONGEST_WAIT;
        if let Some(until) = [not_before, self.state.quiet_until].into_iter().flatten().filter(binds).max() {
            self.come_back_at(until);
            return false;
        }
        if !is_first && std::time::Instant::now() > self.deadline {
            self.come_back_at(now);
            return false;
        }
        true
    }

    fn attempt(&mut self, alert: &Alert) -> Result<Attempt> {
        let Answer::Refused { why, retry_after } = self.webhook.send(alert)? else {
            return Ok(Attempt::Taken);
        };
        let wait = TimeSpan::from(back_off(alert.attempts).max(retry_after.unwrap_or_default()));
        if let Some(asked) = retry_after {
            self.state.quiet_until = Some(Instant::now() + asked.into());
        }
        output::warn(&format!(
            "the webhook did not take the `{}` alert of {}: {why}; it is due again in {wait}",
            alert.kind.name(),
            alert.check_id
        ));
        Ok(Attempt::RetryAfter(wait))
    }

    /// A check's later alerts wait for its first, and no other check's do.
    fn deliver_held(&mut self) -> Result<()> {
        let mut waiting_checks = BTreeSet::new();
        let mut index = 0;
        let mut is_first = true;
        while let Some(mut held) = self.state.outbox.get(index).cloned() {
            let check_id = held.alert().check_id.clone();
            if !waiting_checks.contains(&check_id) && self.may_start(held.retry_at(), is_first) {
                is_first = false;
                held.count_attempt();
                let Attempt::RetryAfter(wait) = self.attempt(held.alert())? else {
                    self.state.outbox.remove(index);
                    continue;
                };
                let retry_at = Instant::now() + wait;
                self.come_back_at(retry_at);
                held.put_off_until(retry_at);
                self.state.outbox[index] = held;
            }
            waiting_checks.insert(check_id);
            index += 1;
        }
        Ok(())
    }

    /// Each alert is leased while it is sent, so that no other watcher sends it too.
    fn deliver_stored(&mut self, db: &Db) -> Result<()> {
        let claim = json!({ "limit": 1, "lease": TimeSpan::from(self.webhook.timeout + LEASE_MARGIN) });
        let mut is_first = true;
        while self.may_start(None, is_first) {
            is_first = false;
            stop::check()?;
            let claimed: Claimed = db.call(&calls::CLAIM_ALERTS, &[Value::json(&claim)])?;
            if let Some(time) = claimed.next_at {
                self.come_back_at(time);
            }
            let Some(alert) = claimed.alerts.first() else { break };
            self.deliver_claimed(db, alert)?;
        }
        Ok(())
    }

    fn deliver_claimed(&mut self, db: &Db, alert: &Alert) -> Result<()> {
        // A `resolved` from the database must not overtake the `fired` that we still hold.
        let is_behind = self.state.outbox.iter().any(|held| held.alert().check_id == alert.check_id);
        let attempt = if is_behind { Ok(Attempt::RetryAfter(WHILE_BEHIND)) } else { self.attempt(alert) };
        let defer =
            |wait: TimeSpan| db.text(&calls::DEFER_ALERT, &[alert.id.into(), wait.to_string().into()]);
        stop::regardless(|| match attempt {
            Ok(Attempt::Taken) => db.text(&calls::MARK_DELIVERED, &[alert.id.into()]),
            Ok(Attempt::RetryAfter(wait)) => defer(wait),
            // After a signal the lease is given back, for the next watcher.
            Err(_) => defer(TimeSpan::ZERO),
        })?;
        if let Attempt::RetryAfter(wait) = attempt? {
            self.come_back_at(Instant::now() + wait);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_from_a_second_up_to_five_minutes() {
        let seconds = [0, 1, 2, 5, 10, i64::MAX].map(|attempts| back_off(attempts).as_secs());
        assert_eq!(seconds, [1, 1, 2, 16, 300, 300]);
    }
}
