//! Functions whose arguments are set apart by words as well as by commas, as in `TRIM(BOTH FROM a)`.

use super::operator::Precedence;
use super::{Parsed, Parser};
use crate::sql::ast::{Argument, Path, Quoting};

/// What follows a phrase.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    /// An expression.
    Value,
    /// Another phrase, an expression, or nothing.
    Anything,
    /// A name that is no column's.
    Label,
    Type,
    /// Parentheses that can hold only constants.
    Constants,
    /// The name and the type of a column that XMLTABLE makes.
    Definition,
}

use Then::{Anything, Constants, Definition, Label, Type, Value};

type Phrases = &'static [(&'static str, Then)];

pub struct SpecialForm {
    names: &'static [&'static str],
    /// These count only before the first argument.
    opening: Phrases,
    /// These count only after an argument, or after another phrase.
    later: Phrases,
}

const fn form(names: &'static [&'static str], opening: Phrases, later: Phrases) -> SpecialForm {
    SpecialForm { names, opening, later }
}

#[rustfmt::skip]
const SQLITE_FORMS: &[SpecialForm] =
    &[form(&["raise"], &[("ignore", Anything), ("rollback", Anything), ("abort", Anything), ("fail", Anything)], &[])];

#[rustfmt::skip]
const POSTGRES_FORMS: &[SpecialForm] = &[
    form(&["substring"], &[], &[("from", Value), ("for", Value), ("similar", Value), ("escape", Value)]),
    form(&["overlay"], &[], &[("placing", Value), ("from", Value), ("for", Value)]),
    form(&["position"], &[], &[("in", Value)]),
    form(&["extract"], &[("", Label)], &[("from", Value)]),
    form(&["trim"], &[("both", Anything), ("leading", Anything), ("trailing", Anything), ("from", Value)], &[("from", Value)]),
    form(&["normalize"], &[], &[(",", Label)]),
    form(&["treat"], &[], &[("as", Type)]),
    form(&["xmlelement", "xmlpi"], &[("name", Label)], &[]),
    form(&["xmlattributes", "xmlforest"], &[], &[("as", Label)]),
    form(&["xmlnamespaces"], &[("default", Value)], &[("as", Label), (", default", Value)]),
    form(&["xmlparse", "xmlserialize"], &[("document", Value), ("content", Value)], &[
        ("preserve whitespace", Anything), ("strip whitespace", Anything), ("as", Type), ("no indent", Anything), ("indent", Anything),
    ]),
    form(&["xmlroot"], &[], &[
        (", version no value", Anything), (", version", Value), (", standalone no value", Anything), (", standalone", Label),
    ]),
    form(&["xmlexists", "xmltable"], &[], &[
        ("passing by ref", Value), ("passing by value", Value), ("passing", Value), ("by ref", Anything), ("by value", Anything),
        ("columns", Definition), ("path", Value), ("default", Value), ("not null", Anything), ("null", Anything),
    ]),
    form(
        &[
            "json", "json_array", "json_arrayagg", "json_exists", "json_object", "json_objectagg", "json_query",
            "json_serialize", "json_table", "json_value",
        ],
        &[("returning", Type)],
        &[
            (":", Value), ("value", Value), ("format json", Anything), ("encoding", Label), ("returning", Type),
            ("null on null", Anything), ("absent on null", Anything), ("keys", Anything), ("with unique", Anything), ("without unique", Anything),
            ("passing", Value), ("as", Label), ("columns", Constants),
            ("with conditional", Anything), ("with unconditional", Anything), ("without", Anything), ("with", Anything),
            ("array", Anything), ("object", Anything), ("wrapper", Anything), ("keep quotes", Anything), ("omit quotes", Anything),
            ("on scalar string", Anything), ("on empty", Anything), ("on error", Anything), ("default", Value),
            ("error", Anything), ("null", Anything), ("empty", Anything), ("true", Anything), ("false", Anything), ("unknown", Anything),
        ],
    ),
];

impl Parser<'_> {
    pub fn special_form(&self, name: &Path) -> Option<&'static SpecialForm> {
        let word = name.unqualified().filter(|_| name.name.quoting == Quoting::Bare)?;
        self.dialect.pick(SQLITE_FORMS, POSTGRES_FORMS).iter().find(|form| form.names.contains(&word))
    }

    /// Stops at the closing parenthesis. An aggregate's ORDER BY is passed to `order_by`.
    pub fn special_arguments(
        &mut self,
        form: &SpecialForm,
        order_by: &mut Vec<crate::sql::ast::OrderKey>,
    ) -> Parsed<Vec<Argument>> {
        let has_own_in = form.later.contains(&("in", Value));
        let floor = if has_own_in { Precedence::Membership } else { Precedence::Lowest };
        let mut arguments = Vec::new();
        let mut is_defining_columns = false;
        while !self.at(")") {
            let start = self.position;
            let mut then = if arguments.is_empty() { self.phrase(form.opening)? } else { Some(Anything) };
            while then.is_some_and(|then| then != Value) {
                is_defining_columns |= then == Some(Definition);
                then = if is_defining_columns && self.eat(",") {
                    self.complete(Definition)?
                } else {
                    self.phrase(form.later)?
                };
            }
            let lead = self.span_from(start);
            let has_words = self.position > start;
            if then != Some(Value) && self.at_any(&[",", ")", "order by"]) {
                if has_words {
                    arguments.push(Argument { lead, value: None });
                }
                order_by.extend(self.list_clause("order by", Self::order_key)?);
                if self.eat(",") {
                    arguments.push(self.argument()?);
                }
            } else if has_words || arguments.is_empty() {
                let value = if self.at_query() && !self.at("(") {
                    self.bare_query()?
                } else {
                    self.expression_above(floor)?
                };
                arguments.push(Argument { lead, value: Some(value) });
            } else {
                return self.expected(")");
            }
        }
        Ok(arguments)
    }

    /// Reads one of these phrases, if one comes next.
    fn phrase(&mut self, phrases: Phrases) -> Parsed<Option<Then>> {
        match phrases.iter().find(|(words, _)| words.is_empty() || self.eat(words)) {
            Some((_, then)) => self.complete(*then),
            None => Ok(None),
        }
    }

    /// Reads what belongs to the phrase that has just been read, unless that is an expression.
    fn complete(&mut self, then: Then) -> Parsed<Option<Then>> {
        match then {
            Value | Anything => {}
            Label if self.at_any(&["(", ")"]) => return self.expected("a name"),
            Label => self.advance(1),
            Type => drop(self.type_name()?),
            Constants => drop(self.skip_group()?),
            Definition => {
                self.name()?;
                if !self.eat("for ordinality") {
                    self.type_name()?;
                }
            }
        }
        Ok(Some(then))
    }
}
