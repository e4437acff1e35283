//! What every other layer is made of: values, time, errors, JSON and limits.

pub(crate) mod cache;
mod dialect;
pub mod error;
pub mod escapes;
mod finally;
pub(crate) mod json;
pub(crate) mod key_encoding;
pub(crate) mod limits;
pub(crate) mod packed;
pub mod spool;
pub mod time;
pub mod value;

pub use dialect::Dialect;
pub use error::{Error, Kind, Result, Subject};
pub use finally::Finally;
pub(crate) use packed::Rows;
pub use value::Value;
