//! One error type for both engines. Its kind and its subject tell a program what went wrong, so
//! that only people need to read its message.

mod kind;
mod native;
mod nearest;
mod subject;

use std::fmt;

pub use kind::Kind;
use native::Native;
pub(crate) use nearest::near;
pub use subject::Subject;

const SUGGESTION: &str = "; did you mean ";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub subject: Option<Box<Subject>>,
    pub message: String,
    pub hint: Option<String>,
    /// The caller must see this error; it may not be folded into a verdict or a result.
    pub fatal: bool,
    native: Option<Native>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            subject: None,
            message: message.into(),
            hint: None,
            fatal: kind == Kind::Canceled,
            native: None,
        }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidInput, message)
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(Kind::Internal, format!("internal error in canary: {message}"))
    }

    pub fn timeout(limit: std::time::Duration) -> Self {
        Self::new(Kind::Timeout, format!("it ran past its time limit of {} ms", limit.as_millis()))
    }

    pub(crate) fn schema_moved() -> Self {
        Self::new(Kind::Rewritten, "the schema changed while it was being read").hint("Try again.")
    }

    /// For an adapter that has caught a panic.
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let literal = payload.downcast_ref::<&str>().copied();
        Self::internal(formatted.or(literal).unwrap_or("a panic")).into_fatal()
    }

    /// Whether SQL names something that isn't there, or doesn't compile.
    pub(crate) fn is_unresolved(&self) -> bool {
        matches!(self.kind, Kind::MissingTable | Kind::MissingColumn | Kind::BadSql)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn about(mut self, subject: Subject) -> Self {
        self.subject = Some(Box::new(subject));
        self
    }

    /// Notes which key of a document is at fault, unless the error has a subject already.
    pub(crate) fn in_key(self, path: &str) -> Self {
        if self.subject.is_some() { self } else { self.about(Subject::Key(path.into())) }
    }

    /// The path that [`Self::in_key`] noted.
    pub(crate) fn key(&self) -> Option<&str> {
        if let Some(Subject::Key(path)) = self.subject.as_deref() { Some(path) } else { None }
    }

    /// Narrows the kind. An engine's own code, if the error has one, stays.
    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// The kind's code and any subject, such as `undeclared_fact fact:stock`, for a client in
    /// another process.
    pub fn label(&self) -> String {
        match &self.subject {
            Some(subject) => format!("{} {subject}", self.kind.code()),
            None => self.kind.code().into(),
        }
    }

    /// Takes over the kind and the subject of a [`Self::label`], as far as this version knows them.
    pub fn with_label(mut self, label: &str) -> Self {
        let (code, subject) = label.split_once(' ').unwrap_or((label, ""));
        if let Some(kind) = Kind::from_code(code) {
            self.kind = kind;
        }
        self.subject = Subject::parse(subject).map(Box::new);
        self
    }

    /// Says where the error happened.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    pub fn into_fatal(mut self) -> Self {
        self.fatal = true;
        self
    }

    /// Suggests the closest of `known` to a `name` that matched none.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest::nearest(name, &mut known.into_iter()) {
            Some(nearest) => self.did_you_mean(nearest),
            None => self,
        }
    }

    /// Like [`Self::suggest`], where the name may as well be right and its owner missing.
    pub(crate) fn suggest_if_near(self, name: &str, known: &[String]) -> Self {
        match near(name, &mut known.iter().map(String::as_str)) {
            Some(nearest) => self.did_you_mean(nearest),
            None => self,
        }
    }

    pub(crate) fn did_you_mean(mut self, name: &str) -> Self {
        self.message += &format!("{SUGGESTION}{name:?}?");
        self
    }

    pub(crate) fn has_suggestion(&self) -> bool {
        self.message.contains(SUGGESTION)
    }
}

/// Separates an error that must reach the caller (the outer one) from one that may become a verdict.
pub(crate) fn survivable<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.fatal => Err(error),
        result => Ok(result),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.hint {
            Some(hint) if self.message.ends_with(['.', '?']) => write!(f, " {hint}"),
            Some(hint) => write!(f, ". {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_is_a_sentence_of_its_own() {
        assert_eq!(Error::input("it is late").hint("Hurry.").to_string(), "it is late. Hurry.");
        assert_eq!(Error::input("is it late?").hint("Hurry.").to_string(), "is it late? Hurry.");
    }

    #[test]
    fn a_label_carries_the_kind_and_the_subject() {
        let sent = Error::new(Kind::NoChecks, "none").about(Subject::Database("my app".into()));
        assert_eq!(sent.label(), "no_checks database:my app");
        let received = Error::from_postgres("42704", "none".into()).with_label(&sent.label());
        assert_eq!(received.kind, Kind::NoChecks);
        assert_eq!(received.subject, sent.subject);
    }

    #[test]
    fn a_label_of_a_later_release_leaves_what_the_sqlstate_says() {
        let received = Error::from_postgres("55P03", "later".into()).with_label("new_kind new_sort:x");
        assert_eq!(received.kind, Kind::Busy);
        assert_eq!(received.subject, None);
    }

    #[test]
    fn a_place_and_a_suggestion_leave_the_kind_and_the_subject_alone() {
        let error = Error::new(Kind::UndeclaredFact, "no such fact")
            .about(Subject::Fact("stok".into()))
            .suggest("stok", ["orders", "stock"])
            .at("options");
        assert_eq!(error.message, r#"options: no such fact; did you mean "stock"?"#);
        assert_eq!(error.kind, Kind::UndeclaredFact);
        assert_eq!(error.subject.as_deref(), Some(&Subject::Fact("stok".into())));
    }
}
