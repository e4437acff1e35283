//! DROP and ALTER.

use super::statement::Until;
use super::{Parsed, Parser};
use crate::sql::ast::*;

impl Parser<'_> {
    pub fn drop_objects(&mut self) -> Parsed<Drop> {
        let start = self.position;
        self.expect("drop")?;
        let Some(kind) = self.object_kind() else {
            self.position = start;
            return self.unknown_statement();
        };
        let concurrently = self.is_postgres() && self.eat("concurrently");
        let if_exists = self.eat("if exists");
        let objects_start = self.position;
        let objects = self.list(|parser| {
            Ok(DroppedObject { name: parser.path()?, table: parser.clause("on", Self::path)? })
        })?;
        let cascade = self.cascade();
        Ok(Drop {
            kind,
            concurrently,
            if_exists,
            objects,
            cascade,
            objects_span: self.span_from(objects_start),
        })
    }

    pub fn cascade(&mut self) -> bool {
        !self.eat("restrict") && self.eat("cascade")
    }

    /// After ALTER TYPE.
    pub fn add_enum_label(&mut self) -> Parsed<Statement> {
        let enumeration = self.path()?;
        if !self.eat("add value") {
            let other_action = self.expected("add value");
            return self.skip(Until::StatementEnd).and(other_action);
        }
        self.eat("if not exists");
        let label = self.nested(Self::operand)?;
        if self.eat_any(&["before", "after"]) {
            self.nested(Self::operand)?;
        }
        Ok(Statement::AddEnumLabel { enumeration, label })
    }

    pub fn alter_table(&mut self) -> Parsed<AlterTable> {
        let start = self.position;
        self.expect("alter table")?;
        let if_exists = self.eat("if exists");
        let (table, only) = self.table_name()?;
        let head = self.span_from(start);
        let actions = self.alter_actions(only)?;
        Ok(AlterTable { if_exists, only, table, head, actions })
    }

    fn alter_actions(&mut self, only: bool) -> Parsed<Vec<AlterAction>> {
        let mut actions = Vec::new();
        while actions.is_empty() || self.eat(",") {
            let start = self.position;
            let kind = self.part(Until::Comma, |parser| parser.alteration(only))?;
            actions.push(AlterAction { kind, span: self.span_from(start) });
        }
        Ok(actions)
    }

    fn alteration(&mut self, only: bool) -> Parsed<Alteration> {
        if let Some(property) = self.table_property(only)? {
            Ok(Alteration::Set { column: None, property })
        } else if self.eat("add") {
            self.addition()
        } else if self.eat("drop") {
            let is_constraint = self.eat("constraint");
            self.eat("column");
            self.eat("if exists");
            let name = self.name()?;
            self.cascade();
            Ok(if is_constraint { Alteration::DropConstraint(name) } else { Alteration::DropColumn(name) })
        } else if self.eat("rename to") {
            self.name().map(Alteration::RenameTable)
        } else if self.eat("rename") {
            self.renaming()
        } else if self.eat("validate constraint") {
            self.name().map(Alteration::ValidateConstraint)
        } else if self.eat("alter") {
            self.eat("column");
            let column = self.name()?;
            if self.eat("set not null") {
                return Ok(Alteration::SetNotNull(column));
            }
            if self.eat("drop not null") {
                return Ok(Alteration::DropNotNull(column));
            }
            match self.column_property(&column, only)? {
                Some(property) => Ok(Alteration::Set { column: Some(column), property }),
                None => self.expected("a change of NOT NULL, DEFAULT or TYPE"),
            }
        } else {
            self.expected("ADD, DROP, RENAME, VALIDATE or ALTER")
        }
    }

    fn renaming(&mut self) -> Parsed<Alteration> {
        let is_constraint = self.eat("constraint");
        self.eat("column");
        let from = self.name()?;
        self.expect("to")?;
        let to = self.name()?;
        Ok(if is_constraint {
            Alteration::RenameConstraint { from, to }
        } else {
            Alteration::RenameColumn { from, to }
        })
    }

    /// After ADD.
    fn addition(&mut self) -> Parsed<Alteration> {
        let name = self.clause("constraint", Self::name)?;
        if let Some(kind) = self.constraint_kind() {
            let definition = self.fragment(Self::table_constraint)?;
            return Ok(Alteration::AddConstraint { name, kind, definition });
        }
        if name.is_some() {
            return self.expected("a constraint");
        }
        self.eat("column");
        self.eat("if not exists");
        let start = self.position;
        let name = self.name()?;
        self.position = start;
        Ok(Alteration::AddColumn { name, definition: self.fragment(Self::column_definition)? })
    }

    /// A table of just the column or the constraint that `rule` reads.
    fn fragment(
        &mut self,
        rule: fn(&mut Self, &mut TableDefinition) -> Parsed<()>,
    ) -> Parsed<crate::sql::Understood<TableDefinition>> {
        self.part(Until::Comma, |parser| {
            let mut table = TableDefinition::default();
            rule(parser, &mut table).map(|()| table)
        })
    }
}
