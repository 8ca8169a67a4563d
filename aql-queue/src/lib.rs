//! Both ends of an HSA AQL ring, without `std` or `alloc`.
//!
//! A [`Producer`] reserves slots, fills them and rings the doorbell. A [`Consumer`] fetches
//! packets and retires their slots. A [`Processor`] on top of it gives packets their meaning.
//!
//! ```
//! use aql_core::BarrierAnd;
//! use aql_queue::StaticRing;
//!
//! static RING: StaticRing<8> = StaticRing::new();
//!
//! let packet = BarrierAnd::new().build();
//! // SAFETY: the packet holds no address.
//! unsafe { RING.producer().try_submit(&[packet, packet]) }?;
//!
//! let mut consumer = RING.consumer().expect("nobody else has taken it");
//! assert_eq!(consumer.drain(8, |_id, seen| assert_eq!(*seen, packet)), 2);
//! # Ok::<(), aql_queue::SubmitError>(())
//! ```
//!
//! # Choosing the parts
//!
//! | The ring lives in | Use |
//! |---|---|
//! | a `static` of this program | [`StaticRing`] |
//! | memory shared with a GPU, a host or another chip | [`SharedRing`] |
//! | a ROCm queue that a GPU kernel submits to | `SharedRing::in_kernel`, on `amdgcn-amd-amdhsa` |
//! | memory that the agent reaches by DMA, or through a cache that nobody snoops | [`BusConsumer`] |
//! | anything else, such as registers or a runtime's functions | your own [`Ring`] |
//! | a type of yours around one of these | [`forward_ring!`] |
//!
//! | Who submits | Protocol |
//! |---|---|
//! | many threads or interrupt handlers, all through one `Producer` | [`Ordered`] |
//! | one thread | [`Single`] |
//! | also code that does not use this crate | [`Standard`] |
//!
//! # When a producer stalls
//!
//! Packets run in the order of their slots, and a claimed slot cannot be handed back. A thread that
//! is preempted with a [`Reservation`] open therefore holds back every later packet until it runs
//! again. Other producers can still commit, and reserve until the ring is full. An interrupt
//! handler may call the `try_` functions, but must never wait for space or for completion.
//!
//! # Chips without 64-bit atomics
//!
//! [`SharedRing`], [`Single`], [`Consumer`] and [`Processor`] work as they are: a [`SharedIndex`] is
//! accessed in halves. [`StaticRing`], [`Ordered`] and [`Standard`] need 64-bit counters that an
//! interrupt cannot split, and exist only with one of these features:
//!
//! - `unsafe-assume-single-core` masks interrupts.
//! - `critical-section` takes the program's critical section, so it also suits a chip with two cores.
//!
//! Neither makes an update atomic towards another bus master, so on these chips `SharedRing` is
//! not a [`SharedWriteIndex`], and `Standard` does not compile over it.

#![no_std]
// That target needs an unstable compiler anyway.
#![cfg_attr(target_arch = "amdgpu", feature(abi_unadjusted, link_llvm_intrinsics, stdarch_amdgpu))]
#![cfg_attr(target_arch = "amdgpu", expect(internal_features))]
#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[macro_use]
mod sync;

/// Gives the value of a `Result<Poll<T>, E>`, or returns from a function that has such a result.
macro_rules! try_ready {
    ($call:expr) => {
        match $call? {
            core::task::Poll::Ready(value) => value,
            core::task::Poll::Pending => return Ok(core::task::Poll::Pending),
        }
    };
}

mod consumer;
mod processor;
mod producer;
mod raw;
mod ring;
mod shared;
mod slot;
mod wave;

#[doc(hidden)]
pub use aql_core::PacketId as __PacketId;
pub use consumer::{
    Burst, Bus, BusConsumer, Consumer, PacketSource, ReadAhead, RingAddresses, WordByWord,
};
pub use processor::{
    Activity, Device, Dispatch, DispatchError, Fault, KernelNeeds, LaunchOutcome, Processor,
    Retirement, SavedState, Wait,
};
pub use producer::{
    ChunkError, Producer, Protocol, Published, Reservation, ReserveError, Single, SubmitError,
    WriteError, spin,
};
pub use raw::RawView;
pub use ring::{ConsumerRing, Doorbell, NoDoorbell, ProducerRing, Ring, SharedWriteIndex};
#[cfg(target_has_atomic = "64")]
pub use shared::HardwareDoorbell;
#[cfg(target_arch = "amdgpu")]
pub use shared::KernelDoorbell;
pub use shared::{AttachError, RingMemory, RingPart, RingPointers, SharedIndex, SharedRing};
pub use slot::{Slot, Slots};

#[cfg(doctest)]
mod misuse;

// rustfmt does not look for modules inside a macro.
#[cfg(false)]
mod local;

with_counters! {
    mod local;
    pub use local::{LocalRing, StaticRing};
    pub use producer::{Mark, Ordered, Standard, TooFewMarks};
}

#[cfg(any(
    target_has_atomic = "32",
    feature = "unsafe-assume-single-core",
    feature = "critical-section"
))]
mod wakeup;
#[cfg(any(
    target_has_atomic = "32",
    feature = "unsafe-assume-single-core",
    feature = "critical-section"
))]
pub use wakeup::Wakeup;

/// `core::hint::cold_path`, which Rust 1.88 lacks.
#[cold]
#[inline]
const fn cold_path() {}
