//! One function for each command.

pub mod attest;
pub mod checks;
pub mod cycles;
mod ids;
pub mod migrations;
pub mod schema;
pub mod status;
