//! Postgres's catalog, from a handful of queries.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::Options;
use super::expression::{Scope, identifier, statement};
use super::fields::Artifact;
use super::model::{Item, Schema, Table};
use super::types::Type;
use crate::base::{Dialect::Postgres, Error, Result, Value};
use crate::engine::Database;
use crate::sql::create::{Create, Index, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::lexer::{self, Token};
use crate::store::{flag, int, text};

macro_rules! query {
    ($name:literal) => {
        include_str!(concat!("../../../sql/postgres/catalog/", $name, ".sql"))
    };
}

fn list<T: DeserializeOwned>(value: &Value) -> Vec<T> {
    value.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// Parses what the server printed. It prints from the catalog as it is now, and NULL for what is gone.
fn parsed<T>(printed: &Value, read: impl FnOnce(Cursor) -> Result<T>) -> Result<T> {
    let sql = printed.as_str().ok_or_else(Error::schema_moved)?;
    read(Cursor::new(Postgres, sql, &lexer::code(Postgres, sql)?))
}

pub fn read(db: &dyn Database, options: &Options) -> Result<Schema> {
    db.execute(query!("settings"), &[])?;
    let namespaces = db.rows(query!("schemas"), &[])?;
    let names = |ours: bool| {
        namespaces.iter().filter(|row| !ours || flag(&row[1])).map(|row| text(&row[0])).collect::<Vec<_>>()
    };
    let schemas = [Value::json(&options.choose(&names(false), names(true))?)];
    let (mut tables, mut others, mut keys) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
    let scope = options.scope(Postgres, None);
    for row in db.rows(query!("relations"), &schemas)? {
        let key = options.key(Postgres, &text(&row[1]), &text(&row[2]));
        // What is left out isn't printed either, so its lock is no obstacle.
        if options.excludes(&key) {
            continue;
        }
        if let kind @ ("v" | "m") = &*text(&row[3]) {
            let definition = parsed(&db.rows("SELECT pg_get_viewdef($1::oid)", &row[..1])?[0][0], |sql| {
                Ok(view(&scope, sql))
            })?;
            let mut settings: Vec<String> = list(&row[11]);
            settings.sort();
            let fields = [
                ("name", key.as_str().into()),
                ("definition", definition.into()),
                ("materialized", (kind == "m").into()),
                ("options", settings.into()),
            ];
            others.push(Item::new(Artifact::View, Postgres, fields));
        } else {
            tables.insert(int(&row[0]), table(options, &key, &row)?);
        }
        keys.insert(int(&row[0]), key);
    }
    let oids = |oids: Vec<&i64>| {
        [Value::from(format!("{{{}}}", oids.iter().map(|oid| oid.to_string()).collect::<Vec<_>>().join(",")))]
    };
    let of_tables = oids(tables.keys().collect());
    for rows in db.rows(query!("columns"), &of_tables)?.chunk_by(|a, b| a[0] == b[0]) {
        tables.get_mut(&int(&rows[0][0])).map_or(Ok(()), |table| columns(options, table, rows))?;
    }
    for (sql, add) in [
        (query!("indexes"), index as fn(&Options, &mut Table, &[Value]) -> Result<()>),
        (query!("constraints"), constraint),
    ] {
        for row in db.rows(sql, &of_tables)? {
            tables.get_mut(&int(&row[0])).map_or(Ok(()), |table| add(options, table, &row))?;
        }
    }
    for row in db.rows(query!("triggers"), &oids(keys.keys().collect()))? {
        others.push(trigger(&scope, &keys[&int(&row[0])], &row)?);
    }
    for row in db.rows(query!("types"), &schemas)? {
        others.push(user_type(options, &row)?);
    }
    Ok(Schema { tables: tables.into_values().collect(), others })
}

fn table(options: &Options, key: &str, row: &[Value]) -> Result<Table> {
    let canonical = |value: &Value| {
        (!value.is_null())
            .then(|| parsed(value, |sql| Ok(statement(&options.scope(Postgres, None), sql))))
            .transpose()
    };
    let parents = list::<(String, String)>(&row[8])
        .iter()
        .map(|(schema, name)| options.key(Postgres, schema, name))
        .collect();
    let mut table = Table::new(Item::new(
        Artifact::Table,
        Postgres,
        [
            ("name", key.into()),
            ("unlogged", flag(&row[4]).into()),
            ("row_security", flag(&row[5]).into()),
            ("partition_by", canonical(&row[6])?.into()),
            ("partition_bound", canonical(&row[7])?.into()),
            ("parents", parents),
            ("foreign_server", row[9].as_str().into()),
        ],
    ));
    table.annotate(&text(&row[10]));
    Ok(table)
}

fn type_named(options: &Options, printed: &Value) -> Type {
    let (printed, prefix) = (text(printed), identifier(options.default_schema(Postgres)) + ".");
    Type::named(Postgres, printed.strip_prefix(&prefix).unwrap_or(&printed))
}

fn columns(options: &Options, table: &mut Table, rows: &[Vec<Value>]) -> Result<()> {
    let column_type = |row: &Vec<Value>| {
        let own = type_named(options, &row[2]);
        let under = if row[3].is_null() { own.clone() } else { type_named(options, &row[3]) };
        Type {
            native: own.native,
            portable: if flag(&row[4]) { "text".into() } else { under.portable },
            base: under.base,
        }
    };
    table.types = rows.iter().map(|row| (text(&row[1]), column_type(row))).collect();
    let (scope, mut parts) = (options.scope(Postgres, Some(table)), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        let (kind, generated, serial) =
            (&table.types[&text(&row[1])], text(&row[8]), !row[11].is_null() && row[7] == row[11]);
        let has_default = flag(&row[6]) && generated.is_empty() && !serial;
        let identity = [("a", "always"), ("d", "by default")]
            .into_iter()
            .find(|(code, _)| row[9] == (*code).into())
            .map(|(_, name)| name);
        parts.push(Item::new(
            Artifact::Column,
            Postgres,
            [
                ("name", text(&row[1]).into()),
                ("position", (index + 1).into()),
                ("type", kind.portable.as_str().into()),
                ("native_type", kind.native.as_str().into()),
                ("nullable", (!flag(&row[5])).into()),
                (
                    "default",
                    has_default
                        .then(|| parsed(&row[7], |sql| Ok(scope.default(sql, kind))))
                        .transpose()?
                        .flatten()
                        .into(),
                ),
                ("collation", row[10].as_str().into()),
                (
                    "generated",
                    (!generated.is_empty())
                        .then(|| parsed(&row[7], |sql| Ok(scope.expression(sql))))
                        .transpose()?
                        .into(),
                ),
                ("stored", (generated == "s").into()),
                ("identity", identity.or(serial.then_some("serial")).into()),
            ],
        ));
    }
    table.parts = parts;
    Ok(())
}

fn index(options: &Options, table: &mut Table, row: &[Value]) -> Result<()> {
    parsed(&row[1], |sql| {
        let Ok((create, index)) =
            Create::parse(sql).and_then(|create| Index::parse(create.body).map(|index| (create, index)))
        else {
            table.unparsed = Some(format!("an index was not understood: {}", sql.text()));
            return Ok(());
        };
        let name = create.name.as_ref().filter(|_| !flag(&row[4])).map(|name| name.name.as_str());
        let mut item = table.index(Postgres, options, name, &index.keys, Some(&index));
        item.fields["unique"] = create.is("unique").into();
        for (field, column) in [("valid", 2), ("primary", 3), ("deferrable", 5), ("initially_deferred", 6)] {
            item.fields[field] = flag(&row[column]).into();
        }
        item.fields["exclusion"] = list::<String>(&row[7]).into();
        if flag(&row[3]) {
            table.set_primary_key(index.keys.iter().filter_map(|key| key.column()).collect(), item, Postgres);
        } else {
            table.parts.push(item);
        }
        Ok(())
    })
}

fn constraint(options: &Options, table: &mut Table, row: &[Value]) -> Result<()> {
    let validated = ("validated", flag(&row[2]).into());
    if row[1] == "c".into() {
        let expression = parsed(&row[4], |sql| Ok(options.scope(Postgres, Some(table)).expression(sql)))?;
        table.parts.push(Item::new(
            Artifact::Check,
            Postgres,
            [("expression", expression.into()), validated, ("inherited", flag(&row[3]).into())],
        ));
        return Ok(());
    }
    let action = |code: &Value| match &*text(code) {
        "r" => "restrict",
        "c" => "cascade",
        "n" => "set null",
        "d" => "set default",
        _ => "no action",
    };
    // From Postgres 15, SET NULL can name its columns.
    let columns_set = |mut sql: Cursor| {
        sql.until(&["on delete"]);
        sql.take(4);
        Ok(sql.optional_group().map(|columns| format!(" ({})", columns.text())).unwrap_or_default())
    };
    let on_delete = action(&row[10]).to_owned()
        + &if row[14].is_null() { String::new() } else { parsed(&row[14], columns_set)? };
    table.parts.push(Item::new(
        Artifact::ForeignKey,
        Postgres,
        [
            ("columns", list::<String>(&row[5]).into()),
            ("references", options.key(Postgres, &text(&row[6]), &text(&row[7])).into()),
            ("referenced_columns", list::<String>(&row[8]).into()),
            ("match", if row[9] == "f".into() { "full" } else { "simple" }.into()),
            ("on_delete", on_delete.into()),
            ("on_update", action(&row[11]).into()),
            ("deferrable", flag(&row[12]).into()),
            ("initially_deferred", flag(&row[13]).into()),
            ("enabled", flag(&row[15]).into()),
            validated,
        ],
    ));
    Ok(())
}

fn trigger(scope: &Scope, table: &str, row: &[Value]) -> Result<Item> {
    let definition = parsed(&row[3], |sql| {
        let create = Create::parse(sql)?;
        let Trigger { timing, events, columns, extras, each_row, condition, action, .. } =
            Trigger::parse(create.body)?;
        let words = [
            format!(
                "{}{timing} {}",
                if create.is("constraint") { "constraint " } else { "" },
                events.join(" or ")
            ),
            if columns.is_empty() { String::new() } else { format!("of {}", columns.join(", ")) },
            statement(scope, extras),
            format!("for each {}", if each_row { "row" } else { "statement" }),
            condition.map(|sql| format!("when {}", scope.expression(sql))).unwrap_or_default(),
            format!("execute {}", statement(scope, action)),
        ];
        Ok(words.into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join(" "))
    })?;
    let firing = [("R", "replica"), ("A", "always")]
        .into_iter()
        .find(|(code, _)| row[2] == (*code).into())
        .map_or("origin", |(_, name)| name);
    let (name, enabled) = (("name", text(&row[1]).into()), ("enabled", (row[2] != "D".into()).into()));
    Ok(Item::new(
        Artifact::Trigger,
        Postgres,
        [
            name,
            ("table", table.into()),
            ("definition", definition.into()),
            enabled,
            ("firing", firing.into()),
        ],
    ))
}

/// Before version 16, Postgres qualifies the columns of a view of one table. After it, it doesn't.
fn view(scope: &Scope, mut sql: Cursor) -> String {
    let sql = sql.until(&[";"]);
    let mut ahead = sql;
    ahead.until(&["from"]);
    let from = ahead
        .clause("from", &["where", "group by", "having", "window", "order by", "limit", "offset", "for"]);
    let is_single = |from: &Cursor| {
        !from.has_outside_brackets(&[","]) && !sql.has_outside_brackets(&["union", "except", "intersect"])
    };
    let alias = from.filter(is_single).and_then(|from| from.tokens.last()?.name(Postgres));
    let (mut kept, mut rest): (Vec<Token>, _) = (Vec::new(), sql);
    while let Some(token) = rest.tokens.first() {
        if alias.is_some()
            && token.name(Postgres) == alias
            && !kept.last().is_some_and(|last| last.is("from"))
            && rest.tokens.get(1).is_some_and(|next| next.is("."))
        {
            rest.take(2);
        } else {
            kept.extend(
                if rest.at_any(&["( select", "( with"]) { rest.take_unit() } else { rest.take(1) }.tokens,
            );
        }
    }
    statement(scope, sql.with_tokens(&kept))
}

fn user_type(options: &Options, row: &[Value]) -> Result<Item> {
    let base = (!row[4].is_null()).then(|| type_named(options, &row[4]));
    let types = base.iter().map(|base| ("value".to_owned(), base.clone())).collect();
    let scope = Scope { columns: Some(&types), ..options.scope(Postgres, None) };
    let check = |(sql, valid): (String, bool)| {
        parsed(&sql.into(), |sql| Ok(scope.expression(sql) + if valid { "" } else { " NOT VALID" }))
    };
    let mut checks = list(&row[8]).into_iter().map(check).collect::<Result<Vec<_>>>()?;
    checks.sort();
    let default = base
        .as_ref()
        .filter(|_| !row[6].is_null())
        .map(|base| parsed(&row[6], |sql| Ok(scope.default(sql, base))))
        .transpose()?;
    let kind = [("e", "enum"), ("d", "domain"), ("r", "range")]
        .into_iter()
        .find(|(code, _)| row[2] == (*code).into())
        .map_or("composite", |(_, name)| name);
    Ok(Item::new(
        Artifact::Type,
        Postgres,
        [
            ("name", options.key(Postgres, &text(&row[0]), &text(&row[1])).into()),
            ("kind", kind.into()),
            ("labels", list::<String>(&row[3]).into()),
            ("base", base.map(|base| base.native).into()),
            ("nullable", (!flag(&row[5])).into()),
            ("default", default.flatten().into()),
            ("collation", row[7].as_str().into()),
            ("checks", checks.into()),
        ],
    ))
}
