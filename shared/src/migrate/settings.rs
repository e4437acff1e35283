//! What each of Postgres's SET, RESET and `set_config` means in a script, and which are in force where.
//!
//! None of them is run. Instead, those in force at a statement are set around it and around its probe.

use std::rc::Rc;

use super::action::Action;
use super::script::Step;
use crate::base::limits::SETTINGS;
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::postgres::migrations::settings::{SettingValues, search_path_for};
use crate::sql::ast::SettingChange;
use crate::sql::{grammar, words};

const SEARCH_PATH: &str = "search_path";
const STANDARD_STRINGS: &str = "standard_conforming_strings";
const ENCODING: &str = "client_encoding";

/// They time the caller's statement, transaction or session, of which the script is only a part.
const CALLERS_TIMEOUTS: [&str; 4] = [
    "statement_timeout",
    "transaction_timeout",
    "idle_in_transaction_session_timeout",
    "idle_session_timeout",
];

/// They decide who runs the script and in what, or can't be undone.
const REFUSED: [&str; 8] = [
    "role",
    "session_authorization",
    "transaction_isolation",
    "transaction_read_only",
    "transaction_deferrable",
    "default_transaction_isolation",
    "exit_on_error",
    "seed",
];

/// A probe always refuses a table that a policy would filter, and canary's own part of it is written
/// with standard strings. The others change no answer.
const NOT_FOR_PROBES: [&str; 4] =
    ["row_security", STANDARD_STRINGS, "client_min_messages", "check_function_bodies"];

/// RESET ALL resets these even if only the caller has set them.
const RESET_WITH_ALL: [&str; 4] = [SEARCH_PATH, "timezone", "datestyle", "intervalstyle"];

/// The action of a SET or a RESET.
pub fn action(dialect: Dialect, sql: &str) -> Result<Action> {
    let change = grammar::setting_change(sql).map_err(|_| changes_the_session())?;
    if dialect == Dialect::Sqlite {
        let is_harmless = CALLERS_TIMEOUTS.contains(&change.name.as_str())
            || ["lock_timeout", "client_min_messages"].contains(&change.name.as_str());
        return if is_harmless { Ok(Action::Ignored) } else { Err(changes_the_session()) };
    }
    action_of(change)
}

/// The action of a query that calls `set_config`, if that is all that it does.
pub fn action_of_query(dialect: Dialect, sql: &str) -> Option<Result<Action>> {
    let change = grammar::setting_change(sql).ok().filter(|_| dialect == Dialect::Postgres)?;
    Some(action_of(change))
}

/// What any other use of `set_config` sets could be neither held for the probes nor undone.
pub fn refuse_computed_setting(sql: &str) -> Result<()> {
    let names = words::names(Dialect::Postgres, sql)?;
    if names.first().is_some_and(|verb| verb == "select") && names.iter().any(|name| name == "set_config") {
        return Err(changes_the_session().hint("Write it as SET, or as one set_config with constants."));
    }
    Ok(())
}

fn action_of(change: SettingChange) -> Result<Action> {
    let name = change.name.as_str();
    let is_refused = match name {
        "default_transaction_read_only" => change.value.is_some() && !is_off(&change),
        "array_nulls" => is_off(&change),
        _ => REFUSED.contains(&name) || name.starts_with("canary."),
    };
    if is_refused {
        return Err(changes_the_session());
    }
    Ok(if CALLERS_TIMEOUTS.contains(&name) { Action::Ignored } else { Action::Set(change) })
}

pub fn changes_the_session() -> Error {
    Error::new(Kind::Unsupported, "it would change the transaction or the session that the script runs in")
        .hint("Run it before the call, or leave it out.")
}

/// The server takes any beginning of a word that can mean only one thing.
fn is_off(change: &SettingChange) -> bool {
    let Some(value) = change.value.as_deref().map(str::to_ascii_lowercase) else { return false };
    ["0", "of", "off"].contains(&value.as_str())
        || (!value.is_empty() && ("false".starts_with(&value) || "no".starts_with(&value)))
}

/// The latest change to each setting.
#[derive(Clone, Default, PartialEq)]
pub struct InForce(Vec<Rc<SettingChange>>);

impl InForce {
    fn get(&self, name: &str) -> Option<&SettingChange> {
        self.0.iter().find(|change| change.name == name).map(|change| &**change)
    }

    fn put(&mut self, change: SettingChange) {
        self.0.retain(|earlier| earlier.name != change.name);
        self.0.push(change.into());
    }

    fn change(&mut self, change: &SettingChange) {
        if change.name != "all" || change.value.is_some() {
            return self.put(change.clone());
        }
        let mut names: Vec<_> = self.0.iter().map(|earlier| earlier.name.clone()).collect();
        names.extend(RESET_WITH_ALL.map(String::from));
        for name in names {
            self.put(SettingChange { name, value: None, is_local: false });
        }
    }

    /// `None` while it is the caller's.
    pub fn search_path(&self, db: &dyn Database) -> Result<Option<String>> {
        self.get(SEARCH_PATH).map(|change| search_path_for(db, change.value.as_deref())).transpose()
    }

    pub fn for_probes(&self) -> SettingValues {
        self.values(&NOT_FOR_PROBES)
    }

    pub fn for_statements(&self, db: &dyn Database) -> SettingValues {
        let mut values = self.values(&[]);
        // A DO block or a function reads its own strings by this.
        if self.get(STANDARD_STRINGS).is_none() && has_escapes_in_strings(db) {
            values.add(STANDARD_STRINGS, Some("off"));
        }
        values
    }

    /// The path travels with each statement, and the text has been decoded already.
    fn values(&self, left_out: &[&str]) -> SettingValues {
        let mut values = SettingValues::default();
        for change in &self.0 {
            let name = change.name.as_str();
            if name != SEARCH_PATH && name != ENCODING && !left_out.contains(&name) {
                values.add(name, change.value.as_deref());
            }
        }
        values
    }

    /// Whether psql would take the script's bytes for other characters than canary has.
    fn has_other_encoding(&self) -> bool {
        let Some(name) = self.get(ENCODING).and_then(|change| change.value.as_ref()) else { return false };
        let name = name.to_ascii_lowercase().replace(['-', '_'], "");
        !["utf8", "unicode", "sqlascii"].contains(&name.as_str())
    }
}

fn has_escapes_in_strings(db: &dyn Database) -> bool {
    db.postgres().is_some_and(|session| !session.has_standard_strings)
}

/// The statements from one change of the settings to the next.
struct Stretch {
    first_statement: usize,
    in_force: InForce,
}

/// The settings of a whole script. The reader fills it in, statement by statement.
pub struct ScriptSettings {
    /// The first has no settings.
    stretches: Vec<Stretch>,
    /// What is left of the latest at a COMMIT.
    lasting: InForce,
    /// The line of the first string whose meaning is left to the session's `standard_conforming_strings`.
    line_left_to_session: Option<usize>,
}

impl Default for ScriptSettings {
    fn default() -> Self {
        let stretches = vec![Stretch { first_statement: 0, in_force: InForce::default() }];
        Self { stretches, lasting: InForce::default(), line_left_to_session: None }
    }
}

impl ScriptSettings {
    /// The change holds from `statement` on. Outside a BEGIN, a local one lasts as long as the script's
    /// one transaction.
    pub fn change(&mut self, statement: usize, change: &SettingChange, in_group: bool) -> Result<()> {
        let mut in_force = self.latest().clone();
        in_force.change(change);
        SETTINGS.check(in_force.0.len(), "the script")?;
        if !change.is_local || !in_group {
            self.lasting.change(change);
        }
        self.begin_stretch(statement, in_force);
        Ok(())
    }

    /// At a COMMIT, before `statement`.
    pub fn end_local_ones(&mut self, statement: usize) {
        self.begin_stretch(statement, self.lasting.clone());
    }

    fn begin_stretch(&mut self, first_statement: usize, in_force: InForce) {
        if in_force != *self.latest() {
            self.stretches.push(Stretch { first_statement, in_force });
        }
    }

    fn latest(&self) -> &InForce {
        self.in_force(self.stretches.len() - 1)
    }

    /// Refuses SQL that the settings so far would give another meaning than canary reads in it.
    /// `data` is that of a COPY.
    pub fn admit(&mut self, sql: &str, data: &str, line: usize) -> Result<()> {
        if self.latest().has_other_encoding() && !(sql.is_ascii() && data.is_ascii()) {
            let message =
                "canary has read this text as UTF-8, and the script's client_encoding says otherwise";
            return Err(Error::new(Kind::Unsupported, message)
                .hint("If the file is in UTF-8 by now, leave that SET out."));
        }
        if !words::has_backslash_in_plain_string(sql) {
            return Ok(());
        }
        match self.latest().get(STANDARD_STRINGS).filter(|change| change.value.is_some()) {
            Some(change) if is_off(change) => return Err(string_reads_otherwise()),
            Some(_) => {}
            None => self.line_left_to_session = self.line_left_to_session.or(Some(line)),
        }
        Ok(())
    }

    /// The rest of [`Self::admit`], which can differ from one call to the next.
    pub fn admit_in_session(&self, db: &dyn Database) -> Result<()> {
        match self.line_left_to_session {
            Some(line) if has_escapes_in_strings(db) => {
                Err(string_reads_otherwise().at(format_args!("line {line}")))
            }
            _ => Ok(()),
        }
    }

    pub fn in_force(&self, stretch: usize) -> &InForce {
        &self.stretches[stretch].in_force
    }

    pub fn stretch_of(&self, statement: usize) -> usize {
        self.stretches.partition_point(|stretch| stretch.first_statement <= statement) - 1
    }

    /// That of a step's probe. An explicit one stands above a SET that it covers. A derived one is asked
    /// under its own SET, so that a wrong value is refused there.
    pub fn stretch_of_step(&self, step: &Step) -> usize {
        let Some(first) = step.commands.first() else { return 0 };
        let stretch = self.stretch_of(first.statement);
        let is_its_own = stretch > 0 && self.stretches[stretch].first_statement == first.statement;
        let stands_above = step.explicit.is_some() && is_its_own && matches!(first.action, Action::Set(_));
        stretch - usize::from(stands_above)
    }

    pub fn bear_on_probes(&self) -> bool {
        let bears =
            |in_force: &InForce| in_force.get(SEARCH_PATH).is_some() || !in_force.for_probes().is_empty();
        self.stretches.iter().any(|stretch| bears(&stretch.in_force))
    }

    /// Steps are tied to each other by their names, which holds only under one `search_path`. So a
    /// statement that removes what may be, or may not be, another's object gets no derived probe.
    pub fn untie_across_paths(&self, steps: &mut [Step]) -> Result<()> {
        if self.stretches.iter().all(|stretch| stretch.in_force.get(SEARCH_PATH).is_none()) {
            return Ok(());
        }
        super::paths::untie(steps, &|statement| {
            self.in_force(self.stretch_of(statement)).get(SEARCH_PATH).map(|change| change.value.as_deref())
        })
    }
}

fn string_reads_otherwise() -> Error {
    let message = "a string has a backslash, which begins an escape while standard_conforming_strings is off";
    Error::new(Kind::Unsupported, message)
        .hint("Write that string as E'...', which means the same either way.")
}

/// For a script that can't be split: a quote after a backslash may have been meant as an escape.
pub fn explain_unsplit(dialect: Dialect, text: &str, error: Error) -> Error {
    if dialect == Dialect::Postgres
        && error.kind == Kind::BadSql
        && error.hint.is_none()
        && text.contains("\\'")
    {
        return error.hint(
            "canary reads strings with standard_conforming_strings on. Write one that has escapes as E'...'.",
        );
    }
    error
}
