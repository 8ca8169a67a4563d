//! The checks of each kind of packet.

use core::ops::ControlFlow::{self, Continue};
use core::ops::Range;

use super::dispatch::{self, Dispatch};
use super::{AgentLimits, Finding, Sink};
use crate::pm4::{Command, IndirectBuffer, Pm4Error, ReleaseMem};
use crate::{
    BarrierValue, Condition, Decoded, Dialect, FenceScope, Packet, Pm4IndirectBuffer, Pm4Slot,
};

/// Inlined into a caller that has just built the packet, most checks fold away.
#[inline(always)]
pub(super) fn packet<S: Sink>(
    decoded: &Decoded,
    limits: &AgentLimits,
    sink: &mut S,
) -> ControlFlow<S::Stop> {
    if let Decoded::Invalid(_) = decoded {
        return Continue(());
    }
    errors(decoded, limits, sink)?;
    if S::WARNINGS { warnings(decoded, limits, sink) } else { Continue(()) }
}

#[inline(always)]
fn errors<S: Sink>(decoded: &Decoded, limits: &AgentLimits, sink: &mut S) -> ControlFlow<S::Stop> {
    let header = decoded.header();
    sink.report_if(
        header.acquire() == FenceScope::Undefined,
        Finding::UndefinedScope { fence: "acquire" },
    )?;
    sink.report_if(
        header.release() == FenceScope::Undefined,
        Finding::UndefinedScope { fence: "release" },
    )?;

    let mut require =
        |supported: bool, kind| sink.report_if(!supported, Finding::Unsupported { kind });
    match decoded {
        Decoded::Invalid(_) | Decoded::BarrierAnd(_) | Decoded::BarrierOr(_) => Continue(()),
        Decoded::KernelDispatch(dispatch) => {
            require(limits.kernel_dispatch, "kernel dispatch")?;
            Dispatch::from(dispatch).errors(limits, sink)?;
            dispatch::workgroup_counts(dispatch, limits, sink)
        }
        Decoded::ExtendedDispatch(dispatch) => {
            require(limits.extended_dispatch, "extended dispatch")?;
            Dispatch::from(dispatch).errors(limits, sink)
        }
        Decoded::AgentDispatch(_) => require(limits.agent_dispatch, "agent dispatch"),
        Decoded::BarrierValue(barrier) => {
            require(limits.barrier_value, "barrier-value")?;
            sink.report_if(
                barrier.condition().is_none(),
                Finding::UndefinedCondition { code: barrier.condition.get() },
            )
        }
        Decoded::Pm4IndirectBuffer(packet) => {
            require(limits.pm4 && limits.dialect != Dialect::Gfx8, "PM4 indirect buffer")?;
            let count = packet.remaining_dwords.get();
            sink.report_if(
                count != Pm4IndirectBuffer::REMAINING_DWORDS,
                Finding::RemainingDwords { count },
            )?;
            match packet.buffer() {
                Ok(buffer) => indirect_buffer(buffer, sink),
                Err(error) => sink.report(Finding::Pm4(error)),
            }
        }
        Decoded::Pm4Slot(slot) => {
            require(limits.pm4 && limits.dialect == Dialect::Gfx8, "bare PM4")?;
            pm4_slot(slot, sink)
        }
        Decoded::UnknownVendor(vendor) if vendor.build().as_bytes() == &[0; 64] => {
            sink.report(Finding::ZeroedSlot)
        }
        Decoded::UnknownVendor(vendor) => {
            sink.report(Finding::UnknownFormat { format: vendor.format().get() })
        }
        Decoded::Unknown(_) => {
            sink.report(Finding::UnknownType { code: header.packet_type().into_bits() })
        }
    }
}

fn indirect_buffer<S: Sink>(buffer: IndirectBuffer, sink: &mut S) -> ControlFlow<S::Stop> {
    sink.report_if(!buffer.is_valid(), Finding::BufferNotValid)?;
    sink.report_if(buffer.dwords() == 0, Finding::Pm4(Pm4Error::BufferLength { dwords: 0 }))
}

fn pm4_slot<S: Sink>(slot: &Pm4Slot, sink: &mut S) -> ControlFlow<S::Stop> {
    let mut retired = false;
    for command in slot.commands() {
        retired = false;
        match command {
            Ok(Command::ReleaseMem(release)) => {
                retired = release.event_index() == ReleaseMem::RETIRE_SLOT.event_index();
            }
            Ok(Command::IndirectBuffer(buffer)) => indirect_buffer(buffer, sink)?,
            Ok(_) => {}
            Err(error) => return sink.report(Finding::Pm4(error)),
        }
    }
    sink.report_if(!retired, Finding::SlotNotRetired)
}

fn warnings<S: Sink>(
    decoded: &Decoded,
    limits: &AgentLimits,
    sink: &mut S,
) -> ControlFlow<S::Stop> {
    let bits = decoded.header().reserved().into();
    sink.report_if(bits != 0, Finding::ReservedBits { field: "the header", bits })?;
    match decoded {
        Decoded::KernelDispatch(dispatch) => Dispatch::from(dispatch).warnings(limits, sink)?,
        Decoded::ExtendedDispatch(dispatch) => Dispatch::from(dispatch).warnings(limits, sink)?,
        Decoded::BarrierOr(barrier) => {
            sink.report_if(
                barrier.dependencies().iter().all(|signal| signal.is_null()),
                Finding::NoDependency,
            )?;
        }
        Decoded::BarrierValue(barrier) => {
            let (mask, value) = (barrier.mask(), barrier.value());
            sink.report_if(is_unsatisfiable(barrier), Finding::Unsatisfiable { mask, value })?;
        }
        _ => {}
    }
    reserved_bytes(decoded)
        .into_iter()
        .try_for_each(|range| first_nonzero(decoded.encode(), range, sink))
}

fn is_unsatisfiable(barrier: &BarrierValue) -> bool {
    // If any value of the signal opens the barrier, then this one does.
    let best = match barrier.condition() {
        None => return false,
        Some(Condition::Eq) => barrier.value(),
        Some(Condition::Ne) => !barrier.value(),
        Some(Condition::Lt) => i64::MIN,
        Some(Condition::Gte) => i64::MAX,
    };
    !barrier.signal().is_null() && !barrier.is_met_by(best)
}

fn reserved_bytes(decoded: &Decoded) -> [Range<u8>; 2] {
    match decoded {
        Decoded::KernelDispatch(_) => [10..12, 48..56],
        Decoded::ExtendedDispatch(_) => [10..12, 0..0],
        Decoded::AgentDispatch(_) => [4..8, 48..56],
        Decoded::BarrierAnd(_) | Decoded::BarrierOr(_) => [2..8, 48..56],
        Decoded::BarrierValue(_) => [3..8, 36..56],
        Decoded::Pm4IndirectBuffer(_) => [3..4, 24..56],
        _ => [0..0, 0..0],
    }
}

fn first_nonzero<S: Sink>(packet: Packet, range: Range<u8>, sink: &mut S) -> ControlFlow<S::Stop> {
    let mut bytes = range.clone().zip(packet.into_bytes().into_iter().skip(range.start.into()));
    match bytes.find(|&(_, value)| value != 0) {
        Some((offset, value)) => sink.report(Finding::ReservedByte { offset, value }),
        None => Continue(()),
    }
}
