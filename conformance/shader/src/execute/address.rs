//! Works out where each lane of a memory instruction goes.

use super::Executor;
use crate::Cause;
use crate::instruction::{Address, Operand};
use crate::signature::Type::{B32, B64};
use crate::table::LANES;
use crate::wave::{GROUP_APERTURE, PRIVATE_APERTURE};

#[derive(Clone, Copy)]
pub(super) enum Location {
    Global(u64),
    /// The end of a buffer leaves only this many bytes. The rest reads as zero, and is not written.
    Clipped(u64, usize),
    Group(u32),
    Private(u32),
}

pub(super) type Locations = [Location; LANES];

impl Location {
    fn flat(address: u64) -> Self {
        match address & !u64::from(u32::MAX) {
            GROUP_APERTURE => Self::Group(address as u32),
            PRIVATE_APERTURE => Self::Private(address as u32),
            _ => Self::Global(address),
        }
    }
}

/// A buffer descriptor.
#[bitfield_struct::bitfield(u128)]
pub(crate) struct Resource {
    #[bits(48)]
    base: u64,
    #[bits(14)]
    stride: u64,
    __: bool,
    /// The lanes' dwords are interleaved. Only private memory is taken to be like that.
    pub(crate) is_swizzled: bool,
    /// Its size: in bytes, or in strides for an access with an index.
    pub(crate) records: u32,
    #[bits(23)]
    __: u32,
    pub(crate) adds_lane_to_index: bool,
    __: u8,
}

impl Executor<'_> {
    /// Where each lane's `len` bytes are.
    pub(super) fn locate(
        &mut self,
        address: Address,
        offset: i32,
        len: usize,
    ) -> Result<Locations, Cause> {
        let wave = &mut *self.wave;
        let lanes = &mut self.buffers.addresses;
        let or_zero = |operand: Option<Operand>| operand.unwrap_or(Operand::ZERO);
        let (lane, ty, base) = match address {
            Address::Flat(lane) | Address::Global { lane, base: None } => (lane, B64, 0),
            Address::Global { lane, base: Some(base) } => (lane, B32, wave.scalar(base, B64)?),
            Address::Scratch { lane, base } => {
                (or_zero(lane), B32, wave.scalar(or_zero(base), B32)?)
            }
            Address::Buffer { lane, .. } => (or_zero(lane), B32, 0),
            Address::Group(lane) => (lane, B32, 0),
        };
        wave.read(lane, ty, lanes)?;
        let base = base.wrapping_add_signed(offset.into());
        let sum = |lane: usize| lanes[lane].wrapping_add(base);
        Ok(match address {
            Address::Flat(_) => std::array::from_fn(|lane| Location::flat(sum(lane))),
            Address::Global { .. } => std::array::from_fn(|lane| Location::Global(sum(lane))),
            Address::Scratch { .. } => {
                std::array::from_fn(|lane| Location::Private(sum(lane) as u32))
            }
            Address::Group(_) => std::array::from_fn(|lane| Location::Group(sum(lane) as u32)),
            Address::Buffer { resource, index, base, .. } => {
                let words = wave.sgprs(resource, 4)?.iter().rev();
                let resource = Resource(words.fold(0, |bits, &word| bits << 32 | u128::from(word)));
                let start = resource.base() + u64::from(wave.scalar(base, B32)? as u32);
                let indices = &mut self.buffers.sources[0];
                wave.read(or_zero(index), B32, indices)?;
                if resource.adds_lane_to_index() != resource.is_swizzled() {
                    return Err(Cause::Unsupported("swizzled buffers other than private memory"));
                }
                std::array::from_fn(|lane| {
                    resource.locate(start, index.map(|_| indices[lane]), sum(lane) as u32, len)
                })
            }
        })
    }
}

impl Resource {
    fn locate(self, start: u64, index: Option<u64>, offset: u32, len: usize) -> Location {
        if self.is_swizzled() {
            // Private memory starts at 0, and `start` counts the bytes of a whole wave.
            return Location::Private(offset.wrapping_add((start / LANES as u64) as u32));
        }
        let address = start + index.unwrap_or(0) * self.stride() + u64::from(offset);
        let room = match index.filter(|_| self.stride() != 0) {
            Some(index) if index < self.records().into() => len,
            Some(_) => 0,
            None => self.records().saturating_sub(offset) as usize,
        };
        if room >= len { Location::Global(address) } else { Location::Clipped(address, room & !3) }
    }
}
