//! The built command, against real databases.

mod checks;
mod collector;
mod connecting;
mod daily;
mod delivery;
mod facts;
mod files;
mod locks;
mod managed;
mod migrations;
mod names;
mod outage;
mod page;
mod retries;
mod sample;
mod schema;
mod tenants;
mod webhooks;
