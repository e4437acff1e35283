//! All of canary's logic. An adapter registers [`api::CALLS`] and [`engine::helpers::HELPERS`] with
//! its engine and implements [`Database`]; nothing here knows an engine's C interface.
//!
//! The modules are layers. Each imports only from those that are declared before it.
#![forbid(unsafe_code)]

pub mod base;

pub mod sql;

pub mod engine;

mod model;

mod store;

mod catalog;

mod checks;

mod cycles;

mod migrate;

pub mod api;

pub use api::client;
pub use base::{Dialect, Error, Kind, Result, Value};
pub use engine::{Database, Session};
