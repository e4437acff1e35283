//! Values in and out. On Postgres the driver has set every setting that could bend one.

use canary_core::{Database, Dialect, Value};

use crate::fixture::{EVERY_ORIGIN, USER, WRITE, run, value};

#[track_caller]
fn assert_gives(db: &dyn Database, expression: &str, expected: impl Into<Value>) {
    assert_eq!(value(db, &format!("SELECT {expression}")), expected.into(), "{expression}");
}

pub fn numbers_are_exact(db: &dyn Database) {
    assert_gives(db, "9223372036854775807", i64::MAX);
    assert_gives(db, "-9223372036854775807 - 1", i64::MIN);
    assert_gives(db, "CAST(-7 AS smallint)", -7_i64);
    assert_gives(db, "CAST(1 AS double precision) / 10 + CAST(2 AS double precision) / 10", 0.1 + 0.2);
    assert_gives(db, "CAST(3 AS double precision)", 3.0);
    assert_gives(db, "CAST(NULL AS integer)", Value::Null);
}

pub fn text_and_bytes_are_exact(db: &dyn Database) {
    assert_gives(db, r"'it''s a \n é 🐤 '", r"it's a \n é 🐤 ");
    assert_gives(db, "''", "");
    let is_sqlite = db.dialect() == Dialect::Sqlite;
    let bytes = if is_sqlite { "x'00ff5c'" } else { "decode('00ff5c', 'hex')" };
    assert_gives(db, bytes, Value::Blob(vec![0, 255, b'\\']));
}

/// What comes back differs only where the engine has no such type.
pub fn every_kind_of_value_can_be_bound(db: &dyn Database) {
    let is_sqlite = db.dialect() == Dialect::Sqlite;
    let long_decimal = "12345678901234567890.1234567890";
    let unchanged = [
        Value::Null,
        Value::Int(7),
        Value::Int(i64::MIN),
        Value::Real(0.1 + 0.2),
        Value::Real(f64::MAX),
        Value::Real(f64::NEG_INFINITY),
        Value::Text(r"it's a \ é $1".into()),
        Value::Text(String::new()),
        Value::Blob(vec![0, 255]),
        Value::Blob(Vec::new()),
    ];
    for origin in EVERY_ORIGIN {
        let echo = |bound: Value| db.query_one_by::<Value>(origin, "SELECT $1", &[bound]).unwrap();
        for bound in &unchanged {
            assert_eq!(echo(bound.clone()), *bound);
        }
        assert_eq!(echo(Value::Bool(true)), if is_sqlite { Value::Int(1) } else { Value::Bool(true) });
        assert_eq!(echo(Value::Json("[1.0, 2]".into())), "[1.0, 2]".into());
        let decimal = Value::Decimal(long_decimal.into());
        assert_eq!(echo(decimal.clone()), if is_sqlite { long_decimal.into() } else { decimal });
    }
}

pub fn a_parameter_may_be_unused_or_used_twice(db: &dyn Database) {
    let params = ["unused".into(), Value::Int(10), Value::Int(3), Value::Null];
    for origin in EVERY_ORIGIN {
        let result: i64 = db.query_one_by(origin, "SELECT $3 - $2 + $3", &params).unwrap();
        assert_eq!(result, -4);
    }
}

pub fn decimals_and_reals_keep_their_digits(db: &dyn Database) {
    let decimal = |digits: &str| Value::Decimal(digits.into());
    assert_gives(db, "123456789012345678901234567890.10", decimal("123456789012345678901234567890.10"));
    assert_gives(db, "-1e-20", decimal("-0.00000000000000000001"));
    assert_gives(db, "'NaN'::numeric", decimal("NaN"));
    assert_gives(db, "0.1234567::real", 0.1234567);
    assert_gives(db, "'-Infinity'::float8", f64::NEG_INFINITY);
    assert_gives(db, "4294967295::oid", 4_294_967_295_i64);
}

pub fn times_are_iso_in_utc(db: &dyn Database) {
    assert_gives(db, "timestamptz '2026-01-02 03:04:05.678+02'", "2026-01-02T01:04:05.678Z");
    assert_gives(db, "timestamp '1969-12-31 23:59:59.999999'", "1969-12-31T23:59:59.999999Z");
    assert_gives(db, "date '2026-01-02'", "2026-01-02");
    assert_gives(db, "timestamptz 'infinity'", "infinity");
    assert_gives(db, "date '-infinity'", "-infinity");
}

pub fn any_other_type_is_its_text(db: &dyn Database) {
    db.within(WRITE, || {
        run(db, "CREATE TYPE mood AS ENUM ('calm')")?;
        run(db, "CREATE DOMAIN price AS numeric")
    })
    .unwrap();
    assert_gives(db, "'calm'::mood", "calm");
    assert_gives(db, "1.50::price", Value::Decimal("1.50".into()));
    assert_gives(db, "true", true);
    assert_gives(db, "'a'::char(3)", "a");
    assert_gives(db, r#"'{"b":1.0, "a":2}'::jsonb"#, Value::Json(r#"{"a": 2, "b": 1.0}"#.into()));
    assert_gives(db, "'[1,  2]'::json", Value::Json("[1,  2]".into()));
    assert_gives(db, "ARRAY[1, NULL]", "{1,NULL}");
    assert_gives(db, "ROW(1, 'a b')", r#"(1,"a b")"#);
    assert_gives(db, "interval '90 minutes'", "01:30:00");
    assert_gives(db, "'item'::regclass", "item");
    assert_gives(db, "'00000000-0000-0000-0000-00000000000A'::uuid", "00000000-0000-0000-0000-00000000000a");
}

pub fn a_users_string_takes_the_type_of_its_place(db: &dyn Database) {
    let holds = |sql: &str, bound: Value| db.query_one_by::<bool>(USER, sql, &[bound]).expect(sql);
    assert!(holds("SELECT date '2026-01-02' = $1", "2026-01-02".into()));
    assert!(holds("SELECT 1 = $1 AND 'x' || $1 = 'x1'", "1".into()));
    assert!(holds("SELECT $1 IS NULL OR 1 = $1", Value::Null));
    assert!(holds("SELECT concat($1, $1) = 'aa'", "a".into()));
    assert!(holds("SELECT repeat('a', $1) = 'aa'", Value::Int(2)));
}
