//! What interpreted code sees.

use std::cell::Cell;
use std::fmt;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use aql_core::{AmdSignal, DeviceAddress, FenceScope, Packet, PacketId, SignalHandle};
use zerocopy::IntoBytes;

use super::running::Port;
use super::shared_queue::QueuePlace;
use super::signal::SignalCell;
use super::space::{BadAddress, Found};
use crate::Error;
use crate::race::Use;

/// One dispatch's way to memory, for an [`Interpreter`](super::Interpreter).
///
/// It checks addresses and models caches as [`Workgroup`](super::Workgroup) does. A signal can be
/// read at its handle as an `amd_signal_t`, and its value written. A queue that is
/// [shared with kernels](crate::Queue::share_with_kernels) can be submitted to.
///
/// An access or a fence of agent or system scope makes the dispatch coherent with the others of its
/// GPU. Coarse-grained memory still reaches the host only by a packet's fence.
pub struct Bus<'a> {
    pub(super) port: Port<'a>,
    /// The latest access that was refused.
    pub(super) refused: Cell<Option<BadAddress>>,
}

impl Bus<'_> {
    /// The dispatch's packet.
    pub fn packet(&self) -> Packet {
        self.port.running.dispatch.packet
    }

    /// That packet's id.
    pub fn packet_id(&self) -> PacketId {
        self.port.running.id
    }

    /// The kernarg block, hidden arguments included.
    pub fn kernargs(&self) -> &[u8] {
        &self.port.running.kernargs
    }

    /// The mock's system clock.
    pub fn now(&self) -> Duration {
        self.port.machine.now()
    }

    /// Reads bytes that must be coherent within `scope`.
    pub fn read(
        &self,
        address: DeviceAddress,
        bytes: &mut [u8],
        scope: FenceScope,
    ) -> Result<(), Error> {
        self.flush(scope);
        let outcome = self.port.read(address, address, bytes, scope);
        outcome.map(|()| self.port.note(address, bytes.len(), Use::Read, scope)).or_else(|bad| {
            if let Some(place) = QueuePlace::find(self.port.machine, address, bytes.len()) {
                return place.read(bytes).ok_or_else(|| self.refuse(bad));
            }
            let (signal, offset) = self.signal_at(address).ok_or_else(|| self.refuse(bad))?;
            let signal = AmdSignal::new(self.port.load_signal(&signal));
            let part = signal.as_bytes()[offset..].get(..bytes.len());
            bytes.copy_from_slice(part.ok_or_else(|| self.refuse(bad))?);
            Ok(())
        })
    }

    /// Writes bytes that must be coherent within `scope`.
    pub fn write(
        &self,
        address: DeviceAddress,
        bytes: &[u8],
        scope: FenceScope,
    ) -> Result<(), Error> {
        if let Err(bad) = self.port.write(address, address, bytes) {
            let written = match QueuePlace::find(self.port.machine, address, bytes.len()) {
                Some(place) => place.write(self.port, bytes),
                None => (bytes.try_into().ok())
                    .and_then(|value| self.update_signal(address, &|_| u64::from_le_bytes(value)))
                    .map(drop),
            };
            written.ok_or_else(|| self.refuse(bad))?;
        } else {
            self.port.note(address, bytes.len(), Use::Write, scope);
        }
        self.flush(scope);
        Ok(())
    }

    /// Atomically replaces an aligned word with `change` of it, and gives what it held. `change` may
    /// run more than once.
    pub fn update_u32(
        &self,
        address: DeviceAddress,
        change: &dyn Fn(u32) -> u32,
    ) -> Result<u32, Error> {
        let old = self.update(address, 4, &|old| change(old as u32).into());
        old.map(|old| old as u32).map_err(|bad| self.refuse(bad))
    }

    /// The same for 64 bits. In memory, the host may see the two halves change apart.
    pub fn update_u64(
        &self,
        address: DeviceAddress,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Error> {
        self.update(address, 8, change).or_else(|bad| {
            let old = match QueuePlace::find(self.port.machine, address, 8) {
                Some(place) => place.update(change),
                None => self.update_signal(address, change),
            };
            old.ok_or_else(|| self.refuse(bad))
        })
    }

    /// Writes back and invalidates the compute unit's cache, unless `scope` is none.
    pub fn fence(&self, scope: FenceScope) {
        if scope != FenceScope::None {
            self.port.running.trace.lock().note_fence();
        }
        self.flush(scope);
    }

    fn flush(&self, scope: FenceScope) {
        if scope != FenceScope::None {
            self.port.machine.caches.lock().flush(self.port.running.unit);
        }
    }

    pub(super) fn update(
        &self,
        address: DeviceAddress,
        len: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, BadAddress> {
        let wanted = "memory updated";
        if !address.get().is_multiple_of(len as u64) {
            return Err(BadAddress { address, wanted, found: Found::Misaligned });
        }
        let (memory, offset) = self.port.find(address, address, len, wanted)?;
        self.port.note(address, len, Use::Write, FenceScope::Agent);
        if len == 4 && !memory.is_coarse() {
            self.flush(FenceScope::Agent);
            let change = |old: u32| (change(u32::from_le(old).into()) as u32).to_le();
            let old = memory.words()[offset / 4].update(SeqCst, SeqCst, change);
            self.port.invalidate_if_cached(&memory, address, len);
            return Ok(u32::from_le(old).into());
        }
        let load = || {
            let mut bytes = [0; 8];
            self.flush(FenceScope::Agent);
            self.port.read(address, address, &mut bytes[..len], FenceScope::Agent)?;
            Ok(u64::from_le_bytes(bytes))
        };
        // This is a compare-and-swap loop, so that the user's `change` runs under no lock.
        loop {
            let old = load()?;
            let new = change(old);
            let _alone = memory.updates.lock();
            if load()? == old {
                if new != old {
                    self.port.write(address, address, &new.to_le_bytes()[..len])?;
                }
                self.flush(FenceScope::Agent);
                return Ok(old);
            }
        }
    }

    /// The signal whose `amd_signal_t` holds `address`, and the offset in that.
    fn signal_at(&self, address: DeviceAddress) -> Option<(Arc<SignalCell>, usize)> {
        let offset = address.get() % size_of::<AmdSignal>() as u64;
        let signal = SignalCell::find(self.port.machine, SignalHandle::new(address.get() - offset));
        Some((signal.ok()?, offset as usize))
    }

    /// `None` unless `address` is that of a signal's value.
    fn update_signal(&self, address: DeviceAddress, change: &dyn Fn(u64) -> u64) -> Option<u64> {
        let (signal, offset) = self.signal_at(address)?;
        let change = |old: i64| change(old.cast_unsigned()).cast_signed();
        let update = || self.port.update_signal(&signal, change);
        (offset == offset_of!(AmdSignal, value)).then(update).map(i64::cast_unsigned)
    }

    fn refuse(&self, bad: BadAddress) -> Error {
        self.refused.set(Some(bad));
        bad.into()
    }
}

impl fmt::Debug for Bus<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bus").field("packet_id", &self.packet_id()).finish_non_exhaustive()
    }
}
