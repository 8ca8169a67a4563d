//! Faults of signals.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use aql_core::{Condition, PacketType, SignalHandle};
use hsa_backend::driver::DriverSignal;
use hsa_backend::{Until, WaitMode};

use super::NEVER_COMPLETES;
use crate::fault::{Fault, fault};
use crate::processor::is;
use crate::runtime::FaultySignal;

fn woken_only_by_stores(
    signal: &FaultySignal,
    until: Until,
    timeout: Duration,
    _: WaitMode,
) -> i64 {
    let stores = signal.stores.load(SeqCst);
    let start = Instant::now();
    if !until.holds(signal.load()) {
        while signal.stores.load(SeqCst) == stores && start.elapsed() < timeout {
            thread::sleep(Duration::from_millis(1));
        }
    }
    signal.load()
}

pub(super) const FAULTS: &[Fault] = &[
    fault("SIG-01", "stores 0, as phsa does", "it fell to 0", |h| {
        h.processor.complete = |p, id, signal| {
            (0..p.device.load_signal(signal)?.min(8))
                .try_for_each(|_| p.device.complete(id, signal))
        };
    }),
    fault(
        "SIG-02",
        "completes an agent dispatch's null signal, as gem5 does",
        "MEMORY_FAULT",
        |h| {
            h.processor.misread = |_, packet| {
                let is_unchecked =
                    is(packet, PacketType::AgentDispatch) && packet.completion_signal().is_null();
                if is_unchecked {
                    packet.with_completion_signal(SignalHandle::new(8))
                } else {
                    packet
                }
            };
        },
    ),
    fault("SIG-03", "loads, subtracts and stores", "the signal ends at", |h| {
        h.processor.complete = |p, id, signal| {
            let stored = p.device.load_signal(signal)? - 1;
            thread::sleep(Duration::from_micros(50));
            // A store erases what the host has added meanwhile.
            (stored..p.device.load_signal(signal)?).try_for_each(|_| p.device.complete(id, signal))
        };
    }),
    fault("SIG-04", "updates the value but skips the mailbox", "a wait (Sleep)", |h| {
        h.signal.wait = woken_only_by_stores;
    }),
    fault("SIG-05", "has a pool that returns the last signal's value", "a new signal", |h| {
        h.driver.initial_value = |agent_state, value| agent_state.scratch.swap(value, SeqCst);
    }),
    fault("SIG-06", "stores only 32 bits", "a signal after a store", |h| {
        h.signal.stored = |value| (value as i32).into();
    }),
    fault("SIG-08", "wakes a waiter only on a plain store", "ends once it is", |h| {
        h.signal.wait = woken_only_by_stores;
    }),
    fault("SIG-08", "compares LT as unsigned", "a value < 0 ends", |h| {
        h.signal.wait = |signal, until, timeout, mode| {
            // No unsigned value is below 0.
            let until = if until == Until(Condition::Lt, 0) {
                Until(Condition::Lt, i64::MIN)
            } else {
                until
            };
            signal.honest.wait(until, timeout, mode)
        };
    }),
    fault("SIG-09", "ignores the timeout", "with a timeout of", |h| {
        h.signal.wait = |signal, until, _, _| {
            signal.honest.wait(until, Duration::from_secs(3600), WaitMode::Sleep)
        };
    }),
    fault(
        "SIG-10",
        "shows a kernel only the value that a signal had at its launch",
        NEVER_COMPLETES,
        |h| {
            // A kernel that has had to wait would read the same value for ever.
            h.processor.poll = |p, job| {
                let state = if p.scratch == 0 { p.device.poll(job)? } else { Poll::Pending };
                p.scratch = state.is_pending().into();
                Ok(state)
            };
        },
    ),
];
