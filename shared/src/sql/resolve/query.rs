//! Resolves queries: their CTEs, their clauses, and the names of their result columns.

use super::scope::{Column, Columns, CommonTables, NameScope, Provider, Source, VisibleTables};
use super::{Resolver, folded};
use crate::base::Dialect;
use crate::base::limits::recurse;
use crate::sql::ast::*;

/// The columns of a wider result count as unknown. Stars in a chain of CTEs could double it at each link.
const WIDEST_RESULT: usize = 2000;

impl<'a> Resolver<'a> {
    /// Returns its result columns.
    pub(super) fn query(&mut self, query: &'a Query, outer: &NameScope) -> Columns {
        self.ordered_query(query, Vec::new(), outer)
    }

    /// On Postgres an ORDER BY after a query's parentheses belongs to that query.
    fn ordered_query(&mut self, query: &'a Query, mut order_by: Vec<&'a Expr>, outer: &NameScope) -> Columns {
        recurse(|| {
            let scope = NameScope { tables: self.with(query.with.as_ref(), outer), ..*outer };
            order_by.extend(query.order_by.iter().map(|key| &key.expr));
            let columns = self.body(&query.body, order_by, &scope);
            for limit in &query.limits {
                self.expression(limit, &scope);
            }
            columns
        })
    }

    /// Returns the CTEs that are visible under this clause.
    pub(super) fn with(&mut self, with: Option<&'a With>, outer: &NameScope) -> Option<VisibleTables> {
        let Some(With { recursive, tables, .. }) = with else { return outer.tables };
        let clause = self.common_tables.len();
        self.common_tables.push(CommonTables {
            definitions: tables,
            positions: tables
                .iter()
                .enumerate()
                .map(|(position, table)| (&*table.name.folded, position))
                .collect(),
            columns: vec![None; tables.len()],
            outer: outer.tables,
            sees_all: *recursive || self.dialect == Dialect::Sqlite,
        });
        if self.dialect == Dialect::Postgres {
            for position in 0..tables.len() {
                self.common_table(clause, position, outer);
            }
        }
        Some(VisibleTables { clause, count: tables.len() })
    }

    /// The columns of the CTE that this name means, if it means one.
    pub(super) fn find_common_table(&mut self, name: &str, scope: &NameScope) -> Option<Columns> {
        let mut visible = scope.tables;
        while let Some(VisibleTables { clause, count }) = visible {
            let tables = &self.common_tables[clause];
            match tables.positions.get(name) {
                Some(&position) if position < count => {
                    return Some(self.common_table(clause, position, scope));
                }
                _ => visible = tables.outer,
            }
        }
        None
    }

    /// Looks into a CTE, once. On SQLite it can read the columns around the place that first uses it.
    fn common_table(&mut self, clause: usize, position: usize, around: &NameScope) -> Columns {
        let tables = &mut self.common_tables[clause];
        if let Some(columns) = &tables.columns[position] {
            return columns.clone();
        }
        let definition = &tables.definitions[position];
        let count = if tables.sees_all { tables.definitions.len() } else { position };
        let scope = NameScope { tables: Some(VisibleTables { clause, count }), ..*around };
        // This is what it finds if it reads itself.
        let mut declared = Columns::unknown(Provider::Derived);
        declared.known.extend(folded(&definition.columns).map(|name| Column::new(name, Provider::Derived)));
        tables.columns[position] = Some(declared);

        let result = match &definition.body {
            CommonTableBody::Query(query) => self.query(query, &scope),
            CommonTableBody::Write(write) => recurse(|| self.write(write, &scope)),
        };
        let mut columns = self.renamed(result, &definition.columns);
        columns
            .known
            .extend(folded(&definition.added_columns).map(|name| Column::new(name, Provider::Derived)));
        self.trace_the_rest(&mut columns, definition.name.span);
        self.common_tables[clause].columns[position] = Some(columns.clone());
        columns
    }

    fn body(&mut self, body: &'a QueryBody, order_by: Vec<&'a Expr>, scope: &NameScope) -> Columns {
        let (result, sorted) = match body {
            QueryBody::Select(select) => return self.select(select, &order_by, scope),
            QueryBody::Parenthesized(query) => return self.ordered_query(query, order_by, scope),
            QueryBody::SetOperation { operands, .. } => {
                return self.set_operation(operands, &order_by, scope);
            }
            QueryBody::Table(table) => {
                let from = self.from(Some(table), Vec::new(), &[], scope);
                self.read_whole_rows(&from.star, table.span);
                (from.star.derived(), from.sources)
            }
            QueryBody::Values(rows) => {
                for value in rows.iter().flat_map(|row| &row.values) {
                    self.expression(value, scope);
                }
                let width = rows.first().map_or(0, |row| row.values.len());
                let column = |number| Column::new(&format!("column{number}"), Provider::Derived);
                let result = Columns { known: (1..=width).map(column).collect(), unknown: Vec::new() };
                (result.clone(), vec![Source::new(None, result)])
            }
        };
        for key in order_by {
            self.expression(key, &scope.with_sources(&sorted));
        }
        result
    }

    /// Its columns are named by its first operand.
    fn set_operation(
        &mut self,
        operands: &'a [QueryBody],
        order_by: &[&'a Expr],
        scope: &NameScope,
    ) -> Columns {
        let mut first = None;
        for operand in operands {
            if let (Some(_), QueryBody::Select(select)) = (&first, operand) {
                self.parts.later_operands.push(select);
            }
            let columns = recurse(|| self.body(operand, Vec::new(), scope));
            match &mut first {
                Some(result) => self.trace_operand(result, columns),
                None => first = Some(columns),
            }
        }
        // Only what the operands return can be sorted by, and each has read that already.
        for part in order_by.iter().flat_map(|key| key.descendants()) {
            if let ExprKind::Column(path) = &part.kind {
                self.read_derived(&path.name.folded, part.span);
            }
        }
        first.unwrap_or_default()
    }

    fn select(&mut self, select: &'a Select, order_by: &[&'a Expr], outer: &NameScope) -> Columns {
        self.parts.selects.push(select);
        let aliases: Vec<_> =
            select.items.iter().filter_map(|item| Some(&*item.alias.as_ref()?.folded)).collect();
        // SQLite finds an alias in every later clause. Postgres has only the rules for a bare name below.
        let later_aliases = self.dialect.pick(aliases.as_slice(), &[]);
        let from = self.from(select.from.as_ref(), Vec::new(), later_aliases, outer);
        let scope = outer.with_sources(&from.sources);
        let result = self.select_list(&select.items, &from.star, &scope);

        let scope = NameScope { aliases: later_aliases, ..scope };
        let windows = select.windows.iter().flat_map(|named| named.window.expressions());
        for expr in select.filter.iter().chain(&select.having).chain(windows) {
            self.expression(expr, &scope);
        }
        let result_names: Vec<_> = result.known.iter().map(|column| column.name.as_str()).collect();
        for key in &select.group_by {
            self.grouping(key, &scope, &result_names);
        }
        for key in order_by.iter().copied().chain(&select.distinct_on) {
            let sorted = match (&key.kind, self.dialect) {
                (ExprKind::Collate { operand, .. }, Dialect::Sqlite) => operand,
                _ => key,
            };
            // Here a result column comes before a column of the sources.
            match bare_name(sorted) {
                Some(name) if result_names.contains(&name) => self.read_derived(name, sorted.span),
                _ => self.expression(key, &scope),
            }
        }
        result
    }

    /// Here a bare name is a result column if no source has it.
    fn grouping(&mut self, key: &'a Expr, scope: &NameScope, result_names: &[&str]) {
        match &key.without_parentheses().kind {
            ExprKind::GroupingSet(members) | ExprKind::Row(members) => {
                members.iter().for_each(|member| recurse(|| self.grouping(member, scope, result_names)));
            }
            ExprKind::Column(_) => self.expression(key, &NameScope { aliases: result_names, ..*scope }),
            _ => self.expression(key, scope),
        }
    }

    /// Returns the columns of a select list, or of a RETURNING clause.
    pub(super) fn select_list(
        &mut self,
        items: &'a [SelectItem],
        star: &Columns,
        scope: &NameScope,
    ) -> Columns {
        let mut result = Columns::default();
        for item in items {
            match &item.expr.kind {
                ExprKind::Star(None) => {
                    self.read_whole_rows(star, item.expr.span);
                    result.append(star.derived());
                }
                ExprKind::Star(Some(source)) => {
                    result.append(self.qualified_star(source, item.expr.span, scope))
                }
                _ => {
                    self.expression(&item.expr, scope);
                    let alias = item.alias.as_ref().map(|alias| alias.folded.as_str());
                    match alias.or_else(|| result_name(self.dialect, &item.expr)) {
                        Some(name) => {
                            result.known.push(Column::derived(name, self.roots_of_item(&item.expr)))
                        }
                        None => result.append(Columns::unknown(Provider::Derived)),
                    }
                }
            }
            if result.known.len() > WIDEST_RESULT {
                result = Columns::unknown(Provider::Derived);
            }
        }
        result
    }
}

fn bare_name(expr: &Expr) -> Option<&str> {
    match &expr.without_parentheses().kind {
        ExprKind::Column(path) => path.unqualified(),
        _ => None,
    }
}

/// The name that the engine gives a result column without an alias. It is empty where no bare name
/// could mean that column, and `None` where we can't tell.
pub fn result_name(dialect: Dialect, mut expr: &Expr) -> Option<&str> {
    let mut is_cast = false;
    loop {
        expr = match (&expr.kind, dialect) {
            (ExprKind::Column(path), _) => return Some(&path.name.folded),
            (ExprKind::Parenthesized(operand) | ExprKind::Collate { operand, .. }, _) => operand,
            (_, Dialect::Sqlite) => return Some(""),
            (ExprKind::Call(call), _) => return Some(&call.name.name.folded),
            (ExprKind::Field { name, .. }, _) => return name.as_ref().map(|name| name.folded.as_str()),
            (ExprKind::Subscript { operand, .. }, _) => operand,
            (ExprKind::Cast { operand, .. }, _) => {
                is_cast = true;
                operand
            }
            // These are named after a keyword, a type, or something inside them.
            (ExprKind::Case(_) | ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::Row(_), _) => {
                return None;
            }
            (ExprKind::AtTimeZone { .. } | ExprKind::Clock | ExprKind::SessionValue, _) => return None,
            (ExprKind::Array(_) | ExprKind::ArrayQuery(_), _) => return Some("array"),
            _ => return if is_cast { None } else { Some("") },
        };
    }
}
