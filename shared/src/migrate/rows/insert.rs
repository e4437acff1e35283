//! The probe of an INSERT.

use super::candidate::Candidate;
use super::syntax::{Conflict, Or, Upsert};
use super::{Builder, any, condition};
use crate::base::{Error, Kind, Result};
use crate::engine::migrations::{Event, UniqueIndex, underivable};
use crate::migrate::probe::Probe;
use crate::sql::cursor::Cursor;
use crate::sql::lexer::{self, Class};
use crate::sql::quote;

/// The rows to insert, as the relation `canary_new` with the columns `canary_0`, `canary_1`… in the
/// table's order. Those names can't capture any in the statement's own expressions.
struct Source {
    sql: String,
    known: Vec<bool>,
}

impl Builder<'_> {
    pub(super) fn insert(
        &self,
        columns: Option<&[String]>,
        source: Cursor,
        upserts: &[Upsert],
    ) -> Result<Probe> {
        let is_plain = upserts.is_empty() && self.write.or == Or::Fail;
        // Which columns the rows go to doesn't matter then, and a full-text index is filled by rowid.
        if is_plain && columns.is_some_and(|columns| columns.iter().any(|name| name == "rowid")) {
            self.volatility.refuse(source)?;
            return Ok(Probe::Rows {
                sql: self.select(&format!("({}) AS canary_new", source.text())),
                doubt: None,
            });
        }
        let Source { sql: rows, known } = self.source(columns, source)?;
        let on_insert = self.hook(Event::Insert, &[])?;
        if is_plain {
            return Ok(Probe::Rows { sql: self.select(&rows), doubt: None });
        }
        if !self.target.is_ordinary {
            return Err(underivable("its target is not an ordinary table, so its conflicts are unknown"));
        }
        let values: Vec<_> = known
            .iter()
            .enumerate()
            .map(|(index, known)| known.then(|| format!("canary_new.canary_{index}")))
            .collect();
        let candidate = Candidate::inserted(self, values.clone());
        let mut hooks: Vec<_> = on_insert.iter().copied().filter(|hook| hook.is_before).collect();
        let otherwise = match self.write.or {
            Or::Fail => "1 = 1".into(),
            Or::Ignore => format!("NOT {}", candidate.is_refused()?),
            Or::Replace => {
                hooks = [on_insert, self.hook(Event::Delete, &[])?].concat();
                let stored = values
                    .into_iter()
                    .enumerate()
                    .filter(|(index, _)| !self.target.columns[*index].is_generated);
                let same = format!("NOT {}", self.changes(&stored.collect::<Vec<_>>()));
                let copies =
                    self.target.unique_indexes.iter().map(|unique| candidate.collides(unique, Some(&same)));
                format!("NOT {}", any(copies.collect::<Result<Vec<_>>>()?))
            }
        };
        let mut doubt = self.doubt(&hooks, &rows);
        let mut cases = String::new();
        for upsert in upserts {
            let uniques = self.arbiters(&upsert.conflict);
            let collides = |and: Option<&str>| {
                uniques
                    .iter()
                    .map(|unique| candidate.collides(unique, and))
                    .collect::<Result<Vec<_>>>()
                    .map(any)
            };
            let mut changes = "1 = 0".to_owned();
            if !upsert.set.is_empty() {
                upsert.filter.map_or(Ok(()), |filter| self.volatility.refuse(filter))?;
                let filter = self.unexclude(&condition(upsert.filter), &known)?.unwrap_or("1 = 1".into());
                let mut values = self.new_values(&upsert.set)?;
                for (_, value) in &mut values {
                    *value = value.as_deref().map(|sql| self.unexclude(sql, &known)).transpose()?.flatten();
                }
                changes = collides(Some(&format!("CASE WHEN {filter} THEN {} END", self.changes(&values))))?;
                let touched = format!("{rows} WHERE {}", collides(Some(&filter))?);
                doubt = doubt.or(self.doubt(&self.hook(Event::Update, &upsert.set)?, &touched));
            }
            cases += &format!(" WHEN {} THEN {changes}", collides(None)?);
        }
        let test = if cases.is_empty() { otherwise } else { format!("CASE{cases} ELSE {otherwise} END") };
        Ok(Probe::Rows { sql: self.select(&format!("{rows} WHERE {test}")), doubt })
    }

    /// The unique indexes that an ON CONFLICT clause is about.
    fn arbiters(&self, conflict: &Conflict) -> Vec<UniqueIndex> {
        let uniques = self.target.unique_indexes.iter();
        match conflict {
            Conflict::Any => uniques.cloned().collect(),
            Conflict::Constraint(name) => {
                uniques.filter(|unique| unique.name.as_ref() == Some(name)).cloned().collect()
            }
            Conflict::Keys(keys, predicate) => {
                // The index knows its collations and its NULLs. Failing one, the clause describes it well enough.
                let has = |unique: &UniqueIndex, key: &crate::sql::create::Key| {
                    let same_collation =
                        |own: &Option<String>| key.collation.is_none() || key.collation == *own;
                    unique.keys.iter().any(|own| {
                        own.column.is_some() && own.column == key.column() && same_collation(&own.collation)
                    })
                };
                let is_it = |unique: &&UniqueIndex| {
                    unique.predicate.is_none()
                        && unique.keys.len() == keys.len()
                        && keys.iter().all(|key| has(unique, key))
                };
                let found: Vec<_> = uniques.filter(is_it).cloned().collect();
                if found.is_empty() { vec![UniqueIndex::new(keys, *predicate)] } else { found }
            }
        }
    }

    /// Rewrites `excluded.column` as the source's column; `None` if one of those can't be known.
    fn unexclude(&self, sql: &str, known: &[bool]) -> Result<Option<String>> {
        let tokens = lexer::code(self.dialect, sql)?;
        let (mut out, mut copied) = (String::new(), 0);
        for (at, token) in tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| token.name(self.dialect).as_deref() == Some("excluded"))
        {
            let Some((name, end)) = tokens
                .get(at + 2)
                .filter(|_| tokens[at + 1].is("."))
                .and_then(|token| Some((token.name(self.dialect)?, token.end())))
            else {
                return Ok(None);
            };
            let (index, column) = self.column(&name)?;
            if !known[index] {
                return Ok(None);
            }
            out.extend([
                &sql[copied..token.start],
                &self.engine.as_excluded(column, &format!("canary_new.canary_{index}")),
            ]);
            copied = end;
        }
        Ok(Some(out + &sql[copied..]))
    }

    fn source(&self, listed: Option<&[String]>, source: Cursor) -> Result<Source> {
        let columns = &self.target.columns;
        let mut given: Vec<usize> = match listed {
            Some(names) => names.iter().map(|name| Ok(self.column(name)?.0)).collect::<Result<_>>()?,
            None => self.engine.implied_columns(columns, None),
        };
        let mut known = vec![true; columns.len()];
        let query = self.source_query(source, &mut given, listed.is_none(), &mut known)?;
        let names: Vec<_> = given
            .iter()
            .map(|index| format!("c{index}"))
            .chain(given.is_empty().then(|| "none".into()))
            .collect();
        let mut list = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let value =
                if given.contains(&index) { Some(format!("c{index}")) } else { self.default(column)? };
            known[index] &= value.is_some();
            list.push(format!(
                "{} AS canary_{index}",
                self.engine.typed_for(column, value.as_deref().filter(|_| known[index]).unwrap_or("NULL"))
            ));
        }
        // An unknown value is never cast, since a domain may refuse the NULL that stands for it.
        let list: Vec<_> = list
            .into_iter()
            .zip(&known)
            .filter(|(_, known)| **known)
            .map(|(sql, _)| sql)
            .chain(["1 AS canary_row".into()])
            .collect();
        let given = quote(self.dialect, "canary_given");
        let sql = format!(
            "(WITH {given}({}) AS ({query}) SELECT {} FROM {given}) AS canary_new",
            names.join(", "),
            list.join(", ")
        );
        Ok(Source { sql, known })
    }

    /// The statement's VALUES or SELECT, with NULL for each value that can't be known.
    fn source_query(
        &self,
        mut source: Cursor,
        given: &mut Vec<usize>,
        implicit: bool,
        known: &mut [bool],
    ) -> Result<String> {
        if source.at("default values") {
            given.clear();
            return Ok("SELECT 1".into());
        }
        let whole = source;
        let mut cells = |cells: Vec<Cursor>, cast: bool| -> Result<String> {
            if implicit {
                let width = cells.len().min(given.len());
                *given = self.engine.implied_columns(&self.target.columns, Some(width));
            }
            if implicit && cells.len() != given.len() {
                let (table, columns) = (&self.write.table.name, given.len());
                let message = format!("{table} has {columns} columns, but it gives {} values", cells.len());
                return Err(Error::new(Kind::BadSql, message).hint("List the columns that it fills."));
            }
            let cell = |(position, sql): (usize, &Cursor)| {
                let Some(index) = given.get(position) else { return Ok(sql.text().into()) };
                let column = &self.target.columns[*index];
                let value = self.value(column, *sql)?;
                known[*index] &= value.is_some();
                Ok(value.map_or(
                    "NULL".into(),
                    |sql| if cast { self.engine.typed_for(column, &sql) } else { sql },
                ))
            };
            Ok(cells.iter().enumerate().map(cell).collect::<Result<Vec<_>>>()?.join(", "))
        };
        let compound = ["union", "except", "intersect", "order by", "limit"];
        if !source.has_outside_brackets(&compound) && source.eat("values") {
            let rows = source
                .items()
                .into_iter()
                .map(|mut row| Ok(format!("({})", cells(row.group()?.items(), true)?)));
            return Ok(format!("VALUES {}", rows.collect::<Result<Vec<_>>>()?.join(", ")));
        }
        let with = source.with_clause()?;
        let list = source.clause("select", &[&["from", "where", "group by"][..], &compound].concat());
        let is_star = |item: &Cursor| {
            item.tokens.last().is_some_and(|token| token.class == Class::Symbol && token.is("*"))
        };
        // Where the values decide which rows there are, they must stay.
        let plain = |list: &Cursor| {
            !list.at_any(&["distinct", "all"])
                && !list.items().iter().any(is_star)
                && !source.has_outside_brackets(&[&["group by"][..], &compound].concat())
        };
        match list.filter(plain) {
            Some(list) => {
                self.volatility.refuse(with).and(self.volatility.refuse(source))?;
                Ok(format!("{} SELECT {} {}", with.text(), cells(list.items(), false)?, source.text()))
            }
            None => self.volatility.refuse(whole).map(|()| whole.text().into()),
        }
    }
}
