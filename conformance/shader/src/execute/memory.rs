//! Vector loads, stores and atomics. The lanes' data passes through one buffer, side by side.

use aql_core::{DeviceAddress, FenceScope};

use super::address::{Location, Locations};
use super::{Executor, LaneFault};
use crate::instruction::{Address, Memory, Operand};
use crate::signature::Type;
use crate::table::{Access, Atomic, Half, LANES};
use crate::wave::{JUNK, lanes_in};
use crate::{AtomicWidth, Cause, Model, Segment};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Load,
    Store,
}

/// How each lane's bytes move between memory and the buffer.
#[derive(Clone, Copy)]
struct Transfer {
    direction: Direction,
    bytes: usize,
    scope: FenceScope,
}

impl Executor<'_> {
    pub(super) fn memory(&mut self, memory: &Memory) -> Result<(), LaneFault> {
        let scope = memory.policy.scope(self.model);
        let load = |bytes| Transfer { direction: Direction::Load, bytes, scope };
        let store = |bytes| Transfer { direction: Direction::Store, bytes, scope };
        let two_offsets = |bytes: usize, stride: u32| {
            [memory.offset & 0xff, memory.offset >> 8].map(|n| n * bytes as i32 * stride as i32)
        };
        match (memory.access, memory.address) {
            (Access::Load { bytes, is_signed, half }, address) => {
                let locations = self.locate(address, memory.offset, bytes)?;
                self.transfer(&locations, load(bytes))?;
                self.unpack(memory.destination, bytes, is_signed, half)?;
            }
            (Access::Store { bytes, half }, address) => {
                let locations = self.locate(address, memory.offset, bytes)?;
                self.pack(memory.data[0], bytes, half)?;
                self.transfer(&locations, store(bytes))?;
            }
            (Access::LoadTwo { bytes, stride }, address) => {
                // The first load may overwrite the address.
                let both = two_offsets(bytes, stride).map(|at| self.locate(address, at, bytes));
                for (number, locations) in both.into_iter().enumerate() {
                    self.transfer(&locations?, load(bytes))?;
                    self.unpack(memory.destination.plus(number * bytes / 4), bytes, false, None)?;
                }
            }
            (Access::StoreTwo { bytes, stride }, address) => {
                for (offset, data) in two_offsets(bytes, stride).into_iter().zip(memory.data) {
                    let locations = self.locate(address, offset, bytes)?;
                    self.pack(data, bytes, Half::Low)?;
                    self.transfer(&locations, store(bytes))?;
                }
            }
            (Access::Atomic { width, operation, returns }, _) => {
                self.atomic(memory, width, operation)?;
                if returns {
                    let old = &self.buffers.results[0];
                    self.wave.write(
                        memory.destination,
                        width.bytes() / 4,
                        old,
                        self.wave.exec(),
                    )?;
                }
            }
            (_, Address::Group(operand)) => self.shuffle(memory, operand)?,
            _ => return Err(Cause::Unsupported("a shuffle outside the DS encoding").into()),
        }
        Ok(())
    }

    /// Copies registers to the buffer.
    fn pack(&mut self, from: Operand, bytes: usize, half: Half) -> Result<(), Cause> {
        let registers = self.wave.vgprs(from, bytes.div_ceil(4))?;
        let buffer = &mut self.buffers.bytes[..LANES * bytes];
        if bytes < 4 {
            for (part, value) in buffer.chunks_mut(bytes).zip(&registers[0]) {
                part.copy_from_slice(&value.to_le_bytes()[2 * half as usize..][..bytes]);
            }
            return Ok(());
        }
        let words = buffer.as_chunks_mut().0;
        for (number, register) in registers.iter().enumerate() {
            for (lane, value) in register.iter().enumerate() {
                words[lane * registers.len() + number] = value.to_le_bytes();
            }
        }
        Ok(())
    }

    /// Copies the buffer to registers.
    fn unpack(
        &mut self,
        to: Operand,
        bytes: usize,
        is_signed: bool,
        half: Option<Half>,
    ) -> Result<(), Cause> {
        let exec = self.wave.exec();
        let buffer = &self.buffers.bytes;
        for (number, register) in self.wave.vgprs(to, bytes.div_ceil(4))?.iter_mut().enumerate() {
            for lane in lanes_in(exec) {
                let at = lane * bytes + 4 * number;
                let value = match (bytes, is_signed) {
                    (1, false) => buffer[at].into(),
                    (1, true) => buffer[at] as i8 as u32,
                    (2, false) => u16::from_le_bytes([buffer[at], buffer[at + 1]]).into(),
                    (2, true) => i16::from_le_bytes([buffer[at], buffer[at + 1]]) as u32,
                    _ => u32::from_le_bytes(buffer.as_chunks().0[at / 4]),
                };
                let old = if self.sramecc { 0 } else { register[lane] };
                register[lane] = match half {
                    None => value,
                    Some(Half::Low) => old & !0xffff | value & 0xffff,
                    Some(Half::High) => old & 0xffff | value << 16,
                };
            }
        }
        Ok(())
    }

    fn transfer(&mut self, locations: &Locations, transfer: Transfer) -> Result<(), LaneFault> {
        let exec = self.wave.exec();
        let mut next = 0;
        // Once a joint access is refused, lanes go singly, so that the fault names the right one.
        let mut may_join = transfer.scope == FenceScope::None;
        for lane in lanes_in(exec) {
            if lane < next {
                continue;
            }
            if may_join && let Location::Global(first) = locations[lane] {
                let follows = |&other: &usize| {
                    let expected = first.wrapping_add(((other - lane) * transfer.bytes) as u64);
                    exec >> other & 1 == 1
                        && matches!(locations[other], Location::Global(at) if at == expected)
                };
                let count = 1 + (lane + 1..LANES).take_while(follows).count();
                may_join = self.global(first, lane, count * transfer.bytes, transfer).is_ok();
                if may_join {
                    next = lane + count;
                    continue;
                }
            }
            self.transfer_lane(locations[lane], lane, transfer)
                .map_err(LaneFault::in_lane(lane))?;
        }
        Ok(())
    }

    fn transfer_lane(
        &mut self,
        at: Location,
        lane: usize,
        transfer: Transfer,
    ) -> Result<(), Cause> {
        let bytes = transfer.bytes;
        let buffer = &mut self.buffers.bytes[lane * bytes..][..bytes];
        let memory = match at {
            Location::Global(address) => return self.global(address, lane, bytes, transfer),
            Location::Clipped(address, len) => {
                buffer[len..].fill(0);
                return if len == 0 { Ok(()) } else { self.global(address, lane, len, transfer) };
            }
            Location::Group(offset) => match group(self.group, offset, bytes) {
                Err(cause) if self.machine.allows_group_overrun(&cause) => &mut [0; 16][..bytes],
                memory => memory?,
            },
            Location::Private(offset) => {
                private(&mut self.wave.private[lane], self.private_size, offset, bytes)?
            }
        };
        match transfer.direction {
            Direction::Load => buffer.copy_from_slice(memory),
            Direction::Store => memory.copy_from_slice(buffer),
        }
        Ok(())
    }

    /// Moves `len` bytes, from those of `lane` on.
    fn global(
        &mut self,
        at: u64,
        lane: usize,
        len: usize,
        transfer: Transfer,
    ) -> Result<(), Cause> {
        let buffer = &mut self.buffers.bytes[lane * transfer.bytes..][..len];
        let outcome = match transfer.direction {
            Direction::Load => self.machine.read(DeviceAddress::new(at), buffer, transfer.scope),
            Direction::Store => self.machine.write(DeviceAddress::new(at), buffer, transfer.scope),
        };
        outcome.map_err(Cause::Memory)
    }

    /// Leaves the old values in the results.
    fn atomic(
        &mut self,
        memory: &Memory,
        width: AtomicWidth,
        operation: Atomic,
    ) -> Result<(), LaneFault> {
        let locations = self.locate(memory.address, memory.offset, width.bytes())?;
        let ty = if width == AtomicWidth::U32 { Type::B32 } else { Type::B64 };
        let [operands, expected, ..] = &mut self.buffers.sources;
        self.wave.read(memory.data[0], ty, operands)?;
        if let Atomic::CompareSwap = operation {
            self.wave.read(memory.data[1], ty, expected)?;
        }
        // Only gfx942 tells an atomic of agent scope from one of system scope.
        let is_agent = self.model == Model::Gfx942 && !memory.policy.scc;
        let scope = if is_agent { FenceScope::Agent } else { FenceScope::System };
        for lane in lanes_in(self.wave.exec()) {
            let [operand, expected] = [0, 1].map(|position| self.buffers.sources[position][lane]);
            let change = |old| match operation {
                Atomic::Update(function) => function(old, operand),
                Atomic::CompareSwap if old == expected => operand,
                Atomic::CompareSwap => old,
            };
            self.buffers.results[0][lane] = (self.update(locations[lane], width, scope, &change))
                .map_err(LaneFault::in_lane(lane))?;
        }
        Ok(())
    }

    fn update(
        &mut self,
        at: Location,
        width: AtomicWidth,
        scope: FenceScope,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Cause> {
        let bytes = width.bytes();
        match at {
            Location::Global(address) => {
                Cause::check_alignment(address, bytes)?;
                let old = self.machine.update(DeviceAddress::new(address), width, scope, change);
                old.map_err(Cause::Memory)
            }
            Location::Group(offset) => {
                Cause::check_alignment(offset.into(), bytes)?;
                let memory = group(self.group, offset, bytes)?;
                let old = memory.iter().rev().fold(0, |old, &byte| old << 8 | u64::from(byte));
                memory.copy_from_slice(&change(old).to_le_bytes()[..bytes]);
                Ok(old)
            }
            Location::Clipped(..) => Ok(0),
            Location::Private(_) => Err(Cause::Unsupported("an atomic in private memory")),
        }
    }
}

fn group(memory: &mut [u8], offset: u32, len: usize) -> Result<&mut [u8], Cause> {
    let size = memory.len() as u32;
    check_bounds(Segment::Group, offset, len, size)?;
    Ok(&mut memory[offset as usize..][..len])
}

fn private(memory: &mut Vec<u8>, size: u32, offset: u32, len: usize) -> Result<&mut [u8], Cause> {
    check_bounds(Segment::Private, offset, len, size)?;
    let end = offset as usize + len;
    if memory.len() < end {
        memory.resize(end, JUNK);
    }
    Ok(&mut memory[offset as usize..end])
}

fn check_bounds(segment: Segment, offset: u32, len: usize, size: u32) -> Result<(), Cause> {
    if u64::from(offset) + len as u64 > u64::from(size) {
        return Err(Cause::OutOfBounds { segment, offset, len, size });
    }
    Ok(())
}
