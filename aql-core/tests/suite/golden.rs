//! Bytes in memory order, worked out from AMD's headers and sources.

use aql_core::pm4::{
    Command, Commands, IndirectBuffer, NOP, Opcode, Pm4Error, ReleaseMem, Type3Header, WriteData,
};
use aql_core::*;
use zerocopy::IntoBytes;

use crate::{KERNARG, KERNEL, SIGNAL, decode, patched};

/// Reads hex in which `zN` stands for N zero bytes.
fn bytes(hex: &str) -> Vec<u8> {
    let group = |group: &str| match group.strip_prefix('z') {
        Some(zeros) => vec![0; zeros.parse().unwrap()],
        None => (0..group.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&group[at..at + 2], 16).unwrap())
            .collect(),
    };
    hex.split_whitespace().flat_map(group).collect()
}

fn packet(hex: &str) -> Packet {
    Packet::from_bytes(bytes(hex).try_into().unwrap())
}

fn buffer() -> IndirectBuffer {
    IndirectBuffer::new(DeviceAddress::new(0x7f12_3456_7800), 0x1_0203).unwrap()
}

#[test]
fn headers() {
    let types = [
        (PacketType::VendorSpecific, 0x1500),
        (PacketType::KernelDispatch, 0x1502),
        (PacketType::BarrierAnd, 0x1503),
        (PacketType::AgentDispatch, 0x1504),
        (PacketType::BarrierOr, 0x1505),
    ];
    for (packet_type, bits) in types {
        assert_eq!(Header::new(packet_type).with_barrier(true).into_bits(), bits);
    }
    assert_eq!(Packet::INVALID, packet("01 z63"));
    assert_eq!(Header::from_bits(0x0101).packet_type(), PacketType::Invalid);
}

#[test]
fn kernel_dispatch() {
    const GEOMETRY: Geometry =
        match Geometry::from_work_items([0x0102_0304, 0x0506, 7], [0x0180, 2, 1]) {
            Ok(geometry) => geometry,
            Err(_) => panic!(),
        };
    const BUILT: KernelDispatch = KernelDispatch::new(KERNEL, GEOMETRY)
        .with_barrier(true)
        .with_release(FenceScope::Agent)
        .with_private_segment_size(0x1122)
        .with_group_segment_size(0x3344)
        .with_kernarg_address(KERNARG)
        .with_completion_signal(SIGNAL);
    let golden = packet(
        "020d 0300 8001 0200 0100 z2 04030201 06050000 07000000 22110000 44330000
         c0785634127f0000 10f0debc9a7f0000 z8 40443322117f0000",
    );
    assert_eq!(BUILT.build(), golden);
    assert!(
        matches!(decode(golden), Decoded::KernelDispatch(view) if view.geometry() == Ok(GEOMETRY))
    );
    assert_eq!((golden.dwords()[0], golden.completion_signal()), (0x0003_0d02, SIGNAL));
    assert_eq!(
        golden.to_string(),
        "kernel dispatch: header=0x0d02 (kernel dispatch, barrier, acquire system, release agent), setup=3, \
         grid_size=[16909060, 1286, 7], workgroup_size=[384, 2, 1], private_segment_size=4386, \
         group_segment_size=13124, kernel_object=0x7f12345678c0, kernarg_address=0x7f9abcdef010, \
         completion_signal=0x7f1122334440"
    );
}

#[test]
fn agent_dispatch() {
    let built = AgentDispatch::new(0x8001).with_return_address(KERNARG).with_args([
        1,
        0x0200,
        3 << 32,
        4 << 56,
    ]);
    let golden = packet("0414 0180 z4 10f0debc9a7f0000 01 z7 0002 z6 z4 03 z3 z7 04 z16");
    assert_eq!(built.build(), golden);
    assert_eq!(decode(golden), Decoded::AgentDispatch(built));
}

#[test]
fn gem5_functions() {
    let steal = gem5::Function::StealKernelSignal { kernel_id: 0x0102, destination: KERNARG };
    assert_eq!(
        steal.dispatch(SIGNAL).build(),
        packet("0414 0100 z4 10f0debc9a7f0000 0201 z38 40443322117f0000")
    );
    assert_eq!(gem5::Function::Nop.dispatch(SIGNAL).build(), packet("0414 z54 40443322117f0000"));
    assert_eq!(gem5::Function::recognize(&AgentDispatch::new(0)), Some(gem5::Function::Nop));
    assert_eq!(gem5::Function::recognize(&AgentDispatch::new(2)), None);
}

#[test]
fn barriers() {
    let signals = [1, 2, 3, 4, 0x0506].map(SignalHandle::new);
    let body = "z6 01 z7 02 z7 03 z7 04 z7 0605 z6 z8 40443322117f0000";
    assert_eq!(BarrierAnd::new().build(), packet("0314 z62"));
    let and = BarrierAnd::new().with_dependencies(signals).with_completion_signal(SIGNAL);
    assert_eq!(and.build(), packet(&format!("0314 {body}")));
    assert_eq!(and.with_dependencies([]).dependencies(), [SignalHandle::NULL; 5]);
    let or = BarrierOr::new().with_dependencies(signals).with_completion_signal(SIGNAL);
    assert_eq!(or.build(), packet(&format!("0514 {body}")));
}

#[test]
fn barrier_value() {
    let built = BarrierValue::new(SIGNAL, Condition::Gte, -2).with_mask(0x0f_ff).with_barrier(true);
    assert_eq!(
        built.build(),
        packet("0015 0200 z4 40443322117f0000 feffffffffffffff ff0f z6 03000000 z28")
    );
}

#[test]
fn extended_dispatch() {
    let geometry =
        Geometry::from_workgroups([4 * 0x01_0203, 2 * 0x0405, 6], [0x0100, 2, 1]).unwrap();
    let built = ExtendedDispatch::new(KERNEL, geometry, [4, 2, 1])
        .unwrap()
        .with_hint(0x81)
        .with_private_segment_size(0x1122)
        .with_group_segment_size(0x3344)
        .with_kernarg_address(KERNARG)
        .with_dependency(SIGNAL);
    let golden = packet(
        "0014 03 03 0001 0200 0100 z2 03020100 0504 0600 040201 81 22110000 44330000
         c0785634127f0000 10f0debc9a7f0000 40443322117f0000 z8",
    );
    assert_eq!((built.build(), built.geometry()), (golden, Ok(geometry)));
}

#[test]
fn pm4_indirect_buffer() {
    let built = Pm4IndirectBuffer::new(buffer()).with_completion_signal(SIGNAL);
    assert_eq!(
        built.build(),
        packet("0014 0100 003f02c0 00785634 127f0000 03028100 0a000000 z32 40443322117f0000")
    );
    assert_eq!((buffer().address().get(), buffer().dwords()), (0x7f12_3456_7800, 0x1_0203));
}

#[test]
fn aqlprofile_packets_keep_their_body() {
    let filled =
        packet("aaaa 0100 003f02c0 00785634 127f0000 03028110 0a000000 z32 aaaaaaaaaaaaaaaa");
    let adopted = Pm4IndirectBuffer::from_aqlprofile(filled).unwrap();
    assert_eq!(adopted.build(), patched(patched(filled, 0, &[0, 0x14]), 56, &[0; 8]));
    assert_eq!(adopted.buffer().unwrap().cache_policy(), 1);
    assert_eq!(
        Pm4IndirectBuffer::from_aqlprofile(Packet::INVALID),
        Err(Pm4Error::WrongFormat { format: 0 })
    );
}

#[test]
fn the_three_slots_of_gfx8() {
    let built = Pm4IndirectBuffer::new(buffer()).with_barrier(true).with_completion_signal(SIGNAL);
    let mut slots = [
        packet("0305 z62"),
        packet("001003c0 z16 003f02c0 00785634 127f0000 03028100 004905c0 00070000 z20"),
        packet("0311 z54 40443322117f0000"),
    ];
    assert_eq!(built.to_gfx8(), slots);
    assert_eq!(Pm4IndirectBuffer::from_gfx8(&slots), Some(built));

    let Decoded::Pm4Slot(slot) = slots[1].decode(Dialect::Gfx8) else { panic!() };
    let commands = [
        Command::Nop,
        Command::IndirectBuffer(buffer()),
        Command::ReleaseMem(ReleaseMem::RETIRE_SLOT),
    ];
    assert!(slot.commands().eq(commands.map(Ok)));
    // On gfx7 the shader bit makes the slot look like a kernel dispatch.
    assert!(matches!(patched(slots[1], 0, &[2]).decode(Dialect::Gfx8), Decoded::Pm4Slot(_)));

    slots[0] = BarrierAnd::new().with_dependencies([SIGNAL]).build();
    assert_eq!(Pm4IndirectBuffer::from_gfx8(&slots), None);
}

#[test]
fn pm4_commands() {
    assert_eq!(
        WriteData::encode(KERNARG, 7),
        Ok([0xc003_3700, 0x0010_0500, 0xbcde_f010, 0x7f9a, 7])
    );
    assert_eq!(ReleaseMem::RETIRE_SLOT.encode(), [0xc006_4900, 0x700, 0, 0, 0, 0, 0, 0]);
    assert_eq!(
        Type3Header::new(Opcode::ACQUIRE_MEM, 7).map(Type3Header::into_bits),
        Ok(0xc005_5800)
    );

    let stream = [
        &NOP.to_le_bytes()[..],
        &bytes("00000080  003704c0 00051000 00100000 01000000 01020304 05060708  005800c0 aabbccdd  003703c0 z4"),
    ]
    .concat();
    let commands: Vec<_> = Commands::new(&stream).collect();
    let [
        Ok(Command::Nop),
        Ok(Command::Nop),
        Ok(Command::WriteData(write)),
        Ok(Command::Other { header, body }),
        Err(error),
    ] = commands[..]
    else {
        panic!("{commands:?}")
    };
    assert!(
        write
            .stores()
            .map(|(to, value)| (to.get(), value))
            .eq([(0x1_0000_1000, 0x0403_0201), (0x1_0000_1004, 0x0807_0605)])
    );
    assert_eq!((header.opcode(), body), (Opcode::ACQUIRE_MEM, &[0xaa, 0xbb, 0xcc, 0xdd][..]));
    assert_eq!(error, Pm4Error::Truncated { needed: 20, left: 8 });
}

#[test]
fn write_data_heeds_its_destination_and_stride() {
    let stores = |control| {
        let stream = bytes(&format!("003704c0 {control} 10000000 z4 01000000 02000000"));
        let Some(Ok(Command::WriteData(write))) = Commands::new(&stream).next() else { panic!() };
        write.stores().map(|(to, value)| (to.get(), value)).collect::<Vec<_>>()
    };
    assert_eq!(stores("00050100"), [(16, 1), (16, 2)]);
    assert_eq!(stores("00000000"), []);
}

#[test]
fn queues_and_signals() {
    let size = QueueSize::new(0x200).unwrap();
    let queue = AmdQueue::new(HsaQueue::new(
        QueueType::SINGLE,
        QueueFeatures::AGENT_DISPATCH,
        KERNARG,
        size,
        SIGNAL,
        0x0102,
    ));
    let golden = "01000000 02000000 10f0debc9a7f0000 40443322117f0000 00020000 z4 0201 z6 z96 80000000 z40 02000000 z72";
    assert_eq!(queue.as_bytes(), bytes(golden));
    assert_eq!(AmdSignal::new(-2).as_bytes(), bytes("01 z7 feffffffffffffff z48"));
    let doorbell = AmdSignal::doorbell(KERNARG, DeviceAddress::new(0x0140));
    assert_eq!(doorbell.as_bytes(), bytes("ffffffffffffffff 10f0debc9a7f0000 z32 4001 z14"));
}

#[test]
fn kernel_descriptors() {
    let golden = bytes("00010000 10000000 18010000 z4 40ffffffffffffff z20 z12 0a0c 8301 z4");
    let descriptor = KernelDescriptor::from_bytes(golden.try_into().unwrap());
    let sizes = [
        descriptor.group_segment_fixed_size,
        descriptor.private_segment_fixed_size,
        descriptor.kernarg_size,
    ];
    assert_eq!(sizes.map(u32::from), [256, 16, 280]);
    assert_eq!(descriptor.entry(KERNEL).get(), 0x7f12_3456_7800);
    assert_eq!((descriptor.preload().length(), descriptor.preload().offset()), (3, 3));
    let properties = CodeProperties::new()
        .with_dispatch_ptr(true)
        .with_kernarg_segment_ptr(true)
        .with_wave32(true)
        .with_dynamic_stack(true);
    assert_eq!(descriptor.properties(), properties);

    let old = AmdKernelCode::from_bytes(bytes("z16 0001 z38 0a041a00 z196").try_into().unwrap());
    assert_eq!((old.properties(), old.entry(KERNEL).get()), (properties, KERNEL.get() + 256));
}
