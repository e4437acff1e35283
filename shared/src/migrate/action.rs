//! What a statement is meant to bring about.

use std::rc::Rc;

use super::copy::CopyIn;
use super::header::HeaderPragma;
use crate::base::{Dialect, Error, Result};
use crate::engine::migrations::{ObjectClass, SchemaObject, Work, may_be_same};
use crate::sql::ast::{Firing, Property, Setting, SettingChange, Statement, Triggers, Write};
use crate::sql::grammar;

pub enum Action {
    /// INSERT, UPDATE or DELETE.
    Rows(WriteTree),
    Create {
        object: SchemaObject,
        replace: bool,
        concurrently: bool,
    },
    Drop {
        objects: Vec<SchemaObject>,
        /// The statement in a form that passes over the objects that are gone already.
        tolerant_sql: String,
        cascade: bool,
        concurrently: bool,
    },
    Rename {
        from: SchemaObject,
        to: SchemaObject,
    },
    /// It gives properties of objects their values, as COMMENT and GRANT do. All are of one kind.
    Properties(Vec<Setting>),
    Header(HeaderPragma),
    JournalMode {
        schema: String,
        /// As the script spells it. It may name no mode.
        mode: String,
    },
    ForeignKeys(bool),
    /// The pragma of this name changes how the script's own statements work, and is restored afterwards.
    WhileApplying(String),
    /// One of Postgres's settings. It holds from here on, and is undone afterwards.
    Set(SettingChange),
    /// `COPY … FROM STDIN`. Its data is part of the statement as it is written.
    Copy(Box<CopyIn>),
    /// A dump has it, but it is not to be run. The text is its note.
    PassedOver(&'static str),
    /// It changes nothing that is stored.
    Ignored,
    /// It can run under an explicit probe. The text says why it has no derived one.
    Opaque(String),
    /// The same, for one that is known to change rows.
    OpaqueRows(String),
    /// A statement of this name can't run inside a transaction.
    Outside(&'static str),
}

/// The tree of a write that is understood. A long script doesn't hold them all, since each takes
/// fifty times the memory of its text.
pub struct WriteTree(pub Option<Rc<Write>>);

impl WriteTree {
    /// `sql` is the text of its command.
    pub fn get(&self, dialect: Dialect, sql: &str) -> Result<Rc<Write>> {
        if let Some(write) = &self.0 {
            return Ok(write.clone());
        }
        match grammar::statement(dialect, sql) {
            Ok(Statement::Write(write)) => Ok(write.into()),
            _ => Err(Error::internal("a write can't be read again")),
        }
    }
}

impl Action {
    /// That of a statement which adds a part to a table or to an enum.
    pub fn adding(object: SchemaObject) -> Self {
        Self::Create { object, replace: false, concurrently: false }
    }

    pub fn made(&self) -> Option<&SchemaObject> {
        match self {
            Self::Create { object, .. } | Self::Rename { to: object, .. } => Some(object),
            _ => None,
        }
    }

    pub fn removed(&self) -> &[SchemaObject] {
        match self {
            Self::Drop { objects, .. } => objects,
            Self::Rename { from, .. } => std::slice::from_ref(from),
            _ => &[],
        }
    }

    pub fn makes(&self, object: &SchemaObject) -> bool {
        self.made().is_some_and(|made| made.may_be(object))
    }

    pub fn removes(&self, object: &SchemaObject) -> bool {
        self.removed().iter().any(|removed| removed.may_be(object))
    }

    /// How it enables or disables this trigger, if it may.
    pub fn firing_of(&self, trigger: &SchemaObject) -> Option<&Firing> {
        let Self::Properties(settings) = self else { return None };
        let Setting { target, property: Property::Firing(firing), .. } = settings.first()? else {
            return None;
        };
        let is_another = matches!(&firing.triggers, Triggers::Named(name) if *name != trigger.name.name);
        (!is_another && may_be_same(target.relation()?, trigger.owner.as_ref()?)).then_some(firing)
    }

    /// Whether it sets the same stored pragma as the earlier `other`, so that only this one counts.
    pub fn sets_same_pragma(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Header(later), Self::Header(earlier)) => earlier.is_overridden_by(later),
            (Self::JournalMode { schema: own, .. }, Self::JournalMode { schema: others, .. }) => {
                own == others
            }
            _ => false,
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
            Self::Set(_) => Some("in force for the rest of the script and its probes, and then undone"),
            Self::PassedOver(note) => Some(note),
            _ => None,
        }
    }

    /// `None` if it takes no lock.
    pub fn work(&self) -> Option<Work> {
        Some(match self {
            Self::Ignored | Self::ForeignKeys(_) | Self::WhileApplying(_) => return None,
            Self::Set(_) | Self::PassedOver(_) => return None,
            Self::Rows(_) | Self::OpaqueRows(_) | Self::Copy(_) => Work::Rows,
            Self::Create { concurrently: true, .. } | Self::Drop { concurrently: true, .. } => {
                Work::Concurrent
            }
            Self::Create { object, .. } => Work::Create(object.class),
            Self::Drop { .. } | Self::Rename { .. } => Work::DropOrRename,
            Self::JournalMode { .. } | Self::Outside(_) => Work::WholeDatabase,
            Self::Properties(settings) => match settings.first()?.property {
                Property::Comment(_) => Work::Comment,
                Property::Privileges(_) | Property::OwnedBy(_) => Work::Other,
                Property::Firing(_) => Work::Create(ObjectClass::Trigger),
                _ => Work::Alter,
            },
            Self::Header(_) | Self::Opaque(_) => Work::Other,
        })
    }
}
