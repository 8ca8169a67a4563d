//! Runs a kernel's machine code in the interpreter.

use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::task::Poll;
use std::time::Duration;

use aql_core::{DeviceAddress, FenceScope, Packet};
use aql_shader::{AtomicWidth, Execution, Fault, Launch, Machine, MachineError, Progress};

use super::device::QueueDevice;
use super::error::{DeviceError, PageFault};
use super::memory::Access;
use super::symbol::kernel_name;
use crate::clock::system_time;

/// A kernel yields after this many instructions, so that it holds up nobody else.
const INSTRUCTIONS_PER_POLL: u32 = 4096;

pub(super) struct Shader {
    launch: Launch,
    execution: Execution,
}

impl Shader {
    pub(super) fn new(launch: Launch, device: &mut QueueDevice<'_>) -> Result<Self, DeviceError> {
        let execution = Execution::new(launch, &mut Running { launch: &launch, device });
        Ok(Self { launch, execution: execution.map_err(|fault| explain(&launch, device, fault))? })
    }

    pub(super) fn run(&mut self, device: &mut QueueDevice<'_>) -> Result<Poll<()>, DeviceError> {
        let launch = &self.launch;
        let progress = self.execution.run(&mut Running { launch, device }, INSTRUCTIONS_PER_POLL);
        let progress = progress.map_err(|fault| explain(launch, device, fault))?;
        device.worked |= progress != Progress::Sleeping;
        Ok(if progress == Progress::Done { Poll::Ready(()) } else { Poll::Pending })
    }
}

fn explain(launch: &Launch, device: &QueueDevice<'_>, fault: Fault) -> DeviceError {
    let kernel = kernel_name(&device.memory.table, launch.packet.kernel_object());
    match fault.machine_error().and_then(|error| error.downcast_ref()) {
        Some(&page_fault) => {
            report!("kernel {kernel} faulted at {}", fault.place());
            DeviceError::Page(page_fault)
        }
        None => DeviceError::Refused(fault.status(), format!("kernel {kernel}, {fault}")),
    }
}

/// It ignores scopes and fences: as on hardware, coarse-grained host memory is coherent only
/// between dispatches, and no other memory is cached here.
struct Running<'a, 'device> {
    launch: &'a Launch,
    device: &'a mut QueueDevice<'device>,
}

impl Running<'_, '_> {
    /// Whether `address` is in cached memory that also holds the kernargs. HIP keeps them there,
    /// beside constants such as the pattern of a fill, and asks for no system-scope acquire.
    fn is_beside_kernargs(&self, address: u64) -> Result<bool, PageFault> {
        let allocation = self.device.memory.table.allocation(address, Access::Read)?;
        let kernargs = self.launch.packet.kernarg_address().get();
        Ok(allocation.is_cached() && allocation.range.contains(&kernargs))
    }

    /// Whether an access may be an atomic one, which the host must see whole and in order.
    fn is_shared_word(&self, address: u64, len: usize) -> Result<bool, PageFault> {
        Ok(matches!(len, 4 | 8)
            && address.is_multiple_of(len as u64)
            && !self.device.memory.table.allocation(address, Access::Read)?.is_cached())
    }
}

impl Machine for Running<'_, '_> {
    fn fetch(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), MachineError> {
        self.device.memory.table.span(address.get(), bytes.len(), Access::Execute)?.read(bytes);
        Ok(())
    }

    fn read(
        &mut self,
        address: DeviceAddress,
        bytes: &mut [u8],
        _: FenceScope,
    ) -> Result<(), MachineError> {
        let address = address.get();
        let table = &self.device.memory.table;
        let in_packet = address.wrapping_sub(self.launch.packet_address.get()) as usize;
        if in_packet < size_of::<Packet>()
            && let Some(part) =
                self.launch.packet.build().as_bytes()[in_packet..].get(..bytes.len())
        {
            // The slot's header is already invalid again.
            bytes.copy_from_slice(part);
        } else if !self.is_shared_word(address, bytes.len())? {
            if self.is_beside_kernargs(address)? {
                self.device.memory.read_fresh(address, bytes)?;
            } else {
                self.device.memory.read(address, bytes)?;
            }
        } else if bytes.len() == 4 {
            bytes
                .copy_from_slice(&table.u32_at(address, Access::Read)?.load(Acquire).to_le_bytes());
        } else {
            bytes
                .copy_from_slice(&table.u64_at(address, Access::Read)?.load(Acquire).to_le_bytes());
        }
        Ok(())
    }

    fn write(
        &mut self,
        address: DeviceAddress,
        bytes: &[u8],
        _: FenceScope,
    ) -> Result<(), MachineError> {
        let address = address.get();
        let table = &self.device.memory.table;
        if !self.is_shared_word(address, bytes.len())? {
            self.device.memory.write(address, bytes)?;
        } else if let Ok(word) = bytes.try_into() {
            table.u32_at(address, Access::Write)?.store(u32::from_le_bytes(word), Release);
        } else {
            table
                .u64_at(address, Access::Write)?
                .store(u64::from_le_bytes(bytes.try_into()?), Release);
        }
        Ok(())
    }

    fn update(
        &mut self,
        address: DeviceAddress,
        width: AtomicWidth,
        scope: FenceScope,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MachineError> {
        let at = address.get();
        if !self.is_shared_word(at, width.bytes())? || !self.device.platform.config.atomics {
            let mut old = [0; 8];
            self.read(address, &mut old[..width.bytes()], scope)?;
            let old = u64::from_le_bytes(old);
            self.write(address, &change(old).to_le_bytes()[..width.bytes()], scope)?;
            return Ok(old);
        }
        let table = &self.device.memory.table;
        Ok(match width {
            AtomicWidth::U32 => {
                let change = |old: u32| change(old.into()) as u32;
                table.u32_at(at, Access::Write)?.update(SeqCst, SeqCst, change).into()
            }
            AtomicWidth::U64 => table.u64_at(at, Access::Write)?.update(SeqCst, SeqCst, change),
        })
    }

    fn interrupt(&mut self, event: u32) {
        self.device.platform.events.set_by_partial_id(event);
    }

    /// One of AMD's own tests depends on this.
    fn allows_group_overrun(&mut self, access: &dyn fmt::Display) -> bool {
        let kernel = self.launch.packet.kernel_object();
        if self.device.platform.reported.lock().unwrap().insert(kernel) {
            let kernel = kernel_name(&self.device.memory.table, kernel);
            report!(
                "kernel {kernel}: {access}; as on a GPU, loads give zero and stores are dropped"
            );
        }
        true
    }

    fn now(&mut self) -> Duration {
        Duration::from_nanos(system_time())
    }
}
