//! Signals.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};
use std::thread;
use std::time::{Duration, Instant};

use aql_core::Condition::{Eq, Gte, Lt, Ne};
use aql_core::{Geometry, SignalHandle, gem5};
use hsa_backend::{Capabilities, Signal, Until, WaitMode};

use crate::fixture::{Checked, Fixture, ensure, ensure_eq, in_case, need};

rules! {
    "SIG-01" Spec Safe completion_subtracts_one ["HSA Runtime"]
        "Completion subtracts exactly 1, once, after the work";
    "SIG-02" Spec Safe allows_a_null_handle ["hsa.h"]
        "A null completion handle is allowed on every packet type";
    "SIG-03" Spec Safe decrements_atomically ["HSA System Architecture 2.9.2"]
        "The decrement is atomic against other queues and the host";
    "SIG-04" Spec Waits completion_wakes_a_sleeper ["HSA Runtime"]
        "Completion wakes a sleeping waiter";
    "SIG-05" Spec Safe starts_at_its_value ["hsa.h"]
        "A signal starts at its given value and can complete a packet, and many threads can create and destroy signals";
    "SIG-06" Spec Safe host_updates_are_atomic ["hsa.h"]
        "The host's loads, stores and read-modify-writes are atomic and 64 bits wide";
    "SIG-07" Spec Safe orders_memory ["hsa.h"]
        "Release and acquire on a signal order ordinary memory, transitively";
    "SIG-08" Spec Safe waits_compare_signed ["hsa.h"]
        "Waits honour EQ, NE, LT and GTE as signed comparisons, spinning or sleeping, and notice any update by the host";
    "SIG-09" Spec Safe waits_time_out ["hsa.h"]
        "A wait with a timeout returns, and gives the value that it saw";
    "SIG-10" Optional Waits kernels_use_signals ["HSA-Runtime-Conformance"]
        "A kernel can update and poll a signal";
}

const MODES: [WaitMode; 2] = [WaitMode::Sleep, WaitMode::Spin];

fn completion_subtracts_one(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    for start in [Some(5_i64), f.has_wide_signals().then_some(1 << 32)].into_iter().flatten() {
        let marker = f.marker()?.counting(start);
        queue.submit([&marker])?;
        queue.run(&f.marker()?.barrier())?;
        f.falls_to(&marker.done, start - 1)?;
    }
    if f.has_kernels()? {
        let flag = f.flag()?;
        let slow = f.spin(&flag)?;
        queue.submit([&slow.step])?;
        slow.starts(f)?;
        f.pending([&slow.step], "while its kernel runs")?;
        flag.write(0, &1_u32)?;
        queue.run(&f.marker()?.barrier())?;
        slow.ends(f)?;
    }
    Ok(())
}

fn allows_a_null_handle(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let met = f.signal(0)?;
    let mut steps = vec![f.marker()?, f.any_of([Some(&met)])?];
    if f.has_kernels()? {
        steps.push(f.nop()?);
    }
    if f.info().limits.barrier_value {
        steps.push(f.barrier_value(Some(&met), !0, Eq, 0)?);
    }
    if f.has(Capabilities::GEM5_FUNCTIONS) {
        // SAFETY: the function touches no memory.
        steps.push(unsafe { f.step(gem5::Function::Nop.dispatch(SignalHandle::NULL)) }?);
    }
    steps.into_iter().try_for_each(|step| {
        queue.submit([&step.unsignalled()])?;
        queue.run(&f.marker()?.barrier())
    })
}

/// Where a shared count starts: far from 0 and from any carry, which FIELD-05 tests.
const MIDWAY: i64 = 1 << 29;

fn decrements_atomically(f: &Fixture) -> Checked {
    f.need_host_atomics()?;
    decrements_from_several_queues(f)?;
    decrements_beside_the_host(f)
}

/// The host adds with no pause while one queue completes packets. A try is a decrement that it sees
/// between two of its additions.
fn decrements_beside_the_host(f: &Fixture) -> Checked {
    /// After this many additions with no decrement, the host lets the agent have the core.
    const LOOKS: u32 = 2000;
    let queue = f.queue_from(f.queue_builder().size(f.size_near(256)))?;
    let gate = f.gate()?;
    let start = f.after(&gate)?.unsignalled();
    let kinds = f.packet_kinds()?;
    let packets = kinds.iter().map(|&kind| Ok((kind.to_string(), f.packet_of(kind)?)));
    let mut steps = packets.collect::<Checked<Vec<_>>>()?;
    if f.has_kernels()? {
        // This kernel stands in for its own completion.
        let done = f.signal(1)?;
        let mut subtract = f.signal_add(&done, Geometry::SINGLE, -1)?.unsignalled();
        subtract.done = done;
        steps.push(("a kernel that adds -1".into(), subtract));
    }
    let last = f.marker()?.barrier();
    let count = queue.half().min(128).saturating_sub(2).max(1);
    let mut turns = (0..steps.len()).cycle();
    f.race(20_000, || {
        let (name, step) = &steps[turns.next().unwrap_or_default()];
        let shared = &step.done;
        [(&gate, 1), (&last.done, 1), (shared, MIDWAY)]
            .into_iter()
            .for_each(|(it, to)| it.store(to));
        queue.submit([&start].into_iter().chain((0..count).map(|_| step)).chain([&last]))?;
        gate.store(0);
        let (mut added, mut completed, mut tries, mut idle) = (0, 0, 0, 0);
        while completed < count.into() && idle < LOOKS * f.spin_factor() {
            shared.driver().add(1);
            added += 1;
            let now = MIDWAY + added - shared.load();
            idle = if now > completed { 0 } else { idle + 1 };
            tries += u32::from(now > completed);
            completed = completed.max(now);
        }
        f.completes([&last])?;
        in_case(name, ends_at(f, shared, MIDWAY + added - i64::from(count))).map(|()| tries)
    })
}

fn ends_at(f: &Fixture, signal: &Signal, sum: i64) -> Checked {
    let expected = format_args!(
        "no update is lost, so the signal ends at {sum}: the host's additions less the packets"
    );
    f.until(expected, || format!("it is {}", signal.load()), || Ok(signal.load() == sum))
}

fn decrements_from_several_queues(f: &Fixture) -> Checked {
    let queues = f.info().max_queues.min(3);
    let batches = f.rounds(64).end;
    let shared = f.marker()?.counting(MIDWAY);
    let finished = AtomicU32::new(0);
    let changes = f.threads(queues + 1, |thread| {
        let mut change = 0_i64;
        if thread == queues {
            while finished.load(Relaxed) < queues {
                f.heartbeat()?;
                (0..16).for_each(|_| shared.done.add(1));
                change += 16;
                thread::yield_now();
            }
            return Ok(change);
        }
        let queue = f.queue()?;
        for _ in 0..batches {
            change -= queue.submit((0..queue.half().min(8)).map(|_| &shared))?.count() as i64;
        }
        queue.run(&f.marker()?.barrier())?;
        finished.fetch_add(1, Relaxed);
        Ok(change)
    })?;
    ends_at(f, &shared.done, MIDWAY + changes.iter().sum::<i64>())
}

/// Checks that a wait ends once `prompt` has run. It calls the driver's wait, since the library's
/// polls now and then, which would hide a lost wake-up.
fn wakes(
    f: &Fixture,
    signal: &Signal,
    until: Until,
    mode: WaitMode,
    target: i64,
    prompt: impl FnOnce() -> Checked,
) -> Checked {
    let wait = |timeout| {
        let end = Instant::now() + timeout;
        loop {
            // A wait may return early.
            let seen =
                signal.driver().wait(until, end.saturating_duration_since(Instant::now()), mode);
            if until.holds(seen) || Instant::now() >= end {
                return seen;
            }
        }
    };
    let Until(condition, operand) = until;
    let expected = format_args!(
        "a wait ({mode:?}) for a value {condition} {operand} ends once it is {target}"
    );
    let seen = f.returns(expected, wait, prompt, || signal.store(target))?;
    ensure(seen == target, expected, format_args!("it gave {seen}"))
}

fn completion_wakes_a_sleeper(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let gate = f.gate()?;
    let barrier = f.after(&gate)?;
    queue.submit([&barrier])?;
    wakes(f, &barrier.done, Until::ZERO, WaitMode::Sleep, 0, || {
        f.let_waiter_sleep()?;
        f.wait_quiet_period()?;
        gate.store(0);
        Ok(())
    })
}

fn starts_at_its_value(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let create = |_| {
        for _ in f.rounds(64) {
            f.heartbeat()?;
            let value = i64::from(f.random() as i32);
            let signal = f.agent.signal(value)?;
            ensure_eq("a new signal", signal.load(), value)?;
            signal.store(!value);
        }
        let marker = f.marker()?;
        ensure_eq("a new signal", marker.done.load(), 1)?;
        queue.run(&marker)
    };
    f.threads(4, create).map(drop)
}

fn host_updates_are_atomic(f: &Fixture) -> Checked {
    /// A multiple of this has equal 32-bit halves, so a torn access shows.
    const BOTH_HALVES: i64 = (1 << 32) + 1;
    need(f.has_wide_signals(), "the large machine model")?;
    f.note_host_only();
    let signal = f.signal(0)?;
    for value in [i64::MIN, i64::MAX, -1, BOTH_HALVES, 0] {
        signal.store(value);
        ensure_eq("a signal after a store", signal.load(), value)?;
    }
    ensure_eq(
        "the result of swapping 2^32 in a signal of 0",
        signal.compare_exchange(1 << 32, 7),
        Err(0),
    )?;

    let rounds = f.rounds(4096);
    f.threads(4, |thread| {
        rounds.clone().try_for_each(|_| {
            f.heartbeat()?;
            let mut seen = signal.load();
            ensure(
                seen % BOTH_HALVES == 0,
                "a value with equal halves",
                format_args!("{seen:#x}"),
            )?;
            if thread % 2 == 0 {
                signal.add(BOTH_HALVES);
                return Ok(());
            }
            f.until(
                "a swap succeeds",
                || "none has".into(),
                || {
                    Ok(signal
                        .compare_exchange(seen, seen.wrapping_add(BOTH_HALVES))
                        .map_err(|now| seen = now)
                        .is_ok())
                },
            )
        })
    })?;
    ensure_eq(
        "the sum of all additions",
        signal.load(),
        (4 * i64::from(rounds.end)).wrapping_mul(BOTH_HALVES),
    )
}

/// A baton goes round three threads. What the first writes must reach the second, and through it
/// the third.
fn orders_memory(f: &Fixture) -> Checked {
    f.note_host_only();
    let batons = [f.signal(1)?, f.signal(0)?, f.signal(0)?];
    let message = AtomicI64::new(0);
    let relay = |thread: u32| {
        let own = &batons[thread as usize];
        let next = &batons[(thread as usize + 1) % 3];
        f.rounds(128).map(|round| i64::from(round) + 1).try_for_each(|round| {
            f.until(
                "the signal's update arrives",
                || "it has not".into(),
                || Ok(own.load() == round),
            )?;
            match thread {
                0 => {
                    message.store(round, Relaxed);
                    next.store(round);
                }
                _ => {
                    ensure_eq(
                        "the message that was written before the release",
                        message.load(Relaxed),
                        round,
                    )?;
                    next.add(1);
                }
            }
            Ok(())
        })
    };
    f.threads(3, relay).map(drop)
}

fn waits_compare_signed(f: &Fixture) -> Checked {
    f.note_host_only();
    // The last two come out the other way round if the comparison is unsigned.
    let cases = [
        (Until(Eq, -7), 7, -7),
        (Until(Ne, 3), 3, 4),
        (Until(Lt, 0), 1, -1),
        (Until(Gte, -1), -2, 1),
    ];
    let updates: [fn(&Signal, i64, i64); 3] = [
        |signal, _, to| signal.store(to),
        |signal, from, to| signal.add(to - from),
        |signal, from, to| _ = signal.compare_exchange(from, to),
    ];
    for (mode, (until, from, to)) in
        MODES.into_iter().flat_map(|mode| cases.map(|case| (mode, case)))
    {
        let signal = f.signal(to)?;
        wakes(f, &signal, until, mode, to, || Ok(()))?;
        for update in updates {
            signal.store(from);
            wakes(f, &signal, until, mode, to, || {
                f.let_waiter_sleep().map(|()| update(&signal, from, to))
            })?;
        }
    }
    Ok(())
}

fn waits_time_out(f: &Fixture) -> Checked {
    f.note_host_only();
    MODES.into_iter().try_for_each(|mode| {
        let signal = f.signal(5)?;
        let timeout = Duration::from_millis(10).min(f.deadline() / 100);
        let seen = f.returns(
            format_args!("a wait ({mode:?}) with a timeout of {timeout:?} returns"),
            |_| signal.driver().wait(Until::ZERO, timeout, mode),
            || Ok(()),
            || signal.store(0),
        )?;
        ensure_eq("the value that the wait gave", seen, 5)
    })
}

fn kernels_use_signals(f: &Fixture) -> Checked {
    f.need_host_atomics()?;
    let queue = f.queue()?;
    let sum = f.signal(10)?;
    queue.run(&f.signal_add(&sum, f.grid_1d(128)?, 3)?)?;
    ensure_eq("a signal of 10 to which 128 work-items added 3", sum.load(), 394)?;

    let gate = f.gate_between(1, 42)?;
    let poller = f.signal_wait(&gate, 42)?;
    queue.submit([&poller.step])?;
    poller.starts(f)?;
    gate.store(42);
    poller.ends(f)
}
