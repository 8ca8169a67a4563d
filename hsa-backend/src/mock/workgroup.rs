//! What a host kernel sees.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::fence;
use std::time::Duration;

use aql_core::{DeviceAddress, Geometry, Packet, PacketId, SignalHandle, WorkItems};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::job::{Dispatch, Segments};
use super::machine::Machine;
use super::space::BadAddress;
use crate::code_object::KernelInfo;

pub(super) type Body = Arc<dyn Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync>;

pub(super) struct HostKernel {
    pub(super) info: KernelInfo,
    pub(super) body: Body,
}

/// Why a host kernel returned before its workgroup was done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interrupt {
    /// It is waiting. The mock does other work, and then calls it again for the same workgroup.
    Yield,
    /// It raised an exception, which fails the queue.
    Trap,
    /// One of the [`Workgroup`]'s methods refused, which fails the queue.
    #[non_exhaustive]
    Fault(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(unnameable_types, reason = "a kernel only passes it on")]
pub struct Refusal(pub(super) Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Address(BadAddress),
    Argument(String),
}

fn bad_address(address: BadAddress) -> Interrupt {
    Interrupt::Fault(Refusal(Cause::Address(address)))
}

fn bad_argument(what: String) -> Interrupt {
    Interrupt::Fault(Refusal(Cause::Argument(what)))
}

/// One workgroup of a dispatch, and its way to memory.
///
/// The kernel runs all of the group's work-items itself. Where GPU code has a barrier, it ends one
/// loop over them and starts another.
pub struct Workgroup<'a> {
    pub(super) machine: &'a Machine,
    pub(super) dispatch: &'a Dispatch,
    pub(super) segments: &'a mut Segments,
    pub(super) place: aql_core::Workgroup,
}

impl Workgroup<'_> {
    /// Its id, origin and size in the grid.
    pub fn place(&self) -> aql_core::Workgroup {
        self.place
    }

    /// Its work-items.
    pub fn work_items(&self) -> WorkItems {
        self.place.work_items()
    }

    /// The whole grid.
    pub fn geometry(&self) -> Geometry {
        self.dispatch.geometry
    }

    /// The dispatch's packet.
    pub fn packet(&self) -> Packet {
        self.dispatch.packet
    }

    /// That packet's id.
    pub fn packet_id(&self) -> PacketId {
        self.dispatch.id
    }

    /// The time since the dispatch was launched.
    pub fn elapsed(&self) -> Duration {
        self.machine.now().saturating_sub(self.dispatch.launched)
    }

    /// The kernarg block, hidden arguments included.
    pub fn kernargs(&self) -> &[u8] {
        &self.dispatch.kernargs
    }

    /// Explicit argument `index`, which must have the size of a `T`.
    pub fn arg<T: FromBytes>(&self, index: usize) -> Result<T, Interrupt> {
        let spec =
            self.dispatch.kernel.info.args.iter().filter(|spec| !spec.kind.is_hidden()).nth(index);
        let bytes = spec.and_then(|spec| {
            self.kernargs().get(spec.offset as usize..)?.get(..spec.size as usize)
        });
        let value = bytes.and_then(|bytes| T::read_from_bytes(bytes).ok());
        value.ok_or_else(|| {
            bad_argument(format!("it has no argument {index} of {} bytes", size_of::<T>()))
        })
    }

    /// Explicit argument `index`, which must be a pointer.
    pub fn pointer(&self, index: usize) -> Result<DeviceAddress, Interrupt> {
        self.arg(index).map(|bytes| DeviceAddress::new(u64::from_le_bytes(bytes)))
    }

    /// Element `index` of the array at `array`. Coarse-grained memory is read through the caches.
    pub fn load<T: FromBytes + IntoBytes>(
        &self,
        array: DeviceAddress,
        index: u64,
    ) -> Result<T, Interrupt> {
        let mut value = T::new_zeroed();
        self.read(element::<T>(array, index), value.as_mut_bytes())?;
        Ok(value)
    }

    /// Sets element `index` of the array at `array`. Coarse-grained memory is written to the caches.
    pub fn store<T: IntoBytes + Immutable>(
        &self,
        array: DeviceAddress,
        index: u64,
        value: T,
    ) -> Result<(), Interrupt> {
        self.write(element::<T>(array, index), value.as_bytes())
    }

    /// [Loads](Self::load) any number of bytes.
    pub fn read(&self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Interrupt> {
        let found = self.machine.space.memory(address, bytes.len(), "memory read", |_| true);
        let (memory, offset) = found.map_err(bad_address)?;
        if memory.is_coarse() {
            self.machine.caches.lock().read(self.dispatch.unit, (&memory, offset), address, bytes);
        } else {
            memory.read(offset, bytes);
            fence(Acquire);
        }
        Ok(())
    }

    /// [Stores](Self::store) any number of bytes.
    pub fn write(&self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Interrupt> {
        let found = self.machine.space.memory(address, bytes.len(), "memory written", |_| true);
        let (memory, offset) = found.map_err(bad_address)?;
        if memory.is_coarse() {
            self.machine.caches.lock().write(self.dispatch.unit, address, bytes);
        } else {
            fence(Release);
            memory.write(offset, bytes);
        }
        Ok(())
    }

    /// A signal's value.
    pub fn load_signal(&self, signal: SignalHandle) -> Result<i64, Interrupt> {
        Ok(self.machine.space.signal(signal).map_err(bad_address)?.load())
    }

    /// Atomically adds to a signal.
    pub fn add_to_signal(&self, signal: SignalHandle, delta: i64) -> Result<(), Interrupt> {
        self.machine.space.signal(signal).map_err(bad_address)?.add(self.machine, delta);
        Ok(())
    }

    /// The group memory, as large as the packet asks. It starts out as junk.
    pub fn group_memory(&mut self) -> &mut [u8] {
        self.segments.group()
    }

    /// The private memory of the group's `item`th work-item, as large as the packet asks. It starts
    /// out as junk, and is empty if the group has no such work-item.
    pub fn private_memory(&mut self, item: u32) -> &mut [u8] {
        let items: u64 = self.place.size().into_iter().map(u64::from).product();
        if u64::from(item) < items { self.segments.private(item as usize) } else { &mut [] }
    }
}

fn element<T>(array: DeviceAddress, index: u64) -> DeviceAddress {
    DeviceAddress::new(array.get().wrapping_add(index.wrapping_mul(size_of::<T>() as u64)))
}

impl fmt::Debug for Workgroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workgroup").field("place", &self.place).finish_non_exhaustive()
    }
}
