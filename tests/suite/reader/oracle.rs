//! What an engine itself says that a query reads: SQLite through its authorizer, and Postgres through
//! the dependencies of a view.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use canary_tests::Conn;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    /// Empty where SQLite doesn't say.
    pub schema: String,
    pub relation: String,
    /// Empty for a relation as a whole.
    pub column: String,
}

/// `None` if the engine refuses the query. On SQLite a view can't be told from what it reads, so the
/// database should have none.
pub fn reads(conn: &mut Conn, query: &str) -> Option<BTreeSet<Read>> {
    match conn {
        Conn::Plain(_) => panic!("the reader is the same with or without the extension"),
        Conn::Sqlite(conn) => authorized_reads(conn, query),
        Conn::Postgres { .. } => dependencies(conn, query),
    }
}

fn authorized_reads(conn: &rusqlite::Connection, query: &str) -> Option<BTreeSet<Read>> {
    // The first use of a table function reads the schema table, so that one isn't listened to.
    if !conn.prepare(query).ok()?.readonly() {
        return None;
    }
    let reads = Arc::new(Mutex::new(BTreeSet::new()));
    let heard = reads.clone();
    let listen = move |context: AuthContext| {
        if let AuthAction::Read { table_name, column_name } = context.action {
            heard.lock().unwrap().insert(Read {
                schema: context.database_name.unwrap_or_default().to_ascii_lowercase(),
                relation: table_name.to_ascii_lowercase(),
                column: column_name.to_ascii_lowercase(),
            });
        }
        Authorization::Allow
    };
    conn.authorizer(Some(listen)).unwrap();
    conn.prepare(query).unwrap();
    conn.authorizer(None::<fn(AuthContext) -> Authorization>).unwrap();
    Some(std::mem::take(&mut reads.lock().unwrap()))
}

/// pg_depend leaves out the catalogs that can never be dropped. Those are taken from the view's stored tree.
const DEPENDENCIES: &str = r"
    WITH rule AS (SELECT oid, ev_class, ev_action FROM pg_rewrite WHERE ev_class = 'oracle'::regclass),
    used(relation, number) AS (
        SELECT refobjid, refobjsubid FROM rule JOIN pg_depend ON objid = rule.oid
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
        UNION
        SELECT found[1]::oid, 0 FROM rule, regexp_matches(ev_action::text, ':relid (\d+)', 'g') found
        WHERE found[1]::oid < 16384
    )
    SELECT relnamespace::regnamespace, relname, coalesce(attname, '')
    FROM used JOIN pg_class c ON c.oid = relation LEFT JOIN pg_attribute ON (attrelid, attnum) = (relation, number)";

fn dependencies(conn: &mut Conn, query: &str) -> Option<BTreeSet<Read>> {
    let rows = conn.try_rows(&format!("BEGIN; CREATE VIEW oracle AS SELECT FROM ({query}\n) q"));
    let rows = rows.ok().map(|_| conn.rows(DEPENDENCIES));
    conn.exec("ROLLBACK");
    let read = |row: Vec<String>| {
        let [schema, relation, column] = row.try_into().unwrap();
        Read { schema, relation, column }
    };
    Some(rows?.into_iter().map(read).collect())
}
