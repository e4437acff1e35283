//! SQLite's catalog, from the DDL that it keeps.

use std::collections::{BTreeMap, BTreeSet};

use super::Options;
use super::expression::statement;
use super::fields::Artifact;
use super::model::{Item, Schema, Table};
use super::types::Type;
use crate::base::{Dialect::Sqlite, Result};
use crate::engine::Database;
use crate::sql::create::{Create, Index, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::lexer::{self, Class};
use crate::sql::{literal, quote, sqlite_table};
use crate::store::{int, text};

pub fn read(db: &dyn Database, options: &Options) -> Result<Schema> {
    let attached: Vec<_> = db.rows("PRAGMA database_list", &[])?.iter().map(|row| text(&row[1])).collect();
    let mut all = Schema::default();
    for schema in options.choose(&attached, vec![options.default_schema(Sqlite).into()])? {
        let sql = format!(
            "SELECT type, name, tbl_name, sql, rootpage FROM {}.sqlite_master
             WHERE sql NOT NULL AND tbl_name NOT GLOB 'sqlite_*' AND tbl_name NOT GLOB '_canary_*' ORDER BY type <> 'table'",
            quote(Sqlite, &schema)
        );
        let rows = db.rows(&sql, &[])?;
        let mut shadows = BTreeSet::new();
        if rows.iter().any(|row| row[0] == "table".into() && int(&row[4]) == 0) {
            let sql = "SELECT name FROM pragma_table_list WHERE type = 'shadow' AND schema = $1";
            shadows.extend(db.rows(sql, &[schema.as_str().into()])?.iter().map(|row| text(&row[0])));
        }
        let mut reader =
            Reader { db, options, schema: &schema, tables: BTreeMap::new(), others: &mut all.others };
        for row in rows.iter().filter(|row| !shadows.contains(&text(&row[2]))) {
            reader.add(
                &text(&row[0]),
                &text(&row[1]).to_ascii_lowercase(),
                &text(&row[2]).to_ascii_lowercase(),
                &text(&row[3]),
            )?;
        }
        all.tables.extend(reader.finish());
    }
    Ok(all)
}

struct Reader<'a> {
    db: &'a dyn Database,
    options: &'a Options,
    schema: &'a str,
    tables: BTreeMap<String, Table>,
    others: &'a mut Vec<Item>,
}

impl Reader<'_> {
    fn key(&self, name: &str) -> String {
        self.options.key(Sqlite, self.schema, name)
    }

    /// What our grammar can't follow is still listed, and says so.
    fn add(&mut self, kind: &str, name: &str, table: &str, sql: &str) -> Result<()> {
        let (key, table) = (self.key(name), self.key(table));
        if kind == "table" {
            self.tables.insert(
                key.clone(),
                Table::new(Item::new(Artifact::Table, Sqlite, [("name", key.as_str().into())])),
            );
        }
        let parsed = lexer::tokens(Sqlite, sql).and_then(|tokens| {
            let (comments, code): (Vec<_>, Vec<_>) =
                tokens.into_iter().partition(|token| token.class == Class::Comment);
            if let Some(table) = self.tables.get_mut(&key).filter(|_| kind == "table") {
                comments.iter().for_each(|comment| table.annotate(comment.text));
            }
            self.define(&Create::parse(Cursor::new(Sqlite, sql, &code))?, name, &table)
        });
        let definition = match parsed {
            Err(error) if error.fatal => return Err(error),
            Err(error) => {
                let why = format!("its {kind} {name} was not understood ({}): {sql}", error.message);
                self.tables.entry(table.clone()).and_modify(|table| table.unparsed = Some(why));
                format!("unparsed({sql})")
            }
            Ok(definition) => definition,
        };
        self.others.extend(match kind {
            "view" => Some(Item::new(
                Artifact::View,
                Sqlite,
                [("name", key.into()), ("definition", definition.into())],
            )),
            "trigger" => Some(Item::new(
                Artifact::Trigger,
                Sqlite,
                [("name", name.into()), ("table", table.into()), ("definition", definition.into())],
            )),
            _ => None,
        });
        Ok(())
    }

    /// Adds to `table`, or returns the definition of a view or a trigger.
    fn define(&mut self, create: &Create, name: &str, table: &str) -> Result<String> {
        let (options, schema) = (self.options, self.schema);
        let scope = options.scope(Sqlite, None);
        match (create.kind, self.tables.get_mut(table)) {
            ("trigger", _) => {
                let Trigger { timing, events, columns, condition, action, .. } = Trigger::parse(create.body)?;
                let columns =
                    if columns.is_empty() { String::new() } else { format!(" of {}", columns.join(", ")) };
                let condition =
                    condition.map(|sql| format!(" when {}", scope.expression(sql))).unwrap_or_default();
                return Ok(format!(
                    "{timing} {}{columns}{condition} begin {}",
                    events.concat(),
                    statement(&scope, action)
                ));
            }
            ("index", Some(table)) => {
                let index = Index::parse(create.body)?;
                let mut item = table.index(Sqlite, options, Some(name), &index.keys, Some(&index));
                item.fields["unique"] = create.is("unique").into();
                table.parts.push(item);
            }
            ("table", Some(table)) if create.is("virtual") => {
                let mut module = create.body;
                module.expect("using")?;
                table.item.fields["virtual"] = module.normalized().into();
                // Without its module loaded, a virtual table's columns are known only by its arguments.
                let columns = self.db.rows(
                    &format!("PRAGMA {}.table_info({})", quote(Sqlite, schema), quote(Sqlite, name)),
                    &[],
                );
                let columns = columns.or_else(|error| {
                    if error.message.starts_with("no such module") { Ok(Vec::new()) } else { Err(error) }
                })?;
                let column = |(index, row): (usize, &Vec<_>)| {
                    column(index, &text(&row[1]).to_ascii_lowercase(), &Type::named(Sqlite, &text(&row[2])))
                };
                table.parts.extend(columns.iter().enumerate().map(column));
            }
            ("table", Some(table)) => {
                fill(table, &sqlite_table::Table::parse(create.body)?, options, schema)?
            }
            _ => return Ok(statement(&scope, create.body)),
        }
        Ok(String::new())
    }

    /// A foreign key that names no columns means its parent's primary key.
    fn finish(mut self) -> impl Iterator<Item = Table> + use<> {
        let keys: BTreeMap<_, _> = self
            .tables
            .iter()
            .map(|(name, table)| (name.clone(), table.item.get("primary_key").clone()))
            .collect();
        for part in self.tables.values_mut().flat_map(|table| &mut table.parts) {
            if let Some(key) = keys.get(part.text("references")).filter(|_| {
                part.artifact == Artifact::ForeignKey && part.list("referenced_columns").is_empty()
            }) {
                part.fields["referenced_columns"] = key.clone();
            }
        }
        self.tables.into_values()
    }
}

fn column(index: usize, name: &str, kind: &Type) -> Item {
    let (portable, native) = (kind.portable.as_str().into(), kind.native.as_str().into());
    Item::new(
        Artifact::Column,
        Sqlite,
        [
            ("name", name.into()),
            ("position", (index + 1).into()),
            ("type", portable),
            ("native_type", native),
        ],
    )
}

fn fill(table: &mut Table, ddl: &sqlite_table::Table, options: &Options, schema: &str) -> Result<()> {
    (table.item.fields["strict"], table.item.fields["without_rowid"]) =
        (ddl.strict.into(), ddl.without_rowid.into());
    let declared = |column: &sqlite_table::Column| {
        column
            .declared_type
            .tokens
            .iter()
            .map(|token| if token.text == "[]" { "[]".into() } else { token.unquoted() })
            .collect::<Vec<_>>()
            .join(" ")
    };
    table.types = ddl
        .columns
        .iter()
        .map(|column| (column.name.clone(), Type::named(Sqlite, &declared(column))))
        .collect();
    let primary: Vec<_> =
        ddl.primary_key().into_iter().flat_map(|key| &key.keys).filter_map(|key| key.column()).collect();
    let (scope, mut parts) = (options.scope(Sqlite, Some(table)), Vec::new());
    for (index, own) in ddl.columns.iter().enumerate() {
        let (kind, is_rowid) = (&table.types[&own.name], ddl.rowid() == Some(&own.name));
        let mut item = column(index, &own.name, kind);
        let default = own
            .default_text()
            .map(|text| literal(Sqlite, &text))
            .or(own.default.map(|sql| sql.text().into()))
            .unwrap_or("NULL".into());
        item.fields["default"] =
            scope.default(Cursor::new(Sqlite, &default, &lexer::code(Sqlite, &default)?), kind).into();
        // An ordinary primary key may hold NULL, by an old accident.
        let keyed = is_rowid || (primary.contains(&own.name) && (ddl.strict || ddl.without_rowid));
        (item.fields["nullable"], item.fields["on_null"]) =
            ((own.not_null.is_none() && !keyed).into(), own.not_null.unwrap_or("abort").into());
        item.fields["collation"] = own.collation.clone().filter(|name| name != "binary").into();
        item.fields["generated"] = own.generated.map(|(sql, _)| scope.expression(sql)).into();
        item.fields["stored"] = own.generated.is_some_and(|(_, stored)| stored).into();
        item.fields["identity"] =
            is_rowid.then_some(if ddl.autoincrement { "autoincrement" } else { "rowid" }).into();
        parts.push(item);
    }
    parts.extend(
        ddl.checks
            .iter()
            .map(|sql| Item::new(Artifact::Check, Sqlite, [("expression", scope.expression(*sql).into())])),
    );
    parts.extend(ddl.foreign_keys.iter().map(|key| {
        Item::new(
            Artifact::ForeignKey,
            Sqlite,
            [
                ("columns", key.columns.clone().into()),
                ("references", options.key(Sqlite, schema, &key.parent).into()),
                ("referenced_columns", key.parent_columns.clone().into()),
                ("on_delete", key.on_delete.into()),
                ("on_update", key.on_update.into()),
                ("deferrable", key.deferrable.into()),
                ("initially_deferred", key.initially_deferred.into()),
            ],
        )
    }));
    table.parts = parts;
    // Both engines make one index of constraints that repeat each other or the primary key.
    let mut seen = Vec::new();
    for unique in ddl.primary_key().into_iter().chain(ddl.uniques.iter().filter(|unique| !unique.primary)) {
        let mut index = table.index(Sqlite, options, None, &unique.keys, None);
        index.fields["on_conflict"] = unique.on_conflict.into();
        if !seen.contains(&index.fields) {
            seen.push(index.fields.clone());
            index.fields["primary"] = unique.primary.into();
            if unique.primary {
                table.set_primary_key(primary.clone(), index, Sqlite)
            } else {
                table.parts.push(index)
            }
        }
    }
    Ok(())
}
