//! Replays the steps in `tests/fixtures/format-1/replay`, and compares all that they print and
//! store with a transcript of the first release. A line of a `.steps` file is one of these:
//!
//! | Line | What the transcript gets |
//! |---|---|
//! | SQL | Its rows, or its error |
//! | `shape: SQL` | The same, with only the type of each value |
//! | `stored: TABLE` | The rows of one of canary's own tables |
//! | `$ ARGUMENTS` | The command's exit code and output, and what it sent to the webhook |
//! | `file: NAME` | A file that the command wrote |
//!
//! After `sqlite: `, a line is for that engine alone. `{pack}` stands for the text of `pack.toml`.

use std::fs;

use canary_tests::{Conn, Db, Json, Webhook, json, literal, output};

use super::fixture;
use crate::cycles::{HOUR, START};

canary_tests::on_every_engine!(
    the_same_steps_print_and_store_what_they_did_in_the_first_release;
    not_plain:
    all_that_the_first_release_stored_opens_whole_and_installs_as_unchanged,
);

const PACK: &str = include_str!("../../fixtures/format-1/replay/pack.toml");
/// As the first release bundled it. The pack has grown since.
const HEALTH: &str = include_str!("../../fixtures/format-1/replay/health.toml");
const FIRST_STEPS: &str = include_str!("../../fixtures/format-1/replay/first.steps");
const SECOND_STEPS: &str = include_str!("../../fixtures/format-1/replay/second.steps");

/// What the fixtures call a database, whose real name differs from run to run.
const FILE_NAME: &str = "/srv/app/app.db";
const DATABASE_NAME: &str = "app";

/// The steps' clock never gets this far, so a later time came from the real one.
const END: i64 = START + 48 * HOUR;

fn the_same_steps_print_and_store_what_they_did_in_the_first_release(db: &Db) {
    let transcript = first_steps(db);
    compare(&transcript, db.pick("first-sqlite.jsonl", "first-postgres.jsonl"));
}

fn all_that_the_first_release_stored_opens_whole_and_installs_as_unchanged(db: &Db) {
    let name = db.pick("replay/state-sqlite.sql", "replay/state-postgres.sql");
    let dump = String::from_utf8(fixture(1, name, || dump(&Db::new(db.engine)))).unwrap();
    if db.is_sqlite() {
        db.with(&dump);
        let state = fixture(1, "replay/watcher.json", || state_file(&Db::new(db.engine)));
        // The first mention is the key under which the file keeps this database.
        db.write("state.json", String::from_utf8(state).unwrap().replacen(FILE_NAME, &db.name, 1));
    } else {
        db.connect_as("postgres").exec(&dump);
    }
    let transcript = Replay::new(db, &[]).run(SECOND_STEPS);
    for install in &transcript[..4] {
        assert_eq!(install["gave"][0][0]["status"], "unchanged", "{install}");
    }
    compare(&transcript, db.pick("second-sqlite.jsonl", "second-postgres.jsonl"));
}

fn first_steps(db: &Db) -> Vec<Json> {
    Replay::new(db, &["429 Too Many Requests\r\nRetry-After: 600"]).run(FIRST_STEPS)
}

fn dump(db: &Db) -> Vec<u8> {
    first_steps(db);
    db.with("SELECT canary_install('fleet'); SELECT canary_install('health')");
    let dump = if db.is_sqlite() {
        output(std::process::Command::new("sqlite3").args(["-init", "/dev/null", &db.name, ".dump"]))
    } else {
        db.cluster().run("pg_dump", &["--column-inserts", &db.name])
    };
    let mut kept = String::new();
    for line in dump.lines().filter(|line| !line.is_empty() && !line.starts_with(['-', '\\'])) {
        kept += &renamed(db, line);
        kept += "\n";
    }
    kept.into()
}

fn state_file(db: &Db) -> Vec<u8> {
    first_steps(db);
    let mut text = fs::read_to_string(db.beside("state.json")).unwrap();
    let file: Json = text.parse().unwrap();
    let state = &file["databases"][&db.name];
    // These pauses end by the real clock, and must be over whenever the file is read.
    for end in [&state["quiet_until"], &state["outbox"][0]["retry_at"]] {
        text = text.replace(end.as_str().unwrap(), "2026-01-01T00:05:30Z");
    }
    renamed(db, &text).into()
}

fn renamed(db: &Db, text: &str) -> String {
    let mut text = text.replace(db.beside("").to_str().unwrap(), FILE_NAME.trim_end_matches("app.db"));
    for edge in ['"', ' '] {
        text = text.replace(&format!("{edge}{}{edge}", db.name), &format!("{edge}{DATABASE_NAME}{edge}"));
    }
    text
}

struct Replay<'a> {
    db: &'a Db,
    conn: Conn,
    webhook: Webhook,
}

impl<'a> Replay<'a> {
    fn new(db: &'a Db, webhook_answers: &[&'static str]) -> Self {
        Self { db, conn: db.connect(), webhook: Webhook::answering(webhook_answers) }
    }

    fn run(mut self, steps: &str) -> Vec<Json> {
        let mut transcript = Vec::new();
        for line in steps.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let step = match line.strip_prefix("sqlite: ") {
                Some(_) if !self.db.is_sqlite() => continue,
                step => step.unwrap_or(line),
            };
            let mut gave = self.step(step);
            steady(&mut gave);
            transcript.push(json!({ "step": step, "gave": gave }));
        }
        transcript
    }

    fn step(&mut self, step: &str) -> Json {
        if let Some(sql) = step.strip_prefix("shape: ") {
            shape(&self.sql(sql))
        } else if let Some(table) = step.strip_prefix("stored: ") {
            self.sql(&format!(
                "SELECT * FROM {}{table} ORDER BY 1, 2",
                self.db.pick("_canary_", "canary.own_")
            ))
        } else if let Some(arguments) = step.strip_prefix("$ ") {
            self.command(&arguments.replace("{webhook}", &self.webhook.url))
        } else if let Some(name) = step.strip_prefix("file: ") {
            self.parsed(&fs::read_to_string(self.db.beside(name)).unwrap())
        } else {
            let step =
                step.replace("canary_install('health')", &format!("canary_install({})", literal(HEALTH)));
            self.sql(&step.replace("{pack}", &literal(PACK)))
        }
    }

    fn sql(&mut self, sql: &str) -> Json {
        match self.conn.try_rows(sql) {
            Ok(rows) => {
                rows.iter().map(|row| Json::from_iter(row.iter().map(|cell| self.parsed(cell)))).collect()
            }
            Err(failure) => json!({ "code": failure.code, "error": renamed(self.db, &failure.message) }),
        }
    }

    fn command(&self, arguments: &str) -> Json {
        let posted_before = self.webhook.posts().len();
        let ran = self.db.canary(&arguments.split(' ').collect::<Vec<_>>());
        let mut posted = Vec::new();
        for mut post in self.webhook.posts().split_off(posted_before) {
            // An event's id is a digest of its database's name, among other things.
            if post.body["database"]["name"] == self.db.name {
                post.body["event_id"] = "varies".into();
            }
            posted.push(self.parsed(&post.body.to_string()));
        }
        let out = match self.parsed(&ran.out) {
            Json::String(text) => {
                text.lines().filter_map(without_database).map(|line| without_duration(&line)).collect()
            }
            json => json,
        };
        json!({ "exit": ran.code, "out": out, "posted": posted })
    }

    fn parsed(&self, text: &str) -> Json {
        let text = renamed(self.db, text);
        serde_json::from_str(&text).unwrap_or(Json::String(text))
    }
}

/// A line of JUnit or Prometheus output, without what the first release left out: the database's name, and
/// the count of accepted violations.
fn without_database(line: &str) -> Option<String> {
    if line.trim_start().starts_with("<properties>") || line.contains("canary_check_accepted") {
        return None;
    }
    let Some((before, rest)) = line.split_once("database=\"") else { return Some(line.into()) };
    let (_, value) = rest.rsplit_once('}').unwrap();
    Some(match before.strip_suffix(',') {
        Some(with_labels) => format!("{with_labels}}}{value}"),
        None => format!("{}{value}", before.trim_end_matches('{')),
    })
}

/// A line of JUnit or Prometheus output, without the time that a check took.
fn without_duration(line: &str) -> String {
    if let Some((before, rest)) = line.split_once(" time=\"") {
        format!("{before} time=\"\"{}", rest.split_once('"').unwrap().1)
    } else if line.starts_with("canary_check_duration_seconds") {
        line.rsplit_once(' ').unwrap().0.into()
    } else {
        line.into()
    }
}

/// Replaces what differs from run to run: durations, and times from the real clock.
fn steady(json: &mut Json) {
    let is_real_time = match json {
        Json::String(text) => text.starts_with('2') && text.ends_with('Z') && text.as_str() > "2026-01-03",
        Json::Number(number) => number.as_i64().is_some_and(|micros| micros > END * 1_000_000),
        _ => false,
    };
    match json {
        _ if is_real_time => *json = "a real time".into(),
        Json::Array(values) => values.iter_mut().for_each(steady),
        Json::Object(fields) => {
            fields.values_mut().for_each(steady);
            // The first release had no such fields in a verdict, and passes over them in a stored one.
            if fields.get("accepted") == Some(&json!(0)) {
                fields.shift_remove("accepted");
            }
            if fields.get("evaluation") == Some(&json!("full")) {
                fields.shift_remove("evaluation");
            }
            if let Some(duration) = fields.get_mut("duration_ms") {
                *duration = shape(duration);
            }
        }
        _ => {}
    }
}

fn shape(json: &Json) -> Json {
    match json {
        Json::Null => Json::Null,
        Json::Bool(_) => "a boolean".into(),
        Json::Number(_) => "a number".into(),
        Json::String(_) => "text".into(),
        Json::Array(values) => values.iter().map(shape).collect(),
        Json::Object(fields) => fields.iter().map(|(name, value)| (name, shape(value))).collect(),
    }
}

fn compare(transcript: &[Json], name: &str) {
    let write = || transcript.iter().map(|step| format!("{step}\n")).collect::<String>().into();
    let pinned = String::from_utf8(fixture(1, &format!("replay/{name}"), write)).unwrap();
    assert_eq!(transcript.len(), pinned.lines().count());
    let mut report = String::new();
    for (now, then) in transcript.iter().zip(pinned.lines()) {
        let then: Json = then.parse().unwrap();
        let step = then["step"].as_str().unwrap();
        let may_add_fields = !step.starts_with("stored: ") && !step.starts_with("file: ");
        if let Err(difference) = keeps(&now["gave"], &then["gave"], may_add_fields) {
            report += &format!("\n{step}\n    at {difference}");
        }
    }
    assert!(report.is_empty(), "these steps differ from the first release:{report}");
}

/// Requires the same values, and the same fields in the same order. The error is the first difference.
fn keeps(now: &Json, then: &Json, may_add_fields: bool) -> Result<(), String> {
    match (now, then) {
        (Json::Object(now), Json::Object(then)) => {
            let names: Vec<_> =
                now.keys().filter(|name| !may_add_fields || then.contains_key(*name)).collect();
            let pinned: Vec<_> = then.keys().collect();
            if names != pinned {
                return Err(format!(": the fields are {names:?}, and were {pinned:?}"));
            }
            for (name, then) in then {
                keeps(&now[name], then, may_add_fields).map_err(|rest| format!(".{name}{rest}"))?;
            }
            Ok(())
        }
        (Json::Array(now), Json::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                keeps(now, then, may_add_fields).map_err(|rest| format!(".{index}{rest}"))?;
            }
            Ok(())
        }
        _ if now == then => Ok(()),
        _ => Err(format!(": it is {:.900}, and was {:.900}", now.to_string(), then.to_string())),
    }
}
