//! Which checks a call is about.

use crate::base::{Error, Kind, Result};
use crate::model::pack::fold;
use crate::store::{Entry, Store};

/// Tells an empty database from a mistaken id, which have one error code.
pub const NO_CHECKS: &str = "there are no checks to judge: none is installed";

/// The checks that a call is about: those named, or every installed one. Never none.
pub fn select(store: &Store, only: Option<&[String]>) -> Result<Vec<Entry>> {
    let mut entries = match only {
        Some(ids) => ids.iter().map(|id| find(store, id)).collect::<Result<_>>()?,
        None => store.entries()?,
    };
    entries.sort_by(|a, b| a.check.id.cmp(&b.check.id));
    entries.dedup_by(|a, b| a.check.id == b.check.id);
    match only {
        _ if !entries.is_empty() => Ok(entries),
        Some(_) => Err(Error::input("there are no checks to judge: `only` is empty")),
        None => Err(Error::new(Kind::NoChecks, format!("{NO_CHECKS} in {}", store.location.database))
            .about(crate::base::Subject::Database(store.location.database.clone()))
            .hint(
                "Add some with canary_install or canary_define, or name bundled ones in the option `only`.",
            )),
    }
}

/// An installed check wins over a bundled one.
fn find(store: &Store, id: &str) -> Result<Entry> {
    let key = fold(id);
    if let Some(entry) = store.entry(id)?.or_else(|| Entry::bundled().find(|entry| entry.key() == key)) {
        return Ok(entry);
    }
    let known: Vec<_> = store.entries()?.into_iter().chain(Entry::bundled()).collect();
    let unknown = Error::new(Kind::NotFound, format!("there is no check {:?}", crate::base::value::cut(id)));
    Err(unknown.suggest(id, known.iter().map(|entry| entry.check.id.as_str())))
}
