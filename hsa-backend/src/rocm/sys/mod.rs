//! The part of ROCr's C interface that this crate uses. A test compiles it against the headers.

mod functions;
#[cfg(test)]
mod header_check;
mod query;
mod values;

use std::ffi::c_void;

use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(super) use self::functions::Api;
pub(super) use self::query::check;
pub(super) use self::values::*;

/// `hsa_status_t`.
pub(super) type Code = u32;

macro_rules! handles {
    ($($name:ident = $c:literal,)*) => {$(
        #[doc = concat!("`", $c, "`.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub(super) struct $name(pub(super) u64);

        #[cfg(test)]
        impl header_check::CType for $name {
            fn c_type() -> String {
                $c.into()
            }
        }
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
pub(super) type Queue = aql_core::HsaQueue;

/// The callback of the functions that iterate over handles.
pub(super) type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Code;
pub(super) type QueueCallback = unsafe extern "C" fn(Code, *mut Queue, *mut c_void);
pub(super) type EventCallback = unsafe extern "C" fn(*const Event, *mut c_void) -> Code;
pub(super) type Allocator = unsafe extern "C" fn(usize) -> *mut c_void;

/// `hsa_amd_event_t`. Every kind of event starts with an agent; the rest is a memory fault's.
#[repr(C)]
pub(super) struct Event {
    pub(super) kind: u32,
    pub(super) agent: Agent,
    pub(super) address: u64,
    pub(super) reasons: u32,
}

/// `hsa_amd_profiling_dispatch_time_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct DispatchTime {
    pub(super) start: u64,
    pub(super) end: u64,
}

/// The start of `hsa_amd_pointer_info_t`, whose first field tells ROCr how much to fill in.
#[derive(Default)]
#[repr(C)]
pub(super) struct PointerInfo {
    pub(super) size: u32,
    pub(super) kind: u32,
    pub(super) agent_address: usize,
    pub(super) host_address: usize,
    pub(super) bytes: usize,
    pub(super) user_data: usize,
    pub(super) owner: Agent,
}

/// `hsa_amd_memory_pool_link_info_t`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Link {
    pub(super) latency: [u32; 2],
    pub(super) bandwidth: [u32; 2],
    pub(super) atomics_32: u8,
    pub(super) atomics_64: u8,
    pub(super) coherent: u8,
    pub(super) padding: u8,
    pub(super) kind: u32,
    pub(super) distance: u32,
}
