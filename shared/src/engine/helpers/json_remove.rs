//! `canary_json_remove`: drops members from JSON text and leaves the spelling of the rest alone.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::base::limits::JSON_DEPTH;
use crate::base::{Error, Kind, Result, json};

/// One step of a path: `.name` or `."name"`, `[3]`, or `[*]`.
pub enum Step<'a> {
    Member(&'a str),
    Element(usize),
    EveryElement,
}

/// Text that isn't JSON, or has nothing at the path, comes back unchanged.
pub fn remove(text: &str, path: &str) -> Result<String> {
    Ok(without(text, &steps(path)?).unwrap_or_else(|| text.into()))
}

pub fn steps(path: &str) -> Result<Vec<Step<'_>>> {
    let Some(steps) = read_path(path) else {
        let message = format!("canary_json_remove: {path:?} is not a path such as $.images[*].data");
        return Err(Error::new(Kind::BadSql, message));
    };
    JSON_DEPTH.check(steps.len(), "canary_json_remove's path")?;
    Ok(steps)
}

/// A path is `$` and at least one step.
fn read_path(path: &str) -> Option<Vec<Step<'_>>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = vec![take_step(&mut rest)?];
    while !rest.is_empty() {
        steps.push(take_step(&mut rest)?);
    }
    Some(steps)
}

fn take_step<'a>(path: &mut &'a str) -> Option<Step<'a>> {
    if let Some(quoted) = path.strip_prefix(".\"") {
        let (name, rest) = quoted.split_once('"')?;
        *path = rest;
        return Some(Step::Member(name));
    }
    if let Some(bare) = path.strip_prefix('.') {
        let (name, rest) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
        *path = rest;
        return if name.is_empty() { None } else { Some(Step::Member(name)) };
    }
    let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
    *path = rest;
    if index == "*" { Some(Step::EveryElement) } else { index.parse().ok().map(Step::Element) }
}

/// `None` if nothing was removed.
fn without(json: &str, steps: &[Step]) -> Option<String> {
    let (step, deeper) = steps.split_first()?;
    let mut rebuilt = Rebuilt::default();
    if let Step::Member(name) = step {
        for (key, value) in serde_json::from_str::<Members>(json).ok()?.0 {
            let is_on_path = serde_json::from_str::<String>(key.get()).is_ok_and(|key| key == *name);
            rebuilt.add(format!("{key}:"), value, is_on_path, deeper);
        }
        return rebuilt.between('{', '}');
    }
    let list = serde_json::from_str::<&RawValue>(json).ok().filter(|list| list.get().starts_with('['))?;
    for (index, value) in json::elements(list).enumerate() {
        let value = value.ok()?;
        let is_on_path = match step {
            Step::Element(wanted) => *wanted == index,
            _ => true,
        };
        rebuilt.add(String::new(), value, is_on_path, deeper);
    }
    rebuilt.between('[', ']')
}

/// An object or a list that is being put together again.
#[derive(Default)]
struct Rebuilt {
    /// Each with a comma before it.
    items: String,
    has_changed: bool,
}

impl Rebuilt {
    /// `label` goes before the value. If the path leads to the value, `deeper` is the rest of it.
    fn add(&mut self, label: String, value: &RawValue, is_on_path: bool, deeper: &[Step]) {
        if is_on_path && deeper.is_empty() {
            self.has_changed = true;
        } else if is_on_path && let Some(edited) = without(value.get(), deeper) {
            self.has_changed = true;
            self.items.extend([",", &label, &edited]);
        } else {
            self.items.extend([",", &label, value.get()]);
        }
    }

    /// `None` if nothing was removed.
    fn between(self, open: char, close: char) -> Option<String> {
        if self.has_changed {
            Some(format!("{open}{}{close}", self.items.get(1..).unwrap_or_default()))
        } else {
            None
        }
    }
}

/// An object's keys and values as they are written, repeated keys included.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> std::result::Result<Self, A::Error> {
        while let Some(member) = access.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_path_names_is_removed() {
        let cases = [
            (r#"{"a": 1, "b": 1.50, "a": 2}"#, "$.a", r#"{"b":1.50}"#),
            (r#"{"a.b": 1, "c": [ 2 ]}"#, r#"$."a.b""#, r#"{"c":[ 2 ]}"#),
            ("[[1, 2], [3, 4]]", "$[1][0]", "[[1, 2],[4]]"),
            (r#"[{"a": 1}, 7, {"b": 2}]"#, "$[*].a", r#"[{},7,{"b": 2}]"#),
        ];
        for (text, path, expected) in cases {
            assert_eq!(remove(text, path).unwrap(), expected, "{path}");
        }
    }

    #[test]
    fn a_text_with_nothing_at_the_path_keeps_every_byte() {
        for text in [r#"{ "a" : { "c": 1 } }"#, r#"{"a": [1]}"#, r#"{"a": {"b": 1"#, ""] {
            assert_eq!(remove(text, "$.a.b").unwrap(), text);
        }
    }

    #[test]
    fn a_malformed_path_is_the_checks_fault() {
        for path in ["", "$", "a", "$a", "$.", "$..a", "$[", "$[-1]", "$[a]", "$.\"a"] {
            assert_eq!(remove("{}", path).unwrap_err().kind, Kind::BadSql, "{path}");
        }
    }
}
