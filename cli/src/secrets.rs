//! Keeping passwords and the webhook's URL out of messages.

use std::sync::{Mutex, MutexGuard, PoisonError};

static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn secrets() -> MutexGuard<'static, Vec<String>> {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An argument as a message may show it. One in the wrong place could be a DSN or a webhook's URL.
pub fn masked(argument: &str) -> &str {
    let has_login = argument.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    if has_login || argument.contains("://") || argument.to_ascii_lowercase().contains("password") {
        "(an address that may hold a secret)"
    } else {
        argument
    }
}

/// Notes a secret for [`removed_from`]. The command's own messages are made without any.
pub fn keep(secret: &str) {
    if !secret.is_empty() {
        secrets().push(secret.into());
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
        for argument in ["B-01", "packs/fleet.toml", "user@host"] {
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
