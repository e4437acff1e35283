//! The canonical text of an index's key.

use std::collections::BTreeMap;

use super::{Canonicalizer, identifier};
use crate::base::{Dialect, Result};
use crate::sql::ast::{CastSyntax, Expr, ExprKind, IndexKey};
use crate::sql::grammar;

/// The collation of each of a table's columns that has one. A key has it too, unless it says otherwise.
pub type Collations = BTreeMap<String, String>;

/// A key without the parentheses and the COLLATE that enclose all of it.
struct Peeled<'a> {
    value: &'a Expr,
    collation: Option<&'a String>,
}

impl Canonicalizer<'_> {
    /// A key as a declaration gives it. One that isn't understood stays as it is.
    pub fn key_text(&self, sql: &str, collations: &Collations) -> Result<String> {
        match grammar::portable_index_key(sql) {
            Ok(key) => self.key(sql, &key, collations),
            Err(_) => Ok(sql.into()),
        }
    }

    pub fn key(&self, source: &str, key: &IndexKey, collations: &Collations) -> Result<String> {
        let Peeled { value, mut collation } = self.peel(&key.expr);
        let mut text = if let Some(column) = self.keyed_column(source, value) {
            collation = collation.or(collations.get(&column));
            identifier(&column)
        } else {
            let text = self.expression(source, value)?;
            let looks_like_a_call = text.ends_with(')') && !text.starts_with('(');
            if looks_like_a_call { text } else { format!("({text})") }
        };
        if let Some(collation) = collation.filter(|name| !["binary", "default"].contains(&name.as_str())) {
            text += &format!(" COLLATE {}", identifier(&self.name(collation)));
        }
        if let Some(class) = key.class {
            text += &format!(" {}", self.clauses(class.text(source))?);
        }
        if key.descending {
            text += " DESC";
        }
        if let Some(is_first) = key.nulls_first {
            text += if is_first { " NULLS FIRST" } else { " NULLS LAST" };
        }
        Ok(text)
    }

    /// The column that is the whole key. To SQLite, a quoted name that is no column's is a string.
    fn keyed_column(&self, source: &str, value: &Expr) -> Option<String> {
        let name = match &value.kind {
            ExprKind::Column(path) => self.name(path.unqualified()?),
            // Form 1 prints a keyword, such as NULL, as a name.
            _ if is_one_keyword(value.span.text(source)) => value.span.text(source).to_ascii_lowercase(),
            _ => return None,
        };
        let is_string = self.dialect == Dialect::Sqlite
            && self.columns.is_some_and(|columns| !columns.contains_key(&name));
        if is_string { None } else { Some(name) }
    }

    /// The outermost COLLATE is the one that counts.
    fn peel<'a>(&self, key: &'a Expr) -> Peeled<'a> {
        let mut peeled = Peeled { value: key, collation: None };
        loop {
            // On Postgres a COLLATE outside all parentheses is a clause of the key.
            let is_clause = self.dialect == Dialect::Postgres && peeled.value.span == key.span;
            match &peeled.value.kind {
                ExprKind::Parenthesized(inner) => peeled.value = inner,
                ExprKind::Collate { operand, collation } if is_clause || is_one_unit(operand) => {
                    peeled.value = operand;
                    peeled.collation.get_or_insert(&collation.name.folded);
                }
                _ => return peeled,
            }
        }
    }
}

fn is_one_keyword(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

/// One word, one pair of parentheses, or one of each. After anything else, form 1 leaves a COLLATE
/// inside the expression.
fn is_one_unit(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Column(path) => path.qualifiers.is_empty(),
        ExprKind::Call(call) => call.name.qualifiers.is_empty(),
        ExprKind::Cast { syntax, .. } => *syntax == CastSyntax::Call,
        ExprKind::Literal(_) | ExprKind::Parenthesized(_) | ExprKind::Row(_) => true,
        _ => false,
    }
}
