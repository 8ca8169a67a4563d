//! The cases of `compare`.

use hsa_backend::{Access, Ordered, Single, Standard};

use crate::launch::{self, Workload};
use crate::rocm::Peer;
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
    pub(crate) needs: Needs,
    run: Run,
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

/// What a case needs of the machine. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Needs {
    Nothing,
    Rocr,
    Hip,
}

type Run = fn(Method) -> Result<Outcome, Error>;

const TEXTBOOK: &str = "textbook C";
const CROSSBEAM: &str = "crossbeam ArrayQueue";

impl Case {
    /// Every case. Those against HIP come last, since its threads and queues outlive them.
    pub const ALL: [Self; 14] = [
        Self::rocm("rocm-default", TEXTBOOK, 1.0, |method| {
            rocm::run::<Ordered, 1>(Access::Runtime, Peer::Textbook, method)
        }),
        Self::rocm("rocm-mutex", "C under a mutex", 1.25, |method| {
            rocm::run::<Ordered, 1>(Access::Runtime, Peer::Mutex, method)
        }),
        Self::rocm("rocm-standard", TEXTBOOK, 1.1, |method| {
            rocm::run::<Standard, 1>(Access::Runtime, Peer::Textbook, method)
        }),
        Self::rocm("rocm-direct", TEXTBOOK, 2.0, |method| {
            rocm::run::<Ordered, 1>(Access::Direct, Peer::Textbook, method)
        }),
        Self::rocm("rocm-single", TEXTBOOK, 4.0, |method| {
            rocm::run::<Single, 1>(Access::Direct, Peer::Textbook, method)
        }),
        Self::rocm("rocm-batch", TEXTBOOK, 8.0, |method| {
            rocm::run::<Ordered, 64>(Access::Runtime, Peer::Textbook, method)
        }),
        Self::new("floor", "the same steps by hand", 0.95, floor::run),
        Self::new("stream-1", CROSSBEAM, 1.2, stream::one_ordered),
        Self::new("stream-single", "rtrb", 0.8, stream::single),
        Self::new("stream-8", CROSSBEAM, 1.2, stream::eight_standard),
        Self::new("stream-8-ordered", "mutex around Single", 0.8, stream::eight_ordered),
        Self::hip("launch", "hipModuleLaunchKernel", 6.0, |method| {
            launch::run(Workload::Launch, method)
        }),
        Self::hip("replay", "hipGraphLaunch", 3.0, |method| launch::run(Workload::Replay, method)),
        Self::hip("replay-patched", "HIP's node updates and hipGraphLaunch", 3.0, |method| {
            launch::run(Workload::PatchedReplay, method)
        }),
    ];

    const fn new(name: &'static str, peer: &'static str, target: f64, run: Run) -> Self {
        Self { name, peer, target, needs: Needs::Nothing, run }
    }

    const fn rocm(name: &'static str, peer: &'static str, target: f64, run: Run) -> Self {
        Self { needs: Needs::Rocr, ..Self::new(name, peer, target, run) }
    }

    const fn hip(name: &'static str, peer: &'static str, target: f64, run: Run) -> Self {
        Self { needs: Needs::Hip, ..Self::new(name, peer, target, run) }
    }

    /// Times both sides. It is an error if a packet does not arrive.
    pub fn run(&self, method: Method) -> Result<Outcome, Error> {
        (self.run)(method)
    }
}
