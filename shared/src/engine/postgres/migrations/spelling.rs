//! On Postgres: what the words of a script mean.

use crate::engine::migrations::{NamePlace, Spelling};
use crate::engine::postgres::Postgres;

impl Spelling for Postgres {
    fn temporary_schema(&self) -> &'static str {
        "pg_temp"
    }

    fn takes_quoted_name_for_string(&self) -> bool {
        false
    }

    fn drops_dependents(&self) -> bool {
        true
    }

    /// A result's column keeps its name.
    fn as_renamed(&self, old: &str, new: &str, place: NamePlace) -> String {
        if place == NamePlace::Result { format!("{new} AS {old}") } else { new.into() }
    }

    fn time_functions(&self) -> &'static [&'static str] {
        &[]
    }

    /// JOIN binds tighter than a comma.
    fn join_apart(&self, join: &str) -> String {
        join.into()
    }
}
