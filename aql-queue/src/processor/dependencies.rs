//! What a packet waits for.

use aql_core::{Decoded, SignalHandle, Status};

use super::Device;

/// Whether the signals that `packet` waits for let it go on.
///
/// `seen` counts the leading dependencies of a barrier-AND that have read 0. They are not read
/// again, since they need not all be 0 at one moment.
pub(super) fn are_met<D: Device + ?Sized>(
    packet: &Decoded,
    seen: &mut u8,
    device: &mut D,
) -> Result<bool, Status> {
    let mut is_zero = |signal| Ok(device.load_signal(signal)? == 0);
    let is_live = |signal: &SignalHandle| !signal.is_null();
    match packet {
        Decoded::BarrierAnd(barrier) => {
            for signal in barrier
                .dependencies()
                .into_iter()
                .filter(is_live)
                .skip((*seen).into())
            {
                if !is_zero(signal)? {
                    return Ok(false);
                }
                *seen += 1;
            }
            Ok(true)
        }
        Decoded::BarrierOr(barrier) => {
            for signal in barrier.dependencies().into_iter().filter(is_live) {
                if is_zero(signal)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        Decoded::BarrierValue(barrier) if is_live(&barrier.signal()) => {
            Ok(barrier.is_met_by(device.load_signal(barrier.signal())?))
        }
        Decoded::ExtendedDispatch(dispatch) if is_live(&dispatch.dependency()) => {
            is_zero(dispatch.dependency())
        }
        _ => Ok(true),
    }
}
