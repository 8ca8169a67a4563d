//! Finds the queues of a running ROCm process, and says why they do not move.
//!
//! The process is only read. It is not stopped, and needs no symbols.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! let report = aql_diagnose::inspect::process(4242, Duration::from_secs(2))?;
//! for finding in &report.findings {
//!     println!("{}: {} {}", finding.kind.name(), finding.message, finding.advice);
//! }
//! # Ok::<(), aql_diagnose::inspect::Error>(())
//! ```

mod address_space;
mod cause;
mod dependency;
mod explain;
mod head;
mod kernel_names;
mod mapping;
mod process;
mod report;
mod ring;
mod search;
mod watch;

use std::io::{self, BufRead};
use std::time::Duration;

use self::address_space::AddressSpace;
#[doc(hidden)]
pub use self::address_space::Memory;
use self::kernel_names::KernelNames;
pub use self::process::{Error, process};
pub use self::report::{Finding, FindingKind, PendingPacket, Queue, QueueState, Report};

/// Inspects any `memory`, whose mappings `smaps` lists in the format of `/proc/PID/smaps`.
///
/// This is for the project's own tests and fuzz target. It may change in any release.
///
/// # Errors
/// If `smaps` cannot be read. Memory that cannot be read is no error.
#[doc(hidden)]
pub fn memory(memory: &dyn Memory, smaps: impl BufRead, watch: Duration) -> io::Result<Report> {
    let space = AddressSpace::new(memory, mapping::parse(smaps)?);
    let mut names = KernelNames::new(&space);
    let rings = search::find_rings(&space);
    let observations = watch::observe(&space, &mut names, &rings, watch);
    let causes = cause::root_causes(&space, &observations);
    let findings = causes.iter().map(|cause| explain::finding(cause, &observations)).collect();
    let queues = observations.into_iter().map(|observation| observation.queue).collect();
    Ok(Report { queues, findings })
}
