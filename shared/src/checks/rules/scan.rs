//! Judges several rules on one table together. One scan counts for all of them, and only if some are
//! violated does one more fetch the evidence.

use std::rc::Rc;

use super::shape::{Shape, Shown, real_table};
use crate::base::time::Instant;
use crate::base::{Dialect, Result, Value};
use crate::checks::collector::{Evidence, ViolationCollector};
use crate::checks::compose::Composer;
use crate::checks::rows::distinct;
use crate::engine::Sandbox;
use crate::engine::{Row, Sink};
use crate::model::pack::{Check, Rule, Sql, Test};
use crate::sql::{Relation, lexer};
use crate::store::int;

/// One rule, and what has been found out about it.
pub struct Subject<'a> {
    pub check: &'a Check,
    pub rule: Rule<'a>,
    pub finding: Finding,
}

pub struct Finding {
    pub examined: u64,
    /// For `fresh`.
    pub newest: Option<Instant>,
    pub tally: ViolationCollector,
}

pub struct Scan<'a> {
    pub composer: &'a Composer<'a>,
    pub sandbox: &'a Sandbox<'a>,
    /// Only compile the statements.
    pub is_dry: bool,
}

/// A select list in which equal expressions are computed once.
#[derive(Default)]
struct Columns(Vec<String>);

impl Columns {
    fn add(&mut self, expression: String) -> usize {
        self.0.iter().position(|known| *known == expression).unwrap_or_else(|| {
            self.0.push(expression);
            self.0.len() - 1
        })
    }

    fn list(&self) -> String {
        let named: Vec<_> =
            self.0.iter().enumerate().map(|(index, sql)| format!("{sql} AS canary_{index}")).collect();
        named.join(",\n")
    }
}

impl Scan<'_> {
    fn dialect(&self) -> Dialect {
        self.composer.db.dialect()
    }

    fn run(&self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        let statement = self.composer.compose(&Sql::portable(sql))?;
        self.sandbox.run(&statement.then(if self.is_dry { " LIMIT 0" } else { "" }), sink)
    }

    /// Call it inside the sandbox, with at least one subject.
    pub fn judge(&self, subjects: &mut [Subject]) -> Result<()> {
        let breached = self.count(subjects)?;
        let is_wanted = |(subject, breached): (&Subject, &bool)| {
            *breached || !subject.check.key.is_empty() || matches!(subject.rule.test, Test::References(..))
        };
        let needs_shape = subjects.iter().zip(&breached).any(is_wanted);
        let shape = if needs_shape {
            Shape::read(&subjects[0].rule, self.composer, self.sandbox)?
        } else {
            Shape::default()
        };
        for subject in subjects.iter_mut() {
            // A misspelt key must show now, and not on the night when the rule first fires.
            if !subject.check.key.is_empty() {
                shape.shown(subject.check, &subject.rule, self.dialect())?;
            }
            self.compare(subject, &shape)?;
        }
        let violated =
            subjects.iter_mut().zip(breached).filter_map(|(subject, breached)| breached.then_some(subject));
        self.fetch(violated.collect(), &shape)
    }

    /// Returns, for each, whether some row violates it.
    fn count(&self, subjects: &mut [Subject]) -> Result<Vec<bool>> {
        let (dialect, mut columns, mut scopes, mut places) =
            (self.dialect(), Columns::default(), Vec::new(), Vec::new());
        for Subject { rule, .. } in subjects.iter() {
            let scope = rule.scope(dialect)?;
            let filter = scope.as_ref().map(|scope| format!(" FILTER (WHERE {scope})")).unwrap_or_default();
            let newest = rule.clock(dialect)?.map(|column| match self.sorts_by_time(rule) {
                // What canary_epoch can't read, such as infinity, must not hide the rest.
                Ok(true) => Ok(format!("max(CASE WHEN {column} < '9999-12-30' THEN {column} END){filter}")),
                other => other.map(|_| format!("max(canary_epoch({column})){filter}")),
            });
            places.push((
                columns.add(format!("count(*){filter}")),
                rule.breach(dialect)?.map(|breach| columns.add(format!("count(*) FILTER (WHERE {breach})"))),
                newest.transpose()?.map(|newest| columns.add(newest)),
            ));
            scopes.push(scope);
        }
        // If no rule wants every row, an index may spare the scan.
        scopes.sort();
        scopes.dedup();
        let filter = scopes
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|scopes| format!(" WHERE {}", scopes.join(" OR ")));
        let sql = format!(
            "SELECT {} FROM {}{}",
            columns.list(),
            subjects[0].rule.table(dialect)?,
            filter.unwrap_or_default()
        );
        let mut totals = vec![Value::Null; columns.0.len()];
        self.run(&sql, &mut |row: &dyn Row| row.values().map(|values| totals = values))?;
        let note = |(Subject { finding, .. }, (examined, breaches, newest)): (
            &mut Subject,
            (usize, Option<usize>, Option<usize>),
        )| {
            finding.examined = int(&totals[examined]) as u64;
            finding.newest = newest.and_then(|place| Instant::from_value(&totals[place]));
            breaches.is_some_and(|place| int(&totals[place]) > 0)
        };
        Ok(subjects.iter_mut().zip(places).map(note).collect())
    }

    /// Text must be read row by row, since its spellings don't sort as their instants do.
    fn sorts_by_time(&self, rule: &Rule) -> Result<bool> {
        let (Test::Fresh(column, _), Dialect::Postgres) = (rule.test, self.dialect()) else {
            return Ok(false);
        };
        let Ok(Relation { name: column, .. }) = lexer::relation(self.dialect(), column) else {
            return Ok(false);
        };
        Ok(real_table(rule, self.composer, self.sandbox)?.into_iter().flat_map(|real| real.columns).any(
            |own| {
                own.name == column
                    && (own.declared_type.starts_with("timestamp") || own.declared_type == "date")
            },
        ))
    }

    fn compare(&self, subject: &mut Subject, shape: &Shape) -> Result<()> {
        let (dialect, Subject { check, rule, finding }) = (self.dialect(), subject);
        let shown = match rule.test {
            Test::References(..) => shape.shown(check, rule, dialect)?,
            Test::Unique(key) => {
                let names = key.iter().map(|name| lexer::relation(dialect, name).map(|name| name.name));
                Shown {
                    columns: names.chain([Ok("row_count".into())]).collect::<Result<_>>()?,
                    key_length: key.len(),
                }
            }
            _ => return Ok(()),
        };
        let sql = rule.comparison(dialect, &shown.quoted(dialect))?.unwrap_or_default();
        let reader = Reader {
            places: (0..shown.columns.len()).collect(),
            names: distinct(shown.columns.into_iter()),
            key_length: shown.key_length,
        };
        self.run(&sql, &mut |row: &dyn Row| reader.add(row, check, &mut finding.tally))
    }

    fn fetch(&self, mut violated: Vec<&mut Subject>, shape: &Shape) -> Result<()> {
        let (dialect, mut columns, mut breaches, mut readers) =
            (self.dialect(), Columns::default(), Vec::new(), Vec::new());
        for Subject { check, rule, .. } in violated.iter() {
            let (breach, shown) =
                (rule.breach(dialect)?.unwrap_or_default(), shape.shown(check, rule, dialect)?);
            let places = shown.quoted(dialect).into_iter().map(|column| columns.add(column)).collect();
            readers.push((
                columns.add(breach.clone()),
                Reader { places, names: shown.columns.into(), key_length: shown.key_length },
            ));
            breaches.push(breach);
        }
        let Some(first) = violated.first() else { return Ok(()) };
        let sql = format!(
            "SELECT {} FROM {} WHERE {}",
            columns.list(),
            first.rule.table(dialect)?,
            breaches.join(" OR ")
        );
        self.run(&sql, &mut |row: &dyn Row| {
            for (subject, (flag, reader)) in violated.iter_mut().zip(&readers) {
                if int(&row.get(*flag)?) != 0 {
                    reader.add(row, subject.check, &mut subject.finding.tally)?;
                }
            }
            Ok(())
        })
    }
}

/// Where one rule's evidence is in a row.
struct Reader {
    places: Vec<usize>,
    names: Rc<[String]>,
    key_length: usize,
}

impl Reader {
    fn add(&self, row: &dyn Row, check: &Check, tally: &mut ViolationCollector) -> Result<()> {
        let read = |places: &[usize], form: fn(Value) -> Value| -> Result<Vec<_>> {
            places.iter().map(|place| row.get(*place).map(form)).collect()
        };
        tally.add(&read(&self.places[..self.key_length], Value::canonical)?, check.severity, None, || {
            Ok(Evidence::Row {
                names: self.names.clone(),
                values: read(&self.places, Value::bounded)?,
                side: None,
            })
        })
    }
}
