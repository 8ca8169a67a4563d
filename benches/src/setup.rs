//! Choosing the runtime and the emulator's settings, before either starts.

use std::env;

use hsa_backend::rocm::{self, Unavailable};

use crate::Case;
use crate::case::Needs;
use crate::launch::HipApi;

const GFX: &str = "KFD_EMULATOR_GFX";
const KERNELS: &str = "KFD_EMULATOR_KERNELS";
const POLL_US: &str = "KFD_EMULATOR_POLL_US";

/// Readies the process for `cases`. Settings that the user has made are kept.
///
/// # Safety
///
/// It changes the environment and forks, so the process must have one thread.
pub unsafe fn prepare(cases: &[Case]) {
    let needs = cases.iter().map(|case| case.needs).max().unwrap_or(Needs::Nothing);
    if needs == Needs::Nothing {
        return;
    }
    // The first ROCr to be loaded serves the whole process, and HIP works only with its own.
    let load_hip = || {
        if needs == Needs::Hip {
            let _ = HipApi::get();
        }
    };
    // The emulator takes an empty variable for an unset one.
    let is_unset = |name| env::var_os(name).is_none_or(|value| value.is_empty());
    // SAFETY: the caller promises that no other thread is running.
    unsafe {
        if is_unset(POLL_US) {
            // Far longer than a burst, so that a poll seldom takes a cache line during one.
            env::set_var(POLL_US, "1000");
        }
        if is_unset(KERNELS) {
            // The twins still count each launch, and leave the caches warmer than the interpreter.
            env::set_var(KERNELS, "skip");
        }
        if is_unset(GFX) {
            env::set_var(GFX, "gfx942");
            // A runtime starts only once in a process, so a child finds out what it knows.
            let is_unknown = in_child(|| {
                load_hip();
                matches!(rocm::open(0), Err(Unavailable::UnknownGpu { .. }))
            });
            if is_unknown {
                env::remove_var(GFX);
            }
        }
    }
    load_hip();
}

/// Whether `question` gives `true` in a copy of this process.
///
/// # Safety
///
/// The process must have one thread.
#[cfg(target_os = "linux")]
unsafe fn in_child(question: impl FnOnce() -> bool) -> bool {
    const YES: libc::c_int = 10;
    let mut status = 0;
    // SAFETY: no other thread can hold a lock that the child needs.
    unsafe {
        match libc::fork() {
            -1 => false,
            0 => {
                // The runtime warns of a GPU that it does not know, and the user chose none.
                libc::dup2(libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY), libc::STDERR_FILENO);
                libc::_exit(if question() { YES } else { 0 })
            }
            child => {
                libc::waitpid(child, &mut status, 0) == child
                    && libc::WIFEXITED(status)
                    && libc::WEXITSTATUS(status) == YES
            }
        }
    }
}

/// The emulator exists only on Linux.
#[cfg(not(target_os = "linux"))]
unsafe fn in_child(_: impl FnOnce() -> bool) -> bool {
    false
}
