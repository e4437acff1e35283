//! A report in Prometheus's text format.

use std::collections::BTreeMap;

use canary_core::api::results::Status;

use super::{Case, Labelled, Report, printable};
use crate::dsn::Label;

/// A gauge that has a sample for each check that it applies to.
struct Gauge {
    name: &'static str,
    help: &'static str,
    read: fn(&Case) -> Option<f64>,
}

const GAUGES: [Gauge; 6] = [
    Gauge {
        name: "ok",
        help: "1 only for a pass",
        read: |case| Some(f64::from(case.status == Status::Pass)),
    },
    Gauge { name: "violations", help: "How many it found", read: |case| case.violations },
    Gauge {
        name: "accepted",
        help: "How many more it found, which are accepted",
        read: |case| case.accepted,
    },
    Gauge {
        name: "duration_seconds",
        help: "How long it took",
        read: |case| Some(case.duration_ms? / 1000.0),
    },
    Gauge {
        name: "stale",
        help: "1 if no recent cycle has judged it",
        read: |case| case.is_stale.map(f64::from),
    },
    Gauge {
        name: "timestamp_seconds",
        help: "When it was judged",
        read: |case| Some(case.checked_at?.seconds()),
    },
];
const STATUSES: [Status; 5] = [Status::Pass, Status::Pending, Status::Blind, Status::Error, Status::Fail];

struct Sample {
    /// Each as `name="value"`.
    labels: Vec<String>,
    value: f64,
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", printable(value).replace('\\', "\\\\").replace('"', "\\\""))
}

/// Every series also gets the labels of its database. Of two equal series in the files of one
/// textfile collector, only the first is served.
fn gauge(name: &str, help: &str, all: &[Labelled], samples: &dyn Fn(&Report) -> Vec<Sample>) -> String {
    let mut out = String::new();
    for each in all {
        let database: Vec<_> = each.labels.iter().map(|Label { name, value }| label(name, value)).collect();
        for Sample { labels, value } in samples(&each.report) {
            let labels = [&labels[..], &database].concat().join(",");
            let braced = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
            out += &format!("{name}{braced} {value}\n");
        }
    }
    if out.is_empty() { out } else { format!("# HELP {name} {help}.\n# TYPE {name} gauge\n{out}") }
}

/// A series may appear only once, so a check with several examples shows its worst.
fn worst_by_label(cases: &[Case]) -> BTreeMap<String, &Case> {
    let mut worst = BTreeMap::new();
    for case in cases {
        let kept = worst.entry(label("id", &case.id)).or_insert(case);
        if case.status >= kept.status {
            *kept = case;
        }
    }
    worst
}

fn statuses(report: &Report) -> Vec<Sample> {
    let mut samples = Vec::new();
    for (id, case) in worst_by_label(&report.cases) {
        for status in STATUSES {
            let labels = vec![id.clone(), label("status", status.name())];
            samples.push(Sample { labels, value: (case.status == status).into() });
        }
    }
    samples
}

fn left_out(report: &Report) -> Vec<Sample> {
    let labels =
        report.left_out.iter().map(|check| vec![label("id", &check.id), label("why", check.why.name())]);
    labels.map(|labels| Sample { labels, value: 1.0 }).collect()
}

pub fn render(all: &[Labelled]) -> String {
    let up = |report: &Report| vec![Sample { labels: Vec::new(), value: report.is_up.into() }];
    let mut out = gauge("canary_up", "1 if the database answered", all, &up);
    out += &gauge("canary_check_status", "1 for the check's status", all, &statuses);
    for Gauge { name, help, read } in GAUGES {
        out += &gauge(&format!("canary_check_{name}"), help, all, &|report| {
            let cases = worst_by_label(&report.cases).into_iter();
            cases.filter_map(|(id, case)| Some(Sample { labels: vec![id], value: read(case)? })).collect()
        });
    }
    out + &gauge("canary_check_left_out", "1 for a check that was not judged, with why", all, &left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_with_several_cases_is_one_series_with_its_worst() {
        let cases = [Status::Fail, Status::Pass].map(|status| Case::new(r#"a"b"#, "", status, ""));
        let text = render(&[Labelled::of_cases(cases.into())]);
        let samples: Vec<_> = text.lines().filter(|line| line.starts_with("canary_check_ok")).collect();
        assert_eq!(samples, [r#"canary_check_ok{id="a\"b"} 0"#]);
    }

    #[test]
    fn a_gauge_without_samples_is_left_out() {
        let text = render(&[Labelled::of_cases(Vec::new())]);
        assert_eq!(
            text,
            "# HELP canary_up 1 if the database answered.\n# TYPE canary_up gauge\ncanary_up 1\n"
        );
    }
}
