//! canary as a Postgres extension. The install script points every call and helper at one of two C
//! symbols, which find the core's call or helper by the function's name.
#![deny(unsafe_code)]

mod database;
mod dispatch;
#[allow(unsafe_code)]
mod ffi;

// The conformance suite builds the same modules around calls of its own.
use canary_core::api::CALLS;
