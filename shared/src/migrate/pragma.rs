//! What each of SQLite's pragmas means in a script.

use super::action::Action;
use super::header::{Field, HeaderPragma};
use crate::base::{Dialect, Result};
use crate::engine::migrations::WriteSettings;
use crate::sql::ast::Path;
use crate::sql::{Relation, words};

/// They store nothing, and concern only the connection that runs them.
const CONNECTION_PRAGMAS: [&str; 17] = [
    "analysis_limit",
    "automatic_index",
    "busy_timeout",
    "cache_size",
    "cache_spill",
    "foreign_key_check",
    "integrity_check",
    "journal_size_limit",
    "locking_mode",
    "mmap_size",
    "optimize",
    "quick_check",
    "secure_delete",
    "synchronous",
    "temp_store",
    "trusted_schema",
    "wal_autocheckpoint",
];

/// They change how the script's own statements work.
const SCRIPT_PRAGMAS: [&str; 5] =
    ["defer_foreign_keys", IGNORE_CHECKS, "legacy_alter_table", "recursive_triggers", "writable_schema"];

const IGNORE_CHECKS: &str = "ignore_check_constraints";

/// `value` is as it was written, and is empty if the pragma only asks.
pub fn action(dialect: Dialect, pragma: &Path, value: &str) -> Result<Action> {
    let Relation { schema, name } = pragma.relation();
    let schema = schema.unwrap_or("main".into());
    let value = words::unquoted(dialect, value)?.concat().to_lowercase();
    // SQLite takes `==` for `=`.
    let value = value.strip_prefix('=').unwrap_or(&value);
    Ok(match name.as_str() {
        known if CONNECTION_PRAGMAS.contains(&known) => Action::Ignored,
        known if SCRIPT_PRAGMAS.contains(&known) => Action::WhileApplying(name),
        "journal_mode" | "foreign_keys" if value.is_empty() => Action::Ignored,
        stored if Field::PRAGMAS.contains(&stored) => match Field::read(stored, value) {
            _ if value.is_empty() => Action::Ignored,
            Ok(field) => Action::Header(HeaderPragma { schema, field }),
            Err(why) => Action::Opaque(why.into()),
        },
        "journal_mode" => Action::JournalMode { schema, mode: value.into() },
        "foreign_keys" => Action::ForeignKeys(is_true(value)),
        _ => Action::Opaque(format!("canary can't tell what PRAGMA {name} changes")),
    })
}

/// What the pragmas among a script's actions change about its writes.
pub fn write_settings<'a>(actions: impl Iterator<Item = &'a Action>) -> WriteSettings {
    let mut settings = WriteSettings::default();
    for action in actions {
        match action {
            Action::WhileApplying(name) if name == IGNORE_CHECKS => settings.ignores_checks = true,
            Action::ForeignKeys(true) => settings.enforces_foreign_keys = true,
            _ => {}
        }
    }
    settings
}

fn is_true(value: &str) -> bool {
    ["on", "yes", "true"].contains(&value) || value.parse::<u8>().is_ok_and(|number| number > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::ast::Statement;
    use crate::sql::grammar;

    fn read(sql: &str) -> Action {
        let Ok(Statement::Pragma { name, value }) = grammar::statement(Dialect::Sqlite, sql) else {
            panic!("no pragma: {sql}");
        };
        action(Dialect::Sqlite, &name, value.unwrap_or_default().text(sql)).unwrap()
    }

    #[test]
    fn a_switch_is_read_in_every_spelling() {
        for value in ["= ON", "== on", "('Yes')", "= 1", "= \"true\""] {
            assert!(
                matches!(read(&format!("PRAGMA foreign_keys {value}")), Action::ForeignKeys(true)),
                "{value}"
            );
        }
        assert!(matches!(read("PRAGMA foreign_keys = 0"), Action::ForeignKeys(false)));
        assert!(matches!(read("PRAGMA foreign_keys"), Action::Ignored));
    }

    #[test]
    fn a_version_has_its_sign_and_must_fit() {
        assert!(
            matches!(read("PRAGMA Side.user_version = - 3"), Action::Header(HeaderPragma { schema, field: Field::UserVersion(-3) }) if schema == "side")
        );
        assert!(matches!(read("PRAGMA user_version = 4294967296"), Action::Opaque(_)));
    }
}
