//! Takes out the casts that Postgres adds. It prints those just like the ones that people write, so a
//! cast goes only where the expression would have had that type anyway.

use super::forms::number;
use super::{Canonicalizer, Expr, identifier};
use crate::base::Dialect;
use crate::catalog::types::Type;

/// Functions that give one of their arguments.
const CHOICES: [&str; 4] = ["coalesce", "nullif", "greatest", "least"];

/// `wanted` is the type of the column that the expression is the default of.
pub(super) fn simplify(scope: &Canonicalizer, expr: Expr, wanted: Option<&Type>) -> Expr {
    numbered(scope, uncast(scope, inside(scope, expr), wanted.cloned().as_slice(), false))
}

/// To SQLite true is 1. A view or a trigger is never compared across engines, so Postgres's keep theirs.
fn numbered(scope: &Canonicalizer, expr: Expr) -> Expr {
    match expr {
        Expr::Bool(truth) if scope.dialect == Dialect::Sqlite || scope.columns.is_some() => {
            Expr::Number(u8::from(truth).to_string())
        }
        other => other,
    }
}

/// SQLite has no booleans, so its way to test one is to compare it.
fn truth_test(scope: &Canonicalizer, operator: String, mut operands: Vec<Expr>) -> Expr {
    let is_flag = |operand| type_of(scope, operand).is_some_and(|kind| kind.portable == "boolean");
    let truth = match &operands[..] {
        [flag, Expr::Number(digit)] if is_flag(flag) && (digit == "0" || digit == "1") => digit == "1",
        _ => return Expr::Infix(operator, operands),
    };
    match (operator.as_str(), truth) {
        ("=", true) => operands.remove(0),
        ("=", false) => Expr::Prefix("NOT ".into(), operands.remove(0).into()),
        ("IS NOT DISTINCT FROM", _) => {
            Expr::Postfix(operands.remove(0).into(), format!("IS {truth}").to_uppercase())
        }
        _ => Expr::Infix(operator, operands),
    }
}

/// Simplifies the operands, and leaves a cast of the whole alone.
fn inside(scope: &Canonicalizer, expr: Expr) -> Expr {
    let one = |expr: Box<Expr>| Box::new(simplify(scope, *expr, None));
    match expr {
        Expr::Cast(operand, kind) => match inside(scope, *operand) {
            Expr::Array(items)
                if !items.is_empty()
                    && let Some(element) = kind.element() =>
            {
                inside(
                    scope,
                    Expr::Array(
                        items.into_iter().map(|item| Expr::Cast(item.into(), element.clone())).collect(),
                    ),
                )
            }
            operand => Expr::Cast(uncast(scope, operand, &[], true).into(), kind),
        },
        Expr::Prefix(operator, operand) => Expr::Prefix(operator, one(operand)),
        Expr::Postfix(operand, operator) => Expr::Postfix(one(operand), operator),
        Expr::Infix(operator, operands) => {
            let mut operands = together(scope, operands, Some(&operator));
            // Both engines read a quoted value as the column that it is compared with.
            if let [column @ Expr::Column(_), value @ Expr::Text(_)] = &mut operands[..]
                && ["=", "<>", "<", "<=", ">", ">="].contains(&operator.as_str())
                && let Some(kind) =
                    type_of(scope, column).filter(|kind| kind.rank() > 0 || kind.portable == "timestamp")
            {
                *value = super::stored(value.clone(), &kind);
            }
            truth_test(scope, operator, operands)
        }
        Expr::In { negated, operand, list } => {
            let mut list = together(scope, [vec![*operand], list].concat(), None);
            Expr::In { negated, operand: list.remove(0).into(), list }
        }
        Expr::Call(name, args) if ["sqrt", "power", "ln", "exp"].contains(&name.as_str()) => {
            let double = [Type::named(Dialect::Postgres, "double precision")];
            let is_integer = |arg: &Expr| matches!(arg, Expr::Cast(inner, _) if type_of(scope, inner).is_some_and(|kind| kind.rank() == 1));
            let promote = |arg: Expr| {
                if is_integer(&arg) && type_of(scope, &arg).is_some_and(|kind| kind == double[0]) {
                    uncast(scope, arg, &double, false)
                } else {
                    arg
                }
            };
            Expr::Call(name, args.into_iter().map(|arg| promote(inside(scope, arg))).collect())
        }
        // A function such as jsonb_build_object can tell true from 1.
        Expr::Call(name, args) if scope.dialect == Dialect::Postgres && !CHOICES.contains(&name.as_str()) => {
            let truths: Vec<_> =
                args.iter().map(|arg| matches!(arg, Expr::Bool(_)).then(|| arg.clone())).collect();
            let args = truths.into_iter().zip(together(scope, args, None));
            Expr::Call(name, args.map(|(truth, arg)| truth.unwrap_or(arg)).collect())
        }
        Expr::Call(name, args) => Expr::Call(name, together(scope, args, None)),
        Expr::Array(items) => Expr::Array(together(scope, items, None)),
        Expr::Phrase(parts) => {
            let (words, operands): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            let is_implied = |(word, operand): &(String, Expr)| word == "ELSE" && *operand == Expr::Null;
            Expr::Phrase(
                words
                    .into_iter()
                    .zip(together(scope, operands, None))
                    .filter(|part| !is_implied(part))
                    .collect(),
            )
        }
        leaf => leaf,
    }
}

/// Operands that Postgres brings to a common type.
fn together(scope: &Canonicalizer, operands: Vec<Expr>, operator: Option<&str>) -> Vec<Expr> {
    let operands: Vec<_> = operands.into_iter().map(|operand| inside(scope, operand)).collect();
    let first_cast =
        operands.iter().position(|operand| matches!(operand, Expr::Cast(inner, _) if inner.reads_a_column()));
    // Only an operand that keeps its type can give it to the others.
    let keeps =
        |(index, operand): &(usize, &Expr)| !matches!(operand, Expr::Cast(..)) || Some(*index) == first_cast;
    let mut types: Vec<_> = operands
        .iter()
        .enumerate()
        .filter(keeps)
        .filter_map(|(index, operand)| Some((index, type_of(scope, operand)?)))
        .collect();
    // Two of a type are enough for each operand to have another of it, however long the list.
    types.sort_by(|a, b| a.1.native.cmp(&b.1.native));
    let types: Vec<_> = types.chunk_by(|a, b| a.1 == b.1).flat_map(|same| same.iter().take(2)).collect();
    let settle = |(index, operand): (usize, Expr)| {
        let others: Vec<_> =
            types.iter().filter(|(own, _)| *own != index).map(|(_, kind)| kind.clone()).collect();
        if operator.is_some_and(|operator| chooses_operator(scope, &operand, operator, &others)) {
            return operand;
        }
        numbered(scope, uncast(scope, operand, &others, matches!(operator, Some("/" | "%"))))
    };
    operands.into_iter().enumerate().map(settle).collect()
}

/// Postgres has operators for mixed integers and mixed floats, so it adds neither of these casts: one
/// makes the arithmetic 64 bits wide, and the other rounds to single precision.
fn chooses_operator(scope: &Canonicalizer, operand: &Expr, operator: &str, others: &[Type]) -> bool {
    let Expr::Cast(inner, kind) = operand else { return false };
    match (&**inner, kind.base.as_str()) {
        (Expr::Number(digits), "bigint") => {
            ["+", "-", "*", "<<"].contains(&operator)
                && digits.parse::<i32>().is_ok()
                && !others.iter().any(|other| other.base == "bigint" || other.rank() > 1)
        }
        (inner, "real") => {
            inner.reads_a_column() && type_of(scope, inner).is_none_or(|own| own.base != "real")
        }
        _ => false,
    }
}

/// Drops the cast around `expr` if it changes nothing beside operands of the types `others`. Where
/// `exact`, even an integer's promotion matters.
fn uncast(scope: &Canonicalizer, expr: Expr, others: &[Type], exact: bool) -> Expr {
    let Expr::Cast(operand, kind) = expr else { return expr };
    let own = type_of(scope, &operand);
    let beside_same = others.iter().any(|other| other.base == kind.base);
    let promoted = kind.rank() > 1 && others.iter().any(|other| other.rank() >= kind.rank());
    match *operand {
        Expr::Null => Expr::Null,
        _ if kind.is_bounded() => Expr::Cast(operand, kind),
        // On its way to another type, this one loses its trailing spaces.
        Expr::Text(text) if exact && kind.base == "bpchar" && text.ends_with(' ') => {
            Expr::Cast(Expr::Text(text).into(), kind)
        }
        Expr::Text(text) if kind.is_text() => Expr::Text(text),
        // A SQLite column can hold any kind of value, so this cast does something. The plus keeps it
        // from being dropped when the text is read again, as Postgres would read it.
        Expr::Column(_)
            if scope.dialect == Dialect::Sqlite
                && kind.rank() > 0
                && own.as_ref().is_some_and(|own| own.rank() == kind.rank()) =>
        {
            Expr::Cast(Expr::Prefix("+".into(), operand).into(), kind)
        }
        Expr::Text(text) if kind.rank() > 0 && text.parse::<f64>().is_ok_and(f64::is_finite) => {
            uncast(scope, Expr::Cast(Expr::Number(number(&text)).into(), kind), others, exact)
        }
        Expr::Text(text) if kind.base == "bytea" && text.starts_with("\\x") => {
            Expr::Verbatim(format!("x'{}'", &text[2..]))
        }
        Expr::Text(text)
            if beside_same || (kind.base == "regclass" && others.is_empty()) || kind.base == "regconfig" =>
        {
            Expr::Text(text)
        }
        // Single precision changes most fractions.
        Expr::Number(digits) if kind.base == "real" && digits.contains('.') => {
            Expr::Cast(Expr::Number(digits).into(), kind)
        }
        Expr::Number(digits)
            if own.as_ref().is_some_and(|own| {
                own.rank() == kind.rank() || (own.rank() < kind.rank() && (!exact || promoted))
            }) =>
        {
            Expr::Number(digits)
        }
        _ if own.is_some_and(|own| {
            own.base == kind.base
                || (own.base == "varchar" && kind.base == "text")
                || (promoted && (1..kind.rank()).contains(&own.rank()))
        }) =>
        {
            *operand
        }
        _ => Expr::Cast(operand, kind),
    }
}

/// The type, where it is plain to see.
fn type_of(scope: &Canonicalizer, expr: &Expr) -> Option<Type> {
    let named = |name| Some(Type::named(Dialect::Postgres, name));
    let widest = |operands: &[Expr]| {
        operands.iter().filter_map(|operand| type_of(scope, operand)).rev().max_by_key(Type::rank)
    };
    match expr {
        Expr::Number(digits) => named(if digits.contains('.') { "numeric" } else { "integer" }),
        Expr::Column(name) => {
            let columns = scope.columns?;
            columns
                .get(name)
                .or_else(|| columns.iter().find(|(own, _)| identifier(own) == *name).map(|(_, kind)| kind))
                .cloned()
        }
        Expr::Cast(_, kind) => Some(kind.clone()),
        Expr::Prefix(operator, operand) if operator == "-" => type_of(scope, operand),
        Expr::Postfix(operand, operator) if operator.starts_with("COLLATE") => type_of(scope, operand),
        Expr::Infix(operator, operands) if ["+", "-", "*", "/", "%"].contains(&operator.as_str()) => {
            widest(operands).filter(|kind| kind.rank() > 0)
        }
        Expr::Call(name, args) if CHOICES.contains(&name.as_str()) || name == "abs" || name == "round" => {
            widest(args)
        }
        Expr::Phrase(parts) if parts.first().is_some_and(|(word, _)| word == "CASE") => {
            let results = parts.iter().filter(|(word, _)| word == "THEN" || word == "ELSE");
            results.filter_map(|(_, result)| type_of(scope, result)).rev().max_by_key(Type::rank)
        }
        Expr::Call(name, _) if name == "length" => named("integer"),
        _ => None,
    }
}
