//! On Postgres: rows from outside the database, as parameters that a query reads as a relation.

use crate::base::{Value, json};
use crate::engine::check_sql::BoundRows;
use crate::sql::write::array_text;

/// Arrays are the quickest way, and the only one that a parallel plan can use. But they cost about
/// a hundred bytes for each cell, even a NULL, and a dozen copies of each text.
const MOST_CELLS_IN_ARRAYS: usize = 400_000;
const MOST_BYTES_IN_ARRAYS: usize = 4 << 20;

/// As many as the planner expects of `jsonb_to_recordset`, so that its estimate is right.
const ROWS_IN_A_CHUNK: usize = 100;
/// A chunk of wide rows ends sooner.
const BYTES_IN_A_CHUNK: usize = 1 << 20;

/// What follows `AS` in a WITH clause that has the rows, in their order.
pub fn relation(bound: &BoundRows, params: &mut Vec<Value>) -> String {
    let cells = bound.rows.len() * bound.types.len();
    if cells <= MOST_CELLS_IN_ARRAYS && bound.rows.size() <= MOST_BYTES_IN_ARRAYS {
        from_arrays(bound, params)
    } else {
        from_chunks(bound, params)
    }
}

/// An array for each column, whose length the planner can see.
fn from_arrays(bound: &BoundRows, params: &mut Vec<Value>) -> String {
    let mut columns = vec![Vec::new(); bound.types.len()];
    for row in bound.rows.iter() {
        for (column, value) in columns.iter_mut().zip(row) {
            column.push(value);
        }
    }
    let mut arrays = Vec::new();
    for (column, kind) in columns.into_iter().zip(bound.types) {
        params.push(array_text(&column).into());
        arrays.push(format!("pg_catalog.unnest(${}::pg_catalog.{}[])", params.len(), kind.sql_name()));
    }
    format!("(SELECT * FROM ROWS FROM ({}))", arrays.join(", "))
}

/// JSON lists of rows, end to end in one value, of which the server parses one at a time. The rows
/// go to a tuple store, which spills.
fn from_chunks(bound: &BoundRows, params: &mut Vec<Value>) -> String {
    let mut text = String::new();
    let mut starts = Vec::new();
    let mut lengths = Vec::new();
    let mut rows = bound.rows.iter().peekable();
    while rows.peek().is_some() {
        let start = text.len();
        for row in rows.by_ref().take(ROWS_IN_A_CHUNK) {
            text.push(if text.len() == start { '[' } else { ',' });
            write_row(&row, &mut text);
            if text.len() - start > BYTES_IN_A_CHUNK {
                break;
            }
        }
        text.push(']');
        starts.push(Value::from(start as u64 + 1));
        lengths.push(Value::from((text.len() - start) as u64));
    }
    text.shrink_to_fit();
    let first = params.len() + 1;
    params.extend([Value::Blob(text.into()), array_text(&starts).into(), array_text(&lengths).into()]);

    let mut columns = Vec::new();
    for (position, kind) in bound.types.iter().enumerate() {
        columns.push(format!("\"{position}\" pg_catalog.{}", kind.sql_name()));
    }
    format!(
        "MATERIALIZED (SELECT canary_fields.*
         FROM ROWS FROM (pg_catalog.unnest(${}::pg_catalog.int4[]), pg_catalog.unnest(${}::pg_catalog.int4[]))
           AS canary_chunks(start, length),
         pg_catalog.jsonb_to_recordset(
           pg_catalog.convert_from(pg_catalog.substr(${first}, start, length), 'UTF8')::pg_catalog.jsonb)
           AS canary_fields({}))",
        first + 1,
        first + 2,
        columns.join(", "),
    )
}

/// An object with the text of each value but a NULL, by the position of its column.
fn write_row(row: &[Value], text: &mut String) {
    text.push('{');
    for (position, value) in row.iter().enumerate() {
        let Some(written) = value.text() else { continue };
        if !text.ends_with('{') {
            text.push(',');
        }
        *text += &format!("\"{position}\":");
        *text += &json::write(&written);
    }
    text.push('}');
}
