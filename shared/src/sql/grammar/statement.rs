//! Whole statements, where they end, and passing over the parts of them that aren't read.

use super::parser::Reason;
use super::{Parsed, Parser};
use crate::sql::Understood;
use crate::sql::ast::*;
use crate::sql::lexer::Class;

const CONTROLS: [(&str, Control); 14] = [
    ("begin", Control::Begin),
    ("start transaction", Control::Begin),
    ("commit", Control::Commit),
    ("end", Control::Commit),
    ("rollback", Control::Rollback),
    ("abort", Control::Rollback),
    ("savepoint", Control::Savepoint),
    ("release", Control::Release),
    ("prepare transaction", Control::PrepareTransaction),
    ("set constraints", Control::SetConstraints),
    ("reset", Control::Reset),
    ("attach", Control::Attach),
    ("detach", Control::Detach),
    ("vacuum", Control::Vacuum),
];

/// Outside parentheses, these words can only begin a statement.
const STATEMENT_STARTS: [&str; 10] = [
    "create",
    "alter table",
    "alter type",
    "drop table",
    "drop index",
    "drop view",
    "drop trigger",
    "insert into",
    "insert or",
    "delete from",
];

/// After a complete statement, or a complete part of one, these begin another too.
const OTHER_VERBS: [&str; 23] = [
    "alter",
    "analyze",
    "begin",
    "call",
    "comment on",
    "commit",
    "copy",
    "do",
    "drop",
    "end",
    "grant",
    "lock",
    "merge into",
    "refresh",
    "reindex",
    "replace into",
    "revoke",
    "rollback",
    "select",
    "set",
    "truncate",
    "update",
    "vacuum",
];

/// These aren't read, but it is known that they hold no other statement, bar a function's body.
const FLAT_STATEMENTS: [&str; 14] = [
    "alter function",
    "alter index",
    "alter sequence",
    "alter view",
    "analyze",
    "call",
    "comment on",
    "create function",
    "create or replace function",
    "create or replace procedure",
    "create procedure",
    "do",
    "drop",
    "truncate",
];

/// All that can follow BEGIN or COMMIT, but for the name of a SQLite transaction.
const TRANSACTION_OPTIONS: [&str; 16] = [
    "deferred",
    "immediate",
    "exclusive",
    "work",
    "isolation level",
    "serializable",
    "repeatable read",
    "read committed",
    "read uncommitted",
    "read write",
    "read only",
    "deferrable",
    "not deferrable",
    "and chain",
    "and no chain",
    ",",
];

/// Where a part of a statement ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    StatementEnd,
    /// A comma outside parentheses, or the statement's end.
    Comma,
    /// The parenthesis that closes the part.
    Closer,
}

impl Parser<'_> {
    pub fn whole_statement(&mut self) -> Parsed<Statement> {
        let statement = self.statement()?;
        self.refuse_next_statement()?;
        while self.eat(";") {}
        Ok(statement)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        if self.at_query() || self.at_write() {
            return self.row_statement();
        }
        if let Some((_, control)) = CONTROLS.iter().find(|(words, _)| self.eat(words)) {
            if matches!(control, Control::Begin | Control::Commit) {
                self.transaction_options()?;
            } else {
                self.skip(Until::StatementEnd)?;
            }
            return Ok(Statement::Control(*control));
        }
        if let Some(settings) = self.property_statement() {
            return Ok(Statement::Properties(settings));
        }
        if let Some(routine) = self.routine_statement()? {
            return Ok(Statement::Routine(Box::new(routine)));
        }
        if self.at("create") {
            Ok(Statement::Create(Box::new(self.create()?)))
        } else if self.at("drop") {
            self.drop_objects().map(Statement::Drop)
        } else if self.at("alter table") {
            self.alter_table().map(Statement::AlterTable)
        } else if self.eat("alter type") {
            self.add_enum_label()
        } else if self.eat("pragma") {
            self.pragma()
        } else if self.eat("set") {
            self.set()
        } else {
            self.unknown_statement()
        }
    }

    /// Stops at a statement of a kind that isn't read, or at the next one if it runs on into that.
    pub fn unknown_statement<T>(&mut self) -> Parsed<T> {
        let start = self.position;
        if self.eat_any(&FLAT_STATEMENTS) {
            while !self.at_statement_end() && !self.at("begin atomic") {
                if self.at_next_statement() {
                    return self.stop(Reason::RunsOn);
                }
                let is_before_a_name = self.at(".");
                self.advance(if self.at("(") {
                    self.after_group(0)
                } else {
                    1 + usize::from(is_before_a_name)
                });
            }
        }
        self.position = start;
        self.stop(Reason::UnknownStatement)
    }

    /// BEGIN and COMMIT never reach the engine, so nothing after them may be passed over.
    fn transaction_options(&mut self) -> Parsed<()> {
        while self.eat_any(&TRANSACTION_OPTIONS) || self.eat("transaction") {
            let is_last = self.peek(1).is_none_or(|token| token.is(";"));
            if self.is_sqlite() && is_last && self.at_name() && !self.at_any(&OTHER_VERBS) {
                self.advance(1);
            }
        }
        if self.at_statement_end() { Ok(()) } else { self.stop(Reason::RunsOn) }
    }

    /// For a place where a statement could end.
    pub fn refuse_next_statement(&self) -> Parsed<()> {
        let at_common_table = self.at("with") && !self.at("with (");
        if at_common_table || self.at_next_statement() || self.at_any(&OTHER_VERBS) {
            return self.stop(Reason::RunsOn);
        }
        Ok(())
    }

    /// A query, an INSERT, an UPDATE or a DELETE.
    pub fn row_statement(&mut self) -> Parsed<Statement> {
        Ok(match self.nested(Self::query_or_write)? {
            CommonTableBody::Query(query) => Statement::Query(query),
            CommonTableBody::Write(write) => Statement::Write(write),
        })
    }

    fn pragma(&mut self) -> Parsed<Statement> {
        let name = self.path()?;
        let value = if self.at("(") {
            Some(self.skip_group()?)
        } else if self.eat("=") {
            let start = self.position;
            self.eat_any(&["=", "+", "-"]);
            if self.at_statement_end() || self.class(0) == Some(Class::Symbol) {
                return self.expected("a value");
            }
            self.advance(1);
            Some(self.span_from(start))
        } else {
            None
        };
        Ok(Statement::Pragma { name, value })
    }

    fn set(&mut self) -> Parsed<Statement> {
        self.eat_any(&["local", "session"]);
        let first = self.label()?;
        let name = self.path_from(first)?;
        let is_assigned = self.eat_any(&["=", "to"]);
        let start = self.position;
        if is_assigned && !self.at_statement_end() {
            self.advance(1);
            self.refuse_next_statement()?;
        }
        self.skip(Until::StatementEnd)?;
        Ok(Statement::Set { name, value: self.span_from(start) })
    }

    /// Whether another statement begins here, for want of a semicolon.
    pub fn at_next_statement(&self) -> bool {
        let is_update = self.at("update")
            && (self.at_offset(2, "set") || self.at_offset(4, "set") && self.at_offset(2, "."));
        // PRAGMA can also be a name, or a word of a type, which is followed by a comma or a parenthesis.
        let is_pragma = self.is_sqlite()
            && self.at("pragma")
            && self.is_name(1, super::keywords::can_be_a_name)
            && self.peek(2).is_none_or(|next| [";", "=", "(", "."].iter().any(|symbol| next.is(symbol)));
        is_update || is_pragma || self.at_any(&STATEMENT_STARTS)
    }

    fn at_part_end(&self, until: Until) -> bool {
        self.at_statement_end() || self.at(")") || (until == Until::Comma && self.at(","))
    }

    /// Passes over a part whose contents aren't read. It never swallows another statement: one that
    /// canary finds done doesn't reach the engine, which would have noticed.
    pub fn skip(&mut self, until: Until) -> Parsed<Span> {
        let start = self.position;
        let mut brackets = 0_usize;
        while !self.at_part_end(if brackets > 0 { Until::StatementEnd } else { until }) {
            if until != Until::Closer && self.at_next_statement() {
                return self.stop(Reason::RunsOn);
            }
            if self.at("(") {
                self.skip_group()?;
            } else if self.at_any(&[".", "as"]) && self.class(1) == Some(Class::Word) {
                // Even a keyword is a name here.
                self.advance(2);
            } else {
                if self.at("[") {
                    brackets += 1;
                } else if self.at("]") {
                    brackets = brackets.saturating_sub(1);
                }
                self.advance(1);
            }
        }
        Ok(self.span_from(start))
    }

    /// Reads a part by `rule`. If that fails, the part is passed over and is not understood, while the
    /// rest of the statement still is.
    pub fn part<T>(
        &mut self,
        until: Until,
        rule: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Understood<T>> {
        let start = self.position;
        let result = rule(self).and_then(|part| {
            if self.at_part_end(until) {
                return Ok(part);
            }
            if until != Until::Closer {
                self.refuse_next_statement()?;
            }
            self.expected("the end")
        });
        match result {
            Ok(part) => Ok(Ok(part)),
            Err(stop) if stop.reason == Reason::RunsOn => Err(stop),
            Err(stop) => {
                self.position = start;
                self.skip(until)?;
                Ok(Err(self.explain(stop)))
            }
        }
    }

    /// An expression that reaches to the end of its part.
    pub fn expression_part(&mut self, until: Until) -> Parsed<Clause> {
        let start = self.position;
        let expr = self.part(until, Self::expression)?;
        Ok(Clause { expr, span: self.span_from(start) })
    }
}
