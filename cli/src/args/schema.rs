//! The arguments of the commands that read a schema.

use std::path::PathBuf;
use std::time::Duration;

use canary_core::client;
use clap::Args;

use super::{Document, Each, Engine, Listing, duration};

#[derive(Args)]
pub struct Catalog {
    /// Leave out this table or view
    #[arg(long, value_name = "KEY")]
    pub exclude: Vec<String>,
    /// On Postgres, look only at this schema
    #[arg(long = "schema", value_name = "NAME")]
    pub schemas: Vec<String>,
    /// On Postgres, the schema whose names aren't qualified [default: public]
    #[arg(long, value_name = "NAME")]
    pub default_schema: Option<String>,
    /// The longest wait behind an exclusive lock
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = duration)]
    pub lock_timeout: Duration,
}

#[derive(Args)]
pub struct Export {
    /// Either engine [default: $DATABASE_URL]
    #[arg(long, value_name = "DSN", conflicts_with_all = ["sqlite", "postgres"])]
    pub db: Option<String>,
    /// With --postgres, the two schemas are merged
    #[arg(long, value_name = "DSN")]
    pub sqlite: Option<String>,
    #[arg(long, value_name = "DSN")]
    pub postgres: Option<String>,
    /// With --format markdown: read this declaration, and no database
    #[arg(long, value_name = "FILE", alias = "compare", conflicts_with_all = ["db", "sqlite", "postgres"])]
    pub from: Option<PathBuf>,
    /// On Postgres, also declare functions or policies
    #[arg(long, value_name = "KIND", value_parser = client::includable_kind, conflicts_with = "from")]
    pub include: Vec<String>,
    #[command(flatten)]
    pub catalog: Catalog,
    #[arg(long, default_value = "json")]
    pub format: Document,
}

#[derive(Args)]
pub struct Attest {
    #[arg(long, value_name = "DSN")]
    pub sqlite: Option<String>,
    #[arg(long, value_name = "DSN")]
    pub postgres: Option<String>,
    /// Under --each-schema, the same as --postgres [default: $DATABASE_URL]
    #[arg(long, value_name = "DSN", requires = "each_schema", conflicts_with = "postgres")]
    pub db: Option<String>,
    #[command(flatten)]
    pub each: Each,
    /// The declaration
    #[arg(long, value_name = "FILE")]
    pub compare: PathBuf,
    /// Attest one engine, and say that the proof is incomplete
    #[arg(long, value_name = "ENGINE")]
    pub only: Option<Engine>,
    /// Fail if this table inventory is stale; by itself it needs no database
    #[arg(long, value_name = "FILE")]
    pub check_markdown: Option<PathBuf>,
    /// Leave this field, such as position or index.name, out of the comparison
    #[arg(long, value_name = "FIELD", value_parser = client::ignorable_field)]
    pub ignore: Vec<String>,
    #[command(flatten)]
    pub catalog: Catalog,
}

#[derive(Args)]
pub struct Diff {
    /// The database to compare with
    pub a: String,
    /// The database whose differences are shown
    pub b: String,
    /// On Postgres, also compare functions or policies
    #[arg(long, value_name = "KIND", value_parser = client::includable_kind)]
    pub include: Vec<String>,
    /// Leave this field, such as position or index.name, out of the comparison
    #[arg(long, value_name = "FIELD", value_parser = client::ignorable_field)]
    pub ignore: Vec<String>,
    #[command(flatten)]
    pub catalog: Catalog,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}
