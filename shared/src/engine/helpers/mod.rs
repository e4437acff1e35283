//! The portable functions for check SQL. Bad data gives NULL or false, never an error; only a bad
//! pattern or path, which is the check's own fault, raises. A time that can't be read is noted in the
//! session, so that it isn't lost behind a pass.

mod generated_expression;
pub(crate) mod json_remove;

use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use serde::de::IgnoredAny;

use crate::base::cache::Cached;
use crate::base::time::{Instant, OddTimes};
use crate::base::{Error, Kind, Result, Value};
use crate::engine::session::{FactOrigin, Session};

/// A scalar function that an adapter registers.
pub struct Helper {
    pub name: &'static str,
    pub arguments: usize,
    /// The result depends on the arguments alone.
    pub pure: bool,
    /// It is given that many arguments, none of which is NULL.
    run: fn(&Session, &[Value]) -> Result<Value>,
}

impl Helper {
    pub fn call(&self, session: &Session, args: &[Value]) -> Result<Value> {
        if args.len() != self.arguments {
            return Err(Error::input(format!("{} takes {} arguments", self.name, self.arguments)));
        }
        if args.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        (self.run)(session, args)
    }
}

pub static HELPERS: &[Helper] = &[
    Helper { name: "canary_version", arguments: 0, pure: false, run: version },
    Helper { name: "canary_now", arguments: 0, pure: false, run: now },
    Helper { name: "canary_epoch", arguments: 1, pure: true, run: epoch },
    Helper { name: "canary_age", arguments: 1, pure: false, run: age },
    Helper { name: "canary_iso", arguments: 1, pure: true, run: iso },
    Helper { name: "canary_json_valid", arguments: 1, pure: true, run: json_valid },
    Helper { name: "canary_json_remove", arguments: 2, pure: true, run: json_remove },
    Helper { name: "canary_match", arguments: 2, pure: true, run: matches },
    Helper { name: "canary_observed_at", arguments: 1, pure: false, run: observed_at },
    Helper { name: "canary_fact_source", arguments: 1, pure: false, run: fact_source },
];

/// What Postgres has in its catalog, and SQLite only in a table's text.
pub static SQLITE_HELPERS: &[Helper] =
    &[Helper { name: "canary_generated_expression", arguments: 2, pure: false, run: generated_expression }];

/// The call's clock inside a check, and the real one outside.
pub(crate) fn clock(session: &Session) -> Instant {
    session.context(|context| Some(context.now)).unwrap_or_else(Instant::now)
}

fn version(_: &Session, _: &[Value]) -> Result<Value> {
    Ok(env!("CARGO_PKG_VERSION").into())
}

fn now(session: &Session, _: &[Value]) -> Result<Value> {
    Ok(clock(session).seconds().into())
}

fn time(session: &Session, value: &Value) -> Option<Instant> {
    let time = Instant::from_value(value);
    if time.is_none() {
        session.note_odd_times(OddTimes::of(value));
    }
    time
}

/// An infinite time gives NULL, as in 0.1: indexes and stored columns hold that, and may cast it to an integer.
fn epoch(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(time(session, &args[0]).map(Instant::seconds).into())
}

/// Subtracted in whole microseconds, so that a threshold's edge is exact.
fn age(session: &Session, args: &[Value]) -> Result<Value> {
    match OddTimes::of(&args[0]) {
        OddTimes::INFINITY => return Ok(Value::Real(f64::NEG_INFINITY)),
        OddTimes::MINUS_INFINITY => return Ok(Value::Real(f64::INFINITY)),
        _ => {}
    }
    let Some(then) = time(session, &args[0]) else { return Ok(Value::Null) };
    let micros = clock(session).micros() - then.micros();
    Ok(Value::Real(micros as f64 / 1e6))
}

fn iso(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(time(session, &args[0]).into())
}

fn json_valid(_: &Session, args: &[Value]) -> Result<Value> {
    if let Value::Blob(bytes) = &args[0]
        && str::from_utf8(bytes).is_err()
    {
        return Ok(false.into());
    }
    Ok(serde_json::from_str::<IgnoredAny>(&args[0].lossy_text()).is_ok().into())
}

fn json_remove(_: &Session, args: &[Value]) -> Result<Value> {
    json_remove::remove(&args[0].lossy_text(), &args[1].lossy_text()).map(Value::from)
}

fn generated_expression(_: &Session, args: &[Value]) -> Result<Value> {
    Ok(generated_expression::of(&args[0].lossy_text(), &args[1].lossy_text()).into())
}

impl Cached for Regex {
    /// About 256 patterns, since a short one can compile to a megabyte.
    const CAPACITY: usize = 64 << 10;
}

fn matches(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(regex(session, &args[1].lossy_text())?.is_match(&args[0].lossy_text()).into())
}

pub(crate) fn regex(session: &Session, pattern: &str) -> Result<Rc<Regex>> {
    session.cache::<Regex>().get_or_make(pattern, || compile(pattern))
}

/// The limits bound the memory and the stack that a pattern can take from the host.
fn compile(pattern: &str) -> Result<Regex> {
    let compiled =
        RegexBuilder::new(pattern).size_limit(1 << 20).dfa_size_limit(1 << 18).nest_limit(50).build();
    compiled.map_err(|error| Error::new(Kind::BadSql, format!("canary_match: {error}")))
}

fn observed_at(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(about_fact(session, &args[0], |fact| fact.observed_at.seconds().into()))
}

fn fact_source(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(about_fact(session, &args[0], |fact| fact.source.as_str().into()))
}

/// NULL unless a check is running that has read the fact of this name.
fn about_fact(session: &Session, name: &Value, answer: fn(&FactOrigin) -> Value) -> Value {
    session.context(|context| context.facts.get(&*name.lossy_text()).map(answer)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(name: &str, args: &[Value]) -> Result<Value> {
        let helper = HELPERS.iter().find(|helper| helper.name == name).unwrap();
        helper.call(&Session::default(), args)
    }

    #[test]
    fn null_gives_null_and_a_wrong_count_of_arguments_is_refused() {
        for helper in HELPERS.iter().filter(|helper| helper.arguments > 0) {
            let nulls = vec![Value::Null; helper.arguments];
            assert_eq!(call(helper.name, &nulls).unwrap(), Value::Null, "{}", helper.name);
            assert_eq!(call(helper.name, &[]).unwrap_err().kind, Kind::InvalidInput, "{}", helper.name);
        }
    }

    #[test]
    fn bytes_are_read_as_text_but_only_utf8_is_json() {
        let bytes = |bytes: &[u8]| Value::Blob(bytes.into());
        assert_eq!(call("canary_match", &[bytes(b"sk-\xff"), "^sk-".into()]).unwrap(), true.into());
        assert_eq!(call("canary_json_valid", &[bytes(b"\"a\"")]).unwrap(), true.into());
        assert_eq!(call("canary_json_valid", &[bytes(b"\"\xff\"")]).unwrap(), false.into());
    }

    #[test]
    fn a_pattern_that_would_take_too_much_is_the_checks_fault() {
        for pattern in ["(a{1000}){1000}".into(), format!("{}{}", "(".repeat(60), ")".repeat(60))] {
            assert_eq!(call("canary_match", &["a".into(), pattern.into()]).unwrap_err().kind, Kind::BadSql);
        }
    }
}
