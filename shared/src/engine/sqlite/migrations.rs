//! On SQLite: probing and applying a migration.

use super::Sqlite;
use crate::engine::migrations::Migrations;

impl Migrations for Sqlite {}
