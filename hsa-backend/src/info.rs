//! What an agent is and can do.

use std::path::PathBuf;

use aql_core::{AgentLimits, QueueFeatures, QueueType};

use crate::MemoryKind;

/// An agent's attributes. A driver starts from `default()`, which describes an agent with nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AgentInfo {
    /// Its name. ROCm names a GPU by its processor, as in `gfx90a`.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// The name that it is sold under.
    pub product: String,
    /// Its full ISA name, as in `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
    pub isa: String,
    /// What kind of device it is.
    pub device: DeviceKind,
    /// Whether it is a stand-in, so that its results say nothing about hardware.
    pub emulated: bool,
    /// The runtime that drives it, with its version.
    pub runtime: String,
    /// The file that the runtime was loaded from.
    pub library: Option<PathBuf>,
    /// Its PCI address, as in `0000:03:00.0`.
    pub pci_address: Option<String>,
    /// Its node in the system's topology.
    pub node: u32,
    /// The major and minor version of HSA that it supports.
    pub hsa_version: (u16, u16),
    /// The numbers of the HSA extensions that it supports.
    pub extensions: Vec<u16>,
    /// The width of its addresses.
    pub machine_model: MachineModel,
    /// Its HSA profile.
    pub profile: Profile,
    /// How it rounds floats unless told otherwise.
    pub default_rounding: Rounding,
    /// The default rounding modes that it offers in the base profile.
    pub base_profile_roundings: Vec<Rounding>,
    /// Whether 16-bit floats are at least as fast as 32-bit ones.
    pub fast_f16: bool,
    /// The work-items in a wavefront.
    pub wavefront_size: u32,
    /// The number of compute units.
    pub compute_units: u32,
    /// The most wavefronts that one compute unit holds.
    pub waves_per_unit: u32,
    /// The most fine-grained barriers in a workgroup.
    pub max_fbarriers: u32,
    /// The sizes of its data caches in bytes, from level 1. An absent one is 0.
    pub cache_sizes: [u32; 4],
    /// Which packets it takes, and how large a workgroup and a grid may be.
    pub limits: AgentLimits,
    /// Whether its queues take kernel dispatches, agent dispatches or both.
    pub features: QueueFeatures,
    /// The type of queue that it supports.
    pub queue_type: QueueType,
    /// The most queues that it can have at once.
    pub max_queues: u32,
    /// The fewest slots in a queue.
    pub min_queue_size: u32,
    /// The most slots in a queue.
    pub max_queue_size: u32,
    /// The kinds of memory that can be allocated for it.
    pub memory_kinds: Vec<MemoryKind>,
    /// What it offers beyond the least that HSA asks.
    pub capabilities: Capabilities,
    /// The generic ISAs that its runtime lists for it, as in `amdgcn-amd-amdhsa--gfx11-generic`.
    /// They let code load on a GPU that is newer than this crate.
    pub generic_isas: Vec<String>,
}

bitflags::bitflags! {
    /// Optional abilities of an agent and its runtime.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// Its updates of host memory, signals included, are atomic towards the host.
        const HOST_ATOMICS = 1 << 0;
        /// It promises to overlap dispatches that lack the barrier bit.
        const CONCURRENT_KERNELS = 1 << 1;
        /// Dispatches can get timestamps.
        const PROFILING = 1 << 2;
        /// Queues can be made that the application consumes.
        const SOFT_QUEUES = 1 << 3;
        /// Its queues take gem5's two agent-dispatch functions.
        const GEM5_FUNCTIONS = 1 << 4;
        /// A queue can start at a packet id other than 0.
        const PRESET_PACKET_ID = 1 << 5;
        /// It behaves as ROCm does where HSA is silent: statuses, hidden arguments, read index.
        const AMD_SEMANTICS = 1 << 6;
        /// No packet can hang or harm it, or abort the process.
        const FAULT_PROOF = 1 << 7;
        /// A queue can have a priority.
        const QUEUE_PRIORITY = 1 << 8;
        /// A queue can be kept to some of the compute units.
        const COMPUTE_UNIT_MASK = 1 << 9;
    }
}

/// What kind of device an agent is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A CPU.
    Cpu,
    /// A GPU.
    Gpu,
    /// A digital signal processor.
    Dsp,
    /// An AI engine.
    Npu,
    /// None of these.
    #[default]
    Other,
}

/// The width of an agent's addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MachineModel {
    /// 32 bits.
    Small,
    /// 64 bits.
    #[default]
    Large,
}

/// An HSA profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    /// The agent reaches only memory that the runtime allocated.
    #[default]
    Base,
    /// The agent reaches all of the process's memory.
    Full,
}

/// How floats are rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    /// As is specified elsewhere.
    #[default]
    Unspecified,
    /// Towards zero.
    Zero,
    /// To the nearest, and to even on a tie.
    Near,
}
