//! What canary keeps for one connection: the call and the check that are running, and caches.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::base::cache::{Cache, Cached};
use crate::base::time::{Instant, OddTimes};
use crate::base::{Error, Finally, Kind, Result, Rows};

/// What the helpers can ask about the check that is running.
#[derive(Serialize, Deserialize)]
pub(crate) struct Context {
    pub now: Instant,
    /// The facts that are up, by name.
    pub facts: BTreeMap<String, FactOrigin>,
    /// Rows that SQLite reads back through `canary_bound_rows`.
    #[serde(skip)]
    pub bound: Vec<Rows>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FactOrigin {
    /// As `canary_fact_source` gives it.
    pub source: String,
    pub observed_at: Instant,
}

impl Context {
    pub fn at(now: Instant) -> Self {
        Self { now, facts: BTreeMap::new(), bound: Vec::new() }
    }
}

/// How one of canary's own calls is used in SQL.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CallShape {
    Scalar,
    Table,
}

/// Tells whether a name is that of one of canary's calls.
pub(crate) type ReservedNames = fn(&str) -> Option<CallShape>;

#[derive(Default)]
pub struct Session {
    context: RefCell<Option<Context>>,
    /// The times for which a helper has given NULL, since this was last taken.
    odd_times: Cell<OddTimes>,
    /// Set while a call is running.
    reserved: Cell<Option<ReservedNames>>,
    /// A `Cache<T>` for each type `T`. The layer that has the type owns its cache.
    caches: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
}

impl Session {
    /// Runs one of canary's calls, refusing one inside another: that could write, or never end.
    /// The Postgres adapter relies on this to free the plans that it keeps.
    pub(crate) fn call<T>(
        &self,
        name: &str,
        reserved: ReservedNames,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.reserved.get().is_some() {
            return Err(nested(name));
        }
        self.reserved.set(Some(reserved));
        let _leave = Finally(|| self.reserved.set(None));
        body()
    }

    /// The shape of canary's call of this name, which SQL that canary runs must not use.
    pub(crate) fn reserved(&self, name: &str) -> Option<CallShape> {
        self.reserved.get().and_then(|shape_of| shape_of(name))
    }

    pub(crate) fn cache<T: Cached>(&self) -> Rc<Cache<T>> {
        let mut caches = self.caches.borrow_mut();
        let cache = caches.entry(TypeId::of::<T>()).or_insert_with(|| Rc::new(Cache::<T>::default()));
        Rc::clone(cache).downcast().expect("a cache is filed under the type of its values")
    }

    pub(crate) fn with_context<T>(&self, context: Context, body: impl FnOnce() -> T) -> T {
        let mut outer = self.context.replace(Some(context));
        let _restore = Finally(|| drop(self.context.replace(outer.take())));
        body()
    }

    pub(crate) fn context<T>(&self, read: impl FnOnce(&Context) -> Option<T>) -> Option<T> {
        self.context.borrow().as_ref().and_then(read)
    }

    /// An adapter calls it for another process that works on this session's query.
    pub fn note_odd_times(&self, met: OddTimes) {
        self.odd_times.set(self.odd_times.get().with(met));
    }

    /// Those that have been noted since the last time that this was asked.
    pub fn take_odd_times(&self) -> OddTimes {
        self.odd_times.take()
    }

    /// The session of a parallel worker, from the context that its leader's sandbox was given.
    pub fn adopt(context: &str) -> Self {
        Self { context: RefCell::new(serde_json::from_str(context).ok()), ..Self::default() }
    }
}

pub(crate) fn nested(name: &str) -> Error {
    Error::new(Kind::NestedCall, format!("{name} can't be used by SQL that canary is running"))
}
