//! Loom models of the shipped code. Run them with `.ci/run loom`.
//!
//! Each module is named for the source file whose orderings it exercises most, which is where
//! `.ci/loom/2-weakened.sh` looks first.
#![cfg(loom)]

#[path = "../ring/numbered.rs"]
mod numbered;
#[macro_use]
mod scenario;
mod world;

mod bus;
mod halves;
mod ordered;
mod read_ahead;
mod single;
mod standard;
mod wakeup;

/// The seam, for the source file that `halves` includes.
mod sync {
    pub(crate) use loom::sync::atomic as bus;
}

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How much of a model loom explores.
#[derive(Clone, Copy, Debug)]
enum Bound {
    /// Every execution with at most this many preemptions.
    Preemptions(usize),
    Exhaustive,
}

/// Runs every execution within `bound`, and says how many of them returned true.
/// `LOOM_MAX_PREEMPTIONS` overrides a number of preemptions.
fn explore(bound: Bound, model: impl Fn() -> bool + Send + Sync + 'static) -> u64 {
    let mut builder = loom::model::Builder::new();
    let bound = match (bound, builder.preemption_bound) {
        (Bound::Preemptions(_), Some(most)) => Bound::Preemptions(most),
        _ => bound,
    };
    builder.preemption_bound = match bound {
        Bound::Preemptions(most) => Some(most),
        Bound::Exhaustive => None,
    };
    // Loom reports either limit as a pass, so the environment may not set them.
    (builder.max_duration, builder.max_permutations) = (None, None);

    let counts = Arc::new([const { AtomicU64::new(0) }; 2]);
    let tally = Arc::clone(&counts);
    builder.check(move || {
        tally[usize::from(model())].fetch_add(1, Relaxed);
    });
    let [without, with] = counts.each_ref().map(|count| count.load(Relaxed));
    let name = std::thread::current().name().unwrap_or("model").to_owned();
    println!("{name}: {bound:?}, {} executions", without + with);
    with
}
