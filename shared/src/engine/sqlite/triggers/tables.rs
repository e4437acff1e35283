//! On SQLite: what the triggers need to know of a table or a view.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::Sandbox;
use crate::engine::sqlite::master::Entry;
use crate::engine::sqlite::schema::MasterKind;
use crate::engine::triggers::{Conflict, Described, GuardedTable};
use crate::sql::ast::{ColumnDefault, Create, CreateBody, ExprKind, Index, Statement, TableDefinition};
use crate::sql::slices::{Comparison, Table, TableColumn, unsliceable};
use crate::sql::{Affinity, Relation, grammar, literal, quote, words};

const DIALECT: Dialect = Dialect::Sqlite;

#[derive(Deserialize)]
struct ListedIndex {
    name: String,
    unique: bool,
    partial: bool,
    origin: String,
}

#[derive(Deserialize)]
struct IndexedColumn {
    /// Negative for an expression.
    cid: i64,
    coll: String,
    key: bool,
}

/// A table's definition, with the text that its spans are in.
struct Defined<'a> {
    sql: &'a str,
    definition: &'a TableDefinition,
    table: &'a Table,
}

pub fn describe(sandbox: &Sandbox, relation: &Relation) -> Result<Described> {
    let name = &relation.name;
    let entries = sandbox.master.about(sandbox.db, "main", name)?;
    let is_in_main = relation.schema.as_deref().is_none_or(|schema| schema == "main");
    let own =
        entries.iter().find(|entry| is_in_main && entry.name == *name && entry.kind != MasterKind::Trigger);
    let Some(own) = own else {
        if sandbox.locate(relation)?.is_none() {
            return Err(Error::new(Kind::MissingTable, format!("no such table: {name}")));
        }
        return Err(unsliceable(
            format!("{name} is not a table of the main file"),
            "A trigger can't reach past its own file.",
        ));
    };
    let sql = own.sql()?.unwrap_or_default();
    match definition(own)? {
        CreateBody::View(view) => Ok(Described::View {
            query: view.query.span.text(sql).into(),
            columns: view.columns.into_iter().map(|column| column.folded).collect(),
        }),
        CreateBody::Table(definition) if !name.starts_with("sqlite_") && !name.starts_with("_canary_") => {
            guarded(sandbox, name, sql, &definition, &entries).map(Described::Table)
        }
        _ => Err(unsliceable(format!("{name} is a virtual or an internal table"), "It can't have triggers.")),
    }
}

fn definition(entry: &Entry) -> Result<CreateBody> {
    let body = match grammar::definition(DIALECT, entry.sql()?.unwrap_or_default()) {
        Ok(Statement::Create(create)) => {
            let Create { body, .. } = *create;
            body
        }
        Ok(_) => return Err(Error::internal("a stored definition creates nothing")),
        Err(problem) => Err(problem),
    };
    body.map_err(|problem| {
        unsliceable(
            format!("canary doesn't understand the definition of {}: {problem}", entry.name),
            "Write it in a more usual way.",
        )
    })
}

fn collation(name: &str) -> String {
    if name.eq_ignore_ascii_case("binary") {
        String::new()
    } else {
        quote(DIALECT, &name.to_ascii_lowercase())
    }
}

fn columns(sql: &str, definition: &TableDefinition) -> Vec<TableColumn> {
    let mut columns = Vec::new();
    for column in &definition.columns {
        let type_name = match Affinity::of(column.declared_type.text(sql), definition.strict) {
            Affinity::Integer | Affinity::Real | Affinity::Numeric => "a number",
            Affinity::Text => "text",
            Affinity::Blob => "an untyped value",
        };
        let collation = column.collation.as_ref().map_or(String::new(), |name| collation(&name.folded));
        columns.push(TableColumn {
            name: column.name.folded.clone(),
            comparison: Comparison { type_name: type_name.into(), collation },
            is_not_null: column.not_null.is_some(),
            can_be_grouped: true,
        });
    }
    columns
}

fn guarded(
    sandbox: &Sandbox,
    name: &str,
    sql: &str,
    definition: &TableDefinition,
    entries: &[std::rc::Rc<Entry>],
) -> Result<GuardedTable> {
    let db = sandbox.db;
    let relation = Relation::unqualified(name);
    let mut table = Table {
        relation,
        columns: columns(sql, definition),
        primary_key: Vec::new(),
        unique_keys: Vec::new(),
    };
    let listed = crate::engine::sqlite::relations::columns(db, "main", name)?;
    table.primary_key = (0..listed.len()).filter(|column| listed[*column].key_position.is_some()).collect();

    if definition.without_rowid {
        table.primary_key.iter().for_each(|column| table.columns[*column].is_not_null = true);
    }

    let mut indexes: Vec<ListedIndex> =
        db.query(&format!("PRAGMA main.index_list({})", quote(DIALECT, name)), &[])?;
    let has_key_index = indexes.iter().any(|index| index.origin == "pk");
    let mut indexed = BTreeSet::new();
    let mut conflicts = Vec::new();
    let generated: BTreeSet<_> = (0..listed.len()).filter(|column| listed[*column].is_hidden).collect();
    let may_get_default = |column: &usize| {
        definition.columns[*column].not_null.is_some() && definition.columns[*column].default.is_some()
    };
    let mut settled_late: BTreeSet<_> =
        (0..definition.columns.len()).filter(may_get_default).chain(generated.clone()).collect();
    if let ([rowid], false) = (&table.primary_key[..], has_key_index) {
        let column = quote(DIALECT, &table.columns[*rowid].name);
        conflicts.push(Conflict { condition: format!("{column} = NEW.{column}"), columns: vec![*rowid] });
        indexed.insert(*rowid);
        settled_late.insert(*rowid);
        table.columns[*rowid].is_not_null = true;
        table.unique_keys.push(vec![*rowid]);
    } else if !definition.without_rowid {
        let is_free = |name: &&str| table.columns.iter().all(|column| column.name != *name);
        let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).unwrap_or("rowid");
        conflicts.push(Conflict { condition: format!("{rowid} = NEW.{rowid}"), columns: Vec::new() });
    }

    indexes.sort_by(|a, b| a.name.cmp(&b.name));
    for index in indexes {
        let mut keys: Vec<IndexedColumn> =
            db.query(&format!("PRAGMA main.index_xinfo({})", quote(DIALECT, &index.name)), &[])?;
        keys.retain(|column| column.key);
        let as_declared = |key: &IndexedColumn| {
            let column = usize::try_from(key.cid).ok().filter(|_| !index.partial)?;
            (table.columns[column].comparison.collation == collation(&key.coll)).then_some(column)
        };
        let plain: Vec<_> = keys.iter().map(as_declared).collect();
        indexed.extend(plain.first().copied().flatten());
        if index.unique {
            let entry = entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(&index.name));
            conflicts.push(Defined { sql, definition, table: &table }.conflict(
                &index,
                &keys,
                entry.map(|entry| &**entry),
            )?);
            table.unique_keys.extend(plain.into_iter().collect::<Option<Vec<_>>>());
        }
    }
    for conflict in &mut conflicts {
        Defined { sql, definition, table: &table }.add_inputs(&mut conflict.columns)?;
    }
    Ok(GuardedTable {
        generated,
        settled_late,
        table: table.into(),
        indexed,
        conflicts,
        is_in_a_tree: false,
        partitions: Vec::new(),
    })
}

impl Defined<'_> {
    /// What the new row will hold. REPLACE puts the default in place of a NULL that a column refuses.
    fn new_value(&self, column: usize) -> String {
        let declared = &self.definition.columns[column];
        let value = format!("NEW.{}", quote(DIALECT, &declared.name.folded));
        match declared.default.as_ref().filter(|_| declared.not_null.is_some()) {
            Some(ColumnDefault::Expression(clause)) => {
                format!("coalesce({value}, {})", clause.span.text(self.sql))
            }
            Some(ColumnDefault::Text(text)) => format!("coalesce({value}, {})", literal(DIALECT, text)),
            None => value,
        }
    }

    fn columns_in(&self, text: &str) -> Result<Vec<usize>> {
        let names = words::names(DIALECT, text)?;
        Ok((0..self.table.columns.len())
            .filter(|column| names.contains(&self.table.columns[*column].name))
            .collect())
    }

    /// Adds the columns from which these are generated, however indirectly.
    fn add_inputs(&self, columns: &mut Vec<usize>) -> Result<()> {
        let mut pending = columns.clone();
        while let Some(column) = pending.pop() {
            let Some(generated) = &self.definition.columns[column].generated else { continue };
            let mut inputs = self.columns_in(generated.clause.span.text(self.sql))?;
            inputs.retain(|input| !columns.contains(input));
            columns.extend(&inputs);
            pending.extend(inputs);
        }
        Ok(())
    }

    fn conflict(
        &self,
        listed: &ListedIndex,
        keys: &[IndexedColumn],
        entry: Option<&Entry>,
    ) -> Result<Conflict> {
        let mut written: Option<(&str, Index)> = None;
        if let Some(entry) = entry.filter(|_| listed.partial || keys.iter().any(|key| key.cid < 0))
            && let CreateBody::Index(index) = definition(entry)?
        {
            written = Some((entry.sql()?.unwrap_or_default(), index));
        }
        let predicate =
            written.as_ref().and_then(|(sql, index)| Some(index.predicate.as_ref()?.span.text(sql)));
        // It comes first, since an expression may raise on a row that the index leaves out.
        let mut conditions = Vec::from_iter(predicate.map(|predicate| format!("({predicate})")));
        let mut columns = self.columns_in(predicate.unwrap_or_default())?;
        for (place, key) in keys.iter().enumerate() {
            let collate = format!("COLLATE {}", quote(DIALECT, &key.coll));
            if let Ok(column) = usize::try_from(key.cid) {
                let name = quote(DIALECT, &self.table.columns[column].name);
                conditions.push(format!("{name} = {} {collate}", self.new_value(column)));
                columns.push(column);
                continue;
            }
            let (sql, index) =
                written.as_ref().ok_or_else(|| Error::internal("an index has no definition"))?;
            let expr = &index.keys[place].expr;
            let text = match &expr.kind {
                ExprKind::Collate { operand, .. } => operand.span.text(sql),
                _ => expr.span.text(sql),
            };
            let of_new_row =
                predicate.map_or(text.into(), |predicate| format!("CASE WHEN {predicate} THEN {text} END"));
            let read = self.columns_in(&of_new_row)?;
            let named = |column: &usize| {
                format!(
                    ", {} AS {}",
                    self.new_value(*column),
                    quote(DIALECT, &self.table.columns[*column].name)
                )
            };
            let new_row: String = read.iter().map(named).collect();
            let table = self.table.relation.sql(DIALECT);
            conditions.push(format!(
                "({text}) = (SELECT {of_new_row} FROM (SELECT 1{new_row}) AS {table}) {collate}"
            ));
            columns.extend(read);
        }
        Ok(Conflict { condition: conditions.join(" AND "), columns })
    }
}
