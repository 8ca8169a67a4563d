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
    /// The most bytes of private memory for a work-item.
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
}

impl AgentLimits {
    /// A typical ROCm GPU, such as gfx90a.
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
    };

    /// The usual limits of a GPU model. Where there is a live agent, ask it instead.
    pub const fn for_target(target: GfxTarget) -> Self {
        let dialect = target.dialect();
        let group_kib = match (dialect, target.major(), target.minor()) {
            (Dialect::Gfx12_5, ..) => 320,
            (_, 9, 5) => 160,
            _ => 64,
        };
        Self {
            dialect,
            group_segment_max_size: group_kib * 1024,
            barrier_value: target.supports_barrier_value(),
            extended_dispatch: matches!(dialect, Dialect::Gfx12_5),
            ..Self::DEFAULT
        }
    }
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self::DEFAULT
    }
}
