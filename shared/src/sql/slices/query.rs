//! Reads a query into the graph. A value of a result column says which of its sources' rows matter only
//! if no other row can bear on a row with that value.

use super::gates::{Gate, may_be_a_position};
use super::graph::{Graph, Link, NodeId, Origin};
use super::scope::{Column, CommonTables, Scope, Sources, Unit};
use super::text::Piece;
use super::{Schema, unsliceable};
use crate::base::limits::recurse;
use crate::base::{Dialect, Result};
use crate::sql::ast::*;
use crate::sql::{NotUnderstood, grammar, resolve};

/// CTEs that each read the one before twice would otherwise double the work at each step.
const MOST_QUERIES: usize = 500;

pub struct Reader<'a> {
    pub schema: &'a Schema,
    pub graph: Graph,
    /// Columns that an outer join equates. The first of them that isn't NULL says which rows of both matter.
    pub matched: Vec<[NodeId; 2]>,
    /// Each column name without a table's that has been read, and the column that it was taken for.
    pub bare_names: Vec<(String, NodeId)>,
    /// The CTEs that are being read, by the address of their trees.
    pub unfinished: Vec<*const CommonTable>,
    queries: usize,
}

/// A query's result columns, and its text.
pub struct ReadQuery {
    pub columns: Vec<Column>,
    pub pieces: Vec<Piece>,
}

pub fn not_understood(problem: NotUnderstood) -> crate::base::Error {
    unsliceable(
        format!("canary doesn't understand its SQL: {problem}"),
        "Write that part in a more usual way.",
    )
}

impl<'a> Reader<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            graph: Graph::default(),
            matched: Vec::new(),
            bare_names: Vec::new(),
            unfinished: Vec::new(),
            queries: 0,
        }
    }

    pub fn whole(&mut self, sql: &str) -> Result<ReadQuery> {
        let query = grammar::query(self.schema.dialect, sql).map_err(not_understood)?;
        self.apart(&query, Unit::new(sql, None))
    }

    /// Reads a query that sees no column outside itself.
    pub fn apart<'q>(&mut self, query: &'q Query, mut unit: Unit<'q>) -> Result<ReadQuery> {
        let columns = self.query(query, &mut unit, None)?;
        Ok(ReadQuery { columns, pieces: unit.into_pieces(query.span) })
    }

    pub fn query<'q>(
        &mut self,
        query: &'q Query,
        unit: &mut Unit<'q>,
        outer: Option<&Scope>,
    ) -> Result<Vec<Column>> {
        self.queries += 1;
        if self.queries > MOST_QUERIES {
            return Err(unsliceable(format!("it has more than {MOST_QUERIES} subqueries"), "Split it."));
        }
        if query.locks_rows {
            return Err(unsliceable("it locks rows", "Leave out FOR UPDATE."));
        }
        let around = unit.common_tables.clone();
        if let Some(with) = &query.with {
            let sees_all = with.recursive || self.schema.dialect == Dialect::Sqlite;
            unit.common_tables =
                Some(CommonTables { visible: &with.tables, sees_all, outer: around.clone() }.into());
            unit.edits.push((with.span, Vec::new()));
        }
        let columns = recurse(|| self.body(&query.body, &query.order_by, unit, outer))?;
        for limit in &query.limits {
            self.expression(limit, unit, &Scope { sources: &Sources::default(), aliases: &[], outer })?;
        }
        unit.common_tables = around;
        if !query.is_limited {
            return Ok(columns);
        }
        let gates = [Gate { open_to: Vec::new(), why: "a LIMIT chooses among the rows of every key".into() }];
        Ok(columns
            .iter()
            .map(|column| self.passed_on(column, Origin::Starred(column.node), &gates))
            .collect())
    }

    fn body<'q>(
        &mut self,
        body: &'q QueryBody,
        order_by: &'q [OrderKey],
        unit: &mut Unit<'q>,
        outer: Option<&Scope>,
    ) -> Result<Vec<Column>> {
        let columns = match body {
            QueryBody::Select(select) => return self.select(select, order_by, unit, outer),
            QueryBody::Parenthesized(inner) if order_by.is_empty() => return self.query(inner, unit, outer),
            QueryBody::Parenthesized(_) => {
                return Err(unsliceable("it has an ORDER BY after parentheses", "Move that inside them."));
            }
            QueryBody::Table(table) => {
                return Err(unsliceable(
                    format!("it has TABLE {}", unit.quoted(table.span)),
                    "Write it as a SELECT.",
                ));
            }
            QueryBody::Values(rows) => {
                for value in rows.iter().flat_map(|row| &row.values) {
                    self.expression(
                        value,
                        unit,
                        &Scope { sources: &Sources::default(), aliases: &[], outer },
                    )?;
                }
                let width = rows.first().map_or(0, |row| row.values.len());
                (1..=width).map(|number| self.computed(&format!("column{number}"))).collect()
            }
            QueryBody::SetOperation { operands, .. } => {
                let mut arms = Vec::new();
                for operand in operands {
                    let arm = recurse(|| self.body(operand, &[], unit, outer))?;
                    self.read_all(&arm);
                    arms.push(arm);
                }
                (0..arms[0].len()).map(|place| self.of_arms(&arms, place)).collect()
            }
        };
        Ok(columns)
    }

    pub fn read_all(&mut self, columns: &[Column]) {
        columns.iter().for_each(|column| self.graph.read(column.node));
    }

    fn computed(&mut self, name: &str) -> Column {
        Column {
            name: name.into(),
            node: self.graph.add(None, Origin::Listed),
            is_padded: false,
            is_not_null: false,
        }
    }

    /// A column of a set operation. A row with a value in it comes of the arms' rows with that value.
    fn of_arms(&mut self, arms: &[Vec<Column>], place: usize) -> Column {
        let parts: Vec<_> = arms.iter().filter_map(|arm| arm.get(place)).collect();
        let comparisons: Vec<_> =
            parts.iter().map(|part| self.graph.nodes[part.node].comparison.clone()).collect();
        let are_alike =
            comparisons.iter().all(|comparison| comparison.is_some() && *comparison == comparisons[0]);
        let node = self.graph.add(comparisons.into_iter().flatten().next(), Origin::Listed);
        let unlike =
            "the arms of a UNION, EXCEPT or INTERSECT don't all have a plain column of one type there";
        for part in &parts {
            self.graph.link(
                node,
                part.node,
                if are_alike { Link::Inward } else { Link::Blocked(unlike.into()) },
            );
        }
        Column {
            name: parts[0].name.clone(),
            node,
            is_padded: parts.iter().any(|part| part.is_padded),
            is_not_null: parts.iter().all(|part| part.is_not_null),
        }
    }

    /// A result column that has the values of `inner`.
    fn passed_on(&mut self, inner: &Column, origin: Origin, gates: &[Gate]) -> Column {
        let node = self.graph.add(self.graph.nodes[inner.node].comparison.clone(), origin);
        let link = match gates.iter().find(|gate| !gate.open_to.contains(&inner.node)) {
            Some(shut) => Link::Blocked(shut.why.clone()),
            None if inner.is_padded => {
                Link::Blocked(format!("an outer join may fill {} with NULL", inner.name))
            }
            None => Link::Inward,
        };
        self.graph.link(node, inner.node, link);
        self.graph.link(inner.node, node, Link::Equal);
        Column { node, ..inner.clone() }
    }

    fn select<'q>(
        &mut self,
        select: &'q Select,
        order_by: &'q [OrderKey],
        unit: &mut Unit<'q>,
        outer: Option<&Scope>,
    ) -> Result<Vec<Column>> {
        if let Some(sets) = select.group_by.iter().find(|key| matches!(key.kind, ExprKind::GroupingSet(_))) {
            let why = format!("{} makes subtotals", unit.quoted(sets.span));
            return Err(unsliceable(why, "Write a check for each grouping."));
        }
        let mut sources = self.from(select, unit, outer)?;
        if let Some(filter) = &select.filter {
            self.note_not_nulls(filter, &mut sources, unit);
        }
        let plain = Scope { sources: &sources, aliases: &[], outer };
        let listed = self.select_list(select, unit, &plain)?;
        let aliases: Vec<_> = listed.iter().map(|item| (item.name.clone(), item.inner.clone())).collect();
        let with_aliases = Scope { aliases: &aliases, ..plain };
        // Postgres knows an alias only in the clauses that group and sort.
        let later = self.schema.dialect.pick(&with_aliases, &plain);

        if let Some(filter) = &select.filter {
            self.equalities(filter, &sources.nodes(), unit, later);
            self.condition(filter, unit, later)?;
        }
        if let Some(having) = &select.having {
            self.condition(having, unit, later)?;
        }
        for expr in select.windows.iter().flat_map(|named| named.window.expressions()) {
            self.expression(expr, unit, later)?;
        }
        let sorted = order_by.iter().map(|key| &key.expr);
        let mut goes_by_position = select.distinct;
        for key in select.group_by.iter().chain(&select.distinct_on).chain(sorted) {
            goes_by_position |= may_be_a_position(key, unit);
            self.expression(key, unit, &with_aliases)?;
        }

        let gates = self.gates(select, order_by, &listed, unit, &with_aliases);
        let mut columns = Vec::new();
        for item in &listed {
            columns.push(match &item.inner {
                Some(inner) => {
                    let origin = if item.is_starred { Origin::Starred(inner.node) } else { Origin::Listed };
                    Column { name: item.name.clone(), ..self.passed_on(inner, origin, &gates) }
                }
                None => self.computed(&item.name),
            });
        }
        if goes_by_position {
            self.read_all(&columns);
        }
        Ok(columns)
    }

    fn select_list<'q>(
        &mut self,
        select: &'q Select,
        unit: &mut Unit<'q>,
        scope: &Scope,
    ) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for SelectItem { expr, alias, .. } in &select.items {
            let ExprKind::Star(source) = &expr.kind else {
                self.expression(expr, unit, scope)?;
                let name = match alias {
                    Some(alias) => alias.folded.clone(),
                    None => resolve::result_name(self.schema.dialect, expr).unwrap_or_default().to_owned(),
                };
                listed.push(Listed { name, inner: self.own_column(expr, unit, scope), is_starred: false });
                continue;
            };
            let starred = match source {
                None => Some(&scope.sources.star).filter(|_| scope.sources.functions.is_empty()),
                Some(path) => scope
                    .sources
                    .named
                    .iter()
                    .find(|(name, _)| *name == path.name.folded)
                    .map(|(_, columns)| columns),
            };
            let unknown = || {
                unsliceable(
                    format!("canary can't tell the columns of {}", unit.quoted(expr.span)),
                    "List them.",
                )
            };
            for column in starred.ok_or_else(unknown)? {
                listed.push(Listed {
                    name: column.name.clone(),
                    inner: Some(column.clone()),
                    is_starred: true,
                });
            }
        }
        Ok(listed)
    }

    pub fn is_aggregate(&self, call: &Call) -> bool {
        let name = &call.name.name.folded;
        let is_scalar_form = call.arguments.len() > 1 && ["min", "max"].contains(&name.as_str());
        call.over.is_none() && !is_scalar_form && self.schema.aggregates.contains(name)
    }
}

/// An item of a select list, or one of the columns of a star.
pub struct Listed {
    pub name: String,
    /// The column that it passes on, unless it is computed.
    pub inner: Option<Column>,
    pub is_starred: bool,
}
