//! Postgres's functions and procedures: how a statement names one.

use super::statement::Until;
use super::{Parsed, Parser, keywords};
use crate::sql::Relation;
use crate::sql::ast::*;

const MODES: [(&str, ArgumentMode); 5] = [
    ("in out", ArgumentMode::InOut),
    ("inout", ArgumentMode::InOut),
    ("in", ArgumentMode::In),
    ("out", ArgumentMode::Out),
    ("variadic", ArgumentMode::Variadic),
];

impl Parser<'_> {
    /// What follows FUNCTION, PROCEDURE or ROUTINE in any statement but a CREATE.
    pub fn routine_signature(&mut self) -> Parsed<Signature> {
        let name = self.routine_name()?.relation();
        if !self.at("(") {
            return Ok(Signature { name, inputs: None, may_list_outputs: false });
        }
        Ok(Signature::of(name, &self.routine_arguments()?))
    }

    pub fn routine_name(&mut self) -> Parsed<Path> {
        if !self.is_name(0, keywords::can_name_a_function) {
            return self.expected("a name");
        }
        let first = self.label()?;
        self.path_from(first)
    }

    pub fn routine_arguments(&mut self) -> Parsed<Vec<RoutineArgument>> {
        if self.eat("( )") {
            return Ok(Vec::new());
        }
        self.parenthesized(|parser| parser.list(Self::routine_argument))
    }

    fn routine_argument(&mut self) -> Parsed<RoutineArgument> {
        let mut mode = self.argument_mode();
        let mut name = None;
        let start = self.position;
        let is_unnamed = self.routine_type().is_ok() && self.at_any(&[",", ")", "default", "="]);
        self.position = start;
        if !is_unnamed {
            name = Some(self.label()?.folded);
            mode = mode.or_else(|| self.argument_mode());
        }
        let of_type = self.routine_type()?;
        let mut default = None;
        if self.eat_any(&["default", "="]) {
            default = Some(self.skip(Until::Comma)?.text(self.source).into());
        }
        Ok(RoutineArgument { mode, name, of_type, default })
    }

    fn argument_mode(&mut self) -> Option<ArgumentMode> {
        MODES.iter().find(|(words, _)| self.eat(words)).map(|(_, mode)| *mode)
    }

    pub fn routine_type(&mut self) -> Parsed<RoutineType> {
        let start = self.position;
        if let Ok(mut path) = self.path()
            && let Some(table) = path.qualifiers.pop()
            && self.eat("% type")
        {
            let schema = path.qualifiers.pop().map(|schema| schema.folded);
            let table = Relation { schema, name: table.folded };
            return Ok(RoutineType::OfColumn { table, column: path.name.folded });
        }
        self.position = start;
        Ok(RoutineType::Named(self.type_name()?.text(self.source).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;
    use crate::sql::grammar;

    fn inputs(text: &str) -> Option<Vec<RoutineType>> {
        grammar::routine_signature(Dialect::Postgres, text).unwrap().inputs
    }

    #[test]
    fn a_signature_has_the_types_of_the_inputs_alone() {
        let text = "s.f(double precision, a numeric(4, 2), OUT b int, text text, c IN OUT time with time zone, \
                    VARIADIC int[])";
        let types = ["double precision", "numeric(4, 2)", "text", "time with time zone", "int[]"];
        assert_eq!(inputs(text).unwrap(), types.map(|name| RoutineType::Named(name.into())));
    }

    #[test]
    fn an_empty_list_is_not_an_absent_one() {
        assert_eq!(inputs("f()"), Some(Vec::new()));
        assert_eq!(inputs("f"), None);
    }

    #[test]
    fn a_type_may_be_that_of_a_column() {
        let of_column = RoutineType::OfColumn { table: Relation::unqualified("t"), column: "c".into() };
        assert_eq!(inputs("f(a t.c%TYPE)").unwrap(), [of_column]);
    }
}
