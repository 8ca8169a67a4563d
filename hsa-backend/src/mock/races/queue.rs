//! How order passes along one queue.
//!
//! It goes by each packet's header, and not by what the processor has waited for: a packet without
//! the barrier bit learns nothing of earlier dispatches, even if they are long over.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use aql_core::{Decoded, Header, Packet, PacketId};
use parking_lot::Mutex;

use super::access::{Dispatch, Pointers};
use super::clock::{Clock, Stamp};
use super::signal::SignalClock;
use super::trace::Trace;
use crate::code_object::KernelInfo;
use crate::mock::machine::Machine;
use crate::role::Role;

pub(in crate::mock) struct QueueOrder {
    machine: Arc<Machine>,
    id: u64,
    /// The oldest first. A packet belongs to the first whose `end` is after it.
    doorbells: Mutex<VecDeque<Doorbell>>,
    state: Mutex<State>,
}

/// What the host knew when it submitted some packets. It may know more by the time that they run.
struct Doorbell {
    end: PacketId,
    host_version: u64,
    host: Clock,
}

struct State {
    next: Stamp,
    /// The clock when the latest packet started.
    started: Clock,
    /// The union of the clocks of the dispatches that have ended.
    ended: Clock,
    /// The dispatch that ended last, and its clock then.
    last_end: (Option<PacketId>, Clock),
    /// The latest packet, until it has started.
    fetched: Option<(PacketId, Packet)>,
    /// The version of the host's clock that `started` has.
    host_version: u64,
}

impl QueueOrder {
    pub(in crate::mock) fn new(machine: &Arc<Machine>, id: u64) -> Self {
        let state = State {
            next: machine.system.races.take_sequence(machine.space.gpu),
            started: Clock::default(),
            ended: Clock::default(),
            last_end: (None, Clock::default()),
            fetched: None,
            host_version: 0,
        };
        let doorbells = VecDeque::with_capacity(4).into();
        Self { machine: Arc::clone(machine), id, doorbells, state: state.into() }
    }

    /// The host is about to ring for the packets up to `last`.
    pub(in crate::mock) fn ringing(&self, last: PacketId) {
        let races = &self.machine.system.races;
        let (mut doorbells, mut end) = (self.doorbells.lock(), last.wrapping_add(1));
        let host_version = races.host_version();
        // Another thread's doorbell may have covered these packets before they were written.
        while let Some(later) =
            doorbells.pop_back_if(|it| it.host_version != host_version && it.end.is_after(last))
        {
            end = if later.end.is_after(end) { later.end } else { end };
        }
        match doorbells.back_mut().filter(|it| it.host_version == host_version) {
            Some(same) if same.end.is_after(end) => {}
            Some(same) => same.end = end,
            None => {
                doorbells.push_back(Doorbell {
                    end,
                    host_version,
                    host: races.host.lock().clone(),
                });
            }
        }
    }

    /// A kernel on `machine` is about to publish a packet. Packets ahead of that one which have yet to start count
    /// as following the kernel too, which can hide a race but invents none.
    pub(in crate::mock) fn submitted_by(&self, machine: &Machine, kernel: &mut Trace) {
        let clock = kernel.release(machine);
        self.state.lock().started.join(&clock);
    }

    /// The processor has fetched a packet, and so is done with starting the one before it.
    pub(in crate::mock) fn fetched(&self, id: PacketId, packet: Packet) {
        let mut state = self.state.lock();
        self.pass_barrier_packet(&mut state);
        state.fetched = Some((id, packet));

        let mut doorbells = self.doorbells.lock();
        while doorbells.pop_front_if(|it| !it.end.is_after(id)).is_some() {}
        // With no doorbell yet, or one that is a plain store, the host is taken as it is now.
        let races = &self.machine.system.races;
        let version = doorbells.front().map_or_else(|| races.host_version(), |it| it.host_version);
        if version > state.host_version {
            state.host_version = version;
            match doorbells.front() {
                Some(doorbell) => state.started.join(&doorbell.host),
                None => state.started.join(&races.host.lock()),
            }
        }
    }

    /// The processor has loaded `value` from a signal that the latest packet waits for.
    pub(in crate::mock) fn loaded(&self, signal: &SignalClock, value: i64) {
        let mut state = self.state.lock();
        let is_met = match state.fetched.map(|(_, it)| it.decode(self.machine.info.limits.dialect))
        {
            Some(Decoded::BarrierValue(barrier)) => barrier.is_met_by(value),
            _ => value == 0,
        };
        if is_met {
            state.started.join(&signal.lock());
        }
    }

    /// The latest packet is a dispatch, and starts.
    pub(in crate::mock) fn start_dispatch(
        &self,
        packet: PacketId,
        kernel: &Arc<KernelInfo>,
        label: Option<Arc<str>>,
        pointers: Pointers,
    ) -> Box<Trace> {
        let mut state = self.state.lock();
        self.start(&mut state);
        let stamp = state.next;
        state.next.number += 1;
        let dispatch = Dispatch {
            queue: self.id,
            packet,
            kernel: Arc::clone(kernel),
            label,
            pointers,
            has_fenced: false,
            atomics: Default::default(),
            hides_atomic_stores: false,
        };
        Trace::new(stamp, state.started.clone(), dispatch)
    }

    pub(in crate::mock) fn end_dispatch(&self, id: PacketId, header: Header, trace: &mut Trace) {
        let clock = trace.finish(&self.machine);
        clock.release(self.machine.space.gpu, header.release());
        let mut state = self.state.lock();
        state.ended.join(clock);
        state.last_end.0 = Some(id);
        state.last_end.1.copy_from(clock);
    }

    /// Has packet `id` make its `change` to its completion signal.
    pub(in crate::mock) fn complete<T>(
        &self,
        id: PacketId,
        signal: &SignalClock,
        change: impl FnOnce() -> T,
    ) -> T {
        let mut state = self.state.lock();
        if state.last_end.0 == Some(id) {
            return signal.publish(&state.last_end.1, change);
        }
        self.pass_barrier_packet(&mut state);
        signal.publish(&state.started, change)
    }

    /// If the program is the first to stop the queue, it knows that what has ended is over.
    pub(in crate::mock) fn stopped(&self) {
        let mut state = self.state.lock();
        let mut ended = mem::take(&mut state.ended);
        ended.join(&mem::take(&mut state.started));
        if Role::current() == Role::Program {
            self.machine.system.races.change_host(|host| host.join(&ended));
        }
    }

    /// Starts the latest packet and gives its header, unless it has started.
    fn start(&self, state: &mut State) -> Option<Header> {
        let header = state.fetched.take()?.1.decode(self.machine.info.limits.dialect).header();
        if header.barrier() {
            state.started.join(&state.ended);
        }
        state.started.acquire(self.machine.space.gpu, header.acquire());
        Some(header)
    }

    /// Starts and ends the latest packet, unless it was a dispatch. Any other ends at once on the mock.
    fn pass_barrier_packet(&self, state: &mut State) {
        if let Some(header) = self.start(state) {
            state.started.release(self.machine.space.gpu, header.release());
        }
    }
}

impl Drop for QueueOrder {
    fn drop(&mut self) {
        self.machine.system.races.sequences.lock().free.push(self.state.get_mut().next);
    }
}
