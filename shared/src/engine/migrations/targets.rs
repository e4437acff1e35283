//! What a probe must know about the table that a statement writes.

use super::underivable;
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::Sandbox;
use crate::sql::Relation;
use crate::sql::create::{Index, Key, Trigger};
use crate::sql::cursor::Cursor;

pub trait WriteTargets {
    /// The table that a write to this name reaches, if there is one. Call it inside the sandbox.
    fn write_target(
        &self,
        sandbox: &Sandbox,
        table: &Relation,
        settings: WriteSettings,
    ) -> Result<Option<WriteTarget>>;
}

/// What a script's pragmas change about its writes.
#[derive(Clone, Copy, Default)]
pub struct WriteSettings {
    pub ignores_checks: bool,
    pub enforces_foreign_keys: bool,
}

pub struct WriteTarget {
    /// `None` for a table with no columns.
    pub schema: Option<String>,
    pub columns: Vec<TargetColumn>,
    pub unique_indexes: Vec<UniqueIndex>,
    /// The CHECK constraints for which a row can be ignored, as only SQLite can.
    pub checks: Vec<String>,
    pub hooks: Vec<Hook>,
    /// It is no view, and no virtual or foreign table. What a write does to one of those is unknown.
    pub is_ordinary: bool,
}

pub struct TargetColumn {
    pub name: String,
    pub stored_type: StoredType,
    pub collation: Option<String>,
    /// A row with NULL in it can be ignored, as only SQLite can.
    pub refuses_null: bool,
    /// Its default or, if it is generated, its expression.
    pub default: Option<String>,
    pub is_generated: bool,
    /// Its default is the next number of a sequence, or the next rowid.
    pub is_counted: bool,
}

/// What a value is converted to when it is stored: one of SQLite's affinities, or a Postgres type.
#[derive(PartialEq)]
pub enum StoredType {
    Integer,
    Real,
    Numeric,
    Text,
    /// It is stored as it is.
    Any,
    Named(String),
}

#[derive(Clone)]
pub struct UniqueIndex {
    pub name: Option<String>,
    pub keys: Vec<UniqueKey>,
    pub predicate: Option<String>,
    pub are_nulls_equal: bool,
}

#[derive(Clone)]
pub struct UniqueKey {
    /// The column, if the key is just one.
    pub column: Option<String>,
    pub sql: String,
    pub collation: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Insert,
    Update,
    Delete,
}

/// Something else that a write sets off: a trigger, or a foreign key's action.
pub struct Hook {
    pub trigger: Option<String>,
    /// What a message calls it.
    pub description: String,
    pub events: Vec<Event>,
    /// Those of `UPDATE OF`.
    pub columns: Vec<String>,
    /// It fires before the write or instead of it, and so even for a row that is then turned away.
    pub is_before: bool,
    pub is_for_each_row: bool,
}

impl StoredType {
    /// As CAST takes it.
    pub fn name(&self) -> &str {
        match self {
            Self::Integer => "integer",
            Self::Real => "real",
            Self::Numeric => "numeric",
            Self::Text => "text",
            Self::Any => "blob",
            Self::Named(name) => name,
        }
    }
}

impl WriteTarget {
    pub fn place_of(&self, column: &str) -> Result<usize> {
        if let Some(place) = self.columns.iter().position(|own| own.name == column) {
            return Ok(place);
        }
        if ["rowid", "oid", "_rowid_"].contains(&column) {
            return Err(underivable("it sets the rowid by that name"));
        }
        Err(Error::new(Kind::MissingColumn, format!("no such column: {column}"))
            .about(Subject::Column(column.into())))
    }
}

impl UniqueIndex {
    pub fn new(keys: &[Key], predicate: Option<Cursor>) -> Self {
        let key = |key: &Key| UniqueKey {
            column: key.column(),
            sql: key.expression.text().into(),
            collation: key.collation.clone(),
        };
        Self {
            name: None,
            keys: keys.iter().map(key).collect(),
            predicate: predicate.map(|sql| sql.text().into()),
            are_nulls_equal: false,
        }
    }

    pub fn of(name: &str, index: &Index) -> Self {
        Self {
            name: Some(name.into()),
            are_nulls_equal: index.nulls_not_distinct,
            ..Self::new(&index.keys, index.predicate)
        }
    }
}

impl Hook {
    pub fn of(name: &str, trigger: Trigger) -> Self {
        let event = |name: &&str| match *name {
            "insert" => Some(Event::Insert),
            "update" => Some(Event::Update),
            "delete" => Some(Event::Delete),
            _ => None,
        };
        Self {
            trigger: Some(name.into()),
            description: format!("the trigger {name}"),
            events: trigger.events.iter().filter_map(event).collect(),
            columns: trigger.columns,
            is_before: trigger.timing != "after",
            is_for_each_row: trigger.each_row,
        }
    }
}
