//! The inputs of an example. Its rows stand in for tables, facts and memory, and no real row is read.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Inputs, Substitute, SuppliedFact};
use crate::base::json::Map;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value};
use crate::catalog::attest::AttestationReport;
use crate::catalog::is_number;
use crate::checks::CommonOptions;
use crate::checks::kinds::rule::SharedFinding;
use crate::checks::memory::LoadedMemory;
use crate::engine::check_sql::ColumnType;
use crate::engine::relations::Located;
use crate::engine::{Misreading, Sandbox};
use crate::model::facts::{Body, FactInput, Source, write_rows};
use crate::model::pack::kinds::Attestation;
use crate::model::pack::{
    ExampleData, ExampleRow, Fact, Memory, PackScope, Params, entry_for, names_relation,
};
use crate::model::remembered::Remembered;
use crate::sql::resolve::Role;
use crate::sql::write::quote_all;
use crate::sql::{Relation, UserQuery, quote};
use crate::store::{Connection, Entry};

/// What an example gives for one of its cycles.
#[derive(Clone, Copy)]
pub struct ExampleCycle<'a> {
    pub now: Instant,
    pub rows: &'a Map<Vec<ExampleRow>>,
    pub unavailable: &'a [String],
    pub not_read: &'a [String],
}

pub struct ExampleFixture<'a> {
    connection: &'a Connection<'a>,
    entry: &'a Entry,
    cycle: ExampleCycle<'a>,
    /// The memory that an earlier cycle of the example wrote.
    remembered: Option<&'a Remembered>,
    options: CommonOptions<'a>,
    fault: RefCell<Option<String>>,
}

type TypedRow = BTreeMap<String, Value>;

impl<'a> ExampleFixture<'a> {
    pub fn new(
        connection: &'a Connection<'a>,
        entry: &'a Entry,
        cycle: ExampleCycle<'a>,
        remembered: Option<&'a Remembered>,
    ) -> Self {
        Self {
            connection,
            entry,
            cycle,
            remembered,
            options: CommonOptions::default(),
            fault: RefCell::default(),
        }
    }

    /// Why the verdict proves nothing, if that is so. The verdict itself can't say: an example may
    /// expect an error, and an observer fires on any.
    pub fn into_fault(self) -> Option<String> {
        self.fault.into_inner()
    }

    fn note_fault(&self, error: Error) -> Error {
        self.fault.borrow_mut().get_or_insert_with(|| error.to_string());
        error
    }

    /// What all the examples of the pack have in common for this relation.
    fn common(&self, name: &str) -> Option<&ExampleData> {
        entry_for(&self.entry.scope().example_data, name)
    }

    /// The rows that any example of the check gives for this relation.
    fn rows_of_all_examples(&self, name: &str) -> impl Iterator<Item = &Vec<ExampleRow>> {
        self.entry.check.examples().iter().filter_map(move |example| entry_for(&example.rows, name))
    }

    fn is_described(&self, name: &str) -> bool {
        self.common(name).is_some()
            || entry_for(self.cycle.rows, name).is_some()
            || self.rows_of_all_examples(name).next().is_some()
    }

    /// The rows for a relation with these columns; `None` if none are given.
    fn rows(&self, name: &str, columns: &Map<ColumnType>) -> Result<Option<Vec<TypedRow>>> {
        let common = self.common(name);
        let Some(rows) = entry_for(self.cycle.rows, name).or_else(|| common?.rows.as_ref()) else {
            return Ok(None);
        };
        let mut typed_rows = Vec::new();
        for row in rows {
            let mut typed = TypedRow::new();
            let defaults = common.iter().flat_map(|common| common.defaults.iter());
            for (column, json) in defaults.chain(row.fields().iter()) {
                let value = cell(column, json, columns, self.cycle.now)
                    .map_err(|error| self.note_fault(error.at(format_args!("rows.{name}.{column}"))))?;
                typed.insert(column.clone(), value);
            }
            typed_rows.push(typed);
        }
        Ok(Some(typed_rows))
    }

    /// A fact or the memory, as the JSON that a caller would give; `None` if it is not read.
    fn as_input(&self, name: &str, columns: &Map<ColumnType>) -> Result<Option<String>> {
        let name = name.to_ascii_lowercase();
        if lists(self.cycle.unavailable, &name) {
            return Ok(Some(r#"{"error": "the example says so"}"#.into()));
        }
        match self.rows(&name, columns)? {
            Some(rows) if !lists(self.cycle.not_read, &name) => {
                Ok(Some(write_rows(rows.iter().map(BTreeMap::iter))))
            }
            _ => Ok(None),
        }
    }

    /// From the pack, or else from the real table, or else from the values in the examples.
    fn table_columns(&self, name: &str, real: Option<&Located>) -> Map<ColumnType> {
        let mut columns = match (self.common(name), real) {
            (Some(common), _) if !common.columns.is_empty() => common.columns.clone(),
            (_, Some(real)) => real_columns(real),
            (_, None) => inferred_columns(self.rows_of_all_examples(name).flatten()),
        };
        if let Some(optional) = entry_for(&self.entry.scope().optional_columns, name) {
            columns.extend(optional.0.clone());
        }
        columns
    }

    /// A query with these rows, whose values are added to `params`. `types` is by column.
    fn values(&self, rows: &[TypedRow], types: &BTreeMap<&str, &str>, params: &mut Vec<Value>) -> String {
        let engine = self.connection.db.engine();
        let mut bind_row = |row: &TypedRow| {
            let mut cells = Vec::new();
            for (column, declared_type) in types {
                params.push(row.get(*column).cloned().unwrap_or(Value::Null));
                cells.push(engine.typed_parameter(params.len(), declared_type));
            }
            cells.join(", ")
        };
        if rows.is_empty() {
            return format!("SELECT {} WHERE 1 = 0", bind_row(&TypedRow::new()));
        }
        let bound: Vec<_> = rows.iter().map(bind_row).collect();
        format!("VALUES ({})", bound.join("), ("))
    }
}

impl Inputs for ExampleFixture<'_> {
    fn connection(&self) -> &Connection<'_> {
        self.connection
    }

    fn options(&self) -> &CommonOptions<'_> {
        &self.options
    }

    fn now(&self) -> Instant {
        self.cycle.now
    }

    /// An example is written for the pack's own values, whatever overrides them.
    fn params(&self, entry: &Entry) -> Params {
        entry.scope().params.clone()
    }

    fn fact(&self, name: &str, fact: &Fact, _: &Sandbox) -> Result<SuppliedFact> {
        let Some(json) = self.as_input(name, &fact.columns)? else { return Ok(SuppliedFact::fallback(fact)) };
        let input = FactInput::read(&json)?;
        let provenance = input.provenance(Source::Call, fact, self.cycle.now);
        Ok(SuppliedFact { provenance, body: Body::Rows(input.typed(name, &fact.columns)?.rows) })
    }

    fn memory<'m>(&self, _: &Entry, memory: &'m Memory) -> Result<LoadedMemory<'m>> {
        if self.remembered.is_some() {
            return Ok(LoadedMemory::recall(memory, self.remembered, self.cycle.now));
        }
        let columns = memory.as_fact().columns;
        let json = self.as_input(&memory.name, &columns)?;
        let rows = FactInput::read(json.as_deref().unwrap_or("[]"))?.typed(&memory.name, &columns)?.rows;
        let has_had_no_cycle = lists(self.cycle.not_read, &memory.name.to_ascii_lowercase());
        let written_at = if has_had_no_cycle { None } else { Some(self.cycle.now) };
        Ok(LoadedMemory::with_rows(memory, rows, written_at))
    }

    fn admit(&self, query: &UserQuery) -> Result<()> {
        let reads = query.reads.as_ref().map_err(|cause| {
            let message =
                format!("canary can't tell which tables its SQL reads, so it can't be proven: {cause}");
            self.note_fault(Error::new(Kind::Unsupported, message))
        })?;
        let engine = self.connection.db.engine();
        for used in &reads.relations {
            let Relation { schema: Some(schema), name } = &used.relation else { continue };
            if used.role != Role::Called || !engine.is_pure_table_function(name) {
                let message = format!(
                    "it names a table with its schema, which an example can't stand in for: {schema}.{name}"
                );
                return Err(self.note_fault(Error::input(message)));
            }
        }
        Ok(())
    }

    fn admit_real_table(&self, name: &str) -> Result<()> {
        let message = format!(
            "the pack's {name} reads the table of the same name, which an example can't stand in for"
        );
        Err(self.note_fault(Error::input(message)))
    }

    fn has_table(&self, table: &Relation, sandbox: &Sandbox) -> Result<bool> {
        Ok(self.is_described(&table.name) || sandbox.locate(table)?.is_some())
    }

    /// A real table that the example gives no rows is empty.
    fn substitute(
        &self,
        name: &str,
        _: &PackScope,
        sandbox: &Sandbox,
        params: &mut Vec<Value>,
    ) -> Result<Option<Substitute>> {
        let real = sandbox.locate(&Relation::unqualified(name))?;
        let has_no_real_rows = real.is_none() || sandbox.db.engine().is_pure_table_function(name);
        if has_no_real_rows && !self.is_described(name) {
            return Ok(None);
        }
        if lists(self.cycle.unavailable, name) {
            return Err(Error::new(Kind::MissingTable, format!("no such table: {name}")));
        }
        let columns = self.table_columns(name, real.as_ref());
        let rows = self.rows(name, &columns)?.unwrap_or_default();

        let mut types: BTreeMap<&str, &str> =
            columns.iter().map(|(column, kind)| (column.as_str(), kind.sql_name())).collect();
        for column in real.iter().flat_map(|real| &real.columns) {
            types.insert(&column.name, &column.declared_type);
        }
        let dialect = sandbox.db.dialect();
        let values = self.values(&rows, &types, params);
        let clause = format!("{}({}) AS ({values})", quote(dialect, name), quote_all(dialect, types.keys()));
        Ok(Some(Substitute { clause, absent_columns: Vec::new() }))
    }

    /// None, since no real view is read.
    fn misreadings(&self, _: &Relation, _: &Sandbox) -> Result<Vec<Misreading>> {
        Ok(Vec::new())
    }

    fn take_shared_finding(&self, _: &Entry) -> Option<SharedFinding> {
        None
    }

    fn attest(&self, _: &Attestation) -> Result<AttestationReport> {
        Err(self.note_fault(Error::input("no rows can stand in for the catalog")))
    }
}

fn lists(names: &[String], relation: &str) -> bool {
    names.iter().any(|written| names_relation(written, relation))
}

/// TOML has no null, so `{}` is one. `{ago = seconds}` is a time, as text or as Unix seconds.
fn cell(column: &str, json: &Json, columns: &Map<ColumnType>, now: Instant) -> Result<Value> {
    let Some(kind) = columns.get(column) else {
        return Err(
            Error::input("there is no such column").suggest(column, columns.keys().map(String::as_str))
        );
    };
    let Some(fields) = json.as_object() else { return Value::from_json(json) };
    if fields.is_empty() {
        return Ok(Value::Null);
    }
    let ago = if fields.len() == 1 { fields.get("ago").and_then(Json::as_f64) } else { None };
    let Some(ago) = ago else {
        return Err(Error::input(
            "expected a plain value, {} for NULL, or {ago = seconds}; put a date in quotes",
        ));
    };
    let seconds = Value::from(now.seconds() - ago);
    Ok(if *kind == ColumnType::Text { Instant::from_value(&seconds).into() } else { seconds })
}

/// Their types only decide how `{ago = seconds}` is written.
fn real_columns(real: &Located) -> Map<ColumnType> {
    let mut columns = Map::default();
    for column in &real.columns {
        let kind = if is_number(&column.declared_type) { ColumnType::Real } else { ColumnType::Text };
        columns.insert(column.name.clone(), kind);
    }
    columns
}

fn inferred_columns<'a>(rows: impl Iterator<Item = &'a ExampleRow>) -> Map<ColumnType> {
    let mut columns = Map::default();
    for (column, json) in rows.flat_map(|row| row.fields().0) {
        let kind = columns.entry(column).or_insert(ColumnType::Text);
        match json {
            Json::Number(_) => *kind = ColumnType::Numeric,
            Json::Bool(_) => *kind = ColumnType::Boolean,
            _ => {}
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::json::parse;

    #[test]
    fn a_time_is_written_as_its_column_holds_it() {
        let columns = parse(r#"{"text": "text", "number": "real"}"#).unwrap();
        let read = |column, json| cell(column, &json, &columns, Instant::from_micros(100_000_000).unwrap());
        assert_eq!(read("number", json!({"ago": 40})).unwrap(), Value::Real(60.0));
        assert_eq!(read("text", json!({"ago": 40})).unwrap().text().unwrap(), "1970-01-01T00:01:00Z");
        assert_eq!(read("text", json!({})).unwrap(), Value::Null);
        assert!(read("text", json!({"ago": 1, "more": 2})).is_err());
        assert!(read("other", json!(1)).is_err());
    }

    #[test]
    fn a_null_does_not_decide_a_columns_type() {
        let rows: Vec<ExampleRow> = parse(r#"[{"a": {}, "b": true, "c": {}}, {"a": 1, "b": {}}]"#).unwrap();
        let kinds: Vec<_> = inferred_columns(rows.iter()).values().copied().collect();
        assert_eq!(kinds, [ColumnType::Numeric, ColumnType::Boolean, ColumnType::Text]);
    }
}
