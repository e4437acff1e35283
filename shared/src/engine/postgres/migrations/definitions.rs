//! On Postgres: a definition is compared in its clauses, and the server says whether its names and
//! expressions mean the same. Indexes and triggers are here, and each other kind has a file of its own.

use serde::Deserialize;

use super::constraints::WantedConstraint;
use super::dependents;
use super::objects::select_object;
use super::printed::Server;
use super::routines::WantedRoutine;
use super::views::WantedView;
use crate::base::{Dialect, Error, Result};
use crate::engine::migrations::{
    Definition, LastRead, Lookup, ObjectClass, SchemaObject, StoredDefinitions, not_understood, read_create,
    underivable,
};
use crate::engine::postgres::Postgres;
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::{CreateBody, Event, Index, Span, Statement, Timing, Trigger, TriggerAction};
use crate::sql::{NotUnderstood, grammar, literal, words};

struct WantedParts {
    wanted: Parts,
    stored: LastRead<Parts>,
    /// A later statement enables or disables the trigger.
    is_altered_later: bool,
}

struct Parts {
    clauses: Clauses,
    /// A query of its names and expressions.
    query: String,
}

#[derive(PartialEq)]
enum Clauses {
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
    timing: Timing,
    events: Vec<Event>,
    columns: Vec<String>,
    is_for_each_row: bool,
    arguments: Vec<String>,
    extras: String,
}

#[derive(Deserialize)]
struct Stored {
    /// A CREATE statement. `None` if the object is of another kind.
    definition: Option<String>,
    /// Something that the definition doesn't show is not as a CREATE would leave it.
    is_altered: bool,
}

impl StoredDefinitions for Postgres {
    fn wanted_definition(&self, sql: &str) -> Result<Box<dyn Definition>> {
        let create = match grammar::statement(Dialect::Postgres, sql).map_err(refusal)? {
            Statement::Create(create) => create,
            Statement::Routine(routine) => return Ok(Box::new(WantedRoutine::of(*routine)?)),
            _ => {
                let constraint = grammar::added_constraint(Dialect::Postgres, sql).map_err(refusal)?;
                return Ok(Box::new(WantedConstraint { constraint, is_validated_later: false }));
            }
        };
        Ok(match create.body.map_err(refusal)? {
            CreateBody::View(view) => Box::new(WantedView::of(sql, create.kind, &view)),
            CreateBody::Policy(policy) => Box::new(policy),
            CreateBody::Domain(domain) => Box::new(domain),
            _ => Box::new(WantedParts {
                wanted: Parts::of(sql)?,
                stored: LastRead::none(),
                is_altered_later: false,
            }),
        })
    }

    fn is_one_object(
        &self,
        sandbox: &Sandbox,
        a: (&SchemaObject, Lookup),
        b: (&SchemaObject, Lookup),
    ) -> Result<bool> {
        let [a, b] = [a, b].map(|(object, lookup)| select_object("oid", object, lookup));
        let server = Server { sandbox, origin: sandbox.origin() };
        server.finds(&format!("SELECT 1 WHERE EXISTS ({a}) AND ARRAY({a}) = ARRAY({b})"))
    }

    fn taken_along(
        &self,
        sandbox: &Sandbox,
        dropped: &SchemaObject,
        cascade: bool,
    ) -> Result<Vec<SchemaObject>> {
        dependents::taken_along(sandbox, dropped, cascade)
    }
}

fn refusal(cause: NotUnderstood) -> Error {
    underivable(&not_understood(&cause))
}

impl Definition for WantedParts {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let stored = stored_definition(sandbox, origin, object)?;
        let stored = stored.filter(|stored| !stored.is_altered || self.is_altered_later);
        let Some(definition) = stored.and_then(|stored| stored.definition) else { return Ok(false) };
        let stored = self.stored.get_or_read(&definition, Parts::of)?;
        let server = Server { sandbox, origin };
        Ok(self.wanted.clauses == stored.clauses
            && server.is_same_query(&self.wanted.query, &stored.query)?)
    }

    fn leave_to(&mut self, _later: &str) {
        self.is_altered_later = true;
    }
}

/// `None` if the object is absent.
fn stored_definition(sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<Option<Stored>> {
    let columns = match object.class {
        ObjectClass::Trigger => {
            "pg_catalog.pg_get_triggerdef(oid) AS definition, tgenabled <> 'O' AS is_altered"
        }
        _ => "pg_catalog.pg_get_indexdef(oid) AS definition, false AS is_altered",
    };
    let sql = select_object(columns, object, Lookup::AsCreated);
    Ok(sandbox.db.query_by::<Stored>(origin, &sql, &[])?.pop())
}

impl Parts {
    fn of(sql: &str) -> Result<Self> {
        let create = read_create(Dialect::Postgres, sql)?.map_err(refusal)?;
        match create.body.map_err(refusal)? {
            CreateBody::Index(index) => Self::of_index(sql, &index, create.modifiers.unique),
            CreateBody::Trigger(trigger) => Self::of_trigger(sql, &trigger, create.modifiers.constraint),
            _ => Err(underivable("canary can't compare this kind of definition with the stored one")),
        }
    }

    fn of_index(sql: &str, index: &Index, is_unique: bool) -> Result<Self> {
        let mut keys = Vec::new();
        let mut columns = Vec::new();
        for key in &index.keys {
            columns.push(format!("({}) AS k", key.value().span.text(sql)));
            keys.push(KeyClauses {
                collation: key.collation().map(String::from),
                operator_class: words::normalized(
                    Dialect::Postgres,
                    key.class.unwrap_or_default().text(sql),
                )?,
                is_descending: key.descending,
                nulls_first: key.nulls_first,
            });
        }
        let mut storage = Vec::new();
        for setting in &index.storage {
            storage.push(unquoted(sql, *setting)?.to_lowercase());
        }
        storage.sort();
        let clauses = IndexClauses {
            is_unique,
            method: index.method.as_ref().map_or("btree", |method| &method.folded).into(),
            keys,
            include: index.include.iter().map(|column| column.folded.clone()).collect(),
            are_nulls_equal: index.nulls_not_distinct,
            storage,
        };
        let table = index.table.relation().sql(Dialect::Postgres);
        let predicate = index.predicate.as_ref().map_or("true", |predicate| predicate.span.text(sql));
        let query = format!("SELECT {}, ({predicate}) AND true AS k FROM {table}", columns.join(", "));
        Ok(Self { clauses: Clauses::Index(clauses), query })
    }

    fn of_trigger(sql: &str, trigger: &Trigger, is_constraint: bool) -> Result<Self> {
        let TriggerAction::Function { name, arguments } = &trigger.action else {
            return Err(Error::internal("a Postgres trigger calls no function"));
        };
        // Postgres prints the words that may be left out.
        let mut extras = format!(" {} ", words::normalized(Dialect::Postgres, trigger.extras.text(sql))?);
        for optional in [" not deferrable ", " initially immediate ", " as "] {
            extras = extras.replace(optional, " ");
        }
        let clauses = TriggerClauses {
            is_constraint,
            timing: trigger.timing,
            events: trigger.events.clone(),
            columns: trigger.columns.clone(),
            is_for_each_row: trigger.each_row,
            arguments: arguments.iter().map(|argument| unquoted(sql, *argument)).collect::<Result<_>>()?,
            extras: extras.trim().into(),
        };
        let function = literal(Dialect::Postgres, &(name.relation().sql(Dialect::Postgres) + "()"));
        let table = trigger.table.relation().sql(Dialect::Postgres);
        let condition = trigger.condition.as_ref().map_or("true", |condition| condition.span.text(sql));
        let query = format!(
            "SELECT {function}::pg_catalog.regprocedure AS f, ({condition}) AND true AS holds \
             FROM {table} AS old, {table} AS new"
        );
        Ok(Self { clauses: Clauses::Trigger(clauses), query })
    }
}

/// The words of a part, with neither quotes nor spaces.
fn unquoted(sql: &str, part: Span) -> Result<String> {
    Ok(words::unquoted(Dialect::Postgres, part.text(sql))?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn have_same_clauses(written: &str, printed: &str) -> bool {
        Parts::of(written).unwrap().clauses == Parts::of(printed).unwrap().clauses
    }

    #[test]
    fn an_index_is_the_same_as_postgres_prints_it() {
        let written = "create index i on t (a asc nulls last) with (FillFactor = 70)";
        assert!(have_same_clauses(
            written,
            "CREATE INDEX i ON public.t USING btree (a) WITH (fillfactor='70')"
        ));
        assert!(!have_same_clauses(
            written,
            "CREATE INDEX i ON public.t USING btree (a DESC) WITH (fillfactor='70')"
        ));
    }

    #[test]
    fn a_trigger_is_the_same_as_postgres_prints_it() {
        let written =
            "create trigger g after insert on t referencing new table assets execute procedure f(1)";
        let printed = "CREATE TRIGGER g AFTER INSERT ON public.t REFERENCING NEW TABLE AS assets \
                       FOR EACH STATEMENT EXECUTE FUNCTION f('1')";
        assert!(have_same_clauses(written, printed));
        assert!(!have_same_clauses(written, &printed.replace("'1'", "'2'")));
    }
}
