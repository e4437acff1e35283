//! `attest`: the proof that a live SQLite and a live Postgres match one declaration.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use canary_core::api::results::AttestationReport;
use canary_core::{Dialect, Error, Result, client};
use serde::Serialize;
use serde_json::json;

use super::schema::{difference_table, target_of_engine, with_list};
use crate::args::{Attest, Database, Engine, Listing};
use crate::db::Target;
use crate::exit::Exit;
use crate::output::Answer;
use crate::{input, output, stop, tenants};

/// What is wrong with one artifact on one engine.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    artifact: String,
    key: String,
    dialect: Option<&'static str>,
    problem: &'static str,
}

/// Each fault, with the fields that have it.
#[derive(Default)]
struct Faults(BTreeMap<Fault, BTreeSet<String>>);

/// A fault as the output lists it. The order of the fields is also that of the list.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Entry {
    artifact: String,
    key: String,
    fields: BTreeSet<String>,
    dialect: Option<&'static str>,
    problem: &'static str,
}

impl Faults {
    fn add(&mut self, fault: Fault, field: Option<String>) {
        self.0.entry(fault).or_default().extend(field);
    }

    fn entries(self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (Fault { artifact, key, dialect, problem }, fields) in self.0 {
            entries.push(Entry { artifact, key, fields, dialect, problem });
        }
        entries.sort();
        entries
    }
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum ProofStatus {
    Equal,
    Different,
    /// An engine could not be attested, so the entries may not be all.
    Unobserved,
}

#[derive(Default)]
struct Proof {
    differences: Faults,
    declared_only: Faults,
    ignored: Vec<String>,
    /// The worst way in which an engine could not be attested.
    failure: Option<Exit>,
}

impl Proof {
    fn add_report(&mut self, engine: Dialect, report: AttestationReport) {
        if !report.differences.is_empty() {
            let table = difference_table(&report.differences, "declared", engine.name());
            let _ = write!(std::io::stderr(), "{}", table.lines(false));
        }
        for note in &report.notes {
            output::warn(&format!("on {}, {note}", engine.name()));
        }
        self.ignored = report.ignored;
        let dialect = Some(engine.name());
        for found in report.differences {
            let fault =
                Fault { artifact: found.artifact, key: found.key, dialect, problem: found.problem.name() };
            self.differences.add(fault, found.field);
        }
        for found in report.declared_only {
            let fault = Fault { artifact: found.artifact, key: found.key, dialect, problem: "declared_only" };
            self.declared_only.add(fault, Some(found.field));
        }
    }

    fn add_failure(&mut self, error: &Error) {
        output::warn(&error.to_string());
        let exit = if Exit::of(error) == Exit::Unsupported { Exit::Unsupported } else { Exit::Unobserved };
        self.failure = self.failure.max(Some(exit));
    }

    fn check_inventory(&mut self, declaration: &str, file: &Path) -> Result<()> {
        let wanted = client::markdown(declaration)?;
        let found = input::file(file)?;
        if !telling_lines(&wanted).eq(telling_lines(&found)) {
            output::warn(
                "the inventory is stale; write it again with `canary export --format markdown --from DECLARATION`",
            );
            let key = file.to_string_lossy().into();
            self.differences
                .add(Fault { artifact: "markdown".into(), key, dialect: None, problem: "stale" }, None);
        }
        Ok(())
    }
}

/// Editors change blank lines and the ends of lines.
fn telling_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

fn targets(args: &Attest) -> Result<Vec<Target>> {
    let names_no_engine = args.only.is_none() && args.sqlite.is_none() && args.postgres.is_none();
    if names_no_engine && args.check_markdown.is_some() {
        return Ok(Vec::new());
    }
    let target = |dialect: Dialect, dsn: &Option<String>| match dsn {
        Some(dsn) => target_of_engine(dialect, dsn),
        None => Err(Error::input(format!("--{} is missing", dialect.name()))
            .hint("The proof needs both engines, unless --only says otherwise. DATABASE_URL is not read.")),
    };
    let mut targets = Vec::new();
    if args.only != Some(Engine::Postgres) {
        targets.push(target(Dialect::Sqlite, &args.sqlite)?);
    }
    if args.only != Some(Engine::Sqlite) {
        targets.push(target(Dialect::Postgres, &args.postgres)?);
    }
    Ok(targets)
}

pub fn attest(args: &Attest) -> Result<Exit> {
    if args.each.is_asked() {
        return attest_each(args);
    }
    let targets = targets(args)?;
    let declaration = input::file(&args.compare)?;
    for target in &targets {
        client::validate(&declaration, target.dsn.dialect())?;
    }
    let mut proof = Proof::default();
    if let Some(file) = &args.check_markdown {
        proof.check_inventory(&declaration, file)?;
    }
    for target in &targets {
        match args.catalog.attest(target, &declaration, &args.ignore) {
            Ok(report) => proof.add_report(target.dsn.dialect(), report),
            Err(error) => {
                stop::check()?;
                proof.add_failure(&error);
            }
        }
    }
    proof.answer(targets.len() == 2).print(Listing::Json)
}

/// Each database is held to the declaration by itself. One that can't be read outweighs any difference.
fn attest_each(args: &Attest) -> Result<Exit> {
    let is_server_misplaced = args.postgres.is_some() && args.each.each_schema.is_empty();
    if args.sqlite.is_some() || args.check_markdown.is_some() || is_server_misplaced {
        return Err(Error::input(
            "many databases are attested by themselves, with no other engine or inventory",
        ));
    }
    let declaration = input::file(&args.compare)?;
    let found = tenants::find(&Database::named(args.postgres.clone().or(args.db.clone())), &args.each)?;
    let done = tenants::side_by_side(found, &args.each, &|target| {
        let dialect = target.dsn.dialect();
        client::validate(&declaration, dialect)?;
        let mut proof = Proof::default();
        let report = args.catalog.attest(target, &declaration, &args.ignore)?;
        if !report.differences.is_empty() {
            output::warn("it differs from the declaration:");
        }
        proof.add_report(dialect, report);
        Ok(proof.answer(false))
    })?;
    let has_failure = done.iter().any(|done| done.result.is_err());
    let exit = tenants::print_answers(done, Listing::Json)?;
    Ok(if has_failure && exit == Exit::Violated { Exit::Unobserved } else { exit })
}

impl Proof {
    fn answer(self, has_both_engines: bool) -> Answer {
        let entries = self.differences.entries();
        let status = match self.failure {
            Some(_) => ProofStatus::Unobserved,
            None if entries.is_empty() => ProofStatus::Equal,
            None => ProofStatus::Different,
        };
        let json = json!({
            "status": status,
            "complete": has_both_engines && self.failure.is_none(),
            "declared_only": self.declared_only.entries(),
            "entries": entries,
        });
        let exit = self.failure.unwrap_or(Exit::violated_if(!entries.is_empty()));
        Answer { exit, ..Answer::new(with_list(json, "ignored", &self.ignored), String::new()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_of_one_fault_are_one_entry() {
        let fault = |key: &str| Fault {
            artifact: "column".into(),
            key: key.into(),
            dialect: Some("sqlite"),
            problem: "changed",
        };
        let mut faults = Faults::default();
        faults.add(fault("t.b"), Some("type".into()));
        faults.add(fault("t.a"), None);
        faults.add(fault("t.b"), Some("nullable".into()));
        let entries = faults.entries();
        assert_eq!(entries.len(), 2);
        assert_eq!(entries[0].key, "t.a");
        assert_eq!(json!(entries[1].fields), json!(["nullable", "type"]));
    }

    #[test]
    fn an_editors_white_space_does_not_make_an_inventory_stale() {
        assert!(telling_lines("a \r\n\r\nb\r\n").eq(telling_lines("a\nb")));
        assert!(!telling_lines("a\n b").eq(telling_lines("a\nb")));
    }
}
