//! Judges several rules on one table together. One scan counts for all of them, and only if some are
//! violated does one more fetch the evidence.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::shape::{Shape, Shown, real_table};
use super::text::RuleSql;
use crate::base::time::Instant;
use crate::base::{Dialect, Error, Result, Value};
use crate::checks::collector::ViolationCollector;
use crate::checks::columns::distinct;
use crate::checks::compose::Composer;
use crate::engine::{Row, Sink};
use crate::model::pack::kinds::{Rule, Test};
use crate::model::pack::{Check, Sql};
use crate::model::violation::Evidence;
use crate::sql::quote;
use crate::sql::write::quote_all;

/// One rule, and what has been found out about it.
pub struct ScannedRule<'a> {
    check: &'a Check,
    sql: RuleSql<'a>,
    /// Whether the count has found a row that violates it by itself.
    is_breached: bool,
    pub finding: RuleFinding,
}

pub struct RuleFinding {
    pub examined: u64,
    /// For `fresh`.
    pub newest: Option<Instant>,
    pub collector: ViolationCollector,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    AllRows,
    /// It only finds out whether the rules compile.
    NoRows,
}

pub struct Scan<'a> {
    pub composer: &'a Composer<'a>,
    pub extent: Extent,
}

/// A select list in which equal expressions are computed once.
#[derive(Default)]
struct SelectList(Vec<String>);

/// Where one rule's totals are in the row of the count.
struct TotalPositions {
    examined: usize,
    breaches: Option<usize>,
    newest: Option<usize>,
}

/// Where one rule's evidence is in a row.
struct EvidenceReader {
    positions: Vec<usize>,
    names: Rc<[String]>,
    /// So many of the first are the key.
    key_length: usize,
}

impl<'a> ScannedRule<'a> {
    /// It will keep the first `keep` violations.
    pub fn new(check: &'a Check, rule: &'a Rule, dialect: Dialect, keep: usize) -> Self {
        let finding = RuleFinding { examined: 0, newest: None, collector: ViolationCollector::keeping(keep) };
        Self { check, sql: RuleSql::new(rule, dialect), is_breached: false, finding }
    }

    fn has_own_key(&self) -> bool {
        !self.check.key_columns().is_empty()
    }

    fn needs_shape(&self) -> bool {
        self.is_breached || self.has_own_key() || matches!(self.sql.rule.test, Test::References { .. })
    }
}

impl Scan<'_> {
    /// Call it inside the sandbox, with at least one rule.
    pub fn judge(&self, rules: &mut [ScannedRule]) -> Result<()> {
        self.count(rules)?;
        let needs_shape = rules.iter().any(ScannedRule::needs_shape);
        let shape = if needs_shape { Shape::read(rules[0].sql, self.composer)? } else { Shape::default() };
        for rule in rules.iter_mut() {
            // A misspelt key must show now, and not on the night when the rule first fires.
            if rule.has_own_key() {
                shape.shown(rule.check, rule.sql, self.composer)?;
            }
            self.compare_rows(rule, &shape)?;
        }
        self.fetch_breaches(rules.iter_mut().filter(|rule| rule.is_breached).collect(), &shape)
    }

    fn run(&self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        let statement = self.composer.compose(&Sql::portable(sql))?;
        self.composer
            .sandbox
            .run(&statement.then(if self.extent == Extent::NoRows { " LIMIT 0" } else { "" }), sink)
    }

    fn count(&self, rules: &mut [ScannedRule]) -> Result<()> {
        let mut list = SelectList::default();
        let mut positions = Vec::new();
        let mut filters = BTreeSet::new();
        for rule in rules.iter() {
            let filter = rule.sql.filter()?;
            positions.push(self.add_totals(rule.sql, filter.as_deref(), &mut list)?);
            filters.insert(filter);
        }
        let mut sql = format!("SELECT {} FROM {}", list.sql(), rules[0].sql.table()?);
        // If no rule wants every row, an index may spare the scan.
        if let Some(filters) = filters.into_iter().collect::<Option<Vec<_>>>() {
            sql += &format!(" WHERE {}", filters.join(" OR "));
        }
        self.run(&sql, &mut |totals: &dyn Row| {
            for (rule, positions) in rules.iter_mut().zip(&positions) {
                rule.finding.examined = count_at(totals, positions.examined)?;
                if let Some(position) = positions.breaches {
                    rule.is_breached = count_at(totals, position)? > 0;
                }
                if let Some(position) = positions.newest {
                    rule.finding.newest = Instant::from_value(&totals.get(position)?);
                }
            }
            Ok(())
        })
    }

    fn add_totals(
        &self,
        sql: RuleSql,
        filter: Option<&str>,
        list: &mut SelectList,
    ) -> Result<TotalPositions> {
        let filter = filter.map(|filter| format!(" FILTER (WHERE {filter})")).unwrap_or_default();
        let examined = list.add(format!("count(*){filter}"));
        let mut positions = TotalPositions { examined, breaches: None, newest: None };
        if let Some(breach) = sql.breach()? {
            positions.breaches = Some(list.add(format!("count(*) FILTER (WHERE {breach})")));
        }
        if let Some(time) = sql.time()? {
            let sortable = if self.sorts_by_time(sql)? {
                // What canary_epoch can't read, such as infinity, must not hide the rest.
                format!("CASE WHEN {time} < '9999-12-30' THEN {time} END")
            } else {
                format!("canary_epoch({time})")
            };
            positions.newest = Some(list.add(format!("max({sortable}){filter}")));
        }
        Ok(positions)
    }

    /// Text must be read row by row, since its spellings don't sort as their instants do.
    fn sorts_by_time(&self, sql: RuleSql) -> Result<bool> {
        let engine = self.composer.sandbox.db.engine();
        if let Test::Fresh { column, .. } = &sql.rule.test
            && engine.has_time_types()
            && let Ok(column) = sql.name(column)
            && let Some(table) = real_table(sql, self.composer)?
            && let Some(column) = table.column(&column.name)
        {
            return Ok(engine.sorts_by_time(&column.declared_type));
        }
        Ok(false)
    }

    /// A rule that compares rows with other rows has a query of its own.
    fn compare_rows(&self, rule: &mut ScannedRule, shape: &Shape) -> Result<()> {
        let (sql, shown) = match &rule.sql.rule.test {
            Test::References { columns, parent } => {
                let shown = shape.shown(rule.check, rule.sql, self.composer)?;
                let list = quote_all(self.composer.dialect(), &shown.columns);
                (rule.sql.dangling(columns, parent, &list)?, shown)
            }
            Test::Unique(key) => {
                let mut columns = Vec::new();
                for column in key {
                    columns.push(rule.sql.name(column)?.name);
                }
                columns.push("row_count".into());
                (rule.sql.repeats(key)?, Shown { columns, key_length: key.len() })
            }
            _ => return Ok(()),
        };
        let reader = EvidenceReader {
            positions: (0..shown.columns.len()).collect(),
            names: distinct(&shown.columns),
            key_length: shown.key_length,
        };
        self.run(&sql, &mut |row: &dyn Row| reader.add(row, rule))
    }

    fn fetch_breaches(&self, mut rules: Vec<&mut ScannedRule>, shape: &Shape) -> Result<()> {
        struct Breach {
            /// Where a row says whether it violates this rule.
            position: usize,
            reader: EvidenceReader,
        }
        let Some(first) = rules.first() else { return Ok(()) };
        let table = first.sql.table()?;
        let mut list = SelectList::default();
        let mut conditions = Vec::new();
        let mut breaches = Vec::new();
        for rule in &rules {
            let condition = rule.sql.breach()?.ok_or_else(|| Error::internal("a rule has no breach"))?;
            let Shown { columns, key_length } = shape.shown(rule.check, rule.sql, self.composer)?;
            let mut positions = Vec::new();
            for column in &columns {
                positions.push(list.add(quote(self.composer.dialect(), column)));
            }
            let reader = EvidenceReader { positions, names: columns.into(), key_length };
            breaches.push(Breach { position: list.add(condition.clone()), reader });
            conditions.push(condition);
        }
        let sql = format!("SELECT {} FROM {table} WHERE {}", list.sql(), conditions.join(" OR "));
        self.run(&sql, &mut |row: &dyn Row| {
            for (rule, breach) in rules.iter_mut().zip(&breaches) {
                if row.get(breach.position)?.as_int().is_some_and(|truth| truth != 0) {
                    breach.reader.add(row, rule)?;
                }
            }
            Ok(())
        })
    }
}

fn count_at(row: &dyn Row, position: usize) -> Result<u64> {
    let count = row.get(position)?.as_int().and_then(|count| u64::try_from(count).ok());
    count.ok_or_else(|| Error::internal("a count is not a whole number"))
}

impl SelectList {
    /// Returns the expression's position.
    fn add(&mut self, expression: String) -> usize {
        if let Some(position) = self.0.iter().position(|known| *known == expression) {
            return position;
        }
        self.0.push(expression);
        self.0.len() - 1
    }

    fn sql(&self) -> String {
        let named: Vec<_> =
            self.0.iter().enumerate().map(|(index, sql)| format!("{sql} AS canary_{index}")).collect();
        named.join(",\n")
    }
}

impl EvidenceReader {
    fn add(&self, row: &dyn Row, rule: &mut ScannedRule) -> Result<()> {
        let read = |positions: &[usize], form: fn(Value) -> Value| -> Result<Vec<_>> {
            positions.iter().map(|position| row.get(*position).map(form)).collect()
        };
        let key = read(&self.positions[..self.key_length], Value::canonical)?;
        rule.finding.collector.add(&key, rule.check.severity, None, || {
            let values = read(&self.positions, Value::bounded)?;
            Ok(Evidence::Row { names: self.names.clone(), values, side: None })
        })
    }
}
