//! The results of many databases, as one output and one exit code.

use std::collections::BTreeMap;

use canary_core::api::results::Status;
use canary_core::{Error, Result};
use serde_json::{Map, Value as Json, json};

use super::Done;
use crate::advice;
use crate::args::Listing;
use crate::dsn::Label;
use crate::exit::Exit;
use crate::output::{self, Answer, Format, Labelled, Printing, Report, TextTable, printable};

/// The status of a database whose command failed.
const FAILED: &str = "error";
/// A status that says nothing happened gives way to any other.
const IDLE: [&str; 2] = ["unchanged", "up_to_date"];

/// Where every database fails in one way, that is the command's own fault, and has its usual code.
/// Otherwise one that fails could not be observed.
pub fn exit_of_all<T>(done: &[Done<T>], exit: impl Fn(&T) -> Exit) -> Exit {
    let failures: Vec<_> = done.iter().filter_map(|done| done.result.as_ref().err().map(Exit::of)).collect();
    if let [first, ..] = failures[..]
        && failures.len() == done.len()
        && failures.iter().all(|failure| *failure == first)
    {
        return first;
    }
    let exits = done.iter().map(|done| done.result.as_ref().map_or(Exit::Unobserved, &exit));
    exits.max().unwrap_or(Exit::Unobserved)
}

fn named(name: &str, result: Json) -> Json {
    let mut fields = Map::from_iter([("name".into(), name.into())]);
    if let Json::Object(own) = result {
        fields.extend(own);
    }
    fields.into()
}

/// Such as "1000 databases: 2 fail, 998 pass".
fn tally<'a>(statuses: impl Iterator<Item = &'a str>) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for status in statuses {
        *counts.entry(status).or_default() += 1;
    }
    let total: usize = counts.values().sum();
    let counts: Vec<_> = counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
    format!("{}: {}\n", output::counted(total as u64, "database"), counts.join(", "))
}

/// When not even the databases could be listed.
pub fn print_failure(error: Error, printing: Printing) -> Result<Exit> {
    if printing.format == Format::Json {
        output::json(&json!({ "status": Status::Error, "message": error.to_string(), "databases": [] }))?;
    } else {
        Report::of_failure(&error).write(printing.format, Vec::new())?;
    }
    Err(error)
}

pub fn print_reports(done: Vec<Done<Report>>, printing: Printing) -> Result<Exit> {
    let exit = exit_of_all(&done, |report| report.exit(printing.fail_on));
    let mut all = Vec::new();
    for Done { tenant, result } in done {
        let mut labels = tenant.target.map(|target| target.dsn.labels()).unwrap_or_default();
        labels.push(Label { name: "tenant", value: tenant.name.clone() });
        let report = result.unwrap_or_else(|error| Report::of_failure(&advice::for_terminal(error)));
        all.push(Labelled { report, labels, tenant: Some(tenant.name) });
    }
    let name = |each: &Labelled| each.tenant.clone().unwrap_or_default();
    match printing.format {
        Format::Junit | Format::Prometheus => output::for_programs(&all, printing.format)?,
        Format::Json => {
            let status = all.iter().map(|each| each.report.status()).max();
            let databases: Vec<_> =
                all.into_iter().map(|each| named(&name(&each), each.report.json)).collect();
            output::json(&Json::from_iter([("status", json!(status)), ("databases", databases.into())]))?;
        }
        Format::Table => {
            let mut table = TextTable::new(&["database", "status", "checks"]);
            let mut details = String::new();
            for each in &all {
                let report = &each.report;
                table.add(&[&name(each), report.status().name(), &report.summary()]);
                if report.is_up && report.status() != Status::Pass {
                    details += &format!("\n== {}\n{}", printable(&name(each)), report.text);
                }
            }
            let tally = tally(all.iter().map(|each| each.report.status().name()));
            output::print(&format!("{}{details}\n{tally}", table.render()))?;
        }
    }
    Ok(exit)
}

pub fn print_answers(done: Vec<Done<Answer>>, format: Listing) -> Result<Exit> {
    let exit = exit_of_all(&done, |answer| answer.exit);
    let of_failure = |error: Error| {
        let message = advice::for_terminal(error).to_string();
        let json = json!({ "status": FAILED, "message": message });
        Answer { exit: Exit::Unobserved, ..Answer::in_a_line(json, message) }
    };
    let answers: Vec<_> =
        done.into_iter().map(|done| (done.tenant.name, done.result.unwrap_or_else(of_failure))).collect();

    if format == Listing::Json {
        let worst = answers
            .iter()
            .map(|(_, answer)| answer)
            .max_by_key(|answer| (answer.exit, !IDLE.contains(&answer.status())));
        let status = json!(worst.map(Answer::status));
        let databases: Vec<_> = answers.into_iter().map(|(name, answer)| named(&name, answer.json)).collect();
        output::json(&Json::from_iter([("status", status), ("databases", databases.into())]))?;
        return Ok(exit);
    }
    let mut table = TextTable::new(&["database", "status", "message"]);
    let mut sections = String::new();
    for (name, answer) in &answers {
        match &answer.summary {
            Some(summary) => table.add(&[name, answer.status(), summary]),
            None => sections += &format!("== {}\n{}\n", printable(name), answer.text),
        }
    }
    let rows = if table.is_empty() { String::new() } else { table.render() + "\n" };
    output::print(&format!("{sections}{rows}{}", tally(answers.iter().map(|(_, answer)| answer.status()))))?;
    Ok(exit)
}
