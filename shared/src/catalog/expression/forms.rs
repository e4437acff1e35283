//! Spellings that mean the same, built as one tree.

use super::Expr;

pub(super) fn binary(operator: &str, left: Expr, right: Expr) -> Expr {
    Expr::Infix(operator.into(), vec![left, right])
}

pub(super) fn chain(operator: &str, operands: Vec<Expr>) -> Expr {
    let mut flat = Vec::new();
    for operand in operands {
        match operand {
            Expr::Infix(own, inner) if own == operator && flat.is_empty() => flat = inner,
            Expr::Infix(own, inner) if own == operator => flat.extend(inner),
            other => flat.push(other),
        }
    }
    if flat.len() == 1 { flat.remove(0) } else { Expr::Infix(operator.into(), flat) }
}

/// As Postgres stores it: constants stay a list if there are several, and the rest become comparisons.
pub(super) fn membership(negated: bool, operand: Expr, list: Vec<Expr>) -> Expr {
    let (constants, others): (Vec<_>, Vec<_>) = list.iter().cloned().partition(|item| !item.reads_a_column());
    let grouped = constants.len() > 1 || list.is_empty();
    let (equals, joined) = if negated { ("<>", "AND") } else { ("=", "OR") };
    let mut parts = Vec::from_iter(grouped.then(|| Expr::In {
        negated,
        operand: operand.clone().into(),
        list: constants,
    }));
    parts.extend(
        if grouped { others } else { list }.into_iter().map(|item| binary(equals, operand.clone(), item)),
    );
    chain(joined, parts)
}

pub(super) fn distinct(negated: bool, left: Expr, right: Expr) -> Expr {
    match right {
        Expr::Null => Expr::Postfix(left.into(), if negated { "IS NULL" } else { "IS NOT NULL" }.into()),
        right => binary(if negated { "IS NOT DISTINCT FROM" } else { "IS DISTINCT FROM" }, left, right),
    }
}

pub(super) fn call(name: &str, mut args: Vec<Expr>) -> Expr {
    let name = match name {
        "now" | "transaction_timestamp" if args.is_empty() => {
            return Expr::Verbatim("CURRENT_TIMESTAMP".into());
        }
        "datetime" if args == [Expr::Text("now".into())] => {
            return Expr::Verbatim("CURRENT_TIMESTAMP".into());
        }
        "like_escape" if args.len() == 2 => return binary("ESCAPE", args.remove(0), args.remove(0)),
        "ifnull" => "coalesce",
        "btrim" => "trim",
        "char_length" | "character_length" => "length",
        other => other,
    };
    Expr::Call(name.into(), args)
}

/// A fraction keeps its decimal places: `x / 2` and `x / 2.0` differ, and so do 1.5 and 1.50 as text.
pub(super) fn number(text: &str) -> String {
    let text = text.to_ascii_lowercase().replace('_', "");
    match text.strip_prefix("0x").and_then(|digits| i64::from_str_radix(digits, 16).ok()) {
        Some(hex) => hex.to_string(),
        None if text.starts_with('.') => format!("0{text}"),
        None => text,
    }
}
