//! `canary_suggest` and `canary init`.

use canary_tests::{Conn, Db};

canary_tests::on_every_engine!(
    every_suggestion_passes_and_can_fail,
    each_column_of_a_wide_table_has_its_own_count,
    odd_names_and_empty_databases_are_handled,
    what_a_careful_engineer_would_check_is_proposed,
    what_the_data_nearly_obeys_is_commented_out_with_its_exceptions,
    what_the_data_or_the_schema_refutes_is_left_out,
    hostile_names_and_values_stay_text,
    a_row_beyond_the_sample_is_an_exception_too,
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
    let pack = suggested(&mut conn);
    assert!(pack.contains(r#"not_null = ["c000", "c099", "c100", "c249"]"#), "{pack}");
}

/// `rows` selects from `n`, whose `i` counts from 1 to `count`.
fn fill(table: &str, count: usize, rows: &str) -> String {
    format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) INSERT INTO {table} SELECT {rows} FROM n;"
    )
}

/// A forum and a shop that obey all their unwritten rules, in the styles of Rails and of Prisma.
fn application(db: &Db) -> Conn {
    db.with(&[
        r#"CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT NOT NULL UNIQUE);
           CREATE TABLE posts (id INTEGER PRIMARY KEY, author_id INTEGER NOT NULL, status TEXT NOT NULL, replies_count INTEGER,
                               created_at TIMESTAMP NOT NULL, closed_on DATE);
           CREATE TABLE replies (id INTEGER PRIMARY KEY, post_id INTEGER NOT NULL REFERENCES posts, deleted_at TIMESTAMP);
           CREATE TABLE "Order" (id INTEGER PRIMARY KEY, "grandTotal" DOUBLE PRECISION NOT NULL);
           CREATE TABLE "OrderLine" (id INTEGER PRIMARY KEY, "orderId" INTEGER NOT NULL, qty INTEGER NOT NULL, "unitPrice" DOUBLE PRECISION NOT NULL);"#,
        &fill("users", 40, "i, 'user' || i"),
        &fill("posts", 40, "i, i, CASE i % 2 WHEN 0 THEN 'draft' ELSE 'published' END, NULL, '2026-01-02 12:00:00', '2026-01-02'"),
        &fill("replies", 100, "i, i % 39 + 1, NULL"),
        &fill(r#""Order""#, 20, "i, 0.3 * i + 0.001"),
        &fill(r#""OrderLine""#, 60, "i, i % 20 + 1, i % 20 + 1, 0.1"),
        "UPDATE replies SET deleted_at = '2026-01-03' WHERE id > 90;
         UPDATE posts SET replies_count = (SELECT count(*) FROM replies WHERE post_id = posts.id AND deleted_at IS NULL) WHERE id < 40",
    ].concat())
}

/// One fault for each of [`CAREFUL`].
const FAULTS: &str = r#"
    INSERT INTO users VALUES (41, 'USER7');
    UPDATE posts SET author_id = 77 WHERE id = 1;
    UPDATE posts SET status = 'Draft' WHERE id = 2;
    UPDATE posts SET replies_count = NULL WHERE id = 3;
    UPDATE posts SET closed_on = '2026-01-01' WHERE id = 4;
    UPDATE "Order" SET "grandTotal" = 1.51 WHERE id = 5;
    UPDATE "OrderLine" SET "orderId" = 88, qty = 0 WHERE id = 4"#;

const CAREFUL: [&str; 7] = [
    "order.grandtotal.total",
    "orderline.orderid.references",
    "posts.author_id.references",
    "posts.closed_on.in_order",
    "posts.replies_count.count",
    "posts.status.one_of",
    "users.username.unique_ignoring_case",
];

fn suggested(conn: &mut Conn) -> String {
    conn.rows("SELECT canary_suggest()").concat().concat()
}

/// The installed checks with such a status, but for the plainest kinds.
fn telling(conn: &mut Conn, status: &str) -> Vec<String> {
    let ids = conn.rows(&format!("SELECT lower(id) FROM canary_checks() WHERE status {status}")).concat();
    ids.into_iter()
        .filter(|id| ![".row_count", ".not_null", ".holds"].iter().any(|kind| id.ends_with(kind)))
        .collect()
}

/// The pack with its commented checks taken in.
fn uncommented(pack: &str) -> String {
    let blocks = pack.split("\n\n").map(|block| match block.split_once("# [[check]]\n") {
        Some((_, check)) => format!("[[check]]{}", format!("\n{check}").replace("\n# ", "\n")),
        None => block.into(),
    });
    blocks.collect::<Vec<_>>().join("\n\n")
}

fn what_a_careful_engineer_would_check_is_proposed(db: &Db) {
    let mut conn = application(db);
    let pack = suggested(&mut conn);
    let evidence = "# replies_count looks like the number of its rows in replies, without the deleted ones.\n\
                    # It holds for 39 rows in which it isn't 0.\n";
    assert!(pack.contains(evidence), "{pack}");
    conn.call("canary_install", &[&pack]);
    assert_eq!(telling(&mut conn, "= 'pass'"), CAREFUL, "{pack}");
    conn.exec(FAULTS);
    assert_eq!(telling(&mut conn, "= 'fail'"), CAREFUL, "{pack}");
}

fn what_the_data_nearly_obeys_is_commented_out_with_its_exceptions(db: &Db) {
    let mut conn = application(db);
    conn.exec(FAULTS);
    let pack = suggested(&mut conn);
    for exception in [
        "id 1, author_id 77",
        r#"id 2, status "Draft""#,
        "id 3, replies_count null, actual 3",
        "id 4, created_at \"2026-01-02",
        "id 7\n#   Exception: id 41\n",
    ] {
        assert!(pack.contains(&format!("#   Exception: {exception}")), "{exception}: {pack}");
    }
    assert!(!pack.contains("USER7"), "{pack}");
    conn.call("canary_install", &[&pack]);
    assert_eq!(conn.text("SELECT id FROM canary_checks() WHERE status <> 'pass'"), "");
    conn.call("canary_install", &[&uncommented(&pack)]);
    assert_eq!(telling(&mut conn, "= 'fail'"), CAREFUL, "{pack}");
}

fn what_the_data_or_the_schema_refutes_is_left_out(db: &Db) {
    let mut conn = db.with(&[
        "CREATE TABLE shops (id INTEGER PRIMARY KEY, email TEXT, view_count INTEGER, total INTEGER, starts_at DATE, ends_at DATE);
         CREATE UNIQUE INDEX one_address ON shops (lower(email));
         CREATE TABLE notes (id INTEGER PRIMARY KEY, shop_id INTEGER REFERENCES shops, amount INTEGER, stripe_shop_id INTEGER,
                             note_id INTEGER, note_type TEXT);
         CREATE TABLE empty (id INTEGER PRIMARY KEY, notes_count INTEGER, created_at DATE, updated_at DATE);",
        &fill("shops", 30, "i, i || '@x', i, i, '2026-01-02', '2026-01-01'"),
        &fill("notes", 30, "i, i, 7, 100 + i, i, 'Type' || i"),
    ].concat());
    let pack = suggested(&mut conn);
    conn.call("canary_install", &[&uncommented(&pack)]);
    assert_eq!(telling(&mut conn, "IS NOT NULL"), [""; 0], "{pack}");
}

fn hostile_names_and_values_stay_text(db: &Db) {
    let mut conn = db.with(&[
        "CREATE TABLE \"a'''\\\" (\"select\" INTEGER PRIMARY KEY, \"\"\"\"\"\"\" count\" INTEGER, start_at TEXT, end_at TEXT);
         CREATE TABLE \"from\" (\"'''\n[[check]]\" INTEGER REFERENCES \"a'''\\\");",
        &fill("\"a'''\\\"", 20, "i, 1 + i % 2, '2026-01-01', CASE i WHEN 1 THEN '\n[[check]]\nid = \"x\"' ELSE '2026-01-02' END"),
        &fill("\"from\"", 20, "i"),
        &fill("\"from\"", 10, "2 * i - 1"),
    ].concat());
    let pack = suggested(&mut conn);
    assert!(pack.contains(r#"end_at "\n[[check]]\nid = \"x\"""#), "{pack}");
    conn.call("canary_install", &[&pack]);
    assert_eq!(telling(&mut conn, "= 'pass'").len(), 1, "{pack}");
    conn.exec("DELETE FROM \"from\"");
    assert!(telling(&mut conn, "= 'fail'")[0].ends_with(" count.count"), "{pack}");
}

fn a_row_beyond_the_sample_is_an_exception_too(db: &Db) {
    let mut conn = db.with(&[
        "CREATE TABLE spans (id INTEGER PRIMARY KEY, start_time INTEGER NOT NULL, end_time INTEGER NOT NULL);",
        &fill("spans", 100_001, "i, i, 100000"),
    ].concat());
    let pack = suggested(&mut conn);
    assert!(pack.contains("with 1 violation among at least 100000 rows with both"), "{pack}");
    assert!(pack.contains("Exception: id 100001"), "{pack}");
}
