//! One function for each command.

pub mod accept;
pub mod attest;
pub mod checks;
pub mod cycles;
pub mod findings;
pub mod help;
mod ids;
pub mod migrations;
pub mod records;
pub mod schema;
pub mod status;
pub mod steer;
