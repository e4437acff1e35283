//! Calls: their arguments, the forms that SQL spells with words, and windows.

use super::operator::Precedence;
use super::{Parsed, Parser};
use crate::sql::ast::*;

/// What a word inside the parentheses of a special form is followed by.
#[derive(Clone, Copy)]
enum Then {
    /// More words, an expression, or nothing.
    Anything,
    /// A name that is no column's.
    Label,
    Type,
}

use Then::{Anything, Label, Type};

/// A function whose arguments are set apart by words as well as by commas.
struct SpecialForm {
    names: &'static [&'static str],
    /// Words that count as such only before the first argument.
    opening: &'static [(&'static str, Then)],
    /// Words that count as such only after an argument, or after other words.
    later: &'static [(&'static str, Then)],
}

const fn form(
    names: &'static [&'static str],
    opening: &'static [(&'static str, Then)],
    later: &'static [(&'static str, Then)],
) -> SpecialForm {
    SpecialForm { names, opening, later }
}

#[rustfmt::skip]
const SQLITE_FORMS: &[SpecialForm] =
    &[form(&["raise"], &[("ignore", Anything), ("rollback", Anything), ("abort", Anything), ("fail", Anything)], &[])];

#[rustfmt::skip]
const POSTGRES_FORMS: &[SpecialForm] = &[
    form(&["substring"], &[], &[("from", Anything), ("for", Anything), ("similar", Anything), ("escape", Anything)]),
    form(&["overlay"], &[], &[("placing", Anything), ("from", Anything), ("for", Anything)]),
    form(&["position"], &[], &[("in", Anything)]),
    form(&["extract"], &[("", Label)], &[("from", Anything)]),
    form(&["trim"], &[("both", Anything), ("leading", Anything), ("trailing", Anything), ("from", Anything)], &[("from", Anything)]),
    form(&["normalize"], &[], &[(",", Label)]),
    form(&["treat"], &[], &[("as", Type)]),
    form(&["xmlelement", "xmlpi"], &[("name", Label)], &[]),
    form(&["xmlattributes", "xmlforest"], &[], &[("as", Label)]),
    form(&["xmlparse"], &[("document", Anything), ("content", Anything)], &[("preserve whitespace", Anything), ("strip whitespace", Anything)]),
    form(&["xmlserialize"], &[("document", Anything), ("content", Anything)], &[("as", Type), ("no indent", Anything), ("indent", Anything)]),
    form(&["xmlroot"], &[], &[(", version no value", Anything), (", version", Anything), (", standalone no value", Anything), (", standalone", Label)]),
    form(&["xmlexists"], &[], &[("passing", Anything), ("by ref", Anything), ("by value", Anything)]),
    form(&["json_object", "json_objectagg"], &[], &[
        (":", Anything), ("value", Anything), ("format json", Anything), ("null on null", Anything), ("absent on null", Anything),
        ("with unique keys", Anything), ("without unique keys", Anything), ("returning", Type),
    ]),
];

impl Parser<'_> {
    /// From the parenthesis after the function's name.
    pub fn call(&mut self, name: Path) -> Parsed<Call> {
        let opener = self.position;
        self.expect("(")?;
        let distinct = !self.eat("all") && self.eat("distinct");
        let arguments = match self.special_form(&name) {
            Some(form) => self.special_arguments(form, name.name.folded == "position")?,
            None if self.at(")") || self.at("order by") => Vec::new(),
            None => self.list(Self::argument)?,
        };
        let order_by = self.list_clause("order by", Self::order_key)?;
        self.expect(")")?;
        let parentheses = self.span_from(opener);

        let mut within_group = Vec::new();
        if self.eat("within group (") {
            within_group = self.list_clause("order by", Self::order_key)?;
            self.expect(")")?;
        }
        let filter = self.clause("filter ( where", Self::expression)?;
        if filter.is_some() {
            self.expect(")")?;
        }
        let over = self.over()?;
        let span = Span { start: name.span().start, end: self.span_from(opener).end };
        Ok(Call { name, distinct, arguments, parentheses, order_by, within_group, filter, over, span })
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let start = self.position;
        if self.at("* )") {
            let lead = self.span_from(start);
            self.advance(1);
            return Ok(Argument {
                lead,
                value: Some(Expr { kind: ExprKind::Star(None), span: self.span_from(start) }),
            });
        }
        if self.is_postgres() {
            self.eat("variadic");
            if (self.at_offset(1, "= >") || self.at_offset(1, ": =")) && self.is_joined(2) {
                self.label()?;
                self.advance(2);
            }
        }
        Ok(Argument { lead: self.span_from(start), value: Some(self.expression()?) })
    }

    fn special_form(&self, name: &Path) -> Option<&'static SpecialForm> {
        let word = name.unqualified().filter(|_| name.name.quoting == Quoting::Bare)?;
        self.dialect.pick(SQLITE_FORMS, POSTGRES_FORMS).iter().find(|form| form.names.contains(&word))
    }

    /// With `stops_at_in`, an IN after an argument is one of the form's words and no operator.
    fn special_arguments(&mut self, form: &SpecialForm, stops_at_in: bool) -> Parsed<Vec<Argument>> {
        let floor = if stops_at_in { Precedence::Membership } else { Precedence::Lowest };
        let mut arguments = Vec::new();
        while !self.at(")") && !self.at("order by") {
            let start = self.position;
            let may_have_words = !arguments.is_empty() || self.form_words(form.opening)?;
            while may_have_words && self.form_words(form.later)? {}
            let has_words = self.position > start;
            let mut lead = self.span_from(start);
            if self.eat(",") {
                if has_words {
                    arguments.push(Argument { lead, value: None });
                }
                lead = self.span_from(self.position);
            } else if !has_words && !arguments.is_empty() {
                return self.expected(")");
            } else if has_words && self.at(")") {
                arguments.push(Argument { lead, value: None });
                break;
            }
            arguments.push(Argument { lead, value: Some(self.expression_above(floor)?) });
        }
        Ok(arguments)
    }

    /// Reads one of these phrases, if one comes next, with the label or the type that belongs to it.
    fn form_words(&mut self, phrases: &[(&str, Then)]) -> Parsed<bool> {
        let Some((_, then)) = phrases.iter().find(|(words, _)| words.is_empty() || self.eat(words)) else {
            return Ok(false);
        };
        match then {
            Anything => {}
            Label if self.at_any(&["(", ")"]) => return self.expected("a name"),
            Label => self.advance(1),
            Type => drop(self.type_name()?),
        }
        Ok(true)
    }

    /// On SQLite, an OVER with no window after it is an alias.
    fn over(&mut self) -> Parsed<Option<Window>> {
        if !self.at("over") {
            return Ok(None);
        }
        if self.at("over (") {
            self.advance(1);
            return self.window().map(Some);
        }
        if !self.is_name(1, super::keywords::can_be_a_name) {
            return Ok(None);
        }
        self.advance(1);
        let name = self.name()?;
        let (partition_by, order_by, frame_offsets) = Default::default();
        Ok(Some(Window { span: name.span, base: Some(name), partition_by, order_by, frame_offsets }))
    }

    pub fn window(&mut self) -> Parsed<Window> {
        const FRAME_UNITS: [&str; 3] = ["rows", "range", "groups"];
        let start = self.position;
        self.expect("(")?;
        let has_base = self.at_name() && !self.at("partition by") && !self.at_any(&FRAME_UNITS);
        let base = if has_base { Some(self.name()?) } else { None };
        let partition_by = self.list_clause("partition by", Self::expression)?;
        let order_by = self.list_clause("order by", Self::order_key)?;
        let mut frame_offsets = Vec::new();
        if self.eat_any(&FRAME_UNITS) {
            if self.eat("between") {
                frame_offsets.extend(self.frame_bound()?);
                self.expect("and")?;
            }
            frame_offsets.extend(self.frame_bound()?);
            self.eat_any(&["exclude current row", "exclude group", "exclude ties", "exclude no others"]);
        }
        self.expect(")")?;
        Ok(Window { base, partition_by, order_by, frame_offsets, span: self.span_from(start) })
    }

    fn frame_bound(&mut self) -> Parsed<Option<Expr>> {
        if self.eat_any(&["unbounded preceding", "unbounded following", "current row"]) {
            return Ok(None);
        }
        let offset = self.expression()?;
        if !self.eat_any(&["preceding", "following"]) {
            return self.expected("PRECEDING or FOLLOWING");
        }
        Ok(Some(offset))
    }
}
