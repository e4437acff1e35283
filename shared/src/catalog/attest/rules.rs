//! What a table declares besides its shape. Each annotation is checked against the live database, or
//! is reported as declared only.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::Invariants;
use super::compare::TablePair;
use super::report::{Discrepancies, Problem};
use crate::base::Result;
use crate::catalog::fields::{Annotation, Artifact};
use crate::catalog::long_names;
use crate::catalog::model::{CatalogTable, Item, Schema};

struct Rules<'a> {
    /// The declaration of each table, by its live name.
    declared: BTreeMap<&'a str, &'a CatalogTable>,
    /// The names of the live tables and views, in lower case.
    live_names: BTreeSet<String>,
    /// The tables whose rows get deleted.
    deleted: BTreeSet<&'a str>,
    /// Each table and annotation that a rule has confirmed or refuted.
    verified: BTreeSet<(&'a str, Annotation)>,
    found: &'a mut Discrepancies,
}

pub fn check(
    tables: &[TablePair],
    live: &Schema,
    invariants: Invariants,
    found: &mut Discrepancies,
) -> Result<()> {
    let mut rules = Rules {
        declared: tables.iter().map(|table| (table.live.name(), table.declared)).collect(),
        live_names: relation_names(live),
        deleted: deleted_tables(tables),
        verified: BTreeSet::new(),
        found,
    };
    for &table in tables {
        if let Some(why) = &table.live.unparsed {
            rules.found.table_differs(
                table.live.name(),
                Problem::Rule,
                "unparsed",
                Json::Null,
                why.as_str().into(),
            );
        }
        rules.aliases(table);
        rules.invariants(table, invariants)?;
        rules.retention(table);
        rules.ordinal(table);
    }
    // A later table can verify an earlier one's ordinal, so this comes after all of them.
    for &table in tables {
        rules.stored_annotations(table);
    }
    Ok(())
}

impl<'a> Rules<'a> {
    fn broken(&mut self, table: TablePair, rule: Annotation, declared: &Json, why: String) {
        self.found.table_differs(table.live.name(), Problem::Rule, rule.name(), declared.clone(), why.into());
    }

    /// No former or temporary name of the table is in use.
    fn aliases(&mut self, table: TablePair<'a>) {
        for alias in listed(table.declared, Annotation::Aliases) {
            let name = alias.to_ascii_lowercase();
            if self.live_names.contains(&name) || self.is_live_when_cut(&name) {
                self.broken(table, Annotation::Aliases, &alias.into(), format!("{alias} is live"));
            }
        }
        self.verified.insert((table.live.name(), Annotation::Aliases));
    }

    /// What Postgres keeps of a long name may well be that of a declared table, which is then no alias.
    fn is_live_when_cut(&self, name: &str) -> bool {
        let cut = long_names::cut_key(name);
        self.live_names.contains(&cut) && !self.declared.keys().any(|table| table.eq_ignore_ascii_case(&cut))
    }

    /// Each check that the table names exists and passes.
    fn invariants(&mut self, table: TablePair<'a>, invariants: Invariants) -> Result<()> {
        let Some(evaluate) = invariants else { return Ok(()) };
        for id in listed(table.declared, Annotation::Invariants) {
            if let Some(why) = evaluate(id)? {
                self.broken(table, Annotation::Invariants, &id.into(), why);
            }
        }
        self.verified.insert((table.live.name(), Annotation::Invariants));
        Ok(())
    }

    /// No deletion cascades to a table that is retained.
    fn retention(&mut self, table: TablePair<'a>) {
        if !is_retained(table.declared) {
            return;
        }
        let mut is_known = true;
        for key in keys_to_other_tables(table.live).filter(|key| cascades(key)) {
            let parent = key.text("references");
            if self.deleted.contains(parent) {
                let why = format!("deleting from {parent} cascades to it");
                self.broken(
                    table,
                    Annotation::Retention,
                    table.declared.annotation(Annotation::Retention),
                    why,
                );
            } else if !self.declared.get(parent).is_some_and(|parent| is_retained(parent)) {
                is_known = false;
            }
        }
        if is_known {
            self.verified.insert((table.live.name(), Annotation::Retention));
        }
    }

    /// A child comes before each of its parents.
    fn ordinal(&mut self, table: TablePair<'a>) {
        let ordinal_of = |table: &CatalogTable| table.annotation(Annotation::Ordinal).as_i64();
        let Some(own) = ordinal_of(table.declared) else { return };
        for key in keys_to_other_tables(table.live) {
            let parent = key.text("references");
            let Some(parents) = self.declared.get(parent).copied().and_then(ordinal_of) else { continue };
            self.verified.insert((table.live.name(), Annotation::Ordinal));
            self.verified.insert((parent, Annotation::Ordinal));
            if own >= parents {
                let why = format!("it must come before its parent {parent}, at {parents}");
                self.broken(table, Annotation::Ordinal, &own.into(), why);
            }
        }
    }

    /// Each annotation equals the one that is stored with the live table, if there is one.
    fn stored_annotations(&mut self, table: TablePair<'a>) {
        let name = table.live.name();
        for annotation in Annotation::ALL {
            let field = annotation.name();
            let declared = table.declared.annotation(annotation);
            let stored = table.live.annotation(annotation);
            if declared == stored {
                continue;
            }
            if !stored.is_null() {
                self.found.table_differs(name, Problem::Changed, field, declared.clone(), stored.clone());
            } else if !self.verified.contains(&(name, annotation)) {
                self.found.declare_only(name, field, declared);
            }
        }
    }
}

fn listed(table: &CatalogTable, annotation: Annotation) -> impl Iterator<Item = &str> {
    table.annotation(annotation).as_array().into_iter().flatten().filter_map(Json::as_str)
}

fn is_retained(table: &CatalogTable) -> bool {
    *table.annotation(Annotation::Retention) == "retain"
}

fn cascades(foreign_key: &Item) -> bool {
    foreign_key.text("on_delete") == "cascade"
}

fn keys_to_other_tables(table: &CatalogTable) -> impl Iterator<Item = &Item> {
    table.each(Artifact::ForeignKey).filter(|key| key.text("references") != table.name())
}

fn relation_names(schema: &Schema) -> BTreeSet<String> {
    let tables = schema.tables.iter().map(|table| &table.item);
    let views = schema.others.iter().filter(|item| item.artifact == Artifact::View);
    tables.chain(views).map(|item| item.text("name").to_ascii_lowercase()).collect()
}

/// The tables that are declared to have their rows deleted, and those that this cascades to.
fn deleted_tables<'a>(tables: &[TablePair<'a>]) -> BTreeSet<&'a str> {
    let mut deleted = BTreeSet::new();
    loop {
        let known_before = deleted.len();
        for table in tables.iter().filter(|table| !is_retained(table.declared)) {
            let follows = |key: &Item| cascades(key) && deleted.contains(key.text("references"));
            if !table.declared.annotation(Annotation::Retention).is_null()
                || table.live.each(Artifact::ForeignKey).any(follows)
            {
                deleted.insert(table.live.name());
            }
        }
        if deleted.len() == known_before {
            return deleted;
        }
    }
}
