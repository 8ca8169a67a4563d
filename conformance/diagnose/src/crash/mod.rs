//! Explains why a GPU program died, from its own output or from the kernel driver's.
//!
//! ```
//! use aql_diagnose::crash::{Blame, Log, Options};
//!
//! let text = "Callback: Queue 0x7f3a20000000 aborting with error : code: 0x1016";
//! let log = Log::read(text.as_bytes(), &Options::default())?;
//! assert_eq!(log.incidents()[0].blame, Blame::Kernel);
//! # Ok::<(), aql_diagnose::crash::Error>(())
//! ```
//!
//! The log is read once, in bounded memory. What is quoted from it is printable ASCII.

// `scan` finds the `messages` in each line. `collect` joins them into the `evidence` of incidents,
// and keeps the latest `launches`. `suspects` narrows those down, and `explain` draws the conclusions.
mod address;
mod advice;
mod allocations;
mod code;
mod collect;
mod evidence;
mod explain;
mod labels;
mod launches;
mod messages;
mod packet;
mod scan;
mod source;
mod suspects;
mod symptom;
mod text;

use std::io::{self, Read};

use aql_core::{DeviceAddress, GfxTarget, Status};
use hsa_backend::code_object::CodeObjectError;

use self::code::Code;
use self::collect::{Case, Collector};
use crate::dump::lines::Lines;
use crate::dump::{Encoding, Format, format};

/// How a log is read.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    gfx: Option<GfxTarget>,
    encoding: Option<Encoding>,
}

impl Options {
    /// Checks packets against the limits of this GPU, in place of any that the log names.
    pub fn with_gfx(self, gfx: GfxTarget) -> Self {
        Self { gfx: Some(gfx), ..self }
    }

    /// Reads the log in this encoding, unless it has a byte-order mark. The default is UTF-8.
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }
}

/// Why a log could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading failed.
    #[error(transparent)]
    Input(#[from] io::Error),
    /// There was nothing to read.
    #[error("it is empty")]
    Empty,
    /// It is another kind of file, such as a compressed one.
    #[error("this is {description}")]
    #[non_exhaustive]
    NotText {
        /// What it is instead, in words for the user.
        description: &'static str,
    },
}

/// What is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blame {
    /// The launch: its sizes or its addresses.
    Packet,
    /// The code that was running.
    Kernel,
    /// The GPU's packet processor, which could not reach the queue or what a packet names.
    Fetcher,
    /// None of those, or the log does not show which.
    Unknown,
}

impl Blame {
    /// A stable name, such as `kernel`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Packet => "packet",
            Self::Kernel => "kernel",
            Self::Fetcher => "fetcher",
            Self::Unknown => "unknown",
        }
    }
}

/// One thing that went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incident {
    /// The line of the log at which it starts, counted from 1.
    pub line: u64,
    /// What is at fault.
    pub blame: Blame,
    /// The status that the queue stopped with.
    pub status: Option<Status>,
    /// The demangled name of the kernel.
    pub kernel: Option<String>,
    /// The address that faulted. A GPU gives only its page.
    pub address: Option<DeviceAddress>,
    /// What stopped, why, and what to try next, a sentence or two in each item.
    pub explanation: Vec<String>,
}

/// What a log says about crashes.
#[derive(Debug)]
pub struct Log {
    cases: Vec<Case>,
    gfx: Option<GfxTarget>,
    code: Code,
    warnings: Vec<String>,
}

impl Log {
    /// Reads a log to its end.
    ///
    /// # Errors
    /// If `input` cannot be read, is empty or is not text.
    pub fn read(input: impl Read, options: &Options) -> Result<Self, Error> {
        let (sample, rest) = format::sample(input)?;
        if sample.is_empty() {
            return Err(Error::Empty);
        }
        if let Some(description) = format::foreign_kind(&sample) {
            return Err(Error::NotText { description });
        }
        let encoding = options.encoding.unwrap_or(Encoding::UTF_8);
        let mut collector = Collector::new(options.gfx);
        scan::scan(Lines::new(sample.as_slice().chain(rest), encoding), &mut collector)?;
        let log = collector.finish();
        // A crash can leave zero bytes in a log, so they count only if nothing else was found.
        if log.cases.is_empty()
            && options.encoding.is_none()
            && Format::of(&sample) == Format::Binary
        {
            return Err(Error::NotText {
                description: "binary, not a log; for a ring dump, try aql decode",
            });
        }
        Ok(log)
    }

    /// Makes [`incidents`](Self::incidents) also check each launch against its kernel in `file`,
    /// which is a program, a library or a code object.
    ///
    /// # Errors
    /// If `file` is damaged, or holds no code for an AMD GPU.
    pub fn add_code(&mut self, file: &[u8]) -> Result<(), CodeObjectError> {
        let wanted = self.cases.iter().filter_map(|case| case.suspects(self.gfx).kernel);
        self.code.add(file, &wanted.collect::<Vec<_>>())
    }

    /// What went wrong, in the order of the log. A healthy log has no incident.
    pub fn incidents(&self) -> Vec<Incident> {
        self.cases.iter().map(|case| explain::explain(case, self.gfx, &self.code)).collect()
    }

    /// Reasons why the incidents may be incomplete, such as a limit that the log passed.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
