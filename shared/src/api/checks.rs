//! The calls that judge, install and list checks.

use std::sync::Arc;
use std::time::Duration;

use super::Request;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value};
use crate::checks::{
    self, Batch, CommonOptions, Identity, LiveInputs, ManyChecksOptions, OneCheckOptions, Purpose, Status,
    Verdict, select,
};
use crate::model::pack::{self, Check, fold};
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
    let hint = request
        .db
        .dialect()
        .pick("Roll back: SQLite would still commit. canary_check shows why.", "canary_check shows why.");
    let subject = crate::base::Subject::Check(verdict.id.clone());
    Err(Error::new(Kind::CheckNotPassed, verdict.summary()).about(subject).hint(hint))
}

/// A scheduler such as pg_cron throws results away, so the log must hear of it.
pub fn warn(request: &Request, verdict: &Verdict) {
    if verdict.status != Status::Pass {
        request.db.warn(&verdict.summary());
    }
}

fn panel(
    request: &Request,
    store: &mut Store,
    ids: Option<&[String]>,
    options: &CommonOptions,
    pack: Option<&str>,
    purpose: Purpose,
) -> Result<Batch> {
    store.try_out(pack)?;
    store.read(|store| LiveInputs::new(store, request.session, options).panel(select(store, ids)?, purpose))
}

fn judge_one(request: &Request) -> Result<Verdict> {
    let (id, options) = (request.text(0)?, OneCheckOptions::read(request.optional(1)?)?);
    let mut database = Identity { dialect: request.db.dialect(), name: "unknown".into() };
    let panel = request.store_within(Duration::ZERO).and_then(|mut store| {
        database = store.identity();
        panel(
            request,
            &mut store,
            Some(&[id.into()]),
            &options.common,
            options.pack.as_deref(),
            Purpose::Verdict,
        )
    });
    match panel {
        // Even the check's definition is out of reach, but the caller still gets a verdict.
        Err(error) if error.is_contention() || error.kind == Kind::Corrupt => {
            let unknown = || Entry::standalone(Arc::new(Check { id: id.into(), ..Check::default() }));
            let entry = Entry::bundled().find(|entry| entry.key() == fold(id)).unwrap_or_else(unknown);
            let mut verdict =
                Verdict::unjudged(&entry.check, database, options.common.now.unwrap_or_else(Instant::now));
            verdict.broke(&error);
            Ok(verdict)
        }
        panel => Ok(panel?.verdicts().remove(0)),
    }
}

pub fn all(request: &Request) -> Result<Vec<Vec<Value>>> {
    let options = ManyChecksOptions::read(request.optional(0)?)?;
    let verdicts = panel(
        request,
        &mut request.store()?,
        options.only.as_deref(),
        &options.common,
        options.pack.as_deref(),
        Purpose::Verdict,
    )?
    .verdicts();
    let row = |verdict: &Verdict| {
        warn(request, verdict);
        vec![
            verdict.id.as_str().into(),
            verdict.status.name().into(),
            verdict.severity.name().into(),
            verdict.violations.into(),
            verdict.reason.as_deref().into(),
            Value::json(verdict),
        ]
    };
    Ok(verdicts.iter().map(row).collect())
}

pub fn findings(request: &Request) -> Result<Vec<Vec<Value>>> {
    let (id, options) = (request.text(0)?, OneCheckOptions::read(request.optional(1)?)?);
    let judged = panel(
        request,
        &mut request.store()?,
        Some(&[id.into()]),
        &options.common,
        options.pack.as_deref(),
        Purpose::Findings,
    )?
    .into_findings()?;
    let rows = judged.tally.kept.into_iter().map(|violation| {
        let key: Vec<_> = violation.key.iter().map(Value::evidence).collect();
        vec![
            Value::json(&key),
            violation.severity.name().into(),
            violation.reason.into(),
            Value::json(&violation.evidence),
        ]
    });
    Ok(rows.collect())
}

pub fn define(request: &Request) -> Result<Value> {
    let check = pack::read_check(request.text(0)?, request.nullable(1)?, request.optional(2)?)?;
    Ok(request.changed(checks::install::define(&mut request.store()?, &check)?))
}

pub fn install(request: &Request) -> Result<Value> {
    let pack = pack::read_pack(request.text(0)?)?;
    Ok(request.changed(checks::install::install(&mut request.store()?, pack)?))
}

pub fn drop(request: &Request) -> Result<Value> {
    Ok(request.changed(checks::install::drop_check(&mut request.store()?, request.text(0)?)?))
}

pub fn uninstall(request: &Request) -> Result<Value> {
    Ok(request.changed(checks::install::uninstall(&mut request.store()?, request.text(0)?)?))
}

pub fn invariants(request: &Request) -> Result<Vec<Vec<Value>>> {
    let row = |Entry { check, pack, .. }: Entry| {
        vec![
            check.id.as_str().into(),
            pack.into(),
            check.name.as_deref().unwrap_or(&check.id).into(),
            check.severity.name().into(),
            check.form().ok().map(|form| form.name()).into(),
            check.runbook.as_deref().into(),
            Value::json(&check),
        ]
    };
    Ok(request.store()?.read(|store| store.entries())?.into_iter().map(row).collect())
}

/// Without an id: every installed check, or the bundled ones if there is none.
pub fn prove(request: &Request) -> Result<Vec<Vec<Value>>> {
    #[derive(Default, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        pack: Option<String>,
    }
    let id = if request.args.len() > 1 { request.nullable(0)? } else { request.optional(0)? };
    let mut store = request.store()?;
    store.try_out(request.options::<Options>(1)?.pack.as_deref())?;
    store.read(|store| {
        let entries = id.map_or_else(|| store.entries(), |id| select(store, Some(&[id.into()])))?;
        let entries = if entries.is_empty() {
            Entry::bundled().filter(|entry| entry.check.is_for(store.db.dialect())).collect()
        } else {
            entries
        };
        let rows = entries.iter().map(|entry| checks::prove(store, request.session, entry));
        Ok(rows.collect::<Result<Vec<_>>>()?.concat())
    })
}

pub fn suggest(request: &Request) -> Result<Value> {
    checks::suggest::suggest(&mut request.store()?, request.session, &request.options(0)?).map(Value::from)
}
