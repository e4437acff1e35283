//! In a Postgres database that isn't UTF-8, only the value that can't be represented suffers.

use canary_tests::{Cluster, Db, assert_fields, json};

use crate::cycles::run_with;

/// Each encoding, and how a result shows `é€🐦` there.
const SHOWN: [(&str, &str); 4] = [
    ("LATIN1", r"é\u20ac\ud83d\udc26"),
    ("WIN1252", r"é€\ud83d\udc26"),
    ("EUC_JP", r"é\u20ac\ud83d\udc26"),
    ("SQL_ASCII", "é€🐦"),
];
/// The same characters, inside a JSON string.
const ESCAPED: &str = r"\u00e9\u20ac\ud83d\udc26";

fn database(encoding: &str, purpose: &str) -> Db {
    let cluster = Cluster::shared();
    let name = format!("{purpose}_{}", encoding.to_lowercase());
    Db::existing(&cluster, "postgres")
        .connect_as("postgres")
        .exec(&format!("CREATE DATABASE {name} OWNER app ENCODING {encoding} TEMPLATE template0"));
    let db = Db::existing(&cluster, &name);
    db.connect_as("postgres").exec("CREATE EXTENSION canary");
    db
}

#[test]
fn evidence_is_shown_with_escapes_in_every_result_and_alerts_once() {
    for (encoding, shown) in SHOWN {
        let mut conn = database(encoding, "evidence").connect();
        conn.call(
            "canary_define",
            &["A", &format!(r#"SELECT '"{ESCAPED}"'::json AS j, repeat('x', 99999) AS long"#)],
        );
        conn.call("canary_define", &["B", "SELECT 1 WHERE false"]);
        conn.call("canary_define", &["C", r#"SELECT * FROM "café""#]);
        assert_fields!(run_with(&mut conn, 0, json!({})), {
            "recorded": true,
            "checks.0.sample.0.evidence.j": shown,
            "checks.1.status": "pass",
            "checks.2.reason": "missing_table",
            "alerts.0.check_id": "A",
        });
        assert_eq!(run_with(&mut conn, 10, json!({}))["alerts"], json!([]));
        for sql in [
            "SELECT evidence ->> 'j' FROM canary_findings('A')",
            "SELECT verdict #>> '{sample,0,evidence,j}' FROM canary_checks WHERE id = 'A'",
            "SELECT verdict #>> '{sample,0,evidence,j}' FROM canary_history WHERE id = 'A'",
            "SELECT payload #>> '{sample,0,evidence,j}' FROM canary_alerts",
            "SELECT canary_claim_alerts() #>> '{alerts,0,payload,sample,0,evidence,j}'",
        ] {
            assert_eq!(conn.text(sql), shown, "{encoding}: {sql}");
        }
    }
}

const PACK: &str = r#"
    name = "p"
    description = "\u20ac"
    facts.names.columns = { name = "text" }
    [[check]]
    id = "A"
    runbook = "Pay in \u20ac."
    needs = ["names"]
    query = "SELECT name FROM names WHERE length(name) <> 1"
    [[check]]
    id = "B"
    query = "SELECT 1 WHERE false""#;

#[test]
fn a_fact_that_cannot_be_represented_spoils_only_the_checks_that_read_it() {
    let db = database("LATIN1", "facts");
    let mut conn = db.connect();
    assert_eq!(conn.call("canary_install", &[PACK])["status"], "installed");
    assert_eq!(conn.call("canary_install", &[PACK])["status"], "unchanged");
    assert_eq!(conn.text("SELECT runbook FROM canary_invariants WHERE id = 'A'"), r"Pay in \u20ac.");

    conn.call("canary_report", &["names", r#"[{"name": "\u00e9"}]"#]);
    assert_eq!(conn.outcome("A"), "pass null");
    conn.call("canary_report", &["names", r#"[{"name": "\u20ac"}]"#]);
    assert_fields!(conn.call("canary_run", &[]), { "recorded": true, "checks.0.status": "error", "checks.1.status": "pass" });
    conn.call("canary_report", &["names", r#"{"error": "no \u20ac"}"#]);
    assert_fields!(conn.call("canary_run", &[]), { "recorded": true, "checks.0.reason": "fact_unavailable" });

    db.write("names.json", r#"[{"name": "€"}]"#);
    let cycle = db.canary(&["run", "--fact=names=@names.json", "--format=json"]).json();
    assert_fields!(cycle, { "recorded": true, "checks.0.status": "error", "checks.1.status": "pass" });
}

#[test]
fn errors_and_warnings_are_in_the_databases_encoding() {
    let mut conn = database("LATIN1", "messages").connect();
    assert!(conn.fails("SELECT canary_check('é')").message.contains("\"é\""));
    conn.exec("SELECT canary_define('é', 'SELECT 1'); SELECT canary_run()");
    assert!(conn.notices().concat().contains("canary check é: fail"));

    let pack = r#"{"name": "p", "check": [{"id": "\u03a9", "query": "SELECT 1"}]}"#;
    let refusal = conn.try_call("canary_install", &[pack]).unwrap_err();
    assert!(
        refusal.message.contains(r#""\u03a9" has a character that the database's encoding lacks"#),
        "{refusal}"
    );
}

#[test]
fn text_survives_a_database_that_is_not_utf8() {
    let mut conn = database("LATIN1", "text").with("SELECT canary_define('É', 'SELECT ''ü'' AS é')");
    assert_fields!(conn.check("é"), { "id": "É", "sample.0.evidence.é": "ü" });
}
