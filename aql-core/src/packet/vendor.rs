use crate::{FenceScope, Header, Packet, PacketType, SignalHandle};

open_set! {
    /// Byte 2 of a vendor-specific packet on AMD agents.
    pub struct VendorFormat(u8) {
        /// A [`Pm4IndirectBuffer`](crate::Pm4IndirectBuffer).
        PM4_INDIRECT_BUFFER = 1,
        /// A [`BarrierValue`](crate::BarrierValue).
        BARRIER_VALUE = 2,
        /// An [`ExtendedDispatch`](crate::ExtendedDispatch) on gfx12.5. NPUs use the same number
        /// for their own commands.
        EXTENDED_DISPATCH = 3,
        /// A marker that a profiler's intercept queue consumes. Hardware never sees one.
        INTERCEPT_MARKER = 0xfe,
    }
}

impl VendorFormat {
    /// A packet of this format with the default header and a body of zeros.
    #[inline]
    pub(crate) const fn blank(self) -> Packet {
        let mut bytes = [0; 64];
        bytes[2] = self.0;
        Packet::from_bytes(bytes).with_header(Header::new(PacketType::VendorSpecific))
    }
}

/// A vendor-specific packet whose format means nothing in the dialect that decoded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct UnknownVendor(pub(super) Packet);

impl UnknownVendor {
    /// A packet of any format, with system-scope fences and a body of zeros.
    pub const fn new(format: VendorFormat) -> Self {
        Self(format.blank())
    }

    /// The header.
    pub const fn header(&self) -> Header {
        self.0.header()
    }

    /// Sets whether the packet waits for all earlier packets of its queue to complete.
    #[must_use]
    pub const fn with_barrier(self, barrier: bool) -> Self {
        Self(self.0.with_header(self.header().with_barrier(barrier)))
    }

    /// Sets the scope of the fence before the packet's work.
    #[must_use]
    pub const fn with_acquire(self, scope: FenceScope) -> Self {
        Self(self.0.with_header(self.header().with_acquire(scope)))
    }

    /// Sets the scope of the fence after the packet's work.
    #[must_use]
    pub const fn with_release(self, scope: FenceScope) -> Self {
        Self(self.0.with_header(self.header().with_release(scope)))
    }

    /// Sets the last 8 bytes of the [`body`](Self::body), for a format that keeps its completion
    /// signal there. Not all do.
    ///
    /// ```
    /// use aql_core::{FenceScope, SignalHandle, UnknownVendor, VendorFormat};
    ///
    /// let packet = UnknownVendor::new(VendorFormat::new(0x40))
    ///     .with_barrier(true)
    ///     .with_acquire(FenceScope::None)
    ///     .with_release(FenceScope::Agent)
    ///     .with_completion_signal(SignalHandle::new(0x80));
    /// let [first, .., signal, _] = packet.build().dwords();
    /// assert_eq!((first, signal), (0x0040_0900, 0x80));
    /// ```
    #[must_use]
    pub const fn with_completion_signal(self, signal: SignalHandle) -> Self {
        Self(self.0.with_completion_signal(signal))
    }

    /// The format.
    pub const fn format(&self) -> VendorFormat {
        VendorFormat(self.0.as_bytes()[2])
    }

    /// Everything after the format byte.
    pub const fn body(&self) -> &[u8; 61] {
        let [_, _, _, body @ ..] = self.0.as_bytes();
        body
    }

    /// Sets [`body`](Self::body).
    #[must_use]
    pub const fn with_body(self, body: [u8; 61]) -> Self {
        let mut bytes = self.0.into_bytes();
        let [_, _, _, rest @ ..] = &mut bytes;
        *rest = body;
        Self(Packet::from_bytes(bytes))
    }

    /// The 64 bytes, as they go into a ring.
    #[inline]
    pub const fn build(self) -> Packet {
        self.0
    }
}

impl From<UnknownVendor> for Packet {
    fn from(vendor: UnknownVendor) -> Self {
        vendor.0
    }
}
