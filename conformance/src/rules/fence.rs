//! Memory fences. On hardware a missing fence shows only by chance; on the mock it always does.

use aql_core::kernarg::LaunchArgs;
use aql_core::{FenceScope, Geometry};
use aql_kernels::args::{Echo, Echoed};
use hsa_backend::Buffer;

use crate::fixture::{Cells, Checked, Fixture, ensure_eq};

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
}

/// Writes new data to `cells`, and gives it as a function of the index.
fn write_random(f: &Fixture, cells: &Cells) -> Checked<impl Fn(u32) -> u32 + use<>> {
    let seed = f.random() as u32;
    let data = move |index: u32| seed.wrapping_add(index) | 1 << 31;
    cells.set(data).map(|()| data)
}

fn copies_fresh_data(f: &Fixture, words: u32, rounds: u32) -> Checked {
    let queue = f.queue()?;
    let from = f.cached_cells(words)?;
    let to = f.cached_cells(words)?;
    let copy = f.copy(&to, &from)?;
    f.rounds(rounds).try_for_each(|_| {
        let data = write_random(f, &from)?;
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
        let data = write_random(f, &cells[0])?;
        last.done.store(1);
        queue.submit([&first, &middle, &last])?;
        f.completes([&last])?;
        cells[3].check("the last copy", data)
    })
}

fn kernargs_need_no_acquire(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let launch = LaunchArgs::new(Geometry::SINGLE);
    let random_values = || [(); 4].map(|()| f.random());
    let echoed = |out: &Buffer| -> Checked<_> { Ok(out.read::<Echoed>(0)?.values.map(u64::from)) };

    // This one acquires, so that no cache holds what an earlier user left at the later addresses.
    let (first, kernargs, first_out) = f.echo(launch, random_values())?;
    queue.run(&first)?;
    for _ in f.rounds(16) {
        let values = random_values();
        let (echo, _, out) = f.echo(launch, values)?;
        queue.run(&echo.fences(NONE, System))?;
        ensure_eq("what the kernel was given", echoed(&out)?, values)?;
    }

    // An AMD GPU may keep kernargs that it has read in its scalar cache until the next acquire.
    let values = random_values();
    kernargs.write(std::mem::offset_of!(Echo, values), &values.map(u64::to_le))?;
    first.done.store(1);
    queue.run(&first.fences(NONE, System))?;
    let were = if echoed(&first_out)? == values { "seen" } else { "stale" };
    f.note(format_args!("kernargs rewritten in place, with no acquire, were {were}"));
    Ok(())
}

fn barriers_fence_last(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    let queue = f.queue()?;
    let other = f.queue()?;
    let gate = f.gate()?;
    let from = f.cached_cells(256)?;
    let to = f.cached_cells(256)?;
    let acquire = f.after(&gate)?.fences(System, NONE);
    let copy = f.copy(&to, &from)?.barrier().fences(NONE, NONE).unsignalled();
    let release = f.marker()?.barrier().fences(NONE, System);
    let warm = f.copy(&f.cached_cells(256)?, &from)?;
    queue.submit([&acquire, &copy, &release])?;
    f.pending([&acquire, &release], "while the gate is closed")?;

    // The old input gets into the caches after the barrier has launched, so an early fence misses it.
    other.run(&warm)?;
    let data = write_random(f, &from)?;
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
