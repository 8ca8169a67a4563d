//! The report as JUnit XML. That has no word for a known deviation, which counts as skipped.

use aql_conformance::Outcome;
use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};

use super::{Entry, Report, text};

const NAME: &str = "aql conform";

pub(super) fn document(report: &Report) -> String {
    let stopped = report.stopped.clone().map(|why| ("stopped", why));
    let facts = report.facts().into_iter().chain(stopped);
    let mut suite = TestSuite::new(NAME);
    suite
        .set_time(report.time())
        .add_properties(facts.map(|(name, value)| Property::new(escape(name), escape(&value))))
        .add_test_cases(report.entries.iter().map(|entry| test_case(report, entry)));
    let mut document = quick_junit::Report::new(NAME);
    document.set_time(report.time()).add_test_suite(suite);
    document.to_string().expect("writing to a string cannot fail")
}

fn test_case(report: &Report, entry: &Entry) -> TestCase {
    let Entry { rule, outcome, time } = entry;
    let topic = rule.id.split('-').next().unwrap_or_default();
    let mut case = TestCase::new(rule.id, TestCaseStatus::success());
    case.set_classname(topic).set_time(*time);

    let detail = escape(&outcome.detail());
    match outcome {
        Outcome::Pass { notes } if notes.is_empty() => {}
        Outcome::Pass { .. } => _ = case.set_system_out(detail),
        Outcome::Skip { .. } => case.status = skipped(detail),
        Outcome::Deviation { .. } => case.status = skipped(format!("known deviation: {detail}")),
        Outcome::Fail(failure) => {
            let mut lines = vec![escape(rule.statement)];
            lines.extend(text::evidence(report, entry, failure).iter().map(|line| escape(line)));
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_message(detail).set_description(lines.join("\n"));
        }
    }
    case
}

fn skipped(message: String) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(message);
    status
}

/// XML cannot hold control characters, and quick-junit would drop them without a trace.
fn escape(text: &str) -> String {
    crate::cli::escape(text).to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_agents_text_stays_text() {
        let xml = super::document(&crate::conform::report::hostile_report());
        let document = roxmltree::Document::parse(&xml).unwrap();
        let element = |name| document.descendants().find(|node| node.has_tag_name(name)).unwrap();
        let shown = r#"<a b="&">\u{0}\u{1b}[2J\u{ffff}]]>\n"#;
        assert_eq!(element("property").attribute("value"), Some(shown));
        assert_eq!(element("skipped").attribute("message"), Some(shown));
        assert!(element("failure").text().unwrap().contains(shown));
        assert_eq!(element("testsuite").attribute("failures"), Some("1"));
    }
}
