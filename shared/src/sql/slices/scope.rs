//! What names mean at one place in a query that is being sliced.

use std::rc::Rc;

use super::graph::NodeId;
use super::text::Piece;
use crate::sql::ast::{CommonTable, Path, Span};

#[derive(Clone)]
pub struct Column {
    /// Empty if it has none that we know.
    pub name: String,
    pub node: NodeId,
    /// An outer join may have filled it with NULL, and would fill more if its table were cut down.
    pub is_padded: bool,
    pub is_not_null: bool,
}

/// What a FROM clause, or a part of one, offers.
#[derive(Clone, Default)]
pub struct Sources {
    pub named: Vec<(String, Vec<Column>)>,
    /// What `*` stands for, and what a bare name can mean.
    pub star: Vec<Column>,
    /// The names of its table functions, whose columns aren't known.
    pub functions: Vec<String>,
}

impl Sources {
    pub fn one(name: &str, columns: Vec<Column>) -> Self {
        Self { named: vec![(name.into(), columns.clone())], star: columns, functions: Vec::new() }
    }

    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut Column> {
        self.named.iter_mut().flat_map(|(_, columns)| columns).chain(&mut self.star)
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.named
            .iter()
            .flat_map(|(_, columns)| columns)
            .chain(&self.star)
            .map(|column| column.node)
            .collect()
    }

    pub fn append(&mut self, more: Self) {
        self.named.extend(more.named);
        self.star.extend(more.star);
        self.functions.extend(more.functions);
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub sources: &'s Sources,
    /// Result columns that a name can mean if no source has it, each with the column that it passes on.
    pub aliases: &'s [(String, Option<Column>)],
    pub outer: Option<&'s Scope<'s>>,
}

pub enum Meaning {
    Column {
        column: Column,
        is_outer: bool,
    },
    /// It is computed, or a table function's. It may yet be this column of an outer query.
    Other(Option<Column>),
    Unknown,
}

impl Scope<'_> {
    /// How many have this name, here and in the queries around.
    pub fn tables_named(&self, name: &str) -> usize {
        let own = self.sources.named.iter().filter(|(own, _)| own == name).count();
        own + self.outer.map_or(0, |outer| outer.tables_named(name))
    }

    pub fn find(&self, path: &Path) -> Meaning {
        let name = &path.name.folded;
        let among = |columns: &[Column]| columns.iter().find(|column| column.name == *name).cloned();
        let qualifier = path.qualifiers.last().map(|qualifier| &qualifier.folded);
        let own = match qualifier {
            Some(qualifier) => self
                .sources
                .named
                .iter()
                .find(|(own, _)| own == qualifier)
                .and_then(|(_, columns)| among(columns)),
            None => among(&self.sources.star),
        };
        if let Some(column) = own {
            return Meaning::Column { column, is_outer: false };
        }

        let beyond = self.outer.map_or(Meaning::Unknown, |outer| outer.find(path));
        let alias = self.aliases.iter().find(|(alias, _)| qualifier.is_none() && alias == name);
        let is_function = |name| self.sources.functions.contains(name);
        if qualifier.is_none()
            && !is_function(name)
            && self.tables_named(name) > 0
            && !self.sources.functions.is_empty()
        {
            // On Postgres it may be the whole row.
            return Meaning::Unknown;
        }
        let may_be_a_functions = qualifier.map_or(!self.sources.functions.is_empty(), is_function);
        // The engine may know a name for a column that has none here.
        let may_be_unnamed =
            qualifier.is_none() && self.sources.star.iter().any(|column| column.name.is_empty());
        match (alias, beyond) {
            (_, Meaning::Column { column, .. }) if may_be_a_functions || may_be_unnamed => {
                Meaning::Other(Some(column))
            }
            (_, Meaning::Other(column)) if may_be_a_functions => Meaning::Other(column),
            _ if may_be_a_functions => Meaning::Other(None),
            (Some((_, Some(column))), _) => Meaning::Column { column: column.clone(), is_outer: false },
            (Some((_, None)), _) => Meaning::Other(None),
            (None, Meaning::Column { column, .. }) => Meaning::Column { column, is_outer: true },
            (None, other) => other,
        }
    }
}

/// One text that is being read: the check's, a view's, or the part of one that is a CTE.
pub struct Unit<'q> {
    pub sql: &'q str,
    pub common_tables: Option<Rc<CommonTables<'q>>>,
    pub edits: Vec<(Span, Vec<Piece>)>,
}

/// The CTEs of one WITH clause that can be seen.
pub struct CommonTables<'q> {
    pub visible: &'q [CommonTable],
    /// Whether each can read all the others, rather than just the earlier ones.
    pub sees_all: bool,
    pub outer: Option<Rc<CommonTables<'q>>>,
}

impl<'q> Unit<'q> {
    pub fn new(sql: &'q str, common_tables: Option<Rc<CommonTables<'q>>>) -> Self {
        Self { sql, common_tables, edits: Vec::new() }
    }

    /// The CTE of this name, and a unit in which to read it.
    pub fn common_table(&self, name: &str) -> Option<(&'q CommonTable, Self)> {
        let mut clause = self.common_tables.as_ref()?;
        loop {
            if let Some(place) = clause.visible.iter().position(|table| table.name.folded == name) {
                let visible = if clause.sees_all { clause.visible } else { &clause.visible[..place] };
                let seen = CommonTables { visible, sees_all: clause.sees_all, outer: clause.outer.clone() };
                return Some((&clause.visible[place], Self::new(self.sql, Some(seen.into()))));
            }
            clause = clause.outer.as_ref()?;
        }
    }

    /// This part of the text, with its edits.
    pub fn into_pieces(mut self, part: Span) -> Vec<Piece> {
        self.edits.sort_by_key(|(span, _)| *span);
        // An expression that is walked twice is edited twice, in the same way.
        self.edits.dedup_by_key(|(span, _)| *span);
        let mut pieces = Vec::new();
        let mut copied = part.start;
        for (span, replacement) in self.edits {
            pieces.push(Piece::Text(self.sql[copied..span.start].into()));
            pieces.extend(replacement);
            copied = span.end;
        }
        pieces.push(Piece::Text(self.sql[copied..part.end].into()));
        pieces
    }

    /// A part of the text, short enough for a message.
    pub fn quoted(&self, span: Span) -> String {
        const MOST_CHARACTERS: usize = 80;
        let line = span.text(self.sql).split_whitespace().collect::<Vec<_>>().join(" ").replace('`', "");
        match line.char_indices().nth(MOST_CHARACTERS) {
            Some((end, _)) => format!("`{} ...`", &line[..end]),
            None => format!("`{line}`"),
        }
    }
}
