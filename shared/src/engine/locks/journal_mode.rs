//! The ways in which SQLite can keep a database's journal.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::value::cut;
use crate::base::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JournalMode {
    Delete,
    Truncate,
    Persist,
    Memory,
    Wal,
    Off,
}

impl JournalMode {
    const ALL: [Self; 6] = [Self::Delete, Self::Truncate, Self::Persist, Self::Memory, Self::Wal, Self::Off];

    /// A misspelt mode is refused here, since SQLite itself would ignore it.
    pub fn named(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name)) {
            Some(mode) => Ok(mode),
            None => Err(Error::input(format!("{:?} is not a journal mode", cut(name)))
                .suggest(name, Self::ALL.map(Self::name))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Truncate => "truncate",
            Self::Persist => "persist",
            Self::Memory => "memory",
            Self::Wal => "wal",
            Self::Off => "off",
        }
    }
}

impl fmt::Display for JournalMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_is_named_in_any_case_and_a_misspelt_one_is_refused() {
        assert_eq!(JournalMode::named("WAL").unwrap(), JournalMode::Wal);
        assert!(JournalMode::named("wall").unwrap_err().message.ends_with(r#"did you mean "wal"?"#));
    }
}
