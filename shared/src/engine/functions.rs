//! What an engine knows about its functions.

use std::collections::BTreeSet;

use super::Database;
use crate::base::Result;

pub trait Functions {
    /// Those of `names` that, in any of their forms, can answer differently each time they are called.
    fn volatile_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>>;

    /// Those of `names` that, in any of their forms, make one value of many rows.
    fn aggregate_functions(&self, db: &dyn Database, names: &BTreeSet<String>) -> Result<BTreeSet<String>>;
}
