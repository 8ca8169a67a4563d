//! What a host kernel sees.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use aql_core::{DeviceAddress, FenceScope, Geometry, Packet, PacketId, SignalHandle, WorkItems};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::bus::Bus;
use super::machine::Machine;
use super::running::{Port, RunningKernel};
use super::signal::SignalCell;
use super::space::BadAddress;
use crate::race::Use;

/// What memory holds at first, unless it is zeroed.
pub(super) const JUNK: u8 = 0xCD;

pub(super) type Body = Arc<dyn Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync>;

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
    pub(super) running: &'a mut RunningKernel,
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
        self.running.dispatch.geometry
    }

    /// The dispatch's packet.
    pub fn packet(&self) -> Packet {
        self.running.dispatch.packet
    }

    /// That packet's id.
    pub fn packet_id(&self) -> PacketId {
        self.running.id
    }

    /// The compute unit that runs it.
    pub fn compute_unit(&self) -> u32 {
        self.running.unit as u32
    }

    /// The time since the dispatch was launched.
    pub fn elapsed(&self) -> Duration {
        self.machine.now().saturating_sub(self.running.started)
    }

    /// The kernarg block, hidden arguments included.
    pub fn kernargs(&self) -> &[u8] {
        &self.running.kernargs
    }

    /// Explicit argument `index`, which must have the size of a `T`.
    pub fn arg<T: FromBytes>(&self, index: usize) -> Result<T, Interrupt> {
        let spec = self.running.info.args.iter().filter(|spec| !spec.kind.is_hidden()).nth(index);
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
    ///
    /// On a target that [caches it](aql_core::GfxTarget::caches_fine_grained_memory), so is
    /// fine-grained memory, until the kernel has [yielded](Interrupt::Yield). From then on it is taken
    /// to be waiting with atomic loads, which see the host's writes.
    pub fn load<T: FromBytes + IntoBytes>(
        &self,
        array: DeviceAddress,
        index: u64,
    ) -> Result<T, Interrupt> {
        let mut value = T::new_zeroed();
        self.read_from(array, element::<T>(array, index), value.as_mut_bytes())?;
        Ok(value)
    }

    /// Sets element `index` of the array at `array`. Coarse-grained memory is written to the caches.
    pub fn store<T: IntoBytes + Immutable>(
        &self,
        array: DeviceAddress,
        index: u64,
        value: T,
    ) -> Result<(), Interrupt> {
        self.write_to(array, element::<T>(array, index), value.as_bytes())
    }

    /// [Loads](Self::load) any number of bytes.
    pub fn read(&self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Interrupt> {
        self.read_from(address, address, bytes)
    }

    /// [Stores](Self::store) any number of bytes.
    pub fn write(&self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Interrupt> {
        self.write_to(address, address, bytes)
    }

    /// Atomically replaces an aligned word with `change` of it, and gives what it held. It also
    /// serves as an atomic load or store. `change` may run more than once.
    pub fn update_u32(
        &self,
        address: DeviceAddress,
        change: impl Fn(u32) -> u32,
    ) -> Result<u32, Interrupt> {
        let old = self.bus().update(address, 4, &|old| change(old as u32).into());
        old.map(|old| old as u32).map_err(bad_address)
    }

    /// A fence in the kernel's own code. With [atomics](Self::update_u32) on a flag, it lets two
    /// dispatches that run together hand data over.
    pub fn fence(&self) {
        self.bus().fence(FenceScope::Agent);
    }

    fn read_from(
        &self,
        array: DeviceAddress,
        address: DeviceAddress,
        bytes: &mut [u8],
    ) -> Result<(), Interrupt> {
        self.port().read(array, address, bytes, FenceScope::None).map_err(bad_address)?;
        self.port().note(address, bytes.len(), Use::Read, FenceScope::None);
        Ok(())
    }

    fn write_to(
        &self,
        array: DeviceAddress,
        address: DeviceAddress,
        bytes: &[u8],
    ) -> Result<(), Interrupt> {
        self.port().write(array, address, bytes).map_err(bad_address)?;
        self.port().note(address, bytes.len(), Use::Write, FenceScope::None);
        Ok(())
    }

    fn bus(&self) -> Bus<'_> {
        Bus { port: self.port(), refused: Cell::new(None) }
    }

    fn port(&self) -> Port<'_> {
        Port { machine: self.machine, running: self.running }
    }

    /// A signal's value.
    pub fn load_signal(&self, signal: SignalHandle) -> Result<i64, Interrupt> {
        let signal = SignalCell::find(self.machine, signal).map_err(bad_address)?;
        Ok(self.port().load_signal(&signal))
    }

    /// Atomically adds to a signal.
    pub fn add_to_signal(&self, signal: SignalHandle, delta: i64) -> Result<(), Interrupt> {
        let signal = SignalCell::find(self.machine, signal).map_err(bad_address)?;
        self.port().update_signal(&signal, |old| old.wrapping_add(delta));
        Ok(())
    }

    /// The group memory, as large as the packet asks. It starts out as junk.
    pub fn group_memory(&mut self) -> &mut [u8] {
        let RunningKernel { dispatch, group, .. } = self.running;
        group.resize(dispatch.group_segment_size as usize, JUNK);
        group
    }

    /// The private memory of the group's `item`th work-item, as large as the packet asks. It starts
    /// out as junk, and is empty if the group has no such work-item.
    pub fn private_memory(&mut self, item: u32) -> &mut [u8] {
        let items: u64 = self.place.size().into_iter().map(u64::from).product();
        if u64::from(item) >= items {
            return &mut [];
        }
        let RunningKernel { dispatch, private, .. } = self.running;
        let len = dispatch.private_segment_size as usize;
        let start = item as usize * len;
        private.resize(private.len().max(start + len), JUNK);
        &mut private[start..][..len]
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
