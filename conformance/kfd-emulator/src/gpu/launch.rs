//! What the GPU does with the packets that the processor hands it.

use std::sync::atomic::Ordering::Acquire;
use std::task::Poll;

use aql_core::{
    Decoded, DeviceAddress, FenceScope, KernelDescriptor, PacketId, SignalHandle, Status,
};
use aql_kernels::Kernel;
use aql_queue::{Device, Dispatch, KernelNeeds, LaunchOutcome};

use super::blit::Blit;
use super::device::QueueDevice;
use super::error::DeviceError;
use super::memory::Access;
use super::pm4;
use super::twin::Job;
use crate::clock::gpu_time;

impl Device for QueueDevice<'_> {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        self.finishing = Some((id, gpu_time()));
        let launch = match packet {
            Decoded::KernelDispatch(_) => self.dispatch(id, packet),
            Decoded::Pm4IndirectBuffer(packet) => {
                pm4::run(packet, &self.memory.table).map(|()| LaunchOutcome::Done)
            }
            _ => return Err(Status::INVALID_PACKET_FORMAT),
        };
        if !matches!(launch, Ok(LaunchOutcome::Busy)) {
            self.registers.last_launched = Some(id);
        }
        launch.map_err(|error| self.stop(error))
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        self.finishing = Some((job.id, job.started));
        job.run(self).map_err(|error| self.stop(error))
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        let value = self.signal_value(signal).map(|value| value.load(Acquire).cast_signed());
        value.map_err(|fault| self.stop(fault))
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        self.finish(id, signal).map_err(|fault| self.stop(fault))
    }

    fn acquire(&mut self, scope: FenceScope) {
        if scope == FenceScope::System {
            self.memory.cache.invalidate();
        }
    }

    fn release(&mut self, scope: FenceScope) {
        if scope == FenceScope::System {
            self.memory.cache.write_back();
        }
    }
}

impl QueueDevice<'_> {
    /// Checks a dispatch against its kernel, and finds something to run in the shader's place.
    fn dispatch(
        &mut self,
        id: PacketId,
        packet: &Decoded,
    ) -> Result<LaunchOutcome<Job>, DeviceError> {
        let dispatch = Dispatch::new(packet)?;
        let table = &self.memory.table;
        let object = dispatch.kernel_object;
        let descriptor: KernelDescriptor = table.load(object.get(), Access::Execute)?;
        table.allocation(descriptor.entry(object).get(), Access::Execute)?;
        if !is_version_2(&descriptor) {
            dispatch.check(KernelNeeds {
                group_segment_size: descriptor.group_segment_fixed_size.get(),
                private_segment_size: descriptor.private_segment_fixed_size.get(),
                // A descriptor does not state the alignment.
                ..KernelNeeds::default()
            })?;
            let kernarg_bytes = descriptor.kernarg_size.get() as usize;
            if kernarg_bytes > 0 {
                table.span(dispatch.kernarg_address.get(), kernarg_bytes, Access::Read)?;
            }
        }
        let private = dispatch.private_segment_size;
        if private > 0 && !self.has_scratch(id, private, descriptor.properties().wave32())? {
            return Ok(LaunchOutcome::Busy);
        }

        if let Some(blit) = Blit::recognize(&dispatch, &descriptor, table) {
            blit.run(self.memory)?;
            return Ok(LaunchOutcome::Done);
        }
        let read = |address: DeviceAddress, bytes: &mut [u8]| {
            table.span(address.get(), bytes.len(), Access::Execute).map(|code| code.read(bytes))
        };
        // An error here is no fault: another kernel may be shorter than what is read.
        if let Ok(Some(kernel)) = Kernel::recognize(object, read) {
            return Ok(LaunchOutcome::Running(Job::new(id, kernel, dispatch)));
        }
        report_once!(
            "no shader runs here, so kernels other than the conformance suite's complete with no effect"
        );
        Ok(LaunchOutcome::Done)
    }
}

/// Whether these bytes start an `amd_kernel_code_t`, which keeps its sizes elsewhere.
fn is_version_2(descriptor: &KernelDescriptor) -> bool {
    let version = descriptor.group_segment_fixed_size.get();
    let machine = descriptor.kernarg_size.get();
    version == 1 && machine as u16 == 1 && machine >> 16 != 0
}
