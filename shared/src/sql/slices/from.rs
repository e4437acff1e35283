//! Reads a FROM clause into the graph. A join's equalities lead both ways, but an outer join's only
//! into the side that it pads.

use std::rc::Rc;

use super::graph::{Occurrence, Origin};
use super::query::{ReadQuery, Reader};
use super::scope::{Column, Meaning, Scope, Sources, Unit};
use super::text::Piece;
use super::{Source, Table, unsliceable};
use crate::base::limits::recurse;
use crate::base::{Dialect, Error, Result};
use crate::sql::ast::*;
use crate::sql::quote;
use crate::sql::write::quote_all;

const MOST_TABLES: usize = 48;

impl Reader<'_> {
    pub fn from<'q>(
        &mut self,
        select: &'q Select,
        unit: &mut Unit<'q>,
        outer: Option<&Scope>,
    ) -> Result<Sources> {
        let Some(from) = &select.from else { return Ok(Sources::default()) };
        let first_name = self.bare_names.len();
        let first_node = self.graph.nodes.len();
        let sources = self.item(from, &Sources::default(), unit, outer)?;
        if self.schema.dialect == Dialect::Sqlite && outer.is_some() {
            refuse_forward_reference(from, &sources, unit)?;
            for (name, _) in self.bare_names[first_name..].iter().filter(|(_, node)| *node < first_node) {
                refuse_hidden_outer_column(name, select, &sources)?;
            }
        }
        Ok(sources)
    }

    /// `before` are the sources to its left, which a lateral item can read.
    fn item<'q>(
        &mut self,
        item: &'q FromItem,
        before: &Sources,
        unit: &mut Unit<'q>,
        outer: Option<&Scope>,
    ) -> Result<Sources> {
        let beside = Scope { sources: before, aliases: &[], outer };
        let alias = item.alias.as_ref().map(|alias| alias.name.folded.as_str());
        let (name, mut columns) = match &item.kind {
            FromKind::Join(join) => return recurse(|| self.join(join, before, unit, outer)),
            FromKind::Parenthesized(inner) if alias.is_none() => {
                return recurse(|| self.item(inner, before, unit, outer));
            }
            FromKind::Parenthesized(_) => {
                return Err(refusal(item, unit, "Leave out the alias of the join."));
            }
            FromKind::Functions { functions, .. } => {
                for function in functions {
                    self.expression(function, unit, &beside)?;
                }
                let name = alias.or(item.calls().next().map(|call| call.name.name.folded.as_str()));
                return Ok(Sources {
                    functions: vec![name.unwrap_or_default().into()],
                    ..Sources::default()
                });
            }
            FromKind::Subquery(query) => (
                alias.unwrap_or_default(),
                self.query(query, unit, if item.lateral { Some(&beside) } else { outer })?,
            ),
            FromKind::Table { only: true, .. } => return Err(refusal(item, unit, "Leave out ONLY.")),
            FromKind::Table { name: path, .. } => {
                let name = alias.unwrap_or(&path.name.folded);
                (name, self.named(item, path, name, unit)?)
            }
        };
        if let Some(alias) = item.alias.as_ref().filter(|alias| !alias.columns.is_empty()) {
            self.read_all(&columns);
            for (column, name) in columns.iter_mut().zip(&alias.columns) {
                column.name.clone_from(&name.folded);
            }
        }
        Ok(Sources::one(name, columns))
    }

    /// A table, a view or a CTE. In the text it becomes a subquery.
    fn named<'q>(
        &mut self,
        item: &FromItem,
        path: &Path,
        alias: &str,
        unit: &mut Unit<'q>,
    ) -> Result<Vec<Column>> {
        let dialect = self.schema.dialect;
        let read = match path.unqualified().and_then(|name| unit.common_table(name)) {
            Some((definition, own_unit)) => self.common_table(definition, own_unit)?,
            None => match self.schema.sources.get(&path.relation()) {
                Some(Source::Table(table)) => self.table(table, alias)?,
                Some(Source::View { query, columns }) => {
                    let read = self
                        .whole(query)
                        .map_err(|error| error.at(format_args!("the view {}", path.name.folded)))?;
                    self.renamed(read, columns)
                }
                None => return Err(Error::internal(format_args!("{} was not looked up", path.name.folded))),
            },
        };
        let mut after = format!(") AS {}", quote(dialect, alias));
        if let Some(alias) = item.alias.as_ref().filter(|alias| !alias.columns.is_empty()) {
            after += &format!("({})", quote_all(dialect, alias.columns.iter().map(|name| &name.folded)));
        }
        unit.edits.push((
            item.span,
            [vec![Piece::Text("(".into())], read.pieces, vec![Piece::Text(after)]].concat(),
        ));
        Ok(read.columns)
    }

    fn table(&mut self, table: &Rc<Table>, alias: &str) -> Result<ReadQuery> {
        let occurrence = self.graph.occurrences.len();
        if occurrence == MOST_TABLES {
            return Err(unsliceable(
                format!("it reads tables in more than {MOST_TABLES} places"),
                "Split it.",
            ));
        }
        let mut columns = Vec::new();
        for stored in &table.columns {
            let node = self.graph.add(Some(stored.comparison.clone()), Origin::Stored { occurrence });
            columns.push(Column {
                name: stored.name.clone(),
                node,
                is_padded: false,
                is_not_null: stored.is_not_null,
            });
        }
        let nodes = columns.iter().map(|column| column.node).collect();
        self.graph.occurrences.push(Occurrence { table: table.clone(), alias: alias.into(), nodes });
        Ok(ReadQuery { columns, pieces: vec![Piece::Slice(occurrence)] })
    }

    /// It is read anew for each use, since each may need other rows of it.
    fn common_table<'q>(&mut self, definition: &'q CommonTable, unit: Unit<'q>) -> Result<ReadQuery> {
        let name = &definition.name.folded;
        let CommonTableBody::Query(query) = &definition.body else {
            return Err(unsliceable(format!("the CTE {name} writes"), "A check only reads."));
        };
        if self.unfinished.contains(&std::ptr::from_ref(definition)) {
            return Err(unsliceable(
                format!("the CTE {name} is recursive"),
                "Spell out each level as a join.",
            ));
        }
        self.unfinished.push(definition);
        let read = self.apart(query, unit)?;
        self.unfinished.pop();
        Ok(self.renamed(read, &Vec::from_iter(definition.columns.iter().map(|name| name.folded.clone()))))
    }

    fn renamed(&mut self, mut read: ReadQuery, names: &[String]) -> ReadQuery {
        if names.is_empty() {
            return read;
        }
        self.read_all(&read.columns);
        for (column, name) in read.columns.iter_mut().zip(names) {
            column.name.clone_from(name);
        }
        read.pieces.insert(
            0,
            Piece::Text(format!("WITH canary_named({}) AS (", quote_all(self.schema.dialect, names))),
        );
        read.pieces.push(Piece::Text("\n) SELECT * FROM canary_named".into()));
        read
    }

    fn join<'q>(
        &mut self,
        join: &'q Join,
        before: &Sources,
        unit: &mut Unit<'q>,
        outer: Option<&Scope>,
    ) -> Result<Sources> {
        let mut left = self.item(&join.left, before, unit, outer)?;
        let mut so_far = before.clone();
        so_far.append(left.clone());
        let mut right = self.item(&join.right, &so_far, unit, outer)?;
        let mut both = left.clone();
        both.append(right.clone());

        let pads_left = matches!(join.kind, JoinKind::Right | JoinKind::Full);
        let pads_right = matches!(join.kind, JoinKind::Left | JoinKind::Full);
        let may_be_cut = match (pads_left, pads_right) {
            (false, false) => both.nodes(),
            (true, false) => left.nodes(),
            (false, true) => right.nodes(),
            (true, true) => Vec::new(),
        };
        let scope = Scope { sources: &both, aliases: &[], outer };
        let mut pairs = Vec::new();
        if let JoinCondition::On(condition) = &join.condition {
            pairs = self.equalities(condition, &may_be_cut, unit, &scope);
            self.condition(condition, unit, &scope)?;
        }
        let shared = shared_columns(join, &left, &right, unit)?;
        for pair in &shared {
            self.read_all(pair);
            self.equate(pair, false, &may_be_cut, &format!("the join by {}", pair[0].name));
        }
        if pads_left || pads_right {
            let (left_nodes, right_nodes) = (left.nodes(), right.nodes());
            // Both columns of an earlier pair may now be NULL.
            let is_padded = |node| {
                (pads_left && left_nodes.contains(&node)) || (pads_right && right_nodes.contains(&node))
            };
            self.matched.retain(|[a, b]| !is_padded(*a) && !is_padded(*b));
            for [a, b] in pairs.iter().chain(&shared).filter(|[a, b]| !a.is_padded && !b.is_padded) {
                let is_across = [&left_nodes, &right_nodes]
                    .iter()
                    .all(|side| side.contains(&a.node) != side.contains(&b.node));
                if is_across && self.graph.nodes[a.node].comparison == self.graph.nodes[b.node].comparison {
                    self.matched.push([a.node, b.node]);
                }
            }
        }
        for (side, is_padded) in [(&mut left, pads_left), (&mut right, pads_right)] {
            for column in side.columns_mut().filter(|_| is_padded) {
                column.is_padded = true;
                column.is_not_null = false;
            }
        }
        self.merge_shared(&shared, join.kind, &mut left, &mut right);
        left.append(right);
        Ok(left)
    }

    /// Of two columns that a join shares, a bare name and a star give one. Postgres also moves it to the front.
    fn merge_shared(
        &mut self,
        shared: &[[Column; 2]],
        kind: JoinKind,
        left: &mut Sources,
        right: &mut Sources,
    ) {
        for (number, [own, other]) in shared.iter().enumerate() {
            let Some(place) = left.star.iter().position(|column| column.node == own.node) else { continue };
            right.star.retain(|column| column.node != other.node);
            let kept = left.star.remove(place);
            let merged = match kind {
                JoinKind::Right => other.clone(),
                JoinKind::Full => Column { name: kept.name, ..self.first_not_null(own, other) },
                _ => kept,
            };
            left.star.insert(self.schema.dialect.pick(place, number), merged);
        }
    }
}

fn refusal(item: &FromItem, unit: &Unit, rewrite: &str) -> Error {
    unsliceable(format!("canary can't slice {}", unit.quoted(item.span)), rewrite)
}

/// Those of USING or of a natural join.
fn shared_columns(join: &Join, left: &Sources, right: &Sources, unit: &Unit) -> Result<Vec<[Column; 2]>> {
    let pair = |name: &str| {
        let find = |side: &Sources| side.star.iter().find(|column| column.name == name).cloned();
        Some([find(left)?, find(right)?])
    };
    let shared = match &join.condition {
        JoinCondition::None | JoinCondition::On(_) => Some(Vec::new()),
        JoinCondition::Using { columns, alias: None } => {
            columns.iter().map(|name| pair(&name.folded)).collect()
        }
        JoinCondition::Natural if left.functions.is_empty() && right.functions.is_empty() => Some(
            left.star
                .iter()
                .filter(|column| !column.name.is_empty())
                .filter_map(|column| pair(&column.name))
                .collect(),
        ),
        _ => None,
    };
    shared.ok_or_else(|| refusal(&join.right, unit, "Join it with ON."))
}

/// The FROM clause has this bare name, which was taken for an outer query's column. SQLite would rather take it for
/// an alias of the select, or for a column of any of its sources.
fn refuse_hidden_outer_column(name: &str, select: &Select, sources: &Sources) -> Result<()> {
    let is_alias =
        select.items.iter().filter_map(|item| item.alias.as_ref()).any(|alias| alias.folded == name);
    if is_alias || sources.star.iter().any(|column| column.name == name) {
        let why = format!("`{name}` is a name in both a subquery and the query around it");
        return Err(unsliceable(why, "Write the column with its table's name."));
    }
    Ok(())
}

/// SQLite lets a join's condition read a table that is joined later. Such a name must not have been taken for an
/// outer query's.
fn refuse_forward_reference(from: &FromItem, sources: &Sources, unit: &Unit) -> Result<()> {
    let has = |sources: &Sources, column: &Column| {
        sources.named.iter().flat_map(|(_, columns)| columns).any(|own| own.node == column.node)
    };
    let mut earlier = sources.clone();
    let whole = Scope { sources, aliases: &[], outer: None };
    let mut item = from;
    while let FromKind::Join(join) = &item.kind {
        if let JoinCondition::On(condition) = &join.condition {
            for part in condition.descendants() {
                if let ExprKind::Column(path) = &part.kind
                    && let Meaning::Column { column, .. } = whole.find(path)
                    && !has(&earlier, &column)
                    && has(sources, &column)
                {
                    return Err(unsliceable(
                        format!("{} is read before its table is joined", unit.quoted(part.span)),
                        "Join that table first.",
                    ));
                }
            }
        }
        if !matches!(join.right.kind, FromKind::Functions { .. }) {
            earlier.named.pop();
        }
        item = &join.left;
    }
    Ok(())
}
