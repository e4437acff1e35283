//! The built command, against real databases.

mod checks;
mod collector;
mod connecting;
mod delivery;
mod facts;
mod files;
mod managed;
mod migrations;
mod names;
mod outage;
mod retries;
mod sample;
mod schema;
mod webhooks;
