//! The SQLite extension, with the conformance suite's call in place of canary's.
#![allow(dead_code, reason = "only the command asks for the latest failure")]

#[path = "../../../sqlite-ext/src/database.rs"]
mod database;
#[path = "../../../sqlite-ext/src/ffi/mod.rs"]
mod ffi;
#[path = "../../../sqlite-ext/src/register.rs"]
mod register;

use canary_conformance::CALLS;
