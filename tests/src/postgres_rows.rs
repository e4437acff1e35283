//! Postgres's rows as text. The simple protocol runs whole scripts, but its client doesn't say which
//! columns are booleans, so the server is asked wherever a value looks like one.

use std::collections::BTreeMap;

use postgres::types::Type;
use postgres::{Client, SimpleQueryMessage};

/// The boolean columns of the latest script, so that a loop which repeats it asks only once.
#[derive(Default)]
pub struct Booleans {
    script: String,
    /// By the position of a statement in the script, a flag for each of its columns.
    columns: BTreeMap<usize, Vec<bool>>,
}

pub fn rows(
    client: &mut Client,
    script: &str,
    booleans: &mut Booleans,
) -> Result<Vec<Vec<String>>, postgres::Error> {
    if booleans.script != script {
        *booleans = Booleans { script: script.into(), columns: BTreeMap::new() };
    }
    let mut rows = Vec::new();
    let mut statement = 0;
    for message in client.simple_query(script)? {
        match message {
            SimpleQueryMessage::CommandComplete(_) => statement += 1,
            SimpleQueryMessage::Row(row) => {
                let mut cells = Vec::new();
                for column in 0..row.len() {
                    cells.push(String::from(match row.get(column) {
                        None => "NULL",
                        Some("t") if booleans.has(client, statement, column)? => "1",
                        Some("f") if booleans.has(client, statement, column)? => "0",
                        Some(text) => text,
                    }));
                }
                rows.push(cells);
            }
            _ => {}
        }
    }
    Ok(rows)
}

impl Booleans {
    fn has(&mut self, client: &mut Client, statement: usize, column: usize) -> Result<bool, postgres::Error> {
        if !self.columns.contains_key(&statement) {
            let sql = statements(&self.script)[statement];
            let prepared = match client.prepare(sql) {
                Ok(prepared) => prepared,
                // The script has dropped what the statement reads. That must not pass for its own error.
                Err(error) if error.code().is_some_and(|code| code.code().starts_with("42")) => {
                    panic!(
                        "the types can't be asked after the script, so run this by itself: {sql}: {error:?}"
                    )
                }
                Err(error) => return Err(error),
            };
            let flags = prepared.columns().iter().map(|column| *column.type_() == Type::BOOL);
            self.columns.insert(statement, flags.collect());
        }
        Ok(self.columns[&statement][column])
    }
}

/// The statements of a script, without the empty ones.
fn statements(script: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut start = None;
    let mut at = 0;
    while at < script.len() {
        let rest = &script[at..];
        if rest.starts_with(';') {
            if let Some(start) = start.take() {
                statements.push(&script[start..at]);
            }
        } else if !rest.starts_with(char::is_whitespace) && !rest.starts_with("--") && !rest.starts_with("/*")
        {
            start.get_or_insert(at);
        }
        at += piece_length(rest);
    }
    if let Some(start) = start {
        statements.push(&script[start..]);
    }
    statements
}

/// The length of the comment or the quoted text that `rest` begins with, or else of its first character.
pub fn piece_length(rest: &str) -> usize {
    let after_tag = rest.strip_prefix('$').map(|tag| tag.trim_start_matches(char::is_alphabetic));
    let (opening, closing) = match after_tag {
        Some(after) if after.starts_with('$') => {
            let delimiter = &rest[..rest.len() - after.len() + 1];
            (delimiter, delimiter)
        }
        _ if rest.starts_with("--") => ("--", "\n"),
        _ if rest.starts_with("/*") => ("/*", "*/"),
        _ if rest.starts_with(['\'', '"']) => (&rest[..1], &rest[..1]),
        _ => return rest.chars().next().map_or(0, char::len_utf8),
    };
    match rest[opening.len()..].find(closing) {
        Some(inner) => opening.len() + inner + closing.len(),
        None => rest.len(),
    }
}
