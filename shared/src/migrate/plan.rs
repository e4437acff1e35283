//! Showing a script's probes: as a table, or as SQL that needs no extension.

use super::MigrationOptions;
use super::look::ProbedStep;
use super::probe::Probe;
use super::prober::Prober;
use super::refusal::refuse_failed_steps;
use super::survey::Purpose;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::Scope;
use crate::sql::literal;
use crate::store::Store;

pub const PLAN_COLUMNS: [&str; 6] = ["position", "sql", "probe", "needed", "lock", "note"];

fn examine<'a>(
    store: &Store<'a>,
    text: &str,
    options: &MigrationOptions,
) -> Result<(Prober<'a>, Vec<ProbedStep>)> {
    if options.apply || options.mark_applied || !options.require.is_empty() {
        return Err(Error::input(
            "options: a plan takes `probe`, `params`, `unprobed` and `lock_timeout_ms`",
        ));
    }
    let db = store.db();
    let prober = Prober::new(store, Some(text), options)?;
    let in_snapshot = || db.within(Scope::Snapshot, || prober.survey(Purpose::Plan));
    let steps = db.within(Scope::LockWait(options.lock_timeout()), in_snapshot)?;
    Ok((prober, steps))
}

/// Unlike a migration, a plan goes on past a statement that has no probe, and says why it has none.
pub fn plan(store: &Store, text: &str, options: &MigrationOptions) -> Result<Vec<Vec<Value>>> {
    let (prober, probed_steps) = examine(store, text, options)?;
    let lines = prober.annotated(prober.script.lines(&vec![false; probed_steps.len()]));
    let mut rows = Vec::new();
    for (step, probed) in prober.script.steps.iter().zip(probed_steps) {
        let probe = whole(&prober, probed.probe)?.as_ref().and_then(Probe::sql);
        let needed = probed.needed.as_ref().ok().copied();
        let problem = probed.needed.as_ref().err().map(Error::to_string);
        for command in &step.commands {
            let position = command.statement as i64 + 1;
            let lock = command.action.work().map(|work| store.db().engine().lock_taken_by(work));
            let note = problem.as_deref().or(lines[command.statement].note.as_deref());
            rows.push(vec![
                position.into(),
                command.sql.as_str().into(),
                probe.as_deref().into(),
                needed.into(),
                lock.into(),
                note.into(),
            ]);
        }
    }
    Ok(rows)
}

/// One query for each step, under the step's statements as comments.
pub fn probes(store: &Store, text: &str, options: &MigrationOptions) -> Result<String> {
    let (prober, probed_steps) = examine(store, text, options)?;
    refuse_failed_steps(&prober, &probed_steps)?;
    let mut out = comment(
        "Run the statements above a query only if it returns a row. Derive these again when the schema changes.",
    );
    for (index, name) in options.params.keys().enumerate() {
        out += &comment(&format!("Bind ${} to the parameter {name}.", index + 1));
    }
    for (index, (step, probed)) in prober.script.steps.iter().zip(probed_steps).enumerate() {
        if probed.runs_once() {
            let error = Error::new(Kind::Unsupported, "it runs once, and only canary keeps that record");
            return Err(prober.script.place_step(index, error.hint("Give it an explicit probe.")));
        }
        out.push('\n');
        for command in &step.commands {
            out += &comment(&command.sql);
        }
        out += &plain_query(whole(&prober, probed.probe)?);
        out += ";\n";
    }
    for (_, note) in prober.script.notes_on_text() {
        out += &comment(note);
    }
    Ok(out)
}

/// The probe as one piece of SQL, if it can be that.
fn whole(prober: &Prober, probe: Option<Box<Probe>>) -> Result<Option<Probe>> {
    Ok(match probe.map(|probe| *probe) {
        Some(Probe::Objects(condition)) => {
            Some(Probe::any_row(condition.query(prober.db.engine(), &prober.connection.location)))
        }
        probe => probe.map(Probe::without_batches).transpose()?,
    })
}

fn comment(text: &str) -> String {
    text.split(['\n', '\r']).map(|line| format!("-- {line}\n")).collect()
}

/// A query that returns a row if the step is needed, or may be.
fn plain_query(probe: Option<Probe>) -> String {
    match probe {
        Some(Probe::Never | Probe::Noted(_) | Probe::Once(_)) => "SELECT 1 WHERE 1 = 0".into(),
        Some(Probe::Rows { sql, doubt: Some(doubt) }) => {
            format!("SELECT 1 WHERE EXISTS (\n{sql}\n) OR EXISTS (\n{}\n)", doubt.sql)
        }
        Some(Probe::Rows { sql, .. } | Probe::Explicit { sql, .. }) => sql,
        Some(Probe::Properties { sql, between }) if between.is_empty() => sql,
        Some(Probe::JournalMode { schema, mode }) if schema == "main" => {
            let mode = literal(Dialect::Sqlite, &mode);
            format!("SELECT 1 FROM pragma_journal_mode WHERE journal_mode <> lower({mode})")
        }
        Some(
            Probe::Objects(_)
            | Probe::Batched { .. }
            | Probe::Differs { .. }
            | Probe::Properties { .. }
            | Probe::Pragma { .. }
            | Probe::JournalMode { .. },
        ) => "SELECT 1 /* always: only the extension can compare this */".into(),
        None => "SELECT 1 /* always: derive it again once the statements before it have run */".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_a_statement_escapes_its_comment() {
        assert_eq!(comment("a\rb\nc"), "-- a\n-- b\n-- c\n");
    }
}
