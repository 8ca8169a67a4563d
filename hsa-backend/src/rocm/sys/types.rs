//! ROCr's handles, callbacks and structures.

use std::ffi::c_void;

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `hsa_status_t`.
pub(in crate::rocm) type Code = u32;

macro_rules! handles {
    ($($name:ident = $c:literal,)*) => {$(
        #[doc = concat!("`", $c, "`.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub(in crate::rocm) struct $name(pub(in crate::rocm) u64);
    )*};
}

handles! {
    Agent = "hsa_agent_t",
    Executable = "hsa_executable_t",
    Isa = "hsa_isa_t",
    LoadedCode = "hsa_loaded_code_object_t",
    Pool = "hsa_amd_memory_pool_t",
    Reader = "hsa_code_object_reader_t",
    Region = "hsa_region_t",
    Signal = "hsa_signal_t",
    Symbol = "hsa_executable_symbol_t",
}

/// `hsa_queue_t`, whose layout is [`aql_core::HsaQueue`].
pub(in crate::rocm) type Queue = aql_core::HsaQueue;

/// The callback of the functions that iterate over handles.
pub(in crate::rocm) type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Code;
pub(in crate::rocm) type QueueCallback = unsafe extern "C" fn(Code, *mut Queue, *mut c_void);
pub(in crate::rocm) type EventCallback = unsafe extern "C" fn(*const Event, *mut c_void) -> Code;
pub(in crate::rocm) type Allocator = unsafe extern "C" fn(usize) -> *mut c_void;

/// `hsa_amd_event_t`. Every kind of event starts with an agent; the rest is a memory fault's.
#[repr(C)]
pub(in crate::rocm) struct Event {
    pub(in crate::rocm) kind: u32,
    pub(in crate::rocm) agent: Agent,
    pub(in crate::rocm) address: u64,
    pub(in crate::rocm) reasons: u32,
}

/// `hsa_amd_profiling_dispatch_time_t`.
#[derive(Default)]
#[repr(C)]
pub(in crate::rocm) struct DispatchTime {
    pub(in crate::rocm) start: u64,
    pub(in crate::rocm) end: u64,
}

/// The start of `hsa_amd_pointer_info_t`, whose first field tells ROCr how much to fill in.
#[derive(Default)]
#[repr(C)]
pub(in crate::rocm) struct PointerInfo {
    pub(in crate::rocm) size: u32,
    pub(in crate::rocm) kind: u32,
    pub(in crate::rocm) agent_address: usize,
    pub(in crate::rocm) host_address: usize,
    pub(in crate::rocm) bytes: usize,
    pub(in crate::rocm) user_data: usize,
    pub(in crate::rocm) owner: Agent,
}

/// `hsa_amd_memory_pool_link_info_t`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(in crate::rocm) struct Link {
    pub(in crate::rocm) latency: [u32; 2],
    pub(in crate::rocm) bandwidth: [u32; 2],
    pub(in crate::rocm) atomics_32: u8,
    pub(in crate::rocm) atomics_64: u8,
    pub(in crate::rocm) coherent: u8,
    pub(in crate::rocm) padding: u8,
    pub(in crate::rocm) kind: u32,
    pub(in crate::rocm) distance: u32,
}
