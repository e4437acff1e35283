//! On Postgres without the extension: the helpers as plain SQL, which creates nothing.
//!
//! Each call has two forms. The quick one is a small expression for the usual values, which leaves the
//! query its indexes and its parallel workers, and raises on any other value. The query is then run
//! again with the thorough forms, which take every value. Those note odd times, and the patterns and
//! paths that they haven't been given translations of, in settings that end with the sandbox.

mod calls;
mod edits;
mod forms;
mod held;
mod notes;
mod path;
mod pattern;
mod template;

use forms::{Computed, Forms, NEEDS_UNICODE};
use held::HeldRows;
use notes::NotedRows;

use crate::base::time::Instant;
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::helpers::{self, HELPERS};
use crate::engine::{Sandbox, SandboxedQuery, Scope, Session, Sink};
use crate::sql::ast::Query;
use crate::sql::{NotUnderstood, grammar};

const BEGIN_NOTING: &str = include_str!("../../../../../sql/postgres/helpers/begin-noting.sql");

/// How a quick form gives up: by asking for a setting that doesn't exist, or by a cast of a day that
/// doesn't, or of JSON that is malformed or too deep. If the error was the user's own, the thorough forms
/// meet it again.
const SQLSTATES_OF_GIVING_UP: [&str; 4] = ["42704", "22008", "22P02", "54001"];

/// Of the patterns and paths that one query computes.
const MOST_COMPUTED: usize = 200;

/// A query with both forms of its helpers, for the tests that hold them to the extension's.
pub struct PlainForms {
    pub quick: String,
    /// Run it before `thorough`, in one transaction. The setting `canary.odd_times` then has what was met.
    pub setup: &'static str,
    pub thorough: String,
}

pub fn plain_forms(sql: &str, now: Instant) -> Result<PlainForms> {
    let tree = read(sql)?;
    let session = Session::default();
    let quick = calls::rewrite(sql, &tree, &Forms::new(&session, now, None))?;
    let thorough = calls::rewrite(sql, &tree, &Forms::new(&session, now, Some(&Computed::default())))?;
    Ok(PlainForms { quick, setup: BEGIN_NOTING, thorough })
}

/// Runs a query that may call helpers. Call it inside the sandbox.
pub fn run(sandbox: &Sandbox, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()> {
    let run =
        |sql: &str, sink: &mut dyn Sink| sandbox.db.run(sandbox.origin(), sql, &query.params, sink).map(drop);
    let calls_helper = |name: &str| query.parts.iter().any(|part| part.possible_calls.contains(name));
    if !HELPERS.iter().any(|helper| calls_helper(helper.name)) {
        return run(&query.sql, sink);
    }
    // A part's own problem has the line that its author knows.
    if let Some(problem) = query.parts.iter().find_map(|part| part.reads.as_ref().err()) {
        return Err(not_understood(problem));
    }
    let tree = read(&query.sql)?;
    let now = helpers::clock(sandbox.session);
    let forms = Forms::new(sandbox.session, now, None);
    let quick = calls::rewrite(&query.sql, &tree, &forms)?;
    if !forms.may_give_up.get() {
        return run(&quick, sink).map_err(explain);
    }
    let mut held = HeldRows::new(sandbox.db);
    // This scope survives an error. Unlike a sandbox it keeps its locks, which tell what was read.
    match sandbox.db.within(Scope::Write { eager: false }, || run(&quick, &mut held)) {
        Ok(()) => held.pass_on(sink),
        Err(error) if !error.fatal && SQLSTATES_OF_GIVING_UP.contains(&error.sqlstate()) => {
            drop(held);
            run_thoroughly(sandbox, query, &tree, now).map_err(explain)?.pass_on(sink)
        }
        Err(error) => Err(error),
    }
}

/// Repeats the query until it has had a translation of every pattern and path that it computes.
fn run_thoroughly(sandbox: &Sandbox, query: &SandboxedQuery, tree: &Query, now: Instant) -> Result<HeldRows> {
    let db = sandbox.db;
    let mut computed = Computed::default();
    loop {
        let forms = Forms::new(sandbox.session, now, Some(&computed));
        let thorough = calls::rewrite(&query.sql, tree, &forms)?;
        let arguments = Vec::from_iter(forms.computed_arguments.take());
        let mut result = NotedRows::new(db);
        db.send(BEGIN_NOTING, &[])?;
        db.run(sandbox.origin(), &notes::with_notes(&thorough), &query.params, &mut result)?;
        if result.asked.patterns.is_empty() && result.asked.paths.is_empty() {
            sandbox.session.note_odd_times(result.odd_times);
            return Ok(result.rows);
        }
        let known_before = computed.patterns.len() + computed.paths.len();
        computed.patterns.extend(result.asked.patterns);
        computed.paths.extend(result.asked.paths);
        let known = computed.patterns.len() + computed.paths.len();
        // Only an argument that changes each time that it is evaluated can be asked for twice.
        if known > MOST_COMPUTED || known == known_before {
            let message = format!(
                "without the extension, a query can compute at most {MOST_COMPUTED} patterns and paths, \
                 and `{}` gives more",
                arguments.join("` or `")
            );
            return Err(Error::new(Kind::Unsupported, message));
        }
    }
}

fn read(sql: &str) -> Result<Query> {
    grammar::query(Dialect::Postgres, sql).map_err(|problem| not_understood(&problem))
}

fn not_understood(problem: &NotUnderstood) -> Error {
    let message = "without the extension, canary must understand a query to run its helpers";
    Error::new(Kind::Unsupported, format!("{message}: {problem}"))
}

fn explain(error: Error) -> Error {
    if error.message.contains(NEEDS_UNICODE) { Error::new(Kind::Unsupported, NEEDS_UNICODE) } else { error }
}
