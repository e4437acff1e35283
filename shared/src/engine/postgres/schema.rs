//! On Postgres: reading the whole schema.

use super::Postgres;
use crate::engine::schema::SchemaReader;

impl SchemaReader for Postgres {}
