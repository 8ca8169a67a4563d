//! The rules, their runner and the commands around them.

mod catalogue;
mod commands;
#[cfg(target_os = "linux")]
mod isolation;
mod running;

use std::process::{Command, Output};

use serde_json::Value;

fn aql(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aql"));
    command.args(arguments.split_whitespace());
    command
}

fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

/// Each result of a JSON report, as `ID status`.
fn statuses(report: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let results = report["results"].as_array().unwrap().iter();
    results.map(|result| text(&result["id"]) + " " + &text(&result["status"])).collect()
}
