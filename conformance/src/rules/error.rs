//! Queue errors.

use std::sync::{Arc, OnceLock};

use aql_core::{AgentDispatch, Packet, PacketType, Status, UnknownVendor, VendorFormat};
use hsa_backend::{Capabilities, QueueError};

use crate::bench::{Bench, Checked, Lane, Step, ensure, ensure_eq, need};

rules! {
    "ERR-01" Spec KillsQueue undefined_type ["HSA Runtime; rocrtst"]
        "An undefined packet type gives INVALID_PACKET_FORMAT";
    "ERR-02" Amd KillsQueue no_dimensions ["rocrtst"]
        "A dimension count of 0 is an error, on ROCm INCOMPATIBLE_ARGUMENTS";
    "ERR-03" Spec KillsQueue excess_group_memory ["HSA Runtime; rocrtst"]
        "Excess group memory is an error, on ROCm INVALID_ALLOCATION";
    "ERR-04" Amd KillsQueue null_kernel_object ["rocrtst"]
        "A null kernel object is an error, on ROCm INVALID_CODE_OBJECT";
    "ERR-05" Amd Hazardous oversized_workgroup ["ROCr, amd_aql_queue.cpp"]
        "An oversized workgroup is an error, on ROCm INVALID_ARGUMENT";
    "ERR-06" Spec KillsQueue stops_at_the_error ["HSA Runtime"]
        "After an error, no later packet of that queue launches";
    "ERR-07" Spec KillsQueue fails_alone ["HSA Runtime"]
        "An error reaches the right queue's callback, other queues keep working, and the failed queue can be destroyed";
    "ERR-08" Amd Hazardous unsupported_packets ["ROCr, amd_aql_queue.cpp"]
        "An unsupported vendor format, or an agent dispatch on a kernel-only queue, gives INVALID_PACKET_FORMAT";
    "ERR-09" Spec Hazardous trap ["HSA Runtime"]
        "A trap in a kernel gives EXCEPTION";
}

/// A queue that is meant to fail, and what its callback was told.
pub(super) struct Victim<'b> {
    lane: Lane<'b>,
    error: Arc<OnceLock<Arc<QueueError>>>,
}

impl<'b> Victim<'b> {
    pub(super) fn new(b: &'b Bench) -> Checked<Self> {
        let error = Arc::new(OnceLock::new());
        let told = Arc::clone(&error);
        let lane = b.lane_from(b.unwatched_queue().on_error(move |error| _ = told.set(error)))?;
        Ok(Self { lane, error })
    }

    /// Submits `steps`, and gives the status that the callback then gets.
    pub(super) fn dies_of<'a>(
        &self,
        b: &Bench,
        steps: impl IntoIterator<Item = &'a Step> + Copy,
    ) -> Checked<Status> {
        self.lane.submit(steps)?;
        let seen = || {
            let is_done = steps.into_iter().next().is_some_and(Step::is_done);
            format!(
                "it has not, and the packet {}",
                if is_done { "has completed" } else { "is pending" }
            )
        };
        b.until("the error callback runs", seen, || Ok(self.error.get().is_some()))?;
        Ok(self.error.wait().status)
    }
}

/// A packet of type 255. Its top bits are clear, so that gfx8 cannot take it for PM4.
pub(super) fn undefined_packet(b: &Bench) -> Checked<Step> {
    let header = Packet::INVALID.header().with_packet_type(PacketType::from_bits(0xFF));
    // SAFETY: the packet holds no address.
    unsafe { b.step(Packet::INVALID.with_header(header)) }
}

/// Spoils a dispatch of `nop` by writing `bytes` at each offset, and expects an error for it.
fn refuses_dispatch(b: &Bench, spoil: &[(usize, &[u8])], rocm_status: Status) -> Checked {
    let nop = b.nop()?;
    let mut packet = nop.packet().into_bytes();
    for (offset, bytes) in spoil {
        packet[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    // SAFETY: if it runs at all, it runs a kernel that touches no memory.
    let spoilt = unsafe { nop.replaced(Packet::from_bytes(packet)) };
    let status = Victim::new(b)?.dies_of(b, [&spoilt])?;
    if b.has(Capabilities::AMD_SEMANTICS) {
        return ensure_eq("the status", status, rocm_status);
    }
    b.note(format_args!("it gave {status:?}"));
    ensure(status.is_error(), "an error", status)
}

const SETUP: usize = 2;
const WORKGROUP_X: usize = 4;
const GRID_X: usize = 12;
const GROUP_SEGMENT_SIZE: usize = 28;
const KERNEL_OBJECT: usize = 32;

fn undefined_type(b: &Bench) -> Checked {
    let status = Victim::new(b)?.dies_of(b, [&undefined_packet(b)?])?;
    ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT)
}

fn no_dimensions(b: &Bench) -> Checked {
    // As in rocrtst: the two bits of the field read 0.
    refuses_dispatch(b, &[(SETUP, &[4, 0])], Status::INCOMPATIBLE_ARGUMENTS)
}

fn excess_group_memory(b: &Bench) -> Checked {
    refuses_dispatch(b, &[(GROUP_SEGMENT_SIZE, &[0xFF; 4])], Status::INVALID_ALLOCATION)
}

fn null_kernel_object(b: &Bench) -> Checked {
    refuses_dispatch(b, &[(KERNEL_OBJECT, &[0; 8])], Status::INVALID_CODE_OBJECT)
}

fn oversized_workgroup(b: &Bench) -> Checked {
    need(b.info().limits.workgroup_max_size < 0xFFFF, "a workgroup limit below 65,535")?;
    refuses_dispatch(
        b,
        &[(WORKGROUP_X, &[0xFF; 2]), (GRID_X, &[0xFF; 2])],
        Status::INVALID_ARGUMENT,
    )
}

fn stops_at_the_error(b: &Bench) -> Checked {
    let (victim, behind, later) = (Victim::new(b)?, b.marker()?, b.marker()?);
    victim.dies_of(b, [&undefined_packet(b)?, &behind])?;
    victim.lane.submit([&later])?;
    b.pending([&behind, &later], "in a failed queue")
}

fn fails_alone(b: &Bench) -> Checked {
    b.need_queues(2)?;
    // The healthy queue comes first and last, in case the runtime keeps only one callback.
    let (older, victim) = (b.lane()?, Victim::new(b)?);
    let newer = (b.info().max_queues > 2).then(|| b.lane()).transpose()?;
    let others_run = || {
        [Some(&older), newer.as_ref()]
            .into_iter()
            .flatten()
            .try_for_each(|lane| lane.run(&b.marker()?))
    };
    others_run()?;
    victim.dies_of(b, [&undefined_packet(b)?])?;
    b.quiet()?;
    others_run()?;
    drop(victim);
    others_run()?;
    b.lane()?.run(&b.marker()?)
}

fn unsupported_packets(b: &Bench) -> Checked {
    let vendor = UnknownVendor::new(VendorFormat::new(0x7F)).build();
    let call = (!b.info().limits.agent_dispatch).then_some(AgentDispatch::new(0).build());
    [Some(vendor), call].into_iter().flatten().try_for_each(|packet| {
        // SAFETY: neither packet holds an address.
        let status = Victim::new(b)?.dies_of(b, [&unsafe { b.step(packet) }?])?;
        ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT)
    })
}

fn trap(b: &Bench) -> Checked {
    let victim = Victim::new(b)?;
    let status = victim.dies_of(b, [&b.trap(&victim.lane)?])?;
    ensure_eq("the status", status, Status::EXCEPTION)
}
