//! Finds the calls of helpers in a query, and puts a form in the place of each.

use super::edits::NestedEdits;
use super::forms::{Argument, Forms, KnownType};
use crate::base::limits::PACK;
use crate::base::{Dialect, Result};
use crate::sql::ast::{
    BinaryOperator, Call, Expr, ExprKind, FromItem, FromKind, Literal, Query, Select, SelectItem, Span,
};
use crate::sql::resolve;

/// As the extension declares a helper.
struct Signature {
    name: &'static str,
    parameters: &'static [&'static str],
    result: KnownType,
}

const SIGNATURES: &[Signature] = &[
    Signature { name: "canary_version", parameters: &[], result: KnownType::Text },
    Signature { name: "canary_now", parameters: &[], result: KnownType::Float },
    Signature { name: "canary_epoch", parameters: &["ts"], result: KnownType::Float },
    Signature { name: "canary_age", parameters: &["ts"], result: KnownType::Float },
    Signature { name: "canary_iso", parameters: &["ts"], result: KnownType::Text },
    Signature { name: "canary_json_valid", parameters: &["document"], result: KnownType::Other },
    Signature { name: "canary_json_remove", parameters: &["document", "path"], result: KnownType::Text },
    Signature { name: "canary_match", parameters: &["subject", "regex"], result: KnownType::Other },
    Signature { name: "canary_observed_at", parameters: &["fact"], result: KnownType::Float },
    Signature { name: "canary_fact_source", parameters: &["fact"], result: KnownType::Text },
];

enum Change<'a> {
    Call(&'a Call, &'static Signature),
    /// A column or a FROM item that was named after a helper keeps that name.
    Name(&'static str),
}

pub fn rewrite(sql: &str, query: &Query, forms: &Forms) -> Result<String> {
    let (_, parts) = resolve::query_with_parts(Dialect::Postgres, query, resolve::UNKNOWN_SCHEMA);
    let mut changes = Vec::new();
    for expr in parts.expressions.iter().flat_map(|expr| expr.descendants()) {
        if let Some((call, signature)) = helper_call(expr) {
            changes.push((expr.span, Change::Call(call, signature)));
        }
    }
    let mut group_keys = Vec::new();
    for select in &parts.selects {
        changes.extend(default_names(select).into_iter().map(|(span, name)| (span, Change::Name(name))));
        group_keys.extend(computed_group_keys(select, sql).into_iter().map(shape));
    }
    // The sort is stable, so a call is replaced before it is named.
    changes.sort_by_key(|(span, _)| span.end - span.start);

    let mut edits = NestedEdits::new(sql);
    for (span, change) in changes {
        let text = match change {
            Change::Name(name) => format!("{} AS {name}", edits.take(span)?),
            Change::Call(call, signature) => {
                // The server will say that there is no such function.
                let Some(values) = in_declared_order(call, signature, sql) else { continue };
                let mut arguments = Vec::new();
                for value in values {
                    arguments.push(Argument {
                        // This makes a bare string a text, and a domain its base type.
                        sql: format!("COALESCE({}, NULL)", edits.take(value.span)?),
                        written: value.span.text(sql),
                        literal: string_literal(value, sql),
                        known_type: known_type(value, sql),
                        fits_in_subquery: fits_in_subquery(value, &group_keys),
                    });
                }
                // Like a call, and unlike most expressions, COALESCE can stand in FROM.
                format!("COALESCE({})", forms.of(signature.name, &arguments)?)
            }
        };
        // A form repeats its argument, so it grows quickly with each helper around another.
        PACK.check(text.len(), "the plain SQL for helpers that are nested so deeply")?;
        edits.replace(span, text);
    }
    edits.finish()
}

fn helper_call(expr: &Expr) -> Option<(&Call, &'static Signature)> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    let name = call.name.unqualified()?;
    let signature = SIGNATURES.iter().find(|signature| signature.name == name)?;
    let is_plain = call.span.end == call.parentheses.end && !call.distinct && call.order_by.is_empty();
    is_plain.then_some((call, signature))
}

/// `None` if the arguments don't fit the signature.
fn in_declared_order<'a>(call: &'a Call, signature: &Signature, sql: &str) -> Option<Vec<&'a Expr>> {
    if call.arguments.len() != signature.parameters.len() {
        return None;
    }
    let mut values = vec![None; call.arguments.len()];
    for (mut position, argument) in call.arguments.iter().enumerate() {
        if argument.lead.start < argument.lead.end {
            let name = argument.lead.text(sql).trim_matches(|character: char| !character.is_alphabetic());
            position = signature.parameters.iter().position(|known| known.eq_ignore_ascii_case(name))?;
        }
        values[position] = argument.value.as_ref();
    }
    values.into_iter().collect()
}

fn string_literal(expr: &Expr, sql: &str) -> Option<String> {
    let expr = expr.without_parentheses();
    let ExprKind::Literal(Literal::String) = expr.kind else { return None };
    Some(sql[expr.span.start + 1..expr.span.end - 1].replace("''", "'"))
}

fn known_type(mut expr: &Expr, sql: &str) -> KnownType {
    let mut is_in_sum = false;
    while let ExprKind::Binary { operator: BinaryOperator::Add | BinaryOperator::Subtract, left, .. } =
        &expr.without_parentheses().kind
    {
        is_in_sum = true;
        expr = left;
    }
    let expr = expr.without_parentheses();
    let found = match &expr.kind {
        ExprKind::Literal(Literal::String | Literal::SpecialString) => KnownType::Text,
        ExprKind::Cast { type_name, .. } if type_name.text(sql).eq_ignore_ascii_case("text") => {
            KnownType::Text
        }
        _ => helper_call(expr).map_or(KnownType::Other, |(_, signature)| signature.result),
    };
    if is_in_sum && found != KnownType::Float { KnownType::Other } else { found }
}

/// Each place without an alias to which Postgres gives a helper's name.
fn default_names(select: &Select) -> Vec<(Span, &'static str)> {
    let mut names = Vec::new();
    for item in select.items.iter().filter(|item| item.alias.is_none()) {
        if let Some((_, signature)) = helper_call(name_giver(&item.expr)) {
            names.push((item.expr.span, signature.name));
        }
    }
    let mut pending: Vec<&FromItem> = select.from.iter().collect();
    while let Some(item) = pending.pop() {
        match &item.kind {
            FromKind::Join(join) => pending.extend([&join.left, &join.right]),
            FromKind::Parenthesized(inner) => pending.push(inner),
            FromKind::Functions { functions, .. } if item.alias.is_none() => {
                if let Some((_, signature)) = functions.first().and_then(helper_call) {
                    names.push((item.span, signature.name));
                }
            }
            _ => {}
        }
    }
    names
}

/// The part of a result column after which it is named.
fn name_giver(mut expr: &Expr) -> &Expr {
    loop {
        expr = match &expr.kind {
            ExprKind::Parenthesized(operand)
            | ExprKind::Cast { operand, .. }
            | ExprKind::Collate { operand, .. } => operand,
            ExprKind::Case(case) => match &case.otherwise {
                Some(otherwise) => otherwise,
                None => return expr,
            },
            _ => return expr,
        };
    }
}

/// What a select groups by, other than columns. A key may give a result column by its number or its name.
fn computed_group_keys<'a>(select: &'a Select, sql: &str) -> Vec<&'a Expr> {
    let has_star = select.items.iter().any(|item| matches!(item.expr.kind, ExprKind::Star(_)));
    let mut keys = Vec::new();
    let mut pending: Vec<_> = select.group_by.iter().collect();
    while let Some(key) = pending.pop() {
        let key = key.without_parentheses();
        let is_meant = |position: usize, item: &SelectItem| match &key.kind {
            ExprKind::Column(path) => match (&item.alias, &name_giver(&item.expr).kind) {
                (Some(alias), _) => alias.folded == path.name.folded,
                (None, ExprKind::Call(call)) => call.name.name.folded == path.name.folded,
                (None, _) => false,
            },
            _ => has_star || key.span.text(sql).parse() == Ok(position + 1),
        };
        match &key.kind {
            ExprKind::GroupingSet(members) | ExprKind::Row(members) => pending.extend(members),
            ExprKind::Column(_) | ExprKind::Literal(Literal::Number) => {
                let items = select.items.iter().enumerate();
                keys.extend(
                    items.filter(|(position, item)| is_meant(*position, item)).map(|(_, item)| &item.expr),
                );
            }
            _ => keys.push(key),
        }
    }
    keys.retain(|key| !is_column(key));
    keys
}

fn is_column(expr: &Expr) -> bool {
    matches!(expr.without_parentheses().kind, ExprKind::Column(_))
}

/// The columns and functions in an expression. Two that Postgres takes for the same have the same.
fn shape(expr: &Expr) -> Vec<&str> {
    let mut names = Vec::new();
    for part in expr.descendants() {
        match &part.kind {
            ExprKind::Column(path) => names.push(path.name.folded.as_str()),
            ExprKind::Call(call) => names.push(call.name.name.folded.as_str()),
            _ => {}
        }
    }
    names
}

/// Whether it would mean the same in a subquery. A window function would not, nor an aggregate that
/// names no column; and there Postgres doesn't recognize an expression that the query is grouped by.
/// The answer is the same wherever the expression stands, so that a call in GROUP BY matches its twin.
fn fits_in_subquery(expr: &Expr, group_keys: &[Vec<&str>]) -> bool {
    expr.descendants().filter(|part| !is_column(part)).all(|part| {
        if let ExprKind::Call(call) = &part.kind {
            let may_be_aggregate = !call.arguments.is_empty() && helper_call(part).is_none();
            if call.over.is_some() || (may_be_aggregate && !part.descendants().any(is_column)) {
                return false;
            }
        }
        group_keys.is_empty() || !group_keys.contains(&shape(part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::helpers::HELPERS;

    #[test]
    fn every_helper_has_a_signature() {
        let declared: Vec<_> = SIGNATURES.iter().map(|known| (known.name, known.parameters.len())).collect();
        assert_eq!(
            declared,
            HELPERS.iter().map(|helper| (helper.name, helper.arguments)).collect::<Vec<_>>()
        );
    }
}
