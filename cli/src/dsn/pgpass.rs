//! libpq's password file.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::postgres::Settings;

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut chars) = (Vec::new(), String::new(), line.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => field.extend(chars.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(c),
        }
    }
    fields.push(field);
    fields
}

/// With several hosts, the first one's. Like libpq, it ignores a file that others can read.
pub fn password(settings: &Settings) -> Option<String> {
    let path = settings
        .get("passfile")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".pgpass")))?;
    path.metadata().ok().filter(|metadata| metadata.permissions().mode() & 0o077 == 0)?;
    let [host, port, database, user] = settings.address();
    let (host, port) = (host.split(',').next()?, port.split(',').next()?);
    let is_ours = |fields: &Vec<String>| {
        let matches = |(field, own): (&String, &str)| {
            field == "*" || field == own || (field == "localhost" && own.starts_with('/'))
        };
        fields.len() >= 5 && fields.iter().zip([host, port, database, user]).all(matches)
    };
    std::fs::read_to_string(path)
        .ok()?
        .lines()
        .map(fields)
        .find(is_ours)
        .map(|mut fields| fields.swap_remove(4))
}
