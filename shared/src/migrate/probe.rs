//! A probe: the read that tells whether a step has work to do.

use std::ops::Range;
use std::rc::Rc;

use super::rows::Seed;
use crate::base::{Error, Result, Value};
use crate::engine::locks::JournalMode;
use crate::engine::migrations::{Condition, Definition, Lookup, SchemaObject, underivable};
use crate::engine::{Sandbox, SandboxedQuery, SqlOrigin};
use crate::sql::UserQuery;

pub enum Probe {
    Never,
    /// Never needed, for a reason that the user should hear.
    Noted(String),
    /// It stands for the record of this name, and is never asked.
    Once(String),
    /// Needed if the condition holds.
    Objects(Condition),
    /// Needed if `sql` returns a row. If it returns none but `doubt` does, nobody can tell.
    Rows {
        sql: String,
        doubt: Option<Doubt>,
    },
    /// The `Rows` of an INSERT with a long list of VALUES, whose SQL has a placeholder for a batch of them.
    Batched {
        probe: Box<Probe>,
        seed: Seed,
    },
    /// Needed if `sql`, which is made of the user's `query`, returns a row.
    Explicit {
        sql: String,
        query: Rc<UserQuery>,
    },
    /// Needed unless each object is as it is wanted, or if one of the steps `between` is needed:
    /// a DROP may be there to get a view or a trigger out of their way.
    Differs {
        objects: Vec<Wanted>,
        between: Range<usize>,
    },
    /// Needed if `sql` returns a row, or if one of the steps `between` it and the script's last word on
    /// its properties is needed.
    Properties {
        sql: String,
        between: Range<usize>,
    },
    /// Needed unless the pragma `sql` gives `wanted`. A query can read it only for `main`.
    Pragma {
        sql: String,
        wanted: i64,
    },
    JournalMode {
        schema: String,
        mode: String,
    },
}

pub struct Doubt {
    pub sql: String,
    pub why: String,
}

/// How the script leaves an object.
pub struct Wanted {
    pub object: SchemaObject,
    /// `None` if it leaves it absent.
    pub definition: Option<Box<dyn Definition>>,
}

impl Probe {
    pub fn any_row(sql: String) -> Self {
        Self::Rows { sql, doubt: None }
    }

    pub fn without_batches(self) -> Result<Self> {
        let Self::Batched { mut probe, seed } = self else { return Ok(self) };
        if let Self::Rows { sql, doubt } = &mut *probe {
            *sql = seed.fill(sql)?;
            if let Some(doubt) = doubt {
                doubt.sql = seed.fill(&doubt.sql)?;
            }
        }
        Ok(*probe)
    }

    /// As a plan shows it, once it is one piece of SQL.
    pub fn sql(&self) -> Option<String> {
        match self {
            Self::Never | Self::Noted(_) | Self::Objects(_) | Self::Batched { .. } => None,
            Self::Once(name) => Some(format!("-- it runs once, and is recorded as {name}")),
            Self::Rows { sql, .. }
            | Self::Explicit { sql, .. }
            | Self::Properties { sql, .. }
            | Self::Pragma { sql, .. } => Some(sql.clone()),
            Self::Differs { .. } => Some("-- the stored definition is compared with the script's".into()),
            Self::JournalMode { schema, .. } => Some(format!("PRAGMA {schema}.journal_mode")),
        }
    }

    /// Whether it finds work, leaving aside the steps that it is tied to. Call it inside the sandbox.
    pub fn ask(&self, sandbox: &Sandbox, origin: SqlOrigin, params: &[Value]) -> Result<bool> {
        let db = sandbox.db;
        match self {
            Self::Never | Self::Noted(_) => Ok(false),
            Self::Once(_) => Err(Error::internal("only the record decides this step")),
            Self::Objects(condition) => db.engine().holds(sandbox, origin, condition),
            // A plan that is kept would hold the time at which it was made.
            Self::Rows { sql, .. } if may_name_a_moment(sql) => {
                self.ask_about_rows(&|sql| db.has_rows(sandbox.origin(), sql, params))
            }
            Self::Rows { .. } => self.ask_about_rows(&|sql| db.has_rows(origin, sql, params)),
            Self::Batched { probe, seed } => {
                // No plan is kept, since together they would take the memory that the batches save.
                let finds = |sql: &str| db.has_rows(sandbox.origin(), sql, params);
                probe.ask_about_rows(&|sql| seed.any_batch(sql, &finds))
            }
            Self::Explicit { sql, query } => sandbox.has_rows(SandboxedQuery {
                sql: sql.clone(),
                params: params.to_vec(),
                parts: vec![query.clone()],
                ..SandboxedQuery::default()
            }),
            Self::Differs { objects, .. } => {
                for wanted in objects {
                    if wanted.differs(sandbox, origin)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Self::Properties { sql, .. } => db.has_rows(origin, sql, &[]),
            Self::Pragma { sql, wanted } => Ok(db.query_one::<i64>(sql, &[])? != *wanted),
            Self::JournalMode { schema, mode } => {
                db.engine().journal_mode_differs(db, schema, JournalMode::named(mode)?)
            }
        }
    }

    fn ask_about_rows(&self, has_rows: &dyn Fn(&str) -> Result<bool>) -> Result<bool> {
        let Self::Rows { sql, doubt } = self else { return Err(Error::internal("a probe has no rows")) };
        if has_rows(sql)? {
            return Ok(true);
        }
        match doubt {
            Some(doubt) if has_rows(&doubt.sql)? => Err(underivable(&doubt.why)),
            _ => Ok(false),
        }
    }
}

/// Whether a string in it may be one that Postgres reads as the present time or date.
fn may_name_a_moment(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase();
    let has_escapes = sql.contains('\\');
    has_escapes || ["now", "today", "tomorrow", "yesterday"].iter().any(|word| sql.contains(word))
}

impl Wanted {
    fn differs(&self, sandbox: &Sandbox, origin: SqlOrigin) -> Result<bool> {
        if let Some(definition) = &self.definition {
            return Ok(!definition.is_stored(sandbox, origin, &self.object)?);
        }
        sandbox.db.engine().holds(sandbox, origin, &Condition::exists(&self.object, Lookup::AsUsed))
    }
}
