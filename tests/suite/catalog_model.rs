//! Random schemas, spelled in different ways and on both engines, show no false difference.

use canary_tests::{Db, Engine};
use fastrand::Rng;

use crate::catalog_fields::with_schema;

/// Picks one of the spellings that `|` separates. `S:` and `P:` mark those of one engine.
fn spell(style: &mut Rng, db: &Db, spellings: &str) -> String {
    let usable = |one: &&str| !one.starts_with(db.pick("P:", "S:"));
    let usable: Vec<_> = spellings
        .split(" | ")
        .filter(usable)
        .map(|one| one.trim_start_matches(db.pick("S:", "P:")))
        .collect();
    usable[style.usize(..usable.len())].into()
}

/// A type, with the defaults and the conditions (on `@`) that suit it. Each entry is one meaning.
const KINDS: &[(&str, &[&str], &[&str])] = &[
    (
        "INTEGER | int | P:int4",
        &["0 | (0) | '0'", "-1 | (-1)", "NULL", "(1 + 2)"],
        &[
            "@ > 0 | (@)>(0) | ((@ > +0))",
            "@ BETWEEN -5 AND 5 | @ >= -5 and @ <= 5",
            "@ NOT BETWEEN 1 AND 2 | @ < 1 OR @ > 2",
            "@ IN (1, 2, 3000000000) | @ in (1,2,3000000000)",
            "sqrt(@ + 1) > 1",
            "@ <> 3 | @ <> '3' | @ != 3 | @ NOT IN (3)",
            "P:@ IS NOT DISTINCT FROM 3 | S:@ IS 3",
            "@ IS NOT NULL | @ NOTNULL",
            "@ * 1.5 + 1 < 9 | ((@ * 1.5) + 1) < 9",
            "CASE WHEN @ > 1 THEN 1 ELSE 0 END = @ % 2",
            "(@ > 0 AND @ < 9) AND @ <> 4 | @ > 0 AND (@ < 9 AND @ <> 4)",
        ],
    ),
    (
        "VARCHAR(20) | character varying (20)",
        &["'new' | ('new') | S:\"new\" | S:new", "'it''s --'", "5 | '5'"],
        &[
            "@ IN ('a', 'B') | P:@ = ANY (ARRAY['a', 'B'])",
            "@ NOT IN ('a', '),')",
            "@ = 'z' | @ IN ('z') | S:@ == 'z'",
            "length(@) > 0 | P:char_length(@) > 0",
            "trim(@) <> '' | P:btrim(@) <> ''",
            "@ LIKE 'a%' | P:@ ~~ 'a%'",
            "@ NOT LIKE 'a!%' ESCAPE '!'",
            "coalesce(@, '') <> lower(@) | S:ifnull(@, '') <> lower(@)",
            "(@ || 'x') <> 'y'",
        ],
    ),
    ("TEXT", &["''", "'{}'"], &["@ <> ''", "substr(@, 1, 2) = 'ab' OR @ IS NULL"]),
    (
        "NUMERIC(10, 2) | decimal(10,2)",
        &["0 | 0.0 | '0.00'", "-1.5"],
        &["@ >= 0", "@ / 2 < 100", "abs(@) IN (1, 2.5)"],
    ),
    ("DOUBLE PRECISION | S:double | P:float8", &["1.5 | 1.50"], &["@ > -1", "@ BETWEEN 0.5 AND 1"]),
    (
        "BOOLEAN | bool",
        &["false | S:0 | S:(0) | P:'f'", "TRUE | S:1"],
        &[
            "@ = true | S:@ = 1 | @",
            "NOT @ | S:@ = 0",
            "@ IS TRUE | S:@ IS 1",
            "@ IN (false, true) | S:@ IN (0, 1)",
            "NOT @ OR @ IS TRUE",
        ],
    ),
    (
        "S:DATETIME | P:timestamptz",
        &[
            "CURRENT_TIMESTAMP | (current_timestamp) | P:now() | S:(datetime('now'))",
            "'2026-01-02 00:00:00+00'",
        ],
        &["@ IS NOT NULL"],
    ),
    ("DATE", &["CURRENT_DATE", "'2026-01-02'"], &["@ > '2020-01-01'"]),
    ("S:JSON | P:jsonb", &["'{\"b\":1,\"a\":[]}' | '{\"a\": [], \"b\": 1}'"], &["@ IS NOT NULL"]),
    ("S:BLOB | P:bytea", &["S:X'0A' | P:'\\x0a'"], &["length(@) < 9"]),
];

/// `meaning` decides what the schema is, and `style` how it is written.
fn schema(seed: u64, style: &mut Rng, db: &Db) -> String {
    let meaning = &mut Rng::with_seed(seed);
    let mut ddl = String::new();
    for table in ["parent", "child"] {
        let key = [
            "INTEGER PRIMARY KEY",
            "S:INTEGER PRIMARY KEY AUTOINCREMENT | P:SERIAL PRIMARY KEY",
            "S:TEXT PRIMARY KEY | P:TEXT NOT NULL PRIMARY KEY",
        ];
        let key = key[if table == "parent" { meaning.usize(..2) } else { meaning.usize(..3) }];
        let mut columns = vec![format!("id {}", spell(style, db, key))];
        let mut constraints = Vec::new();
        let mut after = String::new();
        for number in 0..meaning.usize(1..6) {
            let name = [
                format!("c{number} | C{number} | \"c{number}\" | S:[C{number}]"),
                format!("\"myCol{number}\" | S:mycol{number}"),
            ][meaning.usize(..2)]
            .clone();
            let (kind, defaults, conditions) = KINDS[meaning.usize(..KINDS.len())];
            let mut column =
                format!("{} /* UNIQUE, it's */ {}", spell(style, db, &name), spell(style, db, kind));
            let mut condition = |meaning: &mut Rng| {
                spell(style, db, conditions[meaning.usize(..conditions.len())])
                    .replace('@', &spell(style, db, &name))
            };
            let check = condition(meaning);
            let predicate = condition(meaning);
            if meaning.bool() {
                column +=
                    &format!(" DEFAULT {}", spell(style, db, defaults[meaning.usize(..defaults.len())]));
            }
            column += if meaning.bool() { " NOT NULL" } else { "" };
            let name = spell(style, db, &name);
            let mut constrain = |inline: String, apart: String| {
                if style.bool() {
                    column += &format!(" {inline}")
                } else {
                    constraints.push(format!("CONSTRAINT k{} {apart}", style.u32(..)))
                }
            };
            match meaning.u8(..5) {
                0 | 1 => constrain(format!("CHECK ({check})"), format!("CHECK( -- CHECK (0)\n{check})")),
                2 => constrain("UNIQUE".into(), format!("UNIQUE ({name})")),
                3 if table == "child" && kind.starts_with("INTEGER") => {
                    constrain(
                        "REFERENCES parent ON DELETE CASCADE".into(),
                        format!(
                            "FOREIGN KEY ({name}) REFERENCES parent (id) ON UPDATE NO ACTION ON DELETE CASCADE"
                        ),
                    );
                }
                _ => {
                    after += &format!(
                        "CREATE INDEX {table}{number} ON {table} ({name} DESC, {}) WHERE {predicate};",
                        spell(style, db, "id | id ASC | (id)")
                    )
                }
            }
            columns.push(column);
        }
        ddl += &format!(
            "CREATE TABLE {} ({}); {after}",
            spell(style, db, &format!("{table} | \"{table}\" | {}", table.to_uppercase())),
            [columns, constraints].concat().join(", ")
        );
    }
    ddl
}

#[test]
fn spellings_and_engines_show_no_false_difference() {
    let dbs = [Db::new(Engine::Sqlite), Db::new(Engine::Postgres)];
    let mut conns = [dbs[0].connect(), dbs[1].connect()];
    let mut wrong = std::collections::BTreeSet::new();
    for seed in 0..150 {
        let style = &mut Rng::with_seed(!seed);
        let exports = [0, 1]
            .map(|own| with_schema(&mut conns[own], &schema(seed, style, &dbs[own]), |conn| conn.export()));
        for (own, conn) in conns.iter_mut().enumerate() {
            with_schema(conn, &schema(seed, style, &dbs[own]), |conn| {
                let differences: Vec<_> =
                    exports.iter().flat_map(|export| conn.differences(export)).collect();
                assert!(!differences.is_empty() || conn.export() == exports[own], "seed {seed}");
                wrong.extend(
                    differences.into_iter().map(|difference| format!("{:?}: {difference}", dbs[own].engine)),
                );
            });
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
