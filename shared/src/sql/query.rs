//! A user's query, made fit to stand in parentheses inside a statement of ours.

use std::collections::BTreeSet;

use super::lexer::{self, Class, Token};
use super::quote;
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Database;
use crate::engine::helpers::HELPERS;

const BEFORE_RELATION: [&str; 7] = ["from", "join", ",", "(", "in", "table", "only"];

#[derive(Default)]
pub struct Query {
    /// One query without its semicolon.
    pub text: String,
    /// Every name in it, in lower case.
    pub names: BTreeSet<String>,
    /// The names that stand where an unqualified relation could.
    pub relations: BTreeSet<String>,
    /// Whether it reads a relation by its schema, which no WITH clause can stand in for.
    pub reads_qualified: bool,
    /// The names that stand where a function could.
    pub calls: BTreeSet<String>,
}

impl crate::base::cache::Cached for Query {
    const CAPACITY: usize = 8 << 20;
}

impl Query {
    pub fn read(db: &dyn Database, sql: &str) -> Result<Self> {
        Self::from_tokens(db, sql, &one_query(db.dialect(), sql)?)
    }

    pub fn with_parameters(db: &dyn Database, sql: &str) -> Result<Self> {
        Self::from_tokens(db, sql, &read_only(db.dialect(), sql, true)?)
    }

    fn from_tokens(db: &dyn Database, sql: &str, tokens: &[Token]) -> Result<Self> {
        let dialect = db.dialect();
        let mut query = Self::default();
        let mut copied = tokens[0].start;
        for (index, token) in tokens.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| &tokens[index]);
            let name = match token.class {
                Class::Word | Class::Quoted => token.unquoted().to_ascii_lowercase(),
                // Where a relation must come next, SQLite takes a string for its name.
                Class::String if before.is_some_and(|t| t.is("from") || t.is("join")) => {
                    token.unquoted().to_ascii_lowercase()
                }
                _ => continue,
            };
            let called = tokens.get(index + 1).is_some_and(|next| next.is("("));
            let replacement = match db.postgres() {
                None if token.text.starts_with('"') => Some(quote(dialect, &token.unquoted())),
                // A helper must be found whatever search_path the check was installed with.
                Some(session) if called && is_helper(&name) && !before.is_some_and(|t| t.is(".")) => {
                    Some(format!("{}.{name}", quote(dialect, &session.extension_schema)))
                }
                _ => None,
            };
            if let Some(replacement) = replacement {
                query.text.extend([&sql[copied..token.start], &replacement]);
                copied = token.end();
            }
            let qualifies = tokens.get(index + 1).is_some_and(|next| next.is("."))
                && !tokens.get(index + 3).is_some_and(|after| after.is("("));
            // IS DISTINCT FROM and EXTRACT(field FROM …) start no clause.
            let back = |steps: usize, word: &str| {
                index.checked_sub(steps).is_some_and(|index| tokens[index].is(word))
            };
            query.reads_qualified |=
                qualifies && (back(1, "join") || (back(1, "from") && !back(2, "distinct") && !back(3, "(")));
            if called {
                query.calls.insert(name.clone());
            }
            if before.is_some_and(|t| BEFORE_RELATION.iter().any(|word| t.is(word))) {
                query.relations.insert(name.clone());
            }
            query.names.insert(name);
        }
        query.text.push_str(&sql[copied..tokens[tokens.len() - 1].end()]);
        Ok(query)
    }
}

fn is_helper(name: &str) -> bool {
    HELPERS.iter().any(|helper| helper.name == name)
}

/// The tokens of `sql`, which must be one query and have no parameters. The engines enforce
/// read-only execution themselves; this refuses early, and with a better message.
pub fn one_query(dialect: Dialect, sql: &str) -> Result<Vec<Token<'_>>> {
    read_only(dialect, sql, false)
}

fn read_only(dialect: Dialect, sql: &str, parameters: bool) -> Result<Vec<Token<'_>>> {
    let mut tokens = lexer::written(dialect, sql)?;
    tokens.retain(|token| token.class != Class::Comment);
    while tokens.pop_if(|token| token.is(";")).is_some() {}
    let Some(first) = tokens.iter().find(|token| !token.is("(")) else {
        return Err(Error::new(Kind::BadSql, "the SQL is empty"));
    };
    let refuse = |kind, token: &Token, problem: &str| {
        Err(Error::new(
            kind,
            format!("{problem}, but line {} has {:?}", lexer::line_of(sql, token.start), token.text),
        ))
    };
    if !["select", "with", "values", "table"].iter().any(|word| first.is(word)) {
        return refuse(Kind::WriteAttempt, first, "only a query that reads is allowed");
    }
    if let Some(token) = tokens.iter().find(|token| token.is(";")) {
        return refuse(Kind::WriteAttempt, token, "only one statement is allowed");
    }
    // INTO is reserved on both engines, and marks INSERT, REPLACE, MERGE and SELECT INTO.
    let writes = |three: &&[Token]| {
        let starts = three[0].is("(") || three[0].is(")");
        (three[1].is("into") && !three[0].is(".") && !three[0].is("as"))
            || (starts && three[1].is("delete") && three[2].is("from"))
    };
    if let Some(three) = tokens.windows(3).find(writes) {
        return refuse(Kind::WriteAttempt, &three[1], "only a query that reads is allowed");
    }
    // An unbound parameter is NULL on SQLite, so the query would find nothing and pass.
    if let Some(token) = tokens.iter().find(|token| token.class == Class::Parameter && !parameters) {
        return refuse(Kind::BadSql, token, "nothing is bound to a query");
    }
    Ok(tokens)
}

/// Whether two queries differ only in spacing, comments and the letter case of words.
pub fn same_text(a: &[Token], b: &[Token]) -> bool {
    let same = |(a, b): (&Token, &Token)| a.text == b.text || (a.class == Class::Word && b.is(a.text));
    a.len() == b.len() && a.iter().zip(b).all(same)
}
