//! A queue in the window.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{
    AmdQueue, AmdSignal, DeviceAddress, HsaQueue, PacketId, QueueFeatures, QueueSize, SignalHandle,
    SignalKind,
};
use aql_queue::{HardwareDoorbell, Ring, SharedRing, forward_ring};
use aql_window::Queue;
use hsa_backend::Error;
use hsa_backend::driver::{DriverQueue, ErrorSink, QueueRequest};

use super::session::{Block, Session};

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

#[derive(Debug)]
pub(super) struct WindowQueue {
    /// A view of the two blocks.
    ring: SharedRing<HardwareDoorbell>,
    control: Block,
    _slots: Block,
}

impl WindowQueue {
    pub(super) fn new(
        session: &Arc<Session>,
        request: &QueueRequest,
        size: QueueSize,
        features: QueueFeatures,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        let control = Block::new(session, size_of::<Queue>() as u64, 64)?;
        let slots = Block::new(session, size.bytes(), 64)?;
        let shared: &Queue = &control.view()[0];
        let field = |offset: usize| control.address().get() + offset as u64;

        let register = DeviceAddress::new(field(offset_of!(Queue, doorbell)));
        shared.doorbell_signal.set(&AmdSignal::doorbell(register, control.address()));
        shared.doorbell.store(PacketId::new(request.first_id.get().wrapping_sub(1)));
        let doorbell = SignalHandle::new(field(offset_of!(Queue, doorbell_signal)));
        let id = NEXT_ID.fetch_add(1, Relaxed);
        shared.descriptor.set(&HsaQueue::new(
            request.queue_type,
            features,
            slots.address(),
            size,
            doorbell,
            id,
        ));
        shared.read_index_offset.store(offset_of!(Queue, read_index) as u32);

        let pointers = shared.ring(&slots.view()[..size.get() as usize]);
        let register = (&raw const shared.doorbell).cast_mut().cast();
        // SAFETY: both blocks stay mapped for as long as this queue, which holds the view.
        let ring = unsafe {
            HardwareDoorbell::new(register).and_then(|bell| SharedRing::attach(pointers, bell))
        };
        let ring = ring.map_err(|cause| Error::Driver(cause.into()))?;
        // SAFETY: nobody else knows of the ring yet.
        unsafe { ring.initialize(request.first_id) };

        session.create_queue(control.address(), errors)?;
        Ok(Self { ring, control, _slots: slots })
    }

    fn shared(&self) -> &Queue {
        &self.control.view()[0]
    }
}

impl Drop for WindowQueue {
    fn drop(&mut self) {
        // This fails only if the agent is lost, and then the blocks are never used again.
        let _ = self.inactivate();
    }
}

// SAFETY: the ring is never replaced. An agent that lies about its read index can make a producer
// overwrite a slot, but slots are atomics, and the host follows no address that it finds there.
forward_ring!(unsafe impl Ring for WindowQueue, |queue| queue.ring);
forward_ring!(unsafe impl ProducerRing for WindowQueue, |queue| queue.ring);
forward_ring!(unsafe impl SharedWriteIndex for WindowQueue, |queue| queue.ring);

// SAFETY: the slots never move. An agent that goes on after its answer can still reach only the
// window, all of which the host treats as changing at any time.
unsafe impl DriverQueue for WindowQueue {
    fn descriptor(&self) -> HsaQueue {
        self.shared().descriptor.get()
    }

    fn address(&self) -> DeviceAddress {
        self.control.address()
    }

    fn inactivate(&self) -> Result<(), Error> {
        Ok(self.control.session().destroy_queue(self.address())?)
    }

    fn doorbell_kind(&self) -> SignalKind {
        SignalKind::DOORBELL
    }

    unsafe fn direct(&self) -> Result<SharedRing<HardwareDoorbell>, Error> {
        Ok(self.ring)
    }

    fn amd_queue(&self) -> Option<AmdQueue> {
        let mut copy = AmdQueue::new(self.descriptor());
        copy.write_dispatch_id.set(self.write_index().get());
        copy.read_dispatch_id.set(self.read_index().get());
        copy.read_dispatch_id_field_base_byte_offset.set(self.shared().read_index_offset.load());
        Some(copy)
    }
}
