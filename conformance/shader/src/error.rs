//! Why a kernel stops before its end.

use std::fmt;

use aql_core::{DeviceAddress, Status};

use crate::{MachineError, Model};

/// Why some bytes are not an instruction that runs here.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum DecodeError {
    #[error("the code ends within an instruction")]
    Truncated,
    #[error("{word:#010x} starts no instruction that the interpreter knows for {model}")]
    Unknown { word: u32, model: Model },
    #[error("{name} is a matrix instruction, and those are not interpreted")]
    Matrix { name: String },
    #[error("{name} is an image instruction, and those are not interpreted")]
    Image { name: String },
    #[error("{name} synchronises a whole grid in hardware, which is not interpreted")]
    GlobalWaveSync { name: String },
    #[error("{name} has {what}")]
    Operands { name: &'static str, what: &'static str },
}

/// Memory that the interpreter itself holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    /// A workgroup's memory.
    Group,
    /// A work-item's memory.
    Private,
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Group => "group",
            Self::Private => "private",
        })
    }
}

/// What went wrong in a kernel.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("{0}")]
    Memory(MachineError),
    #[error("{address} is not aligned to {alignment} bytes")]
    Misaligned { address: DeviceAddress, alignment: usize },
    #[error("{len} bytes at {offset:#x} are outside the {size} bytes of {segment} memory")]
    OutOfBounds { segment: Segment, offset: u32, len: usize, size: u32 },
    #[error("it uses a register beyond those that its descriptor asks for")]
    Register,
    #[error("its kernel trapped")]
    Trap,
    #[error("the interpreter does not support {0}")]
    Unsupported(&'static str),
}

impl Cause {
    pub(crate) fn check_alignment(address: u64, alignment: usize) -> Result<(), Self> {
        if address.is_multiple_of(alignment as u64) {
            return Ok(());
        }
        Err(Self::Misaligned { address: DeviceAddress::new(address), alignment })
    }
}

/// Where and why a kernel stopped. Its message gives both.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", self.place())]
pub struct Fault {
    /// The work-item's id in the grid. If a whole wave is at fault, it is the first active one.
    pub(crate) work_item: [u32; 3],
    /// The distance from the kernel's entry to the instruction. A function may lie before it.
    pub(crate) offset: i64,
    /// The instruction in LLVM's syntax, if it could be decoded.
    pub(crate) instruction: Option<String>,
    pub(crate) cause: Cause,
}

impl Fault {
    /// The status with which to stop the queue.
    pub fn status(&self) -> Status {
        match self.cause {
            Cause::Memory(_) => Status::MEMORY_FAULT,
            Cause::Misaligned { .. } | Cause::OutOfBounds { .. } => {
                Status::MEMORY_APERTURE_VIOLATION
            }
            Cause::Trap => Status::EXCEPTION,
            Cause::Decode(_) | Cause::Register | Cause::Unsupported(_) => {
                Status::ILLEGAL_INSTRUCTION
            }
        }
    }

    /// The error of the [`Machine`](crate::Machine), if the cause is an access that it refused.
    pub fn machine_error(&self) -> Option<&MachineError> {
        match &self.cause {
            Cause::Memory(error) => Some(error),
            _ => None,
        }
    }

    /// The first part of its message: the work-item, the instruction, and that instruction's offset
    /// from the kernel's entry.
    pub fn place(&self) -> String {
        let sign = if self.offset < 0 { "-" } else { "" };
        let instruction =
            self.instruction.as_ref().map_or(String::new(), |text| format!(" ({text})"));
        let offset = self.offset.unsigned_abs();
        format!("work-item {:?}, offset {sign}{offset:#x}{instruction}", self.work_item)
    }

    pub(crate) fn at_launch(cause: Cause) -> Self {
        Self { work_item: [0; 3], offset: 0, instruction: None, cause }
    }
}
