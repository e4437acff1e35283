//! Which parts of a text can give the statement another value than they gave its probe.

use std::collections::BTreeSet;

use crate::base::{Dialect, Result};
use crate::engine;
use crate::engine::migrations::underivable;
use crate::sql::ast::Span;
use crate::sql::resolve::{FunctionUse, Reads};

/// They give one instant for a whole statement, whatever the engine says of them.
pub const CLOCK_CALLS: [&str; 4] = ["now", "transaction_timestamp", "statement_timestamp", "canary_now"];

/// Each list is sorted by place, since a seed can have very many values to ask about.
#[derive(Default)]
pub struct Volatility {
    volatile: Vec<Chance>,
    clock: Vec<Span>,
    time_calls: Vec<Span>,
    now_strings: Vec<Span>,
}

/// Something that can answer differently each time.
struct Chance {
    span: Span,
    description: String,
}

/// The functions that a text calls by name. An operator such as MATCH is taken to be steady, though
/// SQLite doesn't list its function so.
pub fn calls(reads: &Reads) -> impl Iterator<Item = &FunctionUse> {
    reads.functions.iter().filter(|call| !call.is_operator)
}

impl Volatility {
    /// `reads` are those of `sql`, and the engine calls the `volatile_functions` so.
    pub fn of(dialect: Dialect, sql: &str, reads: &Reads, volatile_functions: &BTreeSet<String>) -> Self {
        let mut found = Self { clock: reads.clock.clone(), ..Self::default() };
        for call in calls(reads) {
            let name = call.function.name.as_str();
            let is_time_call = engine::of(dialect).time_functions().contains(&name);
            if CLOCK_CALLS.contains(&name) || (is_time_call && call.arguments == 0) {
                found.clock.push(call.span);
            } else if volatile_functions.contains(name) {
                found
                    .volatile
                    .push(Chance { span: call.span, description: format!("the volatile function {name}()") });
            } else if is_time_call {
                found.time_calls.push(call.span);
            }
        }
        found.volatile.extend(
            reads.samples.iter().map(|span| Chance { span: *span, description: "a TABLESAMPLE".into() }),
        );
        found
            .now_strings
            .extend(reads.strings.iter().filter(|span| span.text(sql).eq_ignore_ascii_case("'now'")));
        found.volatile.sort_by_key(|chance| chance.span);
        found.clock.sort();
        found.time_calls.sort();
        found.now_strings.sort();
        found
    }

    /// For a part that decides which rows are touched. It may read the clock: the probe's answer is
    /// then right for its instant.
    pub fn refuse(&self, part: Span) -> Result<()> {
        match self.first_chance(part) {
            Some(chance) => {
                Err(underivable(&format!("which rows it touches depends on {}", chance.description)))
            }
            None => Ok(()),
        }
    }

    pub fn is_volatile(&self, part: Span) -> bool {
        self.first_chance(part).is_some()
    }

    /// A value that is volatile, or the time, is taken to differ from whatever is stored.
    pub fn is_unknown(&self, part: Span) -> bool {
        self.is_volatile(part)
            || any_begins_in(&self.clock, part)
            || (any_begins_in(&self.time_calls, part) && any_begins_in(&self.now_strings, part))
    }

    fn first_chance(&self, part: Span) -> Option<&Chance> {
        let first = self.volatile.partition_point(|chance| chance.span.start < part.start);
        self.volatile.get(first).filter(|chance| chance.span.start < part.end)
    }
}

fn any_begins_in(sorted: &[Span], part: Span) -> bool {
    let first = sorted.partition_point(|span| span.start < part.start);
    sorted.get(first).is_some_and(|span| span.start < part.end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::{grammar, resolve};

    #[derive(Debug, PartialEq)]
    enum Found {
        Nothing,
        Clock,
        Chance,
    }

    /// What is found in `part`, which stands between two volatile values.
    fn judge(dialect: Dialect, part: &str) -> Found {
        let before = "SELECT random(), ";
        let sql = format!("{before}{part}, random()");
        let reads = resolve::query(dialect, &grammar::query(dialect, &sql).unwrap(), resolve::UNKNOWN_SCHEMA);
        let volatility = Volatility::of(dialect, &sql, &reads, &["random".into(), "match".into()].into());
        let span = Span { start: before.len(), end: before.len() + part.len() };
        if volatility.refuse(span).is_err() {
            Found::Chance
        } else if volatility.is_unknown(span) {
            Found::Clock
        } else {
            Found::Nothing
        }
    }

    #[test]
    fn the_clock_is_an_unknown_value_but_may_choose_rows() {
        for part in ["CURRENT_DATE", "date()", "strftime('%s', 'NOW')", "(SELECT canary_now())"] {
            assert_eq!(judge(Dialect::Sqlite, part), Found::Clock, "{part}");
        }
    }

    #[test]
    fn chance_may_not_choose_rows() {
        for part in ["1 + pg_catalog.random()", "(SELECT 1 FROM t TABLESAMPLE SYSTEM (5))"] {
            assert_eq!(judge(Dialect::Postgres, part), Found::Chance, "{part}");
        }
    }

    #[test]
    fn what_only_looks_like_a_call_or_the_clock_is_known() {
        for part in
            ["date(at)", "'now'", "localtime", "a MATCH ('b')", "(WITH random(a) AS (SELECT 1) SELECT 2)"]
        {
            assert_eq!(judge(Dialect::Sqlite, part), Found::Nothing, "{part}");
        }
    }
}
