//! Rows that point at nothing: one violation for each missing key, however many tables hold it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::collector::{Evidence, ViolationCollector};
use super::compose::Composer;
use crate::base::{Dialect, Error, Result, Value};
use crate::engine::Row;
use crate::engine::Sandbox;
use crate::model::pack::{Child, Orphans, Severity, Sql};
use crate::sql::{lexer, quote};

const SHOWN: usize = 10;

impl Orphans {
    fn column<'a>(&'a self, child: &'a Child) -> &'a str {
        child.column.as_deref().unwrap_or(&self.column)
    }

    /// The key, the child's number and the row's id, for one child.
    pub fn select(&self, dialect: Dialect, number: usize) -> Result<String> {
        let child = &self.from[number];
        let relation = |text: &str| lexer::relation(dialect, text).map(|relation| relation.sql(dialect));
        let (parent, table) = (relation(&self.parent)?, relation(&child.table)?);
        let (key, own, id) = (
            relation(&self.column)?,
            relation(self.column(child))?,
            relation(child.id.as_deref().unwrap_or("id"))?,
        );
        let filter = child.filter.as_ref().map_or(Ok("1 = 1"), |sql| sql.on(dialect))?;
        let gate = if self.skip_if_parent_is_empty {
            format!("AND EXISTS (SELECT 1 FROM {parent})")
        } else {
            String::new()
        };
        let alias = quote(dialect, &lexer::relation(dialect, &child.table)?.name);
        Ok(format!(
            "SELECT {alias}.{own}{}, {number}, CAST({alias}.{id} AS text) FROM {table} WHERE {alias}.{own} IS NOT NULL AND ({filter}\n) {gate}
             AND NOT EXISTS (SELECT 1 FROM {parent} AS canary_parent WHERE canary_parent.{key} = {alias}.{own})",
            dialect.pick(" COLLATE BINARY", "")
        ))
    }
}

/// The rows that point at one missing key.
struct Group {
    key: Value,
    counts: BTreeMap<usize, u64>,
    shown: BTreeSet<(usize, Option<String>)>,
}

pub fn find(
    orphans: &Orphans,
    composer: &Composer,
    sandbox: &Sandbox,
    tally: &mut ViolationCollector,
) -> Result<()> {
    let mut selects = Vec::new();
    for (number, child) in orphans.from.iter().enumerate() {
        if !child.optional || composer.overlay.has_table(&child.table)? {
            selects.push(orphans.select(composer.db.dialect(), number)?);
        } else {
            composer
                .overlay
                .note(format!("the table {} was skipped, since this database lacks it", child.table));
        }
    }
    if selects.is_empty() {
        return Err(Error::new(crate::base::Kind::MissingTable, "none of the tables that it reads exists"));
    }
    // Sorted, so that only one key's rows are held at a time.
    let statement = composer.compose(&Sql::portable(&selects.join("\nUNION ALL\n")))?.then(" ORDER BY 1");
    let (severity, mut group) = (composer.entry.check.severity, None::<Group>);
    sandbox.run(&statement, &mut |row: &dyn Row| {
        let (key, child) = (row.get(0)?.canonical(), crate::store::int(&row.get(1)?) as usize);
        if let Some(done) = group.take_if(|group| group.key != key) {
            done.add_to(tally, orphans, severity)?;
        }
        let group =
            group.get_or_insert_with(|| Group { key, counts: BTreeMap::new(), shown: BTreeSet::new() });
        *group.counts.entry(child).or_default() += 1;
        group.shown.insert((child, row.get(2)?.text().map(|id| crate::base::value::cut(&id))));
        if group.shown.len() > SHOWN {
            group.shown.pop_last();
        }
        Ok(())
    })?;
    group.map_or(Ok(()), |last| last.add_to(tally, orphans, severity))
}

impl Group {
    fn add_to(self, tally: &mut ViolationCollector, orphans: &Orphans, usual: Severity) -> Result<()> {
        let hit = || self.counts.keys().map(|child| &orphans.from[*child]);
        let severity = hit().map(|child| child.severity.unwrap_or(usual)).max().unwrap_or(usual);
        tally.add(std::slice::from_ref(&self.key), severity, None, || {
            let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
            for (number, child) in orphans.from.iter().enumerate() {
                *totals.entry(child.count_as.as_deref().unwrap_or("row_count")).or_default() +=
                    self.counts.get(&number).unwrap_or(&0);
            }
            let row = |(child, id): &(usize, Option<String>)| {
                let child = &orphans.from[*child];
                json!({ "table": child.table, "column": orphans.column(child), "id": id })
            };
            let mut evidence = serde_json::Map::from_iter([(orphans.column.clone(), self.key.evidence())]);
            evidence.extend(totals.into_iter().map(|(name, count)| (name.into(), count.into())));
            evidence.insert("tables".into(), hit().map(|child| child.table.as_str()).collect());
            evidence.insert("rows".into(), self.shown.iter().map(row).collect::<Json>());
            Ok(Evidence::Object(evidence))
        })
    }
}
