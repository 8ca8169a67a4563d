//! One access, and when two of them race.

use std::ops::RangeInclusive;
use std::sync::Arc;

use aql_core::{FenceScope, PacketId};
use smallvec::SmallVec;

use super::address_set::AddressSet;
use super::clock::{Clock, Progress, Stamp};
use crate::code_object::KernelInfo;
use crate::mock::allocation::Allocation;
use crate::race::{Actor, Missing, Side, Use};

#[derive(Clone, Debug)]
pub(super) struct Access {
    pub stamp: Stamp,
    pub kind: Kind,
    pub author: Author,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Write,
    AtomicWrite,
    Read,
    AtomicRead,
}

impl Kind {
    pub(super) const ALL: [Self; 4] =
        [Self::Write, Self::AtomicWrite, Self::Read, Self::AtomicRead];

    pub(super) fn plain(usage: Use) -> Self {
        if usage == Use::Write { Self::Write } else { Self::Read }
    }

    pub(super) fn atomic(usage: Use) -> Self {
        if usage == Use::Write { Self::AtomicWrite } else { Self::AtomicRead }
    }

    fn usage(self) -> Use {
        if matches!(self, Self::Write | Self::AtomicWrite) { Use::Write } else { Use::Read }
    }

    pub(super) fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicWrite | Self::AtomicRead)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Author {
    Host {
        /// Whether it runs the mock itself, and so knows with no wait what has ended.
        is_stepping: bool,
    },
    /// A copy or a fill, with its label.
    Copy(Option<Arc<str>>),
    Dispatch(Arc<Dispatch>),
}

/// The index and the value of each explicit argument that points to a buffer.
pub(in crate::mock) type Pointers = SmallVec<[(usize, u64); 4]>;

#[derive(Clone, Debug)]
pub(super) struct Dispatch {
    pub queue: u64,
    pub packet: PacketId,
    pub kernel: Arc<KernelInfo>,
    pub label: Option<Arc<str>>,
    pub pointers: Pointers,
    /// Whether its code has run a fence.
    pub has_fenced: bool,
    /// The bytes to which it has made atomic accesses.
    pub atomics: AddressSet,
    /// Whether its atomic stores look like any others, as those of gfx906 and gfx90a do.
    pub hides_atomic_stores: bool,
}

impl Access {
    /// `before` runs from the start of the allocation to the first byte of the race.
    pub(super) fn side(&self, before: RangeInclusive<u64>) -> Side {
        let actor = match &self.author {
            Author::Host { .. } => Actor::Host,
            Author::Copy(label) => Actor::Copy { label: label.as_deref().map(Into::into) },
            Author::Dispatch(it) => Actor::Dispatch {
                queue: it.queue,
                packet: it.packet,
                name: it.kernel.demangled_name().into(),
                label: it.label.as_deref().map(Into::into),
            },
        };
        let pointers = match &self.author {
            Author::Dispatch(it) => &it.pointers[..],
            _ => &[],
        };
        let nearest = (pointers.iter().filter(|(_, pointer)| before.contains(pointer)))
            .min_by_key(|(_, pointer)| before.end() - pointer);
        Side { actor, usage: self.kind.usage(), argument: nearest.map(|&(index, _)| index) }
    }

    /// What it lacks, at `clock`, to follow an `earlier` access to the same bytes of `memory`.
    pub(super) fn missing_after(
        &self,
        earlier: &Self,
        clock: &Clock,
        memory: &Allocation,
    ) -> Option<Missing> {
        if self.stamp == earlier.stamp || !self.kind.usage().conflicts_with(earlier.kind.usage()) {
            return None;
        }
        let missing = self.missing_fence_or_order(earlier.stamp, clock)?;
        let is_allowed = match (&earlier.author, &self.author) {
            (Author::Dispatch(one), Author::Dispatch(other)) => {
                are_atomic((one, earlier.kind), (other, self.kind))
                    || one.may_have_synchronized_with(other)
                    || other.may_have_synchronized_with(one)
            }
            // The host polls and sets fine-grained memory while kernels run, and its atomics look
            // like any other access. All that is sure is what it wrote before it submitted.
            (Author::Host { .. }, Author::Dispatch(kernel)) if !memory.is_coarse() => {
                missing == Missing::Order || self.kind != Kind::Read || kernel.has_fenced
            }
            (Author::Dispatch(_), &Author::Host { is_stepping }) => {
                !memory.is_coarse() || (is_stepping && missing == Missing::Order)
            }
            // The host's reads are over when it submits, and leave nothing to acquire.
            (Author::Host { .. }, Author::Dispatch(_)) => {
                earlier.kind == Kind::Read && missing != Missing::Order
            }
            _ => false,
        };
        (!is_allowed).then_some(missing)
    }

    fn missing_fence_or_order(&self, earlier: Stamp, clock: &Clock) -> Option<Missing> {
        let gpu = self.stamp.sequence.gpu();
        if clock.has(earlier, gpu.map_or(Progress::ReleasedToSystem, Progress::AcquiredBy)) {
            return None;
        }
        let (scope, released) = if gpu.is_some() && gpu == earlier.sequence.gpu() {
            (FenceScope::Agent, Progress::ReleasedToAgent)
        } else {
            (FenceScope::System, Progress::ReleasedToSystem)
        };
        Some(if !clock.has(earlier, Progress::Finished) {
            Missing::Order
        } else if !clock.has(earlier, released) {
            Missing::Release(scope)
        } else {
            Missing::Acquire(scope)
        })
    }

    /// Whether all that follows this access also follows an `earlier` one, which can then be forgotten.
    pub(super) fn supersedes(&self, earlier: &Self, clock: &Clock) -> bool {
        let (own, theirs) = (self.stamp.sequence, earlier.stamp.sequence);
        let share_fences = own == theirs || (own.gpu().is_some() && own.gpu() == theirs.gpu());
        self.kind == earlier.kind && share_fences && clock.has(earlier.stamp, Progress::Finished)
    }
}

impl Dispatch {
    /// Whether a fence in its code could pair with `other`, through a flag that both access atomically.
    fn may_have_synchronized_with(&self, other: &Self) -> bool {
        self.has_fenced && (other.hides_atomic_stores || self.atomics.overlaps(&other.atomics))
    }
}

/// Whether one access is atomic, and the other is or may be.
fn are_atomic(one: (&Dispatch, Kind), other: (&Dispatch, Kind)) -> bool {
    let may_be = |(kernel, kind): (&Dispatch, Kind)| {
        kind.is_atomic() || (kind == Kind::Write && kernel.hides_atomic_stores)
    };
    (one.1.is_atomic() && may_be(other)) || (other.1.is_atomic() && may_be(one))
}
