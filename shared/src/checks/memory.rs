//! Rows that a check remembers from one cycle to the next.

use std::collections::BTreeMap;

use super::columns::{positions, unqualified};
use super::compose::Composer;
use crate::base::limits::{MEMORY, need_room};
use crate::base::packed::{put_values, take_values};
use crate::base::time::{Instant, TimeSpan};
use crate::base::{Error, Kind, Result, Rows, Value, key_encoding};
use crate::engine::check_sql::ColumnType;
use crate::engine::{Row, Sink};
use crate::model::facts::{Body, FactInput, Provenance, Reading, RowsWriter};
use crate::model::pack::{Fact, Memory, Need, Sql};
use crate::model::remembered::Remembered;

const WHAT: &str = "the check's memory";

pub struct LoadedMemory<'a> {
    definition: &'a Memory,
    /// The columns of each row.
    shape: Fact,
    rows: Rows,
    written_at: Option<Instant>,
}

impl<'a> LoadedMemory<'a> {
    pub fn with_rows(definition: &'a Memory, rows: Rows, written_at: Option<Instant>) -> Self {
        Self { definition, shape: definition.as_fact(), rows, written_at }
    }

    /// The stored rows that haven't expired.
    /// Those of an earlier definition that no longer fit count as no memory.
    pub fn recall(definition: &'a Memory, stored: Option<&Remembered>, now: Instant) -> Self {
        let empty = Self::with_rows(definition, Rows::default(), None);
        let Some(stored) = stored else { return empty };
        let typed = FactInput::read(&stored.rows)
            .and_then(|input| input.typed(&definition.name, &empty.shape.columns));
        let (Ok(typed), Ok(last_seen)) = (typed, empty.position(Memory::LAST_SEEN)) else { return empty };
        let mut rows = Rows::default();
        for row in typed.rows.iter() {
            if Instant::from_value(&row[last_seen]).is_some_and(|at| now - at < definition.keep) {
                rows.push(&row);
            }
        }
        Self { rows, written_at: Some(stored.at), ..empty }
    }

    /// It reaches SQL as a fact does.
    pub fn as_reading(&self) -> Reading<'_> {
        Reading {
            name: &self.definition.name,
            fact: &self.shape,
            need: Need::Optional,
            provenance: Provenance::NOT_READ,
            body: Body::Remembered(self.rows.clone()),
        }
    }

    pub fn was_written_within(&self, max_gap: TimeSpan, now: Instant) -> bool {
        self.written_at.is_some_and(|at| now.distance_to(at) <= max_gap)
    }

    /// What the next cycle will recall, as it is stored. Call it inside the sandbox.
    pub fn next(&self, composer: &Composer) -> Result<String> {
        let definition = self.definition;
        let key_columns: Vec<_> =
            definition.key.iter().map(|name| self.position(name)).collect::<Result<_>>()?;
        let key_of = |row: &[Value]| {
            let mut key = Vec::new();
            for column in &key_columns {
                key_encoding::pack(row[*column].clone(), &mut key);
            }
            key
        };
        let mut rows = BTreeMap::new();
        for row in self.rows.iter() {
            rows.insert(key_of(&row), KeptRow::new(&row, 0));
        }
        if let Some(forget) = &definition.forget {
            self.read(composer, "memory.forget", forget, &definition.key, &mut |row| {
                rows.remove(&key_of(&row));
                Ok(())
            })?;
        }
        let now = Value::from(composer.inputs.now().seconds());
        let first_seen = self.position(Memory::FIRST_SEEN)?;
        let last_seen = self.position(Memory::LAST_SEEN)?;
        let columns: Vec<_> = definition.columns.keys().cloned().collect();
        let mut weight = 0;
        let mut weight_with_room = 0;
        self.read(composer, "memory.remember", &definition.remember, &columns, &mut |mut row| {
            let key = key_of(&row);
            row[first_seen] = rows.get(&key).map_or(now.clone(), |old| old.values().swap_remove(first_seen));
            row[last_seen] = now.clone();
            let kept = KeptRow::new(&row, self.least_size(&row));
            weight += kept.weight;
            weight -= rows.insert(key, kept).map_or(0, |old| old.weight);
            if weight > weight_with_room {
                weight_with_room = weight + weight / 4;
                need_room(3 * weight, WHAT)?;
            }
            MEMORY.check(weight, WHAT)
        })?;
        let mut writer = RowsWriter::default();
        for row in rows.into_values() {
            writer.push(&mut self.shape.columns.keys().zip(&row.values()));
            MEMORY.check(writer.size(), WHAT)?;
        }
        Ok(writer.finish())
    }

    /// A row takes no less than this when it is stored.
    fn least_size(&self, row: &[Value]) -> usize {
        let size = |(name, value): (&String, &Value)| {
            if value.is_null() {
                0
            } else {
                name.len() + r#""":0,"#.len() + value.as_str().map_or(0, str::len)
            }
        };
        self.shape.columns.keys().zip(row).map(size).sum()
    }

    fn position(&self, column: &str) -> Result<usize> {
        self.shape
            .position(column)
            .ok_or_else(|| Error::input(format!("the memory has no column {column:?}")))
    }

    /// The named columns of the query in `field`, as rows of the memory's shape.
    fn read(
        &self,
        composer: &Composer,
        field: &'static str,
        sql: &Sql,
        names: &[String],
        receive: &mut dyn FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        composer.run(sql, &mut MemoryReader { memory: self, field, names, positions: Vec::new(), receive })
    }
}

/// A row of the next memory.
struct KeptRow {
    packed: Box<[u8]>,
    /// What it is known to add to the stored size. That is nothing while it may yet be replaced.
    weight: usize,
}

impl KeptRow {
    fn new(values: &[Value], weight: usize) -> Self {
        let mut packed = Vec::new();
        put_values(values, &mut packed);
        Self { packed: packed.into(), weight }
    }

    fn values(&self) -> Vec<Value> {
        take_values(&mut &*self.packed)
    }
}

struct MemoryReader<'a> {
    memory: &'a LoadedMemory<'a>,
    field: &'static str,
    names: &'a [String],
    /// Where each of `names` is in the query's result.
    positions: Vec<usize>,
    receive: &'a mut dyn FnMut(Vec<Value>) -> Result<()>,
}

impl Sink for MemoryReader<'_> {
    fn columns(&mut self, columns: Vec<String>) -> Result<()> {
        self.positions = positions(&unqualified(columns), self.field, self.names)?;
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        let shape = &self.memory.shape.columns;
        let mut kept = vec![Value::Null; shape.len()];
        for (name, position) in self.names.iter().zip(&self.positions) {
            let value = row.get(*position)?;
            let Some(value) = shape.get(name).and_then(|kind| convert(value, *kind)) else {
                let message = format!("`{}` gives {name} a value of another type", self.field);
                return Err(Error::new(Kind::BadResult, message));
            };
            kept[self.memory.position(name)?] = value;
        }
        (self.receive)(kept)
    }
}

/// `None` if the value could not be stored as this type and read back.
fn convert(value: Value, kind: ColumnType) -> Option<Value> {
    let is_finite = || value.as_f64().is_some_and(f64::is_finite);
    match kind {
        _ if value.is_null() => Some(value),
        ColumnType::Text => value.text().map(|text| text.replace('\0', "\u{fffd}").into()),
        ColumnType::Integer => value.canonical().as_int().map(Value::Int),
        ColumnType::Boolean => value.as_int().map(|number| Value::Bool(number != 0)),
        ColumnType::Real | ColumnType::Numeric if !is_finite() => None,
        ColumnType::Real => value.as_f64().map(Value::Real),
        ColumnType::Numeric => Some(value.canonical()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    fn definition() -> Memory {
        json::parse(
            r#"{"name": "m", "columns": {"id": "integer"}, "key": "id", "remember": "", "keep": "60s"}"#,
        )
        .unwrap()
    }

    fn at(seconds: i64) -> Instant {
        Instant::from_micros(seconds * 1_000_000).unwrap()
    }

    #[test]
    fn a_row_expires_when_it_has_not_been_seen_for_its_keep() {
        let definition = definition();
        let stored = Remembered {
            at: at(90),
            rows: r#"[{"id": 1, "last_seen": 40}, {"id": 2, "last_seen": 41}]"#.into(),
        };
        let memory = LoadedMemory::recall(&definition, Some(&stored), at(100));
        assert_eq!(memory.rows.len(), 1);
        assert!(memory.was_written_within(TimeSpan::seconds(10), at(100)));
        assert!(!memory.was_written_within(TimeSpan::seconds(9), at(100)));
    }

    #[test]
    fn rows_that_no_longer_fit_are_no_memory() {
        let definition = definition();
        let stored = Remembered { at: at(100), rows: r#"[{"id": "text", "last_seen": 100}]"#.into() };
        let memory = LoadedMemory::recall(&definition, Some(&stored), at(100));
        assert!(!memory.was_written_within(TimeSpan::seconds(10), at(100)));
    }
}
