//! The places where the definition of an index, a view, a trigger or a constraint names a table or a column.

use crate::base::{Dialect, Result};
use crate::engine::migrations::{NamePlace, ObjectClass, SchemaObject};
use crate::sql::ast::{
    AlterTable, Alteration, Change, Create, CreateBody, Expr, ExprKind, Name, Path, Query, Span, Statement,
    Trigger, TriggerAction, Write,
};
use crate::sql::resolve::{self, Origin, Reads, Schema};
use crate::sql::{Relation, grammar, words};

pub struct Mention {
    pub object: SchemaObject,
    /// That of the name, without its qualifiers.
    pub span: Span,
    pub place: NamePlace,
    /// Nothing in scope has this column, so the table is only one that might have had it.
    pub is_unresolved: bool,
}

struct Finder<'a> {
    dialect: Dialect,
    sql: &'a str,
    schema: Schema<'a>,
    /// The table of the trigger, whose rows are `new` and `old`.
    triggering: Option<Relation>,
    found: Vec<Mention>,
}

/// A part that isn't understood mentions nothing, and neither does a `*`.
pub fn find(dialect: Dialect, sql: &str, schema: Schema) -> Result<Vec<Mention>> {
    let mut finder = Finder { dialect, sql, schema, triggering: None, found: Vec::new() };
    match grammar::statement(dialect, sql) {
        Ok(Statement::Create(create)) => finder.create(&create)?,
        Ok(Statement::AlterTable(alter)) => finder.alter_table(&alter),
        _ => {}
    }
    Ok(finder.found)
}

impl Finder<'_> {
    fn create(&mut self, create: &Create) -> Result<()> {
        match &create.body {
            Ok(CreateBody::Index(index)) => {
                let table = self.table(&index.table);
                let predicate = index.predicate.iter().flat_map(|clause| &clause.expr);
                for expr in index.keys.iter().map(|key| &key.expr).chain(predicate) {
                    self.expression(expr, &table);
                }
                self.columns(&index.include, &table);
            }
            Ok(CreateBody::View(view)) => self.query(&view.query),
            Ok(CreateBody::Trigger(trigger)) => self.trigger(trigger, create.body_span.start)?,
            _ => {}
        }
        Ok(())
    }

    fn alter_table(&mut self, alter: &AlterTable) {
        let table = self.table(&alter.table);
        for action in alter.actions.iter().flat_map(|action| &action.kind) {
            let Alteration::AddConstraint { definition: Ok(definition), .. } = action else { continue };
            let keys = definition.uniques.iter().flat_map(|unique| &unique.keys).map(|key| &key.expr);
            for expr in keys.chain(definition.checks.iter().flat_map(|check| &check.expr)) {
                self.expression(expr, &table);
            }
            for key in &definition.foreign_keys {
                self.columns(&key.columns, &table);
                let parent = self.table(&key.parent);
                self.columns(&key.parent_columns, &parent);
            }
        }
    }

    /// `start` is where its name ends.
    fn trigger(&mut self, trigger: &Trigger, start: usize) -> Result<()> {
        let table = self.table(&trigger.table);
        let events = Span { start, end: trigger.table.span().start };
        for (name, span) in words::placed_names(self.dialect, self.sql)? {
            if events.contains(span) && trigger.columns.contains(&name) {
                self.add(SchemaObject::part(ObjectClass::Column, &name, &table), span);
            }
        }
        self.triggering = Some(table.clone());
        if let Some(condition) = &trigger.condition {
            self.expression(condition, &table);
        }
        if let TriggerAction::Statements(Ok(statements)) = &trigger.action {
            for statement in statements {
                match statement {
                    Statement::Query(query) => self.query(query),
                    Statement::Write(write) => self.write(write),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn query(&mut self, query: &Query) {
        let (reads, parts) = resolve::query_with_parts(self.dialect, query, self.schema);
        self.reads(&reads);
        for item in parts.selects.iter().flat_map(|select| &select.items) {
            if let (ExprKind::Column(path), None) = (&item.expr.kind, &item.alias) {
                for mention in self.found.iter_mut().filter(|mention| mention.span == path.name.span) {
                    mention.place = NamePlace::Result;
                }
            }
        }
    }

    fn write(&mut self, write: &Write) {
        self.reads(&resolve::write(self.dialect, write, self.schema));
        let table = write.table.relation();
        if let Change::Insert(insert) = &write.change {
            self.columns(&insert.columns, &table);
        }
        for assignment in write.assignments() {
            self.columns(&assignment.columns, &table);
        }
    }

    fn expression(&mut self, expr: &Expr, table: &Relation) {
        self.reads(&resolve::expression(self.dialect, expr, table, self.schema));
    }

    fn reads(&mut self, reads: &Reads) {
        for used in &reads.relations {
            if let Some(path) = self.path_at(used.span) {
                self.table(&path);
            }
        }
        for used in &reads.columns {
            let Some(path) = self.path_at(used.span) else { continue };
            let relation = |index: &usize| reads.relations[*index].relation.clone();
            let qualifier = path.qualifiers.last();
            let is_of_trigger = qualifier.is_some_and(|name| ["new", "old"].contains(&name.folded.as_str()));
            let (tables, is_unresolved): (Vec<_>, _) = match &used.origin {
                Origin::Relation(index) => (vec![relation(index)], false),
                Origin::Undecided(indexes) => (indexes.iter().map(relation).collect(), false),
                Origin::Missing if is_of_trigger => (self.triggering.iter().cloned().collect(), false),
                Origin::Missing => (reads.relations.iter().map(|used| used.relation.clone()).collect(), true),
                Origin::Derived | Origin::Excluded => continue,
            };
            for table in tables {
                if let Some(qualifier) = qualifier.filter(|name| name.folded == table.name) {
                    self.add(SchemaObject::named(ObjectClass::Table, table.clone()), qualifier.span);
                }
                let object = SchemaObject::part(ObjectClass::Column, &used.name, &table);
                self.found.push(Mention {
                    object,
                    span: path.name.span,
                    place: NamePlace::Column,
                    is_unresolved,
                });
            }
        }
    }

    /// The names with dots between them that stand there, if that is all that does.
    fn path_at(&self, span: Span) -> Option<Path> {
        let ExprKind::Column(path) = &grammar::expression(self.dialect, span.text(self.sql)).ok()?.kind
        else {
            return None;
        };
        let mut path = Path::clone(path);
        for name in path.qualifiers.iter_mut().chain([&mut path.name]) {
            name.span = Span { start: span.start + name.span.start, end: span.start + name.span.end };
        }
        Some(path)
    }

    fn table(&mut self, path: &Path) -> Relation {
        self.add(SchemaObject::named(ObjectClass::Table, path.relation()), path.name.span);
        path.relation()
    }

    fn columns(&mut self, names: &[Name], table: &Relation) {
        for name in names {
            self.add(SchemaObject::part(ObjectClass::Column, &name.folded, table), name.span);
        }
    }

    fn add(&mut self, object: SchemaObject, span: Span) {
        let place = if object.class == ObjectClass::Table { NamePlace::Table } else { NamePlace::Column };
        self.found.push(Mention { object, span, place, is_unresolved: false });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where `t(a, b)` and `s(a, c)` exist.
    fn columns(dialect: Dialect, sql: &str) -> String {
        let schema =
            |table: &Relation| Some(vec!["a".into(), if table.name == "t" { "b" } else { "c" }.into()]);
        let mut names = Vec::new();
        for Mention { object, span, .. } in find(dialect, sql, &schema).unwrap() {
            assert_eq!(span.text(sql), object.name.name);
            names.extend(object.owner.map(|table| format!("{}.{}", table.name, object.name.name)));
        }
        names.sort();
        names.join(" ")
    }

    #[test]
    fn a_column_is_mentioned_only_where_the_name_means_it() {
        let view = "CREATE VIEW v AS SELECT s.a AS b, t.* FROM t, s WHERE c > 0";
        assert_eq!(columns(Dialect::Postgres, view), "s.a s.c");
        let key = "ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (b) REFERENCES s (a)";
        assert_eq!(columns(Dialect::Postgres, key), "s.a t.b");
        let trigger = "CREATE TRIGGER g UPDATE OF b ON t BEGIN UPDATE s SET c = new.a; END";
        assert_eq!(columns(Dialect::Sqlite, trigger), "s.c t.a t.b");
    }
}
