//! Keeps credentials out of the command lines and queries that name a lock's holder.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::value::cut;

const SECRET: &str = r"[\w.-]*(?:pass|pwd|secret|token|key|auth|credential|webhook|dsn)[\w.-]*";

fn replace_all(text: &str, rules: &[(Regex, &str)]) -> String {
    rules.iter().fold(text.into(), |text: String, (pattern, mask)| pattern.replace_all(&text, *mask).into())
}

fn rules<const N: usize>(rules: [(&str, &'static str); N]) -> [(Regex, &'static str); N] {
    rules.map(|(pattern, mask)| {
        (Regex::new(&pattern.replace("SECRET", SECRET)).expect("the patterns are fixed"), mask)
    })
}

/// `arguments` are separated by NUL, as Linux gives them. One of them may be a whole shell command.
pub fn command_line(arguments: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        rules([
            (r"(://[^/:@\s\x00]*:)[^\s\x00]*@", "$1***@"),
            (r"(https?://(?:[^/\s\x00]*@)?[^/?\s\x00]+)[/?][^\s\x00]+", "$1/***"),
            (r"(?i)(\x00--?SECRET[=\x00]|\x00SECRET=|\x00-[pa]\x00|\x00-p)[^\x00]+", "$1***"),
            (r#"(?i)((?:bearer|basic) +| --?SECRET +)(?:'[^']*'|"[^"]*"|[^\s\x00]+)"#, "$1***"),
            (r#"(?i)(SECRET["']? *[=:] *)(?:'[^']*'|"[^"]*"|[^\s\x00&]+)"#, "$1***"),
            (r"(\x00(?:-u|--user)[=\x00][^:\x00]*:)[^\x00]+", "$1***"),
        ])
    });
    printable(&replace_all(&arguments[..arguments.floor_char_boundary(8192)], &*RULES))
}

/// A query's strings can be passwords or rows, and it may have been cut in the middle of one.
pub fn query(sql: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); 1]> = LazyLock::new(|| {
        rules([(r"(?s)\b[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|\$[A-Za-z_]*\$.*", "'***'")])
    });
    printable(&replace_all(sql, &*RULES))
}

fn printable(text: &str) -> String {
    cut(text.replace(char::is_control, " ").trim())
}

#[cfg(test)]
mod tests {
    #[test]
    fn credentials_are_masked_and_the_rest_is_kept() {
        for (line, masked) in [
            ("app\0--db\0postgres://me:p@ss@host/db\0-v", "app --db postgres://me:***@host/db -v"),
            ("app\0--password\0two words\0--api-key=k\0run", "app --password *** --api-key=*** run"),
            ("mysql\0-phush\0shop", "mysql -p*** shop"),
            ("env\0PGPASSWORD=a b\0app", "env PGPASSWORD=*** app"),
            (
                "sh\0-c\0env PGPASSWORD='a b' app --token hush go",
                "sh -c env PGPASSWORD=*** app --token *** go",
            ),
            ("psql\0host=h password=hush dbname=d", "psql host=h password=*** dbname=d"),
            ("curl\0-u\0me:hush\0https://hooks.example/T0/hush", "curl -u me:*** https://hooks.example/***"),
            ("worker\0\x1b[31m/srv/app.db", "worker  [31m/srv/app.db"),
        ] {
            assert_eq!(super::command_line(line), masked);
        }
        assert_eq!(
            super::query("ALTER ROLE a PASSWORD 'it''s'; SELECT E'\\'x', $1, 'cut"),
            "ALTER ROLE a PASSWORD '***'; SELECT '***', $1, '***'"
        );
    }
}
