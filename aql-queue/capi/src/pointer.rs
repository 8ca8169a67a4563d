//! Pointers from C. Each is checked before it is followed.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use crate::status::{AQL_ERROR_MISALIGNED, AQL_ERROR_NULL, Result};

pub(crate) fn checked<T>(pointer: *const T) -> Result<NonNull<T>> {
    if !pointer.is_aligned() {
        return Err(AQL_ERROR_MISALIGNED);
    }
    NonNull::new(pointer.cast_mut()).ok_or(AQL_ERROR_NULL)
}

/// # Safety
///
/// A pointer that passes the check must point to a `T`.
pub(crate) unsafe fn read<T: Copy>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    Ok(unsafe { checked(pointer)?.read() })
}

/// The place for a result, which C need not have initialised.
///
/// # Safety
///
/// A pointer that passes the check must point to room for a `T`, which nothing else uses for `'a`.
pub(crate) unsafe fn output<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller's promise.
    Ok(unsafe { checked(pointer)?.cast().as_mut() })
}
