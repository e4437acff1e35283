//! On Postgres: what the triggers need to know of a table or a view.

use serde::Deserialize;

use crate::base::{Error, Kind, Result};
use crate::engine::Sandbox;
use crate::engine::postgres::relations;
use crate::engine::triggers::{Described, GuardedTable};
use crate::sql::Relation;
use crate::sql::slices::{Comparison, Table, TableColumn, unsliceable};

const TABLE: &str = include_str!("../../../../../sql/postgres/triggers/table.sql");
const WITHOUT_EQUALITY: [&str; 4] = ["json", "xml", "point", "polygon"];

#[derive(Deserialize)]
struct Listed {
    schema: String,
    name: String,
    kind: String,
    is_special: bool,
    is_in_a_tree: bool,
    has_heirs: bool,
    partitions: Vec<Partition>,
    columns: Vec<Column>,
    indexes: Vec<Index>,
}

#[derive(Deserialize)]
struct Partition {
    schema: String,
    name: String,
    is_foreign: bool,
}

#[derive(Deserialize)]
struct Column {
    number: i64,
    name: String,
    is_not_null: bool,
    type_name: String,
    /// Only one that takes different bytes for equal.
    collation: Option<String>,
}

#[derive(Deserialize)]
struct Index {
    /// By their numbers; 0 for an expression.
    columns: Vec<i64>,
    is_unique: bool,
    is_primary: bool,
}

pub fn describe(sandbox: &Sandbox, relation: &Relation) -> Result<Described> {
    let db = sandbox.db;
    let Some(oid) = relations::oid(db, sandbox.repeated(), relation)? else {
        return Err(Error::new(Kind::MissingTable, format!("there is no relation {:?}", relation.name)));
    };
    let listed: Listed = db.query_one(TABLE, &[oid.into()])?;
    let what = match listed.kind.as_str() {
        _ if listed.is_special => "is temporary, or the server's own",
        "v" => {
            let sql = "SELECT pg_catalog.pg_get_viewdef($1::pg_catalog.oid)";
            let query = db.query_one_by(sandbox.repeated(), sql, &[oid.into()])?;
            return Ok(Described::View { query, columns: Vec::new() });
        }
        "r" if listed.has_heirs => "is inherited from",
        "p" if listed.partitions.iter().any(|partition| partition.is_foreign) => "has a foreign partition",
        "r" | "p" => return guarded(listed).map(Described::Table),
        "m" => "is a materialized view",
        _ => "is no table of this server",
    };
    Err(unsliceable(
        format!("{} {what}, so no trigger would see every change to it", listed.name),
        "Read ordinary tables.",
    ))
}

fn guarded(listed: Listed) -> Result<GuardedTable> {
    let Listed { columns, indexes, partitions, .. } = listed;
    let place = |number: &i64| columns.iter().position(|column| column.number == *number);
    let key = |index: &Index| index.columns.iter().map(place).collect::<Option<Vec<_>>>();
    let table = Table {
        relation: Relation { schema: Some(listed.schema), name: listed.name },
        primary_key: indexes.iter().find(|index| index.is_primary).and_then(key).unwrap_or_default(),
        unique_keys: indexes.iter().filter(|index| index.is_unique).filter_map(key).collect(),
        columns: columns.iter().map(Column::for_slicing).collect(),
    };
    Ok(GuardedTable {
        table: table.into(),
        indexed: indexes.iter().filter_map(|index| place(index.columns.first()?)).collect(),
        conflicts: Vec::new(),
        generated: Default::default(),
        settled_late: Default::default(),
        is_in_a_tree: listed.is_in_a_tree,
        partitions: partitions
            .into_iter()
            .map(|own| Relation { schema: Some(own.schema), name: own.name })
            .collect(),
    })
}

impl Column {
    fn for_slicing(&self) -> TableColumn {
        let type_name = match self.type_name.as_str() {
            "smallint" | "integer" => "bigint",
            "character varying" => "text",
            other => other,
        };
        TableColumn {
            name: self.name.clone(),
            comparison: Comparison {
                type_name: type_name.into(),
                collation: self.collation.clone().unwrap_or_default(),
            },
            is_not_null: self.is_not_null,
            can_be_grouped: !WITHOUT_EQUALITY.contains(&type_name),
        }
    }
}
