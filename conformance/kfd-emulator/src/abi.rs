//! The ioctl interface of `/dev/kfd`, as far as ROCr uses it.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::host::UserAddress;

/// An ioctl request of the driver's. Structures grow, so only the number identifies it.
pub(crate) struct Request {
    pub(crate) number: u8,
    pub(crate) size: usize,
}

impl Request {
    pub(crate) fn parse(request: u32) -> Option<Self> {
        let [number, family, ..] = request.to_le_bytes();
        (family == b'K').then_some(Self { number, size: (request >> 16 & 0x3FFF) as usize })
    }
}

pub(crate) const GET_VERSION: u8 = 0x01;
pub(crate) const CREATE_QUEUE: u8 = 0x02;
pub(crate) const DESTROY_QUEUE: u8 = 0x03;
pub(crate) const SET_MEMORY_POLICY: u8 = 0x04;
pub(crate) const GET_CLOCK_COUNTERS: u8 = 0x05;
pub(crate) const UPDATE_QUEUE: u8 = 0x07;
pub(crate) const CREATE_EVENT: u8 = 0x08;
pub(crate) const DESTROY_EVENT: u8 = 0x09;
pub(crate) const SET_EVENT: u8 = 0x0A;
pub(crate) const RESET_EVENT: u8 = 0x0B;
pub(crate) const WAIT_EVENTS: u8 = 0x0C;
pub(crate) const SET_SCRATCH_BACKING_VA: u8 = 0x11;
pub(crate) const GET_TILE_CONFIG: u8 = 0x12;
pub(crate) const SET_TRAP_HANDLER: u8 = 0x13;
pub(crate) const GET_PROCESS_APERTURES: u8 = 0x14;
pub(crate) const ACQUIRE_VM: u8 = 0x15;
pub(crate) const ALLOC_MEMORY: u8 = 0x16;
pub(crate) const FREE_MEMORY: u8 = 0x17;
pub(crate) const MAP_MEMORY: u8 = 0x18;
pub(crate) const UNMAP_MEMORY: u8 = 0x19;
pub(crate) const SET_CU_MASK: u8 = 0x1A;
pub(crate) const GET_DMABUF_INFO: u8 = 0x1C;
pub(crate) const IMPORT_DMABUF: u8 = 0x1D;
pub(crate) const SET_XNACK_MODE: u8 = 0x21;
pub(crate) const AVAILABLE_MEMORY: u8 = 0x23;
pub(crate) const EXPORT_DMABUF: u8 = 0x24;
pub(crate) const RUNTIME_ENABLE: u8 = 0x25;
/// From AMD's out-of-tree driver, which ROCr 5 expects.
pub(crate) const LEGACY_DEBUG_TRAP: u8 = 0x82;

pub(crate) const QUEUE_TYPE_AQL: u32 = 2;
pub(crate) const EVENT_TYPE_SIGNAL: u32 = 0;
pub(crate) const EVENT_TYPE_MEMORY: u32 = 8;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct MemoryFlags: u32 {
        const VRAM = 1 << 0;
        const GTT = 1 << 1;
        const USERPTR = 1 << 2;
        const DOORBELL = 1 << 3;
        const MMIO = 1 << 4;
        const COHERENT = 1 << 26;
        const EXECUTABLE = 1 << 30;
        const WRITABLE = 1 << 31;
        const PERMISSIONS = Self::EXECUTABLE.bits() | Self::WRITABLE.bits();
    }
}

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident, $size:literal bytes { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub(crate) struct $name { $(pub(crate) $field: $type),* }
        const _: () = assert!(size_of::<$name>() == $size);
    )*};
}

structures! {
    Version, 8 bytes { major: u32, minor: u32 }
    CreateQueue, 88 bytes {
        ring: u64,
        write_index: u64,
        read_index: u64,
        doorbell_offset: u64,
        ring_bytes: u32,
        gpu_id: u32,
        queue_type: u32,
        percentage: u32,
        priority: u32,
        queue_id: u32,
        end_of_pipe_buffer: [u64; 2],
        context_save_area: u64,
        context_save_sizes: [u32; 2],
    }
    /// The start of a queue's context-save area.
    ContextSaveHeader, 40 bytes {
        sizes: [u32; 6],
        exception_mask: u64,
        exception_event: u32,
        reserved: u32,
    }
    UpdateQueue, 24 bytes { ring: u64, queue_id: u32, ring_bytes: u32, percentage: u32, priority: u32 }
    ClockCounters, 32 bytes { gpu: u64, cpu: u64, system: u64, system_frequency: u64 }
    CreateEvent, 32 bytes {
        page: u64,
        trigger_data: u32,
        event_type: u32,
        auto_reset: u32,
        node: u32,
        event_id: u32,
        slot: u32,
    }
    WaitEvents, 24 bytes {
        entries: UserAddress,
        count: u32,
        wait_for_all: u32,
        timeout_ms: u32,
        timed_out: u32,
    }
    /// `data` starts with the age of a signal event, or is a [`MemoryException`].
    WaitEntry, 48 bytes { data: [u64; 4], extension: u64, event_id: u32, padding: u32 }
    MemoryException, 32 bytes {
        not_present: u32,
        read_only: u32,
        no_execute: u32,
        imprecise: u32,
        address: u64,
        gpu_id: u32,
        error_type: u32,
    }
    TileConfig, 32 bytes { tables: [u64; 2], table_lengths: [u32; 2], gpu_id: u32, address_config: u32 }
    GetApertures, 16 bytes { entries: UserAddress, count: u32, padding: u32 }
    /// Each range is a first and a last address.
    Apertures, 56 bytes { group: [u64; 2], scratch: [u64; 2], global: [u64; 2], gpu_id: u32, padding: u32 }
    /// `backing` brings the address of user memory, or takes the offset to map.
    AllocMemory, 40 bytes { address: u64, size: u64, handle: u64, backing: UserAddress, gpu_id: u32, flags: u32 }
    MapMemory, 24 bytes { handle: u64, gpu_ids: UserAddress, count: u32, succeeded: u32 }
    AvailableMemory, 16 bytes { bytes: u64, gpu_id: u32, padding: u32 }
    DmabufInfo, 32 bytes { size: u64, metadata: u64, metadata_bytes: u32, gpu_id: u32, flags: u32, fd: i32 }
    ImportDmabuf, 24 bytes { address: u64, handle: u64, gpu_id: u32, fd: i32 }
    ExportDmabuf, 16 bytes { handle: u64, flags: u32, fd: i32 }
    RuntimeEnable, 16 bytes { debug_state: u64, mode: u32, capabilities: u32 }
    LegacyDebugTrap, 32 bytes { pointers: [u64; 2], pid: u32, operation: u32, data: [u32; 2] }
}
