//! Trying again when the database has given up on a call through no fault of the call's, and kept
//! nothing of it. Each attempt has a new connection, since a standby ends the session that it interrupts.

use canary_core::api::results::{Status, Verdict};
use canary_core::{Error, Kind, Result};

use canary_pg_client::extension_0_1;

use super::{Db, Target};
use crate::stop;

/// Each attempt may wait behind one more step of a migration.
const MOST_BEHIND_MIGRATIONS: usize = 4;
/// A call that outlasts a standby's patience twice would most likely do so every time.
const MOST_IN_CONFLICT: usize = 2;

/// A concurrent build of an index waits for other transactions a few times, and a migration gives way each time.
const MOST_GIVING_WAY: usize = 10;

/// Which attempt this is, from 1.
#[derive(Clone, Copy)]
pub struct Attempt(usize);

impl Attempt {
    /// Fails if a verdict says only to try again, and there is an attempt left to do so.
    pub fn accept<'a>(self, verdicts: impl IntoIterator<Item = &'a Verdict>) -> Result<()> {
        for verdict in verdicts {
            if let Some(error) = setback(verdict)
                && self.may_follow(&error)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Whether another attempt is to follow this one's error.
    fn may_follow(self, error: &Error) -> bool {
        match (error.kind, error.sqlstate()) {
            (Kind::Rewritten, _) => self.0 < MOST_BEHIND_MIGRATIONS,
            (Kind::GaveWay, _) => self.0 < MOST_GIVING_WAY,
            // A serialization failure or a deadlock, which are also the codes of a recovery conflict.
            (_, "40001" | "40P01") => self.0 < MOST_IN_CONFLICT,
            _ => false,
        }
    }
}

/// The error behind a verdict that a later snapshot could mend.
fn setback(verdict: &Verdict) -> Option<Error> {
    for kind in [Kind::Rewritten, Kind::StaleSnapshot] {
        if verdict.status == Status::Error && verdict.reason.as_deref() == Some(kind.reason()) {
            return Some(Error::new(kind, &verdict.message));
        }
    }
    if extension_0_1::is_overtaken_observer(verdict) {
        return Some(Error::new(Kind::Rewritten, &verdict.message));
    }
    None
}

impl Target {
    /// Connects and runs `work`, again if need be.
    pub fn with_retries<T>(&self, mut work: impl FnMut(&Db, Attempt) -> Result<T>) -> Result<T> {
        let mut attempt = Attempt(1);
        loop {
            match self.connect().and_then(|db| work(&db, attempt)) {
                Err(error) if attempt.may_follow(&error) => stop::check()?,
                result => return result,
            }
            attempt.0 += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempts_at(error: &Error) -> usize {
        (1..).find(|number| !Attempt(*number).may_follow(error)).unwrap()
    }

    #[test]
    fn only_what_a_new_transaction_could_mend_is_tried_again_and_not_for_ever() {
        assert_eq!(attempts_at(&Error::new(Kind::Rewritten, "")), 4);
        for (sqlstate, attempts) in [("40001", 2), ("40P01", 2), ("55P03", 1), ("57P01", 1), ("08006", 1)] {
            assert_eq!(attempts_at(&Error::from_postgres(sqlstate, String::new())), attempts, "{sqlstate}");
        }
    }
}
