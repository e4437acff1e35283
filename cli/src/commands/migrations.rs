//! `migrate`, `locks` and `journal-mode`.

use canary_core::{Error, Kind, Result, Value};
use serde_json::{Value as Json, json};

use crate::args::{JournalMode, Listing, Locks, Migrate};
use crate::db::Db;
use crate::exit::Exit;
use crate::input;
use crate::output::{self, Progress, Table, list, plain};

/// A statement on one line, and no longer than a line.
fn brief(sql: &str) -> String {
    let line = sql.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(100).map_or(line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

pub fn migrate(args: &Migrate) -> Result<Exit> {
    let (script, db) = (input::file(&args.file)?, Db::open(&args.database)?);
    if let Db::Sqlite(sqlite) = &db {
        sqlite.enforce_foreign_keys(args.foreign_keys)?;
        sqlite.wait_for_locks(args.lock_timeout)?;
    }
    let param = |crate::args::Named { name, value }: &crate::args::Named| {
        // As a number, 1.10 would lose its last digit.
        let is_exact = |json: &Json| !(json.is_number() && value.contains('.') && value.ends_with('0'));
        (name.clone(), serde_json::from_str(value).ok().filter(is_exact).unwrap_or(json!(value)))
    };
    let options = json!({
        "apply": args.apply,
        "require": args.require,
        "params": Json::from_iter(args.params.iter().map(param)),
        "lock_timeout_ms": args.lock_timeout.as_millis(),
    });
    let arguments = [script.into(), Value::json(&options)];
    if args.emit_probes {
        return output::print(&db.text("canary_migration_probes", &arguments)?).map(|()| Exit::Holds);
    }
    let result: Json = Progress::during("migrating", || db.call("migrate_if_needed", &arguments))?;
    let needed = result["status"] == "needed";
    let row = |(index, statement): (usize, &Json)| {
        let status = match (statement["needed"] == true, needed) {
            (true, true) => "needed",
            (true, false) => "applied",
            (false, _) if statement["note"].is_string() => "not run",
            (false, _) => "done",
        };
        vec![
            (index + 1).to_string(),
            status.into(),
            plain(&statement["changes"]),
            brief(&plain(&statement["sql"])),
        ]
    };
    let table = Table::new(
        &["#", "status", "changes", "statement"],
        list(&result["statements"]).iter().enumerate().map(row),
    );
    let summary =
        if needed { "there is work to do; add --apply to do it".into() } else { plain(&result["message"]) };
    match args.format {
        Listing::Json => output::json(&result)?,
        Listing::Table => output::print(&format!("{}\n{summary}\n", table.render()))?,
    }
    Ok(Exit::violated_if(needed))
}

pub fn locks(args: &Locks) -> Result<Exit> {
    let holders = match Db::open(&args.database)? {
        Db::Sqlite(sqlite) => json!(sqlite.lock_holders()),
        postgres => postgres.call("canary_lock_report", &[])?,
    };
    let others: Vec<_> = list(&holders).iter().filter(|holder| holder["is_self"] != true).cloned().collect();
    let row = |holder: &Json| {
        let blockers: Vec<_> = list(&holder["blocked_by"]).iter().map(plain).collect();
        let state = match holder["granted"].as_bool() {
            Some(false) => format!("waits for {}", blockers.join(", ")),
            granted => granted.map(|_| "holds".into()).unwrap_or_default(),
        };
        let [pid, lock, object, command] =
            ["pid", "lock", "object", "command"].map(|field| plain(&holder[field]));
        vec![pid, state, lock, object, command]
    };
    match args.format {
        Listing::Json => output::json(&others.into())?,
        Listing::Table if others.is_empty() => output::line("nobody else holds a lock")?,
        Listing::Table => output::print(
            &Table::new(&["pid", "state", "lock", "object", "command"], others.iter().map(row)).render(),
        )?,
    }
    Ok(Exit::Holds)
}

pub fn journal_mode(args: &JournalMode) -> Result<Exit> {
    let db = Db::open(&args.database)?;
    let Db::Sqlite(sqlite) = &db else {
        return Err(Error::new(Kind::Unsupported, "only SQLite has a journal mode"));
    };
    sqlite.wait_for_locks(args.lock_timeout)?;
    let result = match args.mode.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None => {
            json!({ "status": "unchanged", "mode": sqlite.journal_mode()? })
        }
        Some(mode @ ("wal" | "delete")) => {
            let options = Value::json(&json!({ "lock_timeout_ms": args.lock_timeout.as_millis() }));
            Progress::during("switching", || db.call("canary_journal_mode", &[mode.into(), options]))?
        }
        Some(_) => {
            return Err(Error::input("the mode must be wal or delete: no other outlasts a connection"));
        }
    };
    match args.format {
        Listing::Json => output::json(&result)?,
        Listing::Table => {
            output::line(&format!("{} ({})", plain(&result["mode"]), plain(&result["status"])))?
        }
    }
    Ok(Exit::Holds)
}
