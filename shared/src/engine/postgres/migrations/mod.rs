//! On Postgres: probing and applying a migration.

mod applying;
mod constraints;
pub mod copying;
mod definitions;
mod dependents;
mod domains;
mod foreign_keys;
mod objects;
mod planned;
mod policies;
mod printed;
mod properties;
pub mod routine_names;
mod routines;
pub mod settings;
mod spelling;
mod targets;
mod values;
mod views;

use super::Postgres;
use crate::engine::migrations::Migrations;

impl Migrations for Postgres {}
