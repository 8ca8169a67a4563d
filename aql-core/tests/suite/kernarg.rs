use aql_core::kernarg::{
    Arg, ArgKind, ArgSpec, LaunchArgs, Layout, LayoutError, QueueArgs, WriteError,
};
use aql_core::{Axis, DeviceAddress, Geometry};

const SPECS: [ArgSpec; 11] = [
    ArgSpec::new(0, 8, ArgKind::GlobalBuffer),
    ArgSpec::new(8, 3, ArgKind::ByValue),
    ArgSpec::new(12, 4, ArgKind::DynamicSharedPointer).with_pointee_align(4),
    ArgSpec::new(16, 4, ArgKind::DynamicSharedPointer).with_pointee_align(64),
    ArgSpec::new(20, 4, ArgKind::HiddenDynamicLdsSize),
    ArgSpec::new(24, 8, ArgKind::HiddenGlobalOffset(Axis::Y)),
    ArgSpec::new(32, 8, ArgKind::HiddenNone),
    ArgSpec::new(40, 8, ArgKind::HiddenHostcallBuffer),
    ArgSpec::new(48, 4, ArgKind::HiddenPrivateBase),
    ArgSpec::new(52, 4, ArgKind::HiddenSharedBase),
    ArgSpec::new(56, 8, ArgKind::HiddenQueuePtr),
];
const ARGS: [Arg<'_>; 4] = [
    Arg::Address(DeviceAddress::new(0x7f00_0102_0304)),
    Arg::Bytes(&[7, 8, 9]),
    Arg::GroupMemory(10),
    Arg::GroupMemory(100),
];
const LAUNCH: LaunchArgs = LaunchArgs::new(Geometry::SINGLE)
    .with_global_offset([1, 0x0203, 4])
    .with_dynamic_group_size(0x100);
const WRITTEN: [u32; 16] =
    [0x0102_0304, 0x7f00, 0x09_0807, 0x108, 0x140, 0x100, 0x0203, 0, 0, 0, 0, 0, 0, 0, 0, 0];

fn layout() -> Layout<'static> {
    Layout::new(&SPECS, 64, 5).unwrap()
}

fn dwords(buffer: [u8; 64]) -> [u32; 16] {
    aql_core::Packet::from_bytes(buffer).dwords()
}

#[test]
fn group_memory_follows_the_fixed_and_dynamic_parts() {
    let mut buffer = [0xee; 64];
    assert_eq!(layout().write(&mut buffer, &ARGS, &LAUNCH), Ok(0x140 + 100));
    assert_eq!(dwords(buffer), WRITTEN);
}

#[test]
fn later_steps_change_only_their_own_arguments() {
    let (layout, mut buffer, mut expected) = (layout(), [0; 64], WRITTEN);
    layout.write(&mut buffer, &ARGS, &LAUNCH).unwrap();

    layout.patch(&mut buffer, 1, Arg::of(&[1u8, 2, 3])).unwrap();
    expected[2] = 0x03_0201;
    layout
        .write_service(&mut buffer, ArgKind::HiddenHostcallBuffer, DeviceAddress::new(0x5000))
        .unwrap();
    layout.write_service(&mut buffer, ArgKind::HiddenHeapV1, DeviceAddress::new(0x6000)).unwrap();
    expected[10] = 0x5000;
    let queue =
        QueueArgs { address: DeviceAddress::new(0x1_0000_2000), private_base: 3, shared_base: 4 };
    layout.write_queue(&mut buffer, &queue).unwrap();
    expected[12..].copy_from_slice(&[3, 4, 0x2000, 1]);

    assert_eq!(dwords(buffer), expected);
    assert!(layout.needs_queue() && !Layout::new(&SPECS, 48, 0).unwrap().needs_queue());
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let (layout, mut buffer) = (layout(), [0xee; 64]);
    let with = |index: usize, arg| {
        let mut args = ARGS;
        args[index] = arg;
        args
    };
    let cases: [(&[Arg<'_>], _); _] = [
        (&ARGS[..3], "the kernel takes 4 arguments, but was given 3"),
        (&with(1, Arg::of(&1u32)), "argument 1 has 3 bytes, but was given 4"),
        (&with(0, Arg::of(&1u64)), "argument 0 is a global_buffer, but was given a value"),
        (&with(3, ARGS[0]), "argument 3 is a dynamic_shared_pointer, but was given an address"),
        (
            &with(3, Arg::GroupMemory(u32::MAX)),
            "the group segment would need 4294967615 bytes, above the limit of 4294967295",
        ),
    ];
    for (args, message) in cases {
        assert_eq!(layout.write(&mut buffer, args, &LAUNCH).unwrap_err().to_string(), message);
    }
    assert_eq!(
        layout.write(&mut buffer[1..], &ARGS, &LAUNCH),
        Err(WriteError::BufferTooSmall { needed: 64, given: 63 })
    );
    assert_eq!(
        layout.patch(&mut buffer, 4, ARGS[0]),
        Err(WriteError::NoSuchArgument { index: 4, count: 4 })
    );
    assert_eq!(layout.patch(&mut buffer, 2, ARGS[2]), Err(WriteError::NotPatchable { index: 2 }));
    let kind = ArgKind::GlobalBuffer;
    assert_eq!(
        layout.write_service(&mut buffer, kind, DeviceAddress::NULL),
        Err(WriteError::NotAService { kind })
    );
    assert_eq!(buffer, [0xee; 64]);
}

#[test]
fn impossible_metadata_is_refused() {
    let error = |second| Layout::new(&[SPECS[0], second], 64, 0).unwrap_err();
    let kind = ArgKind::HiddenGridDims;
    assert_eq!(
        error(ArgSpec::new(4, 4, ArgKind::ByValue)),
        LayoutError::Overlap { index: 1, offset: 4, previous_end: 8 }
    );
    assert_eq!(
        error(ArgSpec::new(8, 4, kind)),
        LayoutError::Size { index: 1, kind, size: 4, expected: 2 }
    );
    assert_eq!(
        error(SPECS[2].with_pointee_align(0)),
        LayoutError::Alignment { index: 1, alignment: 0 }
    );
    assert_eq!(
        error(ArgSpec::new(u32::MAX, 2, ArgKind::ByValue)),
        LayoutError::OutOfBounds { index: 1, end: (1 << 32) + 1, segment_size: 64 }
    );
}

#[test]
fn kinds_go_by_their_names_in_metadata() {
    for &kind in ArgKind::ALL {
        assert_eq!(kind.name().parse(), Ok(kind));
        assert_eq!(kind.is_hidden(), kind.name().starts_with("hidden_"));
    }
    assert_eq!("hidden_remainder_z".parse(), Ok(ArgKind::HiddenRemainder(Axis::Z)));
    assert!("hidden_remainder_w".parse::<ArgKind>().is_err());
}
