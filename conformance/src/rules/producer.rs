//! What a producer owes the agent. These put the library's own producers into the situation where
//! each mistake would show, and then ask the mock what it saw.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use aql_core::{Geometry, Packet, PacketId};
use aql_kernels::Kernel;
use aql_queue::RawView;
use hsa_backend::mock::Obligation;
use hsa_backend::{
    Arg, Launch, MemoryKind, Ordered, Protocol, Single, Standard, SubmitError, WaitError,
};

use super::error::undefined_packet;
use super::order::submit_from_threads;
use crate::fixture::{Checked, Fixture, ProducerQueue, Stop, ensure, ensure_eq};

rules! {
    "PROD-01" Spec MockOnly publishes_the_header_last on eager_and_write_combined ["HSA System Architecture 2.8.3"]
        "A producer leaves the type INVALID until one 32-bit release store, after the body";
    "PROD-02" Spec MockOnly writes_only_free_slots ["HSA System Architecture 2.8.3"]
        "A producer writes a slot only while its id is below the read index plus the size, and never after publication";
    "PROD-03" Spec MockOnly publishes_all_it_reserves ["HSA System Architecture 2.8.4"]
        "A producer publishes every id that it reserves, even on an error or a panic";
    "PROD-04" Spec MockOnly rings_the_last_id on lazy ["HSA Runtime"]
        "A producer follows every batch by a ring with its last id, and a single producer's rings increase";
    "PROD-05" Spec MockOnly writes_valid_packets ["hsa.h"]
        "A producer writes valid sizes, and 0 to reserved fields";
    "PROD-06" Amd MockOnly rings_in_order on lazy ["rocm-systems PR 10377"]
        "Under the ordered protocol, no ring covers an unpublished slot or goes backward";
    "PROD-07" Spec MockOnly keeps_resources_alive on early_retirement ["hsa.h"]
        "Kernargs, buffers, code and signals outlive the packets that use them";
    "PROD-08" Optional MockOnly heeds_failure ["HSA Runtime, by implication"]
        "A wait for space or for completion ends when the queue fails";
}

/// Runs a generic check on a new queue of each protocol, and then asks the mock.
macro_rules! each_protocol {
    ($f:ident, $check:ident) => {
        without_mistakes($f, || {
            $check($f, &$f.producer_queue::<Single>()?)?;
            $check($f, &$f.producer_queue::<Ordered>()?)?;
            $check($f, &$f.producer_queue::<Standard>()?)
        })
    };
}

/// Runs `work`, which closes its queues, and fails if the mock has noted any mistake. A mistake is
/// reported in place of a failure of `work`, since it is the likely cause.
fn without_mistakes(f: &Fixture, work: impl FnOnce() -> Checked) -> Checked {
    let mock = f.mock()?;
    let worked = work();
    mock.mistakes()
        .first()
        .map_or(worked, |mistake| Err(Stop::fail("the mock notes no mistake", mistake)))
}

/// Puts batches of every length through the ring, for several laps.
fn batches<P: Protocol>(f: &Fixture, queue: &ProducerQueue<'_, P>) -> Checked {
    let markers = f.markers(queue.slots())?;
    for length in f.rounds(8).flat_map(|_| 1..=markers.len()) {
        let batch = &markers[markers.len() - length..];
        batch.iter().for_each(|marker| marker.done.store(1));
        queue.submit(batch)?;
        f.completes(batch)?;
    }
    Ok(())
}

fn publishes_the_header_last(f: &Fixture) -> Checked {
    each_protocol!(f, batches)?;
    without_mistakes(f, || {
        submit_from_threads(f, &f.producer_queue::<Ordered>()?)?;
        submit_from_threads(f, &f.producer_queue::<Standard>()?)
    })
}

fn writes_only_free_slots(f: &Fixture) -> Checked {
    fn check<P: Protocol>(f: &Fixture, queue: &ProducerQueue<'_, P>) -> Checked {
        let refuses = |count, free| {
            let reserved = queue.reserve(count, Duration::ZERO);
            ensure(
                reserved.is_err(),
                format_args!("{count} slots are refused while {free} are free"),
                "they were given",
            )
        };
        let gate = f.gate()?;
        let markers = f.markers(queue.slots() - 1)?;
        let barrier = f.after(&gate)?;
        queue.submit([&barrier].into_iter().chain(&markers[1..]))?;
        f.settle()?;
        refuses(2, 1)?;
        queue.submit(&markers[..1])?;
        refuses(1, 0)?;
        gate.store(0);
        f.completes(markers.iter().chain([&barrier]))
    }
    each_protocol!(f, check)
}

fn publishes_all_it_reserves(f: &Fixture) -> Checked {
    fn check<P: Protocol>(f: &Fixture, queue: &ProducerQueue<'_, P>) -> Checked {
        let markers = f.markers(3)?;
        let mut dropped = queue.claim(3)?;
        queue.push(&mut dropped, &markers[0])?;
        // SAFETY: the packet holds no address.
        let refused = unsafe { dropped.push(&Packet::INVALID) };
        ensure(refused.is_err(), "an INVALID packet is refused", "it was written")?;
        drop(dropped);

        let mut unwound = queue.claim(3)?;
        queue.push(&mut unwound, &markers[1])?;
        // This unwinds as a panic does, but prints nothing.
        let _ = panic::catch_unwind(AssertUnwindSafe(move || {
            let _held = unwound;
            panic::resume_unwind(Box::new(()));
        }));

        let oversized = queue.reserve(queue.slots() as usize + 1, Duration::ZERO);
        ensure(oversized.is_err(), "more slots than the ring has are refused", "they were given")?;
        queue.submit(&markers[2..])?;
        f.completes(&markers)?;
        ensure_eq("the write index", queue.write_index().get(), 7)?;
        f.until(
            "the read index reaches 7",
            || format!("it is {}", queue.read_index()),
            || Ok(queue.read_index().get() == 7),
        )
    }
    each_protocol!(f, check)
}

fn rings_the_last_id(f: &Fixture) -> Checked {
    each_protocol!(f, batches)
}

fn writes_valid_packets(f: &Fixture) -> Checked {
    fn check<P: Protocol>(f: &Fixture, queue: &ProducerQueue<'_, P>) -> Checked {
        let met = f.signal(0)?;
        let nop = f.kernel(Kernel::Nop)?;
        let view = RawView::new(queue.producer().ring());
        let mut batch = f.agent.batch();
        let launch = Launch::new(&nop, Geometry::from_work_items([5, 3], [2, 2])?, &[]);
        for kind in 0..5 {
            let end = queue.write_index();
            f.until(
                "the queue falls idle",
                || "it has not".into(),
                || Ok(queue.read_index() == end),
            )?;
            for id in (0..queue.slots().into()).map(PacketId::new) {
                // SAFETY: every slot is free, and stays INVALID.
                unsafe { view.write_body(id, &Packet::from_bytes([0xA5; 64])) };
            }
            batch.clear();
            match kind {
                0 => _ = batch.marker(),
                1 => _ = batch.wait_all(&[&met, &met]),
                2 => _ = batch.wait_any([&met]),
                // SAFETY: the kernel touches no memory.
                3 => _ = unsafe { batch.launch(&launch) }?,
                // A dropped reservation fills its slots with packets that do nothing.
                _ => drop(queue.claim(2)?),
            }
            let waited = (**queue).submit(&batch, f.deadline())?.wait(f.deadline());
            waited.map_err(|error| Stop::fail("the batch completes", error))?;
        }
        Ok(())
    }
    each_protocol!(f, check)
}

fn rings_in_order(f: &Fixture) -> Checked {
    without_mistakes(f, || {
        let queue = f.producer_queue::<Ordered>()?;
        let markers = f.markers(2)?;
        let mut earlier = queue.claim(1)?;
        let mut later = queue.claim(1)?;
        queue.push(&mut later, &markers[1])?;
        later.commit();
        ensure_eq("the write index while packet 0 is unpublished", queue.write_index().get(), 0)?;
        queue.push(&mut earlier, &markers[0])?;
        earlier.commit();
        f.completes(&markers)?;
        submit_from_threads(f, &queue)
    })
}

fn keeps_resources_alive(f: &Fixture) -> Checked {
    without_mistakes(f, || {
        let queue = f.producer_queue_from::<Ordered>(f.queue_builder())?;
        let flag = f.flag()?;
        let timeout = f.kernel_timeout_ms();
        // Every handle but the flag's is dropped as soon as the batch is submitted.
        let submit = || {
            let spin = f.load()?.kernel(Kernel::Spin.name())?;
            let status = f.agent.allocate(MemoryKind::FineGrained, 4)?;
            let args = [(&flag).into(), (&status).into(), Arg::of(&timeout)];
            let mut batch = f.agent.batch();
            // SAFETY: the kernel touches one word of each buffer.
            unsafe { batch.launch(&Launch::new(&spin, Geometry::SINGLE, &args)) }?
                .signal(&f.agent.signal(1)?);
            Checked::Ok((*queue).submit(&batch, f.deadline())?)
        };
        let first = submit()?;
        f.until(
            "the read index passes the running kernel",
            || "it has not".into(),
            || Ok(queue.read_index().get() > 0),
        )?;
        // A producer that trusts the read index would now free or reuse what the first batch holds.
        let later = [submit()?, submit()?];
        f.wait_quiet_period()?;
        flag.write(0, &1_u32)?;
        let waited = [first].iter().chain(&later).try_for_each(|batch| batch.wait(f.deadline()));
        waited.map_err(|error| Stop::fail("the batches complete", error))
    })
}

fn heeds_failure(f: &Fixture) -> Checked {
    let mock = f.mock()?;
    for waits_for_space in [true, false] {
        let queue = f.producer_queue_from::<Ordered>(f.unwatched_queue_builder())?;
        let gate = f.gate()?;
        queue.submit([&f.after(&gate)?, &undefined_packet(f)?])?;
        let submission = (*queue).submit(&f.agent.batch(), f.deadline())?;
        let wait = |timeout| {
            if waits_for_space {
                queue.reserve(queue.slots() as usize, timeout).map(drop)
            } else {
                Ok(submission.wait(timeout)?)
            }
        };
        let fail = || f.let_waiter_sleep().map(|()| gate.store(0));
        let expected = "the wait ends with the queue's error";
        let ended = f.returns(expected, wait, fail, || _ = queue.inactivate())?;
        ensure(
            matches!(ended, Err(SubmitError::Wait(WaitError::Failed(_)))),
            expected,
            format_args!("{ended:?}"),
        )?;
    }
    let spins =
        mock.mistakes().into_iter().find(|mistake| mistake.obligation == Obligation::HeedFailure);
    spins.map_or(Ok(()), |mistake| Err(Stop::fail("no producer keeps polling", mistake)))
}
