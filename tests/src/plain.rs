//! The third engine's client. Each of canary's calls in a statement is made on the core, over this very
//! connection, and its result takes its place in the text. The server then runs the rest.

use canary_core::api::{Body, CALLS, Call, SqlType};
use canary_core::engine::Row;
use canary_core::sql::{literal, script};
use canary_core::{Dialect, Result, Value};
use canary_pg_client::{ColumnType, Connection, Home, Plain};

use crate::postgres_rows::piece_length;

/// Unlike the simple protocol, this makes no transaction of several statements.
pub fn rows(connection: &mut Connection, text: &str) -> Result<Vec<Vec<String>>> {
    let text = &text.replace("canary.own_", "canary_state._canary_");
    let mut rows = Vec::new();
    for code in script::split(Dialect::Postgres, text)?.iter().filter_map(|piece| piece.code) {
        let sql = with_results(connection, code.text(text))?;
        connection.run_printed(&sql, &mut |received| {
            for row in 0..received.count() {
                let cell = |(column, kind): (usize, &ColumnType)| match (received.printed(row, column), kind)
                {
                    (None, _) => "NULL".into(),
                    (Some(flag), ColumnType::Bool) => u8::from(flag == b"t").to_string(),
                    (Some(bytes), _) => String::from_utf8_lossy(bytes).into(),
                };
                rows.push(received.types.iter().enumerate().map(cell).collect());
            }
            Ok(())
        })?;
    }
    Ok(rows)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The statement, with a constant or a list of VALUES for each call.
fn with_results(connection: &mut Connection, sql: &str) -> Result<String> {
    let mut rewritten = String::new();
    let mut rest = sql;
    while !rest.is_empty() {
        let word = rest.find(|character| !is_in_word(character)).unwrap_or(rest.len());
        let (piece, after) = rest.split_at(if word > 0 { word } else { piece_length(rest) });
        rest = after;
        let call = CALLS.iter().find(|call| call.name == piece);
        let Some(call) = call.filter(|call| rest.starts_with('(') || is_read_as_view(call, &rewritten))
        else {
            rewritten += piece;
            continue;
        };
        let mut args = Vec::new();
        if rest.starts_with('(') {
            let (written, after) = rest.split_at(group_length(rest));
            args = arguments(connection, &written[1..written.len() - 1])?;
            rest = after;
        }
        rewritten += &result(connection, call, &args, has_alias(rest))?;
    }
    Ok(rewritten)
}

fn is_read_as_view(call: &Call, before: &str) -> bool {
    let last_word = before.split_whitespace().next_back().unwrap_or_default().to_lowercase();
    matches!(call.body, Body::Table(..)) && ["from", "join", "table"].contains(&last_word.as_str())
}

/// `text` begins with a parenthesis.
fn group_length(text: &str) -> usize {
    let mut depth = 0;
    let mut at = 0;
    loop {
        depth += i32::from(text[at..].starts_with('(')) - i32::from(text[at..].starts_with(')'));
        at += piece_length(&text[at..]);
        if depth == 0 || at == text.len() {
            return at;
        }
    }
}

fn has_alias(rest: &str) -> bool {
    const CLAUSES: [&str; 11] =
        ["", "where", "order", "group", "limit", "union", "except", "join", "left", "cross", "using"];
    let next: String = rest.trim_start().chars().take_while(|character| is_in_word(*character)).collect();
    !CLAUSES.contains(&next.to_lowercase().as_str())
}

fn arguments(connection: &mut Connection, written: &str) -> Result<Vec<Value>> {
    let sql = format!("SELECT {}", with_results(connection, written)?);
    let mut args = Vec::new();
    connection.run(&sql, &[], &mut |row: &dyn Row| row.values().map(|values| args = values))?;
    Ok(args)
}

fn result(
    connection: &mut Connection,
    call: &'static Call,
    args: &[Value],
    has_alias: bool,
) -> Result<String> {
    connection.ask_about()?;
    let table = Plain::invoke(connection, Home::StateSchema, call, args).inspect_err(|_| {
        // The error of a function aborts its transaction.
        let _ = connection.execute("SELECT 1 / 0");
    })?;
    let constants = |values: Vec<Value>| values.iter().zip(call.returns).map(constant).collect::<Vec<_>>();
    let rows: Vec<_> = table.rows().map(|row| Ok(constants(row?).join(", "))).collect::<Result<_>>()?;
    let Body::Table(columns, _) = call.body else { return Ok(rows.concat()) };
    let nulls = constants(vec![Value::Null; columns.len()]).join(", ");
    let source = match rows.is_empty() {
        true => format!("SELECT {nulls} WHERE false"),
        false => format!("VALUES ({})", rows.join("), (")),
    };
    let alias = if has_alias { "" } else { call.name };
    Ok(format!("(SELECT * FROM ({source}) AS listed (\"{}\")) {alias}", columns.join("\", \"")))
}

fn constant((value, kind): (&Value, &SqlType)) -> String {
    let text = value.text().map_or("NULL".into(), |text| literal(Dialect::Postgres, &text));
    let kind = match kind {
        SqlType::Text => "text",
        SqlType::Int => "bigint",
        SqlType::Bool => "boolean",
        SqlType::Json => "jsonb",
    };
    format!("CAST({text} AS {kind})")
}
