//! `canary_prove`: judging a check on its examples, with every real relation out of sight.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::confirm::confirm;
use super::{CommonOptions, LiveInputs, Markers, Mode, Status, TRACKED, Verdict};
use crate::base::json::Map;
use crate::base::time::{Instant, Span};
use crate::base::{Error, Result, Value};
use crate::catalog::is_number;
use crate::engine::Session;
use crate::engine::relations::Located;
use crate::model::pack::{Example, ExampleData, Type};
use crate::store::{Entry, Store};

/// The clock of an example that gives none: 2026-01-02T12:00:00Z.
const NOON: i64 = 1_767_355_200_000_000;

pub struct ExampleFixture<'a> {
    entry: &'a Entry,
    pub example: &'a Example,
    now: Instant,
    /// A fault in the example itself. It can't be left to the verdict, since an observer fires on any error.
    malformed: RefCell<Option<String>>,
    /// What the example's earlier cycles have remembered, and when.
    pub memory: Option<(Instant, String)>,
}

type Rows = Vec<BTreeMap<String, Value>>;

impl ExampleFixture<'_> {
    fn common(&self, name: &str) -> Option<&ExampleData> {
        self.entry.shared.example_data.get(name)
    }

    /// Whether the pack, or any example of the check, describes this relation.
    pub fn knows(&self, name: &str) -> bool {
        self.common(name).is_some()
            || self.example.rows.contains_key(name)
            || self.entry.check.examples.iter().any(|example| example.rows.contains_key(name))
    }

    /// The example's rows for a relation with these columns; `None` if it gives none.
    fn rows(&self, name: &str, columns: &Map<Type>) -> Result<Option<Rows>> {
        let common = self.common(name);
        let row = |row: &Map<Json>| {
            let cells = common.into_iter().flat_map(|common| common.defaults.iter()).chain(row.iter());
            let cell = |(column, json): (&String, &Json)| {
                let kind = columns.get(column).ok_or_else(|| {
                    Error::input("there is no such column")
                        .suggest(column, columns.keys().map(String::as_str))
                });
                kind.and_then(|kind| self.value(json, *kind))
                    .map(|value| (column.clone(), value))
                    .map_err(|error| error.at(format_args!("rows.{name}.{column}")))
            };
            cells
                .map(cell)
                .collect::<Result<_>>()
                .inspect_err(|error| drop(self.malformed.replace(Some(error.to_string()))))
        };
        self.example
            .rows
            .get(name)
            .or(common.and_then(|common| common.rows.as_ref()))
            .map(|rows| rows.iter().map(row).collect())
            .transpose()
    }

    /// TOML has no null, so `{}` is one. `{ago = seconds}` is a time, as text or as Unix seconds.
    fn value(&self, json: &Json, kind: Type) -> Result<Value> {
        let Some(fields) = json.as_object() else { return Value::from_json(json) };
        match (fields.len(), fields.get("ago").and_then(Json::as_f64)) {
            (0, _) => Ok(Value::Null),
            (1, Some(ago)) if kind == Type::Text => {
                Ok(Instant::from_value(&(self.now.seconds() - ago).into()).into())
            }
            (1, Some(ago)) => Ok((self.now.seconds() - ago).into()),
            _ => Err(Error::input(
                "expected a plain value, {} for NULL, or {ago = seconds}; put a date in quotes",
            )),
        }
    }

    /// A table's columns, from the pack, or else from the real table and the examples' values; and its rows.
    pub fn table(&self, name: &str, real: Option<&Located>) -> Result<(Map<Type>, Rows)> {
        let mut columns = self.common(name).map(|common| common.columns.clone()).unwrap_or_default();
        if let Some(real) = real.filter(|_| columns.is_empty()) {
            columns.extend(real.columns.iter().map(|column| {
                (column.name.clone(), if is_number(&column.declared_type) { Type::Real } else { Type::Text })
            }));
        } else if columns.is_empty() {
            let rows =
                self.entry.check.examples.iter().filter_map(|example| example.rows.get(name)).flatten();
            for (column, json) in rows.flat_map(|row| row.iter()) {
                let kind = columns.entry(column.clone()).or_insert(Type::Text);
                *kind = if json.is_number() {
                    Type::Numeric
                } else if json.is_boolean() {
                    Type::Boolean
                } else {
                    *kind
                };
            }
        }
        if self.example.unavailable.iter().any(|own| own == name) {
            return Err(Error::new(crate::base::Kind::MissingTable, format!("no such table: {name}")));
        }
        columns.extend(
            self.entry.shared.optional_columns.get(name).into_iter().flat_map(|optional| optional.0.clone()),
        );
        let rows = self.rows(name, &columns)?.unwrap_or_default();
        Ok((columns, rows))
    }

    /// A fact or the memory, as the JSON that a caller would give; `None` if it is not read.
    pub fn given(&self, name: &str, columns: &Map<Type>) -> Result<Option<String>> {
        let listed = |names: &[String]| names.iter().any(|own| own == name);
        if listed(&self.example.unavailable) {
            return Ok(Some(r#"{"error": "the example says so"}"#.into()));
        }
        let rows = self.rows(name, columns)?.filter(|_| !listed(&self.example.not_read));
        Ok(rows.map(|rows| crate::model::facts::write_rows(rows.iter().map(BTreeMap::iter))))
    }

    /// A misspelt relation would be ignored, and a passing example would then pass for no reason.
    fn stray(&self) -> Option<&String> {
        let (check, shared) = (&self.entry.check, &self.entry.shared);
        // Queries that are made at run time can read anything.
        check.queries.is_none().then_some(())?;
        let definition = crate::base::json::write(&(
            crate::model::pack::Check { examples: Vec::new(), ..(**check).clone() },
            &shared.views,
            &shared.facts,
        ));
        let words: Vec<_> = definition.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let mut names =
            self.example.rows.keys().chain(&*self.example.unavailable).chain(&*self.example.not_read);
        names.find(|name| {
            !words.iter().any(|word| word.eq_ignore_ascii_case(name) || word.strip_prefix('n') == Some(name))
        })
    }
}

/// What is wrong with the verdict, if anything.
fn fault(example: &Example, verdict: &Verdict) -> Option<String> {
    let holds = verdict.status == example.expect
        && example.reason.as_ref().is_none_or(|reason| verdict.reason.as_ref() == Some(reason))
        && example.severity.is_none_or(|severity| severity == verdict.severity)
        && example.violations.is_none_or(|count| count == verdict.violations);
    let expected = [
        Some(example.expect.name()),
        example.severity.map(|severity| severity.name()),
        example.reason.as_deref(),
    ];
    let count = example.violations.map(|count| format!(" with {count} violations")).unwrap_or_default();
    (!holds).then(|| {
        format!(
            "expected {}{count}, got {}",
            expected.into_iter().flatten().collect::<Vec<_>>().join(", "),
            describe(verdict)
        )
    })
}

fn describe(verdict: &Verdict) -> String {
    let reason = verdict.reason.as_ref().map(|reason| format!(", {reason}")).unwrap_or_default();
    format!("{} ({}{reason}): {}", verdict.status.name(), verdict.severity.name(), verdict.message)
}

/// An example's verdict, and any fault in the example itself. Without earlier cycles that is what the
/// check finds, before any waiting.
fn play(
    store: &Store,
    session: &Session,
    entry: &Entry,
    example: &Example,
) -> Result<(Verdict, Option<String>)> {
    let (options, end) =
        (CommonOptions::default(), example.now.or(Instant::from_micros(NOON)).unwrap_or(Instant::EPOCH));
    let (mut memory, mut markers, mut fault) = (None, Markers::new(), None);
    let mut cycle = |now: Instant, own: &Example| -> Result<Verdict> {
        let stage =
            ExampleFixture { entry, example: own, now, malformed: RefCell::default(), memory: memory.take() };
        let judge = LiveInputs { now, stage: Some(&stage), ..LiveInputs::new(store, session, &options) };
        let judged = judge.judge(entry, TRACKED + 1, !example.earlier.is_empty())?;
        fault = fault
            .take()
            .or(stage.stray().map(|name| format!("the check doesn't read {name:?}")))
            .or(stage.malformed.take());
        let confirmed = confirm(&judged, entry.check.wait(), &markers, Mode::Recording);
        (memory, markers) = (judged.memory.map(|rows| (now, rows)).or(stage.memory), confirmed.markers);
        Ok(if example.earlier.is_empty() { judged.verdict } else { confirmed.verdict })
    };
    for earlier in &example.earlier {
        let own = Example {
            rows: earlier.rows.clone(),
            unavailable: earlier.unavailable.clone(),
            ..example.clone()
        };
        cycle(end - Span::seconds(earlier.ago.into()), &own)?;
    }
    Ok((cycle(end, example)?, fault))
}

/// The rows of `canary_prove` for one check.
pub fn prove(store: &Store, session: &Session, entry: &Entry) -> Result<Vec<Vec<Value>>> {
    let (id, mut rows) = (entry.check.id.as_str(), Vec::new());
    for example in &entry.check.examples {
        let (verdict, malformed) = play(store, session, entry, example)?;
        let fault = malformed.or_else(|| fault(example, &verdict));
        rows.push(vec![
            id.into(),
            example.name.as_str().into(),
            fault.is_none().into(),
            fault.unwrap_or_else(|| describe(&verdict)).into(),
        ]);
    }
    if !entry.check.examples.iter().any(|example| example.expect == Status::Fail) {
        rows.push(vec![
            id.into(),
            Value::Null,
            false.into(),
            "unproven: it has no example that fires".into(),
        ]);
    }
    Ok(rows)
}
