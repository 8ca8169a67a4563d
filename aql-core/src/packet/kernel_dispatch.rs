use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{
    DeviceAddress, Dimensions, Geometry, GeometryError, Header, KernelObject, PacketType,
    SignalHandle,
};

/// An `hsa_kernel_dispatch_packet_t`: runs a kernel over a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(8))]
pub struct KernelDispatch {
    pub(crate) header: U16,
    pub(crate) setup: U16,
    pub(crate) workgroup_size: [U16; 3],
    pub(crate) reserved0: U16,
    pub(crate) grid_size: [U32; 3],
    pub(crate) private_segment_size: U32,
    pub(crate) group_segment_size: U32,
    pub(crate) kernel_object: U64,
    pub(crate) kernarg_address: U64,
    pub(crate) reserved2: U64,
    pub(crate) completion_signal: U64,
}

assert_layout!(KernelDispatch, size 64, {
    header: 0, setup: 2, workgroup_size: 4, reserved0: 10, grid_size: 12, private_segment_size: 24,
    group_segment_size: 28, kernel_object: 32, kernarg_address: 40, reserved2: 48, completion_signal: 56,
});
typed_packet!(KernelDispatch);

/// The 16 bits that follow the header of a dispatch.
#[bitfield_struct::bitfield(u16)]
pub(crate) struct Setup {
    #[bits(2)]
    #[inline]
    pub(crate) dimensions: u16,
    #[bits(14)]
    #[inline]
    pub(crate) reserved: u16,
}

impl KernelDispatch {
    /// A dispatch with system-scope fences, and no barrier bit, arguments, segments or signal.
    #[inline]
    pub const fn new(kernel: KernelObject, geometry: Geometry) -> Self {
        let blank = crate::Packet::INVALID.with_header(Header::new(PacketType::KernelDispatch));
        Self::view(blank).with_kernel_object(kernel).with_geometry(geometry)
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
    }

    /// The setup field as it stands. Its low two bits are the number of dimensions.
    #[inline]
    pub const fn setup(&self) -> u16 {
        self.setup.get()
    }

    /// The size of the grid in work-items, as it stands.
    #[inline]
    pub const fn grid_size(&self) -> [u32; 3] {
        let [x, y, z] = self.grid_size;
        [x.get(), y.get(), z.get()]
    }

    /// The size of a workgroup in work-items, as it stands.
    #[inline]
    pub const fn workgroup_size(&self) -> [u16; 3] {
        let [x, y, z] = self.workgroup_size;
        [x.get(), y.get(), z.get()]
    }

    /// Bytes 48 to 55. HSA reserves them; HIP keeps a correlation id there when it is profiled.
    #[inline]
    pub const fn correlation_id(&self) -> u64 {
        self.reserved2.get()
    }

    /// The shape of the dispatch.
    ///
    /// # Errors
    /// If the fields do not make a grid. They do in a packet with no [fault](crate::Decoded::fault).
    #[inline]
    pub const fn geometry(&self) -> Result<Geometry, GeometryError> {
        let ([gx, gy, gz], [wx, wy, wz]) = (self.grid_size(), self.workgroup_size());
        match Dimensions::new(Setup::from_bits(self.setup()).dimensions()) {
            Ok(dimensions) => Geometry::with_dimensions(
                dimensions,
                [gx as u64, gy as u64, gz as u64],
                [wx as u32, wy as u32, wz as u32],
            ),
            Err(error) => Err(error),
        }
    }

    /// Sets the number of dimensions, the grid and the workgroup.
    #[inline]
    #[must_use]
    pub const fn with_geometry(mut self, geometry: Geometry) -> Self {
        let ([gx, gy, gz], [wx, wy, wz]) = (geometry.grid_size(), geometry.workgroup_size());
        self.setup =
            U16::new(Setup::from_bits(0).with_dimensions(geometry.dimensions().get()).into_bits());
        self.grid_size = [U32::new(gx), U32::new(gy), U32::new(gz)];
        self.workgroup_size = [U16::new(wx), U16::new(wy), U16::new(wz)];
        self
    }
}
