//! `canary_json_remove`: drops members from JSON text and leaves the spelling of the rest alone.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::base::limits::JSON_DEPTH;
use crate::base::{Error, Kind, Result};

enum Step<'a> {
    Member(&'a str),
    Element(usize),
    EveryElement,
}

/// Text that isn't JSON, or has nothing at the path, comes back unchanged.
pub fn remove(text: &str, path: &str) -> Result<String> {
    let steps = steps(path).filter(|steps| !steps.is_empty()).ok_or_else(|| {
        Error::new(
            Kind::BadSql,
            format!("canary_json_remove: {path:?} is not a path such as $.images[*].data"),
        )
    })?;
    JSON_DEPTH.check(steps.len(), "canary_json_remove's path")?;
    Ok(without(text, &steps).unwrap_or_else(|| text.into()))
}

fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(quoted) = rest.strip_prefix(".\"") {
            quoted.split_once('"').map(|(name, rest)| (Step::Member(name), rest))?
        } else if let Some(bare) = rest.strip_prefix('.') {
            let (name, rest) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
            (!name.is_empty()).then_some((Step::Member(name), rest))?
        } else {
            let (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
            (if index == "*" { Step::EveryElement } else { Step::Element(index.parse().ok()?) }, rest)
        };
        steps.push(step);
    }
    Some(steps)
}

/// `None` if nothing was removed.
fn without(json: &str, steps: &[Step]) -> Option<String> {
    let (step, deeper) = steps.split_first()?;
    let (mut kept, mut changed) = (Vec::new(), false);
    let mut visit = |label: String, value: &RawValue, on_path: bool| {
        let edited = on_path.then(|| without(value.get(), deeper)).flatten();
        let dropped = on_path && deeper.is_empty();
        changed |= dropped || edited.is_some();
        if !dropped {
            kept.push(label + edited.as_deref().unwrap_or(value.get()));
        }
    };
    let (open, close) = if let Step::Member(name) = step {
        for (key, value) in serde_json::from_str::<Members>(json).ok()?.0 {
            let on_path = serde_json::from_str::<String>(key.get()).is_ok_and(|key| key == *name);
            visit(format!("{key}:"), value, on_path);
        }
        ('{', '}')
    } else {
        for (index, value) in serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().enumerate() {
            visit(String::new(), value, !matches!(step, Step::Element(wanted) if *wanted != index));
        }
        ('[', ']')
    };
    changed.then(|| format!("{open}{}{close}", kept.join(",")))
}

/// An object's members as written, repeated keys included.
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
