//! Names and writes the objects of one check on Postgres, whether it is enforced or tracked.

use std::collections::BTreeSet;

use crate::base::key_encoding::digest;
use crate::base::{Dialect, Value};
use crate::engine::Database;
use crate::engine::triggers::{Guard, Mode};
use crate::sql::simple_types::is_simple_type;
use crate::sql::slices::Slicing;
use crate::sql::{Relation, literal, quote};

/// With these off, a plan that was made while a table was small still uses its indexes when it is large.
pub const BY_INDEX: [&str; 4] = ["enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"];

pub struct Layout<'a> {
    pub guard: &'a Guard,
    /// Where the objects are.
    pub schema: String,
    /// Tenants may put triggers on one shared table, so theirs end in a digest of the tenant.
    trigger_ending: String,
}

#[derive(Default)]
pub struct Design {
    pub statements: Vec<String>,
    pub expected: Vec<Expected>,
}

/// An object, as the catalog must have it.
#[derive(Default)]
pub struct Expected {
    pub name: String,
    /// That of a trigger.
    pub table: Option<Relation>,
    pub is_for_each_row: bool,
    /// That of a function that runs as its owner.
    pub source: Option<String>,
    /// Those that a trigger's condition reads.
    pub columns: BTreeSet<String>,
}

/// When an AFTER trigger fires.
#[derive(Clone, Copy)]
pub struct Firing<'a> {
    pub event: &'a str,
    pub each: Each<'a>,
    pub condition: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum Each<'a> {
    Row,
    Statement,
    /// The statement's OLD or NEW rows are in `canary_changed`.
    StatementWith(&'a str),
}

pub fn text(value: &str) -> String {
    literal(Dialect::Postgres, value)
}

impl<'a> Layout<'a> {
    pub fn of(db: &dyn Database, guard: &'a Guard) -> Self {
        let beside = guard.slicing.routes[0].table.relation.schema.as_deref();
        let trigger_ending = db.tenant().map(|tenant| format!("_{}", &digest([&Value::from(tenant)])[..8]));
        Self {
            guard,
            schema: db.tenant().or(beside).unwrap_or_default().into(),
            trigger_ending: trigger_ending.unwrap_or_default(),
        }
    }

    /// With its schema, as SQL.
    pub fn name(&self, part: &str) -> String {
        format!("{}.{}", quote(Dialect::Postgres, &self.schema), self.guard.name.part(part))
    }

    pub fn trigger_name(&self, part: &str) -> String {
        self.guard.name.part(part) + &self.trigger_ending
    }

    pub fn design(&self) -> Design {
        match self.guard.mode {
            Mode::Enforce => self.enforcing(),
            Mode::Track => self.tracking(),
        }
    }

    /// Each field of a note but `hop`, with its hop and its type.
    pub fn typed_fields(&self) -> Vec<(usize, String, String)> {
        let slicing = &self.guard.slicing;
        let mut typed = Vec::new();
        for hop in [0].into_iter().chain(slicing.hops()) {
            for (field, comparison) in slicing.fields(hop).into_iter().zip(slicing.routes[hop].comparisons())
            {
                let collate = if comparison.collation.is_empty() { "" } else { " COLLATE " };
                typed.push((
                    hop,
                    field,
                    format!("{}{collate}{}", comparison.type_name, comparison.collation),
                ));
            }
        }
        typed
    }

    /// Each field of a note of this hop, as SQL. `sign` goes before the hop.
    pub fn note(&self, hop: usize, sign: &str, values: &[String]) -> String {
        let mut values = values.iter();
        let mut list = vec![format!("({sign}{hop})::pg_catalog.int2")];
        for (own, _, type_name) in self.typed_fields() {
            let value = if own == hop { values.next().map(String::as_str) } else { None };
            list.push(format!("{}::{type_name}", value.unwrap_or("NULL")));
        }
        list.join(", ")
    }

    pub fn add(&self, design: &mut Design, kind: &str, part: &str, rest: &str) {
        design.statements.push(format!("CREATE {kind} {}{rest}", self.name(part)));
        design.expected.push(Expected { name: self.guard.name.part(part), ..Expected::default() });
    }

    pub fn add_function(
        &self,
        design: &mut Design,
        part: &str,
        result: &str,
        settings: &str,
        source: String,
    ) {
        design.statements.push(format!(
            "CREATE FUNCTION {}() RETURNS {result} {settings} AS {}",
            self.name(part),
            text(&source)
        ));
        design.expected.push(Expected {
            name: self.guard.name.part(part),
            source: Some(source),
            ..Expected::default()
        });
    }

    /// It fires under any replication role.
    pub fn trigger(
        &self,
        design: &mut Design,
        part: &str,
        table: &Relation,
        Firing { event, each, condition }: Firing,
        function: &str,
    ) -> Expected {
        let name = self.trigger_name(part);
        let on = table.sql(Dialect::Postgres);
        let level = match each {
            Each::Row => "FOR EACH ROW".into(),
            Each::Statement => "FOR EACH STATEMENT".into(),
            Each::StatementWith(rows) => {
                format!("REFERENCING {rows} TABLE AS canary_changed FOR EACH STATEMENT")
            }
        };
        let when = condition.map(|condition| format!(" WHEN ({condition})")).unwrap_or_default();
        design.statements.push(format!(
            "CREATE TRIGGER {name} AFTER {event} ON {on} {level}{when} EXECUTE FUNCTION {}()",
            self.name(function)
        ));
        design.statements.push(format!("ALTER TABLE {on} ENABLE ALWAYS TRIGGER {name}"));
        let is_for_each_row = matches!(each, Each::Row);
        Expected { name, table: Some(table.clone()), is_for_each_row, ..Expected::default() }
    }
}

/// False only if neither a setting nor an enum's labels can decide what the check finds.
pub fn has_other_types(guard: &Guard) -> bool {
    let mut types_read = guard.slicing.tables.iter().flat_map(|(table, read)| {
        read.iter().map(|column| table.columns[*column].comparison.type_name.as_str())
    });
    !guard.makes_simple_values || !types_read.all(is_simple_type)
}

pub fn are_equal(a: &str, b: &str, may_be_null: bool) -> String {
    if !may_be_null {
        return format!("{a} = {b}");
    }
    // Unlike IS NOT DISTINCT FROM between the two, this can use an index.
    format!("({a} = {b} OR ({a} IS NOT DISTINCT FROM NULL AND {b} IS NOT DISTINCT FROM NULL))")
}

/// What follows FROM in a query for the violations in the slice of the row `canary_key`.
pub fn violations_of_key(slicing: &Slicing, may_be_null: bool) -> String {
    slicing
        .violations(Some(&|column, place| are_equal(column, &format!("canary_key.v0_{place}"), may_be_null)))
}
