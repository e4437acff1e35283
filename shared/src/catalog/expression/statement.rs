//! The canonical text of a view or a trigger: its clauses word by word, and their expressions parsed.

use super::parse::{self, DEEPEST};
use super::{Canonicalizer, Expr, casts, identifier};
use crate::sql::cursor::Cursor;
use crate::sql::lexer::Class;

const BEFORE_LIST: [&str; 6] = ["select distinct", "select", "group by", "order by", "partition by", "set"];
const BEFORE_EXPRESSION: [&str; 4] = ["where", "on", "having", "when"];
const AFTER_EXPRESSION: [&str; 29] = [
    ",",
    ";",
    "as",
    "from",
    "where",
    "group by",
    "having",
    "window",
    "order by",
    "limit",
    "union",
    "except",
    "intersect",
    "asc",
    "desc",
    "nulls",
    "join",
    "inner",
    "left join",
    "left outer",
    "right join",
    "right outer",
    "full",
    "cross",
    "natural",
    "begin",
    "execute",
    "for each",
    "on conflict",
];
/// Words that may be left out with no change of meaning.
const NOISE: [&str; 4] = ["as", "inner", "outer", "asc"];

pub fn statement(scope: &Canonicalizer, sql: Cursor) -> String {
    nested(&Canonicalizer { columns: None, ..*scope }, sql, 0)
}

pub(super) fn nested(scope: &Canonicalizer, mut sql: Cursor, depth: usize) -> String {
    if depth > DEEPEST {
        return sql.normalized();
    }
    let (mut words, mut in_list) = (Vec::<String>::new(), false);
    while let Some(token) = sql.tokens.first() {
        let listed = sql.eat_any(&BEFORE_LIST).or_else(|| (in_list && sql.eat(",")).then_some(","));
        if let Some(keyword) = listed.or_else(|| sql.eat_any(&BEFORE_EXPRESSION)) {
            in_list = listed.is_some();
            words.extend([keyword.into(), expression(scope, sql.until(&AFTER_EXPRESSION), depth)]);
        } else if let Some(inside) = sql.optional_group() {
            words.push(format!("({})", nested(scope, inside, depth + 1)));
        } else {
            sql.take(1);
            in_list &= !token.is("from") && !token.is(";");
            match token.name(scope.dialect) {
                _ if NOISE.iter().any(|noise| token.is(noise)) => {}
                Some(name) if name == scope.default_schema && sql.eat(".") => {}
                Some(name) if token.class == Class::Quoted => words.push(identifier(&scope.name(&name))),
                Some(name) => words.push(name),
                None => words.push(token.text.into()),
            }
        }
    }
    words.iter().fold(String::new(), |text, word| {
        let joined = text.is_empty() || word == "," || word == "." || text.ends_with('.');
        text + if joined { "" } else { " " } + word
    })
}

fn expression(scope: &Canonicalizer, mut sql: Cursor, depth: usize) -> String {
    // An alias needs no AS, and stands where an operator would.
    let is_name = |class| matches!(class, Class::Word | Class::Quoted);
    let alias = match sql.tokens {
        [.., before, last]
            if is_name(last.class)
                && before.is(")")
                && !["end", "isnull", "notnull"].iter().any(|word| last.is(word)) =>
        {
            last.name(scope.dialect)
        }
        [only, last]
            if is_name(last.class)
                && only.class != Class::Symbol
                && !only.is("not")
                && !last.is("isnull")
                && !last.is("notnull") =>
        {
            last.name(scope.dialect)
        }
        _ => None,
    };
    let sql = sql.take(sql.tokens.len() - usize::from(alias.is_some()));
    let canonical = |expr| match expr {
        // This cast is the type of the view's column.
        Expr::Cast(ref constant, _) if matches!(**constant, Expr::Null | Expr::Number(_)) => expr.to_string(),
        expr => casts::simplify(scope, expr, None).to_string(),
    };
    let text = parse::whole(scope, sql, depth + 1).map_or_else(|_| sql.normalized(), canonical);
    alias.map_or(text.clone(), |alias| format!("{text} {}", identifier(&alias)))
}
