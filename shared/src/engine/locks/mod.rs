//! Who holds the database's locks, and switching SQLite's journal mode in spite of them.

pub mod journal;
pub mod mask;
mod processes;
#[cfg(target_os = "linux")]
mod ranges;

use serde::Serialize;

use crate::base::{Dialect, Error, Result, Value};
use crate::engine::Database;
use crate::store::{flag, text};

const POSTGRES: &str = include_str!("../../../../sql/postgres/lock-holders.sql");
pub const COLUMNS: [&str; 7] = ["pid", "command", "lock", "object", "granted", "is_self", "blocked_by"];

#[derive(Serialize)]
pub struct Holder {
    /// `None` in a row that says what could not be seen.
    pub pid: Option<i64>,
    pub command: String,
    pub lock: String,
    pub object: Option<String>,
    pub granted: Option<bool>,
    pub is_self: bool,
    pub blocked_by: Vec<i64>,
}

impl Holder {
    pub fn row(self) -> Vec<Value> {
        let blocked_by = Value::json(&self.blocked_by);
        vec![
            self.pid.into(),
            self.command.into(),
            self.lock.into(),
            self.object.into(),
            self.granted.into(),
            self.is_self.into(),
            blocked_by,
        ]
    }
}

pub fn holders(db: &dyn Database) -> Result<Vec<Holder>> {
    if db.dialect() == Dialect::Sqlite {
        return Ok(processes::holders(&journal::files(db, None)?));
    }
    // A transaction otherwise keeps its first look at pg_stat_activity.
    db.execute("SELECT pg_stat_clear_snapshot()", &[])?;
    let holder = |row: &Vec<Value>| Holder {
        pid: row[0].as_int(),
        command: mask::query(&text(&row[1])),
        lock: text(&row[2]),
        object: Some(text(&row[3])),
        granted: Some(flag(&row[4])),
        is_self: flag(&row[5]),
        blocked_by: serde_json::from_str(&text(&row[6])).unwrap_or_default(),
    };
    Ok(db.rows(POSTGRES, &[])?.iter().map(holder).collect())
}

/// Adds to an error about contention who is in the way, among the holders that are `relevant`.
pub fn blame(db: &dyn Database, error: Error, relevant: &dyn Fn(&Holder) -> bool) -> Error {
    let Ok(mut holders) = holders(db) else { return error };
    // On SQLite the holder may be another connection of this process.
    holders.retain(|holder| {
        relevant(holder) && holder.granted != Some(false) && !(holder.is_self && db.postgres().is_some())
    });
    name_holders(error, holders)
}

/// For a client that recent SQLite won't let make any call, since compiling one reads the schema.
pub fn holders_of_file(path: &str) -> Vec<Holder> {
    processes::holders(&[path.into()])
}

pub fn name_holders(mut error: Error, mut holders: Vec<Holder>) -> Error {
    const MOST: usize = 8;
    holders.sort_by_key(|holder| {
        (
            holder.pid.is_none(),
            ["open", "read", "AccessShareLock"].contains(&holder.lock.as_str()),
            holder.is_self,
        )
    });
    let describe = |holder: &Holder| match holder.pid {
        Some(pid) => {
            let (own, object) = (
                if holder.is_self { ", this process" } else { "" },
                holder.object.as_deref().unwrap_or_default(),
            );
            format!("pid {pid} ({}{own}) on {object}: {:.200}", holder.lock, holder.command)
        }
        None => holder.command.clone(),
    };
    let mut list: Vec<_> = holders.iter().take(MOST).map(describe).collect();
    list.extend((holders.len() > MOST).then(|| format!("and {} more", holders.len() - MOST)));
    let list = if list.is_empty() { "nobody any more".into() } else { list.join("; ") };
    error.message += &format!("; held by {list}");
    error.hint("End the holder's work, or raise lock_timeout_ms. canary_lock_holders lists them all.")
}

pub trait Locks {}
