//! Reads the host's memory with asynchronous copies, which cross the bus together. Atomic loads
//! from one cache line would take a trip each.

use core::arch::{asm, global_asm};

/// The bytes that one copy instruction moves, and their alignment.
const UNIT: usize = 16;
/// The bytes moved in one trip.
const STAGE: usize = 2048;

/// Copies each of `from` to its place in `to`, past the L1 cache.
///
/// # Safety
///
/// `from` must lie in the window. Its type must be as large as `T`, at least as aligned, and hold
/// only bytes that make a valid `T`.
#[inline]
pub(crate) unsafe fn copy<S, T: Copy>(from: &[S], to: &mut [T]) {
    let count = const { STAGE / size_of::<T>() };
    for (from, to) in from.chunks(count).zip(to.chunks_mut(count)) {
        let start = from.as_ptr().addr();
        let stage = stage();
        let skew = start % UNIT;
        // SAFETY: the window begins and ends on a unit, so the units around `from` are within it.
        // The stage has room for them, and the skew keeps each value as aligned as it was.
        unsafe {
            for offset in (0..skew + size_of_val(from)).step_by(UNIT) {
                asm!(
                    "{{ .reg .u64 to; cvta.to.shared.u64 to, {};",
                    "cp.async.cg.shared.global [to], [{}], 16; }}",
                    in(reg64) stage.add(offset),
                    in(reg64) start - skew + offset,
                );
            }
            asm!("cp.async.wait_all;");
            for (index, value) in to.iter_mut().enumerate().take(from.len()) {
                *value = stage.add(skew).cast::<T>().add(index).read();
            }
        }
    }
}

// Shared memory is the only place that such a copy can go to.
global_asm!(".shared .align 64 .b8 stage[{}];", const STAGE + UNIT);

#[inline]
fn stage() -> *mut u8 {
    let address;
    // SAFETY: it only takes an address.
    unsafe { asm!("cvta.shared.u64 {}, stage;", out(reg64) address, options(pure, nomem)) };
    address
}
