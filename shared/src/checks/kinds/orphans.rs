//! Rows that point at nothing: one violation for each missing key, however many tables hold it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::KindOfCheck;
use crate::base::value::cut;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::checks::Evaluation;
use crate::checks::collector::ViolationCollector;
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::ViolationQuery;
use crate::checks::tracking::ViolatedSlices;
use crate::checks::validate::Validator;
use crate::engine::check_sql::ForeignKey;
use crate::engine::notes::SliceSink;
use crate::engine::{self, Row};
use crate::model::pack::kinds::{Child, Orphans};
use crate::model::pack::{Check, Severity, Sql, names_relation};
use crate::model::violation::Evidence;
use crate::sql::{Relation, quote};

const MOST_ROWS_SHOWN: usize = 10;

impl KindOfCheck for Orphans {
    fn validate(&self, _: &Check, validator: &Validator) -> Result<()> {
        if self.from.is_empty() {
            return Err(Error::input("orphans: `from` is empty"));
        }
        for index in 0..self.from.len() {
            let place = format!("orphans.from[{index}]");
            let sql = select_orphans(self, index, Some(""), validator.dialect)
                .map_err(|error| error.at(&place).in_key(&place))?;
            validator.query(&place, &Sql::portable(&sql)).map_err(|error| error.in_key(&place))?;
        }
        Ok(())
    }

    fn queries(&self, _: &Check, dialect: Dialect) -> Option<Vec<Sql>> {
        let query =
            |index| select_orphans(self, index, Some(""), dialect).ok().map(|sql| Sql::portable(&sql));
        (0..self.from.len()).map(query).collect()
    }

    fn restate(&self, composer: &Composer) -> Result<ViolationQuery> {
        let dialect = composer.dialect();
        let mut selects = Vec::new();
        for index in present_children(self, composer)? {
            let (key, rows) = orphans_of(self, &self.from[index], dialect)?;
            selects.push(format!("SELECT {key} AS canary_key FROM {rows}"));
        }
        let key = Relation::read(dialect, &self.column)?.sql(dialect);
        let union = selects.join("\nUNION ALL\n");
        let sql = format!(
            "SELECT canary_key AS {key}, count(*) AS row_count FROM ({union}) AS canary_orphans GROUP BY canary_key"
        );
        Ok(ViolationQuery::keyed_by_first(&sql, 1))
    }

    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        let composer = &evaluator.composer;
        evaluator.search(evaluation, &|evaluation| {
            let statement = composer.compose(&select_all(self, composer)?)?.then(" ORDER BY 1");
            gather(self, evaluator.check, &mut evaluation.collector, &|sink| {
                composer.sandbox.run(&statement, &mut |row: &dyn Row| {
                    sink(row.get(0)?.as_int().unwrap_or(0) as usize, row)
                })
            })
        })
    }

    /// A slice has the rows of one missing key.
    fn judge_slices(
        &self,
        evaluator: &Evaluator,
        slices: &ViolatedSlices,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let composer = &evaluator.composer;
        evaluator.search(evaluation, &|evaluation| {
            let mut selects = Vec::new();
            for index in present_children(self, composer)? {
                selects.push(select_orphans(self, index, None, composer.dialect())?);
            }
            let sql = Sql::portable(&selects.join("\nUNION ALL\n"));
            let names = composer.columns_of(&sql)?;
            gather(self, evaluator.check, &mut evaluation.collector, &|sink| {
                slices.run_by_slice(composer, &sql, &names, &[0], sink)
            })
        })
    }
}

/// The query for one child's orphans. Each row has the key as a parent's column of `key_type` would
/// hold it, or else as a plain column; then as the child holds it; and then the fields of an [`Orphan`].
fn select_orphans(
    orphans: &Orphans,
    index: usize,
    key_type: Option<&str>,
    dialect: Dialect,
) -> Result<String> {
    let engine = engine::of(dialect);
    let child = &orphans.from[index];
    let (key, rows) = orphans_of(orphans, child, dialect)?;
    let alias = quote(dialect, &Relation::read(dialect, &child.table)?.name);
    let id = format!("{alias}.{}", Relation::read(dialect, child.id_column())?.sql(dialect));
    let as_written = engine.with_affinity(&key, "");
    let as_parents = key_type.map_or(key.clone(), |declared| engine.with_affinity(&key, declared));
    Ok(format!("SELECT {as_parents}, {as_written}, {index}, CAST({id} AS text) FROM {rows}"))
}

/// A child's column, and what follows FROM in a query for its orphans.
fn orphans_of(orphans: &Orphans, child: &Child, dialect: Dialect) -> Result<(String, String)> {
    let engine = engine::of(dialect);
    let name = |text: &str| Relation::read(dialect, text).map(|name| name.sql(dialect));
    let parent = name(&orphans.parent)?;
    let table = Relation::read(dialect, &child.table)?;
    let key = format!("{}.{}", quote(dialect, &table.name), name(orphans.column_of(child))?);
    let filter = child.filter.as_ref().map_or(Ok("1 = 1"), |sql| sql.on(dialect))?;
    let gate = if orphans.skip_if_parent_is_empty {
        format!("AND EXISTS (SELECT 1 FROM {parent})")
    } else {
        String::new()
    };
    let lacks_parent = engine.lacks_parent(&ForeignKey {
        columns: std::slice::from_ref(&key),
        parent: &parent,
        parent_columns: &[name(&orphans.column)?],
    });
    let rows = format!(
        "{} WHERE {} AND ({filter}\n) {gate} AND {lacks_parent}",
        table.sql(dialect),
        engine.has_value(&key)
    );
    Ok((key, rows))
}

/// Each row has a number for its missing key, the key as its child holds it, and the fields of an [`Orphan`].
/// The engine gives the numbers, since only it knows which values the parent's column takes for equal.
fn select_all(orphans: &Orphans, composer: &Composer) -> Result<Sql> {
    Ok(Sql::portable(&format!(
        "SELECT dense_rank() OVER (ORDER BY canary_key), canary_written, canary_child, canary_id
         FROM ({}) AS canary_orphans",
        union_of_children(orphans, composer)?
    )))
}

/// The orphans of every child, but for the optional ones that are missing.
fn union_of_children(orphans: &Orphans, composer: &Composer) -> Result<String> {
    let dialect = composer.dialect();
    let parent = Relation::read(dialect, &orphans.parent)?;
    let column = Relation::read(dialect, &orphans.column)?;
    let key_type = affinity_type(&parent, &column.name, composer)?.unwrap_or_default();
    // It has no rows, and only lends the union the parent's collation.
    let mut selects = vec![format!(
        "SELECT canary_parent.{} AS canary_key, NULL AS canary_written, 0 AS canary_child, NULL AS canary_id
         FROM {} AS canary_parent WHERE 1 = 0",
        column.sql(dialect),
        parent.sql(dialect)
    )];
    for index in present_children(orphans, composer)? {
        selects.push(select_orphans(orphans, index, Some(&key_type), dialect)?);
    }
    Ok(engine::of(dialect).union_all(&selects))
}

/// The indexes in `from` of the children, but for the optional ones that are missing. Never none.
fn present_children(orphans: &Orphans, composer: &Composer) -> Result<Vec<usize>> {
    let mut present = Vec::new();
    for (index, child) in orphans.from.iter().enumerate() {
        if child.optional && !exists(&child.table, composer)? {
            composer.note(format!("the table {} was skipped, since this database lacks it", child.table));
        } else {
            present.push(index);
        }
    }
    if present.is_empty() {
        return Err(Error::new(Kind::MissingTable, "none of the tables that it reads exists"));
    }
    Ok(present)
}

/// The declared type of the parent's column, if the engine has affinities and the column has one.
fn affinity_type(parent: &Relation, column: &str, composer: &Composer) -> Result<Option<String>> {
    if !composer.sandbox.db.engine().has_affinities() {
        return Ok(None);
    }
    if parent.schema.is_none() && composer.is_packs_own(&parent.name) {
        let reading = composer.readings.iter().find(|reading| names_relation(reading.name, &parent.name));
        let mut columns = reading.iter().flat_map(|reading| reading.fact.columns.iter());
        let declared = columns.find(|(name, _)| name.eq_ignore_ascii_case(column));
        return Ok(declared.map(|(_, kind)| kind.sql_name().into()));
    }
    let Some(table) = composer.sandbox.locate(parent)? else { return Ok(None) };
    Ok(table.column(column).map(|column| column.declared_type.clone()))
}

fn exists(table: &str, composer: &Composer) -> Result<bool> {
    let table = Relation::read(composer.dialect(), table)?;
    if table.schema.is_none() && composer.is_packs_own(&table.name) {
        return Ok(true);
    }
    composer.inputs.has_table(&table, composer.sandbox)
}

/// `read` gives the rows of each missing key together, with a number for it, so only one key's are held at a time.
fn gather(
    orphans: &Orphans,
    check: &Check,
    collector: &mut ViolationCollector,
    read: &dyn Fn(SliceSink) -> Result<()>,
) -> Result<()> {
    let severity = check.severity;
    let mut current: Option<MissingKey> = None;
    read(&mut |number, row| {
        if let Some(finished) = current.take_if(|missing| missing.number != number) {
            finished.add_to(collector, orphans, severity)?;
        }
        let written = row.get(1)?.canonical();
        let missing = current.get_or_insert_with(|| MissingKey::new(number, written.clone()));
        missing.add(written, Orphan::read(row, orphans)?);
        Ok(())
    })?;
    match current {
        Some(last) => last.add_to(collector, orphans, severity),
        None => Ok(()),
    }
}

/// A row that points at a missing key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Orphan {
    /// Its table's index in `from`.
    child: usize,
    id: Option<String>,
}

impl Orphan {
    fn read(row: &dyn Row, orphans: &Orphans) -> Result<Self> {
        let child = row.get(2)?.as_int().and_then(|index| usize::try_from(index).ok());
        let Some(child) = child.filter(|index| *index < orphans.from.len()) else {
            return Err(Error::new(Kind::BadResult, "a `where` of `orphans` is more than a condition"));
        };
        Ok(Self { child, id: row.get(3)?.text().map(|id| cut(&id)) })
    }
}

/// The rows that point at one missing key.
struct MissingKey {
    /// The one that the query gives it.
    number: usize,
    /// The first in order of the ways in which they write it, so that each cycle gives the same.
    key: Value,
    /// By a table's index in `from`, how many it has.
    counts: BTreeMap<usize, u64>,
    shown: BTreeSet<Orphan>,
}

impl MissingKey {
    fn new(number: usize, key: Value) -> Self {
        Self { number, key, counts: BTreeMap::new(), shown: BTreeSet::new() }
    }

    fn add(&mut self, written: Value, orphan: Orphan) {
        if written.order(&self.key).is_lt() {
            self.key = written;
        }
        *self.counts.entry(orphan.child).or_default() += 1;
        self.shown.insert(orphan);
        if self.shown.len() > MOST_ROWS_SHOWN {
            self.shown.pop_last();
        }
    }

    fn add_to(self, collector: &mut ViolationCollector, orphans: &Orphans, usual: Severity) -> Result<()> {
        let severities = self.counts.keys().map(|child| orphans.from[*child].severity.unwrap_or(usual));
        let severity = severities.max().unwrap_or(usual);
        collector.add(std::slice::from_ref(&self.key), severity, None, || Ok(self.evidence(orphans)))
    }

    fn evidence(&self, orphans: &Orphans) -> Evidence {
        let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
        for (index, child) in orphans.from.iter().enumerate() {
            *totals.entry(child.count_name()).or_default() += self.counts.get(&index).unwrap_or(&0);
        }
        let tables = self.counts.keys().map(|child| orphans.from[*child].table.as_str());
        let show = |orphan: &Orphan| {
            let child = &orphans.from[orphan.child];
            json!({ "table": child.table, "column": orphans.column_of(child), "id": orphan.id })
        };
        let mut fields = serde_json::Map::from_iter([(orphans.column.clone(), self.key.evidence())]);
        fields.extend(totals.into_iter().map(|(name, count)| (name.into(), count.into())));
        fields.insert("tables".into(), tables.collect());
        fields.insert("rows".into(), self.shown.iter().map(show).collect::<Json>());
        Evidence::Object(fields)
    }
}
