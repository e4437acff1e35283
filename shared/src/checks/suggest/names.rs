//! What the words in a name say about a table or a column.

const STATES: &[&str] = &[
    "status",
    "state",
    "kind",
    "type",
    "role",
    "level",
    "tier",
    "currency",
    "method",
    "plan",
    "priority",
    "visibility",
];
const KEYS: &[&str] =
    &["email", "slug", "sku", "code", "uuid", "guid", "username", "login", "number", "key", "token"];
const AMOUNTS: &[&str] = &["amount", "price", "total", "cents", "quantity", "qty", "count", "stock"];
const PRIVATE: &[&str] = &[
    "pass", "pwd", "pin", "secret", "token", "key", "hash", "salt", "cred", "auth", "otp", "seed", "bearer",
    "code", "mail", "name", "login", "user", "by", "phone", "id",
];
const TRANSIENT: &[&str] = &["queue", "session", "job", "lock", "outbox", "cache"];

/// The words of a name, in lower case. `order_id` and `OrderId` are both `order`, `id`.
///
/// SQLite's catalog has lost the case that parts the words of `apiKey`, so a word is also recognised
/// at the end of a longer one.
pub struct Words(pub Vec<String>);

impl Words {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        for character in name.chars() {
            if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(character);
        }
        let words = spaced.split([' ', '_', '-']).filter(|word| !word.is_empty());
        Self(words.map(str::to_lowercase).collect())
    }

    pub fn is_state(&self) -> bool {
        self.ends_in(STATES)
    }

    pub fn is_key(&self) -> bool {
        self.ends_in(KEYS) || self.0 == ["id"] || self.0 == ["external", "id"]
    }

    pub fn is_amount(&self) -> bool {
        self.ends_in(AMOUNTS)
    }

    /// Whether a column of this name may hold a secret or a person's data.
    pub fn is_private(&self) -> bool {
        let has = |word: &str, part: &str| word.ends_with(part) || (part.len() > 3 && word.contains(part));
        self.0.iter().any(|word| PRIVATE.iter().any(|part| has(word, part)))
    }

    /// Whether a table of this name is often empty.
    pub fn is_transient(&self) -> bool {
        self.0.iter().any(|word| TRANSIENT.iter().any(|start| word.starts_with(start)))
    }

    /// An account is no count.
    fn ends_in(&self, endings: &[&str]) -> bool {
        let Some(last) = self.0.last() else { return false };
        !last.ends_with("account") && endings.iter().any(|ending| last.ends_with(ending))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_parted_by_marks_and_by_case() {
        for name in ["order_id", "OrderId", "ORDER-ID", "_order id"] {
            assert_eq!(Words::of(name).0, ["order", "id"], "{name}");
        }
    }

    #[test]
    fn the_last_word_says_what_a_column_is() {
        assert!(Words::of("payment_status").is_state());
        assert!(!Words::of("status_note").is_state());
        assert!(Words::of("retrycount").is_amount());
        assert!(!Words::of("bank_account").is_amount());
        assert!(Words::of("external_id").is_key());
        assert!(!Words::of("order_id").is_key());
    }

    #[test]
    fn a_private_word_is_found_without_its_case() {
        for name in ["apikey", "api_key_2", "oldpassword", "created_by"] {
            assert!(Words::of(name).is_private(), "{name}");
        }
        assert!(!Words::of("shipping").is_private());
    }
}
