//! For whom a thread is touching signals and memory.
//!
//! The mock takes a load of a signal to tell the program what has finished. This crate also loads
//! signals for itself, to free what work held and to start copies. If those loads counted, a race would
//! be hidden whenever its first half happened to be over in time.

use std::cell::Cell;

use aql_core::SignalHandle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Program,
    /// What the thread sees orders nothing.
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
