//! On SQLite: what a read-only statement can still do. SQLite lets top-level SQL, which ours is, call
//! direct-only functions such as `writefile`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Sqlite, functions};
use crate::base::cache::Cached;
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::sandbox::Guards;
use crate::engine::session::Context;
use crate::engine::{Database, Sandbox, SandboxedQuery, Sink};
use crate::sql::lexer;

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
        for part in &query.parts {
            refuse_optimize(&part.names)?;
        }
        let indirect = temp_view_calls(sandbox, query)?;
        let mut is_settled = false;
        if !indirect.is_empty() || vetted.get(&query.sql).is_none() {
            let direct = query.parts.iter().flat_map(|part| &part.calls);
            is_settled = vet_calls(sandbox.db, &direct.chain(&indirect).collect())? && indirect.is_empty();
        }
        sandbox.db.run(sandbox.origin(), &query.sql, &query.params, sink)?;
        if is_settled {
            vetted.insert(&query.sql, Vetted);
        }
        Ok(())
    }

    /// The schema is part of the snapshot.
    fn confirm_reads(&self, _: &dyn Database) -> Result<()> {
        Ok(())
    }

    fn explain_refusal(&self, error: Error) -> Error {
        error
    }

    fn temporary_relations(&self, sandbox: &Sandbox) -> Result<Vec<String>> {
        if !sandbox.location.is_attached("temp") {
            return Ok(Vec::new());
        }
        sandbox.db.query("SELECT lower(name) FROM temp.sqlite_master WHERE type IN ('table', 'view')", &[])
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

/// SQLite itself keeps direct-only functions out of stored views, but not out of temporary ones.
fn temp_view_calls(sandbox: &Sandbox, query: &SandboxedQuery) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct View {
        name: String,
        sql: String,
    }
    let mut calls = BTreeSet::new();
    if !sandbox.location.is_attached("temp") {
        return Ok(calls);
    }
    let sql = "SELECT lower(name) AS name, sql FROM temp.sqlite_master WHERE type = 'view'";
    let mut views: Vec<View> = sandbox.db.query(sql, &[])?;
    let mut names: BTreeSet<_> = query.parts.iter().flat_map(|part| part.names.iter().cloned()).collect();
    while let Some(index) = views.iter().position(|view| names.contains(&view.name)) {
        let sql = views.swap_remove(index).sql;
        let tokens = lexer::code(Dialect::Sqlite, &sql)?;
        let name = |token: &lexer::Token| token.unquoted().to_ascii_lowercase();
        calls.extend(tokens.windows(2).filter(|pair| pair[1].is("(")).map(|pair| name(&pair[0])));
        names.extend(tokens.iter().map(name));
    }
    refuse_optimize(&names)?;
    Ok(calls)
}

/// The one table-valued pragma that writes.
fn refuse_optimize(names: &BTreeSet<String>) -> Result<()> {
    if names.contains("pragma_optimize") {
        return Err(Error::new(Kind::WriteAttempt, "a check can't read pragma_optimize, which writes"));
    }
    Ok(())
}
