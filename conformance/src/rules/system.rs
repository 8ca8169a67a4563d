//! A queue and the rest of the system: the copy engine, another GPU, and kernels that submit.

use aql_core::{FenceScope, Geometry};
use hsa_backend::{Arg, Launch, MemoryKind, Standard, Submission};

use crate::fixture::{Checked, Fixture, Stop, ensure_eq, in_case, need};

use FenceScope::System;
const NONE: FenceScope = FenceScope::None;

rules! {
    "SYS-01" Spec Waits copies_between_kernels ["hsa_ext_amd.h, hsa_amd_memory_async_copy"]
        "A copy reads what a kernel released to the system, and a kernel that then acquires reads what the copy wrote";
    "SYS-02" Spec Waits waits_for_another_gpu ["HSA Runtime"]
        "A barrier of every type waits for a packet on another GPU, in both directions";
    "SYS-03" Spec Waits passes_data_to_another_gpu ["HSA System Architecture 3.3.8"]
        "A system release and a system acquire pass data to another GPU and back";
    "SYS-04" Spec Hazardous runs_what_a_kernel_submits on interpreting ["HSA System Architecture 2.8.4"]
        "Each packet that the lanes of a kernel submit, and ring for, runs exactly once";
}

fn copies_between_kernels(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let [input, output] = [f.cells(256)?, f.cells(256)?];
    let [source, target] = [f.device_cells(256)?, f.device_cells(256)?];
    let before = f.copy(&source, &input)?.unsignalled();
    // This leaves the target's old data in the agent's caches.
    let warm = f.copy(&output, &target)?.barrier();
    let after = f.copy(&output, &target)?.barrier().fences(NONE, System);
    let gate = f.gate()?;
    let barrier = f.after(&gate)?.fences(System, NONE).unsignalled();
    f.rounds(4).try_for_each(|_| {
        let data = input.set_random(f)?;
        [&gate, &warm.done, &after.done].into_iter().for_each(|signal| signal.store(1));
        queue.submit([&before, &warm, &barrier, &after])?;
        f.completes([&warm])?;
        let copied = f.agent.copy(target.buffer(), source.buffer(), &[])?.wait(f.deadline());
        copied.map_err(|why| Stop::fail("the copy completes", why))?;
        gate.store(0);
        f.completes([&after])?;
        output.check("what a kernel, a copy and a kernel pass on", data)
    })
}

fn waits_for_another_gpu(f: &Fixture) -> Checked {
    let ours = f.queue()?;
    f.on_peer(|peer| {
        let theirs = peer.queue()?;
        f.barrier_kinds().into_iter().try_for_each(|kind| {
            let gate = f.gate()?;
            let first = f.after(&gate)?;
            first.done.share_with(&peer.agent)?;
            let second = peer.after(&first.done)?;
            second.done.share_with(&f.agent)?;
            let third = f.barrier_on(kind, &second.done)?;
            theirs.submit([&second])?;
            ours.submit([&first, &third])?;
            f.pending([&second, &third], "until the other GPU has finished")?;
            gate.store(0);
            f.completes([&third])
        })
    })
}

fn passes_data_to_another_gpu(f: &Fixture) -> Checked {
    let ours = f.queue()?;
    let cells = (0..4).map(|_| f.cached_cells(256)).collect::<Checked<Vec<_>>>()?;
    f.on_peer(|peer| {
        let theirs = peer.queue()?;
        cells.iter().try_for_each(|cells| cells.buffer().share_with(&peer.agent))?;
        let first = f.copy(&cells[1], &cells[0])?;
        let second = peer.copy(&cells[2], &cells[1])?.fences(NONE, System);
        let third = f.copy(&cells[3], &cells[2])?.fences(NONE, System);
        first.done.share_with(&peer.agent)?;
        second.done.share_with(&f.agent)?;
        let for_first = peer.after(&first.done)?.fences(System, NONE).unsignalled();
        let for_second = f.after(&second.done)?.fences(System, NONE).unsignalled();
        f.rounds(8).try_for_each(|_| {
            let data = cells[0].set_random(f)?;
            [&first, &second, &third].into_iter().for_each(|step| step.done.store(1));
            ours.submit([&first, &for_second, &third])?;
            theirs.submit([&for_first, &second])?;
            f.completes([&third])?;
            cells[3].check("what has been to the other GPU and back", data)
        })
    })
}

fn runs_what_a_kernel_submits(f: &Fixture) -> Checked {
    /// The size of the kernel's `CountArgs`.
    const KERNARG_BYTES: usize = 64;
    f.need_queues(2)?;
    // The lanes are the work-items of one workgroup of `spawn`.
    let lanes = f.rounds(256).end.min(256);
    let module = f.load_enqueueing()?;
    let (spawn, count) = (module.kernel("spawn")?, module.kernel("count")?);
    let kernargs = f.buffer(MemoryKind::Kernarg, lanes as usize * KERNARG_BYTES)?;
    let counters = f.device_cells(lanes)?;
    // The lanes have to wait for room, and so for the agent.
    let children = f.producer_queue_from::<Standard>(f.queue_builder().size(f.size_near(16)))?;
    children.show_in_timeouts();
    let parent = f.producer_queue::<Standard>()?;

    // An emulator may complete a kernel whose code it cannot run.
    let probe = f.cells(1)?;
    let args = [Arg::Buffer(probe.buffer())];
    // SAFETY: the kernel adds to one word, which the fixture keeps with the code.
    ends(f, &unsafe {
        parent.launch(&Launch::new(&count, Geometry::SINGLE, &args), f.deadline())
    }?)?;
    need(probe.get(0)? == 1 || !f.info().emulated, "an agent that runs compiled code")?;

    let (queue, object) = (children.share_with_kernels()?, count.object().get());
    let buffers = [&kernargs, counters.buffer()].map(Arg::Buffer);
    let args = [Arg::Address(queue), Arg::of(&object), buffers[0], buffers[1]];
    let grid = Geometry::from_work_items([lanes.into()], [lanes])?;
    // SAFETY: each lane has its kernargs and its counter, which the fixture keeps with the code, and
    // `children` outlives `parent`.
    let spawning = unsafe { parent.launch(&Launch::new(&spawn, grid, &args), f.deadline()) }?;
    in_case("the kernel that submits packets", ends(f, &spawning))?;
    let last = f.marker()?.barrier();
    children.submit([&last])?;
    f.completes([&last])?;
    let mut runs = vec![0_u32; lanes as usize];
    counters.buffer().read_into(0, runs.as_mut_slice())?;
    let wrong = runs.iter().position(|&runs| u32::from_le(runs) != 1);
    ensure_eq("the first lane whose packet did not run once", wrong, None)
}

fn ends(f: &Fixture, launch: &Submission) -> Checked {
    let has_ended = || launch.is_finished().map_err(|why| Stop::fail("no queue error", why));
    f.until("the kernel completes", || "it has not".into(), has_ended)
}
