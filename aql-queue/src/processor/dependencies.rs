//! What a packet waits for.

use aql_core::{Decoded, SignalHandle, Status};

use super::Device;

/// How many of a packet's leading dependencies have read 0.
///
/// They are not read again. Those of a barrier-AND need not all be 0 at one moment, and a dispatch
/// that finds the device busy must not wait a second time.
#[derive(Debug)]
pub(super) struct Dependencies {
    seen: u8,
}

impl Dependencies {
    pub(super) const UNSEEN: Self = Self { seen: 0 };

    /// Whether the signals that `packet` waits for let it go on.
    #[inline]
    pub(super) fn are_met<D: Device + ?Sized>(
        &mut self,
        packet: &Decoded,
        device: &mut D,
    ) -> Result<bool, Status> {
        match packet {
            Decoded::BarrierAnd(barrier) => self.all_were_zero(&barrier.dependencies(), device),
            Decoded::ExtendedDispatch(dispatch) => {
                self.all_were_zero(&[dispatch.dependency()], device)
            }
            Decoded::BarrierOr(barrier) => {
                for signal in barrier.dependencies() {
                    if !signal.is_null() && device.load_signal(signal)? == 0 {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Decoded::BarrierValue(barrier) if !barrier.signal().is_null() => {
                Ok(barrier.is_met_by(device.load_signal(barrier.signal())?))
            }
            _ => Ok(true),
        }
    }

    #[inline]
    fn all_were_zero<D: Device + ?Sized>(
        &mut self,
        signals: &[SignalHandle],
        device: &mut D,
    ) -> Result<bool, Status> {
        // Markers are the commonest packets, and this spares them the loop.
        if signals.iter().fold(0, |any, signal| any | signal.get()) == 0 {
            return Ok(true);
        }
        while let Some(&signal) = signals.get(usize::from(self.seen)) {
            if !signal.is_null() && device.load_signal(signal)? != 0 {
                return Ok(false);
            }
            self.seen += 1;
        }
        Ok(true)
    }
}
