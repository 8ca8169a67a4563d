//! Running each rule in a process of its own, so that a crash or a hang fails that rule alone.
//!
//! The child is this program again, with the same arguments and `--child`. A mere fork would not do,
//! as it loses the GPU driver's state. It answers with one line on its standard output, and until
//! then prints empty ones to show that its own deadlines are being kept. When its standard input
//! closes, because the parent is interrupted or dead, it opens its gates and ends.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use aql_conformance::{Failure, Options, Outcome, Rule};
use hsa_backend::driver::poll;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Args;
use super::agent::{self, Identity};
use super::interrupt::Interrupt;
use crate::cli::{self, Error, Exit, Message};

/// Starts the answer's line. A runtime or a simulator may print lines of its own.
const ANSWER_PREFIX: &str = "aql-answer: ";
/// The child's task of describing the agent. Every other task is a rule's id.
const IDENTIFY: &str = "identify";
/// How often the parent looks for an interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The child's side.
pub(super) fn serve(
    task: &str,
    args: &Args,
    options: &Options,
    interrupt: &Interrupt,
) -> Result<Exit, Error> {
    fn answer(value: &impl Serialize) -> Result<Exit, Error> {
        let mut out = cli::stdout();
        write!(out, "\n{ANSWER_PREFIX}")?;
        cli::write_json_line(&mut out, value)?;
        out.flush()?;
        Ok(Exit::Success)
    }

    interrupt.raise_at_end_of_input().map_err(|error| {
        Error::new(Exit::Unavailable, format_args!("cannot start a thread: {error}"))
    })?;
    let factory = interrupt.with_watchdog(|| agent::open(args));
    match (Rule::all().chain([Rule::LIVENESS]).find(|rule| rule.id == task), factory) {
        (Some(rule), Ok(factory)) => {
            thread::spawn(|| {
                while writeln!(io::stdout()).is_ok() {
                    thread::sleep(Duration::from_millis(500));
                }
            });
            answer(&rule.run(&factory, options))
        }
        (Some(_), Err(why)) => {
            let seen = [vec![why.text], why.items].concat().join(" ");
            answer(&Outcome::Fail(Failure::new("the agent opens", seen)))
        }
        (None, factory) => answer(&factory.and_then(|factory| agent::identify(&factory, args))),
    }
}

/// The parent's side.
pub(super) struct Isolation {
    /// How long a child may stay silent, and how long it may take to end.
    timeout: Duration,
    interrupt: Interrupt,
}

impl Isolation {
    pub(super) fn new(deadline: Duration, interrupt: Interrupt) -> Self {
        Self { timeout: deadline * 2 + Duration::from_secs(5), interrupt }
    }

    pub(super) fn identify(&self) -> Result<Identity, Message> {
        match self.ask(IDENTIFY) {
            (Some(Err(why)), _) => Err(why),
            (_, Some(problem)) => Err(format!("the agent cannot be opened: {problem}").into()),
            (answer, None) => answer.unwrap_or_else(|| Err("the agent cannot be opened".into())),
        }
    }

    pub(super) fn run(&self, rule: &Rule) -> Outcome {
        match self.ask(rule.id) {
            (Some(failed @ Outcome::Fail(_)), _) | (Some(failed), None) => failed,
            // Ctrl-C kills a child that has not yet set up its handler.
            _ if self.interrupt.is_raised() => {
                Outcome::Skip { reason: "the run was interrupted".into() }
            }
            (_, problem) => Outcome::Fail(Failure::new(
                "the rule's process ends cleanly",
                problem.unwrap_or_default(),
            )),
        }
    }

    /// Gives the child's answer, and what went wrong with its process. At least one is there.
    fn ask<T: DeserializeOwned>(&self, task: &str) -> (Option<T>, Option<String>) {
        let mut child = match spawn(task) {
            Ok(child) => child,
            Err(error) => return (None, Some(format!("the process did not start: {error}"))),
        };
        let (sender, lines) = mpsc::channel();
        let stdout = child.stdout.take();
        thread::spawn(move || stdout.map(|stdout| relay(stdout, &sender)));

        let mut silence = Duration::ZERO;
        let mut answer = None;
        while answer.is_none() && silence < self.timeout {
            if self.interrupt.is_raised() {
                drop(child.stdin.take());
            }
            match lines.recv_timeout(POLL_INTERVAL) {
                Ok(line) => (silence, answer) = (Duration::ZERO, line),
                // Silence is counted, not read from the clock, so that Ctrl-Z does not look like a hang.
                Err(mpsc::RecvTimeoutError::Timeout) => silence += POLL_INTERVAL,
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
        }
        let answer = answer.and_then(|line| serde_json::from_str(&line).ok());
        let problem = match wait(&mut child, self.timeout.saturating_sub(silence)) {
            Some(status) if !status.success() => Some(format!("the process ended with {status}")),
            Some(_) => answer.is_none().then(|| "the process ended without a result".into()),
            None => {
                let _ = child.kill();
                // A process that is stuck in the GPU's driver may never die.
                wait(&mut child, self.timeout);
                Some(format!("the process hung, and was killed after {:.1?}", self.timeout))
            }
        };
        (answer, problem)
    }
}

fn spawn(task: &str) -> io::Result<Child> {
    // Unlike its path, this link survives a rebuild of the program in the middle of a run.
    let own = std::path::Path::new("/proc/self/exe");
    let program = env::current_exe().map(|path| if path.exists() { path } else { own.into() })?;
    let mut command = Command::new(program);
    command
        .args(loader_arguments())
        .args(env::args_os().skip(1).filter(|argument| argument != "--"))
        .args(["--child", task]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
}

/// In `ld.so OPTION... aql ARGUMENT...`, the words from the options to `aql`. The running program
/// is then the loader, and only the kernel's copy of the command line still has them.
#[cfg(unix)]
fn loader_arguments() -> Vec<OsString> {
    use std::os::unix::ffi::OsStringExt;

    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let words: Vec<_> =
        line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0).collect();
    let count = words.len().saturating_sub(env::args_os().len());
    words[1..=count].iter().map(|word| OsString::from_vec(word.to_vec())).collect()
}

#[cfg(not(unix))]
fn loader_arguments() -> Vec<OsString> {
    Vec::new()
}

/// Sends on each line's answer, if it holds one, and copies any other output to standard error.
fn relay(stdout: ChildStdout, lines: &mpsc::Sender<Option<String>>) {
    for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix(ANSWER_PREFIX) {
            None if !line.is_empty() => cli::report("agent", line),
            answer => _ = lines.send(answer.map(Into::into)),
        }
    }
}

fn wait(child: &mut Child, limit: Duration) -> Option<ExitStatus> {
    poll(limit, || child.try_wait().transpose())?.ok()
}
