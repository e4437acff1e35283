//! Deriving a step's probe from its statement, from the rest of the script, and from the schema.

use super::action::Action;
use super::definition::Definition;
use super::object::{Catalog, Class, Object, may_be_same};
use super::rows;
use super::script::{Command, Script};
use crate::base::{Error, Kind, Result};
use crate::engine::Database;
use crate::engine::SqlOrigin;
use crate::sql::cursor::Cursor;
use crate::sql::query::Query;
use crate::sql::{lexer, quote};

pub enum Probe {
    Never,
    /// Needed if `sql` returns a row. If it returns none but `doubt` does, nobody can tell.
    Rows {
        sql: String,
        doubt: Option<Doubt>,
    },
    Explicit {
        sql: String,
        query: std::rc::Rc<Query>,
    },
    /// Needed unless each object is stored as defined, or if one of the steps `between` is needed:
    /// a DROP may be there to get a view or a trigger out of their way.
    Differs {
        objects: Vec<(Object, Option<Definition>)>,
        between: std::ops::Range<usize>,
    },
    /// Needed unless it gives `wanted`. A query can read it only for `main`.
    Pragma {
        sql: String,
        wanted: i64,
    },
    JournalMode {
        schema: String,
        mode: String,
    },
}

pub struct Doubt {
    pub sql: String,
    pub why: String,
}

impl Probe {
    pub fn sql(&self) -> Option<String> {
        match self {
            Self::Never => None,
            Self::Rows { sql, .. } | Self::Explicit { sql, .. } | Self::Pragma { sql, .. } => {
                Some(sql.clone())
            }
            Self::Differs { .. } => Some("-- the stored definition is compared with the script's".into()),
            Self::JournalMode { schema, .. } => Some(format!("PRAGMA {schema}.journal_mode")),
        }
    }

    fn when(condition: &str) -> Self {
        Self::Rows { sql: format!("SELECT 1 WHERE {condition}"), doubt: None }
    }
}

pub fn underivable(why: &str) -> Error {
    Error::new(Kind::NeedsProbe, format!("no sound probe can be derived, since {why}"))
        .hint("Give it an explicit probe: a line \"-- canary:probe SELECT ...\" above it, or above its BEGIN, that returns a row while it is needed.")
}

pub struct Deriver<'a> {
    pub db: &'a dyn Database,
    pub origin: SqlOrigin<'a>,
    pub catalog: Catalog<'a>,
    pub script: &'a Script,
}

fn holds(objects: &[Object], object: &Object) -> bool {
    objects.iter().any(|own| own.may_be(object))
}

impl Deriver<'_> {
    /// The derived commands of these steps, with their steps' numbers.
    fn commands(&self, steps: std::ops::Range<usize>) -> impl DoubleEndedIterator<Item = (usize, &Command)> {
        steps.filter_map(|index| Some((index, self.script.steps[index].derived()?)))
    }

    fn after(&self, step: usize) -> impl Iterator<Item = (usize, &Command)> {
        self.commands(step + 1..self.script.steps.len())
    }

    /// What can be refused from the script alone.
    pub fn vet(&self, step: usize) -> Result<()> {
        let Some(command) = self.script.steps[step].derived() else { return Ok(()) };
        let undone_by = |(_, later): &(usize, &Command)| {
            let remade = |object: &Object| {
                holds(later.action.makes(), object) && !is_replacement(&command.action, object, &later.action)
            };
            command.action.makes().iter().any(|object| holds(later.action.removes(), object))
                || command.action.removes().iter().any(remade)
        };
        match (&command.action, self.after(step).find(undone_by)) {
            (Action::Opaque(why), _) => Err(underivable(why)),
            (Action::Outside(what), _) => Err(underivable(&format!("{what} always has work to do"))),
            (_, Some((_, later))) if later.statement == command.statement => {
                Err(underivable("one of its actions undoes another"))
            }
            (_, Some((_, later))) => {
                Err(underivable(&format!("statement {} undoes it", later.statement + 1)))
            }
            _ => Ok(()),
        }
    }

    pub fn derive(&self, step: usize) -> Result<Probe> {
        self.vet(step)?;
        let Some(command) = self.script.steps[step].derived() else {
            return explicit(self.db, self.script.steps[step].explicit.as_deref().unwrap_or_default());
        };
        let superseded = |same: &dyn Fn(&Action) -> bool| {
            self.script.steps[step + 1..]
                .iter()
                .flat_map(|step| &step.commands)
                .any(|later| same(&later.action))
        };
        Ok(match &command.action {
            Action::Rows => rows::derive(self, &command.sql, &self.dropped_triggers(step))?,
            Action::Create { object, replace, .. } => {
                let replaces =
                    self.commands(0..step).any(|(_, earlier)| holds(earlier.action.removes(), object));
                if *replace || replaces {
                    let definition = Definition::of(self.db.dialect(), &command.sql)?;
                    return Ok(Probe::Differs {
                        objects: vec![(object.clone(), Some(definition))],
                        between: 0..0,
                    });
                }
                self.on_table(step, object, format!("NOT {}", self.catalog.has(object, true)))
            }
            Action::Drop { objects, .. } => self.drop_probe(step, objects)?,
            Action::Rename { from, to } => {
                let (old, new) = (self.remains(step, from), self.catalog.has(to, false));
                // With neither name there, it runs, so that the engine says what is missing.
                let tolerant = from.optional && from.class == Class::Table;
                self.on_table(step, from, if tolerant { old } else { format!("({old} OR NOT {new})") })
            }
            Action::UserVersion(schema, _)
                if superseded(&|later| matches!(later, Action::UserVersion(own, _) if own == schema)) =>
            {
                Probe::Never
            }
            Action::JournalMode(schema, _)
                if superseded(&|later| matches!(later, Action::JournalMode(own, _) if own == schema)) =>
            {
                Probe::Never
            }
            Action::UserVersion(schema, version) if schema == "main" => Probe::Rows {
                sql: format!("SELECT 1 FROM pragma_user_version WHERE user_version <> {version}"),
                doubt: None,
            },
            Action::UserVersion(schema, version) => Probe::Pragma {
                sql: format!("PRAGMA {}.user_version", quote(self.db.dialect(), schema)),
                wanted: *version,
            },
            Action::JournalMode(schema, mode) => {
                Probe::JournalMode { schema: schema.clone(), mode: mode.clone() }
            }
            _ => Probe::Never,
        })
    }

    fn drop_probe(&self, step: usize, objects: &[Object]) -> Result<Probe> {
        let creator = |object| self.after(step).find(|(_, later)| holds(later.action.makes(), object));
        if let Some(last) = objects.iter().filter_map(creator).map(|(index, _)| index).max() {
            let wanted = |object| match creator(object) {
                Some((_, create)) => Ok((
                    create.action.makes()[0].clone(),
                    Some(Definition::of(self.db.dialect(), &create.sql)?),
                )),
                None => Ok((object.clone(), None)),
            };
            return Ok(Probe::Differs {
                objects: objects.iter().map(wanted).collect::<Result<_>>()?,
                between: step + 1..last,
            });
        }
        let present: Vec<_> = objects.iter().map(|object| self.remains(step, object)).collect();
        Ok(self.on_table(step, &objects[0], format!("({})", present.join(" OR "))))
    }

    /// Whether what a step removes is still there. A view that takes a table's name afterwards is not it.
    fn remains(&self, step: usize, object: &Object) -> String {
        let (has, view) = (self.catalog.has(object, false), Object::named(Class::View, object.name.clone()));
        if object.class == Class::Table
            && self.after(step).any(|(_, later)| holds(later.action.makes(), &view))
        {
            return format!("({has} AND NOT {})", self.catalog.is_view(object));
        }
        has
    }

    /// A change to a table or a column that the script goes on to drop or rename is done once that is gone.
    /// Any other ALTER of a missing table is needed, so that the engine refuses it.
    fn on_table(&self, step: usize, object: &Object, needed: String) -> Probe {
        let Some(table) = object.table.clone().filter(|_| object.class != Class::Label) else {
            return Probe::when(&needed);
        };
        let table = Object::named(Class::Table, table);
        let exists = self.catalog.has(&table, false);
        let is_removed = |object| self.after(step).any(|(_, later)| holds(later.action.removes(), object));
        let column = Object { class: Class::Column, ..object.clone() };
        if matches!(object.class, Class::NotNull { .. }) && is_removed(&column) {
            return Probe::when(&format!("{needed} AND {}", self.catalog.has(&column, false)));
        }
        if object.optional || is_removed(&table) {
            return Probe::when(&format!("{needed} AND {}", self.remains(step, &table)));
        }
        let implied = needed.starts_with("NOT") || object.altered_table().is_none();
        Probe::when(&if implied { needed } else { format!("{needed} OR NOT {exists}") })
    }

    /// Triggers that are out of the way whenever this step runs.
    fn dropped_triggers(&self, step: usize) -> Vec<String> {
        let dropped = self
            .commands(0..step)
            .flat_map(|(index, command)| command.action.removes().iter().map(move |object| (index, object)));
        let stays_dropped = |(index, object): &(usize, &Object)| {
            !self.commands(*index..step).any(|(_, later)| holds(later.action.makes(), object))
        };
        dropped
            .filter(|(_, object)| object.class == Class::Trigger)
            .filter(stays_dropped)
            .map(|(_, object)| object.name.name.clone())
            .collect()
    }

    /// Whether `error` is about a table or column that a later step removes, and that is gone: the
    /// backfill from it has then been done.
    pub fn source_is_gone(&self, step: usize, error: &Error) -> Result<bool> {
        let Some(command) =
            self.script.steps[step].derived().filter(|command| matches!(command.action, Action::Rows))
        else {
            return Ok(false);
        };
        let class = match error.kind {
            Kind::MissingColumn => Class::Column,
            Kind::MissingTable => Class::Table,
            _ => return Ok(false),
        };
        let tokens = lexer::code(self.db.dialect(), &command.sql)?;
        let sql = Cursor::new(self.db.dialect(), &command.sql, &tokens);
        let message = error.message.to_lowercase();
        let removed = self.script.steps[step + 1..]
            .iter()
            .flat_map(|step| &step.commands)
            .flat_map(|later| later.action.removes());
        for object in removed.filter(|object| object.class == class) {
            let named = message
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == object.name.name.to_lowercase());
            if (named || object.name.name.contains(' ') && message.contains(&object.name.name.to_lowercase()))
                && object.table.as_ref().is_none_or(|table| sql.mentions(&table.name))
                && self
                    .db
                    .rows_by(
                        self.origin,
                        &format!("SELECT 1 WHERE {}", self.catalog.has(object, false)),
                        &[],
                    )?
                    .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// DROP then CREATE of a view, an index or a trigger loses nothing, and so is one step.
fn is_replacement(earlier: &Action, object: &Object, later: &Action) -> bool {
    matches!((earlier, later), (Action::Drop { .. }, Action::Create { object: made, .. }) if may_be_same(&made.name, &object.name))
        && matches!(object.class, Class::View | Class::Index { .. } | Class::Trigger)
}

/// `SELECT EXISTS (…)` and `SELECT count(*) …` always return a row, so there the value decides.
fn explicit(db: &dyn Database, text: &str) -> Result<Probe> {
    let query = Query::with_parameters(db, text).map_err(|error| error.at("its probe"))?;
    let tokens = lexer::code(db.dialect(), &query.text)?;
    let mut select = Cursor::new(db.dialect(), &query.text, &tokens);
    select.with_clause()?;
    let columns = select
        .clause("select", &["from", "where", "union", "except", "intersect"])
        .map(Cursor::items)
        .unwrap_or_default();
    let is_measure = |mut column: Cursor| {
        while column.eat_any(&["not", "(", "select"]).is_some() {}
        column.at_any(&["exists (", "count ("])
    };
    let sql = match columns[..] {
        [column] if is_measure(column) => {
            format!(
                "WITH canary_probe(found) AS (\n{}\n) SELECT 1 FROM canary_probe WHERE CAST(found AS integer) > 0",
                query.text
            )
        }
        _ => format!("SELECT 1 FROM (\n{}\n) AS canary_probe", query.text),
    };
    Ok(Probe::Explicit { sql, query: query.into() })
}
