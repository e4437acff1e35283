//! Postgres's raw catalog as the model.

mod table;

use std::collections::BTreeMap;

use super::expression::{Canonicalizer, identifier, statement};
use super::fields::Artifact;
use super::model::{Item, Schema};
use super::types::Type;
use crate::base::{Dialect::Postgres, Result};
use crate::engine::postgres::schema::{
    Firing, PostgresCatalog, RelationKind, TriggerRow, TypeKind, TypeRow, View,
};
use crate::model::catalog_options::CatalogOptions;
use crate::sql::create::{Create, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::lexer::Token;

/// Makes an artifact of each row.
struct Builder<'a> {
    options: &'a CatalogOptions,
    canonicalizer: Canonicalizer<'a>,
}

pub fn schema(catalog: &PostgresCatalog, options: &CatalogOptions) -> Result<Schema> {
    let builder = Builder { options, canonicalizer: options.canonicalizer(Postgres) };
    let mut others = Vec::new();
    for view in &catalog.views {
        others.push(builder.view(view)?);
    }
    let views = catalog.views.iter().map(|view| &view.relation);
    let relations: BTreeMap<_, _> = catalog.tables.iter().chain(views).map(|row| (row.oid, row)).collect();
    for row in &catalog.triggers {
        let relation = relations[&row.relation_oid];
        others.push(builder.trigger(row, builder.key(&relation.schema, &relation.name))?);
    }
    for row in &catalog.types {
        others.push(builder.user_type(row)?);
    }
    Ok(Schema { tables: builder.tables(catalog)?, others })
}

impl Builder<'_> {
    fn key(&self, schema: &str, name: &str) -> String {
        self.options.key(Postgres, schema, name)
    }

    /// A type as the server printed it, without the default schema.
    fn type_named(&self, printed: &str) -> Type {
        let prefix = identifier(self.canonicalizer.default_schema) + ".";
        Type::named(Postgres, printed.strip_prefix(&prefix).unwrap_or(printed))
    }

    fn view(&self, View { relation, definition }: &View) -> Result<Item> {
        let mut settings = relation.options.clone().unwrap_or_default();
        settings.sort();
        let mut item = Item::new(Artifact::View, Postgres);
        item.set("name", self.key(&relation.schema, &relation.name));
        item.set(
            "definition",
            self.canonicalizer.parsed(definition.sql()?, |sql| Ok(view(&self.canonicalizer, sql)))?,
        );
        item.set("materialized", relation.kind == RelationKind::MaterializedView);
        item.set("options", settings);
        Ok(item)
    }

    fn trigger(&self, row: &TriggerRow, table: String) -> Result<Item> {
        let firing = match row.firing {
            Firing::Origin | Firing::Disabled => "origin",
            Firing::Replica => "replica",
            Firing::Always => "always",
        };
        let mut item = Item::new(Artifact::Trigger, Postgres);
        item.set("name", row.name.as_str());
        item.set("table", table);
        item.set(
            "definition",
            self.canonicalizer.parsed(row.definition.sql()?, |sql| trigger(&self.canonicalizer, sql))?,
        );
        item.set("enabled", row.firing != Firing::Disabled);
        item.set("firing", firing);
        Ok(item)
    }

    fn user_type(&self, row: &TypeRow) -> Result<Item> {
        let kind = match row.kind {
            TypeKind::Enum => "enum",
            TypeKind::Domain => "domain",
            TypeKind::Range => "range",
            TypeKind::Composite => "composite",
        };
        let mut item = Item::new(Artifact::Type, Postgres);
        item.set("name", self.key(&row.schema, &row.name));
        item.set("kind", kind);
        item.set("labels", row.labels.clone().unwrap_or_default());
        item.set("nullable", !row.is_not_null);
        item.set("collation", row.collation.as_deref());
        let Some(base) = &row.base else { return Ok(item) };

        // A domain's checks call what they test VALUE, as if it were a column.
        let base = self.type_named(base);
        let columns = BTreeMap::from([("value".to_owned(), base.clone())]);
        let canonicalizer = self.canonicalizer.with_columns(&columns);
        let mut checks = Vec::new();
        for check in row.checks.iter().flatten() {
            let not_valid = if check.is_validated { "" } else { " NOT VALID" };
            checks.push(canonicalizer.expression_text(check.expression.sql()?)? + not_valid);
        }
        checks.sort();
        item.set("checks", checks);
        if let Some(default) = &row.default {
            item.set("default", canonicalizer.default_text(default, &base)?);
        }
        item.set("base", base.native);
        Ok(item)
    }
}

fn trigger(scope: &Canonicalizer, sql: Cursor) -> Result<String> {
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
}

/// Before version 16, Postgres qualifies the columns of a view of one table. After it, it doesn't.
fn view(scope: &Canonicalizer, mut sql: Cursor) -> String {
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
