//! Seeded queries, in which CTEs hide tables, aliases hide names, and each name is spelt in many ways.

use std::collections::BTreeSet;

use canary_core::sql::resolve::{self, Origin};
use canary_core::sql::{Relation, grammar};
use canary_tests::Db;

use super::oracle::{self, Read};
use super::{dialect, rounds};

canary_tests::on_every_engine!(; not_plain: the_engine_reads_the_relations_and_columns_that_the_reader_finds);

/// Every table and every generated query has these, so most queries are valid whatever a name means.
const COLUMNS: [&str; 3] = ["id", "a", "b"];
const TABLES: [&str; 5] = ["orders", "users", "items", "\"Stock\"", "side.orders"];
const COMMON_TABLE_NAMES: [&str; 4] = ["orders", "USERS", "\"Stock\"", "recent"];
const ALIASES: [&str; 6] = ["x", "y", "z", "orders", "users", "\"Items\""];

const NAMES: &[&str] = &[
    "orders",
    "ORDERS",
    "\"orders\"",
    "users",
    "Users",
    "items",
    "\"Stock\"",
    "side.orders",
    "SIDE . orders",
];
const SQLITE_NAMES: &[&str] = &["main.orders", "[users]", "`items`", "'orders'", "stock", "'main'.\"USERS\""];
const POSTGRES_NAMES: &[&str] =
    &["public.orders", "ONLY users", "ONLY (items)", "items *", "public.\"Stock\""];

fn the_engine_reads_the_relations_and_columns_that_the_reader_finds(db: &Db) {
    let mut conn = db.with(db.pick("ATTACH ':memory:' AS side", "CREATE SCHEMA side"));
    for table in TABLES {
        conn.exec(&format!("CREATE TABLE {table} (id INTEGER, a INTEGER, b INTEGER)"));
    }
    let schema = |_: &Relation| Some(COLUMNS.map(String::from).to_vec());
    let as_read = |relation: &Relation, column: &str| Read {
        schema: relation.schema.clone().unwrap_or(db.pick("main", "public").into()),
        relation: relation.name.clone(),
        column: column.into(),
    };
    let mut accepted = 0;
    for seed in 0..rounds() {
        let mut generator = Generator::new(db, seed);
        let sql = generator.query(3);
        let Some(mut expected) = oracle::reads(&mut conn, &sql) else { continue };
        accepted += 1;
        // Each source has a column read. SQLite also reports a CTE as a whole, as if it were a table.
        expected.retain(|read| !read.column.is_empty());

        let query = grammar::query(dialect(db), &sql).unwrap_or_else(|cause| panic!("{cause}: {sql}"));
        let without_schema = resolve::query(dialect(db), &query, resolve::UNKNOWN_SCHEMA);
        let relations: BTreeSet<_> =
            without_schema.relations.iter().map(|used| as_read(&used.relation, "")).collect();
        let expected_relations = expected.iter().map(|read| Read { column: String::new(), ..read.clone() });
        assert_eq!(relations, expected_relations.collect(), "{sql}");

        let reads = resolve::query(dialect(db), &query, &schema);
        assert!(reads.columns.iter().all(|column| column.origin != Origin::Missing), "{sql}");
        if generator.engine_lists_columns {
            let columns =
                reads.relation_columns().into_iter().map(|(relation, name)| as_read(relation, name));
            assert_eq!(columns.collect::<BTreeSet<_>>(), expected, "{sql}");
        }
    }
    assert!(accepted > rounds() / 3, "the engine accepted only {accepted}");
}

struct Generator {
    random: fastrand::Rng,
    is_sqlite: bool,
    /// The aliases of the sources in scope, from the outermost query inwards.
    aliases: Vec<&'static str>,
    /// The CTEs that may be in scope.
    common_tables: Vec<&'static str>,
    /// SQLite's authorizer hears nothing of a NATURAL JOIN's columns, and hears every column of a join
    /// in parentheses.
    engine_lists_columns: bool,
}

impl Generator {
    fn new(db: &Db, seed: usize) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed as u64),
            is_sqlite: db.is_sqlite(),
            aliases: Vec::new(),
            common_tables: Vec::new(),
            engine_lists_columns: true,
        }
    }

    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    fn query(&mut self, depth: u8) -> String {
        let outer_tables = self.common_tables.len();
        let mut sql = String::new();
        if depth > 0 && self.one_in(3) {
            sql += &self.with(depth - 1);
        }
        sql += &self.select(depth);
        while self.one_in(6) {
            let operator = self.one_of(&["UNION", "UNION ALL", "EXCEPT", "INTERSECT"]);
            sql += &format!(" {operator} {}", self.select(depth.saturating_sub(1)));
        }
        sql += self.one_of(&["", "", " ORDER BY a", " ORDER BY 1 LIMIT 5"]);
        self.common_tables.truncate(outer_tables);
        sql
    }

    fn with(&mut self, depth: u8) -> String {
        let mut definitions = Vec::new();
        for _ in 0..self.random.u8(1..=2) {
            let name = self.one_of(&COMMON_TABLE_NAMES);
            let header = self.one_of(&["AS", "(id, b, a) AS", "AS MATERIALIZED", "AS NOT MATERIALIZED"]);
            definitions.push(format!("{name} {header} ({})", self.query(depth)));
            self.common_tables.push(name);
        }
        format!("WITH {}{} ", self.one_of(&["", "", "RECURSIVE "]), definitions.join(", "))
    }

    fn select(&mut self, depth: u8) -> String {
        let outer_aliases = self.aliases.len();
        let mut unused = ALIASES.to_vec();
        self.random.shuffle(&mut unused);
        let from = self.joins(depth, &mut unused);
        let own = self.aliases[outer_aliases..].to_vec();
        let mut conditions: Vec<_> = own.iter().map(|alias| format!("{alias}.id > 0")).collect();
        conditions.push(self.condition(depth));
        let items = match self.random.u8(..6) {
            0 => format!("{}.*", self.one_of(&own)),
            1 => format!("{0}.id, sum({0}.a) OVER (ORDER BY {0}.id) a, 1 AS b", self.one_of(&own)),
            _ => format!("{} AS id, {} a, {} AS b", self.value(depth), self.value(0), self.value(0)),
        };
        self.aliases.truncate(outer_aliases);
        let gap = self.one_of(&[" ", "\n\t", " /* FROM items */ ", " -- , items\n"]);
        format!("SELECT {items} FROM{gap}{from} WHERE {}", conditions.join(" AND "))
    }

    fn joins(&mut self, depth: u8, unused: &mut Vec<&'static str>) -> String {
        let mut sql = self.source(depth, unused);
        while unused.len() > 3 && self.one_in(2) {
            let right = if self.one_in(8) {
                self.engine_lists_columns &= !self.is_sqlite;
                format!("({} CROSS JOIN {})", self.source(0, unused), self.source(0, unused))
            } else {
                self.source(depth, unused)
            };
            let join = self.one_of(&["JOIN", "INNER JOIN", "LEFT JOIN", "LEFT OUTER JOIN", "FULL JOIN"]);
            sql += &match self.random.u8(..7) {
                0 | 1 => format!(", {right}"),
                2 => format!(" CROSS JOIN {right}"),
                3 => format!(" {join} {right} USING (id)"),
                4 => {
                    self.engine_lists_columns &= !self.is_sqlite;
                    format!(" NATURAL {join} {right}")
                }
                _ => format!(" {join} {right} ON {}.a = 1", self.aliases[self.aliases.len() - 1]),
            };
        }
        sql
    }

    fn source(&mut self, depth: u8, unused: &mut Vec<&'static str>) -> String {
        let source = match self.random.u8(..8) {
            0 if depth > 0 => {
                let lateral = if self.is_sqlite { "" } else { self.one_of(&["", "LATERAL "]) };
                format!("{lateral}({})", self.query(depth - 1))
            }
            1..=3 if !self.common_tables.is_empty() => self.one_of(&self.common_tables.clone()).into(),
            4 | 5 => self.one_of(if self.is_sqlite { SQLITE_NAMES } else { POSTGRES_NAMES }).into(),
            _ => self.one_of(NAMES).into(),
        };
        let alias = unused.pop().unwrap();
        self.aliases.push(alias);
        let renamed = if self.is_sqlite { "" } else { self.one_of(&["", "", "", " (id, b, a)"]) };
        format!("{source} {}{alias}{renamed}", self.one_of(&["", "AS "]))
    }

    fn column(&mut self) -> String {
        let name = self.one_of(&["id", "a", "A", "\"b\""]);
        if self.one_in(12) {
            return name.into();
        }
        format!("{}.{name}", self.one_of(&self.aliases.clone()))
    }

    fn value(&mut self, depth: u8) -> String {
        match self.random.u8(..8) {
            0 if depth > 0 => format!("(SELECT max(id) FROM ({}) q)", self.query(depth - 1)),
            1 => format!("coalesce({}, length('FROM items'))", self.column()),
            2 => format!("CASE WHEN {} THEN 1 END", self.condition(0)),
            3 => format!("CAST({} AS INTEGER)", self.column()),
            _ => self.column(),
        }
    }

    fn condition(&mut self, depth: u8) -> String {
        match self.random.u8(..8) {
            0 if depth > 0 => format!("NOT EXISTS ({})", self.query(depth - 1)),
            1 if depth > 0 => format!("(1, 2, {}) IN ({})", self.column(), self.query(depth - 1)),
            2 => format!("(1, 2, 3) IN {}", if self.is_sqlite { "items" } else { "(TABLE items)" }),
            3 => format!("{} IS NOT NULL", self.column()),
            _ => format!("{} BETWEEN 1 AND {}", self.column(), self.column()),
        }
    }
}
