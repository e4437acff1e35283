//! Where the name of a type ends. It stays text: only the engine knows its types.

use super::{Parsed, Parser, keywords};
use crate::sql::ast::Span;

const INTERVAL_FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
const MAY_VARY: [&str; 6] = ["national character", "national char", "character", "char", "nchar", "bit"];

impl Parser<'_> {
    pub fn type_name(&mut self) -> Parsed<Span> {
        let start = self.position;
        if self.is_sqlite() {
            self.sqlite_type_name()?;
            return Ok(self.span_from(start));
        }
        self.element_type_name()?;
        self.eat("array");
        while self.eat("[") {
            if !self.at("]") {
                self.advance(1);
            }
            self.expect("]")?;
        }
        Ok(self.span_from(start))
    }

    /// Any words, or none, and then perhaps a size.
    fn sqlite_type_name(&mut self) -> Parsed<()> {
        let start = self.position;
        while self.is_name(0, keywords::can_be_a_bare_table_alias)
            && !self.at("generated always")
            && !self.at_next_statement()
        {
            self.advance(1);
        }
        if self.position > start && self.at("(") {
            self.skip_group()?;
        }
        Ok(())
    }

    /// A Postgres type without the brackets of an array. Its modifiers can only be constants.
    pub fn element_type_name(&mut self) -> Parsed<Span> {
        let start = self.position;
        let may_have_zone = self.at_any(&["timestamp", "time"]);
        if self.eat_any(&MAY_VARY) {
            self.eat("varying");
        } else if self.eat("interval") {
            self.interval_fields();
        } else if !self.eat("double precision") {
            if !self.is_name(0, keywords::can_name_a_function) {
                return self.expected("a type");
            }
            self.advance(1);
            while self.at(".") && self.is_name(1, |_, _| true) {
                self.advance(2);
            }
        }
        if self.at("(") {
            self.skip_group()?;
        }
        if may_have_zone {
            self.eat_any(&["with time zone", "without time zone"]);
        }
        Ok(self.span_from(start))
    }

    /// As in `DAY TO SECOND (3)`, if any come next.
    pub fn interval_fields(&mut self) {
        if !self.eat_any(&INTERVAL_FIELDS) {
            return;
        }
        if self.eat("to") {
            self.eat_any(&INTERVAL_FIELDS);
        }
        if self.at("(") {
            self.advance(self.after_group(0));
        }
    }
}
