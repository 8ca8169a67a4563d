//! The layouts of packets.
#![expect(missing_docs, reason = "HSA defines the fields and the constants")]

use core::fmt;

use aql_core::Packet;

/// A header's low byte is the type.
pub const AQL_PACKET_VENDOR_SPECIFIC: u16 = 0;
pub const AQL_PACKET_INVALID: u16 = 1;
pub const AQL_PACKET_KERNEL_DISPATCH: u16 = 2;
pub const AQL_PACKET_BARRIER_AND: u16 = 3;
pub const AQL_PACKET_AGENT_DISPATCH: u16 = 4;
pub const AQL_PACKET_BARRIER_OR: u16 = 5;

/// The positions of the barrier bit and of the two 2-bit fence scopes in a header. They are shifts,
/// not masks: write `1 << AQL_HEADER_BARRIER | AQL_SCOPE_SYSTEM << AQL_HEADER_RELEASE`.
pub const AQL_HEADER_BARRIER: u16 = 8;
pub const AQL_HEADER_ACQUIRE: u16 = 9;
pub const AQL_HEADER_RELEASE: u16 = 11;

pub const AQL_SCOPE_NONE: u32 = 0;
pub const AQL_SCOPE_AGENT: u32 = 1;
pub const AQL_SCOPE_SYSTEM: u32 = 2;

/// Byte 2 of AMD's vendor packets.
pub const AQL_FORMAT_PM4_INDIRECT_BUFFER: u8 = 1;
pub const AQL_FORMAT_BARRIER_VALUE: u8 = 2;
pub const AQL_FORMAT_EXTENDED_DISPATCH: u8 = 3;

pub const AQL_CONDITION_EQ: u32 = 0;
pub const AQL_CONDITION_NE: u32 = 1;
pub const AQL_CONDITION_LT: u32 = 2;
pub const AQL_CONDITION_GTE: u32 = 3;

/// Runs a kernel. The low two bits of `setup` are the number of dimensions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_kernel_dispatch_t {
    pub header: u16,
    pub setup: u16,
    pub workgroup_size: [u16; 3],
    pub reserved0: u16,
    pub grid_size: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    pub reserved2: u64,
    pub completion_signal: u64,
}

/// Calls a function that is built into the agent.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_agent_dispatch_t {
    pub header: u16,
    pub function: u16,
    pub reserved0: u32,
    pub return_address: u64,
    pub arg: [u64; 4],
    pub reserved2: u64,
    pub completion_signal: u64,
}

/// A barrier-AND or a barrier-OR.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_barrier_t {
    pub header: u16,
    pub reserved0: u16,
    pub reserved1: u32,
    pub dep_signal: [u64; 5],
    pub reserved2: u64,
    pub completion_signal: u64,
}

/// Waits until `(signal & mask) cond value`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_barrier_value_t {
    pub header: u16,
    pub format: u8,
    pub reserved: u8,
    pub reserved0: u32,
    pub signal: u64,
    pub value: i64,
    pub mask: i64,
    pub cond: u32,
    pub reserved1: u32,
    pub reserved2: u64,
    pub reserved3: u64,
    pub completion_signal: u64,
}

/// Runs a buffer of PM4 commands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_pm4_indirect_buffer_t {
    pub header: u16,
    pub format: u8,
    pub reserved0: u8,
    pub jump: [u32; 4],
    pub remaining_dwords: u32,
    pub reserved1: [u32; 8],
    pub completion_signal: u64,
}

/// Runs a kernel in clusters, on gfx12.5.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_extended_dispatch_t {
    pub header: u16,
    pub format: u8,
    pub setup: u8,
    pub workgroup_size: [u16; 3],
    pub reserved0: u16,
    pub cluster_count_x: u32,
    pub cluster_count_y: u16,
    pub cluster_count_z: u16,
    pub cluster_size: [u8; 3],
    pub hint: u8,
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    pub dep_signal: u64,
    pub completion_signal: u64,
}

/// The 64 bytes of a slot, on an 8-byte boundary.
#[derive(Clone, Copy)]
#[repr(C)]
pub union aql_packet_t {
    pub words: [u64; 8],
    pub bytes: [u8; 64],
    pub header: u16,
    pub kernel_dispatch: aql_kernel_dispatch_t,
    pub agent_dispatch: aql_agent_dispatch_t,
    pub barrier: aql_barrier_t,
    pub barrier_value: aql_barrier_value_t,
    pub pm4_indirect_buffer: aql_pm4_indirect_buffer_t,
    pub extended_dispatch: aql_extended_dispatch_t,
}

const _: () = assert!(size_of::<aql_packet_t>() == Packet::SIZE);

impl From<Packet> for aql_packet_t {
    fn from(packet: Packet) -> Self {
        Self { bytes: packet.into_bytes() }
    }
}

impl fmt::Debug for aql_packet_t {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("aql_packet_t").finish_non_exhaustive()
    }
}
