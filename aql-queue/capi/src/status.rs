//! What functions and callbacks return.
#![expect(missing_docs, reason = "`aql_status_explain` has the meanings of HSA's statuses")]

use core::task::Poll;

use aql_core::Status;

/// An `hsa_status_t`, with the same numbers, or one of this library's own codes from 0x10001 on.
pub type aql_status_t = u32;

pub const AQL_STATUS_SUCCESS: aql_status_t = 0;
pub const AQL_STATUS_INFO_BREAK: aql_status_t = 1;
pub const AQL_STATUS_INVALID_MEMORY_POOL: aql_status_t = 40;
pub const AQL_STATUS_MEMORY_APERTURE_VIOLATION: aql_status_t = 41;
pub const AQL_STATUS_ILLEGAL_INSTRUCTION: aql_status_t = 42;
pub const AQL_STATUS_MEMORY_FAULT: aql_status_t = 43;
pub const AQL_STATUS_CU_MASK_REDUCED: aql_status_t = 44;
pub const AQL_STATUS_OUT_OF_REGISTERS: aql_status_t = 45;
pub const AQL_STATUS_RESOURCE_BUSY: aql_status_t = 46;
pub const AQL_STATUS_NOT_SUPPORTED: aql_status_t = 47;
pub const AQL_STATUS_XNACK_DISABLED: aql_status_t = 48;
pub const AQL_STATUS_INVALID_DISPATCH_PARAMETERS: aql_status_t = 49;
pub const AQL_STATUS_RESOURCE_NOT_READY: aql_status_t = 50;
pub const AQL_STATUS_ERROR: aql_status_t = 0x1000;
pub const AQL_STATUS_INVALID_ARGUMENT: aql_status_t = 0x1001;
pub const AQL_STATUS_INVALID_QUEUE_CREATION: aql_status_t = 0x1002;
pub const AQL_STATUS_INVALID_ALLOCATION: aql_status_t = 0x1003;
pub const AQL_STATUS_INVALID_AGENT: aql_status_t = 0x1004;
pub const AQL_STATUS_INVALID_REGION: aql_status_t = 0x1005;
pub const AQL_STATUS_INVALID_SIGNAL: aql_status_t = 0x1006;
pub const AQL_STATUS_INVALID_QUEUE: aql_status_t = 0x1007;
pub const AQL_STATUS_OUT_OF_RESOURCES: aql_status_t = 0x1008;
pub const AQL_STATUS_INVALID_PACKET_FORMAT: aql_status_t = 0x1009;
pub const AQL_STATUS_RESOURCE_FREE: aql_status_t = 0x100a;
pub const AQL_STATUS_NOT_INITIALIZED: aql_status_t = 0x100b;
pub const AQL_STATUS_REFCOUNT_OVERFLOW: aql_status_t = 0x100c;
pub const AQL_STATUS_INCOMPATIBLE_ARGUMENTS: aql_status_t = 0x100d;
pub const AQL_STATUS_INVALID_INDEX: aql_status_t = 0x100e;
pub const AQL_STATUS_INVALID_ISA: aql_status_t = 0x100f;
pub const AQL_STATUS_INVALID_CODE_OBJECT: aql_status_t = 0x1010;
pub const AQL_STATUS_INVALID_EXECUTABLE: aql_status_t = 0x1011;
pub const AQL_STATUS_FROZEN_EXECUTABLE: aql_status_t = 0x1012;
pub const AQL_STATUS_INVALID_SYMBOL_NAME: aql_status_t = 0x1013;
pub const AQL_STATUS_VARIABLE_ALREADY_DEFINED: aql_status_t = 0x1014;
pub const AQL_STATUS_VARIABLE_UNDEFINED: aql_status_t = 0x1015;
pub const AQL_STATUS_EXCEPTION: aql_status_t = 0x1016;
pub const AQL_STATUS_INVALID_ISA_NAME: aql_status_t = 0x1017;
pub const AQL_STATUS_INVALID_CODE_SYMBOL: aql_status_t = 0x1018;
pub const AQL_STATUS_INVALID_EXECUTABLE_SYMBOL: aql_status_t = 0x1019;
pub const AQL_STATUS_INVALID_FILE: aql_status_t = 0x1020;
pub const AQL_STATUS_INVALID_CODE_OBJECT_READER: aql_status_t = 0x1021;
pub const AQL_STATUS_INVALID_CACHE: aql_status_t = 0x1022;
pub const AQL_STATUS_INVALID_WAVEFRONT: aql_status_t = 0x1023;
pub const AQL_STATUS_INVALID_SIGNAL_GROUP: aql_status_t = 0x1024;
pub const AQL_STATUS_INVALID_RUNTIME_STATE: aql_status_t = 0x1025;
pub const AQL_STATUS_FATAL: aql_status_t = 0x1026;

/// From a callback: not finished, so call again. From a suspend: a transfer is pending.
pub const AQL_PENDING: aql_status_t = 0x10001;
/// The device cannot launch now, or the ring has no room now.
pub const AQL_BUSY: aql_status_t = 0x10002;
/// The queue has stopped with a fault.
pub const AQL_STOPPED: aql_status_t = 0x10003;
/// A pointer or a required callback is null.
pub const AQL_ERROR_NULL: aql_status_t = 0x10004;
/// A pointer or a bus address is not on its boundary.
pub const AQL_ERROR_MISALIGNED: aql_status_t = 0x10005;
/// The object is not initialised, is suspended, or is in a call already.
pub const AQL_ERROR_STATE: aql_status_t = 0x10006;
/// A ring's size is not a power of two, or a batch is larger than the ring.
pub const AQL_ERROR_SIZE: aql_status_t = 0x10007;
/// The text does not fit the buffer.
pub const AQL_ERROR_TRUNCATED: aql_status_t = 0x10008;

/// The name and the meaning of one of this library's own codes.
pub(crate) fn own_explanation(status: aql_status_t) -> Option<&'static str> {
    Some(match status {
        AQL_PENDING => "AQL_PENDING: a call or a transfer has not finished",
        AQL_BUSY => "AQL_BUSY: the device or the ring has no room now",
        AQL_STOPPED => "AQL_STOPPED: the queue has stopped with a fault",
        AQL_ERROR_NULL => "AQL_ERROR_NULL: a pointer or a required callback is null",
        AQL_ERROR_MISALIGNED => "AQL_ERROR_MISALIGNED: an address is not on its boundary",
        AQL_ERROR_STATE => "AQL_ERROR_STATE: the object is uninitialised, suspended or in a call",
        AQL_ERROR_SIZE => "AQL_ERROR_SIZE: the ring is not a power of two, or too small",
        AQL_ERROR_TRUNCATED => "AQL_ERROR_TRUNCATED: the text does not fit the buffer",
        _ => return None,
    })
}

pub(crate) type Result<T = ()> = core::result::Result<T, aql_status_t>;

/// Runs the body of an exported function.
pub(crate) fn run(body: impl FnOnce() -> Result) -> aql_status_t {
    body().err().unwrap_or(AQL_STATUS_SUCCESS)
}

/// What a callback that may be pending has said.
pub(crate) fn progress(status: aql_status_t) -> core::result::Result<Poll<()>, Status> {
    match status {
        AQL_STATUS_SUCCESS => Ok(Poll::Ready(())),
        AQL_PENDING => Ok(Poll::Pending),
        error => Err(Status::new(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_has_the_statuses_of_aql_core_and_no_others() {
        let lines = include_str!("../include/aql.h").lines();
        let found: Vec<_> =
            lines.filter_map(|line| line.strip_prefix("#define AQL_STATUS_")).collect();
        let named = |code| Some(format!("{} {code}", Status::new(code).name()?));
        assert_eq!(found, (0..=AQL_ERROR_TRUNCATED).filter_map(named).collect::<Vec<_>>());
    }
}
