//! The limits that an agent states, at their value and past it.

use std::collections::BTreeSet;

use aql_core::{Geometry, Status};
use aql_kernels::Kernel;
use aql_kernels::args::Lds;
use hsa_backend::Capabilities;

use super::dispatch::Tally;
use crate::fixture::{Checked, Field, Fixture, Stop, ensure_eq, in_case, need};

rules! {
    "LIMIT-01" Spec Safe group_memory_at_the_limit ["hsa.h"]
        "A workgroup gets all the group memory that it asks for, of any size up to the limit";
    "LIMIT-02" Spec Hazardous private_memory_at_the_limit ["hsa.h"]
        "A work-item may ask for any size of private memory up to the limit";
    "LIMIT-03" Spec Hazardous group_memory_past_the_limit ["HSA Runtime"]
        "Any group size past the limit is an error, on ROCm INVALID_ALLOCATION";
    "LIMIT-04" Spec Hazardous private_memory_past_the_limit ["HSA Runtime"]
        "Any private size past the limit is an error";
    "LIMIT-05" Amd Hazardous workgroup_past_the_limit ["ROCr, amd_aql_queue.cpp"]
        "A workgroup past the limit, along any axis or in all, is an error, on ROCm INVALID_ARGUMENT";
    "LIMIT-06" Spec Safe rings_of_every_size ["hsa.h"]
        "Rings of every size from the least to the greatest run their packets, also when full";
    "LIMIT-07" Spec Waits many_queues_at_once ["hsa.h"]
        "As many queues as the agent offers can all wait at once, and go on in any order";
    "LIMIT-08" Spec Waits more_kernels_than_it_overlaps ["HSA Runtime"]
        "However many dispatches are ready at once, each runs and completes once";
}

/// Values of a field of `bits` bits that exceed `limit`: the least one, `within` with each single high
/// bit set (which passes if the agent drops that bit), and the greatest (which overflows if rounded up).
fn past(limit: u32, within: u32, bits: u32) -> impl Iterator<Item = u32> {
    let greatest = u32::MAX >> (32 - bits);
    let high = (0..bits).map(move |bit| 1 << bit | within);
    let values = [limit.saturating_add(1)].into_iter().chain(high).chain([greatest]);
    values
        .filter(move |&value| limit < value && value <= greatest)
        .collect::<BTreeSet<_>>()
        .into_iter()
}

fn group_memory_at_the_limit(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let words = f.info().limits.group_segment_max_size / 4;
    // The workgroup is at its limit too.
    let width =
        f.info().limits.workgroup_max_size.min(f.kernel(Kernel::Lds)?.info().max_workgroup_size);
    let most = words.saturating_sub(Lds::FIXED_WORDS).min(1 << 16);
    [1, 129, most / 2 + 1, most.saturating_sub(1), most].into_iter().try_for_each(|dynamic| {
        let dynamic = dynamic.min(most);
        let intact = f.cells(2)?;
        let check = || {
            // SAFETY: it has as many workgroups as before.
            queue.run(&unsafe {
                f.lds(&intact, dynamic, 1)?.over([width * 2, 1, 1], [width, 1, 1])
            })?;
            intact.check("each workgroup's count of intact words", |_| Lds::FIXED_WORDS + dynamic)
        };
        in_case(format_args!("a group size of {}", (Lds::FIXED_WORDS + dynamic) * 4), check())
    })
}

fn private_memory_at_the_limit(f: &Fixture) -> Checked {
    let queue = f.failing_queue()?;
    let kernel = Kernel::ScratchSmall;
    let least = f.kernel(kernel)?.info().private_size;
    let most = f.info().limits.private_segment_max_size;
    let sizes = [least + 4, 1 << 12, 1 << 16, most.saturating_sub(4), most];
    need(least <= most, "private memory")?;
    for size in sizes.into_iter().filter(|size| (least..=most).contains(size)) {
        let intact = f.cells(2)?;
        // SAFETY: the kernel gets more than it needs.
        let step = unsafe { f.scratch(kernel, &intact, 1)?.with(Field::PRIVATE_SIZE, size) };
        queue.submit([&step])?;
        let case = format!("a private size of {size}");
        let has_ended = || Ok(step.is_done() || queue.error().is_some());
        in_case(&case, f.until("the kernel completes", || "it has not".into(), has_ended))?;
        match queue.error() {
            None => {}
            // ROCr has a lower limit than newer GPUs, and needs memory for every wave that they hold.
            Some(error) if error.status == Status::OUT_OF_RESOURCES && !f.is_controllable() => {
                f.note(format_args!("the runtime refused {case}"));
                break;
            }
            Some(error) => return in_case(case, Err(Stop::fail("no queue error", error))),
        }
        let words = kernel.scratch_words();
        in_case(case, intact.check("each work-item's count of intact words", |_| words))?;
    }
    Ok(())
}

fn group_memory_past_the_limit(f: &Fixture) -> Checked {
    past(f.info().limits.group_segment_max_size, 0, 32).try_for_each(|size| {
        // SAFETY: if it runs at all, it runs a kernel that touches no memory.
        let step = unsafe { f.nop()?.with(Field::GROUP_SIZE, size) };
        let refused = f.refuses_with(&step, Status::INVALID_ALLOCATION);
        in_case(format_args!("a group size of {size}"), refused)
    })
}

fn private_memory_past_the_limit(f: &Fixture) -> Checked {
    // Hardware may overlook the size if the kernel has no private memory.
    let kernel = Kernel::ScratchSmall;
    let needed = f.kernel(kernel)?.info().private_size;
    let sizes = past(f.info().limits.private_segment_max_size, needed, 32);
    // ROCr 6 and 7 neither serve nor refuse the greatest size, so the queue would hang.
    sizes.filter(|&size| size < u32::MAX || f.is_controllable()).try_for_each(|size| {
        // SAFETY: if it runs at all, the kernel gets more than it needs.
        let step = unsafe { f.scratch(kernel, &f.cells(1)?, 1)?.with(Field::PRIVATE_SIZE, size) };
        let status = in_case(format_args!("a private size of {size}"), f.refuses(&step))?;
        f.note(format_args!("it gave {status:?}"));
        Ok(())
    })
}

fn workgroup_past_the_limit(f: &Fixture) -> Checked {
    let limits = &f.info().limits;
    let most = limits.workgroup_max_size;
    let mut shapes = Vec::new();
    for axis in 0..3 {
        for size in past(limits.workgroup_max_dim[axis].into(), 1, 16) {
            let mut shape = [1; 3];
            shape[axis] = size;
            shapes.push(shape);
        }
        // Each axis is within its own limit. The last two volumes are 0 in 16 bits.
        for mut shape in [[most / 2 + 1, 2, 1], [most / 4 + 1, 2, 2], [256, 256, 1], [64, 32, 32]] {
            shape.rotate_right(axis);
            let is_excess = shape.map(u64::from).iter().product::<u64>() > most.into();
            shapes.extend((is_excess && shape.iter().all(|&size| size < 1 << 16)).then_some(shape));
        }
    }
    need(!shapes.is_empty(), "a workgroup limit that a packet can exceed")?;
    shapes.into_iter().try_for_each(|shape| {
        // SAFETY: if it runs at all, it runs a kernel that touches no memory.
        let step = unsafe { f.nop()?.over(shape, shape) };
        let refused = f.refuses_with(&step, Status::INVALID_ARGUMENT);
        in_case(format_args!("a workgroup of {shape:?}"), refused)
    })
}

fn rings_of_every_size(f: &Fixture) -> Checked {
    let info = f.info();
    let sizes = (0..32).map(|log| 1 << log);
    let most_packets = f.rounds(1024).end.max(64);
    for size in sizes.filter(|size| (info.min_queue_size..=info.max_queue_size).contains(size)) {
        let count = size.min(most_packets);
        // If the agent lets them, the packets cross the end of the ring.
        let first = (size - count / 2).into();
        let queue = f.queue_from(f.starting_near(f.queue_builder().size(size), first))?;
        let marker = f.marker()?.counting(count);
        let ids = queue.stage((0..count).map(|_| &marker))?;
        ids.clone().rev().for_each(|id| queue.publish(id));
        queue.ring(ids.end - 1);
        in_case(format_args!("a ring of {size} slots"), f.completes([&marker]))?;
    }
    if info.max_queue_size > most_packets && !f.has(Capabilities::PRESET_PACKET_ID) {
        f.note(format_args!("only the first {most_packets} slots of a ring were used"));
    }
    Ok(())
}

/// How many queues a rule may count on. A GPU's runtime keeps some of those that it advertises.
pub(super) fn usable_queues(f: &Fixture) -> u32 {
    f.info().max_queues.min(if f.window().is_ok() { 256 } else { 8 })
}

fn many_queues_at_once(f: &Fixture) -> Checked {
    let count = usable_queues(f);
    let mut waiting = Vec::new();
    for number in 1..=count {
        let builder = f.queue_builder().size(f.info().min_queue_size);
        let queue = in_case(format_args!("queue {number} of {count}"), f.queue_from(builder))?;
        let gate = f.gate()?;
        let barrier = f.after(&gate)?;
        queue.submit([&barrier])?;
        waiting.push((queue, gate, barrier));
    }
    // A queue in the middle goes while the others wait, and so does each at either end.
    while !waiting.is_empty() {
        let (queue, gate, barrier) = waiting.remove(f.random() as usize % waiting.len());
        ensure_eq("whether a barrier has completed behind its gate", barrier.is_done(), false)?;
        gate.store(0);
        in_case(format_args!("{} other queues waiting", waiting.len()), f.completes([&barrier]))?;
        queue.finish_and_close()?;
    }
    Ok(())
}

fn more_kernels_than_it_overlaps(f: &Fixture) -> Checked {
    let queue = f.queue_from(f.queue_builder().size(f.size_near(128)))?;
    let flag = f.flag()?;
    let count = queue.half().min(34);
    let waiters = (0..count).map(|_| f.spin(&flag)).collect::<Checked<Vec<_>>>()?;
    let tallies =
        (0..count).map(|_| Tally::new(f, Geometry::SINGLE)).collect::<Checked<Vec<_>>>()?;
    let pairs = waiters.iter().zip(&tallies);
    queue.submit(pairs.flat_map(|(waiter, tally)| [&waiter.step, &tally.fill]))?;
    f.pending(waiters.iter().map(|waiter| &waiter.step), "while its kernel runs")?;
    flag.write(0, &1_u32)?;
    queue.finish()?;
    waiters.iter().try_for_each(|waiter| waiter.ends(f))?;
    tallies.iter().try_for_each(|tally| f.completes([&tally.fill]).and_then(|()| tally.check(1)))
}
