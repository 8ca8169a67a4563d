//! A bus to a fixture's memory, which records its calls and is as slow as a test wants.

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;
use std::task::Poll;

use aql_core::{DeviceAddress, Status};
use aql_queue::{Bus, BusConsumer, Ring, RingAddresses};

use crate::fixture::Fixture;

/// Where the ring is on the bus: out of a 32-bit pointer's reach.
pub(crate) const READ_INDEX: u64 = 0x7f00_0000_0000;
pub(crate) const SLOTS: u64 = READ_INDEX + 64;

/// A call that may be pending. Those of the bus have an address and a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Read(u64, usize),
    Write(u64, usize),
    Invalidate(u64, usize),
    Clean(u64, usize),
    Load(u64),
    Complete(u64),
    Acquire,
    Release,
}

#[derive(Default)]
pub(crate) struct Log {
    /// The calls that became ready.
    pub(crate) done: Vec<Transfer>,
    /// Whether each of the next calls is pending, last first.
    pub(crate) delays: Vec<bool>,
    pub(crate) pending: Option<Transfer>,
    pub(crate) failing: Option<Transfer>,
}

/// What a queue's bus and its device share.
#[derive(Clone, Default)]
pub(crate) struct Link(pub(crate) Rc<RefCell<Log>>);

impl Link {
    /// Runs `effect` once the transfer is ready. No other call may come while it is pending.
    pub(crate) fn carry<T>(
        &self,
        transfer: Transfer,
        effect: impl FnOnce() -> T,
    ) -> Result<Poll<T>, Status> {
        let mut log = self.0.borrow_mut();
        assert_eq!(log.pending.take().unwrap_or(transfer), transfer);
        if log.failing == Some(transfer) {
            return Err(Status::MEMORY_FAULT);
        }
        if log.delays.pop() == Some(true) {
            log.pending = Some(transfer);
            return Ok(Poll::Pending);
        }
        log.done.push(transfer);
        Ok(Poll::Ready(effect()))
    }

    /// A consumer of the fixture's ring, from its read index.
    pub(crate) fn consumer<'a>(&self, fixture: &'a Fixture) -> BusConsumer<FixtureBus<'a>> {
        let bus = FixtureBus { fixture, link: self.clone() };
        BusConsumer::new(bus, addresses(fixture), fixture.read_index()).unwrap()
    }
}

pub(crate) fn addresses(fixture: &Fixture) -> RingAddresses {
    let [slots, read_index] = [SLOTS, READ_INDEX].map(DeviceAddress::new);
    RingAddresses { slots, size: fixture.slots().size(), read_index }
}

pub(crate) struct FixtureBus<'a> {
    fixture: &'a Fixture,
    link: Link,
}

impl FixtureBus<'_> {
    fn memory(&self, address: DeviceAddress, length: usize) -> *mut u8 {
        let pointers = self.fixture.pointers();
        let (part, size, offset) = match address.get().checked_sub(SLOTS) {
            Some(offset) => (pointers.slots.cast::<u8>(), pointers.size as usize * 64, offset),
            None => (pointers.read_index.cast(), 8, address.get() - READ_INDEX),
        };
        assert!(offset as usize + length <= size);
        part.wrapping_add(offset as usize).cast_mut()
    }
}

impl Bus for FixtureBus<'_> {
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<Poll<()>, Status> {
        let (from, length) = (self.memory(address, bytes.len()), bytes.len());
        // SAFETY: the range is within the fixture's atomics, which only this thread uses.
        let copy = || unsafe { ptr::copy(from, bytes.as_mut_ptr(), length) };
        self.link.carry(Transfer::Read(address.get(), length), copy)
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<Poll<()>, Status> {
        let to = self.memory(address, bytes.len());
        // SAFETY: as for `read`.
        let copy = || unsafe { ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        self.link.carry(Transfer::Write(address.get(), bytes.len()), copy)
    }

    fn invalidate(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        self.link.carry(Transfer::Invalidate(address.get(), length), || ())
    }

    fn clean(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        self.link.carry(Transfer::Clean(address.get(), length), || ())
    }
}
