//! A report in Prometheus's text format.

use std::collections::BTreeMap;

use canary_core::base::time::Instant;
use canary_core::client::Status;

use super::{Case, Report, printable};

type Reading = fn(&Case) -> Option<f64>;

const GAUGES: [(&str, &str, Reading); 5] = [
    ("ok", "1 only for a pass", |case| Some(f64::from(case.status == Status::Pass))),
    ("violations", "How many it found", |case| case.fields["violations"].as_f64()),
    ("duration_seconds", "How long it took", |case| Some(case.fields["duration_ms"].as_f64()? / 1000.0)),
    ("stale", "1 if no recent cycle has judged it", |case| case.fields["stale"].as_bool().map(f64::from)),
    ("timestamp_seconds", "When it was judged", |case| {
        Some(Instant::parse(case.fields["checked_at"].as_str()?)?.seconds())
    }),
];
const STATUSES: [Status; 5] = [Status::Pass, Status::Pending, Status::Blind, Status::Error, Status::Fail];

fn gauge(name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) -> String {
    let lines: String = samples.map(|(labels, value)| format!("{name}{labels} {value}\n")).collect();
    if lines.is_empty() { lines } else { format!("# HELP {name} {help}.\n# TYPE {name} gauge\n{lines}") }
}

pub fn render(report: &Report) -> String {
    let mut out =
        gauge("canary_up", "1 if the database answered", [(String::new(), f64::from(report.up))].into_iter());
    // A series may appear only once, so a check with several examples shows its worst.
    let mut worst: BTreeMap<String, &Case> = BTreeMap::new();
    for case in &report.cases {
        let label = printable(&case.id).replace('\\', "\\\\").replace('"', "\\\"");
        let kept = worst.entry(label).or_insert(case);
        *kept = std::cmp::max_by_key(*kept, case, |case| case.status);
    }
    let statuses = worst.iter().flat_map(|(id, case)| {
        STATUSES.map(|status| {
            (format!("{{id=\"{id}\",status=\"{}\"}}", status.name()), f64::from(case.status == status))
        })
    });
    out += &gauge("canary_check_status", "1 for the check's status", statuses);
    for (name, help, read) in GAUGES {
        let samples = worst.iter().filter_map(|(id, case)| Some((format!("{{id=\"{id}\"}}"), read(case)?)));
        out += &gauge(&format!("canary_check_{name}"), help, samples);
    }
    out
}
