//! What the sqlite3 shell's `.schema` and `.dump` print that is no ordinary statement.

use super::action::Action;
use crate::base::Dialect;
use crate::engine::migrations::{ObjectClass, SchemaObject};
use crate::sql::ast::{Create, ObjectKind};
use crate::sql::{Relation, words};

/// SQLite makes them when it needs them, and lets no statement do so.
const OWN_TABLES: [&str; 5] =
    ["sqlite_sequence", "sqlite_stat1", "sqlite_stat2", "sqlite_stat3", "sqlite_stat4"];

pub fn own_table(dialect: Dialect, create: &Create) -> Option<Action> {
    let name = create.name.as_ref()?.name.folded.as_str();
    let is_own = dialect == Dialect::Sqlite && create.kind == ObjectKind::Table && OWN_TABLES.contains(&name);
    is_own.then_some(Action::PassedOver("passed over, since SQLite makes this table itself"))
}

/// `.dump` makes a virtual table by writing its row of the schema. That is needed while the name is
/// absent: a second row would leave the file unreadable.
pub fn virtual_table(dialect: Dialect, sql: &str) -> Option<Action> {
    let values = ["sqlite_schema", "sqlite_master"].iter().find_map(|schema_table| {
        let after_table = sql.strip_prefix("INSERT INTO ")?.strip_prefix(schema_table)?;
        after_table.strip_prefix("(type,name,tbl_name,rootpage,sql)VALUES")
    })?;
    let tokens = words::unquoted(dialect, values).ok()?;
    let [_, kind, _, name, _, _, _, root_page, _, _, _] = &tokens[..] else { return None };
    if dialect != Dialect::Sqlite || kind != "table" || root_page != "0" {
        return None;
    }
    let table = Relation { schema: Some("main".into()), name: name.to_ascii_lowercase() };
    Some(Action::adding(SchemaObject::named(ObjectClass::Table, table)))
}
