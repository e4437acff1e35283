//! libpq's password file.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Whom a password is for. With several hosts, `host` and `port` are lists.
pub struct Address<'a> {
    pub host: &'a str,
    pub port: &'a str,
    pub database: &'a str,
    pub user: &'a str,
}

/// Like libpq, it ignores a file that others can read.
pub fn password(file: &Path, address: &Address) -> Option<String> {
    if file.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        return None;
    }
    first_match(&std::fs::read_to_string(file).ok()?, address)
}

/// With several hosts, it is the first one's password.
fn first_match(contents: &str, address: &Address) -> Option<String> {
    let first_host = address.host.split(',').next()?;
    let first_port = address.port.split(',').next()?;
    let matches = |field: &str, own: &str| field == "*" || field == own;
    for line in contents.lines() {
        let fields = fields(line);
        let [host, port, database, user, password, ..] = &fields[..] else { continue };
        let is_our_socket = host == "localhost" && first_host.starts_with('/');
        if (matches(host, first_host) || is_our_socket)
            && matches(port, first_port)
            && matches(database, address.database)
            && matches(user, address.user)
        {
            return Some(password.clone());
        }
    }
    None
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut chars = line.chars();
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

#[cfg(test)]
mod tests {
    use super::*;

    const APP: Address = Address { host: "db1,db2", port: "5432,5433", database: "shop", user: "app" };

    #[test]
    fn the_first_line_that_matches_the_first_host_wins() {
        let contents = "db2:*:*:*:second\ndb1:5433:*:*:port\n*:*:*:other:user\nshort\ndb1:5432:shop:app:right\n*:*:*:*:late";
        assert_eq!(first_match(contents, &APP).unwrap(), "right");
        assert_eq!(first_match("db1:5432:other:app:database", &APP), None);
    }

    #[test]
    fn a_backslash_escapes_a_colon_or_itself() {
        assert_eq!(first_match(r"*:*:*:*:a\:b\\c", &APP).unwrap(), r"a:b\c");
    }

    #[test]
    fn localhost_also_means_a_socket() {
        let socket = Address { host: "/run/postgresql", ..APP };
        assert_eq!(first_match("localhost:*:*:*:local", &socket).unwrap(), "local");
        assert_eq!(first_match("localhost:*:*:*:local", &APP), None);
    }

    #[test]
    fn a_file_that_others_can_read_is_ignored() {
        let file = std::env::temp_dir().join(format!("canary-pgpass-{}", std::process::id()));
        std::fs::write(&file, "*:*:*:*:open").unwrap();
        let found_with = |mode| {
            std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
            password(&file, &APP)
        };
        let private = found_with(0o600);
        let readable = found_with(0o640);
        std::fs::remove_file(&file).unwrap();
        assert_eq!(private.unwrap(), "open");
        assert_eq!(readable, None);
    }
}
