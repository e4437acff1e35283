//! What a table declares besides its shape. Each annotation is checked against the live database, or
//! is reported as declared only.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{Difference, Invariants, Problem, Report};
use crate::base::Result;
use crate::catalog::fields::{ANNOTATIONS, Artifact};
use crate::catalog::model::{Schema, Table};

type Pair<'a> = (&'a Table, &'a Table);

fn annotation<'a>(table: &'a Table, name: &str) -> &'a Json {
    table.annotations.get(name).unwrap_or(&Json::Null)
}

fn is_retained(table: &Table) -> bool {
    *annotation(table, "retention") == "retain"
}

/// The tables whose rows get deleted: those declared so, and those that their deletion cascades to.
fn deleted<'a>(tables: &[Pair<'a>]) -> BTreeSet<&'a str> {
    let declared = tables
        .iter()
        .filter(|(declared, _)| declared.annotations.contains_key("retention") && !is_retained(declared));
    let mut deleted: BTreeSet<_> = declared.map(|(_, live)| live.name()).collect();
    loop {
        let follows = |live: &Table| {
            live.each(Artifact::ForeignKey)
                .any(|key| key.text("on_delete") == "cascade" && deleted.contains(key.text("references")))
        };
        let more: Vec<_> = tables
            .iter()
            .filter(|(declared, live)| {
                !is_retained(declared) && !deleted.contains(live.name()) && follows(live)
            })
            .map(|(_, live)| live.name())
            .collect();
        if more.is_empty() {
            return deleted;
        }
        deleted.extend(more);
    }
}

pub fn check(tables: &[Pair], live: &Schema, invariants: Invariants, report: &mut Report) -> Result<()> {
    let declared: BTreeMap<_, _> = tables.iter().map(|(declared, live)| (live.name(), *declared)).collect();
    let views =
        live.others.iter().filter(|item| item.artifact == Artifact::View).map(|view| view.text("name"));
    let names: BTreeSet<_> =
        live.tables.iter().map(Table::name).chain(views).map(str::to_ascii_lowercase).collect();
    let (deleted, mut verified) = (deleted(tables), BTreeSet::new());
    for (table, live) in tables {
        let name = live.name();
        let mut broken = |field: &str, declared: &Json, why: String| {
            report.differences.push(Difference::of_table(
                name,
                Problem::Rule,
                field,
                declared.clone(),
                why.into(),
            ));
        };
        if let Some(why) = &live.unparsed {
            broken("unparsed", &Json::Null, why.clone());
        }
        let listed = |field| {
            annotation(table, field)
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|value| Some((value, value.as_str()?)))
        };
        for (value, alias) in
            listed("aliases").filter(|(_, alias)| names.contains(&alias.to_ascii_lowercase()))
        {
            broken("aliases", value, format!("{alias} is live"));
        }
        verified.insert((name, "aliases"));
        if let Some(judge) = invariants {
            for (value, id) in listed("invariants") {
                judge(id)?.into_iter().for_each(|why| broken("invariants", value, why));
            }
            verified.insert((name, "invariants"));
        }

        let mut retention_is_known = is_retained(table);
        for key in live.each(Artifact::ForeignKey).filter(|key| key.text("references") != name) {
            let (parent_name, parent) = (key.text("references"), declared.get(key.text("references")));
            if is_retained(table) && key.text("on_delete") == "cascade" {
                if deleted.contains(parent_name) {
                    broken(
                        "retention",
                        annotation(table, "retention"),
                        format!("deleting from {parent_name} cascades to it"),
                    );
                }
                retention_is_known &=
                    deleted.contains(parent_name) || parent.is_some_and(|parent| is_retained(parent));
            }
            let ordinal = |table: &Table| annotation(table, "ordinal").as_i64();
            if let Some((own, parents)) = ordinal(table).zip(parent.and_then(|parent| ordinal(parent))) {
                verified.extend([(name, "ordinal"), (parent_name, "ordinal")]);
                if own >= parents {
                    broken(
                        "ordinal",
                        &own.into(),
                        format!("it must come before its parent {parent_name}, at {parents}"),
                    );
                }
            }
        }
        verified.extend(retention_is_known.then_some((name, "retention")));
    }
    for ((table, live), field) in tables.iter().flat_map(|pair| ANNOTATIONS.map(|field| (pair, field))) {
        match (annotation(table, field), annotation(live, field)) {
            (declared, stored) if declared == stored => {}
            (declared, Json::Null) if !verified.contains(&(live.name(), field)) => {
                report.declare_only(live.name(), field, declared)
            }
            (_, Json::Null) => {}
            (declared, stored) => report.differences.push(Difference::of_table(
                live.name(),
                Problem::Changed,
                field,
                declared.clone(),
                stored.clone(),
            )),
        }
    }
    Ok(())
}
