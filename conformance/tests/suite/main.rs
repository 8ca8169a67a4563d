//! The rules, their runner and the commands around them.

#[path = "../window/agent.rs"]
mod agent;
mod catalogue;
mod commands;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod inspect;
#[cfg(target_os = "linux")]
mod interpreted;
mod isolation;
mod output;
mod running;

use std::process::{Command, Output};

use serde_json::Value;

fn aql(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aql"));
    command.args(arguments.split_whitespace());
    command
}

/// The same, once a shell has run `setup`.
fn aql_after(setup: &str, arguments: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!(r#"{setup} && exec "$0" "$@""#), env!("CARGO_BIN_EXE_aql")]);
    command.args(arguments.split_whitespace());
    command
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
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
