//! A driver's queue as the ring protocols see it.

use std::sync::Arc;

use aql_core::PacketId;
use aql_queue::{
    ConsumerRing, HardwareDoorbell, ProducerRing, Ring, RingMemory, SharedRing, SharedWriteIndex,
    Slots, forward_ring,
};

use super::functions::QueueFunctions;
use super::lifecycle::Core;
use crate::Error;
use crate::driver::DriverQueue;

/// How producers reach a queue's indices and doorbell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Through the runtime's functions, which is right in every case.
    #[default]
    Runtime,
    /// By plain loads and stores, which saves a few calls for each batch. It is refused unless the
    /// doorbell is a hardware one. Profilers that replace the runtime's functions cannot be detected
    /// and lose track of the queue, and under WSL such a store does not reach the GPU.
    Direct,
}

/// The ring of a [`Queue`](crate::Queue). Slots are always written in place.
#[derive(Debug)]
pub struct QueueRing {
    /// Borrowed from `driver`, like `direct` and `functions`.
    slots: Slots<'static>,
    direct: Option<SharedRing<HardwareDoorbell>>,
    functions: Option<QueueFunctions>,
    memory: RingMemory,
    driver: Arc<dyn DriverQueue>,
    /// It says when the doorbell must be left alone. A raw or borrowed queue's never is.
    core: Option<Arc<Core>>,
}

impl QueueRing {
    pub(super) fn new(
        driver: Arc<dyn DriverQueue>,
        access: Access,
        core: Option<Arc<Core>>,
    ) -> Result<Self, Error> {
        // SAFETY: the slots stay in place while the driver's queue lives. We hold it, and lend
        // them out for no longer than `self`.
        let slots = unsafe { std::mem::transmute::<Slots<'_>, Slots<'static>>(driver.slots()) };
        // SAFETY: the view is private, and goes with our hold on the driver's queue.
        let direct = (access == Access::Direct).then(|| unsafe { driver.direct() }).transpose()?;
        Ok(Self {
            slots,
            direct,
            functions: driver.functions(),
            memory: driver.memory(),
            driver,
            core,
        })
    }

    #[inline]
    fn is_doorbell_on(&self) -> bool {
        self.core.as_ref().is_none_or(|core| !core.state.is_doorbell_off())
    }
}

/// Calls a method by the quickest route that the ring has.
macro_rules! route {
    ($ring:ident.$method:ident($($arg:ident),*)) => {
        match (&$ring.direct, &$ring.functions) {
            (Some(direct), _) => direct.$method($($arg),*),
            (None, Some(functions)) => functions.$method($($arg),*),
            (None, None) => $ring.driver.$method($($arg),*),
        }
    };
}

// SAFETY: all routes lead to one ring, which `driver` keeps live, and each makes this trait's promises.
unsafe impl Ring for QueueRing {
    #[inline]
    fn slots(&self) -> Slots<'_> {
        self.slots
    }

    #[inline]
    fn read_index(&self) -> PacketId {
        match &self.direct {
            Some(direct) => direct.read_index(),
            None => self.driver.read_index(),
        }
    }

    #[inline]
    fn write_index(&self) -> PacketId {
        // SAFETY: we hold the driver's queue.
        unsafe { route!(self.write_index()) }
    }
}

// SAFETY: as for `Ring`.
unsafe impl ProducerRing for QueueRing {
    #[inline]
    unsafe fn set_write_index(&self, end: PacketId) {
        if self.is_doorbell_on() {
            // SAFETY: the caller's promise is passed on.
            unsafe { route!(self.set_write_index(end)) }
        }
    }

    #[inline]
    unsafe fn ring_doorbell(&self, last: PacketId) {
        if self.is_doorbell_on() {
            // SAFETY: the caller's promise is passed on.
            unsafe { route!(self.ring_doorbell(last)) }
        }
    }

    #[inline]
    unsafe fn announce(&self, end: PacketId) {
        if self.is_doorbell_on() {
            // SAFETY: the caller's promise is passed on.
            unsafe { route!(self.announce(end)) }
        }
    }

    #[inline(always)]
    fn fence(&self) {
        if self.needs_fence() {
            std::hint::cold_path();
            match &self.direct {
                Some(direct) => direct.fence(),
                None => self.driver.fence(),
            }
        }
    }

    #[inline]
    fn needs_fence(&self) -> bool {
        self.memory == RingMemory::WriteCombined
    }
}

// SAFETY: as for `Ring`.
unsafe impl SharedWriteIndex for QueueRing {
    #[inline]
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        // SAFETY: the caller's promise is passed on.
        unsafe { route!(self.compare_exchange_write_index(current, new)) }
    }
}

/// The consumer's side of a soft queue.
#[derive(Debug)]
pub(super) struct SoftRing(Arc<dyn DriverQueue>);

impl SoftRing {
    pub(super) fn new(driver: Arc<dyn DriverQueue>) -> Option<Self> {
        driver.consumer_side().is_some().then_some(Self(driver))
    }
}

// SAFETY: the driver's queue is never replaced.
forward_ring!(unsafe impl Ring for SoftRing, |ring| *ring.0);

// SAFETY: as for `Ring`.
unsafe impl ConsumerRing for SoftRing {
    unsafe fn set_read_index(&self, end: PacketId) {
        if let Some(ring) = self.0.consumer_side() {
            // SAFETY: the caller's promise is passed on.
            unsafe { ring.set_read_index(end) }
        }
    }
}
