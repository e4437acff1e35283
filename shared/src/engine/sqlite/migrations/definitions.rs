//! On SQLite: a definition is stored as it was written, so two are compared word by word.

use super::objects::{schemas, stored};
use crate::base::{Dialect, Result};
use crate::engine::migrations::{
    Definition, LastRead, Lookup, ObjectClass, SchemaObject, StoredDefinitions, not_understood, read_create,
    underivable,
};
use crate::engine::sqlite::Sqlite;
use crate::engine::sqlite::schema::MasterKind;
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::{
    CommonTableBody, CreateBody, FromItem, FromKind, Name, ObjectKind, Query, QueryBody, View,
};
use crate::sql::{Relation, Understood, words};

struct WantedWords {
    wanted: Words,
    is_match: LastRead<bool>,
}

#[derive(PartialEq)]
struct Words {
    kind: ObjectKind,
    is_unique: bool,
    body: String,
    /// The words of a view that keep their letter case in the names of its columns.
    cased: Vec<String>,
}

impl StoredDefinitions for Sqlite {
    fn wanted_definition(&self, create: &str) -> Result<Box<dyn Definition>> {
        let wanted = Words::of(create)?.map_err(|cause| underivable(&not_understood(&cause)))?;
        Ok(Box::new(WantedWords { wanted, is_match: LastRead::none() }))
    }

    fn is_one_object(
        &self,
        sandbox: &Sandbox,
        a: (&SchemaObject, Lookup),
        b: (&SchemaObject, Lookup),
    ) -> Result<bool> {
        let schema = schema_of(sandbox, a.0, a.1)?;
        Ok(schema.is_some() && schema == schema_of(sandbox, b.0, b.1)?)
    }

    fn taken_along(&self, sandbox: &Sandbox, dropped: &SchemaObject, _: bool) -> Result<Vec<SchemaObject>> {
        let mut triggers = Vec::new();
        for schema in schemas(sandbox.location, dropped, Lookup::AsUsed) {
            for entry in sandbox.master.about(sandbox.db, schema, &dropped.name.name)? {
                if entry.kind == MasterKind::Trigger && entry.table == dropped.name.name {
                    let name = Relation { schema: Some(schema.into()), name: entry.name.clone() };
                    triggers.push(SchemaObject::owned(ObjectClass::Trigger, name, dropped.name.clone()));
                }
            }
        }
        Ok(triggers)
    }
}

/// The first schema that has the object.
fn schema_of<'a>(sandbox: &'a Sandbox, object: &'a SchemaObject, lookup: Lookup) -> Result<Option<&'a str>> {
    for schema in schemas(sandbox.location, object, lookup) {
        let name = Relation { schema: Some(schema.into()), name: object.name.name.clone() };
        if !stored(sandbox, &SchemaObject { name, ..object.clone() }, lookup)?.is_empty() {
            return Ok(Some(schema));
        }
    }
    Ok(None)
}

impl Definition for WantedWords {
    fn is_stored(&self, sandbox: &Sandbox, _: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let Some(entry) = stored(sandbox, object, Lookup::AsCreated)?.into_iter().next() else {
            return Ok(false);
        };
        let Some(create) = entry.sql()? else { return Ok(false) };
        let compare = |create: &str| Ok(Words::of(create)?.is_ok_and(|stored| stored == self.wanted));
        Ok(*self.is_match.get_or_read(create, compare)?)
    }
}

impl Words {
    fn of(sql: &str) -> Result<Understood<Self>> {
        let create = match read_create(Dialect::Sqlite, sql)? {
            Ok(create) => create,
            Err(cause) => return Ok(Err(cause)),
        };
        let body = create.body_span.text(sql);
        let mut cased = Vec::new();
        match &create.body {
            Ok(CreateBody::View(view)) => {
                for name in given_names(view) {
                    cased.extend(words::unquoted(Dialect::Sqlite, name.span.text(sql))?);
                }
            }
            // Any of its words may be an alias.
            Err(_) if create.kind == ObjectKind::View => cased = words::unquoted(Dialect::Sqlite, body)?,
            _ => {}
        }
        let body = words::normalized(Dialect::Sqlite, body)?;
        Ok(Ok(Self { kind: create.kind, is_unique: create.modifiers.unique, body, cased }))
    }
}

/// A part of a view from which the name of a column can reach its result.
enum Part<'a> {
    Query(&'a Query),
    Body(&'a QueryBody),
    From(&'a FromItem),
}

/// The aliases and the lists of columns in a view, in its CTEs and in the subqueries that it reads from.
fn given_names(view: &View) -> Vec<&Name> {
    let mut names: Vec<_> = view.columns.iter().collect();
    let mut pending = vec![Part::Query(&view.query)];
    while let Some(part) = pending.pop() {
        match part {
            Part::Query(query) => {
                for table in query.with.iter().flat_map(|with| &with.tables) {
                    names.extend(&table.columns);
                    if let CommonTableBody::Query(query) = &table.body {
                        pending.push(Part::Query(query));
                    }
                }
                pending.push(Part::Body(&query.body));
            }
            Part::Body(QueryBody::Select(select)) => {
                names.extend(select.items.iter().filter_map(|item| item.alias.as_ref()));
                pending.extend(select.from.as_ref().map(Part::From));
            }
            Part::Body(QueryBody::SetOperation { operands, .. }) => {
                pending.extend(operands.first().map(Part::Body))
            }
            Part::Body(_) => {}
            Part::From(item) => match &item.kind {
                FromKind::Subquery(query) => pending.push(Part::Query(query)),
                FromKind::Join(join) => pending.extend([Part::From(&join.left), Part::From(&join.right)]),
                FromKind::Parenthesized(inner) => pending.push(Part::From(inner)),
                FromKind::Table { .. } | FromKind::Functions { .. } => {}
            },
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_same(first: &str, second: &str) -> bool {
        let words = |body| Words::of(&format!("CREATE VIEW v {body}")).unwrap().unwrap();
        words(first) == words(second)
    }

    #[test]
    fn spacing_quotes_and_the_case_of_other_words_do_not_count() {
        assert!(are_same(
            "AS SELECT CAST(a AS TEXT) AS x FROM t AS U",
            "as select cast([A] as text) as `x` from T as u"
        ));
    }

    #[test]
    fn the_case_of_whatever_names_a_column_counts() {
        for body in [
            "(X) AS SELECT a FROM t",
            "AS SELECT a X FROM t",
            "AS SELECT * FROM t, (SELECT 1 X UNION SELECT 2)",
            "AS WITH c(X) AS (SELECT 1) SELECT * FROM c",
            "AS SELECT a X FROM t SOMEHOW NEW",
        ] {
            assert!(are_same(body, body), "{body}");
            assert!(!are_same(body, &body.replace('X', "x")), "{body}");
        }
    }
}
