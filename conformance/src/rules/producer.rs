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
use super::order::contend;
use crate::bench::{Bench, Checked, Feed, Stop, ensure, ensure_eq};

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
    ($b:ident, $check:ident) => {
        blameless($b, || {
            $check($b, &$b.feed::<Single>()?)?;
            $check($b, &$b.feed::<Ordered>()?)?;
            $check($b, &$b.feed::<Standard>()?)
        })
    };
}

/// Runs `work`, which closes its queues, and fails if the mock has noted any mistake. That goes
/// before a failure of the work itself, since it is likely the cause.
fn blameless(b: &Bench, work: impl FnOnce() -> Checked) -> Checked {
    let mock = b.mock()?;
    let worked = work();
    mock.mistakes()
        .first()
        .map_or(worked, |mistake| Err(Stop::fail("the mock notes no mistake", mistake)))
}

/// Puts batches of every length through the ring, for several laps.
fn batches<P: Protocol>(b: &Bench, feed: &Feed<'_, P>) -> Checked {
    let markers = b.markers(feed.slots())?;
    for length in b.rounds(8).flat_map(|_| 1..=markers.len()) {
        let batch = &markers[markers.len() - length..];
        batch.iter().for_each(|marker| marker.done.store(1));
        feed.submit(batch)?;
        b.completes(batch)?;
    }
    Ok(())
}

fn publishes_the_header_last(b: &Bench) -> Checked {
    each_protocol!(b, batches)?;
    blameless(b, || {
        contend(b, &b.feed::<Ordered>()?)?;
        contend(b, &b.feed::<Standard>()?)
    })
}

fn writes_only_free_slots(b: &Bench) -> Checked {
    fn check<P: Protocol>(b: &Bench, feed: &Feed<'_, P>) -> Checked {
        let refuses = |count, free| {
            let reserved = feed.reserve(count, Duration::ZERO);
            ensure(
                reserved.is_err(),
                format_args!("{count} slots are refused while {free} are free"),
                "they were given",
            )
        };
        let (gate, markers) = (b.gate()?, b.markers(feed.slots() - 1)?);
        let barrier = b.after(&gate)?;
        feed.submit([&barrier].into_iter().chain(&markers[1..]))?;
        b.settle()?;
        refuses(2, 1)?;
        feed.submit(&markers[..1])?;
        refuses(1, 0)?;
        gate.store(0);
        b.completes(markers.iter().chain([&barrier]))
    }
    each_protocol!(b, check)
}

fn publishes_all_it_reserves(b: &Bench) -> Checked {
    fn check<P: Protocol>(b: &Bench, feed: &Feed<'_, P>) -> Checked {
        let markers = b.markers(3)?;
        let mut dropped = feed.claim(3)?;
        feed.push(&mut dropped, &markers[0])?;
        // SAFETY: the packet holds no address.
        let refused = unsafe { dropped.push(&Packet::INVALID) };
        ensure(refused.is_err(), "an INVALID packet is refused", "it was written")?;
        drop(dropped);

        let mut unwound = feed.claim(3)?;
        feed.push(&mut unwound, &markers[1])?;
        // This unwinds as a panic does, but prints nothing.
        let _ = panic::catch_unwind(AssertUnwindSafe(move || {
            let _held = unwound;
            panic::resume_unwind(Box::new(()));
        }));

        let oversized = feed.reserve(feed.slots() as usize + 1, Duration::ZERO);
        ensure(oversized.is_err(), "more slots than the ring has are refused", "they were given")?;
        feed.submit(&markers[2..])?;
        b.completes(&markers)?;
        ensure_eq("the write index", feed.write_index().get(), 7)?;
        b.until(
            "the read index reaches 7",
            || format!("it is {}", feed.read_index()),
            || Ok(feed.read_index().get() == 7),
        )
    }
    each_protocol!(b, check)
}

fn rings_the_last_id(b: &Bench) -> Checked {
    each_protocol!(b, batches)
}

fn writes_valid_packets(b: &Bench) -> Checked {
    fn check<P: Protocol>(b: &Bench, feed: &Feed<'_, P>) -> Checked {
        let (met, nop) = (b.signal(0)?, b.kernel(Kernel::Nop)?);
        let view = RawView::new(feed.producer().ring());
        let mut batch = b.agent.batch();
        let launch = Launch::new(&nop, Geometry::from_work_items([5, 3], [2, 2])?, &[]);
        for kind in 0..5 {
            let end = feed.write_index();
            b.until(
                "the queue falls idle",
                || "it has not".into(),
                || Ok(feed.read_index() == end),
            )?;
            for id in (0..feed.slots().into()).map(PacketId::new) {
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
                // The fillers of an unused reservation.
                _ => drop(feed.claim(2)?),
            }
            let waited = (**feed).submit(&batch, b.deadline())?.wait(b.deadline());
            waited.map_err(|error| Stop::fail("the batch completes", error))?;
        }
        Ok(())
    }
    each_protocol!(b, check)
}

fn rings_in_order(b: &Bench) -> Checked {
    blameless(b, || {
        let (feed, markers) = (b.feed::<Ordered>()?, b.markers(2)?);
        let (mut earlier, mut later) = (feed.claim(1)?, feed.claim(1)?);
        feed.push(&mut later, &markers[1])?;
        later.commit();
        ensure_eq("the write index while packet 0 is unpublished", feed.write_index().get(), 0)?;
        feed.push(&mut earlier, &markers[0])?;
        earlier.commit();
        b.completes(&markers)?;
        contend(b, &feed)
    })
}

fn keeps_resources_alive(b: &Bench) -> Checked {
    blameless(b, || {
        let (feed, flag, timeout) =
            (b.feed_from::<Ordered>(b.queue())?, b.flag()?, b.kernel_timeout_ms());
        // Every handle but the flag's is dropped as soon as the batch is submitted.
        let submit = || {
            let spin = b.load()?.kernel(Kernel::Spin.name())?;
            let status = b.agent.allocate(MemoryKind::FineGrained, 4)?;
            let args = [(&flag).into(), (&status).into(), Arg::of(&timeout)];
            let mut batch = b.agent.batch();
            // SAFETY: the kernel touches one word of each buffer.
            unsafe { batch.launch(&Launch::new(&spin, Geometry::SINGLE, &args)) }?
                .signal(&b.agent.signal(1)?);
            Checked::Ok((*feed).submit(&batch, b.deadline())?)
        };
        let first = submit()?;
        b.until(
            "the read index passes the running kernel",
            || "it has not".into(),
            || Ok(feed.read_index().get() > 0),
        )?;
        // A producer that trusts the read index would now free or reuse what the first batch holds.
        let later = [submit()?, submit()?];
        b.quiet()?;
        flag.write(0, &1_u32)?;
        let waited = [first].iter().chain(&later).try_for_each(|batch| batch.wait(b.deadline()));
        waited.map_err(|error| Stop::fail("the batches complete", error))
    })
}

fn heeds_failure(b: &Bench) -> Checked {
    let mock = b.mock()?;
    for waits_for_space in [true, false] {
        let (feed, gate) = (b.feed_from::<Ordered>(b.unwatched_queue())?, b.gate()?);
        feed.submit([&b.after(&gate)?, &undefined_packet(b)?])?;
        let submission = (*feed).submit(&b.agent.batch(), b.deadline())?;
        let wait = |timeout| {
            if waits_for_space {
                feed.reserve(feed.slots() as usize, timeout).map(drop)
            } else {
                Ok(submission.wait(timeout)?)
            }
        };
        let fail = || b.doze().map(|()| gate.store(0));
        let expected = "the wait ends with the queue's error";
        let ended = b.returns(expected, wait, fail, || _ = feed.inactivate())?;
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
