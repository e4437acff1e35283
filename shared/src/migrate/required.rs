//! The option `require`: checks that must pass before a script changes anything.

use super::MigrationOptions;
use crate::base::{Error, Kind, Result, Subject};
use crate::checks::{Batch, CommonOptions, LiveInputs, Purpose, select};
use crate::model::verdict::Status;
use crate::store::Store;

/// A misspelt id must be found out before the day on which there is work to do.
pub fn refuse_unknown_checks(store: &mut Store, options: &MigrationOptions) -> Result<()> {
    if options.require.is_empty() {
        return Ok(());
    }
    store.read(|store| select(store, Some(&options.require)).map(drop))
}

pub fn refuse_failing_checks(store: &mut Store, options: &MigrationOptions) -> Result<()> {
    if options.require.is_empty() {
        return Ok(());
    }
    let check_options = CommonOptions::default();
    let batch = store.read(|store| {
        let inputs = LiveInputs::new(store, &check_options);
        Batch::judge(&inputs, select(store, Some(&options.require))?, Purpose::Verdict)
    })?;
    let verdicts = batch.verdicts();
    let Some(verdict) = verdicts.iter().find(|verdict| verdict.status != Status::Pass) else { return Ok(()) };
    verdict.refuse_overtaken()?;
    let message = format!("a required check does not pass, so nothing was changed: {}", verdict.summary());
    Err(Error::new(Kind::CheckNotPassed, message).about(Subject::Check(verdict.id.clone())))
}
