//! What one piece of work costs. Each trial has a new process, and on Postgres a new backend, so that
//! neither a cache nor memory that was freed earlier can hide anything.

use std::fs;
use std::io::{Write, stdin};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use canary_tests::{Conn, Db, Json, Running, Usage, Webhook, json};

/// With this argument, the benchmark's program does one job.
const ONE_JOB: &str = "--growth-job";
const PATIENCE: Duration = Duration::from_secs(120);
/// Parallel workers would go uncounted, and both they and the compiler start at a threshold of size.
const ONE_PLAIN_BACKEND: &str =
    "SET max_parallel_workers_per_gather = 0; SET jit = off; SET client_min_messages = error";

#[derive(Clone, Copy)]
pub struct Cost {
    /// The CPU time of the process that runs the SQL.
    pub milliseconds: f64,
    /// How far the work raises that process's peak resident memory.
    pub megabytes: f64,
}

impl Cost {
    pub fn least(self, other: Self) -> Self {
        Self {
            milliseconds: self.milliseconds.min(other.milliseconds),
            megabytes: self.megabytes.min(other.megabytes),
        }
    }
}

pub enum Job<'a> {
    Call { sql: &'a str, shows: &'a str },
    Drain { limit: usize, alerts: usize },
}

pub struct Trial<'a> {
    pub db: &'a Db,
}

impl Trial<'_> {
    pub fn in_new_process(&self, job: Job) -> Result<Cost, String> {
        let mut order = match job {
            Job::Call { sql, shows } => json!({ "sql": sql, "shows": shows }),
            Job::Drain { limit, alerts } => json!({ "limit": limit, "alerts": alerts }),
        };
        order[self.db.pick("sqlite", "postgres")] = self.db.dsn().into();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(ONE_JOB).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(order.to_string().as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        match serde_json::from_slice(&output.stdout) {
            Ok((milliseconds, megabytes)) => Ok(Cost { milliseconds, megabytes }),
            Err(_) => Err(format!("{}: {:.500}", output.status, String::from_utf8_lossy(&output.stderr))),
        }
    }

    /// The command's whole cost, with its start-up. What a Postgres backend does for it is measured by [`Job::Drain`].
    pub fn of_delivery(&self, alerts: usize) -> Result<Cost, String> {
        let hook = Webhook::answering(&[]);
        let mut command = self.db.command(&["watch", "QUIET", "--every=1h", "--webhook", &hook.url]);
        let watcher = Running::start(&mut command, self.db.beside("watch.log"));
        let start = Instant::now();
        while hook.posts().len() < alerts {
            if start.elapsed() > PATIENCE {
                return Err(format!(
                    "{} alerts came within {PATIENCE:?}: {}",
                    hook.posts().len(),
                    watcher.log()
                ));
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        let process = watcher.child.id().to_string();
        Ok(Cost {
            milliseconds: cpu_milliseconds_of_all_threads(&process),
            megabytes: Usage::of(&process).peak_mb,
        })
    }
}

/// If this process was started for one job, does it, prints its cost and exits.
pub fn serve_if_asked() {
    if !std::env::args().any(|argument| argument == ONE_JOB) {
        return;
    }
    std::thread::spawn(|| {
        std::thread::sleep(PATIENCE);
        eprint!("it took more than {PATIENCE:?}");
        std::process::exit(1);
    });
    let order: Json = serde_json::from_str(&std::io::read_to_string(stdin()).unwrap()).unwrap();
    let mut conn = connect(&order);
    let cost = match order["sql"].as_str() {
        Some(sql) => call(&mut conn, sql, order["shows"].as_str().unwrap()),
        None => drain(&mut conn, &order["limit"], &order["alerts"]),
    };
    println!("{}", json!([cost.milliseconds, cost.megabytes]));
    std::process::exit(0);
}

/// What any connection's first call pays is paid here, since it would flatten every ratio.
fn connect(order: &Json) -> Conn {
    let mut conn;
    if let Some(path) = order["sqlite"].as_str() {
        conn = Conn::sqlite(path, rusqlite::OpenFlags::default());
        conn.exec("PRAGMA synchronous = OFF");
    } else {
        conn = Conn::postgres(order["postgres"].as_str().unwrap().parse().unwrap());
        conn.exec(&format!("{ONE_PLAIN_BACKEND}; SET statement_timeout = {}", PATIENCE.as_millis()));
    }
    conn.check("B-01");
    conn
}

fn call(conn: &mut Conn, sql: &str, shows: &str) -> Cost {
    let mut rows = Vec::new();
    conn.exec("BEGIN");
    let cost = cost_of(conn, &mut |conn| rows = conn.rows(sql));
    conn.exec("ROLLBACK");
    let result = rows.concat().join(" ").replace("\": ", "\":");
    assert!(result.contains(shows), "{shows:?} is not in {result}");
    cost
}

fn drain(conn: &mut Conn, limit: &Json, alerts: &Json) -> Cost {
    let options = json!({ "limit": limit }).to_string();
    let mut delivered = 0;
    let cost = cost_of(conn, &mut |conn| {
        while let Json::Array(claimed) = &conn.call("canary_claim_alerts", &[&options])["alerts"]
            && !claimed.is_empty()
        {
            for alert in claimed {
                conn.exec(&format!("SELECT canary_mark_delivered({})", alert["id"]));
                delivered += 1;
            }
        }
    });
    assert_eq!(*alerts, delivered);
    cost
}

fn cost_of(conn: &mut Conn, work: &mut dyn FnMut(&mut Conn)) -> Cost {
    let process = conn.process();
    fs::write(format!("/proc/{process}/clear_refs"), "5").unwrap();
    let peak_before = Usage::of(&process).peak_mb;
    let time_before = cpu_milliseconds(&process);
    work(conn);
    Cost {
        milliseconds: cpu_milliseconds(&process) - time_before,
        megabytes: Usage::of(&process).peak_mb - peak_before,
    }
}

/// Of the process's main thread.
fn cpu_milliseconds(process: &str) -> f64 {
    // The kernel brings the figure up to date when the thread stops running.
    std::thread::sleep(Duration::from_millis(1));
    let statistics = fs::read_to_string(format!("/proc/{process}/schedstat")).unwrap();
    let nanoseconds: f64 = statistics.split(' ').next().unwrap().parse().unwrap();
    nanoseconds / 1e6
}

/// It includes threads that have ended, but is only good to a tick of 10 ms.
fn cpu_milliseconds_of_all_threads(process: &str) -> f64 {
    let statistics = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let after_name = statistics.rsplit_once(") ").unwrap().1;
    let user_and_system_ticks = after_name.split(' ').skip(11).take(2);
    user_and_system_ticks.map(|ticks| 10.0 * ticks.parse::<f64>().unwrap()).sum()
}
