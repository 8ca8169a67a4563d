//! Our side: hsa-backend's public interface.

use aql_core::Geometry;
use hsa_backend::{
    Agent, Arg, Batch, Buffer, Kernel, Launch, MemoryKind, Queue, StepId, Stream, Submission,
};

use super::burst::{GATE_TIMEOUT_MS, STATUS_OFFSET, Side, Words};
use super::workload::{Code, LAUNCHES, Shape, WORKGROUP, Workload, patched};
use crate::{Error, RamRing, TIMEOUT};

pub(super) struct Ours {
    submitter: Submitter,
    kernels: Kernels,
}

#[allow(clippy::large_enum_variant, reason = "each case makes only one")]
enum Submitter {
    Stream(Stream),
    Replay { queue: Queue, batch: Batch, patched: Vec<StepId>, last: Option<Submission> },
}

struct Kernels {
    fill: Kernel,
    spin: Kernel,
    gate: Buffer,
    cells: [Buffer; 2],
}

impl Kernels {
    /// Describes a launch of `fill` afresh, as a caller whose launches all differ would.
    #[inline]
    fn with_fill<T>(&self, then: impl FnOnce(&Launch<'_>) -> T) -> Result<T, Error> {
        let shape = std::hint::black_box(Shape::Narrow);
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
            Submitter::Stream(builder.build_stream()?)
        } else {
            let mut batch = agent.batch();
            let mut steps = Vec::new();
            for _ in 0..LAUNCHES {
                // SAFETY: `fill` stays within `count` cells, which every buffer has.
                steps.push(
                    kernels
                        .with_fill(|fill| unsafe { batch.launch(fill) }.map(|step| step.id()))??,
                );
            }
            let patched = patched().map(|index| steps[index]).collect();
            Submitter::Replay { queue: builder.build()?, batch, patched, last: None }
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
            Submitter::Stream(stream) => unsafe { stream.launch(&spin, TIMEOUT) }?,
            // SAFETY: as above.
            Submitter::Replay { queue, .. } => drop(unsafe { queue.launch(&spin, TIMEOUT) }?),
        }
        Ok(())
    }

    fn patch(&mut self, shape: Shape) -> Result<(), Error> {
        let Submitter::Replay { batch, patched, .. } = &mut self.submitter else {
            return Err("a stream has no recording".into());
        };
        for &step in &*patched {
            // SAFETY: `fill` stays within `count` cells, which every buffer has.
            unsafe {
                batch.set_arg(step, 0, Arg::Buffer(&self.kernels.cells[shape as usize]))?;
                batch.set_arg(step, 1, Arg::of(&shape.cells()))?;
                batch.set_geometry(step, geometry(shape)?)?;
            }
        }
        Ok(())
    }

    fn submit(&mut self) -> Result<(), Error> {
        match &mut self.submitter {
            Submitter::Stream(stream) => {
                for _ in 0..LAUNCHES {
                    // SAFETY: `fill` stays within `count` cells, which every buffer has.
                    self.kernels.with_fill(|fill| unsafe { stream.launch(fill, TIMEOUT) })??;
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
            Submitter::Stream(stream) => stream.synchronize(TIMEOUT)?,
            Submitter::Replay { last, .. } => {
                last.take().map_or(Ok(()), |last| last.wait(TIMEOUT))?;
            }
        }
        Ok(())
    }
}
