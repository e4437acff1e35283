//! CREATE, DROP and ALTER of Postgres's functions and procedures.

use super::parser::Reason;
use super::{Parsed, Parser};
use crate::base::Dialect;
use crate::sql::ast::*;
use crate::sql::lexer::Class;

const KEYWORDS: [&str; 3] = ["function", "procedure", "routine"];

const FIXED_ATTRIBUTES: [(&str, RoutineAttribute, &str); 15] = [
    ("immutable", RoutineAttribute::Volatility, "i"),
    ("stable", RoutineAttribute::Volatility, "s"),
    ("volatile", RoutineAttribute::Volatility, "v"),
    ("strict", RoutineAttribute::Strict, "true"),
    ("returns null on null input", RoutineAttribute::Strict, "true"),
    ("called on null input", RoutineAttribute::Strict, "false"),
    ("security definer", RoutineAttribute::SecurityDefiner, "true"),
    ("external security definer", RoutineAttribute::SecurityDefiner, "true"),
    ("security invoker", RoutineAttribute::SecurityDefiner, "false"),
    ("external security invoker", RoutineAttribute::SecurityDefiner, "false"),
    ("leakproof", RoutineAttribute::Leakproof, "true"),
    ("not leakproof", RoutineAttribute::Leakproof, "false"),
    ("parallel safe", RoutineAttribute::Parallel, "s"),
    ("parallel restricted", RoutineAttribute::Parallel, "r"),
    ("parallel unsafe", RoutineAttribute::Parallel, "u"),
];

impl Parser<'_> {
    /// `None`, with nothing read, if the statement is another. So it is for an ALTER that sets no attribute.
    pub fn routine_statement(&mut self) -> Parsed<Option<RoutineStatement>> {
        let start = self.position;
        let keyword_at = if self.at("create or replace") { 3 } else { 1 };
        let keyword =
            KEYWORDS.into_iter().find(|word| self.is_postgres() && self.at_offset(keyword_at, word));
        let read = match keyword {
            Some("function" | "procedure") if self.eat("create") => {
                self.create_routine().map(|create| Some(RoutineStatement::Create(create)))
            }
            Some(keyword) if self.eat("drop") => self.drop_routines(keyword).map(Some),
            Some(_) if self.eat("alter") => self.alter_routine(),
            _ => Ok(None),
        };
        if !matches!(read, Ok(Some(_))) {
            self.position = start;
        }
        if read.is_err()
            && let Err(stop) = self.unknown_statement::<()>()
            && stop.reason == Reason::RunsOn
        {
            return Err(stop);
        }
        read
    }

    fn drop_routines(&mut self, keyword: &'static str) -> Parsed<RoutineStatement> {
        self.advance(1);
        self.eat("if exists");
        let start = self.position;
        let signatures = self.list(Self::routine_signature)?;
        let cascade = self.cascade();
        let objects_span = self.span_from(start);
        Ok(RoutineStatement::Drop(DropRoutines { keyword, signatures, cascade, objects_span }))
    }

    fn alter_routine(&mut self) -> Parsed<Option<RoutineStatement>> {
        self.advance(1);
        let signature = self.routine_signature()?;
        let mut attributes = RoutineAttributes::default();
        if self.at("set schema") || !self.routine_attribute(&mut attributes)? {
            return Ok(None);
        }
        while self.routine_attribute(&mut attributes)? {}
        self.eat("restrict");
        Ok(Some(RoutineStatement::Alter { signature, attributes }))
    }

    fn create_routine(&mut self) -> Parsed<CreateRoutine> {
        let or_replace = self.eat("or replace");
        let mut kind = if self.at("procedure") { RoutineKind::Procedure } else { RoutineKind::Function };
        self.advance(1);
        let name = self.routine_name()?.relation();
        let mut arguments = self.routine_arguments()?;
        let returns_set = self.at_any(&["returns table", "returns setof"]);
        let mut result = None;
        if self.eat("returns table") {
            for column in self.routine_arguments()? {
                arguments.push(RoutineArgument { mode: Some(ArgumentMode::Table), ..column });
            }
        } else if !self.at("returns null") && self.eat_any(&["returns setof", "returns"]) {
            result = Some(self.routine_type()?);
        }

        let mut attributes = RoutineAttributes::default();
        let mut language = None;
        let mut strings = None;
        loop {
            if language.is_none() && self.eat("language") {
                language = Some(self.option_value()?);
            } else if strings.is_none() && self.eat("as") {
                strings = Some(self.list(Self::string_content)?);
            } else if kind == RoutineKind::Function && self.eat("window") {
                kind = RoutineKind::Window;
            } else if !self.routine_attribute(&mut attributes)? {
                break;
            }
        }
        let body = match strings {
            Some(_) if language.is_none() => return self.expected("LANGUAGE"),
            Some(strings) => RoutineBody::Strings(strings),
            None => self.standard_body()?,
        };
        let language = language.unwrap_or("sql".into());
        Ok(CreateRoutine {
            or_replace,
            kind,
            name,
            arguments,
            result,
            returns_set,
            language,
            attributes,
            body,
        })
    }

    /// A body in SQL itself. The server can print only a query again, so one that writes isn't read.
    pub fn standard_body(&mut self) -> Parsed<RoutineBody> {
        if self.eat("return") {
            return Ok(RoutineBody::Return(self.expression()?.span.text(self.source).into()));
        }
        if !self.eat("begin atomic") {
            return self.expected("AS, RETURN or BEGIN ATOMIC");
        }
        let mut queries = Vec::new();
        while !self.eat("end") {
            if self.eat("return") {
                queries.push(format!("SELECT {}", self.rest_text()?));
            } else if self.at_query() {
                let start = self.position;
                self.query()?;
                queries.push(self.span_from(start).text(self.source).into());
            } else if !self.at(";") {
                return self.expected("a query");
            }
            self.expect(";")?;
        }
        Ok(RoutineBody::Atomic(queries))
    }

    /// Returns whether there was one.
    fn routine_attribute(&mut self, attributes: &mut RoutineAttributes) -> Parsed<bool> {
        if let Some((_, attribute, value)) = FIXED_ATTRIBUTES.iter().find(|(words, ..)| self.eat(words)) {
            attributes.values.push((*attribute, (*value).into()));
        } else if self.at_any(&["cost", "rows"]) && self.class(1) == Some(Class::Number) {
            let attribute = if self.at("cost") { RoutineAttribute::Cost } else { RoutineAttribute::Rows };
            self.advance(1);
            attributes.values.push((attribute, self.option_value()?));
        } else if self.eat("support") {
            let function = self.routine_name()?.relation().sql(Dialect::Postgres);
            attributes.values.push((RoutineAttribute::Support, function));
        } else if self.eat("reset all") {
            attributes.settings.clear();
            attributes.resets_all = true;
        } else if self.at_any(&["set", "reset"]) {
            let setting = self.routine_setting()?;
            attributes.settings.retain(|earlier| earlier.name != setting.name);
            attributes.settings.push(setting);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn routine_setting(&mut self) -> Parsed<RoutineSetting> {
        let is_reset = self.at("reset");
        self.advance(1);
        let is_time_zone = self.eat("time zone");
        let mut name = if is_time_zone { "timezone".into() } else { self.label()?.folded };
        while self.eat(".") {
            name = format!("{name}.{}", self.label()?.folded);
        }
        name.make_ascii_lowercase();
        // A probe runs with other settings changed, so it can't tell what theirs would be.
        let value = if name == "search_path" && self.eat("from current") {
            RoutineSettingValue::FromCurrent
        } else if !is_reset && !is_time_zone && !self.eat_any(&["to", "="]) {
            return self.expected("TO");
        } else if is_reset || self.eat("default") || (is_time_zone && self.eat("local")) {
            RoutineSettingValue::Unset
        } else {
            RoutineSettingValue::Items(self.list(Self::option_value)?)
        };
        Ok(RoutineSetting { name, value })
    }
}
