//! One recursive-descent grammar for both dialects.
//!
//! It reads what an engine accepts, and doesn't try to refuse all that the engine would. Where the
//! dialects give one text two meanings, it follows the dialect that it is asked for.
//!
//! The tree of a statement or a query lacks the middles of lists of constants, which can be long.

mod alter;
mod call;
mod create;
mod defined;
mod expression;
mod from;
mod keywords;
mod operand;
mod operator;
mod parser;
mod privileges;
mod property;
mod query;
mod routine;
mod routine_statement;
mod session;
mod special_form;
mod statement;
mod table;
#[cfg(test)]
mod tests;
mod type_name;
mod write;

pub use keywords::can_be_a_name;
pub use operand::POSTGRES_SESSION_WORDS;
use parser::{Parsed, Parser};

use super::Understood;
use super::ast::{
    Constraint, CopyFrom, Expr, IndexKey, Name, Path, Query, RoutineBody, SettingChange, Signature,
    Statement, TableDefinition, View,
};
use crate::base::Dialect;

/// One statement, with or without its semicolon.
pub fn statement(dialect: Dialect, sql: &str) -> Understood<Statement> {
    Parser::read_abridged(dialect, sql, Parser::whole_statement)
}

/// The same with every item of every list, for a definition that will be compared.
pub fn definition(dialect: Dialect, sql: &str) -> Understood<Statement> {
    Parser::read(dialect, sql, Parser::whole_statement)
}

/// Whether a statement begins as an INSERT, an UPDATE or a DELETE does, even if the rest isn't understood.
pub fn begins_as_write(dialect: Dialect, sql: &str) -> bool {
    let beginning = Parser::read_abridged(dialect, sql, |parser| {
        parser.with()?;
        let is_write = parser.at_write();
        while parser.peek(0).is_some() {
            parser.advance(1);
        }
        Ok(is_write)
    });
    beginning == Ok(true)
}

/// Postgres's SET or RESET, or a SELECT of just `set_config` with constants.
pub fn setting_change(sql: &str) -> Understood<SettingChange> {
    Parser::read_abridged(Dialect::Postgres, sql, Parser::setting_change)
}

pub fn copy_from_stdin(sql: &str) -> Understood<CopyFrom> {
    Parser::read(Dialect::Postgres, sql, Parser::copy_from_stdin)
}

/// One query, with or without its semicolon.
pub fn query(dialect: Dialect, sql: &str) -> Understood<Query> {
    Parser::read_abridged(dialect, sql, |parser| {
        let query = parser.query()?;
        while parser.eat(";") {}
        Ok(query)
    })
}

/// The view that a plain `CREATE VIEW name …` makes, which is how SQLite stores every one.
pub fn view(dialect: Dialect, sql: &str) -> Understood<View> {
    Parser::read_abridged(dialect, sql, |parser| {
        parser.expect("create view")?;
        parser.path()?;
        parser.view()
    })
}

pub fn expression(dialect: Dialect, sql: &str) -> Understood<Expr> {
    Parser::read(dialect, sql, Parser::expression)
}

pub fn index_key(dialect: Dialect, sql: &str) -> Understood<IndexKey> {
    Parser::read(dialect, sql, Parser::index_key)
}

/// An expression that may be meant for either engine, as those of a declaration are. It is read by the
/// dialect's precedence, but may have SQLite's operators and types, and any word for a name. `()` is a
/// row, `*` an operand and `=>` an operator. Its subqueries are held to the dialect.
pub fn portable_expression(dialect: Dialect, sql: &str) -> Understood<Expr> {
    Parser::read(dialect, sql, |parser| {
        parser.is_portable = true;
        parser.takes_bare_star = true;
        parser.expression()
    })
}

/// The key of an index in a declaration; see [`portable_expression`].
pub fn portable_index_key(sql: &str) -> Understood<IndexKey> {
    Parser::read(Dialect::Postgres, sql, |parser| {
        parser.is_portable = true;
        parser.index_key()
    })
}

/// One constraint of a table, as `pg_get_constraintdef` prints it.
pub fn table_constraint(dialect: Dialect, sql: &str) -> Understood<TableDefinition> {
    Parser::read(dialect, sql, |parser| {
        let mut table = TableDefinition::default();
        parser.table_constraint(&mut table).map(|()| table)
    })
}

/// The same in full, as Postgres has it.
pub fn constraint(dialect: Dialect, sql: &str) -> Understood<Constraint> {
    Parser::read(dialect, sql, Parser::constraint)
}

/// The constraint of an ALTER TABLE whose one action adds it.
pub fn added_constraint(dialect: Dialect, sql: &str) -> Understood<Constraint> {
    Parser::read(dialect, sql, Parser::added_constraint)
}

/// `RETURN …` or `BEGIN ATOMIC … END`.
pub fn standard_body(dialect: Dialect, sql: &str) -> Understood<RoutineBody> {
    Parser::read(dialect, sql, Parser::standard_body)
}

/// A routine's name, with or without its arguments.
pub fn routine_signature(dialect: Dialect, text: &str) -> Understood<Signature> {
    Parser::read(dialect, text, Parser::routine_signature)
}

/// `table(a, b)` or `schema.table(a, b)`, where even a keyword is a name.
pub fn table_with_columns(dialect: Dialect, text: &str) -> Understood<(Path, Vec<Name>)> {
    Parser::read(dialect, text, |parser| {
        let first = parser.label()?;
        let table = parser.path_from(first)?;
        Ok((table, parser.parenthesized(|parser| parser.list(Parser::label))?))
    })
}
