//! Resolves expressions, and finds what each column name in them means.

use std::rc::Rc;

use super::scope::{Column, Columns, NameScope, Provider, Source};
use super::{ColumnUse, FunctionUse, Origin, Resolver};
use crate::base::Dialect;
use crate::sql::Relation;
use crate::sql::ast::*;

/// Every table has these without listing them.
pub const SQLITE_IMPLICIT_COLUMNS: &[&str] = &["rowid", "oid", "_rowid_"];
const POSTGRES_IMPLICIT_COLUMNS: &[&str] = &["ctid", "tableoid", "xmin", "xmax", "cmin", "cmax"];

impl<'a> Resolver<'a> {
    pub(super) fn expression(&mut self, expr: &'a Expr, scope: &NameScope) {
        self.parts.expressions.push(expr);
        for part in expr.descendants() {
            match &part.kind {
                ExprKind::Column(path) => self.column(path, scope),
                ExprKind::Star(Some(source)) => drop(self.qualified_star(source, part.span, scope)),
                ExprKind::Clock => self.reads.clock.push(part.span),
                ExprKind::Literal(Literal::String) => self.reads.strings.push(part.span),
                ExprKind::Call(call) => self.reads.functions.push(FunctionUse {
                    function: call.name.relation(),
                    span: call.name.span(),
                    arguments: call.arguments.len(),
                    is_operator: false,
                }),
                ExprKind::Subquery(query) | ExprKind::Exists(query) | ExprKind::ArrayQuery(query) => {
                    self.query(query, scope);
                }
                ExprKind::In { set, .. } => self.in_set(set, scope),
                ExprKind::Pattern { operator, .. } if self.dialect == Dialect::Sqlite => {
                    self.sqlite_pattern(*operator, part.span);
                }
                _ => {}
            }
        }
    }

    fn in_set(&mut self, set: &'a InSet, scope: &NameScope) {
        match set {
            InSet::List(_) => {}
            InSet::Query(query) => drop(self.query(query, scope)),
            InSet::Table(table) => {
                let from = self.from(Some(table), Vec::new(), &[], scope);
                self.read_whole_rows(&from.star, table.span);
            }
        }
    }

    /// SQLite carries these operators out by calling the function of that name, which a host can define.
    fn sqlite_pattern(&mut self, operator: PatternOperator, span: Span) {
        let name = match operator {
            PatternOperator::Glob => "glob",
            PatternOperator::Regexp => "regexp",
            PatternOperator::Match => "match",
            PatternOperator::Like | PatternOperator::Ilike | PatternOperator::SimilarTo => "like",
        };
        let function = Relation::unqualified(name);
        self.reads.functions.push(FunctionUse { function, span, arguments: 2, is_operator: true });
    }

    /// Looks from the innermost query outwards. A source whose columns aren't known may have it too.
    fn column(&mut self, path: &Path, scope: &NameScope) {
        let name = path.name.folded.as_str();
        let mut candidates = Vec::new();
        for level in scope.levels() {
            let sources: Vec<_> =
                level.sources.iter().filter(|source| self.is_meant(source, &path.qualifiers)).collect();
            if let Some(column) = self.find_in(&sources, name) {
                candidates.push(column.provider);
                self.trace(path.span(), &column.roots);
                return self.record(&column.real_name, path.span(), &candidates);
            }
            self.trace_unknown(path.span(), name, &sources);
            candidates.extend(sources.iter().flat_map(|source| &source.columns.unknown));
            if could_be_an_expression(name) && sources.iter().any(|source| source.columns.has_unnamed()) {
                candidates.push(Provider::Derived);
            }
            if path.qualifiers.is_empty() && level.aliases.contains(&name) {
                self.trace_alias(path.span(), name);
                candidates.push(Provider::Derived);
                return self.record(name, path.span(), &candidates);
            }
            // SQLite goes on to an outer source of the same name, if this one lacks the column.
            if !path.qualifiers.is_empty() && !sources.is_empty() && self.dialect == Dialect::Postgres {
                break;
            }
        }
        // On Postgres a name that is no column's can stand for a whole row.
        if self.dialect == Dialect::Postgres
            && let Some(source) = self.find_source(path, scope)
        {
            self.read_whole_rows(&source.columns, path.span());
            candidates.push(Provider::Derived);
        }
        self.record(name, path.span(), &candidates);
    }

    /// Whether a column with these qualifiers can be of this source.
    fn is_meant(&self, source: &Source, qualifiers: &[Name]) -> bool {
        let Some((table, schemas)) = qualifiers.split_last() else { return !source.needs_qualifier };
        let own_schema =
            source.relation.and_then(|index| self.reads.relations[index].relation.schema.as_ref());
        let is_in_schema = own_schema.zip(schemas.last()).is_none_or(|(own, named)| *own == named.folded);
        source.name.as_ref() == Some(&table.folded) && is_in_schema
    }

    fn find_in(&self, sources: &[&Source], name: &str) -> Option<Column> {
        if let Some(column) = sources.iter().find_map(|source| source.columns.find(name)) {
            return Some(column.clone());
        }
        let is_implicit =
            self.dialect.pick(SQLITE_IMPLICIT_COLUMNS, POSTGRES_IMPLICIT_COLUMNS).contains(&name);
        let mut relations = sources.iter().filter_map(|source| source.relation);
        match (relations.next(), relations.next()) {
            (Some(only), None) if is_implicit => Some(Column::new(name, Provider::Relation(only))),
            _ => None,
        }
    }

    fn find_source<'s>(&self, name: &Path, scope: &'s NameScope) -> Option<&'s Source> {
        let qualifiers: Vec<_> = name.qualifiers.iter().chain([&name.name]).cloned().collect();
        scope.levels().flat_map(|level| level.sources).find(|source| self.is_meant(source, &qualifiers))
    }

    /// Reads `source.*`, and returns its columns as those of a result.
    pub(super) fn qualified_star(&mut self, source: &Path, span: Span, scope: &NameScope) -> Columns {
        let Some(source) = self.find_source(source, scope) else {
            self.record("*", span, &[]);
            return Columns::unknown(Provider::Derived);
        };
        self.read_whole_rows(&source.columns, span);
        source.columns.derived()
    }

    pub(super) fn read_whole_rows(&mut self, columns: &Columns, span: Span) {
        for column in columns.known.iter().filter(|column| column.provider != Provider::Derived) {
            self.record(&column.real_name, span, &[column.provider]);
        }
        let providers = columns.known.iter().map(|column| &column.provider).chain(&columns.unknown);
        if providers.clone().any(|provider| *provider == Provider::Excluded) {
            self.reads.excluded_rows.push(span);
        }
        for index in providers.filter_map(Provider::relation) {
            self.reads.relations[index].reads_whole_rows = true;
        }
    }

    /// Reads a column that must be among these.
    pub(super) fn read_column_of(&mut self, columns: &Columns, name: &str, span: Span) {
        match columns.find(name) {
            Some(column) => self.record(&column.real_name, span, &[column.provider]),
            None => self.record(name, span, &columns.unknown),
        }
    }

    pub(super) fn read_derived(&mut self, name: &str, span: Span) {
        self.record(name, span, &[Provider::Derived]);
    }

    /// The column is of one of the `candidates`.
    fn record(&mut self, name: &str, span: Span, candidates: &[Provider]) {
        let origin = match candidates {
            [] => Origin::Missing,
            [first, others @ ..] if others.iter().all(|other| other == first) => match first {
                Provider::Relation(index) => Origin::Relation(*index),
                Provider::Derived => Origin::Derived,
                Provider::Excluded => Origin::Excluded,
            },
            several => {
                let relations: Rc<[usize]> = several.iter().filter_map(Provider::relation).collect();
                let shared = self.undecided.get(&relations).cloned().unwrap_or(relations);
                self.undecided.insert(shared.clone());
                Origin::Undecided(shared)
            }
        };
        self.reads.columns.push(ColumnUse { name: name.into(), span, origin });
    }
}

/// SQLite names a result column without an alias after its text, as in `[count(*)]`, and Postgres
/// calls it `"?column?"`.
fn could_be_an_expression(name: &str) -> bool {
    let is_a_word = name.chars().all(|character| character.is_alphanumeric() || character == '_');
    !is_a_word || name.starts_with(|first: char| first.is_ascii_digit())
}
