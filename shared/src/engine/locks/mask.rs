//! Keeps credentials out of the command lines and queries that name a lock's holder.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::base::value::cut;

const SECRET: &str = r"[\w.-]*(?:pass|pwd|secret|token|key|auth|credential|webhook|dsn)[\w.-]*";

/// How much of a command line is looked at. No more than its start is ever shown.
const LONGEST_LINE: usize = 8192;

/// Each pattern, with what replaces a match. `SECRET` stands for the name of a secret.
const COMMAND_LINE_RULES: &[(&str, &str)] = &[
    // The password in a URL.
    (r"(://[^/:@\s\x00]*:)[^\s\x00]*@", "$1***@"),
    // The path of a web address, which is often a webhook's token.
    (r"(https?://(?:[^/\s\x00]*@)?[^/?\s\x00]+)[/?][^\s\x00]+", "$1/***"),
    // An argument that is the value of an option or of a variable.
    (r"(?i)(\x00--?SECRET[=\x00]|\x00SECRET=|\x00-[pa]\x00|\x00-p)[^\x00]+", "$1***"),
    // The same inside one argument, and the value of an Authorization header.
    (r#"(?i)((?:bearer|basic) +| --?SECRET +)(?:'[^']*'|"[^"]*"|[^\s\x00]+)"#, "$1***"),
    (r#"(?i)(SECRET["']? *[=:] *)(?:'[^']*'|"[^"]*"|[^\s\x00&]+)"#, "$1***"),
    // curl's `-u name:password`.
    (r"(\x00(?:-u|--user)[=\x00][^:\x00]*:)[^\x00]+", "$1***"),
];

/// A string of any kind, closed or not. The group is a comment or a quoted name, where a quote begins no string.
const QUERY_PARTS: &str =
    r#"(?s)(--[^\n]*|/\*.*?\*/|"[^"]*")|\b[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|\$(?:[^\W\d]\w*)?\$.*"#;

struct Rule {
    pattern: Regex,
    replacement: &'static str,
}

fn compile(rules: &[(&str, &'static str)]) -> Vec<Rule> {
    let mut compiled = Vec::new();
    for (pattern, replacement) in rules {
        let pattern = Regex::new(&pattern.replace("SECRET", SECRET)).expect("the patterns are fixed");
        compiled.push(Rule { pattern, replacement });
    }
    compiled
}

fn masked(text: &str, rules: &[Rule]) -> String {
    let mut text = text.to_owned();
    for rule in rules {
        text = rule.pattern.replace_all(&text, rule.replacement).into_owned();
    }
    printable(&text)
}

/// `arguments` are separated by NUL, as Linux gives them. One of them may be a whole shell command.
pub fn command_line(arguments: &str) -> String {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| compile(COMMAND_LINE_RULES));
    masked(&arguments[..arguments.floor_char_boundary(LONGEST_LINE)], &RULES)
}

/// A query's strings can be passwords or rows, and it may have been cut in the middle of one.
pub fn query(sql: &str) -> String {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| Regex::new(QUERY_PARTS).expect("the pattern is fixed"));
    let mask = |part: &Captures| {
        let Some(other) = part.get(1) else { return "'***'".to_owned() };
        // A statement that is commented out has its strings too.
        match other.as_str().split_once(['\'', '$']) {
            Some((before, _)) => format!("{before}***"),
            None => other.as_str().to_owned(),
        }
    };
    printable(&PARTS.replace_all(sql, mask))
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
    }

    #[test]
    fn every_string_of_a_query_is_masked_even_one_that_is_cut() {
        assert_eq!(
            super::query("ALTER ROLE a PASSWORD 'it''s'; SELECT E'\\'x', $1, 'cut"),
            "ALTER ROLE a PASSWORD '***'; SELECT '***', $1, '***'"
        );
    }

    #[test]
    fn neither_a_stray_quote_nor_a_tag_uncovers_a_string() {
        for sql in [
            "/* don't */ ALTER ROLE a PASSWORD 'hush'",
            "-- don't\nALTER ROLE a PASSWORD 'hush'",
            "-- ALTER ROLE a PASSWORD 'hush'",
            r#"ALTER ROLE "o'neil" PASSWORD 'hush'"#,
            "ALTER ROLE a PASSWORD $q1$hush$q1$",
        ] {
            assert!(!super::query(sql).contains("hush"), "{sql}");
        }
    }
}
