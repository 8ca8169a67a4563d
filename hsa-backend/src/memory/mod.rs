//! Memory that an agent can reach.

mod allocate;
mod blocking;
mod kernargs;
mod kind;
pub(crate) mod words;

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use aql_core::DeviceAddress;

pub(crate) use self::blocking::COPY_TIMEOUT;
pub(crate) use self::kernargs::KernargMemory;
pub use self::kind::MemoryKind;
use crate::driver::DriverMemory;
use crate::owned::Owned;
use crate::wait::CLEANUP;
use crate::{Agent, Error};

/// An allocation, or a [view](Self::view) of a part of one. Clones and views refer to the same
/// allocation, which is freed with the last of them.
///
/// It is reached by copies, never by reference, since the agent may be changing it. Offsets and
/// lengths are in bytes.
#[derive(Clone, Debug)]
pub struct Buffer {
    allocation: Arc<Allocation>,
    offset: usize,
    len: usize,
}

#[derive(Debug)]
struct Allocation {
    driver: Owned<dyn DriverMemory>,
    address: DeviceAddress,
    len: usize,
    kind: MemoryKind,
    is_exposed: AtomicBool,
}

impl Buffer {
    fn new(driver: Owned<dyn DriverMemory>, kind: MemoryKind, len: usize) -> Self {
        let address = driver.address();
        let allocation = Allocation { driver, address, len, kind, is_exposed: false.into() };
        Self { allocation: Arc::new(allocation), offset: 0, len }
    }

    /// The `len` bytes from `offset` on, as a buffer. It costs as little as a clone.
    ///
    /// On the mock, a kernel that is given a view may touch no other part of its allocation, unless
    /// the launch also takes or retains that part.
    pub fn view(&self, offset: usize, len: usize) -> Result<Self, Error> {
        words::check(offset, len, self.len)?;
        Ok(Self { allocation: Arc::clone(&self.allocation), offset: self.offset + offset, len })
    }

    /// Where the agent sees it.
    #[inline]
    pub fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.allocation.address.get() + self.offset as u64)
    }

    /// Where the host sees it, unless it is device memory. This need not equal the address.
    ///
    /// A [`Stream`](crate::Stream) cannot see writes through a pointer. So from now on it gives a
    /// system-scope acquire to each launch that has any part of the allocation.
    pub fn as_ptr(&self) -> Option<NonNull<u8>> {
        let start = NonNull::from(self.driver().words()?).cast::<u8>();
        self.expose();
        NonNull::new(start.as_ptr().wrapping_add(self.offset))
    }

    /// Its length.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether its length is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its kind.
    pub fn kind(&self) -> MemoryKind {
        self.allocation.kind
    }

    /// The agent that it was allocated for.
    #[inline]
    pub fn agent(&self) -> &Agent {
        self.allocation.driver.agent()
    }

    /// Lets another GPU use the whole allocation, at the same address, until it is freed.
    ///
    /// A [`Stream`](crate::Stream) cannot see another GPU's writes. So from now on it gives a
    /// system-scope acquire to each launch that has any part of the allocation.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] for device memory that `agent` has no link to. Host memory can always
    /// be shared among the agents of one runtime.
    pub fn share_with(&self, agent: &Agent) -> Result<(), Error> {
        self.allocation.driver.share_with(agent, "buffer", || {
            self.driver().share_with(agent.running()?).map(|()| self.expose())
        })
    }

    #[inline]
    pub(crate) fn check_usable_by(&self, agent: &Agent) -> Result<(), Error> {
        self.allocation.driver.check_usable_by(agent, "buffer", self.address())
    }

    /// Whether something other than this crate and the buffer's own GPU may write to it.
    #[inline]
    pub(crate) fn is_exposed(&self) -> bool {
        self.allocation.is_exposed.load(Relaxed)
    }

    fn expose(&self) {
        self.allocation.is_exposed.store(true, Relaxed);
    }

    /// The whole allocation, if the host can reach it.
    pub(crate) fn words(&self) -> Option<&[AtomicU32]> {
        self.driver().words()
    }

    /// # Safety
    ///
    /// As for [`DriverMemory::take_u64`].
    pub(crate) unsafe fn take_u64(&self, offset: usize) -> u64 {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.driver().take_u64(self.offset + offset) }
    }

    pub(crate) fn host_address(&self) -> Option<u64> {
        self.driver().words().map(|words| (words.as_ptr().addr() + self.offset) as u64)
    }

    /// Drops this handle, but leaves any freeing to the cleanup thread, whose lease must be held.
    /// Freeing is slow, and runs a user's code if the memory was registered or borrowed.
    pub(crate) fn free_later(self) {
        if let Some(last) = Arc::into_inner(self.allocation) {
            CLEANUP.run_soon(|| drop(last));
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.len == self.allocation.len
    }

    /// A number that differs from that of every other live allocation.
    #[inline]
    pub(crate) fn allocation_id(&self) -> usize {
        Arc::as_ptr(&self.allocation).addr()
    }

    #[inline]
    fn driver(&self) -> &dyn DriverMemory {
        &*self.allocation.driver
    }
}
