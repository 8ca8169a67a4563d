use std::sync::Arc;
use std::time::Duration;

use aql_core::kernarg::{ArgKind, ArgSpec};
use aql_core::{BarrierAnd, Geometry, Packet};
use aql_queue::Activity;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock, Quirks};
use hsa_backend::{Agent, Arg, Batch, Kernel, Launch, QueueError, Signal, Step, WaitError};

/// For waits that must succeed.
pub(crate) const LONG: Duration = Duration::from_secs(60);
/// For waits that must not.
pub(crate) const NOW: Duration = Duration::ZERO;

pub(crate) fn stepped(quirks: Quirks) -> (Mock, Agent) {
    let mock = Mock::builder().stepped().quirks(quirks).build().unwrap();
    let agent = mock.agent();
    (mock, agent)
}

/// Steps until nothing more can happen.
pub(crate) fn settle(mock: &Mock) {
    while mock.step() == Activity::Progressed {}
}

/// A kernel's description, with its arguments packed in order.
pub(crate) fn describe(name: &str, kinds: &[(ArgKind, u32)]) -> KernelInfo {
    let mut info = KernelInfo::new(name);
    for &(kind, size) in kinds {
        let offset = info.kernarg_size.next_multiple_of(size.next_power_of_two().min(8));
        info.args.push(ArgSpec::new(offset, size, kind));
        info.kernarg_size = offset + size;
    }
    info
}

pub(crate) const POINTER: (ArgKind, u32) = (ArgKind::GlobalBuffer, 8);
pub(crate) const WORD: (ArgKind, u32) = (ArgKind::ByValue, 4);

/// `add(from, to, amount)`: `to[x] = from[x] + amount`.
pub(crate) fn adder(mock: &Mock) -> Kernel {
    mock.kernel(describe("add", &[POINTER, POINTER, WORD]), |group| {
        let from = group.pointer(0)?;
        let to = group.pointer(1)?;
        let amount = group.arg::<u32>(2)?;
        group.work_items().try_for_each(|item| {
            let x = item.global_id()[0].into();
            group.store(to, x, group.load::<u32>(from, x)? + amount)
        })
    })
}

/// `spin(flag)`: runs until the word at `flag` is not 0.
pub(crate) fn spinner(mock: &Mock) -> Kernel {
    mock.kernel(describe("spin", &[POINTER]), |group| {
        match group.load::<u32>(group.pointer(0)?, 0)? {
            0 => Err(Interrupt::Yield),
            _ => Ok(()),
        }
    })
}

/// Records a launch of one work-item.
pub(crate) fn record<'a>(batch: &'a mut Batch, kernel: &Kernel, args: &[Arg<'_>]) -> Step<'a> {
    // SAFETY: the mock checks every address.
    unsafe { batch.launch(&Launch::new(kernel, Geometry::SINGLE, args)) }.unwrap()
}

pub(crate) fn marker(signal: &Signal) -> Packet {
    BarrierAnd::new().with_completion_signal(signal.handle()).build()
}

pub(crate) fn gate(signal: &Signal) -> Packet {
    BarrierAnd::new().with_dependencies([signal.handle()]).build()
}

#[track_caller]
pub(crate) fn failure<T: std::fmt::Debug>(outcome: Result<T, WaitError>) -> Arc<QueueError> {
    match outcome {
        Err(WaitError::Failed(error)) => error,
        other => panic!("expected a queue error, got {other:?}"),
    }
}
