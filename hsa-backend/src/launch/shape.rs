//! A launch's grid and segments, and the packet that states them.

use aql_core::kernarg::LaunchArgs;
use aql_core::{
    AgentLimits, DeviceAddress, Dimensions, ExtendedDispatch, Geometry, KernelDispatch, Packet,
};

use super::LaunchError;
use crate::Kernel;
use crate::code_object::KernelInfo;

/// What a kernel whose stack has no static bound gets, unless told otherwise.
const DEFAULT_STACK: u32 = 1024;

/// All of a launch but its kernel and its explicit arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub hidden: LaunchArgs,
    pub(super) extra_private_size: Option<u32>,
    pub(super) has_exact_dimensions: bool,
}

/// A launch's packet, less its kernarg address. It has the barrier bit and system-scope fences.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dispatch(Packet);

impl Dispatch {
    pub(super) const NONE: Self = Self(Packet::INVALID);

    #[inline(always)]
    pub(crate) fn packet(&self, kernargs: DeviceAddress) -> Packet {
        // Both kinds of dispatch have the address in the same place.
        let plain: KernelDispatch = zerocopy::transmute!(self.0.into_bytes());
        plain.with_kernarg_address(kernargs).build()
    }
}

impl Shape {
    #[inline]
    pub(super) fn new(geometry: Geometry) -> Self {
        let hidden = LaunchArgs::new(geometry);
        Self { hidden, extra_private_size: None, has_exact_dimensions: false }
    }

    /// Checks the grid against what the kernel was compiled for.
    #[inline]
    pub(crate) fn check(&self, info: &KernelInfo) -> Result<(), LaunchError> {
        let grid = self.hidden.geometry.grid_size();
        let workgroup = self.hidden.geometry.workgroup_size().map(u32::from);
        let size = workgroup.iter().map(|&axis| u64::from(axis)).product();
        if size > u64::from(info.max_workgroup_size) {
            return Err(LaunchError::WorkgroupTooLarge { size, limit: info.max_workgroup_size });
        }
        if let Some(required) = info.required_workgroup_size.filter(|&size| size != workgroup) {
            return Err(LaunchError::WorkgroupNotAsRequired { workgroup, required });
        }
        if info.uniform_workgroups
            && grid.iter().zip(workgroup).any(|(grid, group)| grid % group != 0)
        {
            return Err(LaunchError::PartialWorkgroup { grid, workgroup });
        }
        Ok(())
    }

    /// Makes the packet, and checks it against the agent's limits.
    #[inline(always)]
    pub(crate) fn dispatch(
        &self,
        kernel: &Kernel,
        info: &KernelInfo,
        group_size: u32,
        limits: &AgentLimits,
    ) -> Result<Dispatch, LaunchError> {
        let stack = if info.dynamic_stack { DEFAULT_STACK } else { 0 };
        let private_size =
            info.private_size.saturating_add(self.extra_private_size.unwrap_or(stack));
        let mut geometry = self.hidden.geometry;
        if !self.has_exact_dimensions {
            geometry = Geometry::with_dimensions(
                Dimensions::Three,
                geometry.grid_size().map(u64::from),
                geometry.workgroup_size().map(u32::from),
            )?;
        }
        let Some(cluster) = info.cluster_dims.filter(|&cluster| cluster != [1; 3]) else {
            let dispatch = KernelDispatch::new(kernel.object(), geometry)
                .with_barrier(true)
                .with_group_segment_size(group_size)
                .with_private_segment_size(private_size);
            return Ok(Dispatch(dispatch.build_for(limits)?));
        };
        // A size that does not fit the packet becomes 0, which is refused.
        let cluster = cluster.map(|size| u8::try_from(size).unwrap_or(0));
        let dispatch = ExtendedDispatch::new(kernel.object(), geometry, cluster)?
            .with_barrier(true)
            .with_group_segment_size(group_size)
            .with_private_segment_size(private_size);
        Ok(Dispatch(dispatch.build_for(limits)?))
    }
}
