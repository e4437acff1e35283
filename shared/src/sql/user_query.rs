//! A user's query, made fit to stand in parentheses inside a statement of ours, with what it reads.

use std::collections::BTreeSet;

use super::admission::{Parameters, read_only_tokens};
use super::ast::Span;
use super::lexer::{self, Token};
use super::resolve::{self, Reads};
use super::rewrite::Rewriter;
use super::{Relation, Understood, grammar, quote};
use crate::base::cache::Cached;
use crate::base::{Dialect, Result};

/// Where canary's helper functions are, on Postgres. They must be found whatever `search_path` a
/// check was installed with.
#[derive(Clone, Copy)]
pub struct HelperSchema<'a> {
    pub schema: &'a str,
    pub is_helper: fn(&str) -> bool,
}

pub struct UserQuery {
    /// One query without its semicolon. On SQLite no name in it can be taken for a string.
    pub text: String,
    /// Resolved without a schema. Its spans are in the text as the user wrote it.
    pub reads: Understood<Reads>,
    /// The unqualified names that it may read as relations, folded as the engine folds them. If it
    /// isn't understood, that is every name in it.
    pub possible_relations: BTreeSet<String>,
    /// Likewise the functions that it may call, by their names without any schema.
    pub possible_calls: BTreeSet<String>,
    /// Every name in it, whatever it names.
    pub names: BTreeSet<String>,
}

impl Cached for UserQuery {
    const CAPACITY: usize = 8 << 20;
}

impl UserQuery {
    pub fn parse(
        dialect: Dialect,
        sql: &str,
        parameters: Parameters,
        helpers: Option<HelperSchema>,
    ) -> Result<Self> {
        let reads = grammar::query(dialect, sql)
            .map(|query| resolve::query(dialect, &query, resolve::UNKNOWN_SCHEMA));
        // Only now, so that they aren't held beside the grammar's tokens and its tree.
        let tokens = read_only_tokens(dialect, sql, parameters)?;

        let mut rewriter = Rewriter::new(sql);
        if dialect == Dialect::Sqlite {
            for token in tokens.iter().filter(|token| token.text.starts_with('"')) {
                rewriter.replace(token.span(), quote(dialect, &token.unquoted()));
            }
        }
        if let Some(HelperSchema { schema, is_helper }) = helpers {
            let calls = possible_calls(dialect, &reads, &tokens);
            for call in calls.iter().filter(|call| !call.is_qualified && is_helper(&call.name)) {
                rewriter.replace(call.span, format!("{}.{}", quote(dialect, schema), call.name));
            }
        }
        let text = rewriter.render(Span { start: tokens[0].start, end: tokens[tokens.len() - 1].end() })?;
        Ok(Self::new(dialect, text, reads, &tokens))
    }

    /// What the view that this CREATE VIEW makes reads. Its text is that of the whole statement.
    pub fn of_view(dialect: Dialect, create: &str) -> Result<Self> {
        let reads = grammar::view(dialect, create)
            .map(|view| resolve::query(dialect, &view.query, resolve::UNKNOWN_SCHEMA));
        Ok(Self::new(dialect, create.into(), reads, &lexer::abridged(dialect, create)?))
    }

    fn new(dialect: Dialect, text: String, reads: Understood<Reads>, tokens: &[Token]) -> Self {
        let possible_relations =
            reads.as_ref().map_or_else(|_| every_name(dialect, tokens), unqualified_relations);
        let possible_calls =
            possible_calls(dialect, &reads, tokens).into_iter().map(|call| call.name).collect();
        let names = every_name(dialect, tokens);
        Self { text, reads, possible_relations, possible_calls, names }
    }

    /// All that it may read, each with its schema if the query gives one.
    pub fn relations(&self) -> BTreeSet<Relation> {
        match &self.reads {
            Ok(reads) => reads.relations.iter().map(|used| used.relation.clone()).collect(),
            Err(_) => self.possible_relations.iter().map(Relation::unqualified).collect(),
        }
    }

    /// Whether it may read a relation of this name, in whichever schema.
    pub fn may_read(&self, name: &str) -> bool {
        match &self.reads {
            Ok(reads) => reads.relations.iter().any(|used| used.relation.name == name),
            Err(_) => self.possible_relations.contains(name),
        }
    }
}

struct PossibleCall {
    name: String,
    span: Span,
    is_qualified: bool,
}

fn unqualified_relations(reads: &Reads) -> BTreeSet<String> {
    let relations = reads.relations.iter().map(|used| &used.relation);
    relations.filter(|relation| relation.schema.is_none()).map(|relation| relation.name.clone()).collect()
}

fn possible_calls(dialect: Dialect, reads: &Understood<Reads>, tokens: &[Token]) -> Vec<PossibleCall> {
    let Ok(reads) = reads else { return every_possible_call(dialect, tokens) };
    let call = |used: &resolve::FunctionUse| PossibleCall {
        name: used.function.name.clone(),
        span: used.span,
        is_qualified: used.function.schema.is_some(),
    };
    reads.functions.iter().map(call).collect()
}

/// SQLite takes a string for a name wherever only a name can stand.
fn possible_name(dialect: Dialect, token: &Token) -> Option<String> {
    if dialect == Dialect::Sqlite && token.text.starts_with('\'') {
        return Some(token.unquoted().to_ascii_lowercase());
    }
    token.name(dialect)
}

fn every_name(dialect: Dialect, tokens: &[Token]) -> BTreeSet<String> {
    let mut names: Vec<_> = tokens.iter().filter_map(|token| possible_name(dialect, token)).collect();
    if dialect == Dialect::Postgres {
        for three in tokens.windows(3).filter(|three| three[0].is("u") && three[1].is("&")) {
            names.extend(lexer::unicode::readings(&three[2].unquoted()));
        }
    }
    names.into_iter().map(|name| lexer::shortened(dialect, name)).collect()
}

/// Every name with a parenthesis after it.
fn every_possible_call(dialect: Dialect, tokens: &[Token]) -> Vec<PossibleCall> {
    let mut calls = Vec::new();
    for (position, pair) in tokens.windows(2).enumerate().filter(|(_, pair)| pair[1].is("(")) {
        if let Some(name) = possible_name(dialect, &pair[0]) {
            let is_qualified = position > 0 && tokens[position - 1].is(".");
            calls.push(PossibleCall { name, span: pair[0].span(), is_qualified });
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELPERS: HelperSchema = HelperSchema { schema: "Ext", is_helper: |name| name == "canary_now" };

    #[test]
    fn no_sqlite_name_can_be_taken_for_a_string() {
        let sql = r#"/* a */ SELECT "a""b", 'c"' FROM t; "#;
        let query = UserQuery::parse(Dialect::Sqlite, sql, Parameters::Refused, None).unwrap();
        assert_eq!(query.text, r#"SELECT `a"b`, 'c"' FROM t"#);
    }

    #[test]
    fn only_a_call_of_a_helper_gets_its_schema() {
        let sql = "SELECT canary_now(), own.canary_now() FROM t AS canary_now(a)";
        let query = UserQuery::parse(Dialect::Postgres, sql, Parameters::Refused, Some(HELPERS)).unwrap();
        assert_eq!(query.text, r#"SELECT "Ext".canary_now(), own.canary_now() FROM t AS canary_now(a)"#);
    }

    #[test]
    fn what_is_not_understood_may_read_every_name_in_it() {
        let sql = "SELECT canary_now() FROM a FUTURE JOIN b SOMEHOW c";
        let query = UserQuery::parse(Dialect::Postgres, sql, Parameters::Refused, Some(HELPERS)).unwrap();
        assert!(query.reads.is_err());
        assert!(["a", "b", "c"].iter().all(|name| query.may_read(name)));
        assert!(query.text.starts_with(r#"SELECT "Ext".canary_now()"#));
    }
}
