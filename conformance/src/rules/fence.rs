//! Memory fences. On hardware a missing fence shows only by chance; on the mock it always does.

use aql_core::kernarg::LaunchArgs;
use aql_core::{FenceScope, Geometry};
use aql_kernels::args::{Echo, Echoed};
use hsa_backend::Buffer;

use crate::bench::{Bench, Cells, Checked, ensure_eq};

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
fn scribble(b: &Bench, cells: &Cells) -> Checked<impl Fn(u32) -> u32 + use<>> {
    let seed = b.random() as u32;
    let data = move |index: u32| seed.wrapping_add(index) | 1 << 31;
    cells.set(data).map(|()| data)
}

fn copies_fresh_data(b: &Bench, words: u32, rounds: u32) -> Checked {
    let (lane, from, to) = (b.lane()?, b.cached_cells(words)?, b.cached_cells(words)?);
    let copy = b.copy(&to, &from)?;
    b.rounds(rounds).try_for_each(|_| {
        let data = scribble(b, &from)?;
        copy.done.store(1);
        lane.submit([&copy])?;
        // Polled, as a sleeping wait would give a late write time to arrive.
        b.until("the copy completes", || "it has not".into(), || Ok(copy.is_done()))?;
        to.check("the copy", data)
    })
}

fn system_acquire(b: &Bench) -> Checked {
    // Small enough to stay in any cache.
    copies_fresh_data(b, 256, 32)
}

fn system_release(b: &Bench) -> Checked {
    copies_fresh_data(b, b.rounds(64).end.min(1024) * 256, 4)
}

fn agent_scope(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let cells = (0..4).map(|_| b.cached_cells(256)).collect::<Checked<Vec<_>>>()?;
    let first = b.copy(&cells[1], &cells[0])?.fences(System, Agent).unsignalled();
    let middle = b.copy(&cells[2], &cells[1])?.barrier().fences(Agent, Agent).unsignalled();
    let last = b.copy(&cells[3], &cells[2])?.barrier().fences(Agent, System);
    b.rounds(8).try_for_each(|_| {
        let data = scribble(b, &cells[0])?;
        last.done.store(1);
        lane.submit([&first, &middle, &last])?;
        b.completes([&last])?;
        cells[3].check("the last copy", data)
    })
}

fn kernargs_need_no_acquire(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let launch = LaunchArgs::new(Geometry::SINGLE);
    let random_values = || [(); 4].map(|()| b.random());
    let echoed = |out: &Buffer| -> Checked<_> { Ok(out.read::<Echoed>(0)?.values.map(u64::from)) };

    // This one acquires, so that no cache holds what an earlier user left at the later addresses.
    let (first, kernargs, first_out) = b.echo(launch, random_values())?;
    lane.run(&first)?;
    for _ in b.rounds(16) {
        let values = random_values();
        let (echo, _, out) = b.echo(launch, values)?;
        lane.run(&echo.fences(NONE, System))?;
        ensure_eq("what the kernel was given", echoed(&out)?, values)?;
    }

    // An AMD GPU may keep kernargs that it has read in its scalar cache until the next acquire.
    let values = random_values();
    kernargs.write(std::mem::offset_of!(Echo, values), &values.map(u64::to_le))?;
    first.done.store(1);
    lane.run(&first.fences(NONE, System))?;
    let were = if echoed(&first_out)? == values { "seen" } else { "stale" };
    b.note(format_args!("kernargs rewritten in place, with no acquire, were {were}"));
    Ok(())
}

fn barriers_fence_last(b: &Bench) -> Checked {
    b.need_queues(2)?;
    let (lane, other, gate) = (b.lane()?, b.lane()?, b.gate()?);
    let (from, to) = (b.cached_cells(256)?, b.cached_cells(256)?);
    let acquire = b.after(&gate)?.fences(System, NONE);
    let copy = b.copy(&to, &from)?.barrier().fences(NONE, NONE).unsignalled();
    let release = b.marker()?.barrier().fences(NONE, System);
    let warm = b.copy(&b.cached_cells(256)?, &from)?;
    lane.submit([&acquire, &copy, &release])?;
    b.pending([&acquire, &release], "while the gate is closed")?;

    // The old input gets into the caches after the barrier has launched, so an early fence misses it.
    other.run(&warm)?;
    let data = scribble(b, &from)?;
    gate.store(0);
    b.completes([&release])?;
    to.check("the copy", data)
}

fn takes_every_scope(b: &Bench) -> Checked {
    let lane = b.lane()?;
    for acquire in [NONE, Agent, System] {
        for release in [NONE, Agent, System] {
            lane.run(&b.marker()?.fences(acquire, release))?;
            lane.run(&b.marker()?.fences(acquire, release).barrier())?;
        }
    }
    Ok(())
}
