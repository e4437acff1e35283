//! The arguments that name one database, or many.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use clap::builder::{FalseyValueParser, NonEmptyStringValueParser};

use super::{Named, duration, named};

pub const STATE_SCHEMA: &str = "canary_state";

#[derive(Args)]
pub struct Database {
    /// A SQLite file, a sqlite: or postgres: URL, or a libpq keyword string [default: $DATABASE_URL]
    #[arg(long, value_name = "DSN")]
    pub db: Option<String>,
    /// Attach another SQLite file, by its path or file: URI; one named canary holds canary's state
    #[arg(long, value_name = "NAME=FILE", value_parser = named)]
    pub attach: Vec<Named>,
    /// On Postgres, do without the extension even if it is installed
    #[arg(long, env = "CANARY_NO_EXTENSION", value_parser = FalseyValueParser::new())]
    pub no_extension: bool,
    /// On Postgres, insist on the extension, even beside state that was kept without it
    #[arg(long, conflicts_with = "no_extension")]
    pub extension: bool,
    /// Where state is kept on Postgres without the extension
    #[arg(long, value_name = "SCHEMA", env = "CANARY_STATE_SCHEMA", default_value = STATE_SCHEMA,
          value_parser = NonEmptyStringValueParser::new())]
    pub state_schema: String,
}

#[derive(Args)]
pub struct Each {
    /// Every SQLite file that a quoted pattern matches, or every database that @FILE lists
    #[arg(long, value_name = "GLOB", conflicts_with = "db")]
    pub each_db: Vec<String>,
    /// On Postgres, every schema that a pattern such as 'tenant_*' matches
    #[arg(long, value_name = "PATTERN", conflicts_with = "each_db")]
    pub each_schema: Vec<String>,
    /// How many of them to work on at once
    #[arg(long, value_name = "N", default_value = "8")]
    pub jobs: NonZeroUsize,
    /// How long one of them may take over one call [default: 5m, and no limit for migrate]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub tenant_timeout: Option<Duration>,
}

#[derive(Args)]
pub struct Databases {
    #[command(flatten)]
    pub one: Database,
    #[command(flatten)]
    pub each: Each,
}

impl Database {
    pub fn named(db: Option<String>) -> Self {
        Self {
            db,
            attach: Vec::new(),
            no_extension: false,
            extension: false,
            state_schema: STATE_SCHEMA.into(),
        }
    }
}

impl Each {
    pub fn is_asked(&self) -> bool {
        !self.each_db.is_empty() || !self.each_schema.is_empty()
    }
}
