//! What stands in for a real table in a check's SQL: an example's rows, the table with a column that
//! it lacks, or the real one that a temporary table would hide.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::compose::postgres_type;
use super::prove::ExampleFixture;
use crate::base::{Dialect, Result, Value};
use crate::engine::Sandbox;
use crate::engine::SandboxedQuery;
use crate::engine::relations::Located;
use crate::model::pack::PackScope;
use crate::sql::{Relation, lexer, quote};

pub struct TableSubstitutes<'a> {
    sandbox: &'a Sandbox<'a>,
    shared: &'a PackScope,
    pub stage: Option<&'a ExampleFixture<'a>>,
    hidden: Vec<String>,
    notes: RefCell<BTreeSet<String>>,
    /// The optional columns that are missing, with their tables.
    absent: RefCell<Vec<(String, String)>>,
}

impl<'a> TableSubstitutes<'a> {
    pub fn new(
        sandbox: &'a Sandbox<'a>,
        shared: &'a PackScope,
        stage: Option<&'a ExampleFixture<'a>>,
    ) -> Result<Self> {
        Ok(Self {
            sandbox,
            shared,
            stage,
            hidden: sandbox.temporary_relations()?,
            notes: RefCell::default(),
            absent: RefCell::default(),
        })
    }

    fn dialect(&self) -> Dialect {
        self.sandbox.db.dialect()
    }

    /// Something that the verdict's message should say.
    pub fn note(&self, note: String) {
        self.notes.borrow_mut().insert(note);
    }

    /// Notes the missing columns that a statement names.
    pub fn note_absent(&self, statement: &SandboxedQuery) {
        for (table, column) in self
            .absent
            .take()
            .iter()
            .filter(|(_, column)| statement.parts.iter().any(|part| part.names.contains(column)))
        {
            self.note(format!("{table}.{column} was read as NULL, since this database lacks it"));
        }
    }

    pub fn notes(&self) -> BTreeSet<String> {
        self.notes.take()
    }

    pub fn has_table(&self, name: &str) -> Result<bool> {
        Ok(self.stage.is_some_and(|stage| stage.knows(name))
            || self.sandbox.locate(&lexer::relation(self.dialect(), name)?)?.is_some())
    }

    /// The WITH clause that stands in for the table `name`, if any does.
    pub fn clause(&self, name: &str, params: &mut Vec<Value>) -> Result<Option<String>> {
        let (dialect, optional) = (self.dialect(), self.shared.optional_columns.get(name));
        let hidden = self.hidden.iter().any(|own| own == name);
        if self.stage.is_none() && optional.is_none() && !hidden {
            return Ok(None);
        }
        let real = self.sandbox.locate(&Relation { schema: None, name: name.into() })?;
        if let Some(stage) = self.stage {
            return self.staged(stage, name, real, params);
        }
        let Some(real) = real else { return Ok(None) };
        let mut added = String::new();
        for (column, kind) in optional
            .iter()
            .flat_map(|columns| columns.iter())
            .filter(|(column, _)| !real.columns.iter().any(|own| own.name == **column))
        {
            self.absent.borrow_mut().push((name.into(), column.clone()));
            added += &format!(", CAST(NULL AS {}) AS {}", postgres_type(*kind), quote(dialect, column));
        }
        let select = format!("SELECT *{added} FROM {}", real.relation.sql(dialect));
        Ok((hidden || !added.is_empty())
            .then(|| format!("{} AS NOT MATERIALIZED ({select})", quote(dialect, name))))
    }

    /// A real table that the example gives no rows is empty, so that no real row is ever read.
    fn staged(
        &self,
        stage: &ExampleFixture,
        name: &str,
        real: Option<Located>,
        params: &mut Vec<Value>,
    ) -> Result<Option<String>> {
        // SQLite describes its table-valued functions as it does tables.
        let is_function =
            ["json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series"].contains(&name);
        if (real.is_none() || (is_function && self.dialect() == Dialect::Sqlite)) && !stage.knows(name) {
            return Ok(None);
        }
        let dialect = self.dialect();
        let (declared, rows) = stage.table(name, real.as_ref())?;
        let mut columns: BTreeMap<_, _> = real
            .into_iter()
            .flat_map(|real| real.columns)
            .map(|column| (column.name, column.declared_type))
            .collect();
        for (column, kind) in declared.iter() {
            columns.entry(column.clone()).or_insert(postgres_type(*kind).into());
        }
        let mut cell = |value: Option<&Value>, kind: &str| {
            params.push(value.cloned().unwrap_or(Value::Null));
            dialect.pick(format!("${}", params.len()), format!("CAST(${} AS {kind})", params.len()))
        };
        let mut row = |row: &BTreeMap<String, Value>| {
            columns.iter().map(|(column, kind)| cell(row.get(column), kind)).collect::<Vec<_>>().join(", ")
        };
        let body = match rows.is_empty() {
            true => format!("SELECT {} WHERE 1 = 0", row(&BTreeMap::new())),
            false => format!("VALUES ({})", rows.iter().map(row).collect::<Vec<_>>().join("), (")),
        };
        let names: Vec<_> = columns.keys().map(|column| quote(dialect, column)).collect();
        Ok(Some(format!("{}({}) AS ({body})", quote(dialect, name), names.join(", "))))
    }
}
