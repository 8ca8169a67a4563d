//! Reads a queue's descriptor and slots.

use std::iter;

use aql_core::{
    AmdQueue, AmdSignal, Decoded, DeviceAddress, Dialect, Packet, PacketId, QueueFeatures,
    QueueSize, SignalHandle, SignalKind,
};

use super::address_space::AddressSpace;
use super::mapping::Backing;

/// A ring can be in device memory, where each read is slow.
const SLOTS_PER_READ: u32 = 64;

/// What never changes about a queue.
#[derive(Clone, Debug)]
pub(super) struct Ring {
    pub(super) descriptor: DeviceAddress,
    pub(super) doorbell: SignalHandle,
    pub(super) id: u64,
    pub(super) size: QueueSize,
    /// Whether its doorbell is a device's register. An emulator's is plain memory.
    pub(super) is_hardware: bool,
    base: u64,
    dialect: Dialect,
}

/// Where a queue is at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub(super) read: PacketId,
    pub(super) write: PacketId,
    /// How many slots are in use, from the read index on.
    pub(super) pending: u32,
}

impl Ring {
    /// The queue whose descriptor is at `address`, if there is one.
    ///
    /// Its doorbell must point back at it. That rules out copies of a descriptor, and the proxy
    /// queues of profilers, which look empty while the real queue is stuck.
    pub(super) fn at(space: &AddressSpace<'_>, address: u64) -> Option<Self> {
        let queue = space.read::<AmdQueue>(address)?.hsa_queue;
        let doorbell: AmdSignal = space.read(queue.doorbell_signal.get())?;
        if !queue.features().contains(QueueFeatures::KERNEL_DISPATCH)
            || doorbell.queue_ptr.get() != address
        {
            return None;
        }
        let dialect = match doorbell.kind() {
            // Of the GPUs with such doorbells, only gfx12.5 gives vendor format 3 a meaning.
            SignalKind::DOORBELL => Dialect::Gfx12_5,
            SignalKind::LEGACY_DOORBELL => Dialect::Gfx8,
            _ => return None,
        };
        let register = space.mapping_at(doorbell.value.get().cast_unsigned());
        Some(Self {
            descriptor: DeviceAddress::new(address),
            doorbell: SignalHandle::new(queue.doorbell_signal.get()),
            id: queue.id.get(),
            size: queue.size().ok()?,
            is_hardware: register.is_some_and(|mapping| {
                matches!(mapping.backing, Backing::Device | Backing::GpuBuffer)
            }),
            base: queue.base_address.get(),
            dialect,
        })
    }

    /// Returns `None` if the queue has been destroyed.
    pub(super) fn position(&self, space: &AddressSpace<'_>) -> Option<Position> {
        let queue: AmdQueue = space.read(self.descriptor.get())?;
        if queue.hsa_queue.id.get() != self.id {
            return None;
        }
        let read = PacketId::new(queue.read_dispatch_id.get());
        let write = PacketId::new(queue.write_dispatch_id.get());
        let pending = match write.get().wrapping_sub(read.get()).cast_signed() {
            ..0 => 0,
            0 => self.held_back(space, write),
            // Producers that wait for room take the write index past the end of the ring.
            ahead => ahead.min(self.size.get().into()) as u32,
        };
        Some(Position { read, write, pending })
    }

    /// How many slots from the write index on are in use. Under ordered publication that index
    /// stops at an unpublished slot, while later producers go on publishing behind it.
    fn held_back(&self, space: &AddressSpace<'_>, write: PacketId) -> u32 {
        let mut slots = self.packets(space, write, self.size.get().min(SLOTS_PER_READ));
        if !slots.next().is_some_and(|(_, packet)| is_invalid(&packet)) {
            return 0;
        }
        let last = slots.filter(|(_, packet)| !is_invalid(packet)).last();
        last.map_or(0, |(id, _)| id.get().wrapping_sub(write.get()) as u32 + 1)
    }

    /// The packets from `first` on, up to `count` of them or to the first read that fails.
    pub(super) fn packets(
        &self,
        space: &AddressSpace<'_>,
        first: PacketId,
        count: u32,
    ) -> impl Iterator<Item = (PacketId, Decoded)> {
        let mut done = 0;
        let runs = iter::from_fn(move || {
            let slot = self.size.slot(first.wrapping_add(done.into())).get();
            let len = (count - done).min(self.size.get() - slot).min(SLOTS_PER_READ);
            done += len;
            self.slots(space, slot, len).filter(|run| !run.is_empty())
        });
        let ids = (0..).map(move |index| first.wrapping_add(index));
        ids.zip(runs.flatten())
    }

    fn slots(&self, space: &AddressSpace<'_>, first: u32, count: u32) -> Option<Vec<Decoded>> {
        let bytes_of = |slots: u32| u64::from(slots) * Packet::SIZE as u64;
        let bytes = space.read_bytes(self.base.checked_add(bytes_of(first))?, bytes_of(count))?;
        let packets = bytes.as_chunks().0.iter().copied().map(Packet::from_bytes);
        Some(packets.map(|packet| packet.decode(self.dialect)).collect())
    }
}

pub(super) fn is_invalid(packet: &Decoded) -> bool {
    matches!(packet, Decoded::Invalid(_))
}
