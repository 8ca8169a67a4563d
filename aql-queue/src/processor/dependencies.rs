//! What a packet waits for.

use core::task::Poll;

use aql_core::{Decoded, SignalHandle, Status};

use super::Device;

/// Which of a packet's dependencies is to be read next.
///
/// Those of a barrier-AND that have read 0 are not read again, since they need not all be 0 at one
/// moment. Those of a barrier-OR are read in rounds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dependencies {
    next: u8,
}

impl Dependencies {
    pub(super) const UNSEEN: Self = Self { next: 0 };

    /// Whether the signals that `packet` waits for let it go on.
    #[inline]
    pub(super) fn are_met<D: Device + ?Sized>(
        &mut self,
        packet: &Decoded,
        device: &mut D,
    ) -> Result<Poll<bool>, Status> {
        match packet {
            Decoded::BarrierAnd(barrier) => self.all_were_zero(&barrier.dependencies(), device),
            Decoded::ExtendedDispatch(dispatch) => {
                self.all_were_zero(&[dispatch.dependency()], device)
            }
            Decoded::BarrierOr(barrier) => self.one_is_zero(&barrier.dependencies(), device),
            Decoded::BarrierValue(barrier) if !barrier.signal().is_null() => {
                let value = device.poll_load_signal(barrier.signal())?;
                Ok(value.map(|value| barrier.is_met_by(value)))
            }
            _ => Ok(Poll::Ready(true)),
        }
    }

    /// The signals whose change could let a blocked `packet` go on, with null for the rest.
    pub(super) fn awaited(self, packet: &Decoded) -> [SignalHandle; 5] {
        const NULL: SignalHandle = SignalHandle::NULL;
        let only = match packet {
            Decoded::BarrierOr(barrier) => return barrier.dependencies(),
            Decoded::BarrierAnd(barrier) => {
                barrier.dependencies().get(usize::from(self.next)).copied().unwrap_or(NULL)
            }
            Decoded::ExtendedDispatch(dispatch) => dispatch.dependency(),
            Decoded::BarrierValue(barrier) => barrier.signal(),
            _ => NULL,
        };
        [only, NULL, NULL, NULL, NULL]
    }

    #[inline]
    fn all_were_zero<D: Device + ?Sized>(
        &mut self,
        signals: &[SignalHandle],
        device: &mut D,
    ) -> Result<Poll<bool>, Status> {
        Ok(self.find(signals, |value| value != 0, device)?.map(|found| !found))
    }

    #[inline]
    fn one_is_zero<D: Device + ?Sized>(
        &mut self,
        signals: &[SignalHandle],
        device: &mut D,
    ) -> Result<Poll<bool>, Status> {
        let found = try_ready!(self.find(signals, |value| value == 0, device));
        *self = Self::UNSEEN;
        Ok(Poll::Ready(found))
    }

    /// Reads `signals` from the next one on, and stops at the first whose value is `wanted`.
    #[inline]
    fn find<D: Device + ?Sized>(
        &mut self,
        signals: &[SignalHandle],
        wanted: impl Fn(i64) -> bool,
        device: &mut D,
    ) -> Result<Poll<bool>, Status> {
        for (position, &signal) in (0..).zip(signals) {
            if !signal.is_null() && position >= self.next {
                self.next = position;
                if wanted(try_ready!(device.poll_load_signal(signal))) {
                    return Ok(Poll::Ready(true));
                }
            }
        }
        Ok(Poll::Ready(false))
    }
}
