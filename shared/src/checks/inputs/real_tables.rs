//! Leads a check to the real table that it means: past a temporary one of the same name, and with
//! NULL for each optional column that the table lacks.

use std::cell::OnceCell;

use super::Substitute;
use crate::base::Result;
use crate::engine::relations::Located;
use crate::engine::{Sandbox, TemporaryRelation};
use crate::model::pack::{PackScope, entry_for};
use crate::sql::{Relation, quote};

#[derive(Default)]
pub struct RealTables {
    /// Read when they are first needed.
    temporaries: OnceCell<Vec<TemporaryRelation>>,
}

impl RealTables {
    /// A temporary table counts only if it is named with its schema. A temporary view counts if
    /// nothing real has its name.
    pub fn locate(&self, table: &Relation, sandbox: &Sandbox) -> Result<Option<Located>> {
        let Some(found) = sandbox.locate(table)? else { return Ok(None) };
        if table.schema.is_none()
            && sandbox.db.engine().is_temporary(&found.relation)
            && self.temporary(&table.name, sandbox)?.is_some_and(|temporary| !temporary.is_view)
        {
            return Ok(None);
        }
        Ok(Some(found))
    }

    pub fn substitute(&self, name: &str, scope: &PackScope, sandbox: &Sandbox) -> Result<Option<Substitute>> {
        let optional_columns = entry_for(&scope.optional_columns, name);
        let is_hidden = self.temporary(name, sandbox)?.is_some();
        if optional_columns.is_none() && !is_hidden {
            return Ok(None);
        }
        let dialect = sandbox.db.dialect();
        let mut select_list = String::from("*");
        let mut absent_columns = Vec::new();
        let source = match self.locate(&Relation::unqualified(name), sandbox)? {
            Some(real) => {
                for (column, kind) in optional_columns.iter().flat_map(|columns| columns.iter()) {
                    if real.column(column).is_none() {
                        select_list +=
                            &format!(", CAST(NULL AS {}) AS {}", kind.sql_name(), quote(dialect, column));
                        absent_columns.push(column.clone());
                    }
                }
                real.relation
            }
            // The engine says that it is missing, and only if the query does read it.
            None => sandbox.db.engine().never_temporary(name),
        };
        if !is_hidden && absent_columns.is_empty() {
            return Ok(None);
        }
        let select = format!("SELECT {select_list} FROM {}", source.sql(dialect));
        let clause = format!("{} AS NOT MATERIALIZED ({select})", quote(dialect, name));
        Ok(Some(Substitute { clause, absent_columns }))
    }

    fn temporary(&self, name: &str, sandbox: &Sandbox) -> Result<Option<&TemporaryRelation>> {
        let temporaries = match self.temporaries.get() {
            Some(known) => known,
            None => {
                let listed = sandbox.temporaries()?;
                self.temporaries.get_or_init(|| listed)
            }
        };
        Ok(temporaries.iter().find(|temporary| temporary.name == name))
    }
}
