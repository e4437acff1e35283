//! All the SQL in the repository: in scripts, packs and the manual, and in the strings of Rust source.
//! Each query that an engine accepts, given the tables that its file makes, is held to that engine.

use std::collections::BTreeSet;
use std::path::Path;

use canary_core::Dialect;
use canary_core::sql::{Rewriter, grammar, parameters, resolve, script, words};
use canary_tests::{Conn, Db, FLEET_SCHEMA, files_under, root};
use proc_macro2::{TokenStream, TokenTree};

use super::{dialect, oracle};

canary_tests::on_every_engine!(; not_plain: the_engine_reads_the_relations_that_the_reader_finds);

const PLACES: [&str; 6] = ["sql", "docs", "tests", "shared/src", "cli/src", "README.md"];

fn the_engine_reads_the_relations_that_the_reader_finds(db: &Db) {
    let mut conn = db.with(FLEET_SCHEMA);
    let mut seen = BTreeSet::new();
    let mut with_relations = 0;
    for file in PLACES.iter().flat_map(|place| files_under(&root().join(place))) {
        let mut found = FoundSql::new(dialect(db));
        found.add_file(&file);
        found.queries.retain(|query| !seen.contains(query));
        if found.queries.is_empty() {
            continue;
        }
        let made = make_tables(&mut conn, db, found.tables);
        for query in found.queries {
            if let Some(relations) = compare(db, &mut conn, &query) {
                with_relations += usize::from(relations > 0);
                seen.insert(query);
            }
        }
        for table in made {
            conn.exec(&format!("DROP TABLE IF EXISTS \"{table}\" {}", db.pick("", "CASCADE")));
        }
    }
    println!("{} queries, of which {with_relations} read a relation", seen.len());
    assert!(with_relations > 200, "only {with_relations} queries were compared");
}

/// How many relations the query reads, if the engine accepts it.
fn compare(db: &Db, conn: &mut Conn, sql: &str) -> Option<usize> {
    let reads = oracle::reads(conn, sql)?;
    let mut expected: BTreeSet<_> = reads.iter().map(|read| usual_name(&read.relation)).collect();
    if db.is_sqlite() {
        // The authorizer also reports a CTE of which no column is used.
        expected.retain(|name| conn.raw_sqlite().prepare(&format!("SELECT 1 FROM \"{name}\"")).is_ok());
    }
    let query = grammar::query(dialect(db), sql).unwrap_or_else(|cause| panic!("{cause}: {sql}"));
    let found = resolve::query(dialect(db), &query, resolve::UNKNOWN_SCHEMA);
    let relations: BTreeSet<_> = found.relations.iter().map(|used| usual_name(&used.relation.name)).collect();
    // A view also depends on a table that it only names, as in `'t'::regclass`.
    for name in found.strings.iter().map(|span| span.text(sql).trim_matches('\'')) {
        let name = name.rsplit('.').next().unwrap();
        if !db.is_sqlite() && !relations.contains(name) {
            expected.remove(name);
        }
    }
    // The authorizer hears nothing of a table that is only matched by USING or NATURAL, and that CTE
    // may have a table's name. Whether the query can do without the table settles both.
    let disputed: Vec<_> = relations.symmetric_difference(&expected).copied().collect();
    for name in disputed.into_iter().filter(|_| db.is_sqlite()) {
        if is_refused_without(conn, sql, name) {
            expected.insert(name);
        } else {
            expected.remove(name);
        }
    }
    assert_eq!(relations, expected, "{sql}");
    Some(relations.len())
}

fn is_refused_without(conn: &mut Conn, sql: &str, table: &str) -> bool {
    conn.exec(&format!("BEGIN; DROP TABLE \"{table}\""));
    let is_refused = conn.raw_sqlite().prepare(sql).is_err();
    conn.exec("ROLLBACK");
    is_refused
}

fn usual_name(name: &str) -> &str {
    let is_schema_table = ["sqlite_master", "sqlite_temp_master", "sqlite_temp_schema"].contains(&name);
    if is_schema_table { "sqlite_schema" } else { name }
}

/// Runs those that the engine accepts, in an order that works, and returns the new tables.
fn make_tables(conn: &mut Conn, db: &Db, mut creates: Vec<String>) -> BTreeSet<String> {
    let list = db.pick(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'",
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
    );
    let before = BTreeSet::from_iter(conn.rows(list).concat());
    let mut left = usize::MAX;
    while creates.len() < left {
        left = creates.len();
        creates.retain(|create| conn.try_rows(create).is_err());
    }
    let after = conn.rows(list).concat().into_iter().filter(|table| !before.contains(table));
    after.map(|table| table.replace('"', "\"\"")).collect()
}

struct FoundSql {
    dialect: Dialect,
    /// Statements that make a table. A pack's facts and views are made tables too.
    tables: Vec<String>,
    queries: BTreeSet<String>,
}

impl FoundSql {
    fn new(dialect: Dialect) -> Self {
        Self { dialect, tables: Vec::new(), queries: BTreeSet::new() }
    }

    fn add_file(&mut self, file: &Path) {
        let text = || std::fs::read_to_string(file).unwrap();
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("sql" | "toml") => self.add_text(&text()),
            Some("rs") => self.add_strings(text().parse().unwrap()),
            Some("md") => self.add_blocks(text().split("```").skip(1).step_by(2)),
            Some("slt") => self.add_blocks(text().split("\n\n").flat_map(|record| record.split("\n----"))),
            _ => {}
        }
    }

    /// The first line of a block says what it is.
    fn add_blocks<'a>(&mut self, blocks: impl Iterator<Item = &'a str>) {
        for block in blocks {
            self.add_text(
                block
                    .lines()
                    .skip_while(|line| line.starts_with('#'))
                    .skip(1)
                    .collect::<Vec<_>>()
                    .join("\n")
                    .as_str(),
            );
        }
    }

    fn add_strings(&mut self, rust: TokenStream) {
        for token in rust {
            match token {
                TokenTree::Group(group) => self.add_strings(group.stream()),
                TokenTree::Literal(literal) => {
                    if let syn::Lit::Str(string) = syn::Lit::new(literal) {
                        self.add_text(&string.value());
                    }
                }
                TokenTree::Ident(_) | TokenTree::Punct(_) => {}
            }
        }
    }

    /// A pack, a script, or neither.
    fn add_text(&mut self, text: &str) {
        if let Ok(pack) = toml::from_str::<toml::Table>(text) {
            self.add_pack_tables(&pack);
            return self.add_toml(&pack.into());
        }
        for piece in script::split(self.dialect, text).unwrap_or_default() {
            if let Some(code) = piece.code {
                self.add_statement(code.text(text));
            }
        }
    }

    fn add_toml(&mut self, value: &toml::Value) {
        match value {
            toml::Value::String(text) => self.add_text(text),
            toml::Value::Array(values) => values.iter().for_each(|value| self.add_toml(value)),
            toml::Value::Table(table) => table.values().for_each(|value| self.add_toml(value)),
            _ => {}
        }
    }

    fn add_pack_tables(&mut self, pack: &toml::Table) {
        let section = |name| pack.get(name).and_then(toml::Value::as_table).into_iter().flatten();
        for (name, fact) in section("facts") {
            let columns = fact.get("columns").and_then(toml::Value::as_table).into_iter().flatten();
            let columns: Vec<_> = columns
                .map(|(column, kind)| format!("\"{column}\" {}", kind.as_str().unwrap_or("text")))
                .collect();
            self.tables.push(format!("CREATE TABLE {name} ({})", columns.join(", ")));
        }
        for (name, view) in section("views") {
            if let Some(query) = view.get(self.dialect.pick("sqlite", "postgres")).unwrap_or(view).as_str() {
                self.tables.push(format!("CREATE TABLE {name} AS {}", self.without_parameters(query)));
            }
        }
    }

    fn add_statement(&mut self, sql: &str) {
        let tokens = words::unquoted(self.dialect, sql).unwrap_or_default();
        let starts_with = |words: &[&str]| words.iter().zip(&tokens).all(|(a, b)| a.eq_ignore_ascii_case(b));
        if starts_with(&["create", "table"]) {
            self.tables.push(sql.into());
        } else if starts_with(&["select"]) || starts_with(&["with"]) || starts_with(&["values"]) {
            self.queries.insert(self.without_parameters(sql));
        } else if starts_with(&["create", "view"])
            && let Some((_, query)) = sql.split_once(" AS")
        {
            self.queries.insert(query.into());
        }
        // A string may hold a check or a whole pack.
        for inner in tokens.iter().filter(|token| token.contains(' ') && token.len() < sql.len()) {
            self.add_text(inner);
        }
    }

    /// A pack's parameters are numbers. Of any other, the engine is left to choose the type.
    fn without_parameters(&self, sql: &str) -> String {
        let mut rewriter = Rewriter::new(sql);
        for parameter in parameters::find(self.dialect, sql).unwrap_or_default() {
            if !parameter.may_be_a_slice {
                rewriter.replace(parameter.span, if parameter.sigil == ':' { "1" } else { "NULL" });
            }
        }
        rewriter.finish().unwrap()
    }
}
