//! Work whose barriers, waits and fences follow from what each step reads and writes.
//!
//! ```
//! # use std::time::Duration;
//! # use hsa_backend::{MemoryKind, mock::Mock};
//! # let (agent, timeout) = (Mock::new().agent(), Duration::from_secs(10));
//! let arena = agent.allocate(MemoryKind::Device, 16)?;
//! let (left, right) = (arena.view(0, 8)?, arena.view(8, 8)?);
//!
//! let mut graph = agent.graph();
//! graph.fill(&left, &7_u32)?;
//! graph.copy(&right, &left)?.label("mirror");
//!
//! let (mut plan, queue) = (graph.plan()?, agent.queue().build()?);
//! plan.verifier().verify()?;
//! plan.submit(&[&queue], timeout)?.wait(timeout)?;
//! assert_eq!(arena.read::<[u32; 4]>(0)?, [7; 4]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// A graph records its steps in a batch that is never submitted. The `planner` sees only their spans,
// and gives a schedule. A `plan` makes one batch of that for each queue, which `patch` changes,
// `replay` submits and `report` describes. The `verifier` shares only `span` with the planner.
mod patch;
mod plan;
mod planner;
mod replay;
mod report;
mod span;
mod span_index;
mod verifier;

use std::collections::{HashMap, HashSet};
use std::fmt;

use zerocopy::{Immutable, IntoBytes};

pub use self::patch::Patched;
pub use self::plan::{Plan, PlanError};
pub use self::report::{Count, Counts};
use self::span::{Footprints, Span};
pub use self::verifier::{Verifier, VerifyError};
use crate::copy::Source;
use crate::race::Use;
use crate::{Agent, Batch, Buffer, Error, Launch, LaunchError, StepId};

/// Launches, copies and fills, to be [planned](Self::plan) once and replayed.
///
/// The result is that of running the steps one after another, as they were recorded. Two steps may
/// overlap or change places unless one writes a byte of a [view](Buffer::view) that the other has.
#[derive(Clone)]
pub struct Graph {
    /// A copy or a fill is a marker here, which gives it an id and a label.
    steps: Batch,
    /// By the position of their step.
    transfers: HashMap<usize, Transfer>,
    /// For each step that has explicit edges, the steps that it follows.
    follows: HashMap<usize, Vec<usize>>,
    /// The steps at which an explicit edge starts.
    followed: HashSet<usize>,
}

/// A copy or a fill.
#[derive(Clone, Debug)]
struct Transfer {
    to: Buffer,
    source: Source,
}

impl Agent {
    /// An empty graph for this agent's queues.
    pub fn graph(&self) -> Graph {
        Graph {
            steps: self.batch(),
            transfers: HashMap::new(),
            follows: HashMap::new(),
            followed: HashSet::new(),
        }
    }
}

impl Graph {
    /// Adds a run of a kernel, after checking its geometry and its arguments.
    ///
    /// It counts as writing each of its buffers, except an [`Arg::Reads`](crate::Arg::Reads) and an
    /// [`Arg::Buffer`](crate::Arg::Buffer) that the kernel's metadata calls
    /// [read-only](crate::code_object::KernelInfo::read_only_args). Memory that it reaches through an
    /// [address](crate::Arg::Address), [packed](Launch::packed) bytes or a stored pointer must be
    /// named, with [`Step::reads`] or [`Step::writes`], or be covered by [`Step::after`].
    ///
    /// # Safety
    ///
    /// As for [`Batch::launch`], in any order with the steps that it does not depend on.
    pub unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Step<'_>, LaunchError> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.steps.launch(launch) }?;
        Ok(Step(self))
    }

    /// Adds a copy of all of `from` to `to`, as [`Agent::copy`] makes it.
    pub fn copy(&mut self, to: &Buffer, from: &Buffer) -> Result<Step<'_>, Error> {
        self.transfer(to, Source::Buffer(from.clone()))
    }

    /// Adds a fill of `to` with repeats of `pattern`, as [`Agent::fill`] makes it.
    pub fn fill<T: IntoBytes + Immutable + ?Sized>(
        &mut self,
        to: &Buffer,
        pattern: &T,
    ) -> Result<Step<'_>, Error> {
        self.transfer(to, Source::Pattern(pattern.as_bytes().into()))
    }

    /// The number of its steps.
    pub fn len(&self) -> usize {
        self.steps.step_count()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Plans it for one queue. Later changes to the graph and to the plan do not affect each other.
    pub fn plan(&self) -> Result<Plan, PlanError> {
        self.plan_for(1)
    }

    /// [Plans](Self::plan) it for from 1 to [`Plan::MAX_QUEUES`] queues, over which its independent
    /// launches are spread.
    pub fn plan_for(&self, queues: usize) -> Result<Plan, PlanError> {
        Plan::new(self, queues)
    }

    fn transfer(&mut self, to: &Buffer, source: Source) -> Result<Step<'_>, Error> {
        source.check(self.steps.agent(), to)?;
        self.transfers.insert(self.len(), Transfer { to: to.clone(), source });
        self.steps.marker();
        Ok(Step(self))
    }

    /// All that a step touches. An explicit edge is a byte that its start writes and its end reads.
    fn spans(&self, step: usize) -> impl Iterator<Item = Span> {
        let transfer = self.transfers.get(&step);
        let to = transfer.map(|it| (&it.to, Use::Write));
        let from = transfer.and_then(|it| match &it.source {
            Source::Buffer(from) => Some((from, Use::Read)),
            Source::Pattern(_) => None,
        });
        let buffers = to.into_iter().chain(from).chain(self.steps.buffers_at(step));
        let outgoing = self.followed.contains(&step).then(|| Span::of_edge(step, Use::Write));
        let incoming = self.follows.get(&step).into_iter().flatten();
        (buffers.filter_map(Span::of_buffer))
            .chain(outgoing)
            .chain(incoming.map(|&start| Span::of_edge(start, Use::Read)))
    }

    fn footprints(&self) -> Footprints {
        Footprints::new((0..self.len()).map(|step| self.spans(step)))
    }

    fn name(&self, step: usize) -> &str {
        self.steps.label_at(step).unwrap_or_else(|| match self.transfers.get(&step) {
            Some(transfer) => transfer.source.name(),
            None => self.steps.name_at(step),
        })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("agent", self.steps.agent())
            .field("steps", &Vec::from_iter((0..self.len()).map(|step| self.name(step))))
            .finish_non_exhaustive()
    }
}

/// The last step of a [`Graph`], to be adjusted in any order or ignored.
pub struct Step<'a>(&'a mut Graph);

impl Step<'_> {
    /// Its name, for [`after`](Self::after) and for the patches of a [`Plan`].
    pub fn id(&self) -> StepId {
        self.0.steps.id_at(self.position())
    }

    /// Says what errors, [timelines](crate::Timeline) and the plan's listing are to call the step.
    pub fn label(self, label: &str) -> Self {
        self.0.steps.last_step().label(label);
        self
    }

    /// Says that the step also reads `buffer`, and keeps that alive.
    pub fn reads(self, buffer: &Buffer) -> Self {
        self.0.steps.last_step().reads(buffer);
        self
    }

    /// Says that the step also writes `buffer` and may read it, and keeps that alive.
    pub fn writes(self, buffer: &Buffer) -> Self {
        self.0.steps.last_step().writes(buffer);
        self
    }

    /// Makes the step follow an `earlier` one and see its writes, even if they have no buffer in
    /// common, as two kernels that share a global variable do not.
    ///
    /// # Errors
    ///
    /// [`LaunchError::NoSuchStep`] unless that is an earlier step of this graph. The step stays
    /// recorded, without the edge.
    pub fn after(self, earlier: StepId) -> Result<Self, LaunchError> {
        let end = self.position();
        let start = self.0.steps.position_of(earlier).filter(|&start| start < end);
        let start = start.ok_or(LaunchError::NoSuchStep)?;
        self.0.follows.entry(end).or_default().push(start);
        self.0.followed.insert(start);
        Ok(self)
    }

    fn position(&self) -> usize {
        self.0.len() - 1
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.id()).finish()
    }
}
