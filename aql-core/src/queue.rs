//! The structures that describe a queue.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{DeviceAddress, QueueSize, QueueSizeError, SignalHandle};

open_set! {
    /// An `hsa_queue_type_t`: who may write to a queue.
    pub struct QueueType(u32) {
        /// Any number of producers, which may ring the doorbell in any order.
        MULTI = 0,
        /// One producer, whose doorbell values only increase.
        SINGLE = 1,
        /// AMD's shared queue for cooperative dispatches.
        COOPERATIVE = 2,
    }
}

impl Default for QueueType {
    fn default() -> Self {
        Self::MULTI
    }
}

/// The kinds of dispatch that a queue or an agent takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct QueueFeatures(u32);

bitflags::bitflags! {
    impl QueueFeatures: u32 {
        /// Kernel dispatch packets.
        const KERNEL_DISPATCH = 1;
        /// Agent dispatch packets.
        const AGENT_DISPATCH = 2;
    }
}

/// The bits of [`AmdQueue::queue_properties`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct QueueProperties(u32);

bitflags::bitflags! {
    impl QueueProperties: u32 {
        /// A trap handler is installed.
        const TRAP_HANDLER = 1;
        /// Pointers have 64 bits.
        const PTR64 = 1 << 1;
        /// Registers are set aside for the trap handler's debugging.
        const TRAP_DEBUG_SGPRS = 1 << 2;
        /// The agent writes timestamps into completion signals.
        const PROFILING = 1 << 3;
        /// The scratch allocation serves one dispatch only.
        const USE_SCRATCH_ONCE = 1 << 4;
    }
}

/// An `hsa_queue_t`: the part of a queue that HSA defines. It never changes once the queue exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(8))]
pub struct HsaQueue {
    /// A [`QueueType`].
    pub queue_type: U32,
    /// [`QueueFeatures`].
    pub features: U32,
    /// The address of the ring.
    pub base_address: U64,
    /// The signal to which producers store the id of their last packet.
    pub doorbell_signal: U64,
    /// The number of slots.
    pub size: U32,
    /// Zero.
    pub reserved1: U32,
    /// Unique among the queues that the process has ever had.
    pub id: U64,
}

assert_layout!(HsaQueue, size 40, {
    queue_type: 0, features: 4, base_address: 8, doorbell_signal: 16, size: 24, reserved1: 28, id: 32,
});

impl HsaQueue {
    /// Describes the queue whose ring is at `ring`.
    pub const fn new(
        queue_type: QueueType,
        features: QueueFeatures,
        ring: DeviceAddress,
        size: QueueSize,
        doorbell: SignalHandle,
        id: u64,
    ) -> Self {
        Self {
            queue_type: U32::new(queue_type.get()),
            features: U32::new(features.bits()),
            base_address: U64::new(ring.get()),
            doorbell_signal: U64::new(doorbell.get()),
            size: U32::new(size.get()),
            reserved1: U32::ZERO,
            id: U64::new(id),
        }
    }

    /// Who may write to the queue.
    pub const fn queue_type(&self) -> QueueType {
        QueueType::new(self.queue_type.get())
    }

    /// The kinds of dispatch that the queue takes.
    pub const fn features(&self) -> QueueFeatures {
        QueueFeatures::from_bits_retain(self.features.get())
    }

    /// The number of slots.
    ///
    /// # Errors
    /// If the field is not a power of two.
    pub const fn size(&self) -> Result<QueueSize, QueueSizeError> {
        QueueSize::new(self.size.get())
    }
}

/// An `amd_queue_t`: the descriptor that ROCr shares with the command processor.
///
/// The agent changes a live one at any time, so reach its indices by `offset_of!` and atomics, never
/// through a reference. Fields after `queue_properties`, other than `queue_inactive_signal`, differ
/// between ROCr versions; they have the names of 6.3 here.
#[derive(Clone, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(64))]
pub struct AmdQueue {
    /// The standard part.
    pub hsa_queue: HsaQueue,
    /// Support for reclaiming scratch: bit 0 the firmware's, bit 1 the runtime's.
    pub caps: U32,
    /// Zero.
    pub reserved1: [U32; 3],
    /// The write index.
    pub write_dispatch_id: U64,
    /// The high half of the address at which group memory appears.
    pub group_segment_aperture_base_hi: U32,
    /// The high half of the address at which private memory appears.
    pub private_segment_aperture_base_hi: U32,
    /// The number of compute units, less one.
    pub max_cu_id: U32,
    /// The number of waves in a compute unit, less one.
    pub max_wave_id: U32,
    /// With a legacy doorbell, one more than the highest id rung.
    pub max_legacy_doorbell_dispatch_id_plus_1: U64,
    /// The spin lock that guards a legacy doorbell.
    pub legacy_doorbell_lock: U32,
    /// Zero.
    pub reserved2: [U32; 9],
    /// The read index.
    pub read_dispatch_id: U64,
    /// The offset of `read_dispatch_id`, by which the firmware finds this structure.
    pub read_dispatch_id_field_base_byte_offset: U32,
    /// The register value that sizes scratch.
    pub compute_tmpring_size: U32,
    /// The buffer descriptor of scratch.
    pub scratch_resource_descriptor: [U32; 4],
    /// Where scratch is.
    pub scratch_backing_memory_location: U64,
    /// The size of scratch.
    pub scratch_backing_memory_byte_size: U64,
    /// The scratch that each lane of a 64-wide wave has.
    pub scratch_wave64_lane_byte_size: U32,
    /// [`QueueProperties`].
    pub queue_properties: U32,
    /// The last packet that used scratch.
    pub scratch_last_used_index: U64,
    /// The signal through which the agent asks for scratch and reports errors.
    pub queue_inactive_signal: U64,
    /// Zero.
    pub reserved4: [U32; 2],
    /// The last packet that used the alternate scratch.
    pub alt_scratch_last_used_index: U64,
    /// Where the alternate scratch is.
    pub alt_scratch_backing_memory_location: U64,
    /// The size of the alternate scratch.
    pub alt_scratch_backing_memory_byte_size: U64,
    /// The largest grid, by axis, that may use the alternate scratch.
    pub alt_scratch_dispatch_limit: [U32; 3],
    /// The alternate scratch that each lane of a 64-wide wave has.
    pub alt_scratch_wave64_lane_byte_size: U32,
    /// The register value that sizes the alternate scratch.
    pub alt_compute_tmpring_size: U32,
    /// Zero.
    pub reserved5: U32,
}

assert_layout!(AmdQueue, size 256, {
    hsa_queue: 0, caps: 40, write_dispatch_id: 56, group_segment_aperture_base_hi: 64,
    private_segment_aperture_base_hi: 68, max_cu_id: 72, max_wave_id: 76,
    max_legacy_doorbell_dispatch_id_plus_1: 80, legacy_doorbell_lock: 88, read_dispatch_id: 128,
    read_dispatch_id_field_base_byte_offset: 136, compute_tmpring_size: 140, scratch_resource_descriptor: 144,
    scratch_backing_memory_location: 160, scratch_backing_memory_byte_size: 168,
    scratch_wave64_lane_byte_size: 176, queue_properties: 180, scratch_last_used_index: 184,
    queue_inactive_signal: 192, alt_scratch_last_used_index: 208, alt_scratch_backing_memory_location: 216,
    alt_scratch_backing_memory_byte_size: 224, alt_scratch_dispatch_limit: 232,
    alt_scratch_wave64_lane_byte_size: 244, alt_compute_tmpring_size: 248,
});

impl AmdQueue {
    /// The descriptor of an empty queue with 64-bit pointers and no scratch.
    pub const fn new(hsa_queue: HsaQueue) -> Self {
        let zero: Self = zerocopy::transmute!([0u8; 256]);
        Self {
            hsa_queue,
            read_dispatch_id_field_base_byte_offset: U32::new(core::mem::offset_of!(
                Self,
                read_dispatch_id
            ) as u32),
            queue_properties: U32::new(QueueProperties::PTR64.bits()),
            ..zero
        }
    }

    /// The queue's properties.
    pub const fn properties(&self) -> QueueProperties {
        QueueProperties::from_bits_retain(self.queue_properties.get())
    }
}
