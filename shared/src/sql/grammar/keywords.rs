//! Which words can't be names, and where. Each list is sorted, to be searched by halves.

use crate::base::Dialect;

#[rustfmt::skip]
const SQLITE_RESERVED: &[&str] = &[
    "add", "all", "alter", "and", "as", "autoincrement", "between", "case", "check", "collate", "commit",
    "constraint", "create", "default", "deferrable", "delete", "distinct", "drop", "else", "escape", "except",
    "exists", "foreign", "from", "group", "having", "in", "index", "insert", "intersect", "into", "is", "isnull",
    "join", "limit", "not", "nothing", "notnull", "null", "on", "or", "order", "primary", "references",
    "returning", "select", "set", "table", "then", "to", "transaction", "union", "unique", "update", "using",
    "values", "when", "where",
];

/// These are names everywhere but in an alias without AS.
const SQLITE_NOT_BARE_ALIASES: &[&str] =
    &["cross", "full", "indexed", "inner", "left", "natural", "outer", "right"];

#[rustfmt::skip]
const POSTGRES_RESERVED: &[&str] = &[
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "both", "case", "cast", "check",
    "collate", "column", "constraint", "create", "current_catalog", "current_date", "current_role", "current_time",
    "current_timestamp", "current_user", "default", "deferrable", "desc", "distinct", "do", "else", "end", "except",
    "false", "fetch", "for", "foreign", "from", "grant", "group", "having", "in", "initially", "intersect", "into",
    "lateral", "leading", "limit", "localtime", "localtimestamp", "not", "null", "offset", "on", "only", "or",
    "order", "placing", "primary", "references", "returning", "select", "session_user", "some", "symmetric",
    "table", "then", "to", "trailing", "true", "union", "unique", "user", "using", "variadic", "when", "where",
    "window", "with",
];

/// These can name a function or a type, but no table or column.
#[rustfmt::skip]
const POSTGRES_ONLY_FUNCTIONS: &[&str] = &[
    "authorization", "binary", "collation", "concurrently", "cross", "current_schema", "freeze", "full", "ilike",
    "inner", "is", "isnull", "join", "left", "like", "natural", "notnull", "outer", "overlaps", "right", "similar",
    "tablesample", "verbose",
];

/// Any other word, even a reserved one, can label a result column without AS.
#[rustfmt::skip]
const POSTGRES_NOT_BARE_LABELS: &[&str] = &[
    "array", "as", "char", "character", "create", "day", "except", "fetch", "filter", "for", "from", "grant",
    "group", "having", "hour", "intersect", "into", "isnull", "limit", "minute", "month", "notnull", "offset", "on",
    "order", "over", "overlaps", "precision", "returning", "second", "to", "union", "varying", "where", "window",
    "with", "within", "without", "year",
];

fn has(list: &[&str], word: &str) -> bool {
    let lower = || word.bytes().map(|byte| byte.to_ascii_lowercase());
    list.binary_search_by(|known| known.bytes().cmp(lower())).is_ok()
}

pub fn can_name_a_function(dialect: Dialect, word: &str) -> bool {
    !has(dialect.pick(SQLITE_RESERVED, POSTGRES_RESERVED), word)
}

/// Of a table or a column.
pub fn can_be_a_name(dialect: Dialect, word: &str) -> bool {
    can_name_a_function(dialect, word) && (dialect == Dialect::Sqlite || !has(POSTGRES_ONLY_FUNCTIONS, word))
}

pub fn can_be_a_bare_table_alias(dialect: Dialect, word: &str) -> bool {
    can_be_a_name(dialect, word) && (dialect == Dialect::Postgres || !has(SQLITE_NOT_BARE_ALIASES, word))
}

pub fn can_be_a_bare_column_alias(dialect: Dialect, word: &str) -> bool {
    match dialect {
        Dialect::Sqlite => can_be_a_bare_table_alias(dialect, word),
        Dialect::Postgres => !has(POSTGRES_NOT_BARE_LABELS, word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_list_is_sorted() {
        let lists = [
            SQLITE_RESERVED,
            SQLITE_NOT_BARE_ALIASES,
            POSTGRES_RESERVED,
            POSTGRES_ONLY_FUNCTIONS,
            POSTGRES_NOT_BARE_LABELS,
        ];
        for list in lists {
            assert!(list.is_sorted(), "{list:?}");
        }
    }
}
