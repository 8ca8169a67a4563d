//! Addresses and handles. They belong to the agent's address space, so none is a Rust pointer.

use core::fmt;

macro_rules! handle {
    ($(#[$doc:meta])* $type:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
        #[repr(transparent)]
        pub struct $type(u64);

        impl $type {
            /// Zero, which stands for "none".
            pub const NULL: Self = Self(0);

            /// Wraps a raw value.
            #[inline]
            pub const fn new(raw: u64) -> Self {
                Self(raw)
            }

            /// The raw value.
            #[inline]
            pub const fn get(self) -> u64 {
                self.0
            }

            /// Whether this is [`NULL`](Self::NULL).
            #[inline]
            pub const fn is_null(self) -> bool {
                self.0 == 0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($type))
            }
        }
    };
}

handle! {
    /// An address as the agent sees it.
    DeviceAddress
}

handle! {
    /// An `hsa_signal_t`. On AMD agents it is the address of an [`AmdSignal`](crate::AmdSignal).
    SignalHandle
}

handle! {
    /// A loaded kernel. On AMD agents it is the address of a
    /// [`KernelDescriptor`](crate::KernelDescriptor), not of the code.
    KernelObject
}

impl DeviceAddress {
    /// The address `bytes` further on, unless that overflows.
    #[inline]
    pub const fn checked_add(self, bytes: u64) -> Option<Self> {
        match self.0.checked_add(bytes) {
            Some(sum) => Some(Self(sum)),
            None => None,
        }
    }
}
