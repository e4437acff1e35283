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
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::helpers;
use crate::engine::{Database, Sandbox, SandboxedQuery, Scope, Session, Sink, SqlOrigin};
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

/// The quick form, by the server's clock. It raises on a value that it doesn't take.
pub fn for_any_client(sql: &str) -> Result<String> {
    let session = Session::default();
    calls::rewrite(sql, &read(sql)?, &Forms::new(&session, Instant::EPOCH, None).by_servers_clock())
}

/// Runs a query that may call helpers. Call it inside the sandbox.
pub fn run(sandbox: &Sandbox, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()> {
    let runner =
        Runner { db: sandbox.db, session: sandbox.session, origin: sandbox.origin(), params: &query.params };
    if query.helper().is_none() {
        return runner.send(&query.sql, sink);
    }
    // A part's own problem has the line that its author knows.
    if let Some(problem) = query.parts.iter().find_map(|part| part.reads.as_ref().err()) {
        return Err(not_understood(problem));
    }
    runner.run(&query.sql, sink).map_err(explain)
}

/// Runs a query with helpers that is no check's, so with the real clock and no facts.
pub fn query_with_helpers(db: &dyn Database, sql: &str, sink: &mut dyn Sink) -> Result<()> {
    let origin = SqlOrigin::User { search_path: db.postgres().map_or("", |session| &session.search_path) };
    let runner = Runner { db, session: &Session::default(), origin, params: &[] };
    db.within(Scope::Snapshot, || runner.run(sql, sink).map_err(explain))
}

struct Runner<'a> {
    db: &'a dyn Database,
    session: &'a Session,
    origin: SqlOrigin<'a>,
    params: &'a [Value],
}

impl Runner<'_> {
    fn send(&self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        self.db.run(self.origin, sql, self.params, sink).map(drop)
    }

    fn run(&self, sql: &str, sink: &mut dyn Sink) -> Result<()> {
        let tree = read(sql)?;
        let now = helpers::clock(self.session);
        let forms = Forms::new(self.session, now, None);
        let quick = calls::rewrite(sql, &tree, &forms)?;
        if !forms.may_give_up.get() {
            return self.send(&quick, sink);
        }
        let mut held = HeldRows::new(self.db);
        // This scope survives an error. Unlike a sandbox it keeps its locks, which tell what was read.
        match self.db.within(Scope::Write { eager: false }, || self.send(&quick, &mut held)) {
            Ok(()) => held.pass_on(sink),
            Err(error) if !error.fatal && SQLSTATES_OF_GIVING_UP.contains(&error.sqlstate()) => {
                drop(held);
                self.run_thoroughly(sql, &tree, now)?.pass_on(sink)
            }
            Err(error) => Err(error),
        }
    }

    /// Repeats the query until it has had a translation of every pattern and path that it computes.
    fn run_thoroughly(&self, sql: &str, tree: &Query, now: Instant) -> Result<HeldRows> {
        let mut computed = Computed::default();
        loop {
            let forms = Forms::new(self.session, now, Some(&computed));
            let thorough = calls::rewrite(sql, tree, &forms)?;
            let arguments = Vec::from_iter(forms.computed_arguments.take());
            let mut result = NotedRows::new(self.db);
            self.db.send(BEGIN_NOTING, &[])?;
            self.send(&notes::with_notes(&thorough), &mut result)?;
            if result.asked.count() == 0 {
                self.session.note_odd_times(result.odd_times);
                return Ok(result.rows);
            }
            let known_before = computed.count();
            computed.patterns.extend(result.asked.patterns);
            computed.paths.extend(result.asked.paths);
            // Only an argument that changes each time that it is evaluated can be asked for twice.
            if computed.count() > MOST_COMPUTED || computed.count() == known_before {
                let message = format!(
                    "without the extension, a query can compute at most {MOST_COMPUTED} patterns and paths, \
                     and `{}` gives more",
                    arguments.join("` or `")
                );
                return Err(Error::new(Kind::Unsupported, message));
            }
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
