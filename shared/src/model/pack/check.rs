//! One check as users write it, and which kind of check that makes it.

use serde::{Deserialize, Serialize};

use super::{Bounds, Example, Fact, Memory, Names, Observer, Orphans, PackScope, Rule, Severity, Sql};
use crate::base::Dialect;
use crate::base::json::Map;
use crate::base::time::Span;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Check {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runbook: Option<String>,
    /// The columns that identify one violation; the first column if empty.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub key: Names,
    /// Evidence columns whose text is JSON.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub json: Names,
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub needs: Names,
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub optional: Names,
    /// Optional facts that can only add violations.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub additive: Names,
    /// A mismatch with a fact from outside the snapshot may be a race.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reconfirm: bool,
    /// Facts of its own, for a check that has no pack.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub facts: Map<Fact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observer: Option<Observer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attest: Option<Attestation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orphans: Option<Orphans>,
    /// Each of its rows is a query, whose rows are violations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queries: Option<Sql>,
    /// This and the next eleven make a [`Rule`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<Sql>,
    #[serde(alias = "columns", skip_serializing_if = "Names::is_empty")]
    pub column: Names,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_null: Option<Names>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<Names>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub one_of: Option<Vec<serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fresh: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_count: Option<Bounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerate: Option<u64>,
    /// On the other engine, its pack goes without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Dialect>,
    /// Optional facts that are required while their query returns a row.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub needs_if: Map<Sql>,
    /// By reason, queries whose rows keep the check from passing.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub blind_if: Map<Sql>,
    #[serde(rename = "example", alias = "examples", skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm_after: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// How old the last cycle may be for the memory to be trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_gap: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// The declaration, or its JSON text.
    declaration: serde_json::Value,
    #[serde(default)]
    pub options: crate::model::catalog_options::CatalogOptions,
}

impl Attestation {
    pub fn text(&self) -> String {
        self.declaration.as_str().map_or_else(|| self.declaration.to_string(), String::from)
    }
}

/// How a check finds its violations.
pub enum Form<'a> {
    Query(&'a Sql),
    Coherence { left: &'a Sql, right: &'a Sql },
    Observer(&'a Observer),
    Attestation(&'a Attestation),
    Orphans(&'a Orphans),
    Queries(&'a Sql),
    Rule(Rule<'a>),
}

/// What a check does without one of its facts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Required,
    Optional,
    Additive,
    /// Its absence is itself evidence.
    Witness,
}

impl Check {
    pub fn form(&self) -> crate::base::Result<Form<'_>> {
        let sides =
            self.left.as_ref().zip(self.right.as_ref()).map(|(left, right)| Form::Coherence { left, right });
        let forms = [
            self.query.as_ref().map(Form::Query),
            sides,
            self.observer.as_ref().map(Form::Observer),
            self.attest.as_ref().map(Form::Attestation),
            self.orphans.as_ref().map(Form::Orphans),
            self.queries.as_ref().map(Form::Queries),
            self.rule()?.map(Form::Rule),
        ];
        let mut forms = forms.into_iter().flatten();
        let only =
            forms.next().filter(|_| forms.next().is_none() && self.left.is_some() == self.right.is_some());
        only.ok_or_else(|| {
            crate::base::Error::input(
                "give one of: `query`; both `left` and `right`; `table` with a rule; `queries`; `orphans`; `observer`; `attest`",
            )
        })
    }

    pub fn is_for(&self, dialect: Dialect) -> bool {
        self.only.is_none_or(|only| only == dialect)
    }

    /// How long a violation must last before it fires.
    pub fn wait(&self) -> Span {
        self.confirm_after.unwrap_or(Span::seconds(if self.observer.is_some() { 60 } else { 0 }))
    }

    pub fn uses(&self) -> impl Iterator<Item = (&str, Need)> {
        let witnesses = self.observer.iter().flat_map(|observer| observer.witnesses.values());
        [(&self.needs, Need::Required), (&self.optional, Need::Optional), (&self.additive, Need::Additive)]
            .into_iter()
            .flat_map(|(names, need)| names.iter().map(move |name| (name.as_str(), need)))
            .chain(self.needs_if.keys().map(|name| (name.as_str(), Need::Optional)))
            .chain(witnesses.map(|witness| (witness.fact.as_str(), Need::Witness)))
    }

    pub fn fact<'a>(&'a self, shared: &'a PackScope, name: &str) -> Option<&'a Fact> {
        self.facts.get(name).or_else(|| shared.facts.get(name))
    }
}

impl Form<'_> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Query(_) => "query",
            Self::Coherence { .. } => "coherence",
            Self::Observer(_) => "observer",
            Self::Attestation(_) => "attestation",
            Self::Orphans(_) => "orphans",
            Self::Queries(_) => "queries",
            Self::Rule(_) => "rule",
        }
    }
}
