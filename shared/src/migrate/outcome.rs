//! What `migrate_if_needed` returns.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MigrationStatus {
    UpToDate,
    Needed,
    Applied,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MigrationOutcome {
    pub status: MigrationStatus,
    pub message: String,
    pub statements: Vec<MigrationLine>,
}

/// What was found or done for one statement of the script.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MigrationLine {
    pub sql: String,
    pub needed: bool,
    /// The rows that it changed. It is absent unless the script was applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl MigrationStatus {
    /// As the JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::UpToDate => "up_to_date",
            Self::Needed => "needed",
            Self::Applied => "applied",
        }
    }
}

impl MigrationOutcome {
    pub(super) fn new(status: MigrationStatus, statements: Vec<MigrationLine>, has_script: bool) -> Self {
        let message = match status {
            MigrationStatus::UpToDate => "nothing to do".into(),
            MigrationStatus::Applied => "applied".into(),
            MigrationStatus::Needed if has_script => format!(
                "{} of {} statements have work to do; to apply them, call again with {{\"apply\": true}}",
                statements.iter().filter(|line| line.needed).count(),
                statements.len()
            ),
            MigrationStatus::Needed => {
                "the probe found work; to apply it, call again with the script and {\"apply\": true}".into()
            }
        };
        Self { status, message, statements }
    }
}
