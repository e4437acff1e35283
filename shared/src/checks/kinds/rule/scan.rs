//! Judges several rules on one table together. One scan counts for all of them, and only if some row
//! violates any does one more tell which, and fetch the evidence.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::newest::{Newest, TimeColumn, allow_for_dates};
use super::restated::violating_rows;
use super::shape::{Shape, Shown};
use super::text::RuleSql;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::checks::collector::ViolationCollector;
use crate::checks::columns::distinct;
use crate::checks::compose::Composer;
use crate::checks::tracking::ViolatedSlices;
use crate::engine::{Row, Sink};
use crate::model::pack::kinds::{Rule, Test};
use crate::model::pack::{Check, Sql};
use crate::model::violation::Evidence;
use crate::sql::quote;
use crate::sql::write::join_conditions;

/// One rule, and what has been found out about it.
pub struct ScannedRule<'a> {
    check: &'a Check,
    sql: RuleSql<'a>,
    pub finding: RuleFinding,
}

pub struct RuleFinding {
    pub examined: u64,
    /// For `fresh`.
    pub newest: Option<Newest>,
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
    /// It gives up once the violations of all its rules weigh more than this.
    pub room: usize,
}

/// A select list in which equal expressions are computed once.
#[derive(Default)]
struct SelectList(Vec<String>);

/// Where one rule's totals are in the row of the count.
struct TotalPositions {
    examined: usize,
    newest: Option<(usize, TimeColumn)>,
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
        Self { check, sql: RuleSql::new(rule, dialect), finding }
    }

    fn has_own_key(&self) -> bool {
        !self.check.key_columns().is_empty()
    }

    fn needs_shape(&self) -> bool {
        self.has_own_key() || matches!(self.sql.rule.test, Test::References { .. })
    }
}

impl Scan<'_> {
    /// Call it inside the sandbox, with at least one rule.
    pub fn judge(&self, rules: &mut [ScannedRule]) -> Result<()> {
        let is_any_breached = self.count(rules)?;
        let needs_shape = is_any_breached || rules.iter().any(ScannedRule::needs_shape);
        let shape = if needs_shape { Shape::read(rules[0].sql, self.composer)? } else { Shape::default() };
        let mut compared = 0;
        for rule in rules.iter_mut() {
            // A misspelt key must show now, and not on the night when the rule first fires.
            if rule.has_own_key() {
                shape.shown(rule.check, rule.sql, self.composer)?;
            }
            self.compare_rows(rule, &shape)?;
            compared += rule.finding.collector.whole_weight();
            self.refuse_past_room(compared)?;
            if let Some(newest) = &mut rule.finding.newest {
                allow_for_dates(newest, rule.sql, self.composer)?;
            }
        }
        if is_any_breached {
            self.fetch_breaches(
                rules.iter_mut().filter(|rule| rule.sql.judges_each_row()).collect(),
                &shape,
                compared,
            )?;
        }
        Ok(())
    }

    fn run(&self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        let statement = self.composer.compose(&Sql::portable(sql))?;
        self.composer
            .sandbox
            .run(&statement.then(if self.extent == Extent::NoRows { " LIMIT 0" } else { "" }), sink)
    }

    /// Returns whether any row violates a rule by itself. One condition asks that for all the rules,
    /// which costs less than a count for each.
    fn count(&self, rules: &mut [ScannedRule]) -> Result<bool> {
        let mut list = SelectList::default();
        let mut positions = Vec::new();
        let mut filters = BTreeSet::new();
        let mut requirements = Vec::new();
        for rule in rules.iter() {
            positions.push(self.add_totals(rule.sql, &mut list)?);
            filters.insert(rule.sql.filter()?);
            requirements.extend(rule.sql.requirement()?);
        }
        let mut breaches = None;
        if !requirements.is_empty() {
            breaches = Some(list.add(format!("count(*) FILTER (WHERE {})", breach_of_any(&requirements))));
        }
        let mut sql = format!("SELECT {} FROM {}", list.sql(), rules[0].sql.table()?);
        // If no rule wants every row, an index may spare the scan.
        if let Some(filters) = filters.into_iter().collect::<Option<Vec<_>>>() {
            sql += &format!(" WHERE {}", join_conditions(&filters, "OR"));
        }
        let mut is_any_breached = false;
        self.run(&sql, &mut |totals: &dyn Row| {
            for (rule, positions) in rules.iter_mut().zip(&positions) {
                rule.finding.examined = count_at(totals, positions.examined)?;
                if let Some((position, column)) = &positions.newest {
                    rule.finding.newest = column.read(&totals.get(*position)?);
                }
            }
            if let Some(position) = breaches {
                is_any_breached = count_at(totals, position)? > 0;
            }
            Ok(())
        })?;
        Ok(is_any_breached)
    }

    fn add_totals(&self, sql: RuleSql, list: &mut SelectList) -> Result<TotalPositions> {
        let filter = sql.filter()?.map(|filter| format!(" FILTER (WHERE {filter})")).unwrap_or_default();
        let examined = list.add(format!("count(*){filter}"));
        let newest = TimeColumn::of(sql, self.composer)?
            .map(|column| (list.add(format!("{}{filter}", column.maximum())), column));
        Ok(TotalPositions { examined, newest })
    }

    /// A rule that compares rows with other rows has a query of its own.
    fn compare_rows(&self, rule: &mut ScannedRule, shape: &Shape) -> Result<()> {
        if !matches!(rule.sql.rule.test, Test::References { .. } | Test::Unique(_)) {
            return Ok(());
        }
        let (sql, shown) = violating_rows(rule.sql, rule.check, shape, self.composer)?;
        let reader = EvidenceReader::of_whole_row(&shown);
        self.run(&sql, &mut |row: &dyn Row| reader.add(row, rule.check, &mut rule.finding.collector))
    }

    fn refuse_past_room(&self, weight: usize) -> Result<()> {
        if weight > self.room {
            return Err(Error::new(Kind::Limit, "the rules have too many violations to share a scan"));
        }
        Ok(())
    }

    /// The violations of the scan's other rules weigh `others`.
    fn fetch_breaches(&self, mut rules: Vec<&mut ScannedRule>, shape: &Shape, others: usize) -> Result<()> {
        struct Breach {
            /// Where a row says whether it violates this rule. With no other rule, every row does.
            position: Option<usize>,
            reader: EvidenceReader,
        }
        let Some(first) = rules.first() else { return Ok(()) };
        let table = first.sql.table()?;
        let mut list = SelectList::default();
        let mut requirements = Vec::new();
        let mut breaches = Vec::new();
        for rule in &rules {
            let requirement =
                rule.sql.requirement()?.ok_or_else(|| Error::internal("a rule requires nothing"))?;
            let Shown { columns, key_length } = shape.shown(rule.check, rule.sql, self.composer)?;
            let mut positions = Vec::new();
            for column in &columns {
                positions.push(list.add(quote(self.composer.dialect(), column)));
            }
            let reader = EvidenceReader { positions, names: columns.into(), key_length };
            let position = (rules.len() > 1).then(|| list.add(format!("{requirement} IS NOT TRUE")));
            breaches.push(Breach { position, reader });
            requirements.push(requirement);
        }
        let sql = format!("SELECT {} FROM {table} WHERE {}", list.sql(), breach_of_any(&requirements));
        self.run(&sql, &mut |row: &dyn Row| {
            let mut weight = others;
            for (rule, breach) in rules.iter_mut().zip(&breaches) {
                let is_breached = match breach.position {
                    Some(position) => count_at(row, position)? > 0,
                    None => true,
                };
                if is_breached {
                    breach.reader.add(row, rule.check, &mut rule.finding.collector)?;
                }
                weight += rule.finding.collector.whole_weight();
            }
            self.refuse_past_room(weight)
        })
    }
}

/// Finds a rule's violations in these slices, with no scan. Call it inside the sandbox.
pub fn read_slices(
    rule: &Rule,
    composer: &Composer,
    slices: &ViolatedSlices,
    collector: &mut ViolationCollector,
) -> Result<()> {
    let (sql, check) = (RuleSql::new(rule, composer.dialect()), &composer.entry.check);
    let (rows, shown) = violating_rows(sql, check, &Shape::read(sql, composer)?, composer)?;
    let reader = EvidenceReader::of_whole_row(&shown);
    let key = &reader.positions[..shown.key_length];
    slices.run(composer, &Sql::portable(&rows), key, &mut |row: &dyn Row| reader.add(row, check, collector))
}

fn breach_of_any(requirements: &[String]) -> String {
    format!("{} IS NOT TRUE", join_conditions(requirements, "AND"))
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
    fn of_whole_row(shown: &Shown) -> Self {
        Self {
            positions: (0..shown.columns.len()).collect(),
            names: distinct(&shown.columns),
            key_length: shown.key_length,
        }
    }

    fn add(&self, row: &dyn Row, check: &Check, collector: &mut ViolationCollector) -> Result<()> {
        let read = |positions: &[usize], form: fn(Value) -> Value| -> Result<Vec<_>> {
            positions.iter().map(|position| row.get(*position).map(form)).collect()
        };
        let key = read(&self.positions[..self.key_length], Value::canonical)?;
        collector.add(&key, check.severity, None, || {
            let values = read(&self.positions, Value::bounded)?;
            Ok(Evidence::Row { names: self.names.clone(), values, side: None })
        })
    }
}
