//! Which databases `--each-db` and `--each-schema` mean.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use canary_core::{Dialect, Error, Result};
use glob::Pattern;

use crate::args::{Database, Each};
use crate::db::Target;
use crate::dsn::{Dsn, SqliteFile};
use crate::failure::unreachable;
use crate::{input, secrets};

const USUAL_TIMEOUT: Duration = Duration::from_secs(300);
/// SQLite keeps files with these endings beside a database.
const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];
const SCHEMAS: &str = "SELECT nspname::text FROM pg_catalog.pg_namespace
                       WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'";

#[derive(Clone)]
pub struct Tenant {
    pub name: String,
    /// The error is that of a line or a file that can't name a database.
    pub target: Result<Target>,
}

/// Sorted by name, and never none.
pub fn find(database: &Database, each: &Each) -> Result<Vec<Tenant>> {
    if database.attach.iter().any(|attached| attached.name.eq_ignore_ascii_case("canary")) {
        return Err(Error::input("--attach canary would make all the databases share one state"));
    }
    let mut targets = BTreeMap::new();
    for pattern in &each.each_db {
        let dsns = match pattern.strip_prefix('@') {
            Some(file) => listed(Path::new(file))?,
            None => files(pattern)?,
        };
        refuse_none(dsns.len(), "--each-db", pattern)?;
        targets.extend(
            dsns.into_iter().map(|(name, dsn)| (name, dsn.and_then(|dsn| Target::at(dsn, database)))),
        );
    }
    if !each.each_schema.is_empty() {
        let server = Target::chosen(database)?;
        for schema in schemas(&server, database, each)? {
            targets.insert(schema.clone(), Ok(server.in_schema(schema)));
        }
    }

    let timeout = Some(each.tenant_timeout.unwrap_or(USUAL_TIMEOUT));
    let tenant = |(name, target): (String, Result<Target>)| Tenant {
        target: target.map(|target| target.of_tenant(&name, timeout)),
        name,
    };
    Ok(targets.into_iter().map(tenant).collect())
}

fn refuse_none(count: usize, flag: &str, pattern: &str) -> Result<()> {
    if count == 0 {
        return Err(unreachable(format!("{flag} {} matches no database", secrets::masked(pattern))));
    }
    Ok(())
}

fn files(pattern: &str) -> Result<Vec<(String, Result<Dsn>)>> {
    let mut found = Vec::new();
    for path in glob::glob(pattern).map_err(|error| Error::input(error.msg).at("--each-db"))? {
        match path {
            Ok(path) if path.is_dir() || is_side_file(&path) => {}
            Ok(path) => {
                let name = path.to_string_lossy().into_owned();
                found.push((name.clone(), SqliteFile::from_path(&name).map(Dsn::Sqlite)));
            }
            // The databases in a folder that can't be read must not go unmentioned.
            Err(error) => {
                found.push((error.path().display().to_string(), Err(unreachable(error.to_string()))))
            }
        }
    }
    Ok(found)
}

fn is_side_file(path: &Path) -> bool {
    let path = path.to_string_lossy();
    SIDE_FILES.iter().filter_map(|ending| path.strip_suffix(ending)).any(|main| Path::new(main).is_file())
}

/// A line that can't be read is named by its number, since it may hold a password.
fn listed(file: &Path) -> Result<Vec<(String, Result<Dsn>)>> {
    let text = input::file(file)?;
    let mut first_lines = BTreeMap::new();
    let mut found = Vec::new();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let place = format!("line {} of {}", index + 1, file.display());
        let dsn = match Dsn::parse(line) {
            Ok(dsn) if dsn.name() != secrets::MASK => dsn,
            unnamed => {
                found.push((place, unnamed));
                continue;
            }
        };
        let name = dsn.name();
        let first_line = *first_lines.entry(name.clone()).or_insert(line);
        // A name leaves out settings such as `search_path`, which decide what is checked.
        if first_line != line && dsn.dialect() == Dialect::Postgres {
            let error = Error::input(format!("an earlier line also names {name}"))
                .hint("For the schemas of one database, use --each-schema.");
            found.push((place, Err(error)));
        } else {
            found.push((name, Ok(dsn)));
        }
    }
    Ok(found)
}

fn schemas(server: &Target, database: &Database, each: &Each) -> Result<Vec<String>> {
    if server.dsn.dialect() != Dialect::Postgres {
        return Err(Error::input("--each-schema is for Postgres").hint("For SQLite files, use --each-db."));
    }
    if database.extension {
        return Err(Error::input(
            "under --each-schema each tenant's state is in its schema, so --extension can't apply",
        ));
    }
    let db = server.connect()?;
    let mut existing: Vec<String> = db.read_plainly(|db| db.query(SCHEMAS, &[])).unwrap_or(Ok(Vec::new()))?;
    existing.retain(|schema| *schema != database.state_schema && (schema != "canary" || !db.has_extension()));

    let mut matched = Vec::new();
    for written in &each.each_schema {
        let pattern = Pattern::new(written).map_err(|error| Error::input(error.msg).at("--each-schema"))?;
        let before = matched.len();
        matched.extend(existing.iter().filter(|schema| pattern.matches(schema)).cloned());
        refuse_none(matched.len() - before, "--each-schema", written)?;
    }
    Ok(matched)
}
