//! Queue errors.

use std::sync::{Arc, OnceLock};

use aql_core::{AgentDispatch, Packet, PacketType, Status, UnknownVendor, VendorFormat};
use hsa_backend::{Capabilities, QueueError};

use crate::fixture::{Checked, Fixture, ManualQueue, Step, ensure, ensure_eq, need};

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
pub(super) struct FailingQueue<'f> {
    queue: ManualQueue<'f>,
    error: Arc<OnceLock<Arc<QueueError>>>,
}

impl<'f> FailingQueue<'f> {
    pub(super) fn new(f: &'f Fixture) -> Checked<Self> {
        let error = Arc::new(OnceLock::new());
        let told = Arc::clone(&error);
        let queue =
            f.queue_from(f.unwatched_queue_builder().on_error(move |error| _ = told.set(error)))?;
        Ok(Self { queue, error })
    }

    /// Submits `steps`, and gives the status that the callback then gets.
    pub(super) fn fails_on<'a>(
        &self,
        f: &Fixture,
        steps: impl IntoIterator<Item = &'a Step> + Copy,
    ) -> Checked<Status> {
        self.queue.submit(steps)?;
        let seen = || {
            let is_done = steps.into_iter().next().is_some_and(Step::is_done);
            format!(
                "it has not, and the packet {}",
                if is_done { "has completed" } else { "is pending" }
            )
        };
        f.until("the error callback runs", seen, || Ok(self.error.get().is_some()))?;
        Ok(self.error.wait().status)
    }
}

/// A packet of type 255. Its top bits are clear, so that gfx8 cannot take it for PM4.
pub(super) fn undefined_packet(f: &Fixture) -> Checked<Step> {
    let header = Packet::INVALID.header().with_packet_type(PacketType::from_bits(0xFF));
    // SAFETY: the packet holds no address.
    unsafe { f.step(Packet::INVALID.with_header(header)) }
}

/// Spoils a dispatch of `nop` by writing `bytes` at each offset, and expects an error for it.
fn refuses_dispatch(f: &Fixture, spoil: &[(usize, &[u8])], rocm_status: Status) -> Checked {
    let nop = f.nop()?;
    let mut packet = nop.packet().into_bytes();
    for (offset, bytes) in spoil {
        packet[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    // SAFETY: if it runs at all, it runs a kernel that touches no memory.
    let spoilt = unsafe { nop.replaced(Packet::from_bytes(packet)) };
    let status = FailingQueue::new(f)?.fails_on(f, [&spoilt])?;
    if f.has(Capabilities::AMD_SEMANTICS) {
        return ensure_eq("the status", status, rocm_status);
    }
    f.note(format_args!("it gave {status:?}"));
    ensure(status.is_error(), "an error", status)
}

const SETUP: usize = 2;
const WORKGROUP_X: usize = 4;
const GRID_X: usize = 12;
const GROUP_SEGMENT_SIZE: usize = 28;
const KERNEL_OBJECT: usize = 32;

fn undefined_type(f: &Fixture) -> Checked {
    let status = FailingQueue::new(f)?.fails_on(f, [&undefined_packet(f)?])?;
    ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT)
}

fn no_dimensions(f: &Fixture) -> Checked {
    // As in rocrtst: the two bits of the field read 0.
    refuses_dispatch(f, &[(SETUP, &[4, 0])], Status::INCOMPATIBLE_ARGUMENTS)
}

fn excess_group_memory(f: &Fixture) -> Checked {
    refuses_dispatch(f, &[(GROUP_SEGMENT_SIZE, &[0xFF; 4])], Status::INVALID_ALLOCATION)
}

fn null_kernel_object(f: &Fixture) -> Checked {
    refuses_dispatch(f, &[(KERNEL_OBJECT, &[0; 8])], Status::INVALID_CODE_OBJECT)
}

fn oversized_workgroup(f: &Fixture) -> Checked {
    need(f.info().limits.workgroup_max_size < 0xFFFF, "a workgroup limit below 65,535")?;
    refuses_dispatch(
        f,
        &[(WORKGROUP_X, &[0xFF; 2]), (GRID_X, &[0xFF; 2])],
        Status::INVALID_ARGUMENT,
    )
}

fn stops_at_the_error(f: &Fixture) -> Checked {
    let failing = FailingQueue::new(f)?;
    let behind = f.marker()?;
    let later = f.marker()?;
    failing.fails_on(f, [&undefined_packet(f)?, &behind])?;
    failing.queue.submit([&later])?;
    f.pending([&behind, &later], "in a failed queue")
}

fn fails_alone(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    // The healthy queue comes first and last, in case the runtime keeps only one callback.
    let older = f.queue()?;
    let failing = FailingQueue::new(f)?;
    let newer = (f.info().max_queues > 2).then(|| f.queue()).transpose()?;
    let others_run = || {
        [Some(&older), newer.as_ref()]
            .into_iter()
            .flatten()
            .try_for_each(|queue| queue.run(&f.marker()?))
    };
    others_run()?;
    failing.fails_on(f, [&undefined_packet(f)?])?;
    f.wait_quiet_period()?;
    others_run()?;
    drop(failing);
    others_run()?;
    f.queue()?.run(&f.marker()?)
}

fn unsupported_packets(f: &Fixture) -> Checked {
    let vendor = UnknownVendor::new(VendorFormat::new(0x7F)).build();
    let call = (!f.info().limits.agent_dispatch).then_some(AgentDispatch::new(0).build());
    [Some(vendor), call].into_iter().flatten().try_for_each(|packet| {
        // SAFETY: neither packet holds an address.
        let status = FailingQueue::new(f)?.fails_on(f, [&unsafe { f.step(packet) }?])?;
        ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT)
    })
}

fn trap(f: &Fixture) -> Checked {
    let failing = FailingQueue::new(f)?;
    let status = failing.fails_on(f, [&f.trap(&failing.queue)?])?;
    ensure_eq("the status", status, Status::EXCEPTION)
}
