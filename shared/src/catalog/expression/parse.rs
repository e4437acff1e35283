//! The expression grammar of both engines, by precedence climbing. Spellings that mean the same
//! (BETWEEN, `= ANY`, `!=`, `~~`…) come out as one tree.

use super::forms::{binary, call, chain, distinct, membership, number};
use super::{Canonicalizer, Expr, identifier, statement};
use crate::base::{Dialect, Error, Kind, Result};
use crate::catalog::types::Type;
use crate::sql::CLOCK_WORDS;
use crate::sql::cursor::Cursor;
use crate::sql::lexer::Class;

/// Deeper expressions are kept unparsed: this runs on the host's stack.
pub const DEEPEST: usize = 48;

const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const IS: u8 = 4;
const ORDERING: u8 = 5;
const MEMBERSHIP: u8 = 6;
const OTHER: u8 = 7;
const SUM: u8 = 8;
const PRODUCT: u8 = 9;
const TIGHT: u8 = 10;
const UNARY: u8 = 12;

const SQLITE_OPERATORS: [&str; 10] = ["->>", "->", "||", "<=", ">=", "<>", "!=", "==", "<<", ">>"];
const WORD_OPERATORS: [&str; 6] = ["like", "ilike", "glob", "regexp", "match", "similar to"];
const ARGUMENT_WORDS: [&str; 8] = ["from", "for", "in", "placing", "both", "leading", "trailing", "distinct"];

pub fn whole(scope: &Canonicalizer, sql: Cursor, depth: usize) -> Result<Expr> {
    let mut parser = Parser { scope, sql };
    let expr = parser.expression(0, depth)?;
    parser.sql.end().map(|()| expr)
}

struct Parser<'a> {
    scope: &'a Canonicalizer<'a>,
    sql: Cursor<'a>,
}

impl Parser<'_> {
    fn is_sqlite(&self) -> bool {
        self.sql.dialect == Dialect::Sqlite
    }

    /// The symbols that come next as one operator, and how many tokens that is.
    fn symbols(&self) -> (String, usize) {
        let (mut text, tokens) = (String::new(), self.sql.tokens);
        for (index, token) in tokens.iter().enumerate().take(8) {
            if token.class != Class::Symbol
                || !"+-*/<>=~!@#%^&|?".contains(token.text)
                || (index > 0 && tokens[index - 1].end() != token.start)
            {
                break;
            }
            text += token.text;
        }
        if self.is_sqlite() {
            text.truncate(
                SQLITE_OPERATORS
                    .iter()
                    .find(|known| text.starts_with(**known))
                    .map_or(1, |known| known.len()),
            );
        }
        while text.len() > 1
            && text.ends_with(['+', '-'])
            && !text.contains(['~', '!', '@', '#', '%', '^', '&', '|', '?'])
        {
            text.pop();
        }
        let length = text.len();
        (text, length)
    }

    fn precedence(&self, operator: &str) -> u8 {
        match operator {
            "=" | "==" | "<>" | "!=" if self.is_sqlite() => IS,
            "=" | "<>" | "!=" | "<" | ">" | "<=" | ">=" => ORDERING,
            "+" | "-" => SUM,
            "*" | "/" | "%" => PRODUCT,
            "||" | "->" | "->>" if self.is_sqlite() => TIGHT,
            "^" => TIGHT,
            _ => OTHER,
        }
    }

    /// An expression whose operators bind tighter than `floor`.
    fn expression(&mut self, floor: u8, mut depth: usize) -> Result<Expr> {
        let mut left = self.operand(depth + 1)?;
        loop {
            let before = self.sql.tokens.len();
            depth += usize::from(!self.sql.at_any(&["and", "or"]));
            left = self.operator(left, floor, depth + 1)?;
            if self.sql.tokens.len() == before {
                return Ok(left);
            }
            if depth > DEEPEST {
                return Err(Error::new(Kind::Limit, "the expression is too deep"));
            }
        }
    }

    /// Applies the next operator to `left`, if it binds tighter than `floor`.
    fn operator(&mut self, left: Expr, floor: u8, depth: usize) -> Result<Expr> {
        let (symbols, length) = self.symbols();
        if length > 0 {
            let precedence = self.precedence(&symbols);
            if precedence <= floor {
                return Ok(left);
            }
            self.sql.take(length);
            return self.symbolic(&symbols, left, precedence, depth);
        }
        for (word, precedence) in [("OR", OR), ("AND", AND)] {
            if floor < precedence && self.sql.eat(word) {
                return Ok(chain(word, vec![left, self.expression(precedence, depth)?]));
            }
        }
        if self.sql.eat("::") {
            return Ok(Expr::Cast(left.into(), self.type_name()?));
        }
        if self.sql.at("[") {
            let mut subscripts = String::new();
            while self.sql.at("[") {
                subscripts += &statement::nested(self.scope, self.sql.take_unit(), depth);
            }
            return Ok(Expr::Postfix(left.into(), subscripts));
        }
        if self.sql.at_any(&["filter (", "over (", "within group ("]) {
            let words = self.sql.until(&["("]).normalized().to_uppercase();
            let clause = statement::nested(self.scope, self.sql.group()?, depth);
            return Ok(Expr::Postfix(left.into(), format!("{words} ({clause})")));
        }
        if floor < UNARY && self.sql.eat("collate") {
            return Ok(Expr::Postfix(
                left.into(),
                format!("COLLATE {}", self.scope.qualified(&self.path()?)),
            ));
        }
        if floor < TIGHT && self.sql.eat("at time zone") {
            return Ok(Expr::Call("timezone".into(), vec![self.expression(TIGHT, depth)?, left]));
        }
        if floor < IS
            && let Some(word) = self.sql.eat_any(&["isnull", "notnull", "not null", "is not", "is"])
        {
            return self.is(word, left, depth);
        }
        let precedence = self.sql.dialect.pick(IS, MEMBERSHIP);
        let mut ahead = self.sql;
        let negated = ahead.eat("not");
        let Some(word) =
            ahead.eat_any(&[&["in", "between"][..], &WORD_OPERATORS].concat()).filter(|_| floor < precedence)
        else {
            return Ok(left);
        };
        self.sql = ahead;
        // These repeat their operand, which nesting would multiply.
        if matches!(word, "in" | "between") && left.size() > 64 {
            return Err(Error::new(Kind::Limit, "the expression is too large"));
        }
        Ok(match word {
            "in" if { self.sql }.group()?.at_any(&["select", "with", "values"]) => {
                binary(if negated { "NOT IN" } else { "IN" }, left, self.operand(depth)?)
            }
            "in" => membership(negated, left, self.list(depth)?),
            "between" => {
                let low = self.expression(precedence, depth)?;
                self.sql.expect("and")?;
                let [above, below, joined] = if negated { ["<", ">", "OR"] } else { [">=", "<=", "AND"] };
                chain(
                    joined,
                    vec![
                        binary(above, left.clone(), low),
                        binary(below, left, self.expression(precedence, depth)?),
                    ],
                )
            }
            word => {
                let mut pattern = self.expression(precedence, depth)?;
                if self.sql.eat("escape") {
                    pattern = binary("ESCAPE", pattern, self.expression(precedence, depth)?);
                }
                binary(
                    &format!("{}{}", if negated { "NOT " } else { "" }, word.to_uppercase()),
                    left,
                    pattern,
                )
            }
        })
    }

    fn symbolic(&mut self, symbols: &str, left: Expr, precedence: u8, depth: usize) -> Result<Expr> {
        let operator = match symbols {
            "==" if self.is_sqlite() => "=",
            "!=" => "<>",
            "~~" => "LIKE",
            "!~~" => "NOT LIKE",
            "~~*" => "ILIKE",
            "!~~*" => "NOT ILIKE",
            other => other,
        };
        Ok(match (operator, self.expression(precedence, depth)?) {
            ("=" | "<>", Expr::Call(name, args))
                if name == if operator == "=" { "any" } else { "all" } && left.size() <= 64 =>
            {
                match &args[..] {
                    [Expr::Array(list)] => membership(operator == "<>", left, list.clone()),
                    // The cast moves to the elements when the schema is dumped and restored.
                    [Expr::Cast(array, kind)]
                        if let (Expr::Array(list), Some(element)) = (&**array, kind.element()) =>
                    {
                        membership(
                            operator == "<>",
                            left,
                            list.iter()
                                .map(|item| Expr::Cast(item.clone().into(), element.clone()))
                                .collect(),
                        )
                    }
                    _ => binary(operator, left, Expr::Call(name, args)),
                }
            }
            (_, right) => binary(operator, left, right),
        })
    }

    fn is(&mut self, word: &str, left: Expr, depth: usize) -> Result<Expr> {
        if !matches!(word, "is" | "is not") {
            return Ok(distinct(word == "isnull", left, Expr::Null));
        }
        if let Some(truth) = self.sql.eat_any(&["true", "false", "unknown"]) {
            return Ok(Expr::Postfix(left.into(), format!("{word} {truth}").to_uppercase()));
        }
        let same = (word == "is") != self.sql.eat("distinct from");
        Ok(distinct(same, left, self.expression(IS, depth)?))
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Expr>> {
        self.sql.group()?.items().into_iter().map(|item| whole(self.scope, item, depth)).collect()
    }

    fn path(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.sql.name()?];
        while self.sql.eat(".") {
            parts.push(self.sql.name()?);
        }
        Ok(parts)
    }

    fn type_name(&mut self) -> Result<Type> {
        let mut name = self.scope.qualified(&self.path()?);
        loop {
            if let Some(words) =
                self.sql.eat_any(&["varying", "precision", "with time zone", "without time zone"])
            {
                name += &format!(" {words}");
            } else if self.sql.at("(") || self.sql.at("[ ]") {
                name += self.sql.take_unit().text();
            } else {
                return Ok(Type::named(self.sql.dialect, &name));
            }
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Expr> {
        let Some(token) = self.sql.tokens.first().filter(|_| depth <= DEEPEST) else {
            return Err(self.sql.unexpected("an operand"));
        };
        if let Some(sign) = self.sql.eat_any(&["-", "+", "~"]) {
            return Ok(match self.expression(UNARY, depth)? {
                Expr::Number(digits) if sign == "-" && !digits.starts_with('-') => {
                    Expr::Number(format!("-{digits}"))
                }
                number @ Expr::Number(_) if sign == "+" => number,
                operand => Expr::Prefix(sign.into(), operand.into()),
            });
        }
        if let Some(word) = self.sql.eat_any(&["not", "null", "true", "false", "case", "*"]) {
            return match word {
                "not" => Ok(match self.expression(NOT, depth)? {
                    Expr::Infix(operator, operands) if operator == "IS DISTINCT FROM" => {
                        Expr::Infix("IS NOT DISTINCT FROM".into(), operands)
                    }
                    operand => Expr::Prefix("NOT ".into(), operand.into()),
                }),
                "null" => Ok(Expr::Null),
                "case" => self.case(depth),
                "*" => Ok(Expr::Verbatim("*".into())),
                truth => Ok(Expr::Bool(truth == "true")),
            };
        }
        if self.sql.at("(") {
            let inside = { self.sql }.group()?;
            if inside.at_any(&["select", "with", "values"]) {
                return Ok(Expr::Verbatim(format!(
                    "({})",
                    statement::nested(self.scope, self.sql.group()?, depth)
                )));
            }
            let mut items = self.list(depth)?;
            return Ok(if items.len() == 1 { items.remove(0) } else { Expr::Call("row".into(), items) });
        }
        if self.sql.at("array [") {
            self.sql.take(1);
            let mut inside = self.sql.take_unit();
            inside.take(1);
            let items = inside.take(inside.tokens.len().saturating_sub(1)).items();
            return items
                .into_iter()
                .map(|item| whole(self.scope, item, depth))
                .collect::<Result<_>>()
                .map(Expr::Array);
        }
        match token.class {
            Class::Number => Ok(Expr::Number(number(self.sql.take(1).text()))),
            Class::String => {
                self.sql.take(1);
                Ok(match token.text.as_bytes()[0] {
                    b'\'' => Expr::Text(token.unquoted().into()),
                    b'x' | b'X' => Expr::Verbatim(token.text.to_ascii_lowercase()),
                    _ => Expr::Verbatim(token.text.into()),
                })
            }
            _ => self.named(depth),
        }
    }

    fn named(&mut self, depth: usize) -> Result<Expr> {
        let token = self.sql.tokens[0];
        if let Some(clock) = self.sql.eat_any(&CLOCK_WORDS) {
            return Ok(Expr::Verbatim(
                clock.to_uppercase()
                    + self
                        .sql
                        .optional_group()
                        .map_or(String::new(), |digits| format!("({})", digits.text()))
                        .as_str(),
            ));
        }
        let path = self.path()?;
        if self.sql.at("(") {
            return self.arguments(&self.scope.qualified(&path), depth);
        }
        let name = self.scope.name(&path[path.len() - 1]);
        Ok(match self.scope.columns {
            // In a view or a trigger it can't be told whether this is such a string, so its case is kept.
            None if self.is_sqlite() && path.len() == 1 && token.text.starts_with('"') => {
                Expr::Column(identifier(&token.unquoted()))
            }
            None => Expr::Column(
                path.iter().map(|part| identifier(&self.scope.name(part))).collect::<Vec<_>>().join("."),
            ),
            // To SQLite, double quotes around what is no column make a string.
            Some(columns)
                if self.is_sqlite() && token.text.starts_with('"') && !columns.contains_key(&name) =>
            {
                Expr::Text(token.unquoted().into())
            }
            Some(_) => Expr::Column(identifier(&name)),
        })
    }

    fn arguments(&mut self, name: &str, depth: usize) -> Result<Expr> {
        let mut inside = { self.sql }.group()?;
        if inside.at_any(&["select", "with", "values"]) {
            return Ok(Expr::Call(name.into(), vec![self.operand(depth)?]));
        }
        if name == "cast" {
            self.sql.take_unit();
            let operand = whole(self.scope, inside.until(&["as"]), depth)?;
            inside.expect("as")?;
            let kind = Type::named(inside.dialect, &statement::nested(self.scope, inside, depth));
            return Ok(Expr::Cast(
                operand.into(),
                if self.is_sqlite() { kind.into_sqlite_cast() } else { kind },
            ));
        }
        // SQLite takes these in a default, and then fails every insert.
        if self.is_sqlite() && matches!(name, "now" | "transaction_timestamp") {
            return Ok(Expr::Call(format!("sqlite.{name}"), self.list(depth)?));
        }
        if !inside.has_outside_brackets(&ARGUMENT_WORDS)
            || (!inside.at_any(&ARGUMENT_WORDS)
                && !["extract", "substring", "position", "overlay", "trim"].contains(&name))
        {
            return Ok(call(name, self.list(depth)?));
        }
        // SQL's own syntax, such as TRIM(BOTH FROM x).
        self.sql.take_unit();
        let mut parts = Vec::new();
        while !inside.is_empty() {
            let words: Vec<_> = std::iter::from_fn(|| inside.eat_any(&ARGUMENT_WORDS)).collect();
            parts.push((
                words.join(" ").to_uppercase(),
                whole(self.scope, inside.until(&ARGUMENT_WORDS), depth)?,
            ));
        }
        let side = parts.first().and_then(|(words, _)| {
            [("BOTH", "trim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")]
                .into_iter()
                .find(|side| words.starts_with(side.0))
        });
        Ok(match side {
            Some((_, function)) => {
                call(function, parts.into_iter().rev().map(|(_, operand)| operand).collect())
            }
            None => Expr::Call(name.into(), vec![Expr::Phrase(parts)]),
        })
    }

    fn case(&mut self, depth: usize) -> Result<Expr> {
        let nothing = || Expr::Verbatim(String::new());
        let mut parts =
            vec![("CASE".into(), if self.sql.at("when") { nothing() } else { self.expression(0, depth)? })];
        while let Some(word) = self.sql.eat_any(&["when", "then", "else"]) {
            parts.push((word.to_uppercase(), self.expression(0, depth)?));
        }
        parts.push(("END".into(), nothing()));
        self.sql.expect("end").map(|()| Expr::Phrase(parts))
    }
}
