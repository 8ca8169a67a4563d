//! The primitives of the modules that loom checks. Its models supply their own in place of these.

pub(crate) use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use parking_lot::{Mutex, MutexGuard};
