//! The `KFD_EMULATOR_*` variables.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::io::Errno;

use crate::model::{GpuIndex, Model};

const PREFIX: &str = "KFD_EMULATOR_";
const NAMES: &str = "GFX, VRAM_MIB, BAR, ATOMICS, ERROR_ROUTE, KFD_ERROR, RENDER_ERROR, DELAY_US, READ_LAG_US, POLL_US, RECORD, KERNELS, ON_SKIP";

/// How much of VRAM the host can address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bar {
    Small,
    Large,
}

/// How a queue error reaches the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorRoute {
    /// The command processor writes a mask to the queue's inactive signal.
    Signal,
    /// The driver reports an exception code.
    Exception,
}

/// Whether kernels are interpreted where the model allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernels {
    Run,
    Skip,
}

/// What becomes of a kernel that is not interpreted, and has nothing to run in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnSkip {
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Config {
    pub(crate) models: Vec<Model>,
    /// The device memory of each GPU.
    pub(crate) vram_bytes: u64,
    pub(crate) bar: Bar,
    /// Whether the links to host memory carry atomic operations.
    pub(crate) atomics: bool,
    pub(crate) error_route: ErrorRoute,
    pub(crate) kfd_error: Option<Errno>,
    /// The outcome of opening the first GPU's render node.
    pub(crate) render_error: Option<Errno>,
    pub(crate) delay: Duration,
    pub(crate) read_lag: Duration,
    pub(crate) poll_interval: Option<Duration>,
    pub(crate) record: Option<PathBuf>,
    pub(crate) kernels: Kernels,
    pub(crate) on_skip: OnSkip,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum ConfigError {
    #[error("{PREFIX}{name} is {value:?}; expected {expected}")]
    Value { name: String, value: OsString, expected: &'static str },
    #[error("{PREFIX}{0} is not a setting; the settings are {NAMES}")]
    Name(String),
}

impl Default for Config {
    fn default() -> Self {
        Self {
            models: vec![Model::GFX906],
            vram_bytes: 4 << 30,
            bar: Bar::Small,
            atomics: true,
            error_route: ErrorRoute::Exception,
            kfd_error: None,
            render_error: None,
            delay: Duration::ZERO,
            read_lag: Duration::ZERO,
            poll_interval: None,
            record: None,
            kernels: Kernels::Run,
            on_skip: OnSkip::Warn,
        }
    }
}

impl Config {
    /// The process's settings, read on first use. A mistake in them is reported once.
    pub(crate) fn get() -> Result<&'static Self, Errno> {
        static CONFIG: LazyLock<Option<Config>> = LazyLock::new(|| {
            Config::parse(std::env::vars_os()).map_err(|error| report!("{error}")).ok()
        });
        CONFIG.as_ref().ok_or(Errno::INVAL)
    }

    pub(crate) fn cpu_nodes(&self) -> usize {
        self.models.len().min(2)
    }

    pub(crate) fn gpus(&self) -> impl Iterator<Item = GpuIndex> + use<> {
        (0..self.models.len()).map(GpuIndex)
    }

    pub(crate) fn gpu_with_id(&self, id: u32) -> Result<GpuIndex, Errno> {
        self.gpus().find(|gpu| gpu.id() == id).ok_or(Errno::INVAL)
    }

    fn parse(variables: impl Iterator<Item = (OsString, OsString)>) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        for (name, value) in variables {
            if let Some(name) = name.to_string_lossy().strip_prefix(PREFIX)
                && !value.is_empty()
            {
                config.set(name, &value)?;
            }
        }
        Ok(config)
    }

    fn set(&mut self, name: &str, value: &OsStr) -> Result<(), ConfigError> {
        let text = value.to_string_lossy();
        let bad =
            |expected| ConfigError::Value { name: name.into(), value: value.into(), expected };
        let micros = || match text.parse::<u32>() {
            Ok(micros) => Ok(Duration::from_micros(micros.into())),
            Err(_) => Err(bad("a whole number of microseconds")),
        };
        let errno = || match &*text {
            "ENOENT" => Ok(Some(Errno::NOENT)),
            "EACCES" => Ok(Some(Errno::ACCESS)),
            "EPERM" => Ok(Some(Errno::PERM)),
            _ => Err(bad("ENOENT, EACCES or EPERM")),
        };
        match (name, &*text) {
            ("GFX", list) => {
                self.models = (list.split(',').map(|model| model.trim().parse().ok()))
                    .collect::<Option<Vec<_>>>()
                    .filter(|models| models.len() <= GpuIndex::LIMIT)
                    .ok_or_else(|| {
                        bad("up to 8 targets from gfx900 on, such as gfx1100 or gfx906,gfx90a:xnack+")
                    })?;
            }
            ("VRAM_MIB", _) => match text.parse::<u64>() {
                Ok(mebibytes @ 64..=524_288) => self.vram_bytes = mebibytes << 20,
                _ => return Err(bad("a whole number from 64 to 524288")),
            },
            ("BAR", "small") => self.bar = Bar::Small,
            ("BAR", "large") => self.bar = Bar::Large,
            ("BAR", _) => return Err(bad("small or large")),
            ("ATOMICS", "on" | "off") => self.atomics = text == "on",
            ("ATOMICS", _) => return Err(bad("on or off")),
            ("ERROR_ROUTE", "signal") => self.error_route = ErrorRoute::Signal,
            ("ERROR_ROUTE", "exception") => self.error_route = ErrorRoute::Exception,
            ("ERROR_ROUTE", _) => return Err(bad("signal or exception")),
            ("KFD_ERROR", _) => self.kfd_error = errno()?,
            ("RENDER_ERROR", _) => self.render_error = errno()?,
            ("DELAY_US", _) => self.delay = micros()?,
            ("READ_LAG_US", _) => self.read_lag = micros()?,
            ("POLL_US", _) => self.poll_interval = Some(micros()?),
            ("RECORD", _) => self.record = Some(value.into()),
            ("KERNELS", "run") => self.kernels = Kernels::Run,
            ("KERNELS", "skip") => self.kernels = Kernels::Skip,
            ("KERNELS", _) => return Err(bad("run or skip")),
            ("ON_SKIP", "warn") => self.on_skip = OnSkip::Warn,
            ("ON_SKIP", "error") => self.on_skip = OnSkip::Error,
            ("ON_SKIP", _) => return Err(bad("warn or error")),
            _ => return Err(ConfigError::Name(name.into())),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, value: &str) -> Result<Config, String> {
        Config::parse([(name.into(), value.into())].into_iter()).map_err(|error| error.to_string())
    }

    #[test]
    fn other_and_empty_variables_change_nothing() {
        assert_eq!(parse("HOME", "/"), Ok(Config::default()));
        assert_eq!(parse("KFD_EMULATOR_GFX", ""), Ok(Config::default()));
    }

    #[test]
    fn every_setting_refuses_nonsense_by_name() {
        for name in NAMES.split(", ").filter(|&name| name != "RECORD") {
            let message = parse(&format!("{PREFIX}{name}"), "-1").unwrap_err();
            assert!(
                message.starts_with(&format!("{PREFIX}{name} is \"-1\"; expected")),
                "{message}"
            );
        }
    }

    #[test]
    fn a_misspelt_name_lists_the_settings() {
        assert!(parse("KFD_EMULATOR_GPU", "gfx906").unwrap_err().ends_with(NAMES));
    }
}
