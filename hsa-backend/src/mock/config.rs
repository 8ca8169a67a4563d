//! What a mock is like.

use aql_core::{AgentLimits, Dialect, GfxTarget, QueueFeatures, QueueType, SignalKind};
use aql_queue::RingMemory;

use crate::{AgentInfo, Capabilities, DeviceKind, MemoryKind, Rounding};

/// Dispatches take turns on them, so two in a row never share a cache.
pub(super) const COMPUTE_UNITS: usize = 3;

/// What a mock with no limit says that it has.
pub(super) const NOMINAL_DEVICE_MEMORY: u64 = 4 << 30;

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

#[derive(Clone, Copy, Debug)]
pub(super) struct Config {
    pub(super) target: GfxTarget,
    pub(super) quirks: Quirks,
    pub(super) seed: u64,
    pub(super) is_stepped: bool,
    pub(super) doorbell: Option<SignalKind>,
    pub(super) ring_memory: RingMemory,
    pub(super) device_memory: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            target: const { GfxTarget::new(9, 0, 10).unwrap() },
            quirks: Quirks::empty(),
            seed: 0,
            is_stepped: false,
            doorbell: None,
            ring_memory: RingMemory::Coherent,
            device_memory: None,
        }
    }
}

impl Config {
    pub(super) fn doorbell_kind(&self) -> SignalKind {
        let is_legacy = self.target.dialect() == Dialect::Gfx8;
        self.doorbell.unwrap_or(if is_legacy {
            SignalKind::LEGACY_DOORBELL
        } else {
            SignalKind::DOORBELL
        })
    }

    /// Whether an atomic store is an ordinary instruction in the target's code.
    pub(super) fn hides_atomic_stores(&self) -> bool {
        self.target < const { GfxTarget::new(9, 4, 0).unwrap() }
    }

    pub(super) fn info(&self) -> AgentInfo {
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
            compute_units: COMPUTE_UNITS as u32,
            waves_per_unit: 32,
            max_fbarriers: 32,
            limits,
            features: QueueFeatures::KERNEL_DISPATCH | QueueFeatures::AGENT_DISPATCH,
            queue_type: QueueType::MULTI,
            max_queues: 128,
            min_queue_size: 4,
            max_queue_size: 1 << 17,
            memory_kinds: vec![Kernarg, FineGrained, CoarseGrained, Device, Executable],
            capabilities: Capabilities::HOST_ATOMICS
                | Capabilities::CONCURRENT_KERNELS
                | Capabilities::PROFILING
                | Capabilities::SOFT_QUEUES
                | Capabilities::GEM5_FUNCTIONS
                | Capabilities::PRESET_PACKET_ID
                | Capabilities::AMD_SEMANTICS
                | Capabilities::FAULT_PROOF
                | Capabilities::QUEUE_PRIORITY
                | Capabilities::COMPUTE_UNIT_MASK,
            ..AgentInfo::default()
        }
    }
}
