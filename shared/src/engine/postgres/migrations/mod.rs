//! On Postgres: probing and applying a migration.

mod applying;
pub mod copying;
mod definitions;
mod foreign_keys;
mod objects;
mod properties;
pub mod routine_names;
pub mod settings;
mod spelling;
mod targets;
mod values;

use super::Postgres;
use crate::engine::migrations::Migrations;

impl Migrations for Postgres {}
