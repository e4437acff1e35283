//! Changes users' SQL by replacing spans of it. All else stays as written.

use super::ast::Span;
use crate::base::{Error, Result};

pub struct Rewriter<'a> {
    source: &'a str,
    /// Sorted, as long as they were added in the order of the text.
    edits: Vec<Edit>,
}

struct Edit {
    span: Span,
    text: String,
}

impl<'a> Rewriter<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, edits: Vec::new() }
    }

    /// An empty span inserts.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.edits.push(Edit { span, text: text.into() });
    }

    /// The whole text, rewritten.
    pub fn finish(mut self) -> Result<String> {
        self.render(Span { start: 0, end: self.source.len() })
    }

    /// One part of the text, with the edits that begin inside it. Edits that overlap are a fault.
    pub fn render(&mut self, part: Span) -> Result<String> {
        self.edits.sort_by_key(|edit| edit.span);
        let first = self.edits.partition_point(|edit| edit.span.start < part.start);
        let is_inside = |edit: &&Edit| edit.span.start < part.end || part.contains(edit.span);
        let mut rewritten = String::with_capacity(part.end - part.start);
        let mut copied = part.start;
        for edit in self.edits[first..].iter().take_while(is_inside) {
            if edit.span.start < copied || edit.span.end > part.end {
                return Err(Error::internal("two changes to a text overlap"));
            }
            rewritten.push_str(&self.source[copied..edit.span.start]);
            rewritten.push_str(&edit.text);
            copied = edit.span.end;
        }
        rewritten.push_str(&self.source[copied..part.end]);
        Ok(rewritten)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: usize, end: usize) -> Span {
        Span { start, end }
    }

    #[test]
    fn edits_apply_in_the_order_of_the_text() {
        let mut rewriter = Rewriter::new("a + b /* kept */");
        rewriter.replace(span(4, 5), "two");
        rewriter.replace(span(0, 1), "one");
        rewriter.replace(span(0, 0), "-");
        assert_eq!(rewriter.render(span(2, 5)).unwrap(), "+ two");
        assert_eq!(rewriter.finish().unwrap(), "-one + two /* kept */");
    }

    #[test]
    fn overlapping_edits_are_refused() {
        let mut rewriter = Rewriter::new("abcd");
        rewriter.replace(span(0, 3), "x");
        rewriter.replace(span(2, 4), "y");
        assert!(rewriter.finish().is_err());
    }
}
