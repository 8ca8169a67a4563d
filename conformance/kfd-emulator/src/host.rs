//! Access to memory that the program can see too. Every raw pointer of the emulator ends here.

use std::ffi::c_void;
use std::fs::File;
use std::marker::PhantomData;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use aql_queue::{Consumer, NoDoorbell, RingPointers, SharedRing};
use memmap2::{MmapOptions, MmapRaw};
use rustix::io::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// An address in the calling program, as found in an ioctl's argument.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct UserAddress(u64);

impl UserAddress {
    /// Replaces the address with a file offset, for the one field that is used as both.
    pub(crate) fn from_offset(offset: u64) -> Self {
        Self(offset)
    }

    fn pointer<T>(self) -> Result<*mut T, Errno> {
        (self.0 != 0).then(|| ptr::with_exposed_provenance_mut(self.0 as usize)).ok_or(Errno::FAULT)
    }
}

/// The program's side of one ioctl: the counterpart of the kernel's `copy_from_user`.
pub(crate) struct Caller {
    argument: UserAddress,
    size: usize,
}

impl Caller {
    /// # Safety
    ///
    /// `argument` is null or addresses `size` writable bytes. Each array or descriptor that they name
    /// is valid during the call, and memory that they register stays mapped until it is freed.
    pub(crate) unsafe fn new(argument: *mut c_void, size: usize) -> Self {
        Self { argument: UserAddress(argument.expose_provenance() as u64), size }
    }

    /// Lets `handle` edit the argument. As in the kernel, bytes that the program's version of the
    /// structure lacks read as zero, and those it adds are left alone.
    pub(crate) fn with_argument<T: FromBytes + IntoBytes + Immutable>(
        &self,
        handle: impl FnOnce(&mut T) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let theirs = self.argument.pointer::<u8>()?;
        let size = self.size.min(size_of::<T>());
        let mut argument = T::new_zeroed();
        // SAFETY: both sides hold `size` bytes, theirs by the contract of `new`.
        unsafe { theirs.copy_to(argument.as_mut_bytes().as_mut_ptr(), size) };
        handle(&mut argument)?;
        // SAFETY: as above.
        unsafe { theirs.copy_from(argument.as_bytes().as_ptr(), size) };
        Ok(())
    }

    pub(crate) fn read<T: FromBytes>(
        &self,
        array: UserAddress,
        count: u32,
    ) -> Result<Vec<T>, Errno> {
        // SAFETY: the argument names this array, so it is valid by the contract of `new`.
        (0..count as usize)
            .map(|i| Ok(unsafe { array.pointer::<T>()?.add(i).read_unaligned() }))
            .collect()
    }

    pub(crate) fn write<T: IntoBytes + Immutable>(
        &self,
        array: UserAddress,
        items: &[T],
    ) -> Result<(), Errno> {
        let theirs = array.pointer::<u8>()?;
        let bytes = items.as_bytes();
        // SAFETY: the argument names this array, so it is valid by the contract of `new`.
        unsafe { theirs.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// A descriptor that the argument names.
    pub(crate) fn descriptor(&self, fd: RawFd) -> Result<BorrowedFd<'_>, Errno> {
        // SAFETY: it is not -1, and stays open during the call by the contract of `new`.
        (fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) }).ok_or(Errno::BADF)
    }

    /// The program's own memory, which it registers with the driver.
    pub(crate) fn pin(&self, start: UserAddress, len: usize) -> Result<Pages, Errno> {
        Ok(Pages { start: start.pointer()?, len, _mapping: None })
    }
}

/// The memory behind an allocation, valid as long as this value lives.
#[derive(Debug)]
pub(crate) struct Pages {
    start: *mut u8,
    len: usize,
    _mapping: Option<MmapRaw>,
}

// SAFETY: the memory belongs to no thread, and is reached only through `Span`.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub(crate) fn map(file: &File, offset: u64, len: usize) -> Result<Self, Errno> {
        let mapping =
            MmapOptions::new().offset(offset).len(len).map_raw(file).map_err(|_| Errno::NOMEM)?;
        Ok(Self { start: mapping.as_mut_ptr(), len, _mapping: Some(mapping) })
    }

    pub(crate) fn span(&self) -> Span<'_> {
        Span { start: self.start, len: self.len, pages: PhantomData }
    }
}

/// Bytes that the program may be using at the same time, so no plain reference to them is formed.
///
/// Like a real device's transfers, the copies are ordered only by the program's own use of packet
/// headers and signals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span<'a> {
    start: *mut u8,
    len: usize,
    pages: PhantomData<&'a Pages>,
}

impl<'a> Span<'a> {
    pub(crate) fn get(self, offset: usize, len: usize) -> Option<Self> {
        let start = self.start.wrapping_add(offset);
        (offset.checked_add(len)? <= self.len).then_some(Self { start, len, ..self })
    }

    pub(crate) fn read(self, bytes: &mut [u8]) {
        assert_eq!(bytes.len(), self.len);
        // SAFETY: the span is valid for `'a`, and the lengths are equal.
        unsafe { self.start.copy_to(bytes.as_mut_ptr(), self.len) }
    }

    pub(crate) fn write(self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.len);
        // SAFETY: the span is valid for `'a`, and the lengths are equal.
        unsafe { self.start.copy_from(bytes.as_ptr(), self.len) }
    }

    pub(crate) fn fill(self, byte: u8) {
        // SAFETY: the span is valid for `'a`.
        unsafe { self.start.write_bytes(byte, self.len) }
    }

    /// The word at `offset`, unless it is out of bounds or misaligned.
    pub(crate) fn u32_at(self, offset: usize) -> Option<&'a AtomicU32> {
        let word = self.get(offset, 4)?.start.cast::<u32>();
        // SAFETY: it is aligned and valid for `'a`, and no plain reference to it exists here.
        word.is_aligned().then(|| unsafe { AtomicU32::from_ptr(word) })
    }

    /// The word at `offset`, unless it is out of bounds or misaligned.
    pub(crate) fn u64_at(self, offset: usize) -> Option<&'a AtomicU64> {
        let word = self.get(offset, 8)?.start.cast::<u64>();
        // SAFETY: it is aligned and valid for `'a`, and no plain reference to it exists here.
        word.is_aligned().then(|| unsafe { AtomicU64::from_ptr(word) })
    }
}

/// The consumer of a queue, with the memory that it needs.
#[derive(Debug)]
pub(crate) struct MappedRing {
    consumer: Consumer<SharedRing>,
    parts: [Arc<Pages>; 3],
}

impl MappedRing {
    /// The parts are the slots, the write index and the read index, each as pages and an offset.
    pub(crate) fn new(parts: [(Arc<Pages>, usize); 3], slots: u32) -> Option<Self> {
        let start = |part: usize, len| Some(parts[part].0.span().get(parts[part].1, len)?.start);
        let pointers = RingPointers {
            slots: start(0, slots as usize * size_of::<aql_core::Packet>())?.cast(),
            size: slots,
            write_index: start(1, 8)?.cast(),
            read_index: start(2, 8)?.cast(),
        };
        // SAFETY: the pointers were checked against pages that this value keeps, and a GPU
        // halts if the program takes one away. The program made this queue for us to consume.
        let consumer = unsafe { Consumer::new(SharedRing::attach(pointers, NoDoorbell).ok()?) };
        Some(Self { consumer, parts: parts.map(|(pages, _)| pages) })
    }

    pub(crate) fn uses(&self, pages: &Arc<Pages>) -> bool {
        self.parts.iter().any(|part| Arc::ptr_eq(part, pages))
    }

    pub(crate) fn ring(&self) -> &impl aql_queue::Ring {
        self.consumer.ring()
    }

    pub(crate) fn next_id(&self) -> aql_core::PacketId {
        self.consumer.next_id()
    }

    pub(crate) fn source(&mut self) -> &mut impl aql_queue::PacketSource {
        &mut self.consumer
    }
}
