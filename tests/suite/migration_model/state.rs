//! All that a database holds, in a form that can be compared.

use std::collections::BTreeSet;

use canary_tests::{Conn, Db};

/// Each query gives an object's kind, its table, its name and its definition.
const SQLITE_OBJECTS: &str = "
    WITH own AS (SELECT * FROM sqlite_master WHERE sql IS NOT NULL AND tbl_name NOT LIKE '%canary%')
    SELECT type, tbl_name, name, replace(sql, '\"', '') FROM own
    UNION ALL SELECT 'column', own.name, c.name, lower(c.type) FROM own, pragma_table_info(own.name) c
        WHERE own.type = 'table'
    UNION ALL SELECT 'pragma', '', 'user_version', user_version FROM pragma_user_version
    UNION ALL SELECT 'pragma', '', 'application_id', application_id FROM pragma_application_id";

pub const POSTGRES_OBJECTS: &str = "
    WITH own AS (SELECT * FROM pg_class WHERE oid IN (
        SELECT objid FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass
            AND refobjid = 'model'::regnamespace AND classid = 'pg_class'::regclass))
    SELECT CASE relkind WHEN 'r' THEN 'table' WHEN 'v' THEN 'view' ELSE 'relation' END, relname, relname,
        concat_ws(' ', pg_get_viewdef(oid), reloptions, relrowsecurity, obj_description(oid, 'pg_class'),
            ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1),
            ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = own.oid AND attnum > 0 AND NOT attisdropped
                  ORDER BY attnum))
        FROM own
    UNION ALL SELECT 'column', relname, attname, concat_ws(' ', format_type(atttypid, atttypmod),
            nullif(attnotnull, false), attacl, col_description(attrelid, attnum),
            (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum))
        FROM own JOIN pg_attribute ON attrelid = own.oid WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT 'index', relname, (SELECT relname FROM pg_class WHERE oid = indexrelid),
            pg_get_indexdef(indexrelid)
        FROM own JOIN pg_index ON indrelid = own.oid WHERE NOT indisprimary
    UNION ALL SELECT 'trigger', relname, tgname, pg_get_triggerdef(t.oid)
        FROM own JOIN pg_trigger t ON tgrelid = own.oid WHERE NOT tgisinternal
    UNION ALL SELECT CASE contype WHEN 'p' THEN 'key' ELSE 'constraint' END, relname, conname,
            pg_get_constraintdef(c.oid)
        FROM own JOIN pg_constraint c ON conrelid = own.oid WHERE contype <> 'n'
    UNION ALL SELECT 'policy', relname, polname,
            concat_ws(' ', polcmd, pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
        FROM own JOIN pg_policy ON polrelid = own.oid
    UNION ALL SELECT 'function', '', proname, pg_get_functiondef(oid)
        FROM pg_proc WHERE oid > 16383 AND pronamespace = 'model'::regnamespace
    UNION ALL SELECT 'type', '', typname,
            ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)::text
        FROM pg_type t WHERE oid > 16383 AND typnamespace = 'model'::regnamespace AND typtype IN ('e', 'd')";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub kind: String,
    pub table: String,
    pub name: String,
    pub definition: String,
}

#[derive(Clone, PartialEq)]
pub struct State {
    pub objects: BTreeSet<Object>,
    /// Each with the name of its table, sorted.
    pub rows: Vec<String>,
}

impl State {
    /// On Postgres, [`POSTGRES_OBJECTS`] must have been prepared as `objects`.
    pub fn of(db: &Db, conn: &mut Conn) -> Self {
        let mut objects = BTreeSet::new();
        for row in conn.rows(db.pick(SQLITE_OBJECTS, "EXECUTE objects")) {
            let [kind, table, name, definition] = row.try_into().unwrap();
            objects.insert(Object { kind, table, name, definition });
        }
        let mut state = Self { objects, rows: Vec::new() };
        let select = |table: &Object| format!("SELECT '{0}:', * FROM \"{0}\";", table.name);
        let queries: String = state.all("table").map(select).collect();
        state.rows = conn.rows(&queries).iter().map(|row| row.join(" | ")).collect();
        state.rows.sort();
        state
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind == kind)
    }

    pub fn has(&self, name: &str) -> bool {
        self.objects.iter().any(|object| object.name == name)
    }

    /// How many rows hold this text.
    pub fn count(&self, text: &str) -> usize {
        self.rows.iter().filter(|row| row.contains(text)).count()
    }

    /// What only this state has, after a `+`, and what only the other has, after a `-`.
    pub fn difference_from(&self, other: &Self) -> String {
        let mut lines = String::new();
        for (sign, own, others) in [('+', self, other), ('-', other, self)] {
            for object in own.objects.difference(&others.objects) {
                lines += &format!("{sign} {} {}: {}\n", object.kind, object.name, object.definition);
            }
            for row in own.rows.iter().filter(|row| own.count(row) > others.count(row)) {
                lines += &format!("{sign} {row}\n");
            }
        }
        lines
    }
}
