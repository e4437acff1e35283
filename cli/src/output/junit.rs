//! A report as JUnit XML.

use canary_core::client::Status;

use super::{Case, Report, printable};

/// XML can't hold most control characters even as references.
fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn element(status: Status) -> Option<&'static str> {
    match status {
        Status::Pass => None,
        Status::Pending => Some("skipped"),
        Status::Blind | Status::Error => Some("error"),
        Status::Fail => Some("failure"),
    }
}

fn case(suite: &str, case: &Case) -> String {
    let name = if case.name == case.id { case.id.clone() } else { format!("{} {}", case.id, case.name) };
    let seconds = case.fields["duration_ms"].as_f64().unwrap_or(0.0) / 1000.0;
    let details: Vec<_> = case.details.iter().map(|detail| escaped(detail)).collect();
    let outcome = element(case.status).map(|element| {
        format!("<{element} message=\"{}\">{}</{element}>", escaped(&case.message), details.join("\n"))
    });
    format!(
        "    <testcase classname=\"{suite}\" name=\"{}\" time=\"{seconds:.3}\">{}</testcase>\n",
        escaped(&name),
        outcome.unwrap_or_default()
    )
}

pub fn render(report: &Report) -> String {
    let count = |name| report.cases.iter().filter(|case| element(case.status) == Some(name)).count();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  \
         <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
        report.suite,
        report.cases.len(),
        count("failure"),
        count("error"),
        count("skipped"),
        report.cases.iter().map(|one| case(report.suite, one)).collect::<String>()
    )
}
