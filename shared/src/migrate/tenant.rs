//! A tenant's script must never reach another schema's table by a bare name. Postgres has one
//! `search_path` for tables and for functions, so a schema in which that could happen is left off it.

use super::script::Script;
use crate::base::Result;
use crate::engine::migrations::SchemaObject;
use crate::engine::postgres::tenant::{self, OutsideRelation};
use crate::engine::{Database, search_path};
use crate::sql::words;

/// The setting that the script runs under.
pub fn search_path(db: &dyn Database, script: &Script) -> Result<String> {
    let usual = search_path::for_script(db)?;
    let Some(own) = db.tenant() else { return Ok(usual) };
    let texts: Vec<_> = script.commands().map(|command| command.sql.to_lowercase()).collect();
    let mut exposed = tenant::outside_relations(db, &usual)?;
    exposed.retain(|relation| may_be_reached(relation, script, &texts));
    exposed.retain(|relation| relation.schema != own);
    let unsafe_schemas: Vec<_> = exposed.into_iter().map(|relation| relation.schema).collect();
    search_path::without(db, &usual, &unsafe_schemas)
}

/// `texts` has each command in lower case. It goes by words, so that it looks into DO blocks too.
fn may_be_reached(relation: &OutsideRelation, script: &Script, texts: &[String]) -> bool {
    let is_it = |object: &SchemaObject| object.owner.is_none() && object.name.name == relation.name;
    let word = relation.name.to_lowercase();
    let mut is_hidden = relation.is_hidden;
    for (command, text) in script.commands().zip(texts) {
        if command.action.removed().iter().any(is_it) {
            // The next run would find it.
            return true;
        }
        is_hidden |= command.action.made().is_some_and(|made| is_it(made) && made.name.schema.is_none());
        if !is_hidden && has_bare_word(text, &word) {
            return true;
        }
    }
    false
}

fn has_bare_word(text: &str, word: &str) -> bool {
    words::places_of(text, word).any(|start| !text[..start].trim_end_matches('"').ends_with('.'))
}
