//! The portable functions for check SQL. Bad data gives NULL or false, never an error; only a bad
//! pattern or path, which is the check's own fault, raises.

mod json_remove;

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::base::cache::Cached;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::Session;

pub struct Helper {
    pub name: &'static str,
    pub arguments: usize,
    /// The result depends on the arguments alone.
    pub pure: bool,
    run: fn(&Session, &[Value]) -> Result<Value>,
}

impl Helper {
    pub fn call(&self, session: &Session, args: &[Value]) -> Result<Value> {
        if args.len() != self.arguments {
            return Err(Error::input(format!("{} takes {} arguments", self.name, self.arguments)));
        }
        if args.iter().any(Value::is_null) { Ok(Value::Null) } else { (self.run)(session, args) }
    }
}

pub static HELPERS: &[Helper] = &[
    Helper {
        name: "canary_version",
        arguments: 0,
        pure: false,
        run: |_, _| Ok(env!("CARGO_PKG_VERSION").into()),
    },
    Helper { name: "canary_now", arguments: 0, pure: false, run: now },
    Helper { name: "canary_epoch", arguments: 1, pure: true, run: epoch },
    Helper { name: "canary_age", arguments: 1, pure: false, run: age },
    Helper {
        name: "canary_iso",
        arguments: 1,
        pure: true,
        run: |_, args| Ok(Instant::from_value(&args[0]).into()),
    },
    Helper { name: "canary_json_valid", arguments: 1, pure: true, run: json_valid },
    Helper { name: "canary_json_remove", arguments: 2, pure: true, run: json_remove },
    Helper { name: "canary_match", arguments: 2, pure: true, run: matches },
    Helper { name: "canary_observed_at", arguments: 1, pure: false, run: observed_at },
    Helper { name: "canary_fact_source", arguments: 1, pure: false, run: fact_source },
];

/// SQLite applications often store text as bytes.
fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Blob(bytes) => String::from_utf8_lossy(bytes),
        other => other.text().unwrap_or_default(),
    }
}

fn clock(session: &Session) -> Instant {
    session.context(|context| Some(context.now)).unwrap_or_else(Instant::now)
}

fn now(session: &Session, _: &[Value]) -> Result<Value> {
    Ok(clock(session).seconds().into())
}

/// Subtracted in whole microseconds, so that a threshold's edge is exact.
fn age(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(Instant::from_value(&args[0])
        .map(|then| (clock(session).micros() - then.micros()) as f64 / 1e6)
        .into())
}

fn epoch(_: &Session, args: &[Value]) -> Result<Value> {
    Ok(Instant::from_value(&args[0]).map(Instant::seconds).into())
}

fn json_valid(_: &Session, args: &[Value]) -> Result<Value> {
    let utf8 = !matches!(&args[0], Value::Blob(bytes) if str::from_utf8(bytes).is_err());
    Ok((utf8 && serde_json::from_str::<IgnoredAny>(&text(&args[0])).is_ok()).into())
}

fn json_remove(_: &Session, args: &[Value]) -> Result<Value> {
    json_remove::remove(&text(&args[0]), &text(&args[1])).map(Value::from)
}

impl Cached for regex::Regex {
    /// About 256 patterns, since a short one can compile to a megabyte.
    const CAPACITY: usize = 64 << 10;
}

fn matches(session: &Session, args: &[Value]) -> Result<Value> {
    let pattern = text(&args[1]);
    let compile = || {
        regex::RegexBuilder::new(&pattern).size_limit(1 << 20).dfa_size_limit(1 << 18).nest_limit(50).build()
    };
    let bad = |error| Error::new(Kind::BadSql, format!("canary_match: {error}"));
    let regex = session.cache::<regex::Regex>().get_or_make(&pattern, || compile().map_err(bad))?;
    Ok(regex.is_match(&text(&args[0])).into())
}

fn observed_at(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(session.context(|context| Some(context.facts.get(&*text(&args[0]))?.observed_at.seconds())).into())
}

fn fact_source(session: &Session, args: &[Value]) -> Result<Value> {
    Ok(session.context(|context| Some(context.facts.get(&*text(&args[0]))?.source.clone())).into())
}
