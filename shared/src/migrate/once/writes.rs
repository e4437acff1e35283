//! Which tables a script writes, and where it last does, so that no step has to read all the later ones.

use std::collections::HashMap;

use crate::base::Result;
use crate::engine::migrations::may_be_same;
use crate::migrate::action::Action;
use crate::migrate::script::Script;
use crate::sql::Relation;
use crate::sql::ast::Change;

#[derive(Default)]
pub struct Writes {
    /// By the table's name, with an entry for each way in which the script qualifies it.
    tables: HashMap<String, Vec<WrittenTable>>,
    /// The last step that is a COPY, or that may write any table.
    last_unread: Option<usize>,
}

struct WrittenTable {
    name: Relation,
    last_insert: Option<usize>,
    /// The last UPDATE or DELETE.
    last_change: Option<usize>,
}

impl Writes {
    /// They are gathered when they are first asked for, since that parses each write.
    pub fn of(script: &Script) -> Result<&Self> {
        if let Some(writes) = script.writes.get() {
            return Ok(writes);
        }
        let mut writes = Self::default();
        for (step, own) in script.steps.iter().enumerate() {
            for command in &own.commands {
                match &command.action {
                    Action::Rows(tree) => {
                        let write = tree.get(script.dialect, &command.sql)?;
                        writes.add(step, write.table.relation(), &write.change);
                    }
                    Action::OpaqueRows(_) | Action::Opaque(_) | Action::Copy(_) => {
                        writes.last_unread = Some(step);
                    }
                    _ => {}
                }
            }
        }
        Ok(script.writes.get_or_init(|| writes))
    }

    fn add(&mut self, step: usize, name: Relation, change: &Change) {
        let tables = self.tables.entry(name.name.clone()).or_default();
        let place = tables.iter().position(|table| table.name == name).unwrap_or(tables.len());
        if place == tables.len() {
            tables.push(WrittenTable { name, last_insert: None, last_change: None });
        }
        match change {
            Change::Insert(_) => tables[place].last_insert = Some(step),
            _ => tables[place].last_change = Some(step),
        }
    }

    fn any(&self, name: &Relation, is_it: impl Fn(&WrittenTable) -> bool) -> bool {
        let mut tables = self.tables.get(&name.name).into_iter().flatten();
        tables.any(|table| may_be_same(&table.name, name) && is_it(table))
    }

    pub fn inserts_after(&self, step: usize, table: &Relation) -> bool {
        self.any(table, |table| table.last_insert > Some(step))
    }

    pub fn changes_after(&self, step: usize, table: &Relation) -> bool {
        self.any(table, |table| table.last_change > Some(step))
    }

    pub fn has_unread_after(&self, step: usize) -> bool {
        self.last_unread > Some(step)
    }
}
