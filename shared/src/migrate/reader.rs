//! From a script's text to its steps: its statements, their parameters, and the probes above them.

use std::collections::BTreeSet;

use super::action::{Action, WriteTree};
use super::classify::{Meaning, SplitAction, classify};
use super::copy::CopyIn;
use super::directive;
use super::script::{Command, Explicit, Script, Step, WrittenStatement};
use super::seeds::SeedRun;
use super::settings::{self, ScriptSettings};
use crate::base::limits::need_room;
use crate::base::{Dialect, Error, Result};
use crate::sql::ast::Span;
use crate::sql::script::{Piece, ScriptFile};
use crate::sql::{self, Rewriter, parameters};

const END_OF_DATA: &str = "\\.";

/// About what a statement's step and its line of the outcome take, besides their texts.
const BYTES_PER_STATEMENT: usize = 1200;
const COPIES_OF_TEXT: usize = 5;

/// Only writes that begin within this many bytes of a script keep their trees.
const TREES_KEPT_FOR: usize = 64 << 10;

struct ScriptReader<'a> {
    dialect: Dialect,
    text: &'a str,
    params: &'a [&'a str],
    statements: Vec<WrittenStatement>,
    steps: Vec<Step>,
    /// The last one may still grow.
    seeds: Vec<SeedRun>,
    /// The probe of the whole script, or of the group that is open.
    shared: Option<SharedProbe>,
    has_whole_probe: bool,
    once_names: BTreeSet<String>,
    /// A BEGIN is open.
    in_group: bool,
    session: ScriptSettings,
}

struct SharedProbe {
    explicit: Explicit,
    /// The step of the statements that it covers, once there is one.
    step: Option<usize>,
}

/// `params` are the names that have a value; the first becomes `$1`.
pub fn read(dialect: Dialect, text: &str, whole_probe: Option<&str>, params: &[&str]) -> Result<Script> {
    let mut reader = ScriptReader {
        dialect,
        text,
        params,
        statements: Vec::new(),
        steps: Vec::new(),
        seeds: Vec::new(),
        shared: None,
        has_whole_probe: whole_probe.is_some(),
        once_names: BTreeSet::new(),
        in_group: false,
        session: ScriptSettings::default(),
    };
    if let Some(query) = whole_probe {
        let query = reader.number_parameters(query).map_err(|error| error.at("the option `probe`"))?;
        reader.admit(&query, "", 1)?;
        reader.shared = Some(SharedProbe { explicit: Explicit::Probe(query), step: None });
    }
    let ScriptFile { pieces, passed_over } = sql::script::split_file(dialect, text)
        .map_err(|error| settings::explain_unsplit(dialect, text, error))?;
    need_room(pieces.len() * BYTES_PER_STATEMENT + text.len() * COPIES_OF_TEXT, "the script")?;
    reader.statements.reserve_exact(pieces.len());
    reader.steps.reserve_exact(pieces.len());
    for piece in pieces {
        reader.piece(&piece)?;
    }
    Ok(Script { passed_over, ..reader.finish()? })
}

impl ScriptReader<'_> {
    fn piece(&mut self, piece: &Piece) -> Result<()> {
        let on_line = |error: Error| error.at(format_args!("line {}", piece.line));
        let probe = self.probe_above(piece).map_err(on_line)?;
        let Some(code) = piece.code else { return Ok(()) };

        let end = piece.data.map_or(code.end, |data| data.end + END_OF_DATA.len());
        let written = WrittenStatement { sql: self.text[code.start..end].into(), line: piece.line };
        let statement = self.statements.len();
        let place = |error| written.place(statement, error);
        let sql = self.number_parameters(code.text(self.text)).map_err(place)?;
        if let Some(Explicit::Probe(query)) = &probe {
            self.admit(query, "", piece.line).map_err(place)?;
        }
        self.admit(&sql, piece.data.unwrap_or_default().text(self.text), piece.line).map_err(place)?;
        let is_derived = probe.is_none() && self.shared.is_none();
        let mut meaning = match piece.data {
            Some(data) => copy(&sql, code, data),
            None => self.meaning(&sql, &written.sql, is_derived),
        }
        .map_err(place)?;
        self.follow_settings(&meaning, &sql, is_derived).map_err(place)?;
        if code.start > TREES_KEPT_FOR
            && let Meaning::Single(Action::Rows(tree)) = &mut meaning
        {
            *tree = WriteTree(None);
        }
        let commands = match meaning {
            Meaning::Begin if !self.in_group => return self.set_group(true, probe),
            Meaning::Commit if self.in_group && probe.is_none() => return self.set_group(false, None),
            Meaning::Begin | Meaning::Commit => {
                let message = "BEGIN and COMMIT must come in pairs, with any probe above the BEGIN";
                return Err(on_line(Error::input(message)));
            }
            Meaning::Single(action) => vec![Command { statement, sql, action }],
            Meaning::Split(actions) => actions
                .into_iter()
                .map(|own| Command { statement, sql: own.sql, action: own.action })
                .collect(),
        };
        self.statements.push(written);
        self.add(commands, probe);
        Ok(())
    }

    fn admit(&mut self, sql: &str, data: &str, line: usize) -> Result<()> {
        if self.dialect == Dialect::Postgres { self.session.admit(sql, data, line) } else { Ok(()) }
    }

    fn follow_settings(&mut self, meaning: &Meaning, sql: &str, is_derived: bool) -> Result<()> {
        let statement = self.statements.len();
        match meaning {
            Meaning::Single(Action::Set(change)) => self.session.change(statement, change, self.in_group)?,
            Meaning::Commit => self.session.end_local_ones(statement),
            Meaning::Single(Action::Opaque(_)) if is_derived && self.dialect == Dialect::Postgres => {
                settings::refuse_computed_setting(sql)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The next statement of a run of seeds needn't be parsed.
    fn meaning(&mut self, sql: &str, written: &str, is_derived: bool) -> Result<Meaning> {
        let step = self.steps.len();
        if is_derived && self.seeds.last_mut().is_some_and(|run| run.takes(self.dialect, step, sql)) {
            return Ok(Meaning::Single(Action::Rows(WriteTree(None))));
        }
        let meaning = classify(self.dialect, sql, written)?;
        // Whole, it rewrites its table once, and checks its constraints only against all the new types.
        if !is_derived
            && let Meaning::Split(actions) = &meaning
            && actions.len() > 1
            && actions.iter().any(SplitAction::sets_a_property)
        {
            return Ok(Meaning::Single(Action::Opaque("it runs whole, under its explicit probe".into())));
        }
        if is_derived
            && let Meaning::Single(Action::Rows(WriteTree(Some(write)))) = &meaning
            && let Some(run) = SeedRun::begun_by(self.dialect, step, sql, write)
        {
            self.end_seed_run();
            self.seeds.push(run);
        }
        Ok(meaning)
    }

    fn end_seed_run(&mut self) {
        self.seeds.pop_if(|run| !run.is_worth_a_probe());
    }

    fn set_group(&mut self, is_open: bool, probe: Option<Explicit>) -> Result<()> {
        self.in_group = is_open;
        if !self.has_whole_probe {
            self.shared = probe.map(|explicit| SharedProbe { explicit, step: None });
        }
        Ok(())
    }

    /// `probe` is the statement's own.
    fn add(&mut self, commands: Vec<Command>, probe: Option<Explicit>) {
        let steps = &mut self.steps;
        // The journal mode can't change inside the transaction, so it is a step of its own,
        // and no explicit probe applies to it.
        let is_apart = commands.iter().any(|command| matches!(command.action, Action::JournalMode { .. }));
        match &mut self.shared {
            Some(SharedProbe { step: Some(step), .. }) if !is_apart => steps[*step].commands.extend(commands),
            Some(shared) if !is_apart => {
                shared.step = Some(steps.len());
                steps.push(Step { commands, explicit: Some(shared.explicit.clone()) });
            }
            None if probe.is_some() && !is_apart => steps.push(Step { commands, explicit: probe }),
            _ => steps
                .extend(commands.into_iter().map(|command| Step { commands: vec![command], explicit: None })),
        }
    }

    fn finish(mut self) -> Result<Script> {
        if self.in_group {
            return Err(Error::input("the script has a BEGIN with no COMMIT"));
        }
        if self.steps.is_empty() {
            let whole = self.shared.take().ok_or_else(|| Error::input("the script has no statements"))?;
            self.steps.push(Step { commands: Vec::new(), explicit: Some(whole.explicit) });
        }
        self.end_seed_run();
        self.session.untie_across_paths(&mut self.steps)?;
        Ok(Script {
            session: self.session,
            ..Script::new(self.dialect, self.statements, self.steps, self.seeds)
        })
    }

    fn probe_above(&mut self, piece: &Piece) -> Result<Option<Explicit>> {
        let explicit = match directive::above(piece, self.text)? {
            None => return Ok(None),
            Some(Explicit::Probe(query)) => Explicit::Probe(self.number_parameters(&query)?),
            Some(Explicit::Once(name)) if !self.once_names.insert(name.clone()) => {
                return Err(Error::input(format!("an earlier statement has the name {name:?}")));
            }
            Some(once) => once,
        };
        if piece.code.is_none() {
            return Err(Error::input("this probe or name stands above no statement"));
        }
        if self.shared.is_some() {
            return Err(Error::input("this probe or name is inside what another one covers"));
        }
        Ok(Some(explicit))
    }

    /// Rewrites `:name` as `$n`; SQLite's `@name` and `$name` too, and a number as the name it spells.
    fn number_parameters(&self, sql: &str) -> Result<String> {
        if !sql.contains([':', '$', '@', '?']) {
            return Ok(sql.into());
        }
        let mut rewriter = Rewriter::new(sql);
        for parameter in parameters::find(self.dialect, sql)? {
            match self.params.iter().position(|name| *name == parameter.name) {
                Some(position) => rewriter.replace(parameter.span, format!("${}", position + 1)),
                None if parameter.may_be_a_slice => {}
                None => {
                    return Err(Error::input(format!(
                        "`params` has no value for {}",
                        parameter.span.text(sql)
                    )));
                }
            }
        }
        rewriter.finish()
    }
}

/// `head` is the text of `code`, with its parameters numbered.
fn copy(head: &str, code: Span, data: Span) -> Result<Meaning> {
    let copy = CopyIn::read(head, data.start - code.start..data.end - code.start)?;
    Ok(Meaning::Single(Action::Copy(copy.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each step, its probe and its statements' places.
    fn steps(text: &str, whole_probe: Option<&str>) -> Vec<(Option<Explicit>, Vec<usize>)> {
        let script = read(Dialect::Sqlite, text, whole_probe, &[]).unwrap();
        let statements = |step: &Step| step.commands.iter().map(|command| command.statement).collect();
        script.steps.iter().map(|step| (step.explicit.clone(), statements(step))).collect()
    }

    #[test]
    fn a_probe_above_a_begin_covers_its_group_and_no_more() {
        let text = "DELETE FROM a;\n-- Canary:Probe SELECT 1\nBEGIN IMMEDIATE TRANSACTION one;
                    DELETE FROM b; DELETE FROM c; END; DELETE FROM d";
        assert_eq!(
            steps(text, None),
            [(None, vec![0]), (Some(Explicit::Probe("SELECT 1".into())), vec![1, 2]), (None, vec![3])]
        );
    }

    #[test]
    fn the_journal_mode_is_apart_from_the_probe_of_the_whole() {
        let text = "BEGIN; DELETE FROM a; COMMIT; PRAGMA journal_mode = WAL; DELETE FROM b";
        assert_eq!(
            steps(text, Some("SELECT 1")),
            [(Some(Explicit::Probe("SELECT 1".into())), vec![0, 2]), (None, vec![1])]
        );
    }

    #[test]
    fn a_probe_in_any_other_place_is_refused() {
        for text in [
            "DELETE -- canary:probe SELECT 1\nFROM a",
            "/* canary:probe SELECT 1 */ DELETE FROM a",
            "-- canary:probe SELECT 1\n-- canary:probe SELECT 2\nDELETE FROM a",
            "BEGIN; DELETE FROM a;\n-- canary:probe SELECT 1\nCOMMIT",
            "-- canary:probe SELECT 1\nBEGIN;\n-- canary:probe SELECT 2\nDELETE FROM a; COMMIT",
        ] {
            let refusal = read(Dialect::Sqlite, text, None, &[]).err().expect(text);
            assert!(refusal.message.contains("probe"), "{refusal}");
        }
    }

    #[test]
    fn parameters_are_numbered_and_a_slice_is_left_alone() {
        let script =
            read(Dialect::Postgres, "UPDATE t SET a = b[1:n] WHERE c = :y + :x", None, &["x", "y"]).unwrap();
        assert_eq!(script.steps[0].commands[0].sql, "UPDATE t SET a = b[1:n] WHERE c = $2 + $1");
    }
}
