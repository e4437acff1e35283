//! The comparison of `left` and `right` as one query, for whoever must judge it without canary.

use super::{Layout, partners};
use crate::base::{Dialect, Result};
use crate::checks::compose::Composer;
use crate::checks::explain::{ViolationQuery, no_query};
use crate::engine::check_sql::ComparedAs;
use crate::model::pack::Sql;
use crate::model::pack::kinds::Coherence;
use crate::sql::quote;

/// One column of both sides, as SQL that compares as canary does.
struct ComparedColumn {
    left: String,
    right: String,
    kind: ComparedAs,
}

/// It has a row for each key that differs, with the key, and how many rows each side has for it.
pub fn query(coherence: &Coherence, composer: &Composer) -> Result<ViolationQuery> {
    let dialect = composer.dialect();
    let names = composer.columns_of(&coherence.left)?;
    let partners = partners(&names, &composer.columns_of(&coherence.right)?)?;
    let layout = Layout::of(&composer.entry.check, names)?;
    let columns = compared_columns(coherence, composer, &layout, &partners)?;

    let side = |sql: &Sql, flags: &str, values: Vec<&String>| -> Result<String> {
        let values: Vec<_> =
            values.iter().enumerate().map(|(place, sql)| format!("{sql} AS c{place}")).collect();
        let rows = composer.numbered(sql, values.len())?;
        Ok(format!(
            "SELECT * FROM ({rows} SELECT {}, {flags} FROM canary_side) AS canary_values",
            values.join(", ")
        ))
    };
    let left = side(&coherence.left, "1 AS is_left", columns.iter().map(|column| &column.left).collect())?;
    let right = side(&coherence.right, "0 AS is_left", columns.iter().map(|column| &column.right).collect())?;

    let mut differences = vec!["count(*) <> 2".into(), "sum(is_left) <> 1".into()];
    for &place in &layout.values {
        differences.push(differs(&format!("c{place}"), columns[place].kind, coherence, dialect));
    }
    let key: Vec<_> = layout.key.iter().map(|place| format!("c{place}")).collect();
    let named = |&place: &usize| format!("c{place} AS {}", quote(dialect, &layout.left_columns[place]));
    let shown: Vec<_> = layout.key.iter().map(named).collect();
    let sql = format!(
        "SELECT {}, sum(is_left) AS left_rows, count(*) - sum(is_left) AS right_rows\n\
         FROM ({left}\nUNION ALL\n{right}) AS canary_sides\nGROUP BY canary_sides.{}\nHAVING {}",
        shown.join(", "),
        key.join(", canary_sides."),
        differences.join(" OR ")
    );
    Ok(ViolationQuery::keyed_by_first(&sql, key.len()))
}

fn compared_columns(
    coherence: &Coherence,
    composer: &Composer,
    layout: &Layout,
    partners: &[usize],
) -> Result<Vec<ComparedColumn>> {
    let engine = composer.sandbox.db.engine();
    let names = &layout.left_columns;
    let left_types = composer.types_of(&coherence.left, names.len())?;
    let right_types = composer.types_of(&coherence.right, names.len())?;
    let mut columns = Vec::new();
    for (place, &partner) in partners.iter().enumerate() {
        let (left_type, right_type) = (&left_types[place], &right_types[partner]);
        // A key that is left as it is can be sliced by.
        if layout.key.contains(&place) && engine.group_alike(left_type, right_type) {
            columns.push(ComparedColumn {
                left: format!("c{place}"),
                right: format!("c{partner}"),
                kind: ComparedAs::AnyValue,
            });
            continue;
        }
        let (left, kind) = engine.comparable(&format!("c{place}"), left_type);
        let (right, right_kind) = engine.comparable(&format!("c{partner}"), right_type);
        if kind != right_kind {
            return Err(no_query(format!(
                "{} is {left_type} in `left` and {right_type} in `right`; cast one to the other's type",
                names[place]
            )));
        }
        columns.push(ComparedColumn { left, right, kind });
    }
    Ok(columns)
}

/// True of a group of two rows whose values of this column differ.
fn differs(column: &str, kind: ComparedAs, coherence: &Coherence, dialect: Dialect) -> String {
    let one_is_null = format!("count({column}) = 1");
    let within = coherence.within.as_ref().and_then(|within| within.text());
    let gap = format!("max({column}) - min({column})");
    let are_apart = match (within, kind) {
        (Some(within), ComparedAs::Number) => format!(" AND {gap} > {within}"),
        // The subtraction of two doubles is off by a few units in their last place.
        (Some(within), ComparedAs::AnyValue) if dialect == Dialect::Sqlite => format!(
            " AND (sum(typeof({column}) IN ('integer', 'real')) < 2 \
             OR {gap} > {within} + 2.3e-16 * total(CASE typeof({column}) WHEN 'real' THEN abs({column}) END))"
        ),
        _ => String::new(),
    };
    format!("{one_is_null} OR (min({column}) <> max({column}){are_apart})")
}
