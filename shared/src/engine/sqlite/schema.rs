//! On SQLite: reading the whole schema.

use super::Sqlite;
use crate::engine::schema::SchemaReader;

impl SchemaReader for Sqlite {}
