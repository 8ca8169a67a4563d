//! What a host kernel sees.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::fence;
use std::time::Duration;

use aql_core::{DeviceAddress, Geometry, KernelObject, Packet, PacketId, SignalHandle, WorkItems};
use aql_queue::Dispatch;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::allocation::Allocation;
use super::machine::Machine;
use super::signal::SignalCell;
use super::space::{BadAddress, Found};
use crate::MemoryKind;
use crate::code_object::KernelInfo;

/// What memory holds at first, unless it is zeroed.
pub(super) const JUNK: u8 = 0xCD;

pub(super) type Body = Arc<dyn Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync>;

pub(super) struct HostKernel {
    pub(super) info: KernelInfo,
    pub(super) body: Body,
}

impl HostKernel {
    pub(super) fn find(machine: &Machine, kernel: KernelObject) -> Result<Arc<Self>, BadAddress> {
        machine.space.object(kernel.get(), "kernel object")
    }
}

/// The state of a dispatch that its workgroups see.
pub(super) struct RunningKernel {
    pub(super) id: PacketId,
    pub(super) dispatch: Dispatch,
    pub(super) kernel: Arc<HostKernel>,
    pub(super) kernargs: Vec<u8>,
    /// The addresses of its launch's buffers, if any of them is a view.
    pub(super) views: Vec<Range<u64>>,
    /// The compute unit, whose cache it uses.
    pub(super) unit: usize,
    pub(super) started: Duration,
    pub(super) has_yielded: bool,
    /// The current workgroup's group and private memory, which grow when first used.
    pub(super) group: Vec<u8>,
    pub(super) private: Vec<u8>,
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
        let spec =
            self.running.kernel.info.args.iter().filter(|spec| !spec.kind.is_hidden()).nth(index);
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
        self.read_through(array, element::<T>(array, index), value.as_mut_bytes())?;
        Ok(value)
    }

    /// Sets element `index` of the array at `array`. Coarse-grained memory is written to the caches.
    pub fn store<T: IntoBytes + Immutable>(
        &self,
        array: DeviceAddress,
        index: u64,
        value: T,
    ) -> Result<(), Interrupt> {
        self.write_through(array, element::<T>(array, index), value.as_bytes())
    }

    /// [Loads](Self::load) any number of bytes.
    pub fn read(&self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Interrupt> {
        self.read_through(address, address, bytes)
    }

    /// [Stores](Self::store) any number of bytes.
    pub fn write(&self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Interrupt> {
        self.write_through(address, address, bytes)
    }

    /// The allocation that holds `len` bytes at `address`, and their offset. If the launch has views
    /// of it, they must lie in the one that `pointer` points into.
    fn find(
        &self,
        pointer: DeviceAddress,
        address: DeviceAddress,
        len: usize,
        wanted: &'static str,
    ) -> Result<(Arc<Allocation>, usize), Interrupt> {
        let found = self.machine.space.memory(address, len, wanted, |_| true);
        let (memory, offset) = found.map_err(bad_address)?;
        let (pointer, start) = (pointer.get(), address.get());
        let base = start - offset as u64;
        let is_of_allocation =
            |view: &&Range<u64>| (base..=base + memory.len() as u64).contains(&view.start);
        let views = self.running.views.iter().filter(is_of_allocation);
        let is_allowed = |view: &Range<u64>| {
            (view.start..=view.end).contains(&pointer)
                && view.start <= start
                && start + len as u64 <= view.end
        };
        if views.clone().any(is_allowed) {
            return Ok((memory, offset));
        }
        let distance = |view: &&Range<u64>| {
            view.start
                .saturating_sub(pointer)
                .max(pointer.saturating_add(1).saturating_sub(view.end))
        };
        match views.min_by_key(distance) {
            Some(view) => {
                let found = Found::OutsideView {
                    start: DeviceAddress::new(view.start),
                    len: view.end - view.start,
                };
                Err(bad_address(BadAddress { address, wanted, found }))
            }
            None => Ok((memory, offset)),
        }
    }

    fn read_through(
        &self,
        pointer: DeviceAddress,
        address: DeviceAddress,
        bytes: &mut [u8],
    ) -> Result<(), Interrupt> {
        let (memory, offset) = self.find(pointer, address, bytes.len(), "memory read")?;
        if memory.is_coarse() {
            self.machine.caches.lock().read(self.running.unit, (&memory, offset), address, bytes);
        } else if self.is_cached_fine_grained(&memory) {
            let mut caches = self.machine.caches.lock();
            if self.running.has_yielded {
                caches.invalidate_shared(address, bytes.len());
            }
            caches.read_shared((&memory, offset), address, bytes);
        } else {
            memory.read(offset, bytes);
        }
        fence(Acquire);
        Ok(())
    }

    fn write_through(
        &self,
        pointer: DeviceAddress,
        address: DeviceAddress,
        bytes: &[u8],
    ) -> Result<(), Interrupt> {
        let (memory, offset) = self.find(pointer, address, bytes.len(), "memory written")?;
        if memory.is_coarse() {
            self.machine.caches.lock().write(self.running.unit, address, bytes);
        } else {
            fence(Release);
            memory.write(offset, bytes);
        }
        if self.is_cached_fine_grained(&memory) {
            self.machine.caches.lock().invalidate_shared(address, bytes.len());
        }
        Ok(())
    }

    fn is_cached_fine_grained(&self, memory: &Allocation) -> bool {
        memory.kind == MemoryKind::FineGrained
            && self.machine.config.target.caches_fine_grained_memory()
    }

    /// A signal's value.
    pub fn load_signal(&self, signal: SignalHandle) -> Result<i64, Interrupt> {
        Ok(SignalCell::find(self.machine, signal).map_err(bad_address)?.load())
    }

    /// Atomically adds to a signal.
    pub fn add_to_signal(&self, signal: SignalHandle, delta: i64) -> Result<(), Interrupt> {
        SignalCell::find(self.machine, signal).map_err(bad_address)?.add(self.machine, delta);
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
