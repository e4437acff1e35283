//! The differences between a declared schema and a live one.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Difference, Problem, Report};
use crate::base::Dialect;
use crate::catalog::expression::Scope;
use crate::catalog::fields::{Artifact, Shape};
use crate::catalog::model::{CANONICAL_FORM, Item, Schema, Table};
use crate::catalog::types::Type;
use crate::catalog::{Options, ddl};
use crate::sql::create::Key;
use crate::sql::cursor::Cursor;
use crate::sql::lexer;

pub struct Comparison<'a> {
    pub dialect: Dialect,
    pub options: &'a Options,
    pub report: &'a mut Report,
}

/// How the parts of one table are read.
struct Lens<'a> {
    scope: Scope<'a>,
    collations: BTreeMap<String, String>,
    /// The table was exported from this engine, so nothing about it is lost in translation.
    own: bool,
}

type Matcher<'a, T> = &'a dyn Fn(&T) -> Option<String>;

/// Pairs each declared thing with the first live one that shares a key with it, trying the kinds of
/// key in turn. `None` is no key.
pub(super) fn pair<'a, T>(
    declared: &[&'a T],
    live: &[&'a T],
    keys: &[Matcher<T>],
) -> Vec<(Option<&'a T>, Option<&'a T>)> {
    let mut pairs: Vec<_> = declared.iter().map(|one| (Some(*one), None)).collect();
    let mut free: Vec<_> = live.iter().copied().map(Some).collect();
    for key in keys {
        let mut by_key: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, key) in
            free.iter().enumerate().rev().filter_map(|(index, one)| Some((index, key((*one)?)?)))
        {
            by_key.entry(key).or_default().push(index);
        }
        for (one, partner) in pairs.iter_mut().filter(|(_, partner)| partner.is_none()) {
            *partner = one.and_then(key).and_then(|key| free[by_key.get_mut(&key)?.pop()?].take());
        }
    }
    pairs.extend(free.into_iter().flatten().map(|one| (None, Some(one))));
    pairs
}

impl Comparison<'_> {
    /// Returns the tables that are on both sides.
    pub fn schemas<'s>(&mut self, declared: &'s Schema, live: &'s Schema) -> Vec<(&'s Table, &'s Table)> {
        let tables = |schema: &'s Schema| schema.tables.iter().collect::<Vec<_>>();
        let mut both = Vec::new();
        for pair in pair(
            &tables(declared),
            &tables(live),
            &[&|table| Some(table.name().into()), &|table| Some(table.name().to_ascii_lowercase())],
        ) {
            match pair {
                (Some(declared), Some(live)) => {
                    self.table(declared, live);
                    both.push((declared, live));
                }
                (declared, live) => {
                    self.one_sided("", declared.map(|table| &table.item), live.map(|table| &table.item))
                }
            }
        }
        let others = |schema: &'s Schema| schema.others.iter().collect::<Vec<_>>();
        let key = |item: &Item| format!("{:?} {}", item.artifact, item.key(""));
        for (declared, live) in pair(
            &others(declared),
            &others(live),
            &[&|item| Some(key(item)), &|item| Some(key(item).to_ascii_lowercase())],
        ) {
            let own = declared.is_some_and(|item| {
                item.fields.contains_key("definition") || item.artifact == Artifact::Type
            });
            let lens = Lens {
                scope: Scope {
                    fold: !own || self.dialect == Dialect::Sqlite,
                    ..self.options.scope(self.dialect, None)
                },
                collations: [].into(),
                own,
            };
            self.items(
                "",
                declared.map(|item| lens.read(item)).as_ref(),
                live.map(|item| lens.fold(item)).as_ref(),
                &|_| false,
            );
        }
        both
    }

    fn table(&mut self, declared: &Table, live: &Table) {
        let (before, name, own) =
            (self.report.differences.len(), live.name(), declared.item.fields.contains_key("ddl_sha256"));
        let scope =
            Scope { fold: !own || self.dialect == Dialect::Sqlite, ..self.options.scope(self.dialect, None) };
        let types: BTreeMap<_, _> =
            live.types.iter().map(|(name, kind)| (scope.name(name), kind.clone())).collect();
        let collations =
            live.collations().into_iter().map(|(name, collation)| (scope.name(&name), collation)).collect();
        let lens = Lens { scope: Scope { columns: Some(&types), ..scope }, collations, own };
        let folded = lens.fold(&live.item);
        self.items("", Some(&lens.read(&declared.item)), Some(&folded), &|_| false);
        for artifact in Artifact::NESTED {
            let theirs: Vec<_> = live.each(artifact).map(|item| lens.fold(item)).collect();
            // Reading a text again need not give it back, so what is equal as it stands is left as it is.
            let read = |item: &Item| lens.read_beside(item, &theirs);
            let ours: Vec<_> = declared.each(artifact).map(read).collect();
            let pairs = pair_parts(artifact, &ours, &theirs);
            let moved = moved_columns(&pairs);
            for (ours, theirs) in pairs {
                let excused = |field: &str| {
                    ours.zip(theirs).is_some_and(|(ours, theirs)| match field {
                        "position" => !moved.contains(&ours.text("name")),
                        "nullable" => !lens.own && folded.list("primary_key").contains(&theirs.text("name")),
                        "identity" => {
                            identities_agree(self.dialect, lens.own, ours.text(field), theirs.text(field))
                        }
                        "name" => {
                            artifact == Artifact::Index
                                && (ours.get(field).is_null() || theirs.get(field).is_null())
                        }
                        _ => false,
                    })
                };
                Comparison { report: self.report, ..*self }.items(name, ours, theirs, &excused);
            }
        }
        // The hash would only repeat any other difference, and could never be accepted along with it.
        let (hash, version) = (declared.item.get("ddl_sha256"), declared.item.get("ddl_version"));
        if own && *version != CANONICAL_FORM {
            self.report.declare_only(name, "ddl_sha256", hash);
        } else if own && self.report.differences.len() == before && *hash != ddl::sha256(live) {
            self.report.differences.push(Difference::of_table(
                name,
                Problem::Changed,
                "ddl_sha256",
                hash.clone(),
                ddl::sha256(live).into(),
            ));
        }
    }

    fn one_sided(&mut self, table: &str, declared: Option<&Item>, live: Option<&Item>) {
        let fields = |item: Option<&Item>| item.map_or(Json::Null, |item| item.fields.clone().into());
        self.report.differences.extend(declared.or(live).map(|item| Difference {
            artifact: item.artifact.names().0.into(),
            key: item.key(table),
            problem: if live.is_none() { Problem::Missing } else { Problem::Unexpected },
            field: None,
            declared: fields(declared),
            observed: fields(live),
        }));
    }

    fn items(
        &mut self,
        table: &str,
        declared: Option<&Item>,
        live: Option<&Item>,
        excused: &dyn Fn(&str) -> bool,
    ) {
        let (Some(declared), Some(live)) = (declared, live) else {
            return self.one_sided(table, declared, live);
        };
        for (field, ..) in declared.artifact.fields() {
            if let Some(value) =
                declared.fields.get(*field).filter(|value| *value != live.get(field) && !excused(field))
            {
                let (artifact, key) = (declared.artifact.names().0.into(), declared.key(table));
                let (field, declared, observed) =
                    (Some(field.to_string()), value.clone(), live.get(field).clone());
                self.report.differences.push(Difference {
                    artifact,
                    key,
                    problem: Problem::Changed,
                    field,
                    declared,
                    observed,
                });
            }
        }
    }
}

/// Equal parts first. Then, so that one changed field is shown as that: by name, by key, and by all
/// fields but one.
pub(super) fn pair_parts<'a>(
    artifact: Artifact,
    declared: &'a [Item],
    live: &'a [Item],
) -> Vec<(Option<&'a Item>, Option<&'a Item>)> {
    let (declared, live): (Vec<_>, Vec<_>) = (declared.iter().collect(), live.iter().collect());
    let name = |item: &Item| item.get("name").as_str().map(String::from);
    if artifact == Artifact::Column {
        return pair(&declared, &live, &[&name]);
    }
    let except = |left_out: &'static str| {
        move |item: &Item| {
            Some(crate::base::json::write(&Vec::from_iter(
                item.fields.iter().filter(|(field, _)| *field != "name" && *field != left_out),
            )))
        }
    };
    let same = except("");
    let (identical, by_key) =
        (|item: &Item| Some(crate::base::json::write(&item.fields)), |item: &Item| Some(item.key("")));
    let nearly = ["keys", "expression", "columns", "references"].map(except);
    let mut keys: Vec<Matcher<Item>> = vec![&identical, &same, &name, &by_key];
    keys.extend(nearly.iter().map(|key| key as Matcher<Item>));
    pair(&declared, &live, &keys)
}

/// A column that is missing or extra shifts those after it; they have moved only if their order differs.
fn moved_columns<'a>(pairs: &[(Option<&'a Item>, Option<&'a Item>)]) -> Vec<&'a str> {
    let mut ours: Vec<_> = pairs.iter().filter_map(|(ours, theirs)| ours.zip(*theirs)).collect();
    let (complete, mut theirs) = (ours.len() == pairs.len(), ours.clone());
    ours.sort_by_key(|pair| pair.0.get("position").as_u64());
    theirs.sort_by_key(|pair| pair.1.get("position").as_u64());
    ours.iter()
        .zip(theirs)
        .filter(|(a, b)| complete || !std::ptr::eq(a.0, b.0))
        .map(|(a, _)| a.0.text("name"))
        .collect()
}

/// Across engines, any way of numbering rows matches any other. SQLite's `INTEGER PRIMARY KEY` also
/// matches none, since it is how a plain key is written too.
fn identities_agree(dialect: Dialect, own: bool, declared: &str, live: &str) -> bool {
    let foreign = dialect.pick(
        ["serial", "by default", "always"].contains(&declared),
        ["rowid", "autoincrement"].contains(&declared),
    );
    (foreign && (declared == "rowid" || !live.is_empty())) || (!own && declared.is_empty() && live == "rowid")
}

impl Lens<'_> {
    /// A live item, with its names folded if the declaration can't be expected to know their case.
    fn fold(&self, item: &Item) -> Item {
        if self.scope.fold && self.scope.dialect == Dialect::Postgres {
            self.rewrite(item, &|_, value| !value.to_string().contains(|c: char| c.is_ascii_uppercase()))
        } else {
            item.clone()
        }
    }

    fn read(&self, item: &Item) -> Item {
        self.rewrite(item, &|_, _| false)
    }

    fn read_beside(&self, item: &Item, live: &[Item]) -> Item {
        let namesakes: Vec<_> = live
            .iter()
            .filter(|other| item.artifact != Artifact::Column || other.get("name") == item.get("name"))
            .collect();
        self.rewrite(item, &|field, value| namesakes.iter().any(|other| other.get(field) == value))
    }

    /// The item with each field in canonical form, except those that are `settled`.
    fn rewrite(&self, item: &Item, settled: &dyn Fn(&str, &Json) -> bool) -> Item {
        let mut item = item.clone();
        let kind = self
            .scope
            .columns
            .and_then(|types| types.get(&self.scope.name(item.text("name"))))
            .cloned()
            .unwrap_or_else(|| Type::named(self.scope.dialect, ""));
        for (field, shape, _) in item.artifact.fields() {
            let Some(value) = item.fields.get_mut(*field).filter(|value| !settled(field, value)) else {
                continue;
            };
            let canonical = |value: &mut Json| {
                if let Some(text) = value.as_str() {
                    *value = if *field == "native_type" {
                        Type::named(self.scope.dialect, text).native.into()
                    } else {
                        self.canonical(*shape, text, &kind)
                    };
                }
            };
            match value {
                Json::Array(values) => values.iter_mut().for_each(canonical),
                value => canonical(value),
            }
        }
        item
    }

    fn canonical(&self, shape: Shape, text: &str, column: &Type) -> Json {
        // A declaration serves both engines, so its SQL is read in one way: as Postgres would.
        let scope = Scope { dialect: Dialect::Postgres, ..self.scope };
        let Ok(tokens) = lexer::code(Dialect::Postgres, text) else { return text.into() };
        let sql = Cursor::new(Dialect::Postgres, text, &tokens);
        match shape {
            Shape::Word(Some(_)) => text.to_ascii_lowercase().into(),
            Shape::Name | Shape::Names => scope.name(text).into(),
            _ if text.starts_with("unparsed(") => text.into(),
            Shape::Expression => scope.expression(sql).into(),
            Shape::Default => scope.default(sql, column).into(),
            Shape::Keys => Key::list(sql)
                .ok()
                .filter(|keys| keys.len() == 1)
                .map_or(text.into(), |keys| scope.key(&keys[0], &self.collations).into()),
            _ => text.into(),
        }
    }
}
