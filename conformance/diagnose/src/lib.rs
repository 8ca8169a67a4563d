//! Finds AQL packets in memory dumps and ROCm logs, and says what is wrong with them. [`crash`]
//! explains the log of a program that died, and [`inspect`] a program that hangs.
//!
//! ```
//! use aql_diagnose::dump::{self, Event};
//!
//! let log = format!("slot 7 holds 0315{}", "00".repeat(62));
//! let mut names = Vec::new();
//! dump::read(log.as_bytes(), |event| {
//!     match event {
//!         Event::Packet(found) => names.push(dump::examine(&found, None).0.name()),
//!         Event::Problem(problem) => eprintln!("{problem}"),
//!     }
//!     Ok(())
//! })?;
//! assert_eq!(names, ["barrier_and"]);
//! # Ok::<(), dump::Error>(())
//! ```
#![forbid(unsafe_code)]

pub mod crash;
mod demangle;
pub mod dump;
pub mod inspect;
