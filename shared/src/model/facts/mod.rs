//! Facts: rows from outside a check's own SQL, where each came from, and whether it can be trusted.

mod cells;
mod fields;
mod input;
mod output;
mod values;

use serde::{Deserialize, Serialize};

pub use input::FactInput;
pub use output::{RowsWriter, write_rows};

use crate::base::Rows;
use crate::base::time::Instant;
use crate::base::value::cut;
use crate::model::pack::{Fact, Need};
use crate::model::verdict::{Status, Verdict};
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
    /// The declared columns that none of its rows has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent_columns: Vec<String>,
}

/// A caller's rows, as one declaration of the fact reads them.
#[derive(Clone, Default)]
pub struct TypedFact {
    pub rows: Rows,
    /// The declared columns that none of the rows has, if there are rows.
    pub absent_columns: Vec<String>,
    /// Why they can't be this fact's rows. There are then none.
    pub misfit: Option<String>,
}

impl TypedFact {
    fn new(rows: Rows, absent_columns: Vec<String>) -> Self {
        if rows.is_empty() {
            return Self::default();
        }
        Self { rows, absent_columns, misfit: None }
    }

    fn misfit(why: String) -> Self {
        Self { misfit: Some(why), ..Self::default() }
    }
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
    pub const NOT_READ: Self = Self {
        state: FactState::NotRead,
        from: None,
        observed_at: None,
        error: None,
        absent_columns: Vec::new(),
    };

    pub fn up(from: Source) -> Self {
        Self { state: FactState::Up, from: Some(from), ..Self::NOT_READ }
    }

    /// With what reading the rows has shown.
    pub fn given(self, typed: &TypedFact) -> Self {
        match &typed.misfit {
            Some(why) => Self { state: FactState::Unavailable, error: Some(why.clone()), ..self },
            None => Self { absent_columns: typed.absent_columns.clone(), ..self },
        }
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

    /// What the verdict's message says of the columns that no row has, if there are any.
    pub fn note_of_absent_columns(&self) -> Option<String> {
        let columns = &self.provenance.absent_columns;
        if columns.is_empty() {
            return None;
        }
        Some(format!("no row of the fact {} has {}, read as NULL", self.name, columns.join(" or ")))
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

    /// A check that couldn't see everything doesn't pass, though the violations that it found stand.
    pub fn spoil(&self, verdict: &mut Verdict) {
        if verdict.status == Status::Pass {
            verdict.set(Status::Blind, &self.reason, &self.message);
        } else {
            verdict.may_be_more = true;
            verdict.note(&format!("there may be more, since {}", cut(&self.message)));
        }
    }

    /// The reason of the first, with a message that names them all.
    pub fn combine(spots: Vec<Self>) -> Option<Self> {
        let messages: Vec<_> = spots.iter().map(|spot| spot.message.as_str()).collect();
        Some(Self::new(&spots.first()?.reason, messages.join("; ")))
    }
}
