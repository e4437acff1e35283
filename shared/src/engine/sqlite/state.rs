//! On SQLite: canary's own tables.

use super::Sqlite;
use crate::engine::state::StateTables;

impl StateTables for Sqlite {}
