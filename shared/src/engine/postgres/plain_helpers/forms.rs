//! The plain SQL for one call of a helper.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::template::fill;
use super::{path, pattern};
use crate::base::time::Instant;
use crate::base::{Dialect, Error, Result, Value, json};
use crate::engine::Session;
use crate::engine::helpers::{self, json_remove};
use crate::engine::session::FactOrigin;
use crate::sql::literal;
use crate::sql::write::array_text;

/// What the server's log shows when a quick form gives up.
const GIVES_UP: &str = "canary met an unusual value, and will run this query again";

/// In the error of a pattern that can't be matched exactly.
pub const NEEDS_UNICODE: &str = "canary_match needs the extension for this pattern on text beyond ASCII, \
                                 unless the database is in UTF8 or LATIN1";

/// In hex, what takes the place of bytes that aren't UTF-8: a replacement character, or else one that is
/// in no time and no JSON.
const REPLACEMENT: &str = "'efbfbd'";
const SPOILER: &str = "'01'";

/// The type of an expression, as far as its text tells.
#[derive(Clone, Copy, PartialEq)]
pub enum KnownType {
    Text,
    Float,
    Other,
}

pub struct Argument<'a> {
    pub sql: String,
    /// As the user wrote it.
    pub written: &'a str,
    /// Its value, if it is a plain string.
    pub literal: Option<String>,
    pub known_type: KnownType,
    pub fits_in_subquery: bool,
}

/// The values that computed arguments have been seen to take.
#[derive(Default)]
pub struct Computed {
    pub patterns: BTreeSet<String>,
    pub paths: BTreeSet<String>,
}

impl Computed {
    pub fn count(&self) -> usize {
        self.patterns.len() + self.paths.len()
    }
}

pub struct Forms<'a> {
    session: &'a Session,
    /// `None` for the time at which the statement begins.
    now: Option<Instant>,
    /// `None` for the quick forms.
    computed: Option<&'a Computed>,
    /// Whether a quick form has been made that doesn't take every value.
    pub may_give_up: Cell<bool>,
    /// The patterns and paths that aren't literals, as they were written.
    pub computed_arguments: RefCell<BTreeSet<String>>,
}

/// A value that is worked out once, and then used under a name.
struct Given<'a> {
    name: &'static str,
    sql: &'a str,
    type_name: &'static str,
}

fn string(text: &str) -> String {
    literal(Dialect::Postgres, text)
}

fn cast(sql: &str, type_name: &str) -> String {
    format!("({sql})::pg_catalog.{type_name}")
}

/// As text that compares by its bytes. Patterns can't be used with every collation.
fn bytewise(sql: &str) -> String {
    format!("({} COLLATE pg_catalog.\"C\")", cast(sql, "text"))
}

fn type_of(argument: &Argument) -> String {
    format!("pg_catalog.pg_typeof({})", argument.sql)
}

impl<'a> Forms<'a> {
    pub fn new(session: &'a Session, now: Instant, computed: Option<&'a Computed>) -> Self {
        Self {
            session,
            now: Some(now),
            computed,
            may_give_up: Cell::new(false),
            computed_arguments: RefCell::default(),
        }
    }

    pub fn by_servers_clock(self) -> Self {
        Self { now: None, ..self }
    }

    fn seconds_now(&self) -> String {
        match self.now {
            Some(now) => cast(&string(&now.seconds().to_string()), "float8"),
            None => "pg_catalog.date_part('epoch', pg_catalog.statement_timestamp())".into(),
        }
    }

    fn microseconds_now(&self) -> String {
        let scaled = || format!("{} OPERATOR(pg_catalog.*) 1000000", self.seconds_now());
        cast(&self.now.map_or_else(scaled, |now| now.micros().to_string()), "int8")
    }

    pub fn of(&self, helper: &str, arguments: &[Argument]) -> Result<String> {
        match (helper, arguments) {
            ("canary_version", []) => Ok(cast(&string(env!("CARGO_PKG_VERSION")), "text")),
            ("canary_now", []) => Ok(self.seconds_now()),
            ("canary_epoch", [time]) => self.time(time, "epoch", "float8"),
            ("canary_age", [time]) => self.time(time, "age", "float8"),
            ("canary_iso", [time]) => self.time(time, "iso", "text"),
            ("canary_json_valid", [document]) => self.json_valid(document),
            ("canary_json_remove", [document, path]) => self.json_remove(document, path),
            ("canary_match", [subject, pattern]) => self.matches(subject, pattern),
            ("canary_observed_at", [name]) => {
                Ok(self.about_fact(name, "float8", |fact| fact.observed_at.seconds().to_string()))
            }
            ("canary_fact_source", [name]) => Ok(self.about_fact(name, "text", |fact| fact.source.clone())),
            _ => Err(Error::internal(format_args!("{helper} has no plain form"))),
        }
    }

    fn about_fact(&self, name: &Argument, result_type: &str, answer: fn(&FactOrigin) -> String) -> String {
        let answers: Option<BTreeMap<_, _>> = self.session.context(|context| {
            Some(context.facts.iter().map(|(name, fact)| (name.clone(), answer(fact))).collect())
        });
        let answers = cast(&string(&json::write(&answers.unwrap_or_default())), "jsonb");
        let answer =
            cast(&format!("pg_catalog.jsonb_object_field_text({answers}, {})", name.sql), result_type);
        // Given a constant, the planner could drop a part of the query in which the extension meets an odd time.
        format!("CASE WHEN pg_catalog.now() IS NOT NULL THEN {answer} END")
    }

    /// `template` makes the result of a timestamp, and the one with `any-` before its name, of any value.
    fn time(&self, time: &Argument, template: &str, result_type: &str) -> Result<String> {
        let reader = if self.computed.is_some() { "usual-time-text" } else { "quick-time-text" };
        let of_text = fill(reader, &[&bytewise(&time.sql)])?;
        let usual = match time.known_type {
            KnownType::Text => of_text,
            KnownType::Float => fill("usual-seconds", &[&time.sql])?,
            KnownType::Other => fill("usual-time", &[&time.sql, &of_text])?,
        };
        let now = self.microseconds_now();
        let otherwise = self.unusual(&time.sql, result_type, || {
            let given = [
                Given { name: "text", sql: &self.text(time, SPOILER)?, type_name: "text" },
                Given { name: "type", sql: &type_of(time), type_name: "regtype" },
            ];
            let body = fill(&format!("any-{template}"), &["given.text", "given.type", &now])?;
            with_given(&given, &body, result_type, time.fits_in_subquery)
        })?;
        fill(template, &[&usual, &otherwise, &now])
    }

    fn json_valid(&self, document: &Argument) -> Result<String> {
        let text = self.text(document, SPOILER)?;
        let any = self.unusual(&document.sql, "bool", || {
            let given = [Given { name: "text", sql: &text, type_name: "text" }];
            with_given(&given, &fill("json-valid", &["given.text"])?, "bool", document.fits_in_subquery)
        })?;
        if self.computed.is_some() { Ok(any) } else { fill("usual-json", &[&text, &any]) }
    }

    fn json_remove(&self, document: &Argument, path: &Argument) -> Result<String> {
        self.unusual(&document.sql, "text", || {
            let body = match path.literal.as_ref().filter(|path| json_remove::steps(path).is_ok()) {
                Some(path) => path::removal("given.text", path)?,
                None => {
                    self.computed_arguments.borrow_mut().insert(path.written.into());
                    let mut choices = Vec::new();
                    for known in self.computed.iter().flat_map(|computed| &computed.paths) {
                        choices.push((known, path::removal("given.text", known)?));
                    }
                    choose("given.path", &choices, &fill("ask", &["'canary.paths'", "given.path"])?)
                }
            };
            let given = [
                Given { name: "text", sql: &self.text(document, REPLACEMENT)?, type_name: "text" },
                Given { name: "path", sql: &path.sql, type_name: "text" },
            ];
            with_given(&given, &body, "text", document.fits_in_subquery && path.fits_in_subquery)
        })
    }

    /// A malformed literal counts as computed, so that it raises only when a row reaches it.
    fn matches(&self, subject: &Argument, pattern: &Argument) -> Result<String> {
        let is_sound = |pattern: &&String| helpers::regex(self.session, pattern).is_ok();
        let Some(written) = pattern.literal.as_ref().filter(is_sound) else {
            return self.unusual(&subject.sql, "bool", || self.matches_computed(subject, pattern));
        };
        let text = self.text(subject, REPLACEMENT)?;
        let translation = pattern::translate(written)?;
        let matches = match_in_encoding(&text, &string(&translation.pattern), translation.needs_unicode)?;
        if translation.needles.is_empty() {
            return Ok(matches);
        }
        // LIKE is many times quicker, and rules out most rows.
        let like = |needle: &String| {
            Value::from(format!("%{}%", needle.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_")))
        };
        let likes: Vec<_> = translation.needles.iter().map(like).collect();
        let likes = cast(&string(&array_text(&likes)), "text[]");
        Ok(format!("({text} OPERATOR(pg_catalog.~~) ANY ({likes}) AND {matches})"))
    }

    fn matches_computed(&self, subject: &Argument, pattern: &Argument) -> Result<String> {
        self.computed_arguments.borrow_mut().insert(pattern.written.into());
        let mut choices = Vec::new();
        let mut needs_unicode = false;
        for known in self.computed.iter().flat_map(|computed| &computed.patterns) {
            helpers::regex(self.session, known)?;
            let translation = pattern::translate(known)?;
            needs_unicode |= translation.needs_unicode;
            choices.push((known, string(&translation.pattern)));
        }
        let written = bytewise(&pattern.sql);
        let translated = choose(&written, &choices, &fill("ask", &["'canary.patterns'", &written])?);
        match_in_encoding(&self.text(subject, REPLACEMENT)?, &translated, needs_unicode)
    }

    /// The text that the helpers read in a value of any type.
    fn text(&self, value: &Argument, for_broken_bytes: &str) -> Result<String> {
        if value.known_type == KnownType::Text {
            return Ok(bytewise(&value.sql));
        }
        let special = self.unusual(&value.sql, "text", || {
            let in_json = format!("pg_catalog.to_json({}) OPERATOR(pg_catalog.#>>) '{{}}'", value.sql);
            let given = [
                Given { name: "type", sql: &type_of(value), type_name: "regtype" },
                Given {
                    name: "printed",
                    sql: &format!("pg_catalog.concat({})", value.sql),
                    type_name: "text",
                },
                Given { name: "in_json", sql: &in_json, type_name: "text" },
            ];
            let body =
                fill("special-text", &["given.type", "given.printed", "given.in_json", for_broken_bytes])?;
            with_given(&given, &body, "text", value.fits_in_subquery)
        })?;
        fill("text", &[&value.sql, &special])
    }

    /// NULL if the value is. Otherwise a quick form gives up, and a thorough one does `in_full`.
    fn unusual(
        &self,
        value: &str,
        result_type: &str,
        in_full: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        if self.computed.is_none() {
            self.may_give_up.set(true);
            return Ok(cast(&fill("raise", &[&string(GIVES_UP), value])?, result_type));
        }
        Ok(format!(
            "CASE WHEN pg_catalog.num_nulls({value}) OPERATOR(pg_catalog.=) 0 THEN {} END",
            in_full()?
        ))
    }
}

/// The SQL that goes with the value of the text `key`.
fn choose(key: &str, choices: &[(&String, String)], otherwise: &str) -> String {
    if choices.is_empty() {
        return otherwise.into();
    }
    let mut sql = format!("CASE {key}");
    for (value, result) in choices {
        sql += &format!(" WHEN {} THEN {result}", cast(&string(value), "text"));
    }
    format!("{sql} ELSE {otherwise} END")
}

/// Postgres numbers the characters of a pattern as the database's encoding does.
fn match_in_encoding(text: &str, pattern: &str, needs_unicode: bool) -> Result<String> {
    let matches = format!("({text} OPERATOR(pg_catalog.~) {pattern})");
    if !needs_unicode {
        return Ok(matches);
    }
    let refusal = cast(&fill("raise", &[&string(NEEDS_UNICODE), text])?, "bool");
    fill("in-unicode", &[text, &matches, &refusal])
}

/// Evaluates `body`, which has the values as the columns of `given`. Its result has no collation of its own.
fn with_given(given: &[Given], body: &str, result_type: &str, fits_in_subquery: bool) -> Result<String> {
    let mut columns = Vec::new();
    for value in given {
        let sql = if fits_in_subquery { value.sql } else { "%L" };
        let typed = if value.type_name == "text" { bytewise(sql) } else { cast(sql, value.type_name) };
        columns.push(format!("{typed} AS {}", value.name));
    }
    // OFFSET keeps the planner from putting a constant into the body, and raising in a branch that isn't taken.
    let from = format!("FROM (SELECT {} OFFSET 0) AS given", columns.join(", "));
    let result = if fits_in_subquery {
        format!("(SELECT {body} {from})")
    } else {
        let text = cast(&body.replace('%', "%%"), "text");
        let query =
            format!("SELECT pg_catalog.encode(pg_catalog.convert_to({text}, 'UTF8'), 'hex') AS hex {from}");
        let values: Vec<_> = given.iter().map(|value| value.sql).collect();
        fill("run-query", &[&format!("pg_catalog.format({}, {})", string(&query), values.join(", "))])?
    };
    if result_type == "text" {
        return Ok(format!("pg_catalog.textin(pg_catalog.textout({result}))"));
    }
    Ok(cast(&result, result_type))
}
