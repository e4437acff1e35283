//! On Postgres: canary's own tables.

use super::Postgres;
use crate::engine::state::StateTables;

impl StateTables for Postgres {}
