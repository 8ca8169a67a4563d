//! The report as a table.

use aql_conformance::{Failure, Outcome};

use super::{Entry, Report, Style};
use crate::cli::escape;

pub(super) const STYLE: Style = Style { head, entry, tail };

/// The width of the id and the status, with their gaps.
const INDENT: usize = 21;

fn head(report: &Report) -> String {
    let line = |(name, value): (&str, String)| {
        format!("{:<19}  {}\n", escape(name).to_string(), escape(&value))
    };
    report.facts().into_iter().map(line).chain(["\n".into()]).collect()
}

fn entry(report: &Report, index: usize) -> String {
    let entry @ Entry { rule, outcome, .. } = &report.entries[index];
    let (status, more) = match outcome {
        Outcome::Fail(failure) => ("FAIL", evidence(report, entry, failure)),
        other => (other.status(), vec![other.detail()]),
    };
    let more = more.iter().filter(|line| !line.is_empty());
    let more: String = more.map(|line| format!("{:INDENT$}- {}\n", "", escape(line))).collect();
    format!("{:<9} {status:<9}  {}\n{more}", rule.id, rule.statement)
}

/// All that is known of a failure, a line for each thing.
pub(super) fn evidence(report: &Report, entry: &Entry, failure: &Failure) -> Vec<String> {
    let mut lines =
        vec![format!("expected: {}", failure.expected), format!("seen: {}", failure.seen)];
    lines.extend(failure.packets.iter().cloned());
    lines.push(format!("repeat: {}", report.repeat(entry)));
    lines
}

fn tail(report: &Report) -> String {
    format!("\n{}", summary(report))
}

pub(super) fn summary(report: &Report) -> String {
    let [pass, fail, skip, deviation] =
        ["pass", "fail", "skip", "deviation"].map(|status| report.count(status));
    let plural = if deviation == 1 { "" } else { "s" };
    let mut text = format!(
        "{pass} passed, {fail} failed, {skip} skipped, {deviation} known deviation{plural}, in {:.1?}\n",
        report.time()
    );
    if let Some(ids) = ids_with(report, |outcome| matches!(outcome, Outcome::Fail(_))) {
        text += &format!("Failed: {ids}\n");
    }
    if let Some(ids) = ids_with(report, Outcome::had_few_tries) {
        text += &format!(
            "Passed with fewer tries than wanted, so a race may have gone unseen: {ids}. Run them \
             again on an idle machine, with an --iteration-scale of at least 1.\n"
        );
    }
    if let Some(why) = &report.stopped {
        text += &format!("Stopped early: {}.\n", escape(why));
    }
    if report.agent.emulated {
        text += "The agent is emulated, so this says nothing about any hardware.\n";
    }
    text
}

/// Lists the rules whose outcome is of some kind, if there are any.
fn ids_with(report: &Report, is_of_kind: fn(&Outcome) -> bool) -> Option<String> {
    let entries = report.entries.iter().filter(|entry| is_of_kind(&entry.outcome));
    let ids: Vec<_> = entries.map(|entry| entry.rule.id).collect();
    (!ids.is_empty()).then(|| ids.join(", "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_agent_cannot_drive_the_terminal() {
        let text = super::STYLE.whole(&crate::conform::report::hostile_report());
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        assert!(text.contains("repeat: aql conform --seed 7 --rule LIVENESS\n"));
    }
}
