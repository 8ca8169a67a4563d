//! What a driver has made, tied to its agent.

use std::ops::Deref;
use std::{fmt, mem};

use crate::Agent;

/// A driver's signal, memory or code. It is leaked, not freed, if its agent may still be running
/// raw packets of a queue that could not be stopped.
pub(crate) struct Owned<T: ?Sized> {
    object: Option<Box<T>>,
    agent: Agent,
}

impl<T: ?Sized> Owned<T> {
    pub(crate) fn new(agent: Agent, object: Box<T>) -> Self {
        Self { object: Some(object), agent }
    }

    pub(crate) fn agent(&self) -> &Agent {
        &self.agent
    }
}

impl<T: ?Sized> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.object.as_ref().expect("only `drop` takes the object")
    }
}

impl<T: ?Sized> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.agent.may_free() {
            mem::forget(self.object.take());
        }
    }
}

impl<T: fmt::Debug + ?Sized> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
