//! On SQLite: probing and applying a migration.

mod applying;
mod definitions;
mod foreign_keys;
mod objects;
mod properties;
mod spelling;
mod targets;
mod values;

use super::Sqlite;
use crate::engine::migrations::Migrations;

impl Migrations for Sqlite {}
