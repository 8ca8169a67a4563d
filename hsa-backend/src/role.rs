//! Tells the race detector on whose behalf a thread touches signals and memory.
//!
//! When the program loads a signal, the mock assumes that it now knows which work has finished. This
//! crate also loads signals for itself, to free what work held and to start copies. If those loads
//! counted, a race would be hidden whenever its first access happened to finish early.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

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
    /// It is not part of the role, which every submission sets and so must be cheap to copy.
    static COPY_LABEL: RefCell<Option<Arc<str>>> = const { RefCell::new(None) };
}

/// Says what races are to call the transfers that this thread starts from now on.
pub(crate) fn set_copy_label(label: Option<Arc<str>>) {
    COPY_LABEL.set(label);
}

pub(crate) fn copy_label() -> Option<Arc<str>> {
    COPY_LABEL.with_borrow(Clone::clone)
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
