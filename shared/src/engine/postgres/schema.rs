//! On Postgres: reading the whole schema. Each struct is a row of one query in `sql/postgres/catalog`.

use serde::Deserialize;

use super::Postgres;
use super::stored::{self, PolicyRow, RoutineRow};
use crate::base::{Dialect, Error, Result, Value};
use crate::engine::schema::{
    Constant, ExistingSchema, Numbering, RawCatalog, SchemaReader, SchemaRules, Selection,
};
use crate::engine::{Database, Scope, SqlOrigin};
use crate::sql::literal;

macro_rules! catalog_query {
    ($name:literal) => {
        include_str!(concat!("../../../../sql/postgres/catalog/", $name, ".sql"))
    };
}

/// The classes of SQLSTATE with which the server refuses a constant: bad data, bad syntax, over a limit,
/// and not supported.
const REFUSALS: [&str; 4] = ["22", "42", "54", "0A"];

pub type Oid = u32;

pub struct PostgresCatalog {
    pub tables: Vec<RelationRow>,
    pub views: Vec<PrintedView>,
    /// By table, and then in their order.
    pub columns: Vec<ColumnRow>,
    pub indexes: Vec<IndexRow>,
    pub checks: Vec<CheckRow>,
    pub foreign_keys: Vec<ForeignKeyRow>,
    pub triggers: Vec<TriggerRow>,
    pub types: Vec<TypeRow>,
    /// These two are empty unless they were selected.
    pub routines: Vec<RoutineRow>,
    pub policies: Vec<PolicyRow>,
}

/// SQL that the server printed. It prints from the catalog as it is at that moment, rather than from
/// the snapshot, and gives NULL for what is gone.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Printed(Option<String>);

impl Printed {
    pub fn sql(&self) -> Result<&str> {
        self.0.as_deref().ok_or_else(Error::schema_moved)
    }
}

#[derive(Deserialize)]
pub struct RelationRow {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub kind: RelationKind,
    pub is_unlogged: bool,
    pub has_row_security: bool,
    /// Row security, when it is on, holds for the table's owner too.
    pub forces_row_security: bool,
    pub partition_key: Option<String>,
    pub partition_bound: Option<String>,
    pub parents: Option<Vec<Parent>>,
    pub foreign_server: Option<String>,
    /// Bytes, if it isn't valid in the database's encoding.
    pub comment: Value,
    /// Each as `name=value`.
    pub options: Option<Vec<String>>,
}

/// `pg_class.relkind`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum RelationKind {
    #[serde(rename = "r")]
    Table,
    #[serde(rename = "p")]
    PartitionedTable,
    #[serde(rename = "f")]
    ForeignTable,
    #[serde(rename = "v")]
    View,
    #[serde(rename = "m")]
    MaterializedView,
}

/// A table that another inherits from, or is a partition of.
#[derive(Deserialize)]
pub struct Parent {
    pub schema: String,
    pub name: String,
}

pub struct PrintedView {
    pub relation: RelationRow,
    /// Its query.
    pub definition: Printed,
}

#[derive(Deserialize)]
pub struct ColumnRow {
    pub table_oid: Oid,
    pub name: String,
    pub declared_type: String,
    /// If its type is a domain, the first type under that which is none.
    pub type_under_domain: Option<String>,
    pub is_enum: bool,
    pub is_not_null: bool,
    /// False if its NOT NULL is NOT VALID, so that older rows may hold NULL.
    pub is_validated: bool,
    /// False if its NOT NULL is NO INHERIT.
    pub is_inherited: bool,
    pub has_expression: bool,
    /// Its default, or what it is generated as.
    pub expression: Printed,
    pub generated: Option<Generation>,
    pub identity: Option<Identity>,
    pub collation: Option<String>,
    /// The default that would draw from a sequence which the column owns.
    pub serial_expression: Option<String>,
}

impl ColumnRow {
    pub fn is_serial(&self) -> bool {
        self.serial_expression.is_some() && self.serial_expression == self.expression.0
    }
}

/// `pg_attribute.attgenerated`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Generation {
    #[serde(rename = "s")]
    Stored,
    #[serde(rename = "v")]
    Virtual,
}

/// `pg_attribute.attidentity`.
#[derive(Clone, Copy, Deserialize)]
pub enum Identity {
    #[serde(rename = "a")]
    Always,
    #[serde(rename = "d")]
    ByDefault,
}

#[derive(Deserialize)]
pub struct IndexRow {
    pub table_oid: Oid,
    /// Its CREATE INDEX.
    pub definition: Printed,
    pub is_valid: bool,
    pub is_primary: bool,
    /// It was made for a primary key, or for a unique or exclusion constraint.
    pub serves_constraint: bool,
    pub is_deferrable: bool,
    pub is_initially_deferred: bool,
    /// The trigger that enforces it, if it has one, fires in an ordinary session.
    pub is_enabled: bool,
    pub exclusion_operators: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct CheckRow {
    pub table_oid: Oid,
    pub expression: Printed,
    pub is_validated: bool,
    pub is_enforced: bool,
    pub is_inherited: bool,
}

#[derive(Deserialize)]
pub struct ForeignKeyRow {
    pub table_oid: Oid,
    pub columns: Vec<String>,
    pub parent_schema: String,
    pub parent_name: String,
    pub parent_columns: Vec<String>,
    pub match_type: MatchType,
    pub on_delete: KeyAction,
    /// The list after SET NULL or SET DEFAULT, as SQL, if there is one.
    pub columns_set_on_delete: Option<String>,
    pub on_update: KeyAction,
    pub is_deferrable: bool,
    pub is_initially_deferred: bool,
    pub is_validated: bool,
    pub is_enforced: bool,
    /// Where a trigger that enforces it doesn't fire in an ordinary session.
    pub idle_on: Option<Vec<FiringOn>>,
}

/// `pg_constraint.confmatchtype`. No server implements MATCH PARTIAL.
#[derive(Clone, Copy, Deserialize)]
pub enum MatchType {
    #[serde(rename = "s")]
    Simple,
    #[serde(rename = "f")]
    Full,
}

/// `pg_constraint.confdeltype` and `confupdtype`.
#[derive(Clone, Copy, Deserialize)]
pub enum KeyAction {
    #[serde(rename = "a")]
    NoAction,
    #[serde(rename = "r")]
    Restrict,
    #[serde(rename = "c")]
    Cascade,
    #[serde(rename = "n")]
    SetNull,
    #[serde(rename = "d")]
    SetDefault,
}

#[derive(Deserialize)]
pub struct TriggerRow {
    pub relation_oid: Oid,
    pub name: String,
    pub firing: Firing,
    /// The partitions whose copy of it fires otherwise.
    pub differs_on: Option<Vec<FiringOn>>,
    /// Its CREATE TRIGGER.
    pub definition: Printed,
}

/// How a trigger fires on one table.
#[derive(Deserialize)]
pub struct FiringOn {
    pub schema: String,
    pub name: String,
    pub firing: Firing,
}

/// `pg_trigger.tgenabled`: under which `session_replication_role` a trigger fires.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Firing {
    #[serde(rename = "O")]
    Origin,
    #[serde(rename = "R")]
    Replica,
    #[serde(rename = "A")]
    Always,
    #[serde(rename = "D")]
    Disabled,
}

#[derive(Deserialize)]
pub struct TypeRow {
    pub schema: String,
    pub name: String,
    pub kind: TypeKind,
    /// An enum's labels, or a composite's fields with their types.
    pub labels: Option<Vec<String>>,
    /// The type under a domain or a range.
    pub base: Option<String>,
    pub is_not_null: bool,
    pub default: Option<String>,
    pub collation: Option<String>,
    pub checks: Option<Vec<DomainCheck>>,
}

/// `pg_type.typtype`.
#[derive(Clone, Copy, Deserialize)]
pub enum TypeKind {
    #[serde(rename = "e")]
    Enum,
    #[serde(rename = "d")]
    Domain,
    #[serde(rename = "r")]
    Range,
    #[serde(rename = "c")]
    Composite,
}

#[derive(Deserialize)]
pub struct DomainCheck {
    pub expression: Printed,
    pub is_validated: bool,
}

impl SchemaRules for Postgres {
    fn has_optional_artifacts(&self) -> bool {
        true
    }

    fn names_have_case(&self) -> bool {
        true
    }

    fn cuts_long_names(&self) -> bool {
        true
    }

    fn rewrites_sql(&self) -> bool {
        true
    }

    fn has_numbering(&self, numbering: Numbering) -> bool {
        matches!(numbering, Numbering::Serial | Numbering::ByDefault | Numbering::Always)
    }

    fn default_schema(&self) -> &'static str {
        "public"
    }
}

impl SchemaReader for Postgres {
    fn schemas(&self, db: &dyn Database, _: &str) -> Result<Vec<ExistingSchema>> {
        db.query(catalog_query!("schemas"), &[])
    }

    fn raw_catalog(&self, db: &dyn Database, selection: &Selection) -> Result<RawCatalog> {
        db.execute(catalog_query!("settings"), &[])?;
        let schemas = [Value::json(&selection.schemas)];
        let mut tables = Vec::new();
        let mut views = Vec::new();
        for relation in db.query::<RelationRow>(catalog_query!("relations"), &schemas)? {
            if (selection.is_left_out)(&relation.schema, &relation.name) {
                continue;
            }
            if matches!(relation.kind, RelationKind::View | RelationKind::MaterializedView) {
                let oid = i64::from(relation.oid);
                let definition = db.query_one("SELECT pg_get_viewdef($1::oid)", &[oid.into()])?;
                views.push(PrintedView { relation, definition });
            } else {
                tables.push(relation);
            }
        }

        let of_tables = [oid_array(tables.iter())];
        let of_all = [oid_array(tables.iter().chain(views.iter().map(|view| &view.relation)))];
        let mut routines = Vec::new();
        if selection.has_routines {
            routines =
                db.query(&catalog_query!("routines").replace("@stored", stored::ROUTINES), &schemas)?;
        }
        let mut policies = Vec::new();
        if selection.has_policies {
            policies =
                db.query(&catalog_query!("policies").replace("@stored", stored::POLICIES), &of_tables)?;
        }
        Ok(RawCatalog::Postgres(Box::new(PostgresCatalog {
            tables,
            views,
            columns: db.query(catalog_query!("columns"), &of_tables)?,
            indexes: db.query(catalog_query!("indexes"), &of_tables)?,
            checks: db.query(catalog_query!("checks"), &of_tables)?,
            foreign_keys: db.query(catalog_query!("foreign-keys"), &of_tables)?,
            triggers: db.query(catalog_query!("triggers"), &of_all)?,
            types: db.query(catalog_query!("types"), &schemas)?,
            routines,
            policies,
        })))
    }

    fn spelling(&self, db: &dyn Database, constant: &Constant) -> Result<Option<String>> {
        // Only as a literal is `'1'` read with the fields of a type such as `interval hour`.
        let text = literal(Dialect::Postgres, &constant.text);
        let sql = format!("SELECT CAST({text} AS {})::text", constant.type_name);
        let spelled = db.within(Scope::Sandbox { timeout: None, context: "" }, || {
            db.execute(catalog_query!("settings"), &[])?;
            db.query_one_by(SqlOrigin::User { search_path: "pg_catalog, pg_temp" }, &sql, &[])
        });
        match spelled {
            Ok(spelled) => Ok(Some(spelled)),
            Err(error) if REFUSALS.iter().any(|class| error.sqlstate().starts_with(class)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Text that can be cast to `oid[]`.
fn oid_array<'a>(relations: impl Iterator<Item = &'a RelationRow>) -> Value {
    let oids: Vec<_> = relations.map(|relation| relation.oid.to_string()).collect();
    format!("{{{}}}", oids.join(",")).into()
}
