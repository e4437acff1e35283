//! Checks: installing them, and judging them under one snapshot.
//!
//! A call picks its checks (`select`) and judges them as a `batch`. For each, the `evaluator` takes
//! facts and tables from its `inputs`, which are live or an example's, and hands over to the check's
//! file in `kinds`. That runs SQL through `compose`, and gives what it finds to a `collector`.

pub mod accept;
mod accepted;
mod batch;
mod caveats;
mod choice;
mod collector;
mod columns;
mod compose;
mod confirm;
mod declared_facts;
mod evaluation;
mod evaluator;
mod explain;
mod inputs;
pub mod install;
mod kinds;
mod memory;
mod misspelling;
mod options;
mod prove;
mod reserve;
mod results_of;
mod retry;
mod select;
mod sieve;
mod sorter;
pub mod suggest;
mod thinning;
pub mod tracking;
pub mod triggers;
mod validate;

pub use accepted::Accepted;
pub use batch::{Batch, BatchItem, Outcome, Purpose};
pub use choice::{Choice, Chosen, LeftOut, WhyLeftOut};
pub use confirm::{Confirmed, Firing, Mode, confirm};
pub use evaluation::Evaluation;
pub use explain::restate;
pub use inputs::{KeptByClient, LiveInputs};
pub use kinds::attestation::attest;
pub use kinds::observer::unreachable;
pub use options::{AcceptOptions, CommonOptions, CycleOptions, ManyChecksOptions, OneCheckOptions};
pub use prove::{Proof, prove};
pub use retry::until_schema_settles;
pub use select::{CheckSource, TriedPack, declarations, select};
pub use validate::valid_pack;
