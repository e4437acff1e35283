//! The grammar of DDL and pragmas, as far as it takes to tell what a statement is meant to do.

use super::action::Action;
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::migrations::{ObjectClass as Class, SchemaObject as Object};
use crate::sql::create::{Create, Index, KINDS, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::{Relation, lexer};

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
const SCRIPT_PRAGMAS: [&str; 4] =
    ["defer_foreign_keys", "ignore_check_constraints", "legacy_alter_table", "recursive_triggers"];

/// The statement as one command, or as one for each action of an ALTER TABLE.
pub fn classify(dialect: Dialect, text: &str) -> Result<Vec<(String, Action)>> {
    let tokens = lexer::code(dialect, text)?;
    let sql = Cursor::new(dialect, text, &tokens);
    if sql.at_any(&[
        "rollback",
        "abort",
        "savepoint",
        "release",
        "prepare transaction",
        "attach",
        "detach",
        "reset",
    ]) || (sql.at("set") && !sql.at("set constraints") && !is_harmless_setting(sql))
    {
        return Err(Error::new(
            Kind::Unsupported,
            "it would change the transaction or the session that the script runs in",
        )
        .hint("Run it before the call, or leave it out."));
    }
    refuse_run_on(sql)?;
    let single = |action| vec![(text.to_owned(), action)];
    let parsed = match () {
        () if sql.at("alter table") => alter_table(sql),
        () if sql.at("alter type") => alter_type(sql).map(single),
        () if sql.at("create") => create(sql).map(single),
        () if sql.at("drop") => drop_objects(sql).map(single),
        () if sql.at("pragma") => pragma(sql).map(single),
        () if sql.at_any(&["insert", "replace", "update", "delete", "with"]) => Ok(single(Action::Rows)),
        () if sql.at("set") && is_harmless_setting(sql) => Ok(single(Action::Ignored)),
        () if sql.at("vacuum") => Ok(single(Action::Outside("VACUUM"))),
        () => Ok(single(Action::Opaque(format!(
            "canary can't tell what this {} statement changes",
            tokens[0].text.to_uppercase()
        )))),
    };
    Ok(parsed.unwrap_or_else(|error| {
        single(Action::Opaque(match error.kind {
            Kind::BadSql => "canary can't tell what this form of the statement changes".into(),
            _ => error.message,
        }))
    }))
}

/// A statement that is found done never reaches the engine's parser, so one that has swallowed the
/// next for want of a semicolon would hide it.
fn refuse_run_on(mut sql: Cursor) -> Result<()> {
    const STARTS: [&str; 11] = [
        "create",
        "alter table",
        "alter type",
        "drop table",
        "drop index",
        "drop view",
        "drop trigger",
        "insert into",
        "insert or",
        "delete from",
        "pragma",
    ];
    let has_body =
        Create::parse(sql).map_or(sql.at("create"), |create| matches!(create.kind, "trigger" | "schema"));
    if has_body || !sql.at_any(&["create", "alter table", "alter type", "pragma", "set"]) {
        return Ok(());
    }
    sql.take(2);
    let updates = sql.tokens.windows(3).any(|three| three[0].is("update") && three[2].is("set"));
    if updates || sql.has_outside_brackets(&STARTS) {
        return Err(Error::new(Kind::BadSql, "it runs on into another statement")
            .hint("Put a semicolon between them."));
    }
    Ok(())
}

fn is_harmless_setting(mut sql: Cursor) -> bool {
    sql.eat_any(&["set local", "set session", "set"]);
    sql.at_any(&[
        "lock_timeout",
        "statement_timeout",
        "idle_in_transaction_session_timeout",
        "client_min_messages",
    ])
}

fn create(sql: Cursor) -> Result<Action> {
    let create = Create::parse(sql)?;
    let mut name = create.name.clone().ok_or_else(|| Error::input("the index has no name"))?;
    if create.is("temp") {
        name.schema = Some(sql.dialect.pick("temp", "pg_temp").into());
    }
    let object = match create.kind {
        "index" => {
            let Index { table, only, .. } = Index::parse(create.body)?;
            Object::owned(Class::Index { must_be_valid: !only }, name, table)
        }
        "trigger" => Object::owned(Class::Trigger, name, Trigger::parse(create.body)?.table),
        kind => Object::named(class_of(kind), name),
    };
    Ok(Action::Create { object, replace: create.replace, concurrently: create.concurrently })
}

fn drop_objects(mut sql: Cursor) -> Result<Action> {
    sql.expect("drop")?;
    let kind = sql.expect_any(&KINDS)?;
    let concurrently = sql.eat("concurrently");
    sql.eat("if exists");
    let again = format!("DROP {kind} IF EXISTS {}", sql.text());
    let mut objects = Vec::new();
    while objects.is_empty() || sql.eat(",") {
        let name = sql.relation()?;
        objects.push(Object {
            owner: sql.eat("on").then(|| sql.relation()).transpose()?,
            ..Object::named(class_of(kind), name)
        });
    }
    sql.eat_any(&["cascade", "restrict"]);
    sql.end().map(|()| Action::Drop { objects, tolerant_sql: again, concurrently })
}

fn alter_table(mut sql: Cursor) -> Result<Vec<(String, Action)>> {
    let mut head = sql;
    sql.expect("alter table")?;
    let optional = sql.eat("if exists");
    let only = sql.eat("only");
    let table = sql.relation()?;
    let head = head.take(head.tokens.len() - sql.tokens.len()).text();
    let command = |item: Cursor| {
        let text = format!("{head} {}", item.text());
        alteration(item, &table, optional, only, &text).map(|action| (text, action))
    };
    if sql.is_empty() {
        return Err(sql.unexpected("an action"));
    }
    sql.items().into_iter().map(command).collect()
}

fn alteration(mut sql: Cursor, table: &Relation, optional: bool, only: bool, text: &str) -> Result<Action> {
    let part = |class, name| Object {
        is_optional: optional,
        ..Object::owned(class, Relation { schema: None, name }, table.clone())
    };
    let add = |object| Action::Create { object, replace: false, concurrently: false };
    let remove =
        |object| Action::Drop { objects: vec![object], tolerant_sql: text.into(), concurrently: false };
    let constraint = |foreign| Class::Constraint { is_foreign_key: foreign };
    let forms = [
        "add constraint",
        "add primary key",
        "add",
        "drop constraint",
        "drop",
        "rename to",
        "rename constraint",
        "rename",
        "validate constraint",
        "alter",
    ];
    let form = sql.expect_any(&forms)?;
    let explicit_column = matches!(form, "add" | "drop" | "rename" | "alter") && sql.eat("column");
    sql.eat_any(&["if exists", "if not exists"]);
    if form == "add" && !explicit_column && sql.at_any(&["check", "unique", "foreign", "exclude"]) {
        return Err(Error::input("the constraint has no name"));
    }
    let name = if form == "add primary key" { String::new() } else { sql.name()? };
    Ok(match form {
        "add constraint" => add(part(constraint(sql.at("foreign")), name)),
        "add primary key" => add(part(Class::PrimaryKey, name)),
        "add" => add(part(Class::Column, name)),
        "drop constraint" => remove(part(constraint(false), name)),
        "drop" => remove(part(Class::Column, name)),
        "validate constraint" => add(part(Class::Validation, name)),
        "rename to" => {
            let named = |relation| Object { is_optional: optional, ..Object::named(Class::Table, relation) };
            Action::Rename { from: named(table.clone()), to: named(Relation { name, ..table.clone() }) }
        }
        "alter" if sql.expect_any(&["set not null", "drop not null"])? == "set not null" => {
            add(part(Class::NotNull { only }, name))
        }
        "alter" => remove(part(Class::NotNull { only }, name)),
        _ => {
            let class = if form == "rename" { Class::Column } else { constraint(false) };
            sql.expect("to")?;
            Action::Rename { from: part(class, name), to: part(class, sql.name()?) }
        }
    })
}

fn alter_type(mut sql: Cursor) -> Result<Action> {
    sql.expect("alter type")?;
    let enumeration = sql.relation()?;
    sql.expect("add value")?;
    sql.eat("if not exists");
    let label = sql
        .tokens
        .first()
        .filter(|token| token.text.starts_with('\''))
        .ok_or_else(|| sql.unexpected("a plain string"))?;
    let object =
        Object::owned(Class::Label, Relation { schema: None, name: label.unquoted().into() }, enumeration);
    Ok(Action::Create { object, replace: false, concurrently: false })
}

fn pragma(mut sql: Cursor) -> Result<Action> {
    sql.expect("pragma")?;
    let Relation { schema, name } = sql.relation()?;
    sql.eat("=");
    let value = sql
        .optional_group()
        .unwrap_or(sql)
        .tokens
        .iter()
        .map(|token| token.unquoted().to_lowercase())
        .collect::<String>();
    let schema = schema.unwrap_or("main".into());
    Ok(match name.as_str() {
        name if CONNECTION_PRAGMAS.contains(&name) => Action::Ignored,
        "user_version" | "journal_mode" | "foreign_keys" if value.is_empty() => Action::Ignored,
        "user_version" => Action::UserVersion {
            schema,
            version: value.parse::<i32>().map_err(|_| sql.unexpected("a 32-bit integer"))?.into(),
        },
        "journal_mode" => Action::JournalMode { schema, mode: value },
        "foreign_keys" => Action::ForeignKeys(
            ["on", "yes", "true"].contains(&value.as_str()) || value.parse::<u8>().is_ok_and(|n| n > 0),
        ),
        known if SCRIPT_PRAGMAS.contains(&known) => Action::WhileApplying(name),
        _ => Action::Opaque(format!("canary can't tell what PRAGMA {name} changes")),
    })
}

fn class_of(kind: &str) -> Class {
    match kind {
        "view" => Class::View,
        "materialized view" => Class::MaterializedView,
        "sequence" => Class::Sequence,
        "index" => Class::Index { must_be_valid: false },
        "trigger" => Class::Trigger,
        "schema" => Class::Schema,
        "type" => Class::Type,
        "extension" => Class::Extension,
        _ => Class::Table,
    }
}
