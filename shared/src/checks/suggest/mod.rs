//! `canary_suggest`: a starter pack. Each guess is judged under the snapshot that it was made in. It
//! stays if it passes, and as a comment if it nearly does.
//!
//! `tables` says what the schema already enforces, and `sample` what the rows are like. From these,
//! with `names` to tell what a column is for, `guesses` collects each kind of `guess` from its file:
//! `references`, `mirrors`, `keys`, `states` and `times`. `judge` tries them, and `starter` writes the pack.

mod guess;
mod guesses;
mod judge;
mod keys;
mod mirrors;
mod names;
mod references;
mod sample;
mod spelling;
mod starter;
mod states;
mod tables;
mod times;

use sample::Sampler;
use tables::SurveyedTable;

use super::inputs::Inputs;
use super::{CommonOptions, LiveInputs};
use crate::base::{Error, Kind, Result};
use crate::catalog;
use crate::model::catalog_options::CatalogOptions;
use crate::store::Store;

pub fn suggest(store: &mut Store, options: &CatalogOptions) -> Result<String> {
    store.read(|store| {
        let schema = catalog::read_some(store.db(), options)?;
        let defaults = CommonOptions::default();
        let inputs = LiveInputs::new(store, &defaults);
        let sampler = Sampler { sandbox: &inputs.sandbox(None)? };
        let mut tables: Vec<_> = schema.tables.iter().map(SurveyedTable::of).collect();
        for table in tables.iter_mut().filter(|table| table.is_applications_own) {
            sampler.count(table)?;
        }
        let guesses = guesses::guess(&tables, &sampler)?;
        let findings = judge::judge(store, &guesses)?;
        starter::write(&findings).ok_or_else(nothing_to_suggest)
    })
}

fn nothing_to_suggest() -> Error {
    Error::new(Kind::MissingTable, "there is nothing to suggest: no table that can be read has rows")
        .hint("Use a database with real data.")
}
