//! `left`/`right` checks: two reads that must agree key by key. The comparison is ours rather than a
//! join, since each engine's `=` has its own affinities and collations.

mod pairs;

use std::rc::Rc;

use pairs::{Pairs, Part, Side};

use super::collector::{Evidence, ViolationCollector};
use super::rows::{distinct, position, positions};
use crate::base::{Error, Kind, Result, key_encoding};
use crate::engine::{Row, Sink};
use crate::model::pack::Check;

/// Runs one side's query into a sink.
pub type Read<'a> = &'a dyn Fn(&mut dyn Sink) -> Result<()>;

/// Keys that don't fit in memory together are compared in parts, by reading both sides again for
/// each part. The snapshot makes every read the same.
pub fn compare(check: &Check, left: Read, right: Read, tally: &mut ViolationCollector) -> Result<()> {
    let mut pairs = Pairs::default();
    let mut parts = vec![Part::WHOLE];
    while let Some(part) = parts.pop() {
        pairs.start(part);
        let mut loader = Loader {
            check,
            pairs: &mut pairs,
            side: Side::Left,
            layout: Layout::default(),
            packed: Vec::new(),
        };
        left(&mut loader)?;
        if !loader.pairs.overflowed() {
            loader.side = Side::Right;
            right(&mut loader)?;
        }
        let names = loader.layout.names;
        if pairs.overflowed() {
            parts.extend(pairs.smaller_parts()?);
            continue;
        }
        for mismatch in pairs.mismatches() {
            let key: Vec<_> = key_encoding::unpack(mismatch.key).collect();
            let side = |values: Option<&[u8]>| {
                values.map(|values| key_encoding::unpack(values).map(|v| v.bounded()).collect())
            };
            tally.add(&key, check.severity, Some(mismatch.reason), || {
                Ok(Evidence::Sides {
                    names: names.clone(),
                    left: side(mismatch.left),
                    right: side(mismatch.right),
                })
            })?;
        }
    }
    Ok(())
}

#[derive(Default)]
struct Layout {
    left: Vec<String>,
    key: Vec<usize>,
    values: Vec<usize>,
    names: Rc<[String]>,
}

struct Loader<'a> {
    check: &'a Check,
    pairs: &'a mut Pairs,
    side: Side,
    layout: Layout,
    packed: Vec<u8>,
}

impl Sink for Loader<'_> {
    fn columns(&mut self, columns: Vec<String>) -> Result<()> {
        if self.side == Side::Right {
            let partners = partners(&self.layout.left, &columns)?;
            self.layout
                .key
                .iter_mut()
                .chain(&mut self.layout.values)
                .for_each(|column| *column = partners[*column]);
            return Ok(());
        }
        let mut key = positions(&columns, "key", &self.check.key)?;
        if key.is_empty() && !columns.is_empty() {
            key.push(0);
        }
        let values: Vec<_> = (0..columns.len()).filter(|column| !key.contains(column)).collect();
        let names = distinct(values.iter().map(|column| columns[*column].clone()));
        self.layout = Layout { left: columns, key, values, names };
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self.packed.clear();
        for column in &self.layout.key {
            key_encoding::pack(row.get(*column)?, &mut self.packed);
        }
        let key_length = self.packed.len();
        for column in &self.layout.values {
            key_encoding::pack(row.get(*column)?, &mut self.packed);
        }
        let (key, values) = self.packed.split_at(key_length);
        self.pairs.add(self.side, key, values);
        Ok(())
    }
}

/// For each left column, the right one to compare it with: the one of its name, and for those whose
/// names differ, the next in order.
fn partners(left: &[String], right: &[String]) -> Result<Vec<usize>> {
    if left.len() != right.len() {
        let message =
            format!("`left` returns ({}) but `right` returns ({})", left.join(", "), right.join(", "));
        return Err(Error::new(Kind::BadResult, message).hint("Both sides need the same number of columns."));
    }
    let (left, right) = (distinct(left.iter().cloned()), distinct(right.iter().cloned()));
    let named: Vec<_> = left.iter().map(|name| position(&right, name)).collect();
    let mut spare = (0..right.len()).filter(|column| !named.contains(&Some(*column)));
    Ok(named.iter().filter_map(|partner| partner.or_else(|| spare.next())).collect())
}
