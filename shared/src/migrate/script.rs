//! A script as steps: runs of statements that one probe decides. [`super::reader`] makes it.

use std::cell::OnceCell;

use super::MigrationLine;
use super::action::Action;
use super::once::Writes;
use super::order::Order;
use super::pragma;
use super::seeds::SeedRun;
use super::settings::ScriptSettings;
use super::unexplained::Unexplained;
use crate::base::value::cut;
use crate::base::{Dialect, Error};
use crate::engine::migrations::WriteSettings;
use crate::sql::script::PassedOver;

/// How many of a statement's words an error quotes.
const WORDS_QUOTED: usize = 6;

pub struct Script {
    pub dialect: Dialect,
    /// Without BEGIN and COMMIT.
    pub statements: Vec<WrittenStatement>,
    pub steps: Vec<Step>,
    pub settings: WriteSettings,
    pub order: Order,
    pub unexplained: Unexplained,
    /// [`Writes::of`] fills it.
    pub writes: OnceCell<Writes>,
    /// In the order of their steps.
    pub seeds: Vec<SeedRun>,
    pub session: ScriptSettings,
    /// The lines of the text that are no part of the script.
    pub passed_over: Vec<PassedOver>,
}

pub struct WrittenStatement {
    pub sql: String,
    pub line: usize,
}

pub struct Step {
    pub commands: Vec<Command>,
    /// Without this, there is one command, and its probe is derived.
    pub explicit: Option<Explicit>,
}

/// What the user has said about when a step is needed.
#[derive(Clone, Debug, PartialEq)]
pub enum Explicit {
    /// While this query finds something.
    Probe(String),
    /// Until it has been recorded under this name.
    Once(String),
}

/// A statement, or one action of an ALTER TABLE that has several.
pub struct Command {
    /// Its place in [`Script::statements`].
    pub statement: usize,
    /// With its parameters numbered. The spans of a write's tree are in this text.
    pub sql: String,
    pub action: Action,
}

impl Step {
    pub fn derived(&self) -> Option<&Command> {
        self.commands.first().filter(|_| self.explicit.is_none())
    }

    pub fn switches_journal_mode(&self) -> bool {
        self.derived().is_some_and(|command| matches!(command.action, Action::JournalMode { .. }))
    }
}

impl WrittenStatement {
    /// Says that an error is about this statement. Only its first words are quoted, since the rest can
    /// be data and the error can reach a log.
    pub fn place(&self, index: usize, error: Error) -> Error {
        let before_data = self.sql.split(['\'', '$', '(', ';']).next().unwrap_or_default();
        let words: Vec<_> = before_data.split_whitespace().take(WORDS_QUOTED).collect();
        error.at(format_args!(
            "statement {} on line {} ({} ...)",
            index + 1,
            self.line,
            cut(&words.join(" "))
        ))
    }
}

impl Script {
    pub fn new(
        dialect: Dialect,
        statements: Vec<WrittenStatement>,
        steps: Vec<Step>,
        seeds: Vec<SeedRun>,
    ) -> Self {
        let actions = steps.iter().flat_map(|step| &step.commands).map(|command| &command.action);
        Self {
            dialect,
            settings: pragma::write_settings(actions),
            order: Order::of(&steps),
            unexplained: Unexplained::of(dialect, &steps),
            writes: OnceCell::new(),
            statements,
            steps,
            seeds,
            session: ScriptSettings::default(),
            passed_over: Vec::new(),
        }
    }

    /// The run of seeds that begins with this step.
    pub fn seed_run_at(&self, step: usize) -> Option<&SeedRun> {
        self.seeds.binary_search_by_key(&step, |run| run.steps.start).ok().map(|place| &self.seeds[place])
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.steps.iter().flat_map(|step| &step.commands)
    }

    /// A line of the outcome for each statement, given whether each step is needed.
    pub fn lines(&self, needed_steps: &[bool]) -> Vec<MigrationLine> {
        let line = |statement: &WrittenStatement| MigrationLine {
            sql: statement.sql.clone(),
            needed: false,
            changes: None,
            note: None,
        };
        let mut lines: Vec<_> = self.statements.iter().map(line).collect();
        for (step, needed) in self.steps.iter().zip(needed_steps) {
            for command in &step.commands {
                let line = &mut lines[command.statement];
                line.needed |= needed;
                line.note = command.action.note().map(String::from);
            }
        }
        for (statement, note) in self.notes_on_text() {
            add_note(&mut lines[statement].note, note);
        }
        lines
    }

    /// Each note on lines that were passed over, with the statement before them, or else the first.
    pub fn notes_on_text(&self) -> Vec<(usize, &str)> {
        let mut notes = Vec::new();
        for passed in self.passed_over.iter().filter(|_| !self.statements.is_empty()) {
            let before = self.statements.partition_point(|statement| statement.line <= passed.line);
            notes.push((before.saturating_sub(1), passed.note.as_str()));
        }
        notes
    }

    pub fn place(&self, statement: usize, error: Error) -> Error {
        self.statements[statement].place(statement, error)
    }

    pub fn place_step(&self, step: usize, error: Error) -> Error {
        match self.steps[step].commands.first() {
            Some(command) => self.place(command.statement, error),
            None => error.at("the option `probe`"),
        }
    }
}

pub fn add_note(notes: &mut Option<String>, note: &str) {
    match notes {
        Some(earlier) => earlier.extend(["; ", note]),
        None => *notes = Some(note.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_quotes_no_data() {
        let statement = WrittenStatement { sql: "UPDATE t\n  SET a = 'private'".into(), line: 7 };
        let error = statement.place(1, Error::input("it failed"));
        assert_eq!(error.message, "statement 2 on line 7 (UPDATE t SET a = ...): it failed");
    }
}
