//! A bounded cache of results that depend on nothing but a text.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::Result;

/// What an entry is taken to cost besides its key, whose length stands for the size of its value.
const ENTRY_WEIGHT: usize = 256;

/// A value that can be cached. Each type has a cache of its own in a session.
pub trait Cached: 'static {
    /// The most that the entries may weigh together. One entry that weighs more is kept by itself.
    const CAPACITY: usize;
}

struct Entry<T> {
    value: Rc<T>,
    last_used: u64,
}

pub struct Cache<T> {
    entries: RefCell<HashMap<String, Entry<T>>>,
    weight: Cell<usize>,
    /// Counts look-ups and insertions, so that the entries can be ordered by their last use.
    clock: Cell<u64>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: RefCell::default(), weight: Cell::default(), clock: Cell::default() }
    }
}

fn weight_of(key: &str) -> usize {
    key.len() + ENTRY_WEIGHT
}

impl<T: Cached> Cache<T> {
    pub fn get(&self, key: &str) -> Option<Rc<T>> {
        let mut entries = self.entries.borrow_mut();
        let entry = entries.get_mut(key)?;
        entry.last_used = self.tick();
        Some(entry.value.clone())
    }

    pub fn insert(&self, key: &str, value: T) -> Rc<T> {
        if self.weight.get() + weight_of(key) > T::CAPACITY {
            self.shrink_to((T::CAPACITY / 4 * 3).saturating_sub(weight_of(key)));
        }
        let value = Rc::new(value);
        let entry = Entry { value: value.clone(), last_used: self.tick() };
        if self.entries.borrow_mut().insert(key.into(), entry).is_none() {
            self.weight.set(self.weight.get() + weight_of(key));
        }
        value
    }

    pub fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        match self.get(key) {
            Some(value) => Ok(value),
            None => Ok(self.insert(key, make()?)),
        }
    }

    fn tick(&self) -> u64 {
        self.clock.set(self.clock.get() + 1);
        self.clock.get()
    }

    /// Drops the least recently used entries. Many go at once, so that sorting them is rare.
    fn shrink_to(&self, most: usize) {
        let mut entries = self.entries.borrow_mut();
        let mut newest_first: Vec<_> = entries.drain().collect();
        newest_first.sort_unstable_by_key(|(_, entry)| std::cmp::Reverse(entry.last_used));
        let mut weight = 0;
        for (key, entry) in newest_first {
            if weight + weight_of(&key) > most {
                break;
            }
            weight += weight_of(&key);
            entries.insert(key, entry);
        }
        self.weight.set(weight);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Small(usize);

    impl Cached for Small {
        const CAPACITY: usize = 100 * ENTRY_WEIGHT;
    }

    #[test]
    fn an_entry_in_use_outlives_any_number_of_others() {
        let cache = Cache::default();
        cache.insert("kept", Small(7));
        for number in 0..1000 {
            cache.insert(&number.to_string(), Small(number));
            assert_eq!(cache.get("kept").map(|kept| kept.0), Some(7));
            assert!(cache.weight.get() <= Small::CAPACITY);
        }
        assert!(cache.get("0").is_none());
        assert!(cache.get("999").is_some());
    }

    #[test]
    fn an_entry_past_the_capacity_is_kept_by_itself() {
        let cache = Cache::default();
        let huge = "x".repeat(2 * Small::CAPACITY);
        cache.insert("small", Small(1));
        cache.insert(&huge, Small(2));
        assert!(cache.get("small").is_none());
        assert!(cache.get(&huge).is_some());
    }
}
