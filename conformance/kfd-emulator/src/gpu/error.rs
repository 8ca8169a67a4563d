//! What stops a queue or a GPU, and how the runtime is told.

use aql_core::Status;
use aql_queue::DispatchError;

use crate::abi::MemoryException;
use crate::model::GpuIndex;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Cause {
    #[error(
        "is not mapped to this GPU; it may have been freed, or be host memory that needs \
         hsa_amd_agents_allow_access"
    )]
    NotMapped,
    #[error(
        "is not mapped to this GPU; it is just past the allocation of {size} bytes at {start:#x}"
    )]
    PastEnd { start: u64, size: u64 },
    #[error("is read-only")]
    ReadOnly,
    #[error("is not executable")]
    NotExecutable,
    #[error("is not aligned for an atomic access")]
    Misaligned,
    #[error("was freed while a queue still needs it")]
    FreedInUse,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{address:#x} {cause}")]
pub(super) struct PageFault {
    pub(super) address: u64,
    pub(super) cause: Cause,
}

impl PageFault {
    pub(super) fn exception(self, gpu: GpuIndex) -> MemoryException {
        MemoryException {
            not_present: (!matches!(self.cause, Cause::ReadOnly | Cause::NotExecutable)).into(),
            read_only: (self.cause == Cause::ReadOnly).into(),
            no_execute: (self.cause == Cause::NotExecutable).into(),
            imprecise: 0,
            address: self.address,
            gpu_id: gpu.id(),
            error_type: 0,
        }
    }
}

#[derive(Debug)]
pub(super) enum DeviceError {
    /// It halts the GPU.
    Page(PageFault),
    /// It stops the queue, for the reason given.
    Refused(Status, String),
}

impl From<PageFault> for DeviceError {
    fn from(fault: PageFault) -> Self {
        Self::Page(fault)
    }
}

impl From<DispatchError> for DeviceError {
    fn from(error: DispatchError) -> Self {
        Self::Refused(error.into(), error.to_string())
    }
}

/// One queue error in the two forms that ROCr understands.
#[derive(Clone, Copy)]
pub(super) struct ErrorCode {
    /// What the command processor stores to the inactive signal.
    pub(super) signal_mask: u64,
    /// The bit that the driver sets in the exception mask.
    pub(super) exception_bit: u64,
}

impl From<Status> for ErrorCode {
    /// The codes that ROCr turns back into `status`.
    fn from(status: Status) -> Self {
        let (signal_mask, exception) = match status {
            Status::INCOMPATIBLE_ARGUMENTS => (0x2, 16),
            Status::INVALID_ALLOCATION => (0x4, 17),
            Status::INVALID_CODE_OBJECT => (0x8, 18),
            Status::INVALID_ARGUMENT => (0x40, 21),
            Status::EXCEPTION => (0x8000_0000, 2),
            // The signal route has no form for it.
            Status::MEMORY_FAULT => (0, 5),
            Status::MEMORY_APERTURE_VIOLATION => (0x2000_0000, 6),
            Status::ILLEGAL_INSTRUCTION => (0x4000_0000, 4),
            _ => (0x20, 20),
        };
        Self { signal_mask, exception_bit: 1 << (exception - 1) }
    }
}
