//! Memory fences. On hardware a missing fence shows only by chance; on the mock it always does.

use aql_core::kernarg::LaunchArgs;
use aql_core::{FenceScope, Geometry};

use crate::fixture::{BarrierKind, Checked, Fixture, in_case};

use FenceScope::{Agent, System};
const NONE: FenceScope = FenceScope::None;

rules! {
    "FENCE-01" Spec Safe system_acquire ["hsa.h"]
        "A system acquire shows the kernel the host's earlier writes";
    "FENCE-02" Spec Safe system_release ["HSA Runtime"]
        "A system release takes effect before the completion signal changes";
    "FENCE-03" Spec Safe agent_scope ["HSA System Architecture 3.3.8"]
        "An agent release, the barrier bit and an agent acquire pass data between dispatches";
    "FENCE-04" Spec Safe kernargs_need_no_acquire ["HSA System Architecture 3.3.3.1"]
        "Fresh kernargs written before the header are visible whatever the acquire scope";
    "FENCE-05" Spec Waits barriers_fence_last ["HSA System Architecture 2.9.2, 3.3.8"]
        "A barrier acquires after its dependencies are met, and its release covers earlier completed dispatches";
    "FENCE-06" Spec Safe takes_every_scope ["hsa.h"]
        "All 9 pairs of scopes are accepted, with and without the barrier bit";
    "FENCE-07" Spec Safe long_agent_scope_chain ["HSA System Architecture 3.3.8"]
        "Agent-scope fences alone carry data along a chain of dispatches with no signals, which is longer than the ring";
    "FENCE-08" Spec Waits agent_scope_across_queues ["HSA System Architecture 3.3.8"]
        "An agent release, a signal and an agent acquire pass data between two queues of one agent";
}

fn copies_fresh_data(f: &Fixture, words: u32, rounds: u32) -> Checked {
    let queue = f.queue()?;
    let from = f.cached_cells(words)?;
    let to = f.cached_cells(words)?;
    let copy = f.copy(&to, &from)?;
    f.rounds(rounds).try_for_each(|_| {
        let data = from.set_random(f)?;
        copy.done.store(1);
        queue.submit([&copy])?;
        // Polled, as a sleeping wait would give a late write time to arrive.
        f.until("the copy completes", || "it has not".into(), || Ok(copy.is_done()))?;
        to.check("the copy", data)
    })
}

fn system_acquire(f: &Fixture) -> Checked {
    // Small enough to stay in any cache.
    copies_fresh_data(f, 256, 32)
}

fn system_release(f: &Fixture) -> Checked {
    copies_fresh_data(f, f.rounds(64).end.min(1024) * 256, 4)
}

fn agent_scope(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let cells = (0..4).map(|_| f.cached_cells(256)).collect::<Checked<Vec<_>>>()?;
    let first = f.copy(&cells[1], &cells[0])?.fences(System, Agent).unsignalled();
    let middle = f.copy(&cells[2], &cells[1])?.barrier().fences(Agent, Agent).unsignalled();
    let last = f.copy(&cells[3], &cells[2])?.barrier().fences(Agent, System);
    f.rounds(8).try_for_each(|_| {
        let data = cells[0].set_random(f)?;
        last.done.store(1);
        queue.submit([&first, &middle, &last])?;
        f.completes([&last])?;
        cells[3].check("the last copy", data)
    })
}

fn kernargs_need_no_acquire(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let launch = LaunchArgs::new(Geometry::SINGLE);

    // The first launch acquires, so that no cache holds stale data for the addresses used below.
    let mut first = f.echo(launch)?;
    first.run(&queue)?;
    for _ in f.rounds(16) {
        let echo = f.echo(launch)?;
        queue.run(&echo.step.clone().fences(NONE, System))?;
        echo.result()?;
    }

    // An AMD GPU may keep kernargs that it has read in its scalar cache until the next acquire.
    first.renew(f)?;
    queue.run(&first.step.clone().fences(NONE, System))?;
    let were = if first.has_run()? { "seen" } else { "stale" };
    f.note(format_args!("kernargs rewritten in place, with no acquire, were {were}"));
    Ok(())
}

fn barriers_fence_last(f: &Fixture) -> Checked {
    f.barrier_kinds().into_iter().try_for_each(|kind| in_case(kind, fences_last(f, kind)))
}

fn fences_last(f: &Fixture, kind: BarrierKind) -> Checked {
    f.need_queues(2)?;
    let queue = f.queue()?;
    let other = f.queue()?;
    let gate = f.gate()?;
    let from = f.cached_cells(256)?;
    let to = f.cached_cells(256)?;
    let acquire = f.barrier_on(kind, &gate)?.fences(System, NONE);
    let copy = f.copy(&to, &from)?.barrier().fences(NONE, NONE).unsignalled();
    let release = f.marker()?.barrier().fences(NONE, System);
    let warm = f.copy(&f.cached_cells(256)?, &from)?;
    queue.submit([&acquire, &copy, &release])?;
    f.pending([&acquire, &release], "while the gate is closed")?;

    // The old input gets into the caches after the barrier has launched, so an early fence misses it.
    other.run(&warm)?;
    let data = from.set_random(f)?;
    gate.store(0);
    f.completes([&release])?;
    to.check("the copy", data)
}

fn takes_every_scope(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    for acquire in [NONE, Agent, System] {
        for release in [NONE, Agent, System] {
            queue.run(&f.marker()?.fences(acquire, release))?;
            queue.run(&f.marker()?.fences(acquire, release).barrier())?;
        }
    }
    Ok(())
}

fn long_agent_scope_chain(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let cells = f.cached_cells(256)?;
    let add_one = f.fill(&cells, f.grid_1d(256)?, [0; 2])?.barrier().fences(Agent, Agent);
    let add_one = add_one.unsignalled();
    let length = f.rounds(64).end.max(queue.slots().min(256) + 1);
    let data = cells.set_random(f)?;
    queue.submit([&f.marker()?.fences(System, NONE)])?;
    (0..length).try_for_each(|_| queue.submit([&add_one]).map(drop))?;
    queue.run(&f.marker()?.barrier().fences(NONE, System))?;
    cells.check("what a chain of additions leaves", |index| data(index).wrapping_add(length))
}

fn agent_scope_across_queues(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    let (ours, theirs) = (f.queue()?, f.queue()?);
    let cells = (0..3).map(|_| f.cached_cells(256)).collect::<Checked<Vec<_>>>()?;
    let first = f.copy(&cells[1], &cells[0])?.fences(System, Agent);
    let barrier = f.after(&first.done)?.fences(Agent, NONE).unsignalled();
    let second = f.copy(&cells[2], &cells[1])?.fences(NONE, System);
    f.rounds(8).try_for_each(|_| {
        let data = cells[0].set_random(f)?;
        first.done.store(1);
        second.done.store(1);
        ours.submit([&first])?;
        theirs.submit([&barrier, &second])?;
        f.completes([&second])?;
        cells[2].check("the other queue's copy", data)
    })
}
