//! On Postgres: the SQL that judges a check.

use super::Postgres;
use crate::engine::check_sql::CheckSql;

impl CheckSql for Postgres {}
