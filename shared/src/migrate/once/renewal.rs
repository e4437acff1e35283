//! What a run has made anew, dropped or written, and what that means for the unnamed statements below
//! that have had their one run. One whose work went with the old object runs again on the new one.

use std::collections::{BTreeSet, HashMap};

use super::Ledger;
use super::gist::{Gist, Namespace, written_table};
use super::growth::{holds, is_in_effect};
use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::migrations::{Condition, Lookup, ObjectClass, SchemaObject, may_be_same};
use crate::migrate::action::Action;
use crate::migrate::look::Look;
use crate::migrate::script::{Command, Script};
use crate::sql::ast::{Change, Property, Setting, Target, Write};
use crate::sql::words::has_word;
use crate::sql::{Relation, words};

#[derive(Default)]
pub struct Renewal {
    /// The last unnamed step that has had its run. What happens below it concerns none.
    last_recorded: Option<usize>,
    /// Under the name of each one's [`home`].
    made: HashMap<String, Vec<Made>>,
    /// What has been dropped or renamed, by its name or along with something else.
    lost: Vec<SchemaObject>,
    has_cascaded: bool,
    /// CREATE OR REPLACE resets a view's options, and keeps all else.
    replaced_views: BTreeSet<String>,
    /// The tables that are new under their names, in which a rebuild may have set rows aside.
    holders: BTreeSet<String>,
    written_tables: BTreeSet<String>,
    /// Something has run that may have written any table.
    has_written_unseen: bool,
}

struct Made {
    object: SchemaObject,
    search_path: String,
    /// It is a rebuilt table, whose rows have been through the script's writes already.
    has_old_rows: bool,
}

fn is_part(object: &SchemaObject) -> bool {
    object.owner.is_some() && !matches!(object.class, ObjectClass::Index { .. })
}

/// The object's own name, or that of the table or the type which it is a part of.
fn home(object: &SchemaObject) -> &Relation {
    object.owner.as_ref().filter(|_| is_part(object)).unwrap_or(&object.name)
}

/// Following the run.
impl Renewal {
    pub fn new(ledger: &Ledger, script: &Script) -> Self {
        let last_recorded = (0..script.steps.len()).rfind(|step| ledger.has_had_its_run(script, *step));
        Self { last_recorded, ..Self::default() }
    }

    pub fn follows(&self, step: usize) -> bool {
        self.last_recorded > Some(step)
    }

    pub fn is_empty(&self) -> bool {
        self.made.is_empty() && self.lost.is_empty() && self.replaced_views.is_empty() && !self.has_written()
    }

    fn has_written(&self) -> bool {
        self.has_written_unseen || !self.written_tables.is_empty()
    }

    /// Call it just before a command that makes or removes something.
    pub fn note_schema_change(&mut self, look: &Look, command: &Command) -> Result<()> {
        match &command.action {
            Action::Create { object, replace, .. } => {
                if !holds(look, &Condition::exists(object, Lookup::AsCreated))? {
                    let has_old_rows = self.restores(look.script.dialect, &command.sql, &object.name);
                    self.add(look, object, has_old_rows);
                } else if *replace && object.class == ObjectClass::View {
                    self.replaced_views.insert(object.name.name.clone());
                }
            }
            Action::Drop { objects, cascade, .. } => {
                for object in objects {
                    self.note_drop(look, object, *cascade)?;
                }
            }
            Action::Rename { from, to } => {
                let made = self.find(look, from)?;
                let is_new = made.is_some();
                let has_old_rows = made.is_some_and(|made| made.has_old_rows);
                let is_rebuilt = to.class == ObjectClass::Table && self.is_lost(to);
                if is_new || is_rebuilt {
                    self.add(look, to, is_rebuilt || has_old_rows);
                } else if to.class == ObjectClass::Table {
                    self.holders.insert(to.name.name.clone());
                }
                self.lose(from.clone());
            }
            _ => {}
        }
        Ok(())
    }

    fn note_drop(&mut self, look: &Look, object: &SchemaObject, cascade: bool) -> Result<()> {
        if !holds(look, &Condition::exists(object, Lookup::AsUsed))? {
            return Ok(());
        }
        if cascade || object.has_rows() {
            let sandbox = &look.sandbox;
            for dependent in look.in_sandbox(|| sandbox.db.engine().taken_along(sandbox, object, cascade))? {
                self.lose(dependent);
            }
        }
        self.has_cascaded |= cascade;
        self.lose(object.clone());
        Ok(())
    }

    fn add(&mut self, look: &Look, object: &SchemaObject, has_old_rows: bool) {
        if object.class == ObjectClass::Table && !self.is_lost(object) {
            self.holders.insert(object.name.name.clone());
        }
        let made =
            Made { object: object.clone(), search_path: look.sandbox.search_path.clone(), has_old_rows };
        self.made.entry(home(object).name.clone()).or_default().push(made);
    }

    fn lose(&mut self, object: SchemaObject) {
        if let Some(made) = self.made.get_mut(&home(&object).name) {
            made.retain(|made| !made.object.may_be(&object));
        }
        self.lost.push(object);
    }

    /// Call it after any other command, with the number of rows that it has changed.
    pub fn note_write(&mut self, dialect: Dialect, command: &Command, changes: u64) {
        let Some(table) = written_table(dialect, command) else {
            if matches!(command.action, Action::Opaque(_) | Action::OpaqueRows(_)) {
                let gist = Gist::of(dialect, &command.sql);
                self.has_written_unseen |= matches!(gist, Gist::Unknown | Gist::Truncates(_));
            }
            return;
        };
        if self.restores(dialect, &command.sql, &table) {
            for made in self.made.get_mut(&table.name).into_iter().flatten() {
                made.has_old_rows = true;
            }
        }
        if changes > 0 {
            self.written_tables.insert(table.name);
        }
    }

    /// Whether the statement may fill a table that has been removed with rows that were set aside.
    fn restores(&self, dialect: Dialect, sql: &str, table: &Relation) -> bool {
        let reads_a_holder = || {
            let names = words::names(dialect, sql).unwrap_or_default();
            let mut sources = names.iter().skip_while(|name| *name != "from");
            sources.any(|name| *name != table.name && self.holders.contains(name))
        };
        self.is_lost(&SchemaObject::named(ObjectClass::Table, table.clone())) && reads_a_holder()
    }
}

/// Judging a step that has had its run.
impl Renewal {
    /// It fails if the step's work may be gone, and a second run may do harm. `look` is under its settings.
    pub fn must_run_again(&self, look: &Look, step: usize) -> Result<bool> {
        let Some(command) = look.script.steps[step].derived() else { return Ok(false) };
        let is_concerned =
            self.concerns(look, command).map_err(|error| look.script.place_step(step, error))?;
        Ok(is_concerned && !is_in_effect(look, step)?)
    }

    fn concerns(&self, look: &Look, command: &Command) -> Result<bool> {
        match &command.action {
            Action::Rows(tree) => self.concerns_write(look, &*tree.get(look.script.dialect, &command.sql)?),
            Action::Copy(copy) => self.is_new_table(look, copy.table()),
            Action::Create { object, replace, .. } => {
                let is_overwritten = *replace
                    && (self.replaced_views.contains(&object.name.name)
                        || self.whole(look, Namespace::of(object.class), &object.name)?.is_some());
                Ok(is_overwritten || self.is_lost(object) || self.owner(look, object)?.is_some())
            }
            Action::Drop { objects, .. } => {
                for object in objects {
                    let made = self.find(look, object)?.or(self.owner(look, object)?);
                    if made.is_none_or(|made| made.has_old_rows) {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            Action::Rename { from, .. } => Ok(self.find(look, from)?.or(self.owner(look, from)?).is_some()),
            Action::Properties(settings) => {
                for setting in settings {
                    if self.concerns_setting(look, setting)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Action::Opaque(_) | Action::OpaqueRows(_) => self.concerns_unread(look, &command.sql),
            _ => Ok(false),
        }
    }

    fn concerns_write(&self, look: &Look, write: &Write) -> Result<bool> {
        let table = write.table.relation();
        if self.is_new_table(look, &table)? {
            return Ok(true);
        }
        let Change::Update { assignments, .. } = &write.change else { return Ok(false) };
        for name in assignments.iter().flat_map(|set| &set.columns) {
            if self.find(look, &SchemaObject::part(ObjectClass::Column, &name.folded, &table))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn concerns_setting(&self, look: &Look, setting: &Setting) -> Result<bool> {
        let (namespace, name) = match &setting.target {
            Target::Relation(name) | Target::Part { owner: name, .. } => (Namespace::Relations, name),
            Target::Type(name) => (Namespace::Types, name),
            Target::Routine(signature) => (Namespace::Routines, &signature.name),
            _ => return Ok(false),
        };
        let converts = matches!(setting.property, Property::Type(_));
        let is_target = |made: &Made| match &setting.target {
            _ if !is_part(&made.object) => !(converts && made.has_old_rows),
            Target::Part { name, .. } => made.object.name.name == *name,
            _ => false,
        };
        Ok(self.at(look, namespace, name)?.into_iter().any(is_target))
    }

    fn concerns_unread(&self, look: &Look, sql: &str) -> Result<bool> {
        let names = words::names(look.script.dialect, sql).unwrap_or_default();
        let has = |word: &str| names.iter().any(|name| name == word);
        let is_named = |made: &&Made| !is_part(&made.object) || has(&made.object.name.name);
        let names_what_is_made =
            || names.iter().filter_map(|name| self.made.get(name)).any(|made| !made.is_empty());
        match Gist::of(look.script.dialect, sql) {
            Gist::Alters(namespace, name) => {
                let Some(made) = self.at(look, namespace, &name)?.into_iter().find(is_named) else {
                    let sets_options = has("set") || has("reset");
                    return Ok(sets_options && self.replaced_views.contains(&name.name));
                };
                // It would convert old values a second time.
                if has("using") && (made.has_old_rows || is_part(&made.object)) {
                    return Err(may_be_gone(&made.object.name.name));
                }
                Ok(true)
            }
            Gist::Creates(table) => {
                let is_on_new = match &table {
                    Some(table) => self.at(look, Namespace::Relations, table)?.iter().any(is_named),
                    None => false,
                };
                let may_have_gone_along = |lost: &SchemaObject| !is_part(lost) && has(&lost.name.name);
                Ok(is_on_new || (self.has_cascaded && self.lost.iter().any(may_have_gone_along)))
            }
            Gist::Writes(table) => self.is_new_table(look, &table),
            Gist::Truncates(tables) => {
                for table in &tables {
                    if !self.is_new_table(look, table)? {
                        return Ok(false);
                    }
                }
                Ok(!has("cascade"))
            }
            Gist::Refreshes => Ok(self.has_written() || names_what_is_made()),
            Gist::SetsSequence => {
                let is_its_sequence = |made: &Made| {
                    made.object.class == ObjectClass::Sequence && has_word(sql, &made.object.name.name)
                };
                Ok((self.has_written_unseen && has("from"))
                    || names.iter().any(|name| self.written_tables.contains(name))
                    || self.made.values().flatten().any(is_its_sequence))
            }
            Gist::Harmless => Ok(names_what_is_made()),
            Gist::Unknown => self.refuse_mention(sql).map(|()| false),
        }
    }

    fn refuse_mention(&self, sql: &str) -> Result<()> {
        // A column's name is too common a word to tell anything.
        let is_telling =
            |lost: &&SchemaObject| !matches!(lost.class, ObjectClass::Column | ObjectClass::NotNull { .. });
        let lost = self.lost.iter().filter(is_telling).map(|lost| &lost.name.name);
        let may_alter = has_word(sql, "alter");
        let replaced = self.replaced_views.iter().filter(|_| may_alter);
        match lost.chain(replaced).find(|name| has_word(sql, name)) {
            Some(name) => Err(may_be_gone(name)),
            None => Ok(()),
        }
    }

    fn is_lost(&self, object: &SchemaObject) -> bool {
        self.lost.iter().any(|lost| lost.may_be(object))
    }

    /// Whether it has only the rows that this run has put in. A write to a new view reaches old ones.
    fn is_new_table(&self, look: &Look, name: &Relation) -> Result<bool> {
        let made = self.whole(look, Namespace::Relations, name)?;
        Ok(made.is_some_and(|made| made.object.class == ObjectClass::Table && !made.has_old_rows))
    }

    fn find(&self, look: &Look, object: &SchemaObject) -> Result<Option<&Made>> {
        let made = self.at(look, Namespace::of(object.class), home(object))?;
        Ok(made.into_iter().find(|made| made.object.may_be(object)))
    }

    /// The table or the type that the object belongs to, if this run has made that.
    fn owner(&self, look: &Look, object: &SchemaObject) -> Result<Option<&Made>> {
        match &object.owner {
            Some(owner) => self.whole(look, Namespace::of(object.class), owner),
            None => Ok(None),
        }
    }

    fn whole(&self, look: &Look, namespace: Namespace, name: &Relation) -> Result<Option<&Made>> {
        Ok(self.at(look, namespace, name)?.into_iter().find(|made| !is_part(&made.object)))
    }

    /// What this run has made of the object that a statement means by this name: the whole, or parts.
    fn at(&self, look: &Look, namespace: Namespace, name: &Relation) -> Result<Vec<&Made>> {
        let mut found = Vec::new();
        for made in self.made.get(&name.name).into_iter().flatten() {
            if Namespace::of(made.object.class) == namespace && made.is_at(look, name)? {
                found.push(made);
            }
        }
        Ok(found)
    }
}

impl Made {
    fn is_at(&self, look: &Look, name: &Relation) -> Result<bool> {
        let sandbox = &look.sandbox;
        let own = home(&self.object);
        if !may_be_same(own, name) {
            return Ok(false);
        }
        if Namespace::of(self.object.class) != Namespace::Relations {
            return Ok(true);
        }
        if own.schema.is_none() && self.search_path != sandbox.search_path {
            return Err(may_be_gone(&own.name));
        }
        if own == name {
            return Ok(true);
        }
        let class = if is_part(&self.object) { ObjectClass::Table } else { self.object.class };
        let [own, other] = [own, name].map(|name| SchemaObject::named(class, name.clone()));
        let engine = sandbox.db.engine();
        look.in_sandbox(|| engine.is_one_object(sandbox, (&own, Lookup::AsUsed), (&other, Lookup::AsUsed)))
    }
}

fn may_be_gone(name: &str) -> Error {
    let message = format!(
        "it has had its one run, and its work may be gone with {name}, which this run drops or makes anew"
    );
    Error::new(Kind::NeedsProbe, message).hint(
        "Nothing was changed. Say when it is needed, in a line \"-- canary:probe SELECT ...\" above it.",
    )
}
