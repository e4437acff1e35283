//! Telling a check's id from a DSN or a webhook's URL that was typed in its place.

use canary_core::api::calls;
use canary_core::{Error, Kind, Result};
use serde::Deserialize;

use crate::db::Db;
use crate::secrets;

/// The database would quote an unknown id in its error, and so in its log. One that looks like an
/// address is therefore sent only if it is installed, or is in the text of the `pack` that is tried.
pub fn refuse_misplaced_secrets(db: &Db, ids: &[String], pack: Option<&str>) -> Result<()> {
    #[derive(Deserialize)]
    struct Installed {
        id: String,
    }

    for id in ids.iter().filter(|id| secrets::may_be_in(id)) {
        let id = id.to_lowercase();
        let is_known = match pack {
            Some(pack) => pack.to_lowercase().contains(&id),
            None => {
                let installed: Vec<Installed> = db.table(&calls::INVARIANTS, &[])?;
                installed.iter().any(|check| check.id.to_lowercase() == id)
            }
        };
        if !is_known {
            return Err(Error::new(Kind::NotFound, format!("there is no check {}", secrets::MASK))
                .hint("A database is named with --db, and a webhook with --webhook."));
        }
    }
    Ok(())
}
