//! From a check to its guard: its query, the tables under that, and their slices.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Dialect, Error, Result};
use crate::checks::compose::Composer;
use crate::checks::inputs::Inputs;
use crate::checks::kinds;
use crate::engine::triggers::{Described, Guard, GuardName, GuardedTable, Mode};
use crate::engine::{self, Sandbox};
use crate::model::pack::Check;
use crate::model::pack::kinds::{CheckKind, Test};
use crate::sql::resolve::{self, Reads, Role};
use crate::sql::simple_types::makes_only_simple_values;
use crate::sql::slices::{self, KeyColumn, Schema, Source, unsliceable};
use crate::sql::{Relation, grammar};
use crate::store::Entry;

const BY_CYCLES: &str = "Leave that to a check that cycles judge.";
/// Strings that an engine reads as a time which moves.
const MOVING_TIMES: [&str; 4] = ["'now'", "'today'", "'tomorrow'", "'yesterday'"];
/// Those with which SQLite's time functions read the writer's own zone.
const ZONE_MODIFIERS: [&str; 2] = ["'localtime'", "'utc'"];

/// The error says what keeps the check from having triggers. One that asks for none is taken for enforced. Call it inside a snapshot.
pub fn compile(inputs: &dyn Inputs, entry: &Entry) -> Result<Guard> {
    let check = &*entry.check;
    let kind = kinds::of(check)?;
    let mode = check.trigger_mode().unwrap_or(Mode::Enforce);
    refuse_by_definition(check, mode)?;
    let sandbox = inputs.sandbox(entry.search_path.as_ref())?;
    let composer = Composer::new(inputs, entry, &sandbox, &[]);
    composer.enter(|| {
        let query = kind.restate(&composer)?;
        let names = composer.columns_of(&query.sql)?;
        let key: Vec<_> =
            query.key.iter().map(|&position| KeyColumn { position, name: names[position].clone() }).collect();
        let sql = Composer::new(inputs, entry, &sandbox, &[]).for_any_client().standalone(&query.sql)?.sql;

        let LookedUp { schema, tables: mut described, functions, makes_simple_values } =
            look_up(&sandbox, &sql)?;
        let slicing = slices::slice(&schema, &sql, &key)?;
        let tables = slicing
            .tables
            .iter()
            .map(|(table, _)| described.remove(&table.relation).expect("each was looked up"))
            .collect();
        let name = GuardName::of(sandbox.db, &entry.key());
        Ok(Guard {
            id: check.id.clone(),
            mode,
            name,
            search_path: sandbox.search_path.clone(),
            sql,
            schema,
            functions,
            makes_simple_values,
            slicing,
            tables,
        })
    })
}

fn refuse_by_definition(check: &Check, mode: Mode) -> Result<()> {
    let is_enforced = mode == Mode::Enforce;
    let why = match &check.kind {
        _ if !check.uses().is_empty() => "it reads a fact, which no writer has",
        _ if check.memory().is_some() => "it reads its memory, which no writer has",
        _ if is_enforced && check.has_own_wait() => {
            "`confirm_after` lets a violation last, and a COMMIT can't wait"
        }
        CheckKind::Rule(rule) if is_enforced && rule.tolerate > 0 => {
            "`tolerate` counts the violations of every key"
        }
        CheckKind::Rule(rule) if rule.min_rows > 0 => "`min_rows` counts the rows of every key",
        CheckKind::Rule(rule) if matches!(rule.test, Test::RowCount(_)) => {
            "`row_count` counts the rows of every key"
        }
        CheckKind::Rule(rule) if matches!(rule.test, Test::Fresh { .. }) => {
            "`fresh` reads the clock, so it can fail with no write"
        }
        CheckKind::Orphans(orphans) if orphans.skip_if_parent_is_empty => {
            "`skip_if_parent_is_empty` reads the rows of every key"
        }
        _ => return Ok(()),
    };
    Err(unsliceable(why, BY_CYCLES))
}

struct LookedUp {
    schema: Schema,
    tables: BTreeMap<Relation, GuardedTable>,
    functions: BTreeSet<String>,
    makes_simple_values: bool,
}

/// Finds each relation of the query and of the views under it, and refuses all else that they read.
fn look_up(sandbox: &Sandbox, sql: &str) -> Result<LookedUp> {
    let db = sandbox.db;
    let dialect = db.dialect();
    let mut schema = Schema { dialect, sources: BTreeMap::new(), aggregates: BTreeSet::new() };
    let mut tables = BTreeMap::new();
    let mut called = BTreeSet::new();
    let mut makes_simple_values = true;
    let mut pending = vec![sql.to_owned()];
    while let Some(text) = pending.pop() {
        let query = grammar::query(dialect, &text).map_err(slices::not_understood)?;
        let (reads, parts) = resolve::query_with_parts(dialect, &query, resolve::UNKNOWN_SCHEMA);
        makes_simple_values &= makes_only_simple_values(&text, &reads, &parts);
        refuse_more_than_rows(sandbox, &text, &reads)?;
        called.extend(reads.functions.iter().map(|call| call.function.name.clone()));
        for used in reads.relations {
            let is_pure =
                used.role == Role::Called && db.engine().is_pure_table_function(&used.relation.name);
            if is_pure && used.relation.name == "generate_series" {
                return Err(unsliceable(
                    "generate_series is not built into SQLite",
                    "Read a table of numbers.",
                ));
            }
            if is_pure || schema.sources.contains_key(&used.relation) {
                continue;
            }
            let source = match db.engine().describe(sandbox, &used.relation)? {
                Described::View { query, columns } => {
                    pending.push(query.clone());
                    Source::View { query, columns }
                }
                Described::Table(guarded) => {
                    let table = guarded.table.clone();
                    tables.insert(table.relation.clone(), guarded);
                    Source::Table(table)
                }
            };
            schema.sources.insert(used.relation, source);
        }
    }
    if !called.is_empty() {
        schema.aggregates = db.engine().aggregate_functions(db, &called)?;
    }
    Ok(LookedUp { schema, tables, functions: called, makes_simple_values })
}

fn first_read_of_clock<'s>(dialect: Dialect, sql: &'s str, reads: &Reads) -> Option<&'s str> {
    if let Some(span) = reads.clock.first() {
        return Some(span.text(sql));
    }
    let time_functions = engine::of(dialect).time_functions();
    let time_calls: Vec<_> =
        reads.functions.iter().filter(|call| time_functions.contains(&call.function.name.as_str())).collect();
    for text in reads.strings.iter().map(|span| span.text(sql)) {
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let moves = match dialect {
            Dialect::Sqlite => {
                !time_calls.is_empty() && (is_among(&MOVING_TIMES) || is_among(&ZONE_MODIFIERS))
            }
            Dialect::Postgres => is_among(&MOVING_TIMES),
        };
        if moves {
            return Some(text);
        }
    }
    // A call that is given no time takes the present one.
    for call in time_calls {
        let formats = if call.function.name == "strftime" { 1 } else { 0 };
        if call.arguments <= formats {
            return Some(call.span.text(sql));
        }
    }
    None
}

/// A check that reads anything but stored values could become violated with no write.
fn refuse_more_than_rows(sandbox: &Sandbox, sql: &str, reads: &Reads) -> Result<()> {
    let refusal = |what: &str, why: &str| -> Error { unsliceable(format!("`{what}` {why}"), BY_CYCLES) };
    let dialect = sandbox.db.dialect();
    if let Some(text) = first_read_of_clock(dialect, sql, reads) {
        return Err(refusal(text, "reads the clock, or the writer's time zone"));
    }
    if let Some(span) = reads.samples.first() {
        return Err(refusal(span.text(sql), "picks rows by chance"));
    }
    if let Some(helper) = reads.functions.iter().find(|call| call.function.name.starts_with("canary_")) {
        return Err(refusal(&helper.function.name, "is canary's, and a writer may not have loaded canary"));
    }
    match sandbox.db.engine().unfit_call(sandbox.db, &reads.functions)? {
        Some(call) => Err(refusal(
            &call.function.name,
            dialect.pick("is volatile, or not built into SQLite", "is not immutable"),
        )),
        None => Ok(()),
    }
}
