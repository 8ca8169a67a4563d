//! The fences that Rust's memory model has no name for. Loom cannot check these.

/// Runs `$instruction`, and keeps the compiler from moving any memory access across it.
#[allow(unused_macros, reason = "some targets have only the portable fence")]
macro_rules! barrier {
    ($instruction:literal) => {
        // SAFETY: a fence changes no register, flag or memory.
        unsafe { core::arch::asm!($instruction, options(nostack, preserves_flags)) }
    };
}

/// Makes this core's stores to write-combined memory visible before its later stores.
#[inline]
pub(super) fn write_combining() {
    #[cfg(target_arch = "x86_64")]
    barrier!("sfence");
    #[cfg(target_arch = "aarch64")]
    barrier!("dsb st");
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    barrier!("fence ow, ow");
    #[cfg(not(any(
        target_arch = "x86_64",
        target_arch = "aarch64",
        target_arch = "riscv32",
        target_arch = "riscv64",
    )))]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}

/// Orders a store to a device register against memory accesses on the other side of the call,
/// those that this core has seen other cores make included.
#[cfg(target_has_atomic = "64")]
#[inline]
pub(super) fn device() {
    // Uncached stores already keep their place among ordinary ones.
    #[cfg(target_arch = "x86_64")]
    barrier!("");
    #[cfg(target_arch = "aarch64")]
    barrier!("dmb osh");
    #[cfg(target_arch = "riscv64")]
    barrier!("fence iorw, iorw");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")))]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}
