//! ROCr's constants, under their C names.

use std::marker::PhantomData;

use super::types::{Agent, Isa, Link, Pool, Region};

/// An attribute of an `Owner`, whose value is a `T`.
pub(in crate::rocm) struct Attribute<Owner, T> {
    pub(in crate::rocm) number: u32,
    types: PhantomData<fn(Owner) -> T>,
}

/// The owner of the attributes of the whole system.
pub(in crate::rocm) struct System;

macro_rules! values {
    (
        constants { $($constant:ident = $value:literal,)* }
        $(attributes of $owner:ty { $($attribute:ident: $type:ty = $number:literal,)* })*
    ) => {
        $(pub(in crate::rocm) const $constant: u32 = $value;)*
        $($(pub(in crate::rocm) const $attribute: Attribute<$owner, $type> =
            Attribute { number: $number, types: PhantomData };)*)*

        #[cfg(test)]
        pub(super) const ALL: &[(&str, u32)] =
            &[$((stringify!($constant), $value),)* $($((stringify!($attribute), $number),)*)*];
    };
}

values! {
    constants {
        HSA_STATUS_SUCCESS = 0,
        HSA_DEVICE_TYPE_CPU = 0,
        HSA_DEVICE_TYPE_GPU = 1,
        HSA_DEVICE_TYPE_DSP = 2,
        HSA_MACHINE_MODEL_SMALL = 0,
        HSA_PROFILE_BASE = 0,
        HSA_PROFILE_FULL = 1,
        HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT = 0,
        HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO = 1,
        HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR = 2,
        HSA_EXT_POINTER_TYPE_UNKNOWN = 0,
        HSA_EXT_POINTER_TYPE_HSA = 1,
        HSA_EXT_POINTER_TYPE_LOCKED = 2,
        HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS = 21,
        HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT = 22,
        HSA_WAIT_STATE_BLOCKED = 0,
        HSA_WAIT_STATE_ACTIVE = 1,
        HSA_REGION_SEGMENT_GLOBAL = 0,
        HSA_REGION_GLOBAL_FLAG_KERNARG = 1,
        HSA_AMD_SEGMENT_GLOBAL = 0,
        HSA_AMD_SEGMENT_GROUP = 3,
        HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT = 1,
        HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED = 2,
        HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED = 4,
        HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG = 4,
        HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED = 0,
        HSA_AMD_QUEUE_PRIORITY_LOW = 0,
        HSA_AMD_QUEUE_PRIORITY_HIGH = 2,
        HSA_AMD_GPU_MEMORY_FAULT_EVENT = 0,
        HSA_AMD_GPU_HW_EXCEPTION_EVENT = 1,
        HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT = 1,
        HSA_AMD_MEMORY_FAULT_READ_ONLY = 2,
        HSA_AMD_MEMORY_FAULT_NX = 4,
        HSA_AMD_SIGNAL_AMD_GPU_ONLY = 1,
    }
    attributes of System {
        HSA_SYSTEM_INFO_TIMESTAMP: u64 = 2,
        HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: u64 = 3,
        HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR: u16 = 0x208,
    }
    attributes of Agent {
        HSA_AGENT_INFO_NAME: [u8; 64] = 0,
        HSA_AGENT_INFO_VENDOR_NAME: [u8; 64] = 1,
        HSA_AGENT_INFO_FEATURE: u32 = 2,
        HSA_AGENT_INFO_MACHINE_MODEL: u32 = 3,
        HSA_AGENT_INFO_PROFILE: u32 = 4,
        HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE: u32 = 5,
        HSA_AGENT_INFO_WAVEFRONT_SIZE: u32 = 6,
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM: [u16; 3] = 7,
        HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: u32 = 8,
        HSA_AGENT_INFO_GRID_MAX_DIM: [u32; 3] = 9,
        HSA_AGENT_INFO_GRID_MAX_SIZE: u32 = 10,
        HSA_AGENT_INFO_FBARRIER_MAX_SIZE: u32 = 11,
        HSA_AGENT_INFO_QUEUES_MAX: u32 = 12,
        HSA_AGENT_INFO_QUEUE_MIN_SIZE: u32 = 13,
        HSA_AGENT_INFO_QUEUE_MAX_SIZE: u32 = 14,
        HSA_AGENT_INFO_QUEUE_TYPE: u32 = 15,
        HSA_AGENT_INFO_NODE: u32 = 16,
        HSA_AGENT_INFO_DEVICE: u32 = 17,
        HSA_AGENT_INFO_CACHE_SIZE: [u32; 4] = 18,
        HSA_AGENT_INFO_ISA: Isa = 19,
        HSA_AGENT_INFO_EXTENSIONS: [u8; 128] = 20,
        HSA_AGENT_INFO_VERSION_MAJOR: u16 = 21,
        HSA_AGENT_INFO_VERSION_MINOR: u16 = 22,
        HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES: u32 = 23,
        HSA_AGENT_INFO_FAST_F16_OPERATION: u8 = 24,
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: u32 = 0xA002,
        HSA_AMD_AGENT_INFO_BDFID: u32 = 0xA006,
        HSA_AMD_AGENT_INFO_PRODUCT_NAME: [u8; 64] = 0xA009,
        HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: u32 = 0xA00A,
        HSA_AMD_AGENT_INFO_DOMAIN: u32 = 0xA00F,
        HSA_AMD_AGENT_INFO_MEMORY_AVAIL: u64 = 0xA015,
        HSA_AMD_AGENT_INFO_DRIVER_UID: u32 = 0xA112,
    }
    attributes of Isa {
        HSA_ISA_INFO_NAME: [u8; 128] = 1,
    }
    attributes of Region {
        HSA_REGION_INFO_SEGMENT: u32 = 0,
        HSA_REGION_INFO_GLOBAL_FLAGS: u32 = 1,
    }
    attributes of Pool {
        HSA_AMD_MEMORY_POOL_INFO_SEGMENT: u32 = 0,
        HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: u32 = 1,
        HSA_AMD_MEMORY_POOL_INFO_SIZE: usize = 2,
        HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: u8 = 5,
    }
    attributes of (Agent, Pool) {
        HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS: u32 = 0,
        HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: u32 = 1,
        HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO: Link = 2,
    }
}
