//! What a [`KernelObject`] points to.

use bitfield_struct::bitfield;
use zerocopy::little_endian::{I64, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{DeviceAddress, KernelObject};

/// What a kernel expects to find in its registers, and how it runs.
#[bitfield(u16)]
#[derive(PartialEq, Eq, Hash)]
pub struct CodeProperties {
    /// It is given the buffer descriptor of the private segment.
    pub private_segment_buffer: bool,
    /// It is given the address of its own packet.
    pub dispatch_ptr: bool,
    /// It is given the address of its queue.
    pub queue_ptr: bool,
    /// It is given the address of its arguments.
    pub kernarg_segment_ptr: bool,
    /// It is given the id of its packet.
    pub dispatch_id: bool,
    /// It is given the base of flat scratch.
    pub flat_scratch_init: bool,
    /// It is given the size of the private segment.
    pub private_segment_size: bool,
    #[bits(3)]
    __: u8,
    /// Its wavefronts have 32 work-items, not 64.
    pub wave32: bool,
    /// Its stack has no fixed size, so the dispatch must add to the private segment.
    pub dynamic_stack: bool,
    #[bits(4)]
    __: u8,
}

/// The arguments that the agent copies into registers before the kernel starts.
#[bitfield(u16)]
#[derive(PartialEq, Eq, Hash)]
pub struct KernargPreload {
    /// How many dwords.
    #[bits(7)]
    pub length: u8,
    /// The first of them.
    #[bits(9)]
    pub offset: u16,
}

/// The descriptor of a kernel in a code object of version 3 or later. In memory it is aligned to
/// 64 bytes; this type is not, so that it can be read from anywhere in a file.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct KernelDescriptor {
    /// Bytes of group memory for each workgroup, before any dynamic part.
    pub group_segment_fixed_size: U32,
    /// Bytes of private memory for each work-item, before any dynamic stack.
    pub private_segment_fixed_size: U32,
    /// Bytes of arguments. Older compilers leave it 0.
    pub kernarg_size: U32,
    /// Zero.
    pub reserved0: [u8; 4],
    /// The distance from this descriptor to the first instruction.
    pub kernel_code_entry_byte_offset: I64,
    /// Zero.
    pub reserved1: [u8; 20],
    /// The value of the register of this name.
    pub compute_pgm_rsrc3: U32,
    /// The value of the register of this name.
    pub compute_pgm_rsrc1: U32,
    /// The value of the register of this name.
    pub compute_pgm_rsrc2: U32,
    /// [`CodeProperties`].
    pub kernel_code_properties: U16,
    /// A [`KernargPreload`].
    pub kernarg_preload: U16,
    /// Zero.
    pub reserved3: [u8; 4],
}

assert_layout!(KernelDescriptor, size 64, {
    group_segment_fixed_size: 0, private_segment_fixed_size: 4, kernarg_size: 8,
    kernel_code_entry_byte_offset: 16, compute_pgm_rsrc3: 44, compute_pgm_rsrc1: 48, compute_pgm_rsrc2: 52,
    kernel_code_properties: 56, kernarg_preload: 58,
});

impl KernelDescriptor {
    /// Reads a descriptor. Any bytes are one.
    pub const fn from_bytes(bytes: [u8; 64]) -> Self {
        zerocopy::transmute!(bytes)
    }

    /// The descriptor's bytes.
    pub const fn into_bytes(self) -> [u8; 64] {
        zerocopy::transmute!(self)
    }

    /// What the kernel expects.
    pub const fn properties(&self) -> CodeProperties {
        CodeProperties::from_bits(self.kernel_code_properties.get())
    }

    /// The arguments that are preloaded.
    pub const fn preload(&self) -> KernargPreload {
        KernargPreload::from_bits(self.kernarg_preload.get())
    }

    /// The address of the first instruction, when this descriptor is loaded at `kernel`.
    pub const fn entry(&self, kernel: KernelObject) -> DeviceAddress {
        DeviceAddress::new(
            kernel.get().wrapping_add_signed(self.kernel_code_entry_byte_offset.get()),
        )
    }
}

/// An `amd_kernel_code_t`: the descriptor of a kernel in a code object of version 2.
#[derive(Clone, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct AmdKernelCode {
    /// The major version of this structure: 1.
    pub amd_kernel_code_version_major: U32,
    /// Its minor version.
    pub amd_kernel_code_version_minor: U32,
    /// 1 for an AMD GPU.
    pub amd_machine_kind: U16,
    /// The target's generation.
    pub amd_machine_version_major: U16,
    /// The target's minor version.
    pub amd_machine_version_minor: U16,
    /// The target's stepping.
    pub amd_machine_version_stepping: U16,
    /// The distance from this structure to the first instruction.
    pub kernel_code_entry_byte_offset: I64,
    /// The distance to the code worth prefetching.
    pub kernel_code_prefetch_byte_offset: I64,
    /// The size of that code.
    pub kernel_code_prefetch_byte_size: U64,
    /// The most scratch that the kernel can use.
    pub max_scratch_backing_memory_byte_size: U64,
    /// The value of the register of this name.
    pub compute_pgm_rsrc1: U32,
    /// The value of the register of this name.
    pub compute_pgm_rsrc2: U32,
    /// Flags, of which [`properties`](Self::properties) gives those that later versions kept.
    pub kernel_code_properties: U32,
    /// Bytes of private memory for each work-item.
    pub workitem_private_segment_byte_size: U32,
    /// Bytes of group memory for each workgroup.
    pub workgroup_group_segment_byte_size: U32,
    /// Bytes of the global data share.
    pub gds_segment_byte_size: U32,
    /// Bytes of arguments.
    pub kernarg_segment_byte_size: U64,
    /// Fine-grained barriers for each workgroup.
    pub workgroup_fbarrier_count: U32,
    /// Scalar registers for each wavefront.
    pub wavefront_sgpr_count: U16,
    /// Vector registers for each work-item.
    pub workitem_vgpr_count: U16,
    /// The first vector register set aside.
    pub reserved_vgpr_first: U16,
    /// How many are.
    pub reserved_vgpr_count: U16,
    /// The first scalar register set aside.
    pub reserved_sgpr_first: U16,
    /// How many are.
    pub reserved_sgpr_count: U16,
    /// For debuggers, the register with the wavefront's offset into scratch.
    pub debug_wavefront_private_segment_offset_sgpr: U16,
    /// For debuggers, the first register of the scratch descriptor.
    pub debug_private_segment_buffer_sgpr: U16,
    /// The base-2 logarithm of the arguments' alignment.
    pub kernarg_segment_alignment: u8,
    /// The base-2 logarithm of the group segment's alignment.
    pub group_segment_alignment: u8,
    /// The base-2 logarithm of the private segment's alignment.
    pub private_segment_alignment: u8,
    /// The base-2 logarithm of the wavefront size.
    pub wavefront_size: u8,
    /// The calling convention, or all ones for none.
    pub call_convention: U32,
    /// Zero.
    pub reserved1: [u8; 12],
    /// The loader's own handle of the kernel.
    pub runtime_loader_kernel_symbol: U64,
    /// HSAIL control directives.
    pub control_directives: [u8; 128],
}

assert_layout!(AmdKernelCode, size 256, {
    amd_machine_kind: 8, kernel_code_entry_byte_offset: 16, compute_pgm_rsrc1: 48, compute_pgm_rsrc2: 52,
    kernel_code_properties: 56, workitem_private_segment_byte_size: 60, workgroup_group_segment_byte_size: 64,
    gds_segment_byte_size: 68, kernarg_segment_byte_size: 72, workgroup_fbarrier_count: 80,
    wavefront_sgpr_count: 84, workitem_vgpr_count: 86, kernarg_segment_alignment: 100, wavefront_size: 103,
    call_convention: 104, runtime_loader_kernel_symbol: 120, control_directives: 128,
});

impl AmdKernelCode {
    /// Reads the structure. Any bytes are one.
    pub const fn from_bytes(bytes: [u8; 256]) -> Self {
        zerocopy::transmute!(bytes)
    }

    /// What the kernel expects, in the form of later versions, which moved the dynamic-stack bit.
    pub const fn properties(&self) -> CodeProperties {
        const UNMOVED: u32 = 0b100_0111_1111;
        const DYNAMIC_STACK: u32 = 1 << 20;
        let bits = self.kernel_code_properties.get();
        CodeProperties::from_bits((bits & UNMOVED) as u16)
            .with_dynamic_stack(bits & DYNAMIC_STACK != 0)
    }

    /// The address of the first instruction, when this structure is loaded at `kernel`.
    pub const fn entry(&self, kernel: KernelObject) -> DeviceAddress {
        DeviceAddress::new(
            kernel.get().wrapping_add_signed(self.kernel_code_entry_byte_offset.get()),
        )
    }
}
