//! Positions in a queue. Ids count up for ever and slots wrap, so they are different types.

use core::fmt;

/// The position of a packet among all that a queue has ever held: what the indices and the
/// doorbell count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
#[repr(transparent)]
pub struct PacketId(u64);

impl PacketId {
    /// Wraps a raw id.
    #[inline]
    pub const fn new(raw: u64) -> Self {
        Self(raw)
    }

    /// The raw id.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The id `packets` later.
    #[inline]
    #[must_use]
    pub const fn wrapping_add(self, packets: u64) -> Self {
        Self(self.0.wrapping_add(packets))
    }

    /// Whether it comes later than `other`. Unlike `>`, this holds across the wrap at 2^64.
    ///
    /// ```
    /// use aql_core::PacketId;
    ///
    /// let last = PacketId::new(u64::MAX);
    /// assert!(last.wrapping_add(1).is_after(last) && !last.is_after(last));
    /// ```
    #[inline]
    pub const fn is_after(self, other: Self) -> bool {
        self.0.wrapping_sub(other.0).cast_signed() > 0
    }
}

/// A place in a ring, below the [`QueueSize`] that [made it](QueueSize::slot).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[repr(transparent)]
pub struct SlotIndex(u32);

impl SlotIndex {
    /// The raw index.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0
    }

    /// The index as an array subscript.
    #[inline]
    pub const fn as_usize(self) -> usize {
        self.0 as usize
    }
}

/// The number of slots in a ring: always a power of two, which unsafe code may rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "u32", into = "u32")
)]
#[repr(transparent)]
pub struct QueueSize(u32);

impl QueueSize {
    /// Checks a number of slots.
    ///
    /// # Errors
    /// If it is not a power of two. Zero is not one.
    #[inline]
    pub const fn new(slots: u32) -> Result<Self, QueueSizeError> {
        if slots.is_power_of_two() { Ok(Self(slots)) } else { Err(QueueSizeError { slots }) }
    }

    /// The number of slots.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0
    }

    /// The size of the ring in bytes.
    #[inline]
    pub const fn bytes(self) -> u64 {
        self.0 as u64 * crate::Packet::SIZE as u64
    }

    /// The slot that holds packet `id`.
    #[inline]
    pub const fn slot(self, id: PacketId) -> SlotIndex {
        SlotIndex(id.0 as u32 & (self.0 - 1))
    }
}

impl TryFrom<u32> for QueueSize {
    type Error = QueueSizeError;

    fn try_from(slots: u32) -> Result<Self, QueueSizeError> {
        Self::new(slots)
    }
}

impl From<QueueSize> for u32 {
    fn from(size: QueueSize) -> Self {
        size.0
    }
}

/// A queue size was not a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("a queue's size must be a power of two, and {slots} is not")]
#[non_exhaustive]
pub struct QueueSizeError {
    /// The size that was asked for.
    pub slots: u32,
}

macro_rules! display_as_number {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
display_as_number!(PacketId, SlotIndex, QueueSize);
