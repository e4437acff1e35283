//! A check's memory as it is kept between cycles, by the store or by a client.

use serde::{Deserialize, Serialize};

use crate::base::time::Instant;

/// Of two, the later is the greater. A client's state holds it as a list of its two fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(Instant, String)", into = "(Instant, String)")]
pub struct Remembered {
    /// The time of the cycle that wrote it.
    pub at: Instant,
    /// As JSON.
    pub rows: String,
}

impl From<(Instant, String)> for Remembered {
    fn from((at, rows): (Instant, String)) -> Self {
        Self { at, rows }
    }
}

impl From<Remembered> for (Instant, String) {
    fn from(remembered: Remembered) -> Self {
        (remembered.at, remembered.rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    #[test]
    fn a_clients_memory_is_written_back_as_it_was_read() {
        let stored = r#"["1970-01-01T00:00:00Z","[]"]"#;
        let remembered: Remembered = json::parse(stored).unwrap();
        assert_eq!(remembered, Remembered { at: Instant::EPOCH, rows: "[]".into() });
        assert_eq!(json::write(&remembered), stored);
    }
}
