//! `canary_suggest` and `canary init`.

use canary_tests::Db;

canary_tests::on_every_engine!(
    every_suggestion_passes_and_can_fail,
    each_column_of_a_wide_table_has_its_own_count,
    odd_names_and_empty_databases_are_handled
);

fn every_suggestion_passes_and_can_fail(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE categories (id INTEGER PRIMARY KEY, slug TEXT NOT NULL UNIQUE);
         CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL, api_token TEXT NOT NULL, plan TEXT CHECK (plan <> ''));
         CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, category_id INTEGER NOT NULL,
                              payer_user_id INTEGER REFERENCES users, status TEXT, total INTEGER NOT NULL);
         INSERT INTO categories VALUES (1, 'a');
         WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30)
         INSERT INTO users SELECT i, i || '@x', CASE i % 2 WHEN 0 THEN 'hush' ELSE 'hush_too' END, 'p' || i % 2 FROM n;
         INSERT INTO orders SELECT id, id, id % 2, NULL, CASE id % 3 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' END, id FROM users",
    );
    db.canary(&["init", "starter.toml"]).gave(0, "wrote starter.toml");
    db.canary(&["init", "starter.toml"]).gave(2, "exists");
    let pack = conn.text("SELECT canary_suggest()");
    assert_eq!(std::fs::read_to_string(db.beside("starter.toml")).unwrap(), pack);
    assert!(pack.contains("would fail now, with 15 violations"), "{pack}");
    assert!(pack.contains("# references = \"categories(id)\""), "{pack}");
    assert!(!pack.contains("hush"), "{pack}");
    conn.call("canary_install", &[&pack]);
    let with = |status: &str| {
        format!("SELECT id FROM canary_checks() WHERE status {status} AND id NOT LIKE '%.row_count'")
    };
    let all = "orders.status.one_of, orders.total.holds, orders.user_id.references, users.email.unique, users.not_null";
    assert_eq!(conn.text(&with("= 'pass'")), all);
    assert_eq!(conn.text("SELECT id FROM canary_checks() WHERE status <> 'pass'"), "");
    conn.exec("INSERT INTO orders VALUES (99, 98, 1, NULL, 'lost', -1); INSERT INTO users VALUES (99, '1@x', 't', NULL)");
    assert_eq!(conn.text(&with("= 'fail'")), all);
}

fn odd_names_and_empty_databases_are_handled(db: &Db) {
    db.canary(&["init"]).gave(3, "the catalog is empty");
    let mut conn = db.with("CREATE TABLE \"Order\" (\"Id\" INTEGER PRIMARY KEY)");
    db.canary(&["init"]).gave(3, "nothing to suggest");
    conn.exec(
        "CREATE TABLE \"a.\"\"b\"\" #'\" (\"OrderId\" INTEGER, \"select\" TEXT, \"x\n[[check]] status\" TEXT); INSERT INTO \"Order\" VALUES (1);
         INSERT INTO \"a.\"\"b\"\" #'\" VALUES (1, 'a', 'a'), (1, 'a', 'a'), (1, 'b', 'b'), (1, 'b', 'b')",
    );
    db.write(
        "starter.toml",
        db.canary(&["init"]).gave(0, db.pick("order(id)", r#""\"Order\"(\"Id\")""#)).out,
    );
    db.canary(&["check", "--pack", "starter.toml"]).gave(0, "3 pass");
}

fn each_column_of_a_wide_table_has_its_own_count(db: &Db) {
    let is_filled = |column: &usize| [0, 99, 100, 249].contains(column);
    let columns: Vec<_> = (0..250).map(|column| format!("c{column:03} integer")).collect();
    let values: Vec<_> = (0..250).map(|column| if is_filled(&column) { "1" } else { "NULL" }).collect();
    let rows = vec![format!("({})", values.join(", ")); 20].join(", ");
    let mut conn =
        db.with(&format!("CREATE TABLE wide ({}); INSERT INTO wide VALUES {rows}", columns.join(", ")));
    let pack = conn.rows("SELECT canary_suggest()").concat().concat();
    assert!(pack.contains(r#"not_null = ["c000", "c099", "c100", "c249"]"#), "{pack}");
}
