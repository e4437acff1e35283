//! `export`, `attest` and `diff`. None needs the extension on Postgres.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use canary_core::{Dialect, Error, Result, Value, client};
use serde_json::{Value as Json, json};

use crate::args::{Attest, Catalog, Diff, Document, Engine, Export, Listing};
use crate::db::Target;
use crate::dsn::Dsn;
use crate::exit::Exit;
use crate::input;
use crate::output::{self, Progress, Table, list, plain};

impl Catalog {
    pub fn options(&self, dialect: Dialect) -> String {
        let mut options =
            json!({ "exclude": self.exclude, "lock_timeout_ms": self.lock_timeout.as_millis() });
        if dialect == Dialect::Postgres {
            options["schemas"] = (!self.schemas.is_empty()).then(|| self.schemas.clone()).into();
            options["default_schema"] = self.default_schema.as_deref().into();
        }
        options.to_string()
    }

    fn export(&self, target: &Target) -> Result<Json> {
        let (db, _progress) = (target.connect()?, Progress::start("reading the schema"));
        let declaration = db.call("canary_catalog_export", &[self.options(target.dsn.dialect()).into()]);
        declaration.map_err(|error| error.at(target.dsn.name()))
    }

    /// Only the extension can judge the checks that a declaration names, so then it does the work.
    fn attest(&self, target: &Target, declaration: &str) -> Result<Json> {
        let (db, _progress) = (target.connect()?, Progress::start("reading the schema"));
        let options = self.options(target.dsn.dialect());
        let names_checks = db.has_extension() && declaration.contains("\"invariants\"");
        let plainly = (!names_checks)
            .then(|| db.read_plainly(|db| client::attest(db, declaration, &options)))
            .flatten();
        let report = plainly
            .unwrap_or_else(|| db.call("canary_attest_report", &[declaration.into(), Value::Text(options)]));
        report.map_err(|error| error.at(target.dsn.name()))
    }
}

/// `--sqlite` or `--postgres`.
fn of_engine(dialect: Dialect, dsn: &str) -> Result<Target> {
    let dsn = Dsn::parse(dsn).and_then(|dsn| match dsn.dialect() {
        found if found == dialect => Ok(dsn),
        found => Err(Error::input(format!("it names a {} database", found.name()))),
    });
    dsn.map(Target::from).map_err(|error| error.at(format_args!("--{}", dialect.name())))
}

pub fn export(args: &Export) -> Result<Exit> {
    let sqlite = args.sqlite.as_deref().map(|dsn| of_engine(Dialect::Sqlite, dsn)).transpose()?;
    let postgres = args.postgres.as_deref().map(|dsn| of_engine(Dialect::Postgres, dsn)).transpose()?;
    let declaration = match (&args.from, sqlite, postgres) {
        (Some(file), ..) if args.format == Document::Markdown => {
            return output::print(&client::markdown(&input::file(file)?)?).map(|()| Exit::Holds);
        }
        (Some(_), ..) => return Err(Error::input("--from is for --format markdown")),
        (None, Some(sqlite), Some(postgres)) => {
            let first = args.catalog.export(&sqlite)?;
            let merged = client::merge(&first, &args.catalog.export(&postgres)?);
            let drift = list(&args.catalog.attest(&postgres, &first.to_string())?["differences"]).len();
            if drift > 0 {
                output::warn(&format!(
                    "the two schemas differ in {drift} ways, now declared per engine; `canary diff` lists them"
                ));
            }
            merged
        }
        (None, Some(one), None) | (None, None, Some(one)) => args.catalog.export(&one)?,
        (None, None, None) => args.catalog.export(&Dsn::chosen(args.db.as_deref())?.into())?,
    };
    match args.format {
        Document::Json => output::json(&declaration)?,
        Document::Markdown => output::print(&client::markdown(&declaration.to_string())?)?,
    }
    Ok(Exit::Holds)
}

/// The fields that are wrong, by artifact, key, dialect and problem.
#[derive(Default)]
struct Entries(BTreeMap<[String; 4], BTreeSet<String>>);

impl Entries {
    fn add(&mut self, dialect: &str, problem: Option<&str>, rows: &Json) {
        for row in list(rows) {
            let problem = problem.map_or_else(|| plain(&row["problem"]), String::from);
            let group = [plain(&row["artifact"]), plain(&row["key"]), dialect.into(), problem];
            self.0.entry(group).or_default().extend(row["field"].as_str().map(String::from));
        }
    }

    fn json(&self) -> Json {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|([artifact, key, ..], fields)| (artifact, key, *fields));
        let entry = |([artifact, key, dialect, problem], fields): (&[String; 4], _)| {
            let dialect = Some(dialect).filter(|name| !name.is_empty());
            json!({ "artifact": artifact, "key": key, "fields": fields, "dialect": dialect, "problem": problem })
        };
        entries.into_iter().map(entry).collect()
    }
}

fn differences(report: &Json, sides: [&str; 2]) -> Table {
    let row = |difference: &Json| {
        let side = |name: &str| {
            if difference["field"].is_null() { String::new() } else { difference[name].to_string() }
        };
        let [artifact, key, problem, field] =
            ["artifact", "key", "problem", "field"].map(|name| plain(&difference[name]));
        vec![artifact, key, problem, field, side("declared"), side("observed")]
    };
    Table::new(
        &["artifact", "key", "problem", "field", sides[0], sides[1]],
        list(&report["differences"]).iter().map(row),
    )
}

fn engines(args: &Attest) -> Result<Vec<Target>> {
    let both = [
        (Engine::Sqlite, Dialect::Sqlite, &args.sqlite),
        (Engine::Postgres, Dialect::Postgres, &args.postgres),
    ];
    if args.check_markdown.is_some() && args.only.is_none() && both.iter().all(|(.., dsn)| dsn.is_none()) {
        return Ok(Vec::new());
    }
    let target = |(_, dialect, dsn): (_, Dialect, &Option<String>)| {
        let missing = || {
            Error::input(format!("--{} is missing", dialect.name()))
                .hint("The proof needs both engines, unless --only says otherwise. DATABASE_URL is not read.")
        };
        of_engine(dialect, dsn.as_deref().ok_or_else(missing)?)
    };
    both.into_iter().filter(|(engine, ..)| args.only.is_none_or(|only| only == *engine)).map(target).collect()
}

pub fn attest(args: &Attest) -> Result<Exit> {
    let (targets, declaration) = (engines(args)?, input::file(&args.compare)?);
    targets.iter().try_for_each(|target| client::validate(&declaration, target.dsn.dialect()))?;
    let (mut entries, mut declared_only) = (Entries::default(), Entries::default());
    if let Some(file) = &args.check_markdown {
        let (wanted, found) = (client::markdown(&declaration)?, input::file(file)?);
        let lines = |text: &str| {
            Vec::from_iter(text.lines().map(str::trim_end).filter(|line| !line.is_empty()).map(String::from))
        };
        if lines(&wanted) != lines(&found) {
            output::warn(
                "the inventory is stale; write it again with `canary export --format markdown --from DECLARATION`",
            );
            entries.add(
                "",
                Some("stale"),
                &json!([{ "artifact": "markdown", "key": file.to_string_lossy() }]),
            );
        }
    }
    let mut failure = None;
    for target in &targets {
        let dialect = target.dsn.dialect().name();
        match args.catalog.attest(target, &declaration) {
            Ok(report) => {
                if !list(&report["differences"]).is_empty() {
                    let _ = write!(
                        std::io::stderr(),
                        "{}",
                        differences(&report, ["declared", dialect]).lines(false)
                    );
                }
                entries.add(dialect, None, &report["differences"]);
                declared_only.add(dialect, Some("declared_only"), &report["declared_only"]);
            }
            Err(error) => {
                crate::stop::check()?;
                output::warn(&error.to_string());
                let exit = Exit::of(&error);
                failure = failure.max(Some(if exit == Exit::Unsupported { exit } else { Exit::Unobserved }));
            }
        }
    }
    let different = !entries.0.is_empty();
    output::json(&json!({
        "status": if failure.is_some() { "unobserved" } else if different { "different" } else { "equal" },
        "complete": targets.len() == 2 && failure.is_none(),
        "declared_only": declared_only.json(),
        "entries": entries.json(),
    }))?;
    Ok(failure.unwrap_or(Exit::violated_if(different)))
}

pub fn diff(args: &Diff) -> Result<Exit> {
    let target = |name, dsn| Dsn::parse(dsn).map(Target::from).map_err(|error| error.at(name));
    let (a, b) = (target("A", &args.a)?, target("B", &args.b)?);
    let report = args.catalog.attest(&b, &args.catalog.export(&a)?.to_string())?;
    let different = !list(&report["differences"]).is_empty();
    match args.format {
        Listing::Json => output::json(&json!({
            "status": if different { "different" } else { "equal" },
            "differences": report["differences"],
        }))?,
        Listing::Table if different => output::print(&differences(&report, ["a", "b"]).render())?,
        Listing::Table => output::line("the schemas are equal")?,
    }
    Ok(Exit::violated_if(different))
}
