//! What canary keeps for one connection: the context of the check that is running, and caches.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::facts::Source;
use crate::time::Instant;
use crate::{Error, Kind, Result, Value};

pub type Rows = Rc<Vec<Vec<Value>>>;

/// What the helpers can ask about the check that is running.
#[derive(Serialize, Deserialize)]
pub(crate) struct Context {
    pub now: Instant,
    /// The facts that are up: where each came from, and when it was observed.
    pub facts: BTreeMap<String, (Source, Instant)>,
    /// Rows that SQLite reads back through `canary_bound_rows`.
    #[serde(skip)]
    pub bound: Vec<Rows>,
}

impl Context {
    pub fn at(now: Instant) -> Self {
        Self { now, facts: BTreeMap::new(), bound: Vec::new() }
    }
}

#[derive(Default)]
pub struct Session {
    context: RefCell<Option<Context>>,
    in_call: Cell<bool>,
    pub(crate) regexes: Cache<regex::Regex>,
    pub(crate) definitions: Cache<std::sync::Arc<crate::pack::Check>>,
    pub(crate) packs: Cache<std::sync::Arc<crate::pack::Shared>>,
    pub(crate) queries: Cache<crate::sql::query::Query>,
    pub(crate) scripts: Cache<crate::migrate::Script>,
    pub(crate) probes: Cache<crate::migrate::Derived>,
    /// Statements that call only functions whose flags can't change.
    pub(crate) vetted: Cache<()>,
}

/// Runs a closure when dropped, so that a panic can't leave a session half-way.
pub struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Session {
    /// Runs one of canary's calls, refusing one inside another: that could write, or never end.
    pub(crate) fn call<T>(&self, name: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.in_call.replace(true) {
            return Err(nested(name));
        }
        let _leave = Finally(|| self.in_call.set(false));
        body()
    }

    pub(crate) fn with_context<T>(&self, context: Context, body: impl FnOnce() -> T) -> T {
        let mut outer = self.context.replace(Some(context));
        let _restore = Finally(|| drop(self.context.replace(outer.take())));
        body()
    }

    pub(crate) fn context<T>(&self, read: impl FnOnce(&Context) -> Option<T>) -> Option<T> {
        self.context.borrow().as_ref().and_then(read)
    }

    /// The session of a parallel worker, from the context that its leader's sandbox was given.
    pub fn adopt(context: &str) -> Self {
        Self { context: RefCell::new(serde_json::from_str(context).ok()), ..Self::default() }
    }
}

pub(crate) fn nested(name: &str) -> Error {
    Error::new(Kind::NestedCall, format!("{name} can't be used by SQL that canary is running"))
}

/// Results that depend on nothing but a text. When it is full, it starts again.
pub(crate) struct Cache<T> {
    entries: RefCell<HashMap<String, Rc<T>>>,
    weight: Cell<usize>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: RefCell::default(), weight: Cell::default() }
    }
}

impl<T> Cache<T> {
    const CAPACITY: usize = 2 << 20;
    const LEAST_WEIGHT: usize = 8 << 10;

    pub fn get(&self, key: &str) -> Option<Rc<T>> {
        self.entries.borrow().get(key).cloned()
    }

    pub fn insert(&self, key: &str, value: T) -> Rc<T> {
        let (value, weight) = (Rc::new(value), key.len().max(Self::LEAST_WEIGHT));
        let mut entries = self.entries.borrow_mut();
        if self.weight.get() + weight > Self::CAPACITY {
            entries.clear();
            self.weight.set(0);
        }
        self.weight.set(self.weight.get() + weight);
        entries.insert(key.into(), value.clone());
        value
    }

    pub fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        self.get(key).map_or_else(|| Ok(self.insert(key, make()?)), Ok)
    }
}
