//! The report as one JSON object, with a line for each result.

use serde::Serialize;
use serde_json::json;

use super::{Report, Style};
use crate::cli;

/// Changes only if a key goes or changes its meaning.
const VERSION: u32 = 1;

pub(super) const STYLE: Style = Style { head, entry, tail };

fn head(report: &Report) -> String {
    let suite = env!("CARGO_PKG_VERSION");
    let seed = report.seed;
    let agent = to_json(&json!(report.agent));
    let environment = to_json(&report.environment);
    format!(
        r#"{{"version":{VERSION},"suite":"{suite}","seed":{seed},"agent":{agent},"environment":{environment},"results":["#
    ) + "\n"
}

fn entry(report: &Report, index: usize) -> String {
    let entry = &report.entries[index];
    let mut result = json!({
        "id": entry.rule.id,
        "status": entry.outcome.status(),
        "detail": entry.outcome.detail(),
        "statement": entry.rule.statement,
        "seconds": entry.time.as_secs_f64(),
    });
    if let Some(failure) = entry.outcome.failure() {
        result["failure"] = json!(failure);
        result["repeat"] = json!(report.repeat(entry));
    }
    // The comma leads, so that each line is whole as soon as its rule ends.
    format!("{}{}\n", if index == 0 { ' ' } else { ',' }, to_json(&result))
}

fn tail(report: &Report) -> String {
    let totals: serde_json::Value = ["pass", "fail", "skip", "deviation"]
        .map(|status| (status, report.count(status)))
        .into_iter()
        .collect();
    format!(r#"],"totals":{totals},"stopped":{}}}"#, to_json(&report.stopped)) + "\n"
}

fn to_json(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    cli::write_json(&mut bytes, value).expect("a report's keys are strings");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_agents_text_comes_back_as_it_was() {
        let report = crate::conform::report::hostile_report();
        let json: serde_json::Value = serde_json::from_str(&super::STYLE.whole(&report)).unwrap();
        assert_eq!(json["agent"]["name"], report.agent.name);
        assert_eq!(json["results"][0]["failure"]["seen"], report.agent.name);
        assert_eq!(json["results"][1]["detail"], report.agent.name);
        assert_eq!(json["totals"]["fail"], 1);
    }
}
