//! Asynchronous copies and fills.
//!
//! A copy is handed to the driver only once all that it depends on has happened. ROCr would take the
//! dependencies too, but it runs all copies of one direction through one queue. A copy that waited
//! there would hold up every other in the process, and for ever if its dependency failed.

mod job;
mod scheduler;

use zerocopy::{Immutable, IntoBytes};

pub(crate) use self::job::{Job, Source};
pub(crate) use self::scheduler::Copier;
use crate::{Agent, Buffer, CopyError, Error, Event};

impl Agent {
    /// Copies all of `from` to `to`, once each event in `after` has happened. Both stay alive until it
    /// has finished. If one of those events never will happen, the copy's own fails in the same way.
    ///
    /// The agent's copy engine does it, directly, wherever the two buffers are. Copies are in no order
    /// with each other or with any queue, except through events.
    ///
    /// # Errors
    ///
    /// If the buffers differ in length, overlap, or are another agent's and not
    /// [shared](Buffer::share_with) with this one.
    pub fn copy(&self, to: &Buffer, from: &Buffer, after: &[Event]) -> Result<Event, Error> {
        Job::new(self, to, Source::Buffer(from.clone()))?.after(after.iter().cloned()).start()
    }

    /// Fills `to` with repeats of `pattern`, such as `&0_u8` or `&1.0_f32`, as a [copy](Self::copy) would.
    pub fn fill<T: IntoBytes + Immutable + ?Sized>(
        &self,
        to: &Buffer,
        pattern: &T,
        after: &[Event],
    ) -> Result<Event, Error> {
        let source = Source::Pattern(pattern.as_bytes().into());
        Job::new(self, to, source)?.after(after.iter().cloned()).start()
    }
}

/// Refuses two buffers that cannot be the ends of one copy.
pub(crate) fn check_ends(to: &Buffer, from: &Buffer) -> Result<(), Error> {
    let len = to.len();
    if len != from.len() {
        return Err(CopyError::Lengths { to: len, from: from.len() }.into());
    }
    let overlap = |one: u64, other: u64| one.abs_diff(other) < len as u64;
    // Two runtimes may use the same addresses, and memory that was registered twice has two.
    let is_one_space = to.agent().system().is(from.agent().system());
    let on_host = to.host_address().zip(from.host_address());
    let (to, from) = (to.address(), from.address());
    if (is_one_space && overlap(to.get(), from.get()))
        || on_host.is_some_and(|(to, from)| overlap(to, from))
    {
        return Err(CopyError::Overlap { to, from, len }.into());
    }
    Ok(())
}
