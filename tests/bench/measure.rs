//! Timing, memory, and how a result is printed.

use std::fs;
use std::time::{Duration, Instant};

use canary_tests::{Conn, Db, Usage};

/// The median milliseconds of each piece of SQL. They take turns, so that noise hits all alike.
pub fn race<const N: usize>(conn: &mut Conn, contenders: [&str; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    let start = Instant::now();
    while times[0].len() < 7 || (start.elapsed() < Duration::from_secs(3) && times[0].len() < 2001) {
        for (sql, times) in contenders.iter().zip(&mut times) {
            times.push(milliseconds(|| conn.exec(sql)));
        }
    }
    times.map(median)
}

pub fn milliseconds(body: impl FnOnce()) -> f64 {
    let start = Instant::now();
    body();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// How far `sql` raises the peak resident memory of the process that runs it, in MB.
pub fn extra_memory(conn: &mut Conn, sql: &str) -> f64 {
    let process = conn.process();
    fs::write(format!("/proc/{process}/clear_refs"), "5").unwrap();
    let before = Usage::of(&process).peak_mb;
    conn.exec(sql);
    Usage::of(&process).peak_mb - before
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

/// Prints a time beside its baseline, with the goal `factor` times the baseline plus `slack` ms.
pub fn ratio(what: &str, ours: f64, baseline: f64, factor: f64, slack: f64) {
    let goal = if slack > 0.0 { format!("{factor}x + {slack} ms") } else { format!("{factor}x") };
    let met = verdict(ours <= factor * baseline + slack);
    println!(
        "  {what:<46} {ours:>9.3} ms / {baseline:>9.3} ms = {:>5.2}x   goal {goal}: {met}",
        ours / baseline
    );
}

pub fn bound(what: &str, value: f64, most: f64, unit: &str) {
    println!("  {what:<46} {value:>9.3} {unit}   goal under {most} {unit}: {}", verdict(value < most));
}

/// A query for the numbers 1 to `count`, as the column `value`.
pub fn series(db: &Db, count: usize) -> String {
    db.pick(
        format!("(WITH RECURSIVE n(value) AS (SELECT 1 UNION ALL SELECT value + 1 FROM n WHERE value < {count}) SELECT value FROM n)"),
        format!("generate_series(1::bigint, {count}) AS value"),
    )
}
