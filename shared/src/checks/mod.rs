//! Checks: installing them, and judging them under one snapshot.

mod coherence;
mod compose;
pub mod install;
mod judge;
mod options;
mod readings;
mod rows;
mod sandbox;
mod tally;
mod verdict;

pub use judge::{Judge, select};
pub use options::Options;
pub use verdict::{Status, Verdict};
