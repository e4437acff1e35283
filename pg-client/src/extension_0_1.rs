//! Understands the errors of a 0.1 Postgres extension, which have no label. This is the only place
//! where the command reads canary's English. The texts are those of that release, and never change.

use canary_core::api::results::Verdict;
use canary_core::base::Subject;
use canary_core::{Error, Kind};

/// Gives the error the kind and the subject that a later extension would have sent with it.
pub fn recognize(error: Error) -> Error {
    let message = error.message.as_str();
    let (kind, subject) = match error.sqlstate() {
        "42704"
            if let Some(database) = after(message, "there are no checks to judge: none is installed in ") =>
        {
            (Kind::NoChecks, Some(Subject::Database(database.into())))
        }
        "42704" if let Some(pack) = quoted_after(message, "there is no bundled pack ") => {
            (Kind::NoBundledPack, Some(Subject::Pack(pack.into())))
        }
        "22023"
            if let Some(fact) = quoted_after(message, "no installed or bundled pack declares the fact ") =>
        {
            (Kind::UndeclaredFact, Some(Subject::Fact(fact.into())))
        }
        "22023" if let Some(fact) = between(message, ": facts.", &[':', '[']) => {
            (Kind::BadFact, Some(Subject::Fact(fact.into())))
        }
        "23514" if let Some(id) = between(message, "canary check ", &[':']) => {
            (Kind::CheckNotPassed, Some(Subject::Check(id.into())))
        }
        "40001" if tells_of_migration(message) => (Kind::Rewritten, None),
        _ if error.kind == Kind::Busy && message.contains("; held by ") => (Kind::LockHeld, None),
        _ => return error,
    };
    let mut error = error.with_kind(kind);
    error.subject = subject.map(Box::new);
    error
}

/// Whether an observer has taken a migration for a roster that can't be read.
pub fn is_overtaken_observer(verdict: &Verdict) -> bool {
    verdict.reason.as_deref() == Some("roster_read_failed") && tells_of_migration(&verdict.message)
}

fn tells_of_migration(message: &str) -> bool {
    message.contains(" after the snapshot was taken")
        || message.contains("the schema changed while it was being read")
}

fn after<'a>(message: &'a str, words: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(words)?;
    Some(rest)
}

fn between<'a>(message: &'a str, words: &str, ends: &[char]) -> Option<&'a str> {
    let (name, _) = after(message, words)?.split_once(ends)?;
    Some(name)
}

fn quoted_after<'a>(message: &'a str, words: &str) -> Option<&'a str> {
    between(message, &format!("{words}\""), &['"'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_label(sqlstate: &str, message: &str, label: &str) {
        let error = recognize(Error::from_postgres(sqlstate, message.into()));
        assert_eq!(error.label(), label);
        assert_eq!(error.sqlstate(), sqlstate);
        assert_eq!(error.message, message);
    }

    #[test]
    fn it_knows_that_no_check_is_installed() {
        let message = "canary_checks: there are no checks to judge: none is installed in shop";
        assert_label("42704", message, "no_checks database:shop");
    }

    #[test]
    fn it_knows_a_pack_that_is_not_bundled() {
        let message = r#"canary_install: there is no bundled pack "flet"; did you mean "fleet"?"#;
        assert_label("42704", message, "no_bundled_pack pack:flet");
    }

    #[test]
    fn it_knows_an_undeclared_fact() {
        let message = r#"canary_run: options: no installed or bundled pack declares the fact "slot"; did you mean "slots"?"#;
        assert_label("22023", message, "undeclared_fact fact:slot");
    }

    #[test]
    fn it_knows_a_fact_that_does_not_fit() {
        assert_label("22023", "canary_checks: facts.slots[0]: expected an object", "bad_fact fact:slots");
        assert_label("22023", "canary_run: facts.slots: its header has no column", "bad_fact fact:slots");
    }

    #[test]
    fn it_knows_a_check_that_does_not_pass() {
        let required = "migrate_if_needed: a required check does not pass, so nothing was changed: \
                        canary check T: fail (major, 1 violation)";
        assert_label("23514", required, "check_not_passed check:T");
        let asserted = "canary_assert: canary check T: fail (major, 1 violation)";
        assert_label("23514", asserted, "check_not_passed check:T");
    }

    #[test]
    fn it_knows_that_the_holders_of_a_lock_are_named() {
        let message = "migrate_if_needed: canceling statement due to lock timeout; held by nobody any more";
        assert_label("55P03", message, "lock_held");
    }

    #[test]
    fn it_knows_that_a_migration_overtook_the_snapshot() {
        let message =
            "migrate_if_needed: t was truncated, rewritten or replaced after the snapshot was taken";
        assert_label("40001", message, "table_rewritten");
    }

    #[test]
    fn any_other_error_stays_as_its_sqlstate_says() {
        assert_label("55P03", "canary_run: canceling statement due to lock timeout", "busy");
        assert_label("23514", r#"new row for relation "t" violates check constraint "c""#, "query_failed");
        assert_label("22P02", "invalid input: facts.slots[0]", "query_failed");
    }
}
