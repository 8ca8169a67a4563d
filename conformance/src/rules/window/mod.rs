//! The promises of the window protocol.

mod commands;
mod memory;

use std::time::{Duration, Instant};

use aql_core::{AgentDispatch, DeviceAddress, FenceScope, PacketId};
use aql_window::{CHECKSUM_FUNCTION, checksum};
use hsa_backend::{Capabilities, MemoryKind};

use self::commands::{
    answers_every_command, answers_last, destroys, destroys_before_it_answers,
    refuses_one_too_many, resets,
};
use self::memory::{reaches_the_far_end, writes_only_its_own};
use crate::fixture::{Checked, Fixture, PacketKind, ensure, ensure_eq, in_case, need};

rules! {
    "WINDOW-01" Spec MockOnly heart_beats ["The window protocol"]
        "The heartbeat goes on several times a second: with no queue, beside a failed one, and however one is held up";
    "WINDOW-02" Spec MockOnly resets ["The window protocol"]
        "RESET abandons the work of every queue, and leaves room for as many new ones";
    "WINDOW-03" Spec MockOnly destroys ["The window protocol"]
        "After its answer to DESTROY_QUEUE the agent touches nothing that the queue named, and its other queues go on";
    "WINDOW-04" Optional MockOnly sums ["The window protocol"]
        "Each queue's checksum starts at 0, covers every id and byte, and is stored before the packet completes";
    "WINDOW-05" Spec MockOnly writes_only_its_own ["The window protocol"]
        "The agent writes nothing of a queue, a slot, a signal or the header that is the host's";
    "WINDOW-06" Spec MockOnly answers_every_command ["The window protocol"]
        "An unknown operation is refused and changes nothing, and an answer copies all 32 bits of `asked`";
    "WINDOW-07" Spec MockOnly reaches_the_far_end ["The window protocol"]
        "Queues, signals, kernargs and buffers work at the far end of the window";
    "WINDOW-08" Spec MockOnly refuses_one_too_many ["The window protocol"]
        "A queue beyond `max_queues` works or is refused with OUT_OF_RESOURCES, and harms no other";
    "WINDOW-09" Spec MockOnly answers_last ["The window protocol"]
        "At no moment is a command answered before its status is in place";
    "WINDOW-10" Spec MockOnly destroys_before_it_answers ["The window protocol"]
        "A busy queue's work stops before DESTROY_QUEUE or RESET is answered";
    "WINDOW-11" Spec MockOnly reports_last ["The window protocol"]
        "At no moment has a queue an error before the packet to blame is in place";
    "WINDOW-12" Spec MockOnly carries_last ["The window protocol"]
        "At no moment is a read index that crosses 2^32 ahead of the packets, as it would be if its high half came first";
}

fn heart_beats(f: &Fixture) -> Checked {
    let heartbeat = &f.window()?.memory().header().heartbeat;
    // The time from one beat to the next. A busy machine can only lengthen it.
    let interval = || {
        let beat = || {
            let last = heartbeat.load();
            f.until(
                "the heartbeat changes",
                || "it has not".into(),
                || Ok(heartbeat.load() != last),
            )
            .map(|()| Instant::now())
        };
        beat().and_then(|first| Ok(beat()? - first))
    };
    let limit = (f.deadline() / 10).max(Duration::from_secs(1));
    let beats = || {
        let mut seen = interval()?;
        for _ in 0..2 {
            seen = if seen < limit { seen } else { interval()? };
        }
        let expected = "the heartbeat changes several times a second";
        ensure(seen < limit, expected, format_args!("its beats are {seen:.1?} apart"))
    };
    in_case("no queue", beats())?;
    let queue = f.queue()?;
    queue.finish()?;
    in_case("an idle queue", beats())?;
    f.for_each_stall(|stall| {
        let stalled = f.stall(&queue, stall)?;
        beats().and_then(|()| stalled.ends(f, &queue))
    })?;
    drop(queue);
    let failing = f.failing_queue()?;
    failing.fails_on(f, [&f.undefined_packet(0xFF)?])?;
    in_case("a failed queue", beats())
}

fn sums(f: &Fixture) -> Checked {
    f.window()?;
    need(f.info().limits.agent_dispatch, "the checksum function")?;
    // The word after the sum must stay as it is.
    let result = f.buffer(MemoryKind::FineGrained, 24)?.view(8, 16)?;
    let headers: Vec<_> = super::header::headers().collect();
    // The second round's queues take the places of the first's.
    for first in [0, (1 << 32) - 8] {
        let queue = || f.queue_from(f.starting_near(f.queue_builder(), first));
        let queues =
            (0..f.info().max_queues.min(2)).map(|_| queue()).collect::<Checked<Vec<_>>>()?;
        let mut sums = vec![0_u64; queues.len()];
        for round in 0..40 {
            for (queue, sum) in queues.iter().zip(&mut sums) {
                let wants_result = round % 3 != 1;
                let address = if wants_result { result.address() } else { DeviceAddress::NULL };
                let call = AgentDispatch::new(CHECKSUM_FUNCTION)
                    .with_args([(); 4].map(|()| f.random()))
                    .with_return_address(address);
                // SAFETY: the arguments are only numbers, and the fixture keeps the result.
                let call = unsafe { f.step(call) }?.with_bits_of(headers[round % headers.len()]);
                let call = if round % 4 == 3 { call.unsignalled() } else { call };
                let guard = f.random();
                result.write(0, &[guard; 2])?;
                let id = queue.submit([&call])?.start;
                if round % 4 == 3 || call.packet().header().release() != FenceScope::System {
                    queue.finish()?;
                } else {
                    f.polls_until_done(&call)?;
                }
                *sum = sum.wrapping_add(checksum(PacketId::new(id), &call.packet()));
                let expected = [if wants_result { sum.to_le() } else { guard }, guard];
                let what = format_args!("the checksum after packet {id}, and the word beyond it,");
                ensure_eq(what, result.read::<[u64; 2]>(0)?, expected)?;
                if round % 5 == 0 {
                    f.for_each_kind(|kind| match kind {
                        PacketKind::AgentDispatch => Ok(()),
                        other => queue.run(&f.packet_of(other)?),
                    })?;
                }
            }
        }
    }
    Ok(())
}

fn reports_last(f: &Fixture) -> Checked {
    let window = f.window()?;
    let causes = f.causes()?;
    let mut turns = causes.iter().cycle();
    f.race(500, || {
        let Some(&cause) = turns.next() else { return Ok(0) };
        f.nested(|f| {
            let (queue, gate) = (f.failing_queue()?, f.gate()?);
            let bad = f.bad_packet(cause, &queue)?;
            // The gate lets the host be watching, and gives the packet an id other than 0.
            let id = queue.submit([&f.after(&gate)?, &bad])?.end - 1;
            let shared = window.queue(&queue);
            gate.store(0);
            let tries = f.watch("the queue fails", || {
                let Some((_, fault)) = shared.reported() else { return Ok(false) };
                let what = "what is blamed, the moment that the error appears,";
                ensure_eq(what, (fault.id.get(), fault.packet), (id, bad.packet())).map(|()| true)
            });
            queue.close();
            in_case(cause, tries)
        })
    })
}

fn carries_last(f: &Fixture) -> Checked {
    const FIRST: u64 = (1 << 32) - 1;
    f.window()?;
    need(f.has(Capabilities::PRESET_PACKET_ID), "a queue that can start at any id")?;
    let (gate, last) = (f.gate()?, f.marker()?);
    let start = f.after(&gate)?.unsignalled();
    f.race(500, || {
        let queue = f.queue_from(f.queue_builder().first_id(PacketId::new(FIRST)))?;
        [&gate, &last.done].into_iter().for_each(|signal| signal.store(1));
        let end = queue.submit([&start, &last])?.end;
        gate.store(0);
        let tries = f.watch("the packets complete", || {
            let (is_done, read) = (last.is_done(), queue.read());
            let expected = format_args!("the read index never passes the write index, {end:#x}");
            ensure(read <= end, expected, format_args!("it was {read:#x}"))?;
            Ok(is_done && (read > FIRST || !f.has(Capabilities::AMD_SEMANTICS)))
        })?;
        queue.close();
        Ok(tries)
    })
}
