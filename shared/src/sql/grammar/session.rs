//! The statements of a Postgres dump that are neither definitions nor queries: settings, and COPY.

use super::{Parsed, Parser};
use crate::sql::ast::{CopyFrom, CopyOption, SettingChange};
use crate::sql::lexer::Class;
use crate::sql::quote;

/// The settings that have words of their own.
const SPELT_OUT: [(&str, &str); 5] = [
    ("time zone", "timezone"),
    ("xml option", "xmloption"),
    ("session authorization", "session_authorization"),
    ("schema", "search_path"),
    ("names", "client_encoding"),
];

/// SET puts each item of these in quotes, where `set_config` takes the list as it is.
const LISTS_OF_NAMES: [&str; 2] = ["search_path", "temp_tablespaces"];

impl Parser<'_> {
    /// SET, RESET, or a SELECT of just `set_config` with constants.
    pub fn setting_change(&mut self) -> Parsed<SettingChange> {
        if self.eat("select") {
            return self.set_config();
        }
        if self.eat("reset") {
            return Ok(SettingChange { name: self.setting_name()?, value: None, is_local: false });
        }
        self.expect("set")?;
        let is_local = self.eat("local");
        if !self.at("session .") {
            self.eat("session");
        }
        let is_spelt_out = SPELT_OUT.iter().any(|(words, _)| self.at(words));
        let is_time_zone = self.at("time zone");
        let name = self.setting_name()?;
        if !is_spelt_out && !self.eat_any(&["=", "to"]) {
            return self.expected("= or TO");
        }
        if self.eat("default") || (is_time_zone && self.eat("local")) {
            return Ok(SettingChange { name, value: None, is_local });
        }
        let mut items = self.list(Self::setting_item)?;
        if LISTS_OF_NAMES.contains(&name.as_str()) {
            for item in &mut items {
                *item = quote(self.dialect, item);
            }
        }
        Ok(SettingChange { name, value: Some(items.join(", ")), is_local })
    }

    fn setting_name(&mut self) -> Parsed<String> {
        if let Some((_, name)) = SPELT_OUT.iter().find(|(words, _)| self.eat(words)) {
            return Ok((*name).into());
        }
        let mut name = self.label()?.folded;
        while self.eat(".") {
            name = format!("{name}.{}", self.label()?.folded);
        }
        Ok(name.to_ascii_lowercase())
    }

    fn setting_item(&mut self) -> Parsed<String> {
        let sign = if self.eat("-") { "-" } else { "" };
        self.eat("+");
        match self.peek(0) {
            Some(number) if number.class == Class::Number => {
                self.advance(1);
                Ok(format!("{sign}{}", number.text))
            }
            _ if !sign.is_empty() => self.expected("a number"),
            Some(string) if string.class == Class::String => self.string_content(),
            _ => Ok(self.label()?.folded),
        }
    }

    fn set_config(&mut self) -> Parsed<SettingChange> {
        self.eat("pg_catalog .");
        self.expect("set_config (")?;
        let name = self.string_content()?.to_ascii_lowercase();
        self.expect(",")?;
        let value = if self.eat("null") { None } else { Some(self.string_content()?) };
        self.expect(",")?;
        let is_local = self.eat("true");
        if !is_local {
            self.expect("false")?;
        }
        self.expect(")")?;
        self.clause("as", Self::label)?;
        Ok(SettingChange { name, value, is_local })
    }

    /// `COPY … FROM STDIN`, with its options in parentheses or in the older form without.
    pub fn copy_from_stdin(&mut self) -> Parsed<CopyFrom> {
        self.expect("copy")?;
        let table = self.path()?.relation();
        let columns = self.optional_names()?.into_iter().map(|name| name.folded).collect();
        self.expect("from stdin")?;
        self.eat("with");
        let is_listed = self.eat("(");
        let mut options = Vec::new();
        while !self.at_statement_end() && !self.at(")") {
            let name = self.label()?.folded;
            self.eat("as");
            let has_value = self.class(0) == Some(Class::String) || (is_listed && name == "format");
            let value = if has_value { Some(self.setting_item()?) } else { None };
            let is_last_known = value.is_none();
            options.push(CopyOption { name, value });
            if is_last_known {
                while self.peek(0).is_some() {
                    self.advance(1);
                }
                return Ok(CopyFrom { table, columns, options });
            }
            if is_listed && !self.at(")") {
                self.expect(",")?;
            }
        }
        if is_listed {
            self.expect(")")?;
        }
        Ok(CopyFrom { table, columns, options })
    }
}
