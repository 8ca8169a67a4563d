//! One of the mock's queues, as a kernel that submits to it sees it: an `amd_queue_t`, the doorbell's
//! signal and register, and the slots.

use std::mem::offset_of;
use std::sync::Arc;

use aql_core::{AmdQueue, AmdSignal, DeviceAddress, Packet, PacketId};
use aql_queue::{ProducerRing, RawView, Ring, SharedWriteIndex};
use zerocopy::IntoBytes;

use super::machine::Machine;
use super::ring::MockRing;
use super::running::Port;
use super::space::Mapping;

const WRITE_INDEX: usize = offset_of!(AmdQueue, write_dispatch_id);
const SIGNAL: usize = size_of::<AmdQueue>();
const REGISTER: usize = SIGNAL + size_of::<AmdSignal>();
const SLOTS: usize = REGISTER + size_of::<Packet>();

struct Shared(Arc<MockRing>);

pub(super) fn map(ring: &Arc<MockRing>) -> Mapping {
    let len = SLOTS + ring.slots().size().get() as usize * size_of::<Packet>();
    ring.machine.space.map_range(Arc::new(Shared(Arc::clone(ring))), len)
}

/// A place in such a queue. Each access gives `None` if a producer has no business making it.
pub(super) struct QueuePlace {
    queue: Arc<Shared>,
    base: u64,
    offset: usize,
}

impl QueuePlace {
    pub(super) fn find(machine: &Machine, address: DeviceAddress, len: usize) -> Option<Self> {
        let (queue, offset) = machine.space.find(address.get(), len, "queue", |_| true).ok()?;
        Some(Self { queue, base: address.get() - offset as u64, offset })
    }

    pub(super) fn read(&self, bytes: &mut [u8]) -> Option<()> {
        let ring = &*self.queue.0;
        let at = |offset: usize| DeviceAddress::new(self.base + offset as u64);
        let mut copy = |from: &[u8], start: usize| {
            from[self.offset - start..].get(..bytes.len()).map(|part| bytes.copy_from_slice(part))
        };
        match self.offset {
            ..SIGNAL => {
                let mut public = ring.descriptor;
                public.base_address.set(at(SLOTS).get());
                if !ring.is_soft() {
                    public.doorbell_signal.set(at(SIGNAL).get());
                }
                let mut queue = AmdQueue::new(public);
                queue.write_dispatch_id.set(ring.write_index().get());
                queue.read_dispatch_id.set(ring.retired().get());
                copy(queue.as_bytes(), 0)
            }
            SIGNAL..REGISTER => copy(AmdSignal::doorbell(at(REGISTER), at(0)).as_bytes(), SIGNAL),
            REGISTER..SLOTS => None,
            _ => {
                let (id, inner) = slot_at(self.offset);
                copy(ring.slots().get(id).snapshot().as_bytes(), self.offset - inner)
            }
        }
    }

    pub(super) fn write(&self, kernel: Port<'_>, bytes: &[u8]) -> Option<()> {
        let ring = &*self.queue.0;
        match self.offset {
            REGISTER => {
                let last = PacketId::new(u64::from_le_bytes(bytes.try_into().ok()?));
                // SAFETY: the mock checks every doorbell and every packet.
                unsafe { ring.ring_doorbell(last) };
            }
            SLOTS.. => {
                let (id, inner) = slot_at(self.offset);
                let mut packet = ring.slots().get(id).snapshot().into_bytes();
                packet[inner..].get_mut(..bytes.len())?.copy_from_slice(bytes);
                let (view, packet) = (RawView::new(ring), Packet::from_bytes(packet));
                // SAFETY: as above. Whoever launched the kernel vouched for what it submits.
                unsafe { view.write_body(id, &packet) };
                if inner < size_of::<u32>() {
                    ring.order.submitted_by(kernel.machine, &mut kernel.running.trace.lock());
                    // A kernel's stores do not pass through the host's write-combining buffers.
                    ring.fence();
                    // SAFETY: as above.
                    unsafe { view.publish(id, &packet) };
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Atomically changes the write index, and gives what it was.
    pub(super) fn update(&self, change: &dyn Fn(u64) -> u64) -> Option<u64> {
        let ring = &*self.queue.0;
        let mut old = Some(ring.write_index()).filter(|_| self.offset == WRITE_INDEX)?;
        loop {
            let new = PacketId::new(change(old.get()));
            // SAFETY: as for `write`.
            match unsafe { ring.compare_exchange_write_index(old, new) } {
                Ok(_) => return Some(old.get()),
                Err(seen) => old = seen,
            }
        }
    }
}

/// An id that has the slot at `offset`, and the offset within that slot.
fn slot_at(offset: usize) -> (PacketId, usize) {
    let offset = offset - SLOTS;
    (PacketId::new((offset / size_of::<Packet>()) as u64), offset % size_of::<Packet>())
}
