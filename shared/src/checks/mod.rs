//! Checks: installing them, and judging them under one snapshot.

mod attestation;
mod batch;
mod coherence;
mod collector;
mod compose;
mod confirm;
mod evaluator;
pub mod install;
mod memory;
mod observer;
mod options;
mod orphans;
mod prove;
mod queries;
mod readings;
mod rows;
mod rules;
mod select;
mod substitutes;
pub mod suggest;

pub use crate::model::marker::{Marker, Markers, Sighting, TRACKED};
pub use crate::model::verdict::{Identity, Status, Verdict};
pub use attestation::attest;
pub use batch::{Batch, BatchItem, Outcome, Purpose};
pub use confirm::{Confirmed, Mode, confirm};
pub use evaluator::{Evaluation, KeptByClient, LiveInputs};
pub use observer::unreachable;
pub use options::{CommonOptions, CycleOptions, ManyChecksOptions, OneCheckOptions};
pub use prove::prove;
pub use readings::{UNDECLARED, declarations};
pub use select::{NO_CHECKS, select};
