//! Checks: installing them, and judging them under one snapshot.

mod attestation;
mod coherence;
mod compose;
mod confirm;
pub mod install;
mod judge;
mod marker;
mod memory;
mod observer;
mod options;
mod orphans;
mod overlay;
mod panel;
mod prove;
mod queries;
mod readings;
mod rows;
mod rules;
mod sandbox;
mod select;
pub mod suggest;
mod tally;
mod verdict;

pub use compose::Statement;
pub use confirm::{Confirmed, Markers, Mode, TRACKED, confirm};
pub use judge::{Judge, Judged};
pub use marker::{Marker, Sighting};
pub use observer::unreachable;
pub use options::Options;
pub use panel::{Case, Outcome, Panel, Purpose};
pub use prove::prove;
pub use readings::{UNDECLARED, declarations};
pub use sandbox::Sandbox;
pub use select::{NO_CHECKS, select};
pub use verdict::{Identity, Status, Verdict};
