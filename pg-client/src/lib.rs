//! canary's core over an ordinary Postgres connection, with nothing installed on the server.
//!
//! [`Settings`] name a database, and a [`Connection`] reaches it through libpq. [`Plain`] is the core's
//! `Database` over that connection. Nothing is kept in the server's session, so a pooler may be between.
#![deny(unsafe_code)]

mod connection;
pub mod extension_0_1;
#[allow(unsafe_code)]
mod ffi;
mod pipeline;
mod plain;
mod settings;
mod url;
mod values;

pub use connection::{About, Connection, Patience};
pub use pipeline::Rows;
pub use plain::{Home, Plain};
pub use settings::Settings;
pub use values::{ColumnType, Parameter};

fn unreachable(message: impl Into<String>) -> canary_core::Error {
    canary_core::Error::new(canary_core::Kind::Unreachable, message)
}
