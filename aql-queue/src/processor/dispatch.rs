//! What a device checks before it runs a kernel. The processor cannot, as it knows no kernels.

use aql_core::kernarg::MIN_ALIGNMENT;
use aql_core::{Decoded, DeviceAddress, Geometry, GeometryError, KernelObject, Packet, Status};

/// A kernel dispatch or an extended one, as a [`Device`](crate::Device) runs it.
///
/// [`Workgroups::run_some`](aql_core::Workgroups::run_some) walks its grid a piece at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dispatch {
    /// The whole packet.
    pub packet: Packet,
    /// Its grid.
    pub geometry: Geometry,
    /// Its kernel.
    pub kernel_object: KernelObject,
    /// Its arguments.
    pub kernarg_address: DeviceAddress,
    /// The group memory that it gives each workgroup, in bytes.
    pub group_segment_size: u32,
    /// The private memory that it gives each work-item, in bytes.
    pub private_segment_size: u32,
}

/// What a kernel needs of a dispatch, for [`Dispatch::check`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct KernelNeeds {
    group_segment_size: u32,
    private_segment_size: u32,
    kernarg_alignment: u32,
}

impl KernelNeeds {
    /// No group or private memory, and arguments on HSA's boundary of 16 bytes.
    pub const fn new() -> Self {
        Self { group_segment_size: 0, private_segment_size: 0, kernarg_alignment: MIN_ALIGNMENT }
    }

    /// Sets the bytes of group memory for each workgroup.
    pub const fn with_group_segment_size(self, bytes: u32) -> Self {
        Self { group_segment_size: bytes, ..self }
    }

    /// Sets the bytes of private memory for each work-item.
    pub const fn with_private_segment_size(self, bytes: u32) -> Self {
        Self { private_segment_size: bytes, ..self }
    }

    /// Sets the alignment of the arguments. Less than 16 bytes counts as 16.
    pub const fn with_kernarg_alignment(self, bytes: u32) -> Self {
        Self { kernarg_alignment: bytes, ..self }
    }
}

impl Default for KernelNeeds {
    fn default() -> Self {
        Self::new()
    }
}

/// Why a dispatch cannot run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum DispatchError {
    #[error("it is not a kernel dispatch")]
    OtherPacket,
    #[error(transparent)]
    Geometry(#[from] GeometryError),
    #[error("its group segment has {given} bytes, but the kernel needs {needed}")]
    GroupSegment { given: u32, needed: u32 },
    #[error("its private segment has {given} bytes, but the kernel needs {needed}")]
    PrivateSegment { given: u32, needed: u32 },
    #[error("its kernargs at {address} are not aligned to {alignment} bytes")]
    KernargAlignment { address: DeviceAddress, alignment: u32 },
}

impl From<DispatchError> for Status {
    /// The status with which to stop the queue.
    fn from(error: DispatchError) -> Self {
        use DispatchError as E;
        match error {
            E::OtherPacket => Self::INVALID_PACKET_FORMAT,
            E::Geometry(_) | E::KernargAlignment { .. } => Self::INVALID_ARGUMENT,
            E::GroupSegment { .. } | E::PrivateSegment { .. } => Self::INVALID_ALLOCATION,
        }
    }
}

impl Dispatch {
    /// Reads a packet that the processor has handed to a device.
    ///
    /// # Errors
    /// If it is another kind of packet, or its grid is malformed.
    pub fn new(decoded: &Decoded) -> Result<Self, DispatchError> {
        macro_rules! read {
            ($packet:ident) => {
                Ok(Self {
                    packet: $packet.build(),
                    geometry: $packet.geometry()?,
                    kernel_object: $packet.kernel_object(),
                    kernarg_address: $packet.kernarg_address(),
                    group_segment_size: $packet.group_segment_size(),
                    private_segment_size: $packet.private_segment_size(),
                })
            };
        }
        match decoded {
            Decoded::KernelDispatch(packet) => read!(packet),
            Decoded::ExtendedDispatch(packet) => read!(packet),
            _ => Err(DispatchError::OtherPacket),
        }
    }

    /// Checks that the dispatch gives its kernel enough memory, and aligned arguments.
    ///
    /// # Errors
    /// The first need that is not met.
    pub fn check(&self, needs: KernelNeeds) -> Result<(), DispatchError> {
        let alignment = needs.kernarg_alignment.max(MIN_ALIGNMENT);
        if self.group_segment_size < needs.group_segment_size {
            Err(DispatchError::GroupSegment {
                given: self.group_segment_size,
                needed: needs.group_segment_size,
            })
        } else if self.private_segment_size < needs.private_segment_size {
            Err(DispatchError::PrivateSegment {
                given: self.private_segment_size,
                needed: needs.private_segment_size,
            })
        } else if !self.kernarg_address.get().is_multiple_of(alignment.into()) {
            Err(DispatchError::KernargAlignment { address: self.kernarg_address, alignment })
        } else {
            Ok(())
        }
    }
}
