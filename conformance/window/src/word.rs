//! Memory that the other side may be changing, as atomic words.

use core::cell::UnsafeCell;
use core::fmt;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A little-endian 32-bit word.
#[derive(Debug)]
#[repr(transparent)]
pub struct Word(AtomicU32);

impl Word {
    /// Loads it with acquire order.
    #[inline]
    pub fn load(&self) -> u32 {
        u32::from_le(self.0.load(Acquire))
    }

    /// Stores it with release order.
    #[inline]
    pub fn store(&self, value: u32) {
        self.0.store(value.to_le(), Release);
    }

    /// Copies `words` to `bytes`, in no order, for as far as both hold whole words.
    #[inline]
    pub fn read_all(words: &[Self], bytes: &mut [u8]) {
        for (word, value) in words.iter().zip(bytes.as_chunks_mut().0) {
            *value = word.0.load(Relaxed).to_ne_bytes();
        }
    }

    /// Copies `bytes` to `words`, in no order, for as far as both hold whole words.
    #[inline]
    pub fn write_all(words: &[Self], bytes: &[u8]) {
        for (word, value) in words.iter().zip(bytes.as_chunks().0) {
            word.0.store(u32::from_ne_bytes(*value), Relaxed);
        }
    }
}

/// Plain data that is copied in and out word by word. A [`Word`] says when it is complete.
#[repr(C, align(4))]
pub struct Record<T>(UnsafeCell<T>);

// SAFETY: every access is atomic, and yields a copy.
unsafe impl<T: Send> Sync for Record<T> {}

impl<T: FromBytes + IntoBytes + Immutable> Record<T> {
    /// Copies it out.
    pub fn get(&self) -> T {
        let mut value = T::new_zeroed();
        Word::read_all(self.words(), value.as_mut_bytes());
        value
    }

    /// Copies `value` in.
    pub fn set(&self, value: &T) {
        Word::write_all(self.words(), value.as_bytes());
    }

    fn words(&self) -> &[Word] {
        const { assert!(size_of::<T>().is_multiple_of(4)) };
        // SAFETY: the cell is aligned for words and has no padding, any bytes are a `T`, and it is
        // never reached in another way.
        unsafe { core::slice::from_raw_parts(self.0.get().cast(), size_of::<T>() / 4) }
    }
}

impl<T: FromBytes + IntoBytes + Immutable + fmt::Debug> fmt::Debug for Record<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}
