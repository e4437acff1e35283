//! Compares a declared schema with a live one: first in canonical form, and where that differs, by meaning.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::declaration::parts_of;
use super::differences::{Sides, missing, unconfirmed, unexpected};
use super::ignored::Ignored;
use super::pairing::{self, Paired};
use super::report::{Discrepancies, Problem};
use super::reread::{Reading, Rereader, argument_type};
use super::respell::Respeller;
use crate::base::{Dialect, Result};
use crate::catalog::expression::{Speller, Spellings};
use crate::catalog::fields::Artifact;
use crate::catalog::model::{CANONICAL_FORM, CatalogTable, Item, Schema};
use crate::catalog::{ddl, long_names};
use crate::engine;
use crate::model::catalog_options::CatalogOptions;

pub struct Comparison<'a> {
    pub dialect: Dialect,
    pub options: &'a CatalogOptions,
    pub ignored: &'a Ignored,
    pub speller: Speller<'a>,
    pub spellings: Spellings,
    pub found: &'a mut Discrepancies,
}

/// A table that is both declared and live.
#[derive(Clone, Copy)]
pub struct TablePair<'a> {
    pub declared: &'a CatalogTable,
    pub live: &'a CatalogTable,
}

/// How far the two sides of an artifact agree.
#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    InCanonicalForm,
    /// Or in all but the fields that are ignored.
    InMeaning,
    Differs,
}

impl Comparison<'_> {
    /// Returns the tables that are on both sides.
    pub fn schemas<'s>(&mut self, declared: &'s Schema, live: &'s Schema) -> Result<Vec<TablePair<'s>>> {
        let mut on_both_sides = Vec::new();
        for paired in pairing::by_key_or_cut(&declared.tables, &live.tables, |table| table.name().into()) {
            match paired {
                Paired::Left(declared) => self.found.differences.push(missing("", &declared.item)),
                Paired::Right(live) => self.found.differences.push(unexpected("", &live.item)),
                Paired::Both(declared, live) => {
                    if self.are_one(&declared.item, &live.item, declared.declared_hash.is_some()) {
                        self.table(declared, live)?;
                        on_both_sides.push(TablePair { declared, live });
                    }
                }
            }
        }
        for artifact in [Artifact::Trigger, Artifact::Type, Artifact::View] {
            self.others(&declared.all(artifact), &live.all(artifact))?;
        }
        self.functions(&declared.all(Artifact::Function), &live.all(Artifact::Function))?;
        self.policies(&declared.all(Artifact::Policy), live)?;
        Ok(on_both_sides)
    }

    /// Views, triggers or types.
    fn others(&mut self, declared: &[&Item], live: &[&Item]) -> Result<()> {
        for paired in pairing::by_key_or_cut(declared, live, |item| item.key("")) {
            let is_from_this_engine = match paired {
                Paired::Left(declared) | Paired::Both(declared, _) => {
                    declared.fields.contains_key("definition") || declared.artifact == Artifact::Type
                }
                Paired::Right(_) => false,
            };
            let respeller = Respeller::new(self.dialect, self.options, is_from_this_engine, None);
            match paired {
                Paired::Left(declared) => {
                    self.found.differences.push(missing("", &respeller.declared(declared)))
                }
                Paired::Right(live) => self.found.differences.push(unexpected("", &respeller.live(live))),
                Paired::Both(declared, live) => {
                    let declared = respeller.declared(declared);
                    let live = respeller.live(live);
                    if self.are_one(&declared, &live, is_from_this_engine) {
                        let sides = Sides {
                            declared: vec![declared.into()],
                            live: vec![live.into()],
                            is_from_this_engine,
                        };
                        self.sides("", sides, &respeller)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Overloads are told apart by the types of their arguments, in any spelling.
    fn functions(&mut self, declared: &[&Item], live: &[&Item]) -> Result<()> {
        let schema = self.options.default_schema(self.dialect);
        let signature = |function: &&Item| {
            let types: Vec<_> =
                function.list("arguments").into_iter().map(|name| argument_type(name, schema)).collect();
            format!("{}({})", long_names::cut_key(function.text("name")), types.join(", "))
        };
        let respeller = Respeller::of_postgres(self.options, None);
        for paired in pairing::by_key_or_meaning(declared, live, |function| function.key(""), &signature) {
            self.pair_of_postgres(paired, &respeller)?;
        }
        Ok(())
    }

    /// A policy's conditions are read with the columns of its live table.
    fn policies(&mut self, declared: &[&Item], live: &Schema) -> Result<()> {
        let tables: BTreeMap<_, _> = live.tables.iter().map(|table| (table.name(), table)).collect();
        let live = live.all(Artifact::Policy);
        for paired in pairing::by_key_or_cut(declared, &live, |policy| policy.key("")) {
            let table = match paired {
                Paired::Both(_, policy) => tables.get(policy.text("table")).copied(),
                Paired::Left(_) | Paired::Right(_) => None,
            };
            self.pair_of_postgres(paired, &Respeller::of_postgres(self.options, table))?;
        }
        Ok(())
    }

    /// For a kind that no other engine can have declared.
    fn pair_of_postgres(&mut self, paired: Paired<&Item>, respeller: &Respeller) -> Result<()> {
        match paired {
            Paired::Left(declared) => self.found.differences.push(missing("", declared)),
            Paired::Right(live) => self.found.differences.push(unexpected("", live)),
            Paired::Both(&declared, &live) => {
                let live = vec![live.clone()];
                let declared = respeller.declared_beside(&[declared], &live);
                let sides = Sides {
                    declared: declared.into_iter().map(Reading::from).collect(),
                    live: live.into_iter().map(Reading::from).collect(),
                    is_from_this_engine: true,
                };
                self.sides("", sides, respeller)?;
            }
        }
        Ok(())
    }

    /// Two keys that match only once they are cut are those of one thing if Postgres can have cut either.
    /// If not, one is reported as missing and the other as unexpected.
    fn are_one(&mut self, declared: &Item, live: &Item, is_from_this_engine: bool) -> bool {
        let key = declared.key("");
        if key.eq_ignore_ascii_case(&live.key("")) {
            return true;
        }
        let are_one = engine::of(self.dialect).cuts_long_names()
            || (!is_from_this_engine && key == long_names::cut_key(&key));
        let list = if are_one { &mut self.found.in_canonical_form } else { &mut self.found.differences };
        list.extend([missing("", declared), unexpected("", live)]);
        are_one
    }

    fn table(&mut self, declared: &CatalogTable, live: &CatalogTable) -> Result<()> {
        let is_from_this_engine = declared.declared_hash.is_some();
        let respeller = Respeller::new(self.dialect, self.options, is_from_this_engine, Some(live));
        let mut sides = Sides {
            declared: vec![respeller.declared(&declared.item).into()],
            live: vec![respeller.live(&live.item).into()],
            is_from_this_engine,
        };
        let parts = parts_of(declared, self.dialect)?;
        for artifact in Artifact::NESTED {
            let live_parts: Vec<_> = live.each(artifact).map(|part| respeller.live(part)).collect();
            let declared_parts: Vec<_> = parts.iter().filter(|part| part.artifact == artifact).collect();
            sides.declared.extend(
                respeller.declared_beside(&declared_parts, &live_parts).into_iter().map(Reading::from),
            );
            sides.live.extend(live_parts.into_iter().map(Reading::from));
        }
        let agreement = self.sides(live.name(), sides, &respeller)?;
        self.hash(declared, live, agreement);
        Ok(())
    }

    fn sides(&mut self, table: &str, mut sides: Sides, respeller: &Respeller) -> Result<Agreement> {
        let live = &sides.live[0].shown;
        for field in unconfirmed(&sides.declared[0].shown, live) {
            self.found.notes.push(format!(
                "{} {} has {field} {}, which the declaration leaves open; export it again to hold it to that",
                live.artifact.name(),
                live.key(""),
                live.get(field)
            ));
        }

        let in_canonical_form = sides.compare(self.dialect, table, self.ignored);
        if in_canonical_form.differences.is_empty() {
            return Ok(Agreement::InCanonicalForm);
        }
        self.found.in_canonical_form.extend(in_canonical_form.differences);
        self.found.passed.extend(in_canonical_form.passed);
        let rereader = Rereader {
            dialect: self.dialect,
            respeller,
            spellings: &self.spellings,
            speller: self.speller,
            is_from_elsewhere: !sides.is_from_this_engine,
        };
        rereader.reread(&mut sides.declared, &mut sides.live)?;
        let in_meaning = sides.compare(self.dialect, table, self.ignored);
        let agrees = in_meaning.differences.iter().all(|found| found.is_among(self.ignored));
        let agreement = if agrees { Agreement::InMeaning } else { Agreement::Differs };
        self.found.differences.extend(in_meaning.differences);
        self.found.passed.extend(in_meaning.passed);
        Ok(agreement)
    }

    fn hash(&mut self, declared: &CatalogTable, live: &CatalogTable, agreement: Agreement) {
        let Some(hash) = &declared.declared_hash else { return };
        if hash.version != CANONICAL_FORM {
            return self.found.declare_only(live.name(), "ddl_sha256", &hash.sha256);
        }
        // The hash would only repeat any other difference, and could never be accepted along with it.
        if agreement == Agreement::Differs {
            return;
        }
        let observed = Json::from(ddl::sha256(&ddl::render(live)));
        if hash.sha256 == observed {
            return;
        }
        // It is a hash of the canonical form, so it can't tell another spelling, or an ignored field, from
        // another meaning.
        if agreement == Agreement::InMeaning {
            return self.found.declare_only(live.name(), "ddl_sha256", &hash.sha256);
        }
        self.found.table_differs(live.name(), Problem::Changed, "ddl_sha256", hash.sha256.clone(), observed);
    }
}
