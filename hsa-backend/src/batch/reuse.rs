//! Shared values whose storage is used again once the last holder has let go.

use std::ops::Deref;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub(crate) trait Reusable {
    /// Lets go of everything but its storage.
    fn clear(&mut self);
}

/// Unused values. Its lock is never held while one is cleared.
#[derive(Debug, Default)]
pub(super) struct FreeList<T>(Mutex<Vec<Arc<Entry<T>>>>);

#[derive(Debug)]
struct Entry<T> {
    value: T,
    home: Weak<FreeList<T>>,
}

impl<T: Reusable> FreeList<T> {
    /// Has `fill` fill an empty value. `make` makes that if none is free.
    pub(super) fn take<E>(
        self: &Arc<Self>,
        make: impl FnOnce() -> Result<T, E>,
        fill: impl FnOnce(&mut T) -> Result<(), E>,
    ) -> Result<Pooled<T>, E> {
        let unused = self.0.lock().pop();
        let entry = match unused {
            Some(entry) => entry,
            None => Arc::new(Entry { value: make()?, home: Arc::downgrade(self) }),
        };
        let mut pooled = Pooled(Some(entry));
        fill(pooled.get_mut().expect("an unused value has no clone")).map(|()| pooled)
    }
}

/// A shared value. The last clone to be dropped empties it and returns it to its list.
#[derive(Debug)]
pub(crate) struct Pooled<T: Reusable>(Option<Arc<Entry<T>>>);

impl<T: Reusable> Pooled<T> {
    /// `None` while it has clones.
    pub(super) fn get_mut(&mut self) -> Option<&mut T> {
        // A look at the count spares a shared value an atomic exchange.
        let entry = self.0.as_mut().filter(|entry| Arc::strong_count(entry) == 1)?;
        Some(&mut Arc::get_mut(entry)?.value)
    }
}

impl<T: Reusable> Clone for Pooled<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Reusable> Deref for Pooled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("only `drop` takes the entry").value
    }
}

impl<T: Reusable> Drop for Pooled<T> {
    fn drop(&mut self) {
        // If the last two clones go at once, neither gets past here and the value is simply freed.
        let Some(value) = self.get_mut() else { return };
        value.clear();
        if let Some(entry) = self.0.take()
            && let Some(home) = entry.home.upgrade()
        {
            home.0.lock().push(entry);
        }
    }
}
