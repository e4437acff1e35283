//! On Postgres: probing and applying a migration.

mod applying;
mod definitions;
mod foreign_keys;
mod objects;
pub mod routine_names;
mod spelling;
mod targets;
mod values;

use super::Postgres;
use crate::engine::migrations::Migrations;

impl Migrations for Postgres {}
