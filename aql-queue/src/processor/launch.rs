//! Takes the next packet from its slot to the device.

use core::task::Poll;

use aql_core::{Decoded, Dialect, FenceScope, Packet, PacketId, PacketType, Status};

use super::dependencies::Dependencies;
use super::{Completion, Device, Fault, Fetched, InFlight, LaunchOutcome, Processor, Wait};
use crate::PacketSource;

/// How far the next packet has come. It goes through no stage twice.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    Waiting(Dependencies),
    Acquiring,
    Launching,
    /// It needed no job, and its completion is pending.
    Completing(Completion),
}

impl Stage {
    pub(super) const FIRST: Self = Self::Waiting(Dependencies::UNSEEN);
}

impl<S: PacketSource, Job, const IN_FLIGHT: usize> Processor<S, Job, IN_FLIGHT> {
    /// Takes one packet through its launch, or says what it is waiting for. Without `may_launch`, it
    /// stops short of the launch itself.
    #[inline]
    pub(super) fn advance<D: Device<Job = Job> + ?Sized>(
        &mut self,
        device: &mut D,
        may_launch: bool,
    ) -> Option<Wait> {
        // Copying the packet is slow here, since each copy waits for the stores of the one before.
        // So it is decoded straight into its variable, not through a tuple, and its bytes are not kept.
        let dialect = self.state.limits.dialect;
        let (id, packet);
        match &self.state.held {
            Some(held) => {
                id = held.id;
                packet = decode_held(&held.packet, dialect, device);
            }
            None => match self.source.poll_fetch() {
                Ok(Poll::Ready(Some(fetched))) => {
                    id = fetched.0;
                    packet = decode(&fetched.1, dialect, device);
                }
                Ok(Poll::Ready(None)) => return Some(Wait::Doorbell),
                Ok(Poll::Pending) => return Some(Wait::Transfer),
                Err(fault) => return self.stop(fault),
            },
        }
        match self.launch(id, &packet, device, may_launch) {
            Ok(None) => {
                self.state.held = None;
                self.state.stage = Stage::FIRST;
                self.state.launched = Some(id.wrapping_add(1));
                None
            }
            Ok(wait) => {
                self.state.held.get_or_insert_with(|| Fetched::new(id, &packet));
                wait
            }
            Err(status) => self.stop(Fetched::new(id, &packet).fault(status)),
        }
    }

    #[cold]
    fn stop(&mut self, fault: Fault) -> Option<Wait> {
        self.state.fault = Some(fault);
        Some(Wait::Stopped)
    }

    #[inline]
    fn launch<D: Device<Job = Job> + ?Sized>(
        &mut self,
        id: PacketId,
        packet: &Decoded,
        device: &mut D,
        may_launch: bool,
    ) -> Result<Option<Wait>, Status> {
        let state = &mut self.state;
        if let Stage::Completing(completion) = state.stage {
            return self.complete(Fetched::new(id, packet), completion, device);
        }
        let header = packet.header();
        if header.barrier() && !state.in_flight.is_empty() {
            return Ok(Some(Wait::Jobs));
        }
        let mut completion = Completion::admit(packet, &state.limits, device)?;
        let is_barrier = matches!(
            packet,
            Decoded::BarrierAnd(_) | Decoded::BarrierOr(_) | Decoded::BarrierValue(_)
        );
        if !is_barrier && state.in_flight.is_full() {
            return Ok(Some(Wait::Jobs));
        }
        if let Stage::Waiting(dependencies) = &mut state.stage {
            match dependencies.are_met(packet, device)? {
                Poll::Ready(true) => {}
                Poll::Ready(false) => return Ok(Some(Wait::Signal)),
                Poll::Pending => return Ok(Some(Wait::Transfer)),
            }
        }
        let acquires =
            header.acquire() != FenceScope::None && !matches!(state.stage, Stage::Launching);
        if acquires && device.poll_acquire(header.acquire())?.is_pending() {
            return self.hold(Stage::Acquiring, Wait::Transfer);
        }
        if !may_launch {
            return self.hold(Stage::Launching, Wait::Nothing);
        }
        let outcome = if is_barrier { Ok(LaunchOutcome::Done) } else { device.launch(id, packet) };
        let mut fetched = Fetched::new(id, packet);
        match outcome {
            Ok(LaunchOutcome::Done) => {
                if !is_barrier {
                    completion.take_result(&mut fetched, None, device);
                }
                self.complete(fetched, completion, device)
            }
            Ok(LaunchOutcome::Running(job)) => {
                let entry = InFlight { fetched, completion, job };
                state.in_flight.push(entry).map(|()| None).or(Err(Status::OUT_OF_RESOURCES))
            }
            Ok(LaunchOutcome::Busy) => self.hold(Stage::Launching, Wait::Device),
            Err(status) => {
                // A device may do all its work in the launch, and fail part way.
                self.owed_release = completion.release;
                Err(status)
            }
        }
    }

    #[inline]
    fn complete<D: Device<Job = Job> + ?Sized>(
        &mut self,
        fetched: Fetched,
        mut completion: Completion,
        device: &mut D,
    ) -> Result<Option<Wait>, Status> {
        if completion.poll(&fetched, &mut self.source, device)?.is_ready() {
            return Ok(None);
        }
        self.state.held = Some(fetched);
        self.hold(Stage::Completing(completion), Wait::Transfer)
    }

    #[inline]
    fn hold(&mut self, stage: Stage, wait: Wait) -> Result<Option<Wait>, Status> {
        self.state.stage = stage;
        Ok(Some(wait))
    }
}

/// Decodes `packet` in `dialect`, unless it is of a format that the device claims ahead of AMD's.
#[inline]
fn decode<D: Device + ?Sized>(packet: &Packet, dialect: Dialect, device: &D) -> Decoded {
    // `Dialect::Npu` knows no vendor format, so it decodes every one as `UnknownVendor`.
    if packet.header().packet_type() == PacketType::VendorSpecific
        && device.own_formats_first()
        && let opaque @ Decoded::UnknownVendor(vendor) = packet.decode(Dialect::Npu)
        && device.recognize(&vendor).is_some()
    {
        return opaque;
    }
    packet.decode(dialect)
}

/// Out of line, so that a fresh packet goes from its slot to its decoded form with no copy between.
#[inline(never)]
fn decode_held<D: Device + ?Sized>(packet: &Packet, dialect: Dialect, device: &D) -> Decoded {
    decode(packet, dialect, device)
}
