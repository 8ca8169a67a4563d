//! Tells the race detector on whose behalf a thread touches signals and memory.
//!
//! When the program loads a signal, the mock assumes that it now knows which work has finished. This
//! crate also loads signals for itself, to free what work held and to start copies. If those loads
//! counted, a race would be hidden whenever its first access happened to finish early.

use std::cell::Cell;

use aql_core::SignalHandle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The user's program.
    Program,
    /// This crate itself. What the thread sees does not order later work.
    Bookkeeping,
    /// The copy that completes this signal.
    Copy(SignalHandle),
}

thread_local! {
    static CURRENT: Cell<Role> = const { Cell::new(Role::Program) };
}

impl Role {
    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    /// Runs `work` in this role.
    #[inline]
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let _outer = Restore(CURRENT.replace(self));
        work()
    }
}

struct Restore(Role);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}
