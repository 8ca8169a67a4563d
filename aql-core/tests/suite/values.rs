use aql_core::pm4::{IndirectBuffer, Opcode, Pm4Error, Type3Header};
use aql_core::*;

use crate::{KERNARG, KERNEL};

#[test]
fn ids_wrap_onto_slots() {
    let size = QueueSize::new(64).unwrap();
    assert_eq!([63, 64, (1 << 40) + 5].map(|id| size.slot(PacketId::new(id)).get()), [63, 0, 5]);
    assert_eq!(
        [0, 1, 48, 1 << 31].map(|slots| QueueSize::new(slots).is_ok()),
        [false, true, false, true]
    );
    assert_eq!(QueueSize::new(1 << 31).unwrap().bytes(), 1 << 37);
}

#[test]
fn targets_parse_and_print() {
    for (name, version) in [("gfx803", (8, 0, 3)), ("gfx90c", (9, 0, 12)), ("gfx1151", (11, 5, 1))]
    {
        let target: GfxTarget = name.to_uppercase().parse().unwrap();
        assert_eq!(
            ((target.major(), target.minor(), target.stepping()), &*target.to_string()),
            (version, name)
        );
    }
    for bad in
        ["", "gfx", "gfx90", "gfx0906", "gfx100", "gfx11000", "gfx9-generic", "sm_906", "gfé906"]
    {
        assert!(bad.parse::<GfxTarget>().is_err(), "{bad}");
    }
}

#[test]
fn gfx1250_strict_is_a_processor_of_its_own_with_the_version_of_gfx1250() {
    assert_eq!(GfxProcessor::from_elf_machine(0xeb).unwrap().name(), "gfx1250-strict");
    let isa = "amdgcn-amd-amdhsa--gfx1250-strict:sramecc+";
    assert_eq!(TargetId::new(isa).processor(), "gfx1250-strict");
    assert_eq!(isa.parse().ok(), GfxTarget::new(12, 5, 0));
    assert!("gfx942-strict".parse::<GfxTarget>().is_err());
}

#[test]
fn gfx120x_and_gfx13_cache_fine_grained_memory() {
    let caches = |name: &str| name.parse::<GfxTarget>().unwrap().caches_fine_grained_memory();
    assert_eq!(["gfx1200", "gfx1201", "gfx1310"].map(caches), [true; 3]);
    assert_eq!(["gfx942", "gfx1172", "gfx1250"].map(caches), [false; 3]);
}

#[test]
fn unknown_statuses_are_kept() {
    let status = Status::new(0x7777);
    assert_eq!((status.get(), status.name(), status.is_error()), (0x7777, None, true));
    assert!(status.to_string().starts_with("status (0x7777): "));
    assert!(!Status::CU_MASK_REDUCED.is_error());
}

#[test]
fn conditions_compare_as_signed() {
    let holds = |condition: Condition| [-1, 0, 1].map(|observed| condition.holds(observed, 0));
    assert_eq!(holds(Condition::Eq), [false, true, false]);
    assert_eq!(holds(Condition::Ne), [true, false, true]);
    assert_eq!(holds(Condition::Lt), [true, false, false]);
    assert_eq!(holds(Condition::Gte), [false, true, true]);
}

#[test]
fn the_largest_grid_can_be_walked() {
    let mut workgroups =
        Geometry::from_work_items([u32::MAX.into(); 3], [65535, 1, 1]).unwrap().workgroups();
    assert_eq!(workgroups.size_hint(), (usize::MAX, None));
    let last = workgroups.nth(65536).unwrap();
    assert_eq!(last.work_items().last().unwrap().global_id(), [u32::MAX - 1, 0, 0]);
    assert_eq!(workgroups.next().unwrap().id(), [0, 1, 0]);
}

#[test]
fn clusters_must_tile_the_grid() {
    let extended = |count, cluster| {
        ExtendedDispatch::new(KERNEL, Geometry::from_workgroups(count, [64, 1]).unwrap(), cluster)
    };
    assert_eq!(
        extended([3, 1], [2, 1, 1]),
        Err(GeometryError::PartialCluster { axis: Axis::X, size: 192, cluster: 128 })
    );
    assert_eq!(
        extended([3, 1], [1, 0, 1]),
        Err(GeometryError::PartialCluster { axis: Axis::Y, size: 1, cluster: 0 })
    );
    assert_eq!(
        extended([1, 65536], [1; 3]),
        Err(GeometryError::TooManyClusters { axis: Axis::Y, count: 65536, limit: 65535 })
    );
}

#[test]
fn pm4_refuses_what_its_fields_cannot_hold() {
    for address in [2, 1 << 48].map(DeviceAddress::new) {
        assert_eq!(IndirectBuffer::new(address, 1), Err(Pm4Error::Address { address }));
    }
    for dwords in [0, 1 << 20] {
        assert_eq!(IndirectBuffer::new(KERNARG, dwords), Err(Pm4Error::BufferLength { dwords }));
    }
    let lengths = [1, 2, 0x4000, 0x4001]
        .map(|dwords| Type3Header::new(Opcode::NOP, dwords).ok().and_then(Type3Header::dwords));
    assert_eq!(lengths, [None, Some(2), Some(0x4000), None]);
}
