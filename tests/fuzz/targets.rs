//! What the fuzzer and the seeded tests share: SQL that feeds one input to each of our readers.

/// A name, which is also that of its folder of seeds, and statements in which `$1` is the input.
pub const TARGETS: [(&str, &[&str]); 8] = [
    (
        "pack",
        &[
            "SELECT canary_install($1)",
            "SELECT * FROM canary_invariants",
            "SELECT * FROM canary_checks('{\"timeout_ms\": 200}')",
        ],
    ),
    (
        "fact",
        &[
            "SELECT canary_report('slots', $1)",
            "SELECT canary_check('H-01', '{\"facts\": {\"containers\": ' || $1 || '}}')",
        ],
    ),
    ("declaration", &["SELECT canary_attest_report($1)"]),
    (
        "time",
        &["SELECT canary_epoch($1), canary_iso($1), canary_age($1)", "SELECT canary_mute('B-01', $1, 'why')"],
    ),
    (
        "json",
        &[
            "SELECT canary_json_valid($1), canary_json_remove($1, '$.a[*].b')",
            "SELECT canary_json_remove('{\"a\": [1]}', $1)",
        ],
    ),
    (
        "query",
        &[
            r#"SELECT canary_define('Q', $1, '{"example": [{"name": "e", "expect": "fail", "rows": {"entry": [{"line": 1}]}}]}')"#,
            r#"SELECT canary_check('Q', '{"timeout_ms": 200}')"#,
            r#"SELECT * FROM canary_prove('Q', '{"timeout_ms": 200}')"#,
        ],
    ),
    ("script", &["SELECT * FROM canary_migration_plan($1)"]),
    (
        "expression",
        &[
            "SELECT migrate_if_needed('CREATE TABLE fuzzed (a INTEGER, b TEXT, CHECK (' || $1 || '))', '{\"apply\": true}')",
            "SELECT canary_attest_report(canary_catalog_export())",
        ],
    ),
];

pub const SCHEMA: &str = include_str!("../fixtures/schema.sql");

/// What no input may bring about: a panic, or a schema that differs from its own export.
pub fn is_a_fault(target: &str, said: &str) -> bool {
    said.contains("internal error in canary") || (target == "expression" && said.contains(r#""different""#))
}
