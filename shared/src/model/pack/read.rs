//! From text to a pack: TOML, JSON, or the name of a bundled one.

use std::sync::{Arc, OnceLock};

use super::{Check, Pack, PackScope, Sql, fold};
use crate::base::limits::{PACK, deeply};
use crate::base::{Error, Kind, Result, json};
use crate::sql::lexer::line_of;

const BUNDLED: [(&str, &str); 2] = [
    ("fleet", include_str!("../../../../sql/packs/fleet.toml")),
    ("health", include_str!("../../../../sql/packs/health.toml")),
];

pub struct Bundled {
    pub pack: Pack,
    pub shared: Arc<PackScope>,
}

/// Each is parsed when first asked for, so loading the library costs nothing.
pub fn bundled_packs() -> impl Iterator<Item = &'static Bundled> {
    static PARSED: [OnceLock<Bundled>; BUNDLED.len()] = [const { OnceLock::new() }; BUNDLED.len()];
    PARSED.iter().zip(BUNDLED).map(|(parsed, (_, text))| {
        parsed.get_or_init(|| {
            let pack = from_toml(text).expect("the test suite installs every bundled pack");
            Bundled { shared: Arc::new(pack.shared()), pack }
        })
    })
}

/// What the checks of the bundled pack of this name have in common.
pub fn bundled_scope(name: &str) -> Option<Arc<PackScope>> {
    bundled(name).map(|bundled| bundled.shared.clone())
}

// SHIM: others use `bundled_scope`.
pub fn bundled(name: &str) -> Option<&'static Bundled> {
    bundled_packs().find(|bundled| bundled.pack.name == fold(name))
}

pub fn read_pack(text: &str) -> Result<Pack> {
    PACK.check(text.len(), "the pack")?;
    let text = json::strip_bom(text);
    if text.trim_start().starts_with('{') {
        return json::read(text, "pack", &PACK);
    }
    if text.contains('=') || text.trim().contains('\n') {
        return from_toml(&text.replace("\r\n", "\n"));
    }
    let name = text.trim();
    bundled(name).map(|bundled| bundled.pack.clone()).ok_or_else(|| {
        Error::new(
            Kind::NoBundledPack,
            format!("there is no bundled pack {:?}", crate::base::value::cut(name)),
        )
        .about(crate::base::Subject::Pack(crate::base::value::cut(name)))
        .suggest(name, BUNDLED.map(|(name, _)| name))
        .hint("To install a file, pass its text rather than its path.")
    })
}

fn from_toml(text: &str) -> Result<Pack> {
    deeply(|| read_toml(text))
}

fn read_toml(text: &str) -> Result<Pack> {
    let placed = |error: &toml::de::Error| {
        let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        format!("{} on line {}", error.message(), line_of(text, start))
    };
    let reader = toml::Deserializer::parse(text).map_err(|error| Error::input(placed(&error)).at("pack"))?;
    serde_path_to_error::deserialize(reader).map_err(|error| {
        let described = placed(error.inner());
        json::placed("pack", &serde_path_to_error::Error::new(error.path().clone(), described))
    })
}

/// The check that `canary_define`'s arguments describe.
pub fn read_check(id: &str, query: Option<&str>, fields: Option<&str>) -> Result<Check> {
    PACK.check(query.map_or(0, str::len), "the query")?;
    let mut check: Check =
        fields.map(|text| json::read(text, "fields", &PACK)).transpose()?.unwrap_or_default();
    if !check.id.is_empty() && check.id != id {
        return Err(Error::input("fields: `id` differs from the first argument"));
    }
    if query.is_some() && check.query.is_some() {
        return Err(Error::input("fields: `query` is given as an argument too"));
    }
    check.id = id.into();
    check.query = query.map(Sql::portable).or(check.query);
    if query.is_none() {
        check.form().map_err(|error| error.at("the query is NULL, so in the fields"))?;
    }
    Ok(check)
}
