//! Resolves FROM clauses: which names are relations, and which columns each source offers.

use super::scope::{Column, Columns, NameScope, Provider, Source};
use super::{RelationUse, Resolver, Role, folded};
use crate::base::Dialect;
use crate::base::limits::recurse;
use crate::sql::Relation;
use crate::sql::ast::*;

pub struct FromClause {
    pub sources: Vec<Source>,
    /// What `*` stands for.
    pub star: Columns,
}

/// A FROM clause, as far as it has been read.
struct Draft<'a> {
    sources: Vec<Source>,
    /// SQLite resolves conditions and arguments against the whole clause, so they wait for its end.
    postponed: Vec<&'a Expr>,
}

impl<'a> Resolver<'a> {
    /// `sources` are in scope already, as the target of an UPDATE is.
    pub(super) fn from(
        &mut self,
        from: Option<&'a FromItem>,
        sources: Vec<Source>,
        aliases: &[&str],
        outer: &NameScope,
    ) -> FromClause {
        let mut draft = Draft { sources, postponed: Vec::new() };
        let star = from.map(|item| recurse(|| self.item(item, &mut draft, outer))).unwrap_or_default();
        for expr in draft.postponed {
            recurse(|| self.expression(expr, &NameScope { aliases, ..outer.with_sources(&draft.sources) }));
        }
        FromClause { sources: draft.sources, star }
    }

    /// Records the use of a relation, and returns it as a source under its own name.
    pub(super) fn relation(&mut self, relation: Relation, span: Span, role: Role) -> Source {
        let index = self.reads.relations.len();
        let provider = Provider::Relation(index);
        let columns = match (self.schema)(&relation) {
            Some(names) => Columns {
                known: names.iter().map(|name| Column::new(name, provider)).collect(),
                unknown: Vec::new(),
            },
            None => Columns::unknown(provider),
        };
        let source = Source { relation: Some(index), ..Source::new(Some(&relation.name), columns) };
        self.reads.relations.push(RelationUse { relation, span, role, reads_whole_rows: false });
        source
    }

    /// Adds the item's sources to the draft, and returns its columns.
    fn item(&mut self, item: &'a FromItem, draft: &mut Draft<'a>, outer: &NameScope) -> Columns {
        let mut source = match &item.kind {
            FromKind::Join(join) => return recurse(|| self.join(join, item.span, draft, outer)),
            FromKind::Parenthesized(inner) => {
                let first_inner = draft.sources.len();
                let columns = recurse(|| self.item(inner, draft, outer));
                if item.alias.is_none() {
                    return columns;
                }
                // On Postgres the alias of a join hides the names inside it.
                if self.dialect == Dialect::Postgres {
                    draft.sources.truncate(first_inner);
                }
                Source::new(None, columns)
            }
            FromKind::Table { name, sample, .. } => {
                if !sample.is_empty() {
                    self.reads.samples.push(item.span);
                }
                sample
                    .iter()
                    .for_each(|argument| self.expression(argument, &outer.with_sources(&draft.sources)));
                self.table(name, Role::Read, outer)
            }
            FromKind::Functions { functions, .. } => self.functions(item, functions, draft, outer),
            FromKind::Subquery(query) => {
                let beside = if item.lateral { draft.sources.as_slice() } else { &[] };
                Source::new(None, self.query(query, &outer.with_sources(beside)))
            }
        };
        if let Some(alias) = &item.alias {
            source.name = Some(alias.name.folded.clone());
            source.columns = self.renamed(source.columns, &alias.columns);
        }
        self.trace_source(&mut source, item, &draft.sources, outer);
        let columns = source.columns.clone();
        draft.sources.push(source);
        columns
    }

    fn table(&mut self, name: &Path, role: Role, scope: &NameScope) -> Source {
        match name.unqualified().and_then(|name| self.find_common_table(name, scope)) {
            Some(columns) => Source::new(name.unqualified(), columns),
            None => self.relation(name.relation(), name.span(), role),
        }
    }

    fn functions(
        &mut self,
        item: &'a FromItem,
        functions: &'a [Expr],
        draft: &mut Draft<'a>,
        outer: &NameScope,
    ) -> Source {
        let first = item.calls().next();
        if let (Some(call), Dialect::Sqlite) = (first, self.dialect) {
            draft.postponed.extend(call.expressions());
            return self.table(&call.name, Role::Called, outer);
        }
        // A function is lateral without saying so.
        for function in functions {
            self.expression(function, &outer.with_sources(&draft.sources));
        }
        Source::new(first.map(|call| call.name.name.folded.as_str()), Columns::unknown(Provider::Derived))
    }

    /// The columns under a list of aliases, which may cover only the first few.
    pub(super) fn renamed(&mut self, mut columns: Columns, aliases: &[Name]) -> Columns {
        if aliases.is_empty() {
            return columns;
        }
        if !columns.unknown.is_empty() {
            // There is no telling which column has which alias, so any of them may be read.
            self.read_whole_rows(&columns, aliases[0].span);
            columns = Columns::unknown(Provider::Derived);
        }
        for (position, alias) in folded(aliases).enumerate() {
            match columns.known.get_mut(position) {
                Some(column) => column.name = alias.into(),
                None => columns.known.push(Column::new(alias, Provider::Derived)),
            }
        }
        columns
    }

    fn join(&mut self, join: &'a Join, span: Span, draft: &mut Draft<'a>, outer: &NameScope) -> Columns {
        let first_source = draft.sources.len();
        let mut left = self.item(&join.left, draft, outer);
        let mut right = self.item(&join.right, draft, outer);
        let mut shared: Vec<(String, Span)> = Vec::new();
        match &join.condition {
            JoinCondition::None => {}
            JoinCondition::On(condition) if self.dialect == Dialect::Sqlite => {
                draft.postponed.push(condition)
            }
            JoinCondition::On(condition) => {
                self.expression(condition, &outer.with_sources(&draft.sources[first_source..]));
            }
            JoinCondition::Using { columns, alias } => {
                shared.extend(columns.iter().map(|name| (name.folded.clone(), name.span)));
                if let Some(alias) = alias {
                    let known = folded(columns).map(|name| Column::new(name, Provider::Derived)).collect();
                    let source = Source::new(Some(&alias.folded), Columns { known, unknown: Vec::new() });
                    draft.sources.push(Source { needs_qualifier: true, ..source });
                }
            }
            JoinCondition::Natural if left.unknown.is_empty() && right.unknown.is_empty() => {
                let on_both = left.known.iter().filter(|column| right.find(&column.name).is_some());
                shared.extend(on_both.map(|column| (column.name.clone(), span)));
            }
            JoinCondition::Natural => {
                self.read_whole_rows(&left, span);
                self.read_whole_rows(&right, span);
            }
        }
        for (name, span) in &shared {
            self.read_column_of(&left, name, *span);
            self.read_column_of(&right, name, *span);
        }
        // A shared column is there once. Postgres also moves it to the front.
        let place = |column: &Column| shared.iter().position(|(name, _)| *name == column.name);
        right.known.retain(|column| place(column).is_none());
        if self.dialect == Dialect::Postgres && !shared.is_empty() {
            left.known.sort_by_key(|column| place(column).unwrap_or(usize::MAX));
        }
        left.append(right);
        left
    }
}
