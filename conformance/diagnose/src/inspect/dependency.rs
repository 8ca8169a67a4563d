//! What a packet waits for, and what it changes that others may wait for.

use std::mem::offset_of;

use aql_core::{AmdSignal, BarrierValue, Decoded, DeviceAddress, SignalHandle, SignalKind};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, IntoBytes};

use super::PendingPacket;
use super::address_space::AddressSpace;

/// The kernels behind `hipStreamWaitValue` and `hipStreamWriteValue`.
const HIP_WAIT_VALUE: &str = "__amd_rocclr_streamOpsWait";
const HIP_WRITE_VALUE: &str = "__amd_rocclr_streamOpsWrite";

/// Something that a packet waits for, with its value now if that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependency {
    /// A signal that must be 0.
    Signal { signal: SignalHandle, value: Option<i64> },
    /// The signal of a barrier-value packet.
    Comparison { barrier: BarrierValue, value: Option<i64> },
    /// The word that `hipStreamWaitValue` polls, and what it compares that with.
    Word { address: DeviceAddress, value: Option<u64>, operand: u64 },
}

/// The first arguments of both of HIP's kernels. One of the two pointers is null.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
struct WordArguments {
    to_u32: U64,
    to_u64: U64,
    operand: U64,
}

impl WordArguments {
    /// Gives `None` unless the packet launches `kernel`.
    fn read(space: &AddressSpace<'_>, pending: &PendingPacket, kernel: &str) -> Option<Self> {
        let kernargs = match pending.packet {
            _ if pending.kernel.as_deref() != Some(kernel) => return None,
            Decoded::KernelDispatch(dispatch) => dispatch.kernarg_address(),
            Decoded::ExtendedDispatch(dispatch) => dispatch.kernarg_address(),
            _ => return None,
        };
        space.read(kernargs.get()).filter(|arguments: &Self| !arguments.address().is_null())
    }

    fn address(self) -> DeviceAddress {
        DeviceAddress::new(if self.to_u32 == 0 { self.to_u64 } else { self.to_u32 }.get())
    }

    fn value(self, space: &AddressSpace<'_>) -> Option<u64> {
        match self.to_u32.get() {
            0 => space.read(self.to_u64.get()).map(U64::get),
            address => space.read(address).map(U32::get).map(u64::from),
        }
    }
}

impl Dependency {
    /// The address that a packet must change to end the wait, or `None` if no change can.
    pub(super) fn address(&self) -> Option<DeviceAddress> {
        match *self {
            // A packet only ever lowers its signal.
            Self::Signal { value: Some(..0), .. } => None,
            Self::Signal { signal, .. } => value_address(signal),
            Self::Comparison { barrier, .. } => value_address(barrier.signal()),
            Self::Word { address, .. } => Some(address),
        }
    }

    /// A word never counts as met: the kernel that polls it would have ended if it were.
    fn is_met(&self) -> bool {
        match *self {
            Self::Signal { value, .. } => value == Some(0),
            Self::Comparison { barrier, value } => value.is_some_and(|it| barrier.is_met_by(it)),
            Self::Word { .. } => false,
        }
    }
}

/// A wait that ends when any of its dependencies is met. Only a barrier-OR can have several, or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Wait {
    pub(super) any_of: Vec<Dependency>,
}

/// The waits of a packet that have not ended. It needs all of them to end.
pub(super) fn unmet_waits(space: &AddressSpace<'_>, pending: &PendingPacket) -> Vec<Wait> {
    let on_signals = |signals: &[SignalHandle]| -> Vec<Dependency> {
        (signals.iter().filter(|signal| !signal.is_null()))
            .map(|&signal| Dependency::Signal { signal, value: signal_value(space, signal) })
            .collect()
    };
    let mut all_of = match pending.packet {
        Decoded::BarrierOr(barrier) => {
            let any_of = on_signals(&barrier.dependencies());
            let is_met = any_of.iter().any(Dependency::is_met);
            return if is_met { Vec::new() } else { vec![Wait { any_of }] };
        }
        Decoded::BarrierAnd(barrier) => on_signals(&barrier.dependencies()),
        Decoded::ExtendedDispatch(dispatch) => on_signals(&[dispatch.dependency()]),
        Decoded::BarrierValue(barrier) if !barrier.signal().is_null() => {
            vec![Dependency::Comparison { barrier, value: signal_value(space, barrier.signal()) }]
        }
        _ => Vec::new(),
    };
    if let Some(word) = WordArguments::read(space, pending, HIP_WAIT_VALUE) {
        let (address, operand) = (word.address(), word.operand.get());
        all_of.push(Dependency::Word { address, value: word.value(space), operand });
    }
    all_of.retain(|dependency| !dependency.is_met());
    all_of.into_iter().map(|dependency| Wait { any_of: vec![dependency] }).collect()
}

/// The addresses that a packet is known to change: its signal's value, and any word that HIP writes.
pub(super) fn changed_addresses(
    space: &AddressSpace<'_>,
    pending: &PendingPacket,
) -> impl Iterator<Item = DeviceAddress> {
    let signal = match pending.packet {
        // A slot that was filled and never published is the cause, and its signal is a symptom.
        Decoded::Invalid(body) => body.completion_signal(),
        packet => packet.completion_signal(),
    };
    let word = WordArguments::read(space, pending, HIP_WRITE_VALUE);
    value_address(signal).into_iter().chain(word.map(WordArguments::address))
}

fn value_address(signal: SignalHandle) -> Option<DeviceAddress> {
    let address = DeviceAddress::new(signal.get());
    address.checked_add(offset_of!(AmdSignal, value) as u64).filter(|_| !signal.is_null())
}

fn signal_value(space: &AddressSpace<'_>, signal: SignalHandle) -> Option<i64> {
    let signal: AmdSignal = space.read(signal.get())?;
    (signal.kind() == SignalKind::USER).then(|| signal.value.get())
}
