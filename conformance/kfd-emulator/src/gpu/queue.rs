//! One hardware queue.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use aql_core::{AgentLimits, AmdQueue, Decoded, Packet, PacketId, Status};
use aql_queue::{Activity, Processor, Ring};

use super::device::{QueueDevice, Registers};
use super::memory::{Access, Memory};
use super::source::Source;
use super::trouble::{ErrorCode, PageFault, Trouble};
use super::twin::Job;
use crate::driver::events::EventId;
use crate::driver::memory::Allocation;
use crate::driver::{Driver, abi};
use crate::host::MappedRing;
use crate::model::Model;

/// The most kernels of one queue that run at once.
const IN_FLIGHT: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Active,
    Suspended,
    Failed,
}

pub(super) struct Queue {
    processor: Processor<Source, Job, IN_FLIGHT>,
    limits: AgentLimits,
    registers: Registers,
    context_save_area: u64,
    state: State,
}

impl Queue {
    /// `None` unless the ring and its indices are aligned and mapped to the GPU.
    pub(super) fn new(
        request: &abi::CreateQueue,
        model: Model,
        memory: &Memory,
        driver: &'static Driver,
    ) -> Option<Self> {
        let part = |address| {
            Some((Arc::clone(memory.table.allocation(address, Access::Write).ok()?), address))
        };
        let parts = [part(request.ring)?, part(request.write_index)?, part(request.read_index)?];
        let ring = MappedRing::new(parts, request.ring_bytes / size_of::<Packet>() as u32)?;
        let descriptor =
            request.read_index.wrapping_sub(offset_of!(AmdQueue, read_dispatch_id) as u64);
        Some(Self {
            processor: Processor::new(Source::new(ring, driver), model.limits()),
            limits: model.limits(),
            registers: Registers::new(descriptor),
            context_save_area: request.context_save_area,
            state: State::Active,
        })
    }

    pub(super) fn set_active(&mut self, active: bool) {
        if self.state != State::Failed {
            self.state = if active { State::Active } else { State::Suspended };
        }
    }

    /// Does a bounded amount of work, and says whether there was any.
    pub(super) fn poll(
        &mut self,
        doorbell: &AtomicU64,
        memory: &mut Memory,
        driver: &Driver,
    ) -> Result<bool, PageFault> {
        if self.state != State::Active {
            return Ok(false);
        }
        self.processor.source_mut().answer(doorbell);
        let mut device = QueueDevice::new(driver, memory, &mut self.registers);
        let fault = match self.processor.poll(&mut device) {
            Ok(activity) => return Ok(activity == Activity::Progressed || device.worked),
            Err(fault) => fault,
        };

        self.state = State::Failed;
        let packet = fault.packet.decode(self.limits.dialect);
        let reason = match device.trouble {
            Some(Trouble::Page(page_fault)) => {
                // A wave's fault is also an exception of its queue.
                if matches!(packet, Decoded::KernelDispatch(_)) {
                    self.raise(fault.status, memory, driver)?;
                }
                return Err(page_fault);
            }
            Some(Trouble::Refused(_, reason)) => reason,
            None => (packet.validate(&self.limits).iter().next())
                .map_or_else(|| fault.status.to_string(), |finding| finding.to_string()),
        };
        report!("packet {} stopped its queue: {reason}\n  {packet}", fault.id.get());
        self.raise(fault.status, memory, driver).map(|()| true)
    }

    /// Tells the runtime of an error, by the route that it listens on.
    fn raise(
        &mut self,
        status: Status,
        memory: &mut Memory,
        driver: &Driver,
    ) -> Result<(), PageFault> {
        let code = ErrorCode::from(status);
        match memory.table.load::<abi::ContextSaveHeader>(self.context_save_area, Access::Read) {
            Ok(header) if header.exception_mask != 0 => {
                memory
                    .table
                    .u64_at(header.exception_mask, Access::Write)?
                    .fetch_or(code.exception_bit, Release);
                // There is no event if the runtime polls.
                let _ = driver.events.set(EventId(header.exception_event));
                Ok(())
            }
            _ => {
                QueueDevice::new(driver, memory, &mut self.registers).tell_runtime(code.signal_mask)
            }
        }
    }

    /// An address in `allocation` that the ring, or a packet yet to launch, depends on.
    pub(super) fn needs(&self, allocation: &Arc<Allocation>) -> Option<u64> {
        let mapped = &self.processor.source().mapped;
        if self.state == State::Failed {
            return None;
        }
        if mapped.uses(allocation) {
            return Some(allocation.range.start);
        }
        let (slots, read, next) =
            (mapped.ring().slots(), mapped.ring().read_index().get(), mapped.next_id().get());
        let packet = |id| slots.get(PacketId::new(id)).snapshot().decode(self.limits.dialect);

        // The last packet fetched may be waiting for its turn. A barrier that is will fault by itself.
        let held = (next.checked_sub(1))
            .filter(|&id| id >= read && self.registers.last_launched != Some(PacketId::new(id)))
            .map(packet)
            .filter(|packet| {
                matches!(packet, Decoded::KernelDispatch(_) | Decoded::Pm4IndirectBuffer(_))
            });
        let end =
            mapped.ring().write_index().get().min(read.saturating_add(slots.size().get().into()));
        let mut addresses = held.into_iter().chain((next..end).map(packet)).flat_map(named_by);
        addresses.find(|address| allocation.range.contains(address))
    }
}

/// The addresses in a packet.
fn named_by(packet: Decoded) -> impl Iterator<Item = u64> {
    let operands = match packet {
        Decoded::KernelDispatch(dispatch) => {
            [dispatch.kernel_object().get(), dispatch.kernarg_address().get(), 0, 0, 0]
        }
        Decoded::BarrierAnd(barrier) => barrier.dependencies().map(|signal| signal.get()),
        Decoded::BarrierOr(barrier) => barrier.dependencies().map(|signal| signal.get()),
        Decoded::BarrierValue(barrier) => [barrier.signal().get(), 0, 0, 0, 0],
        Decoded::Pm4IndirectBuffer(pm4) => {
            [pm4.buffer().map_or(0, |buffer| buffer.address().get()), 0, 0, 0, 0]
        }
        _ => [0; 5],
    };
    operands.into_iter().chain([packet.completion_signal().get()]).filter(|&address| address != 0)
}
