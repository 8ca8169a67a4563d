use aql_core::pm4::IndirectBuffer;
use aql_core::*;

use crate::{KERNARG, KERNEL, SIGNAL, decode, dispatch, limits_of, messages, patched};

const LIMITS: AgentLimits = AgentLimits::DEFAULT;

fn pm4() -> Pm4IndirectBuffer {
    Pm4IndirectBuffer::new(IndirectBuffer::new(KERNARG, 7).unwrap())
}

fn barrier_value() -> BarrierValue {
    BarrierValue::new(SIGNAL, Condition::Eq, 0x100)
}

#[test]
fn each_error_has_its_message_and_its_fault() {
    let (format, incompatible, argument) = (
        Some(Status::INVALID_PACKET_FORMAT),
        Some(Status::INCOMPATIBLE_ARGUMENTS),
        Some(Status::INVALID_ARGUMENT),
    );
    let shaped = |workgroup| {
        dispatch().with_geometry(Geometry::from_workgroups([1, 1], workgroup).unwrap()).build()
    };
    let cases = [
        (patched(dispatch(), 0, &[9]), format, "packet type is 9"),
        (Packet::from_bytes([0; 64]), format, "all 64 bytes are zero"),
        (UnknownVendor::new(VendorFormat::INTERCEPT_MARKER).build(), format, "vendor format 254"),
        (AgentDispatch::new(0).build(), format, "this agent does not run agent dispatch"),
        (
            dispatch().with_acquire(FenceScope::Undefined).build(),
            format,
            "acquire fence scope is 3",
        ),
        (
            BarrierAnd::new().with_release(FenceScope::Undefined).build(),
            format,
            "release fence scope is 3",
        ),
        (patched(barrier_value(), 32, &[4]), format, "condition is 4"),
        (patched(pm4(), 5, &[0x10]), format, "0xc0021000 is not the header of an INDIRECT_BUFFER"),
        (patched(pm4(), 18, &[0]), format, "the indirect buffer's valid bit"),
        (patched(pm4(), 16, &[0]), format, "the indirect buffer has 0 dwords"),
        (patched(pm4(), 20, &[0]), format, "the count of remaining dwords is 0"),
        (patched(dispatch(), 2, &[0]), incompatible, "setup gives 0 dimensions"),
        (patched(dispatch(), 2, &[1]), incompatible, "axis y is beyond the number of dimensions"),
        (patched(dispatch(), 8, &[0]), argument, "workgroup size z is 0"),
        (
            shaped([64, 17]),
            argument,
            "workgroup size is 1088 work-items in all, above the limit of 1024",
        ),
        (
            dispatch().with_kernel_object(KernelObject::NULL).build(),
            Some(Status::INVALID_CODE_OBJECT),
            "kernel object is null",
        ),
        (
            dispatch().with_private_segment_size(262_129).build(),
            Some(Status::OUT_OF_RESOURCES),
            "private segment size is 262129",
        ),
        (
            patched(dispatch(), 32, &[0x20]),
            None,
            "kernel object is 0x7f1234567820, but must be a multiple of 64",
        ),
        (
            patched(dispatch(), 40, &[0x18]),
            None,
            "kernarg address is 0x7f9abcdef018, but must be a multiple of 16",
        ),
    ];
    for (packet, fault, start) in cases {
        let found = messages(packet, &LIMITS);
        assert!(
            matches!(&found[..], [only] if only.starts_with(&format!("error: {start}"))),
            "{start}: {found:?}"
        );
        assert_eq!(decode(packet).fault(&LIMITS), fault, "{start}");
    }
}

#[test]
fn what_real_producers_send_is_at_most_a_warning() {
    let shaped =
        |grid| dispatch().with_geometry(Geometry::from_work_items(grid, [64, 1]).unwrap()).build();
    let cases = [
        (patched(dispatch(), 49, &[7]), "reserved byte 49 is 0x07"),
        (patched(barrier_value(), 40, &[1]), "reserved byte 40"),
        (patched(dispatch(), 1, &[0x34]), "reserved bits of the header are 0x1"),
        (patched(dispatch(), 2, &[7]), "reserved bits of setup are 0x1"),
        (shaped([5, 1]), "grid size x is 5, less than the workgroup's 64"),
        (shaped([1 << 20, 1 << 12]), "grid size is at least 4294967296 work-items in all"),
        (barrier_value().with_mask(0xff).build(), "no value of the signal meets the condition"),
    ];
    for (packet, start) in cases {
        let found = messages(packet, &LIMITS);
        assert!(
            matches!(&found[..], [only] if only.starts_with(&format!("warning: {start}"))),
            "{start}: {found:?}"
        );
        assert_eq!(decode(packet).fault(&LIMITS), None);
    }
    assert!(
        messages(Packet::from_bytes([0xff; 64]).with_header(Header::from_bits(0xff01)), &LIMITS)
            .is_empty()
    );
}

#[test]
fn limits_apply_to_each_axis() {
    let mut limits = LIMITS;
    (limits.grid_max_dim, limits.workgroup_max_dim) = ([1024, 7, 1], [63, 2, 1]);
    let expected = [
        "error: workgroup size x is 64 work-items, above the limit of 63",
        "error: grid size y is 8 work-items, above the limit of 7",
    ];
    assert_eq!(messages(dispatch(), &limits), expected);
}

#[test]
fn gfx12_takes_at_most_65535_workgroups_along_y_and_z() {
    let found = |grid, target| {
        let geometry = Geometry::from_work_items(grid, [1, 2, 1]).unwrap();
        messages(dispatch().with_geometry(geometry), &limits_of(target))
    };
    assert!(found([1, 131_070, 1], "gfx1201").is_empty());
    assert!(found([1 << 20, 2, 1], "gfx1201").is_empty());
    assert!(found([1, 131_071, 1], "gfx1100").is_empty());
    assert_eq!(
        found([1, 131_071, 1], "gfx1201"),
        ["error: the grid has 65536 workgroups along y, above the limit of 65535"]
    );
    assert_eq!(
        found([1, 2, 70_000], "gfx1250"),
        ["error: the grid has 70000 workgroups along z, above the limit of 65535"]
    );
}

#[test]
fn segment_limits_follow_the_gpu_and_a_new_gpu_is_like_the_one_before() {
    for (target, group_kib, private) in [
        ("amdgpu9.50-amd-amdhsa-unknown-gfx950", 160, 131_056),
        ("gfx1201", 64, 2_097_144),
        ("gfx1310", 192, 2_097_144),
        ("gfx1399", 192, 2_097_144),
    ] {
        let limits = limits_of(target);
        assert_eq!(limits.group_segment_max_size, group_kib * 1024, "{target}");
        assert_eq!(limits.private_segment_max_size, private, "{target}");
    }
}

#[test]
fn each_gpu_runs_its_own_vendor_packets() {
    let extended = ExtendedDispatch::new(KERNEL, Geometry::SINGLE, [1; 3]).unwrap();
    let packets = [pm4().to_gfx8()[1], pm4().build(), barrier_value().build(), extended.build()];
    let runs = |target| {
        packets.map(|packet| {
            packet.decode(limits_of(target).dialect).fault(&limits_of(target)).is_none()
        })
    };
    assert_eq!(runs("gfx803"), [true, false, false, false]);
    assert_eq!(runs("gfx906"), [false, true, false, false]);
    assert_eq!(runs("gfx942"), [false, true, true, false]);
    assert_eq!(runs("gfx1201"), [false, true, false, false]);
    assert_eq!(runs("gfx1250"), [false, true, false, true]);
}

#[test]
fn a_pm4_slot_must_retire_itself() {
    let found = messages(patched(pm4().to_gfx8()[1], 41, &[5]), &limits_of("gfx803"));
    assert_eq!(
        found,
        [
            "error: the slot does not end with a RELEASE_MEM of event index 7, so it is never retired"
        ]
    );
}
