//! `check`, `init`, `install` and `prove`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use canary_core::api::calls;
use canary_core::api::results::{
    self, FactSource, FactState, LeftOut, PackChange, ProofRow, Received, Severity, Status, Verdict,
    VerdictRow,
};
use canary_core::{Result, Value};
use serde_json::json;

use super::ids::refuse_misplaced_secrets;
use super::steer::pack_change;
use crate::args::{Check, Init, Install, Judging, Prove, Reading};
use crate::db::{AWAITS_COMMIT, Db, Target};
use crate::exit::Exit;
use crate::facts::{self, CallOptions};
use crate::output::{self, Case, Printing, Progress, Report, TextTable};
use crate::sample::SampleLimit;
use crate::{advice, failure, input, secrets, tenants};

/// What `canary_checks` gave.
pub struct Judged {
    pub verdicts: Vec<Received<Verdict>>,
    pub left_out: Vec<LeftOut>,
}

pub fn check(args: &Check) -> Result<Exit> {
    let options = CallOptions::for_judging(&args.judging).and_then(|options| options.at(args.now.as_deref()));
    let (databases, printing) = (&args.judging.reading.databases, args.ending.printing());
    match options {
        Ok(options) => tenants::report(databases, printing, &|target| {
            check_report(target, options.for_target(target), &args.judging)
        }),
        Err(error) => Report::print(Err(error), printing, databases.one.db.as_deref()),
    }
}

fn check_report(target: &Target, mut options: CallOptions, args: &Judging) -> Result<Report> {
    let Judged { verdicts: received, left_out } = evaluate(target, &mut options, &args.reading)?;
    let limit = SampleLimit::of(args);
    let worst = received.iter().map(|verdict| verdict.value.status).max();
    let mut verdicts = Vec::new();
    let mut checks = Vec::new();
    for Received { mut json, .. } in received {
        limit.apply_to_verdict(&mut json);
        verdicts.push(results::read(&json.to_string())?);
        checks.push(json);
    }
    let json = [("status", json!(worst)), ("checks", checks.into()), ("left_out", json!(left_out))];
    Ok(Report::of_verdicts(&verdicts, left_out, json.into_iter().collect()))
}

/// A failure that rests on a fact is reported only if it is still there after a second reading.
pub fn evaluate(target: &Target, options: &mut CallOptions, args: &Reading) -> Result<Judged> {
    let judged = evaluate_once(target, options, args)?;
    let is_in_doubt = judged.verdicts.iter().any(|verdict| may_be_a_race(&verdict.value));
    if is_in_doubt && facts::readable_once(args).is_none() {
        evaluate_once(target, options, args)
    } else {
        Ok(judged)
    }
}

/// The facts are collected once the database has answered, and only once, since one may come from a pipe.
fn evaluate_once(target: &Target, options: &mut CallOptions, args: &Reading) -> Result<Judged> {
    let mut has_facts = false;
    let judged = target.with_retries(|db, attempt| {
        refuse_misplaced_secrets(db, &options.ids(), options.pack.as_deref())?;
        if !has_facts {
            options.collect(args)?;
            has_facts = true;
        }
        let _progress = Progress::start("checking");
        let judged = judge_all(db, options)?;
        attempt.accept(judged.verdicts.iter().map(|verdict| &verdict.value))?;
        Ok(judged)
    });
    judged.map_err(advice::after_judging)
}

pub fn judge_all(db: &Db, options: &mut CallOptions) -> Result<Judged> {
    options.left_out = !db.is_first_release()?;
    let rows = options.pass_to(|json| db.table::<VerdictRow>(&calls::CHECKS, &[json.into()]));
    options.left_out = false;
    let mut judged = Judged { verdicts: Vec::new(), left_out: Vec::new() };
    for VerdictRow { id, reason, verdict } in rows? {
        match verdict {
            Some(verdict) => judged.verdicts.push(verdict),
            None => judged.left_out.push(LeftOut { id, why: results::read(&reason.to_string())? }),
        }
    }
    Ok(judged)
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
    let pack = input::pack(&args.pack, Target::dialect_of(&args.databases))?;
    tenants::answer(&args.databases, args.format, &|target| {
        let mut result: Received<PackChange> =
            target.with_retries(|db, _| db.call(&calls::INSTALL, &[pack.as_str().into()]))?;
        result.remove_field(AWAITS_COMMIT);
        Ok(pack_change(result))
    })
}

pub fn prove(args: &Prove) -> Result<Exit> {
    let printing = Printing { format: args.format, fail_on: Severity::Minor };
    Report::print(proofs(args).map(|rows| proof_report(&rows)), printing, args.database.db.as_deref())
}

fn proofs(args: &Prove) -> Result<Vec<Received<ProofRow>>> {
    let target = Target::chosen(&args.database)?;
    let pack = args.pack.as_deref().map(|pack| input::pack(pack, Some(target.dsn.dialect()))).transpose()?;
    let options = Value::json(&json!({ "pack": pack }));
    let _progress = Progress::start("proving");
    target.with_retries(|db, _| {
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
    Report { suite: "canary.prove", cases, left_out: Vec::new(), json, text: table.render(), is_up: true }
}
