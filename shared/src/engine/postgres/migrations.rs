//! On Postgres: probing and applying a migration.

use super::Postgres;
use crate::engine::migrations::Migrations;

impl Migrations for Postgres {}
