//! Choosing what the mock is like.

use std::fmt;
use std::sync::Arc;

use aql_core::{AgentLimits, Dialect, GfxTarget, QueueFeatures, QueueType, SignalKind};
use aql_queue::RingMemory;

use super::driver::MockDriver;
use super::machine::Machine;
use super::{Mock, Wiring};
use crate::{Agent, AgentInfo, Capabilities, DeviceKind, Error, MemoryKind, Rounding};

bitflags::bitflags! {
    /// Behaviour that HSA allows and that careless producers do not expect.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Quirks: u32 {
        /// Packets run as soon as they are published, without waiting for a doorbell.
        const EAGER = 1 << 0;
        /// The read index passes a packet when it launches, not when it completes.
        const EARLY_RETIREMENT = 1 << 1;
        /// Dispatches start after random delays, so they complete in any order.
        const OUT_OF_ORDER = 1 << 2;
        /// A driver's wait for a signal often returns early.
        const SPURIOUS_WAKEUPS = 1 << 3;
    }
}

type Interceptor = Arc<dyn Fn(Wiring) -> Wiring + Send + Sync>;

/// The description of a [`Mock`].
#[derive(Clone)]
#[must_use]
pub struct MockBuilder {
    pub(super) target: GfxTarget,
    pub(super) quirks: Quirks,
    pub(super) seed: u64,
    pub(super) is_stepped: bool,
    pub(super) doorbell: Option<SignalKind>,
    pub(super) ring_memory: RingMemory,
    pub(super) interceptor: Option<Interceptor>,
}

impl Default for MockBuilder {
    fn default() -> Self {
        Self {
            target: const { GfxTarget::new(9, 0, 10).unwrap() },
            quirks: Quirks::empty(),
            seed: 0,
            is_stepped: false,
            doorbell: None,
            ring_memory: RingMemory::Coherent,
            interceptor: None,
        }
    }
}

impl MockBuilder {
    /// The GPU whose code objects, vendor packets and limits it takes. The default is gfx90a.
    pub fn target(self, target: GfxTarget) -> Self {
        Self { target, ..self }
    }

    /// Its quirks.
    pub fn quirks(self, quirks: Quirks) -> Self {
        Self { quirks, ..self }
    }

    /// The seed of the random choices that its quirks make.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Takes both the quirks and their choices from `seed`. Any 16 seeds in a row give every
    /// combination of quirks.
    pub fn awkward(self, seed: u64) -> Self {
        self.seed(seed).quirks(Quirks::from_bits_truncate(seed as u32))
    }

    /// Starts no thread: packets run only in [`Mock::step`].
    pub fn stepped(self) -> Self {
        Self { is_stepped: true, ..self }
    }

    /// The kind of its doorbells. The default is the target's; a profiler would make it `USER`.
    pub fn doorbell(self, kind: SignalKind) -> Self {
        Self { doorbell: Some(kind), ..self }
    }

    /// The memory of its rings. In write-combined memory, a body arrives only at the next fence.
    pub fn ring_memory(self, ring_memory: RingMemory) -> Self {
        Self { ring_memory, ..self }
    }

    /// Lets `intercept` wrap or replace the parts of each new queue, to trace it or to break it.
    pub fn intercept(self, intercept: impl Fn(Wiring) -> Wiring + Send + Sync + 'static) -> Self {
        Self { interceptor: Some(Arc::new(intercept)), ..self }
    }

    /// Makes the mock. It fails only if its thread cannot be started.
    pub fn build(self) -> Result<Mock, Error> {
        let machine = Arc::new(Machine::new(self.info(), self));
        Ok(Mock { agent: Agent::new(MockDriver::start(&machine)?), machine })
    }

    pub(super) fn doorbell_kind(&self) -> SignalKind {
        let is_legacy = self.target.dialect() == Dialect::Gfx8;
        self.doorbell.unwrap_or(if is_legacy {
            SignalKind::LEGACY_DOORBELL
        } else {
            SignalKind::DOORBELL
        })
    }

    fn info(&self) -> AgentInfo {
        use MemoryKind::{CoarseGrained, Device, Executable, FineGrained, Kernarg};
        let mut limits = AgentLimits::for_target(self.target);
        limits.agent_dispatch = true;
        AgentInfo {
            name: "mock".into(),
            vendor: "hsa-backend".into(),
            product: format!("checking mock of {}", self.target),
            isa: format!("amdgcn-amd-amdhsa--{}", self.target),
            device: DeviceKind::Gpu,
            emulated: true,
            runtime: concat!("hsa-backend ", env!("CARGO_PKG_VERSION")).into(),
            hsa_version: (1, 1),
            default_rounding: Rounding::Near,
            base_profile_roundings: vec![Rounding::Near],
            wavefront_size: self.target.default_wave_size(),
            compute_units: super::cache::UNITS as u32,
            waves_per_unit: 32,
            max_fbarriers: 32,
            limits,
            features: QueueFeatures::KERNEL_DISPATCH | QueueFeatures::AGENT_DISPATCH,
            queue_type: QueueType::MULTI,
            max_queues: 128,
            min_queue_size: 4,
            max_queue_size: 1 << 17,
            memory_kinds: vec![Kernarg, FineGrained, CoarseGrained, Device, Executable],
            capabilities: Capabilities::all(),
            ..AgentInfo::default()
        }
    }
}

impl fmt::Debug for MockBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, quirks, seed, .. } = self;
        f.debug_struct("MockBuilder")
            .field("target", target)
            .field("quirks", quirks)
            .field("seed", seed)
            .finish_non_exhaustive()
    }
}
