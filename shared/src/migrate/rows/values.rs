//! The values that a SET clause or a list of VALUES gives, as SQL that a probe can use.

use super::{Builder, any};
use crate::base::Result;
use crate::engine::migrations::underivable;
use crate::sql::Rewriter;
use crate::sql::ast::{Assignment, Expr, ExprKind, Span};
use crate::sql::resolve::Origin;

/// What a statement stores in one column.
pub struct NewValue {
    /// The column's place in the table.
    pub place: usize,
    /// `None` if it can't be known.
    pub sql: Option<String>,
}

impl Builder<'_> {
    /// `excluded` has the values of the row that an upsert would have inserted, by their place.
    pub(super) fn new_values(
        &self,
        assignments: &[Assignment],
        excluded: &[Option<String>],
    ) -> Result<Vec<NewValue>> {
        let mut values = Vec::new();
        for assignment in assignments {
            let width = assignment.columns.len();
            for (position, column) in assignment.columns.iter().enumerate() {
                let place = self.target.place_of(&column.folded)?;
                let value = assignment.value.without_parentheses();
                let sql = match &value.kind {
                    ExprKind::Row(members) if assignment.is_list && members.len() == width => {
                        self.assigned(place, &members[position], excluded)?
                    }
                    _ if width == 1 => self.assigned(place, &assignment.value, excluded)?,
                    ExprKind::Subquery(_) => {
                        self.assigned(place, value, excluded)?.map(|query| column_of(&query, position, width))
                    }
                    _ => return Err(underivable("it doesn't give one value for each column that it sets")),
                };
                values.push(NewValue { place, sql });
            }
        }
        Ok(values)
    }

    fn assigned(&self, place: usize, value: &Expr, excluded: &[Option<String>]) -> Result<Option<String>> {
        if is_default(value) || self.volatility.is_unknown(value.span) {
            return Ok(self.given(place, value).map(String::from));
        }
        self.without_excluded(value.span, excluded)
    }

    /// The SQL of a value for the column at this place; `None` if it can't be known.
    pub(super) fn given(&self, place: usize, value: &Expr) -> Option<&str> {
        if is_default(value) {
            self.defaults[place].as_deref()
        } else if self.volatility.is_unknown(value.span) {
            None
        } else {
            Some(value.span.text(self.sql))
        }
    }

    /// A part of the statement, with each `excluded.column` replaced by its value. `None` if one of
    /// those can't be known, or if it reads the whole row.
    pub(super) fn without_excluded(&self, part: Span, excluded: &[Option<String>]) -> Result<Option<String>> {
        if self.reads.excluded_rows.iter().any(|row| part.contains(*row)) {
            return Ok(None);
        }
        let mut rewriter = Rewriter::new(self.sql);
        for used in self
            .reads
            .columns
            .iter()
            .filter(|used| used.origin == Origin::Excluded && part.contains(used.span))
        {
            let place = self.target.place_of(&used.name)?;
            let Some(Some(value)) = excluded.get(place) else { return Ok(None) };
            rewriter.replace(used.span, self.engine.as_excluded(&self.target.columns[place], value));
        }
        rewriter.render(part).map(Some)
    }

    /// A condition that holds if storing any of the values would change the table's row.
    pub(super) fn changes(&self, values: &[NewValue]) -> String {
        let changes = |value: &NewValue| {
            let column = &self.target.columns[value.place];
            match &value.sql {
                Some(sql) => self.engine.would_change(column, &self.stored(column), sql),
                None => "1 = 1".into(),
            }
        };
        any(values.iter().map(changes).collect())
    }
}

fn is_default(value: &Expr) -> bool {
    matches!(value.without_parentheses().kind, ExprKind::Default)
}

/// One column of a subquery that has `width` of them.
fn column_of(subquery: &str, position: usize, width: usize) -> String {
    let names: Vec<_> = (0..width).map(|number| format!("c{number}")).collect();
    format!("(WITH canary_row({}) AS {subquery} SELECT c{position} FROM canary_row)", names.join(", "))
}
