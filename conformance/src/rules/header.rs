//! Each bit of the header, on every type of packet.

use aql_core::{FenceScope, Header, PacketType};
use hsa_backend::Capabilities;

use crate::fixture::{Checked, Fixture, PacketKind, ensure_eq, in_case, need};

use FenceScope::{Agent, System};
const NONE: FenceScope = FenceScope::None;

rules! {
    "HEAD-01" Spec Waits barrier_bit_holds_every_type ["hsa.h"]
        "The barrier bit holds back a packet of every type until each earlier one has completed, signalled or not";
    "HEAD-02" Spec Safe every_type_takes_every_header ["hsa.h"]
        "Every type of packet runs once with each pair of scopes, with and without the barrier bit";
    "HEAD-03" Spec Safe every_type_fences ["hsa.h; HSA System Architecture 3.3.8"]
        "The acquire and release fences of every type of packet take effect, at agent and at system scope";
    "HEAD-04" Spec Waits barriers_hold_every_type ["HSA Runtime"]
        "A waiting barrier of every type holds back a packet of every type";
    "HEAD-05" Spec Safe every_type_is_invalidated ["HSA System Architecture 2.8.3"]
        "The slot of every type of packet is INVALID once the read index has passed it";
    "HEAD-06" Spec Hazardous invalid_whatever_the_other_bits ["hsa.h"]
        "A slot of type INVALID is not run, whatever its barrier bit and scopes";
    "HEAD-07" Amd Safe read_index_passes_every_type ["ROCR-Runtime issue 105"]
        "An idle queue's read index catches up after a packet of every type, signalled or not";
    "HEAD-08" Optional Waits overlaps_with_every_header ["HSA Runtime"]
        "A waiting kernel holds back no dispatch that lacks the barrier bit, whatever its own header";
}

/// Every defined combination of the bits above the type.
pub(super) fn headers() -> impl Iterator<Item = Header> {
    let scopes = [NONE, Agent, System];
    let pairs =
        scopes.into_iter().flat_map(move |acquire| scopes.map(|release| (acquire, release)));
    pairs.flat_map(|(acquire, release)| {
        let header = Header::new(PacketType::Invalid).with_acquire(acquire).with_release(release);
        [false, true].map(|barrier| header.with_barrier(barrier))
    })
}

pub(super) fn barrier_bit_holds_every_type(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.for_each_kind(|kind| {
        // Either of two kernels may be the last to end, and the follower may have fences or none.
        for (last, scope) in [(0, System), (1, NONE)] {
            let flags = [f.flag()?, f.flag()?];
            let kernels = [f.spin(&flags[0])?, f.spin(&flags[1])?];
            let follower = f.packet_of(kind)?.barrier().fences(scope, scope);
            let [first, second] = kernels.each_ref().map(|kernel| kernel.step.clone());
            queue.submit([&first, &second.unsignalled(), &follower])?;
            flags[1 - last].write(0, &1_u32)?;
            kernels[last].starts(f)?;
            f.pending([&follower], format_args!("while kernel {last} of the two before it runs"))?;
            flags[last].write(0, &1_u32)?;
            f.completes([&follower, &first])?;
        }
        Ok(())
    })?;

    // An agent that completes in order could hide a kernel that started too soon.
    let flag = f.flag()?;
    let (slow, follower) = (f.spin(&flag)?, f.spin(&flag)?);
    queue.submit([&slow.step, &follower.step.clone().barrier()])?;
    slow.starts(f)?;
    f.wait_quiet_period()?;
    ensure_eq("whether a kernel with the barrier bit has started", follower.has_started()?, false)?;
    flag.write(0, &1_u32)?;
    follower.ends(f)
}

pub(super) fn every_type_takes_every_header(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.for_each_kind(|kind| {
        let packet = f.packet_of(kind)?;
        headers().try_for_each(|header| {
            let step = packet.clone().with_bits_of(header).counting(1);
            in_case(step.packet().header(), queue.run(&step))
        })?;
        queue.finish()?;
        ensure_eq("the completion signal", packet.done.load(), 0)
    })
}

/// The kernels have no fence, so the data gets through only by those of the packets between them.
pub(super) fn every_type_fences(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let cells = [f.cached_cells(256)?, f.cached_cells(256)?, f.cached_cells(256)?];
    let copy = |to: usize| {
        Checked::Ok(f.copy(&cells[to], &cells[to - 1])?.barrier().fences(NONE, NONE).unsignalled())
    };
    let copies = [copy(1)?, copy(2)?];
    f.for_each_kind(|kind| {
        let fence =
            |acquire, release| Checked::Ok(f.packet_of(kind)?.barrier().fences(acquire, release));
        let [first, after, before, last] =
            [fence(System, NONE)?, fence(NONE, Agent)?, fence(Agent, NONE)?, fence(NONE, System)?];
        let [first, after, before] = [first, after, before].map(|step| step.unsignalled());
        // A packet with no signal must release too.
        let unfenced = f.marker()?.barrier().fences(NONE, NONE);
        let quiet_last = last.clone().unsignalled();
        [vec![&last], vec![&quiet_last, &unfenced]].into_iter().try_for_each(|ending| {
            let data = cells[0].set_random(f)?;
            queue.submit([&first, &copies[0], &after])?;
            queue.submit([&before, &copies[1]])?;
            queue.submit(ending.iter().copied())?;
            f.polls_until_done(ending[ending.len() - 1])?;
            cells[2].check("the last copy", data)
        })
    })
}

pub(super) fn barriers_hold_every_type(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    for barrier in f.barrier_kinds() {
        f.for_each_kind(|kind| {
            let gate = f.gate()?;
            let waiting = f.barrier_on(barrier, &gate)?.fences(NONE, NONE).unsignalled();
            let tally = f.cells(1)?;
            let follower = match kind {
                PacketKind::KernelDispatch => f.fill(&tally, f.grid_1d(1)?, [0; 2])?,
                other => f.packet_of(other)?,
            };
            queue.submit([&waiting, &follower])?;
            f.briefly_pending([&follower], format_args!("behind {barrier} that waits"))?;
            tally.check("the tally of a kernel behind a waiting barrier", |_| 0)?;
            gate.store(0);
            f.completes([&follower])
        })?;
    }
    Ok(())
}

pub(super) fn every_type_is_invalidated(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.for_each_kind(|kind| {
        let signalled = f.packet_of(kind)?;
        for step in [signalled.clone().unsignalled(), signalled.barrier()] {
            let id = queue.submit([&step])?.start;
            // Room for the slot's next packet needs the read index to have passed it.
            queue.run_markers(queue.slots() - 1)?;
            queue.await_room(1)?;
            let what = format_args!("the type in the slot of retired packet {id}");
            ensure_eq(what, queue.type_at(id), PacketType::Invalid)?;
        }
        Ok(())
    })
}

fn invalid_whatever_the_other_bits(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    headers().try_for_each(|header| {
        let markers = f.markers(2)?;
        let gap = queue.prepare(&markers)?.start;
        queue.store_invalid(gap, header);
        queue.announce(gap + 2);
        queue.release(gap + 1..gap + 2);
        let held = f.briefly_pending(&markers, "at an INVALID slot");
        in_case(
            header,
            held.and_then(|()| queue.fill_gap(gap)).and_then(|()| f.completes(&markers)),
        )
    })
}

fn read_index_passes_every_type(f: &Fixture) -> Checked {
    f.need_amd_semantics()?;
    let queue = f.queue()?;
    f.for_each_kind(|kind| {
        let step = f.packet_of(kind)?;
        [step.clone().unsignalled(), step.barrier()].iter().try_for_each(|step| {
            let end = queue.submit([step])?.end;
            let expected = format_args!("the read index of an idle queue reaches {end}");
            f.until(expected, || format!("it is {}", queue.read()), || Ok(queue.read() == end))
        })
    })
}

fn overlaps_with_every_header(f: &Fixture) -> Checked {
    need(f.has(Capabilities::CONCURRENT_KERNELS), "an agent that overlaps kernels")?;
    let queue = f.queue()?;
    headers().enumerate().try_for_each(|(number, header)| {
        let (flag, gate) = (f.flag()?, f.gate()?);
        let first = if number % 4 < 2 { f.spin(&flag) } else { f.signal_wait(&gate, 0) }?;
        let second = f.spin(&flag)?;
        let check = || {
            queue.submit([&first.step.clone().with_bits_of(header), &second.step])?;
            let expected = "the second kernel starts while the first runs, as the agent claims";
            f.until(expected, || "it has not started".into(), || second.has_started())?;
            flag.write(0, &1_u32)?;
            gate.store(0);
            f.completes([&first.step, &second.step])
        };
        // A kernel with no acquire may be given stale data, so the host's writes are acquired first.
        queue.finish()?;
        in_case(format_args!("a first kernel whose header has {header}"), check())
    })
}
