//! Postgres's COMMENT, and the forms of ALTER that set a property. GRANT and REVOKE are in `privileges`.

use super::statement::Until;
use super::{Parsed, Parser};
use crate::sql::ast::*;

const RELATIONS: [&str; 6] = ["table", "foreign table", "view", "materialized view", "sequence", "index"];

const PARTS: [(&str, PartKind); 3] =
    [("constraint", PartKind::Constraint), ("trigger", PartKind::Trigger), ("policy", PartKind::Policy)];

const TABLE_PROPERTIES: [(&str, Property); 7] = [
    ("enable row level security", Property::RowSecurity(true)),
    ("disable row level security", Property::RowSecurity(false)),
    ("force row level security", Property::ForcedRowSecurity(true)),
    ("no force row level security", Property::ForcedRowSecurity(false)),
    ("replica identity default", Property::ReplicaIdentity(ReplicaIdentity::Default)),
    ("replica identity full", Property::ReplicaIdentity(ReplicaIdentity::Full)),
    ("replica identity nothing", Property::ReplicaIdentity(ReplicaIdentity::Nothing)),
];

const FIRING_MODES: [(&str, FiringMode); 4] = [
    ("disable trigger", FiringMode::Disabled),
    ("enable trigger", FiringMode::Enabled),
    ("enable replica trigger", FiringMode::Replica),
    ("enable always trigger", FiringMode::Always),
];

impl Parser<'_> {
    /// `None`, with nothing read, unless a whole statement of these kinds comes next.
    pub fn property_statement(&mut self) -> Option<Vec<Setting>> {
        if !self.is_postgres() {
            return None;
        }
        let start = self.position;
        let settings = if self.at_any(&["grant", "revoke"]) {
            self.grant_or_revoke()
        } else if self.eat("comment on") {
            self.comment().map(|setting| vec![setting])
        } else if !self.at("alter table") && self.eat("alter") {
            self.altered_property().map(|setting| vec![setting])
        } else {
            return None;
        };
        if settings.is_ok() && (self.at_statement_end() || self.refuse_next_statement().is_err()) {
            return settings.ok();
        }
        self.position = start;
        None
    }

    fn comment(&mut self) -> Parsed<Setting> {
        let target = if self.eat("column") {
            self.column_target()?
        } else if let Some((_, kind)) = PARTS.iter().find(|(word, _)| self.eat(word)) {
            let name = self.name()?.folded;
            self.expect("on")?;
            let is_of_domain = *kind == PartKind::Constraint && self.at_domain();
            if is_of_domain {
                self.advance(1);
            }
            let kind = if is_of_domain { PartKind::DomainConstraint } else { *kind };
            Target::Part { kind, name, owner: self.path()?.relation() }
        } else {
            self.named_target()?
        };
        self.expect("is")?;
        let text = self.nested(Self::operand)?;
        if !matches!(text.kind, ExprKind::Literal(Literal::Null | Literal::String | Literal::SpecialString)) {
            return self.expected("a string");
        }
        Ok(Setting::new(target, Property::Comment(text.span.text(self.source).into())))
    }

    /// A table can be called `domain` too.
    fn at_domain(&self) -> bool {
        self.at("domain") && !self.at_any(&["domain is", "domain ."])
    }

    /// `table.column`.
    fn column_target(&mut self) -> Parsed<Target> {
        let Path { mut qualifiers, name } = self.path()?;
        let Some(table) = qualifiers.pop() else { return self.expected(".") };
        Ok(Target::column(&Path { qualifiers, name: table }.relation(), &name.folded))
    }

    /// A kind of object, and its name.
    fn named_target(&mut self) -> Parsed<Target> {
        Ok(if self.eat_any(&RELATIONS) {
            Target::Relation(self.path()?.relation())
        } else if self.eat_any(&["type", "domain"]) {
            Target::Type(self.path()?.relation())
        } else if self.eat_any(&["function", "procedure", "routine"]) {
            Target::Routine(self.routine_signature()?)
        } else if self.eat("schema") {
            Target::Schema(self.name()?.folded)
        } else if self.eat("extension") {
            Target::Extension(self.name()?.folded)
        } else if self.eat("database") {
            Target::Database(self.name()?.folded)
        } else {
            return self.expected("a kind of object");
        })
    }

    /// After the ALTER of anything but a table.
    fn altered_property(&mut self) -> Parsed<Setting> {
        let is_index = self.at("index");
        let is_sequence = self.at("sequence");
        let mut if_exists = false;
        let target = if self.eat_any(&RELATIONS) {
            if_exists = self.eat("if exists");
            Target::Relation(self.path()?.relation())
        } else {
            self.named_target()?
        };
        let property = if is_index {
            self.expect("attach partition")?;
            Property::Partition(self.path()?.relation())
        } else if is_sequence && self.eat("owned by") {
            let is_none = !self.at("none .") && self.eat("none");
            Property::OwnedBy(if is_none { None } else { Some(self.column_target()?) })
        } else {
            self.expect("owner to")?;
            Property::Owner(self.grantee()?)
        };
        Ok(Setting { target, property, if_exists })
    }

    /// An action of ALTER TABLE, if it sets a property of the table itself or of its triggers.
    pub fn table_property(&mut self, only: bool) -> Parsed<Option<Property>> {
        if !self.is_postgres() {
            return Ok(None);
        }
        if let Some((_, property)) = TABLE_PROPERTIES.into_iter().find(|(words, _)| self.eat(words)) {
            return Ok(Some(property));
        }
        if let Some((_, mode)) = FIRING_MODES.into_iter().find(|(words, _)| self.eat(words)) {
            return Ok(Some(Property::Firing(Firing { triggers: self.switched_triggers()?, mode, only })));
        }
        Ok(Some(if self.eat("owner to") {
            Property::Owner(self.grantee()?)
        } else if self.eat("replica identity using index") {
            Property::ReplicaIdentity(ReplicaIdentity::Index(self.name()?.folded))
        } else if self.eat("attach partition") {
            let partition = self.path()?.relation();
            self.partition_bounds()?;
            Property::Partition(partition)
        } else {
            return Ok(None);
        }))
    }

    fn switched_triggers(&mut self) -> Parsed<Triggers> {
        Ok(if self.eat("all") {
            Triggers::All
        } else if self.eat("user") {
            Triggers::User
        } else {
            Triggers::Named(self.name()?.folded)
        })
    }

    fn partition_bounds(&mut self) -> Parsed<()> {
        if self.eat("default") {
            return Ok(());
        }
        self.expect("for values")?;
        if !self.eat_any(&["in", "with"]) {
            self.expect("from")?;
            self.skip_group()?;
            self.expect("to")?;
        }
        self.skip_group().map(drop)
    }

    /// What follows `ALTER COLUMN column`, if it sets one of these. `only` is the statement's.
    pub fn column_property(&mut self, column: &Name, only: bool) -> Parsed<Option<Property>> {
        if !self.is_postgres() {
            return Ok(None);
        }
        Ok(Some(if self.eat("drop default") {
            Property::Default { expression: None, only }
        } else if self.eat("set default") {
            let expression = self.expression_part(Until::Comma)?.span.text(self.source);
            Property::Default { expression: Some(expression.into()), only }
        } else if self.eat_any(&["type", "set data type"]) {
            Property::Type(self.column_type(column)?)
        } else if self.eat("add generated") {
            let always = self.eat("always");
            self.expect(if always { "as identity" } else { "by default as identity" })?;
            if self.at("(") {
                self.skip_group()?;
            }
            Property::Identity { always }
        } else {
            return Ok(None);
        }))
    }

    fn column_type(&mut self, column: &Name) -> Parsed<ColumnType> {
        let name = self.type_name()?.text(self.source).into();
        let collation = self.clause("collate", Self::path)?.as_ref().map(Path::relation);
        let casts = match self.clause("using", Self::expression)? {
            Some(using) => casts_of(self.source, &using, column),
            None => Some(Vec::new()),
        };
        Ok(ColumnType { name, collation, casts })
    }
}

/// The types of the casts around the column, if the expression is nothing else.
fn casts_of(sql: &str, mut expr: &Expr, column: &Name) -> Option<Vec<String>> {
    let mut casts = Vec::new();
    loop {
        match &expr.without_parentheses().kind {
            ExprKind::Cast { operand, type_name, .. } => {
                casts.push(type_name.text(sql).into());
                expr = operand;
            }
            ExprKind::Column(path) if path.unqualified() == Some(&column.folded) => return Some(casts),
            _ => return None,
        }
    }
}
