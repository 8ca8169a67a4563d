//! Steps that an agent takes in the wrong order, a few instructions apart. The host watches as
//! closely as it can, and counts only the tries in which both sides were running.

use aql_core::{FenceScope, PacketType};
use aql_kernels::Kernel;
use hsa_backend::{Capabilities, Standard};

use crate::fixture::{
    Checked, Field, Fixture, PacketKind, Sample, Stall, Step, ensure, ensure_eq, in_case, need,
};

const NONE: FenceScope = FenceScope::None;

rules! {
    "RACE-01" Spec Waits frees_the_slot_first ["HSA System Architecture 2.8.3"]
        "At no moment has the read index passed a slot that is not yet INVALID";
    "RACE-02" Spec Safe reads_the_header_first ["HSA System Architecture 2.8.3"]
        "A packet that is written while the agent looks at its slot runs whole, and its ring is not lost";
    "RACE-03" Spec Waits misses_no_dependency ["HSA Runtime"]
        "A barrier notices its dependency, at whatever moment that is met";
    "RACE-04" Spec Waits reads_the_slot_first ["HSA System Architecture 2.8.3"]
        "A slot may be written again the moment that the read index has passed it";
    "RACE-05" Spec Waits completes_last ["HSA Runtime"]
        "At no moment has a packet completed before its results are written, or before those that its barrier bit waits for";
    "RACE-06" Spec Waits loads_a_dependency_whole ["hsa.h"]
        "A dependency that crosses 2^32 is never taken for 0, as it would be by a load in two halves";
}

fn frees_the_slot_first(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let gate = f.gate()?;
    // The gate lets the host be watching when the agent retires the slot.
    let barrier = f.after(&gate)?.fences(NONE, NONE);
    let others = f
        .packet_kinds()?
        .into_iter()
        .map(|kind| Ok(f.packet_of(kind)?.fences(NONE, NONE).unsignalled()));
    let others = others.collect::<Checked<Vec<_>>>()?;
    let catches_up = f.has(Capabilities::AMD_SEMANTICS);
    f.race(5000, || {
        gate.store(1);
        barrier.done.store(1);
        let behind = (0..f.random() as u32 % queue.half().min(4))
            .map(|_| &others[f.random() as usize % others.len()]);
        let last = queue.submit([&barrier].into_iter().chain(behind))?.end - 1;
        gate.store(0);
        let tries = f.watch("the barrier retires or completes", || {
            let is_retired = queue.read() > last;
            // Loading the slot each time keeps it in this core's cache, which delays the agent's store.
            let packet_type = queue.type_at(last);
            if is_retired {
                let what = "the type in a slot that the read index has just passed";
                ensure_eq(what, packet_type, PacketType::Invalid)?;
            }
            // Another agent's read index may stay behind until its ring is nearly full.
            Ok(is_retired || (!catches_up && barrier.is_done()))
        })?;
        f.polls_until_done(&barrier).map(|()| tries)
    })
}

fn reads_the_header_first(f: &Fixture) -> Checked {
    // The library's producer stores the header straight after the body.
    let queue = f.producer_queue::<Standard>()?;
    queue.show_in_timeouts();
    // A ring's size is no multiple of 3, so each packet differs from the last one in its slot.
    let markers: Vec<_> = f.markers(3)?.into_iter().map(|step| step.fences(NONE, NONE)).collect();
    markers.iter().for_each(|marker| marker.done.store(0));
    let mut turns = (0..markers.len()).cycle();
    f.race(20_000, || {
        let marker = &markers[turns.next().unwrap_or_default()];
        marker.done.store(1);
        // The agent is in a different part of its loop each time.
        (0..f.random() % 256).for_each(|_| _ = queue.read_index());
        queue.submit([marker])?;
        f.watch("the packet that was just rung completes", || {
            let is_stale = markers.iter().any(|marker| marker.done.load() < 0);
            let expected = "the body that runs is the one written before the header";
            ensure(!is_stale, expected, "the slot's last packet completed again")?;
            Ok(marker.is_done())
        })
    })
}

fn misses_no_dependency(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.barrier_kinds().into_iter().try_for_each(|kind| {
        let gate = f.gate()?;
        let barrier = f.barrier_on(kind, &gate)?;
        f.rounds(300).try_for_each(|_| {
            gate.store(1);
            barrier.done.store(1);
            queue.submit([&barrier])?;
            f.pause_randomly();
            gate.store(0);
            in_case(format_args!("{kind} whose gate has opened"), f.completes([&barrier]))
        })
    })
}

fn reads_the_slot_first(f: &Fixture) -> Checked {
    let queue = f.producer_queue::<Standard>()?;
    queue.show_in_timeouts();
    // A ring's size is no multiple of 3, so each packet differs from the last one in its slot.
    let markers: Vec<_> = f.markers(3)?.into_iter().map(|step| step.fences(NONE, NONE)).collect();
    let (gate, last) = (f.gate()?, f.marker()?.barrier());
    let start = f.after(&gate)?.unsignalled();
    let slots = queue.slots() as usize;
    let room = || slots - queue.write_index().get().wrapping_sub(queue.read_index().get()) as usize;
    f.race(2000, || {
        let mut counts = [100; 3];
        let mut next = |number: usize| {
            counts[number % 3] -= 1;
            &markers[number % 3]
        };
        markers.iter().for_each(|marker| marker.done.store(100));
        [&gate, &last.done].into_iter().for_each(|signal| signal.store(1));
        // The ring is full when the gate opens, and the host then takes each slot as it comes free.
        queue.submit([&start])?;
        let ahead = room().min(64);
        (0..ahead).try_for_each(|number| queue.submit([next(number)]))?;
        gate.store(0);
        let mut tries = 0;
        for number in ahead..ahead + 8 {
            tries += f.watch("the ring makes room", || Ok(room() > 0))?;
            queue.submit([next(number)])?;
        }
        queue.submit([&last])?;
        f.polls_until_done(&last)?;
        let seen = markers.iter().map(|marker| marker.done.load()).collect::<Vec<_>>();
        let what = "what is left of three signals of 100, whose packets took each other's slots,";
        ensure_eq(what, seen, counts.to_vec()).map(|()| tries.min(1))
    })
}

/// A packet of RACE-05, and how to tell it where to write.
struct Writer {
    name: String,
    step: Step,
    output: Output,
}

#[derive(Clone, Copy)]
enum Output {
    None,
    ReturnAddress,
    Argument(usize),
}

fn writers(f: &Fixture) -> Checked<Vec<Writer>> {
    let mut writers = Vec::new();
    for kind in f.packet_kinds()? {
        let has_sum = kind == PacketKind::AgentDispatch && f.window().is_ok();
        let output = if has_sum { Output::ReturnAddress } else { Output::None };
        writers.push(Writer { name: kind.to_string(), step: f.packet_of(kind)?, output });
    }
    for &kernel in Kernel::ALL {
        if let Some(Sample { step, output: Some(offset), .. }) = f.sample(kernel)? {
            let name = format!("the kernel {}", kernel.name());
            writers.push(Writer { name, step, output: Output::Argument(offset) });
        }
    }
    Ok(writers)
}

fn completes_last(f: &Fixture) -> Checked {
    const PAGE_WORDS: u32 = 1024;
    let (queue, gate) = (f.queue()?, f.gate()?);
    let (start, follower) = (f.after(&gate)?.unsignalled(), f.marker()?.barrier());
    // A write to a page that the agent has not used is slow, which widens the race.
    let pages =
        f.window().map_or(64, |window| (window.memory().size() / 2 / 4096).min(4096)) as u32;
    let results = f.cells(pages * PAGE_WORDS)?;
    let writers = writers(f)?;
    let mut turns = writers.iter().cycle().zip((0..pages).rev().cycle());
    f.race(4000, || {
        let Some((Writer { name, step, output }, page)) = turns.next() else { return Ok(0) };
        let result = results.part(page * PAGE_WORDS, 1)?;
        let address = result.address().get();
        // SAFETY: the fixture keeps the page, and the packet writes only the start of it.
        let step = unsafe {
            match *output {
                Output::None => step.clone(),
                Output::ReturnAddress => step.clone().with(Field::RETURN_ADDRESS, address),
                Output::Argument(offset) => step.clone().with_argument(offset, &address.to_le())?,
            }
        };
        result.set(|_| 0)?;
        [&gate, &step.done, &follower.done].into_iter().for_each(|signal| signal.store(1));
        queue.submit([&start, &step, &follower])?;
        gate.store(0);
        let check = || {
            let mut at_completion = None;
            let tries = f.watch("the packet completes", || {
                let (is_followed, is_done) = (follower.is_done(), step.is_done());
                if is_done && at_completion.is_none() {
                    at_completion = Some(result.get(0)?);
                }
                let expected = "a packet with the barrier bit completes after the one before it";
                ensure(is_done || !is_followed, expected, "it completed first")?;
                Ok(is_followed)
            })?;
            let what = "the result, the moment that its packet completes,";
            ensure_eq(what, at_completion, Some(result.get(0)?)).map(|()| tries)
        };
        in_case(name, check())
    })
}

fn loads_a_dependency_whole(f: &Fixture) -> Checked {
    need(f.has_wide_signals(), "signals of 64 bits")?;
    let (queue, gate) = (f.queue()?, f.gate()?);
    let barriers = f
        .barrier_kinds()
        .into_iter()
        .map(|kind| Ok((kind.to_string(), f.barrier_on(kind, &gate)?)));
    let mut barriers = barriers.collect::<Checked<Vec<_>>>()?;
    if f.has_kernels()? {
        barriers.push((Stall::SignalWait.to_string(), f.signal_wait(&gate, 0)?.step));
    }
    // The signal crosses 2^32 only once for each barrier. Crossing back as well would fool even a
    // correct agent that loads the high half, the low half and the high half again.
    for (from, to) in
        f.rounds(100).flat_map(|_| [(1 << 32, (1 << 32) - 1), ((1 << 32) - 1, 1 << 32)])
    {
        for (kind, barrier) in &barriers {
            gate.store(from);
            barrier.done.store(1);
            queue.submit([barrier])?;
            f.settle()?;
            (0..f.random() % 256).for_each(|_| _ = queue.read());
            gate.store(to);
            f.settle()?;
            let expected =
                format_args!("{kind} waits while its signal goes from {from:#x} to {to:#x}");
            ensure(!barrier.is_done(), expected, "it completed")?;
            gate.store(0);
            f.polls_until_done(barrier)?;
        }
    }
    Ok(())
}
