//! The built command, against real databases.

mod checks;
mod collector;
mod connecting;
mod delivery;
mod facts;
mod migrations;
mod outage;
mod schema;
