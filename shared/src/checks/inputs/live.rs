//! The inputs of a real call: the database's tables, what the store keeps, and the call's options.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::real_tables::RealTables;
use super::{Inputs, Substitute, SuppliedFact};
use crate::base::json::Map;
use crate::base::time::Instant;
use crate::base::{Result, Value};
use crate::catalog::attest::AttestationReport;
use crate::checks::declared_facts::DeclaredFacts;
use crate::checks::kinds::attestation::attest;
use crate::checks::kinds::rule::{SharedFinding, SharedFindings};
use crate::checks::memory::LoadedMemory;
use crate::checks::{CheckSource, CommonOptions};
use crate::engine::check_sql::ColumnType;
use crate::engine::session::Context;
use crate::engine::{Misreading, Sandbox, StoredViews};
use crate::model::alert_state::Failure;
use crate::model::facts::{Body, FactInput, FactState, Provenance, Source, TypedFact};
use crate::model::marker::Markers;
use crate::model::pack::kinds::Attestation;
use crate::model::pack::{Fact, Memory, PackScope, Params, fold, params};
use crate::model::remembered::Remembered;
use crate::sql::{Relation, UserQuery};
use crate::store::{Connection, Entry, Store};

/// What a client has kept of the cycles that the database could not record, by a check's key.
pub trait KeptByClient {
    /// They take the place of the recorded markers.
    fn markers(&self, key: &str) -> Option<Markers>;

    /// The failure that the client has told people of.
    fn failure(&self, key: &str) -> Option<&Failure>;

    /// The check's memory, as the latest unrecorded cycle left it.
    fn memory(&self, key: &str) -> Option<Remembered>;
}

/// It lasts for one snapshot, which the caller has opened.
pub struct LiveInputs<'a> {
    pub store: &'a Store<'a>,
    pub now: Instant,
    options: &'a CommonOptions<'a>,
    pub checks: CheckSource<'a>,
    pub(in crate::checks) client: Option<&'a dyn KeptByClient>,
    pub(in crate::checks) shared_findings: SharedFindings,
    /// Accepted violations count like any other.
    pub shows_accepted: bool,
    tables: RealTables,
    views: StoredViews,
    /// Many checks share a fact, which is converted only once for each set of columns.
    converted: RefCell<BTreeMap<String, Vec<ConvertedFact>>>,
}

struct ConvertedFact {
    columns: Map<ColumnType>,
    typed: TypedFact,
}

impl<'a> LiveInputs<'a> {
    pub fn new(store: &'a Store<'a>, options: &'a CommonOptions<'a>) -> Self {
        Self {
            store,
            now: options.now.unwrap_or_else(Instant::now),
            options,
            checks: CheckSource::new(store, None),
            client: None,
            shows_accepted: false,
            shared_findings: SharedFindings::default(),
            tables: RealTables::default(),
            views: StoredViews::default(),
            converted: RefCell::default(),
        }
    }

    pub fn with_client(self, client: Option<&'a dyn KeptByClient>) -> Self {
        Self { client, ..self }
    }

    /// Observers, and the checks that a declaration names, are then looked for there.
    pub fn with_checks(self, checks: CheckSource<'a>) -> Self {
        Self { checks, ..self }
    }

    /// Refuses the call's parameters and facts if one has a wrong type, or a name that no pack
    /// declares: a misspelt fact would otherwise give way to a default, and pass.
    pub fn accept_options(&self, entries: &[Entry]) -> Result<()> {
        let declared: Vec<_> = entries.iter().map(|entry| &entry.scope().params).collect();
        params::refuse_unknown(self.options.params.keys(), &declared).map_err(|error| error.at("options"))?;
        if self.options.facts.is_empty() {
            return Ok(());
        }
        let declared = DeclaredFacts::by(entries);
        let mut others = Vec::new();
        for (name, input) in self.options.facts.iter() {
            for fact in declared.get(name) {
                self.convert(name, fact, input)?;
            }
            if declared.get(name).is_empty() {
                others.push(name.as_str());
            }
        }
        if others.is_empty() {
            return Ok(());
        }
        // They may be for an observer that guards one of the checks.
        let declarations = self.checks.declarations(&others).map_err(|error| error.at("options"))?;
        for (name, facts) in others.into_iter().zip(declarations) {
            for fact in facts {
                self.convert(name, &fact, &self.options.facts[name])?;
            }
        }
        Ok(())
    }

    fn convert(&self, name: &str, fact: &Fact, input: &FactInput) -> Result<TypedFact> {
        let mut converted = self.converted.borrow_mut();
        let converted = converted.entry(name.into()).or_default();
        if let Some(known) = converted.iter().find(|known| known.columns == fact.columns) {
            return Ok(known.typed.clone());
        }
        let typed = input.typed(name, &fact.columns)?;
        converted.push(ConvertedFact { columns: fact.columns.clone(), typed: typed.clone() });
        Ok(typed)
    }

    /// A fact that was read outside the snapshot.
    fn outside(&self, name: &str, fact: &Fact, input: &FactInput, from: Source) -> Result<SuppliedFact> {
        let provenance = input.provenance(from, fact, self.now);
        let typed = if provenance.state == FactState::Up {
            self.convert(name, fact, input)?
        } else {
            TypedFact::default()
        };
        Ok(SuppliedFact { provenance: provenance.given(&typed), body: Body::Rows(typed.rows) })
    }
}

impl Inputs for LiveInputs<'_> {
    fn connection(&self) -> &Connection<'_> {
        &self.store.connection
    }

    fn options(&self) -> &CommonOptions<'_> {
        self.options
    }

    fn now(&self) -> Instant {
        self.now
    }

    /// The pack's own, under the stored overrides and then the call's.
    fn params(&self, entry: &Entry) -> Params {
        let mut params = entry.scope().params.clone();
        if let (Some(head), Some(pack)) = (&self.store.head, &entry.pack)
            && let Some(overrides) = head.settings.params.get(&fold(pack))
        {
            for (name, value) in overrides.iter() {
                if let Some(value) = value {
                    params.insert(name.clone(), value.clone());
                }
            }
        }
        params.extend(self.options.params.0.clone());
        params
    }

    /// From the first of the call, the fact's relation, a report and its default.
    fn fact(&self, name: &str, fact: &Fact, sandbox: &Sandbox) -> Result<SuppliedFact> {
        if let Some(input) = self.options.facts.get(name) {
            return self.outside(name, fact, input, Source::Call);
        }
        if let Some(relation) = &fact.relation {
            let relation = Relation::read(self.store.db().dialect(), relation)?;
            if let Some(found) = sandbox.enter(Context::at(self.now), || sandbox.locate(&relation))? {
                let provenance = Provenance::up(Source::Relation);
                return Ok(SuppliedFact { provenance, body: Body::Relation(found.relation) });
            }
        }
        if fact.may_be_stored()
            && let Some(report) = self.store.report(name)?
        {
            let mut input = match &report.rows {
                Ok(json) => FactInput::read(json)?,
                Err(error) => FactInput::unavailable(error),
            };
            input.observed_at = Some(report.observed_at);
            return self.outside(name, fact, &input, Source::Report);
        }
        Ok(SuppliedFact::fallback(fact))
    }

    /// The newer of the store's and the client's.
    fn memory<'m>(&self, entry: &Entry, memory: &'m Memory) -> Result<LoadedMemory<'m>> {
        let key = entry.key();
        let stored = self.store.memory(&key)?;
        let kept = self.client.and_then(|client| client.memory(&key));
        Ok(LoadedMemory::recall(memory, stored.max(kept).as_ref(), self.now))
    }

    fn admit(&self, _: &UserQuery) -> Result<()> {
        Ok(())
    }

    fn admit_real_table(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn has_table(&self, table: &Relation, sandbox: &Sandbox) -> Result<bool> {
        Ok(self.tables.locate(table, sandbox)?.is_some())
    }

    fn substitute(
        &self,
        name: &str,
        scope: &PackScope,
        sandbox: &Sandbox,
        _: &mut Vec<Value>,
    ) -> Result<Option<Substitute>> {
        self.tables.substitute(name, scope, sandbox)
    }

    fn misreadings(&self, relation: &Relation, sandbox: &Sandbox) -> Result<Vec<Misreading>> {
        sandbox.db.engine().misreadings(sandbox, &self.views, relation)
    }

    fn take_shared_finding(&self, entry: &Entry) -> Option<SharedFinding> {
        self.shared_findings.take(entry)
    }

    fn attest(&self, attestation: &Attestation) -> Result<AttestationReport> {
        attest(self, &attestation.declaration_text(), &attestation.options)
    }
}
