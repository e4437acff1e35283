//! Postgres's policies, domains and constraints, and storage options, read in full for comparing.

use super::statement::Until;
use super::{Parsed, Parser};
use crate::sql::ast::*;
use crate::sql::lexer::Class;
use crate::sql::words;

const POLICY_COMMANDS: [(&str, &str); 5] =
    [("for all", "*"), ("for select", "r"), ("for insert", "a"), ("for update", "w"), ("for delete", "d")];

impl Parser<'_> {
    /// After its name.
    pub fn policy(&mut self) -> Parsed<Policy> {
        self.expect("on")?;
        let table = self.path()?.relation();
        let is_permissive = self.eat("as permissive") || !self.eat("as restrictive");
        let command = POLICY_COMMANDS.iter().find(|(words, _)| self.eat(words)).map_or("*", |(_, own)| own);
        let mut roles = self.list_clause("to", Self::grantee)?;
        if roles.is_empty() || roles.contains(&Grantee::Public) {
            roles = vec![Grantee::Public];
        }
        let using = self.clause("using", Self::group_text)?;
        let with_check = self.clause("with check", Self::group_text)?;
        Ok(Policy { table, is_permissive, command, roles, using, with_check })
    }

    /// After its name.
    pub fn domain(&mut self) -> Parsed<Domain> {
        self.eat("as");
        let mut domain = Domain { base: self.type_name()?.text(self.source).into(), ..Domain::default() };
        loop {
            let name = self.clause("constraint", Self::folded_name)?;
            if self.eat("check") {
                domain.checks.push(DomainCheck { name, expression: self.group_text()? });
            } else if self.eat("not null") {
                domain.is_not_null = true;
                domain.not_null_name = name;
            } else if self.eat("collate") {
                domain.collation = Some(self.path()?.relation());
            } else if self.eat("default") {
                let default = self.expression()?;
                let mut span = default.span;
                // A default takes no COLLATE, so that one is the domain's.
                if let ExprKind::Collate { operand, collation } = &default.kind {
                    span = operand.span;
                    domain.collation = Some(collation.relation());
                }
                domain.default = Some(span.text(self.source).into());
            } else if !self.eat("null") {
                return Ok(domain);
            }
        }
    }

    /// An ALTER TABLE whose one action adds a constraint.
    pub fn added_constraint(&mut self) -> Parsed<Constraint> {
        self.expect("alter table")?;
        self.eat("if exists");
        self.table_name()?;
        self.expect("add")?;
        self.clause("constraint", Self::name)?;
        self.constraint()
    }

    pub fn constraint(&mut self) -> Parsed<Constraint> {
        let rule = if self.eat("check") {
            ConstraintRule::Check(self.group_text()?)
        } else if self.eat("foreign key") {
            self.reference_rule()?
        } else if self.at_any(&["primary key", "unique"]) {
            ConstraintRule::Key(self.key_rule()?)
        } else {
            return self.expected("CHECK, UNIQUE, PRIMARY KEY or FOREIGN KEY");
        };
        let options = self.clause("with", Self::storage_options)?.unwrap_or_default();
        let tablespace = self.clause("using index tablespace", Self::folded_name)?;
        let mut constraint = Constraint {
            rule,
            index: Storage { method: None, options, tablespace },
            is_deferrable: false,
            is_deferred: false,
            is_valid: true,
            is_enforced: true,
            is_inherited: true,
        };
        loop {
            if self.eat("deferrable") {
                constraint.is_deferrable = true;
            } else if self.eat("initially deferred") {
                constraint.is_deferrable = true;
                constraint.is_deferred = true;
            } else if self.eat("not valid") {
                constraint.is_valid = false;
            } else if self.eat("not enforced") {
                constraint.is_enforced = false;
                constraint.is_valid = false;
            } else if self.eat("no inherit") {
                constraint.is_inherited = false;
            } else if !self.eat_any(&["not deferrable", "initially immediate", "enforced"]) {
                return Ok(constraint);
            }
        }
    }

    fn key_rule(&mut self) -> Parsed<KeyRule> {
        let is_primary = !self.eat("unique") && self.eat("primary key");
        let are_nulls_equal = !self.eat("nulls distinct") && self.eat("nulls not distinct");
        let columns = self.column_names()?;
        let include = self.clause("include", Self::column_names)?.unwrap_or_default();
        Ok(KeyRule { is_primary, are_nulls_equal, columns, include })
    }

    fn reference_rule(&mut self) -> Parsed<ConstraintRule> {
        let columns = self.column_names()?;
        self.expect("references")?;
        let parent = self.path()?.relation();
        let parent_columns = if self.at("(") { self.column_names()? } else { Vec::new() };
        let mut rule = ReferenceRule {
            columns,
            matches_fully: !self.eat("match simple") && self.eat("match full"),
            on_delete: ReferentialAction::NoAction,
            on_delete_columns: Vec::new(),
            on_update: ReferentialAction::NoAction,
        };
        loop {
            if self.eat("on update") {
                rule.on_update = self.referential_action()?;
            } else if self.eat("on delete") {
                rule.on_delete = self.referential_action()?;
                if self.at("(") {
                    rule.on_delete_columns = self.column_names()?;
                }
            } else {
                return Ok(ConstraintRule::Reference { rule, parent, parent_columns });
            }
        }
    }

    /// The list after WITH.
    pub fn storage_options(&mut self) -> Parsed<Vec<String>> {
        self.parenthesized(|parser| {
            parser.list(|parser| {
                let mut name = parser.label()?.folded;
                if parser.eat(".") {
                    name = format!("{name}.{}", parser.label()?.folded);
                }
                let value = parser.clause("=", Self::option_value)?;
                Ok(format!("{name}={}", value.as_deref().unwrap_or("true")))
            })
        })
    }

    /// A word, a string or a number, as the text that Postgres makes of it.
    pub fn option_value(&mut self) -> Parsed<String> {
        let sign = if !self.eat("+") && self.eat("-") { "-" } else { "" };
        match self.peek(0) {
            Some(token) if token.class == Class::Number => {
                self.advance(1);
                let integer = token.text.parse::<i32>().map(|number| number.to_string());
                Ok(format!("{sign}{}", integer.as_deref().unwrap_or(token.text)))
            }
            _ if !sign.is_empty() => self.expected("a number"),
            Some(token) if token.class == Class::String => self.string_content(),
            _ => Ok(self.label()?.folded),
        }
    }

    /// What a string holds.
    pub fn string_content(&mut self) -> Parsed<String> {
        let content = match self.peek(0).filter(|token| token.class == Class::String) {
            Some(token) if token.text.starts_with('\'') => Some(token.unquoted().into_owned()),
            Some(token) => words::special_string(token.text),
            None => None,
        };
        let Some(content) = content else { return self.expected("a string without numeric escapes") };
        self.advance(1);
        Ok(content)
    }

    /// The text up to the end of the statement, or of the group that it is in.
    pub fn rest_text(&mut self) -> Parsed<String> {
        Ok(self.skip(Until::StatementEnd)?.text(self.source).into())
    }

    pub fn folded_name(&mut self) -> Parsed<String> {
        Ok(self.name()?.folded)
    }

    fn column_names(&mut self) -> Parsed<Vec<String>> {
        self.parenthesized(|parser| parser.list(Self::folded_name))
    }

    fn group_text(&mut self) -> Parsed<String> {
        Ok(self.skip_group()?.text(self.source).into())
    }
}
