//! CREATE: its head, and the bodies of an index, a view and a trigger.

use super::statement::Until;
use super::{Parsed, Parser};
use crate::sql::ast::*;
use crate::sql::lexer::Class;

impl Parser<'_> {
    pub fn create(&mut self) -> Parsed<Create> {
        let start = self.position;
        self.expect("create")?;
        let or_replace = self.eat("or replace");
        let modifiers = self.modifiers();
        let Some(kind) = self.object_kind() else {
            self.position = start;
            return self.unknown_statement();
        };
        let concurrently = kind == ObjectKind::Index && self.is_postgres() && self.eat("concurrently");
        let if_not_exists = self.eat("if not exists");
        let name = if kind == ObjectKind::Index && self.at("on") { None } else { Some(self.path()?) };
        let body_start = self.position;
        let body = match kind {
            // Their bodies hold other statements.
            ObjectKind::Trigger => Ok(CreateBody::Trigger(self.trigger()?)),
            ObjectKind::Schema => {
                while !self.at_statement_end() {
                    self.advance(1);
                }
                Ok(CreateBody::Unread)
            }
            _ => self.part(Until::StatementEnd, |parser| parser.create_body(kind, modifiers))?,
        };
        let body_span = self.span_from(body_start);
        Ok(Create { or_replace, modifiers, kind, concurrently, if_not_exists, name, body, body_span })
    }

    pub fn object_kind(&mut self) -> Option<ObjectKind> {
        if self.is_sqlite() && self.at_any(&["policy", "domain"]) {
            return None;
        }
        self.eat_choice(&ObjectKind::ALL, ObjectKind::keywords)
    }

    fn modifiers(&mut self) -> Modifiers {
        let mut modifiers = Modifiers::default();
        loop {
            let modifier = if self.eat_any(&["temp", "temporary"]) {
                &mut modifiers.temporary
            } else if self.eat("unlogged") {
                &mut modifiers.unlogged
            } else if self.eat("unique") {
                &mut modifiers.unique
            } else if self.eat("virtual") {
                &mut modifiers.is_virtual
            } else if self.eat("constraint") {
                &mut modifiers.constraint
            } else {
                return modifiers;
            };
            *modifier = true;
        }
    }

    fn create_body(&mut self, kind: ObjectKind, modifiers: Modifiers) -> Parsed<CreateBody> {
        match kind {
            ObjectKind::Table if modifiers.is_virtual => {
                self.expect("using")?;
                self.skip(Until::StatementEnd).map(CreateBody::VirtualTable)
            }
            ObjectKind::Table if self.at("(") && !self.at_offset(self.after_group(0), "as") => {
                self.table_definition().map(CreateBody::Table)
            }
            ObjectKind::Table if !self.at_any(&["of", "partition of"]) => {
                self.view().map(|_| CreateBody::Unread)
            }
            ObjectKind::Index => self.index().map(CreateBody::Index),
            ObjectKind::View | ObjectKind::MaterializedView => self.view().map(CreateBody::View),
            ObjectKind::Policy => self.policy().map(CreateBody::Policy),
            ObjectKind::Domain => self.domain().map(CreateBody::Domain),
            _ => self.skip(Until::StatementEnd).map(|_| CreateBody::Unread),
        }
    }

    pub fn view(&mut self) -> Parsed<View> {
        let columns = self.optional_names()?;
        let method = self.clause("using", Self::folded_name)?;
        let mut options = self.clause("with", Self::storage_options)?.unwrap_or_default();
        let tablespace = self.clause("tablespace", Self::folded_name)?;
        self.expect("as")?;
        let query = self.query()?;
        if self.eat("with local check option") {
            options.push("check_option=local".into());
        } else if self.eat_any(&["with check option", "with cascaded check option"]) {
            options.push("check_option=cascaded".into());
        }
        let is_populated = self.eat("with data") || !self.eat("with no data");
        Ok(View { columns, storage: Storage { method, options, tablespace }, is_populated, query })
    }

    fn index(&mut self) -> Parsed<Index> {
        self.expect("on")?;
        let (table, only) = self.table_name()?;
        let method = self.clause("using", Self::name)?;
        let keys = self.index_keys()?;
        let include = self.clause("include", Self::optional_names)?.unwrap_or_default();
        let nulls_not_distinct = !self.eat("nulls distinct") && self.eat("nulls not distinct");
        let mut storage = Vec::new();
        if self.at("with (") {
            self.advance(1);
            storage = self.parenthesized(|parser| parser.list(|parser| parser.skip(Until::Comma)))?;
        }
        self.clause("tablespace", Self::name)?;
        let predicate = self.clause("where", |parser| parser.expression_part(Until::StatementEnd))?;
        Ok(Index { table, only, method, keys, include, nulls_not_distinct, storage, predicate })
    }

    pub fn index_keys(&mut self) -> Parsed<Vec<IndexKey>> {
        self.parenthesized(|parser| parser.list(Self::index_key))
    }

    pub fn index_key(&mut self) -> Parsed<IndexKey> {
        let mut expr = self.expression()?;
        if self.is_sqlite() {
            self.take_string_for_column(&mut expr);
        }
        let class_start = self.position;
        if self.is_postgres()
            && self.at_name()
            && !self.at_any(&["asc", "desc", "nulls first", "nulls last", "without overlaps"])
        {
            self.path()?;
            if self.at("(") {
                self.skip_group()?;
            }
        }
        let class = (self.position > class_start).then(|| self.span_from(class_start));
        let descending = self.direction();
        let nulls_first = self.nulls_first().filter(|first| *first != descending);
        Ok(IndexKey { expr, class, descending, nulls_first })
    }

    /// SQLite takes a key that is just a string for the name of a column.
    fn take_string_for_column(&self, key: &mut Expr) {
        let mut expr = key;
        loop {
            match expr.kind {
                ExprKind::Parenthesized(ref mut operand) | ExprKind::Collate { ref mut operand, .. } => {
                    expr = operand
                }
                ExprKind::Literal(Literal::String) => break,
                _ => return,
            }
        }
        let folded = crate::sql::lexer::unquote(expr.span.text(self.source)).to_ascii_lowercase();
        expr.kind =
            ExprKind::Column(Box::new(Name { folded, quoting: Quoting::Other, span: expr.span }.into()));
    }

    fn trigger(&mut self) -> Parsed<Trigger> {
        let timing = self.eat_choice(&Timing::ALL, Timing::keywords).unwrap_or(Timing::Before);
        let mut events = Vec::new();
        let mut columns = Vec::new();
        while events.is_empty() || self.eat("or") {
            let Some(event) = self.eat_choice(&Event::ALL, Event::keyword) else {
                return self.expected("INSERT, UPDATE, DELETE or TRUNCATE");
            };
            events.push(event);
            columns.extend(self.list_clause("of", Self::name)?.into_iter().map(|column| column.folded));
        }
        events.sort();
        columns.sort();
        self.expect("on")?;
        let table = self.path()?;
        let extras = self.trigger_extras()?;
        let each_row = self.eat_any(&["for each row", "for row"])
            || (!self.eat_any(&["for each statement", "for statement"]) && self.is_sqlite());
        let condition = self.clause("when", Self::expression)?;
        let opening: &[&str] = self.dialect.pick(&["begin"], &["execute function", "execute procedure"]);
        if !self.eat_any(opening) {
            return self.expected(opening[0]);
        }
        let action_start = self.position;
        let action = if self.is_sqlite() { self.trigger_statements() } else { self.trigger_function()? };
        let action_span = self.span_from(action_start);
        Ok(Trigger { timing, events, columns, table, extras, each_row, condition, action, action_span })
    }

    fn trigger_extras(&mut self) -> Parsed<Span> {
        let start = self.position;
        self.clause("from", Self::path)?;
        while self.eat_any(&["deferrable", "not deferrable", "initially deferred", "initially immediate"]) {}
        if self.eat("referencing") {
            while self.eat_any(&["old table", "new table"]) {
                self.eat("as");
                self.name()?;
            }
        }
        Ok(self.span_from(start))
    }

    /// Through the END that follows a semicolon.
    fn trigger_statements(&mut self) -> TriggerAction {
        let start = self.position;
        let mut read = || {
            let mut statements = Vec::new();
            while !self.eat("end") {
                statements.push(self.row_statement()?);
                self.expect(";")?;
            }
            Ok(statements)
        };
        TriggerAction::Statements(read().map_err(|stop| {
            self.position = start;
            while self.peek(0).is_some() && !self.eat("; end") {
                self.advance(1);
            }
            self.explain(stop)
        }))
    }

    fn trigger_function(&mut self) -> Parsed<TriggerAction> {
        let first = self.label()?;
        let name = self.path_from(first)?;
        if self.eat("( )") {
            return Ok(TriggerAction::Function { name, arguments: Vec::new() });
        }
        let arguments = self.parenthesized(|parser| {
            parser.list(|parser| {
                let Some(token) = parser.peek(0).filter(|token| token.class != Class::Symbol) else {
                    return parser.expected("a constant");
                };
                parser.advance(1);
                Ok(token.span())
            })
        })?;
        Ok(TriggerAction::Function { name, arguments })
    }
}
