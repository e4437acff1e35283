//! What an attestation found. `canary_attest_report` gives it as JSON, and `canary_attest` as rows.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::Ignored;
use crate::base::{Value, json};
use crate::catalog::fields::Artifact;

/// The columns of [`Difference::row`].
pub const COLUMNS: [&str; 6] = ["artifact", "key", "problem", "field", "declared", "observed"];

#[derive(Debug, Serialize, Deserialize)]
pub struct AttestationReport {
    pub status: AttestationStatus,
    pub differences: Vec<Difference>,
    /// What the declaration says, and nothing in the database could confirm.
    pub declared_only: Vec<DeclaredOnly>,
    /// The differences that the declaration accepts.
    pub accepted: Vec<Difference>,
    /// What is worth changing in the declaration, and is no difference. An extension of version 0.1 gives none.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The fields that were left out of the comparison.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AttestationStatus {
    Equal,
    Different,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Problem {
    /// It is declared, and isn't live.
    Missing,
    /// It is live, and isn't declared.
    Unexpected,
    Changed,
    /// An annotation's rule is broken, something wasn't understood, or an accepted difference is gone.
    Rule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// The name of a kind of artifact. For an `accepted` entry that covers nothing, whatever that names.
    pub artifact: String,
    pub key: String,
    pub problem: Problem,
    /// `None` if the whole artifact is missing or unexpected.
    pub field: Option<String>,
    pub declared: JsonText,
    pub observed: JsonText,
}

/// One side of a difference. It is held as text, since a whole artifact's tree takes two kilobytes.
#[derive(Clone, Debug)]
pub struct JsonText(Box<str>);

impl JsonText {
    pub fn tree(&self) -> Json {
        json::parse(&self.0).expect("it was written from JSON")
    }
}

impl From<Json> for JsonText {
    fn from(tree: Json) -> Self {
        Self(json::write(&tree).as_str().into())
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.tree().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(Self::from)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeclaredOnly {
    pub artifact: String,
    pub key: String,
    pub field: String,
    pub declared: Json,
}

/// What has been found so far, before the accepted differences are set apart.
#[derive(Default)]
pub(super) struct Discrepancies {
    pub differences: Vec<Difference>,
    pub declared_only: Vec<DeclaredOnly>,
    /// What differs in canonical form, whether or not it does in meaning.
    pub in_canonical_form: Vec<Difference>,
    /// The positions of the columns that a moved one has passed.
    pub passed: Vec<Difference>,
    pub notes: Vec<String>,
}

impl Problem {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Unexpected => "unexpected",
            Self::Changed => "changed",
            Self::Rule => "rule",
        }
    }
}

impl Difference {
    pub(super) fn is_among(&self, ignored: &Ignored) -> bool {
        ignored.has(&self.artifact, self.field.as_deref())
    }

    pub fn row(&self) -> Vec<Value> {
        let json = |value: Json| if value.is_null() { Value::Null } else { Value::json(&value) };
        vec![
            self.artifact.as_str().into(),
            self.key.as_str().into(),
            self.problem.name().into(),
            self.field.as_deref().into(),
            json(self.declared.tree()),
            json(self.observed.tree()),
        ]
    }
}

impl Discrepancies {
    pub fn leave_out(&mut self, ignored: &Ignored) {
        self.differences.retain(|found| !found.is_among(ignored));
        self.declared_only.retain(|found| !ignored.has(&found.artifact, Some(&found.field)));
    }

    pub fn table_differs(
        &mut self,
        table: &str,
        problem: Problem,
        field: &str,
        declared: Json,
        observed: Json,
    ) {
        self.differences.push(Difference {
            artifact: Artifact::Table.name().into(),
            key: table.into(),
            problem,
            field: Some(field.into()),
            declared: declared.into(),
            observed: observed.into(),
        });
    }

    pub fn declare_only(&mut self, table: &str, field: &str, declared: &Json) {
        self.declared_only.push(DeclaredOnly {
            artifact: Artifact::Table.name().into(),
            key: table.into(),
            field: field.into(),
            declared: declared.clone(),
        });
    }
}
