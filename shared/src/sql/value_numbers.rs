//! Numbers the values of statements, so that two spellings of one value get one number. A column counts
//! as what it comes from, whatever it is called where it is read.

use std::collections::BTreeMap;

use super::Relation;
use super::ast::Span;
use super::lexer::Token;
use super::resolve::Root;
use crate::base::Dialect;
use crate::base::limits::recurse;

/// The numbers that have been given out, by a description of each value.
#[derive(Default)]
pub struct Numbers(BTreeMap<String, usize>);

impl Numbers {
    fn of(&mut self, description: String) -> usize {
        let next = self.0.len();
        *self.0.entry(description).or_insert(next)
    }
}

/// Numbers the values of one statement.
pub struct Numberer<'a> {
    pub dialect: Dialect,
    pub tokens: &'a [Token<'a>],
    pub roots: &'a BTreeMap<Span, Vec<Root>>,
    /// What each relation that the statement reads really is.
    pub relations: &'a [&'a Relation],
    pub numbers: &'a mut Numbers,
    /// Each span is worked out once. It is empty meanwhile, which ends any cycle.
    pub known: BTreeMap<Span, Vec<usize>>,
}

impl Numberer<'_> {
    /// Those of what stands here: one, or for a column of a UNION, one for each operand.
    pub fn values(&mut self, span: Span) -> Vec<usize> {
        if let Some(known) = self.known.get(&span) {
            return known.clone();
        }
        self.known.insert(span, Vec::new());
        let values = recurse(|| match self.roots.get(&span) {
            Some(roots) => self.values_of_column(roots),
            None => vec![self.value_of_text(span)],
        });
        self.known.insert(span, values.clone());
        values
    }

    fn values_of_column(&mut self, roots: &[Root]) -> Vec<usize> {
        let mut values = Vec::new();
        for root in roots {
            match root {
                Root::Computed(span) => values.extend(self.values(*span)),
                Root::Stored { relation, column } => {
                    let table = self.relations[*relation].sql(self.dialect);
                    values.push(self.numbers.of(format!("\0{table}\0{column}")));
                }
                Root::Opaque { source, column } => {
                    let source = self.values(*source);
                    values.push(self.numbers.of(format!("\0{source:?}\0{column}")));
                }
            }
        }
        values.sort();
        values.dedup();
        values
    }

    /// It goes by the tokens, with each column's numbers in place of its name.
    fn value_of_text(&mut self, span: Span) -> usize {
        let first = self.tokens.partition_point(|token| token.start < span.start);
        let mut description = String::new();
        let mut described = span.start;
        for token in self.tokens[first..].iter().take_while(|token| token.start < span.end) {
            if token.start < described {
                continue;
            }
            let next_column = self.roots.range(Span { start: token.start, end: 0 }..).next();
            match next_column {
                Some((&column, _)) if column.start == token.start => {
                    description += &format!("{:?}", self.values(column));
                    described = column.end;
                }
                _ => description += token.name(self.dialect).as_deref().unwrap_or(token.text),
            }
            description.push('\0');
        }
        self.numbers.of(description)
    }
}
