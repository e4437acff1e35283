//! The probe of a statement that sets properties, such as a GRANT.
//!
//! The script's last word on a property decides its value. An earlier word is needed while that value
//! isn't there, and when a step between the two has work, since that step may rely on it.

use std::mem::discriminant;

use super::action::Action;
use super::derive::Deriver;
use super::order::Placed;
use super::probe::Probe;
use crate::base::Result;
use crate::engine::migrations::{ObjectClass, SchemaObject, ScriptedSetting, may_be_same, underivable};
use crate::sql::ast::{ColumnType, Grantee, PartKind, Privileges, Property, Setting, Target};
use crate::sql::{Relation, words};

/// The name under which settings of many objects at once are filed. No object has it.
pub const OF_MANY: &str = "";

/// Why `TYPE … USING` has no probe. A column can have the type before the statement has run, and running
/// it again may convert its values twice.
pub const COMPUTED_USING: &str =
    "its USING computes new values, and the column's type doesn't show whether it has run";

const RELATION_CLASSES: [ObjectClass; 5] = [
    ObjectClass::Table,
    ObjectClass::View,
    ObjectClass::MaterializedView,
    ObjectClass::Sequence,
    ObjectClass::Index { must_be_valid: false },
];

struct LaterSetting<'a> {
    step: usize,
    setting: &'a Setting,
}

/// What the later steps do to an object.
enum Fate {
    Stays,
    Removed,
    /// It is removed, and this step makes another of its name.
    Replaced(usize),
}

/// The name under which a script's settings are filed, so that each needn't go through all the others.
pub fn filed_under(target: &Target) -> &str {
    match target {
        Target::Schema(name) | Target::Extension(name) | Target::Database(name) => name,
        _ => target.relation().map_or(OF_MANY, |relation| &relation.name),
    }
}

pub fn derive(deriver: &Deriver, settings: &[Setting]) -> Result<Probe> {
    let mut scripted = Vec::new();
    let mut last_word = deriver.step;
    for setting in settings {
        if matches!(setting.property, Property::Type(ColumnType { casts: None, .. })) {
            return Err(underivable(COMPUTED_USING));
        }
        let mut done_without = Vec::new();
        match fate(deriver, &setting.target) {
            Fate::Stays => {}
            Fate::Removed => done_without.push(setting.target.clone()),
            Fate::Replaced(step) => {
                last_word = last_word.max(step);
                continue;
            }
        }
        if setting.if_exists {
            done_without.extend(setting.target.relation().cloned().map(Target::Relation));
        }
        done_without
            .extend(setting.referent().filter(|referent| !matches!(fate(deriver, referent), Fate::Stays)));

        let later = overriders(deriver, setting)?;
        match (&setting.property, later.last()) {
            (Property::Type(_), Some(last)) => refuse_passing_type(deriver, &setting.target, last.step)?,
            (_, Some(last)) => last_word = last_word.max(last.step),
            (_, None) => {}
        }
        let later = later.iter().map(|later| later.setting).collect();
        scripted.push(ScriptedSetting { setting, later, done_without });
    }
    let sandbox = &deriver.look.sandbox;
    let sql = if scripted.is_empty() {
        "SELECT 1 WHERE 1 = 0".into()
    } else {
        sandbox.db.engine().unsettled(sandbox, &scripted)?
    };
    Ok(Probe::Properties { sql, between: deriver.until(last_word) })
}

fn fate(deriver: &Deriver, target: &Target) -> Fate {
    let neighbours = deriver.neighbours();
    let mut fate = Fate::Stays;
    for object in removed_with(deriver, target) {
        if !neighbours.is_removed_later(&object) {
            continue;
        }
        fate = Fate::Removed;
        // A view may take the name of a table.
        let successors = match object.class {
            ObjectClass::Table => as_relations(&object.name),
            _ => vec![object],
        };
        if let Some(maker) = successors.iter().find_map(|successor| neighbours.later_maker(successor)) {
            return Fate::Replaced(maker.step);
        }
    }
    fate
}

fn as_relations(name: &Relation) -> Vec<SchemaObject> {
    RELATION_CLASSES.iter().map(|class| SchemaObject::named(*class, name.clone())).collect()
}

/// The objects whose DROP or RENAME takes the target's name away.
fn removed_with(deriver: &Deriver, target: &Target) -> Vec<SchemaObject> {
    let named = |class, name: &str| SchemaObject::named(class, Relation::unqualified(name));
    let mut objects = match target {
        Target::Relation(name) => {
            let mut objects = as_relations(name);
            let index = SchemaObject::named(ObjectClass::Index { must_be_valid: false }, name.clone());
            let maker = deriver.neighbours().earlier_maker(&index);
            objects.extend(maker.and_then(|maker| maker.command.action.made()?.table()));
            objects
        }
        Target::Part { kind: PartKind::DomainConstraint, owner: name, .. } | Target::Type(name) => {
            [ObjectClass::Type, ObjectClass::Domain]
                .map(|class| SchemaObject::named(class, name.clone()))
                .into()
        }
        Target::Part { kind, name, owner } => {
            let class = match kind {
                PartKind::Column => ObjectClass::Column,
                PartKind::Trigger => ObjectClass::Trigger,
                PartKind::Policy => ObjectClass::Policy,
                PartKind::Constraint | PartKind::DomainConstraint => {
                    ObjectClass::Constraint { is_foreign_key: false }
                }
            };
            let mut objects = as_relations(owner);
            objects.push(SchemaObject::part(class, name, owner));
            objects
        }
        Target::Schema(name) | Target::All { schema: name, .. } => vec![named(ObjectClass::Schema, name)],
        Target::Extension(name) => vec![named(ObjectClass::Extension, name)],
        Target::Routine(signature) => vec![SchemaObject::routine(ObjectClass::Routine, signature.clone())],
        Target::Database(_) => Vec::new(),
    };
    if let Some(schema) = target.relation().and_then(|relation| relation.schema.as_ref()) {
        objects.push(named(ObjectClass::Schema, schema));
    }
    objects
}

/// The later settings that may write what this one does. There are none if all of those agree with it.
fn overriders<'a>(deriver: &Deriver<'a>, setting: &Setting) -> Result<Vec<LaterSetting<'a>>> {
    let sandbox = &deriver.look.sandbox;
    // A default reaches the table's descendants, whose names only the catalog knows.
    let has_relatives = match (&setting.property, setting.target.relation()) {
        (Property::Default { .. }, Some(table)) => {
            !sandbox.db.engine().relations_behind(sandbox, table)?.is_empty()
        }
        _ => false,
    };
    let name = Some(filed_under(&setting.target)).filter(|name| *name != OF_MANY && !has_relatives);
    let mut found = Vec::new();
    for Placed { step, command } in deriver.neighbours().later_setters(name) {
        let Action::Properties(settings) = &command.action else { continue };
        for later in settings {
            if may_overlap(setting, later, has_relatives) {
                found.push(LaterSetting { step, setting: later });
            }
        }
    }
    if found.iter().all(|later| agree(&setting.property, &later.setting.property)) {
        found.clear();
    }
    Ok(found)
}

fn agree(own: &Property, other: &Property) -> bool {
    match (own, other) {
        (Property::Privileges(own), Property::Privileges(other)) => own.verb.grants() == other.verb.grants(),
        (Property::Partition(_), _) => true,
        _ => own == other,
    }
}

/// It may say yes too often, since the engine compares the objects themselves.
fn may_overlap(own: &Setting, other: &Setting, has_relatives: bool) -> bool {
    if discriminant(&own.property) != discriminant(&other.property) {
        return false;
    }
    if let (Property::Privileges(own), Property::Privileges(other)) = (&own.property, &other.property)
        && !may_share_a_privilege(own, other)
    {
        return false;
    }
    let reaches_parts = matches!(own.property, Property::Privileges(_) | Property::Firing(_));
    match (&own.target, &other.target) {
        (Target::All { schema, .. }, Target::All { schema: others, .. }) => schema == others,
        (Target::All { schema, .. }, one) | (one, Target::All { schema, .. }) => {
            one.relation().is_some_and(|name| name.schema.as_ref().is_none_or(|own| own == schema))
        }
        (
            Target::Part { kind, name, owner },
            Target::Part { kind: other_kind, name: other_name, owner: other_owner },
        ) => kind == other_kind && name == other_name && (has_relatives || may_be_same(owner, other_owner)),
        (Target::Part { owner, .. }, Target::Relation(table))
        | (Target::Relation(table), Target::Part { owner, .. }) => reaches_parts && may_be_same(owner, table),
        (own, other) => match own.relation().zip(other.relation()) {
            Some((name, other_name)) => {
                discriminant(own) == discriminant(other) && may_be_same(name, other_name)
            }
            None => own == other,
        },
    }
}

fn may_share_a_privilege(own: &Privileges, other: &Privileges) -> bool {
    let is_unnamed = |role: &Grantee| matches!(role, Grantee::CurrentUser | Grantee::SessionUser);
    let may_share_a_role = own.grantees.iter().chain(&other.grantees).any(is_unnamed)
        || own.grantees.iter().any(|role| other.grantees.contains(role));
    let may_share_a_name = match (&own.names, &other.names) {
        (Some(own), Some(others)) => own.iter().any(|name| others.contains(name)),
        _ => true,
    };
    may_share_a_role && may_share_a_name
}

/// A column that has a later type of the script isn't taken back through an earlier one, which could
/// round or cut its values. So no step up to `last` may rely on the earlier type.
fn refuse_passing_type(deriver: &Deriver, column: &Target, last: usize) -> Result<()> {
    let Target::Part { name, .. } = column else { return Ok(()) };
    let script = deriver.look.script;
    for command in script.steps[deriver.step + 1..last].iter().flat_map(|step| &step.commands) {
        let may_rely = match &command.action {
            Action::Drop { objects, .. } => objects.iter().any(|object| object.class == ObjectClass::Type),
            Action::Rows(_) | Action::OpaqueRows(_) => {
                words::names(script.dialect, &command.sql)?.contains(name)
            }
            action => matches!(action, Action::Opaque(_)),
        };
        if may_rely {
            return Err(underivable(&format!(
                "statement {} may rely on this type, and a later one gives the column another",
                command.statement + 1
            )));
        }
    }
    Ok(())
}
