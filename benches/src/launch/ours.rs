//! Our side: hsa-backend's public interface.

use aql_core::Geometry;
use hsa_backend::{Agent, Arg, Batch, Buffer, Kernel, Launch, MemoryKind, Queue, Submission};

use super::burst::{GATE_TIMEOUT_MS, STATUS_OFFSET, Side, Words};
use super::workload::{Code, LAUNCHES, Shape, WORKGROUP, Workload, patched};
use crate::{Error, RamRing, TIMEOUT};

pub(super) struct Ours {
    submitter: Submitter,
    kernels: Kernels,
}

enum Submitter {
    Stream { queue: Queue, last: Option<Submission> },
    Replay { queue: Queue, batch: Batch, last: Option<Submission> },
}

struct Kernels {
    fill: Kernel,
    spin: Kernel,
    gate: Buffer,
    cells: [Buffer; 2],
}

impl Kernels {
    fn record(&self, batch: &mut Batch, patch: Shape) -> Result<(), Error> {
        let mut shapes = [Shape::Narrow; LAUNCHES];
        patched().for_each(|index| shapes[index] = patch);
        for shape in shapes {
            // SAFETY: `fill` stays within `count` cells, which every buffer has.
            self.with_fill(shape, |fill| unsafe { batch.launch(fill) }.map(drop))??;
        }
        Ok(())
    }

    /// Describes a launch of `fill` afresh, as a caller whose launches all differ would.
    #[inline]
    fn with_fill<T>(&self, shape: Shape, then: impl FnOnce(&Launch<'_>) -> T) -> Result<T, Error> {
        let shape = std::hint::black_box(shape);
        let count = shape.cells();
        let cells = &self.cells[shape as usize];
        let args = [Arg::Buffer(cells), Arg::of(&count), Arg::of(&0u32), Arg::of(&0u32)];
        Ok(then(&Launch::new(&self.fill, geometry(shape)?, &args)))
    }
}

#[inline]
fn geometry(shape: Shape) -> Result<Geometry, Error> {
    Ok(Geometry::from_workgroups([shape.workgroups()], [WORKGROUP])?)
}

fn words(buffer: &Buffer) -> &Words {
    // SAFETY: each buffer here is aligned, this long, and reached by the host only through atomics.
    unsafe { buffer.as_ptr().expect("it is host memory").cast().as_ref() }
}

impl Ours {
    pub(super) fn new(agent: &Agent, code: Code, workload: Workload) -> Result<Self, Error> {
        let buffer = || agent.allocate(MemoryKind::FineGrained, size_of::<Words>());
        // SAFETY: the code objects are as clang built them.
        let (fill, spin) = unsafe { (agent.load(code.fill)?, agent.load(code.spin)?) };
        let kernels = Kernels {
            fill: fill.kernel("fill")?,
            spin: spin.kernel("spin")?,
            gate: buffer()?,
            cells: [buffer()?, buffer()?],
        };
        let builder = agent.queue().size(RamRing::SLOTS as u32);
        let submitter = if workload == Workload::Launch {
            Submitter::Stream { queue: builder.build()?, last: None }
        } else {
            let mut batch = agent.batch();
            kernels.record(&mut batch, Shape::Narrow)?;
            Submitter::Replay { queue: builder.build()?, batch, last: None }
        };
        Ok(Self { submitter, kernels })
    }
}

impl Side for Ours {
    fn gate(&self) -> &Words {
        words(&self.kernels.gate)
    }

    fn cells(&self, shape: Shape) -> &Words {
        words(&self.kernels.cells[shape as usize])
    }

    fn hold(&mut self) -> Result<(), Error> {
        let Kernels { spin, gate, .. } = &self.kernels;
        let args =
            [Arg::Buffer(gate), Arg::BufferAt(gate, STATUS_OFFSET), Arg::of(&GATE_TIMEOUT_MS)];
        let spin = Launch::new(spin, Geometry::SINGLE, &args);
        match &mut self.submitter {
            // SAFETY: `spin` touches only these two words.
            Submitter::Stream { queue, .. } => drop(unsafe { queue.launch(&spin, TIMEOUT) }?),
            // SAFETY: as above.
            Submitter::Replay { queue, .. } => drop(unsafe { queue.launch(&spin, TIMEOUT) }?),
        }
        Ok(())
    }

    fn patch(&mut self, shape: Shape) -> Result<(), Error> {
        let Submitter::Replay { batch, .. } = &mut self.submitter else {
            return Err("a stream has no recording".into());
        };
        // A recorded grid cannot be patched.
        batch.clear();
        self.kernels.record(batch, shape)?;
        Ok(())
    }

    fn submit(&mut self) -> Result<(), Error> {
        match &mut self.submitter {
            Submitter::Stream { queue, last } => {
                for _ in 0..LAUNCHES {
                    // SAFETY: `fill` stays within `count` cells, which every buffer has.
                    *last = Some(self.kernels.with_fill(Shape::Narrow, |fill| unsafe {
                        queue.launch(fill, TIMEOUT)
                    })??);
                }
            }
            Submitter::Replay { queue, batch, last, .. } => {
                *last = Some(queue.submit(batch, TIMEOUT)?);
            }
        }
        Ok(())
    }

    fn synchronize(&mut self) -> Result<(), Error> {
        match &mut self.submitter {
            Submitter::Stream { last, .. } | Submitter::Replay { last, .. } => {
                last.take().map_or(Ok(()), |last| last.wait(TIMEOUT))?;
            }
        }
        Ok(())
    }
}
