//! One declaration out of an export from each engine. What only one has, or has differently, is
//! declared for that one.

use serde_json::{Map, Value as Json, json};

use super::compare::{pair, pair_parts};
use crate::catalog::fields::{Artifact, Reach};
use crate::catalog::model::Item;

pub fn merge(sqlite: &Json, postgres: &Json) -> Json {
    let list = |artifact: Artifact| {
        (artifact.names().1.into(), lists(artifact, &sqlite["artifacts"], &postgres["artifacts"]))
    };
    json!({ "schema_version": 1, "artifacts": Map::from_iter(Artifact::TOP.map(list)) })
}

fn lists(artifact: Artifact, sqlite: &Json, postgres: &Json) -> Json {
    let items = |parent: &Json| -> Vec<Item> {
        let objects = parent[artifact.names().1].as_array().into_iter().flatten().filter_map(Json::as_object);
        objects.map(|fields| Item { artifact, fields: fields.clone() }).collect()
    };
    let (sqlite, postgres) = (items(sqlite), items(postgres));
    let mut pairs = if Artifact::NESTED.contains(&artifact) && artifact != Artifact::Column {
        pair_parts(artifact, &sqlite, &postgres)
    } else {
        pair(
            &Vec::from_iter(&sqlite),
            &Vec::from_iter(&postgres),
            &[&|item| Some(item.key("")), &|item| Some(item.key("").to_ascii_lowercase())],
        )
    };
    if Artifact::TOP.contains(&artifact) {
        pairs.sort_by_cached_key(|(sqlite, postgres)| sqlite.or(*postgres).map(|item| item.key("")));
    }
    let only = |item: &Item, dialect: &str| {
        let mut fields = item.fields.clone();
        fields.extend((artifact != Artifact::Type).then(|| ("only".into(), dialect.into())));
        fields
    };
    let merged = pairs.into_iter().filter_map(|pair| match pair {
        (Some(sqlite), Some(postgres)) => Some(both(sqlite, postgres)),
        (sqlite, postgres) => {
            sqlite.map(|item| only(item, "sqlite")).or(postgres.map(|item| only(item, "postgres")))
        }
    });
    merged.map(Json::Object).collect()
}

fn both(sqlite: &Item, postgres: &Item) -> Map<String, Json> {
    let mut fields = sqlite.fields.clone();
    fields.extend(postgres.fields.clone());
    let united = |name: &str| -> Json {
        let each = [sqlite, postgres].into_iter().filter_map(|item| item.get(name).as_object());
        Json::Object(each.flat_map(Map::clone).collect())
    };
    for (name, _, reach) in sqlite.artifact.fields() {
        let (ours, theirs) = (sqlite.get(name), postgres.get(name));
        match reach {
            Reach::PerDialect => fields[*name] = united(name),
            Reach::Both | Reach::Required if ours != theirs => {
                fields[*name] = json!({ "sqlite": ours, "postgres": theirs })
            }
            _ => {}
        }
    }
    if sqlite.artifact == Artifact::Table {
        fields["ddl_sha256"] = united("ddl_sha256");
        let [ours, theirs] = [sqlite, postgres].map(|item| Json::Object(item.fields.clone()));
        for nested in Artifact::NESTED {
            fields.shift_remove(nested.names().1);
            fields.insert(nested.names().1.into(), lists(nested, &ours, &theirs));
        }
    }
    fields
}
