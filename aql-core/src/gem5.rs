//! The agent-dispatch functions of the gem5 simulator's GPU. No real GPU has them.

use crate::{AgentDispatch, DeviceAddress, SignalHandle};

const NOP: u16 = 0;
const STEAL_KERNEL_SIGNAL: u16 = 1;

/// A call that gem5 understands. It panics on any other.
///
/// ```
/// use aql_core::{DeviceAddress, SignalHandle, gem5::Function};
///
/// let steal = Function::StealKernelSignal { kernel_id: 3, destination: DeviceAddress::new(0x1000) };
/// let dispatch = steal.dispatch(SignalHandle::new(0x2000));
/// assert_eq!(Function::recognize(&dispatch), Some(steal));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Function {
    /// Does nothing.
    Nop,
    /// Writes the handle of a kernel's completion signal, or 0 if it has none, to `destination`.
    /// Despite the name, the kernel still completes its signal.
    StealKernelSignal {
        /// Counts the kernel dispatches of the whole device from 0; it is not a packet id. The
        /// kernel must have been dispatched already.
        kernel_id: i32,
        /// Where the 8 bytes go.
        destination: DeviceAddress,
    },
}

impl Function {
    /// The packet for this call. gem5 decrements `completion` without checking for null, and raises
    /// no interrupt, so pass a real signal and poll it.
    pub const fn dispatch(self, completion: SignalHandle) -> AgentDispatch {
        let dispatch = match self {
            Self::Nop => AgentDispatch::new(NOP),
            Self::StealKernelSignal { kernel_id, destination } => {
                AgentDispatch::new(STEAL_KERNEL_SIGNAL)
                    .with_args([kernel_id.cast_unsigned() as u64, 0, 0, 0])
                    .with_return_address(destination)
            }
        };
        dispatch.with_completion_signal(completion)
    }

    /// The call that gem5 would make for this packet, if any.
    pub const fn recognize(dispatch: &AgentDispatch) -> Option<Self> {
        match dispatch.function() {
            NOP => Some(Self::Nop),
            STEAL_KERNEL_SIGNAL => Some(Self::StealKernelSignal {
                kernel_id: dispatch.args()[0] as i32,
                destination: dispatch.return_address(),
            }),
            _ => None,
        }
    }
}
