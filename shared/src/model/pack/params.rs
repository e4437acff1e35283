//! A pack's named numbers, written `:name` in its SQL.

use serde_json::Number;

use crate::base::json::Map;
use crate::base::{Dialect, Error, Result};
use crate::sql::lexer::{self, Class};

pub type Params = Map<Number>;

/// They go into the text, so that planners see them. A JSON number can't be anything but a number.
pub fn substitute(dialect: Dialect, sql: &str, params: &Params) -> Result<String> {
    let tokens = lexer::code(dialect, sql)?;
    let (mut out, mut copied) = (String::new(), 0);
    for (index, token) in
        tokens.iter().enumerate().filter(|(_, token)| token.text.starts_with(':') && token.text != "::")
    {
        let next = tokens
            .get(index + 1)
            .filter(|next| token.is(":") && next.class == Class::Word && next.start == token.end());
        let end = next.unwrap_or(token).end();
        if let Some(number) = params.get(&sql[token.start + 1..end]) {
            out.extend([&sql[copied..token.start], &format!("({number})")]);
            copied = end;
        }
    }
    Ok(out + &sql[copied..])
}

/// A misspelt override would otherwise change nothing, and say nothing.
pub fn refuse_unknown<'a>(names: impl IntoIterator<Item = &'a String>, declared: &[&Params]) -> Result<()> {
    let known = || declared.iter().flat_map(|params| params.keys()).map(String::as_str);
    let unknown = names.into_iter().find(|name| !known().any(|own| own == *name));
    unknown.map_or(Ok(()), |name| {
        Err(Error::input(format!("there is no parameter {name:?}")).suggest(name, known()))
    })
}
