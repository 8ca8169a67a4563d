//! Turning the agent's addresses into references, with every one checked.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use aql_core::{DeviceAddress, SignalHandle};
use aql_queue::{RingPointers, Slot};

use crate::{Header, Queue, Signal, Word};

/// A type that can be viewed in a window.
///
/// # Safety
///
/// It must be valid for any bytes, and reach them only by atomic operations.
pub unsafe trait Shared: Sync {}

macro_rules! shared {
    ($($type:ty),*) => {$(
        // SAFETY: it consists of atomic integers and of records, which are copied as such.
        unsafe impl Shared for $type {}
    )*};
}
shared!(AtomicU32, Word, Header, Queue, Signal, Slot);

/// The shared memory, as either side reaches it.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a> {
    start: *mut u8,
    size: usize,
    base: DeviceAddress,
    memory: PhantomData<&'a [AtomicU32]>,
}

// SAFETY: the pointer stands for a shared reference to atomics.
unsafe impl Send for Window<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Window<'_> {}

impl<'a> Window<'a> {
    /// A window starts on a multiple of this, for both sides, and its size is a multiple too.
    pub const ALIGNMENT: usize = 4096;

    /// Views `size` bytes at `start`, which the agent knows as `base`.
    ///
    /// # Safety
    ///
    /// `start` must be a multiple of [`ALIGNMENT`](Self::ALIGNMENT), and `size` no less than it. The
    /// memory must stay readable and writable for `'a`, and be reached only through windows. Two
    /// threads of this program must not use the same bytes as different types at once.
    pub const unsafe fn new(start: *mut u8, size: usize, base: DeviceAddress) -> Self {
        Self { start, size, base, memory: PhantomData }
    }

    /// The agent's address of the first byte.
    pub const fn base(&self) -> DeviceAddress {
        self.base
    }

    /// The size in bytes.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The header.
    #[inline]
    pub const fn header(&self) -> &'a Header {
        // SAFETY: the caller of `new` gave room and alignment for a header, which is `Shared`.
        unsafe { &*self.start.cast() }
    }

    /// The `count` values at `address`, if they are aligned and lie within the window.
    #[inline]
    pub fn slice<T: Shared>(&self, address: DeviceAddress, count: usize) -> Option<&'a [T]> {
        let offset = usize::try_from(address.get().checked_sub(self.base.get())?).ok()?;
        let fits = count.checked_mul(size_of::<T>())? <= self.size.checked_sub(offset)?;
        let first = self.start.wrapping_add(offset).cast::<T>();
        // SAFETY: the range is aligned and within memory that lives for `'a`, and `T` is `Shared`.
        (fits && first.is_aligned()).then(|| unsafe { core::slice::from_raw_parts(first, count) })
    }

    /// The value at `address`, if it is aligned and lies within the window.
    #[inline]
    pub fn get<T: Shared>(&self, address: DeviceAddress) -> Option<&'a T> {
        self.slice(address, 1)?.first()
    }

    /// The signal with this handle, if it lies within the window.
    #[inline]
    pub fn signal(&self, handle: SignalHandle) -> Option<&'a Signal> {
        self.get(DeviceAddress::new(handle.get()))
    }

    /// The parts of the ring that `queue` describes, if its slots lie within the window.
    pub fn ring(&self, queue: &'a Queue) -> Option<RingPointers> {
        let descriptor = queue.descriptor.get();
        let ring = descriptor.base_address.get();
        let size = descriptor.size.get();
        let slots = self.slice(DeviceAddress::new(ring), usize::try_from(size).ok()?)?;
        Some(queue.ring(slots))
    }
}
