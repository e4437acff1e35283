//! What the rows of a check's query look like, asked without reading any.

use super::columns::unqualified;
use super::compose::Composer;
use crate::base::Result;
use crate::engine::{Row, Sink};
use crate::model::pack::Sql;

struct ColumnNames(Vec<String>);

impl Sink for ColumnNames {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.0 = unqualified(names);
        Ok(())
    }

    fn row(&mut self, _: &dyn Row) -> Result<()> {
        Ok(())
    }
}

/// Call these inside the sandbox.
impl Composer<'_> {
    pub fn columns_of(&self, sql: &Sql) -> Result<Vec<String>> {
        let mut names = ColumnNames(Vec::new());
        self.sandbox.run(&self.compose(sql)?.then(" LIMIT 0"), &mut names)?;
        Ok(names.0)
    }

    /// A WITH clause that has the query as `canary_side`, whose columns are `c0`, `c1` and so on.
    pub fn numbered(&self, sql: &Sql, width: usize) -> Result<String> {
        let columns: Vec<_> = (0..width).map(|place| format!("c{place}")).collect();
        Ok(format!("WITH canary_side({}) AS (\n{}\n)", columns.join(", "), self.unqualified_text(sql)?))
    }

    /// The base type of each column. It is empty on an engine whose results have none.
    pub fn types_of(&self, sql: &Sql, width: usize) -> Result<Vec<String>> {
        if self.sandbox.db.engine().has_affinities() {
            return Ok(vec![String::new(); width]);
        }
        // COALESCE makes a domain its base type.
        let types: Vec<_> =
            (0..width).map(|place| format!("pg_typeof(COALESCE(c{place}, NULL))::text")).collect();
        let select = format!(
            "{} SELECT {} FROM (SELECT 1) AS one LEFT JOIN (SELECT * FROM canary_side LIMIT 0) AS nothing ON true",
            self.numbered(sql, width)?,
            types.join(", ")
        );
        let mut found = Vec::new();
        self.run(&Sql::portable(&select), &mut |row: &dyn Row| {
            found = row.values()?.iter().map(|name| name.text().unwrap_or_default().into()).collect();
            Ok(())
        })?;
        Ok(found)
    }
}
