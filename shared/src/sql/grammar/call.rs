//! Calls: their arguments, their clauses and their windows.

use super::{Parsed, Parser};
use crate::sql::ast::*;

impl Parser<'_> {
    /// From the parenthesis after the function's name.
    pub fn call(&mut self, name: Path) -> Parsed<Call> {
        let opener = self.position;
        self.expect("(")?;
        let distinct = !self.eat("all") && self.eat("distinct");
        let mut order_by = Vec::new();
        let arguments = match self.special_form(&name) {
            Some(form) => self.special_arguments(form, &mut order_by)?,
            None if self.at(")") || self.at("order by") => Vec::new(),
            None if self.is_portable && self.at_any(&["select", "with", "values"]) => {
                vec![Argument { lead: self.span_from(self.position), value: Some(self.bare_query()?) }]
            }
            None => self.list(Self::argument)?,
        };
        order_by.extend(self.list_clause("order by", Self::order_key)?);
        self.expect(")")?;
        let parentheses = self.span_from(opener);

        let mut within_group = Vec::new();
        if self.eat("within group (") {
            within_group = self.list_clause("order by", Self::order_key)?;
            self.expect(")")?;
        }
        let filter = self.clause("filter ( where", Self::expression)?;
        if filter.is_some() {
            self.expect(")")?;
        }
        let over = self.over()?;
        let span = Span { start: name.span().start, end: self.span_from(opener).end };
        Ok(Call { name, distinct, arguments, parentheses, order_by, within_group, filter, over, span })
    }

    pub fn argument(&mut self) -> Parsed<Argument> {
        let start = self.position;
        if self.at("* )") {
            let lead = self.span_from(start);
            self.advance(1);
            return Ok(Argument {
                lead,
                value: Some(Expr { kind: ExprKind::Star(None), span: self.span_from(start) }),
            });
        }
        if self.is_postgres() {
            self.eat("variadic");
            if (self.at_offset(1, "= >") || self.at_offset(1, ": =")) && self.is_joined(2) {
                self.label()?;
                self.advance(2);
            }
        }
        Ok(Argument { lead: self.span_from(start), value: Some(self.expression()?) })
    }

    /// On SQLite, an OVER with no window after it is an alias.
    fn over(&mut self) -> Parsed<Option<Window>> {
        if !self.at("over") {
            return Ok(None);
        }
        if self.at("over (") {
            self.advance(1);
            return self.window().map(Some);
        }
        if !self.is_name(1, super::keywords::can_be_a_name) {
            return Ok(None);
        }
        self.advance(1);
        let name = self.name()?;
        Ok(Some(Window { span: name.span, base: Some(name), ..Window::default() }))
    }

    pub fn window(&mut self) -> Parsed<Window> {
        const FRAME_UNITS: [&str; 3] = ["rows", "range", "groups"];
        let start = self.position;
        self.expect("(")?;
        let has_base =
            self.at_name() && !self.at_any(&["partition by", "order by"]) && !self.at_any(&FRAME_UNITS);
        let base = if has_base { Some(self.name()?) } else { None };
        let partition_by = self.list_clause("partition by", Self::expression)?;
        let order_by = self.list_clause("order by", Self::order_key)?;
        let mut frame_offsets = Vec::new();
        if self.eat_any(&FRAME_UNITS) {
            if self.eat("between") {
                frame_offsets.extend(self.frame_bound()?);
                self.expect("and")?;
            }
            frame_offsets.extend(self.frame_bound()?);
            self.eat_any(&["exclude current row", "exclude group", "exclude ties", "exclude no others"]);
        }
        self.expect(")")?;
        Ok(Window { base, partition_by, order_by, frame_offsets, span: self.span_from(start) })
    }

    fn frame_bound(&mut self) -> Parsed<Option<Expr>> {
        if self.eat_any(&["unbounded preceding", "unbounded following", "current row"]) {
            return Ok(None);
        }
        let offset = self.expression()?;
        if !self.eat_any(&["preceding", "following"]) {
            return self.expected("PRECEDING or FOLLOWING");
        }
        Ok(Some(offset))
    }
}
