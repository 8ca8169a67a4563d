//! aql-core's decoders and its validator, on any bytes and any limits.
#![no_main]

use aql_core::pm4::{Command, Commands};
use aql_core::{
    AgentLimits, AmdKernelCode, Decoded, Dialect, Finding, Geometry, GfxTarget, KernelDescriptor,
    KernelObject, Packet, Pm4IndirectBuffer, Severity,
};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((packet, rest)) = bytes.split_first_chunk() {
        let limits = limits(&mut Unstructured::new(rest)).unwrap();
        check_packet(Packet::from_bytes(*packet), &limits);
    }
    check_pm4(bytes);
    check_descriptors(bytes);
    if let Some(target) = str::from_utf8(bytes).ok().and_then(|name| name.parse::<GfxTarget>().ok())
    {
        assert_eq!(target.to_string().parse(), Ok(target));
    }
});

fn limits(input: &mut Unstructured<'_>) -> Result<AgentLimits> {
    let mut limits = AgentLimits::DEFAULT;
    limits.dialect =
        *input.choose(&[Dialect::Gfx9, Dialect::Gfx8, Dialect::Gfx12_5, Dialect::Npu])?;
    if input.arbitrary()? {
        [
            limits.kernel_dispatch,
            limits.agent_dispatch,
            limits.barrier_value,
            limits.pm4,
            limits.extended_dispatch,
        ] = input.arbitrary()?;
    }
    if input.arbitrary()? {
        (
            limits.workgroup_max_dim,
            limits.workgroup_max_size,
            limits.grid_max_dim,
            limits.grid_max_size,
        ) = input.arbitrary()?;
        (limits.group_segment_max_size, limits.private_segment_max_size) = input.arbitrary()?;
    }
    Ok(limits)
}

fn check_packet(packet: Packet, limits: &AgentLimits) {
    let decoded = packet.decode(limits.dialect);
    assert_eq!(decoded.encode(), packet);
    assert!(!decoded.to_string().contains('\n'));

    let findings = decoded.validate(limits);
    assert!(findings.is_sorted_by_key(|finding| finding.severity() == Severity::Warning));
    assert!(findings.iter().all(|finding| !finding.to_string().is_empty()));
    assert_eq!(decoded.fault(limits), findings.errors().find_map(Finding::status));
    if decoded.fault(limits).is_some() {
        return;
    }

    // What a processor relies on in a packet without a fault.
    match decoded {
        Decoded::KernelDispatch(dispatch) => {
            check_geometry(dispatch.geometry().unwrap(), limits);
            assert!(dispatch.group_segment_size() <= limits.group_segment_max_size);
            assert_eq!(dispatch.build_for(limits).is_err(), findings.has_errors());
        }
        Decoded::ExtendedDispatch(dispatch) => check_geometry(dispatch.geometry().unwrap(), limits),
        Decoded::BarrierValue(barrier) => assert!(barrier.condition().is_some()),
        Decoded::Pm4IndirectBuffer(indirect) => {
            let legacy = Pm4IndirectBuffer::from_gfx8(&indirect.to_gfx8()).unwrap();
            assert_eq!(legacy.buffer().unwrap(), indirect.buffer().unwrap());
            assert_eq!(
                Pm4IndirectBuffer::from_aqlprofile(packet).unwrap().build().as_bytes()[2..56],
                packet.as_bytes()[2..56]
            );
        }
        Decoded::Pm4Slot(slot) => assert!(slot.commands().all(|command| command.is_ok())),
        Decoded::Unknown(_) | Decoded::UnknownVendor(_) => panic!("an unknown packet has no fault"),
        _ => {}
    }
}

fn check_geometry(geometry: Geometry, limits: &AgentLimits) {
    let grid = geometry.grid_size();
    for workgroup in geometry.workgroups().take(8) {
        assert!(workgroup.work_items().size_hint().0 <= limits.workgroup_max_size as usize);
        for item in workgroup.work_items().take(8) {
            assert!(
                (0..3).all(|i| item.global_id()[i] < grid[i] && grid[i] <= limits.grid_max_dim[i])
            );
        }
    }
}

fn check_pm4(buffer: &[u8]) {
    let mut commands = Commands::new(buffer);
    let mut left = buffer.len();
    while let Some(command) = commands.next() {
        let used = left - commands.remainder().len();
        left -= used;
        match command {
            Err(_) => assert_eq!(left, 0),
            Ok(Command::WriteData(write)) => assert_eq!(used, 16 + 4 * write.data().len()),
            Ok(Command::Other { header, body }) => {
                assert_eq!((header.dwords(), body.len()), (Some(used as u32 / 4), used - 4))
            }
            Ok(_) => assert!(used > 0 && used.is_multiple_of(4)),
        }
    }
    assert_eq!(left, 0);
}

fn check_descriptors(bytes: &[u8]) {
    let kernel = KernelObject::new(0x1000);
    if let Some(&bytes) = bytes.first_chunk() {
        assert_eq!(KernelDescriptor::from_bytes(bytes).into_bytes(), bytes);
    }
    // The two generations keep these at the same offsets.
    if let (Some(&new), Some(&old)) = (bytes.first_chunk(), bytes.first_chunk()) {
        let (new, old) = (KernelDescriptor::from_bytes(new), AmdKernelCode::from_bytes(old));
        assert_eq!(new.entry(kernel), old.entry(kernel));
        assert_eq!(new.properties().wave32(), old.properties().wave32());
    }
}
