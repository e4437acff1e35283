//! A write that is done because the script has removed its source.
//!
//! A backfill can't be probed once its source is gone. It counts as done only if the script itself
//! removes all that it misses, and if nothing else that it reads is still waiting to be removed:
//! skipping it would lose those rows. [`super::survivors`] guards the sources that stay.

use std::collections::BTreeMap;

use super::copied;
use super::derive::Deriver;
use super::order::Removal;
use super::survivors::Survivor;
use crate::base::{Dialect, Error, Kind, Result, Subject};
use crate::engine;
use crate::engine::migrations::{Condition, Lookup, ObjectClass, SchemaObject, may_be_same};
use crate::sql::ast::{Change, ExprKind, Name, QueryBody, Quoting, Span, Write};
use crate::sql::resolve::{self, ColumnUse, Origin, Reads, Role};
use crate::sql::{Relation, grammar};

/// The columns of each relation that a write names and that exists.
type Columns = BTreeMap<Relation, Vec<String>>;

/// A write, and what the later steps take from it.
pub struct Backfill<'a> {
    dialect: Dialect,
    sql: &'a str,
    write: &'a Write,
    /// What later steps remove of the relations that it names, and of their columns.
    removals: Vec<&'a Removal>,
    columns: Columns,
    /// Its names as they resolve today.
    today: Reads,
    /// Its names as they would resolve with the removed columns put back.
    restored: Reads,
    /// What it names, and the database lacks.
    missing: Vec<Used>,
    /// The first step that removes any of that. The script has come at least that far.
    pub removed_by: Option<usize>,
}

/// A relation or a column that a write names.
struct Used {
    object: SchemaObject,
    is_present: bool,
}

impl<'a> Backfill<'a> {
    /// `None` if no later step removes anything of the relations that the write names.
    pub fn of(deriver: &Deriver<'a>, sql: &'a str, write: &'a Write) -> Result<Option<Self>> {
        let sandbox = &deriver.look.sandbox;
        let db = sandbox.db;
        // Most scripts remove nothing, and then the write needn't be resolved.
        if deriver.look.script.order.removals.is_empty() {
            return Ok(None);
        }
        let named = resolve::write(db.dialect(), write, resolve::UNKNOWN_SCHEMA).relations;
        let relations: Vec<_> = named.iter().map(|used| &used.relation).collect();
        let removals = deriver.neighbours().later_removals(&relations);
        if removals.is_empty() {
            return Ok(None);
        }
        let mut columns = Columns::new();
        for used in &named {
            if !columns.contains_key(&used.relation)
                && let Some(names) = db.engine().columns_as_used(sandbox, &used.relation)?
            {
                columns.insert(used.relation.clone(), names);
            }
        }
        Ok(Some(Self::new(db.dialect(), sql, write, removals, columns)))
    }

    fn new(
        dialect: Dialect,
        sql: &'a str,
        write: &'a Write,
        removals: Vec<&'a Removal>,
        columns: Columns,
    ) -> Self {
        let restored_columns = |relation: &Relation| {
            let mut names = columns.get(relation)?.clone();
            for Removal { object, .. } in &removals {
                let is_its_column = object.owner.as_ref().is_some_and(|owner| may_be_same(owner, relation));
                if is_its_column && !names.contains(&object.name.name) {
                    names.push(object.name.name.clone());
                }
            }
            Some(names)
        };
        let today = resolve::write(dialect, write, &|relation| columns.get(relation).cloned());
        let restored = resolve::write(dialect, write, &restored_columns);
        let mut backfill = Self {
            dialect,
            sql,
            write,
            removals,
            columns,
            today,
            restored,
            missing: Vec::new(),
            removed_by: None,
        };
        backfill.missing = backfill.written();
        backfill.missing.extend(backfill.read());
        backfill.missing.retain(|used| !used.is_present);
        backfill.removed_by =
            backfill.removals.iter().find(|removal| backfill.misses(removal)).map(|removal| removal.step);
        backfill
    }

    /// Fails if a name has lost its column. The engine might not: SQLite takes a name in double quotes
    /// for a string then, and either engine would take a column of that name from an outer query.
    pub fn refuse_lost_column(&self) -> Result<()> {
        let is_removed = |name: &str| self.removals.iter().any(|removal| removal.object.name.name == name);
        let may_be_lost = self.may_have_lost_any_column();
        for today in &self.today.columns {
            let is_lost_with_table =
                may_be_lost && today.origin == Origin::Missing && self.is_a_string(today);
            if is_lost_with_table || (is_removed(&today.name) && self.has_lost_its_column(today)) {
                return Err(Error::new(Kind::MissingColumn, format!("no such column: {}", today.name))
                    .about(Subject::Column(today.name.clone())));
            }
        }
        Ok(())
    }

    /// A rebuild drops columns without naming them. And a statement that puts its table in double quotes
    /// means names by them, which matters once a table that it names is dropped.
    fn may_have_lost_any_column(&self) -> bool {
        let quotes_names = self.write.table.name.quoting == Quoting::Double;
        self.removals.iter().any(|removal| {
            removal.object.class == ObjectClass::Table
                && (removal.is_made_again || (quotes_names && !removal.is_rename))
        })
    }

    fn has_lost_its_column(&self, today: &ColumnUse) -> bool {
        let is_same_use = |column: &&ColumnUse| column.span == today.span && column.name == today.name;
        self.restored.columns.iter().filter(is_same_use).any(|restored| match restored.origin {
            Origin::Relation(index) => {
                !self.has_column(&self.restored.relations[index].relation, &today.name)
            }
            Origin::Missing => false,
            _ => today.origin == Origin::Missing,
        })
    }

    /// Whether it is done. Ask only once its probe has failed for a missing table or column.
    pub fn is_done(&self, deriver: &Deriver) -> Result<bool> {
        if !self.script_explains_failure() {
            return Ok(false);
        }
        for object in self.must_be_gone() {
            if is_still_there(deriver, object)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether something that it names is missing, and the script removes all that is.
    fn script_explains_failure(&self) -> bool {
        let is_explained = |used: &Used| {
            self.removals.iter().any(|removal| removal.is_of(&used.object) && !removal.leaves_no_gap)
        };
        let all_are_removed = self.missing.iter().all(is_explained);
        !self.missing.is_empty() && all_are_removed && !self.has_unknown_column()
    }

    fn misses(&self, removal: &Removal) -> bool {
        self.missing.iter().any(|used| removal.is_of(&used.object))
    }

    /// Whether the script has replaced this table by now, so that it is no longer the one that was read.
    fn is_rebuilt(&self, table: &Relation) -> bool {
        self.removals.iter().take_while(|removal| Some(removal.step) <= self.removed_by).any(|removal| {
            removal.is_made_again && removal.object.has_rows() && may_be_same(&removal.object.name, table)
        })
    }

    /// What the script must have removed already, for the write to count as done.
    fn must_be_gone(&self) -> Vec<&SchemaObject> {
        let written = self.written();
        let read = self.read();
        let mut objects = Vec::new();
        for removal in &self.removals {
            let table = removal.object.relation();
            let is_read = read.iter().any(|used| removal.is_of(&used.object));
            let is_written = written.iter().any(|used| removal.is_of(&used.object));
            // What it writes is no source, and keeps its rows under a new name.
            let stays = removal.is_made_again || (removal.is_rename && is_written) || self.is_rebuilt(table);
            if self.misses(removal) || (is_read && !stays) {
                objects.push(&removal.object);
            }
        }
        objects
    }

    /// The relations that it names, that exist, and that hold something which it would have read.
    pub fn survivors(&self) -> Vec<Survivor> {
        let is_dropped_table = |removal: &&Removal| removal.object.has_rows() && !removal.is_rename;
        let misses_a_table =
            self.removals.iter().any(|removal| is_dropped_table(removal) && self.misses(removal));
        let relations = self.restored.relations.iter();
        let lost: Vec<_> = relations
            .filter(|used| !self.columns.contains_key(&used.relation))
            .map(|used| used.span)
            .collect();
        let mut survivors = Vec::new();
        for (index, used) in self.restored.relations.iter().enumerate() {
            if !self.columns.contains_key(&used.relation)
                || self.only_avoids_duplicates(&used.relation, used.span)
            {
                continue;
            }
            let is_changed_in_place = used.role == Role::Written;
            let mut columns = self.columns_read(index);
            if is_changed_in_place {
                let set = self.columns_set();
                columns.retain(|name| {
                    self.has_column(&used.relation, name) && !set.iter().any(|own| own.folded == *name)
                });
                let is_update = matches!(self.write.change, Change::Update { .. });
                if !is_update || (columns.is_empty() && !used.reads_whole_rows) {
                    continue;
                }
            }
            let columns = if used.reads_whole_rows { None } else { Some(columns) };
            let is_rebuilt = self.is_rebuilt(&used.relation);
            survivors.push(Survivor {
                relation: used.relation.clone(),
                columns,
                is_changed_in_place,
                is_rebuilt,
                is_copied: misses_a_table && !is_rebuilt && copied::is_copied(self.write, used.span, &lost),
            });
        }
        survivors
    }

    /// Whether this is an INSERT's own table in the WHERE of its query, as in `WHERE NOT EXISTS (…)`.
    fn only_avoids_duplicates(&self, relation: &Relation, place: Span) -> bool {
        if let Change::Insert(insert) = &self.write.change
            && let Some(query) = &insert.source
            && let QueryBody::Select(select) = &query.body
            && let Some(filter) = &select.filter
        {
            let is_in_filter = filter.span.contains(place);
            return is_in_filter && *relation == self.write.table.relation();
        }
        false
    }

    /// The columns that it may read of the relation at this index.
    fn columns_read(&self, relation: usize) -> Vec<String> {
        let is_its = |column: &&ColumnUse| match &column.origin {
            Origin::Relation(index) => *index == relation,
            Origin::Undecided(indexes) => indexes.contains(&relation),
            Origin::Excluded | Origin::Derived | Origin::Missing => false,
        };
        self.restored.columns.iter().filter(is_its).map(|column| column.name.clone()).collect()
    }

    /// Its target, and those of the columns that it sets which a later step removes.
    fn written(&self) -> Vec<Used> {
        let table = self.write.table.relation();
        let mut written = vec![self.relation(&table)];
        written
            .extend(self.columns_set().iter().filter_map(|name| self.removed_column(&table, &name.folded)));
        written
    }

    fn columns_set(&self) -> Vec<&Name> {
        let mut names: Vec<&Name> = Vec::new();
        if let Change::Insert(insert) = &self.write.change {
            names.extend(&insert.columns);
        }
        names.extend(self.write.assignments().into_iter().flat_map(|set| &set.columns));
        names
    }

    /// The relations that it reads, and those of the columns that it reads which a later step removes.
    fn read(&self) -> Vec<Used> {
        let relations = &self.restored.relations;
        let sources = relations.iter().filter(|used| used.role != Role::Written);
        let mut read: Vec<_> = sources.map(|used| self.relation(&used.relation)).collect();
        let table = self.write.table.relation();
        for column in &self.restored.columns {
            let owners = match &column.origin {
                Origin::Relation(index) => vec![&relations[*index].relation],
                Origin::Undecided(indexes) => {
                    indexes.iter().map(|index| &relations[*index].relation).collect()
                }
                Origin::Excluded => vec![&table],
                Origin::Derived | Origin::Missing => Vec::new(),
            };
            read.extend(owners.into_iter().filter_map(|owner| self.removed_column(owner, &column.name)));
        }
        read
    }

    fn relation(&self, relation: &Relation) -> Used {
        let object = SchemaObject::named(ObjectClass::Table, relation.clone());
        Used { object, is_present: self.columns.contains_key(relation) }
    }

    /// The column, if its table exists and a later step removes the column.
    fn removed_column(&self, table: &Relation, name: &str) -> Option<Used> {
        let object = SchemaObject::part(ObjectClass::Column, name, table);
        if self.columns.contains_key(table) && self.is_removed(&object) {
            Some(Used { object, is_present: self.has_column(table, name) })
        } else {
            None
        }
    }

    fn is_removed(&self, object: &SchemaObject) -> bool {
        self.removals.iter().any(|removal| removal.is_of(object))
    }

    fn has_column(&self, table: &Relation, name: &str) -> bool {
        self.columns.get(table).is_none_or(|names| names.iter().any(|own| own == name))
    }

    /// Whether it reads a column that the script doesn't account for, such as a misspelt one.
    /// A table that the script rebuilds can have lost any.
    fn has_unknown_column(&self) -> bool {
        let is_rebuilt =
            self.removals.iter().any(|removal| removal.object.has_rows() && removal.is_made_again);
        let is_unknown = |column: &ColumnUse| column.origin == Origin::Missing && !self.is_a_string(column);
        !is_rebuilt && self.restored.columns.iter().any(is_unknown)
    }

    fn is_a_string(&self, column: &ColumnUse) -> bool {
        let Ok(expr) = grammar::expression(self.dialect, column.span.text(self.sql)) else { return false };
        let ExprKind::Column(path) = &expr.kind else { return false };
        let is_quoted_name = path.qualifiers.is_empty() && path.name.quoting == Quoting::Double;
        is_quoted_name && engine::of(self.dialect).takes_quoted_name_for_string()
    }
}

fn is_still_there(deriver: &Deriver, object: &SchemaObject) -> Result<bool> {
    let mut remains = Condition::exists(object, Lookup::AsUsed);
    // A view may have taken the table's name since.
    if object.class == ObjectClass::Table {
        remains = remains.and(Condition::IsView(object.clone()).negated());
    }
    deriver.holds(&remains)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::migrate::action::Action;
    use crate::migrate::reader;

    /// Looks at the script's first statement, where `t(id, a, b)` and `s(id, a)` exist.
    fn with_backfill<T>(text: &str, look: impl FnOnce(&Backfill) -> T) -> T {
        let script = reader::read(Dialect::Sqlite, text, None, &[]).unwrap();
        let command = &script.steps[0].commands[0];
        let Action::Rows(tree) = &command.action else { panic!("no write: {text}") };
        let write = &*tree.get(Dialect::Sqlite, &command.sql).unwrap();
        let table = |name, columns: &str| {
            (Relation::unqualified(name), columns.split(' ').map(String::from).collect())
        };
        let columns = Columns::from([table("t", "id a b"), table("s", "id a")]);
        let removals = script.order.removals.iter().collect();
        look(&Backfill::new(Dialect::Sqlite, &command.sql, write, removals, columns))
    }

    fn must_be_gone(text: &str) -> Option<String> {
        with_backfill(text, |backfill| {
            if !backfill.script_explains_failure() {
                return None;
            }
            let mut names: Vec<_> =
                backfill.must_be_gone().iter().map(|object| object.name.name.clone()).collect();
            names.sort();
            Some(names.join(" "))
        })
    }

    #[test]
    fn every_source_that_the_script_removes_must_be_gone() {
        let copy = "INSERT INTO t (id) SELECT id FROM s UNION SELECT id FROM old; DROP TABLE old";
        assert_eq!(must_be_gone(copy).unwrap(), "old");
        assert_eq!(must_be_gone(&format!("{copy}; DROP TABLE s")).unwrap(), "old s");
        let fill = "UPDATE t SET a = b || old WHERE a IS NULL; ALTER TABLE t DROP old";
        assert_eq!(must_be_gone(&format!("{fill}; ALTER TABLE t DROP b")).unwrap(), "b old");
    }

    #[test]
    fn what_it_writes_may_be_renamed_and_what_it_reads_rebuilt() {
        let fill = "UPDATE t SET a = (SELECT old FROM s) WHERE a IS NULL; ALTER TABLE t DROP old";
        for later in
            ["ALTER TABLE t RENAME a TO c", "ALTER TABLE t RENAME TO u", "DROP TABLE s; CREATE TABLE s (a)"]
        {
            assert_eq!(must_be_gone(&format!("{fill}; {later}")).unwrap(), "old", "{later}");
        }
    }

    #[test]
    fn what_the_script_does_not_remove_is_not_gone() {
        for text in [
            "INSERT INTO t (id) SELECT id FROM old, typo; DROP TABLE old",
            "UPDATE t SET a = old + typo; ALTER TABLE t DROP old",
            "UPDATE t SET a = s.old FROM s; ALTER TABLE t DROP old",
        ] {
            assert_eq!(must_be_gone(text), None, "{text}");
        }
    }

    #[test]
    fn a_name_that_has_lost_its_column_is_not_taken_for_something_else() {
        let is_refused = |text| with_backfill(text, |backfill| backfill.refuse_lost_column().is_err());
        assert!(is_refused(r#"UPDATE t SET a = "old"; ALTER TABLE t DROP old"#));
        assert!(is_refused(r#"UPDATE t SET a = "old" FROM (SELECT * FROM s); ALTER TABLE s DROP old"#));
        assert!(is_refused("UPDATE t SET a = (SELECT b FROM s); ALTER TABLE s DROP b"));
        assert!(!is_refused(r#"UPDATE t SET a = "old"; ALTER TABLE s DROP old"#));
        assert!(!is_refused("UPDATE t SET a = b WHERE EXISTS (SELECT * FROM s); ALTER TABLE s DROP b"));
    }
}
