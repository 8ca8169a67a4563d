//! Agent dispatch. ROCm's GPUs do not offer it, so these run on a soft queue or a simulator.

use aql_core::{AgentDispatch, SignalHandle, gem5};
use hsa_backend::{Access, Capabilities, Handlers, MemoryKind};

use crate::fixture::{Checked, Fixture, Stop, ensure, ensure_eq, in_case, need};

rules! {
    "AGENT-01" Spec Safe calls_the_function ["HSA Runtime"]
        "A soft queue's function gets its 16-bit code and four arguments, and its result is stored before completion";
    "AGENT-02" Optional MockOnly gem5_nop ["gem5, gpu_command_processor.cc"]
        "gem5's function 0 only completes";
    "AGENT-03" Optional MockOnly gem5_steals_a_signal ["gem5, gpu_command_processor.cc"]
        "gem5's function 1 returns the completion handle of the kernel that its argument counts, and that kernel still signals it";
    "AGENT-04" Optional MockOnly reports_unknown_functions ["gem5, gpu_command_processor.cc"]
        "An unknown function code is reported, not completed silently";
    "AGENT-05" Optional MockOnly function_codes_are_wide ["hsa.h"]
        "A function code that differs from a known one in any of its 16 bits is another function";
}

fn need_gem5(f: &Fixture) -> Checked {
    need(f.has(Capabilities::GEM5_FUNCTIONS), "gem5's agent-dispatch functions")
}

fn calls_the_function(f: &Fixture) -> Checked {
    const FUNCTION: u16 = 0x1234;
    let digest = |args: [u64; 4]| args.iter().fold(1, |sum: u64, arg| sum.rotate_left(7) ^ arg);
    // The second handler answers if the code is cut to 8 bits.
    let handlers =
        Handlers::new().on(FUNCTION, move |args| Ok(digest(args))).on(FUNCTION & 0xFF, |_| Ok(0));
    let queue = f.queue_from(f.queue_builder().access(Access::Runtime).serve(handlers))?;
    f.note_host_only();
    let result = f.buffer(MemoryKind::FineGrained, 8)?;
    f.rounds(16).try_for_each(|_| {
        let args = [(); 4].map(|()| f.random());
        let packet =
            AgentDispatch::new(FUNCTION).with_args(args).with_return_address(result.address());
        // SAFETY: the arguments are only numbers, and the fixture keeps the 8 bytes of the result.
        let call = unsafe { f.step(packet) }?;
        queue.submit([&call])?;
        f.until("the call completes", || "it has not".into(), || Ok(call.is_done()))?;
        ensure_eq("the result at completion", u64::from_le(result.read(0)?), digest(args))
    })
}

fn gem5_nop(f: &Fixture) -> Checked {
    need_gem5(f)?;
    let queue = f.queue()?;
    let result = f.cells(2)?;
    result.set(|_| 0xA5A5_A5A5)?;
    let packet =
        gem5::Function::Nop.dispatch(SignalHandle::NULL).with_return_address(result.address());
    // SAFETY: the fixture keeps the 8 bytes at the return address.
    queue.run(&unsafe { f.step(packet) }?)?;
    result.check("the return buffer", |_| 0xA5A5_A5A5)
}

fn gem5_steals_a_signal(f: &Fixture) -> Checked {
    /// How many kernels the agent may have run before these. Their ids come first.
    const EARLIER: i32 = 4096;
    need_gem5(f)?;
    f.need_queues(2)?;
    let queue = f.queue()?;
    let flag = f.flag()?;
    let result = f.buffer(MemoryKind::FineGrained, 8)?;
    let first = f.nop()?;
    let second = f.nop()?;
    let running = f.spin(&flag)?;
    // The markers keep packet ids and kernel ids apart.
    for step in [&f.marker()?, &first, &f.marker()?, &second, &f.marker()?] {
        queue.run(step)?;
    }
    queue.submit([&running.step])?;
    running.starts(f)?;

    let other = f.queue()?;
    let steal = |kernel_id| {
        let function =
            gem5::Function::StealKernelSignal { kernel_id, destination: result.address() };
        // SAFETY: the fixture keeps the 8 bytes at the destination.
        other.run(&unsafe { f.step(function.dispatch(SignalHandle::NULL)) }?)?;
        Checked::Ok(SignalHandle::new(u64::from_le(result.read(0)?)))
    };
    let mut id = 0;
    while steal(id)? != first.done.handle() {
        id += 1;
        ensure(id < EARLIER, "some kernel id gives the first kernel's handle", "none does")?;
    }
    ensure_eq("the handle of the next kernel", steal(id + 1)?, second.done.handle())?;
    ensure_eq("the handle of the running kernel", steal(id + 2)?, running.step.done.handle())?;
    flag.write(0, &1_u32)?;
    running.ends(f)
}

fn reports_unknown_functions(f: &Fixture) -> Checked {
    need(f.info().limits.agent_dispatch, "agent dispatch")?;
    // gem5 panics on an unknown function.
    f.need_hazards()?;
    // SAFETY: the packet holds no address.
    let call = unsafe { f.step(AgentDispatch::new(0xFFFF)) }?;
    let status = f.failing_queue()?.fails_on(f, [&call])?.status;
    f.note(format_args!("it gave {status:?}"));
    ensure(!call.is_done(), "the packet does not complete", "it did")
}

fn function_codes_are_wide(f: &Fixture) -> Checked {
    let known = f.harmless_call().ok_or_else(|| Stop::needs("agent dispatch"))?.function();
    f.need_hazards()?;
    let calls = (0..16).map(|bit| AgentDispatch::new(known ^ 1 << bit));
    let is_gem5 =
        |call: &_| f.has(Capabilities::GEM5_FUNCTIONS) && gem5::Function::recognize(call).is_some();
    calls.filter(|call| !is_gem5(call)).try_for_each(|call| {
        // SAFETY: the packet holds no address.
        let refused = f.refuses(&unsafe { f.step(call) }?);
        in_case(format_args!("function {:#x}", call.function()), refused.map(drop))
    })
}
