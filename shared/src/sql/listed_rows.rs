//! Every row of a list of VALUES, one at a time. The tree has only some of them.

use super::lexer::Scanner;
use super::lexer::abridge::{depth_change, is_constant, text_of, values_of};
use crate::base::{Dialect, Result};

/// Takes the text of each value of a row.
pub type VisitRow<'a> = &'a mut dyn FnMut(&[&str]) -> Result<()>;

/// `rows` is text between two rows of a tree: any number of rows, and the commas around them.
pub fn for_each(dialect: Dialect, rows: &str, visit: VisitRow) -> Result<()> {
    let mut row = Vec::new();
    let mut depth = 0;
    for token in Scanner::new(dialect, rows).without_comments() {
        let token = token?;
        depth += depth_change(&token);
        if depth > 0 || !row.is_empty() {
            row.push(token);
        }
        if depth == 0 && !row.is_empty() {
            visit(&values_of(&row).map(|value| text_of(rows, value)).collect::<Vec<_>>())?;
            row.clear();
        }
    }
    Ok(())
}

/// If the text is just one row in parentheses, each of its values, with `None` for a constant.
pub fn other_than_constants(dialect: Dialect, row: &str) -> Option<Vec<Option<&str>>> {
    let mut tokens = Vec::new();
    let mut depth = 0;
    for token in Scanner::new(dialect, row) {
        let token = token.ok()?;
        if depth == 0 && !(tokens.is_empty() && token.is("(")) {
            return None;
        }
        depth += depth_change(&token);
        tokens.push(token);
    }
    if tokens.len() < 3 || depth != 0 {
        return None;
    }
    Some(
        values_of(&tokens)
            .map(|value| if is_constant(value) { None } else { Some(text_of(row, value)) })
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comma_of_the_row_itself_ends_a_value() {
        let mut found = Vec::new();
        let mut visit = |row: &[&str]| {
            found.push(row.join("|"));
            Ok(())
        };
        for_each(Dialect::Postgres, ", (- 1, ',' /* , */), -- (\n(f(2, 3), a[4, 5]),", &mut visit).unwrap();
        assert_eq!(found, ["- 1|','", "f(2, 3)|a[4, 5]"]);
    }
}
