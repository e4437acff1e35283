//! On Postgres: locks and their holders.

use super::Postgres;
use crate::engine::locks::Locks;

impl Locks for Postgres {}
