use super::*;
use crate::base::Dialect::{Postgres, Sqlite};

fn on_table<T>(dialect: Dialect, work: impl FnOnce(Canonicalizer) -> T) -> T {
    let types = [("i", "integer"), ("n", "numeric"), ("s", "text"), ("v", "varchar(9)"), ("f", "boolean")];
    let columns = types.map(|(name, kind)| (name.to_owned(), Type::named(dialect, kind))).into();
    work(Canonicalizer {
        dialect,
        default_schema: "public",
        columns: Some(&columns),
        folds_names: false,
        tells_more_apart: false,
        spellings: None,
    })
}

fn canonical(dialect: Dialect, sql: &str) -> String {
    on_table(dialect, |table| table.expression_text(sql).unwrap())
}

#[test]
fn what_one_engine_stores_meets_what_the_other_prints() {
    let cases = [
        ("i BETWEEN 1 AND 2", "((i >= 1) AND (i <= 2))"),
        ("v IN ('a', 'b')", "((v)::text = ANY ((ARRAY['a'::varchar, 'b'::varchar])::text[]))"),
        ("s NOT LIKE 'a' ESCAPE '!'", "(s !~~ like_escape('a'::text, '!'::text))"),
        ("n != 0", "(n <> (0)::numeric)"),
        ("f == 0", "(NOT f)"),
        ("i IS 1", "(NOT (i IS DISTINCT FROM 1))"),
        ("ifnull(i, 0x10)", "COALESCE(i, 16)"),
        ("trim(s, 'x')", "TRIM(BOTH 'x'::text FROM s)"),
        ("CASE WHEN f THEN 1 END", "CASE WHEN f THEN 1 ELSE NULL::integer END"),
    ];
    for (on_sqlite, on_postgres) in cases {
        assert_eq!(canonical(Sqlite, on_sqlite), canonical(Postgres, on_postgres));
    }
}

#[test]
fn texts_with_different_meanings_stay_apart() {
    let cases = [
        (Postgres, "i / 2", "(i)::numeric / 2"),
        (Postgres, "i * 2", "i * (2)::bigint"),
        (Postgres, "s", "s::varchar(2)"),
        (Sqlite, "i", "CAST(i AS integer)"),
        (Sqlite, "i IS TRUE COLLATE nocase", "i IS 1 COLLATE nocase"),
        (Sqlite, "(i IS TRUE) + 1", "i IS TRUE + 1"),
        (Sqlite, "\"s\"", "\"no column\""),
    ];
    for (dialect, one, other) in cases {
        assert_ne!(canonical(dialect, one), canonical(dialect, other));
    }
}

#[test]
fn each_dialect_has_its_own_precedence() {
    assert_eq!(canonical(Sqlite, "s || i * 2"), "(s || i) * 2");
    assert_eq!(canonical(Postgres, "s || i * 2"), "s || (i * 2)");
}

#[test]
fn what_is_not_understood_is_kept_as_words() {
    assert_eq!(canonical(Postgres, "I  FROBS 'A'"), "unparsed(i frobs 'A')");
    assert_eq!(canonical(Postgres, "(p).x > 0"), "unparsed(( p ) . x > 0)");
}

#[test]
fn a_named_argument_keeps_its_name() {
    assert_eq!(canonical(Postgres, "make_interval(days => (i + 1))"), "make_interval(days => (i + 1))");
}

#[test]
fn a_word_that_could_be_read_two_ways_is_read_as_form_1_prints_it() {
    assert_eq!(canonical(Postgres, "(i NOTNULL)"), "i IS NOT NULL");
    assert_eq!(canonical(Sqlite, "sum(i) OVER (ORDER BY (n))"), "sum(i) OVER (order by n)");
    assert_eq!(canonical(Postgres, "*::t"), "CAST(* AS t)");
    assert_eq!(canonical(Postgres, "* IN (VALUES (*::t))"), "* IN (values (* :: t))");
    assert_eq!(canonical(Sqlite, "ALL ~(i)"), "all ~ i");
    assert_eq!(canonical(Sqlite, "ALL (SELECT 1 != 2)"), "all((select 1 <> 2))");
    assert_eq!(canonical(Postgres, "(SELECT i FROM t WHERE i != 1)"), "(select i from t where i <> 1)");
}

#[test]
fn a_default_is_what_its_column_stores() {
    let default =
        |sql, kind| on_table(Sqlite, |table| table.default_text(sql, &Type::named(Sqlite, kind)).unwrap());
    assert_eq!(default("'007'", "int").unwrap(), "7");
    assert_eq!(default("1.50", "text").unwrap(), "'1.5'");
    assert_eq!(default("1", "boolean").unwrap(), "true");
    assert_eq!(default("(NULL)", "int"), None);
}

#[test]
fn a_key_has_its_columns_collation_unless_it_names_one() {
    let collations = Collations::from([("s".into(), "nocase".into())]);
    let key = |sql| on_table(Postgres, |table| table.key_text(sql, &collations).unwrap());
    assert_eq!(key("(s) DESC NULLS FIRST"), "s COLLATE nocase DESC");
    assert_eq!(key("s COLLATE \"default\""), "s");
    assert_eq!(key("((i + 1) COLLATE c) int4_ops"), "(i + 1) COLLATE c int4_ops");
}

#[test]
fn a_query_is_respelled_only_where_it_has_expressions() {
    let sql = "SELECT (a != 1) AS x FROM public.t INNER JOIN u ON a FROBS b LIMIT (1)";
    let printed = on_table(Postgres, |table| table.clauses(sql).unwrap());
    assert_eq!(printed, "select a <> 1 x from t join u on a frobs b limit (1)");
}

#[test]
fn nothing_deep_or_long_overflows_a_small_stack() {
    let nestings = [
        ("(", ")"),
        ("NOT ", ""),
        ("i + ", ""),
        ("abs(", ")"),
        ("trim(FROM ", ")"),
        ("(SELECT ", ")"),
        ("i IN (", ")"),
        ("", "::int"),
        ("", " ISNULL"),
        ("CASE WHEN ", " THEN 1 END"),
    ];
    let work = move || {
        for (open, close) in nestings {
            for depth in [60, 999, 2400, 5000] {
                let sql = format!("{}i{}", open.repeat(depth), close.repeat(depth));
                // Only the lexer's limit on parentheses makes it an error.
                let is_refused = depth > 1000 && open.contains('(');
                assert_eq!(
                    on_table(Postgres, |table| table.expression_text(&sql)).is_err(),
                    is_refused,
                    "{open}"
                );
                assert!(
                    on_table(Postgres, |table| table.key_text(&sql, &Collations::new())).is_ok(),
                    "{open}"
                );
            }
        }
        let long = vec!["i = 1"; 20_000].join(" OR ");
        assert_eq!(canonical(Sqlite, &long), long);
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(work).unwrap().join().unwrap();
}
