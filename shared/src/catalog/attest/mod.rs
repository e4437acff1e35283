//! Attestation: does the live schema match a declaration?

mod accepted;
mod compare;
mod declaration;
mod differences;
mod ignored;
pub mod inventory;
pub mod merge;
mod moves;
mod node;
mod pairing;
mod report;
mod reread;
mod respell;
mod rules;
#[cfg(test)]
mod tests;

pub use declaration::Declaration;
pub use ignored::Ignored;
pub use report::{
    AttestationReport, AttestationStatus, COLUMNS, DeclaredOnly, Difference, JsonText, Problem,
};

use super::expression::{Speller, Spellings};
use super::model::Schema;
use crate::base::{Dialect, Result};
use crate::engine::schema::Constant;
use crate::engine::{Database, Scope};
use crate::model::catalog_options::{CatalogOptions, IncludedKind};
use compare::Comparison;
use report::Discrepancies;

/// Evaluates a check by its id, and says what is wrong unless it exists and passes. `None` where no
/// check can be evaluated.
pub type Invariants<'a> = Option<&'a dyn Fn(&str) -> Result<Option<String>>>;

/// Call it inside a snapshot, so that the invariants are evaluated at the catalog's instant.
pub fn attest(
    db: &dyn Database,
    mut declaration: Declaration,
    options: &CatalogOptions,
    invariants: Invariants,
) -> Result<AttestationReport> {
    let speller = |constant: &Constant| db.within(Scope::Snapshot, || db.engine().spelling(db, constant));
    let mut options = options.clone();
    // A kind that is asked for, and that the declaration doesn't list, is declared to have no members.
    declaration.schema.optional_kinds.extend(options.include.iter().map(|kind| kind.artifact()));
    options.include =
        IncludedKind::ALL.into_iter().filter(|kind| declaration.schema.lists(kind.artifact())).collect();
    report(db.dialect(), super::read_some(db, &options)?, declaration, &options, invariants, &speller)
}

fn report(
    dialect: Dialect,
    mut live: Schema,
    mut declaration: Declaration,
    options: &CatalogOptions,
    invariants: Invariants,
    speller: Speller,
) -> Result<AttestationReport> {
    let ignored = Ignored::read(&options.ignore)?;
    live.others.retain(|item| declaration.schema.lists(item.artifact));
    options.leave_out(&mut declaration.schema);

    let mut found = Discrepancies::default();
    let mut comparison = Comparison {
        dialect,
        options,
        ignored: &ignored,
        speller,
        spellings: Spellings::default(),
        found: &mut found,
    };
    let tables = comparison.schemas(&declaration.schema, &live)?;
    rules::check(&tables, &live, invariants, &mut found)?;

    found.leave_out(&ignored);
    declaration.accepted.retain(|entry| !ignored.has(&entry.artifact, entry.field.as_deref()));
    let accepted = accepted::set_apart(&declaration.accepted, options, &mut found);
    let Discrepancies { mut differences, declared_only, notes, .. } = found;
    differences.sort_by(|a, b| (&a.artifact, &a.key, &a.field).cmp(&(&b.artifact, &b.key, &b.field)));
    let status = if differences.is_empty() { AttestationStatus::Equal } else { AttestationStatus::Different };
    Ok(AttestationReport {
        status,
        differences,
        declared_only,
        accepted,
        notes,
        ignored: ignored.into_names(),
    })
}
