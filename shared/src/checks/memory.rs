//! Rows that a check remembers from one cycle to the next.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::LiveInputs;
use super::compose::Composer;
use super::rows::positions;
use crate::base::Rows;
use crate::base::limits::MEMORY;
use crate::base::time::{Instant, Span};
use crate::base::{Error, Kind, Result, Value, key_encoding};
use crate::engine::Sandbox;
use crate::engine::{Row, Sink};
use crate::model::facts::{self, FactInput};
use crate::model::pack::{Fact, Memory, Sql, Type};
use crate::store::Entry;

pub struct LoadedMemory<'a> {
    pub memory: &'a Memory,
    pub shape: Fact,
    pub rows: Rows,
    remembered_at: Option<Instant>,
}

impl<'a> LoadedMemory<'a> {
    /// The rows that haven't expired. Those of an earlier definition that no longer fit count as no memory.
    pub fn load(judge: &LiveInputs, entry: &Entry, memory: &'a Memory) -> Result<Self> {
        let (shape, now) = (memory.as_fact(), judge.now);
        if let Some(stage) = judge.stage.filter(|stage| stage.memory.is_none()) {
            let given = stage.given(&memory.name, &shape.columns)?.unwrap_or("[]".into());
            let remembered_at = (!stage.example.not_read.contains(&memory.name)).then_some(now);
            return Ok(Self {
                memory,
                rows: FactInput::read(&given)?.typed(&memory.name, &shape.columns)?,
                shape,
                remembered_at,
            });
        }
        let read = |(at, json): (Instant, String)| {
            Some((at, FactInput::read(&json).ok()?.typed(&memory.name, &shape.columns).ok()?))
        };
        let stored = match (judge.stage, judge.client) {
            (Some(stage), _) => stage.memory.clone(),
            (None, Some(ledger)) => judge.store.memory(&entry.key())?.max(ledger.memory(&entry.key())),
            (None, None) => judge.store.memory(&entry.key())?,
        };
        let (remembered_at, rows) = stored.and_then(read).unzip();
        let mut recalled = Self { memory, shape, rows: Rows::default(), remembered_at };
        let last_seen = recalled.column(Memory::TIMES[1]);
        let mut rows = Rc::unwrap_or_clone(rows.unwrap_or_default());
        rows.retain(|row| Instant::from_value(&row[last_seen]).is_some_and(|at| now - at < memory.keep));
        recalled.rows = Rc::new(rows);
        Ok(recalled)
    }

    fn column(&self, name: &str) -> usize {
        self.shape.columns.keys().take_while(|column| *column != name).count()
    }

    pub fn is_within(&self, max_gap: Option<Span>, now: Instant) -> bool {
        self.remembered_at.zip(max_gap).is_some_and(|(at, max_gap)| (now - at).max(at - now) <= max_gap)
    }

    /// What the next cycle will recall, as it is stored. Call it inside the sandbox.
    pub fn next(&self, composer: &Composer, sandbox: &Sandbox, now: Instant) -> Result<String> {
        let key_columns: Vec<_> = self.memory.key.iter().map(|name| self.column(name)).collect();
        let key = |row: &[Value]| {
            let mut key = Vec::new();
            key_columns.iter().for_each(|column| key_encoding::pack(row[*column].clone(), &mut key));
            key
        };
        let read = |field, sql: &Sql, names: &[String]| {
            let mut collector =
                Collector { recalled: self, field, names, columns: Vec::new(), rows: Vec::new(), weight: 0 };
            sandbox.run(&composer.compose(sql)?, &mut collector).map(|()| collector.rows)
        };
        let mut rows: BTreeMap<_, _> = self.rows.iter().map(|row| (key(row), row.clone())).collect();
        if let Some(forget) = &self.memory.forget {
            for row in read("memory.forget", forget, &self.memory.key)? {
                rows.remove(&key(&row));
            }
        }
        let [first_seen, last_seen] = Memory::TIMES.map(|name| self.column(name));
        let names: Vec<_> = self.memory.columns.keys().cloned().collect();
        for mut row in read("memory.remember", &self.memory.remember, &names)? {
            row[last_seen] = now.seconds().into();
            row[first_seen] =
                rows.get(&key(&row)).map_or(now.seconds().into(), |old| old[first_seen].clone());
            rows.insert(key(&row), row);
        }
        let stored = facts::write_rows(rows.values().map(|row| self.shape.columns.keys().zip(row)));
        MEMORY.check(stored.len(), "the check's memory").map(|()| stored)
    }
}

/// Reads the named columns of a query into rows of the memory's shape.
struct Collector<'a> {
    recalled: &'a LoadedMemory<'a>,
    field: &'static str,
    names: &'a [String],
    columns: Vec<usize>,
    rows: Vec<Vec<Value>>,
    weight: usize,
}

impl Sink for Collector<'_> {
    fn columns(&mut self, columns: Vec<String>) -> Result<()> {
        self.columns = positions(&columns, self.field, self.names)?;
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        let shape = &self.recalled.shape.columns;
        let mut kept = vec![Value::Null; shape.len()];
        for (name, column) in self.names.iter().zip(&self.columns) {
            let misfit = || {
                Error::new(Kind::BadResult, format!("`{}` gives {name} a value of another type", self.field))
            };
            let value = row.get(*column)?;
            let value = shape.get(name).and_then(|kind| fit(value, *kind)).ok_or_else(misfit)?;
            self.weight += value.text().map_or(0, |text| text.len()) + name.len();
            kept[self.recalled.column(name)] = value;
        }
        self.rows.push(kept);
        MEMORY.check(self.weight, "the check's memory")
    }
}

fn fit(value: Value, kind: Type) -> Option<Value> {
    match kind {
        _ if value.is_null() => Some(value),
        Type::Text => value.text().map(|text| text.replace('\0', "\u{fffd}").into()),
        Type::Integer => value.canonical().as_int().map(Value::Int),
        Type::Boolean => value.as_int().map(|n| Value::Bool(n != 0)),
        Type::Real => value.as_f64().filter(|x| x.is_finite()).map(Value::Real),
        Type::Numeric => value.as_f64().is_some_and(f64::is_finite).then(|| value.canonical()),
    }
}
