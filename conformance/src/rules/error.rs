//! Queue errors.

use aql_core::{FenceScope, Status};
use hsa_backend::Capabilities;

use crate::fixture::{
    BarrierKind, Cause, Checked, Field, Fixture, Stall, Step, ensure_eq, in_case, need,
};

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
    "ERR-10" Spec MockOnly names_the_packet ["The window protocol"]
        "An error of every cause gives its status, and the id and the bytes of the first packet to blame, which stops the queue";
    "ERR-11" Spec Hazardous stops_at_a_trap ["HSA Runtime"]
        "After a trap, a packet that waits for the kernel never launches";
    "ERR-12" Spec MockOnly releases_failed_work ["HSA Runtime, packet states"]
        "A kernel that traps still gets its release fence";
    "ERR-13" Spec Hazardous disturbs_no_waiting_queue ["HSA Runtime"]
        "An error leaves the work of another queue as it is, however that is held up";
}

pub(super) fn undefined_packet(f: &Fixture) -> Checked<Step> {
    f.undefined_packet(0xFF)
}

/// Spoils a dispatch of `nop`, and expects an error for it.
fn refuses_dispatch(f: &Fixture, spoil: &[(Field, u64)], rocm_status: Status) -> Checked {
    // SAFETY: if it runs at all, it runs a kernel that touches no memory.
    let change = |step: Step, &(field, value): &(Field, u64)| unsafe { step.with(field, value) };
    f.refuses_with(&spoil.iter().fold(f.nop()?, change), rocm_status)
}

fn undefined_type(f: &Fixture) -> Checked {
    let status = f.failing_queue()?.fails_on(f, [&undefined_packet(f)?])?.status;
    ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT)
}

fn no_dimensions(f: &Fixture) -> Checked {
    // As in rocrtst: the two bits of the field read 0.
    refuses_dispatch(f, &[(Field::SETUP, 4)], Status::INCOMPATIBLE_ARGUMENTS)
}

fn excess_group_memory(f: &Fixture) -> Checked {
    refuses_dispatch(f, &[(Field::GROUP_SIZE, u64::MAX)], Status::INVALID_ALLOCATION)
}

fn null_kernel_object(f: &Fixture) -> Checked {
    refuses_dispatch(f, &[(Field::KERNEL_OBJECT, 0)], Status::INVALID_CODE_OBJECT)
}

fn oversized_workgroup(f: &Fixture) -> Checked {
    need(f.info().limits.workgroup_max_size < 0xFFFF, "a workgroup limit below 65,535")?;
    let spoil = [(Field::WORKGROUP[0], 0xFFFF), (Field::GRID[0], 0xFFFF)];
    refuses_dispatch(f, &spoil, Status::INVALID_ARGUMENT)
}

fn stops_at_the_error(f: &Fixture) -> Checked {
    let failing = f.failing_queue()?;
    let behind = f.marker()?;
    let later = f.marker()?;
    failing.fails_on(f, [&undefined_packet(f)?, &behind])?;
    failing.submit([&later])?;
    f.pending([&behind, &later], "in a failed queue")
}

fn fails_alone(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    // The healthy queue comes first and last, in case the runtime keeps only one callback.
    let older = f.queue()?;
    let failing = f.failing_queue()?;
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
    let call = (!f.info().limits.agent_dispatch).then_some(Cause::UnknownFunction);
    [Cause::UnknownFormat].into_iter().chain(call).try_for_each(|cause| {
        let failing = f.failing_queue()?;
        let status = failing.fails_on(f, [&f.bad_packet(cause, &failing)?])?.status;
        ensure_eq("the status", status, Status::INVALID_PACKET_FORMAT)
    })
}

fn trap(f: &Fixture) -> Checked {
    let failing = f.failing_queue()?;
    let status = failing.fails_on(f, [&f.trap(&failing)?])?.status;
    ensure_eq("the status", status, Status::EXCEPTION)
}

fn names_the_packet(f: &Fixture) -> Checked {
    f.need_control()?;
    let has_kernels = f.has_kernels()?;
    f.causes()?.into_iter().try_for_each(|cause| {
        let check = |first, edit: fn(Step) -> Step, stall| {
            in_case(cause, blames(f, cause, first, edit, stall))
        };
        check(0, |step| step, None)?;
        in_case("an id above 2^32", check(5 << 32, Step::barrier, None))?;
        let bare = |step: Step| step.unsignalled().fences(FenceScope::None, FenceScope::None);
        in_case("no signal and no fence", check(0, bare, None))?;
        let earlier = if has_kernels { Stall::Spin } else { Stall::Barrier(BarrierKind::Or) };
        in_case(format_args!("{earlier} before it"), check(0, |step| step, Some(earlier)))
    })
}

/// Sends one bad packet on the ring's second lap, with a good one and another bad one behind it.
fn blames(
    f: &Fixture,
    cause: Cause,
    first_id: u64,
    edit: fn(Step) -> Step,
    earlier: Option<Stall>,
) -> Checked {
    let queue = f.failing_queue_from(f.starting_near(f.unwatched_queue_builder(), first_id))?;
    queue.run_markers(queue.slots() + 3)?;
    let stalled = earlier.map(|stall| f.stall(&queue, stall)).transpose()?;
    let bad = edit(f.bad_packet(cause, &queue)?);
    // The agent may launch packets before it learns that a kernel has trapped.
    let later = [f.marker()?, f.undefined_packet(0xFE)?]
        .map(|step| if cause == Cause::Trap { step.barrier() } else { step });
    let id = queue.next();
    queue.submit([&bad, &later[0], &later[1]])?;
    if let Some(stalled) = stalled {
        f.wait_briefly()?;
        stalled.open(&queue)?;
    }
    let error = queue.fails_on(f, [])?;
    ensure_eq("the id that the error names", error.packet.map(|(id, _)| id.get()), Some(id))?;
    ensure_eq("the packet that it names", error.packet.map(|(_, it)| it), Some(bad.packet()))?;
    if let Some(status) = f.status_of(cause) {
        ensure_eq("the status", error.status, status)?;
    }
    f.briefly_pending([&bad], "when it has failed")?;
    f.briefly_pending(&later, "behind one that has failed")?;
    if let Ok(window) = f.window() {
        let now = window.queue(&queue).reported().map(|(status, fault)| (status, fault.id.get()));
        ensure_eq("the error and its id, a moment later,", now, Some((error.status, id)))?;
    }
    Ok(())
}

fn stops_at_a_trap(f: &Fixture) -> Checked {
    let queue = f.failing_queue()?;
    let (trap, behind) = (f.trap(&queue)?, f.marker()?.barrier());
    queue.fails_on(f, [&trap, &behind])?;
    f.pending([&behind], "behind a kernel that has trapped")?;
    if f.has(Capabilities::AMD_SEMANTICS) {
        f.pending([&trap], "when its kernel has trapped")?;
    }
    Ok(())
}

fn releases_failed_work(f: &Fixture) -> Checked {
    f.need_fault_proof()?;
    let queue = f.failing_queue()?;
    let (from, to) = (f.cached_cells(256)?, f.cached_cells(256)?);
    let data = from.set_random(f)?;
    // The trap's release covers what had finished before it.
    let copy = f.copy(&to, &from)?.fences(FenceScope::System, FenceScope::None);
    queue.fails_on(f, [&copy, &f.trap(&queue)?.barrier()])?;
    to.check("what was copied before the trap", data)
}

fn disturbs_no_waiting_queue(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    // On a GPU, a trap stops the kernels of the whole process.
    let can_trap = f.is_controllable() && f.has(Capabilities::CONCURRENT_KERNELS);
    f.for_each_stall(|stall| {
        let held = f.queue()?;
        let stalled = f.stall(&held, stall)?;
        let trap = (can_trap && stall != Stall::Kernels).then_some(Cause::Trap);
        for cause in [Cause::UndefinedType].into_iter().chain(trap) {
            let failing = f.failing_queue()?;
            in_case(cause, failing.fails_on(f, [&f.bad_packet(cause, &failing)?]))?;
            failing.close();
        }
        in_case("an error in another queue", stalled.ends(f, &held))
    })
}
