//! Leaves out the tokens that only make a list long, so that data written as SQL costs no memory.
//!
//! A list keeps its first item and its last, so every span is still right. What is left out reads
//! nothing and calls nothing that a kept item doesn't:
//!
//! - the constants of an IN list or an ARRAY, in a query or a write;
//! - rows of VALUES that have only constants. In the VALUES of an INSERT itself, a value may also be
//!   the very text that the last kept row has in its place, such as `now()` or `DEFAULT`.

use std::ops::Range;

use super::{Class, Scanner, Token};
use crate::base::Result;
use crate::base::limits::SQL_TOKENS;

/// One level of parentheses or brackets.
#[derive(Default)]
struct Group {
    /// The position of the token that opens it.
    opener: usize,
    is_row: bool,
    /// In a list that may be abridged, where the item begins that is being read.
    item: Option<usize>,
    /// The latest list of VALUES directly inside it.
    rows: Option<ListedRows>,
}

/// Positions of tokens, with the rows' parentheses.
struct ListedRows {
    kept: Range<usize>,
    /// The row after it, which will be left out unless it is the last.
    spare: Option<Range<usize>>,
}

struct Abridger<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    group: Group,
    outer_groups: Vec<Group>,
    /// In a CREATE or an ALTER, before any query. There a list is part of what is compared.
    is_definition: bool,
}

/// The tokens that the scanner gives, without comments and the middles of long lists.
pub fn abridged(scanner: Scanner<'_>) -> Result<Vec<Token<'_>>> {
    let mut abridger = Abridger {
        sql: scanner.sql,
        tokens: Vec::new(),
        group: Group::default(),
        outer_groups: Vec::new(),
        is_definition: false,
    };
    for token in scanner {
        abridger.take(token?);
        SQL_TOKENS.check(abridger.tokens.len(), "the SQL")?;
    }
    Ok(abridger.tokens)
}

impl<'a> Abridger<'a> {
    fn take(&mut self, token: Token<'a>) {
        match (token.class, token.text) {
            (Class::Comment, _) => return,
            (Class::Symbol, ",") if self.leave_out_item() => return,
            (Class::Symbol, "(" | "[") => self.open(token),
            (Class::Symbol, ")" | "]") => return self.close(token),
            (Class::Word, _) if self.tokens.is_empty() => {
                self.is_definition = token.is("create") || token.is("alter");
            }
            (Class::Word, _) if self.is_definition => self.is_definition = !token.is("select"),
            _ => {}
        }
        self.tokens.push(token);
    }

    fn follows(&self, text: &str) -> bool {
        self.tokens.last().is_some_and(|last| last.is(text))
    }

    fn open(&mut self, token: Token) {
        let opener = self.tokens.len();
        if self.follows("values") {
            self.group.rows = None;
            // Its commas now separate rows, and both ways of abridging would cut the same tokens.
            self.group.item = None;
        }
        let last_row = self.group.rows.as_ref().map(|rows| rows.spare.as_ref().unwrap_or(&rows.kept));
        let is_next_row = self.follows(",") && last_row.is_some_and(|row| row.end + 1 == opener);
        let is_row = token.is("(") && (is_next_row || self.follows("values"));
        let is_list = !self.is_definition && self.follows(if token.is("(") { "in" } else { "array" });
        let inner = Group { opener, is_row, item: is_list.then_some(opener + 1), rows: None };
        self.outer_groups.push(std::mem::replace(&mut self.group, inner));
    }

    fn close(&mut self, token: Token<'a>) {
        self.tokens.push(token);
        let Some(outer) = self.outer_groups.pop() else { return };
        let inner = std::mem::replace(&mut self.group, outer);
        if inner.is_row {
            self.end_row(inner.opener);
        }
    }

    /// At a comma. Returns whether the item before it has gone, and the comma is not needed.
    fn leave_out_item(&mut self) -> bool {
        let Some(start) = self.group.item else { return false };
        let is_first = start == self.group.opener + 1;
        let item = &self.tokens[start..];
        let is_plain = is_constant(item) || is_row_of_constants(item);
        if is_plain && !is_first {
            self.tokens.truncate(start);
            return true;
        }
        // What begins otherwise may be a subquery.
        self.group.item = if is_first && !is_plain { None } else { Some(self.tokens.len() + 1) };
        false
    }

    fn end_row(&mut self, mut start: usize) {
        let Some(ListedRows { kept, spare }) = self.group.rows.take() else {
            self.group.rows = Some(ListedRows { kept: start..self.tokens.len(), spare: None });
            return;
        };
        if let Some(spare) = spare {
            self.tokens.drain(spare.start..start);
            start = spare.start;
        }
        let row = start..self.tokens.len();
        self.group.rows = Some(if self.adds_nothing(&self.tokens[row.clone()], &self.tokens[kept.clone()]) {
            ListedRows { kept, spare: Some(row) }
        } else {
            ListedRows { kept: row, spare: None }
        });
    }

    fn adds_nothing(&self, row: &[Token], kept: &[Token]) -> bool {
        let is_insert = self.tokens[0].is("insert") || self.tokens[0].is("replace");
        let may_repeat = is_insert && self.outer_groups.is_empty();
        let mut kept_values = values_of(kept);
        for value in values_of(row) {
            let Some(kept_value) = kept_values.next() else { return false };
            let is_repeated = || may_repeat && text_of(self.sql, value) == text_of(self.sql, kept_value);
            if !is_constant(value) && !is_repeated() {
                return false;
            }
        }
        kept_values.next().is_none()
    }
}

/// The values of a row, which is given with its parentheses.
pub fn values_of<'t, 'a>(row: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let mut depth = 0;
    row[1..row.len() - 1].split(move |token| {
        depth += depth_change(token);
        depth == 0 && token.class == Class::Symbol && token.text == ","
    })
}

pub fn depth_change(token: &Token) -> isize {
    match (token.class, token.text) {
        (Class::Symbol, "(" | "[") => 1,
        (Class::Symbol, ")" | "]") => -1,
        _ => 0,
    }
}

pub fn text_of<'a>(sql: &'a str, tokens: &[Token]) -> &'a str {
    tokens.first().zip(tokens.last()).map_or("", |(first, last)| &sql[first.start..last.end()])
}

fn is_row_of_constants(tokens: &[Token]) -> bool {
    matches!(tokens, [first, .., last] if first.is("(") && last.is(")")) && values_of(tokens).all(is_constant)
}

pub fn is_constant(tokens: &[Token]) -> bool {
    match tokens {
        [only] if only.class == Class::Word => only.is("null") || only.is("true") || only.is("false"),
        // It may stand for the clock.
        [only] if only.class == Class::String => !only.text.eq_ignore_ascii_case("'now'"),
        [only] => only.class == Class::Number,
        [sign, number] => (sign.is("-") || sign.is("+")) && number.class == Class::Number,
        [operand @ .., colons, name] if operand.len() <= 2 => {
            colons.is("::") && name.class == Class::Word && is_constant(operand)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;

    fn shortened(sql: &str) -> String {
        let tokens = abridged(Scanner::new(Dialect::Postgres, sql)).unwrap();
        tokens.iter().map(|token| token.text).collect::<String>()
    }

    #[test]
    fn a_list_keeps_its_ends_and_all_that_is_no_constant() {
        let cases = [
            ("VALUES (1), (-2), ('a'::date), (NULL), (5)", "VALUES(1),(5)"),
            ("VALUES (1), (2), (f()), (f()), (4), (5, 6), (7)", "VALUES(1),(f()),(f()),(5,6),(7)"),
            ("VALUES (1), (2) UNION VALUES (3), (4), (5)", "VALUES(1),(2)UNIONVALUES(3),(5)"),
            ("SELECT a IN (1, 2, b, 3, 4), ARRAY[1, 2, 3]", "SELECTaIN(1,b,4),ARRAY[1,3]"),
            ("SELECT (a, b) IN ((1, 2), (3, 4), (5, c), (7, 8))", "SELECT(a,b)IN((1,2),(5,c),(7,8))"),
            ("INSERT INTO t VALUES (1, f()), (2, f()), (3, g())", "INSERTINTOtVALUES(1,f()),(3,g())"),
        ];
        for (sql, expected) in cases {
            assert_eq!(shortened(sql), expected);
        }
    }

    #[test]
    fn what_only_looks_like_a_list_is_whole() {
        for sql in [
            "SELECT (1), (2), (3), f(1, 2, 3)",
            "SELECT (a, b, c) IN (SELECT 1, 2, 3)",
            "VALUES (1) ORDER BY 1, (1), (1), (1)",
            "CREATE TABLE t (a int CHECK (a IN (1, 2, 3)))",
            "INSERT INTO t SELECT * FROM (VALUES (f()), (f()), (f())) v",
        ] {
            assert_eq!(shortened(sql), sql.replace(' ', ""));
        }
    }

    #[test]
    fn rows_inside_a_list_are_cut_only_once() {
        assert!(shortened("SELECT 1 IN (1, values (1), (2), a.b, (3), 4)").ends_with("a.b,(3),4)"));
    }
}
