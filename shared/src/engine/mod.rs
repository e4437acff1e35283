//! The database as the core sees it: one contract, typed rows, and a sandbox for users' SQL.
//!
//! What differs between the engines is a trait for each topic, declared in the file of that name
//! here and implemented in the files of that name in `sqlite/` and `postgres/`.

pub(crate) mod check_sql;
mod contract;
pub(crate) mod functions;
pub mod helpers;
pub(crate) mod locks;
pub(crate) mod migrations;
pub(crate) mod notes;
pub(crate) mod postgres;
pub(crate) mod relations;
pub mod rows;
mod sandbox;
pub(crate) mod schema;
pub(crate) mod search_path;
pub mod session;
pub(crate) mod sqlite;
pub(crate) mod state;
pub(crate) mod triggers;

pub use contract::{
    Backend, CHECK_LOCK_TIMEOUT, Database, PlainState, PostgresBackend, PostgresSession, Row, Scope, Sink,
    SqlOrigin, SqliteBackend, Transaction,
};
pub(crate) use sandbox::{Misreading, Sandbox, SandboxedQuery, SpoiledBy, TemporaryRelation, read_query};
pub use session::Session;
pub(crate) use sqlite::master::Master;
pub(crate) use sqlite::views::StoredViews;

use crate::base::Dialect;

/// What can be said of an engine with no connection to it.
pub(crate) trait Language:
    check_sql::CheckSql + migrations::NewValues + migrations::Spelling + schema::SchemaRules
{
}

/// All that the core knows about one engine.
pub(crate) trait Engine:
    Language
    + functions::Functions
    + locks::Locks
    + migrations::Migrations
    + notes::Notes
    + relations::Relations
    + sandbox::Guards
    + schema::SchemaReader
    + state::StateTables
    + triggers::Triggers
{
}

impl Language for sqlite::Sqlite {}
impl Language for postgres::Postgres {}
impl Engine for sqlite::Sqlite {}
impl Engine for postgres::Postgres {}

pub(crate) fn of(dialect: Dialect) -> &'static dyn Language {
    match dialect {
        Dialect::Sqlite => &sqlite::Sqlite,
        Dialect::Postgres => &postgres::Postgres,
    }
}

/// The code for Postgres. Only an adapter names it, so that it stays out of the SQLite library.
#[derive(Clone, Copy)]
pub struct PostgresEngine(&'static dyn Engine);

impl PostgresEngine {
    pub const LINKED: Self = Self(&postgres::Postgres);
}
