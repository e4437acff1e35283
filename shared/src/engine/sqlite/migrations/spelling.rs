//! On SQLite: what the words of a script mean.

use crate::engine::migrations::{NamePlace, Spelling};
use crate::engine::sqlite::Sqlite;
use crate::sql::words;
use crate::sql::write::quote_portably;

impl Spelling for Sqlite {
    fn temporary_schema(&self) -> &'static str {
        "temp"
    }

    fn takes_quoted_name_for_string(&self) -> bool {
        true
    }

    fn drops_dependents(&self) -> bool {
        false
    }

    /// The new name gets double quotes, unless it is a column's and neither name had any.
    fn as_renamed(&self, old: &str, new: &str, place: NamePlace) -> String {
        let is_quoted = |name: &str| name.starts_with(['"', '\'', '`', '[']);
        if place == NamePlace::Table || is_quoted(old) || is_quoted(new) {
            quote_portably(&words::unquote(new))
        } else {
            new.into()
        }
    }

    fn time_functions(&self) -> &'static [&'static str] {
        &["date", "time", "datetime", "julianday", "unixepoch", "strftime"]
    }

    /// A comma is a join like any other, so a later USING could reach the table before it.
    fn join_apart(&self, join: &str) -> String {
        format!("({join})")
    }
}
