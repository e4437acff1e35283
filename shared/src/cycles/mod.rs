//! Cycles: judging everything, recording it, and alerting on what has changed.

pub mod alerts;
pub mod client_state;
pub mod outage;
pub mod outbox;
pub mod report;
pub mod run;
pub mod schedule;
pub mod status;
