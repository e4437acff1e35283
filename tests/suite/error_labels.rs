//! The labels by which a client tells the Postgres extension's errors apart.

use canary_tests::{Db, Engine};

#[test]
fn the_postgres_extension_labels_its_errors_in_a_field_of_their_own() {
    let db = Db::new(Engine::Postgres);
    let mut client = db.cluster().config(&db.name, "app").connect(postgres::NoTls).unwrap();
    let error = client.batch_execute("SELECT canary_check('no-such-check')").unwrap_err();
    let error = error.as_db_error().unwrap();
    assert_eq!(error.code().code(), "42704");
    assert_eq!(error.routine(), Some("canary"));
    assert!(error.datatype().unwrap().starts_with("not_found"), "{error:?}");
    assert_eq!(
        [error.detail(), error.schema(), error.table(), error.column(), error.constraint()],
        [None; 5]
    );
}

/// The command chooses its exit code, its advice and its retries by these labels.
#[test]
fn each_error_that_a_client_acts_on_has_its_narrow_kind_and_its_subject() {
    const DEFINE: &str = r#"SELECT canary_define('T', 'SELECT 1 AS a FROM stock',
        '{"facts": {"stock": {"columns": {"n": "integer"}}}, "needs": ["stock"]}');"#;
    let db = Db::new(Engine::Postgres);
    let mut client = db.cluster().config(&db.name, "app").connect(postgres::NoTls).unwrap();
    let mut label = |sql: &str| {
        let error = client.batch_execute(sql).unwrap_err();
        error.as_db_error().unwrap().datatype().unwrap().to_owned()
    };
    for call in ["canary_checks", "canary_run"] {
        assert_eq!(label(&format!("SELECT {call}()")), format!("no_checks database:{}", db.name));
        let mut given = |facts: &str| label(&format!(r#"{DEFINE} SELECT {call}('{{"facts": {facts}}}')"#));
        assert_eq!(given(r#"{"stok": []}"#), "undeclared_fact fact:stok");
        assert_eq!(given(r#"{"stock": [{"n": "many"}]}"#), "bad_fact fact:stock");
    }
    assert_eq!(label("SELECT canary_install('flet')"), "no_bundled_pack pack:flet");
    assert_eq!(label(&format!("{DEFINE} SELECT canary_assert('T')")), "check_not_passed check:T");
    let migrate =
        r#"SELECT migrate_if_needed('CREATE TABLE t (a int)', '{"apply": true, "require": ["T"]}')"#;
    assert_eq!(label(&format!("{DEFINE} {migrate}")), "check_not_passed check:T");
}
