//! `check`, `init`, `install` and `prove`.

use std::fs::File;
use std::io::Write;

use canary_core::client::Status;
use canary_core::{Error, Result, Value};
use serde_json::{Value as Json, json};

use crate::advice::after_judging as advised;
use crate::args::{Check, Init, Install, Listing, Prove};
use crate::db::{Db, Target};
use crate::exit::Exit;
use crate::facts::{self, CallOptions as Options};
use crate::input;
use crate::output::{self, Case, Progress, Report, Table, plain};

/// A fact of ours and the database were read at different instants.
fn may_be_a_race(verdict: &Json) -> bool {
    let mut facts = verdict["facts"].as_object().into_iter().flat_map(|facts| facts.values());
    verdict["status"] == "fail" && facts.any(|fact| fact["from"] == "call" && fact["state"] == "up")
}

pub fn check(args: &Check) -> Result<Exit> {
    let report = || {
        let target = Target::chosen(&args.judging.database)?;
        let mut options = Options::new(&args.judging, args.now.as_deref())?;
        options.pack = args.pack.as_deref().map(input::pack).transpose()?;
        let db = target.connect()?;
        let mut judge = || -> Result<Vec<Json>> {
            options.collect(&args.judging)?;
            let rows = Progress::during("checking", || {
                options.pass_to(|json| db.table::<Json>("canary_checks", &[json.into()]))
            });
            Ok(rows.map_err(advised)?.into_iter().map(|mut row| row["verdict"].take()).collect())
        };
        let mut checks = judge()?;
        if checks.iter().any(may_be_a_race) && facts::readable_once(&args.judging).is_none() {
            checks = judge()?;
        }
        Ok(Report::of_verdicts(
            json!({ "status": checks.iter().map(Case::status_in).max(), "checks": checks }),
        ))
    };
    Report::print(report(), args.format)
}

pub fn init(args: &Init) -> Result<Exit> {
    let target = Target::chosen(&args.database)?;
    let (db, options) = (target.connect()?, args.catalog.options(target.dsn.dialect()));
    let pack = Progress::during("looking at the data", || db.text("canary_suggest", &[options.into()]))?;
    let Some(path) = &args.file else { return output::print(&pack).map(|()| Exit::Holds) };
    let name = crate::secrets::masked(&path.to_string_lossy()).to_owned();
    let written = File::create_new(path).and_then(|mut file| file.write_all(pack.as_bytes()));
    written.map_err(|error| Error::input(error.to_string()).at(&name))?;
    output::line(&format!(
        "wrote {name}; edit it, try it with `canary check --pack {name}`, then `canary install {name}`"
    ))?;
    Ok(Exit::Holds)
}

pub fn install(args: &Install) -> Result<Exit> {
    let pack = input::pack(&args.pack)?;
    let result: Json = Db::open(&args.database)?.call("canary_install", &[pack.into()])?;
    let [status, pack, checks] = ["status", "pack", "checks"].map(|field| plain(&result[field]));
    match args.format {
        Listing::Json => output::json(&result)?,
        Listing::Table => output::line(&format!(
            "{pack}: {status}, {checks} check{}",
            if checks == "1" { "" } else { "s" }
        ))?,
    }
    Ok(Exit::Holds)
}

pub fn prove(args: &Prove) -> Result<Exit> {
    let report = || {
        let options = Value::json(&json!({ "pack": args.pack.as_deref().map(input::pack).transpose()? }));
        let (db, mut rows, _progress) = (Db::open(&args.database)?, Vec::new(), Progress::start("proving"));
        let ids = args.ids.iter().map(|id| Value::from(crate::secrets::masked(id)));
        for id in ids.chain(args.ids.is_empty().then_some(Value::Null)) {
            rows.extend(db.table("canary_prove", &[id, options.clone()])?);
        }
        let case = |row: &Json| {
            let [id, name, message] = ["id", "example", "detail"].map(|field| plain(&row[field]));
            let status = if row["ok"] == true { Status::Pass } else { Status::Fail };
            Case { id, name, status, message, details: Vec::new(), fields: Json::Null }
        };
        let cases: Vec<_> = rows.iter().map(case).collect();
        let row = |case: &Case| match case.status {
            Status::Pass => [&case.id, "ok", &case.name, ""].map(String::from).to_vec(),
            _ => [&case.id, "failed", &case.name, &case.message].map(String::from).to_vec(),
        };
        let text = Table::new(&["id", "status", "example", "detail"], cases.iter().map(row)).render();
        let json = json!({ "status": cases.iter().map(|case| case.status).max(), "examples": rows });
        Ok(Report { suite: "canary.prove", cases, json, text, up: true })
    };
    Report::print(report(), args.format)
}
