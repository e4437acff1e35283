//! One declaration out of an export from each engine. What only one has, or has differently, is
//! declared for that one.

use serde_json::{Map, Value as Json, json};

use super::pairing::{self, Paired};
use crate::base::Dialect;
use crate::catalog::fields::{Artifact, Reach};
use crate::catalog::model::Item;

pub fn merge(sqlite: &Json, postgres: &Json) -> Json {
    let mut artifacts = Map::new();
    for artifact in Artifact::TOP {
        // Even an empty list of these would be held to.
        let is_on_request = matches!(artifact, Artifact::Function | Artifact::Policy);
        if is_on_request && postgres["artifacts"].get(artifact.plural()).is_none() {
            continue;
        }
        let sqlite = items(artifact, &sqlite["artifacts"][artifact.plural()]);
        let postgres = items(artifact, &postgres["artifacts"][artifact.plural()]);
        artifacts.insert(artifact.plural().into(), merge_lists(artifact, &sqlite, &postgres));
    }
    json!({ "schema_version": 1, "artifacts": artifacts })
}

fn items(artifact: Artifact, list: &Json) -> Vec<Item> {
    let objects = list.as_array().into_iter().flatten().filter_map(Json::as_object);
    objects.map(|fields| Item { artifact, fields: fields.clone() }).collect()
}

fn merge_lists(artifact: Artifact, sqlite: &[Item], postgres: &[Item]) -> Json {
    let mut pairs = match artifact {
        Artifact::Index | Artifact::Check | Artifact::ForeignKey => {
            pairing::parts(artifact, sqlite, postgres, &[])
        }
        _ => pairing::by_key(sqlite, postgres, |item| item.key("")),
    };
    if Artifact::TOP.contains(&artifact) {
        pairs.sort_by_cached_key(|paired| match paired {
            Paired::Left(item) | Paired::Right(item) | Paired::Both(item, _) => item.key(""),
        });
    }
    let merged = pairs.into_iter().map(|paired| match paired {
        Paired::Left(sqlite) => only_on(Dialect::Sqlite, sqlite),
        Paired::Right(postgres) => only_on(Dialect::Postgres, postgres),
        Paired::Both(sqlite, postgres) => on_both(sqlite, postgres),
    });
    merged.map(Json::Object).collect()
}

fn only_on(dialect: Dialect, item: &Item) -> Map<String, Json> {
    let mut fields = item.fields.clone();
    // The optional kinds are Postgres's alone in any case.
    if !item.artifact.is_optional() {
        fields.insert("only".into(), dialect.name().into());
    }
    fields
}

fn on_both(sqlite: &Item, postgres: &Item) -> Map<String, Json> {
    let mut fields = sqlite.fields.clone();
    fields.extend(postgres.fields.clone());
    for field in sqlite.artifact.fields() {
        let on_sqlite = sqlite.get(field.name);
        let on_postgres = postgres.get(field.name);
        match field.reach {
            Reach::PerDialect => fields[field.name] = united(on_sqlite, on_postgres),
            Reach::Both | Reach::Required if on_sqlite != on_postgres => {
                fields[field.name] = json!({ "sqlite": on_sqlite, "postgres": on_postgres });
            }
            Reach::Unusual if !on_postgres.is_null() => {
                fields[field.name] = json!({ "postgres": on_postgres })
            }
            _ => {}
        }
    }
    if sqlite.artifact == Artifact::Table {
        fields["ddl_sha256"] = united(sqlite.get("ddl_sha256"), postgres.get("ddl_sha256"));
        for nested in Artifact::NESTED {
            let name = nested.plural();
            let list =
                merge_lists(nested, &items(nested, sqlite.get(name)), &items(nested, postgres.get(name)));
            // The lists go last, after the fields that only Postgres has.
            fields.shift_remove(name);
            fields.insert(name.into(), list);
        }
    }
    fields
}

/// One object with the fields of both.
fn united(first: &Json, second: &Json) -> Json {
    let objects = [first, second].into_iter().filter_map(Json::as_object);
    Json::Object(objects.flat_map(Map::clone).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn export(views: Json) -> Json {
        json!({ "artifacts": { "views": views } })
    }

    #[test]
    fn what_one_engine_lacks_is_declared_for_the_other_alone() {
        let sqlite = export(json!([{ "name": "b", "definition": { "sqlite": "x" } }]));
        let postgres = export(json!([{ "name": "b", "definition": { "postgres": "y" } }, { "name": "a" }]));
        let expected = json!([
            { "name": "a", "only": "postgres" },
            { "name": "b", "definition": { "sqlite": "x", "postgres": "y" } },
        ]);
        assert_eq!(merge(&sqlite, &postgres)["artifacts"]["views"], expected);
    }

    #[test]
    fn a_field_that_differs_is_given_for_each_engine() {
        let column =
            |kind| items(Artifact::Column, &json!([{ "name": "a", "type": kind, "native_type": {} }]));
        let merged = merge_lists(Artifact::Column, &column("text"), &column("json"));
        assert_eq!(merged[0]["type"], json!({ "sqlite": "text", "postgres": "json" }));
    }
}
