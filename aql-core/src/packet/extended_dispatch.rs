use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::kernel_dispatch::Setup;
use crate::{
    Axis, DeviceAddress, Dimensions, Geometry, GeometryError, KernelObject, SignalHandle,
    VendorFormat,
};

/// AMD's extended kernel dispatch, of gfx12.5 and later: a grid of clusters of workgroups, which
/// can wait for one signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(8))]
pub struct ExtendedDispatch {
    header: U16,
    format: u8,
    setup: u8,
    workgroup_size: [U16; 3],
    reserved0: U16,
    cluster_count_x: U32,
    cluster_count_y: U16,
    cluster_count_z: U16,
    cluster_size: [u8; 3],
    hint: u8,
    private_segment_size: U32,
    group_segment_size: U32,
    kernel_object: U64,
    kernarg_address: U64,
    dependency: U64,
    completion_signal: U64,
}

assert_layout!(ExtendedDispatch, size 64, {
    header: 0, format: 2, setup: 3, workgroup_size: 4, reserved0: 10, cluster_count_x: 12, cluster_count_y: 16,
    cluster_count_z: 18, cluster_size: 20, hint: 23, private_segment_size: 24, group_segment_size: 28,
    kernel_object: 32, kernarg_address: 40, dependency: 48, completion_signal: 56,
});
typed_packet!(ExtendedDispatch);

impl ExtendedDispatch {
    /// A dispatch whose clusters have `cluster_size` workgroups, with system-scope fences, and no
    /// barrier bit, arguments, segments or signals.
    ///
    /// # Errors
    /// If the grid is not a whole number of clusters, or has more than 65535 of them along y or z.
    #[inline]
    pub const fn new(
        kernel: KernelObject,
        geometry: Geometry,
        cluster_size: [u8; 3],
    ) -> Result<Self, GeometryError> {
        const MOST_CLUSTERS: [u32; 3] = [u32::MAX, u16::MAX as u32, u16::MAX as u32];
        let mut packet =
            Self::view(VendorFormat::EXTENDED_DISPATCH.blank()).with_kernel_object(kernel);
        let mut counts = [0; 3];
        let mut i = 0;
        while i < 3 {
            let (axis, size, workgroup) =
                (Axis::ALL[i], geometry.grid_size()[i], geometry.workgroup_size()[i]);
            let cluster = cluster_size[i] as u32 * workgroup as u32;
            if cluster == 0 || size % cluster != 0 {
                return Err(GeometryError::PartialCluster { axis, size, cluster });
            }
            counts[i] = size / cluster;
            if counts[i] > MOST_CLUSTERS[i] {
                return Err(GeometryError::TooManyClusters {
                    axis,
                    count: counts[i],
                    limit: MOST_CLUSTERS[i],
                });
            }
            packet.workgroup_size[i] = U16::new(workgroup);
            i += 1;
        }
        packet.setup = geometry.dimensions() as u8;
        packet.cluster_size = cluster_size;
        packet.cluster_count_x = U32::new(counts[0]);
        packet.cluster_count_y = U16::new(counts[1] as u16);
        packet.cluster_count_z = U16::new(counts[2] as u16);
        Ok(packet)
    }

    accessors! {
        /// The kernel to run.
        kernel_object, with_kernel_object: KernelObject;
        /// The address of the arguments: 16-byte aligned, and unchanged until the packet completes.
        kernarg_address, with_kernarg_address: DeviceAddress;
        /// Bytes of private memory for each work-item.
        private_segment_size, with_private_segment_size: u32;
        /// Bytes of group memory for each workgroup, fixed and dynamic together.
        group_segment_size, with_group_segment_size: u32;
        /// The signal that must be 0 before the acquire fence, or null for none.
        dependency, with_dependency: SignalHandle;
        /// Bits 6:0 ask for a share of group memory, 0 leaving it to the agent. Bit 7 asks for the
        /// workgroups in reverse order, and gives up the guarantee of forward progress.
        hint, with_hint: u8;
    }

    /// The setup field as it stands. Its low two bits are the number of dimensions.
    #[inline]
    pub const fn setup(&self) -> u8 {
        self.setup
    }

    /// The size of a workgroup in work-items.
    #[inline]
    pub const fn workgroup_size(&self) -> [u16; 3] {
        let [x, y, z] = self.workgroup_size;
        [x.get(), y.get(), z.get()]
    }

    /// The size of a cluster in workgroups.
    #[inline]
    pub const fn cluster_size(&self) -> [u8; 3] {
        self.cluster_size
    }

    /// The size of the grid in clusters.
    #[inline]
    pub const fn cluster_count(&self) -> [u32; 3] {
        [
            self.cluster_count_x.get(),
            self.cluster_count_y.get() as u32,
            self.cluster_count_z.get() as u32,
        ]
    }

    /// The shape of the dispatch, in work-items.
    ///
    /// # Errors
    /// If the fields do not make a grid. They do in a packet with no [fault](crate::Decoded::fault).
    #[inline]
    pub const fn geometry(&self) -> Result<Geometry, GeometryError> {
        let [x, y, z] = self.workgroup_size();
        match Dimensions::new(Setup::from_bits(self.setup as u16).dimensions()) {
            Ok(dimensions) => Geometry::with_dimensions(
                dimensions,
                self.grid_size(),
                [x as u32, y as u32, z as u32],
            ),
            Err(error) => Err(error),
        }
    }

    #[inline]
    pub(crate) const fn grid_size(&self) -> [u64; 3] {
        [self.work_items_along(0), self.work_items_along(1), self.work_items_along(2)]
    }

    #[inline]
    const fn work_items_along(&self, i: usize) -> u64 {
        self.cluster_count()[i] as u64
            * self.cluster_size[i] as u64
            * self.workgroup_size[i].get() as u64
    }
}
