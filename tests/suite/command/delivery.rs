//! Alerts reach a webhook at least once, and users' text stays text in them.

use std::process::Command;
use std::time::Duration;

use canary_tests::{
    ABSENT, Db, Engine, Ran, Running, Webhook, assert_fields, eventually, json, output, pick,
};

use crate::cycles::watch_bad;

canary_tests::on_every_engine!(
    an_alert_has_what_the_paged_person_needs_and_no_markup,
    an_alert_in_flight_at_sigterm_is_sent_by_the_next_watcher,
    a_retry_after_outlasts_the_process,
    two_watchers_send_each_alert_once
);

fn a_retry_after_outlasts_the_process(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec("INSERT INTO bad VALUES (1, NULL)");
    let hook = Webhook::answering(&["429 Slow down\r\nRetry-After: 3", "302 Found\r\nLocation: /hush"]);
    let run = |more: &[&str]| db.canary(&[&["run", "--webhook", &hook.url], more].concat());
    assert!(!run(&["--retry-for=1ms"]).gave(4, "429").err.contains("hush"));
    conn.exec("DELETE FROM bad");
    // Without the first run's state file, only the database knows of the wait.
    run(&["--state", "elsewhere.json"]).gave(0, "302");
    assert_eq!(hook.taken(), ["fired T", "resolved T"]);
    let posts = hook.posts();
    assert!(posts[1].at - posts[0].at >= Duration::from_secs(3));
    assert!(posts[2].at - posts[1].at >= Duration::from_secs(2));
    assert_eq!(posts[0].body["event_id"], posts[2].body["event_id"]);
    assert_eq!(conn.text("SELECT attempts FROM canary_alerts WHERE delivered_at IS NOT NULL"), "3, 1");
}

#[test]
fn a_retry_after_can_be_a_date_and_is_believed_for_an_hour() {
    let db = Db::new(Engine::Sqlite);
    db.with("SELECT canary_define('T', 'SELECT 1')");
    let hook = Webhook::answering(&["503 Away\r\nRetry-After: Fri, 01 Jan 2100 00:00:00 GMT"]);
    db.canary(&["run", "--webhook", &hook.url]).gave(4, "due again in 1h");
    db.canary(&["run", "--webhook", &hook.url]).gave(4, "1 fail");
    assert_eq!(hook.posts().len(), 1);
}

fn two_watchers_send_each_alert_once(db: &Db) {
    let mut conn = db.connect();
    for id in 0..30 {
        conn.call("canary_define", &[&format!("C{id}"), "SELECT 1"]);
    }
    let hook = Webhook::answering(&[]);
    let mut watchers = ["a", "b"].map(|name| {
        let mut command = db.command(&["watch", "--every", "20ms", "--state", name]);
        Running::start(command.env("CANARY_WEBHOOK", &hook.url), db.beside(&format!("{name}.log")))
    });
    hook.await_taken(30);
    for watcher in &mut watchers {
        watcher.says("30 fail", 2);
        assert_eq!(watcher.terminate(), Some(0));
    }
    let mut taken = hook.taken();
    taken.sort();
    taken.dedup();
    assert_eq!(taken.len(), 30);
    assert_eq!(hook.posts().len(), 30);
}

fn an_alert_has_what_the_paged_person_needs_and_no_markup(db: &Db) {
    const NASTY: &str = "<!channel> <@U1> @here *b* <https://x|y> &";
    let mut conn = db.with(&format!(
        "CREATE TABLE t AS SELECT column1, '{NASTY}' AS v FROM (VALUES (1), (2), (3), (4), (5), (6), (7)) AS n"
    ));
    let fact = json!({ "columns": { "a": "text" } });
    let fields = json!({
        "name": NASTY.repeat(9), "runbook": NASTY.repeat(200), "severity": "critical",
        "facts": { "good": fact, "bad": fact, "idle": fact }, "additive": ["good", "bad", "idle"],
    });
    let hook = Webhook::answering(&[]);
    for (id, format) in [("A", "json"), ("B", "slack")] {
        conn.call("canary_define", &[id, "SELECT * FROM t", &fields.to_string()]);
        db.canary(&[
            "run",
            "--fact=good=true",
            "--fact=bad=false",
            "--webhook-format",
            format,
            "--webhook",
            &hook.url,
        ]);
    }
    let [plain, slack] = &hook.posts().into_iter().map(|post| post.body).collect::<Vec<_>>()[..] else {
        panic!()
    };
    assert_fields!(plain, {
        "severity": "critical",
        "violations": 7,
        "sample.4.key": [5],
        "sample.5": ABSENT,
    });
    assert_eq!((&plain["name"], &plain["runbook"]), (&fields["name"], &fields["runbook"]));
    assert_eq!(
        plain["sources"],
        json!({ "database": "up", "good": "up", "bad": "unavailable", "idle": "not_read" })
    );

    let text = slack.to_string();
    assert!(!text.contains(['<', '>']), "{text}");
    assert!(!text.contains("@here"), "{text}");
    assert!(!text.contains(r#""type":"mrkdwn""#), "{text}");
    assert!(text.contains("&lt;!channel&gt;"), "{text}");
    assert!(text.contains("bad unavailable, good up, idle not read"), "{text}");
    assert_eq!((text.matches('•').count(), &slack["mrkdwn"]), (5, &json!(false)));
    assert!(pick(slack, "blocks.0.text.text").chars().count() <= 150);
}

fn an_alert_in_flight_at_sigterm_is_sent_by_the_next_watcher(db: &Db) {
    watch_bad(db, "{}").exec("INSERT INTO bad VALUES (1, NULL)");
    let hook = Webhook::answering(&["hang"]);
    let mut command = db.command(&["watch", "--webhook-timeout", "1h", "--webhook", &hook.url]);
    let mut watch = Running::start(&mut command, db.beside("log"));
    eventually("it is in flight", || hook.posts().len() == 1);
    assert_eq!(watch.terminate(), Some(0));
    db.canary(&["run", "--webhook", &hook.url]).gave(4, "1 fail");
    assert_eq!(hook.taken(), ["fired T"]);
}

#[test]
fn an_https_webhook_is_used_only_with_a_trusted_certificate() {
    const SERVER: &str = "import http.server as h, ssl
class Hook(h.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers['content-length'])); self.send_response(204); self.end_headers()
server, tls = h.HTTPServer(('127.0.0.1', 0), Hook), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('crt', 'key'); server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f'https://127.0.0.1:{server.server_port}/hush', flush=True); server.serve_forever()";
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("SELECT canary_define('T', 'SELECT 1')");
    let request =
        "req -new -x509 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt";
    output(Command::new("openssl").args(request.split(' ')).current_dir(db.beside("")));
    let server = Running::start(
        Command::new("/usr/bin/python3").args(["-c", SERVER]).current_dir(db.beside("")),
        db.beside("log"),
    );
    eventually("it listens", || server.log().contains("hush\n"));
    let url = server.log().trim().to_owned();
    assert!(
        !db.canary(&["run", "--retry-for=1ms", "--webhook", &url])
            .gave(4, "certificate")
            .err
            .contains("hush")
    );
    Ran::of(db.command(&["run", "--webhook", &url]).env("SSL_CERT_FILE", "crt")).gave(4, "1 fail");
    assert_eq!(conn.text("SELECT attempts FROM canary_alerts WHERE delivered_at IS NOT NULL"), "2");
}
