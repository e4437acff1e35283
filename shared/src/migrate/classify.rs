//! From a statement's tree to what it is meant to bring about.

use super::action::{Action, WriteTree};
use super::properties::COMPUTED_USING;
use super::{pragma, settings, sqlite_dump};
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine;
use crate::engine::migrations::{ObjectClass, SchemaObject, not_understood};
use crate::sql::ast::{
    AlterAction, AlterTable, Alteration, ColumnType, ConstraintKind, Control, Create, CreateBody, Drop, Expr,
    ExprKind, Firing, Literal, Name, ObjectKind, PartKind, Path, Property, RoutineStatement, Setting,
    Signature, Statement, Target, Triggers,
};
use crate::sql::{Cause, NotUnderstood, Relation, grammar, resolve, words};

pub enum Meaning {
    Begin,
    Commit,
    Single(Action),
    /// An ALTER TABLE, as a statement for each of its actions.
    Split(Vec<SplitAction>),
}

pub struct SplitAction {
    pub sql: String,
    pub action: Action,
}

impl SplitAction {
    pub fn sets_a_property(&self) -> bool {
        matches!(self.action, Action::Properties(_))
    }
}

/// `sql` is `written` with its parameters numbered. An error refuses the script, whatever its probes.
pub fn classify(dialect: Dialect, sql: &str, written: &str) -> Result<Meaning> {
    let statement = match grammar::statement(dialect, sql) {
        Ok(statement) => statement,
        // The place to name is the one in the user's own text.
        Err(cause) => {
            return unread(dialect, sql, grammar::statement(dialect, written).err().unwrap_or(cause));
        }
    };
    let action = match statement {
        Statement::Control(Control::Begin) => return Ok(Meaning::Begin),
        Statement::Control(Control::Commit) => return Ok(Meaning::Commit),
        Statement::AlterTable(alter) => return Ok(alter_table(sql, &alter)),
        Statement::Write(write) => {
            sqlite_dump::virtual_table(dialect, sql).unwrap_or(Action::Rows(WriteTree(Some(write.into()))))
        }
        Statement::Create(create) if let Some(action) = sqlite_dump::own_table(dialect, &create) => action,
        Statement::Create(create) => create_object(dialect, &create),
        Statement::Routine(routine) => routine_action(sql, *routine),
        Statement::Drop(drop) => drop_objects(sql, &drop),
        Statement::Properties(settings) => Action::Properties(settings),
        Statement::AddEnumLabel { enumeration, label } => add_label(dialect, sql, &enumeration, &label)?,
        Statement::Pragma { name, value } => {
            pragma::action(dialect, &name, value.unwrap_or_default().text(sql))?
        }
        Statement::Query(query) if resolve::query(dialect, &query, resolve::UNKNOWN_SCHEMA).writes() => {
            Action::OpaqueRows("its WITH clause writes".into())
        }
        Statement::Query(_) => {
            settings::action_of_query(dialect, sql).unwrap_or(Ok(of_unknown_kind("SELECT")))?
        }
        Statement::Control(Control::SetConstraints) => of_unknown_kind("SET"),
        Statement::Control(Control::Vacuum) => Action::Outside("VACUUM"),
        Statement::Set { .. } | Statement::Control(Control::Reset) => settings::action(dialect, sql)?,
        Statement::Control(_) => return Err(settings::changes_the_session()),
    };
    Ok(Meaning::Single(action))
}

/// A statement that is found done never reaches the engine's parser, so one that has swallowed the
/// next for want of a semicolon would hide it.
fn unread(dialect: Dialect, sql: &str, cause: NotUnderstood) -> Result<Meaning> {
    match &cause.cause {
        Cause::RunsOn => {
            let NotUnderstood { line, column, .. } = cause;
            let message = format!("it runs on into another statement, at its line {line}, column {column}");
            Err(Error::new(Kind::BadSql, message).hint("Put a semicolon between them."))
        }
        _ if words::names(dialect, sql)?.first().is_some_and(|verb| verb == "set") => {
            Err(settings::changes_the_session())
        }
        Cause::UnknownStatement(verb) => Ok(Meaning::Single(of_unknown_kind(verb))),
        _ if grammar::begins_as_write(dialect, sql) => {
            Ok(Meaning::Single(Action::OpaqueRows(not_understood(&cause))))
        }
        _ => Ok(Meaning::Single(Action::Opaque(not_understood(&cause)))),
    }
}

fn of_unknown_kind(verb: &str) -> Action {
    Action::Opaque(format!("canary can't tell what this {verb} statement changes"))
}

/// Most objects are known by their name alone, so their bodies needn't be understood.
fn create_object(dialect: Dialect, create: &Create) -> Action {
    let Some(path) = &create.name else { return Action::Opaque("the index has no name".into()) };
    let mut name = path.relation();
    if create.modifiers.temporary {
        name.schema = Some(engine::of(dialect).temporary_schema().into());
    }
    let object = match &create.body {
        Ok(CreateBody::Index(index)) => SchemaObject::owned(
            ObjectClass::Index { must_be_valid: !index.only },
            name,
            index.table.relation(),
        ),
        Ok(CreateBody::Trigger(trigger)) => {
            SchemaObject::owned(ObjectClass::Trigger, name, trigger.table.relation())
        }
        Ok(CreateBody::Policy(policy)) => {
            SchemaObject::owned(ObjectClass::Policy, name, policy.table.clone())
        }
        Err(cause) if matches!(create.kind, ObjectKind::Index | ObjectKind::Trigger | ObjectKind::Policy) => {
            return Action::Opaque(not_understood(cause));
        }
        _ => SchemaObject::named(class_of(create.kind), name),
    };
    Action::Create { object, replace: create.or_replace, concurrently: create.concurrently }
}

fn drop_objects(sql: &str, drop: &Drop) -> Action {
    let mut objects = Vec::new();
    for dropped in &drop.objects {
        let owner = dropped.table.as_ref().map(Path::relation);
        objects.push(SchemaObject {
            owner,
            ..SchemaObject::named(class_of(drop.kind), dropped.name.relation())
        });
    }
    let tolerant_sql = format!("DROP {} IF EXISTS {}", drop.kind.keywords(), drop.objects_span.text(sql));
    Action::Drop { objects, tolerant_sql, cascade: drop.cascade, concurrently: drop.concurrently }
}

fn routine_action(sql: &str, statement: RoutineStatement) -> Action {
    let routine = |signature| SchemaObject::routine(ObjectClass::Routine, signature);
    match statement {
        RoutineStatement::Create(create) => {
            let object = routine(Signature::of(create.name, &create.arguments));
            Action::Create { object, replace: create.or_replace, concurrently: false }
        }
        RoutineStatement::Alter { signature, .. } => {
            let object = SchemaObject::routine(ObjectClass::RoutineAttributes, signature);
            Action::Create { object, replace: true, concurrently: false }
        }
        RoutineStatement::Drop(drop) => Action::Drop {
            tolerant_sql: format!("DROP {} IF EXISTS {}", drop.keyword, drop.objects_span.text(sql)),
            objects: drop.signatures.into_iter().map(routine).collect(),
            cascade: drop.cascade,
            concurrently: false,
        },
    }
}

fn add_label(dialect: Dialect, sql: &str, enumeration: &Path, label: &Expr) -> Result<Action> {
    if !matches!(label.kind, ExprKind::Literal(Literal::String)) {
        return Ok(Action::Opaque("its value is not a plain string".into()));
    }
    let text = words::unquoted(dialect, label.span.text(sql))?.concat();
    Ok(Action::adding(SchemaObject::part(ObjectClass::Label, &text, &enumeration.relation())))
}

/// If one of its actions can't be probed, the statement stays whole.
fn alter_table(sql: &str, alter: &AlterTable) -> Meaning {
    let mut actions = Vec::new();
    for own in &alter.actions {
        let sql = format!("{} {}", alter.head.text(sql), own.span.text(sql));
        match alteration(alter, own, &sql) {
            opaque @ Action::Opaque(_) => return Meaning::Single(opaque),
            action => actions.push(SplitAction { sql, action }),
        }
    }
    if actions.iter().any(SplitAction::sets_a_property) {
        actions.sort_by_key(|own| Pass::of(&own.action));
    }
    Meaning::Split(actions)
}

/// Postgres runs the actions of one ALTER TABLE in this order, whatever the order of its text.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Pass {
    Drops,
    Types,
    NewColumns,
    Rest,
}

impl Pass {
    fn of(action: &Action) -> Self {
        match action {
            Action::Drop { .. } => Self::Drops,
            Action::Create { object, .. } if object.class == ObjectClass::Column => Self::NewColumns,
            Action::Properties(settings) => match settings.first().map(|setting| &setting.property) {
                Some(Property::Default { expression: None, .. }) => Self::Drops,
                Some(Property::Type(_)) => Self::Types,
                _ => Self::Rest,
            },
            _ => Self::Rest,
        }
    }
}

/// `sql` is the statement with just this action.
fn alteration(alter: &AlterTable, action: &AlterAction, sql: &str) -> Action {
    use ObjectClass::{Column, Constraint, NotNull, PrimaryKey, Table, Validation};
    const CONSTRAINT: ObjectClass = Constraint { is_foreign_key: false };
    let alteration = match &action.kind {
        Ok(alteration) => alteration,
        Err(cause) => return Action::Opaque(not_understood(cause)),
    };
    let table = alter.table.relation();
    let in_statement = |object| SchemaObject { is_optional: alter.if_exists, ..object };
    let part = |class, name: &Name| in_statement(SchemaObject::part(class, &name.folded, &table));
    let last_word = sql.rsplit(|mark: char| !mark.is_alphanumeric() && mark != '_').next();
    let cascade = last_word.is_some_and(|word| word.eq_ignore_ascii_case("cascade"));
    let removing = |object| Action::Drop {
        objects: vec![object],
        tolerant_sql: sql.into(),
        cascade,
        concurrently: false,
    };
    match alteration {
        Alteration::AddColumn { name, .. } => Action::adding(part(Column, name)),
        Alteration::AddConstraint { name: Some(name), kind, .. } => {
            Action::adding(part(Constraint { is_foreign_key: *kind == ConstraintKind::ForeignKey }, name))
        }
        Alteration::AddConstraint { kind: ConstraintKind::PrimaryKey, .. } => {
            Action::adding(in_statement(SchemaObject::part(PrimaryKey, "", &table)))
        }
        Alteration::AddConstraint { kind, .. }
            if grammar::added_constraint(Dialect::Postgres, sql).is_ok() =>
        {
            let class = Constraint { is_foreign_key: *kind == ConstraintKind::ForeignKey };
            Action::adding(in_statement(SchemaObject::part(class, "", &table)))
        }
        Alteration::AddConstraint { .. } => Action::Opaque("the constraint has no name".into()),
        Alteration::ValidateConstraint(name) => Action::adding(part(Validation, name)),
        Alteration::SetNotNull(name) => Action::adding(part(NotNull { only: alter.only }, name)),
        Alteration::DropNotNull(name) => removing(part(NotNull { only: alter.only }, name)),
        // A USING reads the other columns as they were before the statement, so it can't be split off.
        Alteration::Set { property: Property::Type(ColumnType { casts: None, .. }), .. }
            if alter.actions.len() > 1 =>
        {
            Action::Opaque(COMPUTED_USING.into())
        }
        Alteration::Set { column, property } => {
            let target = match (column, property) {
                (Some(column), _) => Target::column(&table, &column.folded),
                (None, Property::Firing(Firing { triggers: Triggers::Named(name), .. })) => {
                    Target::Part { kind: PartKind::Trigger, name: name.clone(), owner: table.clone() }
                }
                (None, _) => Target::Relation(table.clone()),
            };
            Action::Properties(vec![Setting {
                target,
                property: property.clone(),
                if_exists: alter.if_exists,
            }])
        }
        Alteration::DropColumn(name) => removing(part(Column, name)),
        Alteration::DropConstraint(name) => removing(part(CONSTRAINT, name)),
        Alteration::RenameColumn { from, to } => {
            Action::Rename { from: part(Column, from), to: part(Column, to) }
        }
        Alteration::RenameConstraint { from, to } => {
            Action::Rename { from: part(CONSTRAINT, from), to: part(CONSTRAINT, to) }
        }
        Alteration::RenameTable(name) => {
            let renamed = Relation { schema: table.schema.clone(), name: name.folded.clone() };
            Action::Rename {
                from: in_statement(SchemaObject::named(Table, table.clone())),
                to: in_statement(SchemaObject::named(Table, renamed)),
            }
        }
    }
}

fn class_of(kind: ObjectKind) -> ObjectClass {
    match kind {
        ObjectKind::Table => ObjectClass::Table,
        ObjectKind::View => ObjectClass::View,
        ObjectKind::MaterializedView => ObjectClass::MaterializedView,
        ObjectKind::Sequence => ObjectClass::Sequence,
        ObjectKind::Index => ObjectClass::Index { must_be_valid: false },
        ObjectKind::Trigger => ObjectClass::Trigger,
        ObjectKind::Schema => ObjectClass::Schema,
        ObjectKind::Type => ObjectClass::Type,
        ObjectKind::Extension => ObjectClass::Extension,
        ObjectKind::Policy => ObjectClass::Policy,
        ObjectKind::Domain => ObjectClass::Domain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(sql: &str) -> Result<Meaning> {
        classify(Dialect::Postgres, sql, sql)
    }

    fn why_opaque(sql: &str) -> String {
        match meaning(sql) {
            Ok(Meaning::Single(Action::Opaque(why))) => why,
            _ => panic!("not opaque: {sql}"),
        }
    }

    #[test]
    fn each_action_of_an_alter_table_is_a_statement() {
        let Ok(Meaning::Split(actions)) = meaning("ALTER TABLE ONLY t ADD a numeric(4, 2), DROP b") else {
            panic!("not split");
        };
        assert_eq!(actions[0].sql, "ALTER TABLE ONLY t ADD a numeric(4, 2)");
        assert_eq!(actions[0].action.made().unwrap().name.name, "a");
        assert_eq!(actions[1].sql, "ALTER TABLE ONLY t DROP b");
        assert_eq!(actions[1].action.removed()[0].name.name, "b");
    }

    #[test]
    fn one_action_that_is_not_understood_keeps_the_statement_whole() {
        let why = why_opaque("ALTER TABLE t ADD a int,\n  ALTER b RESTART");
        assert!(why.contains(r#"found "RESTART" at line 2, column 11"#), "{why}");
    }

    #[test]
    fn the_place_is_that_in_the_text_with_its_parameters_named() {
        let meaning = classify(Dialect::Postgres, "DELETE FROM t WHERE $1 x", "DELETE FROM t WHERE :long x");
        let Ok(Meaning::Single(Action::OpaqueRows(why))) = meaning else { panic!("not opaque") };
        assert!(why.contains("column 27"), "{why}");
    }

    #[test]
    fn a_write_without_a_probe_is_still_known_for_a_write() {
        for sql in ["WITH x AS (SELECT) UPDATE t SET a[1] = 2", "WITH x AS (DELETE FROM t) SELECT"] {
            assert!(matches!(meaning(sql), Ok(Meaning::Single(Action::OpaqueRows(_)))), "{sql}");
        }
    }

    #[test]
    fn a_statement_that_runs_on_is_refused() {
        let firsts = [
            "BEGIN",
            "COMMIT WORK",
            "SET lock_timeout = 5",
            "CREATE TABLE t (a int)",
            "CREATE INDEX i ON t (a)",
            "ALTER TABLE t ADD a int",
            "DROP TABLE t",
            "DELETE FROM t WHERE a = 1",
        ];
        for first in firsts {
            for second in
                ["CREATE TABLE u ()", "GRANT ALL ON t TO x", "DO $$ $$", "WITH x AS (SELECT) TABLE x"]
            {
                let refusal = meaning(&format!("{first}\n{second}")).err().expect(first);
                assert!(refusal.message.contains("at its line 2, column 1"), "{first} {second}: {refusal}");
            }
        }
        for first in ["DO $$ $$", "DROP FUNCTION f()", "ALTER TYPE e RENAME TO f"] {
            assert!(meaning(&format!("{first}\nCREATE TABLE u ()")).is_err(), "{first}");
        }
    }

    #[test]
    fn a_statement_that_holds_another_does_not_run_on() {
        for sql in [
            "GRANT CREATE ON TABLESPACE s TO x",
            "CREATE RULE r AS ON DELETE TO t DO INSTEAD INSERT INTO u VALUES (1)",
        ] {
            assert!(why_opaque(sql).contains("can't tell what this"), "{sql}");
        }
        let why = why_opaque("CREATE FUNCTION f() RETURNS void BEGIN ATOMIC INSERT INTO u VALUES (1); END");
        assert!(why.contains("expected a query"), "{why}");
    }
}
