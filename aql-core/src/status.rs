//! Status codes, which calls return and queues stop with.

use core::fmt;

macro_rules! statuses {
    ($($name:ident = $code:literal, $meaning:literal $(, from_a_queue $queue:literal)?;)*) => {
        open_set! {
            /// An `hsa_status_t`, AMD's additions included.
            pub struct Status(u32) { $(#[doc = concat!("Means that ", $meaning, $("; from a queue, ", $queue,)? ".")] $name = $code,)* }
        }

        impl Status {
            /// What the status means, as a clause without a full stop.
            pub const fn explanation(self) -> &'static str {
                match self {
                    $(Self::$name => concat!($meaning $(, "; from a queue, ", $queue)?),)*
                    _ => self.explanation_for_a_call(),
                }
            }

            /// What the status means as the result of a function. Unlike
            /// [`explanation`](Self::explanation), it leaves out what it means from a queue.
            pub const fn explanation_for_a_call(self) -> &'static str {
                match self {
                    $(Self::$name => $meaning,)*
                    _ => "this library does not know the status; a newer runtime may have added it",
                }
            }
        }
    };
}

statuses! {
    SUCCESS = 0, "the call succeeded";
    INFO_BREAK = 1, "an iteration stopped because its callback asked it to";
    INVALID_MEMORY_POOL = 40, "the memory pool is not valid";
    MEMORY_APERTURE_VIOLATION = 41, "a kernel used an address beyond the largest legal one";
    ILLEGAL_INSTRUCTION = 42, "a kernel ran an illegal instruction, often because it was built for another GPU";
    MEMORY_FAULT = 43, "the agent touched memory that is unmapped, or that it has no right to";
    CU_MASK_REDUCED = 44, "the compute-unit mask was set, but with fewer units than asked for";
    OUT_OF_REGISTERS = 45, "the kernel needs more registers than a workgroup of this size can have";
    RESOURCE_BUSY = 46, "the resource is in use for now";
    NOT_SUPPORTED = 47, "this system does not support the request";
    XNACK_DISABLED = 48, "the request needs XNACK, which is off";
    INVALID_DISPATCH_PARAMETERS = 49, "a dispatch is beyond the limits of the hardware";
    RESOURCE_NOT_READY = 50, "the resource is not ready yet";
    ERROR = 0x1000, "something failed, and the runtime does not say what";
    INVALID_ARGUMENT = 0x1001, "an argument is out of range", from_a_queue "a dispatch's workgroup or grid has a bad size";
    INVALID_QUEUE_CREATION = 0x1002, "the agent does not offer this kind of queue";
    INVALID_ALLOCATION = 0x1003, "the allocation is not allowed", from_a_queue "a dispatch asks for too much group memory";
    INVALID_AGENT = 0x1004, "the agent is not valid";
    INVALID_REGION = 0x1005, "the memory region is not valid";
    INVALID_SIGNAL = 0x1006, "the signal is not valid";
    INVALID_QUEUE = 0x1007, "the queue is not valid";
    OUT_OF_RESOURCES = 0x1008, "memory or another resource ran out", from_a_queue "usually scratch for a dispatch's private segment";
    INVALID_PACKET_FORMAT = 0x1009, "a packet is malformed, or of a type or vendor format that the agent does not run";
    RESOURCE_FREE = 0x100a, "a resource could not be released";
    NOT_INITIALIZED = 0x100b, "the runtime has not been initialised, or has been shut down";
    REFCOUNT_OVERFLOW = 0x100c, "an object has too many references";
    INCOMPATIBLE_ARGUMENTS = 0x100d, "the arguments do not go together", from_a_queue "a dispatch's number of dimensions is wrong";
    INVALID_INDEX = 0x100e, "the index is out of range";
    INVALID_ISA = 0x100f, "the instruction set is not valid", from_a_queue "the kernel needs too many registers for its workgroup";
    INVALID_CODE_OBJECT = 0x1010, "the code object is not valid", from_a_queue "a dispatch's kernel object is null or bad";
    INVALID_EXECUTABLE = 0x1011, "the executable is not valid";
    FROZEN_EXECUTABLE = 0x1012, "the executable is frozen and can no longer change";
    INVALID_SYMBOL_NAME = 0x1013, "no symbol has this name; a kernel's symbol ends in .kd";
    VARIABLE_ALREADY_DEFINED = 0x1014, "the variable already has a definition";
    VARIABLE_UNDEFINED = 0x1015, "the code uses a variable that has no definition";
    EXCEPTION = 0x1016, "a kernel trapped, aborted or raised a hardware exception";
    INVALID_ISA_NAME = 0x1017, "no instruction set has this name";
    INVALID_CODE_SYMBOL = 0x1018, "the code object's symbol is not valid";
    INVALID_EXECUTABLE_SYMBOL = 0x1019, "the executable's symbol is not valid";
    INVALID_FILE = 0x1020, "the file descriptor is not valid";
    INVALID_CODE_OBJECT_READER = 0x1021, "the code object reader is not valid";
    INVALID_CACHE = 0x1022, "the cache is not valid";
    INVALID_WAVEFRONT = 0x1023, "the wavefront is not valid";
    INVALID_SIGNAL_GROUP = 0x1024, "the signal group is not valid";
    INVALID_RUNTIME_STATE = 0x1025, "the runtime is past the stage at which this can be configured";
    FATAL = 0x1026, "the queue met an error after which the process may have to end";
}

impl Status {
    /// Whether the status reports a failure. Unknown statuses do.
    #[inline]
    pub const fn is_error(self) -> bool {
        !matches!(self, Self::SUCCESS | Self::INFO_BREAK | Self::CU_MASK_REDUCED)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:#x}): {}", self.name().unwrap_or("status"), self.0, self.explanation())
    }
}

impl core::error::Error for Status {}
