//! The value of an argument.

use aql_core::{DeviceAddress, kernarg};
use zerocopy::{Immutable, IntoBytes};

use super::LaunchError;
use crate::Buffer;

/// The value of one of a kernel's explicit arguments.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// The bytes of a number, an array or a structure. [`Arg::of`] makes one.
    Bytes(&'a [u8]),
    /// A pointer to the start of a buffer or a [view](Buffer::view), which is kept alive while the kernel runs.
    Buffer(&'a Buffer),
    /// The same, this many bytes into the buffer.
    BufferAt(&'a Buffer, usize),
    /// A pointer to memory that the caller keeps alive.
    Address(DeviceAddress),
    /// For an OpenCL `local` pointer: how many bytes of group memory it points to.
    GroupMemory(u32),
    /// A [buffer](Self::Buffer) that the kernel only reads, whatever its metadata says. Only a
    /// [`Graph`](crate::Graph) and a [`Verifier`](crate::graph::Verifier) tell the two apart.
    Reads(&'a Buffer),
    /// A [buffer](Self::Buffer) that the kernel writes and may also read, whatever its metadata says.
    Writes(&'a Buffer),
}

impl<'a> Arg<'a> {
    /// A number, an array, or a structure without padding.
    pub fn of<T: IntoBytes + Immutable + ?Sized>(value: &'a T) -> Self {
        Self::Bytes(value.as_bytes())
    }

    #[inline]
    pub(crate) fn buffer(self) -> Option<&'a Buffer> {
        match self {
            Self::Buffer(buffer)
            | Self::BufferAt(buffer, _)
            | Self::Reads(buffer)
            | Self::Writes(buffer) => Some(buffer),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn group_memory(self) -> Option<u32> {
        match self {
            Self::GroupMemory(bytes) => Some(bytes),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn check(self, index: usize) -> Result<(), LaunchError> {
        match self {
            Self::BufferAt(buffer, offset) if offset > buffer.len() => {
                Err(LaunchError::BufferOffset { index, offset, len: buffer.len() })
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn lower(self) -> kernarg::Arg<'a> {
        match self {
            Self::Bytes(bytes) => kernarg::Arg::Bytes(bytes),
            Self::Buffer(buffer) | Self::Reads(buffer) | Self::Writes(buffer) => {
                buffer.address().into()
            }
            Self::BufferAt(buffer, offset) => {
                DeviceAddress::new(buffer.address().get().wrapping_add(offset as u64)).into()
            }
            Self::Address(address) => address.into(),
            Self::GroupMemory(bytes) => kernarg::Arg::GroupMemory(bytes),
        }
    }
}

impl<'a> From<&'a Buffer> for Arg<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Buffer(buffer)
    }
}
