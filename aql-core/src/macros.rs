//! Shapes that several types share.

/// Pins the size of a wire struct and the offset of each field at compile time.
macro_rules! assert_layout {
    ($type:ty, size $size:literal, { $($field:ident: $offset:literal),* $(,)? }) => {
        const _: () = {
            assert!(size_of::<$type>() == $size);
            $(assert!(core::mem::offset_of!($type, $field) == $offset);)*
        };
    };
}

/// Defines a C enumeration to which other parties keep adding values.
macro_rules! open_set {
    (
        $(#[$meta:meta])*
        pub struct $type:ident($bits:ty) { $($(#[$doc:meta])* $name:ident = $value:literal,)* }
    ) => {
        $(#[$meta])*
        ///
        /// The set is open: values without a name here are kept as they are.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
        #[repr(transparent)]
        pub struct $type($bits);

        impl $type {
            $($(#[$doc])* pub const $name: Self = Self($value);)*

            /// Wraps a raw value, named or not.
            #[inline]
            pub const fn new(raw: $bits) -> Self {
                Self(raw)
            }

            /// The raw value.
            #[inline]
            pub const fn get(self) -> $bits {
                self.0
            }

            /// The name of the matching constant, if there is one.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }

        #[cfg(feature = "defmt")]
        impl defmt::Format for $type {
            fn format(&self, f: defmt::Formatter<'_>) {
                defmt::write!(f, "{=str} ({:#x})", self.name().unwrap_or("unknown"), self.0);
            }
        }

        impl core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({:#x})", stringify!($type), self.0),
                }
            }
        }
    };
}

/// Defines a getter and a `with_` setter for little-endian fields, bare or behind a newtype.
macro_rules! accessors {
    ($(#[doc = $doc:literal])+ $field:ident, $with:ident: $type:ident; $($rest:tt)*) => {
        $(#[doc = $doc])+
        #[inline]
        pub const fn $field(&self) -> $type {
            accessors!(@get $type, self.$field)
        }

        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[inline]
        #[must_use]
        pub const fn $with(mut self, $field: $type) -> Self {
            self.$field = accessors!(@put $type, $field);
            self
        }

        accessors!($($rest)*);
    };
    () => {};
    (@get u8, $wire:expr) => { $wire };
    (@get u16, $wire:expr) => { $wire.get() };
    (@get u32, $wire:expr) => { $wire.get() };
    (@get i64, $wire:expr) => { $wire.get() };
    (@get $handle:ident, $wire:expr) => { $handle::new($wire.get()) };
    (@put u8, $value:expr) => { $value };
    (@put u16, $value:expr) => { zerocopy::little_endian::U16::new($value) };
    (@put u32, $value:expr) => { zerocopy::little_endian::U32::new($value) };
    (@put i64, $value:expr) => { zerocopy::little_endian::I64::new($value) };
    (@put $handle:ident, $value:expr) => { zerocopy::little_endian::U64::new($value.get()) };
}

/// Gives a typed packet the methods that all of them have. Nothing here can change its type.
macro_rules! typed_packet {
    ($type:ident) => {
        impl $type {
            /// The header.
            #[inline]
            pub const fn header(&self) -> $crate::Header {
                $crate::Header::from_bits(self.header.get())
            }

            /// Sets whether the packet waits for all earlier packets of its queue to complete.
            #[inline]
            #[must_use]
            pub const fn with_barrier(self, barrier: bool) -> Self {
                self.with_header(self.header().with_barrier(barrier))
            }

            /// Sets the scope of the fence before the packet's work.
            #[inline]
            #[must_use]
            pub const fn with_acquire(self, scope: $crate::FenceScope) -> Self {
                self.with_header(self.header().with_acquire(scope))
            }

            /// Sets the scope of the fence after the packet's work.
            #[inline]
            #[must_use]
            pub const fn with_release(self, scope: $crate::FenceScope) -> Self {
                self.with_header(self.header().with_release(scope))
            }

            #[inline]
            const fn with_header(mut self, header: $crate::Header) -> Self {
                self.header = zerocopy::little_endian::U16::new(header.into_bits());
                self
            }

            accessors! {
                /// The signal that drops by one when the packet completes, or null for none.
                completion_signal, with_completion_signal: SignalHandle;
            }

            /// The 64 bytes, as they go into a ring.
            #[inline]
            pub const fn build(self) -> $crate::Packet {
                $crate::Packet::from_bytes(zerocopy::transmute!(self))
            }

            /// Like [`build`](Self::build), for a packet that must suit an agent.
            ///
            /// # Errors
            /// The first error that [`validate`](crate::Decoded::validate) finds. Warnings pass.
            #[inline(always)]
            pub fn build_for(
                self,
                limits: &$crate::AgentLimits,
            ) -> Result<$crate::Packet, $crate::Finding> {
                let packet = self.build();
                packet.decode(limits.dialect).first_error(limits).map_or(Ok(packet), Err)
            }

            #[inline]
            pub(crate) const fn view(packet: $crate::Packet) -> Self {
                zerocopy::transmute!(packet.into_bytes())
            }
        }

        impl From<$type> for $crate::Packet {
            #[inline]
            fn from(typed: $type) -> Self {
                typed.build()
            }
        }
    };
}
