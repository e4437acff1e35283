//! Rules, orphans and `left`/`right` against the plain queries that the manual says they equal. The
//! tables are random, and so are the settings of the session that judges; the plain queries run in
//! one that has the defaults. `CANARY_TEST_ROUNDS` sets how many tables are tried.

use std::collections::BTreeMap;

use canary_tests::{Db, Json, json, literal};
use fastrand::Rng;

canary_tests::on_every_engine!(each_check_finds_what_its_plain_query_does);

/// Column types that can be compared with each other, and values that all of them take.
struct Family {
    types: &'static [&'static str],
    /// On SQLite each is SQL, and on Postgres a type's input.
    values: &'static [&'static str],
}

const SQLITE: &[Family] = &[
    Family {
        types: &["INTEGER", "TEXT", "REAL", "NUMERIC", "BLOB", "", "TEXT COLLATE RTRIM"],
        values: &["7", "7.0", "'7'", "'007'", "'7.0'", "'7 '", "0.1", "'0.1'", "x'37'"],
    },
    Family {
        types: &[
            "TEXT",
            "TEXT COLLATE NOCASE",
            "TEXT COLLATE RTRIM",
            "COLLATE NOCASE",
            "INTEGER COLLATE NOCASE",
        ],
        values: &["'a'", "'A'", "'a '", "'b'", "'B'", "x'61'", "0"],
    },
];

const POSTGRES: &[Family] = &[
    Family { types: &["smallint", "bigint", "numeric", "float8"], values: &["1", "2", "7", "-1"] },
    Family { types: &["real"], values: &["0.1", "0.2", "16777216", "16777217", "NaN"] },
    Family { types: &["float8"], values: &["0.3", "0.30000000000000004", "0", "-0"] },
    Family { types: &["numeric"], values: &["1.0", "1.00", "0.1", "0.10000000000000000001"] },
    Family { types: &["text", "varchar(9)"], values: &["a", "A", "a ", "\\"] },
    Family { types: &["char(3)"], values: &["a", "A", "a ", ""] },
    Family { types: &["citext"], values: &["a", "A", "b", "B"] },
    Family { types: &["text COLLATE any_case"], values: &["a", "A", "b", "B"] },
    Family { types: &["pair"], values: &["(1,)", "(,)", "(1,2)", "(,2)"] },
    Family { types: &["float8[]"], values: &["{0.3}", "{0.30000000000000004}", "{NULL}", "{}"] },
    Family { types: &["interval"], values: &["1 day", "24 hours", "-1 2:00:00", "-26 hours"] },
    Family {
        types: &["timestamptz", "timestamp"],
        values: &["2026-01-02 00:00", "2026-01-02 09:00", "2026-01-02 09:00+09", "01/02/2026"],
    },
    Family { types: &["date"], values: &["01/02/2026", "2026-01-02", "2026-02-01"] },
    Family { types: &["bytea"], values: &["\\x00", "\\xff", "a"] },
    Family { types: &["jsonb"], values: &["[1]", "[1.0]", "null", "{}"] },
];

const SQLITE_SETTINGS: &[&str] = &[
    "PRAGMA automatic_index = off",
    "PRAGMA reverse_unordered_selects = on",
    "PRAGMA full_column_names = on; PRAGMA short_column_names = off",
];

const POSTGRES_SETTINGS: &[&str] = &[
    "SET extra_float_digits = -3",
    "SET DateStyle = SQL",
    "SET IntervalStyle = sql_standard",
    "SET bytea_output = escape",
    "SET array_nulls = off",
    "SET enable_hashagg = off; SET enable_hashjoin = off",
];

/// These change what a plain query means too, so it is run under them.
const POSTGRES_MEANINGS: &[&str] = &[
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; SET transform_null_equals = off",
    "SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'; SET transform_null_equals = on",
];

/// A check, and the query that has a row for each of its violations.
struct Case {
    fields: Json,
    plain: String,
    /// For a rule: the query that counts the rows that it examines.
    examined: Option<String>,
}

/// The tables `parent`, `t` and `u`, each with `id`, `a` and `b`.
struct Round<'a> {
    db: &'a Db,
    random: Rng,
    /// Of `a`, and of `b`.
    families: [&'a Family; 2],
    /// The types of `a` and `b`, by table.
    types: BTreeMap<&'static str, [&'static str; 2]>,
}

fn each_check_finds_what_its_plain_query_does(db: &Db) {
    let mut plain = db.connect();
    if !db.is_sqlite() {
        // A server built without ICU, such as conda-forge's 14, has no collation that ignores case.
        plain.exec(
            r#"CREATE EXTENSION citext; CREATE TYPE pair AS (x int, y int);
               DO $$ BEGIN
                 CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
               EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION any_case FROM "C";
               END $$"#,
        );
    }
    let families = db.pick(SQLITE, POSTGRES);
    let rounds = canary_tests::setting("CANARY_TEST_ROUNDS").unwrap_or(db.pick(60, 30)) as usize;
    let mut statuses = BTreeMap::<String, usize>::new();
    for seed in 0..rounds {
        let mut random = Rng::with_seed(seed as u64);
        let families = [&families[seed % families.len()], random.choice(families).unwrap()];
        let mut round = Round { db, random, families, types: BTreeMap::new() };
        let meanings = db.pick("", POSTGRES_MEANINGS[seed % 2]);
        plain.exec(meanings);
        let tables = round.tables();
        plain.exec(&tables);
        let cases = round.cases();
        let checks: Vec<_> = cases.iter().enumerate().map(|(number, case)| case.definition(number)).collect();
        plain.call("canary_install", &[&json!({ "name": "model", "check": checks }).to_string()]);

        let settings = format!("{meanings}; {}", round.settings());
        let mut judge = db.with(&settings);
        let together = judge.rows("SELECT verdict FROM canary_checks() ORDER BY id");
        assert_eq!(together.len(), cases.len());
        for (number, case) in cases.iter().enumerate() {
            let violations = plain.rows(&case.plain).len();
            let examined = case.examined.as_ref().map(|sql| plain.text(sql).parse::<u64>().unwrap());
            let status = if violations == 0 { "pass" } else { "fail" };
            let alone = judge.check(&format!("C{number:02}"));
            for verdict in [alone, together[number][0].parse().unwrap()] {
                let context = format!("seed {seed}: {}\n{verdict}\n{settings}\n{tables}", case.fields);
                assert_eq!(verdict["status"], status, "{context}");
                assert_eq!(verdict["violations"], violations, "{context}");
                assert_eq!(verdict["examined"].as_u64(), examined, "{context}");
            }
            *statuses.entry(status.into()).or_default() += 1;
        }
    }
    assert!(statuses["pass"] > rounds, "{statuses:?}");
    assert!(statuses["fail"] > rounds, "{statuses:?}");
}

impl Case {
    fn definition(&self, number: usize) -> Json {
        let mut definition = self.fields.clone();
        definition["id"] = format!("C{number:02}").into();
        definition
    }
}

impl Round<'_> {
    fn settings(&mut self) -> String {
        let mut settings = self.db.pick(SQLITE_SETTINGS, POSTGRES_SETTINGS).to_vec();
        settings.retain(|_| self.random.u8(..3) > 0);
        settings.join("; ")
    }

    fn value(&mut self, column: usize) -> &'static str {
        self.random.choice(self.families[column].values).unwrap()
    }

    fn cell(&mut self, column: usize) -> String {
        if self.random.u8(..8) == 0 {
            return "NULL".into();
        }
        let value = self.value(column);
        self.db.pick(value.into(), literal(value))
    }

    /// `keys` is for the plain query of `orphans`, and is like the parent.
    fn tables(&mut self) -> String {
        let mut script = String::new();
        for (table, most_rows) in [("parent", 4), ("t", 12), ("u", 6)] {
            let [a, b] = self.families.map(|family| *self.random.choice(family.types).unwrap());
            self.types.insert(table, [a, b]);
            script += &format!(
                "DROP TABLE IF EXISTS {table}; CREATE TABLE {table} (id integer PRIMARY KEY, a {a}, b {b});\n"
            );
            for id in 0..self.random.usize(..=most_rows) {
                script +=
                    &format!("INSERT INTO {table} VALUES ({id}, {}, {});\n", self.cell(0), self.cell(1));
            }
            if self.random.bool() {
                script += &format!("CREATE INDEX {table}_index ON {table} (a, b);\n");
            }
        }
        script + &format!("DROP TABLE IF EXISTS keys; CREATE TABLE keys (a {})", self.types["parent"][0])
    }

    /// The value with the type of `t.a`, as SQL.
    fn typed(&self, value: &str) -> String {
        let without_collation = self.types["t"][0].split(" COLLATE").next().unwrap();
        self.db.pick(value.into(), format!("CAST({} AS {without_collation})", literal(value)))
    }

    /// The value as `one_of` takes it; `None` for a blob.
    fn listed(&self, value: &str) -> Option<Json> {
        let is_number = self.db.is_sqlite() || self.holds_numbers(0);
        match value.parse() {
            Ok(number @ Json::Number(_)) if is_number => Some(number),
            _ if self.db.is_sqlite() => Some(value.strip_prefix('\'')?.trim_end_matches('\'').into()),
            _ => Some(value.into()),
        }
    }

    fn holds_numbers(&self, column: usize) -> bool {
        ["smallint", "bigint", "numeric", "real", "float8"].contains(&self.types["t"][column])
    }

    fn has_values(&self, columns: &str) -> String {
        let on_sqlite = format!("{} IS NOT NULL", columns.replace(',', " IS NOT NULL AND"));
        self.db.pick(on_sqlite, format!("num_nulls({columns}) = 0"))
    }

    fn lacks_parent(&self, table: &str, columns: &str) -> String {
        let plus = self.db.pick("+", "");
        let matches: Vec<_> =
            columns.split(", ").map(|name| format!("p.{name} = {plus}{table}.{name}")).collect();
        format!(
            "{} AND NOT EXISTS (SELECT 1 FROM parent p WHERE {})",
            self.has_values(columns),
            matches.join(" AND ")
        )
    }

    fn cases(&mut self) -> Vec<Case> {
        let value = self.value(0);
        let conditions = [
            format!("a >= {}", self.typed(value)),
            "length(CAST(a AS text)) % 2 = 0 OR b = NULL".into(),
            self.db.pick("a", "a = a").into(),
        ];
        let mut cases = Vec::new();
        for holds in conditions {
            cases.push(self.rule(json!({ "holds": holds }), &format!("({holds}) IS NOT TRUE"), ""));
        }
        for length in [1, 3] {
            cases.push(self.one_of(length));
        }
        for columns in ["a", "a, b"] {
            let list: Vec<_> = columns.split(", ").collect();
            let has_values = self.has_values(columns);
            cases.push(self.rule(json!({ "not_null": list }), &format!("NOT ({has_values})"), ""));
            let repeats = format!("GROUP BY {columns} HAVING count(*) > 1");
            cases.push(self.rule(json!({ "unique": list }), &has_values, &repeats));
            let references = json!({ "column": list, "references": format!("parent({columns})") });
            cases.push(self.rule(references, &self.lacks_parent("t", columns), ""));
        }
        // SQLite 3.37 has no HAVING without GROUP BY.
        let one_group = "GROUP BY id * 0 HAVING count(*) > 4";
        cases.push(self.rule(json!({ "row_count": { "max": 4 } }), "1 = 1", one_group));
        cases.push(self.orphans());
        cases.push(self.sides("a", "b"));
        cases.push(self.sides("id / 2", "a"));
        cases
    }

    fn rule(&mut self, mut fields: Json, breach: &str, grouping: &str) -> Case {
        fields["table"] = "t".into();
        let filter =
            *self.random.choice(&["1 = 1", "1 = 1", "id % 2 = 0", "id < 2", "b IS NOT NULL"]).unwrap();
        if filter != "1 = 1" {
            fields["where"] = filter.into();
        }
        let list = if grouping.is_empty() { "id" } else { "count(*)" };
        Case {
            fields,
            plain: format!("SELECT {list} FROM t WHERE {filter} AND {breach} {grouping}"),
            examined: Some(format!("SELECT count(*) FROM t WHERE {filter}")),
        }
    }

    fn one_of(&mut self, length: usize) -> Case {
        let mut listed = Vec::new();
        let mut equalities = Vec::new();
        while listed.len() < length {
            let value = self.value(0);
            if let Some(json) = self.listed(value) {
                listed.push(json);
                equalities.push(format!("a = {}", self.typed(value)));
            }
        }
        let breach = format!("({}) IS NOT TRUE", equalities.join(" OR "));
        self.rule(json!({ "column": "a", "one_of": listed }), &breach, "")
    }

    /// One violation for each row that the parent would need.
    fn orphans(&self) -> Case {
        let from = json!([{ "table": "t" }, { "table": "u", "where": "id > 0" }]);
        Case {
            fields: json!({ "orphans": { "parent": "parent", "column": "a", "from": from } }),
            plain: format!(
                "INSERT INTO keys SELECT a FROM t WHERE {}; INSERT INTO keys SELECT a FROM u WHERE id > 0 AND {};
                 SELECT count(*) FROM keys GROUP BY a",
                self.lacks_parent("t", "a"),
                self.lacks_parent("u", "a")
            ),
            examined: None,
        }
    }

    /// The even rows of `t` against its odd ones.
    fn sides(&self, key: &str, value: &str) -> Case {
        let exactly = |column: &str| match column {
            _ if self.db.is_sqlite() => format!("+{column} COLLATE BINARY"),
            "a" if self.holds_numbers(0) => column.into(),
            "b" if self.holds_numbers(1) => column.into(),
            _ => format!("CAST({column} AS text) COLLATE \"C\""),
        };
        Case {
            fields: json!({
                "key": "k",
                "left": format!("SELECT {key} AS k, {value} AS v FROM t WHERE id % 2 = 0"),
                "right": format!("SELECT {value} AS v, {key} AS k FROM t WHERE id % 2 = 1"),
            }),
            plain: format!(
                "SELECT count(*) FROM (SELECT {} AS k, {} AS v, id % 2 AS side FROM t) AS sides GROUP BY k
                 HAVING count(*) <> 2 OR sum(side) <> 1 OR count(DISTINCT v) = 2 OR count(v) = 1",
                exactly(key),
                exactly(value)
            ),
            examined: None,
        }
    }
}
