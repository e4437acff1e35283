//! Keeping passwords and the webhook's URL out of messages.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What a message has in place of an argument that it may not show.
pub const MASK: &str = "(an address that may hold a secret)";

static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn secrets() -> MutexGuard<'static, Vec<String>> {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether an argument looks like a DSN or a webhook's URL, as one in the wrong place would.
pub fn may_be_in(argument: &str) -> bool {
    let has_login = argument.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    let lower_case = argument.to_ascii_lowercase();
    let sets_password =
        lower_case.split("password").skip(1).any(|rest| rest.trim_start().starts_with(['=', ':']));
    has_login || sets_password || argument.contains("://")
}

/// An argument as a message may show it. The result is for people, and never to be acted on.
pub fn masked(argument: &str) -> &str {
    if may_be_in(argument) { MASK } else { argument }
}

/// Notes a secret for [`removed_from`]. The command's own messages are made without any.
pub fn keep(secret: &str) {
    let mut known = secrets();
    if !secret.is_empty() && !known.iter().any(|kept| kept == secret) {
        known.push(secret.into());
    }
}

/// Another program's words, without the secrets that we know, or anything that looks like one.
pub fn removed_from(text: &str) -> String {
    let mut text = text.to_owned();
    for secret in secrets().iter() {
        text = text.replace(secret, "***");
    }
    canary_core::client::mask(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_that_could_hold_a_secret_is_not_shown() {
        for argument in ["https://example.invalid/hush", "user:hush@host/db", "host=h PASSWORD=hush"] {
            assert!(!masked(argument).contains("hush"), "{argument}");
        }
        for argument in ["B-01", "packs/fleet.toml", "user@host", "password-expiry", "passwords.toml"] {
            assert_eq!(masked(argument), argument);
        }
    }

    #[test]
    fn a_kept_secret_is_taken_out_of_other_programs_words() {
        keep("");
        keep("swordfish");
        assert_eq!(removed_from("no entry with swordfish today"), "no entry with *** today");
    }
}
