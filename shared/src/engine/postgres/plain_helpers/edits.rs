//! Changes to a text that may lie inside one another. They are made from the inside out.

use std::collections::BTreeMap;

use crate::base::Result;
use crate::sql::Rewriter;
use crate::sql::ast::Span;

pub struct NestedEdits<'a> {
    source: &'a str,
    /// Those that no later one has taken in.
    outermost: BTreeMap<Span, String>,
}

impl<'a> NestedEdits<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, outermost: BTreeMap::new() }
    }

    /// Every edit inside the span must have been taken.
    pub fn replace(&mut self, span: Span, text: String) {
        self.outermost.insert(span, text);
    }

    /// A part of the text with its edits, to be used in an edit around it.
    pub fn take(&mut self, part: Span) -> Result<String> {
        let inside = Span { start: part.start, end: part.start }..Span { start: part.end, end: part.end };
        let spans: Vec<_> = self.outermost.range(inside).map(|(span, _)| *span).collect();
        let mut rewriter = Rewriter::new(self.source);
        for span in spans {
            rewriter.replace(span, self.outermost.remove(&span).unwrap_or_default());
        }
        rewriter.render(part)
    }

    pub fn finish(mut self) -> Result<String> {
        self.take(Span { start: 0, end: self.source.len() })
    }
}
