//! The checks that both kinds of kernel dispatch share.

use core::ops::ControlFlow::{self, Continue};

use super::{AgentLimits, Finding, Sink};
use crate::geometry::axis_error;
use crate::packet::Setup;
use crate::{
    Axis, DeviceAddress, Dimensions, ExtendedDispatch, GeometryError, KernelDispatch, KernelObject,
};

const DESCRIPTOR_ALIGNMENT: u8 = 64;
const KERNARG_ALIGNMENT: u8 = 16;

pub(super) struct Dispatch {
    setup: Setup,
    grid: [u64; 3],
    workgroup: [u16; 3],
    private_size: u32,
    group_size: u32,
    kernel: KernelObject,
    kernarg: DeviceAddress,
}

macro_rules! from_packet {
    ($($type:ty),*) => {$(
        impl From<&$type> for Dispatch {
            #[inline]
            fn from(packet: &$type) -> Self {
                Self {
                    setup: Setup::from_bits(packet.setup().into()),
                    grid: packet.grid_size().map(u64::from),
                    workgroup: packet.workgroup_size(),
                    private_size: packet.private_segment_size(),
                    group_size: packet.group_segment_size(),
                    kernel: packet.kernel_object(),
                    kernarg: packet.kernarg_address(),
                }
            }
        }
    )*};
}
from_packet!(KernelDispatch, ExtendedDispatch);

impl Dispatch {
    /// Goes in the order in which ROCr reads the command processor's error bits.
    #[inline(always)]
    pub(super) fn errors<S: Sink>(
        &self,
        limits: &AgentLimits,
        sink: &mut S,
    ) -> ControlFlow<S::Stop> {
        let dimensions = Dimensions::new(self.setup.dimensions());
        if let Err(error) = dimensions {
            sink.report(Finding::Geometry(error))?;
        }
        let (size, limit) = (self.group_size, limits.group_segment_max_size);
        sink.report_if(size > limit, Finding::GroupSegment { size, limit })?;
        sink.report_if(self.kernel.is_null(), Finding::NullKernelObject)?;

        for axis in Axis::ALL {
            if let Some(error) =
                self.axis_error(dimensions.unwrap_or(Dimensions::Three), axis, limits)
            {
                sink.report(Finding::Geometry(error))?;
            }
        }
        let (size, limit) =
            (self.workgroup.map(u64::from).iter().product(), limits.workgroup_max_size);
        sink.report_if(size > u64::from(limit), Finding::WorkgroupVolume { size, limit })?;
        let (size, limit) = (self.private_size, limits.private_segment_max_size);
        sink.report_if(size > limit, Finding::PrivateSegment { size, limit })?;

        aligned("kernel object", self.kernel.get(), DESCRIPTOR_ALIGNMENT, sink)?;
        aligned("kernarg address", self.kernarg.get(), KERNARG_ALIGNMENT, sink)
    }

    #[inline(always)]
    fn axis_error(
        &self,
        dimensions: Dimensions,
        axis: Axis,
        limits: &AgentLimits,
    ) -> Option<GeometryError> {
        let i = axis.index();
        let (grid, workgroup) = (self.grid[i], self.workgroup[i]);
        if workgroup > limits.workgroup_max_dim[i] {
            Some(GeometryError::WorkgroupTooLarge {
                axis,
                size: workgroup.into(),
                limit: limits.workgroup_max_dim[i],
            })
        } else if grid > limits.grid_max_dim[i].into() {
            Some(GeometryError::GridTooLarge { axis, size: grid, limit: limits.grid_max_dim[i] })
        } else {
            axis_error(dimensions, axis, grid, workgroup.into())
        }
    }

    pub(super) fn warnings<S: Sink>(
        &self,
        limits: &AgentLimits,
        sink: &mut S,
    ) -> ControlFlow<S::Stop> {
        let bits = self.setup.reserved();
        sink.report_if(bits != 0, Finding::ReservedBits { field: "setup", bits })?;
        for axis in Axis::ALL {
            let (grid, workgroup) = (self.grid[axis.index()], self.workgroup[axis.index()]);
            if (1..workgroup.into()).contains(&grid) {
                sink.report(Finding::GridBelowWorkgroup { axis, grid: grid as u32, workgroup })?;
            }
        }
        let (size, limit) =
            (self.grid.into_iter().fold(1, u64::saturating_mul), limits.grid_max_size);
        sink.report_if(size > limit, Finding::GridVolume { size, limit })
    }
}

/// Checks the number of workgroups along each axis. An extended dispatch needs no such check: there
/// the limit is on clusters, and its fields are too narrow to exceed it.
#[inline(always)]
pub(super) fn workgroup_counts<S: Sink>(
    dispatch: &KernelDispatch,
    limits: &AgentLimits,
    sink: &mut S,
) -> ControlFlow<S::Stop> {
    for axis in Axis::ALL {
        let grid = dispatch.grid_size()[axis.index()];
        let workgroup = u32::from(dispatch.workgroup_size()[axis.index()]);
        let limit = limits.workgroup_max_count[axis.index()];
        // Multiplying spares a valid packet the division.
        if workgroup != 0 && grid > limit.saturating_mul(workgroup) {
            sink.report(Finding::WorkgroupCount { axis, count: grid.div_ceil(workgroup), limit })?;
        }
    }
    Continue(())
}

#[inline]
fn aligned<S: Sink>(
    field: &'static str,
    address: u64,
    alignment: u8,
    sink: &mut S,
) -> ControlFlow<S::Stop> {
    if address.is_multiple_of(alignment.into()) {
        return Continue(());
    }
    sink.report(Finding::Misaligned { field, address, alignment })
}
