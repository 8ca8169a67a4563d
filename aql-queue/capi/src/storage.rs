//! Rust values in opaque storage that C owns.
//!
//! The first word is a tag, and the value follows at its own alignment. The tag turns the use of
//! storage that is empty, of another type or in the middle of a call into an error code.

use core::ptr::NonNull;

use crate::pointer::checked;
use crate::status::{AQL_ERROR_STATE, Result};

/// An opaque C struct. Its values are never dropped.
pub(crate) trait Opaque: Sized {
    type Value;
    const TAG: usize;
}

/// Checked storage, which may or may not hold a value.
pub(crate) struct Place<S: Opaque> {
    tag: NonNull<usize>,
    value: NonNull<S::Value>,
}

impl<S: Opaque> Place<S> {
    /// # Safety
    ///
    /// A pointer that passes the check must point to an `S`, which only places use while this lives.
    /// If another thread has one, both may call only [`shared`](Self::shared).
    pub(crate) unsafe fn new(storage: *mut S) -> Result<Self> {
        let alignment = const {
            let most_padding = size_of::<usize>() + align_of::<S::Value>();
            assert!(most_padding + size_of::<S::Value>() <= size_of::<S>());
            assert!(align_of::<S>() >= align_of::<usize>());
            align_of::<S::Value>()
        };
        let tag = checked(storage)?.cast::<usize>();
        // SAFETY: the assertions keep the tag, the padding and the value within the storage.
        let value = unsafe {
            let after = tag.add(1);
            after.byte_add(after.addr().get().wrapping_neg() % alignment).cast()
        };
        Ok(Self { tag, value })
    }

    /// The tag of storage that holds a value. It includes the value's offset, so that a copy at an
    /// address that needs other padding counts as empty.
    fn full(&self) -> usize {
        S::TAG ^ self.value.addr().get().wrapping_sub(self.tag.addr().get())
    }

    fn set_tag(&self, tag: usize) {
        // SAFETY: the tag is within the storage, and no other thread uses that.
        unsafe { self.tag.write(tag) }
    }

    pub(crate) fn put(self, value: S::Value) {
        // SAFETY: `new` found room and alignment for it.
        unsafe { self.value.write(value) };
        self.set_tag(self.full());
    }

    pub(crate) fn shared(&self) -> Result<&S::Value> {
        // SAFETY: the tag is within the storage.
        if unsafe { self.tag.read() } != self.full() {
            return Err(AQL_ERROR_STATE);
        }
        // SAFETY: only `put` and `with` store this tag, and both leave a value behind.
        Ok(unsafe { self.value.as_ref() })
    }

    /// Moves the value out.
    pub(crate) fn take(&mut self) -> Result<S::Value> {
        self.shared()?;
        self.set_tag(0);
        // SAFETY: there was a value, and without its tag it is not read again.
        Ok(unsafe { self.value.read() })
    }

    /// Lends the value to `call`. A callback that comes back for it meanwhile finds none.
    pub(crate) fn with<T>(mut self, call: impl FnOnce(&mut S::Value) -> T) -> Result<T> {
        self.shared()?;
        self.set_tag(0);
        // SAFETY: there is a value, and without its tag nobody else gets at it.
        let result = call(unsafe { self.value.as_mut() });
        self.set_tag(self.full());
        Ok(result)
    }
}
