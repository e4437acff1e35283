//! Runs users' SQL so that it changes nothing, and so that an empty result can be believed.

use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;

use super::helpers::{HELPERS, SQLITE_HELPERS};
use super::relations::{Located, Location};
use super::session::{CallShape, Context, nested};
use super::sqlite::master::Master;
use super::sqlite::views::StoredViews;
use super::{Database, Row, Scope, Session, Sink, SqlOrigin};
use crate::base::{Error, Result, Value};
use crate::sql::admission::Parameters;
use crate::sql::user_query::HelperSchema;
use crate::sql::{Relation, UserQuery};

pub struct Sandbox<'a> {
    pub db: &'a dyn Database,
    pub session: &'a Session,
    pub location: &'a Location,
    /// Empty on SQLite.
    pub search_path: String,
    pub timeout: Option<Duration>,
    pub spoiled_by: SpoiledBy,
    /// Unused on Postgres.
    pub master: Master,
}

/// Which changes, committed after the snapshot was taken, make what was read worthless.
#[derive(Clone, Copy)]
pub enum SpoiledBy {
    /// A table's being truncated, rewritten or replaced, after which it looks empty.
    NewStorage,
    /// Any change to the definition of something that was read.
    NewDefinition,
}

/// A statement of canary's that has users' queries in it.
#[derive(Default)]
pub struct SandboxedQuery {
    pub sql: String,
    pub params: Vec<Value>,
    /// The users' queries that it is made of.
    pub parts: Vec<Rc<UserQuery>>,
    /// Whether it reads a fact from outside the snapshot.
    pub outside: bool,
}

impl SandboxedQuery {
    /// The first helper that it may call.
    pub fn helper(&self) -> Option<&'static str> {
        let mut names = HELPERS.iter().chain(SQLITE_HELPERS).map(|helper| helper.name);
        names.find(|name| self.parts.iter().any(|part| part.possible_calls.contains(*name)))
    }

    pub fn then(mut self, clause: &str) -> Self {
        self.sql += clause;
        self
    }
}

#[derive(Deserialize)]
pub struct TemporaryRelation {
    /// In lower case.
    pub name: String,
    pub is_view: bool,
}

/// A place in a stored view that the engine may read otherwise than it was meant.
#[derive(Clone)]
pub struct Misreading {
    pub message: String,
    /// If not, it may be as its author wants it.
    pub is_certain: bool,
}

/// What each engine's own read-only scope lets through, and so must be stopped here.
pub trait Guards {
    /// The context, for the other processes that may work on a query.
    fn share_context(&self, context: &Context) -> String;

    /// Runs the query, unless it could write in a way that the engine wouldn't stop.
    fn run_vetted(&self, sandbox: &Sandbox, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()>;

    /// The query, for a client that has no helpers. It is an error if they can't be done without.
    fn without_helpers(&self, query: &SandboxedQuery) -> Result<String>;

    /// Fails if what has been read may not be what the snapshot holds.
    fn confirm_reads(&self, sandbox: &Sandbox) -> Result<()>;

    /// Whether any table or view at all has changed since the snapshot was taken.
    fn is_schema_newer_than_snapshot(&self, db: &dyn Database) -> Result<bool>;

    /// What an error of the engine's means, when it was raised inside the sandbox.
    fn explain_refusal(&self, error: Error) -> Error;

    /// The temporary tables and views that the engine would take for a real one of the same name.
    fn temporaries(&self, sandbox: &Sandbox) -> Result<Vec<TemporaryRelation>>;

    /// Those in the view that a check means by this name, if it is one, and in the views under it.
    fn misreadings(
        &self,
        sandbox: &Sandbox,
        views: &StoredViews,
        relation: &Relation,
    ) -> Result<Vec<Misreading>>;
}

impl Sandbox<'_> {
    pub fn origin(&self) -> SqlOrigin<'_> {
        SqlOrigin::User { search_path: &self.search_path }
    }

    pub fn repeated(&self) -> SqlOrigin<'_> {
        SqlOrigin::Repeated { search_path: &self.search_path }
    }

    /// Runs `body` read-only and within the time limit, with `context` behind the helpers.
    pub fn enter<T>(&self, context: Context, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let engine = self.db.engine();
        let shared = engine.share_context(&context);
        let scope = Scope::Sandbox { timeout: self.timeout, context: &shared };
        let result = self.session.with_context(context, || {
            self.db.within(scope, || {
                let value = body()?;
                engine.confirm_reads(self)?;
                Ok(value)
            })
        });
        result.map_err(|error| engine.explain_refusal(error))
    }

    /// Call it inside [`Self::enter`].
    pub fn run(&self, query: &SandboxedQuery, sink: &mut dyn Sink) -> Result<()> {
        for part in &query.parts {
            self.refuse_nested_calls(part)?;
        }
        self.db.engine().run_vetted(self, query, sink)
    }

    /// Call it inside [`Self::enter`].
    pub fn has_rows(&self, query: SandboxedQuery) -> Result<bool> {
        let mut found = false;
        self.run(&query.then(" LIMIT 1"), &mut |_: &dyn Row| {
            found = true;
            Ok(())
        })?;
        Ok(found)
    }

    /// The table or view that a check means by this name. Call it inside [`Self::enter`].
    pub fn locate(&self, relation: &Relation) -> Result<Option<Located>> {
        self.db.engine().locate(self.db, self.location, self.repeated(), relation)
    }

    /// The tables and views that a check can name with this schema, or with none. Call it inside [`Self::enter`].
    pub fn relation_names(&self, schema: Option<&str>) -> Result<Vec<String>> {
        self.db.engine().relation_names(self.db, self.location, self.repeated(), schema)
    }

    /// The temporary tables and views that the engine would take for a real one of the same name.
    pub fn temporaries(&self) -> Result<Vec<TemporaryRelation>> {
        self.db.engine().temporaries(self)
    }

    /// The session refuses a nested call when it is reached; this refuses it even when no row reaches it.
    fn refuse_nested_calls(&self, query: &UserQuery) -> Result<()> {
        if let Some(name) = query.possible_calls.iter().find(|name| self.session.reserved(name).is_some()) {
            return Err(nested(name));
        }
        let mut relations =
            query.reads.iter().flat_map(|reads| &reads.relations).map(|used| &used.relation.name);
        match relations.find(|name| self.session.reserved(name) == Some(CallShape::Table)) {
            Some(name) => Err(nested(name)),
            None => Ok(()),
        }
    }
}

/// Reads a user's query for this database.
pub fn read_query(db: &dyn Database, sql: &str, parameters: Parameters) -> Result<UserQuery> {
    let is_helper = |name: &str| HELPERS.iter().any(|helper| helper.name == name);
    let schema = db.postgres().and_then(|session| session.extension_schema.as_deref());
    let helpers = schema.map(|schema| HelperSchema { schema, is_helper });
    UserQuery::parse(db.dialect(), sql, parameters, helpers)
}
