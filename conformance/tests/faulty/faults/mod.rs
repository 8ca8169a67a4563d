//! The faults, by the topic of their rule. Those named for gem5 or phsa are real.

mod barriers;
mod dispatches;
mod errors;
mod extensions;
mod indices;
mod ordering;
mod producers;
mod queues;
mod signals;

use crate::fault::Fault;

/// What a rule says when it waits in vain for a packet.
const NEVER_COMPLETES: &str = "the completion signal falls to";
/// What it says when a packet should have waited.
const RUNS_EARLY: &str = "the packet stays pending";

pub(crate) fn all() -> impl Iterator<Item = Fault> + Send {
    let families = [
        queues::FAULTS,
        indices::FAULTS,
        ordering::FAULTS,
        barriers::FAULTS,
        signals::FAULTS,
        dispatches::FAULTS,
        errors::FAULTS,
        extensions::FAULTS,
        producers::FAULTS,
    ];
    families.into_iter().flatten().copied()
}
