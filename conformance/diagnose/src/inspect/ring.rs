//! Reads a queue's descriptor and slots.

use aql_core::{
    AmdQueue, AmdSignal, Decoded, DeviceAddress, Dialect, Packet, PacketId, QueueFeatures,
    QueueSize, SignalHandle, SignalKind,
};

use super::address_space::AddressSpace;
use super::mapping::Backing;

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

    /// The packets from `first` on, up to `count` of them or to one that cannot be read.
    pub(super) fn packets(
        &self,
        space: &AddressSpace<'_>,
        first: PacketId,
        count: u32,
    ) -> impl Iterator<Item = (PacketId, Decoded)> {
        let ids = (0..count).map(move |index| first.wrapping_add(index.into()));
        ids.map_while(|id| Some((id, self.slot(space, id)?.decode(self.dialect))))
    }

    pub(super) fn slot(&self, space: &AddressSpace<'_>, id: PacketId) -> Option<Packet> {
        let offset = u64::from(self.size.slot(id).get()) * Packet::SIZE as u64;
        space.read(self.base.checked_add(offset)?).map(Packet::from_bytes)
    }
}
