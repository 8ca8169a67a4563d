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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Indices {
    pub(super) read: PacketId,
    pub(super) write: PacketId,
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

    /// The indices now, or `None` if the queue has been destroyed.
    pub(super) fn indices(&self, space: &AddressSpace<'_>) -> Option<Indices> {
        let queue: AmdQueue = space.read(self.descriptor.get())?;
        (queue.hsa_queue.id.get() == self.id).then(|| Indices {
            read: PacketId::new(queue.read_dispatch_id.get()),
            write: PacketId::new(queue.write_dispatch_id.get()),
        })
    }

    /// How many slots are in use. Producers that wait for room take the write index further.
    pub(super) fn pending(&self, Indices { read, write }: Indices) -> u32 {
        let reserved = if write.is_after(read) { write.get().wrapping_sub(read.get()) } else { 0 };
        reserved.min(self.size.get().into()) as u32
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
