//! The calls that judge, install and list checks.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::{Request, Table};
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Subject, Value};
use crate::checks::install::{self, Change};
use crate::checks::{
    self, Batch, CheckSource, CommonOptions, LeftOut, LiveInputs, ManyChecksOptions, OneCheckOptions, Proof,
    Purpose, TriedPack,
};
use crate::model::pack::{self, Check};
use crate::model::verdict::{Identity, Status, Verdict};
use crate::model::violation::Violation;
use crate::store::{Entry, Store};

pub fn check(request: &Request) -> Result<Value> {
    let verdict = judge_one(request)?;
    warn(request, &verdict);
    Ok(Value::json(&verdict))
}

pub fn ok(request: &Request) -> Result<Value> {
    let verdict = judge_one(request)?;
    warn(request, &verdict);
    Ok((verdict.status == Status::Pass).into())
}

pub fn assert(request: &Request) -> Result<Value> {
    let verdict = judge_one(request)?;
    if verdict.status == Status::Pass {
        return Ok(true.into());
    }
    Err(Error::new(Kind::CheckNotPassed, verdict.summary())
        .about(Subject::Check(verdict.id))
        .hint(request.db.engine().failed_assertion_hint()))
}

pub fn all(request: &Request) -> Result<Vec<Vec<Value>>> {
    let ManyChecksOptions { common, pack, choice, lists_left_out } =
        ManyChecksOptions::read(request.optional(0)?)?;
    let mut left_out = Vec::new();
    let batch = judge(&mut request.store()?, &common, pack.as_deref(), Purpose::Verdict, &mut |inputs| {
        // Whoever names a disabled check wants to see it.
        let settings = inputs.store.head_or_default().settings;
        let chosen =
            choice.apply(&inputs.checks, if choice.only.is_some() { &[] } else { settings.disabled() })?;
        left_out = chosen.left_out;
        Ok(chosen.entries)
    })?;
    let mut rows = Vec::new();
    for verdict in batch.verdicts() {
        warn(request, &verdict);
        rows.push(vec![
            verdict.id.as_str().into(),
            verdict.status.name().into(),
            verdict.severity.name().into(),
            verdict.violations.into(),
            verdict.reason.as_deref().into(),
            Value::json(&verdict),
        ]);
    }
    for LeftOut { id, why } in left_out.into_iter().filter(|_| lists_left_out) {
        rows.push(vec![
            id.into(),
            "left_out".into(),
            Value::Null,
            Value::Null,
            why.name().into(),
            Value::Null,
        ]);
    }
    Ok(rows)
}

pub fn findings(request: &Request) -> Result<Table> {
    let id = request.text(0)?;
    let OneCheckOptions { common, pack } = OneCheckOptions::read(request.optional(1)?)?;
    let mut select = |inputs: &mut LiveInputs| Ok(vec![inputs.checks.find(id)?]);
    let batch = judge(&mut request.store()?, &common, pack.as_deref(), Purpose::Findings, &mut select)?;
    let row = |violation: Violation| {
        let key: Vec<_> = violation.key.iter().map(Value::evidence).collect();
        vec![
            Value::json(&key),
            violation.severity.name().into(),
            violation.reason.into(),
            Value::json(&violation.evidence),
        ]
    };
    let findings = batch.into_findings()?;
    Ok(Table::streamed(move || Box::new(findings.iter().map(move |violation| violation.map(row)))))
}

pub fn define(request: &Request) -> Result<Value> {
    let definition = pack::read_check(request.text(0)?, request.nullable(1)?, request.optional(2)?)?;
    let result = install::define(&mut request.store()?, definition)?;
    Ok(request.written(&result, result.status != Change::Unchanged))
}

pub fn install(request: &Request) -> Result<Value> {
    let text = request.text(0)?;
    let result = install::install(&mut request.store()?, text)?;
    Ok(request.written(&result, result.status != Change::Unchanged))
}

pub fn drop(request: &Request) -> Result<Value> {
    let result = install::drop_check(&mut request.store()?, request.text(0)?)?;
    Ok(request.written(&result, true))
}

pub fn uninstall(request: &Request) -> Result<Value> {
    let result = install::uninstall(&mut request.store()?, request.text(0)?)?;
    Ok(request.written(&result, true))
}

pub fn invariants(request: &Request) -> Result<Vec<Vec<Value>>> {
    let row = |entry: &Entry| {
        let check = &entry.check;
        vec![
            check.id.as_str().into(),
            entry.pack.as_deref().into(),
            check.name.as_deref().unwrap_or(&check.id).into(),
            check.severity.name().into(),
            check.kind.name().into(),
            check.runbook.as_deref().into(),
            Value::json(check.definition()),
        ]
    };
    let entries = request.store()?.read(|store| store.entries())?;
    Ok(entries.iter().map(row).collect())
}

/// Without an id: every installed check, or the bundled ones if there is none.
pub fn prove(request: &Request) -> Result<Vec<Vec<Value>>> {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        pack: Option<String>,
    }
    let id = if request.args.len() > 1 { request.nullable(0)? } else { request.optional(0)? };
    let mut store = request.store()?;
    let tried = tried_pack(&store, request.options::<Options>(1)?.pack.as_deref())?;
    store.read(|store| {
        let source = CheckSource::new(store, tried.as_ref());
        let mut entries = match id {
            Some(id) => vec![source.find(id)?],
            None => source.entries()?,
        };
        if entries.is_empty() {
            entries.extend(
                Entry::bundled().filter(|entry| entry.check.definition().is_for(store.db().dialect())),
            );
        }
        let mut rows = Vec::new();
        for entry in &entries {
            for Proof { example, ok, detail } in checks::prove(&store.connection, entry)? {
                rows.push(vec![entry.check.id.as_str().into(), example.into(), ok.into(), detail.into()]);
            }
        }
        Ok(rows)
    })
}

pub fn suggest(request: &Request) -> Result<Value> {
    checks::suggest::suggest(&mut request.store()?, &request.options(0)?).map(Value::from)
}

/// A scheduler such as pg_cron throws results away, so the log must hear of it.
pub fn warn(request: &Request, verdict: &Verdict) {
    if verdict.status != Status::Pass {
        request.db.warn(&verdict.summary());
    }
}

pub(super) fn tried_pack(store: &Store, text: Option<&str>) -> Result<Option<TriedPack>> {
    text.map(|text| TriedPack::read(text, store.db().dialect())).transpose()
}

/// Judges the checks that `select` gives, under one snapshot.
pub(super) fn judge(
    store: &mut Store,
    options: &CommonOptions,
    pack: Option<&str>,
    purpose: Purpose,
    select: &mut dyn FnMut(&mut LiveInputs) -> Result<Vec<Entry>>,
) -> Result<Batch> {
    let tried = tried_pack(store, pack)?;
    checks::until_schema_settles(store.db(), options, || {
        store.read(|store| {
            let source = CheckSource::new(store, tried.as_ref());
            let mut inputs = LiveInputs::new(store, options).with_checks(source);
            let entries = select(&mut inputs)?;
            inputs.accept_options(&entries)?;
            Batch::judge(&inputs, entries, purpose)
        })
    })
}

fn judge_one(request: &Request) -> Result<Verdict> {
    let id = request.text(0)?;
    let OneCheckOptions { common, pack } = OneCheckOptions::read(request.optional(1)?)?;
    let mut store = request.store_within(Duration::ZERO);
    let judged = match &mut store {
        Ok(store) => judge(store, &common, pack.as_deref(), Purpose::Verdict, &mut |inputs| {
            Ok(vec![inputs.checks.find(id)?])
        }),
        Err(error) => Err(error.clone()),
    };
    match judged {
        Ok(batch) => Ok(batch.verdicts().remove(0)),
        // Even the check's definition is out of reach, but the caller still gets a verdict.
        Err(error) if error.is_contention() || error.kind == Kind::Corrupt => {
            let database = match store {
                Ok(store) => store.connection.identity(),
                Err(_) => Identity { dialect: request.db.dialect(), name: "unknown".into() },
            };
            let check = match Entry::bundled_with_id(id) {
                Some(entry) => entry.check,
                None => Arc::new(Check::unreadable(id, error.clone())),
            };
            let mut verdict = Verdict::unjudged(&check, database, common.now.unwrap_or_else(Instant::now));
            verdict.broke(&error);
            Ok(verdict)
        }
        Err(error) => Err(error),
    }
}
