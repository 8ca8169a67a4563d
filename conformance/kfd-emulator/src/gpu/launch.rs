//! What the GPU does with the packets that the processor hands it.

use std::sync::atomic::Ordering::Acquire;
use std::task::Poll;

use aql_core::{
    Decoded, DeviceAddress, FenceScope, KernelDescriptor, KernelDispatch, KernelObject, PacketId,
    SignalHandle, Status,
};
use aql_kernels::Kernel;
use aql_queue::{Device, Dispatch, KernelNeeds, LaunchOutcome};
use aql_shader::{Launch, Model};

use super::blit::Blit;
use super::device::QueueDevice;
use super::error::DeviceError;
use super::memory::Access;
use super::pm4;
use super::shader::Shader;
use super::symbol::kernel_name;
use super::twin::Twin;
use crate::clock::gpu_time;
use crate::config::{Kernels, OnSkip};

/// A kernel that is running.
pub(super) struct Job {
    id: PacketId,
    /// In GPU ticks.
    started: u64,
    work: Work,
}

enum Work {
    Shader(Box<Shader>),
    Twin(Box<Twin>),
}

impl Device for QueueDevice<'_> {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        self.finishing = Some((id, gpu_time()));
        let launch = match packet {
            Decoded::KernelDispatch(packet) => self.dispatch(id, *packet),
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
        let state = match &mut job.work {
            Work::Shader(shader) => shader.run(self),
            Work::Twin(twin) => twin.run(self),
        };
        state.map_err(|error| self.stop(error))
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
    /// Checks a dispatch against its kernel, and starts that or something in its place.
    fn dispatch(
        &mut self,
        id: PacketId,
        packet: KernelDispatch,
    ) -> Result<LaunchOutcome<Job>, DeviceError> {
        let dispatch = Dispatch::new(&Decoded::KernelDispatch(packet))?;
        let table = &self.memory.table;
        let object = dispatch.kernel_object;
        let mut descriptor: KernelDescriptor = table.load(object.get(), Access::Execute)?;
        table.allocation(descriptor.entry(object).get(), Access::Execute)?;
        if is_version_2(&descriptor) {
            // These bits are other flags there.
            descriptor.kernarg_preload.set(0);
        } else {
            // A descriptor does not state the alignment of the kernargs.
            let needs = KernelNeeds::new()
                .with_group_segment_size(descriptor.group_segment_fixed_size.get())
                .with_private_segment_size(descriptor.private_segment_fixed_size.get());
            dispatch.check(needs)?;
            let kernarg_bytes = descriptor.kernarg_size.get() as usize;
            if kernarg_bytes > 0 {
                table.span(dispatch.kernarg_address.get(), kernarg_bytes, Access::Read)?;
            }
        }
        let private = dispatch.private_segment_size;
        if private > 0 && !self.has_scratch(id, private, descriptor.properties().wave32())? {
            return Ok(LaunchOutcome::Busy);
        }

        let running = |work| LaunchOutcome::Running(Job { id, started: gpu_time(), work });
        if self.platform.config.kernels == Kernels::Run
            && let Some(model) = Model::for_target(self.registers.model.target)
        {
            let mut launch = Launch::new(model, packet, descriptor);
            launch.packet_address = DeviceAddress::new(self.registers.slot(id));
            launch.packet_id = id;
            launch.queue_address = DeviceAddress::new(self.registers.descriptor);
            launch.sramecc = self.registers.model.sramecc;
            return Ok(running(Work::Shader(Shader::new(launch, self)?.into())));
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
            return Ok(running(Work::Twin(Twin::new(id, kernel, dispatch).into())));
        }
        self.skip(object).map(|()| LaunchOutcome::Done)
    }

    /// Tells the user that a kernel does not run, unless they asked for that.
    fn skip(&self, kernel: KernelObject) -> Result<(), DeviceError> {
        let config = self.platform.config;
        if (config.kernels, config.on_skip) == (Kernels::Skip, OnSkip::Warn) {
            return Ok(());
        }
        let name = || kernel_name(&self.memory.table, kernel);
        let why = match config.kernels {
            Kernels::Run => "shaders run only on gfx906, gfx90a and gfx942",
            Kernels::Skip => "kernels are set to be skipped",
        };
        if config.on_skip == OnSkip::Error {
            let reason = format!("kernel {} cannot run, because {why}", name());
            return Err(DeviceError::Refused(Status::ILLEGAL_INSTRUCTION, reason));
        }
        if self.platform.reported.lock().unwrap().insert(kernel) {
            report!("kernel {} completes with no effect, because {why}", name());
        }
        Ok(())
    }
}

/// Whether these bytes start an `amd_kernel_code_t`, which keeps its sizes elsewhere.
fn is_version_2(descriptor: &KernelDescriptor) -> bool {
    let version = descriptor.group_segment_fixed_size.get();
    let machine = descriptor.kernarg_size.get();
    version == 1 && machine as u16 == 1 && machine >> 16 != 0
}

#[cfg(test)]
mod tests {
    use aql_core::{CodeProperties, Geometry};
    use zerocopy::IntoBytes;

    use super::*;
    use crate::abi::MemoryFlags;
    use crate::allocation::Allocation;
    use crate::gpu::device::Registers;
    use crate::gpu::memory::Memory;
    use crate::platform::Platform;

    const CODE: u64 = 0x1000;
    const KERNARGS: u64 = 0x2010;
    const RESULT: u64 = 0x3000;
    /// It stores its second argument where its first points: `s_load_dwordx4 s[4:7], s[0:1], 0`,
    /// `v_mov_b32 v0, 0`, `v_mov_b32 v1, s6`, `global_store_dword v0, v1, s[4:5]` and `s_endpgm`.
    const STORE: [u32; 7] =
        [0xc00a_0100, 0, 0x7e00_0280, 0x7e02_0206, 0xdc70_8000, 0x0004_0100, 0xbf81_0000];

    #[test]
    fn kernargs_in_cached_memory_need_no_fence_even_if_their_size_is_not_stated() {
        let platform = Platform::new(Box::leak(Box::default())).unwrap();
        for size in [16, 0] {
            let mut memory = Memory::default();
            memory.map(&Allocation::page(CODE, MemoryFlags::EXECUTABLE));
            memory.map(&Allocation::page(0x2000, MemoryFlags::empty()));
            memory.map(&Allocation::page(RESULT, MemoryFlags::COHERENT | MemoryFlags::WRITABLE));
            let write = |memory: &Memory, address, bytes: &[u8]| {
                memory.table.span(address, bytes.len(), Access::Read).unwrap().write(bytes);
            };
            let mut descriptor = KernelDescriptor::default();
            descriptor.kernarg_size.set(size);
            descriptor.kernel_code_entry_byte_offset.set(256);
            descriptor.compute_pgm_rsrc2.set(2 << 1);
            let properties = CodeProperties::new().with_kernarg_segment_ptr(true);
            descriptor.kernel_code_properties.set(properties.into());
            write(&memory, CODE, descriptor.as_bytes());
            write(&memory, CODE + 256, STORE.as_bytes());

            let packet = KernelDispatch::new(KernelObject::new(CODE), Geometry::SINGLE)
                .with_kernarg_address(DeviceAddress::new(KERNARGS));
            let mut registers = Registers::new(0, 0x8000..0x9000, platform.config.models[0]);
            for value in [1, 2] {
                write(&memory, KERNARGS, [RESULT, value].as_bytes());
                let mut device = QueueDevice::new(&platform, &mut memory, &mut registers);
                let outcome = device.dispatch(PacketId::new(0), packet).unwrap();
                let LaunchOutcome::Running(mut job) = outcome else { panic!("it did not start") };
                assert_eq!(device.poll(&mut job), Ok(Poll::Ready(())));
                assert_eq!(memory.table.load(RESULT, Access::Read), Ok(value), "size {size}");
            }
        }
    }
}
