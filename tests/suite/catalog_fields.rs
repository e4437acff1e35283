//! A change to any one field is reported as that, with both values, and changes the table's hash.

use canary_tests::{Conn, Db, on_every_engine};

on_every_engine!(a_change_to_one_field_is_reported_with_both_values);

const PARENTS: &str =
    "CREATE TABLE p (id INTEGER PRIMARY KEY, x INTEGER UNIQUE); CREATE TABLE q (id INTEGER PRIMARY KEY);";
const FUNCTIONS: &str = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';";
const INDEX: &str = "CREATE TABLE t (a TEXT, b INTEGER); CREATE";

/// The engines; DDL in which `«before|after»` varies, and `#` stands for CREATE TABLE t; the difference.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str)] = &[
    ("SP", "# («a TEXT, b TEXT|b TEXT, a TEXT»)", "column t.a changed position 1 2"),
    ("SP", "# (a «TEXT|INTEGER»)", "column t.a changed type text integer"),
    ("SP", "# (a VARCHAR(«8|9»))", "column t.a changed native_type varchar(8) varchar(9)"),
    ("SP", "# (a TEXT «|NOT NULL»)", "column t.a changed nullable true false"),
    ("SP", "# (a TEXT DEFAULT «'a'|'A'»)", "column t.a changed default 'a' 'A'"),
    ("SP", "# (a TEXT DEFAULT «CURRENT_TIMESTAMP|'CURRENT_TIMESTAMP'»)", "column t.a changed default CURRENT_TIMESTAMP 'CURRENT_TIMESTAMP'"),
    ("S", "# (a TEXT «|COLLATE NOCASE»)", "column t.a changed collation null nocase"),
    ("P", "# (a TEXT «|COLLATE \"C\"»)", "column t.a changed collation null C"),
    ("SP", "# (a INTEGER, b INTEGER GENERATED ALWAYS AS (a «*|+» 2) STORED)", "column t.b changed generated a * 2 a + 2"),
    ("S", "# (a INTEGER, b AS (a) «VIRTUAL|STORED»)", "column t.b changed stored false true"),
    ("S", "# (a INTEGER PRIMARY KEY «|AUTOINCREMENT»)", "column t.a changed identity rowid autoincrement"),
    ("S", "# (a NOT NULL «|ON CONFLICT IGNORE»)", "column t.a changed on_null abort ignore"),
    ("P", "# (a int GENERATED «ALWAYS|BY DEFAULT» AS IDENTITY)", "column t.a changed identity always by default"),
    ("P", "# (a «serial|int NOT NULL»)", "column t.a changed identity serial null"),
    ("SP", "# (a TEXT«|, b TEXT»)", "column t.b unexpected"),
    ("SP", "# («a TEXT, |»b TEXT, c TEXT)", "column t.a missing"),
    ("SP", "# (a TEXT NOT NULL, b TEXT NOT NULL, PRIMARY KEY («a, b|b, a»))", r#"table t changed primary_key ["a","b"] ["b","a"]"#),
    ("S", "# (a TEXT) «|STRICT»", "table t changed strict false true"),
    ("S", "# (a TEXT NOT NULL PRIMARY KEY) «|WITHOUT ROWID»", "table t changed without_rowid false true"),
    ("S", "CREATE VIRTUAL TABLE t USING fts«4|5»(a)", "table t changed virtual fts4 ( a ) fts5 ( a )"),
    ("P", "# (a int) PARTITION BY «RANGE|LIST» (a)", "table t changed partition_by range (a) list (a)"),
    ("P", "CREATE TABLE w (a int) PARTITION BY LIST (a); # PARTITION OF w FOR VALUES IN («1|2»)", "table t changed partition_bound for values in (1) for values in (2)"),
    ("P", "CREATE «|UNLOGGED» TABLE t (a int)", "table t changed unlogged false true"),
    ("SP", "§ INDEX i ON t («a, b|b, a»)", r#"index t(a, b) changed keys ["a","b"] ["b","a"]"#),
    ("SP", "§ INDEX i ON t (a «|DESC»)", r#"index t(a) changed keys ["a"] ["a DESC"]"#),
    ("SP", "§ INDEX i ON t («lower|upper»(a))", r#"index t(lower(a)) changed keys ["lower(a)"] ["upper(a)"]"#),
    ("S", "# (a, UNIQUE (a «|COLLATE NOCASE»))", r#"index t(a) changed keys ["a"] ["a COLLATE nocase"]"#),
    ("P", "§ INDEX ON t (a «|COLLATE \"C\" text_pattern_ops NULLS FIRST»)", r#"index t(a) changed keys ["a"] ["a COLLATE \"C\" text_pattern_ops NULLS FIRST"]"#),
    ("SP", "§ «|UNIQUE» INDEX i ON t (a)", "index t(a) changed unique false true"),
    ("SP", "§ INDEX «i|j» ON t (a)", "index t(a) changed name i j"),
    ("SP", "§ INDEX i ON t (a) WHERE b «>|>=» 0", "index t(a) changed predicate b > 0 b >= 0"),
    ("P", "§ INDEX ON t (a) «|INCLUDE (b)»", r#"index t(a) changed include [] ["b"]"#),
    ("5", "# (a int UNIQUE «|NULLS NOT DISTINCT»)", "index t(a) changed nulls_not_distinct false true"),
    ("P", "§ INDEX ON t USING «btree|hash» (a)", "index t(a) changed method btree hash"),
    ("P", "CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE u PARTITION OF t DEFAULT; CREATE INDEX ON u (a); CREATE INDEX i ON «|ONLY» t (a)", "index t(a) changed valid true false"),
    ("P", "# (a int UNIQUE «|DEFERRABLE»)", "index t(a) changed deferrable false true"),
    ("S", "# (a UNIQUE «|ON CONFLICT REPLACE»)", "index t(a) changed on_conflict abort replace"),
    ("P", "# (a int PRIMARY KEY «|DEFERRABLE»)", "index t(a) unexpected"),
    ("SP", "# (x INTEGER, y INTEGER, CONSTRAINT ok CHECK («(x>0 OR y>0) AND x<9|x>0 OR y>0 AND x<9»))", "changed expression (x > 0 OR y > 0) AND x < 9 x > 0 OR (y > 0 AND x < 9)"),
    ("SP", "# (x INTEGER CHECK (x / «2|2.0» > 1))", "changed expression (x / 2) > 1 (x / 2.0) > 1"),
    ("P", "# (x int CHECK (x«|::numeric» / 2 > 1))", "changed expression (x / 2) > 1 (CAST(x AS numeric) / 2) > 1"),
    ("P", "# (x int CHECK (x / 2«|::numeric» > 1))", "changed expression (x / 2) > 1 (CAST(x AS numeric) / 2) > 1"),
    ("P", "# (x real CHECK (x <= 0.1«|::real»))", "changed expression x <= 0.1 x <= CAST(0.1 AS real)"),
    ("P", "# (x char(3) CHECK (x«|::text» = 'a '))", "changed expression x = 'a ' CAST(x AS text) = 'a '"),
    ("P", "# (a text DEFAULT «1.5|1.50»)", "changed default '1.5' '1.50'"),
    ("S", "CREATE VIEW v AS SELECT «\"on\"|\"On\"» AS s", "view v changed definition"),
    ("P", "# (x numeric CHECK (x«|::int» > 1))", "changed expression x > 1 CAST(x AS integer) > 1"),
    ("P", "# (x text CHECK (x«|::varchar(2)» <> 'a'))", "changed expression x <> 'a' CAST(x AS varchar(2)) <> 'a'"),
    ("S", "# (x INTEGER CHECK (x = «x|CAST(x AS INTEGER)»))", "changed expression x = x x = CAST(+x AS integer)"),
    ("S", "# (x DATE DEFAULT («'2020-01-01'|CAST('2020-01-01' AS DATE)»))", "changed default '2020-01-01' CAST('2020-01-01' AS numeric)"),
    ("S", "# (x DATETIME DEFAULT («now()|CURRENT_TIMESTAMP»))", "changed default sqlite.now() CURRENT_TIMESTAMP"),
    ("S", "# (x TEXT DEFAULT «007|'007'»)", "changed default '7' '007'"),
    ("P", "# (x int CHECK (x * 1000«::bigint|» > 0))", "changed expression (x * CAST(1000 AS bigint)) > 0 (x * 1000) > 0"),
    ("P", "# (x numeric, r real CHECK (x«|::real» = r))", "changed expression x = r CAST(x AS real) = r"),
    ("P", "# (s text CHECK (s = 'a '«|::bpchar»))", "changed expression s = 'a ' s = CAST(CAST('a ' AS bpchar) AS text)"),
    ("P", "# (x jsonb DEFAULT jsonb_build_object('a', «false|0»))", "changed default jsonb_build_object('a', false) jsonb_build_object('a', 0)"),
    ("P", "# (x text DEFAULT «true|1»)", "changed default 'true' '1'"),
    ("P", "# (z int[] CHECK (z[«1|2»] > 0))", "changed expression (z [ 1 ]) > 0 (z [ 2 ]) > 0"),
    ("P", "CREATE VIEW v AS SELECT «true|1» AS x", "view v changed definition"),
    ("P", "CREATE VIEW v AS SELECT NULL::«int|text» AS x", "view v changed definition"),
    ("P", "# (a int); ALTER TABLE t ADD CHECK (a > 0) «|NOT VALID»", "check t(a > 0) changed validated true false"),
    ("SP", "# (a INTEGER, b INTEGER, FOREIGN KEY («a|b») REFERENCES p)", r#"foreign_key t(a) -> p changed columns ["a"] ["b"]"#),
    ("SP", "# (a INTEGER REFERENCES «p|q»)", "foreign_key t(a) -> p changed references p q"),
    ("SP", "# (a INTEGER REFERENCES p «|(x)»)", r#"changed referenced_columns ["id"] ["x"]"#),
    ("P", "# (a INTEGER REFERENCES p «|MATCH FULL»)", "changed match simple full"),
    ("SP", "# (a INTEGER REFERENCES p «|ON DELETE CASCADE»)", "changed on_delete no action cascade"),
    ("5", "# (a INTEGER REFERENCES p ON DELETE SET NULL «|(a)»)", "changed on_delete set null set null (a)"),
    ("SP", "# (a INTEGER REFERENCES p ON UPDATE «RESTRICT|SET NULL»)", "changed on_update restrict set null"),
    ("SP", "# (a INTEGER REFERENCES p «|DEFERRABLE»)", "changed deferrable false true"),
    ("SP", "# (a INTEGER REFERENCES p DEFERRABLE «|INITIALLY DEFERRED»)", "changed initially_deferred false true"),
    ("P", "# (a int); ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES p «|NOT VALID»", "changed validated true false"),
    ("SP", "CREATE VIEW v AS SELECT id FROM p WHERE x > «1|2»", "view v changed definition select id from p where x > 1 select id from p where x > 2"),
    ("S", "CREATE TRIGGER g «AFTER|BEFORE» DELETE ON p BEGIN SELECT 1; END", "trigger p.g changed definition after delete begin select 1 ; end before delete"),
    ("P", "CREATE TRIGGER g AFTER DELETE ON p «|FOR EACH ROW» EXECUTE FUNCTION f()", "trigger p.g changed definition after delete for each statement execute f () after delete for each row"),
    ("P", "CREATE TRIGGER g AFTER DELETE ON p EXECUTE FUNCTION f(); «|ALTER TABLE p DISABLE TRIGGER g»", "trigger p.g changed enabled true false"),
    ("P", "CREATE TYPE e AS ENUM («'a', 'b'|'b', 'a'»)", r#"type e changed labels ["a","b"] ["b","a"]"#),
    ("P", "CREATE DOMAIN d AS varchar CHECK (VALUE <> «'a'|'b'»)", r#"type d changed checks ["value <> 'a'"] ["value <> 'b'"]"#),
    ("P", "CREATE DOMAIN d AS «int|bigint»", "type d changed base integer bigint"),
    ("P", "CREATE DOMAIN d AS int «|NOT NULL»", "type d changed nullable true false"),
    ("P", "CREATE DOMAIN d AS int DEFAULT «1|2»", "type d changed default 1 2"),
];

/// Runs `body` with this DDL in place, and then takes it away.
pub fn with_schema<T>(conn: &mut Conn, ddl: &str, body: impl FnOnce(&mut Conn) -> T) -> T {
    conn.exec(&format!("BEGIN; {ddl}"));
    let result = body(conn);
    conn.exec("ROLLBACK");
    result
}

fn a_change_to_one_field_is_reported_with_both_values(db: &Db) {
    let mut conn = db.with(&format!("{PARENTS} {}", db.pick("", FUNCTIONS)));
    let mut wrong = Vec::new();
    let letters = if db.is_sqlite() {
        "S"
    } else if canary_tests::Cluster::major() >= 15 {
        "P5"
    } else {
        "P"
    };
    for (_, ddl, expected) in CASES.iter().filter(|case| case.0.contains(|letter| letters.contains(letter))) {
        let ddl = ddl.replace('#', "CREATE TABLE t").replace('§', INDEX);
        let [head, before, after, tail] = ddl.split(['«', '|', '»']).collect::<Vec<_>>()[..] else {
            panic!("{ddl}")
        };
        let declared = with_schema(&mut conn, &format!("{head}{before}{tail}"), |conn| {
            let declared = conn.export();
            assert_eq!(conn.differences(&declared), [""; 0], "{ddl}");
            declared
        });
        let (differences, live) = with_schema(&mut conn, &format!("{head}{after}{tail}"), |conn| {
            (conn.differences(&declared), conn.export())
        });
        // A portable type has a native one.
        let most = if expected.contains("changed type") { 2 } else { 1 };
        if differences.len() != most || !differences.iter().any(|difference| difference.contains(expected)) {
            wrong.push(format!("{ddl}: {differences:?}"));
        }
        let hash = |export: &canary_tests::Json| export["artifacts"]["tables"][2]["ddl_sha256"].clone();
        assert_eq!(
            hash(&declared) == hash(&live),
            hash(&live).is_null() || expected.contains("changed name"),
            "{ddl}"
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
