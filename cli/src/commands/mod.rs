//! One function for each command.

pub mod checks;
pub mod cycles;
pub mod migrations;
pub mod schema;
pub mod status;

use canary_core::Error;
use canary_core::client::NO_CHECKS;

/// Gives an error the advice that suits a command line, where the core's is for SQL.
fn advised(error: Error) -> Error {
    let Some(start) = error.message.find(NO_CHECKS) else { return error };
    let cause = error.message[start..].split(". Add some").next().unwrap_or_default();
    Error::new(error.kind, cause).hint(
        "`canary init` writes a starter pack for `canary install`, and `canary check --pack health` needs no set-up.",
    )
}

/// The core's hints name options and calls of SQL.
pub fn reworded(error: &Error) -> String {
    let text = error.to_string().replace(" To install a file, pass its text rather than its path.", "");
    text.replace("raise lock_timeout_ms. canary_lock_holders", "wait longer. `canary locks`")
}
