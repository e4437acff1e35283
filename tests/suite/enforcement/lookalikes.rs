//! Queries whose names or groups aren't what they seem. Each is refused at install, or at the write that violates it.

use canary_tests::invariants::{enforce, writer};
use canary_tests::{Db, json};

use super::is_refusal;

canary_tests::on_every_engine!(no_violation_is_committed);

struct Case {
    schema: &'static str,
    query: &'static str,
    write: &'static str,
}

const ON_BOTH: &[Case] = &[
    // PARTITION BY reads the outer column, and not the alias.
    Case {
        schema: "CREATE TABLE a (k int, g int); CREATE TABLE b (z int); INSERT INTO a VALUES (1, 0); INSERT INTO b VALUES (1)",
        query: "SELECT k FROM a WHERE EXISTS (
                  SELECT 1 FROM (SELECT b.z AS g, count(*) OVER (PARTITION BY g) AS n FROM b) s WHERE s.g = a.k AND n > 1)",
        write: "INSERT INTO b VALUES (2)",
    },
    // The outer of two joins pads both arguments of coalesce.
    Case {
        schema: "CREATE TABLE a (k int, d int); CREATE TABLE b (k int); INSERT INTO a VALUES (1, 1)",
        query: "SELECT coalesce(a.k, b.k) AS k FROM (SELECT 1 AS d) x LEFT JOIN (a LEFT JOIN b ON a.k = b.k) ON a.d = x.d
                WHERE a.d IS NULL",
        write: "DELETE FROM a",
    },
];

const ON_SQLITE: &[Case] = &[
    // `oid` is the rowid, and neither the alias nor the outer column.
    Case {
        schema: "CREATE TABLE a (k int, amount int); INSERT INTO a VALUES (1, 10)",
        query: "SELECT k AS oid FROM a GROUP BY oid HAVING sum(amount) < 0",
        write: "INSERT INTO a VALUES (1, -3)",
    },
    Case {
        schema: "CREATE TABLE a (k int, oid int); CREATE TABLE b (k int); INSERT INTO a VALUES (1, 9)",
        query: "SELECT k FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND oid = 1)",
        write: "INSERT INTO b VALUES (1)",
    },
    // An ON reads an alias, or a table that is joined later.
    Case {
        schema: "CREATE TABLE a (k int); CREATE TABLE b (a int, z int); CREATE TABLE c (j int);
                 INSERT INTO a VALUES (1); INSERT INTO b VALUES (1, 5)",
        query: "SELECT k FROM a WHERE EXISTS (SELECT b.z AS k FROM b JOIN c ON c.j = k WHERE b.a = a.k)",
        write: "INSERT INTO c VALUES (5)",
    },
    Case {
        schema: "CREATE TABLE a (k int, z int); CREATE TABLE b (k int); CREATE TABLE c (j int); CREATE TABLE d (k int, z int);
                 INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1); INSERT INTO d VALUES (1, 5)",
        query: "SELECT k FROM a WHERE EXISTS (SELECT 1 FROM b JOIN (SELECT 1) ON EXISTS (SELECT 1 FROM c WHERE c.j = z)
                                              JOIN d ON d.k = b.k WHERE b.k = a.k)",
        write: "INSERT INTO c VALUES (5)",
    },
    // A number with a collation is still a position.
    Case {
        schema: "CREATE TABLE a (k int); CREATE TABLE b (k int, u text, n text, v int);
                 INSERT INTO a VALUES (1); INSERT INTO b VALUES (1, 'a', 'm', 0)",
        query: "SELECT k FROM a
                WHERE (SELECT v FROM (SELECT * FROM b WHERE b.k = a.k ORDER BY 2 COLLATE nocase DESC LIMIT 1)) < 0",
        write: "INSERT INTO b VALUES (1, 'z', 'a', -1)",
    },
    // The primary key tells apart what its column takes for equal.
    Case {
        schema: "CREATE TABLE a (id text COLLATE nocase NOT NULL, k int, PRIMARY KEY (id COLLATE binary));
                 INSERT INTO a VALUES ('a', 1)",
        query: "SELECT k FROM a GROUP BY id HAVING count(*) > 1",
        write: "INSERT INTO a VALUES ('A', 2)",
    },
    // The sum is the outer query's.
    Case {
        schema: "CREATE TABLE a (k int, x int); INSERT INTO a VALUES (1, 6)",
        query: "SELECT k FROM (SELECT k, (SELECT sum(x) FROM json_each('[1]')) AS s FROM a) WHERE s > 10",
        write: "INSERT INTO a VALUES (2, 6)",
    },
];

const ON_POSTGRES: &[Case] = &[
    // DISTINCT ON reads the alias, and not the table's column.
    Case {
        schema: "CREATE TABLE users (email text); INSERT INTO users VALUES ('A'), ('a')",
        query:
            "SELECT raw FROM (SELECT DISTINCT ON (email) lower(email) AS email, u.email AS raw FROM users u
                                 ORDER BY 1, ascii(u.email)) AS chosen WHERE raw = 'a'",
        write: "DELETE FROM users WHERE email = 'A'",
    },
    // GROUP BY has the equality of citext, and a bare `=` that of text.
    Case {
        schema: "CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext;
                 CREATE TABLE t (e ext.citext); INSERT INTO t VALUES ('a')",
        query: "SELECT e FROM t GROUP BY e HAVING count(*) > 1",
        write: "INSERT INTO t VALUES ('A')",
    },
    // A subtotal has NULL in a column that is NOT NULL.
    Case {
        schema: "CREATE TABLE t (k int, x int NOT NULL, v int); CREATE TABLE b (x int, cap int); INSERT INTO t VALUES (1, 1, 5)",
        query: "SELECT s.k FROM (SELECT k, x, sum(v) AS v FROM t GROUP BY k, ROLLUP(x)) s
                JOIN b ON b.x IS NOT DISTINCT FROM s.x WHERE s.v > b.cap",
        write: "INSERT INTO b VALUES (NULL, 1)",
    },
    // Only their schemas tell the tables apart.
    Case {
        schema: "CREATE SCHEMA old; CREATE TABLE t (id int, v int); CREATE TABLE old.t (id int, v int); INSERT INTO t VALUES (1, 1)",
        query: "SELECT id FROM public.t WHERE id IN (SELECT id FROM old.t WHERE old.t.v <> public.t.v)",
        write: "INSERT INTO old.t VALUES (1, 2)",
    },
    // Postgres names the subquery's second column `k`.
    Case {
        schema: "CREATE TABLE a (k int); CREATE TABLE b (k int, y int); INSERT INTO a VALUES (1)",
        query: "SELECT a.k FROM a WHERE EXISTS (SELECT FROM (SELECT b.y, (SELECT b.k) FROM b) s WHERE y = k)",
        write: "INSERT INTO b VALUES (7, 7)",
    },
    // The window spans all keys.
    Case {
        schema: "CREATE TABLE t (k int, x int); INSERT INTO t VALUES (1, 1), (1, 3)",
        query: "SELECT k FROM (SELECT DISTINCT ON (k, rank() OVER (ORDER BY x) / 3) k FROM t) s GROUP BY k HAVING count(*) > 1",
        write: "INSERT INTO t VALUES (2, 2)",
    },
];

fn no_violation_is_committed(like: &Db) {
    let mut committed = Vec::new();
    for Case { schema, query, write } in ON_BOTH.iter().chain(like.pick(ON_SQLITE, ON_POSTGRES)) {
        let db = Db::new(like.engine);
        let mut conn = db.with(schema);
        assert_eq!(conn.text(query), "", "{query}");
        conn.exec(&format!("BEGIN; {write}"));
        assert_ne!(conn.text(query), "", "{query}");
        conn.exec("ROLLBACK");

        match enforce(&mut conn, json!({ "id": "T", "query": query })) {
            Err(failure) => assert!(failure.message.contains("can't be enforced"), "{query}: {failure}"),
            Ok(_) => match writer(&db).try_rows(write) {
                Ok(_) => committed.push(*query),
                Err(failure) => assert!(is_refusal(&failure), "{query}: {failure}"),
            },
        }
    }
    assert_eq!(committed, [""; 0]);
}
