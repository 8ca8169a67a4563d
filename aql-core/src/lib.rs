//! What the bytes of an AQL queue mean.
//!
//! A ring knows one type, the 64-byte [`Packet`]. Typed packets such as [`KernelDispatch`] build
//! one, and [`Packet::decode`] gives the typed view back. Decoding accepts any bytes and loses
//! none; [`Decoded::validate`] is a separate step that takes the agent's limits.
//!
//! ```
//! use aql_core::{AgentLimits, Decoded, Geometry, KernelDispatch, KernelObject, SignalHandle};
//!
//! let geometry = Geometry::from_work_items([1920, 1080], [16, 16])?;
//! let packet = KernelDispatch::new(KernelObject::new(0x7f00_0000_1000), geometry)
//!     .with_barrier(true)
//!     .with_completion_signal(SignalHandle::new(0x7f00_0000_2040))
//!     .build();
//! assert_eq!(packet.header().into_bits(), 0x1502);
//!
//! let limits = AgentLimits::DEFAULT;
//! let decoded = packet.decode(limits.dialect);
//! assert!(matches!(decoded, Decoded::KernelDispatch(d) if d.grid_size() == [1920, 1080, 1]));
//! assert!(decoded.validate(&limits).is_empty());
//! # Ok::<(), aql_core::GeometryError>(())
//! ```
//!
//! The crate has no unsafe code, never allocates, and does not panic on any input. Every layout is
//! little-endian and in the large machine model, whatever the host.
//!
//! # Features
//!
//! Both are off by default.
//!
//! - `defmt`: `defmt::Format` for packets, values and errors.
//! - `serde`: `Serialize` and `Deserialize` for [`Packet`] (as its 16 dwords) and for values. What
//!   has an invariant, such as a [`Geometry`], is checked as it is read.
#![no_std]
#![forbid(unsafe_code)]

#[macro_use]
mod macros;

#[cfg(test)]
mod c_headers;
#[cfg(feature = "defmt")]
mod defmt_impls;
mod descriptor;
pub mod gem5;
mod geometry;
mod gfx;
mod handle;
mod header;
mod index;
pub mod kernarg;
mod packet;
pub mod pm4;
mod queue;
#[cfg(feature = "serde")]
mod serde_impls;
mod signal;
mod status;
mod validate;

pub use descriptor::{AmdKernelCode, CodeProperties, KernargPreload, KernelDescriptor};
pub use geometry::{
    Axis, Dimensions, Geometry, GeometryError, WorkItem, WorkItems, Workgroup, Workgroups,
};
pub use gfx::{Dialect, GfxProcessor, GfxTarget, ParseTargetError, TargetId};
pub use handle::{DeviceAddress, KernelObject, SignalHandle};
pub use header::{FenceScope, Header, PacketType};
pub use index::{PacketId, QueueSize, QueueSizeError, SlotIndex};
pub use packet::{
    AgentDispatch, BarrierAnd, BarrierOr, BarrierValue, Decoded, ExtendedDispatch, KernelDispatch,
    Packet, Pm4IndirectBuffer, Pm4Slot, UnknownVendor, VendorFormat,
};
pub use queue::{AmdQueue, HsaQueue, QueueFeatures, QueueProperties, QueueType};
pub use signal::{AmdSignal, Condition, SignalKind};
pub use status::Status;
pub use validate::{AgentLimits, Finding, Findings, Severity};
