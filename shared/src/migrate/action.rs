//! What a statement is meant to bring about.

use super::object::{Class, Object};
use crate::base::Dialect;

pub enum Action {
    /// INSERT, UPDATE or DELETE.
    Rows,
    Create {
        object: Object,
        replace: bool,
        concurrently: bool,
    },
    /// `again` is the statement in a form that tolerates objects that are gone already.
    Drop {
        objects: Vec<Object>,
        again: String,
        concurrently: bool,
    },
    Rename {
        from: Object,
        to: Object,
    },
    UserVersion(String, i64),
    JournalMode(String, String),
    ForeignKeys(bool),
    /// A pragma that changes how the script's own statements work, and is restored afterwards.
    WhileApplying(String),
    /// It changes nothing that is stored.
    Ignored,
    /// It can run under an explicit probe. The text says why it has no derived one.
    Opaque(String),
    /// It can't run inside a transaction.
    Outside(&'static str),
}

impl Action {
    pub fn makes(&self) -> &[Object] {
        match self {
            Self::Create { object, .. } | Self::Rename { to: object, .. } => std::slice::from_ref(object),
            _ => &[],
        }
    }

    pub fn removes(&self) -> &[Object] {
        match self {
            Self::Drop { objects, .. } => objects,
            Self::Rename { from, .. } => std::slice::from_ref(from),
            _ => &[],
        }
    }

    pub fn note(&self) -> Option<&'static str> {
        match self {
            Self::Ignored => {
                Some("not run, since it stores nothing; if the connection needs it, run it yourself")
            }
            Self::ForeignKeys(_) | Self::WhileApplying(_) => {
                Some("in force only while the script is applied")
            }
            _ => None,
        }
    }

    /// The strongest lock that it takes when it runs.
    pub fn lock(&self, dialect: Dialect) -> Option<&'static str> {
        Some(match (self, dialect) {
            (Self::Ignored | Self::ForeignKeys(_) | Self::WhileApplying(_), _) => return None,
            (Self::JournalMode(..) | Self::Outside(_), Dialect::Sqlite) => "exclusive",
            (_, Dialect::Sqlite) => "write",
            (Self::Rows, _) => "ROW EXCLUSIVE",
            (Self::Create { concurrently: true, .. } | Self::Drop { concurrently: true, .. }, _) => {
                "SHARE UPDATE EXCLUSIVE"
            }
            (Self::Create { object, .. }, _) => match object.class {
                Class::Index { .. } => "SHARE",
                Class::Trigger | Class::Constraint { foreign: true } => "SHARE ROW EXCLUSIVE",
                Class::Validation => "SHARE UPDATE EXCLUSIVE",
                Class::Label => "EXCLUSIVE",
                _ => "ACCESS EXCLUSIVE",
            },
            (Self::Drop { .. } | Self::Rename { .. }, _) => "ACCESS EXCLUSIVE",
            _ => "unknown",
        })
    }
}
