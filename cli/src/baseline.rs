//! A baseline: accepted keys in a file. It has a line of JSON for each key, in order, so that a diff shows
//! exactly the keys that came and went.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use canary_core::api::results::BaselineKey;
use canary_core::base::time::Instant;
use canary_core::base::value::order_keys;
use canary_core::{Error, Result, client};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::output::printable_json;
use crate::{failure, input};

#[derive(Default)]
pub struct Baseline {
    lines: Vec<Line>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    /// Among many databases, the one whose key it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    id: String,
    key: Json,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    count: u64,
    #[serde(default)]
    why: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    until: Option<Instant>,
}

fn one() -> u64 {
    1
}

fn is_one(count: &u64) -> bool {
    *count == 1
}

/// The keys that one check has in one database.
pub struct Renewal {
    pub tenant: Option<String>,
    pub id: String,
    pub keys: Vec<BaselineKey>,
    /// The check's other keys are mended, and go.
    pub is_complete: bool,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let mut lines = Vec::new();
        for (index, text) in input::file(path)?.lines().map(str::trim).enumerate() {
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            let place = |error: Error| error.at(format_args!("{}, line {}", path.display(), index + 1));
            let line: Line = serde_json::from_str(text).map_err(|error| place(unreadable(&error)))?;
            client::key_values(&line.key).map_err(place)?;
            lines.push(line);
        }
        Ok(Self { lines })
    }

    /// As the option `baseline` takes them.
    pub fn keys_of(&self, tenant: Option<&str>) -> BTreeMap<String, Vec<BaselineKey>> {
        let mut keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Line { id, key, count, until, .. } in
            self.lines.iter().filter(|line| line.tenant.as_deref() == tenant)
        {
            keys.entry(id.to_lowercase()).or_default().push(BaselineKey {
                key: key.clone(),
                count: *count,
                until: *until,
            });
        }
        keys
    }

    /// A key whose count and end stay the same keeps the reason that it has.
    pub fn renew(&mut self, renewals: Vec<Renewal>, why: &str) {
        let mut checks: HashMap<_, HashMap<String, Line>> = HashMap::new();
        for line in self.lines.drain(..) {
            let check = checks.entry((line.tenant.clone(), line.id.to_lowercase())).or_default();
            check.insert(line.key.to_string(), line);
        }
        for Renewal { tenant, id, keys, is_complete } in renewals {
            let check = checks.entry((tenant.clone(), id.to_lowercase())).or_default();
            let mut older = std::mem::take(check);
            for BaselineKey { key, count, until } in keys {
                let text = key.to_string();
                let same = older.remove(&text).filter(|old| old.count == count && old.until == until);
                let new =
                    || Line { tenant: tenant.clone(), id: id.clone(), key, count, why: why.into(), until };
                check.insert(text, same.unwrap_or_else(new));
            }
            if !is_complete {
                check.extend(older);
            }
        }
        self.lines = checks.into_values().flat_map(HashMap::into_values).collect();
    }

    /// The old file stays whole until the new one is.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut lines = Vec::new();
        for line in &self.lines {
            lines.push((line, client::key_values(&line.key)?));
        }
        lines.sort_by(|(a, a_key), (b, b_key)| a.order(b).then_with(|| order_keys(a_key, b_key)));
        let mut text = String::new();
        for (line, _) in lines {
            text += &printable_json(&serde_json::to_string(line).map_err(Error::internal)?);
            text.push('\n');
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        if real.exists() && !real.is_file() {
            return Err(Error::input("it is not a regular file").at(path.display()));
        }
        let next = real.with_added_extension("new");
        let written = std::fs::write(&next, text).and_then(|()| std::fs::rename(&next, real));
        written.map_err(|error| failure::of_file(&error).at(path.display()))
    }
}

impl Line {
    fn order(&self, other: &Self) -> Ordering {
        (&self.tenant, &self.id).cmp(&(&other.tenant, &other.id))
    }
}

fn unreadable(error: &serde_json::Error) -> Error {
    let message = error.to_string();
    Error::input(message.split(" at line ").next().unwrap_or_default())
        .hint(r#"Each line of a baseline is like {"id":"paid","key":[17],"why":"an old import"}."#)
}
