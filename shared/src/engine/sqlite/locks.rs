//! On SQLite: locks and their holders.

use super::Sqlite;
use crate::engine::locks::Locks;

impl Locks for Sqlite {}
