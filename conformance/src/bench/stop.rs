//! Why a rule ends early.

use std::fmt::{Debug, Display};

use aql_core::Packet;
use hsa_backend::{Error, QueueError};

use crate::Failure;

pub(crate) type Checked<T = ()> = Result<T, Stop>;

#[derive(Clone, Debug)]
pub(crate) enum Stop {
    /// With the packet at fault, if one is.
    Fail(Box<Failure>, Option<Packet>),
    Skip(String),
}

impl Stop {
    pub(crate) fn fail(expected: impl Display, seen: impl Display) -> Self {
        Self::Fail(Box::new(Failure::new(expected, seen)), None)
    }

    pub(crate) fn needs(missing: impl Display) -> Self {
        Self::Skip(format!("needs {missing}"))
    }

    pub(super) fn from_queue(error: &QueueError) -> Self {
        let failure = Failure::new("no queue error", error);
        Self::Fail(Box::new(failure), error.packet.map(|(_, packet)| packet))
    }

    /// Blames `packet`, unless another is blamed already.
    pub(super) fn at(self, packet: Packet) -> Self {
        match self {
            Self::Fail(failure, focus) => Self::Fail(failure, focus.or(Some(packet))),
            skip => skip,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsupported(missing) => Self::needs(missing),
            error => Self::fail("the runtime does as it is asked", error),
        }
    }
}

/// Errors that come only of a mistake in the rule, or in a user's own build of the kernels.
macro_rules! unforeseen {
    ($($error:ty),*) => {$(
        impl From<$error> for Stop {
            fn from(error: $error) -> Self {
                Self::fail("the rule's packets can be built and submitted", error)
            }
        }
    )*};
}

unforeseen!(
    aql_core::GeometryError,
    aql_core::kernarg::LayoutError,
    aql_core::kernarg::WriteError,
    aql_core::pm4::Pm4Error,
    aql_queue::WriteError,
    hsa_backend::LaunchError,
    hsa_backend::SubmitError
);

/// Skips the rule unless the agent has what is named.
pub(crate) fn need(is_present: bool, missing: impl Display) -> Checked {
    if is_present { Ok(()) } else { Err(Stop::needs(missing)) }
}

pub(crate) fn ensure(holds: bool, expected: impl Display, seen: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Stop::fail(expected, seen)) }
}

pub(crate) fn ensure_eq<T: PartialEq + Debug>(what: impl Display, seen: T, expected: T) -> Checked {
    ensure(seen == expected, format_args!("{what} is {expected:?}"), format_args!("it is {seen:?}"))
}
