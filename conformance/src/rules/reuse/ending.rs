//! Each way in which a queue can end, and each thing that the next one could inherit from it.

use std::fmt;

use aql_core::{Geometry, PacketId};
use aql_window::checksum;
use hsa_backend::MemoryKind;

use crate::fixture::{
    Cause, Checked, Field, Fixture, ManualQueue, PacketKind, Stall, Stalled, ensure_eq, in_case,
};
use crate::rules::barrier::among;
use crate::rules::dispatch::Tally;

#[derive(Clone, Copy)]
enum Ending {
    Finished,
    Abandoned(Stall),
    /// With a barrier-AND that has found all its dependencies met but the last.
    AlmostMet,
    Failed(Cause),
    /// With a bad packet behind a kernel, so that the queue may have failed while that runs.
    FailedBehindAKernel,
}

/// The first thing that a new queue does, and so the one that would meet what was left.
#[derive(Clone, Copy)]
enum Beginning {
    /// A packet with the barrier bit, which has no earlier work to wait for.
    Marker,
    Dependency(usize),
    Stalled(Stall),
    Grid,
    Checksum,
    /// A lap of a larger ring.
    Lap,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a queue that follows ")?;
        match self {
            Self::Finished => f.write_str("one that finished"),
            Self::Abandoned(stall) => write!(f, "an abandoned one that had {stall}"),
            Self::AlmostMet => f.write_str("an abandoned one whose barrier lacked one dependency"),
            Self::Failed(cause) => write!(f, "one that failed on {cause}"),
            Self::FailedBehindAKernel => f.write_str("one that had a bad packet behind a kernel"),
        }
    }
}

pub(super) fn follows_every_ending(f: &Fixture) -> Checked {
    f.need_control()?;
    let has_kernels = f.has_kernels()?;
    let mut endings = vec![Ending::Finished, Ending::AlmostMet];
    endings.extend(f.stalls()?.into_iter().map(Ending::Abandoned));
    endings.extend(f.causes()?.into_iter().map(Ending::Failed));
    endings.extend(has_kernels.then_some(Ending::FailedBehindAKernel));

    let mut beginnings = vec![Beginning::Marker, Beginning::Lap, Beginning::Dependency(0)];
    beginnings.extend(has_kernels.then_some(Beginning::Grid));
    let has_sums = f.window().is_ok() && f.info().limits.agent_dispatch;
    beginnings.extend(has_sums.then_some(Beginning::Checksum));
    for ending in endings {
        let own: Vec<_> = match ending {
            Ending::Abandoned(stall) => vec![Beginning::Stalled(stall)],
            Ending::AlmostMet => {
                let barriers = f.barrier_kinds().into_iter().map(Stall::Barrier);
                (1..4).map(Beginning::Dependency).chain(barriers.map(Beginning::Stalled)).collect()
            }
            _ => has_kernels.then_some(Beginning::Stalled(Stall::Spin)).into_iter().collect(),
        };
        for &beginning in beginnings.iter().chain(&own) {
            in_case(ending, f.nested(|f| follows(f, ending, beginning)))?;
        }
    }
    if has_kernels && f.abandon_within_a_grid()? {
        in_case("a queue that follows one abandoned within a grid", begin(f, Beginning::Grid))?;
    }
    Ok(())
}

fn follows(f: &Fixture, ending: Ending, beginning: Beginning) -> Checked {
    // This creates the spare queue now, so that it cannot take the old queue's place later.
    f.settle()?;
    let abandoned = end(f, ending)?;
    // When the new queue ends, it opens the old queue's gates too.
    begin(f, beginning)?;
    abandoned.map_or(Ok(()), |stalled| stalled.holds(f, "in a destroyed queue"))
}

/// Makes a queue, uses all its parts and ends it. Gives the packets that must then never complete.
fn end(f: &Fixture, ending: Ending) -> Checked<Option<Stalled>> {
    let queue = f.failing_queue()?;
    f.for_each_kind(|kind| queue.submit([&f.packet_of(kind)?]).map(drop))?;
    queue.finish()?;
    let mut stalled = None;
    match ending {
        Ending::Finished => {}
        Ending::Abandoned(stall) => stalled = Some(f.stall(&queue, stall)?),
        Ending::AlmostMet => {
            queue.submit([&f.all_of(among(Some(&f.signal(0)?), 4, &f.gate()?))?])?;
            f.wait_briefly()?;
        }
        Ending::Failed(cause) => drop(queue.fails_on(f, [&f.bad_packet(cause, &queue)?])?),
        Ending::FailedBehindAKernel => stalled = Some(f.stall_and_fail(&queue)?),
    }
    queue.inactivate()?;
    queue.close();
    Ok(stalled)
}

fn begin(f: &Fixture, beginning: Beginning) -> Checked {
    let size = f.size_near(if matches!(beginning, Beginning::Lap) { 64 } else { 16 });
    let queue = f.queue_from(f.queue_builder().size(size))?;
    match beginning {
        Beginning::Marker => queue.finish(),
        Beginning::Lap => queue.run_markers(size + 1),
        Beginning::Stalled(stall) => f.stall(&queue, stall)?.ends(f, &queue),
        Beginning::Dependency(position) => {
            let gate = f.gate()?;
            let barrier = f.all_of(among(Some(&f.signal(0)?), position, &gate))?;
            queue.submit([&barrier])?;
            f.briefly_pending([&barrier], format_args!("while dependency {position} is 1"))?;
            gate.store(0);
            f.completes([&barrier])
        }
        Beginning::Grid => {
            let tally = Tally::new(f, Geometry::from_work_items([5, 3, 2], [2, 1, 1])?)?;
            queue.run(&tally.fill)?;
            tally.check(1)
        }
        Beginning::Checksum => sums_from_0(f, &queue),
    }
}

fn sums_from_0(f: &Fixture, queue: &ManualQueue<'_>) -> Checked {
    let sum = f.buffer(MemoryKind::FineGrained, 8)?;
    let call = f.packet_of(PacketKind::AgentDispatch)?;
    // SAFETY: the fixture keeps the 8 bytes of the sum.
    let call = unsafe { call.with(Field::RETURN_ADDRESS, sum.address().get()) };
    queue.run(&call)?;
    let expected = checksum(PacketId::new(0), &call.packet());
    ensure_eq("the first checksum", u64::from_le(sum.read(0)?), expected)
}
