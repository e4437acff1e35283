//! On Postgres: a definition is compared in its clauses, and the server says whether its names and
//! expressions mean the same.

use serde::Deserialize;

use super::objects::select_object;
use crate::base::{Dialect, Error, Result};
use crate::engine::migrations::{
    Definition, Lookup, ObjectClass, SchemaObject, StoredDefinitions, underivable,
};
use crate::engine::postgres::Postgres;
use crate::engine::{Backend, Sandbox, SqlOrigin};
use crate::sql::create::{Create, Index, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::{lexer, literal};

struct Parts {
    clauses: Clauses,
    /// A query of its names and expressions.
    query: String,
}

#[derive(PartialEq)]
enum Clauses {
    View,
    Index(IndexClauses),
    Trigger(TriggerClauses),
}

#[derive(PartialEq)]
struct IndexClauses {
    is_unique: bool,
    method: String,
    keys: Vec<KeyClauses>,
    include: Vec<String>,
    are_nulls_equal: bool,
    storage: Vec<String>,
}

#[derive(PartialEq)]
struct KeyClauses {
    collation: Option<String>,
    operator_class: String,
    is_descending: bool,
    nulls_first: Option<bool>,
}

#[derive(PartialEq)]
struct TriggerClauses {
    is_constraint: bool,
    timing: &'static str,
    events: Vec<&'static str>,
    columns: Vec<String>,
    is_for_each_row: bool,
    arguments: Vec<String>,
    extras: String,
}

#[derive(Deserialize)]
struct Stored {
    /// A CREATE statement, or a view's query. `None` if the object is of another kind.
    definition: Option<String>,
    /// Something that the definition doesn't show is not as a CREATE would leave it.
    is_altered: bool,
}

impl StoredDefinitions for Postgres {
    fn wanted_definition(&self, create: &str) -> Result<Box<dyn Definition>> {
        Ok(Box::new(Parts::of(create)?))
    }
}

impl Definition for Parts {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let Backend::Postgres(server) = sandbox.db.backend() else {
            return Err(Error::internal("this is no Postgres connection"));
        };
        let Some(stored) = Self::stored(sandbox, origin, object)? else { return Ok(false) };
        if self.clauses != stored.clauses {
            return Ok(false);
        }
        // What Postgres prints can print differently when it is read again. The stored text has been
        // through that once already, so ours goes through it once more.
        let printed = server.deparse(origin, &self.query)?;
        Ok(server.deparse(origin, &printed)? == server.deparse(origin, &stored.query)?)
    }
}

impl Parts {
    /// `None` if the object is absent, or has been altered since it was made.
    fn stored(sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<Option<Self>> {
        let columns = match object.class {
            ObjectClass::View => {
                "pg_catalog.pg_get_viewdef(oid) AS definition, reloptions IS NOT NULL OR relkind <> 'v' AS is_altered"
            }
            ObjectClass::Trigger => {
                "pg_catalog.pg_get_triggerdef(oid) AS definition, tgenabled <> 'O' AS is_altered"
            }
            _ => "pg_catalog.pg_get_indexdef(oid) AS definition, false AS is_altered",
        };
        let sql = select_object(columns, object, Lookup::AsCreated);
        let stored = sandbox.db.query_by::<Stored>(origin, &sql, &[])?.pop();
        let Some(Stored { definition: Some(definition), is_altered: false }) = stored else {
            return Ok(None);
        };
        if object.class == ObjectClass::View {
            return Ok(Some(Self { clauses: Clauses::View, query: definition }));
        }
        Self::of(&definition).map(Some)
    }

    fn of(create: &str) -> Result<Self> {
        let tokens = lexer::code(Dialect::Postgres, create)?;
        let create = Create::parse(Cursor::new(Dialect::Postgres, create, &tokens))?;
        let mut body = create.body;
        match create.kind {
            "index" => Ok(Self::of_index(Index::parse(body)?, create.is("unique"))),
            "trigger" => Self::of_trigger(Trigger::parse(body)?, create.is("constraint")),
            "view" if body.eat("as") && !body.has_outside_brackets(&["check option"]) => {
                Ok(Self { clauses: Clauses::View, query: body.text().into() })
            }
            _ => Err(underivable("canary can't compare this kind of definition with the stored one")),
        }
    }

    fn of_index(index: Index, is_unique: bool) -> Self {
        let mut keys = Vec::new();
        let mut columns = Vec::new();
        for key in index.keys {
            columns.push(format!("({}) AS k", key.expression.text()));
            keys.push(KeyClauses {
                collation: key.collation,
                operator_class: key.class.normalized(),
                is_descending: key.descending,
                nulls_first: key.nulls_first,
            });
        }
        let predicate = index.predicate.map_or("true", |predicate| predicate.text());
        let table = index.table.sql(Dialect::Postgres);
        let clauses = IndexClauses {
            is_unique,
            method: index.method,
            keys,
            include: index.include,
            are_nulls_equal: index.nulls_not_distinct,
            storage: index.storage,
        };
        let query = format!("SELECT {} FROM {table} WHERE {predicate}", columns.join(", "));
        Self { clauses: Clauses::Index(clauses), query }
    }

    fn of_trigger(trigger: Trigger, is_constraint: bool) -> Result<Self> {
        let mut action = trigger.action;
        let function = literal(Dialect::Postgres, &(action.relation()?.sql(Dialect::Postgres) + "()"));
        let arguments = action.group()?.items();
        let arguments =
            arguments.iter().map(|item| item.tokens.iter().map(|token| token.unquoted()).collect());
        // Postgres prints the words that may be left out.
        let optional = ["not deferrable", "initially immediate", " as"];
        let extras =
            optional.iter().fold(trigger.extras.normalized(), |extras, words| extras.replace(words, ""));
        let table = trigger.table.sql(Dialect::Postgres);
        let condition = trigger.condition.map_or("true", |condition| condition.text());
        let clauses = TriggerClauses {
            is_constraint,
            timing: trigger.timing,
            events: trigger.events,
            columns: trigger.columns,
            is_for_each_row: trigger.each_row,
            arguments: arguments.collect(),
            extras: extras.trim().into(),
        };
        let query = format!(
            "SELECT {function}::pg_catalog.regprocedure FROM {table} AS old, {table} AS new WHERE {condition}"
        );
        Ok(Self { clauses: Clauses::Trigger(clauses), query })
    }
}
