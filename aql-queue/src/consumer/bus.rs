//! The agent's end of a ring that it cannot point to.
//!
//! A fetch reads the header alone, and the slot only once that shows a packet, so a body is never
//! older than its header. The cache is invalidated before each of the two reads: the first may
//! have brought in a body that was still being written.
//!
//! Every write is cleaned from the cache before the next one starts. So the slots are free before
//! the read index passes them, and no dirty line is left to overwrite the next lap's packet.

use core::sync::atomic::Ordering::{Acquire, Release};
use core::task::Poll;

use aql_core::{DeviceAddress, Packet, PacketId, PacketType, QueueSize, Status};

use super::{PacketSource, check_within};
use crate::slot::FREE;
use crate::sync::bus::fence;
use crate::{AttachError, Fault, RingPart};

/// The bytes that publish a packet.
const HEAD: usize = 4;

/// How a [`BusConsumer`] reaches the host's memory: by DMA, through an aperture, or past a cache
/// that the host does not snoop. No method may block.
///
/// After `Pending` the same call comes again until it is ready, though its buffer may have moved.
/// Under a [`Processor`](crate::Processor), no other call comes meanwhile, though a job's own DMA may
/// be under way. What is ready must be ordered before later calls. The consumer runs the CPU's own
/// acquire and release fences, so plain loads and stores of ordinary memory need no more.
///
/// Addresses and lengths are multiples of 4, and no range crosses a multiple of 64. A transfer of
/// 4 bytes must be one access. A write-back cache must have lines of at most 64 bytes, and the
/// host must change nothing else in the line of the read index.
pub trait Bus {
    /// Fills `bytes` from `address`, in the call that says `Ready`.
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<Poll<()>, Status>;

    /// Writes `bytes` at `address`.
    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<Poll<()>, Status>;

    /// Drops any cached copy of the range, so that the next read sees the host's writes.
    fn invalidate(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status>;

    /// Writes any cached change of the range back, so that the host sees it.
    fn clean(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status>;
}

/// Where the parts of a ring are on a [`Bus`]. The addresses have 64 bits on any chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingAddresses {
    /// The first slot, on a 64-byte boundary.
    pub slots: DeviceAddress,
    /// The number of slots.
    pub size: QueueSize,
    /// The read index, on an 8-byte boundary.
    pub read_index: DeviceAddress,
}

/// A [`Consumer`](crate::Consumer) for a ring behind a [`Bus`].
///
/// A packet costs two reads and one write, and a move of the read index one more write.
///
/// Use the `poll_` methods of [`PacketSource`], as a processor does. `fetch` and `retire` cannot say
/// that the bus is pending or has failed; they make the same call again when they are next used.
#[derive(Debug)]
pub struct BusConsumer<B> {
    bus: B,
    ring: RingAddresses,
    /// The read index as stored. In ring order, `retired <= freed <= to_retire <= fetched`.
    retired: PacketId,
    /// The end of the slots whose headers are reset.
    freed: PacketId,
    /// The end of the slots that the caller has given up.
    to_retire: PacketId,
    fetched: PacketId,
    fetching: Fetching,
    retiring: Retiring,
    /// The addresses that retiring and writing back have written and not yet cleaned.
    dirty_by_retiring: Option<DeviceAddress>,
    dirty_by_result: Option<DeviceAddress>,
}

/// The next step of a fetch.
#[derive(Clone, Copy, Debug)]
enum Fetching {
    InvalidateHead,
    ReadHead,
    InvalidateSlot,
    ReadSlot,
}

/// The next step of a retirement.
#[derive(Clone, Copy, Debug)]
enum Retiring {
    FreeSlots,
    StoreLowHalf,
    StoreHighHalf,
}

impl<B: Bus> BusConsumer<B> {
    /// The only consumer of `ring`, whose read index is `first`. For a new HSA queue that is 0.
    /// Nothing is accessed yet.
    ///
    /// # Errors
    /// If an address is not on its boundary, or the slots would end beyond 2^64.
    pub fn new(bus: B, ring: RingAddresses, first: PacketId) -> Result<Self, AttachError> {
        let parts = [(RingPart::Slots, ring.slots, 64), (RingPart::ReadIndex, ring.read_index, 8)];
        for (part, address, alignment) in parts {
            let address = address.get();
            if address & (alignment - 1) != 0 {
                return Err(AttachError::MisalignedOnBus { part, address, alignment });
            }
        }
        if ring.slots.checked_add(ring.size.bytes() - 1).is_none() {
            let address = ring.slots.get();
            return Err(AttachError::OutOfReach { part: RingPart::Slots, address });
        }
        Ok(Self {
            bus,
            ring,
            retired: first,
            freed: first,
            to_retire: first,
            fetched: first,
            fetching: Fetching::InvalidateHead,
            retiring: Retiring::FreeSlots,
            dirty_by_retiring: None,
            dirty_by_result: None,
        })
    }

    /// The read index that it has stored, at which another consumer would start.
    pub const fn read_index(&self) -> PacketId {
        self.retired
    }

    /// The bus, to tell it that a transfer has finished, say.
    pub const fn bus_mut(&mut self) -> &mut B {
        &mut self.bus
    }

    /// Gives the bus back.
    pub fn into_bus(self) -> B {
        self.bus
    }

    fn slot(&self, id: PacketId) -> DeviceAddress {
        let offset = u64::from(self.ring.size.slot(id).get()) * Packet::SIZE as u64;
        past(self.ring.slots, offset)
    }

    /// The first id whose slot still holds the packet of one lap ago.
    fn limit(&self) -> PacketId {
        self.retired.wrapping_add(self.ring.size.get().into())
    }

    fn read_packet(&mut self) -> Result<Poll<Option<Packet>>, Status> {
        let slot = self.slot(self.fetched);
        loop {
            self.fetching = match self.fetching {
                Fetching::InvalidateHead => {
                    try_ready!(self.bus.invalidate(slot, HEAD));
                    Fetching::ReadHead
                }
                Fetching::ReadHead => {
                    let mut head = [0; HEAD];
                    try_ready!(self.bus.read(slot, &mut head));
                    let [packet_type, ..] = head;
                    if PacketType::from_bits(packet_type) == PacketType::Invalid {
                        self.fetching = Fetching::InvalidateHead;
                        return Ok(Poll::Ready(None));
                    }
                    Fetching::InvalidateSlot
                }
                Fetching::InvalidateSlot => {
                    // Pairs with the producer's release of the header.
                    fence(Acquire);
                    try_ready!(self.bus.invalidate(slot, Packet::SIZE));
                    Fetching::ReadSlot
                }
                Fetching::ReadSlot => {
                    let mut bytes = [0; Packet::SIZE];
                    try_ready!(self.bus.read(slot, &mut bytes));
                    self.fetching = Fetching::InvalidateHead;
                    return Ok(Poll::Ready(Some(Packet::from_bytes(bytes))));
                }
            };
        }
    }

    fn retire_slots(&mut self) -> Result<Poll<()>, Status> {
        while self.retired != self.to_retire {
            match self.retiring {
                Retiring::FreeSlots if self.freed == self.to_retire => {
                    self.retiring = Retiring::StoreLowHalf;
                }
                Retiring::FreeSlots => {
                    let slot = self.slot(self.freed);
                    let head = FREE.to_ne_bytes();
                    try_ready!(store(&mut self.bus, &mut self.dirty_by_retiring, slot, &head));
                    self.freed = self.freed.wrapping_add(1);
                }
                // The low half goes first: the other order would jump 2^32 ahead on a carry.
                Retiring::StoreLowHalf => {
                    try_ready!(self.store_half(0, self.freed.get() as u32));
                    self.retiring = Retiring::StoreHighHalf;
                }
                Retiring::StoreHighHalf => {
                    let high = self.freed.get() >> 32;
                    if high != self.retired.get() >> 32 {
                        try_ready!(self.store_half(4, high as u32));
                    }
                    self.retired = self.freed;
                    self.retiring = Retiring::FreeSlots;
                }
            }
        }
        Ok(Poll::Ready(()))
    }

    fn store_half(&mut self, offset: u64, half: u32) -> Result<Poll<()>, Status> {
        // Pairs with a producer's acquire of the read index.
        fence(Release);
        let address = past(self.ring.read_index, offset);
        store(&mut self.bus, &mut self.dirty_by_retiring, address, &half.to_le_bytes())
    }
}

/// An address within a part of the ring, which `new` has checked for overflow.
fn past(address: DeviceAddress, offset: u64) -> DeviceAddress {
    DeviceAddress::new(address.get().wrapping_add(offset))
}

/// Writes and then cleans. `dirty` remembers the write while the clean is pending.
fn store(
    bus: &mut impl Bus,
    dirty: &mut Option<DeviceAddress>,
    address: DeviceAddress,
    bytes: &[u8],
) -> Result<Poll<()>, Status> {
    if *dirty != Some(address) {
        try_ready!(bus.write(address, bytes));
        *dirty = Some(address);
    }
    try_ready!(bus.clean(address, bytes.len()));
    *dirty = None;
    Ok(Poll::Ready(()))
}

impl<B: Bus> PacketSource for BusConsumer<B> {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        match self.poll_fetch() {
            Ok(Poll::Ready(next)) => next,
            Ok(Poll::Pending) | Err(_) => None,
        }
    }

    fn retire(&mut self, end: PacketId) {
        let _ = self.poll_retire(end);
    }

    fn poll_fetch(&mut self) -> Result<Poll<Option<(PacketId, Packet)>>, Fault> {
        let id = self.fetched;
        if id == self.limit() {
            return Ok(Poll::Ready(None));
        }
        let packet = try_ready!(self.read_packet().map_err(|status| Fault::of_ring(id, status)));
        self.fetched = id.wrapping_add(packet.is_some().into());
        Ok(Poll::Ready(packet.map(|packet| (id, packet))))
    }

    fn poll_retire(&mut self, end: PacketId) -> Result<Poll<()>, Fault> {
        let end = if end.is_after(self.fetched) { self.fetched } else { end };
        if end.is_after(self.to_retire) {
            self.to_retire = end;
        }
        self.retire_slots().map_err(|status| Fault::of_ring(self.retired, status))
    }

    fn poll_write_back(&mut self, id: PacketId, packet: &Packet) -> Result<Poll<()>, Status> {
        check_within(id, self.to_retire..self.fetched)?;
        let [_, _, _, _, body @ ..] = packet.as_bytes();
        let address = past(self.slot(id), HEAD as u64);
        store(&mut self.bus, &mut self.dirty_by_result, address, body)
    }

    fn seek(&mut self, next: PacketId) -> Result<(), Status> {
        check_within(next, self.fetched..self.limit().wrapping_add(1))?;
        self.fetched = next;
        self.fetching = Fetching::InvalidateHead;
        Ok(())
    }
}
