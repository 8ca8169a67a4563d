use crate::{Dialect, GfxTarget};

/// What an agent can run. Start from [`DEFAULT`](Self::DEFAULT) and change the fields that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct AgentLimits {
    /// How the agent reads vendor packets.
    pub dialect: Dialect,
    /// The most work-items along each axis of a workgroup.
    pub workgroup_max_dim: [u16; 3],
    /// The most work-items in a workgroup.
    pub workgroup_max_size: u32,
    /// The most work-items along each axis of a grid.
    pub grid_max_dim: [u32; 3],
    /// The most work-items in a grid. More is only a warning, since HIP launches such grids.
    pub grid_max_size: u64,
    /// The most bytes of group memory for a workgroup.
    pub group_segment_max_size: u32,
    /// The most bytes of private memory for a work-item, in wavefronts of the default size.
    pub private_segment_max_size: u32,
    /// Whether it runs kernel dispatch packets.
    pub kernel_dispatch: bool,
    /// Whether it runs agent dispatch packets.
    pub agent_dispatch: bool,
    /// Whether it runs barrier-value packets.
    pub barrier_value: bool,
    /// Whether it runs PM4: bare slots in [`Dialect::Gfx8`], indirect-buffer packets otherwise.
    pub pm4: bool,
    /// Whether it runs extended dispatch packets, which only [`Dialect::Gfx12_5`] decodes.
    pub extended_dispatch: bool,
    /// The most workgroups along each axis of a kernel dispatch.
    pub workgroup_max_count: [u32; 3],
}

impl AgentLimits {
    /// A typical ROCm GPU, for when its model is not known.
    pub const DEFAULT: Self = Self {
        dialect: Dialect::Gfx9,
        workgroup_max_dim: [1024; 3],
        workgroup_max_size: 1024,
        grid_max_dim: [u32::MAX; 3],
        grid_max_size: u32::MAX as u64,
        group_segment_max_size: 64 * 1024,
        private_segment_max_size: 262_128,
        kernel_dispatch: true,
        agent_dispatch: false,
        barrier_value: true,
        pm4: true,
        extended_dispatch: false,
        workgroup_max_count: [u32::MAX; 3],
    };

    /// The usual limits of a GPU model. Where there is a live agent, ask it instead.
    pub const fn for_target(target: GfxTarget) -> Self {
        let architecture = target.architecture();
        Self {
            dialect: architecture.dialect,
            group_segment_max_size: architecture.group_segment_max_size,
            private_segment_max_size: architecture.private_segment_max_size,
            workgroup_max_count: architecture.workgroup_max_count,
            barrier_value: architecture.barrier_value,
            extended_dispatch: matches!(architecture.dialect, Dialect::Gfx12_5),
            ..Self::DEFAULT
        }
    }
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self::DEFAULT
    }
}
