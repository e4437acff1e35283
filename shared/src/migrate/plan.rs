//! Showing a script's probes: as a table, or as SQL that needs no extension.

use std::fmt::Write;

use super::MigrationOptions;
use super::probe::Probe;
use super::prober::{Finding, Prober};
use crate::base::{Dialect, Error, Result, Value};
use crate::engine::Scope;
use crate::engine::Session;
use crate::sql::literal;
use crate::store::Store;

pub const PLAN_COLUMNS: [&str; 6] = ["position", "sql", "probe", "needed", "lock", "note"];

fn examine<'a>(
    store: &Store,
    session: &'a Session,
    text: &str,
    options: &MigrationOptions,
) -> Result<(Prober<'a>, Vec<Finding>)> {
    if options.apply || !options.require.is_empty() {
        return Err(Error::input("options: a plan takes `probe`, `params` and `lock_timeout_ms`"));
    }
    let (db, prober) = (store.db, Prober::new(store, session, Some(text), options)?);
    let findings = db.within(Scope::LockWait(options.lock_timeout()), || {
        db.within(Scope::Snapshot, || prober.examine(store))
    })?;
    Ok((prober, findings))
}

/// Unlike a migration, a plan goes on past a statement that has no probe, and says why it has none.
pub fn plan(
    store: &Store,
    session: &Session,
    text: &str,
    options: &MigrationOptions,
) -> Result<Vec<Vec<Value>>> {
    let (db, (prober, findings)) = (store.db, examine(store, session, text, options)?);
    let mut rows = Vec::new();
    for (step, finding) in prober.script.steps.iter().zip(findings) {
        let problem = finding.needed.as_ref().err().map(ToString::to_string);
        rows.extend(step.commands.iter().map(|command| {
            vec![
                (command.statement as i64 + 1).into(),
                command.sql.as_str().into(),
                finding.probe.as_ref().and_then(|probe| probe.sql()).into(),
                finding.needed.as_ref().ok().copied().into(),
                command.action.lock(db.dialect()).into(),
                problem.as_deref().or(command.action.note()).into(),
            ]
        }));
    }
    Ok(rows)
}

fn comment(out: &mut String, text: &str) {
    text.split(['\n', '\r']).for_each(|line| out.extend(["-- ", line, "\n"]));
}

/// One query for each step, under the step's statements as comments.
pub fn probes(store: &Store, session: &Session, text: &str, options: &MigrationOptions) -> Result<String> {
    let (prober, findings) = examine(store, session, text, options)?;
    let mut out = String::new();
    comment(
        &mut out,
        "Run the statements above a query only if it returns a row. Derive these again when the schema changes.",
    );
    for (index, name) in options.params.keys().enumerate() {
        comment(&mut out, &format!("Bind ${} to the parameter {name}.", index + 1));
    }
    for (step, finding) in prober.script.steps.iter().zip(findings) {
        finding.needed?;
        out.push('\n');
        step.commands.iter().for_each(|command| comment(&mut out, &command.sql));
        let _ = writeln!(out, "{};", plain(finding.probe));
    }
    Ok(out)
}

fn plain(probe: Option<Probe>) -> String {
    match probe {
        Some(Probe::Never) => "SELECT 1 WHERE 1 = 0".into(),
        Some(Probe::Rows { sql, doubt: Some(doubt) }) => {
            format!("SELECT 1 WHERE EXISTS (\n{sql}\n) OR EXISTS (\n{}\n)", doubt.sql)
        }
        Some(Probe::Rows { sql, .. } | Probe::Explicit { sql, .. }) => sql,
        Some(Probe::JournalMode { schema, mode }) if schema == "main" => {
            format!(
                "SELECT 1 FROM pragma_journal_mode WHERE journal_mode <> lower({})",
                literal(Dialect::Sqlite, &mode)
            )
        }
        Some(Probe::Differs { .. } | Probe::Pragma { .. } | Probe::JournalMode { .. }) => {
            "SELECT 1 /* always: only the extension can compare this */".into()
        }
        None => "SELECT 1 /* always: derive it again once the statements before it have run */".into(),
    }
}
