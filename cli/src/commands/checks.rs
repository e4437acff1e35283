//! `check`, `init`, `install` and `prove`.

use std::fs::File;
use std::io::Write;

use canary_core::api::calls;
use canary_core::api::results::{
    FactSource, FactState, PackChange, ProofRow, Received, Status, Verdict, VerdictRow,
};
use canary_core::{Error, Result, Value};
use serde_json::json;

use crate::args::{Check, Init, Install, Judging, Listing, Prove};
use crate::db::{Db, Target};
use crate::exit::Exit;
use crate::facts::{self, CallOptions};
use crate::output::{self, Case, Progress, Report, TextTable};
use crate::{advice, input, secrets};

pub fn check(args: &Check) -> Result<Exit> {
    Report::print(check_report(args), args.format)
}

fn check_report(args: &Check) -> Result<Report> {
    let target = Target::chosen(&args.judging.database)?;
    let mut options = CallOptions::new(&args.judging, args.now.as_deref())?;
    options.pack = args.pack.as_deref().map(input::pack).transpose()?;
    let db = target.connect()?;
    let mut received = evaluate(&db, &mut options, &args.judging)?;
    let is_in_doubt = received.iter().any(|verdict| may_be_a_race(&verdict.value));
    if is_in_doubt && facts::readable_once(&args.judging).is_none() {
        received = evaluate(&db, &mut options, &args.judging)?;
    }
    let worst = received.iter().map(|verdict| verdict.value.status).max();
    let mut verdicts = Vec::new();
    let mut checks = Vec::new();
    for Received { value, json } in received {
        verdicts.push(value);
        checks.push(json);
    }
    let json = [("status", json!(worst)), ("checks", checks.into())].into_iter().collect();
    Ok(Report::of_verdicts(&verdicts, json))
}

fn evaluate(db: &Db, options: &mut CallOptions, args: &Judging) -> Result<Vec<Received<Verdict>>> {
    options.collect(args)?;
    let _progress = Progress::start("checking");
    let rows = options.pass_to(|json| db.table::<VerdictRow>(&calls::CHECKS, &[json.into()]));
    Ok(rows.map_err(advice::after_judging)?.into_iter().map(|row| row.verdict).collect())
}

/// A fact of ours and the database were read at different instants.
fn may_be_a_race(verdict: &Verdict) -> bool {
    let mut facts = verdict.facts.values();
    verdict.status == Status::Fail
        && facts.any(|fact| fact.from == Some(FactSource::Call) && fact.state == FactState::Up)
}

pub fn init(args: &Init) -> Result<Exit> {
    let target = Target::chosen(&args.database)?;
    let db = target.connect()?;
    let options = args.catalog.options(target.dsn.dialect());
    let pack = Progress::during("looking at the data", || db.text(&calls::SUGGEST, &[options.into()]))?;
    let Some(path) = &args.file else {
        output::print(&pack)?;
        return Ok(Exit::Holds);
    };
    let name = secrets::masked(&path.to_string_lossy()).to_owned();
    let written = File::create_new(path).and_then(|mut file| file.write_all(pack.as_bytes()));
    written.map_err(|error| Error::input(error.to_string()).at(&name))?;
    output::line(&format!(
        "wrote {name}; edit it, try it with `canary check --pack {name}`, then `canary install {name}`"
    ))?;
    Ok(Exit::Holds)
}

pub fn install(args: &Install) -> Result<Exit> {
    let pack = input::pack(&args.pack)?;
    let result: Received<PackChange> = Db::open(&args.database)?.call(&calls::INSTALL, &[pack.into()])?;
    match args.format {
        Listing::Json => output::json(&result.json)?,
        Listing::Table => {
            let PackChange { status, pack, checks } = result.value;
            let plural = if checks == 1 { "" } else { "s" };
            output::line(&format!("{pack}: {}, {checks} check{plural}", status.name()))?;
        }
    }
    Ok(Exit::Holds)
}

pub fn prove(args: &Prove) -> Result<Exit> {
    Report::print(proofs(args).map(|rows| proof_report(&rows)), args.format)
}

fn proofs(args: &Prove) -> Result<Vec<Received<ProofRow>>> {
    let pack = args.pack.as_deref().map(input::pack).transpose()?;
    let options = Value::json(&json!({ "pack": pack }));
    let db = Db::open(&args.database)?;
    let _progress = Progress::start("proving");
    if args.ids.is_empty() {
        return db.table(&calls::PROVE, &[Value::Null, options]);
    }
    let mut rows = Vec::new();
    for id in &args.ids {
        rows.extend(db.table(&calls::PROVE, &[secrets::masked(id).into(), options.clone()])?);
    }
    Ok(rows)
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
