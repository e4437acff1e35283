//! Builds the statement that is really run: a check's query, under a WITH clause that gives it the
//! facts, the pack's views and the substitutes for tables that it reads. Nothing is created in the
//! database.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::caveats::{Caveats, expects_odd_times};
use super::inputs::Inputs;
use crate::base::time::OddTimes;
use crate::base::{Dialect, Error, Kind, Result, Rows, Subject, json};
use crate::engine::check_sql::BoundRows;
use crate::engine::session::{Context, FactOrigin};
use crate::engine::{Sandbox, SandboxedQuery, Sink, read_query};
use crate::model::facts::{BlindSpot, Body, Reading};
use crate::model::pack::{Params, Sql, entry_for, names_relation, params};
use crate::sql::admission::Parameters;
use crate::sql::time_reads::{KnownTable, TIME_HELPERS, TimeReads};
use crate::sql::write::quote_all;
use crate::sql::{Relation, UserQuery, quote};
use crate::store::Entry;

const MOST_NESTED_VIEWS: usize = 32;

/// Composes and runs the SQL of one check.
pub struct Composer<'a> {
    pub inputs: &'a dyn Inputs,
    pub entry: &'a Entry,
    pub sandbox: &'a Sandbox<'a>,
    /// The check's facts, and then its memory.
    pub readings: &'a [Reading<'a>],
    pub caveats: Caveats,
    params: Params,
    /// Its statements are for a client that may lack the extension.
    is_for_any_client: bool,
    /// What the verdict's message should add.
    notes: RefCell<BTreeSet<String>>,
    /// The statements that may call a time helper, since the sandbox was entered.
    time_readers: RefCell<BTreeSet<String>>,
    /// The last two statements, newest first. `left` and `right` are both composed before either runs.
    latest: RefCell<[String; 2]>,
}

/// What an unqualified name means in a check's SQL.
enum Meaning<'a> {
    /// By its index in [`Composer::readings`].
    Fact(usize),
    View(&'a Sql),
    Table,
}

/// A statement, as far as it has been composed.
#[derive(Default)]
struct Draft {
    statement: SandboxedQuery,
    /// Each comes after those that it reads.
    clauses: Vec<String>,
    /// The names that have been given a clause, or found to need none.
    settled: BTreeSet<String>,
    /// The names whose clauses are being written, outermost first.
    unfinished: Vec<String>,
    /// By table, the optional columns that it lacks.
    absent_columns: BTreeMap<String, Vec<String>>,
}

impl<'a> Composer<'a> {
    pub fn new(
        inputs: &'a dyn Inputs,
        entry: &'a Entry,
        sandbox: &'a Sandbox<'a>,
        readings: &'a [Reading<'a>],
    ) -> Self {
        Self {
            inputs,
            entry,
            sandbox,
            readings,
            caveats: Caveats::default(),
            params: inputs.params(entry),
            is_for_any_client: false,
            notes: RefCell::default(),
            time_readers: RefCell::default(),
            latest: RefCell::default(),
        }
    }

    pub fn for_any_client(self) -> Self {
        Self { is_for_any_client: true, ..self }
    }

    pub fn dialect(&self) -> Dialect {
        self.sandbox.db.dialect()
    }

    pub fn note(&self, note: String) {
        self.notes.borrow_mut().insert(note);
    }

    pub fn take_notes(&self) -> BTreeSet<String> {
        self.notes.take()
    }

    /// Runs `body` in the sandbox, where alone the check's SQL can be composed and run.
    pub fn enter<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let session = self.sandbox.session;
        // One that was met before is not this check's.
        session.take_odd_times();
        let result = self.sandbox.enter(self.context(), || {
            if self.entry.check.has_fixed_settings() {
                self.sandbox.db.engine().fix_settings(self.sandbox.db)?;
            }
            body()
        });
        let met = session.take_odd_times();
        let time_readers = self.time_readers.take();
        if met == OddTimes::NONE || result.is_err() {
            return result;
        }
        if expects_odd_times(&self.entry.check) {
            self.caveats.add_odd_times(met, None);
        } else {
            let reads = self.sandbox.enter(self.context(), || self.time_reads(&time_readers))?;
            self.caveats.add_odd_times(met, Some(&reads));
        }
        result
    }

    /// It reads whole statements, so that it follows a column through the pack's views and facts too.
    fn time_reads(&self, statements: &BTreeSet<String>) -> Result<TimeReads> {
        let find_table = |named: &Relation| {
            let Some(found) = self.sandbox.locate(named)? else { return Ok(None) };
            let columns = found.columns.into_iter().map(|column| column.name).collect();
            Ok(Some(KnownTable { relation: found.relation, columns }))
        };
        let mut reads = TimeReads::default();
        for sql in statements {
            reads.add(self.dialect(), sql, &find_table)?;
        }
        Ok(reads)
    }

    pub fn run(&self, sql: &Sql, sink: &mut dyn Sink) -> Result<()> {
        self.sandbox.run(&self.compose(sql)?, sink)
    }

    pub fn has_rows(&self, sql: &Sql) -> Result<bool> {
        self.sandbox.has_rows(self.compose(sql)?)
    }

    /// Whether the name is that of a fact, the memory or a view of the pack's, and so of no table.
    pub fn is_packs_own(&self, name: &str) -> bool {
        !matches!(self.meaning(name), Meaning::Table) || self.unlisted_fact(name).is_some()
    }

    pub fn compose(&self, sql: &Sql) -> Result<SandboxedQuery> {
        let mut draft = Draft::default();
        let query = self.include(sql, &mut draft)?;
        self.note_absent_columns(&draft);
        let with = if draft.clauses.is_empty() {
            String::new()
        } else {
            format!("WITH {}\n", draft.clauses.join(",\n"))
        };
        // As a subquery it can only be a query: each engine's grammar refuses a write there.
        draft.statement.sql = format!("{with}SELECT * FROM (\n{}\n) AS canary_rows", query.text);
        let reads_times =
            |part: &Rc<UserQuery>| TIME_HELPERS.iter().any(|name| part.possible_calls.contains(*name));
        if draft.statement.parts.iter().any(reads_times) {
            self.time_readers.borrow_mut().insert(draft.statement.sql.clone());
        }
        let mut latest = self.latest.borrow_mut();
        latest.swap(0, 1);
        latest[0].clone_from(&draft.statement.sql);
        Ok(draft.statement)
    }

    /// Like [`Self::compose`], but a query that needs no clause stays as it is.
    pub fn standalone(&self, sql: &Sql) -> Result<SandboxedQuery> {
        let mut statement = self.compose(sql)?;
        if !statement.sql.starts_with("WITH") {
            statement.sql = self.read(sql)?.text.clone();
        }
        Ok(statement)
    }

    /// The query, fit to stand inside another that is yet to be composed.
    pub fn unqualified_text(&self, sql: &Sql) -> Result<String> {
        Ok(self.read_for_any_client(sql)?.text)
    }

    fn read_for_any_client(&self, sql: &Sql) -> Result<UserQuery> {
        let dialect = self.dialect();
        let text = params::substitute(dialect, sql.on(dialect)?, &self.params)?;
        UserQuery::parse(dialect, &text, Parameters::Refused, None)
    }

    /// The statements that an error of the engine's may be about.
    pub fn latest_statements(&self) -> Vec<String> {
        self.latest.borrow().iter().filter(|sql| !sql.is_empty()).cloned().collect()
    }

    /// Reads a query, with the pack's parameters in place. A connection reads each text once.
    pub fn read(&self, sql: &Sql) -> Result<Rc<UserQuery>> {
        if self.is_for_any_client {
            return self.read_for_any_client(sql).map(Rc::new);
        }
        let db = self.sandbox.db;
        let text = sql.on(db.dialect())?;
        let helper_schema =
            db.postgres().and_then(|session| session.extension_schema.as_deref()).unwrap_or_default();
        let values = if text.contains(':') { json::write(&self.params) } else { String::new() };
        let key = format!("{helper_schema}\0{values}\0{text}");
        self.sandbox.session.cache::<UserQuery>().get_or_make(&key, || {
            read_query(db, &params::substitute(db.dialect(), text, &self.params)?, Parameters::Refused)
        })
    }

    fn context(&self) -> Context {
        let mut context = Context::at(self.inputs.now());
        for reading in self.readings {
            if let Some(source) = reading.provenance.from.filter(|_| reading.is_up()) {
                let observed_at = reading.provenance.observed_at.unwrap_or(context.now);
                context
                    .facts
                    .insert(reading.name.into(), FactOrigin { source: source.name().into(), observed_at });
            }
            context.bound.push(match &reading.body {
                Body::Rows(rows) | Body::Remembered(rows) => rows.clone(),
                Body::Relation(_) | Body::Default => Rows::default(),
            });
        }
        context
    }

    fn meaning(&self, name: &str) -> Meaning<'a> {
        if let Some(index) = self.readings.iter().position(|reading| names_relation(reading.name, name)) {
            return Meaning::Fact(index);
        }
        entry_for(&self.entry.scope().views, name).map_or(Meaning::Table, Meaning::View)
    }

    /// Reads a query, and adds the clauses for all that it may read.
    fn include(&self, sql: &Sql, draft: &mut Draft) -> Result<Rc<UserQuery>> {
        if draft.unfinished.len() > MOST_NESTED_VIEWS {
            return Err(Error::new(
                Kind::Limit,
                format!("views are past the limit of {MOST_NESTED_VIEWS} levels"),
            ));
        }
        let query = self.read(sql)?;
        self.inputs.admit(&query)?;
        for name in &query.possible_relations {
            let meaning = self.meaning(name);
            if matches!(meaning, Meaning::Table) {
                self.refuse_table_in_place_of_fact(&query, name)?;
            }
            self.provide(name, meaning, draft)?;
        }
        for relation in query.relations() {
            if relation.schema.is_some() || matches!(self.meaning(&relation.name), Meaning::Table) {
                self.heed_misreadings(&relation)?;
            }
        }
        draft.statement.parts.push(query.clone());
        Ok(query)
    }

    fn heed_misreadings(&self, relation: &Relation) -> Result<()> {
        for misreading in self.inputs.misreadings(relation, self.sandbox)? {
            if misreading.is_certain {
                self.caveats.add(BlindSpot::new(Kind::MissingColumn.reason(), misreading.message));
            } else {
                self.caveats.add_doubt(misreading.message);
            }
        }
        Ok(())
    }

    /// Of a name that is none of the check's own facts: the fact that its pack declares by that name,
    /// unless the table of that name holds it.
    fn unlisted_fact(&self, name: &str) -> Option<&str> {
        let alike = self.entry.check.facts_spelled_like(self.entry.scope(), name);
        let fact = alike.into_iter().find(|fact| names_relation(fact, name));
        fact.filter(|fact| !self.is_held_by_table(fact, name))
    }

    fn is_held_by_table(&self, fact: &str, table: &str) -> bool {
        let declared = self.entry.check.fact(self.entry.scope(), fact);
        let Some(relation) = declared.and_then(|declared| declared.relation.as_ref()) else { return false };
        let is_that_table =
            Relation::read(self.dialect(), relation).is_ok_and(|own| own == Relation::unqualified(table));
        is_that_table && self.inputs.options().facts.get(fact).is_none()
    }

    /// A query that names an unlisted fact would read a table of that name, and never the fact.
    fn refuse_table_in_place_of_fact(&self, query: &UserQuery, name: &str) -> Result<()> {
        let Some(fact) = self.unlisted_fact(name) else { return Ok(()) };
        match &query.reads {
            Ok(_) => Err(unlisted_fact(fact)),
            // The name may be only a column's. With no such table, the engine will tell if it isn't.
            Err(_) if !self.inputs.has_table(&Relation::unqualified(name), self.sandbox)? => Ok(()),
            Err(cause) => {
                let message = format!(
                    "it may read the fact {fact:?}, but `needs` doesn't list it, and a table has that name. \
                     canary can't tell, since it doesn't understand the SQL: {cause}"
                );
                Err(Error::input(message).about(Subject::Fact(fact.into())))
            }
        }
    }

    /// Adds the clause for one name, unless it has one or needs none.
    fn provide(&self, name: &str, meaning: Meaning, draft: &mut Draft) -> Result<()> {
        if draft.unfinished.iter().any(|outer| outer == name)
            && !self.sandbox.db.engine().clause_sees_itself()
        {
            return self.inputs.admit_real_table(name);
        }
        if !draft.settled.insert(name.into()) {
            return Ok(());
        }
        draft.unfinished.push(name.into());
        let clause = match meaning {
            Meaning::Fact(index) => Some(self.fact_clause(name, index, draft)?),
            Meaning::View(sql) => {
                Some(format!("{} AS (\n{}\n)", quote(self.dialect(), name), self.include(sql, draft)?.text))
            }
            Meaning::Table => self.table_clause(name, draft)?,
        };
        draft.unfinished.pop();
        draft.clauses.extend(clause);
        Ok(())
    }

    fn fact_clause(&self, name: &str, index: usize, draft: &mut Draft) -> Result<String> {
        let dialect = self.dialect();
        let reading = &self.readings[index];
        // A fact's columns are the same in any letter case, as they are on SQLite.
        let columns =
            quote_all(dialect, reading.fact.columns.keys().map(|column| column.to_ascii_lowercase()));
        let body = match &reading.body {
            Body::Relation(relation) => {
                self.heed_misreadings(relation)?;
                format!("(SELECT {columns} FROM {})", relation.sql(dialect))
            }
            Body::Default => {
                let sql =
                    reading.fact.default.as_ref().ok_or_else(|| Error::internal("a fact has no default"))?;
                format!("(SELECT {columns} FROM (\n{}\n) AS canary_default)", self.include(sql, draft)?.text)
            }
            Body::Rows(rows) | Body::Remembered(rows) => {
                draft.statement.outside |= reading.is_outside();
                let types: Vec<_> = reading.fact.columns.values().copied().collect();
                let bound = BoundRows { index, types: &types, rows };
                self.sandbox.db.engine().bound_rows(&bound, &mut draft.statement.params)
            }
        };
        Ok(format!("{}({columns}) AS {body}", quote(dialect, name)))
    }

    fn table_clause(&self, name: &str, draft: &mut Draft) -> Result<Option<String>> {
        let params = &mut draft.statement.params;
        let Some(substitute) = self.inputs.substitute(name, self.entry.scope(), self.sandbox, params)? else {
            return Ok(None);
        };
        draft.absent_columns.insert(name.into(), substitute.absent_columns);
        Ok(Some(substitute.clause))
    }

    /// A missing column is worth a note only if the statement names it.
    fn note_absent_columns(&self, draft: &Draft) {
        for (table, columns) in &draft.absent_columns {
            for column in columns {
                if draft.statement.parts.iter().any(|part| part.names.contains(column)) {
                    self.note(format!("{table}.{column} was read as NULL, since this database lacks it"));
                }
            }
        }
    }
}

pub fn unlisted_fact(fact: &str) -> Error {
    Error::input(format!("it reads the fact {fact:?}, but `needs` doesn't list it"))
        .about(Subject::Fact(fact.into()))
}
