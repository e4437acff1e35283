//! What a probe must know about the table that a statement writes.

use std::rc::Rc;

use super::{read_create, underivable};
use crate::base::cache::Cached;
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::Sandbox;
use crate::engine::triggers::GuardName;
use crate::sql::Affinity;
use crate::sql::ast::{Create, CreateBody, Event, IndexKey, ObjectKind, Span, Timing};
use crate::sql::{NotUnderstood, Relation};

pub trait WriteTargets {
    /// The table that a write to this name reaches, if there is one. Call it inside the sandbox.
    fn write_target(
        &self,
        sandbox: &Sandbox,
        table: &Relation,
        settings: WriteSettings,
    ) -> Result<Option<WriteTarget>>;
}

/// What a script's pragmas, and a write's own words, change about it.
#[derive(Clone, Copy, Default)]
pub struct WriteSettings {
    pub ignores_checks: bool,
    pub enforces_foreign_keys: bool,
    /// It is an OR REPLACE, whose deletions can cascade.
    pub replaces_rows: bool,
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
    /// A key of its own says ON CONFLICT REPLACE, as only one on SQLite can.
    pub replaces_on_conflict: bool,
    /// Other tables inherit from it. A query reads their rows too, but its keys don't cover them.
    pub has_heirs: bool,
}

#[derive(Clone)]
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
#[derive(Clone, PartialEq)]
pub enum StoredType {
    Affinity(Affinity),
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
            Self::Affinity(affinity) => affinity.name(),
            Self::Named(name) => name,
        }
    }
}

impl WriteTarget {
    /// An ordinary table, of which nothing is known yet.
    pub fn empty() -> Self {
        Self {
            schema: None,
            columns: Vec::new(),
            unique_indexes: Vec::new(),
            checks: Vec::new(),
            hooks: Vec::new(),
            is_ordinary: true,
            replaces_on_conflict: false,
            has_heirs: false,
        }
    }

    /// Takes in the definition of an index or a trigger on the table. `create` was read from `sql`.
    pub fn add_index_or_trigger(&mut self, sql: &str, create: &Create) -> Result<()> {
        if create.kind == ObjectKind::Index && !create.modifiers.unique {
            return Ok(());
        }
        let name = create.name.as_ref().map_or("", |path| &path.name.folded);
        match stored_body(create)? {
            CreateBody::Index(index) => self.unique_indexes.push(UniqueIndex {
                name: Some(name.into()),
                are_nulls_equal: index.nulls_not_distinct,
                ..UniqueIndex::new(sql, &index.keys, index.predicate.as_ref().map(|clause| clause.span))
            }),
            // Those that enforce a check change no row.
            CreateBody::Trigger(_) if GuardName::is_in(name) => {}
            CreateBody::Trigger(trigger) => self.hooks.push(Hook {
                trigger: Some(name.into()),
                description: format!("the trigger {name}"),
                events: trigger.events.clone(),
                columns: trigger.columns.clone(),
                is_before: trigger.timing != Timing::After,
                is_for_each_row: trigger.each_row,
            }),
            _ => return Err(Error::internal("a definition is of neither an index nor a trigger")),
        }
        Ok(())
    }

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
    /// The spans are in `sql`.
    pub fn new(sql: &str, keys: &[IndexKey], predicate: Option<Span>) -> Self {
        let key = |key: &IndexKey| UniqueKey {
            column: key.column().map(String::from),
            sql: key.value().span.text(sql).into(),
            collation: key.collation().map(String::from),
        };
        Self {
            name: None,
            keys: keys.iter().map(key).collect(),
            predicate: predicate.map(|span| span.text(sql).into()),
            are_nulls_equal: false,
        }
    }
}

impl Cached for Create {
    const CAPACITY: usize = 256 << 10;
}

/// Reads a CREATE that the engine has stored for a target. Many statements may write that one table.
pub fn read_stored(sandbox: &Sandbox, sql: &str) -> Result<Rc<Create>> {
    let read = || read_create(sandbox.db.dialect(), sql)?.map_err(|cause| unreadable(&cause));
    sandbox.session.cache::<Create>().get_or_make(sql, read)
}

/// The body of such a CREATE, for a probe that can't do without it.
pub fn stored_body(create: &Create) -> Result<&CreateBody> {
    create.body.as_ref().map_err(unreadable)
}

fn unreadable(cause: &NotUnderstood) -> Error {
    underivable(&format!("a definition that is stored for its table isn't understood: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;

    fn target_with(sql: &str) -> Result<WriteTarget> {
        let mut target = WriteTarget::empty();
        target.add_index_or_trigger(sql, &read_create(Dialect::Postgres, sql)?.unwrap())?;
        Ok(target)
    }

    #[test]
    fn a_unique_index_keeps_its_keys_apart_from_their_collations() {
        let sql = r#"CREATE UNIQUE INDEX i ON t USING btree (a COLLATE "C" DESC, ((b + 1))) WHERE (c > 0)"#;
        let index = target_with(sql).unwrap().unique_indexes.remove(0);
        assert_eq!(index.name.as_deref(), Some("i"));
        assert_eq!(index.keys[0].column.as_deref(), Some("a"));
        assert_eq!(index.keys[0].collation.as_deref(), Some("C"));
        assert_eq!(index.keys[1].column, None);
        assert_eq!(index.keys[1].sql, "b + 1");
        assert_eq!(index.predicate.as_deref(), Some("(c > 0)"));
    }

    #[test]
    fn only_an_index_that_matters_must_be_understood() {
        assert!(target_with("CREATE INDEX i ON t (a) SOMEHOW").unwrap().unique_indexes.is_empty());
        let refusal = target_with("CREATE UNIQUE INDEX i ON t (a) SOMEHOW").err().unwrap();
        assert_eq!(refusal.kind, Kind::NeedsProbe);
    }
}
