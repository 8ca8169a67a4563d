//! Wrappers of the packet processor's two traits.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use aql_core::{
    AgentLimits, BarrierAnd, Decoded, FenceScope, Packet, PacketId, PacketType, SignalHandle,
    Status,
};
use aql_queue::{Device, LaunchOutcome, PacketSource, Ring};
use hsa_backend::mock::{Job, MockRing, Wiring};

use crate::fault::{AgentState, DoorbellState};

type Fetched = Option<(PacketId, Packet)>;

#[derive(Clone, Copy)]
pub(crate) struct ProcessorHooks {
    pub(crate) limits: fn(&mut AgentLimits),
    pub(crate) fetch: fn(&mut Parts) -> Fetched,
    /// Changes each packet after its fetch.
    pub(crate) misread: fn(&mut Parts, Packet) -> Packet,
    pub(crate) retire: fn(&mut Parts, PacketId),
    pub(crate) launch: fn(&mut Parts, PacketId, &Decoded) -> Result<LaunchOutcome<Job>, Status>,
    pub(crate) poll: fn(&mut Parts, &mut Job) -> Result<Poll<()>, Status>,
    pub(crate) load_signal: fn(&mut Parts, SignalHandle) -> Result<i64, Status>,
    pub(crate) complete: fn(&mut Parts, PacketId, SignalHandle) -> Result<(), Status>,
    pub(crate) acquire: fn(&mut Parts, FenceScope),
    pub(crate) release: fn(&mut Parts, FenceScope),
}

impl ProcessorHooks {
    pub(crate) const HONEST: Self = Self {
        limits: |_| (),
        fetch: Parts::fetch,
        misread: |_, packet| packet,
        retire: |parts, end| parts.source.retire(end),
        launch: |parts, id, packet| parts.device.launch(id, packet),
        poll: |parts, job| parts.device.poll(job),
        load_signal: |parts, signal| parts.device.load_signal(signal),
        complete: |parts, id, signal| parts.device.complete(id, signal),
        acquire: |parts, scope| parts.device.acquire(scope),
        release: |parts, scope| parts.device.release(scope),
    };
}

/// The honest parts of one queue, and room for a fault's state.
pub(crate) struct Parts {
    pub(crate) source: Box<dyn PacketSource + Send>,
    pub(crate) device: Box<dyn Device<Job = Job> + Send>,
    pub(crate) ring: Arc<MockRing>,
    pub(crate) agent_state: Arc<AgentState>,
    pub(crate) doorbell: Arc<DoorbellState>,
    /// The id that the honest source gives next.
    pub(crate) next: u64,
    pub(crate) scratch: u64,
    pub(crate) held: VecDeque<Packet>,
}

impl Parts {
    pub(crate) fn fetch(&mut self) -> Fetched {
        self.source.fetch().inspect(|(id, _)| self.next = id.get() + 1)
    }

    /// Fetches all that is published into `held`, unless that has packets left.
    pub(crate) fn prefetch(&mut self) {
        if self.held.is_empty() {
            self.held = std::iter::from_fn(|| self.fetch()).map(|(_, packet)| packet).collect();
        }
    }

    /// Gives `packet`, just taken from `held`, the next id in order.
    pub(crate) fn in_turn(&self, packet: Packet) -> Fetched {
        Some((PacketId::new(self.next - 1 - self.held.len() as u64), packet))
    }

    /// Inserts `packet`, with the same id as the packet before it.
    pub(crate) fn extra(&self, packet: Packet) -> Fetched {
        Some((PacketId::new(self.next - 1), packet))
    }

    pub(crate) fn size(&self) -> u64 {
        self.ring.slots().size().get().into()
    }

    pub(crate) fn slot(&self, id: u64) -> Packet {
        self.ring.slots().get(PacketId::new(id)).snapshot()
    }

    pub(crate) fn rung(&self) -> u64 {
        self.ring.rung().get()
    }

    pub(crate) fn latest_ring(&self) -> u64 {
        self.doorbell.latest.load(SeqCst)
    }

    /// Whether the packet fetched last is in slot 0, after the ring has wrapped.
    pub(crate) fn has_wrapped(&self) -> bool {
        self.next > 1 && (self.next - 1).is_multiple_of(self.size())
    }
}

/// A packet that no agent takes.
pub(crate) const UNDEFINED: Packet = Packet::from_bytes([0xFF; 64]);
pub(crate) const NOTHING: Packet = BarrierAnd::new().build();

pub(crate) fn is(packet: Packet, packet_type: PacketType) -> bool {
    packet.header().packet_type() == packet_type
}

/// Completes the signal of `packet`, and does nothing else.
pub(crate) fn completion_only(packet: Packet) -> Packet {
    NOTHING.with_completion_signal(packet.completion_signal())
}

/// Edits the dwords of `packet` if it is of this type.
pub(crate) fn edit(
    packet: Packet,
    packet_type: PacketType,
    change: impl FnOnce(&mut [u32; 16]),
) -> Packet {
    let mut dwords = packet.dwords();
    if is(packet, packet_type) {
        change(&mut dwords);
    }
    Packet::from_dwords(dwords)
}

#[derive(Clone)]
struct Wrapper(ProcessorHooks, Arc<Mutex<Parts>>);

pub(crate) fn wrap(
    mut wiring: Wiring,
    hooks: ProcessorHooks,
    agent_state: &Arc<AgentState>,
) -> Wiring {
    let ring = Arc::clone(&wiring.ring);
    let parts = Parts {
        source: wiring.source,
        device: wiring.device,
        doorbell: agent_state.doorbell(ring.descriptor().id.get()),
        agent_state: Arc::clone(agent_state),
        next: ring.read_index().get(),
        ring,
        scratch: 0,
        held: VecDeque::new(),
    };
    let wrapper = Wrapper(hooks, Arc::new(parts.into()));
    (hooks.limits)(&mut wiring.limits);
    wiring.source = Box::new(wrapper.clone());
    wiring.device = Box::new(wrapper);
    wiring
}

impl PacketSource for Wrapper {
    fn fetch(&mut self) -> Fetched {
        let parts = &mut self.1.lock().unwrap();
        (self.0.fetch)(parts).map(|(id, packet)| (id, (self.0.misread)(parts, packet)))
    }

    fn retire(&mut self, end: PacketId) {
        (self.0.retire)(&mut self.1.lock().unwrap(), end);
    }
}

impl Device for Wrapper {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        (self.0.launch)(&mut self.1.lock().unwrap(), id, packet)
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        (self.0.poll)(&mut self.1.lock().unwrap(), job)
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        (self.0.load_signal)(&mut self.1.lock().unwrap(), signal)
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        (self.0.complete)(&mut self.1.lock().unwrap(), id, signal)
    }

    fn acquire(&mut self, scope: FenceScope) {
        (self.0.acquire)(&mut self.1.lock().unwrap(), scope);
    }

    fn release(&mut self, scope: FenceScope) {
        (self.0.release)(&mut self.1.lock().unwrap(), scope);
    }
}
