//! Mistakes that other runtimes and simulators have made. Each test names where.

use aql_core::kernarg::{Arg, ArgKind, ArgSpec, LaunchArgs, Layout};
use aql_core::*;

use crate::{KERNARG, KERNEL, SIGNAL, decode, dispatch, limits_of, messages, patched};

const LIMITS: AgentLimits = AgentLimits::DEFAULT;

/// ROCm/rocm-systems#8691
#[test]
fn a_barrier_value_is_decoded_and_waits() {
    let packet = BarrierValue::new(SIGNAL, Condition::Lt, 1).with_barrier(true).build();
    let Decoded::BarrierValue(barrier) = decode(packet) else { panic!() };
    assert!(barrier.header().barrier());
    assert_eq!([1, 0, -1].map(|value| barrier.is_met_by(value)), [false, true, true]);
    assert_eq!([0x100, 0x101].map(|value| barrier.with_mask(0xff).is_met_by(value)), [true, false]);
}

/// ROCm/rocm-systems#8769
#[test]
fn an_unknown_packet_is_a_fault_not_a_success() {
    for packet in [patched(dispatch(), 0, &[6]), UnknownVendor::new(VendorFormat::new(200)).build()]
    {
        let decoded = decode(packet.with_completion_signal(SIGNAL));
        assert_eq!(decoded.fault(&LIMITS), Some(Status::INVALID_PACKET_FORMAT));
        assert!(decoded.completion_signal().is_null());
    }
}

/// ROCm/rocm-systems#8032 and #8131
#[test]
fn an_extended_dispatch_is_seen_on_gfx1250_and_kept_elsewhere() {
    let geometry = Geometry::from_workgroups([8], [64]).unwrap();
    let packet = ExtendedDispatch::new(KERNEL, geometry, [2, 1, 1])
        .unwrap()
        .build_for(&limits_of("gfx1250"))
        .unwrap();
    let Decoded::ExtendedDispatch(seen) = packet.decode(Dialect::Gfx12_5) else { panic!() };
    assert_eq!(
        (seen.kernel_object(), seen.cluster_count(), seen.geometry()),
        (KERNEL, [4, 1, 1], Ok(geometry))
    );
    for dialect in [Dialect::Gfx8, Dialect::Gfx9, Dialect::Npu] {
        assert!(
            matches!(packet.decode(dialect), Decoded::UnknownVendor(kept) if kept.build() == packet)
        );
    }
}

/// Xilinx/mlir-air#34, ROCm/ROCR-Runtime#252
#[test]
fn null_dependencies_suit_an_and_but_starve_an_or() {
    assert!(messages(BarrierAnd::new(), &LIMITS).is_empty());
    assert!(
        messages(BarrierOr::new().with_dependencies([SignalHandle::NULL, SIGNAL]), &LIMITS)
            .is_empty()
    );
    assert_eq!(
        messages(BarrierOr::new(), &LIMITS),
        ["warning: every dependency of this barrier-OR is null, so it never completes"]
    );
}

/// gem5 change 30354
#[test]
fn every_type_carries_the_barrier_bit() {
    let buffer = pm4::IndirectBuffer::new(KERNARG, 4).unwrap();
    for barrier in [false, true] {
        let packets = [
            dispatch().with_barrier(barrier).build(),
            AgentDispatch::new(0).with_barrier(barrier).build(),
            BarrierAnd::new().with_barrier(barrier).build(),
            BarrierOr::new().with_barrier(barrier).build(),
            BarrierValue::new(SIGNAL, Condition::Eq, 0).with_barrier(barrier).build(),
            Pm4IndirectBuffer::new(buffer).with_barrier(barrier).build(),
            ExtendedDispatch::new(KERNEL, Geometry::SINGLE, [1; 3])
                .unwrap()
                .with_barrier(barrier)
                .build(),
        ];
        assert_eq!(
            packets.map(|packet| packet.decode(Dialect::Gfx12_5).header().barrier()),
            [barrier; 7]
        );
    }
}

/// ROCm/legacy-rocm-build#5681
#[test]
fn acquire_and_release_of_a_barrier_are_not_mixed_up() {
    let header =
        BarrierAnd::new().with_acquire(FenceScope::Agent).with_release(FenceScope::None).header();
    assert_eq!(header.to_string(), "0x0203 (barrier-AND, no barrier, acquire agent, release none)");
}

/// ROCm/rocm-systems#2372, cupy/cupy#4461
#[test]
fn blocks_times_threads_does_not_wrap() {
    assert_eq!(
        Geometry::from_workgroups([1, 5_000_000], [1, 1024]),
        Err(GeometryError::GridTooLarge { axis: Axis::Y, size: 5_120_000_000, limit: u32::MAX })
    );
    assert!(Geometry::from_workgroups([u32::MAX], [u32::MAX]).is_err());
}

/// ROCm/rocm-libraries#9441, cupy/cupy#9751
#[test]
fn a_grid_of_exactly_2_to_the_32_names_its_axis_value_and_limit() {
    let message = "grid size z is 4294967296 work-items, above the limit of 4294967295";
    assert_eq!(
        Geometry::from_work_items([1, 1, 1 << 32], [1, 1, 64]).unwrap_err().to_string(),
        message
    );
    assert_eq!(
        Geometry::from_workgroups([1, 1, 1 << 26], [1, 1, 64]).unwrap_err().to_string(),
        message
    );

    let largest = Geometry::from_work_items([(1 << 32) - 1], [1024]).unwrap();
    assert!(messages(dispatch().with_geometry(largest), &LIMITS).is_empty());
    assert_eq!(
        messages(patched(dispatch(), 12, &[0; 4]), &LIMITS),
        ["error: grid size x is 0, but must be at least 1"]
    );
}

/// ROCm/ROCR-Runtime#114
#[test]
fn the_group_segment_size_starts_at_zero_and_is_checked() {
    assert_eq!(dispatch().group_segment_size(), 0);
    assert!(dispatch().with_group_segment_size(65536).build_for(&LIMITS).is_ok());
    let finding = dispatch().with_group_segment_size(65537).build_for(&LIMITS).unwrap_err();
    assert_eq!(finding.to_string(), "group segment size is 65537 bytes, above the limit of 65536");
    assert_eq!(finding.status(), Some(Status::INVALID_ALLOCATION));
}

/// ROCm/hip#1185, uxlfoundation/oneMath#486
#[test]
fn a_status_says_what_a_queue_means_by_it() {
    assert!(Status::INVALID_ISA.to_string().contains("too many registers"));
    assert!(
        Status::new(0x1009)
            .to_string()
            .starts_with("INVALID_PACKET_FORMAT (0x1009): a packet is malformed")
    );
    let malformed = patched(dispatch(), 0, &[0x42]);
    assert!(malformed.to_string().ends_with(&format!("bytes={malformed:x}")));
}

fn with_hidden_block(offset: u32) -> Vec<ArgSpec> {
    [ArgSpec::new(0, 8, ArgKind::GlobalBuffer)]
        .into_iter()
        .chain(ArgSpec::hidden_block_v5(offset))
        .collect()
}

fn write(specs: &[ArgSpec], segment_size: u32) -> [u8; 300] {
    let launch = LaunchArgs::new(Geometry::from_work_items([1000, 6], [256, 3]).unwrap());
    let mut buffer = [0xee; 300];
    Layout::new(specs, segment_size, 0)
        .unwrap()
        .write(&mut buffer, &[Arg::Address(KERNARG)], &launch)
        .unwrap();
    buffer
}

/// ROCm/llvm-project#119, Zaneham/Booth#166
#[test]
fn hidden_arguments_follow_from_the_geometry() {
    let block = &write(&with_hidden_block(8), 264)[8..];
    assert_eq!(block[..12], [3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0], "whole workgroups");
    assert_eq!(block[12..18], [0, 1, 3, 0, 1, 0], "their size");
    assert_eq!(block[18..24], [232, 0, 0, 0, 0, 0], "the remainder");
    assert_eq!(block[64..66], [2, 0], "dimensions");
}

/// ROCm/rocm-systems#10133
#[test]
fn the_segment_is_sized_by_the_metadata_and_zeroed() {
    let buffer = write(&[ArgSpec::new(0, 8, ArgKind::GlobalBuffer)], 80);
    assert_eq!((&buffer[8..80], &buffer[80..]), (&[0; 72][..], &[0xee; 220][..]));
}

/// llvm/llvm-project#142199, ROCm/hrx-system#201
#[test]
fn a_hidden_block_may_be_unaligned_and_cut_short() {
    let buffer = write(&with_hidden_block(9), 24);
    assert_eq!(buffer[8..26], [0, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0xee, 0xee]);
}
