//! `left`/`right` checks: two reads that must agree key by key. The comparison is ours rather than a
//! join, since each engine's `=` has its own affinities and collations.

mod pairs;
mod restated;
mod tolerance;

use std::rc::Rc;

use pairs::{Pairs, Part, Side};

use super::KindOfCheck;
use crate::base::{Dialect, Error, Kind, Result, Value, key_encoding};
use crate::checks::Evaluation;
use crate::checks::collector::ViolationCollector;
use crate::checks::columns::{distinct, position, positions, unqualified};
use crate::checks::compose::Composer;
use crate::checks::evaluator::Evaluator;
use crate::checks::explain::ViolationQuery;
use crate::checks::tracking::ViolatedSlices;
use crate::checks::validate::Validator;
use crate::engine::{Row, Sink};
use crate::model::pack::kinds::Coherence;
use crate::model::pack::{Check, Sql};
use crate::model::violation::{Evidence, Race};
use crate::sql::admission::are_the_same_query;

impl KindOfCheck for Coherence {
    fn validate(&self, check: &Check, validator: &Validator) -> Result<()> {
        let left = validator.query("the SQL", &self.left).map_err(|error| error.in_key("left"))?;
        validator.refuse_plain_read_of_unlisted_fact(check, &left)?;
        let right = validator.query("the SQL", &self.right).map_err(|error| error.in_key("right"))?;
        validator.refuse_plain_read_of_unlisted_fact(check, &right)?;
        if are_the_same_query(validator.dialect, &left, &right)? {
            return Err(Error::input(
                "`left` and `right` are the same query, a tautology that can never fail",
            )
            .hint("Read each side from an independent source."));
        }
        Ok(())
    }

    fn queries(&self, _: &Check, _: Dialect) -> Option<Vec<Sql>> {
        Some(vec![self.left.clone(), self.right.clone()])
    }

    fn restate(&self, composer: &Composer) -> Result<ViolationQuery> {
        restated::query(self, composer)
    }

    fn judge(&self, evaluator: &Evaluator, evaluation: &mut Evaluation) -> Result<()> {
        evaluator.search(evaluation, &|evaluation| {
            let left = evaluator.composer.compose(&self.left)?;
            let right = evaluator.composer.compose(&self.right)?;
            let read = |side: Side, sink: &mut dyn Sink| {
                evaluator.composer.sandbox.run(if side == Side::Left { &left } else { &right }, sink)
            };
            compare(evaluator.check, self.within.as_ref(), &read, &mut evaluation.collector)?;
            evaluation.race = match (left.outside, right.outside) {
                (true, true) => Some(Race::Whole),
                (true, false) => Some(Race::Left),
                (false, true) => Some(Race::Right),
                (false, false) => None,
            };
            Ok(())
        })
    }

    fn judge_slices(
        &self,
        evaluator: &Evaluator,
        slices: &ViolatedSlices,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let composer = &evaluator.composer;
        evaluator.search(evaluation, &|evaluation| {
            let names = composer.columns_of(&self.left)?;
            let partners = partners(&names, &composer.columns_of(&self.right)?)?;
            let left_key = Layout::of(evaluator.check, names)?.key;
            let right_key: Vec<_> = left_key.iter().map(|column| partners[*column]).collect();
            let read = |side: Side, sink: &mut dyn Sink| match side {
                Side::Left => slices.run(composer, &self.left, &left_key, sink),
                Side::Right => slices.run(composer, &self.right, &right_key, sink),
            };
            compare(evaluator.check, self.within.as_ref(), &read, &mut evaluation.collector)
        })
    }
}

/// Keys that don't fit in memory together are compared in parts, by reading both sides again for
/// each part. The snapshot makes every read the same.
fn compare(
    check: &Check,
    within: Option<&Value>,
    read: &dyn Fn(Side, &mut dyn Sink) -> Result<()>,
    collector: &mut ViolationCollector,
) -> Result<()> {
    let mut pairs = Pairs::default();
    let mut parts = vec![Part::WHOLE];
    while let Some(part) = parts.pop() {
        pairs.start(part);
        let mut loader = Loader {
            check,
            pairs: &mut pairs,
            side: Side::Left,
            layout: Layout::default(),
            encoded: Vec::new(),
        };
        read(Side::Left, &mut loader)?;
        if !loader.pairs.overflowed() {
            loader.side = Side::Right;
            read(Side::Right, &mut loader)?;
        }
        let names = loader.layout.value_names;
        if pairs.overflowed() {
            parts.extend(pairs.smaller_parts()?);
            continue;
        }
        for mismatch in pairs.mismatches() {
            if let (Some(within), Some(left), Some(right)) = (within, mismatch.left, mismatch.right)
                && mismatch.reason == pairs::VALUE_DIFFERS
                && tolerance::agree(left, right, within)
            {
                continue;
            }
            let key: Vec<_> = key_encoding::unpack(mismatch.key).collect();
            collector.add(&key, check.severity, Some(mismatch.reason), || {
                let left = mismatch.left.map(decode);
                let right = mismatch.right.map(decode);
                Ok(Evidence::Sides { names: names.clone(), left, right })
            })?;
        }
    }
    Ok(())
}

fn decode(values: &[u8]) -> Vec<Value> {
    key_encoding::unpack(values).map(Value::bounded).collect()
}

/// Where the key and the values are in the rows of the side that is being read.
#[derive(Default)]
struct Layout {
    left_columns: Vec<String>,
    key: Vec<usize>,
    values: Vec<usize>,
    value_names: Rc<[String]>,
}

impl Layout {
    /// That of the left side.
    fn of(check: &Check, columns: Vec<String>) -> Result<Self> {
        let mut key = positions(&columns, "key", check.key_columns())?;
        if key.is_empty() && !columns.is_empty() {
            key.push(0);
        }
        let values: Vec<_> = (0..columns.len()).filter(|column| !key.contains(column)).collect();
        let value_names = distinct(values.iter().map(|column| &columns[*column]));
        Ok(Self { left_columns: columns, key, values, value_names })
    }
}

/// Reads the left side into the pairs, and then the right.
struct Loader<'a> {
    check: &'a Check,
    pairs: &'a mut Pairs,
    side: Side,
    layout: Layout,
    /// The current row. It is kept so that each row needn't allocate.
    encoded: Vec<u8>,
}

impl Sink for Loader<'_> {
    fn columns(&mut self, columns: Vec<String>) -> Result<()> {
        let columns = unqualified(columns);
        if self.side == Side::Right {
            let partners = partners(&self.layout.left_columns, &columns)?;
            for column in self.layout.key.iter_mut().chain(&mut self.layout.values) {
                *column = partners[*column];
            }
            return Ok(());
        }
        self.layout = Layout::of(self.check, columns)?;
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self.encoded.clear();
        for column in &self.layout.key {
            key_encoding::pack(row.get(*column)?, &mut self.encoded);
        }
        let key_length = self.encoded.len();
        for column in &self.layout.values {
            key_encoding::pack(row.get(*column)?, &mut self.encoded);
        }
        let (key, values) = self.encoded.split_at(key_length);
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
    let right = distinct(right);
    let mut by_name = Vec::new();
    for name in distinct(left).iter() {
        // Names that differ only in case must not share a partner.
        let partner = position(&right, name).filter(|column| !by_name.contains(&Some(*column)));
        by_name.push(partner);
    }
    let mut spare = (0..right.len()).filter(|column| !by_name.contains(&Some(*column)));
    let mut partners = Vec::new();
    for partner in &by_name {
        partners.extend(partner.or_else(|| spare.next()));
    }
    Ok(partners)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_pair_by_name_and_the_rest_in_order() {
        let left = ["a", "b", "c"].map(String::from);
        let right = ["x", "A", "y"].map(String::from);
        assert_eq!(partners(&left, &right).unwrap(), [1, 0, 2]);
        assert!(partners(&left, &right[1..]).is_err());
    }

    #[test]
    fn no_two_columns_have_one_partner() {
        let left = ["id", "ID"].map(String::from);
        let right = ["id", "x"].map(String::from);
        assert_eq!(partners(&left, &right).unwrap(), [0, 1]);
    }
}
