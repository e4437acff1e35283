//! What a probe must know about the table that a statement writes.

use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::migrate::action::Action;
use crate::migrate::probe::{Deriver, underivable};
use crate::migrate::script::Command;
use crate::sql::create::{Create, Index, Key, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::sqlite_table::{Table, affinity};
use crate::sql::{Relation, lexer, literal, quote};
use crate::store::{flag, text};

const COLUMNS: &str = include_str!("../../../../sql/postgres/target-columns.sql");
const RULES: &str = include_str!("../../../../sql/postgres/target-rules.sql");

#[derive(Default)]
pub struct Target {
    pub schema: String,
    pub columns: Vec<Column>,
    pub uniques: Vec<Unique>,
    /// Only SQLite can ignore a row for breaking one.
    pub checks: Vec<String>,
    pub hooks: Vec<Hook>,
    /// A view, or a virtual or foreign table: what a write does there is unknown.
    pub opaque: bool,
}

pub struct Column {
    pub name: String,
    /// The type on Postgres, the affinity on SQLite.
    pub kind: String,
    pub collation: Option<String>,
    pub not_null: bool,
    /// Or, if it is generated, its expression.
    pub default: Option<String>,
    pub generated: bool,
    /// Its default is the next number of a sequence, or the next rowid.
    pub counted: bool,
}

#[derive(Clone)]
pub struct Unique {
    pub name: String,
    pub keys: Vec<UniqueKey>,
    pub predicate: Option<String>,
    pub nulls_equal: bool,
}

#[derive(Clone)]
pub struct UniqueKey {
    pub column: Option<String>,
    pub sql: String,
    pub collation: Option<String>,
}

/// Something else that a write sets off.
pub struct Hook {
    pub name: String,
    pub what: String,
    pub events: Vec<&'static str>,
    /// For `UPDATE OF`.
    pub columns: Vec<String>,
    pub before: bool,
    pub each_row: bool,
}

impl Unique {
    pub fn new(name: &str, keys: &[Key], predicate: Option<Cursor>) -> Self {
        let key = |key: &Key| UniqueKey {
            column: key.column(),
            sql: key.expression.text().into(),
            collation: key.collation.clone(),
        };
        Self {
            name: name.into(),
            keys: keys.iter().map(key).collect(),
            predicate: predicate.map(|sql| sql.text().into()),
            nulls_equal: false,
        }
    }
}

impl Target {
    pub fn load(deriver: &Deriver, table: &Relation) -> Result<Self> {
        let mut target = Self::default();
        let found = if deriver.db.dialect() == Dialect::Sqlite {
            target.sqlite(deriver, table)?
        } else {
            target.postgres(deriver, table)?
        };
        if !found {
            return Err(Error::new(Kind::MissingTable, format!("no such table: {}", table.name)));
        }
        Ok(target)
    }

    pub fn column(&self, name: &str) -> Result<(usize, &Column)> {
        self.columns.iter().enumerate().find(|(_, column)| column.name == name).ok_or_else(|| match name {
            "rowid" | "oid" | "_rowid_" => underivable("it sets the rowid by that name"),
            _ => Error::new(Kind::MissingColumn, format!("no such column: {name}")),
        })
    }

    fn sqlite(&mut self, deriver: &Deriver, table: &Relation) -> Result<bool> {
        let (db, name) = (deriver.db, [Value::from(table.name.as_str())]);
        let mut schemas: Vec<_> = deriver.catalog.attached.iter().collect();
        schemas.sort_by_key(|schema| *schema != "temp");
        for schema in schemas {
            let prefix = quote(Dialect::Sqlite, schema);
            let sql = format!(
                "SELECT sql, type FROM {prefix}.sqlite_master WHERE tbl_name = $1 COLLATE NOCASE AND sql NOT NULL"
            );
            let (rows, here) =
                (db.rows(&sql, &name)?, table.schema.as_ref().is_none_or(|wanted| wanted == schema));
            // A temporary trigger can be on a table of any schema.
            for row in rows.iter().filter(|row| here || (schema == "temp" && row[1] == "trigger".into())) {
                self.add(Dialect::Sqlite, &text(&row[0]))?;
            }
            if self.opaque {
                let columns = db.rows(
                    &format!("PRAGMA {prefix}.table_xinfo({})", quote(Dialect::Sqlite, &table.name)),
                    &[],
                )?;
                self.columns.extend(columns.iter().map(|row| Column {
                    name: text(&row[1]).to_ascii_lowercase(),
                    kind: "blob".into(),
                    collation: None,
                    not_null: false,
                    default: None,
                    generated: flag(&row[6]),
                    counted: false,
                }));
            }
            if !self.columns.is_empty() {
                self.schema.clone_from(schema);
                let lifts_checks = |command: &Command| matches!(&command.action, Action::WhileApplying(name) if name == "ignore_check_constraints");
                if deriver.script.commands().any(lifts_checks) {
                    self.checks.clear();
                }
                let enforces = deriver
                    .script
                    .commands()
                    .any(|command| matches!(command.action, Action::ForeignKeys(true)));
                let sql = format!(
                    "SELECT t.name FROM pragma_foreign_keys, {prefix}.sqlite_master t, pragma_foreign_key_list(t.name, $2) k
                     WHERE (foreign_keys OR $3) AND t.type = 'table' AND k.\"table\" = $1 COLLATE NOCASE AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')"
                );
                self.hooks.extend(
                    db.rows(&sql, &[name[0].clone(), schema.as_str().into(), enforces.into()])?.iter().map(
                        |row| Hook {
                            name: String::new(),
                            what: format!("the foreign key from {}", text(&row[0])),
                            events: vec!["delete"],
                            columns: Vec::new(),
                            before: false,
                            each_row: true,
                        },
                    ),
                );
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn postgres(&mut self, deriver: &Deriver, table: &Relation) -> Result<bool> {
        let db = deriver.db;
        let oid = db
            .rows_by(
                deriver.origin,
                "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid",
                &[table.sql(Dialect::Postgres).into()],
            )?
            .concat();
        if oid[0].is_null() {
            return Ok(false);
        }
        for row in db.rows(COLUMNS, &oid)? {
            let default = row[2].as_str().map(String::from);
            self.columns.push(Column {
                name: text(&row[0]),
                kind: text(&row[1]),
                collation: None,
                not_null: false,
                default,
                generated: flag(&row[3]),
                counted: flag(&row[4]),
            });
            (self.opaque, self.schema) = (flag(&row[5]), text(&row[6]));
        }
        for row in db.rows(RULES, &oid)? {
            match row[0].as_str() {
                Some("") => return Err(underivable("its table has a rule")),
                Some(create) => self.add(Dialect::Postgres, create)?,
                None => return Err(Error::schema_moved()),
            }
        }
        Ok(true)
    }

    /// Takes in the CREATE statement of the table, or of an index or a trigger on it.
    fn add(&mut self, dialect: Dialect, sql: &str) -> Result<()> {
        let tokens = lexer::code(dialect, sql)?;
        let create = Create::parse(Cursor::new(dialect, sql, &tokens))?;
        let name = create.name.as_ref().map_or("", |name| &name.name);
        match create.kind {
            "index" if create.is("unique") => {
                let index = Index::parse(create.body)?;
                self.uniques.push(Unique {
                    nulls_equal: index.nulls_not_distinct,
                    ..Unique::new(name, &index.keys, index.predicate)
                });
            }
            "index" => {}
            "trigger" => {
                let Trigger { timing, events, columns, each_row, .. } = Trigger::parse(create.body)?;
                self.hooks.push(Hook {
                    name: name.into(),
                    what: format!("the trigger {name}"),
                    events,
                    columns,
                    before: timing != "after",
                    each_row,
                });
            }
            "table" if !create.is("virtual") => self.add_table(&Table::parse(create.body)?),
            _ => self.opaque = true,
        }
        Ok(())
    }

    fn add_table(&mut self, table: &Table) {
        self.uniques.extend(table.uniques.iter().map(|unique| Unique::new("", &unique.keys, None)));
        self.checks = table.checks.iter().map(|check| check.text().into()).collect();
        self.columns.extend(table.columns.iter().map(|column| {
            let counted = table.rowid() == Some(&column.name);
            let default = column.default_text().map(|text| literal(Dialect::Sqlite, &text));
            Column {
                name: column.name.clone(),
                kind: affinity(column.declared_type.text(), table.strict).into(),
                collation: column.collation.clone(),
                not_null: column.not_null.is_some() && !counted,
                default: default
                    .or(column.default.or(column.generated.map(|(sql, _)| sql)).map(|sql| sql.text().into())),
                generated: column.generated.is_some(),
                counted,
            }
        }));
    }
}
