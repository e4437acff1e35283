//! The differences between a declared schema and a live one.

use serde_json::Value as Json;

use super::pairing::{self, Paired};
use super::report::{Difference, Discrepancies, Problem};
use super::respell::Respeller;
use crate::base::Dialect;
use crate::catalog::ddl;
use crate::catalog::fields::Artifact;
use crate::catalog::model::{CANONICAL_FORM, CatalogTable, Item, Schema};
use crate::engine::{self, schema::Numbering};
use crate::model::catalog_options::CatalogOptions;

pub struct Comparison<'a> {
    pub dialect: Dialect,
    pub options: &'a CatalogOptions,
    pub found: &'a mut Discrepancies,
}

/// A table that is both declared and live.
#[derive(Clone, Copy)]
pub struct TablePair<'a> {
    pub declared: &'a CatalogTable,
    pub live: &'a CatalogTable,
}

/// What decides whether a field that differs in a part of one table is a difference.
struct Allowances<'a> {
    dialect: Dialect,
    /// The table was exported from this engine, so nothing about it is lost in translation.
    is_from_this_engine: bool,
    primary_key: Vec<&'a str>,
    moved_columns: Vec<&'a str>,
}

impl Comparison<'_> {
    /// Returns the tables that are on both sides.
    pub fn schemas<'s>(&mut self, declared: &'s Schema, live: &'s Schema) -> Vec<TablePair<'s>> {
        let mut on_both_sides = Vec::new();
        for paired in pairing::by_key(&declared.tables, &live.tables, |table| table.name().into()) {
            match paired {
                Paired::Left(declared) => self.missing("", &declared.item),
                Paired::Right(live) => self.unexpected("", &live.item),
                Paired::Both(declared, live) => {
                    self.table(declared, live);
                    on_both_sides.push(TablePair { declared, live });
                }
            }
        }
        self.others(&declared.others, &live.others);
        on_both_sides
    }

    /// Views, triggers and types.
    fn others(&mut self, declared: &[Item], live: &[Item]) {
        let key = |item: &Item| format!("{} {}", item.artifact.name(), item.key(""));
        for paired in pairing::by_key(declared, live, key) {
            let is_from_this_engine = match paired {
                Paired::Left(declared) | Paired::Both(declared, _) => {
                    declared.fields.contains_key("definition") || declared.artifact == Artifact::Type
                }
                Paired::Right(_) => false,
            };
            let respeller = Respeller::new(self.dialect, self.options, is_from_this_engine, None);
            match paired {
                Paired::Left(declared) => self.missing("", &respeller.declared(declared)),
                Paired::Right(live) => self.unexpected("", &respeller.live(live)),
                Paired::Both(declared, live) => {
                    self.fields("", &respeller.declared(declared), &respeller.live(live), &|_| false);
                }
            }
        }
    }

    fn table(&mut self, declared: &CatalogTable, live: &CatalogTable) {
        let differences_before = self.found.differences.len();
        let is_from_this_engine = declared.declared_hash.is_some();
        let respeller = Respeller::new(self.dialect, self.options, is_from_this_engine, Some(live));
        let live_item = respeller.live(&live.item);
        self.fields("", &respeller.declared(&declared.item), &live_item, &|_| false);

        for artifact in Artifact::NESTED {
            let live_parts: Vec<_> = live.each(artifact).map(|part| respeller.live(part)).collect();
            let declared_parts: Vec<_> =
                declared.each(artifact).map(|part| respeller.declared_beside(part, &live_parts)).collect();
            let pairs = pairing::parts(artifact, &declared_parts, &live_parts);
            let allowances = Allowances {
                dialect: self.dialect,
                is_from_this_engine,
                primary_key: live_item.list("primary_key"),
                moved_columns: moved_columns(&pairs),
            };
            self.parts(live.name(), &pairs, &allowances);
        }

        let Some(hash) = &declared.declared_hash else { return };
        if hash.version != CANONICAL_FORM {
            self.found.declare_only(live.name(), "ddl_sha256", &hash.sha256);
            return;
        }
        // The hash would only repeat any other difference, and could never be accepted along with it.
        if self.found.differences.len() == differences_before {
            let observed = Json::from(ddl::sha256(&ddl::render(live)));
            if hash.sha256 != observed {
                self.found.table_differs(
                    live.name(),
                    Problem::Changed,
                    "ddl_sha256",
                    hash.sha256.clone(),
                    observed,
                );
            }
        }
    }

    fn parts(&mut self, table: &str, pairs: &[Paired<Item>], allowances: &Allowances) {
        for paired in pairs {
            match *paired {
                Paired::Left(declared) => self.missing(table, declared),
                Paired::Right(live) => self.unexpected(table, live),
                Paired::Both(declared, live) => {
                    self.fields(table, declared, live, &|field| allowances.excuse(field, declared, live));
                }
            }
        }
    }

    fn missing(&mut self, table: &str, declared: &Item) {
        self.found.differences.push(Difference {
            artifact: declared.artifact.name().into(),
            key: declared.key(table),
            problem: Problem::Missing,
            field: None,
            declared: declared.fields.clone().into(),
            observed: Json::Null,
        });
    }

    fn unexpected(&mut self, table: &str, live: &Item) {
        self.found.differences.push(Difference {
            artifact: live.artifact.name().into(),
            key: live.key(table),
            problem: Problem::Unexpected,
            field: None,
            declared: Json::Null,
            observed: live.fields.clone().into(),
        });
    }

    /// Compares each field that is declared.
    fn fields(&mut self, table: &str, declared: &Item, live: &Item, is_excused: &dyn Fn(&str) -> bool) {
        for field in declared.artifact.fields() {
            let Some(value) = declared.fields.get(field.name) else { continue };
            let observed = live.get(field.name);
            if value == observed || is_excused(field.name) {
                continue;
            }
            self.found.differences.push(Difference {
                artifact: declared.artifact.name().into(),
                key: declared.key(table),
                problem: Problem::Changed,
                field: Some(field.name.into()),
                declared: value.clone(),
                observed: observed.clone(),
            });
        }
    }
}

impl Allowances<'_> {
    fn excuse(&self, field: &str, declared: &Item, live: &Item) -> bool {
        match field {
            "position" => !self.moved_columns.contains(&declared.text("name")),
            // Only SQLite lets a primary key hold NULL.
            "nullable" => !self.is_from_this_engine && self.primary_key.contains(&live.text("name")),
            "identity" => self.identities_agree(declared.text(field), live.text(field)),
            // An index's name is compared only if both sides have one.
            "name" if declared.artifact == Artifact::Index => {
                declared.get(field).is_null() || live.get(field).is_null()
            }
            _ => false,
        }
    }

    /// Across engines, any way of numbering rows matches any other. SQLite's `INTEGER PRIMARY KEY` also
    /// matches none, since it is how a plain key is written too.
    fn identities_agree(&self, declared: &str, live: &str) -> bool {
        match Numbering::named(declared) {
            Some(numbering) if engine::of(self.dialect).has_numbering(numbering) => false,
            Some(numbering) => numbering == Numbering::Rowid || !live.is_empty(),
            None => declared.is_empty() && !self.is_from_this_engine && live == Numbering::Rowid.name(),
        }
    }
}

/// The declared columns whose position counts. One that is missing or extra shifts those after it, and
/// then they have moved only if their order differs.
fn moved_columns<'a>(pairs: &[Paired<'a, Item>]) -> Vec<&'a str> {
    let mut in_declared_order = Vec::new();
    for paired in pairs {
        if let Paired::Both(declared, live) = *paired {
            in_declared_order.push((declared, live));
        }
    }
    let is_complete = in_declared_order.len() == pairs.len();
    let mut in_live_order = in_declared_order.clone();
    in_declared_order.sort_by_key(|(declared, _)| declared.get("position").as_u64());
    in_live_order.sort_by_key(|(_, live)| live.get("position").as_u64());

    let mut moved = Vec::new();
    for ((column, _), (in_its_place, _)) in in_declared_order.into_iter().zip(in_live_order) {
        if is_complete || !std::ptr::eq(column, in_its_place) {
            moved.push(column.text("name"));
        }
    }
    moved
}
