//! The grammar of INSERT, UPDATE and DELETE on both engines, down to their expressions.

use crate::base::{Dialect, Result};
use crate::engine::migrations::underivable;
use crate::sql::Relation;
use crate::sql::create::Key;
use crate::sql::cursor::Cursor;

pub struct Write<'a> {
    pub with: Cursor<'a>,
    pub table: Relation,
    only: bool,
    /// The name that the target goes by, quoted.
    pub alias: String,
    pub or: Or,
    pub change: Change<'a>,
}

/// SQLite's `OR IGNORE` and `OR REPLACE`.
#[derive(Clone, Copy, PartialEq)]
pub enum Or {
    Fail,
    Ignore,
    Replace,
}

pub enum Change<'a> {
    Insert { columns: Option<Vec<String>>, source: Cursor<'a>, upserts: Vec<Upsert<'a>> },
    Update { set: Vec<Assignment<'a>>, joined: Option<Cursor<'a>>, filter: Option<Cursor<'a>> },
    Delete { joined: Option<Cursor<'a>>, filter: Option<Cursor<'a>> },
}

pub struct Assignment<'a> {
    pub column: String,
    pub value: Cursor<'a>,
    /// Which column of the subquery `value`, and how many it has.
    pub of_row: Option<(usize, usize)>,
}

pub struct Upsert<'a> {
    pub conflict: Conflict<'a>,
    /// Empty for DO NOTHING.
    pub set: Vec<Assignment<'a>>,
    pub filter: Option<Cursor<'a>>,
}

pub enum Conflict<'a> {
    Any,
    Keys(Vec<Key<'a>>, Option<Cursor<'a>>),
    Constraint(String),
}

const TAIL: [&str; 3] = ["returning", "order by", "limit"];
const AFTER_SOURCE: [&str; 4] = ["on conflict (", "on conflict do", "on conflict on", "returning"];

impl<'a> Write<'a> {
    pub fn parse(mut sql: Cursor<'a>) -> Result<Self> {
        let with = sql.with_clause()?;
        if with.tokens.windows(2).any(|two| {
            two[0].is("(") && ["insert", "update", "delete", "merge"].iter().any(|verb| two[1].is(verb))
        }) {
            return Err(underivable("its WITH clause writes"));
        }
        let verb = sql.expect_any(&["insert", "replace", "update", "delete"])?;
        let or = match sql.eat_any(&["or ignore", "or replace", "or abort", "or fail", "or rollback"]) {
            Some("or ignore") => Or::Ignore,
            Some("or replace") => Or::Replace,
            _ if verb == "replace" => Or::Replace,
            _ => Or::Fail,
        };
        sql.eat_any(&["into", "from"]);
        let only = sql.dialect == Dialect::Postgres && sql.eat("only");
        let table = sql.relation()?;
        let follows = ["set", "where", "using", "returning", "indexed", "not", "order", "limit"];
        let bare_alias = matches!(verb, "update" | "delete") && !sql.is_empty() && !sql.at_any(&follows);
        let alias = if sql.eat("as") || bare_alias { sql.name()? } else { table.name.clone() };
        if sql.eat("indexed by") {
            sql.name()?;
        }
        sql.eat("not indexed");
        let change = match verb {
            "update" => {
                sql.expect("set")?;
                let set = assignments(sql.until(&[&["from", "where"][..], &TAIL].concat()))?;
                Change::Update {
                    set,
                    joined: sql.clause("from", &[&["where"][..], &TAIL].concat()),
                    filter: sql.clause("where", &TAIL),
                }
            }
            "delete" => Change::Delete {
                joined: sql.clause("using", &["where", "returning"]),
                filter: sql.clause("where", &TAIL),
            },
            _ => insert(&mut sql)?,
        };
        sql.clause("returning", &TAIL);
        if sql.at_any(&TAIL) {
            return Err(underivable("it has a LIMIT"));
        }
        sql.end()?;
        let alias = crate::sql::quote(sql.dialect, &alias);
        Ok(Self { with, table, only, alias, or, change })
    }

    /// The target as a FROM clause would have it.
    pub fn from(&self) -> String {
        let only = if self.only { "ONLY " } else { "" };
        format!("{only}{} AS {}", self.table.sql(self.with.dialect), self.alias)
    }

    /// Whether the WITH clause has the target's name. That never hides it from the statement, but would from a query.
    pub fn is_shadowed(&self) -> bool {
        self.with.items().into_iter().any(|mut query| {
            query.eat_any(&["with recursive", "with"]);
            query.name().is_ok_and(|name| name == self.table.name)
        })
    }
}

fn is_query(sql: Cursor) -> bool {
    sql.at_any(&["select", "with", "values (", "table", "("])
}

fn insert<'a>(sql: &mut Cursor<'a>) -> Result<Change<'a>> {
    let has_list = { *sql }.optional_group().is_some_and(|inside| !is_query(inside));
    let columns = has_list.then(|| sql.group()?.names()).transpose()?;
    if sql.eat("overriding user value") {
        return Err(underivable("it discards the values that it gives"));
    }
    sql.eat("overriding system value");
    let (source, mut upserts) = (sql.until(&AFTER_SOURCE), Vec::new());
    while sql.eat("on conflict") {
        let conflict = match sql.optional_group() {
            Some(keys) => Conflict::Keys(Key::list(keys)?, sql.clause("where", &["do"])),
            None if sql.eat("on constraint") => Conflict::Constraint(sql.name()?),
            None => Conflict::Any,
        };
        let updates = sql.expect_any(&["do nothing", "do update set"])? != "do nothing";
        let set = if updates {
            assignments(sql.until(&[&["where"][..], &AFTER_SOURCE].concat()))?
        } else {
            Vec::new()
        };
        upserts.push(Upsert { conflict, set, filter: sql.clause("where", &AFTER_SOURCE) });
    }
    Ok(Change::Insert { columns, source, upserts })
}

fn assignments(list: Cursor<'_>) -> Result<Vec<Assignment<'_>>> {
    let mut all = Vec::new();
    for mut item in list.items() {
        let several = item.optional_group().map(Cursor::names).transpose()?;
        let columns = several.clone().map_or_else(|| item.name().map(|name| vec![name]), Ok)?;
        item.expect("=")?;
        item.eat("=");
        item.eat("row");
        let (count, inside) = (columns.len(), { item }.optional_group().filter(|_| columns.len() > 1));
        let values = inside.filter(|inside| !inside.at_any(&["select", "with", "values"])).map(Cursor::items);
        for (index, column) in columns.into_iter().enumerate() {
            all.push(match &values {
                Some(values) => Assignment {
                    column,
                    value: *values.get(index).ok_or_else(|| item.unexpected("more values"))?,
                    of_row: None,
                },
                None => Assignment { column, value: item, of_row: (count > 1).then_some((index, count)) },
            });
        }
    }
    Ok(all)
}
