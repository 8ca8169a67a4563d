//! This crate's side of the comparison, under the names that C uses.

use core::ops::Range;

use zerocopy::FromZeros;

use super::std::{vec, vec::Vec};
use crate::*;

pub(super) struct Struct {
    pub(super) name: &'static str,
    pub(super) size: usize,
    /// A name is here twice if its member differs between versions.
    pub(super) members: Vec<(&'static str, Range<usize>)>,
}

fn bytes_of<S, F>(whole: &S, field: &F) -> Range<usize> {
    let start = core::ptr::from_ref(field).addr() - core::ptr::from_ref(whole).addr();
    start..start + size_of::<F>()
}

/// Members with the same name on both sides, and then `c_name = first_field ..= last_field`.
macro_rules! describe {
    ($name:ident = $type:ty: $($same:ident)*; $($c:ident = $first:ident $([$i:literal])? $(..= $last:ident)?),*) => {{
        let value = <$type>::new_zeroed();
        let members = vec![
            $((stringify!($same), bytes_of(&value, &value.$same)),)*
            $({
                let bytes = bytes_of(&value, &value.$first $([$i])?);
                $(let bytes = bytes.start..bytes_of(&value, &value.$last).end;)?
                (stringify!($c), bytes)
            },)*
        ];
        Struct { name: stringify!($name), size: size_of::<$type>(), members }
    }};
}

pub(super) fn structs() -> Vec<Struct> {
    vec![
        describe! { hsa_kernel_dispatch_packet_t = KernelDispatch:
            header setup reserved0 private_segment_size group_segment_size kernel_object kernarg_address reserved2
            completion_signal;
            full_header = header ..= setup,
            workgroup_size_x = workgroup_size[0], workgroup_size_y = workgroup_size[1],
            workgroup_size_z = workgroup_size[2],
            grid_size_x = grid_size[0], grid_size_y = grid_size[1], grid_size_z = grid_size[2]
        },
        describe! { hsa_agent_dispatch_packet_t = AgentDispatch:
            header reserved0 return_address reserved2 completion_signal; type = function, arg = args
        },
        describe! { hsa_barrier_and_packet_t = BarrierAnd:
            header reserved0 reserved1 reserved2 completion_signal; dep_signal = dependencies
        },
        describe! { hsa_barrier_or_packet_t = BarrierOr:
            header reserved0 reserved1 reserved2 completion_signal; dep_signal = dependencies
        },
        describe! { hsa_amd_barrier_value_packet_t = BarrierValue:
            reserved0 signal value mask reserved1 reserved2 reserved3 completion_signal;
            header = header ..= reserved, cond = condition
        },
        Struct {
            size: 4,
            ..describe! { hsa_amd_vendor_packet_header_t = BarrierValue: header reserved; AmdFormat = format }
        },
        describe! { hsa_ext_amd_aql_pm4_packet_t = Pm4IndirectBuffer:
            header completion_signal; pm4_command = format ..= reserved1
        },
        describe! { hsa_queue_t = HsaQueue:
            features base_address doorbell_signal size reserved1 id; type = queue_type
        },
        describe! { amd_queue_t = AmdQueue:
            hsa_queue caps reserved1 write_dispatch_id group_segment_aperture_base_hi private_segment_aperture_base_hi
            max_cu_id max_wave_id max_legacy_doorbell_dispatch_id_plus_1 legacy_doorbell_lock reserved2
            read_dispatch_id read_dispatch_id_field_base_byte_offset compute_tmpring_size scratch_resource_descriptor
            scratch_backing_memory_location scratch_backing_memory_byte_size scratch_wave64_lane_byte_size
            queue_properties scratch_last_used_index queue_inactive_signal reserved4 alt_scratch_last_used_index
            alt_scratch_backing_memory_location alt_scratch_backing_memory_byte_size
            alt_scratch_wave64_lane_byte_size alt_compute_tmpring_size reserved5;
            alt_scratch_dispatch_limit_x = alt_scratch_dispatch_limit[0],
            alt_scratch_dispatch_limit_y = alt_scratch_dispatch_limit[1],
            alt_scratch_dispatch_limit_z = alt_scratch_dispatch_limit[2],
            // ROCr 5 has these three reserved.
            reserved1 = caps ..= reserved1, reserved3 = scratch_last_used_index, reserved4 = reserved4 ..= reserved5,
            // ROCr 7 has moved the fields of scratch reclaim to `amd_queue_v2_t`.
            reserved3 = scratch_backing_memory_byte_size, reserved4 = scratch_last_used_index, reserved5 = reserved4 ..= reserved5
        },
        describe! { amd_signal_t = AmdSignal:
            kind value event_mailbox_ptr event_id reserved1 start_ts end_ts queue_ptr reserved3;
            legacy_hardware_doorbell_ptr = value, hardware_doorbell_ptr = value, reserved2 = queue_ptr
        },
        describe! { amd_kernel_code_t = AmdKernelCode:
            amd_kernel_code_version_major amd_kernel_code_version_minor amd_machine_kind amd_machine_version_major
            amd_machine_version_minor amd_machine_version_stepping kernel_code_entry_byte_offset
            kernel_code_prefetch_byte_offset kernel_code_prefetch_byte_size max_scratch_backing_memory_byte_size
            compute_pgm_rsrc1 compute_pgm_rsrc2 kernel_code_properties workitem_private_segment_byte_size
            workgroup_group_segment_byte_size gds_segment_byte_size kernarg_segment_byte_size
            workgroup_fbarrier_count wavefront_sgpr_count workitem_vgpr_count reserved_vgpr_first reserved_vgpr_count
            reserved_sgpr_first reserved_sgpr_count debug_wavefront_private_segment_offset_sgpr
            debug_private_segment_buffer_sgpr kernarg_segment_alignment group_segment_alignment
            private_segment_alignment wavefront_size call_convention reserved1 runtime_loader_kernel_symbol
            control_directives;
        },
    ]
}

pub(super) fn constants() -> Vec<(&'static str, i64)> {
    let header = |change: fn(Header) -> Header| change(Header::from_bits(0)).into_bits().into();
    let code = |change: fn(CodeProperties, bool) -> CodeProperties| {
        change(CodeProperties::new(), true).into_bits().into()
    };
    vec![
        ("HSA_PACKET_TYPE_VENDOR_SPECIFIC", PacketType::VendorSpecific.into_bits().into()),
        ("HSA_PACKET_TYPE_INVALID", PacketType::Invalid.into_bits().into()),
        ("HSA_PACKET_TYPE_KERNEL_DISPATCH", PacketType::KernelDispatch.into_bits().into()),
        ("HSA_PACKET_TYPE_BARRIER_AND", PacketType::BarrierAnd.into_bits().into()),
        ("HSA_PACKET_TYPE_AGENT_DISPATCH", PacketType::AgentDispatch.into_bits().into()),
        ("HSA_PACKET_TYPE_BARRIER_OR", PacketType::BarrierOr.into_bits().into()),
        ("1 << HSA_PACKET_HEADER_BARRIER", header(|h| h.with_barrier(true))),
        (
            "HSA_FENCE_SCOPE_AGENT << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE",
            header(|h| h.with_acquire(FenceScope::Agent)),
        ),
        (
            "HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE",
            header(|h| h.with_release(FenceScope::System)),
        ),
        ("HSA_AMD_PACKET_TYPE_BARRIER_VALUE", VendorFormat::BARRIER_VALUE.get().into()),
        ("HSA_SIGNAL_CONDITION_EQ", Condition::Eq.into_bits().into()),
        ("HSA_SIGNAL_CONDITION_NE", Condition::Ne.into_bits().into()),
        ("HSA_SIGNAL_CONDITION_LT", Condition::Lt.into_bits().into()),
        ("HSA_SIGNAL_CONDITION_GTE", Condition::Gte.into_bits().into()),
        ("HSA_QUEUE_TYPE_MULTI", QueueType::MULTI.get().into()),
        ("HSA_QUEUE_TYPE_SINGLE", QueueType::SINGLE.get().into()),
        ("HSA_QUEUE_TYPE_COOPERATIVE", QueueType::COOPERATIVE.get().into()),
        ("HSA_QUEUE_FEATURE_KERNEL_DISPATCH", QueueFeatures::KERNEL_DISPATCH.bits().into()),
        ("HSA_QUEUE_FEATURE_AGENT_DISPATCH", QueueFeatures::AGENT_DISPATCH.bits().into()),
        ("AMD_QUEUE_PROPERTIES_ENABLE_TRAP_HANDLER", QueueProperties::TRAP_HANDLER.bits().into()),
        ("AMD_QUEUE_PROPERTIES_IS_PTR64", QueueProperties::PTR64.bits().into()),
        (
            "AMD_QUEUE_PROPERTIES_ENABLE_TRAP_HANDLER_DEBUG_SGPRS",
            QueueProperties::TRAP_DEBUG_SGPRS.bits().into(),
        ),
        ("AMD_QUEUE_PROPERTIES_ENABLE_PROFILING", QueueProperties::PROFILING.bits().into()),
        ("AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE", QueueProperties::USE_SCRATCH_ONCE.bits().into()),
        ("AMD_SIGNAL_KIND_INVALID", SignalKind::INVALID.get()),
        ("AMD_SIGNAL_KIND_USER", SignalKind::USER.get()),
        ("AMD_SIGNAL_KIND_DOORBELL", SignalKind::DOORBELL.get()),
        ("AMD_SIGNAL_KIND_LEGACY_DOORBELL", SignalKind::LEGACY_DOORBELL.get()),
        (
            "AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_DISPATCH_PTR",
            code(CodeProperties::with_dispatch_ptr),
        ),
        ("AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_QUEUE_PTR", code(CodeProperties::with_queue_ptr)),
        (
            "AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_KERNARG_SEGMENT_PTR",
            code(CodeProperties::with_kernarg_segment_ptr),
        ),
        (
            "AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE",
            code(CodeProperties::with_private_segment_size),
        ),
        ("_Alignof(hsa_kernel_dispatch_packet_t)", align_of::<Packet>() as i64),
        ("_Alignof(hsa_queue_t)", align_of::<HsaQueue>() as i64),
        ("_Alignof(amd_queue_t)", align_of::<AmdQueue>() as i64),
        ("_Alignof(amd_signal_t)", align_of::<AmdSignal>() as i64),
    ]
}
