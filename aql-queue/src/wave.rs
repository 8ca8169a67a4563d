//! Lets the lanes of a GPU's wave submit one at a time. On a CPU it does nothing.
//!
//! The lanes of a wave move together, and one that waits holds up the others. So no lane may wait for
//! room while another has a slot that it has not published.

/// A lane's place among those of its wave that make a call together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    First,
    #[cfg_attr(not(target_arch = "amdgpu"), expect(dead_code, reason = "a thread is alone"))]
    Later,
}

#[cfg(not(target_arch = "amdgpu"))]
#[inline(always)]
pub(crate) fn in_turn<T>(mut work: impl FnMut(Turn) -> T) -> T {
    work(Turn::First)
}

/// Runs `work` for one active lane at a time.
#[cfg(target_arch = "amdgpu")]
#[inline(always)]
pub(crate) fn in_turn<T>(mut work: impl FnMut(Turn) -> T) -> T {
    use core::arch::amdgpu::{ballot, mbcnt_hi, mbcnt_lo};

    let lane = mbcnt_hi(u32::MAX, mbcnt_lo(u32::MAX, 0));
    let (mut turn, mut outcome) = (Turn::First, None);
    // All lanes leave together. If each left by itself, the compiler could move `work` after the loop.
    loop {
        let waiting = ballot(outcome.is_none());
        match outcome {
            Some(outcome) if waiting == 0 => return outcome,
            None if waiting.trailing_zeros() == lane => outcome = Some(work(turn)),
            _ => {}
        }
        turn = Turn::Later;
    }
}
