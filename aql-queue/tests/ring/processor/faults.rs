//! What stops a queue.

use std::task::Poll;

use aql_core::{
    AgentDispatch, AgentLimits, BarrierAnd, FenceScope, Geometry, Header, KernelDispatch,
    KernelObject, Packet, PacketId, PacketType, SignalHandle, Status, UnknownVendor, VendorFormat,
};
use aql_queue::{Activity, PacketSource, Processor, Retirement};

use super::rig::Event::{Completed, Launched, Released};
use super::rig::{OWN_FORMAT, Puppet, Rig};
use super::{KERNEL, fenced, gates, kernel, plain};

const UNMAPPED: SignalHandle = SignalHandle::new(0xBAD0);

fn bad_packets() -> [(Packet, Status); 10] {
    let format = Status::INVALID_PACKET_FORMAT;
    let undefined_scope =
        |packet: Packet| packet.with_header(packet.header().with_release(FenceScope::Undefined));
    let dispatch = |kernel| KernelDispatch::new(kernel, Geometry::SINGLE);
    [
        (kernel().with_header(Header::new(PacketType::from_bits(0xFF))), format),
        (Packet::from_bytes([0; 64]), format),
        (plain(UnknownVendor::new(VendorFormat::new(0x7F))), format),
        (plain(AgentDispatch::new(1)), format),
        (undefined_scope(kernel()), format),
        (undefined_scope(plain(UnknownVendor::new(OWN_FORMAT))), format),
        (plain(dispatch(KernelObject::NULL)), Status::INVALID_CODE_OBJECT),
        (plain(dispatch(KERNEL).with_group_segment_size(!0)), Status::INVALID_ALLOCATION),
        (plain(BarrierAnd::new().with_dependencies([UNMAPPED])), Status::MEMORY_FAULT),
        (plain(BarrierAnd::new()).with_completion_signal(UNMAPPED), Status::MEMORY_FAULT),
    ]
}

#[test]
fn a_bad_packet_stops_the_queue_for_good_and_stays_at_the_read_index() {
    let marker = plain(BarrierAnd::new());
    for retirement in [Retirement::AtLaunch, Retirement::AtCompletion] {
        for (packet, status) in bad_packets() {
            let mut rig = Rig::with(AgentLimits::DEFAULT, retirement, &[marker, packet, marker]);
            for _ in 0..3 {
                let fault = rig.poll().unwrap_err();
                assert_eq!((fault.id.get(), fault.packet, fault.status), (1, packet, status));
            }
            assert_eq!((rig.read_index(), rig.device.events), (1, vec![Completed(0)]));
        }
    }
}

#[test]
fn a_refused_launch_stops_the_queue() {
    let mut rig = Rig::new(&[kernel(), kernel()]);
    rig.device.answers.insert(0, Err(Status::OUT_OF_RESOURCES));
    let fault = rig.poll().unwrap_err();
    assert_eq!((fault.id.get(), fault.status), (0, Status::OUT_OF_RESOURCES));
    assert_eq!((rig.poll(), rig.device.events), (Err(fault), vec![]));
}

#[test]
fn a_failed_job_is_never_reported_as_complete() {
    let mut rig = Rig::new(&[kernel(), kernel(), kernel(), gates()[0]]);
    assert_eq!(rig.settle().1, [Launched(0), Launched(1), Launched(2)]);
    rig.finish(0);
    rig.device.ended.insert(1, Err(Status::EXCEPTION));
    rig.finish(2);
    rig.set(1, 0);
    let fault = rig.poll().unwrap_err();
    assert_eq!((fault.id.get(), fault.status), (1, Status::EXCEPTION));
    assert_eq!(rig.poll(), Err(fault));
    assert_eq!((rig.read_index(), rig.device.events), (1, vec![Completed(0)]));
}

#[test]
fn failed_work_gets_one_release_fence_and_no_signal() {
    for in_launch in [false, true] {
        let mut rig = Rig::new(&[fenced(kernel(), FenceScope::None, FenceScope::System)]);
        if in_launch {
            rig.device.answers.insert(0, Err(Status::EXCEPTION));
        } else {
            rig.settle();
            rig.device.ended.insert(0, Err(Status::EXCEPTION));
        }
        for _ in 0..2 {
            assert_eq!(rig.poll().unwrap_err().status, Status::EXCEPTION);
        }
        assert_eq!(rig.device.events, [Released(FenceScope::System)]);
    }
}

#[test]
fn a_fault_is_reported_only_after_its_release_fence_and_outranks_that_of_the_fence() {
    let mut rig = Rig::new(&[fenced(kernel(), FenceScope::None, FenceScope::Agent), kernel()]);
    rig.settle();
    rig.device.ended.insert(0, Err(Status::EXCEPTION));
    rig.finish(1);
    rig.device.releases = vec![Err(Status::MEMORY_FAULT), Ok(Poll::Pending), Ok(Poll::Pending)];
    assert_eq!([rig.poll(), rig.poll()], [Ok(Activity::Running); 2]);
    assert_eq!(rig.poll().unwrap_err().status, Status::EXCEPTION);
    assert_eq!(rig.device.events, []);
}

#[test]
fn a_fence_that_fails_stops_the_queue_before_the_signal() {
    let mut rig =
        Rig::new(&[fenced(plain(BarrierAnd::new()), FenceScope::None, FenceScope::Agent)]);
    rig.device.releases = vec![Err(Status::MEMORY_FAULT)];
    assert_eq!(rig.poll().unwrap_err().status, Status::MEMORY_FAULT);
    assert_eq!((rig.read_index(), rig.device.events), (0, vec![]));
}

#[test]
fn a_source_that_hands_over_a_free_slot_stops_the_queue() {
    struct Careless;

    impl PacketSource for Careless {
        fn fetch(&mut self) -> Option<(PacketId, Packet)> {
            Some((PacketId::new(0), Packet::INVALID))
        }

        fn retire(&mut self, _: PacketId) {}
    }

    let mut processor = Processor::<_, _, 1>::new(Careless, AgentLimits::DEFAULT);
    let fault = processor.poll(&mut Puppet::default()).unwrap_err();
    assert_eq!(fault.status, Status::INVALID_PACKET_FORMAT);
}
