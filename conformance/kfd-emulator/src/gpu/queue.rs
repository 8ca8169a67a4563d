//! One hardware queue.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use aql_core::{AgentLimits, AmdQueue, Decoded, Packet, PacketId, Status};
use aql_queue::{Activity, Processor, Ring};

use super::device::{QueueDevice, Registers};
use super::error::{DeviceError, ErrorCode, PageFault};
use super::launch::Job;
use super::memory::{Access, Memory};
use super::source::Source;
use crate::abi;
use crate::allocation::Allocation;
use crate::events::EventId;
use crate::host::MappedRing;
use crate::model::Model;
use crate::platform::Platform;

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
        platform: &'static Platform,
    ) -> Option<Self> {
        let part = |address| {
            let allocation = memory.table.allocation(address, Access::Write).ok()?;
            Some((Arc::clone(&allocation.pages), (address - allocation.range.start) as usize))
        };
        let parts = [part(request.ring)?, part(request.write_index)?, part(request.read_index)?];
        let ring = MappedRing::new(parts, request.ring_bytes / size_of::<Packet>() as u32)?;
        let descriptor =
            request.read_index.wrapping_sub(offset_of!(AmdQueue, read_dispatch_id) as u64);
        let addresses = request.ring..request.ring + u64::from(request.ring_bytes);
        Some(Self {
            processor: Processor::new(Source::new(ring, platform), model.limits()),
            limits: model.limits(),
            registers: Registers::new(descriptor, addresses, model),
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
        platform: &Platform,
    ) -> Result<bool, PageFault> {
        if self.state != State::Active {
            return Ok(false);
        }
        self.processor.source_mut().answer(doorbell);
        let mut device = QueueDevice::new(platform, memory, &mut self.registers);
        let fault = match self.processor.poll(&mut device) {
            Ok(activity) => return Ok(activity == Activity::Progressed || device.worked),
            Err(fault) => fault,
        };

        self.state = State::Failed;
        let packet = fault.packet.decode(self.limits.dialect);
        let reason = match device.error {
            Some(DeviceError::Page(page_fault)) => {
                // A wave's fault is also an exception of its queue.
                if matches!(packet, Decoded::KernelDispatch(_)) {
                    self.raise(fault.status, memory, platform)?;
                }
                return Err(page_fault);
            }
            Some(DeviceError::Refused(_, reason)) => reason,
            None => (packet.validate(&self.limits).iter().next())
                .map_or_else(|| fault.status.to_string(), |finding| finding.to_string()),
        };
        report!("packet {} stopped its queue: {reason}\n  {packet}", fault.id.get());
        self.raise(fault.status, memory, platform).map(|()| true)
    }

    /// Tells the runtime of an error, by the route that it listens on.
    fn raise(
        &mut self,
        status: Status,
        memory: &mut Memory,
        platform: &Platform,
    ) -> Result<(), PageFault> {
        let code = ErrorCode::from(status);
        match memory.table.load::<abi::ContextSaveHeader>(self.context_save_area, Access::Read) {
            Ok(header) if header.exception_mask != 0 => {
                memory
                    .table
                    .u64_at(header.exception_mask, Access::Write)?
                    .fetch_or(code.exception_bit, Release);
                // There is no event if the runtime polls.
                let _ = platform.events.set(EventId(header.exception_event));
                Ok(())
            }
            _ => QueueDevice::new(platform, memory, &mut self.registers)
                .tell_runtime(code.signal_mask),
        }
    }

    /// An address in `allocation` that the ring, or a packet yet to launch, depends on.
    pub(super) fn needs(&self, allocation: &Arc<Allocation>) -> Option<u64> {
        let mapped = &self.processor.source().mapped;
        if self.state == State::Failed {
            return None;
        }
        if mapped.uses(&allocation.pages) {
            return Some(allocation.range.start);
        }
        let slots = mapped.ring().slots();
        let read = mapped.ring().read_index();
        let next = mapped.next_id();
        let packet = |id| slots.get(id).snapshot().decode(self.limits.dialect);

        // The last packet fetched may be waiting for its turn. If it is a barrier, it faults by itself.
        let last = PacketId::new(next.get().wrapping_sub(1));
        let is_waiting = next.is_after(read) && self.registers.last_launched != Some(last);
        let waiting = is_waiting.then(|| packet(last)).filter(|packet| {
            matches!(packet, Decoded::KernelDispatch(_) | Decoded::Pm4IndirectBuffer(_))
        });
        let ends = [mapped.ring().write_index(), read.wrapping_add(slots.size().get().into())];
        let unfetched = (0..)
            .map(|offset| next.wrapping_add(offset))
            .take_while(|&id| ends.iter().all(|end| end.is_after(id)));
        let mut addresses = waiting.into_iter().chain(unfetched.map(packet)).flat_map(named_by);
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
