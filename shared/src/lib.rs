//! All of canary's logic. An adapter registers [`api::CALLS`] and [`helpers::HELPERS`] with its
//! engine and implements [`Database`]; nothing here knows an engine's C interface.
#![forbid(unsafe_code)]

pub mod api;
mod catalog;
mod checks;
pub mod client;
mod cycles;
pub mod db;
pub mod error;
mod facts;
pub mod helpers;
mod json;
mod limits;
mod locks;
mod migrate;
mod pack;
mod packed;
pub mod session;
pub mod sql;
mod store;
pub mod time;
pub mod value;

pub use db::{Database, Dialect};
pub use error::{Error, Kind, Result};
pub use session::Session;
pub use value::Value;
