//! The Postgres extension, with the conformance suite's call in place of canary's. It is reached
//! like any call, so the session keeps it from nesting, as the adapter's kept plans require.

#[path = "../../../pg-ext/src/database.rs"]
mod database;
#[path = "../../../pg-ext/src/dispatch.rs"]
mod dispatch;
#[path = "../../../pg-ext/src/ffi/mod.rs"]
mod ffi;

use canary_conformance::CALLS;
