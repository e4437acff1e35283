//! From a script's text to steps: runs of statements that one probe decides.

use super::MigrationLine;
use super::action::Action;
use super::classify::classify;
use crate::base::{Dialect, Error, Kind, Result};
use crate::sql::cursor::Cursor;
use crate::sql::lexer::{self, Class, Token};

const DIRECTIVE: &str = "canary:probe";

#[derive(Default)]
pub struct Script {
    /// As written, without BEGIN and COMMIT.
    pub statements: Vec<Statement>,
    pub steps: Vec<Step>,
}

pub struct Statement {
    pub sql: String,
    line: usize,
}

pub struct Step {
    pub commands: Vec<Command>,
    /// Without one, there is one command, and its probe is derived.
    pub explicit: Option<String>,
}

/// A statement, or one action of an ALTER TABLE that has several.
pub struct Command {
    pub statement: usize,
    /// With its parameters numbered.
    pub sql: String,
    pub action: Action,
}

impl Step {
    pub fn derived(&self) -> Option<&Command> {
        self.commands.first().filter(|_| self.explicit.is_none())
    }
}

impl Script {
    /// `params` are the names that have a value; the first becomes `$1`.
    pub fn parse(dialect: Dialect, text: &str, whole_probe: Option<&str>, params: &[&str]) -> Result<Self> {
        let mut script = Self::default();
        let number = |sql: &str| number_parameters(dialect, sql, params);
        let whole_probe =
            whole_probe.map(number).transpose().map_err(|error| error.at("the option `probe`"))?;
        // The probe of the group or the script that we are in, and whether its step has begun.
        let (mut open, mut in_group, mut begun) = (whole_probe.clone(), false, false);
        let (tokens, mut line, mut counted) = (lexer::written(dialect, text)?, 1, 0);
        for tokens in split(&tokens) {
            let code: Vec<_> = tokens.iter().filter(|token| token.class != Class::Comment).copied().collect();
            let start = code.first().or(tokens.first()).map_or(counted, |token| token.start);
            (line, counted) = (line + text[counted..start].matches('\n').count(), start);
            let on_line = |error: Error| error.at(format_args!("line {line}"));
            let probe = directive(tokens).and_then(|probe| probe.map(number).transpose()).map_err(on_line)?;
            if probe.is_some() && (open.is_some() || code.is_empty()) {
                let problem = if code.is_empty() {
                    "stands above no statement"
                } else {
                    "is inside what another probe covers"
                };
                return Err(on_line(Error::input(format!("this probe {problem}"))));
            }
            let written = Cursor::new(dialect, text, &code);
            match bracket(written) {
                _ if code.is_empty() => continue,
                Some(begins) if begins == in_group || (!begins && probe.is_some()) => {
                    return Err(on_line(Error::input(
                        "BEGIN and COMMIT must come in pairs, with any probe above the BEGIN",
                    )));
                }
                Some(begins) => {
                    in_group = begins;
                    if whole_probe.is_none() {
                        (open, begun) = (probe, false);
                    }
                    continue;
                }
                None => {}
            }
            let statement = script.statements.len();
            script.statements.push(Statement { sql: written.text().into(), line });
            let parts = number(written.text()).and_then(|sql| classify(dialect, &sql));
            let commands = parts
                .map_err(|error| script.place(statement, error))?
                .into_iter()
                .map(|(sql, action)| Command { statement, sql, action });
            script.add(commands.collect(), probe.or(open.clone()), open.is_some().then_some(&mut begun));
        }
        if in_group {
            return Err(Error::input("the script has a BEGIN with no COMMIT"));
        }
        if script.steps.is_empty() {
            let explicit = whole_probe.ok_or_else(|| Error::input("the script has no statements"))?;
            script.steps.push(Step { commands: Vec::new(), explicit: Some(explicit) });
        }
        Ok(script)
    }

    fn add(&mut self, commands: Vec<Command>, explicit: Option<String>, shared: Option<&mut bool>) {
        // The journal mode can't change inside the transaction, so it is a step of its own.
        let apart = explicit.is_none()
            || commands.iter().any(|command| matches!(command.action, Action::JournalMode { .. }));
        if apart {
            self.steps
                .extend(commands.into_iter().map(|command| Step { commands: vec![command], explicit: None }));
        } else if shared.is_some_and(|begun| std::mem::replace(begun, true))
            && let Some(step) = self.steps.iter_mut().rfind(|step| step.explicit.is_some())
        {
            step.commands.extend(commands);
        } else {
            self.steps.push(Step { commands, explicit });
        }
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.steps.iter().flat_map(|step| &step.commands)
    }

    /// A line of the outcome for each statement, given whether each step is needed.
    pub fn lines(&self, needed_steps: &[bool]) -> Vec<MigrationLine> {
        let line = |statement: &Statement| MigrationLine {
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
        lines
    }

    /// Says which statement an error is about. Only its first words are quoted, since the rest can
    /// be data and the error can reach a log.
    pub fn place(&self, statement: usize, error: Error) -> Error {
        let Statement { sql, line } = &self.statements[statement];
        let words: Vec<_> =
            sql.split(['\'', '$', '(']).next().unwrap_or_default().split_whitespace().take(6).collect();
        error.at(format_args!(
            "statement {} on line {line} ({} ...)",
            statement + 1,
            crate::base::value::cut(&words.join(" "))
        ))
    }

    pub fn place_step(&self, step: usize, error: Error) -> Error {
        match self.steps[step].commands.first() {
            Some(command) => self.place(command.statement, error),
            None => error.at("the option `probe`"),
        }
    }
}

/// Whether the statement begins a transaction, or commits one.
fn bracket(sql: Cursor) -> Option<bool> {
    let begins = sql.at_any(&["begin", "start transaction"]);
    (begins || sql.at_any(&["commit", "end"])).then_some(begins)
}

/// Statements with the comments above them. A semicolon in a trigger's or a function's body ends none.
fn split<'a>(tokens: &'a [Token<'a>]) -> Vec<&'a [Token<'a>]> {
    let (mut statements, mut start, mut depth, mut in_body) = (Vec::new(), 0, 0, false);
    let mut code: Vec<&Token> = Vec::new();
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.class != Class::Comment) {
        let after = |word: &str| code.last().is_some_and(|last| last.is(word));
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if code.first().is_some_and(|first| first.is("create")) && depth == 0 {
            let in_trigger = code.iter().take(3).any(|word| word.is("trigger"));
            in_body |=
                (token.is("begin") && in_trigger && !after(".")) || (token.is("atomic") && after("begin"));
            in_body &= !(token.is("end") && (after(";") || after("atomic")));
        }
        if token.is(";") && depth == 0 && !in_body {
            statements.push(&tokens[start..index]);
            start = index + 1;
            code.clear();
        } else {
            code.push(token);
        }
    }
    statements.push(&tokens[start..]);
    statements
}

/// The query of a line `-- canary:probe …` above the statement.
fn directive<'a>(tokens: &[Token<'a>]) -> Result<Option<&'a str>> {
    let above = tokens.iter().take_while(|token| token.class == Class::Comment).count();
    let mut found = None;
    for (index, comment) in tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Comment) {
        let text = comment.text[2..].trim();
        if !text.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("canary:")) {
            continue;
        }
        let query = text
            .get(..DIRECTIVE.len())
            .filter(|start| start.eq_ignore_ascii_case(DIRECTIVE) && comment.text.starts_with("--"));
        if query.is_none() || index >= above || found.is_some() {
            return Err(Error::input(format!(
                "a probe is one line above its statement: -- {DIRECTIVE} SELECT ..."
            )));
        }
        found = Some(text[DIRECTIVE.len()..].trim());
    }
    Ok(found)
}

/// Rewrites `:name` as `$n`; SQLite's `@name` and `$name` too, and a number as the name it spells.
fn number_parameters(dialect: Dialect, sql: &str, params: &[&str]) -> Result<String> {
    let tokens = lexer::code(dialect, sql)?;
    let (mut out, mut copied, mut brackets) = (String::new(), 0, 0);
    // In a function's body, `$1` is the function's own.
    let is_ddl = tokens.first().is_some_and(|first| first.is("create")) && dialect == Dialect::Postgres;
    for (index, token) in tokens.iter().enumerate() {
        brackets += i32::from(token.is("[")) - i32::from(token.is("]"));
        let end = match tokens.get(index + 1) {
            _ if token.class == Class::Parameter && !is_ddl => token.end(),
            Some(next) if token.is(":") && next.class == Class::Word && next.start == token.end() => {
                next.end()
            }
            _ => continue,
        };
        match params.iter().position(|name| *name == &sql[token.start + 1..end]) {
            Some(position) => {
                out.extend([&sql[copied..token.start], &format!("${}", position + 1)]);
                copied = end;
            }
            // A slice of an array.
            None if brackets > 0 && token.is(":") => {}
            None => {
                return Err(Error::new(
                    Kind::InvalidInput,
                    format!("`params` has no value for {}", &sql[token.start..end]),
                ));
            }
        }
    }
    Ok(out + &sql[copied..])
}
