//! Runs each case in a process of its own, since settings and faults last as long as the process.

use std::panic::Location;
use std::process::{self, Command};
use std::{env, thread};

/// Tells a child which of its test's cases to run.
const CASE: &str = "ROCM_TEST_CASE";
/// A child ends with this, so that one which never reached its case does not pass.
const PASSED: i32 = 77;

pub(crate) fn variable(name: &str) -> String {
    env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run these tests with .ci/run rocr"))
}

pub(crate) fn is_child() -> bool {
    env::var_os(CASE).is_some()
}

#[derive(Debug, Default)]
pub(crate) struct Process {
    variables: Vec<(String, String)>,
    expected: Option<&'static str>,
}

impl Process {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Sets `KFD_EMULATOR_<name>`.
    pub(crate) fn set(self, name: &str, value: &str) -> Self {
        self.env(&format!("KFD_EMULATOR_{name}"), value)
    }

    /// The emulator must say this, once. By default it must say nothing.
    pub(crate) fn reporting(self, text: &'static str) -> Self {
        Self { expected: Some(text), ..self }
    }

    /// Starts the calling test again with the emulator preloaded, and has it run only `case`.
    #[track_caller]
    pub(crate) fn run(self, case: impl FnOnce()) {
        let name = format!("{} {self:?}", Location::caller());
        if let Ok(wanted) = env::var(CASE) {
            if wanted == name {
                case();
                process::exit(PASSED);
            }
            return;
        }

        let output = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"])
            .env(CASE, &name)
            .env("LD_PRELOAD", variable("EMULATOR"))
            .envs(self.variables)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(PASSED), "{name}: {}\n{stderr}", output.status);
        let (text, times) = self.expected.map_or(("kfd-emulator:", 0), |text| (text, 1));
        assert_eq!(stderr.matches(text).count(), times, "{name}: {text:?} in\n{stderr}");
        eprint!("{stderr}");
    }
}
