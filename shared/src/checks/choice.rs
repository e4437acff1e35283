//! Leaving some of a call's checks out, and saying which and why.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::CheckSource;
use crate::base::value::cut;
use crate::base::{Error, Kind, Result};
use crate::model::pack::fold;
use crate::store::Entry;

/// The options that choose among several checks.
#[derive(Default)]
pub struct Choice {
    pub only: Option<Vec<String>>,
    /// A check must have one of these.
    pub tags: Option<Vec<String>>,
    pub skip: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub id: String,
    pub why: WhyLeftOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WhyLeftOut {
    Disabled,
    Skipped,
    NotTagged,
    NotDue,
}

impl WhyLeftOut {
    pub fn name(self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::Skipped => "skipped",
            Self::NotTagged => "not_tagged",
            Self::NotDue => "not_due",
        }
    }
}

/// Both are in bytewise order of id.
pub struct Chosen {
    pub entries: Vec<Entry>,
    pub left_out: Vec<LeftOut>,
}

impl Choice {
    pub fn is_made(&self) -> bool {
        self.only.is_some() || self.tags.is_some() || !self.skip.is_empty()
    }

    /// Never none. `disabled` has ids.
    pub fn apply(&self, source: &CheckSource, disabled: &[String]) -> Result<Chosen> {
        let candidates = source.select(self.only.as_deref())?;
        let tags = self.tags.as_deref().map(|tags| known_tags(tags, &candidates)).transpose()?;
        let skipped: BTreeSet<_> =
            self.skip.iter().map(|id| Ok(source.find(id)?.key())).collect::<Result<_>>()?;
        let disabled: BTreeSet<_> = disabled.iter().map(|id| fold(id)).collect();

        let mut chosen = Chosen { entries: Vec::new(), left_out: Vec::new() };
        for entry in candidates {
            let has_any =
                |tags: &BTreeSet<String>| entry.check.tags().iter().any(|tag| tags.contains(&fold(tag)));
            let why = if disabled.contains(&entry.key()) {
                WhyLeftOut::Disabled
            } else if skipped.contains(&entry.key()) {
                WhyLeftOut::Skipped
            } else if !tags.as_ref().is_none_or(has_any) {
                WhyLeftOut::NotTagged
            } else {
                chosen.entries.push(entry);
                continue;
            };
            chosen.left_out.push(LeftOut { id: entry.check.id.clone(), why });
        }
        if chosen.entries.is_empty() {
            return Err(Error::new(
                Kind::NoChecks,
                "there are no checks to judge: each is skipped or disabled",
            ));
        }
        Ok(chosen)
    }
}

fn known_tags(wanted: &[String], entries: &[Entry]) -> Result<BTreeSet<String>> {
    if wanted.is_empty() {
        return Err(Error::input("there are no checks to judge: `tags` is empty"));
    }
    let known: BTreeSet<_> =
        entries.iter().flat_map(|entry| entry.check.tags()).map(|tag| fold(tag)).collect();
    if let Some(unknown) = wanted.iter().find(|tag| !known.contains(&fold(tag))) {
        let error = Error::new(Kind::NotFound, format!("no check has the tag {:?}", cut(unknown)));
        return Err(error.suggest(unknown, known.iter().map(String::as_str)));
    }
    Ok(wanted.iter().map(|tag| fold(tag)).collect())
}
