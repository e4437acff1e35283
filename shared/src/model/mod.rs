//! What users write and what they get back: packs, facts, verdicts, and the state of alerts.

pub mod acceptance;
pub mod alert_state;
pub mod catalog_options;
pub mod facts;
pub mod marker;
pub mod pack;
pub mod remembered;
pub mod verdict;
pub mod violation;
