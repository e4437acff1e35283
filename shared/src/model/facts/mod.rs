//! Facts: rows from outside a check's own SQL, where each came from, and whether it can be trusted.

mod cells;
mod input;
mod values;

use serde::{Deserialize, Serialize};

pub use input::{FactInput, write_rows};

use crate::base::Rows;
use crate::base::time::Instant;
use crate::model::pack::{Fact, Need};
use crate::sql::Relation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Call,
    Relation,
    Report,
    Default,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Relation => "relation",
            Self::Report => "report",
            Self::Default => "default",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FactState {
    Up,
    Unavailable,
    Stale,
    NotRead,
}

/// What a verdict says about one fact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub state: FactState,
    pub from: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<Instant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// How a fact's rows reach SQL.
pub enum Body {
    /// Read outside the snapshot. Empty unless the fact is up.
    Rows(Rows),
    /// Not a fact, but a check's memory in the guise of one.
    Remembered(Rows),
    Relation(Relation),
    Default,
}

/// One fact, as one check sees it.
pub struct Reading<'a> {
    pub name: &'a str,
    pub fact: &'a Fact,
    pub need: Need,
    pub provenance: Provenance,
    pub body: Body,
}

impl Provenance {
    pub const NOT_READ: Self = Self { state: FactState::NotRead, from: None, observed_at: None, error: None };

    pub fn up(from: Source) -> Self {
        Self { state: FactState::Up, from: Some(from), ..Self::NOT_READ }
    }
}

impl Reading<'_> {
    pub fn is_up(&self) -> bool {
        self.provenance.state == FactState::Up
    }

    /// Whether it was read at another instant than the database, and so can race with it.
    pub fn is_outside(&self) -> bool {
        self.is_up() && matches!(self.body, Body::Rows(_))
    }

    /// How this fact keeps its check from passing, if it does.
    pub fn blind_spot(&self) -> Option<BlindSpot> {
        if self.need == Need::Witness {
            return None;
        }
        let name = self.name;
        match self.provenance.state {
            FactState::Up => None,
            FactState::NotRead if self.need == Need::Required => Some(BlindSpot::not_supplied(name)),
            FactState::NotRead => None,
            FactState::Unavailable => {
                let error = self.provenance.error.as_deref().unwrap_or("");
                Some(BlindSpot::new("fact_unavailable", format!("the fact {name} is unavailable: {error}")))
            }
            FactState::Stale => {
                let at = self.provenance.observed_at.map(|at| at.to_string()).unwrap_or_default();
                let max_age = self.fact.max_age();
                let message = format!("the fact {name} was observed at {at}, more than {max_age} from now");
                Some(BlindSpot::new("fact_stale", message))
            }
        }
    }
}

/// Something that a check can't see, and that so keeps it from passing.
pub struct BlindSpot {
    pub reason: String,
    pub message: String,
}

impl BlindSpot {
    pub fn new(reason: &str, message: String) -> Self {
        Self { reason: reason.into(), message }
    }

    pub fn not_supplied(fact: &str) -> Self {
        Self::new("fact_not_read", format!("the fact {fact} was not supplied"))
    }

    /// The reason of the first, with a message that names them all.
    pub fn combine(spots: Vec<Self>) -> Option<Self> {
        let messages: Vec<_> = spots.iter().map(|spot| spot.message.as_str()).collect();
        Some(Self::new(&spots.first()?.reason, messages.join("; ")))
    }
}
