//! The faults, by the topic of their rule. Those named for gem5 or phsa are real.

mod barriers;
mod dispatches;
mod errors;
mod extensions;
mod fields;
mod headers;
mod indices;
mod ordering;
mod producers;
mod queues;
mod signals;
mod state;
mod undefined;
mod window;

pub(crate) use self::headers::ignores_the_barrier_bit_on_or;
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
        headers::FAULTS,
        fields::FAULTS,
        undefined::FAULTS,
        state::FAULTS,
        window::FAULTS,
    ];
    families.into_iter().flatten().copied()
}
