//! The arguments of the commands that show and steer what is installed.

use clap::Args;

use super::{Databases, Judging, Listing, Reading};
use crate::output::RowFormat;

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Findings {
    pub id: String,
    #[command(flatten)]
    pub reading: Reading,
    #[arg(long, default_value = "table")]
    pub format: RowFormat,
}

#[derive(Args)]
pub struct Explain {
    pub id: String,
    #[command(flatten)]
    pub reading: Reading,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct History {
    /// Only these checks
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Alerts {
    #[command(flatten)]
    pub of: History,
    /// Only those that no webhook has taken
    #[arg(long)]
    pub undelivered: bool,
}

#[derive(Args)]
pub struct Accept {
    /// Only these checks [default: all that have violations]
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// For whoever finds them accepted
    #[arg(long, value_name = "TEXT", required_unless_present = "baseline")]
    pub why: Option<String>,
    /// Only this key, as `findings` shows it: 17, or [17,"a"] for one of several columns
    #[arg(long = "key", value_name = "KEY", requires = "ids", allow_negative_numbers = true)]
    pub keys: Vec<String>,
    /// When they count again: a time, or a duration such as 30d
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Unaccept {
    pub id: String,
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Mute {
    pub id: String,
    /// Such as 2h; 0s ends a mute
    pub duration: String,
    /// For whoever finds the check muted
    #[arg(long, value_name = "TEXT")]
    pub why: String,
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Uninstall {
    /// The pack's name
    pub pack: String,
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Suspend {
    /// For whoever finds it suspended
    #[arg(long, value_name = "TEXT")]
    pub why: String,
    #[command(flatten)]
    pub databases: Databases,
    #[arg(long, default_value = "table")]
    pub format: Listing,
}

#[derive(Args)]
pub struct Page {
    #[command(flatten)]
    pub judging: Judging,
}
