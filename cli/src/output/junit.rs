//! A report as JUnit XML.

use canary_core::api::results::Status;

use super::{Case, Labelled, printable};
use crate::dsn::Label;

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

fn test_case(suite: &str, case: &Case) -> String {
    let name = if case.name == case.id { case.id.clone() } else { format!("{} {}", case.id, case.name) };
    let seconds = case.duration_ms.unwrap_or(0.0) / 1000.0;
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

fn properties(labels: &[Label]) -> String {
    let mut out = String::new();
    for Label { name, value } in labels {
        out += &format!("<property name=\"{name}\" value=\"{}\"/>", escaped(value));
    }
    if out.is_empty() { out } else { format!("    <properties>{out}</properties>\n") }
}

fn test_suite(Labelled { report, labels, tenant }: &Labelled) -> String {
    let suite =
        tenant.as_ref().map_or(report.suite.into(), |tenant| format!("{}.{}", report.suite, escaped(tenant)));
    let left_out = report
        .left_out
        .iter()
        .map(|check| Case::new(&check.id, &check.id, Status::Pending, check.why.name()));
    let left_out: Vec<_> = left_out.collect();
    let cases = || report.cases.iter().chain(&left_out);
    let count = |name| cases().filter(|case| element(case.status) == Some(name)).count();
    format!(
        "  <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n{}{}  </testsuite>\n",
        cases().count(),
        count("failure"),
        count("error"),
        count("skipped"),
        properties(labels),
        cases().map(|case| test_case(&suite, case)).collect::<String>()
    )
}

pub fn render(all: &[Labelled]) -> String {
    let suites: String = all.iter().map(test_suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_status_is_counted_as_what_it_means_to_a_test_runner() {
        let statuses = [Status::Pass, Status::Pending, Status::Blind, Status::Error, Status::Fail];
        let xml =
            render(&[Labelled::of_cases(statuses.map(|status| Case::new("a", "a", status, "")).into())]);
        assert!(xml.contains(r#"tests="5" failures="1" errors="2" skipped="1""#), "{xml}");
    }

    #[test]
    fn no_text_can_break_the_xml() {
        assert_eq!(escaped("<a b=\"&\">\u{1}"), r"&lt;a b=&quot;&amp;&quot;&gt;\u{1}");
    }
}
