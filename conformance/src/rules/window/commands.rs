//! The mailbox, and what its commands do to queues.

use aql_core::{DeviceAddress, Geometry, Status};
use aql_window::{Command, Operation};
use hsa_backend::Error;

use super::memory::Snapshot;
use crate::fixture::{Checked, Fixture, ManualQueue, Stall, ensure, ensure_eq, in_case, need};
use crate::rules::limit::usable_queues;

fn small_queues(f: &Fixture, count: u32) -> Checked<Vec<ManualQueue<'_>>> {
    (0..count).map(|_| f.queue_from(f.queue_builder().size(f.size_near(4)))).collect()
}

/// Has `destroy` take `count` queues from the agent, and checks that their work is abandoned. One
/// of them has `stall`, and each of the others a barrier that waits.
fn abandons(f: &Fixture, count: u32, stall: Stall, destroy: impl FnOnce() -> Checked) -> Checked {
    let queues = small_queues(f, count)?;
    let chosen = &queues[f.random() as usize % queues.len()];
    let stalled = f.stall(chosen, stall)?;
    let gate = f.gate()?;
    let barrier = f.after(&gate)?;
    queues.iter().try_for_each(|queue| queue.submit([&barrier]).map(drop))?;
    f.let_waiter_sleep()?;
    let destroyed = destroy();
    queues.iter().try_for_each(|queue| queue.inactivate())?;
    destroyed?;

    gate.store(0);
    stalled.open(chosen)?;
    let mut snapshots = Vec::new();
    for queue in &queues {
        snapshots.extend([Snapshot::of_queue(f, queue)?, Snapshot::of_ring(f, queue)?]);
    }
    let serves = || small_queues(f, count)?.into_iter().try_for_each(ManualQueue::finish_and_close);
    in_case("as many new queues", serves())?;
    f.pending([&barrier], "once its queue is destroyed")?;
    stalled.holds(f, "once its queue is destroyed")?;
    snapshots.iter().try_for_each(|snapshot| snapshot.is_unchanged(&[]))
}

pub(super) fn resets(f: &Fixture) -> Checked {
    let window = f.window()?;
    let count = usable_queues(f);
    // The agent has no room for a spare queue, and RESET would destroy it.
    f.forgo_spare_queue();
    let round = |stall| abandons(f, count, stall, || Ok(window.reset()?));
    in_case("RESET", f.for_each_stall(round))?;

    abandons_a_failed_queue(f, || Ok(window.reset()?))?;
    let failed = (0..count).map(|_| f.failing_queue()).collect::<Checked<Vec<_>>>()?;
    let bad = f.undefined_packet(0xFF)?;
    failed.iter().try_for_each(|queue| queue.fails_on(f, [&bad]).map(drop))?;
    window.reset()?;
    let serves = || small_queues(f, count)?.into_iter().try_for_each(ManualQueue::finish_and_close);
    in_case("as many new queues, after a RESET of failed ones", serves())
}

pub(super) fn destroys(f: &Fixture) -> Checked {
    f.window()?;
    let bystander = (f.info().max_queues > 1).then(|| f.queue()).transpose()?;
    in_case("DESTROY_QUEUE", f.for_each_stall(|stall| abandons(f, 1, stall, || Ok(()))))?;
    abandons_a_failed_queue(f, || Ok(()))?;
    bystander.map_or(Ok(()), |queue| queue.finish())
}

fn abandons_a_failed_queue(f: &Fixture, destroy: impl FnOnce() -> Checked) -> Checked {
    if !f.has_kernels()? {
        return Ok(());
    }
    let queue = f.failing_queue()?;
    let stalled = f.stall_and_fail(&queue)?;
    destroy()?;
    queue.inactivate()?;
    stalled.open(&queue)?;
    f.wait_quiet_period()?;
    in_case("a bad packet behind the kernel", stalled.holds(f, "once its queue is destroyed"))
}

pub(super) fn answers_every_command(f: &Fixture) -> Checked {
    let window = f.window()?;
    let queue = f.queue()?;
    let reset = Operation::RESET.0;
    let operations = [0, 4, 1 << 8 | reset, 1 << 16 | reset, 1 << 31 | reset, u32::MAX];
    let numbers = [0xFF, 0xFFFF, 0x7FFF_FFFF, u32::MAX, 1 << 31, 1];
    operations.into_iter().zip(numbers).try_for_each(|(operation, asked)| {
        let check = || {
            let status = window.ask_unknown(Operation(operation), asked)?;
            ensure(status != Status::SUCCESS, "the command is refused", "it succeeded")?;
            queue.finish()?;
            // Further commands count on from `asked`, which may wrap, and must not repeat its status.
            if f.info().max_queues > 1 { f.queue()?.finish_and_close() } else { Ok(()) }
        };
        in_case(format_args!("operation {operation:#x} as command {asked:#x}"), check())
    })
}

pub(super) fn refuses_one_too_many(f: &Fixture) -> Checked {
    f.window()?;
    let count = usable_queues(f);
    need(count == f.info().max_queues, format_args!("a limit of at most {count} queues"))?;
    let mut queues = small_queues(f, count)?;
    let gate = f.gate()?;
    let barrier = f.after(&gate)?.counting(count);
    queues.iter().try_for_each(|queue| queue.submit([&barrier]).map(drop))?;
    // Asking twice shows whether a refusal uses anything up.
    for _ in 0..2 {
        match f.queue_builder().size(f.size_near(4)).build() {
            Ok(extra) => {
                drop(extra);
                in_case("a queue beyond the limit", f.queue()?.finish_and_close())?;
            }
            Err(Error::Runtime { status, .. }) => {
                ensure_eq("the status of a queue too many", status, Status::OUT_OF_RESOURCES)?;
            }
            Err(other) => return Err(other.into()),
        }
    }
    let mut check = || {
        gate.store(0);
        f.completes([&barrier])?;
        queues.drain(..).try_for_each(ManualQueue::finish_and_close)?;
        small_queues(f, count)?.into_iter().try_for_each(ManualQueue::finish_and_close)
    };
    in_case("one queue too many asked for", check())
}

pub(super) fn answers_last(f: &Fixture) -> Checked {
    let window = f.window()?;
    window.reset()?;
    // With no queue, nothing else uses the mailbox. Each command's status differs from the last.
    let header = window.memory().header();
    let mut turns = [Operation(0), Operation::RESET].into_iter().cycle();
    f.race(2000, || {
        let operation = turns.next().unwrap_or(Operation::RESET);
        header.ask(Command::new(operation, DeviceAddress::NULL));
        f.watch("the command is answered", || {
            let Some(status) = header.answer() else { return Ok(false) };
            let is_own = (status == Status::SUCCESS) == (operation == Operation::RESET);
            let expected = "a command has its own status the moment that it is answered";
            ensure(is_own, expected, format_args!("operation {} had {status:?}", operation.0))?;
            Ok(true)
        })
    })?;
    in_case("a queue after all those commands", f.queue()?.finish())
}

pub(super) fn destroys_before_it_answers(f: &Fixture) -> Checked {
    let window = f.window()?;
    let count = f.cells(1)?;
    let mut steps = vec![f.marker()?];
    if f.has_kernels()? {
        steps.push(f.fill(&count, Geometry::from_work_items([256], [1])?, [0; 2])?);
    }
    f.rounds(200).try_for_each(|round| {
        let step = &steps[round as usize / 2 % steps.len()];
        let (queue, gate) = (f.queue_from(f.queue_builder().size(f.size_near(256)))?, f.gate()?);
        let work = (1..queue.slots().min(256)).map(|_| step);
        queue.submit([&f.after(&gate)?].into_iter().chain(work))?;
        gate.store(0);
        let operation = if round % 2 == 0 { "DESTROY_QUEUE" } else { "RESET" };
        if round % 2 == 1 {
            window.reset()?;
        }
        queue.inactivate()?;
        let progress = || Checked::Ok((queue.read(), step.done.load(), count.get(0)?));
        let at_the_answer = progress()?;
        // Once it has answered another command, the agent has had its turn.
        window.reset()?;
        let what = format_args!("(read index, signal, count) after the answer to {operation}");
        ensure_eq(what, progress()?, at_the_answer)
    })?;
    in_case("a queue after all those", f.queue()?.finish())
}
