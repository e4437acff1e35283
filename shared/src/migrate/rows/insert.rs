//! The probe of an INSERT: whether one of its rows would go in, or change the row that it meets.

use super::candidate::Candidate;
use super::new_rows::NewRows;
use super::values::NewValue;
use super::{Builder, any};
use crate::base::Result;
use crate::engine::migrations::{UniqueIndex, underivable};
use crate::migrate::probe::{Doubt, Probe};
use crate::sql::ast::{ConflictTarget, Event, IndexKey, Insert, OnConflict, Upsert};

/// What one ON CONFLICT clause does with a new row.
struct UpsertCase {
    /// A condition that holds if the clause is the one for the row.
    applies: String,
    /// A condition that holds if it then changes the table.
    changes: String,
    doubt: Option<Doubt>,
}

impl Builder<'_> {
    pub(super) fn insert(&self, insert: &Insert) -> Result<Probe> {
        let resolves_conflicts = matches!(self.write.or, Some(OnConflict::Ignore | OnConflict::Replace));
        if insert.upserts.is_empty() && !resolves_conflicts {
            return self.plain_insert(insert);
        }
        let rows = self.new_rows(insert)?;
        let mut hooks = self.hooks(Event::Insert, &[])?;
        if !self.target.is_ordinary {
            return Err(underivable("its target is not an ordinary table, so its conflicts are unknown"));
        }
        if self.write.or == Some(OnConflict::Replace) {
            hooks.extend(self.hooks(Event::Delete, &[])?);
        } else {
            hooks.retain(|hook| hook.is_before);
        }
        let mut doubt = self.doubt(&hooks, &rows.sql);

        let candidate = Candidate::inserted(self, rows.values.clone());
        let mut cases = String::new();
        for upsert in &insert.upserts {
            let case = self.upsert(upsert, &rows, &candidate)?;
            cases += &format!(" WHEN {} THEN {}", case.applies, case.changes);
            doubt = doubt.or(case.doubt);
        }
        let otherwise = match self.write.or {
            Some(OnConflict::Ignore) => format!("NOT {}", candidate.is_refused()),
            Some(OnConflict::Replace) => format!("NOT {}", self.has_copy(&rows, &candidate)),
            _ => "1 = 1".into(),
        };
        let changes = if cases.is_empty() { otherwise } else { format!("CASE{cases} ELSE {otherwise} END") };
        let sql = self.select(&format!("{} WHERE {changes}", rows.sql));
        rows.complete(Probe::Rows { sql, doubt })
    }

    /// Any row of its source goes in, or raises.
    fn plain_insert(&self, insert: &Insert) -> Result<Probe> {
        // A full-text index is filled by rowid, and which columns the rows go to doesn't matter here.
        if let Some(source) = &insert.source
            && !self.numbers_rows
            && insert.columns.iter().any(|column| column.folded == "rowid")
        {
            self.volatility.refuse(source.span)?;
            return Ok(Probe::any_row(
                self.select(&format!("({}) AS canary_new", source.span.text(self.sql))),
            ));
        }
        let rows = self.new_rows(insert)?;
        self.hooks(Event::Insert, &[])?;
        let sql = self.select(&rows.sql);
        rows.complete(Probe::any_row(sql))
    }

    /// A condition that holds if the row that OR REPLACE would put out is just like the new one.
    fn has_copy(&self, rows: &NewRows, candidate: &Candidate) -> String {
        let mut stored = Vec::new();
        for (place, column) in self.target.columns.iter().enumerate() {
            if !column.is_generated {
                stored.push(NewValue { place, sql: rows.values[place].clone() });
            }
        }
        let is_same = format!("NOT {}", self.changes(&stored));
        any(self
            .target
            .unique_indexes
            .iter()
            .map(|unique| candidate.collides(unique, Some(&is_same)))
            .collect())
    }

    fn upsert(&self, upsert: &Upsert, rows: &NewRows, candidate: &Candidate) -> Result<UpsertCase> {
        let arbiters = self.arbiters(&upsert.target);
        let collides =
            |and: Option<&str>| any(arbiters.iter().map(|unique| candidate.collides(unique, and)).collect());
        if upsert.assignments.is_empty() {
            return Ok(UpsertCase { applies: collides(None), changes: "1 = 0".into(), doubt: None });
        }
        let mut filter = "1 = 1".to_owned();
        if let Some(written) = &upsert.filter {
            self.volatility.refuse(written.span)?;
            if let Some(known) = self.without_excluded(written.span, &rows.values)? {
                filter = format!("({known})");
            }
        }
        let changes = self.changes(&self.new_values(&upsert.assignments, &rows.values)?);
        let touched = format!("{} WHERE {}", rows.sql, collides(Some(&filter)));
        Ok(UpsertCase {
            applies: collides(None),
            changes: collides(Some(&format!("CASE WHEN {filter} THEN {changes} END"))),
            doubt: self.doubt(&self.hooks(Event::Update, &upsert.assignments)?, &touched),
        })
    }

    /// The unique indexes that an ON CONFLICT clause is about.
    fn arbiters(&self, conflict: &ConflictTarget) -> Vec<UniqueIndex> {
        let uniques = self.target.unique_indexes.iter();
        match conflict {
            ConflictTarget::Any => uniques.cloned().collect(),
            ConflictTarget::Constraint(name) => {
                uniques.filter(|unique| unique.name.as_ref() == Some(&name.folded)).cloned().collect()
            }
            // The index knows its collations and its NULLs. Failing one, the clause describes it well enough.
            ConflictTarget::Keys { keys, predicate } => {
                let mut found: Vec<_> =
                    uniques.filter(|unique| has_just_these_columns(unique, keys)).cloned().collect();
                if found.is_empty() {
                    found.push(UniqueIndex::new(self.sql, keys, predicate.as_ref().map(|expr| expr.span)));
                }
                found
            }
        }
    }
}

fn has_just_these_columns(unique: &UniqueIndex, keys: &[IndexKey]) -> bool {
    let has = |key: &IndexKey| {
        unique.keys.iter().any(|own| {
            let is_same_collation = key.collation().is_none() || key.collation() == own.collation.as_deref();
            own.column.is_some() && own.column.as_deref() == key.column() && is_same_collation
        })
    };
    unique.predicate.is_none() && unique.keys.len() == keys.len() && keys.iter().all(has)
}
