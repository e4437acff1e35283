//! What is particular to SQLite.

pub mod check_sql;
pub mod functions;
pub mod locks;
pub mod master;
pub mod migrations;
pub mod relations;
pub mod sandbox;
pub mod schema;
pub mod state;
mod triggers;
pub mod views;

pub struct Sqlite;
