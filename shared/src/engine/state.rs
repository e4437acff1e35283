//! What differs between the engines in canary's own tables, and in the cycles that write them.

use super::Database;
use super::relations::Location;
use crate::base::{Error, Result};

/// The schedule of a job that is given none.
pub const EVERY_FIVE_MINUTES: &str = "*/5 * * * *";

/// Two relations that find alerts to deliver without reading the whole outbox, as SQL for after FROM.
pub struct OutboxQueues {
    /// The undelivered alerts, oldest first: `id`, `claimed_until`, and whether it `is_first` of its check.
    pub all: &'static str,
    /// The first undelivered alert of each check: `id` and `claimed_until`. It takes a look-up for each.
    pub firsts: &'static str,
}

impl OutboxQueues {
    /// For an outbox that is an ordinary table.
    pub const OF_TABLE: Self = Self {
        all: include_str!("../../../sql/queue.sql"),
        firsts: include_str!("../../../sql/queue-firsts.sql"),
    };
}

pub trait StateTables {
    /// What goes before `records`, or another state table's name, to name it in SQL.
    fn state_prefix(&self, db: &dyn Database, location: &Location) -> String;

    fn has_state_tables(&self, db: &dyn Database, location: &Location) -> Result<bool>;

    /// Its first statement is a write. If a table is there already, the error is a `Duplicate`.
    fn create_state_tables(&self, db: &dyn Database, location: &Location) -> Result<()>;

    /// Makes the table that format 2 adds, unless it comes with the extension.
    fn create_acceptances_table(&self, db: &dyn Database, location: &Location) -> Result<()>;

    /// The table of the statements that have run once, as SQL; `None` if it isn't there.
    fn migrations_table(&self, db: &dyn Database) -> Result<Option<String>>;

    /// The same, made if need be.
    fn make_migrations_table(&self, db: &dyn Database) -> Result<String>;

    /// `None` while the outbox lacks the indexes that they need.
    fn outbox_queues(&self, db: &dyn Database, location: &Location) -> Result<Option<OutboxQueues>>;

    /// Adds those indexes, if a call can. It is a write.
    fn index_outbox(&self, db: &dyn Database, location: &Location) -> Result<()>;

    /// Whether a write failed because another call changed the state after this one's snapshot.
    fn is_superseded(&self, error: &Error) -> bool;

    /// Whether this server only replays another's writes.
    fn is_standby(&self, db: &dyn Database) -> Result<bool>;

    /// Tells whoever listens about a new alert, when the write commits. `notice` is a JSON object.
    fn announce_alert(&self, db: &dyn Database, notice: &str) -> Result<()>;

    /// What runs cycles from inside the database. The error says what to use where nothing can.
    fn scheduler(&self, db: &dyn Database) -> Result<&'static dyn Scheduler>;
}

/// Keeps one job for each role.
pub trait Scheduler {
    /// The statement that runs a cycle with these options.
    fn command(&self, db: &dyn Database, options: Option<&str>) -> Result<String>;

    /// Adds or replaces the job, and returns its id.
    fn schedule(&self, db: &dyn Database, cron: &str, command: &str) -> Result<i64>;

    /// Returns whether there was a job.
    fn unschedule(&self, db: &dyn Database) -> Result<bool>;
}
