//! Keeps what a patch has replaced alive for the submissions that came before the patch.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::operation::Access;

/// A place in a list of replaced things, which holds everything after it. The batch has the end, and
/// each submission has what was the end in its time.
#[derive(Clone, Default)]
pub(super) struct Retired(Arc<Link>);

#[derive(Default)]
struct Link(OnceLock<(Access, Retired)>);

impl Retired {
    /// Adds `old` at the end, which this must be and then is again. With no submission in flight,
    /// `old` is dropped.
    pub(super) fn push(&mut self, old: Access) {
        if Arc::strong_count(&self.0) > 1 {
            let (_, end) = self.0.0.get_or_init(|| (old, Self::default()));
            *self = end.clone();
        }
    }
}

impl Drop for Link {
    /// A long list would overflow the stack if each link dropped the next.
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some((_, Retired(link))) = next {
            next = Arc::into_inner(link).and_then(|mut link| link.0.take());
        }
    }
}

impl fmt::Debug for Retired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retired").finish_non_exhaustive()
    }
}
