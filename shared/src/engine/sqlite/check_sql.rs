//! On SQLite: the SQL that judges a check.

use super::Sqlite;
use crate::engine::check_sql::CheckSql;

impl CheckSql for Sqlite {}
