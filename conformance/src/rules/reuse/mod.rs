//! Objects that take the place of earlier ones, most likely at the same address.

mod ending;

use aql_core::kernarg::LaunchArgs;
use aql_core::{FenceScope, Geometry};

use self::ending::follows_every_ending;
use super::dispatch::Tally;
use crate::fixture::{Checked, Fixture, in_case};

rules! {
    "REUSE-01" Spec Safe first_ring_repeats_the_last ["HSA Runtime"]
        "A new queue notices its first ring, also with the id that the queue before it ended on, or a lower one";
    "REUSE-02" Spec Waits new_objects_start_clean ["hsa.h"]
        "A new queue of another size, with new signals, kernargs and buffers, sees nothing of those before them";
    "REUSE-03" Spec Waits dependencies_are_read_again ["HSA Runtime"]
        "A dependency that was met, and has been set again, holds up the next barrier";
    "REUSE-04" Spec Safe kernargs_are_read_again ["HSA System Architecture 3.3.3.1"]
        "After a system acquire, a dispatch gets kernargs that were rewritten in place";
    "REUSE-05" Spec KillsQueue follows_a_failed_queue ["HSA Runtime"]
        "A new queue is healthy, however many have failed before it";
    "REUSE-06" Spec MockOnly follows_every_ending ["hsa.h"]
        "A new queue inherits nothing from the one before it, whether that finished, failed or was abandoned";
}

fn first_ring_repeats_the_last(f: &Fixture) -> Checked {
    // Each queue rings once, for a batch of this many. Nothing else may come between two queues.
    for count in [1, 1, 3, 3, 2, 1] {
        let queue = f.queue()?;
        let markers: Vec<_> = f.markers(count)?.into_iter().map(|step| step.barrier()).collect();
        f.let_waiter_sleep()?;
        queue.submit(&markers)?;
        let case = format_args!("a new queue whose first ring is id {}", count - 1);
        in_case(case, f.completes(&markers))?;
        queue.close();
    }
    Ok(())
}

fn new_objects_start_clean(f: &Fixture) -> Checked {
    let has_kernels = f.has_kernels()?;
    let round = |f: &Fixture, size| {
        let queue = f.queue_from(f.queue_builder().size(f.size_near(size)))?;
        for kind in f.barrier_kinds() {
            let gate = f.gate()?;
            let barrier = f.barrier_on(kind, &gate)?;
            queue.submit([&barrier])?;
            in_case(kind, f.briefly_pending([&barrier], "while its new dependency is 1"))?;
            gate.store(0);
            f.completes([&barrier])?;
        }
        if has_kernels {
            f.echo(LaunchArgs::new(Geometry::SINGLE))?.run(&queue)?;
            let tally = Tally::new(f, f.grid_1d(size)?)?;
            queue.run(&tally.fill)?;
            tally.check(1)?;
        }
        queue.run_markers(queue.slots() + 3)
    };
    [16, 16, 128, 16, 256, 128].into_iter().try_for_each(|size| {
        let checked = f.nested(|inner| round(inner, size));
        in_case(format_args!("a new queue of about {size} slots"), checked)
    })
}

fn dependencies_are_read_again(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.barrier_kinds().into_iter().try_for_each(|kind| {
        let gate = f.gate()?;
        let barrier = f.barrier_on(kind, &gate)?;
        for _ in 0..3 {
            gate.store(1);
            barrier.done.store(1);
            queue.submit([&barrier])?;
            in_case(kind, f.briefly_pending([&barrier], "while its dependency is 1 again"))?;
            gate.store(0);
            f.completes([&barrier])?;
        }
        Ok(())
    })
}

fn kernargs_are_read_again(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let mut echo = f.echo(LaunchArgs::new(Geometry::SINGLE))?;
    echo.run(&queue)?;
    for _ in f.rounds(8) {
        echo.renew(f)?;
        in_case("rewritten kernargs", echo.run(&queue))?;
    }
    f.for_each_kind(|kind| {
        let acquire = f.packet_of(kind)?.fences(FenceScope::System, FenceScope::None);
        let unfenced = echo.step.clone().barrier().fences(FenceScope::None, FenceScope::System);
        echo.renew(f)?;
        queue.submit([&acquire, &unfenced])?;
        f.completes([&unfenced])?;
        in_case("rewritten kernargs and the acquire on an earlier packet", echo.result()).map(drop)
    })
}

fn follows_a_failed_queue(f: &Fixture) -> Checked {
    // An agent that never frees a failed queue runs out. A GPU is spared that many failures.
    let count = if f.is_controllable() { f.info().max_queues.min(64) + 1 } else { 2 };
    (1..=count).try_for_each(|number| {
        let round = || {
            let failing = f.failing_queue()?;
            failing.fails_on(f, [&f.undefined_packet(0xFF)?])?;
            // The agent may give the new queue the failed one's place before that is destroyed.
            let early =
                (number % 2 == 0 && f.info().max_queues > 1).then(|| f.queue()).transpose()?;
            drop(failing);
            early.map_or_else(|| f.queue(), Ok)?.finish()
        };
        in_case(format_args!("a queue that follows {number} failed ones"), round())
    })
}
