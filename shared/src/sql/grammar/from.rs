//! FROM clauses: tables, table functions, subqueries and joins.

use super::{Parsed, Parser, keywords};
use crate::sql::ast::*;

/// The words before JOIN.
struct JoinWords {
    kind: JoinKind,
    natural: bool,
}

impl Parser<'_> {
    /// On Postgres a comma binds more loosely than JOIN. On SQLite it is a join like any other.
    pub fn source_list(&mut self) -> Parsed<FromItem> {
        self.nested(|parser| {
            let start = parser.position;
            let mut left = parser.joins()?;
            while parser.eat(",") {
                let right = parser.joins()?;
                left = parser.join(
                    start,
                    Join { kind: JoinKind::Comma, left, right, condition: JoinCondition::None },
                )?;
            }
            Ok(left)
        })
    }

    fn join(&mut self, start: usize, join: Join) -> Parsed<FromItem> {
        self.push_down()?;
        Ok(self.unaliased(start, FromKind::Join(Box::new(join))))
    }

    fn unaliased(&self, start: usize, kind: FromKind) -> FromItem {
        FromItem { kind, alias: None, lateral: false, span: self.span_from(start) }
    }

    fn joins(&mut self) -> Parsed<FromItem> {
        self.nested(|parser| {
            let start = parser.position;
            let mut left = parser.source()?;
            while let Some(JoinWords { kind, natural }) = parser.join_words()? {
                // On Postgres a join that awaits its condition takes the joins before it as its right side.
                let awaits_condition = parser.is_postgres() && !natural && kind != JoinKind::Cross;
                let right = if awaits_condition { parser.joins()? } else { parser.source()? };
                let condition = if natural {
                    JoinCondition::Natural
                } else if awaits_condition || parser.is_sqlite() {
                    parser.join_condition()?
                } else {
                    JoinCondition::None
                };
                left = parser.join(start, Join { kind, left, right, condition })?;
            }
            Ok(left)
        })
    }

    /// SQLite takes the words in any order, and LEFT RIGHT for FULL.
    fn join_words(&mut self) -> Parsed<Option<JoinWords>> {
        if self.is_sqlite() && self.eat(",") {
            return Ok(Some(JoinWords { kind: JoinKind::Comma, natural: false }));
        }
        let start = self.position;
        let mut words = JoinWords { kind: JoinKind::Inner, natural: false };
        loop {
            let side = if self.eat("left") {
                JoinKind::Left
            } else if self.eat("right") {
                JoinKind::Right
            } else if self.eat("full") {
                JoinKind::Full
            } else if self.eat("cross") {
                JoinKind::Cross
            } else if self.eat("natural") {
                words.natural = true;
                continue;
            } else if self.eat_any(&["inner", "outer"]) {
                continue;
            } else {
                break;
            };
            words.kind =
                if words.kind == JoinKind::Inner || words.kind == side { side } else { JoinKind::Full };
        }
        if self.position == start && !self.at("join") {
            return Ok(None);
        }
        self.expect("join").map(|()| Some(words))
    }

    fn join_condition(&mut self) -> Parsed<JoinCondition> {
        let is_upsert = self.at_any(&["on conflict (", "on conflict do", "on conflict on"]);
        if !is_upsert && self.eat("on") {
            return self.expression().map(JoinCondition::On);
        }
        if self.at("using (") {
            self.advance(1);
            let columns = self.optional_names()?;
            let alias = if self.is_postgres() { self.clause("as", Self::name)? } else { None };
            return Ok(JoinCondition::Using { columns, alias });
        }
        if self.is_postgres() { self.expected("ON or USING") } else { Ok(JoinCondition::None) }
    }

    /// One thing to read from, with its alias.
    fn source(&mut self) -> Parsed<FromItem> {
        let start = self.position;
        let lateral = self.is_postgres() && self.eat("lateral");
        let mut kind = if self.at_parenthesized_query() {
            FromKind::Subquery(Box::new(self.parenthesized(Self::query)?))
        } else if self.at("(") {
            FromKind::Parenthesized(Box::new(self.parenthesized(Self::source_list)?))
        } else {
            self.table_or_functions()?
        };
        let alias = self.alias(matches!(kind, FromKind::Functions { .. }))?;
        self.index_hint()?;
        if let FromKind::Table { sample, .. } = &mut kind
            && self.eat("tablesample")
        {
            self.path()?;
            *sample = self.expression_list()?;
            sample.extend(self.clause("repeatable", Self::expression)?);
        }
        Ok(FromItem { kind, alias, lateral, span: self.span_from(start) })
    }

    /// What follows Postgres's TABLE, or SQLite's IN.
    pub fn table_without_alias(&mut self) -> Parsed<FromItem> {
        let start = self.position;
        let kind = self.nested(Self::table_or_functions)?;
        Ok(self.unaliased(start, kind))
    }

    fn table_or_functions(&mut self) -> Parsed<FromKind> {
        let functions = if self.is_postgres() && self.eat("rows from") {
            self.parenthesized(|parser| parser.list(Self::function_with_columns))?
        } else if self.at_table_function() {
            vec![self.table_function()?]
        } else {
            let (name, only) = self.table_name()?;
            return Ok(FromKind::Table { name, only, sample: Vec::new() });
        };
        self.eat("with ordinality");
        Ok(FromKind::Functions { functions })
    }

    /// A name with a parenthesis after it, or one of Postgres's keywords for a function, such as CURRENT_DATE.
    fn at_table_function(&self) -> bool {
        let mut after_name = 1;
        while self.at_offset(after_name, ".") {
            after_name += 2;
        }
        let is_only = self.is_postgres() && self.at("only");
        !is_only && (self.at_offset(after_name, "(") || (self.is_postgres() && !self.at_name()))
    }

    fn table_function(&mut self) -> Parsed<Expr> {
        if self.is_postgres() {
            return self.nested(Self::operand);
        }
        // SQLite also takes a string for the name.
        let name = self.path()?;
        let call = self.call(name)?;
        Ok(Expr { span: call.span, kind: ExprKind::Call(Box::new(call)) })
    }

    fn function_with_columns(&mut self) -> Parsed<Expr> {
        let function = self.table_function()?;
        if self.eat("as") {
            self.skip_group()?;
        }
        Ok(function)
    }

    /// The name, and whether Postgres's ONLY leaves out the tables that inherit from it.
    pub fn table_name(&mut self) -> Parsed<(Path, bool)> {
        let only = self.is_postgres() && self.eat("only");
        let name = if only && self.at("(") { self.parenthesized(Self::path)? } else { self.path()? };
        if self.is_postgres() {
            self.eat("*");
        }
        Ok((name, only))
    }

    /// SQLite's INDEXED BY and NOT INDEXED.
    pub fn index_hint(&mut self) -> Parsed<()> {
        if self.is_sqlite() && !self.eat("not indexed") {
            self.clause("indexed by", Self::name)?;
        }
        Ok(())
    }

    fn alias(&mut self, is_function: bool) -> Parsed<Option<Alias>> {
        // A function can have its columns defined, and keep its own name.
        if is_function && self.at("as (") {
            self.advance(1);
            return self.skip_group().map(|_| None);
        }
        if !self.eat("as") && !self.at_bare_alias(keywords::can_be_a_bare_table_alias) {
            return Ok(None);
        }
        let name = self.name()?;
        let has_columns = self.is_postgres() && self.at("(");
        let columns = if has_columns {
            self.parenthesized(|parser| parser.list(Self::alias_column))?
        } else {
            Vec::new()
        };
        Ok(Some(Alias { name, columns }))
    }

    /// A function's columns come with their types.
    fn alias_column(&mut self) -> Parsed<Name> {
        let name = self.name()?;
        if !self.at_any(&[",", ")"]) {
            self.type_name()?;
            self.clause("collate", Self::path)?;
        }
        Ok(name)
    }
}
