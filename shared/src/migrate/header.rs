//! The pragmas whose values SQLite stores in a file's header.
//!
//! The page size, and whether there is auto-vacuum at all, are fixed by the file's first write, and the
//! encoding by its first table. After that SQLite ignores those pragmas, so they have nothing to do.

use super::action::Action;
use super::derive::Deriver;
use super::probe::Probe;
use super::script::{Command, Script};
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::migrations::underivable;
use crate::sql::quote;

const PAGE_SIZES: std::ops::RangeInclusive<i32> = 512..=65536;
const NO_AUTO_VACUUM: i32 = 0;

pub struct HeaderPragma {
    pub schema: String,
    pub field: Field,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    UserVersion(i32),
    ApplicationId(i32),
    PageSize(i32),
    AutoVacuum(i32),
    /// As the pragma prints it.
    Encoding(&'static str),
}

impl Field {
    pub const PRAGMAS: [&str; 5] = ["user_version", "application_id", "page_size", "auto_vacuum", "encoding"];

    /// `value` is in lower case, without quotes. The error says why it has no probe.
    pub fn read(pragma: &str, value: &str) -> std::result::Result<Self, &'static str> {
        let number = || integer(value).ok_or("its value is not a 32-bit integer");
        Ok(match (pragma, value) {
            ("user_version", _) => Self::UserVersion(number()?),
            ("application_id", _) => Self::ApplicationId(number()?),
            ("page_size", _) => match number()? {
                size if PAGE_SIZES.contains(&size) && size.count_ones() == 1 => Self::PageSize(size),
                _ => return Err("its value is not a power of two from 512 to 65536"),
            },
            ("auto_vacuum", "none" | "0") => Self::AutoVacuum(NO_AUTO_VACUUM),
            ("auto_vacuum", "full" | "1") => Self::AutoVacuum(1),
            ("auto_vacuum", "incremental" | "2") => Self::AutoVacuum(2),
            ("encoding", "utf-8" | "utf8") => Self::Encoding("UTF-8"),
            ("encoding", "utf-16le" | "utf16le") => Self::Encoding("UTF-16le"),
            ("encoding", "utf-16be" | "utf16be") => Self::Encoding("UTF-16be"),
            ("encoding", "utf-16" | "utf16") => {
                Self::Encoding(if cfg!(target_endian = "big") { "UTF-16be" } else { "UTF-16le" })
            }
            _ => return Err("its value is not one that SQLite documents"),
        })
    }

    fn shapes_the_file(self) -> bool {
        matches!(self, Self::PageSize(_) | Self::AutoVacuum(_))
    }
}

/// SQLite takes a hexadecimal number only if it has no sign and fits in 31 bits.
fn integer(text: &str) -> Option<i32> {
    match text.strip_prefix("0x") {
        Some(digits) => i32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

impl HeaderPragma {
    /// Whether a `later` pragma leaves nothing of this one.
    pub fn is_overridden_by(&self, later: &Self) -> bool {
        let is_same_field = std::mem::discriminant(&self.field) == std::mem::discriminant(&later.field);
        // Once auto-vacuum is on, it stays on.
        self.schema == later.schema && is_same_field && later.field != Field::AutoVacuum(NO_AUTO_VACUUM)
    }

    fn query(&self, pragma: &str) -> String {
        format!("PRAGMA {}.{pragma}", quote(Dialect::Sqlite, &self.schema))
    }

    fn is_zero(&self, db: &dyn Database, pragma: &str) -> Result<bool> {
        Ok(db.query_one::<i64>(&self.query(pragma), &[])? == 0)
    }

    /// A probe that finds work unless the pragma has this value. Only that of `main` can be a query.
    fn unless(&self, pragma: &str, wanted: i32) -> Probe {
        if self.schema == "main" {
            return Probe::any_row(format!("SELECT 1 FROM pragma_{pragma} WHERE {pragma} <> {wanted}"));
        }
        Probe::Pragma { sql: self.query(pragma), wanted: wanted.into() }
    }

    pub fn derive(&self, deriver: &Deriver) -> Result<Probe> {
        let db = deriver.look.sandbox.db;
        let shapes_the_file = || self.shapes_empty_file(db, deriver.look.script, deriver.step);
        Ok(match self.field {
            Field::UserVersion(version) => self.unless("user_version", version),
            Field::ApplicationId(id) => self.unless("application_id", id),
            Field::PageSize(size) if shapes_the_file()? => self.unless("page_size", size),
            Field::AutoVacuum(NO_AUTO_VACUUM) => Probe::Never,
            Field::AutoVacuum(mode) if !self.is_zero(db, "auto_vacuum")? || shapes_the_file()? => {
                self.unless("auto_vacuum", mode)
            }
            Field::PageSize(_) | Field::AutoVacuum(_) => Probe::Never,
            Field::Encoding(wanted) => {
                refuse_new_encoding(db, wanted)?;
                Probe::Never
            }
        })
    }

    /// Whether the file is empty, and still would be when the bare script came to this step.
    fn shapes_empty_file(&self, db: &dyn Database, script: &Script, step: usize) -> Result<bool> {
        if !self.field.shapes_the_file() || !self.is_zero(db, "page_count")? {
            return Ok(false);
        }
        let mut is_in_doubt = false;
        for earlier in &script.steps[..step] {
            for Command { action, .. } in &earlier.commands {
                if self.is_file_written_by(action) && earlier.explicit.is_none() {
                    return Ok(false);
                }
                is_in_doubt |= self.is_file_written_by(action) || matches!(action, Action::Opaque(_));
            }
        }
        if is_in_doubt {
            return Err(underivable("it counts only if no statement before it writes the empty file"));
        }
        Ok(true)
    }

    fn is_file_written_by(&self, action: &Action) -> bool {
        match action {
            Action::Create { object, .. } => object.name.schema.as_deref().unwrap_or("main") == self.schema,
            Action::Header(Self { schema, field: Field::UserVersion(_) | Field::ApplicationId(_) }) => {
                *schema == self.schema
            }
            _ => false,
        }
    }
}

/// Runs the step if it shapes a file that is still empty, since taking the write lock would fix that
/// file's shape. Call it before the transaction, in the script's order. Returns whether it has run.
pub fn shape_empty_file(db: &dyn Database, script: &Script, step: usize) -> Result<bool> {
    let Some(Command { sql, action: Action::Header(pragma), .. }) = script.steps[step].derived() else {
        return Ok(false);
    };
    if !pragma.shapes_empty_file(db, script, step)? {
        return Ok(false);
    }
    db.execute(sql, &[])?;
    Ok(true)
}

fn refuse_new_encoding(db: &dyn Database, wanted: &str) -> Result<()> {
    let has_never_had_a_table = db.query_one::<i64>("PRAGMA main.schema_version", &[])? == 0;
    if has_never_had_a_table && db.query_one::<String>("PRAGMA encoding", &[])? != wanted {
        let message = "the encoding can't change under the statement that calls canary";
        return Err(Error::new(Kind::Unsupported, message)
            .hint("Run this pragma before the call; the script will then find it done."));
    }
    Ok(())
}
