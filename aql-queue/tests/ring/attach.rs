//! Viewing foreign memory as a ring.

use std::cell::UnsafeCell;
use std::ptr;

use aql_core::{
    AmdQueue, AmdSignal, DeviceAddress, HsaQueue, Packet, PacketId, QueueFeatures, QueueSize,
    QueueType, SignalHandle, SignalKind,
};
use aql_queue::{
    AttachError, Consumer, HardwareDoorbell, NoDoorbell, Producer, Ring, RingPart, RingPointers,
    SharedIndex, SharedRing, Slot,
};

use crate::fixture::{Fixture, drain, packets, submit};

fn refusal(change: impl FnOnce(&mut RingPointers)) -> AttachError {
    let fixture = Fixture::new(4, 0);
    let mut pointers = fixture.pointers();
    change(&mut pointers);
    // SAFETY: the view is never used.
    unsafe { SharedRing::attach(pointers, NoDoorbell) }.unwrap_err()
}

fn address<T>(value: &T) -> u64 {
    ptr::from_ref(value).expose_provenance() as u64
}

fn queue(slots: &[Slot; 4], doorbell: &AmdSignal) -> UnsafeCell<AmdQueue> {
    UnsafeCell::new(AmdQueue::new(HsaQueue::new(
        QueueType::MULTI,
        QueueFeatures::KERNEL_DISPATCH,
        DeviceAddress::new(address(slots)),
        QueueSize::new(4).unwrap(),
        SignalHandle::new(address(doorbell)),
        0,
    )))
}

#[test]
fn a_size_that_is_no_power_of_two_is_refused() {
    for size in [0, 3, u32::MAX] {
        let slots = size as usize;
        assert_eq!(refusal(|ring| ring.size = size), AttachError::Size { slots });
    }
}

#[test]
fn a_bad_pointer_is_named() {
    let message = |change: fn(&mut RingPointers)| refusal(change).to_string();
    assert_eq!(
        message(|ring| ring.slots = ptr::without_provenance(0x1020)),
        "the first slot at 0x1020 must be aligned to 64 bytes"
    );
    assert_eq!(
        message(|ring| ring.write_index = ptr::without_provenance(0x1004)),
        "the write index at 0x1004 must be aligned to 8 bytes"
    );
    assert_eq!(
        message(|ring| ring.read_index = ptr::null()),
        "the address of the read index is null"
    );
    // SAFETY: null is allowed.
    let error = unsafe { SharedRing::from_amd_queue(ptr::null()) }.unwrap_err();
    assert_eq!(error, AttachError::Null(RingPart::Descriptor));
}

#[test]
fn zeroed_memory_is_full_of_packets_until_it_is_initialised() {
    let fixture = Fixture::new(2, 0);
    let zeros = [Packet::from_bytes([0; 64]); 2];
    submit(&fixture.single(), &zeros).unwrap();
    // SAFETY: the fixture outlives the view, and its producer is gone.
    let ring = unsafe {
        let ring = SharedRing::attach(fixture.pointers(), NoDoorbell).unwrap();
        ring.initialize(PacketId::new(5));
        ring
    };
    assert_eq!(fixture.contents(), [Packet::INVALID; 2]);
    assert_eq!([ring.read_index(), ring.write_index()], [PacketId::new(5); 2]);
}

#[test]
fn an_amd_queue_gives_its_slots_indices_and_doorbell_register() {
    let slots = [const { Slot::new() }; 4];
    let register = SharedIndex::default();
    let doorbell = AmdSignal::doorbell(DeviceAddress::new(address(&register)), DeviceAddress::NULL);
    let queue = queue(&slots, &doorbell);
    // SAFETY: the memory outlives both ends, and there is one of each.
    let (producer, mut consumer) = unsafe {
        let ring = SharedRing::from_amd_queue(queue.get()).unwrap();
        (Producer::single(ring), Consumer::new(ring))
    };
    submit(&producer, &packets(0..3)).unwrap();
    assert_eq!(consumer.drain(1, |_, _| ()), 1);

    assert_eq!(register.load().get(), 2);
    assert_eq!(slots[2].snapshot(), packets(2..3)[0]);
    let queue = queue.into_inner();
    assert_eq!((queue.write_dispatch_id.get(), queue.read_dispatch_id.get()), (3, 1));
}

#[test]
fn only_a_hardware_doorbell_is_stored_through() {
    let slots = [const { Slot::new() }; 4];
    for kind in [SignalKind::USER, SignalKind::LEGACY_DOORBELL, SignalKind::INVALID] {
        let doorbell = AmdSignal { kind: kind.get().into(), ..AmdSignal::new(8) };
        // SAFETY: the queue is live, and the view is never used.
        let error = unsafe { SharedRing::from_amd_queue(queue(&slots, &doorbell).get()) };
        assert_eq!(error.unwrap_err(), AttachError::DoorbellKind(kind));
    }
    let unmapped = AmdSignal::doorbell(DeviceAddress::NULL, DeviceAddress::NULL);
    // SAFETY: as above.
    let error = unsafe { HardwareDoorbell::from_signal(&unmapped) }.unwrap_err();
    assert_eq!(error, AttachError::Null(RingPart::DoorbellRegister));
}

#[test]
fn a_new_producer_and_consumer_go_on_where_the_last_stopped() {
    let fixture = Fixture::new(4, 0);
    submit(&fixture.single(), &packets(0..3)).unwrap();
    fixture.consumer().drain(2, |_, _| ());
    assert_eq!(submit(&fixture.ordered(), &packets(3..6)), Ok(3));
    assert_eq!(drain(&mut fixture.consumer()), packets(2..6));
}
