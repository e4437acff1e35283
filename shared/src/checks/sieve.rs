//! Takes a check's accepted violations out of those that it finds.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::base::time::Instant;
use crate::base::{Result, Value};
use crate::model::acceptance::{Acceptance, BaselineKey, has_expired, key_from_json, pack_key};

#[derive(Default)]
pub struct Sieve {
    /// The packed keys, one after another.
    arena: Vec<u8>,
    slots: Vec<Slot>,
    /// Keys are stored in order, and mostly found in order. Until one isn't, the table stays empty.
    expected: usize,
    /// Indexes into `slots`.
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The key that is being looked up. It is kept so that each row needn't allocate.
    packed: Vec<u8>,
}

struct Slot {
    key: Range<usize>,
    allowed: u64,
    seen: u64,
}

impl Sieve {
    /// `None` if nothing is accepted at that time.
    pub fn of(stored: &[Acceptance], baseline: &[BaselineKey], now: Instant) -> Result<Option<Box<Self>>> {
        let mut sieve = Self::default();
        for acceptance in stored.iter().filter(|acceptance| !has_expired(acceptance.until, now)) {
            sieve.arena.reserve(acceptance.keys.0.len());
            for (key, count) in acceptance.keys.iter() {
                sieve.push(key, count);
            }
        }
        for listed in baseline.iter().filter(|listed| !has_expired(listed.until, now)) {
            let mut key = Vec::new();
            pack_key(&key_from_json(&listed.key)?, &mut key);
            match sieve.find(&key) {
                Some(index) => sieve.slots[index].allowed = sieve.slots[index].allowed.max(listed.count),
                None => sieve.push(&key, listed.count),
            }
        }
        Ok(if sieve.slots.is_empty() { None } else { Some(Box::new(sieve)) })
    }

    fn push(&mut self, key: &[u8], allowed: u64) {
        let start = self.arena.len();
        self.arena.extend_from_slice(key);
        self.slots.push(Slot { key: start..self.arena.len(), allowed, seen: 0 });
    }

    fn find(&mut self, key: &[u8]) -> Option<usize> {
        let Self { arena, slots, table, hasher, .. } = self;
        let key_of = |index: &u32| &arena[slots[*index as usize].key.clone()];
        let hash_of = |index: &u32| hasher.hash_one(key_of(index));
        table.reserve(slots.len() - table.len(), hash_of);
        for index in table.len() as u32..slots.len() as u32 {
            table.insert_unique(hash_of(&index), index, hash_of);
        }
        table.find(hasher.hash_one(key), |index| key_of(index) == key).map(|index| *index as usize)
    }

    /// Counts a violation of this key, and says whether it is accepted.
    pub fn takes(&mut self, key: &[Value]) -> bool {
        let mut packed = std::mem::take(&mut self.packed);
        packed.clear();
        pack_key(key, &mut packed);
        let found = match self.slots.get(self.expected) {
            Some(slot) if self.arena[slot.key.clone()] == packed[..] => Some(self.expected),
            _ => self.find(&packed),
        };
        self.packed = packed;
        let Some(index) = found else { return false };
        self.expected = index + 1;
        let slot = &mut self.slots[index];
        slot.seen += 1;
        slot.seen <= slot.allowed
    }

    /// How many violations it has taken.
    pub fn accepted(&self) -> u64 {
        self.slots.iter().map(|slot| slot.seen.min(slot.allowed)).sum()
    }

    /// Whether it has taken some violations of a key that turned out to have more than were accepted.
    pub fn is_outgrown(&self) -> bool {
        self.slots.iter().any(|slot| slot.allowed > 0 && slot.seen > slot.allowed)
    }

    /// Makes it ready for another search, in which it takes nothing of those keys. Nobody can tell
    /// which of their violations are the new ones.
    pub fn drop_outgrown(&mut self) {
        for slot in &mut self.slots {
            if std::mem::take(&mut slot.seen) > slot.allowed {
                slot.allowed = 0;
            }
        }
    }

    /// How many keys had no violation.
    pub fn unseen(&self) -> usize {
        self.slots.iter().filter(|slot| slot.seen == 0).count()
    }

    pub fn has_seen(&mut self, packed: &[u8]) -> bool {
        self.find(packed).is_some_and(|index| self.slots[index].seen > 0)
    }
}
