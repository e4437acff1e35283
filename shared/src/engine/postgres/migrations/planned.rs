//! On Postgres without the extension: whether two queries mean the same. A client can have a query
//! printed only by making a view of it, which is a write. So their plans are compared, along with what a
//! plan leaves out. Two spellings that the planner makes into one, such as `1 + 1` and `2`, count as the same.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::printed::Server;
use crate::base::{Dialect, Result};
use crate::engine::migrations::{not_understood, underivable};
use crate::engine::{Row, Scope, Sink};
use crate::sql::resolve::{self, Reads};
use crate::sql::{grammar, unplanned, words};

/// The sandbox refuses a table that a policy would filter. Nothing is read here, and both sides get the same policy.
/// A partition or a child that is left out of a plan takes the condition with it.
const SETTINGS: &str = "SELECT set_config('row_security', 'on', true), \
                        set_config('enable_partition_pruning', 'off', true), \
                        set_config('constraint_exclusion', 'off', true)";

/// All that a plan says of a scan that can have no rows, such as that of a table with no partitions yet.
const EMPTY_SCAN: &str = "One-Time Filter: false";

/// A column of a set operation's branch. Postgres stores those of a later branch under the names of the first.
static BRANCH_COLUMN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"("\*SELECT\* [\d_]+")\.("[^"]*"|\w+)"#).expect("it is valid"));

struct Planned {
    plan: Vec<String>,
    columns: Vec<String>,
    reads: Reads,
    /// Those in its plan, and the functions that it calls.
    words: BTreeSet<String>,
    unplanned: Vec<String>,
}

#[derive(Default)]
struct ColumnNames(Vec<String>);

impl Sink for ColumnNames {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.0 = names;
        Ok(())
    }

    fn row(&mut self, _: &dyn Row) -> Result<()> {
        Ok(())
    }
}

/// The names of the first `renamed` columns don't count.
pub fn is_same_query(server: Server, wanted: &str, stored: &str, renamed: usize) -> Result<bool> {
    let db = server.sandbox.db;
    db.within(Scope::Snapshot, || {
        db.send(SETTINGS, &[])?;
        // Both are asked before either is looked at, so that they can be prefetched together.
        let [wanted, stored] = [wanted, stored].map(|sql| Planned::of(server, sql.trim_end_matches(';')));
        let (wanted, stored) = (wanted?, stored?);
        Ok(wanted.plan == stored.plan
            && wanted.columns.get(renamed..) == stored.columns.get(renamed..)
            && wanted.unplanned == stored.unplanned
            && wanted.inlines_nothing_more_than(&stored)
            && stored.inlines_nothing_more_than(&wanted))
    })
}

/// The query's conditions count too, if the plan has an empty scan that none of them asks for.
fn left_out_of(plan: &[String], sql: &str) -> Result<Vec<String>> {
    let mut parts = unplanned::parts(sql)?;
    let empty_scans = plan.iter().filter(|line| line.ends_with(EMPTY_SCAN)).count();
    if empty_scans == 0 {
        return Ok(parts);
    }
    let conditions = unplanned::conditions(sql)?;
    let asked_for = conditions.iter().filter(|condition| *condition == "false").count();
    if empty_scans > asked_for {
        parts.extend(conditions);
    }
    Ok(parts)
}

impl Planned {
    fn of(server: Server, sql: &str) -> Result<Self> {
        let db = server.sandbox.db;
        let query =
            grammar::query(Dialect::Postgres, sql).map_err(|cause| underivable(&not_understood(&cause)))?;
        let plannable = unplanned::without_missing_settings(sql)?;
        let explain = format!("EXPLAIN (VERBOSE, COSTS OFF) {plannable}");
        let plan = db.query_by::<String>(server.origin, &explain, &[]);
        let mut columns = ColumnNames::default();
        let described = db.run(
            server.origin,
            &format!("SELECT * FROM ({plannable}\n) AS own WHERE false"),
            &[],
            &mut columns,
        );
        let mut plan: Vec<_> =
            plan?.iter().map(|line| BRANCH_COLUMN.replace_all(line, "$1").into_owned()).collect();
        described?;
        plan.retain(|line| !line.starts_with("Query Identifier"));
        let reads = resolve::query(Dialect::Postgres, &query, resolve::UNKNOWN_SCHEMA);
        let mut words: BTreeSet<_> = words::names(Dialect::Postgres, &plan.join("\n"))?.into_iter().collect();
        words.extend(reads.functions.iter().map(|call| call.function.name.clone()));
        let unplanned = left_out_of(&plan, sql)?;
        Ok(Self { plan, columns: columns.0, reads, words, unplanned })
    }

    /// A plan has the insides of a view or of a SQL function in place of its name.
    fn inlines_nothing_more_than(&self, other: &Self) -> bool {
        let is_read = |name: &str| other.reads.relations.iter().any(|used| used.relation.name == name);
        let mut calls = self.reads.functions.iter().filter(|call| !call.is_operator);
        self.reads.relations.iter().all(|used| is_read(&used.relation.name))
            && calls.all(|call| other.words.contains(&call.function.name))
    }
}
