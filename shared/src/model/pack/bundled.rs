//! The packs that are built into the library.

use std::sync::{Arc, OnceLock};

use super::read::read_toml;
use super::{Check, Pack, PackDefinition, PackScope, fold};
use crate::base::value::cut;
use crate::base::{Error, Kind, Result, Subject};

struct BundledPack {
    name: &'static str,
    text: &'static str,
    /// It is parsed when it is first asked for, so loading the library costs nothing.
    parsed: OnceLock<Pack>,
}

static BUNDLED: [BundledPack; 2] = [
    BundledPack {
        name: "fleet",
        text: include_str!("../../../../sql/packs/fleet.toml"),
        parsed: OnceLock::new(),
    },
    BundledPack {
        name: "health",
        text: include_str!("../../../../sql/packs/health.toml"),
        parsed: OnceLock::new(),
    },
];

impl BundledPack {
    fn named(name: &str) -> Option<&'static Self> {
        let key = fold(name);
        BUNDLED.iter().find(|bundled| bundled.name == key)
    }

    fn pack(&self) -> &Pack {
        self.parsed.get_or_init(|| {
            let definition = read_toml(self.text).expect("the test suite installs every bundled pack");
            Pack {
                scope: Arc::new(definition.scope()),
                name: definition.name,
                checks: definition.checks.into_iter().map(Check::from_stored).map(Arc::new).collect(),
            }
        })
    }
}

/// Each has its checks for both engines.
pub fn bundled_packs() -> impl Iterator<Item = &'static Pack> {
    BUNDLED.iter().map(BundledPack::pack)
}

/// The bundled check with the same id and the same `query` or `queries`.
pub fn bundled_twin(check: &Check) -> Option<&'static Check> {
    let own = check.definition();
    if own.query.is_none() && own.queries.is_none() {
        return None;
    }
    let mut bundled = bundled_packs().flat_map(|pack| &pack.checks).map(Arc::as_ref);
    bundled.find(|twin| {
        let theirs = twin.definition();
        theirs.id == own.id && theirs.query == own.query && theirs.queries == own.queries
    })
}

/// What the checks of the bundled pack of this name have in common.
pub fn bundled_scope(name: &str) -> Option<Arc<PackScope>> {
    BundledPack::named(name).map(|bundled| bundled.pack().scope.clone())
}

/// A bundled pack as it is written, to be installed or tried.
pub(super) fn definition(name: &str) -> Result<PackDefinition> {
    let Some(bundled) = BundledPack::named(name) else {
        return Err(Error::new(Kind::NoBundledPack, format!("there is no bundled pack {:?}", cut(name)))
            .about(Subject::Pack(cut(name)))
            .suggest(name, BUNDLED.iter().map(|bundled| bundled.name))
            .hint("To install a file, pass its text rather than its path."));
    };
    let pack = bundled.pack();
    let checks = pack.checks.iter().map(|check| check.definition().clone()).collect();
    Ok(PackDefinition::from_parts(&pack.name, &pack.scope, checks))
}
