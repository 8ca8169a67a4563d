//! Why the mock stops a queue.

use aql_core::pm4::Pm4Error;
use aql_core::{DeviceAddress, Status};
use aql_queue::DispatchError;

use super::mistake::Obligation;
use super::space::{BadAddress, Found};

/// Why the device stops a queue, in more detail than a status gives.
#[derive(Debug)]
pub(super) struct DeviceError {
    pub(super) status: Status,
    pub(super) address: Option<DeviceAddress>,
    pub(super) detail: String,
    /// What the producer did wrong, if it is at fault.
    pub(super) blame: Option<Obligation>,
}

impl DeviceError {
    pub(super) fn new(status: Status, detail: String) -> Self {
        Self { status, address: None, detail, blame: None }
    }

    pub(super) fn blaming(self, obligation: Obligation) -> Self {
        Self { blame: Some(obligation), ..self }
    }
}

impl From<BadAddress> for DeviceError {
    fn from(bad: BadAddress) -> Self {
        let blame = (bad.found == Found::Freed).then_some(Obligation::KeepAlive);
        Self {
            status: Status::MEMORY_FAULT,
            address: Some(bad.address),
            detail: bad.to_string(),
            blame,
        }
    }
}

impl From<DispatchError> for DeviceError {
    fn from(error: DispatchError) -> Self {
        Self::new(error.into(), error.to_string())
    }
}

impl From<Pm4Error> for DeviceError {
    fn from(error: Pm4Error) -> Self {
        Self::new(Status::INVALID_PACKET_FORMAT, error.to_string())
    }
}
