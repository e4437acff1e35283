//! A process or a session that holds a lock or waits for one, and the strength of that lock.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::Value;

/// The columns of [`Holder::row`].
pub const COLUMNS: [&str; 7] = ["pid", "command", "lock", "object", "granted", "is_self", "blocked_by"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// `None` in a row that says what could not be seen, and for a prepared transaction.
    pub pid: Option<i64>,
    pub command: String,
    pub lock: Lock,
    pub object: Option<String>,
    pub granted: Option<bool>,
    pub is_self: bool,
    pub blocked_by: Vec<i64>,
}

impl Holder {
    /// A row that says why some holders could not be seen.
    pub(crate) fn unseen(why: String) -> Self {
        Self {
            pid: None,
            command: why,
            lock: Lock::Unknown,
            object: None,
            granted: None,
            is_self: false,
            blocked_by: Vec::new(),
        }
    }

    /// Whether the row only says what could not be seen.
    pub fn is_unseen(&self) -> bool {
        self.lock == Lock::Unknown
    }

    pub fn row(self) -> Vec<Value> {
        vec![
            self.pid.into(),
            self.command.into(),
            self.lock.as_str().into(),
            self.object.into(),
            self.granted.into(),
            self.is_self.into(),
            Value::json(&self.blocked_by),
        ]
    }
}

/// What a process holds on a SQLite database, from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileLock {
    Open,
    Read,
    Checkpoint,
    Write,
    Exclusive,
}

impl FileLock {
    const ALL: [Self; 5] = [Self::Open, Self::Read, Self::Checkpoint, Self::Write, Self::Exclusive];

    fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Read => "read",
            Self::Checkpoint => "checkpoint",
            Self::Write => "write",
            Self::Exclusive => "exclusive",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Lock {
    File(FileLock),
    /// A lock mode by Postgres's own name for it.
    Postgres(String),
    /// The holder could not be inspected.
    Unknown,
}

impl Lock {
    pub fn as_str(&self) -> &str {
        match self {
            Self::File(lock) => lock.name(),
            Self::Postgres(mode) => mode,
            Self::Unknown => "unknown",
        }
    }

    /// Whether it is no more than any reader holds.
    pub fn only_reads(&self) -> bool {
        match self {
            Self::File(lock) => *lock <= FileLock::Read,
            Self::Postgres(mode) => mode == "AccessShareLock",
            Self::Unknown => false,
        }
    }

    pub fn may_block_readers(&self) -> bool {
        match self {
            Self::File(lock) => *lock == FileLock::Exclusive,
            Self::Postgres(mode) => mode == "AccessExclusiveLock",
            Self::Unknown => true,
        }
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl From<String> for Lock {
    fn from(name: String) -> Self {
        match FileLock::ALL.into_iter().find(|lock| lock.name() == name) {
            Some(lock) => Self::File(lock),
            None if name == Self::Unknown.as_str() => Self::Unknown,
            None => Self::Postgres(name),
        }
    }
}

impl From<Lock> for String {
    fn from(lock: Lock) -> Self {
        lock.as_str().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lock_is_read_back_from_its_json() {
        let others = [Lock::Unknown, Lock::Postgres("ShareLock".into())];
        for lock in FileLock::ALL.map(Lock::File).into_iter().chain(others) {
            let json = serde_json::to_string(&lock).unwrap();
            assert_eq!(json, format!("\"{lock}\""));
            assert_eq!(serde_json::from_str::<Lock>(&json).unwrap(), lock);
        }
    }
}
