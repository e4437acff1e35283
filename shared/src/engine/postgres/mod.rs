//! What is particular to Postgres.

pub mod bound_rows;
mod check_sql;
pub mod functions;
pub mod locks;
pub mod migrations;
pub mod own_schema;
pub mod pg_cron;
pub mod plain_helpers;
mod plain_state;
pub mod redefined;
mod relations;
pub mod sandbox;
pub mod schema;
pub mod state;
pub mod stored;
pub mod tenant;
mod triggers;

pub struct Postgres;
