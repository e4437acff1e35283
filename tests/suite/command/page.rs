//! `canary report`, also as Chromium shows it.

use std::process::Command;

use canary_tests::{Db, Engine, Json, Webhook, assert_fields, json, literal, output};

canary_tests::on_every_engine!(the_page_leads_with_what_is_wrong_and_can_keep_rows_out);

/// A database in which `text` is in every field that a page shows.
fn filled(db: &Db, text: &str) {
    let value = literal(text);
    let mut conn =
        db.with(&format!("CREATE TABLE t (k TEXT); INSERT INTO t VALUES ('known row ' || {value})"));
    let failing = json!({
        "id": format!("bad {text}"),
        "name": format!("name {text}"),
        "runbook": format!("runbook {text} {}", "w".repeat(300)),
        "query": format!("SELECT k, k AS \"{}\", k AS canary_reason FROM t", text.replace('"', "\"\"")),
    });
    let passing = json!({ "id": "a pass", "query": "SELECT 1 WHERE 1 = 0" });
    conn.call("canary_install", &[&json!({ "name": "p", "check": [passing, failing] }).to_string()]);
    conn.call("canary_accept", &[&format!("bad {text}"), &format!("why {text}")]);
    conn.exec(&format!(
        "SELECT canary_run(); INSERT INTO t VALUES ('new row ' || {value}); SELECT canary_run()"
    ));
    conn.call("canary_mute", &[&format!("bad {text}"), "1h", &format!("muted {text}")]);
}

fn the_page_leads_with_what_is_wrong_and_can_keep_rows_out(db: &Db) {
    filled(db, "x");
    let page = db.canary(&["report"]).gave(4, "1 check failing").out;
    let order = [
        "Wrong now",
        "name x",
        "since 20",
        "runbook x",
        "Every check",
        "muted x",
        "<svg",
        "new row",
        "known row",
        "fired",
        "major · a pass",
    ];
    let places = order.map(|text| page.find(text).unwrap_or_else(|| panic!("{text} is not in {page}")));
    assert!(places.is_sorted(), "{places:?}");

    let page = db.canary(&["report", "--sample=0"]).gave(4, "1 accepted").out;
    assert!(!page.contains("row x"), "{page}");
}

/// It is run beside the page, which can run no script of its own.
const INSPECTOR: &str = r#"<iframe src="page.html" width="360" height="700" onload="
    const page = this.contentDocument;
    document.body.textContent = JSON.stringify({
        planted: page.querySelectorAll('img, script, iframe, [onerror]').length,
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        texts: page.body.textContent.split('onerror=').length - 1,
        reordered: page.body.textContent.includes('\u202e'),
    })"></iframe>"#;

#[test]
fn hostile_text_stays_text_on_a_phone_and_asks_for_nothing() {
    let db = Db::new(Engine::Sqlite);
    let listener = Webhook::answering(&[]);
    filled(
        &db,
        &format!(
            "'\"></title></svg></style><img src={} onerror=x><script>x</script>{{{{7*7}}}}\u{202e}",
            listener.url
        ),
    );
    db.write("<img src=x>.db", "This is no database, though it is long enough to have a header.".repeat(9));
    db.write("page.html", db.canary(&["report", "--each-db=*.db"]).gave(4, "").out);
    db.write("inspector.html", INSPECTOR);

    let mut chromium = Command::new("chromium");
    // Its sandbox needs privileges that a container lacks, and no name is resolved.
    chromium.args(["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]);
    chromium.args([
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]);
    let shown = output(chromium.arg(db.beside("inspector.html")).env("HOME", db.beside("")));
    let found: Json = shown[shown.find('{').unwrap()..=shown.rfind('}').unwrap()].parse().unwrap();
    assert_fields!(found, { "planted": 0, "overflow": 0, "reordered": false });
    assert!(found["texts"].as_u64().unwrap() >= 12, "{found}");
    assert_eq!(listener.connections(), 0);
}
