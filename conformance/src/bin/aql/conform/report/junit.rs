//! The report as JUnit XML. That has no word for a known deviation, which counts as skipped.

use aql_conformance::Outcome;

use super::{Entry, Report, Style, text};

pub(super) const STYLE: Style =
    Style { head, entry, tail: |_| "  </testsuite>\n</testsuites>\n".into() };

fn head(report: &Report) -> String {
    let totals = format!(
        r#"name="aql conform" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3}""#,
        report.entries.len(),
        report.count("fail"),
        report.count("skip") + report.count("deviation"),
        report.time().as_secs_f64(),
    );
    let facts =
        report.facts().into_iter().chain(report.stopped.clone().map(|why| ("stopped", why)));
    let property = |(name, value): (&str, String)| {
        format!("      <property name=\"{}\" value=\"{}\"/>\n", escape(name), escape(&value))
    };
    let properties: String = facts.map(property).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals}>\n    \
         <properties>\n{properties}    </properties>\n"
    )
}

fn entry(report: &Report, index: usize) -> String {
    let entry @ Entry { rule, outcome, time } = &report.entries[index];
    let detail = escape(&outcome.detail());
    let body = match outcome {
        Outcome::Pass { notes } if notes.is_empty() => String::new(),
        Outcome::Pass { .. } => format!("<system-out>{detail}</system-out>"),
        Outcome::Skip { .. } => format!("<skipped message=\"{detail}\"/>"),
        Outcome::Deviation { .. } => format!("<skipped message=\"known deviation: {detail}\"/>"),
        Outcome::Fail(failure) => {
            let lines: Vec<_> =
                text::evidence(report, entry, failure).iter().map(|line| escape(line)).collect();
            format!(
                "<failure message=\"{detail}\">{}\n{}</failure>",
                escape(rule.statement),
                lines.join("\n")
            )
        }
    };
    let id = rule.id;
    let topic = rule.id.split('-').next().unwrap_or_default();
    format!(
        "    <testcase name=\"{id}\" classname=\"{topic}\" time=\"{:.3}\">{body}</testcase>\n",
        time.as_secs_f64()
    )
}

/// For content and for attributes. What XML cannot hold at all is written as Rust would.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => {
                escaped.extend(c.escape_default());
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_agents_text_stays_text() {
        let xml = super::STYLE.whole(&crate::conform::report::hostile_report());
        let document = roxmltree::Document::parse(&xml).unwrap();
        let element = |name| document.descendants().find(|node| node.has_tag_name(name)).unwrap();
        let shown = r#"<a b="&">\u{0}\u{1b}[2J\u{ffff}]]>\n"#;
        assert_eq!(element("property").attribute("value"), Some(shown));
        assert_eq!(element("skipped").attribute("message"), Some(shown));
        assert!(element("failure").text().unwrap().contains(shown));
        assert_eq!(element("testsuite").attribute("failures"), Some("1"));
    }
}
