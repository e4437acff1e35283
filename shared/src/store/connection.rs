//! The connection that a call runs on, and which database is behind it.

use crate::base::Result;
use crate::engine::relations::Location;
use crate::engine::{Database, Session};
use crate::model::verdict::Identity;

pub struct Connection<'a> {
    pub db: &'a dyn Database,
    pub session: &'a Session,
    /// As it was when the call began.
    pub location: Location,
}

impl<'a> Connection<'a> {
    pub fn new(db: &'a dyn Database, session: &'a Session) -> Result<Self> {
        Ok(Self { db, session, location: db.engine().location(db)? })
    }

    pub fn identity(&self) -> Identity {
        Identity { dialect: self.db.dialect(), name: self.location.database.clone() }
    }
}
