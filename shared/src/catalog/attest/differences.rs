//! The differences between the two sides of one table, or of one artifact that is no part of a table.

use serde_json::Value as Json;

use super::ignored::Ignored;
use super::moves::{self, Placement, Positions};
use super::pairing::{self, Paired};
use super::report::{Difference, Problem};
use super::reread::Reading;
use crate::base::Dialect;
use crate::catalog::fields::{Artifact, Field, Reach};
use crate::catalog::model::Item;
use crate::engine::{self, schema::Numbering};

/// Each list has the artifact itself, and then any parts of it, with those of a kind together.
pub struct Sides {
    pub declared: Vec<Reading>,
    pub live: Vec<Reading>,
    /// It was exported from this engine, so nothing about it is lost in translation.
    pub is_from_this_engine: bool,
}

/// How the two sides differ.
pub struct Outcome {
    pub differences: Vec<Difference>,
    /// The positions of the columns that a moved one has passed. They are no differences of their own.
    pub passed: Vec<Difference>,
}

/// What decides whether a field that differs in a part of one table is a difference.
struct Allowances<'a> {
    dialect: Dialect,
    is_from_this_engine: bool,
    primary_key: Vec<&'a str>,
}

impl Sides {
    /// `table` is what the keys of its parts begin with. What is `ignored` only bears on which parts are paired.
    pub fn compare(&self, dialect: Dialect, table: &str, ignored: &Ignored) -> Outcome {
        let allowances = Allowances {
            dialect,
            is_from_this_engine: self.is_from_this_engine,
            primary_key: self.live[0].as_ref().list("primary_key"),
        };
        let mut differences = changes("", &self.declared[0], &self.live[0], &|_| false);
        let mut passed = Vec::new();
        for artifact in Artifact::NESTED {
            let declared = of_kind(&self.declared, artifact);
            let live = of_kind(&self.live, artifact);
            let pairs = pairing::parts(artifact, declared, live, &ignored.fields_of(artifact));
            for (paired, placement) in pairs.iter().zip(placements(&pairs)) {
                match *paired {
                    Paired::Left(declared) => differences.push(missing(table, &declared.shown)),
                    Paired::Right(live) => differences.push(unexpected(table, &live.shown)),
                    Paired::Both(declared, live) => {
                        let is_excused = |field: &str| match field {
                            "position" => placement != Placement::Moved,
                            _ => allowances.excuse(field, declared.as_ref(), live.as_ref()),
                        };
                        differences.extend(changes(table, declared, live, &is_excused));
                        if placement == Placement::Passed {
                            passed.extend(changes(table, declared, live, &|field| field != "position"));
                        }
                    }
                }
            }
        }
        Outcome { differences, passed }
    }
}

fn of_kind(readings: &[Reading], artifact: Artifact) -> &[Reading] {
    let mut runs = readings.chunk_by(|a, b| a.shown.artifact == b.shown.artifact);
    runs.find(|run| run[0].shown.artifact == artifact).unwrap_or_default()
}

pub fn missing(table: &str, declared: &Item) -> Difference {
    Difference {
        artifact: declared.artifact.name().into(),
        key: declared.key(table),
        problem: Problem::Missing,
        field: None,
        declared: Json::Object(declared.fields.clone()).into(),
        observed: Json::Null.into(),
    }
}

pub fn unexpected(table: &str, live: &Item) -> Difference {
    Difference {
        artifact: live.artifact.name().into(),
        key: live.key(table),
        problem: Problem::Unexpected,
        field: None,
        declared: Json::Null.into(),
        observed: Json::Object(live.fields.clone()).into(),
    }
}

/// Compares each field that is declared, or goes without saying.
fn changes(
    table: &str,
    declared: &Reading,
    live: &Reading,
    is_excused: &dyn Fn(&str) -> bool,
) -> Vec<Difference> {
    let mut found = Vec::new();
    for field in declared.shown.artifact.fields() {
        if declared.shown.fields.get(field.name) == live.shown.fields.get(field.name) {
            continue;
        }
        let Some(value) = expected(field, &declared.shown, &live.shown) else { continue };
        let observed = actual(field, &live.shown);
        let is_same = value == observed
            || expected(field, declared.as_ref(), live.as_ref()) == Some(actual(field, live.as_ref()));
        if is_same || is_excused(field.name) {
            continue;
        }
        found.push(Difference {
            artifact: declared.shown.artifact.name().into(),
            key: declared.shown.key(table),
            problem: Problem::Changed,
            field: Some(field.name.into()),
            declared: value.into(),
            observed: observed.into(),
        });
    }
    found
}

fn actual(field: &Field, live: &Item) -> Json {
    live.fields.get(field.name).cloned().unwrap_or_else(|| field.shape.default())
}

/// What the declaration holds a field to; `None` if it may be anything.
fn expected(field: &Field, declared: &Item, live: &Item) -> Option<Json> {
    if let Some(value) = declared.fields.get(field.name) {
        return Some(value.clone());
    }
    let has_default = match (field.reach, declared.artifact, field.name) {
        (Reach::Unusual, ..) => true,
        (Reach::Beside(name), ..) => {
            let flag = declared.artifact.field(name);
            let usual = flag.shape.default();
            actual(flag, live) == usual && expected(flag, declared, live) == Some(usual)
        }
        // Unless it says otherwise, a trigger is declared to fire, as each one on SQLite does.
        (_, Artifact::Trigger, "enabled") => true,
        (_, Artifact::Trigger, "firing") => live.text("firing") == "replica",
        _ => false,
    };
    if has_default { Some(field.shape.default()) } else { None }
}

/// The fields that are out of the ordinary, and that the declaration is too old to speak of.
pub fn unconfirmed(declared: &Item, live: &Item) -> Vec<&'static str> {
    let mut names = Vec::new();
    for field in declared.artifact.fields() {
        if let Reach::Beside(flag) = field.reach
            && declared.get(flag) == live.get(flag)
            && expected(field, declared, live).is_none()
            && actual(field, live) != field.shape.default()
        {
            names.push(field.name);
        }
    }
    names
}

impl Allowances<'_> {
    fn excuse(&self, field: &str, declared: &Item, live: &Item) -> bool {
        match field {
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

/// The placement of each pair. All but a column that is on both sides count as kept.
fn placements(pairs: &[Paired<Reading>]) -> Vec<Placement> {
    let position = |part: &Reading| part.shown.get("position").as_u64();
    let mut columns = Vec::new();
    for (index, paired) in pairs.iter().enumerate() {
        if let Paired::Both(declared, live) = *paired
            && let (Some(declared), Some(live)) = (position(declared), position(live))
        {
            columns.push((index, Positions { declared, live }));
        }
    }
    columns.sort_by_key(|(_, positions)| positions.declared);
    let (indexes, positions): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let is_complete = positions.len() == pairs.len();
    let mut placements = vec![Placement::Kept; pairs.len()];
    for (index, placement) in indexes.into_iter().zip(moves::placements(&positions, is_complete)) {
        placements[index] = placement;
    }
    placements
}
