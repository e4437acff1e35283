//! `check`, `init`, `install` and `prove`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use canary_core::api::calls;
use canary_core::api::results::{
    self, FactSource, FactState, PackChange, ProofRow, Received, Status, Verdict, VerdictRow,
};
use canary_core::{Result, Value};
use serde_json::json;

use super::ids::refuse_misplaced_secrets;
use crate::args::{Check, Init, Install, Judging, Listing, Prove};
use crate::db::{AWAITS_COMMIT, Target};
use crate::exit::Exit;
use crate::facts::{self, CallOptions};
use crate::output::{self, Case, Progress, Report, TextTable};
use crate::sample::SampleLimit;
use crate::{advice, failure, input, secrets};

pub fn check(args: &Check) -> Result<Exit> {
    Report::print(check_report(args), args.format, args.judging.database.db.as_deref())
}

fn check_report(args: &Check) -> Result<Report> {
    let target = Target::chosen(&args.judging.database)?;
    let mut options = CallOptions::new(&args.judging, args.now.as_deref())?;
    options.pack = args.pack.as_deref().map(input::pack).transpose()?;
    let mut received = evaluate(&target, &mut options, &args.judging)?;
    let is_in_doubt = received.iter().any(|verdict| may_be_a_race(&verdict.value));
    if is_in_doubt && facts::readable_once(&args.judging).is_none() {
        received = evaluate(&target, &mut options, &args.judging)?;
    }
    let limit = SampleLimit::of(&args.judging);
    let worst = received.iter().map(|verdict| verdict.value.status).max();
    let mut verdicts = Vec::new();
    let mut checks = Vec::new();
    for Received { mut json, .. } in received {
        limit.apply_to_verdict(&mut json);
        verdicts.push(results::read(&json.to_string())?);
        checks.push(json);
    }
    let json = [("status", json!(worst)), ("checks", checks.into())].into_iter().collect();
    Ok(Report::of_verdicts(&verdicts, json))
}

/// The facts are collected once the database has answered, and only once, since one may come from a pipe.
fn evaluate(target: &Target, options: &mut CallOptions, args: &Judging) -> Result<Vec<Received<Verdict>>> {
    let mut has_facts = false;
    let verdicts = target.with_retries(|db, attempt| {
        refuse_misplaced_secrets(db, &args.ids, options.pack.as_deref())?;
        if !has_facts {
            options.collect(args)?;
            has_facts = true;
        }
        let _progress = Progress::start("checking");
        let rows = options.pass_to(|json| db.table::<VerdictRow>(&calls::CHECKS, &[json.into()]))?;
        attempt.accept(rows.iter().map(|row| &row.verdict.value))?;
        Ok(rows.into_iter().map(|row| row.verdict).collect())
    });
    verdicts.map_err(advice::after_judging)
}

/// A fact of ours and the database were read at different instants.
fn may_be_a_race(verdict: &Verdict) -> bool {
    let mut facts = verdict.facts.values();
    verdict.status == Status::Fail
        && facts.any(|fact| fact.from == Some(FactSource::Call) && fact.state == FactState::Up)
}

pub fn init(args: &Init) -> Result<Exit> {
    let target = Target::chosen(&args.database)?;
    let options = args.catalog.options(target.dsn.dialect()).to_string();
    let pack = Progress::during("looking at the data", || {
        target.with_retries(|db, _| db.text(&calls::SUGGEST, &[options.as_str().into()]))
    })?;
    let Some(path) = &args.file else {
        output::print(&pack)?;
        return Ok(Exit::Holds);
    };
    let name = secrets::masked(&path.to_string_lossy()).to_owned();
    write_new(path, &pack).map_err(|error| failure::of_file(&error).at(&name))?;
    output::line(&format!(
        "wrote {name}; edit it, try it with `canary check --pack {name}`, then `canary install {name}`"
    ))?;
    Ok(Exit::Holds)
}

/// Half a pack could be installed as if it were whole, so none is left behind.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let written = File::create_new(path)?.write_all(text.as_bytes());
    if written.is_err() {
        let _ = fs::remove_file(path);
    }
    written
}

pub fn install(args: &Install) -> Result<Exit> {
    let pack = input::pack(&args.pack)?;
    let mut result: Received<PackChange> = Target::chosen(&args.database)?
        .with_retries(|db, _| db.call(&calls::INSTALL, &[pack.as_str().into()]))?;
    result.remove_field(AWAITS_COMMIT);
    match args.format {
        Listing::Json => output::json(&result.json)?,
        Listing::Table => {
            let PackChange { status, pack, checks, moved } = result.value;
            let plural = if checks == 1 { "" } else { "s" };
            let moved = moved.map(|moved| format!("; {moved}")).unwrap_or_default();
            output::line(&format!("{pack}: {}, {checks} check{plural}{moved}", status.name()))?;
        }
    }
    Ok(Exit::Holds)
}

pub fn prove(args: &Prove) -> Result<Exit> {
    Report::print(proofs(args).map(|rows| proof_report(&rows)), args.format, args.database.db.as_deref())
}

fn proofs(args: &Prove) -> Result<Vec<Received<ProofRow>>> {
    let pack = args.pack.as_deref().map(input::pack).transpose()?;
    let options = Value::json(&json!({ "pack": pack }));
    let _progress = Progress::start("proving");
    Target::chosen(&args.database)?.with_retries(|db, _| {
        if args.ids.is_empty() {
            return db.table(&calls::PROVE, &[Value::Null, options.clone()]);
        }
        refuse_misplaced_secrets(db, &args.ids, pack.as_deref())?;
        let mut rows = Vec::new();
        for id in &args.ids {
            rows.extend(db.table(&calls::PROVE, &[id.as_str().into(), options.clone()])?);
        }
        Ok(rows)
    })
}

fn proof_report(rows: &[Received<ProofRow>]) -> Report {
    let mut table = TextTable::new(&["id", "status", "example", "detail"]);
    let mut cases = Vec::new();
    for Received { value: row, .. } in rows {
        let example = row.example.as_deref().unwrap_or_default();
        let detail = row.detail.as_deref().unwrap_or_default();
        if row.ok {
            table.add(&[&row.id, "ok", example, ""]);
        } else {
            table.add(&[&row.id, "failed", example, detail]);
        }
        cases.push(Case::new(&row.id, example, if row.ok { Status::Pass } else { Status::Fail }, detail));
    }
    let json = json!({ "status": cases.iter().map(|case| case.status).max(), "examples": rows });
    Report { suite: "canary.prove", cases, json, text: table.render(), is_up: true }
}
