//! The functions with which enforcement reads the application's tables.
//!
//! They have standard bodies, which the server keeps parsed:
//! so they follow a rename, and what they read can't be dropped or retyped from under them. Each is inlined.
//!
//! A note with a negative hop has values that are only to be locked.

use super::layout::{Layout, are_equal, violations_of_key};
use crate::base::Dialect;
use crate::sql::slices::{FOUND, Route};
use crate::sql::{Relation, literal};

const MICROSECONDS_NOW: &str = "pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()) * 1000000";

/// A function, without the words before its name.
pub struct Query {
    pub part: String,
    pub rest: String,
}

fn query(part: impl Into<String>, parameter: &str, result: &str, select: &str) -> Query {
    let rest = format!("({parameter}) RETURNS {result} LANGUAGE sql STABLE\nBEGIN ATOMIC\n{select};\nEND");
    Query { part: part.into(), rest }
}

impl Layout<'_> {
    /// A SELECT of one note, up to its FROM.
    fn select_note(&self, hop: usize, sign: &str, values: &[String]) -> String {
        format!("SELECT {}", self.note(hop, sign, values))
    }

    /// Each set of values that the notes of this hop have, as `canary_key`.
    fn noted(&self, hop: usize, filter: &str) -> String {
        let fields = self.guard.slicing.fields(hop).join(", ");
        format!(
            "(SELECT DISTINCT {fields} FROM pg_catalog.unnest(canary_notes) WHERE hop = {hop}{filter}) AS canary_key"
        )
    }

    fn notes_parameter(&self) -> String {
        format!("canary_notes {}[]", self.name("note"))
    }

    fn set_of_notes(&self) -> String {
        format!("SETOF {}", self.name("note"))
    }

    pub fn queries(&self) -> Vec<Query> {
        let mut queries = vec![
            self.refused("refused", false),
            self.refused("refused_null", true),
            self.mended(),
            self.suspects(),
        ];
        queries.extend((0..self.guard.tables.len()).map(|table| self.notes_of_row(table)));
        queries.extend(self.guard.slicing.hops().map(|hop| self.step(hop)));
        queries.extend(self.about_tables());
        queries
    }

    /// The notes for one row of a table: one for each of its routes, and a lock for each route that leads to it.
    fn notes_of_row(&self, number: usize) -> Query {
        let slicing = &self.guard.slicing;
        let table = &self.guard.tables[number].table;
        let mut selects = Vec::new();
        let mut add = |hop: usize, sign: &str, columns: &[usize]| {
            let values = slicing.columns_of("(canary_row)", table, columns);
            let joins = format!(" WHERE pg_catalog.num_nulls({}) = 0", values.join(", "));
            selects.push(self.select_note(hop, sign, &values) + if hop == 0 { "" } else { &joins });
        };
        for (index, Route { table: own, columns, via }) in slicing.routes.iter().enumerate() {
            if own.relation == table.relation {
                add(slicing.hop_of(index), "", columns);
            }
            if let Some(hop) =
                via.as_ref().filter(|hop| slicing.routes[hop.route].table.relation == table.relation)
            {
                add(index, "-", &hop.columns);
            }
        }
        let parameter = format!("canary_row {}", table.relation.sql(Dialect::Postgres));
        query(format!("notes{number}"), &parameter, &self.set_of_notes(), &selects.join("\nUNION ALL "))
    }

    /// From the notes of a hop to those of the route that it leads to. It applies none of the check's filters.
    fn step(&self, hop: usize) -> Query {
        let slicing = &self.guard.slicing;
        let via = slicing.routes[hop].via.as_ref().expect("only a route with a hop has a step");
        let next = &slicing.routes[via.route];
        let theirs = slicing.columns_of("canary_t", &next.table, &via.columns);
        let joins: Vec<_> = theirs
            .iter()
            .zip(self.guard.slicing.fields(hop))
            .map(|(column, field)| format!("{column} = canary_key.{field}"))
            .collect();
        let select = format!(
            "{} FROM {} JOIN {} AS canary_t ON {}",
            self.select_note(
                slicing.hop_of(via.route),
                "",
                &slicing.columns_of("canary_t", &next.table, &next.columns)
            ),
            self.noted(hop, ""),
            next.table.relation.sql(Dialect::Postgres),
            joins.join(" AND ")
        );
        query(format!("step{hop}"), &self.notes_parameter(), &self.set_of_notes(), &select)
    }

    /// That the row `canary_known` of the accepted keys is about the violation.
    fn is_known(&self) -> String {
        let same = |place| are_equal(&format!("canary_known.c{place}"), &format!("{FOUND}.c{place}"), true);
        (0..self.guard.slicing.key.len()).map(same).collect::<Vec<_>>().join(" AND ")
    }

    /// The keys that are violated and not accepted, each with the key of its slice, as text.
    fn refused(&self, part: &str, may_be_null: bool) -> Query {
        let fields = self.guard.slicing.fields(0);
        let filter = format!(
            " AND pg_catalog.num_nulls({}) {} 0",
            fields.join(", "),
            if may_be_null { ">" } else { "=" }
        );
        let key = self.guard.slicing.found_columns().join(", ");
        let allowed = format!(
            "SELECT pg_catalog.max(allowed) FROM {} AS canary_known WHERE {} AND (until IS NULL OR until > {MICROSECONDS_NOW})",
            self.name("accepted"),
            self.is_known()
        );
        let select = format!(
            "SELECT canary_refused.key, ROW(canary_key.*)::pg_catalog.text FROM {}, LATERAL (\n\
             SELECT ROW({key})::pg_catalog.text AS key FROM {}\n\
             GROUP BY {key} HAVING pg_catalog.count(*) > COALESCE(({allowed}), 0) OFFSET 0) AS canary_refused",
            self.noted(0, &filter),
            violations_of_key(&self.guard.slicing, may_be_null)
        );
        query(part, &self.notes_parameter(), "TABLE (key pg_catalog.text, slice pg_catalog.text)", &select)
    }

    /// The ids of the accepted keys that are no longer violated.
    fn mended(&self) -> Query {
        let slice_key = self.guard.slicing.slice_key.iter().enumerate();
        let in_slice: Vec<_> = slice_key
            .map(|(place, column)| {
                are_equal(&format!("canary_known.c{column}"), &format!("canary_key.v0_{place}"), true)
            })
            .collect();
        let select = format!(
            "SELECT canary_known.id FROM {} JOIN {} AS canary_known ON {}\nWHERE NOT EXISTS (SELECT FROM {} AND {} OFFSET 0)",
            self.noted(0, ""),
            self.name("accepted"),
            in_slice.join(" AND "),
            violations_of_key(&self.guard.slicing, true),
            self.is_known()
        );
        query("mended", &self.notes_parameter(), "SETOF pg_catalog.int8", &select)
    }

    /// After a TRUNCATE: a note for each key that is violated or accepted.
    fn suspects(&self) -> Query {
        let slicing = &self.guard.slicing;
        let values: Vec<_> = slicing.slice_key.iter().map(|column| format!("{FOUND}.c{column}")).collect();
        let note = self.select_note(0, "", &values);
        let select = format!(
            "{note} FROM {}\nUNION {note} FROM {} AS {FOUND}",
            slicing.violations(None),
            self.name("accepted")
        );
        query("suspects", "", &self.set_of_notes(), &select)
    }

    fn about_tables(&self) -> [Query; 3] {
        let oid = |table: &Relation| {
            format!("{}::pg_catalog.regclass", literal(Dialect::Postgres, &table.sql(Dialect::Postgres)))
        };
        let tables: Vec<_> = self.guard.tables.iter().map(|guarded| oid(&guarded.table.relation)).collect();
        let any = |condition: &dyn Fn(&String) -> String| {
            tables.iter().map(condition).collect::<Vec<_>>().join(" OR ")
        };
        let listed = tables.join(", ");

        // Writes must go on if the tables are taken from this role. The check is then blind.
        let hidden = any(&|table| {
            format!(
                "pg_catalog.row_security_active({table}) OR NOT pg_catalog.has_table_privilege({table}, 'SELECT')"
            )
        });
        let unreadable =
            any(&|table| format!("NOT pg_catalog.has_table_privilege(canary_role, {table}, 'SELECT')"));
        let rewritten = format!(
            "SELECT EXISTS (SELECT FROM pg_catalog.unnest(ARRAY[{listed}]) AS own (oid),
               LATERAL (SELECT own.oid UNION SELECT relid FROM pg_catalog.pg_partition_tree(own.oid)) AS part (oid)
               JOIN pg_catalog.pg_class c ON c.oid = part.oid WHERE c.relfilenode <> pg_catalog.pg_relation_filenode(c.oid))"
        );
        let secret = format!(
            "SELECT {unreadable} OR EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid IN ({listed}) AND relrowsecurity)"
        );
        [
            query("is_blind", "", "pg_catalog.bool", &format!("SELECT {hidden}")),
            query("is_rewritten", "", "SETOF pg_catalog.bool", &rewritten),
            query("is_secret", "canary_role pg_catalog.name", "pg_catalog.bool", &secret),
        ]
    }
}
