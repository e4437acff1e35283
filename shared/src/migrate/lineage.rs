//! What the later steps of a script do to a table or a column, and how far that has come.

use super::action::Action;
use super::derive::Deriver;
use super::order::{Neighbours, Removal};
use super::script::Script;
use crate::base::Result;
use crate::engine::migrations::{Condition, Lookup, ObjectClass, SchemaObject};

/// The names that a table, a view or a column goes by, from one step on.
pub struct Lineage<'a> {
    /// The first is the step's own. Each of the others comes of a rename.
    pub stages: Vec<Stage<'a>>,
    /// What drops it, or its table, in the end.
    pub dropped_by: Option<&'a Removal>,
    /// It is a table or is in one, so a view that takes the name is something else.
    is_in_table: bool,
}

#[derive(Clone)]
pub struct Stage<'a> {
    pub object: SchemaObject,
    /// The statement that has given it this name, whatever has become of its table since.
    pub named_by: Option<&'a str>,
}

pub enum Whereabouts<'a> {
    /// It has the step's own name for it, or is missing for a reason that the script doesn't give.
    Unchanged,
    Renamed(Stage<'a>),
    Dropped,
}

impl<'a> Lineage<'a> {
    pub fn of(script: &'a Script, mut step: usize, object: &SchemaObject) -> Self {
        let mut stage = Stage { object: object.clone(), named_by: None };
        let mut lineage = Self { stages: Vec::new(), dropped_by: None, is_in_table: false };
        loop {
            lineage.stages.push(stage.clone());
            let relation = relation_of(&stage.object);
            let removals = Neighbours::of(script, step).later_removals(&[&relation.name]);
            let is_its = |removal: &&Removal| removal.is_of(&stage.object) || removal.is_of(&relation);
            let Some(removal) = removals.into_iter().find(is_its) else { return lineage };
            lineage.is_in_table |= removal.object.class == ObjectClass::Table;
            let Some((sql, to)) = rename_of(script, removal) else {
                lineage.dropped_by = Some(removal);
                return lineage;
            };
            if to.class == stage.object.class {
                stage.object.name = to.name.clone();
                stage.named_by = Some(sql);
            } else {
                stage.object.owner = Some(to.name.clone());
            }
            step = removal.step;
        }
    }

    /// Whether any later step drops or renames it.
    pub fn is_eventful(&self) -> bool {
        self.stages.len() > 1 || self.dropped_by.is_some()
    }

    /// That it still has the step's own name for it.
    pub fn is_unchanged(&self) -> Condition {
        self.is_at(&self.stages[0])
    }

    fn is_at(&self, stage: &Stage) -> Condition {
        let exists = Condition::exists(&stage.object, Lookup::AsUsed);
        if !self.is_in_table {
            return exists;
        }
        exists.and(Condition::IsView(relation_of(&stage.object)).negated())
    }

    pub fn whereabouts(&self, deriver: &Deriver) -> Result<Whereabouts<'a>> {
        if !self.is_eventful() {
            return Ok(Whereabouts::Unchanged);
        }
        for (place, stage) in self.stages.iter().enumerate() {
            if deriver.holds(&self.is_at(stage))? {
                return Ok(if place == 0 {
                    Whereabouts::Unchanged
                } else {
                    Whereabouts::Renamed(stage.clone())
                });
            }
        }
        let Some(removal) = self.dropped_by else { return Ok(Whereabouts::Unchanged) };
        if removal.leaves_no_gap && removal.object.has_rows() {
            // A rebuild explains why a column is missing, but not why its table is.
            let later =
                Neighbours::of(deriver.look.script, removal.step).later_removals(&[&removal.object.name]);
            let goes_later = later.iter().any(|later| later.object.has_rows() && !later.leaves_no_gap);
            if !goes_later && !deriver.holds(&Condition::exists(&removal.object, Lookup::AsUsed))? {
                return Ok(Whereabouts::Unchanged);
            }
        }
        Ok(Whereabouts::Dropped)
    }
}

fn relation_of(object: &SchemaObject) -> SchemaObject {
    object.table().unwrap_or_else(|| object.clone())
}

/// The statement and the new name, if the removal is a rename.
fn rename_of<'a>(script: &'a Script, removal: &Removal) -> Option<(&'a str, &'a SchemaObject)> {
    let mut commands = script.steps[removal.step].commands.iter().filter(|_| removal.is_rename);
    commands.find_map(|command| match &command.action {
        Action::Rename { from, to } if *from == removal.object => Some((command.sql.as_str(), to)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;
    use crate::migrate::reader;
    use crate::sql::Relation;

    #[test]
    fn a_column_is_followed_through_its_own_renames_and_those_of_its_table() {
        let text = "DELETE FROM t; ALTER TABLE t RENAME a TO b; ALTER TABLE t DROP c;
                    ALTER TABLE t RENAME TO u; ALTER TABLE u DROP b";
        let script = reader::read(Dialect::Sqlite, text, None, &[]).unwrap();
        let column = SchemaObject::part(ObjectClass::Column, "a", &Relation::unqualified("t"));
        let lineage = Lineage::of(&script, 0, &column);
        let name =
            |stage: &Stage| format!("{}.{}", relation_of(&stage.object).name.name, stage.object.name.name);
        assert_eq!(lineage.stages.iter().map(name).collect::<Vec<_>>(), ["t.a", "t.b", "u.b"]);
        assert_eq!(lineage.dropped_by.unwrap().step, 4);
    }
}
