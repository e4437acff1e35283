//! Advice that suits a command line, for the errors whose hints in the core name calls and options of SQL.

use canary_core::base::Subject;
use canary_core::{Error, Kind};

/// Whether the command gives errors of this kind another hint than the core's.
pub fn has_own_hint(kind: Kind) -> bool {
    matches!(kind, Kind::NoChecks | Kind::NoBundledPack | Kind::LockHeld)
}

pub fn no_checks(database: &str) -> Error {
    let message = format!("there are no checks to judge: none is installed in {database}");
    Error::new(Kind::NoChecks, message).about(Subject::Database(database.into())).hint(
        "`canary init` writes a starter pack for `canary install`, and `canary check --pack health` needs no set-up.",
    )
}

/// For the error of a call that judges, before it goes into a report or an alert.
pub fn after_judging(error: Error) -> Error {
    match (error.kind, error.subject.as_deref()) {
        (Kind::NoChecks, Some(Subject::Database(database))) => no_checks(database),
        _ => error,
    }
}

/// For the error with which the command ends.
pub fn for_terminal(mut error: Error) -> Error {
    match error.kind {
        // The command takes a path itself.
        Kind::NoBundledPack => error.hint = None,
        // A fatal error's hint is about the state of the transaction, which matters more.
        Kind::LockHeld if !error.fatal => {
            error.hint = Some("End the holder's work, or wait longer. `canary locks` lists them all.".into());
        }
        _ => {}
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hint_is_chosen_by_the_kind_whatever_the_words() {
        let advised = |kind| for_terminal(Error::new(kind, "any words").hint("Use SQL.")).hint;
        assert_eq!(advised(Kind::NoBundledPack), None);
        assert!(advised(Kind::LockHeld).unwrap().contains("`canary locks`"));
        assert_eq!(advised(Kind::Busy).unwrap(), "Use SQL.");
    }

    #[test]
    fn a_database_without_checks_is_named_from_the_subject() {
        let error =
            after_judging(Error::new(Kind::NoChecks, "any words").about(Subject::Database("shop".into())));
        assert_eq!(error.message, "there are no checks to judge: none is installed in shop");
        assert!(error.hint.unwrap().starts_with("`canary init`"));
    }
}
