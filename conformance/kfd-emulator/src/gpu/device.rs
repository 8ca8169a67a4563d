//! What one queue's packets can reach: memory, signals and the queue's descriptor.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use aql_core::{AmdQueue, AmdSignal, Packet, PacketId, QueueProperties, SignalHandle, Status};

use super::error::{DeviceError, PageFault};
use super::memory::{Access, Memory};
use crate::clock::gpu_time;
use crate::events::EventId;
use crate::model::Model;
use crate::platform::Platform;

/// What the command processor remembers of a queue between polls.
pub(super) struct Registers {
    /// The address of the `amd_queue_t`.
    pub(super) descriptor: u64,
    ring: Range<u64>,
    pub(super) model: Model,
    pub(super) last_launched: Option<PacketId>,
}

impl Registers {
    pub(super) fn new(descriptor: u64, ring: Range<u64>, model: Model) -> Self {
        Self { descriptor, ring, model, last_launched: None }
    }

    /// The address of a packet in the ring.
    pub(super) fn slot(&self, id: PacketId) -> u64 {
        let offset = id.get().wrapping_mul(size_of::<Packet>() as u64);
        self.ring.start + offset % (self.ring.end - self.ring.start)
    }

    fn field(&self, offset: usize) -> u64 {
        self.descriptor.wrapping_add(offset as u64)
    }
}

pub(super) struct QueueDevice<'a> {
    pub(super) platform: &'a Platform,
    pub(super) memory: &'a mut Memory,
    pub(super) registers: &'a mut Registers,
    /// The packet that is about to complete, and when it started.
    pub(super) finishing: Option<(PacketId, u64)>,
    /// Whether a kernel got further, which the processor does not count as progress.
    pub(super) worked: bool,
    /// Why the processor was stopped, in more detail than its status gives.
    pub(super) error: Option<DeviceError>,
}

impl<'a> QueueDevice<'a> {
    pub(super) fn new(
        platform: &'a Platform,
        memory: &'a mut Memory,
        registers: &'a mut Registers,
    ) -> Self {
        Self { platform, memory, registers, finishing: None, worked: false, error: None }
    }

    fn signal_field(&self, signal: SignalHandle, offset: usize) -> Result<&AtomicU64, PageFault> {
        self.memory.table.u64_at(signal.get().wrapping_add(offset as u64), Access::Write)
    }

    pub(super) fn signal_value(&self, signal: SignalHandle) -> Result<&AtomicU64, PageFault> {
        self.signal_field(signal, offset_of!(AmdSignal, value))
    }

    pub(super) fn add_to_signal(&self, signal: SignalHandle, amount: i64) -> Result<(), PageFault> {
        let value = self.signal_value(signal)?;
        if self.platform.config.atomics {
            value.fetch_add(amount.cast_unsigned(), AcqRel);
        } else {
            let before = value.load(Acquire);
            // Stands for the round trip over the link, in which the host's updates are lost.
            std::thread::yield_now();
            value.store(before.wrapping_add_signed(amount), Release);
        }
        Ok(())
    }

    /// A signal's event. It must be looked up before the value changes, because from then on the
    /// program may destroy the signal.
    fn event_of(&self, signal: SignalHandle) -> Result<Option<EventId>, PageFault> {
        let mailbox =
            self.signal_field(signal, offset_of!(AmdSignal, event_mailbox_ptr))?.load(Relaxed);
        if mailbox == 0 {
            return Ok(None);
        }
        self.memory.table.u64_at(mailbox, Access::Write)?;
        let id = signal.get().wrapping_add(offset_of!(AmdSignal, event_id) as u64);
        Ok(Some(EventId(self.memory.table.u32_at(id, Access::Read)?.load(Relaxed))))
    }

    fn interrupt(&self, event: Option<EventId>) {
        // The real driver also ignores an interrupt whose event has been destroyed.
        let _ = event.map(|event| self.platform.events.set(event));
    }

    fn queue_u32(&self, offset: usize) -> Result<u32, PageFault> {
        Ok(self.memory.table.u32_at(self.registers.field(offset), Access::Read)?.load(Acquire))
    }

    fn queue_u64(&self, offset: usize) -> Result<u64, PageFault> {
        Ok(self.memory.table.u64_at(self.registers.field(offset), Access::Read)?.load(Acquire))
    }

    fn inactive_signal(&self) -> Result<SignalHandle, PageFault> {
        self.queue_u64(offset_of!(AmdQueue, queue_inactive_signal)).map(SignalHandle::new)
    }

    /// Posts an error or a request to the runtime, unless it is already tearing the queue down.
    pub(super) fn tell_runtime(&self, mask: u64) -> Result<(), PageFault> {
        let signal = self.inactive_signal()?;
        let event = self.event_of(signal)?;
        if self.signal_value(signal)?.compare_exchange(0, mask, Release, Relaxed).is_ok() {
            self.interrupt(event);
        }
        Ok(())
    }

    /// Whether the queue has the scratch for packet `id`. If not, the runtime is asked for it.
    pub(super) fn has_scratch(
        &self,
        id: PacketId,
        bytes_per_item: u32,
        wave32: bool,
    ) -> Result<bool, PageFault> {
        if self.signal_value(self.inactive_signal()?)?.load(Acquire) != 0 {
            return Ok(false);
        }
        let (lanes, request) = if wave32 { (32, 0x400) } else { (64, 0x1) };
        let per_wave =
            64 * u64::from(self.queue_u32(offset_of!(AmdQueue, scratch_wave64_lane_byte_size))?);
        if per_wave >= lanes * u64::from(bytes_per_item) {
            return Ok(true);
        }
        // The runtime looks for the packet at the read index.
        if self.queue_u64(offset_of!(AmdQueue, read_dispatch_id))? == id.get() {
            self.tell_runtime(request)?;
        }
        Ok(false)
    }

    pub(super) fn finish(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), PageFault> {
        let properties = self.queue_u32(offset_of!(AmdQueue, queue_properties))?;
        if QueueProperties::from_bits_retain(properties).contains(QueueProperties::PROFILING) {
            let end = gpu_time();
            let start =
                self.finishing.filter(|&(packet, _)| packet == id).map_or(end, |(_, start)| start);
            self.signal_field(signal, offset_of!(AmdSignal, start_ts))?.store(start, Relaxed);
            self.signal_field(signal, offset_of!(AmdSignal, end_ts))?.store(end, Relaxed);
        }
        let event = self.event_of(signal)?;
        self.add_to_signal(signal, -1)?;
        self.interrupt(event);
        Ok(())
    }

    pub(super) fn stop(&mut self, error: impl Into<DeviceError>) -> Status {
        match self.error.insert(error.into()) {
            DeviceError::Page(_) => Status::MEMORY_FAULT,
            DeviceError::Refused(status, _) => *status,
        }
    }
}
