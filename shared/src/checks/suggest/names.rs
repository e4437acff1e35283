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
    "stage",
    "phase",
    "severity",
];
const KEYS: &[&str] =
    &["email", "slug", "sku", "code", "uuid", "guid", "username", "login", "number", "key", "token"];
/// Many rows share a code or a number of one of these.
const SHARED: &[&str] = &[
    "post", "zip", "area", "country", "currency", "language", "phone", "house", "street", "status", "error",
];
const AMOUNTS: &[&str] = &["amount", "price", "total", "cents", "quantity", "qty", "count", "stock"];
const PRIVATE: &[&str] = &[
    "pass", "pwd", "pin", "secret", "token", "key", "hash", "salt", "cred", "auth", "otp", "seed", "bearer",
    "code", "mail", "name", "login", "user", "by", "phone", "id",
];
/// What people type to name an account or a host, in whichever letter case.
const HANDLES: &[&str] =
    &["email", "mail", "emailaddress", "username", "login", "handle", "nickname", "domain", "hostname"];
const NAMES: &[&str] = &["name", "slug", "sku"];
const COUNT_ENDINGS: &[&str] = &["count", "counter", "cnt"];
const COUNT_BEGINNINGS: &[&str] = &["numberof", "numof", "num", "nb", "countof", "count", "total"];
const TOTALS: &[&str] = &["total", "amount", "balance", "sum", "cents", "paid", "spent"];
const QUANTITIES: &[&str] = &["quantity", "qty", "units"];
const PRICES: &[&str] = &["price", "cost", "rate", "cents", "amount"];
const SUMMABLE: &[&str] =
    &["value", "points", "delta", "weight", "hours", "minutes", "seconds", "size", "bytes"];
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

    /// With nothing between them, and so the same on both engines.
    pub fn joined(&self) -> String {
        self.0.concat()
    }

    pub fn is_state(&self) -> bool {
        self.ends_in(STATES)
    }

    /// A level that is a number is more often a threshold.
    pub fn is_numbered_state(&self) -> bool {
        self.is_state() && !self.ends_in(&["level"])
    }

    pub fn is_key(&self) -> bool {
        let is_shared = self.ends_in(&["code", "number"])
            && self.0.iter().any(|word| SHARED.iter().any(|part| word.contains(part)));
        (self.ends_in(KEYS) && !is_shared) || self.0 == ["id"] || self.0 == ["external", "id"]
    }

    pub fn is_amount(&self) -> bool {
        self.ends_in(AMOUNTS)
    }

    pub fn is_handle(&self) -> bool {
        let name = self.joined();
        HANDLES.iter().any(|handle| name.ends_with(handle))
    }

    pub fn is_name(&self) -> bool {
        self.ends_in(NAMES)
    }

    /// `comments`, for `comments_count` and for `numComments`.
    pub fn counted_thing(&self) -> Option<String> {
        let name = self.joined();
        if name.ends_with("account") || name.ends_with("discount") {
            return None;
        }
        let before = COUNT_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
        let after = || COUNT_BEGINNINGS.iter().find_map(|beginning| name.strip_prefix(beginning));
        let is_plural = |thing: &&str| thing.ends_with('s') && !thing.ends_with("cents");
        before.or_else(|| after().filter(is_plural)).map(String::from)
    }

    pub fn is_total(&self) -> bool {
        self.has_any(TOTALS)
    }

    pub fn is_quantity(&self) -> bool {
        self.has_any(QUANTITIES)
    }

    pub fn is_price(&self) -> bool {
        self.has_any(PRICES) && !self.has_any(&["total"])
    }

    /// Whether a total may be the sum of such a column.
    pub fn is_summable(&self) -> bool {
        self.is_total() || self.is_price() || self.is_quantity() || self.ends_in(SUMMABLE)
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

    fn has_any(&self, parts: &[&str]) -> bool {
        self.0.iter().any(|word| parts.iter().any(|part| word.starts_with(part) || word.ends_with(part)))
    }

    /// An account is no count.
    fn ends_in(&self, endings: &[&str]) -> bool {
        let Some(last) = self.0.last() else { return false };
        !last.ends_with("account") && endings.iter().any(|ending| last.ends_with(ending))
    }
}

/// What the singular and the plural of a word have in common.
pub fn stem(word: &str) -> String {
    let regular = word.replace("people", "person").replace("children", "child");
    regular.trim_end_matches(['s', 'e']).replace('y', "i")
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
        assert!(!Words::of("postalcode").is_key());
    }

    #[test]
    fn a_counter_names_what_it_counts() {
        for name in ["replies_count", "replyCount", "replycount", "num_replies", "NumberOfReplies"] {
            assert_eq!(
                Words::of(name).counted_thing().map(|thing| stem(&thing)),
                Some(stem("reply")),
                "{name}"
            );
        }
        for name in ["discount", "country", "number", "total_cents"] {
            assert_eq!(Words::of(name).counted_thing(), None, "{name}");
        }
    }

    #[test]
    fn a_private_word_is_found_without_its_case() {
        for name in ["apikey", "api_key_2", "oldpassword", "created_by"] {
            assert!(Words::of(name).is_private(), "{name}");
        }
        assert!(!Words::of("shipping").is_private());
    }
}
