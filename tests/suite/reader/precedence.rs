//! Putting parentheses around each node of the reader's tree must change nothing for the engine.

use canary_core::sql::ast::{Expr, Span};
use canary_core::sql::{Rewriter, grammar};
use canary_tests::{Conn, Db};

use super::{dialect, rounds};

canary_tests::on_every_engine!(; not_plain: operators_bind_as_they_do_in_the_engine);

/// Each `_` is an operand.
const FORMS: &[&str] = &[
    "_ OR _",
    "_ AND _",
    "NOT _",
    "_ = _",
    "_ <> _",
    "_ < _",
    "_ >= _",
    "_ + _",
    "_ - _",
    "_ * _",
    "_ % _",
    "_ || _",
    "_ & _",
    "_ << _",
    "- _",
    "~ _",
    "_ IS NULL",
    "_ NOTNULL",
    "_ IS NOT TRUE",
    "_ IN (_, _)",
    "_ NOT IN (_)",
    "_ BETWEEN _ AND _",
    "_ NOT LIKE _",
    "CASE _ WHEN _ THEN _ END",
];
const SQLITE_FORMS: &[&str] =
    &["_ IS _", "_ IS NOT _", "_ == _", "_ NOT NULL", "_ COLLATE nocase", "_ GLOB _", "_ LIKE _ ESCAPE _"];
const POSTGRES_FORMS: &[&str] =
    &["_ ^ _", "_ ::bool", "_ ILIKE _", "_ IS DISTINCT FROM _", "_ OPERATOR(public.*) _", "_ IS UNKNOWN"];

/// With these, every form takes booleans and gives one, so Postgres refuses nothing for its types.
fn define_operators(conn: &mut Conn) {
    conn.exec(
        "CREATE FUNCTION of_one(bool) RETURNS bool RETURN $1;
         CREATE FUNCTION of_two(bool, bool) RETURNS bool RETURN $1",
    );
    for operator in ["+", "-", "*", "%", "^", "||", "&", "<<", "!~~", "~~*"] {
        conn.exec(&format!(
            "CREATE OPERATOR {operator} (function = of_two, leftarg = bool, rightarg = bool)"
        ));
    }
    for operator in ["-", "~"] {
        conn.exec(&format!("CREATE OPERATOR {operator} (function = of_one, rightarg = bool)"));
    }
}

fn expression(random: &mut fastrand::Rng, forms: &[&str], depth: u8) -> String {
    if depth == 0 || random.u8(..4) == 0 {
        return random.char('a'..='e').into();
    }
    let mut sql = String::new();
    for character in forms[random.usize(..forms.len())].chars() {
        match character {
            '_' => sql += &expression(random, forms, depth - 1),
            other => sql.push(other),
        }
    }
    sql
}

fn parenthesized(sql: &str, tree: &Expr) -> String {
    let mut rewriter = Rewriter::new(sql);
    for Span { start, end } in tree.descendants().map(|node| node.span) {
        rewriter.replace(Span { start, end: start }, "(");
        rewriter.replace(Span { start: end, end }, ")");
    }
    rewriter.finish().unwrap()
}

/// SQLite's program for the expression, or the tree that Postgres stores for it, printed.
fn compiled(db: &Db, conn: &mut Conn, sql: &str) -> Option<Vec<Vec<String>>> {
    let explain = format!("EXPLAIN SELECT {sql} AS x FROM t");
    let view = format!("CREATE OR REPLACE VIEW v AS SELECT {sql} AS x FROM t; SELECT pg_get_viewdef('v')");
    conn.try_rows(&db.pick(explain, view)).ok()
}

fn operators_bind_as_they_do_in_the_engine(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a bool, b bool, c bool, d bool, e bool)");
    if !db.is_sqlite() {
        define_operators(&mut conn);
    }
    let forms = [FORMS, db.pick(SQLITE_FORMS, POSTGRES_FORMS)].concat();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..rounds() {
        let sql = expression(&mut random, &forms, 3);
        let Some(expected) = compiled(db, &mut conn, &sql) else { continue };
        accepted += 1;
        let tree = grammar::expression(dialect(db), &sql).unwrap_or_else(|cause| panic!("{cause}: {sql}"));
        let grouped = parenthesized(&sql, &tree);
        assert!(compiled(db, &mut conn, &grouped) == Some(expected), "{sql} was read as {grouped}");
    }
    assert!(accepted > rounds() / 2, "the engine accepted only {accepted}");
}
