//! `canary_suggest`: a starter pack. Each guess is judged as the very text that is handed out, under
//! the snapshot that it was made in, and stays only if it passes.
//!
//! `tables` says what the schema already enforces, and `sample` what the rows are like. From these
//! `guesses` makes rules, with `names` and `references` to tell what a column is for, and `starter`
//! writes them as a pack.

mod guesses;
mod names;
mod references;
mod sample;
mod starter;
mod tables;

use std::collections::BTreeSet;

use sample::Sampler;
use starter::{Guess, StarterPack};
use tables::SurveyedTable;

use super::inputs::Inputs;
use super::validate::validate_pack;
use super::{Batch, CommonOptions, LiveInputs, Purpose};
use crate::base::limits::CHECKS;
use crate::base::{Dialect, Error, Kind, Result};
use crate::catalog;
use crate::model::catalog_options::CatalogOptions;
use crate::model::pack::read_pack;
use crate::model::verdict::Status;
use crate::store::{Entry, Store};

pub fn suggest(store: &mut Store, options: &CatalogOptions) -> Result<String> {
    store.read(|store| {
        let schema = catalog::read_some(store.db(), options)?;
        let tables: Vec<_> = schema.tables.iter().map(SurveyedTable::of).collect();
        let defaults = CommonOptions::default();
        let inputs = LiveInputs::new(store, &defaults);
        let sandbox = inputs.sandbox(None)?;
        let guesses = guesses::guess(&tables, &Sampler { sandbox: &sandbox })?;
        judge(&inputs, store.db().dialect(), &guesses)?.into_text().ok_or_else(nothing_to_suggest)
    })
}

fn judge(inputs: &LiveInputs, dialect: Dialect, guesses: &[Guess]) -> Result<StarterPack> {
    let mut keys = BTreeSet::new();
    let mut entries = Vec::new();
    let mut installable = Vec::new();
    for guess in guesses {
        if let Some(entry) = as_entry(guess, dialect)
            && keys.len() < CHECKS.max
            && keys.insert(entry.key())
        {
            entries.push(entry);
            installable.push(guess);
        }
    }
    let verdicts = Batch::judge(inputs, entries, Purpose::Verdict)?.verdicts();
    let mut pack = StarterPack::new();
    for (guess, verdict) in installable.into_iter().zip(verdicts) {
        match verdict.status {
            Status::Pass => pack.add(guess),
            Status::Fail if guess.rule.is_telling() => pack.add_as_comment(guess, &verdict.message),
            _ => {}
        }
    }
    Ok(pack)
}

/// `None` if a pack with this guess could not be installed, as when its id is too long.
fn as_entry(guess: &Guess, dialect: Dialect) -> Option<Entry> {
    let pack = read_pack(&guess.as_pack()).ok()?;
    validate_pack(pack, dialect).ok()?.checks.pop().map(Entry::standalone)
}

fn nothing_to_suggest() -> Error {
    Error::new(Kind::MissingTable, "there is nothing to suggest: no table that can be read has rows")
        .hint("Use a database with real data.")
}
