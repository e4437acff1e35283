//! The command line.

mod daily;
mod databases;
mod parse;
mod schema;

use std::path::PathBuf;
use std::time::Duration;

use canary_core::api::results::Severity;
use canary_core::base::time::TimeSpan;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
pub use daily::*;
pub use databases::*;
pub use parse::parse;
pub use schema::*;

pub use crate::output::Listing;
use crate::output::{Format, Printing};

const EXIT_CODES: &str = "Exit codes: 0 holds or equal, 2 bad usage or input, 3 could not observe, \
                          4 violated or different, 5 unsupported";

/// Your application's invariants, checked inside its own SQLite or Postgres database
#[derive(Parser)]
#[command(name = "canary", version = versions(), after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Judge checks now, without writing anything
    Check(Check),
    /// Run one cycle: judge, record, and deliver alerts
    Run(Run),
    /// Run cycles until stopped, and alert if the database itself is down
    Watch(Watch),
    /// Show each check's latest verdict and recent history
    Status(Status),
    /// Write one HTML page about what is wrong now, and each check's history
    Report(Page),
    /// List the installed checks
    List(List),
    /// Print every violation of one check
    Findings(Findings),
    /// Print what a check reads, and a query for its violations that any client can run
    Explain(Explain),
    /// Show what cycles have recorded, as runs of equal verdicts
    History(History),
    /// Show the alerts that cycles have raised
    Alerts(Alerts),
    /// Accept present violations as known, so that only new ones count
    Accept(Accept),
    /// Make a check's accepted violations count again
    Unaccept(Unaccept),
    /// Hold back a check's alerts for a time
    Mute(Mute),
    /// Print a starter pack for the live schema and data
    Init(Init),
    /// Install a pack of checks
    Install(Install),
    /// Remove a pack and its checks
    Uninstall(Uninstall),
    /// Remove the triggers of enforced and tracked checks, for a bulk load or another tool's migration
    Suspend(Suspend),
    /// Make the triggers again, and judge enforced checks in full
    Resume(List),
    /// Judge checks on their examples, to see that they can fire
    Prove(Prove),
    /// Find out whether a script has work to do, and do it if asked
    Migrate(Migrate),
    /// Show who holds the database's locks
    Locks(Locks),
    /// Switch a SQLite file's journal mode, or name who prevents it
    JournalMode(JournalMode),
    /// Write the declaration of a live schema, or a declaration's tables as Markdown
    Export(Export),
    /// Prove that a live SQLite and a live Postgres match one declaration
    Attest(Attest),
    /// Compare the schemas of two live databases
    Diff(Diff),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder, for a package
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Document {
    Json,
    Markdown,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Engine {
    Sqlite,
    Postgres,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MessageFormat {
    Slack,
    Json,
}

#[derive(Args)]
pub struct Judging {
    /// Only these checks, installed or bundled [default: all that are installed]
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// Only checks that have this tag, or another that is given
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// Leave out this check
    #[arg(long, value_name = "ID")]
    pub skip: Vec<String>,
    /// How many violations to show or send for a check; with 0, no text that could quote a row either [default: 10]
    #[arg(long, value_name = "N")]
    pub sample: Option<u32>,
    /// Judge tracked checks in full too
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub reading: Reading,
}

/// What any command that judges a check can be given.
#[derive(Args)]
pub struct Reading {
    #[command(flatten)]
    pub databases: Databases,
    /// Use this pack instead of what is installed; a cycle then keeps all state in the state file
    #[arg(long, value_name = "FILE_OR_NAME")]
    pub pack: Option<PathBuf>,
    /// A file of accepted keys, which `accept` writes
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Collect a fact from a shell command, or from @FILE: JSON, JSON Lines, or CSV with a header
    #[arg(long = "fact", value_name = "NAME=COMMAND", value_parser = named)]
    pub facts: Vec<Named>,
    /// How long a collector may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub fact_timeout: Duration,
    /// Override one of the pack's parameters
    #[arg(long = "param", value_name = "NAME=NUMBER", value_parser = named)]
    pub params: Vec<Named>,
    /// How long each check may take
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
}

/// How a command whose result has a status for each check ends.
#[derive(Args)]
pub struct Ending {
    /// Exit with 4 only for a failure of this severity or a higher one
    #[arg(long, value_name = "SEVERITY", default_value = "minor", ignore_case = true,
          value_parser = PossibleValuesParser::new(["minor", "major", "critical"]).map(severity))]
    pub fail_on: Severity,
    #[arg(long, default_value = "table")]
    pub format: Format,
}

impl Ending {
    pub fn printing(&self) -> Printing {
        Printing { format: self.format, fail_on: self.fail_on }
    }
}

fn severity(name: String) -> Severity {
    Severity::parse(&name.to_lowercase()).unwrap_or(Severity::Minor)
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub judging: Judging,
    /// A fixed clock, for tests and replays
    #[arg(long, value_name = "TIME")]
    pub now: Option<String>,
    #[command(flatten)]
    pub ending: Ending,
}

#[derive(Args)]
pub struct Cycling {
    #[command(flatten)]
    pub judging: Judging,
    /// Deliver alerts to this URL
    #[arg(long, value_name = "URL", env = "CANARY_WEBHOOK", hide_env_values = true)]
    pub webhook: Option<String>,
    /// [default: slack for hooks.slack.com, otherwise json]
    #[arg(long, value_name = "FORMAT")]
    pub webhook_format: Option<MessageFormat>,
    /// How long the webhook may take to answer
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub webhook_timeout: Duration,
    /// Where to keep what the database can't; for many databases, a folder [default: under $STATE_DIRECTORY or ~/.local/state/canary]
    #[arg(long, value_name = "FILE", alias = "state-file")]
    pub state: Option<PathBuf>,
    /// A database that takes longer over one cycle counts as down
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub cycle_timeout: Duration,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub cycling: Cycling,
    /// How long to keep trying a failing webhook; the next run goes on from there
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub retry_for: Duration,
    /// A fixed clock, for tests and replays
    #[arg(long, value_name = "TIME")]
    pub now: Option<String>,
    #[command(flatten)]
    pub ending: Ending,
}

#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    pub cycling: Cycling,
    /// From the start of one cycle to the start of the next
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub every: Duration,
    /// A line for each cycle
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub databases: Databases,
    #[command(flatten)]
    pub ending: Ending,
}

#[derive(Args)]
pub struct Init {
    /// Write it to this file, which must not exist [default: standard output]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub database: Database,
    #[command(flatten)]
    pub catalog: Catalog,
}

#[derive(Args)]
pub struct Install {
    /// A TOML or JSON file, - for standard input, or a bundled pack's name
    #[arg(value_name = "FILE_OR_NAME")]
    pub pack: PathBuf,
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Prove {
    /// Only these checks [default: all that are installed, or else the bundled ones]
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub database: Database,
    /// Prove this pack instead of what is installed
    #[arg(long, value_name = "FILE_OR_NAME")]
    pub pack: Option<PathBuf>,
    #[arg(long, default_value = "table")]
    pub format: Format,
}

#[derive(Args)]
pub struct Migrate {
    /// The script, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub databases: Databases,
    /// Do the work, if there is any
    #[arg(long)]
    pub apply: bool,
    /// What becomes of a statement that no probe can decide
    #[arg(long, value_name = "WHAT", value_parser = ["refuse", "once"])]
    pub unprobed: Option<String>,
    /// Record the statements that run once without running them, for a database that has had them
    #[arg(long)]
    pub mark_applied: bool,
    /// Create the SQLite file if it is missing
    #[arg(long, requires = "apply")]
    pub create: bool,
    /// Print the probes as plain SQL, for drivers that can't load extensions
    #[arg(long, conflicts_with_all = ["apply", "require", "format", "mark_applied", "each_db", "each_schema"])]
    pub emit_probes: bool,
    /// Bind :NAME to a JSON value, or else to text. 1.10 is text, which keeps its last zero
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = named)]
    pub params: Vec<Named>,
    /// A check that must pass before anything is changed
    #[arg(long, value_name = "ID")]
    pub require: Vec<String>,
    /// Enforce SQLite's foreign keys, as your application's connections may
    #[arg(long)]
    pub foreign_keys: bool,
    /// The longest wait for a lock
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    pub lock_timeout: Duration,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Locks {
    #[command(flatten)]
    pub database: Database,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct JournalMode {
    /// wal or delete; the others last only as long as a connection [default: show the mode]
    pub mode: Option<String>,
    #[command(flatten)]
    pub database: Database,
    /// The longest wait for other connections
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    pub lock_timeout: Duration,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

/// An argument of the form `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub name: String,
    pub value: String,
}

fn named(text: &str) -> Result<Named, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok(Named { name: name.into(), value: value.into() }),
        _ => Err("expected a name, then = and its value"),
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    match TimeSpan::parse(text).map(TimeSpan::duration) {
        Ok(duration) if (1..=u128::from(u32::MAX)).contains(&duration.as_millis()) => Ok(duration),
        _ => Err("expected a duration such as 90s, 15m or 24h, from 1ms to 49d"),
    }
}

fn versions() -> &'static str {
    format!("{} (SQLite {})", env!("CARGO_PKG_VERSION"), rusqlite::version()).leak()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_have_an_equals_sign_but_needs_a_name() {
        assert_eq!(named("a=b=c"), Ok(Named { name: "a".into(), value: "b=c".into() }));
        assert!(named("=b").is_err());
    }

    #[test]
    fn a_duration_is_neither_zero_nor_endless() {
        assert_eq!(duration("90s"), Ok(Duration::from_secs(90)));
        assert!(duration("0s").is_err());
        assert!(duration("50d").is_err());
    }
}
