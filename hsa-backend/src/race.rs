//! What the [verifier](crate::graph::Verifier) and the [mock](crate::mock::Mock::races) report.
//!
//! Two accesses *conflict* if they have a byte in common and either writes it. They then need three
//! things, one after the other: the first must finish, a release fence must cover it, and an acquire
//! fence must come before the second. The fences need agent scope between two dispatches of one GPU,
//! and otherwise system scope. The host and a copy need no fence on their own side.

use std::fmt;
use std::ops::Range;

use aql_core::{DeviceAddress, FenceScope, PacketId};

use crate::error::describe_label;

/// Two conflicting accesses that lack the order or a fence that HSA requires.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Race {
    /// The access that is meant to come first, or that happened to if they are in no order.
    pub first: Side,
    /// The other one.
    pub second: Side,
    /// Bytes that both touch, though perhaps not all of them. It is `None` for an
    /// [explicit edge](crate::graph::Step::after).
    pub bytes: Option<Range<DeviceAddress>>,
    /// The first of the three things that they lack.
    pub missing: Missing,
}

/// One of the two accesses of a [`Race`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Side {
    /// What makes it.
    pub actor: Actor,
    /// What it does.
    pub usage: Use,
    /// The explicit argument of a dispatch that points nearest before the bytes, in the same
    /// allocation. Only the mock knows it.
    pub argument: Option<usize>,
}

/// What touches memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Actor {
    /// A kernel, or the work of another packet.
    #[non_exhaustive]
    Dispatch {
        /// From the mock, its queue's id. From the verifier, the position of its batch.
        queue: u64,
        /// From the mock, its packet's id. From the verifier, that packet's position in the batch.
        packet: PacketId,
        /// Its kernel's demangled name, or the kind of its packet.
        name: String,
        /// The label of its step. The mock knows it only if the kernel has kernargs.
        label: Option<String>,
    },
    /// A copy or a fill.
    #[non_exhaustive]
    Copy {
        /// The label of its step.
        label: Option<String>,
    },
    /// The program itself, through a [`Buffer`](crate::Buffer).
    Host,
    /// Whatever was in a plan's first queue before it, such as an earlier replay.
    EarlierWork,
}

/// What is done to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// They are only read.
    Read,
    /// They are written, and may also be read.
    Write,
}

/// What a [`Race`] lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// A barrier bit or a wait that makes the first finish before the second starts.
    Order,
    /// A release of this scope after the first.
    Release(FenceScope),
    /// An acquire of this scope before the second, and after that release.
    Acquire(FenceScope),
}

impl Race {
    /// Whether it differs from `earlier` only in its packets' ids, as when a batch is replayed.
    pub(crate) fn repeats(&self, earlier: &Self) -> bool {
        (&self.bytes, self.missing) == (&earlier.bytes, earlier.missing)
            && self.first.repeats(&earlier.first)
            && self.second.repeats(&earlier.second)
    }
}

impl Side {
    fn repeats(&self, earlier: &Self) -> bool {
        let is_same_actor = match (&self.actor, &earlier.actor) {
            (
                Actor::Dispatch { queue, name, label, .. },
                Actor::Dispatch { queue: q, name: n, label: l, .. },
            ) => (queue, name, label) == (q, n, l),
            (own, other) => own == other,
        };
        is_same_actor && (self.usage, self.argument) == (earlier.usage, earlier.argument)
    }
}

impl Use {
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        self.max(other) == Self::Write
    }
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, second, bytes, missing } = self;
        match bytes {
            Some(Range { start, end }) => {
                write!(f, "{first} and {second} {} bytes at {start}", end.get() - start.get())?;
            }
            None => write!(f, "{} is to follow {}", second.actor, first.actor)?,
        }
        let scope = |scope: &FenceScope| match scope {
            FenceScope::System => "system",
            _ => "agent",
        };
        match missing {
            Missing::Order => f.write_str(", but no barrier or wait orders them"),
            Missing::Release(it) => {
                write!(f, ", with no {}-scope release after the first", scope(it))
            }
            Missing::Acquire(it) => {
                write!(f, ", with no {}-scope acquire before the second", scope(it))
            }
        }?;
        match (first.argument, second.argument) {
            (Some(one), Some(other)) => {
                write!(
                    f,
                    "; the bytes are in argument {one} of the first and argument {other} of the second"
                )
            }
            (Some(index), None) => write!(f, "; the bytes are in argument {index} of the first"),
            (None, Some(index)) => write!(f, "; the bytes are in argument {index} of the second"),
            (None, None) => Ok(()),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.usage == Use::Write { "writes" } else { "reads" };
        write!(f, "{} {verb}", self.actor)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dispatch { queue, packet, name, label } => {
                let step = describe_label(label.as_deref());
                write!(f, "{name:?}{step} (queue {queue}, packet {})", packet.get())
            }
            Self::Copy { label: Some(label) } => write!(f, "the copy {label:?}"),
            Self::Copy { label: None } => f.write_str("a copy"),
            Self::Host => f.write_str("the host"),
            Self::EarlierWork => f.write_str("the queue's earlier work"),
        }
    }
}
