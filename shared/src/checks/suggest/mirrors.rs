//! Columns that repeat what other rows say: a counter of a row's children, or the total of their amounts.

use super::guess::{Guess, few_among};
use super::names::{Words, stem};
use super::references::{Link, Links};
use super::sample::Sampler;
use super::spelling;
use super::tables::{SurveyedColumn, SurveyedTable};
use crate::base::Result;

/// Each costs a scan of a child table.
const MOST_ALTERNATIVES: usize = 16;
/// Unless the names agree, fewer rows than this match by chance.
const ENOUGH_MATCHES: i64 = 4;
/// Half a cent, for amounts that are rounded or in floating point.
const TOLERANCE: &str = "0.005";

/// What a column may mirror.
struct Source<'a> {
    link: Link<'a>,
    /// The columns of the child whose product is summed. With none, its rows are counted.
    factors: Vec<&'a SurveyedColumn>,
    /// The column's name is that of the child.
    is_named: bool,
}

/// The guesses are alternatives.
pub fn guess(
    table: &SurveyedTable,
    column: &SurveyedColumn,
    links: &Links,
    sampler: &Sampler,
) -> Result<Vec<Guess>> {
    let mut sources = sources(column, links.to(table));
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let name = column.sql();
    let counts = format!("count(*), count(DISTINCT {name})");
    let Some([rows, distinct]) = sampler.numbers(table, &[column], &counts, Some(&format!("{name} <> 0")))?
    else {
        return Ok(Vec::new());
    };
    let is_telling = rows >= ENOUGH_MATCHES && distinct > 1;
    sources.retain(|source| is_telling || (source.is_named && rows > 0));

    // A few NULLs beside children are faults. Many mean that only some rows keep this column.
    let is_optional = (table.rows - column.values).unsigned_abs() > few_among(table.rows);
    let mut guesses = Vec::new();
    for source in &sources {
        let mut filters = vec![None];
        if let Some(not_deleted) = source.link.child.not_deleted() {
            filters.insert(0, Some(not_deleted));
        }
        for filter in filters {
            guesses.push(source.guess(column, rows, filter, false));
            if is_optional {
                guesses.push(source.guess(column, rows, filter, true));
            }
        }
    }
    guesses.truncate(MOST_ALTERNATIVES);
    Ok(guesses)
}

/// The likeliest first.
fn sources<'a>(column: &SurveyedColumn, links: &[Link<'a>]) -> Vec<Source<'a>> {
    let mut sources = Vec::new();
    if !column.is_number() {
        return sources;
    }
    if let Some(thing) = column.words.counted_thing().filter(|_| column.has_type(&["integer"])) {
        let thing = stem(&thing);
        let is_named = |link: &&Link| {
            let child = Words::of(&link.child.relation.name);
            !thing.is_empty() && stem(&child.joined()).ends_with(&thing)
        };
        let named: Vec<_> = links.iter().filter(is_named).collect();
        let is_named = !named.is_empty();
        for &link in if is_named { named } else { links.iter().collect() } {
            sources.push(Source { link, factors: Vec::new(), is_named });
            // `item_count` may count each unit.
            for quantity in amounts(link.child, Words::is_quantity) {
                sources.push(Source { link, factors: vec![quantity], is_named: false });
            }
        }
    }
    if column.words.is_total() {
        let mut sums = Vec::new();
        for &link in links {
            let mut add = |factors| sums.push(Source { link, factors, is_named: false });
            // The product comes first: while every quantity is 1, the price alone fits too.
            for quantity in amounts(link.child, Words::is_quantity) {
                for price in amounts(link.child, Words::is_price) {
                    add(vec![quantity, price]);
                }
            }
            for amount in amounts(link.child, Words::is_summable) {
                add(vec![amount]);
            }
        }
        // `order_items` is more likely a part of an order than `refunds` is.
        sums.sort_by_key(|source| !source.is_part_of_parent());
        sources.extend(sums);
    }
    sources
}

fn amounts(table: &SurveyedTable, is_wanted: fn(&Words) -> bool) -> Vec<&SurveyedColumn> {
    let is_amount =
        |column: &&SurveyedColumn| column.is_number() && column.values > 0 && is_wanted(&column.words);
    table.columns.iter().filter(is_amount).collect()
}

impl Source<'_> {
    fn is_part_of_parent(&self) -> bool {
        let child = Words::of(&self.link.child.relation.name).joined();
        child.contains("item") || child.contains("line") || child.contains("detail")
    }

    /// `rows` have a value other than 0 in `column`. `filter` says which children count.
    fn guess(&self, column: &SurveyedColumn, rows: i64, filter: Option<&str>, skips_null: bool) -> Guess {
        let Link { child, parent, .. } = self.link;
        let factors: Vec<_> = self.factors.iter().map(|factor| factor.name.as_str()).collect();
        let what = if factors.is_empty() {
            "number of".into()
        } else {
            format!("sum of {} over", factors.join(" times "))
        };
        let kind = if column.words.is_total() { "total" } else { "count" };
        let but = if filter.is_some() { ", without the deleted ones" } else { "" };
        let why = format!("{} looks like the {what} its rows in {}{but}.", column.name, child.key);
        let mut guess = Guess::new(parent, Some(column), kind, why)
            .with("query", &spelling::query(&self.query(column, filter, skips_null)))
            .reading(child)
            .resting_on(rows, "in which it isn't 0")
            .excusing(few_among(rows), &[&column.name, "actual"]);
        guess.is_hunch = !(self.is_named || (column.words.is_total() && self.is_part_of_parent()));
        guess
    }

    /// It groups the children once, since a subquery for each parent would need an index.
    fn query(&self, column: &SurveyedColumn, filter: Option<&str>, skips_null: bool) -> Vec<String> {
        let Link { child, reference, parent, key } = self.link;
        let factors: Vec<_> = self.factors.iter().map(|factor| factor.sql()).collect();
        let aggregate =
            if factors.is_empty() { "count(*)".into() } else { format!("sum({})", factors.join(" * ")) };
        let stored = format!("p.{}", column.sql());
        let value =
            if column.is_nullable && !skips_null { format!("coalesce({stored}, 0)") } else { stored.clone() };
        let is_exact =
            column.has_type(&["integer"]) && self.factors.iter().all(|factor| factor.has_type(&["integer"]));
        let differs = if is_exact {
            format!("{value} <> coalesce(c.actual, 0)")
        } else {
            format!("abs({value} - coalesce(c.actual, 0)) > {TOLERANCE}")
        };
        let filter = filter.map(|condition| format!(" WHERE {condition}")).unwrap_or_default();
        let reference = reference.sql();
        let key = key.sql();
        vec![
            format!("SELECT p.{key}, {stored}, coalesce(c.actual, 0) AS actual FROM {} AS p", parent.sql()),
            format!(
                "LEFT JOIN (SELECT {reference}, {aggregate} AS actual FROM {}{filter} GROUP BY 1) AS c",
                child.sql()
            ),
            format!("  ON c.{reference} = p.{key}"),
            format!("WHERE {differs}"),
        ]
    }
}
