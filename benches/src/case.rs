//! The cases of `compare`.

use hsa_backend::{Access, Ordered, Single};

use crate::{Error, Method, Timing, floor, rocm, stream};

/// One way to submit, and the peer that it is timed against.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// What `--case` calls it.
    pub name: &'static str,
    /// What we are compared with.
    pub peer: &'static str,
    /// The least that the peer's time over ours is meant to be.
    pub target: f64,
    run: fn(Method) -> Result<Outcome, Error>,
}

/// What came of a case in which no packet was lost.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It ran.
    Measured {
        /// Our time.
        ours: Timing,
        /// The peer's time.
        peer: Timing,
    },
    /// It cannot run on this machine, for this reason.
    Skipped(String),
}

const TEXTBOOK: &str = "textbook C";
const CROSSBEAM: &str = "crossbeam ArrayQueue";

impl Case {
    /// Every case.
    pub const ALL: [Self; 9] = [
        Self::new("rocm-default", TEXTBOOK, 1.5, |method| {
            rocm::run::<Ordered, 1>(Access::Runtime, method)
        }),
        Self::new("rocm-direct", TEXTBOOK, 2.0, |method| {
            rocm::run::<Ordered, 1>(Access::Direct, method)
        }),
        Self::new("rocm-single", TEXTBOOK, 5.0, |method| {
            rocm::run::<Single, 1>(Access::Direct, method)
        }),
        Self::new("rocm-batch", TEXTBOOK, 10.0, |method| {
            rocm::run::<Ordered, 64>(Access::Runtime, method)
        }),
        Self::new("floor", "the same steps by hand", 0.9, floor::run),
        Self::new("stream-1", CROSSBEAM, 1.2, stream::one_ordered),
        Self::new("stream-single", "rtrb", 1.0, stream::single),
        Self::new("stream-8", CROSSBEAM, 0.7, stream::eight_standard),
        Self::new("stream-8-ordered", "mutex around Single", 0.6, stream::eight_ordered),
    ];

    const fn new(
        name: &'static str,
        peer: &'static str,
        target: f64,
        run: fn(Method) -> Result<Outcome, Error>,
    ) -> Self {
        Self { name, peer, target, run }
    }

    /// Times both sides. It is an error if a packet does not arrive.
    pub fn run(&self, method: Method) -> Result<Outcome, Error> {
        (self.run)(method)
    }
}
