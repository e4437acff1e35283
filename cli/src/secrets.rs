//! Keeping passwords and the webhook's URL out of messages.

use std::sync::Mutex;

static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// An argument as a message may show it. One in the wrong place could be a DSN or a webhook's URL.
pub fn masked(argument: &str) -> &str {
    let has_login = argument.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    if has_login || argument.contains("://") || argument.to_ascii_lowercase().contains("password") {
        "(an address that may hold a secret)"
    } else {
        argument
    }
}

/// Our own messages are made without these. This is for other programs' words.
pub fn keep(secret: &str) {
    SECRETS.lock().iter_mut().for_each(|secrets| secrets.extend((!secret.is_empty()).then(|| secret.into())));
}

pub fn removed_from(text: &str) -> String {
    let hide =
        |secrets: &[String]| secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
    canary_core::client::mask(&SECRETS.lock().map(|secrets| hide(&secrets)).unwrap_or_default())
}
