//! Things in a schema that a statement can make or remove, and how to ask the catalog for them.
//! Only raw catalogs are read, which waits for no table's lock.

use crate::base::Dialect;
use crate::sql::{Relation, literal, quote};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Table,
    View,
    MaterializedView,
    Sequence,
    /// With `valid`, an index that a failed build left behind doesn't count.
    Index {
        valid: bool,
    },
    Trigger,
    Schema,
    Type,
    Extension,
    Column,
    /// Unless `only`, of the table's descendants too.
    NotNull {
        only: bool,
    },
    Constraint {
        foreign: bool,
    },
    PrimaryKey,
    /// That a constraint has been validated.
    Validation,
    /// A value of an enum.
    Label,
}

#[derive(Clone)]
pub struct Object {
    pub class: Class,
    pub name: Relation,
    /// What it belongs to, if the statement says.
    pub table: Option<Relation>,
    /// `ALTER TABLE IF EXISTS`.
    pub optional: bool,
}

impl Class {
    pub fn of(kind: &str) -> Self {
        match kind {
            "view" => Self::View,
            "materialized view" => Self::MaterializedView,
            "sequence" => Self::Sequence,
            "index" => Self::Index { valid: false },
            "trigger" => Self::Trigger,
            "schema" => Self::Schema,
            "type" => Self::Type,
            "extension" => Self::Extension,
            _ => Self::Table,
        }
    }
}

pub fn may_be_same(a: &Relation, b: &Relation) -> bool {
    a.name == b.name && a.schema.as_ref().zip(b.schema.as_ref()).is_none_or(|(a, b)| a == b)
}

/// Where names are looked for.
pub struct Catalog<'a> {
    pub dialect: Dialect,
    /// SQLite's schemas.
    pub attached: &'a [String],
}

impl Object {
    pub fn named(class: Class, name: Relation) -> Self {
        Self { class, name, table: None, optional: false }
    }

    pub fn of(class: Class, name: Relation, table: Relation) -> Self {
        Self { table: Some(table), ..Self::named(class, name) }
    }

    pub fn may_be(&self, other: &Self) -> bool {
        let is_index = matches!(self.class, Class::Index { .. });
        let same_table =
            is_index || self.table.as_ref().zip(other.table.as_ref()).is_none_or(|(a, b)| may_be_same(a, b));
        std::mem::discriminant(&self.class) == std::mem::discriminant(&other.class)
            && may_be_same(&self.name, &other.name)
            && same_table
    }

    /// The table of an ALTER TABLE, which must exist for the statement to mean anything.
    pub fn altered_table(&self) -> Option<Self> {
        let altered = matches!(
            self.class,
            Class::Column
                | Class::NotNull { .. }
                | Class::Constraint { .. }
                | Class::PrimaryKey
                | Class::Validation
        );
        self.table.clone().filter(|_| altered).map(|table| Self::named(Class::Table, table))
    }
}

impl Catalog<'_> {
    /// A condition that holds if the object exists where a CREATE would put it (`creating`), or
    /// where any other statement would find it.
    pub fn has(&self, object: &Object, creating: bool) -> String {
        let query = if self.dialect == Dialect::Sqlite {
            self.sqlite(object, creating, "1")
        } else {
            self.postgres(object, creating, "1")
        };
        format!("EXISTS ({query})")
    }

    /// A condition that holds if the relation is a view.
    pub fn is_view(&self, object: &Object) -> String {
        let (query, test) = match self.dialect {
            Dialect::Sqlite => (self.sqlite(object, false, "type"), "'view'"),
            Dialect::Postgres => (self.postgres(object, false, "relkind"), "'v'"),
        };
        format!("{test} IN ({query})")
    }

    /// On Postgres, a query for the name of the object if it is an invalid index.
    pub fn invalid_index(&self, object: &Object) -> String {
        let any = Object { class: Class::Index { valid: false }, ..object.clone() };
        let invalid = "EXISTS (SELECT FROM pg_catalog.pg_index WHERE indexrelid = c.oid AND NOT indisvalid)";
        format!("{} AND {invalid}", self.postgres(&any, true, "oid::pg_catalog.regclass"))
    }

    /// A query for the stored definition of a view, an index or a trigger, and on Postgres for whether
    /// something that the definition doesn't show is amiss.
    pub fn definition(&self, object: &Object) -> String {
        let columns = match object.class {
            _ if self.dialect == Dialect::Sqlite => return self.sqlite(object, true, "sql, 0"),
            Class::View => "pg_catalog.pg_get_viewdef(oid), reloptions IS NOT NULL OR relkind <> 'v'",
            Class::Trigger => "pg_catalog.pg_get_triggerdef(oid), tgenabled <> 'O'",
            _ => "pg_catalog.pg_get_indexdef(oid), false",
        };
        self.postgres(object, true, columns)
    }

    fn sqlite(&self, object: &Object, creating: bool, columns: &str) -> String {
        let text = |text: &str| literal(Dialect::Sqlite, text);
        let name = text(&object.name.name);
        let types = match (object.class, &object.table) {
            (Class::Column | Class::NotNull { .. }, Some(table)) => {
                let schema =
                    table.schema.as_ref().map(|schema| format!(", {}", text(schema))).unwrap_or_default();
                let more = if object.class != Class::Column { " AND \"notnull\"" } else { "" };
                return format!(
                    "SELECT 1 FROM pragma_table_xinfo({}{schema}) WHERE name = {name} COLLATE NOCASE{more}",
                    text(&table.name)
                );
            }
            (Class::Index { .. }, _) => "'index'",
            (Class::Trigger, _) => "'trigger'",
            _ => "'table', 'view'",
        };
        // An index or a trigger goes where its table is.
        let reaches = |schema: &&String| {
            !creating || *schema == "main" || (*schema == "temp" && object.table.is_some())
        };
        let schemas: Vec<_> = object
            .name
            .schema
            .as_ref()
            .map_or_else(|| self.attached.iter().filter(reaches).collect(), |schema| vec![schema]);
        let select = |schema: &String| {
            let schema = if schema == "main" { String::new() } else { quote(Dialect::Sqlite, schema) + "." };
            format!(
                "SELECT {columns} FROM {schema}sqlite_master WHERE type IN ({types}) AND name = {name} COLLATE NOCASE"
            )
        };
        schemas.into_iter().map(select).collect::<Vec<_>>().join(" UNION ALL ")
    }

    fn postgres(&self, object: &Object, creating: bool, columns: &str) -> String {
        let text = |text: &str| literal(Dialect::Postgres, text);
        let lookup = |kind: &str, relation: &Relation| {
            format!("pg_catalog.to_reg{kind}({})", text(&relation.sql(Dialect::Postgres)))
        };
        let name = text(&object.name.name);
        let table = object.table.as_ref().map(|table| lookup("class", table)).unwrap_or_default();
        // A new object goes into the first schema of the path, whatever the later ones hold.
        let placed = |kind: &str| match object.name.schema {
            None if creating => {
                let name = text(&format!(".{}", object.name.sql(Dialect::Postgres)));
                format!(
                    "pg_catalog.to_reg{kind}(pg_catalog.quote_ident(pg_catalog.current_schema()) || {name})"
                )
            }
            _ => lookup(kind, &object.name),
        };
        let column =
            format!("pg_attribute WHERE attrelid = {table} AND attname = {name} AND NOT attisdropped");
        let family = || {
            format!(
                "pg_attribute WHERE attname = {name} AND attrelid = ANY (ARRAY(WITH RECURSIVE f(oid) AS (SELECT {table}::pg_catalog.oid \
                 UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN f ON inhparent = f.oid) SELECT oid FROM f))"
            )
        };
        let constraint = format!("pg_constraint WHERE conrelid = {table} AND conname = {name}");
        let from = match object.class {
            Class::Index { valid } if object.table.is_some() => {
                let valid = if valid {
                    " AND NOT EXISTS (SELECT FROM pg_catalog.pg_index WHERE indexrelid = c.oid AND NOT indisvalid)"
                } else {
                    ""
                };
                format!(
                    "pg_class c WHERE relname = {name} AND relnamespace = (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = {table}){valid}"
                )
            }
            Class::Table | Class::View | Class::MaterializedView | Class::Sequence | Class::Index { .. } => {
                format!("pg_class WHERE oid = {}", placed("class"))
            }
            Class::Type => format!("pg_type WHERE oid = {}", placed("type")),
            Class::Trigger => format!("pg_trigger WHERE tgrelid = {table} AND tgname = {name}"),
            Class::Schema => format!("pg_namespace WHERE nspname = {name}"),
            Class::Extension => format!("pg_extension WHERE extname = {name}"),
            Class::Column => column,
            Class::NotNull { only: true } => column + " AND attnotnull",
            Class::NotNull { .. } if creating => {
                format!("{column} AND NOT EXISTS (SELECT FROM pg_catalog.{} AND NOT attnotnull)", family())
            }
            // From version 18, a child keeps a NOT NULL of its own when its parent's is dropped.
            Class::NotNull { .. } => format!(
                "{} AND attnotnull AND (attrelid = {table} OR pg_catalog.current_setting('server_version_num') < '18')",
                family()
            ),
            Class::Constraint { .. } => constraint,
            Class::Validation => constraint + " AND convalidated",
            Class::PrimaryKey => format!("pg_constraint WHERE conrelid = {table} AND contype = 'p'"),
            Class::Label => {
                let enumeration =
                    object.table.as_ref().map(|table| lookup("type", table)).unwrap_or_default();
                format!("pg_enum WHERE enumtypid = {enumeration} AND enumlabel = {name}")
            }
        };
        format!("SELECT {columns} FROM pg_catalog.{from}")
    }
}
