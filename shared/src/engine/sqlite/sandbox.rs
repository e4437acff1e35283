//! On SQLite: what a read-only statement can still do. SQLite lets top-level SQL, which ours is, call
//! direct-only functions such as `writefile`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::views::StoredViews;
use super::{Sqlite, functions};
use crate::base::cache::Cached;
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::sandbox::{Guards, Misreading};
use crate::engine::session::Context;
use crate::engine::{Database, Sandbox, SandboxedQuery, Sink, TemporaryRelation};
use crate::sql::{Relation, UserQuery};

/// A statement that has run, and that calls only functions whose flags can't change.
struct Vetted;

impl Cached for Vetted {
    const CAPACITY: usize = 8 << 20;
}

impl Guards for Sqlite {
    /// A query runs in one process.
    fn share_context(&self, _: &Context) -> String {
        String::new()
    }

    fn run_vetted(&self, sandbox: &Sandbox, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()> {
        let vetted = sandbox.session.cache::<Vetted>();
        let views = temporary_views_read(sandbox, query)?;
        let queries = || query.parts.iter().map(|part| &**part).chain(&views);
        // The one table-valued pragma that writes.
        if queries().any(|query| query.may_read("pragma_optimize")) {
            return Err(Error::new(Kind::WriteAttempt, "a check can't read pragma_optimize, which writes"));
        }
        let mut is_settled = false;
        if !views.is_empty() || vetted.get(&query.sql).is_none() {
            let called = queries().flat_map(|query| &query.possible_calls).collect();
            is_settled = vet_calls(sandbox.db, &called)? && views.is_empty();
        }
        sandbox.db.run(sandbox.origin(), &query.sql, &query.params, sink)?;
        if is_settled {
            vetted.insert(&query.sql, Vetted);
        }
        Ok(())
    }

    fn without_helpers(&self, query: &SandboxedQuery) -> Result<String> {
        match query.helper() {
            Some(name) => {
                Err(Error::new(Kind::Unsupported, format!("it calls {name}, which needs the extension")))
            }
            None => Ok(query.sql.clone()),
        }
    }

    /// The schema is part of the snapshot.
    fn confirm_reads(&self, _: &Sandbox) -> Result<()> {
        Ok(())
    }

    fn is_schema_newer_than_snapshot(&self, _: &dyn Database) -> Result<bool> {
        Ok(false)
    }

    fn explain_refusal(&self, error: Error) -> Error {
        error
    }

    fn temporaries(&self, sandbox: &Sandbox) -> Result<Vec<TemporaryRelation>> {
        if !sandbox.location.is_attached("temp") {
            return Ok(Vec::new());
        }
        let sql = "SELECT lower(name) AS name, type = 'view' AS is_view FROM temp.sqlite_master
                   WHERE type IN ('table', 'view')";
        sandbox.db.query(sql, &[])
    }

    fn misreadings(
        &self,
        sandbox: &Sandbox,
        views: &StoredViews,
        relation: &Relation,
    ) -> Result<Vec<Misreading>> {
        views.misreadings(sandbox, relation)
    }
}

/// Refuses a direct-only function. Returns whether the answer will stand: a host can add a function at
/// any time, but once a statement has run, each name in it is a function or none for good.
fn vet_calls(db: &dyn Database, called: &BTreeSet<&String>) -> Result<bool> {
    let mut will_stand = true;
    for function in functions::list(db)?.iter().filter(|function| called.contains(&function.name)) {
        if function.is_direct_only() {
            let message = format!("a check can't call the direct-only function {}", function.name);
            return Err(Error::new(Kind::WriteAttempt, message));
        }
        will_stand &= function.is_built_in || function.name.starts_with("canary_");
    }
    Ok(will_stand)
}

/// The queries of the temporary views that are read, directly or through each other. SQLite itself
/// keeps direct-only functions out of stored views, but not out of these.
fn temporary_views_read(sandbox: &Sandbox, query: &SandboxedQuery) -> Result<Vec<UserQuery>> {
    #[derive(Deserialize)]
    struct View {
        name: String,
        sql: String,
    }
    let mut read: Vec<UserQuery> = Vec::new();
    if !sandbox.location.is_attached("temp") {
        return Ok(read);
    }
    let sql = "SELECT lower(name) AS name, sql FROM temp.sqlite_master WHERE type = 'view'";
    let mut unread: Vec<View> = sandbox.db.query(sql, &[])?;
    loop {
        let readers = || query.parts.iter().map(|part| &**part).chain(&read);
        let is_read = |view: &View| readers().any(|reader| reader.may_read(&view.name));
        let Some(position) = unread.iter().position(is_read) else { return Ok(read) };
        read.push(UserQuery::of_view(Dialect::Sqlite, &unread.swap_remove(position).sql)?);
    }
}
