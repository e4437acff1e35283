//! An alert that waits in the state file, because the database's outbox could not take it.

use canary_core::api::results::{self, Alert, Received};
use canary_core::base::time::Instant;
use serde::{Deserialize, Serialize, Serializer};

use crate::sample::SampleLimit;

/// An alert as its cycle gave it, with the attempts since, and the time of the next.
#[derive(Clone, Deserialize)]
#[serde(from = "Received<Alert>")]
pub struct HeldAlert {
    received: Received<Alert>,
    retry_at: Option<Instant>,
}

impl From<Received<Alert>> for HeldAlert {
    /// A time that can't be read makes the alert due at once.
    fn from(received: Received<Alert>) -> Self {
        #[derive(Default, Deserialize)]
        struct Schedule {
            retry_at: Option<Instant>,
        }

        let Schedule { retry_at } = results::read(&received.json.to_string()).unwrap_or_default();
        Self { received, retry_at }
    }
}

impl Serialize for HeldAlert {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.received.serialize(serializer)
    }
}

impl HeldAlert {
    pub fn alert(&self) -> &Alert {
        &self.received.value
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    /// Bounds what is stored. What is sent is bounded by the webhook.
    pub fn limit_sample(&mut self, limit: SampleLimit) {
        limit.apply_to_alert(&mut self.received.json);
    }

    pub fn count_attempt(&mut self) {
        let attempts = self.alert().attempts.saturating_add(1);
        self.received.value.attempts = attempts;
        self.received.set_field("attempts", attempts);
    }

    pub fn put_off_until(&mut self, time: Instant) {
        self.retry_at = Some(time);
        self.received.set_field("retry_at", time.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_alert_is_stored_as_it_came_with_its_attempts() {
        let fields = r#""kind":"fired","added_later":1.0,"check_id":"T","severity":"major","payload":{}"#;
        let mut held: HeldAlert = serde_json::from_str(&format!(r#"{{"attempts":0,{fields}}}"#)).unwrap();
        held.count_attempt();
        held.put_off_until(Instant::EPOCH);
        let stored = format!(r#"{{"attempts":1,{fields},"retry_at":"1970-01-01T00:00:00Z"}}"#);
        assert_eq!(serde_json::to_string(&held).unwrap(), stored);
        let reopened: HeldAlert = serde_json::from_str(&stored).unwrap();
        assert_eq!(reopened.retry_at(), Some(Instant::EPOCH));
    }
}
