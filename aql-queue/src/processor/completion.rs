//! From the end of a packet's work to its signal.

use core::task::Poll;

use aql_core::{AgentLimits, Decoded, FenceScope, SignalHandle, Status};

use super::{Device, Fetched};
use crate::PacketSource;

/// What is left to do when a packet's work has finished. It comes from the decoded packet: bare PM4
/// has commands where other packets have a header and a signal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Completion {
    /// Whether the packet holds a result for its slot.
    write_back: bool,
    pub(super) release: FenceScope,
    signal: SignalHandle,
}

impl Completion {
    /// Checks that `device` can run `packet`, and says how the packet will end.
    #[inline]
    pub(super) fn admit<D: Device + ?Sized>(
        packet: &Decoded,
        limits: &AgentLimits,
        device: &D,
    ) -> Result<Self, Status> {
        let header = packet.header();
        let signal = match packet {
            Decoded::Invalid(_) => return Err(Status::INVALID_PACKET_FORMAT),
            Decoded::UnknownVendor(vendor) => device
                .recognize(vendor)
                .filter(|_| header.acquire().max(header.release()) != FenceScope::Undefined)
                .ok_or(Status::INVALID_PACKET_FORMAT)?,
            _ => match packet.fault(limits) {
                Some(status) => return Err(status),
                None => packet.completion_signal(),
            },
        };
        Ok(Self { write_back: false, release: header.release(), signal })
    }

    /// Lets the device put the result of its work into our copy of the packet.
    #[inline]
    pub(super) fn take_result<D: Device + ?Sized>(
        &mut self,
        fetched: &mut Fetched,
        job: Option<&mut D::Job>,
        device: &mut D,
    ) {
        self.write_back = device.write_result(fetched.id, job, &mut fetched.packet);
    }

    /// The result, the release fence, and then the signal. A step that is done is not repeated.
    #[inline]
    pub(super) fn poll<D: Device + ?Sized>(
        &mut self,
        fetched: &Fetched,
        source: &mut impl PacketSource,
        device: &mut D,
    ) -> Result<Poll<()>, Status> {
        if self.write_back {
            try_ready!(source.poll_write_back(fetched.id, &fetched.packet));
            self.write_back = false;
        }
        if self.release != FenceScope::None {
            try_ready!(device.poll_release(self.release));
            self.release = FenceScope::None;
        }
        if self.signal.is_null() {
            return Ok(Poll::Ready(()));
        }
        device.poll_complete(fetched.id, self.signal)
    }
}
