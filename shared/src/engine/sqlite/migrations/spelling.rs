//! On SQLite: what the words of a script mean.

use crate::engine::migrations::Spelling;
use crate::engine::sqlite::Sqlite;

impl Spelling for Sqlite {
    fn temporary_schema(&self) -> &'static str {
        "temp"
    }

    fn takes_quoted_name_for_string(&self) -> bool {
        true
    }

    fn time_functions(&self) -> &'static [&'static str] {
        &["date", "time", "datetime", "julianday", "unixepoch", "strftime"]
    }

    /// A comma is a join like any other, so a later USING could reach the table before it.
    fn join_apart(&self, join: &str) -> String {
        format!("({join})")
    }
}
