//! What the processor asks of a ring.

use core::task::Poll;

use aql_core::{Packet, PacketId, Status};

use crate::Fault;

/// Where a [`Processor`](crate::Processor) gets its packets.
///
/// [`Consumer`](crate::Consumer) and [`BusConsumer`](crate::BusConsumer) are the real ones. Wrap one
/// to wait for a doorbell, to trace or to inject faults.
///
/// The processor calls the `poll_` methods, and repeats one that is pending. A wrapper must forward
/// `poll_fetch` and `poll_retire` if its source can be pending or fail, `poll_write_back` if the
/// device writes results, and `seek` if the queue is ever resumed.
pub trait PacketSource {
    /// Takes the next packet, if it is published. Its slot stays in use until it is retired.
    fn fetch(&mut self) -> Option<(PacketId, Packet)>;

    /// Gives the slots of all fetched packets before `end` back to the producers.
    fn retire(&mut self, end: PacketId);

    /// A [`fetch`](Self::fetch) that may be pending, or fail.
    #[inline]
    fn poll_fetch(&mut self) -> Result<Poll<Option<(PacketId, Packet)>>, Fault> {
        Ok(Poll::Ready(self.fetch()))
    }

    /// A [`retire`](Self::retire) that may be pending, or fail.
    #[inline]
    fn poll_retire(&mut self, end: PacketId) -> Result<Poll<()>, Fault> {
        self.retire(end);
        Ok(Poll::Ready(()))
    }

    /// Writes bytes 4 to 63 of `packet` to the slot of `id`.
    ///
    /// # Errors
    /// `INVALID_INDEX` unless that packet is fetched and not retired. By default, `NOT_SUPPORTED`.
    fn poll_write_back(&mut self, _id: PacketId, _packet: &Packet) -> Result<Poll<()>, Status> {
        Err(Status::NOT_SUPPORTED)
    }

    /// Counts the packets before `next` as fetched, since a suspended processor has them.
    ///
    /// # Errors
    /// `INVALID_INDEX` if the source is past `next`, or the ring cannot hold those packets. By
    /// default, `NOT_SUPPORTED`.
    fn seek(&mut self, _next: PacketId) -> Result<(), Status> {
        Err(Status::NOT_SUPPORTED)
    }
}

impl<S: PacketSource + ?Sized> PacketSource for &mut S {
    #[inline]
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        S::fetch(self)
    }

    #[inline]
    fn retire(&mut self, end: PacketId) {
        S::retire(self, end);
    }

    #[inline]
    fn poll_fetch(&mut self) -> Result<Poll<Option<(PacketId, Packet)>>, Fault> {
        S::poll_fetch(self)
    }

    #[inline]
    fn poll_retire(&mut self, end: PacketId) -> Result<Poll<()>, Fault> {
        S::poll_retire(self, end)
    }

    fn poll_write_back(&mut self, id: PacketId, packet: &Packet) -> Result<Poll<()>, Status> {
        S::poll_write_back(self, id, packet)
    }

    fn seek(&mut self, next: PacketId) -> Result<(), Status> {
        S::seek(self, next)
    }
}
