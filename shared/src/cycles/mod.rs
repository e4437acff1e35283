//! Cycles: judging everything, recording it, and alerting on what has changed.

mod alerts;
pub mod client_state;
pub mod configure;
mod due;
pub mod outage;
pub mod outbox;
mod recording;
pub mod report;
pub mod results;
pub mod run;
pub mod schedule;
pub mod status;
