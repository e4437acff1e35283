//! Queries: WITH, SELECT, VALUES, set operations, ordering and limits.

use super::{Parsed, Parser, keywords};
use crate::sql::ast::*;

/// What can follow a query in parentheses and leave it a query.
const CONTINUES_A_QUERY: [&str; 9] =
    [")", "union", "intersect", "except", "order by", "limit", "offset", "fetch", "for"];
const ENDS_A_SELECT_LIST: [&str; 16] = [
    ")",
    "from",
    "where",
    "group",
    "having",
    "window",
    "union",
    "intersect",
    "except",
    "order",
    "limit",
    "offset",
    "fetch",
    "for",
    "into",
    "on",
];

impl Parser<'_> {
    fn is_query_start(&self, ahead: usize) -> bool {
        ["select", "with", "values (", "table"].iter().any(|words| self.at_offset(ahead, words))
    }

    pub fn at_query(&self) -> bool {
        self.is_query_start(0) || self.at_parenthesized_query()
    }

    /// Whether the next parenthesis holds a query. On Postgres `((SELECT 1) UNION SELECT 2)` does, and
    /// `((SELECT 1) + 2)` doesn't.
    pub fn at_parenthesized_query(&self) -> bool {
        if !self.at("(") {
            return false;
        }
        let mut inside = 1;
        while self.is_postgres() && self.at_offset(inside, "(") {
            let after = self.after_group(inside);
            if !CONTINUES_A_QUERY.iter().any(|words| self.at_offset(after, words)) {
                return false;
            }
            inside += 1;
        }
        self.is_query_start(inside)
    }

    pub fn query(&mut self) -> Parsed<Query> {
        // Only its reserved words tell where the clauses of a query end.
        let was_portable = std::mem::take(&mut self.is_portable);
        let query = self.nested(|parser| {
            let start = parser.position;
            let with = parser.with()?;
            parser.query_after(start, with)
        });
        self.is_portable = was_portable;
        query
    }

    /// The rest of a query that began at `start` with this WITH clause.
    pub fn query_after(&mut self, start: usize, with: Option<With>) -> Parsed<Query> {
        let body = self.set_operations(false)?;
        let order_by = self.list_clause("order by", Self::order_key)?;
        let locks_first = self.locking()?;
        let limits_start = self.position;
        let limits = self.limits()?;
        let is_limited = self.position > limits_start;
        let locks_rows = self.locking()? || locks_first;
        Ok(Query { with, body, order_by, limits, is_limited, locks_rows, span: self.span_from(start) })
    }

    pub fn with(&mut self) -> Parsed<Option<With>> {
        let start = self.position;
        if !self.eat("with") {
            return Ok(None);
        }
        let recursive = !self.at_any(&["recursive as", "recursive ("]) && self.eat("recursive");
        let tables = self.list(Self::common_table)?;
        Ok(Some(With { recursive, tables, span: self.span_from(start) }))
    }

    fn common_table(&mut self) -> Parsed<CommonTable> {
        let name = self.name()?;
        let columns = self.optional_names()?;
        self.expect("as")?;
        self.eat_any(&["materialized", "not materialized"]);
        let body = self.parenthesized(|parser| parser.nested(Self::query_or_write))?;
        let mut added_columns = Vec::new();
        if self.eat_any(&["search depth first by", "search breadth first by"]) {
            self.list(Self::name)?;
            self.expect("set")?;
            added_columns.push(self.name()?);
        }
        if self.eat("cycle") {
            self.list(Self::name)?;
            self.expect("set")?;
            added_columns.push(self.name()?);
            // Both marks are constants.
            self.clause("to", Self::expression)?;
            self.clause("default", Self::expression)?;
            self.expect("using")?;
            added_columns.push(self.name()?);
        }
        Ok(CommonTable { name, columns, body, added_columns })
    }

    /// On Postgres INTERSECT binds tighter than the others. On SQLite all go from left to right.
    fn set_operations(&mut self, only_intersect: bool) -> Parsed<QueryBody> {
        let operand = |parser: &mut Self| {
            if parser.is_postgres() && !only_intersect {
                parser.set_operations(true)
            } else {
                parser.simple_query()
            }
        };
        self.nested(|parser| {
            let mut body = operand(parser)?;
            while let Some(operator) = parser.set_operator(only_intersect) {
                let all = !parser.eat("distinct") && parser.eat("all");
                let right = operand(parser)?;
                match &mut body {
                    QueryBody::SetOperation { operator: same, all: same_all, operands }
                        if (*same, *same_all) == (operator, all) =>
                    {
                        operands.push(right);
                    }
                    _ => {
                        parser.push_down()?;
                        body = QueryBody::SetOperation { operator, all, operands: vec![body, right] };
                    }
                }
            }
            Ok(body)
        })
    }

    fn set_operator(&mut self, only_intersect: bool) -> Option<SetOperator> {
        if self.eat("intersect") {
            Some(SetOperator::Intersect)
        } else if only_intersect {
            None
        } else if self.eat("union") {
            Some(SetOperator::Union)
        } else {
            self.eat("except").then_some(SetOperator::Except)
        }
    }

    fn simple_query(&mut self) -> Parsed<QueryBody> {
        if self.at("select") {
            Ok(QueryBody::Select(Box::new(self.select()?)))
        } else if self.eat("values") {
            self.list(Self::values_row).map(QueryBody::Values)
        } else if self.is_postgres() && self.eat("table") {
            Ok(QueryBody::Table(Box::new(self.table_without_alias()?)))
        } else if self.is_postgres() && self.at("(") {
            Ok(QueryBody::Parenthesized(Box::new(self.parenthesized(Self::query)?)))
        } else {
            self.expected("a query")
        }
    }

    fn values_row(&mut self) -> Parsed<ValuesRow> {
        let start = self.position;
        Ok(ValuesRow { values: self.expression_list()?, span: self.span_from(start) })
    }

    fn select(&mut self) -> Parsed<Select> {
        let start = self.position;
        self.expect("select")?;
        let distinct = !self.eat("all") && self.eat("distinct");
        let distinct_on = if distinct && self.eat("on") { self.expression_list()? } else { Vec::new() };
        let has_items =
            !(self.is_postgres() && (self.at_statement_end() || self.at_any(&ENDS_A_SELECT_LIST)));
        let items = if has_items { self.list(Self::select_item)? } else { Vec::new() };
        let from = self.clause("from", Self::source_list)?;
        let filter = self.clause("where", Self::expression)?;
        let mut group_by = Vec::new();
        if self.eat("group by") {
            self.eat_any(&["all", "distinct"]);
            group_by = self.list(Self::grouping)?;
        }
        let having = self.clause("having", Self::expression)?;
        let windows = self.list_clause("window", Self::named_window)?;
        let span = self.span_from(start);
        Ok(Select { distinct, distinct_on, items, from, filter, group_by, having, windows, span })
    }

    pub fn select_item(&mut self) -> Parsed<SelectItem> {
        let start = self.position;
        if self.eat("*") {
            let expr = Expr { kind: ExprKind::Star(None), span: self.span_from(start) };
            return Ok(SelectItem { expr, alias: None });
        }
        let expr = self.expression()?;
        let has_alias = self.eat("as") || self.at_bare_alias(keywords::can_be_a_bare_column_alias);
        Ok(SelectItem { expr, alias: if has_alias { Some(self.label()?) } else { None } })
    }

    /// On SQLite WINDOW is a name too, unless a window's definition follows.
    pub fn at_bare_alias(&self, allows: fn(crate::base::Dialect, &str) -> bool) -> bool {
        self.is_name(0, allows)
            && !(self.at("window") && self.at_offset(2, "as"))
            && !self.at_next_statement()
    }

    fn grouping(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let members = if self.is_sqlite() {
            return self.expression();
        } else if self.eat("( )") {
            Vec::new()
        } else if self.eat_any(&["rollup (", "cube (", "grouping sets ("]) {
            let members = self.nested(|parser| parser.list(Self::grouping))?;
            self.expect(")").map(|()| members)?
        } else {
            return self.expression();
        };
        Ok(Expr { kind: ExprKind::GroupingSet(members), span: self.span_from(start) })
    }

    fn named_window(&mut self) -> Parsed<NamedWindow> {
        let name = self.name()?;
        self.expect("as")?;
        Ok(NamedWindow { name, window: self.window()? })
    }

    pub fn order_key(&mut self) -> Parsed<OrderKey> {
        let start = self.position;
        let expr = self.expression()?;
        let mut descending = self.direction();
        if self.is_postgres() && self.eat("using") {
            let Some(symbols) = self.symbols() else { return self.expected("an operator") };
            descending = symbols.operator == BinaryOperator::Greater;
            self.advance(symbols.tokens);
        }
        Ok(OrderKey { expr, descending, nulls_first: self.nulls_first(), span: self.span_from(start) })
    }

    /// Reads any ASC or DESC, and returns whether it was DESC.
    pub fn direction(&mut self) -> bool {
        !self.eat("asc") && self.eat("desc")
    }

    pub fn nulls_first(&mut self) -> Option<bool> {
        if self.eat("nulls first") { Some(true) } else { self.eat("nulls last").then_some(false) }
    }

    /// LIMIT, OFFSET and FETCH, in any order.
    pub fn limits(&mut self) -> Parsed<Vec<Expr>> {
        const ROWS: [&str; 2] = ["rows", "row"];
        let mut limits = Vec::new();
        loop {
            if self.eat("limit all") {
                continue;
            } else if self.eat("limit") {
                limits.extend(self.list(Self::expression)?);
            } else if self.eat("offset") {
                limits.push(self.expression()?);
                self.eat_any(&ROWS);
            } else if self.is_postgres() && self.eat_any(&["fetch first", "fetch next"]) {
                if !self.eat_any(&ROWS) {
                    limits.push(self.expression()?);
                    self.eat_any(&ROWS);
                }
                if !self.eat("with ties") {
                    self.expect("only")?;
                }
            } else {
                return Ok(limits);
            }
        }
    }

    /// Postgres's FOR UPDATE and its kin. Returns whether there was one.
    fn locking(&mut self) -> Parsed<bool> {
        let mut locks_rows = false;
        self.eat("for read only");
        while self.eat_any(&["for update", "for no key update", "for share", "for key share"]) {
            self.list_clause("of", Self::path)?;
            self.eat_any(&["nowait", "skip locked"]);
            locks_rows = true;
        }
        Ok(locks_rows)
    }
}
