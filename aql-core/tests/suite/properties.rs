use std::collections::BTreeSet;

use aql_core::pm4::IndirectBuffer;
use aql_core::*;
use proptest::array::uniform3;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{DIALECTS, KERNARG, KERNEL, limits_of};

/// Any bytes, with known types, known formats and small fields made likely.
fn packets() -> impl Strategy<Value = Packet> {
    let byte = prop_oneof![3 => Just(0), 2 => 0..6u8, 1 => any::<u8>()];
    prop_oneof![vec(byte, 64), vec(any::<u8>(), 64)]
        .prop_map(|bytes| Packet::from_bytes(bytes.try_into().unwrap()))
}

/// Sizes on both sides of every limit.
fn sizes(bits: u32) -> impl Strategy<Value = u64> {
    prop_oneof![4 => 1..20u64, 1 => (0..=bits, 0..3u64).prop_map(|(shift, step)| (1 << shift) + step - 1)]
}

fn geometries() -> impl Strategy<Value = Geometry> {
    (1..=3u16, uniform3(sizes(33)), uniform3(sizes(17))).prop_filter_map(
        "refused",
        |(count, mut grid, mut workgroup)| {
            grid[count.into()..].fill(1);
            workgroup[count.into()..].fill(1);
            Geometry::with_dimensions(
                Dimensions::new(count).unwrap(),
                grid,
                workgroup.map(|size| size as u32),
            )
            .ok()
        },
    )
}

/// An agent that is limited only by the sizes of the packets' fields.
fn widest_limits() -> AgentLimits {
    let mut limits = limits_of("gfx1250");
    (limits.workgroup_max_dim, limits.workgroup_max_size) = ([u16::MAX; 3], u32::MAX);
    limits.workgroup_max_count = [u32::MAX; 3];
    (limits.agent_dispatch, limits.barrier_value) = (true, true);
    limits
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1024, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_decode_and_encode_unchanged(packet in packets()) {
        for dialect in DIALECTS {
            prop_assert_eq!(packet.decode(dialect).encode(), packet);
        }
        prop_assert_eq!(Packet::from_dwords(packet.dwords()), packet);
    }

    #[test]
    fn the_fault_is_that_of_the_first_finding(packet in packets(), target in select(&["gfx803", "gfx90a", "gfx1250"][..])) {
        let limits = limits_of(target);
        let decoded = packet.decode(limits.dialect);
        prop_assert_eq!(decoded.fault(&limits), decoded.validate(&limits).iter().find_map(Finding::status));
    }

    #[test]
    fn what_a_checked_constructor_accepts_validates(
        geometry in geometries().prop_filter("beyond any agent", |g| g.workgroup_size().map(u64::from).iter().product::<u64>() >> 32 == 0),
        cluster in uniform3(0..3u8),
        (address, dwords) in (sizes(49), sizes(21)),
        (signal, value, condition) in (any::<u64>().prop_map(SignalHandle::new), any::<i64>(), 0..4u32),
    ) {
        let dispatch = KernelDispatch::new(KERNEL, geometry).with_kernarg_address(KERNARG);
        prop_assert_eq!(dispatch.geometry(), Ok(geometry));
        let mut built = vec![
            dispatch.build(),
            AgentDispatch::new(value as u16).build(),
            BarrierAnd::new().with_dependencies([signal]).build(),
            BarrierOr::new().with_dependencies([signal]).build(),
            BarrierValue::new(signal, Condition::from_bits(condition).unwrap(), value).build(),
        ];
        if let Ok(extended) = ExtendedDispatch::new(KERNEL, geometry, cluster) {
            prop_assert_eq!(extended.geometry(), Ok(geometry));
            built.push(extended.build());
        }
        if let Ok(buffer) = IndirectBuffer::new(DeviceAddress::new(address), dwords as u32) {
            let packet = Pm4IndirectBuffer::new(buffer).with_barrier(true).with_completion_signal(signal);
            prop_assert_eq!((buffer.address().get(), u64::from(buffer.dwords())), (address, dwords));
            prop_assert_eq!(Pm4IndirectBuffer::from_gfx8(&packet.to_gfx8()), Some(packet));
            for slot in packet.to_gfx8() {
                prop_assert!(slot.decode(Dialect::Gfx8).validate(&limits_of("gfx803")).is_empty());
            }
            built.push(packet.build());
        }
        for packet in built {
            let findings = packet.decode(Dialect::Gfx12_5).validate(&widest_limits());
            prop_assert!(!findings.has_errors(), "{}: {:?}", packet, findings);
        }
    }

    #[test]
    fn building_for_an_agent_accepts_exactly_what_validates(geometry in geometries(), kernel in sizes(8), group in sizes(17)) {
        let dispatch = KernelDispatch::new(KernelObject::new(kernel * 32), geometry).with_group_segment_size(group as u32);
        let findings = dispatch.build().decode(Dialect::Gfx9).validate(&AgentLimits::DEFAULT);
        prop_assert_eq!(dispatch.build_for(&AgentLimits::DEFAULT).err(), findings.errors().next().copied());
    }

    #[test]
    fn a_walk_visits_each_work_item_once(grid in uniform3(1..7u64), workgroup in uniform3(1..5u32)) {
        let geometry = Geometry::from_work_items(grid, workgroup).unwrap();
        let mut seen = BTreeSet::new();
        prop_assert_eq!(geometry.workgroups().size_hint().1, Some(geometry.workgroups().count()));
        for group in geometry.workgroups() {
            for item in group.work_items() {
                for i in 0..3 {
                    prop_assert_eq!(item.global_id()[i], group.id()[i] * workgroup[i] + item.local_id()[i]);
                    prop_assert!(u64::from(item.global_id()[i]) < grid[i] && item.local_id()[i] < workgroup[i]);
                }
                prop_assert!(seen.insert(item.global_id()));
            }
        }
        prop_assert_eq!(seen.len() as u64, geometry.total_work_items());
    }
}
