//! Both sides of each key, in bounded memory. While both come in key order, as they do from an
//! index, they are merged; the first key that is out of order brings in a hash table.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::base::key_encoding::{precedes, put_bytes, take_bytes};
use crate::base::{Error, Kind, Result};

/// The most that is held at once.
const BUDGET: usize = 64 << 20;
/// A pair, and its slot in a table that may be more than half empty.
const PER_KEY: usize = size_of::<Pair>() + 16;
/// The offset of a side that has no row for the key.
const ABSENT: u32 = u32::MAX;
pub const VALUE_DIFFERS: &str = "value_differs";
const MOST_PARTS: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
}

/// The keys whose hash leaves `index` when divided by `of`.
#[derive(Clone, Copy, Default)]
pub struct Part {
    index: u64,
    of: u64,
}

impl Part {
    pub const WHOLE: Self = Self { index: 0, of: 1 };
}

/// Offsets into the arena. Sides that agree share one copy.
struct Pair {
    key: u32,
    sides: [u32; 2],
    hash: u32,
    /// One side has several rows for the key.
    is_duplicate: bool,
}

#[derive(Default)]
pub struct Pairs {
    part: Part,
    hasher: DefaultHashBuilder,
    /// Indexes into `pairs`.
    table: HashTable<u32>,
    pairs: Vec<Pair>,
    /// Encoded keys and values, each with its length in front.
    arena: Vec<u8>,
    /// The bytes of the rows that did not fit.
    excess: usize,
    /// `None` once the table is in use.
    merge: Option<Merge>,
}

#[derive(Default)]
struct Merge {
    /// The left side's pairs that the right side has yet to pass.
    ahead: Range<usize>,
    /// The pair of the right side's latest key.
    latest: Option<usize>,
}

pub struct Mismatch<'a> {
    pub reason: &'static str,
    pub key: &'a [u8],
    pub left: Option<&'a [u8]>,
    pub right: Option<&'a [u8]>,
}

#[inline(always)]
fn at(arena: &[u8], offset: u32) -> &[u8] {
    take_bytes(&mut &arena[offset as usize..])
}

#[inline(always)]
fn append(arena: &mut Vec<u8>, bytes: &[u8]) -> u32 {
    let offset = arena.len() as u32;
    put_bytes(bytes, arena);
    offset
}

/// The table wants 64 bits, of which it uses the lowest and the highest.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Pairs {
    /// Forgets all rows, and from here on takes only those of this part.
    pub fn start(&mut self, part: Part) {
        self.table.clear();
        self.pairs.clear();
        self.arena.clear();
        self.part = part;
        self.excess = 0;
        self.merge = Some(Merge::default());
    }

    #[inline(always)]
    fn key(&self, index: usize) -> &[u8] {
        at(&self.arena, self.pairs[index].key)
    }

    fn push(&mut self, key: &[u8], hash: u32) -> usize {
        self.pairs.push(Pair {
            key: append(&mut self.arena, key),
            sides: [ABSENT; 2],
            hash,
            is_duplicate: false,
        });
        self.pairs.len() - 1
    }

    /// The index of the key's pair, which is added if need be. `None` if the key is out of order,
    /// which ends the merge.
    fn merged(&mut self, side: Side, key: &[u8]) -> Option<usize> {
        let Merge { mut ahead, latest } = self.merge.take()?;
        let follows = |earlier: Option<usize>| earlier.is_none_or(|index| precedes(self.key(index), key));
        if side == Side::Left {
            if !follows(ahead.end.checked_sub(1)) {
                return None;
            }
            self.merge = Some(Merge { ahead: 0..ahead.end + 1, latest: None });
            return Some(self.push(key, 0));
        }
        if ahead.is_empty() || self.key(ahead.start) != key {
            if !follows(latest) {
                return None;
            }
            ahead.start = ahead.clone().find(|index| !precedes(self.key(*index), key)).unwrap_or(ahead.end);
        }
        let is_next = !ahead.is_empty() && self.key(ahead.start) == key;
        let latest = if is_next { ahead.next() } else { Some(self.push(key, 0)) };
        self.merge = Some(Merge { ahead, latest });
        latest
    }

    /// Like [`Self::merged`], for keys in any order.
    fn hashed(&mut self, key: &[u8]) -> usize {
        let Self { table, pairs, arena, hasher, .. } = self;
        // The pairs that were merged are not in the table yet.
        for index in table.len()..pairs.len() {
            pairs[index].hash = hasher.hash_one(at(arena, pairs[index].key)) as u32;
            table.insert_unique(widen(pairs[index].hash), index as u32, |index| {
                widen(pairs[*index as usize].hash)
            });
        }
        let hash = hasher.hash_one(key) as u32;
        let is_key = |index: &u32| at(arena, pairs[*index as usize].key) == key;
        match table.entry(widen(hash), is_key, |index| widen(pairs[*index as usize].hash)) {
            Entry::Occupied(entry) => *entry.get() as usize,
            Entry::Vacant(entry) => {
                entry.insert(pairs.len() as u32);
                self.push(key, hash)
            }
        }
    }

    /// All of the left side's rows must come before the right side's.
    pub fn add(&mut self, side: Side, key: &[u8], values: &[u8]) {
        if self.part.of > 1 && (self.hasher.hash_one(key) >> 32) % self.part.of != self.part.index {
            return;
        }
        let size = key.len() + values.len() + PER_KEY;
        if self.excess > 0 || self.arena.len() + self.pairs.len() * PER_KEY + size > BUDGET {
            self.excess += size;
            return;
        }
        let index = self.merged(side, key).unwrap_or_else(|| self.hashed(key));
        let Self { pairs, arena, .. } = self;
        let pair = &mut pairs[index];
        let earlier = pair.sides[side as usize];
        if earlier != ABSENT {
            pair.is_duplicate = true;
            // The least row is the evidence, so that it doesn't depend on the order in which they come.
            if at(arena, earlier) <= values {
                return;
            }
        }
        let left = pair.sides[Side::Left as usize];
        let agrees_with_left = left != ABSENT && at(arena, left) == values;
        pair.sides[side as usize] = if agrees_with_left { left } else { append(arena, values) };
    }

    pub fn overflowed(&self) -> bool {
        self.excess > 0
    }

    /// Parts that together cover this one, each likely to fit.
    pub fn smaller_parts(&self) -> Result<impl Iterator<Item = Part> + use<>> {
        let Part { index, of } = self.part;
        let ways = ((BUDGET + self.excess) * 5 / 4).div_ceil(BUDGET) as u64;
        if of * ways > MOST_PARTS || self.pairs.len() <= 1 {
            return Err(Error::new(Kind::Limit, "the rows of one key are past the limit of 64 MiB"));
        }
        Ok((0..ways).map(move |way| Part { index: index + way * of, of: of * ways }))
    }

    pub fn mismatches(&self) -> impl Iterator<Item = Mismatch<'_>> {
        self.pairs.iter().filter_map(|pair| {
            let reason = match pair.sides {
                _ if pair.is_duplicate => "duplicate_key",
                [_, ABSENT] => "left_only",
                [ABSENT, _] => "right_only",
                [left, right] if left != right => VALUE_DIFFERS,
                _ => return None,
            };
            let values = |offset| if offset == ABSENT { None } else { Some(at(&self.arena, offset)) };
            let [left, right] = pair.sides.map(values);
            Some(Mismatch { reason, key: at(&self.arena, pair.key), left, right })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Value;
    use crate::base::key_encoding::{pack, unpack};

    /// Each row is a key and a value. The result is each mismatch's key and reason, in key order.
    fn compare(left: &[(i64, u8)], right: &[(i64, u8)]) -> Vec<(i64, &'static str)> {
        let mut pairs = Pairs::default();
        pairs.start(Part::WHOLE);
        for (side, rows) in [(Side::Left, left), (Side::Right, right)] {
            for (key, value) in rows {
                let mut encoded = Vec::new();
                pack(Value::Int(*key), &mut encoded);
                pairs.add(side, &encoded, &[*value]);
            }
        }
        let key_of = |mismatch: &Mismatch| unpack(mismatch.key).next().unwrap().as_int().unwrap();
        let mut found: Vec<_> =
            pairs.mismatches().map(|mismatch| (key_of(&mismatch), mismatch.reason)).collect();
        found.sort();
        found
    }

    #[test]
    fn the_order_of_the_rows_changes_nothing() {
        let mut left = [(1, 0), (2, 0), (4, 0), (5, 0)];
        let mut right = [(1, 0), (3, 0), (4, 9), (5, 0), (5, 0)];
        let expected = [(2, "left_only"), (3, "right_only"), (4, "value_differs"), (5, "duplicate_key")];
        assert_eq!(compare(&left, &right), expected);
        right.reverse();
        assert_eq!(compare(&left, &right), expected);
        left.reverse();
        assert_eq!(compare(&left, &right), expected);
    }
}
