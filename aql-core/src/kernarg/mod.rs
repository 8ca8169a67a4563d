//! Writes a kernel's arguments as its metadata describes them.
//!
//! ```
//! use aql_core::kernarg::{Arg, ArgKind, ArgSpec, LaunchArgs, Layout};
//! use aql_core::{Axis, DeviceAddress, Geometry};
//!
//! // kernel void scale(global float *data, float factor, local float *tile)
//! let specs = [
//!     ArgSpec::new(0, 8, ArgKind::GlobalBuffer),
//!     ArgSpec::new(8, 4, ArgKind::ByValue),
//!     ArgSpec::new(12, 4, ArgKind::DynamicSharedPointer).with_pointee_align(4),
//!     ArgSpec::new(16, 4, ArgKind::HiddenBlockCount(Axis::X)),
//! ];
//! let layout = Layout::new(&specs, 32, 0)?;
//!
//! let args = [Arg::Address(DeviceAddress::new(0x1000)), Arg::of(&2.0f32), Arg::GroupMemory(256)];
//! let launch = LaunchArgs::new(Geometry::from_work_items([640], [64])?);
//! let mut segment = [0xff; 32];
//! let group_segment_size = layout.write(&mut segment, args, &launch)?;
//!
//! assert_eq!(group_segment_size, 256);
//! assert_eq!(segment[16..], [10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod kind;
mod layout;
mod values;

pub use kind::{ArgKind, ArgSpec, ParseKindError};
pub use layout::Layout;
pub use values::{Arg, LaunchArgs, QueueArgs};

/// The least alignment of a kernarg segment. A kernel's metadata may ask for more.
pub const MIN_ALIGNMENT: u32 = 16;

/// Why metadata does not describe a kernarg segment. `index` counts all arguments, hidden ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields are")]
pub enum LayoutError {
    #[error(
        "argument {index} ends at byte {end}, beyond the kernarg segment of {segment_size} bytes"
    )]
    OutOfBounds { index: usize, end: u64, segment_size: u32 },
    #[error(
        "argument {index} starts at byte {offset}, before the one ahead of it ends at {previous_end}"
    )]
    Overlap { index: usize, offset: u32, previous_end: u64 },
    #[error("argument {index} has {size} bytes, but a {kind} has {expected}")]
    Size { index: usize, kind: ArgKind, size: u32, expected: u32 },
    #[error("argument {index} has a pointee alignment of {alignment}, which is not a power of two")]
    Alignment { index: usize, alignment: u32 },
}

/// Why arguments were not written. `index` counts the explicit arguments from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields are")]
pub enum WriteError {
    #[error("the kernarg segment needs {needed} bytes, but the buffer has {given}")]
    BufferTooSmall { needed: u32, given: usize },
    #[error("the kernel takes {expected} arguments, but was given {given}")]
    Count { expected: usize, given: usize },
    #[error("there is no argument {index}: the kernel takes {count}")]
    NoSuchArgument { index: usize, count: usize },
    #[error("argument {index} is a {expected}, but was given {given}")]
    Kind { index: usize, expected: ArgKind, given: &'static str },
    #[error("argument {index} has {expected} bytes, but was given {given}")]
    Size { index: usize, expected: u32, given: usize },
    #[error("the group segment would need {size} bytes, above the limit of {}", u32::MAX)]
    GroupSegmentOverflow { size: u64 },
    #[error(
        "argument {index} is group memory, whose size moves other arguments; write them all again"
    )]
    NotPatchable { index: usize },
    #[error("{kind} is not a pointer to a runtime service")]
    NotAService { kind: ArgKind },
}
