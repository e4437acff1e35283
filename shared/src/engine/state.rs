//! What differs between the engines in canary's own tables.

pub trait StateTables {}
