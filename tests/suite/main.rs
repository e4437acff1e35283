//! The black-box suite. What one connection can show is in `tests/sql`, once for both engines; the
//! modules here need several connections, or an engine's own features.

mod alerts;
mod attestation;
mod catalog;
mod catalog_fields;
mod catalog_model;
mod coherence_model;
mod command;
mod confirmation;
mod cycles;
mod fleet;
mod health;
mod input;
mod limits;
mod locks;
mod migration_forms;
mod migration_model;
mod migration_plans;
mod migration_scripts;
mod migrations;
mod mutated;
mod observers;
mod postgres_host;
mod read_only;
mod recording;
mod roles;
mod rules;
mod schema_races;
mod scripts;
mod servers;
mod snapshot;
mod sqlite_host;
mod suggest;
mod surface;
mod tutorial;
mod upgrades;
