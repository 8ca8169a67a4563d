//! A bus whose transfers are often pending, and which has room for one at a time.

use std::cell::Cell;
use std::rc::Rc;
use std::task::Poll;

use aql_core::{Packet, PacketId, SignalHandle, Status};
use aql_queue::{Consumer, Fault, PacketSource, SharedRing};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transfer {
    Fetch,
    Retire,
    Load(SignalHandle),
    Complete(PacketId),
    Acquire,
    Release,
}

/// One queue's channel, which its ring and its device share.
#[derive(Clone, Default)]
pub(super) struct Bus(Rc<Cell<Option<Transfer>>>);

impl Bus {
    /// Starts `transfer` or goes on with it, and does `work` when it ends.
    pub(super) fn carry<T>(
        &self,
        transfer: Transfer,
        work: impl FnOnce() -> Result<T, Status>,
    ) -> Result<Poll<T>, Status> {
        if self.0.take().is_some_and(|under_way| under_way != transfer) {
            return Err(Status::ERROR);
        }
        if fastrand::u8(..4) == 0 {
            self.0.set(Some(transfer));
            return Ok(Poll::Pending);
        }
        work().map(Poll::Ready)
    }

    /// Nothing else may start during a transfer.
    pub(super) fn check_free(&self) -> Result<(), Status> {
        self.0.get().map_or(Ok(()), |_| Err(Status::ERROR))
    }
}

/// A ring behind the bus.
pub(super) struct Source {
    pub(super) consumer: Consumer<SharedRing>,
    pub(super) bus: Bus,
}

fn of_ring(status: Status) -> Fault {
    Fault::of_ring(PacketId::new(0), status)
}

impl PacketSource for Source {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        self.consumer.fetch()
    }

    fn retire(&mut self, end: PacketId) {
        self.consumer.retire(end);
    }

    fn poll_fetch(&mut self) -> Result<Poll<Option<(PacketId, Packet)>>, Fault> {
        self.bus.clone().carry(Transfer::Fetch, || Ok(self.fetch())).map_err(of_ring)
    }

    fn poll_retire(&mut self, end: PacketId) -> Result<Poll<()>, Fault> {
        let retire = || {
            self.consumer.retire(end);
            Ok(())
        };
        self.bus.carry(Transfer::Retire, retire).map_err(of_ring)
    }

    fn seek(&mut self, next: PacketId) -> Result<(), Status> {
        self.consumer.seek(next)
    }
}
