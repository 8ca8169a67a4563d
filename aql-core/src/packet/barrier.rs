use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Header, Packet, PacketType, SignalHandle};

macro_rules! barrier {
    ($(#[$doc:meta])* $type:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
        #[repr(C, align(8))]
        pub struct $type {
            pub(crate) header: U16,
            pub(crate) reserved0: U16,
            pub(crate) reserved1: U32,
            pub(crate) dependencies: [U64; 5],
            pub(crate) reserved2: U64,
            pub(crate) completion_signal: U64,
        }

        assert_layout!($type, size 64, {
            header: 0, reserved0: 2, reserved1: 4, dependencies: 8, reserved2: 48, completion_signal: 56,
        });
        typed_packet!($type);

        impl $type {
            /// A barrier with system-scope fences, and no barrier bit, dependencies or signal.
            #[inline]
            pub const fn new() -> Self {
                Self::view(Packet::INVALID.with_header(Header::new(PacketType::$type)))
            }

            /// The five dependencies, null ones included.
            #[inline]
            pub const fn dependencies(&self) -> [SignalHandle; 5] {
                let mut signals = [SignalHandle::NULL; 5];
                let mut i = 0;
                while i < 5 {
                    signals[i] = SignalHandle::new(self.dependencies[i].get());
                    i += 1;
                }
                signals
            }

            /// Sets the first `N` dependencies and makes the rest null. More than five do not compile.
            #[inline]
            #[must_use]
            pub const fn with_dependencies<const N: usize>(mut self, signals: [SignalHandle; N]) -> Self {
                const { assert!(N <= 5, "a barrier packet holds five dependencies") };
                self.dependencies = [U64::ZERO; 5];
                let mut i = 0;
                while i < N {
                    self.dependencies[i] = U64::new(signals[i].get());
                    i += 1;
                }
                self
            }
        }

        impl Default for $type {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

barrier! {
    /// An `hsa_barrier_and_packet_t`: holds back the queue until every dependency has been 0.
    ///
    /// A null dependency is met, so `BarrierAnd::new()` waits for nothing.
    ///
    /// A barrier packet first waits, then acquires, then releases, then completes its signal. So to
    /// see what a kernel on another queue wrote, release there and acquire here:
    ///
    /// ```
    /// use aql_core::{BarrierAnd, FenceScope, Geometry, KernelDispatch, KernelObject, SignalHandle};
    /// # let (kernel, written) = (KernelObject::new(0x1000), SignalHandle::new(0x2000));
    ///
    /// let on_first_queue = KernelDispatch::new(kernel, Geometry::SINGLE)
    ///     .with_release(FenceScope::Agent)
    ///     .with_completion_signal(written);
    /// let on_second_queue = BarrierAnd::new()
    ///     .with_dependencies([written])
    ///     .with_acquire(FenceScope::Agent)
    ///     .with_release(FenceScope::None);
    /// assert_eq!(on_second_queue.header().into_bits(), 0x0203);
    /// ```
    ///
    /// It holds back later packets even without the barrier bit, which is about earlier ones.
    BarrierAnd
}

barrier! {
    /// An `hsa_barrier_or_packet_t`: holds back the queue until any dependency has been 0.
    ///
    /// A null dependency is never met, so `BarrierOr::new()` waits for ever until it is given one.
    /// The phases are those of a [`BarrierAnd`].
    BarrierOr
}
