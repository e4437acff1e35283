//! One spelling for each meaning of an expression, on both engines. Only rewrites that keep the
//! meaning are made, so two texts that still differ may be equal, but never the other way round.
//!
//! The grammar's tree is lowered to a `term`, simplified, and printed. Users' declarations hold the
//! output and hashes of it, so any change to it needs a new `CANONICAL_FORM`.
//!
//! A canonicalizer with `spellings` reads more than form 1 does. What it prints is only ever compared, and
//! never stored or shown, so that may change.

mod casts;
mod clauses;
mod constants;
mod forms;
mod key;
mod lower;
mod operand;
mod print;
mod simplify;
mod stored;
mod term;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use constants::{Speller, Spellings};
pub use key::Collations;
use lower::Lowering;
pub use print::identifier;
use term::Term;

use super::types::Type;
use crate::base::limits::deeply;
use crate::base::{Dialect, Result};
use crate::sql::ast::{Clause, ColumnDefault, Expr, Path};
use crate::sql::words;

/// How a text begins that is kept word by word, and so is equal only to the same words.
pub const UNPARSED: &str = "unparsed(";

/// What an expression's names mean. Its methods fail only on text that can't be split into words.
#[derive(Clone, Copy)]
pub struct Canonicalizer<'a> {
    /// The dialect that the text is written in. That of a declaration is Postgres's on both engines.
    pub dialect: Dialect,
    pub default_schema: &'a str,
    /// The columns of its table; `None` in a view or a trigger.
    pub columns: Option<&'a BTreeMap<String, Type>>,
    /// Names are lower-cased, to compare with an engine that ignores their case.
    pub folds_names: bool,
    /// For functions and policies, which form 1 doesn't hold. It would drop the qualifiers in a subquery, print
    /// `true` as 1, and take a column `"user"` for `USER`.
    pub tells_more_apart: bool,
    /// How Postgres spells constants; `None` for form 1.
    pub spellings: Option<&'a Spellings>,
}

pub fn unparsed(text: &str) -> String {
    format!("{UNPARSED}{text})")
}

impl<'a> Canonicalizer<'a> {
    pub fn with_columns(&self, columns: &'a BTreeMap<String, Type>) -> Self {
        Self { columns: Some(columns), ..*self }
    }

    pub fn telling_more_apart(&self) -> Self {
        Self { tells_more_apart: true, ..*self }
    }

    /// An expression that stands by itself.
    pub fn expression_text(&self, sql: &str) -> Result<String> {
        deeply(|| self.printed(lower::text(self, sql, 0), sql))
    }

    /// An expression of a statement that has been read from `source`.
    pub fn expression(&self, source: &str, expr: &Expr) -> Result<String> {
        deeply(|| self.printed(Lowering { scope: self, source }.expression(expr, 0), expr.span.text(source)))
    }

    /// The same, where the grammar may have passed over it.
    pub fn clause(&self, source: &str, clause: &Clause) -> Result<String> {
        match &clause.expr {
            Ok(expr) => self.expression(source, expr),
            Err(_) => self.printed(None, clause.span.text(source)),
        }
    }

    /// A default that stands by itself, as its column stores it; `None` for NULL.
    pub fn default_text(&self, sql: &str, column: &Type) -> Result<Option<String>> {
        deeply(|| self.printed_default(lower::text(self, sql, 0), sql, column))
    }

    /// The same for a default of a table that has been read from `source`.
    pub fn default(&self, source: &str, default: &ColumnDefault, column: &Type) -> Result<Option<String>> {
        deeply(|| match default {
            ColumnDefault::Text(text) => Ok(stored::default(self, Term::Text(text.clone()), column)),
            ColumnDefault::Expression(Clause { expr, span }) => {
                let term =
                    expr.as_ref().ok().and_then(|expr| Lowering { scope: self, source }.expression(expr, 0));
                self.printed_default(term, span.text(source), column)
            }
        })
    }

    /// A view's query, a trigger's body, or any other clauses.
    pub fn clauses(&self, sql: &str) -> Result<String> {
        deeply(|| clauses::print(&Self { columns: None, ..*self }, sql, 0))
    }

    pub fn name(&self, name: &str) -> String {
        if self.folds_names { name.to_ascii_lowercase() } else { name.into() }
    }

    fn goes_beyond_form_1(&self) -> bool {
        self.spellings.is_some()
    }

    fn printed(&self, term: Option<Term>, sql: &str) -> Result<String> {
        match term {
            Some(term) => Ok(simplify::whole(self, constants::respelled(self, term, None), None).to_string()),
            None if self.tells_more_apart => {
                let mut as_quoted = Vec::new();
                words::for_each_significant(self.dialect, sql, &mut |word| as_quoted.push(word.to_owned()));
                Ok(unparsed(&as_quoted.join(" ")))
            }
            None => Ok(unparsed(&words::normalized(self.dialect, sql)?)),
        }
    }

    fn printed_default(&self, term: Option<Term>, sql: &str, column: &Type) -> Result<Option<String>> {
        match term {
            Some(term) => Ok(stored::default(self, constants::respelled(self, term, Some(column)), column)),
            None => self.printed(None, sql).map(Some),
        }
    }

    fn path(&self, path: &Path) -> String {
        self.qualified(path.qualifiers.iter().chain([&path.name]).map(|name| name.folded.as_str()))
    }

    /// The name of a function, a type or a collation, without a schema that goes without saying.
    fn qualified<'p>(&self, parts: impl Iterator<Item = &'p str>) -> String {
        let mut parts = parts.peekable();
        let mut printed = Vec::new();
        let mut is_first = true;
        while let Some(part) = parts.next() {
            let is_schema = is_first && parts.peek().is_some();
            if !is_schema || (part != self.default_schema && part != "pg_catalog") {
                printed.push(identifier(&self.name(part)));
            }
            is_first = false;
        }
        printed.join(".")
    }
}
