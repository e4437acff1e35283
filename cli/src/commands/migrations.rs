//! `migrate`, `locks` and `journal-mode`.

use canary_core::api::calls;
use canary_core::api::results::{
    self, Holder, JournalModeOutcome, JournalModeStatus, MigrationOutcome, MigrationStatus, Received,
};
use canary_core::{Error, Kind, Result, Value, client};
use serde_json::{Value as Json, json};

use crate::args::{JournalMode, Listing, Locks, Migrate};
use crate::db::{AWAITS_COMMIT, Db, Target};
use crate::exit::Exit;
use crate::output::{self, Answer, Progress, TextTable, or_blank};
use crate::{input, tenants};

/// How much of a statement a table shows.
const STATEMENT_CHARS: usize = 100;

pub fn migrate(args: &Migrate) -> Result<Exit> {
    let script = input::file(&args.file)?;
    let params: Json = args.params.iter().map(|param| (&param.name, param_value(&param.value))).collect();
    let mut options = json!({
        "apply": args.apply,
        "require": args.require,
        "params": params,
        "lock_timeout_ms": args.lock_timeout.as_millis(),
    });
    // A 0.1 extension refuses an option that it doesn't know.
    if let Some(unprobed) = &args.unprobed {
        options["unprobed"] = json!(unprobed);
    }
    if args.mark_applied {
        options["mark_applied"] = json!(true);
    }
    let arguments = [script.into(), Value::json(&options)];
    let call = |target: &Target, call| {
        if args.create {
            target.create()?;
        }
        let mut target = target.clone();
        target.timeout = target.timeout.and(args.databases.each.tenant_timeout);
        target.with_retries(|db, _| {
            if let Db::Sqlite(sqlite) = db {
                sqlite.enforce_foreign_keys(args.foreign_keys)?;
                sqlite.wait_for_locks(args.lock_timeout)?;
            }
            db.text(call, &arguments)
        })
    };
    if args.emit_probes {
        output::print(&call(&Target::chosen(&args.databases.one)?, &calls::MIGRATION_PROBES)?)?;
        return Ok(Exit::Holds);
    }
    tenants::answer(&args.databases, args.format, &|target| {
        let mut outcome: Received<MigrationOutcome> =
            results::read(&Progress::during("migrating", || call(target, &calls::MIGRATE_IF_NEEDED))?)?;
        outcome.remove_field(AWAITS_COMMIT);
        Ok(Answer {
            exit: Exit::violated_if(outcome.value.status == MigrationStatus::Needed),
            text: migration_text(&outcome.value),
            summary: Some(outcome.value.message),
            json: outcome.json,
        })
    })
}

/// JSON, or else text. As a number, 1.10 would lose its last digit.
fn param_value(text: &str) -> Json {
    match serde_json::from_str(text) {
        Ok(Json::Number(_)) if text.contains('.') && text.ends_with('0') => text.into(),
        Ok(json) => json,
        Err(_) => text.into(),
    }
}

fn migration_text(outcome: &MigrationOutcome) -> String {
    let is_pending = outcome.status == MigrationStatus::Needed;
    let mut table = TextTable::new(&["#", "status", "changes", "statement"]);
    for (index, line) in outcome.statements.iter().enumerate() {
        let status = match line.needed {
            true if is_pending => "needed",
            true => "applied",
            false if line.note.is_some() => "not run",
            false => "done",
        };
        table.add(&[
            &(index + 1).to_string(),
            status,
            &or_blank(line.changes),
            &output::brief(&line.sql, STATEMENT_CHARS),
        ]);
    }
    let summary = if is_pending { "there is work to do; add --apply to do it" } else { &outcome.message };
    let mut text = format!("{}\n", table.render());
    for (index, line) in outcome.statements.iter().enumerate() {
        if let Some(note) = &line.note {
            text += &format!("statement {}: {}\n", index + 1, output::printable(note));
        }
    }
    format!("{text}{summary}\n")
}

pub fn locks(args: &Locks) -> Result<Exit> {
    let mut holders = match Db::open(&args.database)? {
        Db::Sqlite(sqlite) => sqlite.lock_holders(),
        postgres => postgres.call(&calls::LOCK_REPORT, &[])?,
    };
    holders.retain(|holder| !holder.is_self);
    match args.format {
        Listing::Json => output::json(&json!(holders))?,
        Listing::Table if holders.iter().all(|holder| holder.is_unseen()) => {
            output::line(client::NO_HOLDER)?;
            for limit in &holders {
                output::line(&limit.command)?;
            }
        }
        Listing::Table => output::print(&holder_table(&holders).render())?,
    }
    Ok(Exit::Holds)
}

fn holder_table(holders: &[Holder]) -> TextTable {
    let mut table = TextTable::new(&["pid", "state", "lock", "object", "command"]);
    for holder in holders {
        let blockers: Vec<_> = holder.blocked_by.iter().map(i64::to_string).collect();
        let state = match holder.granted {
            Some(true) => "holds".into(),
            Some(false) => format!("waits for {}", blockers.join(", ")),
            None => String::new(),
        };
        let object = holder.object.as_deref().unwrap_or_default();
        table.add(&[&or_blank(holder.pid), &state, holder.lock.as_str(), object, &holder.command]);
    }
    table
}

pub fn journal_mode(args: &JournalMode) -> Result<Exit> {
    let db = Db::open(&args.database)?;
    let Db::Sqlite(sqlite) = &db else {
        return Err(Error::new(Kind::Unsupported, "only SQLite has a journal mode"));
    };
    sqlite.wait_for_locks(args.lock_timeout)?;
    let outcome: JournalModeOutcome = match args.mode.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None => {
            let mode = results::JournalMode::named(&sqlite.journal_mode()?)?;
            JournalModeOutcome { status: JournalModeStatus::Unchanged, mode }
        }
        Some(mode @ ("wal" | "delete")) => {
            let options = Value::json(&json!({ "lock_timeout_ms": args.lock_timeout.as_millis() }));
            Progress::during("switching", || db.call(&calls::JOURNAL_MODE, &[mode.into(), options]))?
        }
        Some(_) => {
            return Err(Error::input("the mode must be wal or delete: no other outlasts a connection"));
        }
    };
    let status = match outcome.status {
        JournalModeStatus::Switched => "switched",
        JournalModeStatus::Unchanged => "unchanged",
    };
    match args.format {
        Listing::Json => output::json(&json!(outcome))?,
        Listing::Table => output::line(&format!("{} ({status})", outcome.mode.name()))?,
    }
    Ok(Exit::Holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_json_unless_that_would_change_it() {
        assert_eq!(param_value("10"), json!(10));
        assert_eq!(param_value("[true]"), json!([true]));
        assert_eq!(param_value("1.10"), json!("1.10"));
        assert_eq!(param_value("v2"), json!("v2"));
    }
}
