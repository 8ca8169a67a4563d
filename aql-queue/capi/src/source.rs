//! Where a processor gets its packets.

use core::ffi::c_void;
use core::task::Poll;

use aql_core::{DeviceAddress, Packet, PacketId, QueueSize, Status};
use aql_queue::{
    Bus, BusConsumer, Consumer, Fault, NoDoorbell, PacketSource, RingAddresses, SharedRing,
};

use crate::pointer::read;
use crate::ring::{aql_ring_t, attach, attach_status};
use crate::status::{
    self, AQL_ERROR_NULL, AQL_ERROR_SIZE, AQL_STATUS_INVALID_ARGUMENT, AQL_STATUS_SUCCESS,
    aql_status_t, progress,
};

/// A ring behind a bus, or behind a cache that the host does not snoop.
///
/// A callback gives `AQL_STATUS_SUCCESS`, an error that stops the queue, or `AQL_PENDING` to be
/// called again in the same way, though with a buffer that may have moved. What has succeeded must
/// be ordered before later calls. A transfer of 4 bytes must be one access. A write-back cache must
/// have lines of at most 64 bytes, and the host must change nothing else in the read index's line.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_bus_ring_t {
    /// The bus address of the slots, on a 64-byte boundary.
    pub slots: u64,
    /// The bus address of the read index, on an 8-byte boundary.
    pub read_index: u64,
    /// The read index's value when the processor is initialised. A resume ignores it.
    pub first: u64,
    /// The number of slots, a power of two.
    pub size: u32,
    /// What each callback gets.
    pub context: *mut c_void,
    /// Fills `bytes` in the call that succeeds.
    pub read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u64,
            bytes: *mut c_void,
            length: usize,
        ) -> aql_status_t,
    >,
    /// Writes `bytes`.
    pub write: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            address: u64,
            bytes: *const c_void,
            length: usize,
        ) -> aql_status_t,
    >,
    /// Drops any cached copy of the range. Null if there is no cache.
    pub invalidate: Option<
        unsafe extern "C" fn(context: *mut c_void, address: u64, length: usize) -> aql_status_t,
    >,
    /// Writes any cached change of the range back. Null if there is no cache.
    pub clean: Option<
        unsafe extern "C" fn(context: *mut c_void, address: u64, length: usize) -> aql_status_t,
    >,
}

/// A processor's ring, of which it must be the only consumer. Set one of the two pointers. The
/// processor keeps a copy of the struct that it points to.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_source_t {
    /// A ring that this chip can point to.
    pub mapped: *const aql_ring_t,
    /// A ring that it reaches through callbacks.
    pub bus: *const aql_bus_ring_t,
}

/// The program has vouched for these callbacks and their context.
pub(crate) struct Callbacks(aql_bus_ring_t);

impl Bus for Callbacks {
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<Poll<()>, Status> {
        let read = self.0.read.ok_or(Status::new(AQL_ERROR_NULL))?;
        // SAFETY: the buffer has that length.
        progress(unsafe {
            read(self.0.context, address.get(), bytes.as_mut_ptr().cast(), bytes.len())
        })
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<Poll<()>, Status> {
        let write = self.0.write.ok_or(Status::new(AQL_ERROR_NULL))?;
        // SAFETY: the buffer has that length.
        progress(unsafe {
            write(self.0.context, address.get(), bytes.as_ptr().cast(), bytes.len())
        })
    }

    fn invalidate(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        // SAFETY: it gets its own context.
        let status =
            self.0.invalidate.map(|call| unsafe { call(self.0.context, address.get(), length) });
        progress(status.unwrap_or(AQL_STATUS_SUCCESS))
    }

    fn clean(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        // SAFETY: it gets its own context.
        let status =
            self.0.clean.map(|call| unsafe { call(self.0.context, address.get(), length) });
        progress(status.unwrap_or(AQL_STATUS_SUCCESS))
    }
}

pub(crate) enum Source {
    Mapped(Consumer<SharedRing>),
    Bus(BusConsumer<Callbacks>),
}

impl Source {
    /// Opens `source`. A ring on a bus starts at `read_index`, if that is known.
    ///
    /// # Safety
    ///
    /// The header's rule for pointers, and those of [`aql_source_t`] and its parts.
    pub(crate) unsafe fn open(
        source: *const aql_source_t,
        read_index: Option<PacketId>,
    ) -> status::Result<Self> {
        // SAFETY: the caller's promise.
        let aql_source_t { mapped, bus } = unsafe { read(source) }?;
        if bus.is_null() {
            // SAFETY: the caller's promise.
            return Ok(Self::Mapped(unsafe { Consumer::new(attach(mapped, NoDoorbell)?) }));
        }
        if !mapped.is_null() {
            return Err(AQL_STATUS_INVALID_ARGUMENT);
        }
        // SAFETY: the caller's promise.
        let bus = unsafe { read(bus) }?;
        if bus.read.is_none() || bus.write.is_none() {
            return Err(AQL_ERROR_NULL);
        }
        let ring = RingAddresses {
            slots: DeviceAddress::new(bus.slots),
            size: QueueSize::new(bus.size).or(Err(AQL_ERROR_SIZE))?,
            read_index: DeviceAddress::new(bus.read_index),
        };
        let first = read_index.unwrap_or(PacketId::new(bus.first));
        BusConsumer::new(Callbacks(bus), ring, first).map(Self::Bus).map_err(attach_status)
    }

    pub(crate) fn read_index(&self) -> PacketId {
        match self {
            Self::Mapped(consumer) => aql_queue::Ring::read_index(consumer.ring()),
            Self::Bus(consumer) => consumer.read_index(),
        }
    }

    fn inner(&mut self) -> &mut dyn PacketSource {
        match self {
            Self::Mapped(consumer) => consumer,
            Self::Bus(consumer) => consumer,
        }
    }
}

impl PacketSource for Source {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        self.inner().fetch()
    }

    fn retire(&mut self, end: PacketId) {
        self.inner().retire(end);
    }

    fn poll_fetch(&mut self) -> Result<Poll<Option<(PacketId, Packet)>>, Fault> {
        self.inner().poll_fetch()
    }

    fn poll_retire(&mut self, end: PacketId) -> Result<Poll<()>, Fault> {
        self.inner().poll_retire(end)
    }

    fn poll_write_back(&mut self, id: PacketId, packet: &Packet) -> Result<Poll<()>, Status> {
        self.inner().poll_write_back(id, packet)
    }

    fn seek(&mut self, next: PacketId) -> Result<(), Status> {
        self.inner().seek(next)
    }
}
