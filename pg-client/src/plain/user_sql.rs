//! A user's statement, made to mean over a connection what it means in the extension. There each
//! `$n` becomes a constant; here it is still bound, so that no value reaches the server's log.

use canary_core::sql::ast::{Control, Statement};
use canary_core::sql::{Cause, Rewriter, grammar, parameters, script};
use canary_core::{Dialect, Error, Kind, Result, Value};

use crate::Parameter;

/// The SQLSTATEs with which the server says that a parameter's place gives it no type.
const NO_TYPE: [&str; 2] = ["42P18", "42P08"];

pub struct UserSql<'a> {
    pub sql: String,
    pub params: Vec<Parameter<'a>>,
}

impl<'a> UserSql<'a> {
    /// Each use of a parameter gets a number of its own, so that each can take its own type.
    pub fn new(text: &str, values: &'a [Value]) -> Result<Self> {
        for code in script::split(Dialect::Postgres, text)?.iter().filter_map(|piece| piece.code) {
            if takes_over(&text[code.start..code.end]) {
                return Err(Error::new(Kind::Unsupported, "canary can't run this kind of statement"));
            }
        }
        let mut rewriter = Rewriter::new(text);
        let mut params = Vec::new();
        for found in parameters::find(Dialect::Postgres, text)? {
            let ('$', Ok(number)) = (found.sigil, found.name.parse::<usize>()) else { continue };
            let Some(value) = values.get(number.wrapping_sub(1)) else {
                return Err(Error::from_postgres("42P02", format!("there is no parameter ${number}")));
            };
            params.push(Parameter::like_a_constant(value));
            rewriter.replace(found.span, format!("${}", params.len()));
        }
        Ok(Self { sql: rewriter.finish()?, params })
    }

    /// A constant whose place gives it no type is text, as in `$1 IS NULL`, but a parameter is an
    /// error. If `error` is that one, this makes the parameter text and returns true.
    pub fn settle_type(&mut self, error: &Error) -> bool {
        if !NO_TYPE.contains(&error.sqlstate()) {
            return false;
        }
        let Some(number) = parameter_number(&error.message) else { return false };
        match self.params.get_mut(number.wrapping_sub(1)) {
            Some(param) if param.is_untyped() => {
                *param = Parameter::typed(param.value);
                true
            }
            _ => false,
        }
    }
}

/// Whether a statement would end or leave the transaction that the scopes rest on, or would take
/// the connection over for a copy, or would leave a prepared statement behind on a pooled server.
fn takes_over(statement: &str) -> bool {
    match grammar::statement(Dialect::Postgres, statement) {
        Ok(Statement::Control(control)) => {
            !matches!(control, Control::SetConstraints | Control::Reset | Control::Vacuum)
        }
        Ok(_) => false,
        Err(unknown) => {
            matches!(unknown.cause, Cause::UnknownStatement(verb) if verb == "COPY" || verb == "PREPARE")
        }
    }
}

/// In every language, the server's message has the parameter as `$n`.
fn parameter_number(message: &str) -> Option<usize> {
    let (_, after) = message.split_once('$')?;
    after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_use_of_a_parameter_is_bound_by_itself() {
        let values = ["unused".into(), Value::Int(7)];
        let statement = UserSql::new("SELECT $2, '$1', $2 -- $1", &values).unwrap();
        assert_eq!(statement.sql, "SELECT $1, '$1', $2 -- $1");
        let bound: Vec<_> = statement.params.iter().map(|param| param.value).collect();
        assert_eq!(bound, [&Value::Int(7), &Value::Int(7)]);
    }

    #[test]
    fn a_statement_that_would_take_the_transaction_or_the_connection_over_is_refused() {
        for sql in [
            "commit",
            "; /* c */ END",
            "SELECT 1; START TRANSACTION",
            "PREPARE TRANSACTION 'a'",
            "copy t TO STDOUT",
        ] {
            assert_eq!(UserSql::new(sql, &[]).err().expect(sql).kind, Kind::Unsupported, "{sql}");
        }
        for sql in ["SELECT 'commit' AS begin", "SET CONSTRAINTS ALL DEFERRED", "DO $$ BEGIN END $$"] {
            assert_eq!(UserSql::new(sql, &[]).unwrap().sql, sql);
        }
    }

    #[test]
    fn a_parameter_without_a_type_is_made_text_once() {
        let values = [Value::Null];
        let mut statement = UserSql::new("SELECT $1 IS NULL", &values).unwrap();
        let error = Error::from_postgres("42P18", "konnte Datentyp von Parameter $1 nicht ermitteln".into());
        assert!(statement.settle_type(&error));
        assert!(!statement.settle_type(&error));
    }
}
