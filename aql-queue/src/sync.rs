//! The one place where loom replaces the atomics, so that the checked code is the shipped code.

/// Atomics that another bus master sees as atomic.
#[cfg(not(all(loom, feature = "loom")))]
pub(crate) use core::sync::atomic as bus;
#[cfg(all(loom, feature = "loom"))]
pub(crate) use loom::sync::atomic as bus;

/// Atomics for this chip alone, which may be made by masking interrupts.
#[cfg(target_has_atomic = "64")]
pub(crate) use bus as chip;
#[cfg(not(target_has_atomic = "64"))]
#[allow(unused_imports, reason = "a chip with no read-modify-write has no use for it")]
pub(crate) mod chip {
    pub(crate) use portable_atomic::*;

    // Where there is a compare-and-swap, portable-atomic ignores its `critical-section` feature.
    #[cfg(all(feature = "critical-section", target_has_atomic = "ptr"))]
    pub(crate) use super::locked::AtomicU64;
}

#[cfg(all(feature = "critical-section", target_has_atomic = "ptr", not(target_has_atomic = "64")))]
mod locked;

/// Keeps its items only where `chip::AtomicU64` is native or holds interrupts off. Elsewhere it would
/// be a spinlock, on which an interrupt handler can deadlock.
macro_rules! with_counters {
    ($($item:item)*) => {$(
        #[cfg(any(
            target_has_atomic = "64",
            feature = "unsafe-assume-single-core",
            feature = "critical-section",
        ))]
        $item
    )*};
}

/// A `const fn`, except under loom, whose atomics cannot be made in one.
macro_rules! const_fn {
    ($(#[$meta:meta])* $vis:vis const fn $($rest:tt)*) => {
        #[cfg(not(all(loom, feature = "loom")))]
        $(#[$meta])* $vis const fn $($rest)*
        #[cfg(all(loom, feature = "loom"))]
        $(#[$meta])* $vis fn $($rest)*
    };
}

/// An array of `$value`s, for use in a `const_fn!`.
macro_rules! array_of {
    ($value:expr; $length:expr) => {{
        #[cfg(not(all(loom, feature = "loom")))]
        let array = [const { $value }; $length];
        #[cfg(all(loom, feature = "loom"))]
        let array = core::array::from_fn(|_| $value);
        array
    }};
}

with_counters! {
    /// Gives a value its own pair of cache lines, where cores would otherwise fight over them.
    #[derive(Debug)]
    #[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), repr(align(128)))]
    pub(crate) struct Padded<T>(pub(crate) T);
}
