//! The kind of value that a SQLite column prefers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affinity {
    Integer,
    Text,
    Blob,
    Real,
    Numeric,
}

impl Affinity {
    /// By SQLite's rules, whose order matters.
    pub fn of(declared_type: &str, is_strict_table: bool) -> Self {
        let declared = declared_type.to_ascii_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        if has(&["int"]) {
            Self::Integer
        } else if has(&["char", "clob", "text"]) {
            Self::Text
        } else if has(&["blob"]) || declared.is_empty() || (is_strict_table && declared == "any") {
            Self::Blob
        } else if has(&["real", "floa", "doub"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    /// A name that CAST takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Text => "text",
            Self::Blob => "blob",
            Self::Real => "real",
            Self::Numeric => "numeric",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Affinity;

    #[test]
    fn the_first_rule_that_fits_decides() {
        assert_eq!(Affinity::of("FLOATING POINT", false), Affinity::Integer);
        assert_eq!(Affinity::of("VARCHAR(10)", false), Affinity::Text);
        assert_eq!(Affinity::of("", false), Affinity::Blob);
        assert_eq!(Affinity::of("STRING", false), Affinity::Numeric);
        assert_eq!(Affinity::of("ANY", false), Affinity::Numeric);
        assert_eq!(Affinity::of("ANY", true), Affinity::Blob);
    }
}
