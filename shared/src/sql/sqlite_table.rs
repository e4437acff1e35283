//! The grammar of the body of SQLite's CREATE TABLE. A constraint on a column comes out as the same
//! constraint on the table would.

use super::create::Key;
use super::cursor::Cursor;
use super::lexer::Class;
use crate::base::Result;

#[derive(Default)]
pub struct Table<'a> {
    pub columns: Vec<Column<'a>>,
    /// The primary key among them.
    pub uniques: Vec<Unique<'a>>,
    pub checks: Vec<Cursor<'a>>,
    pub foreign_keys: Vec<ForeignKey>,
    pub autoincrement: bool,
    pub strict: bool,
    pub without_rowid: bool,
}

pub struct Column<'a> {
    pub name: String,
    pub declared_type: Cursor<'a>,
    /// What happens to a NULL, if the column refuses one.
    pub not_null: Option<&'static str>,
    pub default: Option<Cursor<'a>>,
    pub collation: Option<String>,
    /// The expression, and whether it is stored.
    pub generated: Option<(Cursor<'a>, bool)>,
}

pub struct Unique<'a> {
    pub primary: bool,
    pub keys: Vec<Key<'a>>,
    pub on_conflict: &'static str,
    /// `INTEGER PRIMARY KEY DESC` on a column is, by an old accident, not the rowid.
    descending_on_column: bool,
}

pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: String,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<String>,
    pub on_delete: &'static str,
    pub on_update: &'static str,
    pub deferrable: bool,
    pub initially_deferred: bool,
}

const TABLE_CONSTRAINTS: [&str; 5] = ["constraint", "primary", "unique", "check", "foreign"];
const COLUMN_CONSTRAINTS: [&str; 11] = [
    "constraint",
    "primary",
    "not",
    "null",
    "unique",
    "check",
    "default",
    "collate",
    "references",
    "generated always",
    "as",
];
const ACTIONS: [&str; 5] = ["set null", "set default", "cascade", "restrict", "no action"];

fn on_conflict(sql: &mut Cursor) -> Result<&'static str> {
    if sql.eat("on conflict") {
        sql.expect_any(&["rollback", "abort", "fail", "ignore", "replace"])
    } else {
        Ok("abort")
    }
}

impl<'a> Table<'a> {
    pub fn parse(mut sql: Cursor<'a>) -> Result<Self> {
        let mut table = Self::default();
        for mut item in sql.group()?.items() {
            if !item.at_any(&TABLE_CONSTRAINTS) {
                table.column(&mut item)?;
            }
            // The commas between table constraints are optional.
            while !item.is_empty() {
                table.constraint(&mut item)?;
            }
        }
        while !sql.is_empty() {
            match sql.expect_any(&["strict", "without rowid", ","])? {
                "strict" => table.strict = true,
                "without rowid" => table.without_rowid = true,
                _ => {}
            }
        }
        Ok(table)
    }

    pub fn primary_key(&self) -> Option<&Unique<'a>> {
        self.uniques.iter().find(|unique| unique.primary)
    }

    /// The column that is another name for the rowid.
    pub fn rowid(&self) -> Option<&str> {
        let primary = self
            .primary_key()
            .filter(|key| key.keys.len() == 1 && !key.descending_on_column && !self.without_rowid)?;
        let name = primary.keys[0].column()?;
        let is_it = |column: &&Column| {
            column.name == name && column.declared_type.sole_name().as_deref() == Some("integer")
        };
        self.columns.iter().find(is_it).map(|column| column.name.as_str())
    }

    fn column(&mut self, sql: &mut Cursor<'a>) -> Result<()> {
        let itself = { *sql }.take(1);
        let name = sql.name()?;
        let declared_type = sql.until(&[&COLUMN_CONSTRAINTS[..], &["deferrable"]].concat());
        let mut column =
            Column { name, declared_type, not_null: None, default: None, collation: None, generated: None };
        while !sql.is_empty() {
            if self.deferral(sql) {
                continue;
            }
            match sql.expect_any(&COLUMN_CONSTRAINTS)? {
                "constraint" => drop(sql.name()?),
                kind @ ("primary" | "unique") => {
                    sql.eat("key");
                    let descending = sql.eat_any(&["asc", "desc"]) == Some("desc");
                    let key = Key {
                        expression: itself,
                        collation: None,
                        class: sql.take(0),
                        descending,
                        nulls_first: None,
                    };
                    let (primary, on_conflict) = (kind == "primary", on_conflict(sql)?);
                    self.uniques.push(Unique {
                        primary,
                        keys: vec![key],
                        on_conflict,
                        descending_on_column: descending,
                    });
                    self.autoincrement |= sql.eat("autoincrement");
                }
                "not" => column.not_null = Some(sql.expect("null").and_then(|()| on_conflict(sql))?),
                "null" => drop(on_conflict(sql)?),
                "check" => self.checks.push(sql.group()?),
                "default" => {
                    column.default = Some(if sql.at_any(&["+", "-"]) { sql.take(2) } else { sql.take_unit() })
                }
                "collate" => column.collation = Some(sql.name()?),
                "references" => self.references(vec![column.name.clone()], sql)?,
                _ => {
                    sql.eat("as");
                    column.generated =
                        Some((sql.group()?, sql.eat_any(&["stored", "virtual"]) == Some("stored")));
                }
            }
        }
        self.columns.push(column);
        Ok(())
    }

    fn constraint(&mut self, sql: &mut Cursor<'a>) -> Result<()> {
        match sql.expect_any(&TABLE_CONSTRAINTS)? {
            "constraint" => drop(sql.name()?),
            "check" => {
                self.checks.push(sql.group()?);
                on_conflict(sql)?;
            }
            "foreign" => {
                sql.expect("key")?;
                let columns = sql.group()?.names()?;
                sql.expect("references")?;
                self.references(columns, sql)?;
                self.deferral(sql);
            }
            kind => {
                sql.eat("key");
                let list = sql.group()?;
                self.autoincrement |= list.has_outside_brackets(&["autoincrement"]);
                let (keys, on_conflict) = (Key::list(list)?, on_conflict(sql)?);
                self.uniques.push(Unique {
                    primary: kind == "primary",
                    keys,
                    on_conflict,
                    descending_on_column: false,
                });
            }
        }
        Ok(())
    }

    fn references(&mut self, columns: Vec<String>, sql: &mut Cursor) -> Result<()> {
        let parent = sql.name()?;
        let parent_columns = sql.optional_group().map(Cursor::names).transpose()?.unwrap_or_default();
        let (mut on_delete, mut on_update) = ("no action", "no action");
        // SQLite reads MATCH and ON INSERT, and ignores them.
        while let Some(clause) = sql.eat_any(&["on delete", "on update", "on insert", "match"]) {
            match clause {
                "on delete" => on_delete = sql.expect_any(&ACTIONS)?,
                "on update" => on_update = sql.expect_any(&ACTIONS)?,
                "on insert" => drop(sql.expect_any(&ACTIONS)?),
                _ => drop(sql.name()?),
            }
        }
        let key = ForeignKey {
            columns,
            parent,
            parent_columns,
            on_delete,
            on_update,
            deferrable: false,
            initially_deferred: false,
        };
        self.foreign_keys.push(key);
        Ok(())
    }

    /// It applies to the latest foreign key, wherever that was.
    fn deferral(&mut self, sql: &mut Cursor) -> bool {
        let Some(clause) = sql.eat_any(&["deferrable", "not deferrable"]) else { return false };
        let deferred =
            sql.eat_any(&["initially deferred", "initially immediate"]) == Some("initially deferred");
        if let Some(key) = self.foreign_keys.last_mut() {
            key.deferrable = clause == "deferrable";
            key.initially_deferred = key.deferrable && deferred;
        }
        true
    }
}

impl Column<'_> {
    /// A default that is just a name is that name as a string.
    pub fn default_text(&self) -> Option<String> {
        let keywords = ["null", "true", "false", "current_time", "current_date", "current_timestamp"];
        let default = self.default.filter(|default| !default.at_any(&keywords))?;
        default
            .tokens
            .first()
            .filter(|token| matches!(token.class, Class::Word | Class::Quoted))
            .map(|token| token.unquoted().into())
    }
}

/// The affinity of a declared type, by SQLite's rules, as a name that CAST takes.
pub fn affinity(declared_type: &str, strict: bool) -> &'static str {
    let declared = declared_type.to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["int"]) => "integer",
        () if has(&["char", "clob", "text"]) => "text",
        () if has(&["blob"]) || declared.is_empty() || (strict && declared == "any") => "blob",
        () if has(&["real", "floa", "doub"]) => "real",
        () => "numeric",
    }
}
