//! `export` and `diff`, and reading a live schema, which needs no extension on Postgres.

use canary_core::api::calls;
use canary_core::api::results::{self, AttestationReport, Difference};
use canary_core::{Dialect, Error, Result, client};
use serde_json::{Value as Json, json};

use crate::args::{Catalog, Diff, Document, Export, Listing};
use crate::db::Target;
use crate::dsn::Dsn;
use crate::exit::Exit;
use crate::input;
use crate::output::{self, Progress, TextTable};

impl Catalog {
    pub fn options(&self, dialect: Dialect) -> Json {
        let lock_timeout_ms = self.lock_timeout.as_millis();
        match dialect {
            Dialect::Sqlite => json!({ "exclude": self.exclude, "lock_timeout_ms": lock_timeout_ms }),
            Dialect::Postgres => json!({
                "exclude": self.exclude,
                "lock_timeout_ms": lock_timeout_ms,
                "schemas": if self.schemas.is_empty() { None } else { Some(&self.schemas) },
                "default_schema": self.default_schema,
            }),
        }
    }

    /// A tenant's schema is read alone, and its names aren't qualified.
    fn options_for(&self, target: &Target) -> Json {
        let mut options = self.options(target.dsn.dialect());
        if let Some(schema) = target.schema() {
            options["schemas"] = json!([schema]);
            options["default_schema"] = json!(schema);
        }
        options
    }

    fn export(&self, target: &Target, include: &[String]) -> Result<Json> {
        let _progress = Progress::start("reading the schema");
        let options = [with_list(self.options(target.dsn.dialect()), "include", include).to_string().into()];
        target.with_retries(|db, _| {
            db.call(&calls::CATALOG_EXPORT, &options).map_err(|error| error.at(target.dsn.name()))
        })
    }

    /// The checks that a declaration names are judged wherever any can be installed.
    pub(super) fn attest(
        &self,
        target: &Target,
        declaration: &str,
        ignore: &[String],
    ) -> Result<AttestationReport> {
        let _progress = Progress::start("reading the schema");
        let options = with_list(self.options_for(target), "ignore", ignore).to_string();
        target.with_retries(|db, _| {
            let names_checks = db.can_have_checks() && declaration.contains("\"invariants\"");
            let report = if !names_checks
                && let Some(report) = db.read_plainly(|db| client::attest(db, declaration, &options))
            {
                report
            } else {
                db.text(&calls::ATTEST_REPORT, &[declaration.into(), options.as_str().into()])
            };
            results::read(&report.map_err(|error| error.at(target.dsn.name()))?)
        })
    }
}

/// Adds the list unless it is empty. An extension of release 0.1 refuses an option that it doesn't know.
pub(super) fn with_list(mut object: Json, name: &str, list: &[String]) -> Json {
    if !list.is_empty() {
        object[name] = json!(list);
    }
    object
}

/// `--sqlite` or `--postgres`.
pub(super) fn target_of_engine(dialect: Dialect, dsn: &str) -> Result<Target> {
    let at_option = |error: Error| error.at(format_args!("--{}", dialect.name()));
    let dsn = Dsn::parse(dsn).map_err(at_option)?;
    if dsn.dialect() != dialect {
        return Err(at_option(Error::input(format!("it names a {} database", dsn.dialect().name()))));
    }
    Ok(dsn.into())
}

pub fn export(args: &Export) -> Result<Exit> {
    match (&args.from, args.format) {
        (Some(file), Document::Markdown) => output::print(&client::markdown(&input::file(file)?)?)?,
        (Some(_), Document::Json) => return Err(Error::input("--from is for --format markdown")),
        (None, Document::Markdown) => {
            output::print(&client::markdown(&live_declaration(args)?.to_string())?)?
        }
        (None, Document::Json) => output::json(&live_declaration(args)?)?,
    }
    Ok(Exit::Holds)
}

fn live_declaration(args: &Export) -> Result<Json> {
    let sqlite = args.sqlite.as_deref().map(|dsn| target_of_engine(Dialect::Sqlite, dsn)).transpose()?;
    let postgres =
        args.postgres.as_deref().map(|dsn| target_of_engine(Dialect::Postgres, dsn)).transpose()?;
    match (sqlite, postgres) {
        (Some(sqlite), Some(postgres)) => merged_declaration(args, &sqlite, &postgres),
        (Some(only), None) | (None, Some(only)) => args.catalog.export(&only, &args.include),
        (None, None) => args.catalog.export(&Dsn::chosen(args.db.as_deref())?.into(), &args.include),
    }
}

fn merged_declaration(args: &Export, sqlite: &Target, postgres: &Target) -> Result<Json> {
    let catalog = &args.catalog;
    let of_sqlite = catalog.export(sqlite, &[])?;
    let merged = client::merge(&of_sqlite, &catalog.export(postgres, &args.include)?);
    let drift = catalog.attest(postgres, &of_sqlite.to_string(), &[])?.differences.len();
    if drift > 0 {
        output::warn(&format!(
            "the two schemas differ in {drift} ways, now declared per engine; `canary diff` lists them"
        ));
    }
    Ok(merged)
}

/// `declared` and `observed` are the headings of the two sides.
pub(super) fn difference_table(differences: &[Difference], declared: &str, observed: &str) -> TextTable {
    let mut table = TextTable::new(&["artifact", "key", "problem", "field", declared, observed]);
    for Difference { artifact, key, problem, field, declared, observed } in differences {
        match field {
            Some(field) => {
                table.add(&[
                    artifact,
                    key,
                    problem.name(),
                    field,
                    &declared.tree().to_string(),
                    &observed.tree().to_string(),
                ]);
            }
            None => table.add(&[artifact, key, problem.name(), "", "", ""]),
        }
    }
    table
}

pub fn diff(args: &Diff) -> Result<Exit> {
    let a: Target = Dsn::parse(&args.a).map_err(|error| error.at("A"))?.into();
    let b: Target = Dsn::parse(&args.b).map_err(|error| error.at("B"))?.into();
    if !args.include.is_empty() && [&a, &b].iter().any(|side| side.dsn.dialect() == Dialect::Sqlite) {
        output::warn("SQLite has no functions or policies, so --include compares nothing here");
    }
    let declaration = args.catalog.export(&a, &args.include)?.to_string();
    let AttestationReport { status, differences, ignored, .. } =
        args.catalog.attest(&b, &declaration, &args.ignore)?;
    let ignoring = format!("ignoring {}", ignored.join(", "));
    match args.format {
        Listing::Json => {
            let result = json!({ "status": status, "differences": differences });
            output::json(&with_list(result, "ignored", &ignored))?
        }
        Listing::Table if differences.is_empty() && ignored.is_empty() => {
            output::line("the schemas are equal")?
        }
        Listing::Table if differences.is_empty() => {
            output::line(&format!("the schemas are equal, {ignoring}"))?
        }
        Listing::Table => {
            output::print(&difference_table(&differences, "a", "b").render())?;
            if !ignored.is_empty() {
                output::line(&ignoring)?;
            }
        }
    }
    Ok(Exit::violated_if(!differences.is_empty()))
}
