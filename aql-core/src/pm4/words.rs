//! The commands that have a typed form.

use core::fmt;

use bitfield_struct::bitfield;

use super::{Opcode, Pm4Error, Type3Header};
use crate::DeviceAddress;

const fn is_reachable(address: DeviceAddress) -> bool {
    address.get().is_multiple_of(4) && address.get() >> 48 == 0
}

const fn join(low: u32, high: u32) -> u64 {
    (high as u64) << 32 | low as u64
}

const fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

#[bitfield(u32)]
struct BufferControl {
    #[bits(20)]
    #[inline]
    dwords: u32,
    #[inline]
    chain: bool,
    #[bits(2)]
    __: u8,
    #[inline]
    valid: bool,
    #[bits(4)]
    #[inline]
    vmid: u8,
    #[bits(2)]
    #[inline]
    cache_policy: u8,
    __: bool,
    #[inline]
    privileged: bool,
}

/// An `INDIRECT_BUFFER` command: runs the commands at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct IndirectBuffer([u32; 4]);

impl IndirectBuffer {
    /// The length of the longest buffer.
    pub const MAX_DWORDS: u32 = (1 << 20) - 1;

    /// The command for the `dwords` dwords at `address`, as ROCr writes it.
    ///
    /// # Errors
    /// If the address is unaligned or beyond 48 bits, or the buffer is empty or too long.
    #[inline]
    pub const fn new(address: DeviceAddress, dwords: u32) -> Result<Self, Pm4Error> {
        if !is_reachable(address) {
            return Err(Pm4Error::Address { address });
        }
        if dwords == 0 || dwords > Self::MAX_DWORDS {
            return Err(Pm4Error::BufferLength { dwords });
        }
        let header = Type3Header::sized::<4>(Opcode::INDIRECT_BUFFER);
        let [low, high] = split(address.get());
        let control = BufferControl::from_bits(0).with_dwords(dwords).with_valid(true);
        Ok(Self([header.into_bits(), low, high, control.into_bits()]))
    }

    /// Reads the command, keeping every bit.
    ///
    /// # Errors
    /// If the first dword is not this command's header.
    #[inline]
    pub const fn decode(dwords: [u32; 4]) -> Result<Self, Pm4Error> {
        let header = Type3Header::from_bits(dwords[0]);
        match (header.opcode(), header.dwords()) {
            (Opcode::INDIRECT_BUFFER, Some(4)) => Ok(Self(dwords)),
            _ => Err(Pm4Error::NotIndirectBuffer { dword: dwords[0] }),
        }
    }

    /// The command's dwords.
    #[inline]
    pub const fn encode(self) -> [u32; 4] {
        self.0
    }

    /// Where the buffer is.
    #[inline]
    pub const fn address(self) -> DeviceAddress {
        DeviceAddress::new(join(self.0[1] & !3, self.0[2] & 0xffff))
    }

    /// The buffer's length in dwords.
    #[inline]
    pub const fn dwords(self) -> u32 {
        self.control().dwords()
    }

    /// Whether the valid bit is set, as compute queues require.
    #[inline]
    pub const fn is_valid(self) -> bool {
        self.control().valid()
    }

    /// Whether the buffer replaces the current one, rather than returning to it.
    pub const fn is_chained(self) -> bool {
        self.control().chain()
    }

    /// How the buffer is cached: 0 from ROCr, 1 or 3 from aqlprofile.
    pub const fn cache_policy(self) -> u8 {
        self.control().cache_policy()
    }

    #[inline]
    const fn control(self) -> BufferControl {
        BufferControl::from_bits(self.0[3])
    }
}

impl fmt::Display for IndirectBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} dwords at {}", self.dwords(), self.address())
    }
}

#[bitfield(u32)]
#[derive(PartialEq, Eq)]
struct WriteControl {
    __: u8,
    #[bits(4)]
    destination: u8,
    #[bits(4)]
    __: u8,
    same_address: bool,
    #[bits(3)]
    __: u8,
    confirm: bool,
    #[bits(11)]
    __: u16,
}

/// A `WRITE_DATA` command: stores dwords to memory or to registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteData<'a> {
    control: WriteControl,
    address: DeviceAddress,
    data: &'a [[u8; 4]],
}

impl<'a> WriteData<'a> {
    const TO_MEMORY_IN_ORDER: u8 = 1;
    const TO_L2_CACHE: u8 = 2;
    const TO_MEMORY: u8 = 5;

    /// The command that stores `value` to memory at `address`, and waits until it has arrived.
    ///
    /// # Errors
    /// If the address is unaligned or beyond 48 bits.
    pub const fn encode(address: DeviceAddress, value: u32) -> Result<[u32; 5], Pm4Error> {
        if !is_reachable(address) {
            return Err(Pm4Error::Address { address });
        }
        let control = WriteControl::new().with_destination(Self::TO_MEMORY).with_confirm(true);
        let [low, high] = split(address.get());
        Ok([
            Type3Header::sized::<5>(Opcode::WRITE_DATA).into_bits(),
            control.into_bits(),
            low,
            high,
            value,
        ])
    }

    pub(super) fn decode(body: &'a [[u8; 4]]) -> Option<Self> {
        let (fixed, data) = body.split_first_chunk()?;
        let [control, low, high] = fixed.map(u32::from_le_bytes);
        Some(Self { control: control.into(), address: DeviceAddress::new(join(low, high)), data })
    }

    /// Whether the destination is memory, not a register or the global data share.
    pub const fn is_to_memory(&self) -> bool {
        matches!(
            self.control.destination(),
            Self::TO_MEMORY_IN_ORDER | Self::TO_L2_CACHE | Self::TO_MEMORY
        )
    }

    /// The first address written, or the number of the first register.
    pub const fn address(&self) -> DeviceAddress {
        self.address
    }

    /// The dwords to write.
    pub fn data(&self) -> impl ExactSizeIterator<Item = u32> + use<'a> {
        self.data.iter().copied().map(u32::from_le_bytes)
    }

    /// Each store to memory, in order: none if the destination is not memory.
    pub fn stores(&self) -> impl Iterator<Item = (DeviceAddress, u32)> + use<'a> {
        let stride = if self.control.same_address() { 0 } else { 4 };
        let first = self.address.get() & !3;
        let count = if self.is_to_memory() { self.data.len() as u64 } else { 0 };
        (0..count).map(move |i| DeviceAddress::new(first.wrapping_add(i * stride))).zip(self.data())
    }
}

/// A `RELEASE_MEM` command: waits for the pipeline to drain, flushes caches, then signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ReleaseMem {
    /// The event and the cache actions, whose bits differ between generations.
    pub event_control: u32,
    /// Selects the destination, the interrupt and the kind of data.
    pub data_control: u32,
    /// Where the data goes.
    pub address: DeviceAddress,
    /// The data.
    pub data: u64,
}

impl ReleaseMem {
    /// The command that ends a [`Pm4Slot`](crate::Pm4Slot): it frees the slot and moves the read index.
    pub const RETIRE_SLOT: Self =
        Self { event_control: 7 << 8, data_control: 0, address: DeviceAddress::NULL, data: 0 };

    /// The class of the event.
    pub const fn event_index(&self) -> u8 {
        (self.event_control >> 8) as u8 & 0xf
    }

    /// The command's dwords on gfx7 and gfx8.
    pub const fn encode_gfx8(&self) -> [u32; 7] {
        let ([address_low, address_high], [data_low, data_high]) =
            (split(self.address.get()), split(self.data));
        let header = Type3Header::sized::<7>(Opcode::RELEASE_MEM).into_bits();
        [
            header,
            self.event_control,
            self.data_control,
            address_low,
            address_high,
            data_low,
            data_high,
        ]
    }

    /// The command's dwords on gfx9 and later, which add an interrupt context. It is 0 here.
    pub const fn encode(&self) -> [u32; 8] {
        let [_, a, b, c, d, e, f] = self.encode_gfx8();
        [Type3Header::sized::<8>(Opcode::RELEASE_MEM).into_bits(), a, b, c, d, e, f, 0]
    }

    pub(super) fn decode(body: &[[u8; 4]]) -> Option<Self> {
        let [event_control, data_control, address_low, address_high, data_low, data_high] =
            body.first_chunk()?.map(u32::from_le_bytes);
        let address = DeviceAddress::new(join(address_low, address_high));
        Some(Self { event_control, data_control, address, data: join(data_low, data_high) })
    }
}
