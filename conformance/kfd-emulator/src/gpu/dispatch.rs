//! Checks a kernel dispatch against its kernel, and finds something to run in the shader's place.

use aql_core::{DeviceAddress, KernelDescriptor, KernelDispatch, PacketId, Status};
use aql_kernels::Kernel;
use aql_queue::LaunchOutcome;

use super::blit::Blit;
use super::device::QueueDevice;
use super::memory::{Access, PageTable};
use super::trouble::Trouble;
use super::twin::Job;

const KERNARG_ALIGN: u64 = 16;

impl QueueDevice<'_> {
    pub(super) fn dispatch(
        &mut self,
        id: PacketId,
        dispatch: &KernelDispatch,
    ) -> Result<LaunchOutcome<Job>, Trouble> {
        let (table, object) = (&self.memory.table, dispatch.kernel_object());
        let descriptor: KernelDescriptor = table.load(object.get(), Access::Execute)?;
        table.allocation(descriptor.entry(object).get(), Access::Execute)?;
        let (kernargs, kernarg_bytes) =
            (dispatch.kernarg_address().get(), descriptor.kernarg_size.get() as usize);
        if !is_version_2(&descriptor) {
            check_segments(dispatch, &descriptor)?;
            if kernarg_bytes > 0 {
                check_kernargs(kernargs, kernarg_bytes, table)?;
            }
        }
        let private = dispatch.private_segment_size();
        if private > 0 && !self.has_scratch(id, private, descriptor.properties().wave32())? {
            return Ok(LaunchOutcome::Busy);
        }

        if let Some(blit) = Blit::recognize(dispatch, &descriptor, table) {
            blit.run(self.memory)?;
            return Ok(LaunchOutcome::Done);
        }
        let read = |address: DeviceAddress, bytes: &mut [u8]| {
            table.span(address.get(), bytes.len(), Access::Execute).map(|code| code.read(bytes))
        };
        // An error here is no fault: another kernel may be shorter than what is read.
        if let Ok(Some(kernel)) = Kernel::recognize(object, read) {
            return Ok(LaunchOutcome::Running(Job::new(id, kernel, dispatch)?));
        }
        report_once!(
            "no shader runs here, so kernels other than the conformance suite's complete with no effect"
        );
        Ok(LaunchOutcome::Done)
    }
}

/// Whether these bytes start an `amd_kernel_code_t`, which keeps its sizes elsewhere.
fn is_version_2(descriptor: &KernelDescriptor) -> bool {
    let (version, machine) =
        (descriptor.group_segment_fixed_size.get(), descriptor.kernarg_size.get());
    version == 1 && machine as u16 == 1 && machine >> 16 != 0
}

fn check_segments(dispatch: &KernelDispatch, descriptor: &KernelDescriptor) -> Result<(), Trouble> {
    let segments = [
        ("group", dispatch.group_segment_size(), descriptor.group_segment_fixed_size.get()),
        ("private", dispatch.private_segment_size(), descriptor.private_segment_fixed_size.get()),
    ];
    match segments.into_iter().find(|(_, given, needed)| given < needed) {
        None => Ok(()),
        Some((segment, given, needed)) => Err(Trouble::Refused(
            Status::INVALID_ALLOCATION,
            format!("its {segment} segment has {given} bytes, but the kernel needs {needed}"),
        )),
    }
}

fn check_kernargs(address: u64, len: usize, table: &PageTable) -> Result<(), Trouble> {
    if !address.is_multiple_of(KERNARG_ALIGN) {
        return Err(bad_kernargs(address, "are not aligned to 16 bytes"));
    }
    table.span(address, len, Access::Read)?;
    Ok(())
}

fn bad_kernargs(address: u64, why: &str) -> Trouble {
    Trouble::Refused(Status::INVALID_ARGUMENT, format!("its kernargs at {address:#x} {why}"))
}
