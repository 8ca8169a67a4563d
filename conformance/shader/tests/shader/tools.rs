//! Runs LLVM's tools.

use std::io::{Seek, Write};
use std::process::{Command, Output};

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run these tests with .ci/run"))
}

pub(crate) fn tool(name: &str) -> Command {
    Command::new(format!("{name}-{}", variable("LLVM")))
}

pub(crate) fn output(command: &mut Command, input: &[u8]) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    command.stdin(file).output().unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// The standard output of a command that must succeed.
pub(crate) fn run(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let Output { status, stdout, stderr } = output(command, input);
    let stderr = String::from_utf8_lossy(&stderr[..stderr.len().min(4000)]);
    assert!(status.success(), "{command:?}: {status}\n{stderr}");
    stdout
}
