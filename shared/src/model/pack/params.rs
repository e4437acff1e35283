//! A pack's named numbers, written `:name` in its SQL.

use serde_json::Number;

use crate::base::json::Map;
use crate::base::{Dialect, Error, Result};
use crate::sql::{Rewriter, parameters};

pub type Params = Map<Number>;

/// They go into the text, so that planners see them. A JSON number can't be anything but a number.
pub fn substitute(dialect: Dialect, sql: &str, params: &Params) -> Result<String> {
    if params.is_empty() {
        return Ok(sql.into());
    }
    let mut rewriter = Rewriter::new(sql);
    for parameter in parameters::find(dialect, sql)?.iter().filter(|parameter| parameter.sigil == ':') {
        if let Some(number) = params.get(parameter.name) {
            rewriter.replace(parameter.span, format!("({number})"));
        }
    }
    rewriter.finish()
}

/// A misspelt override would otherwise change nothing, and say nothing.
pub fn refuse_unknown<'a>(names: impl IntoIterator<Item = &'a String>, declared: &[&Params]) -> Result<()> {
    for name in names {
        if !declared.iter().any(|params| params.contains_key(name)) {
            let known = declared.iter().flat_map(|params| params.keys()).map(String::as_str);
            return Err(Error::input(format!("there is no parameter {name:?}")).suggest(name, known));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    #[test]
    fn only_a_declared_parameter_in_code_is_replaced() {
        let params = json::parse(r#"{"n": -1}"#).unwrap();
        let sqlite = substitute(Dialect::Sqlite, "SELECT 1-:n, ':n', :other, @n -- :n", &params).unwrap();
        assert_eq!(sqlite, "SELECT 1-(-1), ':n', :other, @n -- :n");
        assert_eq!(substitute(Dialect::Postgres, "SELECT a::n, :n", &params).unwrap(), "SELECT a::n, (-1)");
    }
}
