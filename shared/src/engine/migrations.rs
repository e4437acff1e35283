//! What differs between the engines in probing and applying a migration.

pub trait Migrations {}
