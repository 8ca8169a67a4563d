//! Random programs, checked against a model of what HSA allows.

mod program;

use std::time::Instant;

use aql_core::Geometry;
use hsa_backend::{Buffer, Signal};

use self::program::{Dependency, GATES, Menu, Program, Work};
use crate::fixture::{
    BarrierKind, Cells, Checked, Fixture, ManualQueue, PacketKind, Step, Stop, ensure, in_case,
};

rules! {
    "RANDOM-01" Spec Waits random_programs ["HSA Runtime"]
        "In random programs over several queues, each packet completes once, no sooner than it may and whenever it must";
}

fn random_programs(f: &Fixture) -> Checked {
    let menu = Menu {
        queues: f.info().max_queues.min(3) as usize,
        slots: f.size_near(16),
        barriers: f.barrier_kinds(),
        has_kernels: f.has_kernels()?,
        has_calls: f.harmless_call().is_some(),
    };
    let mut random = fastrand::Rng::with_seed(f.random());
    f.rounds(64).try_for_each(|_| {
        let program = Program::random(&mut random, &menu);
        f.nested(|inner| run(inner, &program)).map_err(|stop| shrink(f, program, stop))
    })
}

/// Looks for a shorter program that fails too, for as long as one deadline, and adds it to the failure.
fn shrink(f: &Fixture, program: Program, stop: Stop) -> Stop {
    let end = Instant::now() + f.deadline();
    // Packets and gates get other numbers, but the failure must otherwise be the same.
    let kind = |stop: &Stop| match stop {
        Stop::Fail(failure, _) => Some(failure.expected.replace(char::is_numeric, "")),
        Stop::Skip(_) => None,
    };
    let fails = |simpler: &Program| {
        let has_time = kind(&stop).is_some() && Instant::now() < end && f.heartbeat().is_ok();
        has_time && f.hurried(|inner| run(inner, simpler)).is_err_and(|it| kind(&it) == kind(&stop))
    };
    let mut shortest = program.clone();
    while let Some(simpler) = shortest.simpler().into_iter().find(fails) {
        shortest = simpler;
    }
    // It counts only if it also fails with the full deadline.
    let confirmed = (shortest != program).then(|| f.nested(|inner| run(inner, &shortest)));
    let (program, mut stop) = match confirmed {
        Some(Err(stop @ Stop::Fail(..))) => (shortest, stop),
        _ => (program, stop),
    };
    if let Stop::Fail(failure, _) = &mut stop {
        failure.seen = format!("{}; the program: {program}", failure.seen);
    }
    stop
}

/// A program's packets, and all that they point to.
struct Loaded {
    /// Each is open to barriers and to kernels at once.
    gates: Vec<(Signal, Buffer)>,
    steps: Vec<Step>,
    tallies: Vec<Cells>,
}

fn load(f: &Fixture, program: &Program) -> Checked<Loaded> {
    let gates = (0..GATES).map(|_| Ok((f.gate()?, f.flag()?))).collect::<Checked<Vec<_>>>()?;
    let (mut steps, mut tallies) = (Vec::<Step>::new(), Vec::new());
    for packet in &program.packets {
        let signal = |dependency: &Option<_>| {
            dependency.map(|dependency| match dependency {
                Dependency::Gate(gate) => &gates[gate].0,
                Dependency::Packet(number) => &steps[number].done,
            })
        };
        let step = match &packet.work {
            Work::Barrier(BarrierKind::And, handles) => f.all_of(handles.iter().map(signal))?,
            Work::Barrier(BarrierKind::Or, handles) => f.any_of(handles.iter().map(signal))?,
            Work::Barrier(BarrierKind::Value, handles) => {
                f.barrier_value(handles.iter().find_map(signal), !0, aql_core::Condition::Lt, 1)?
            }
            Work::Kernel => {
                let tally = f.cells(1)?;
                let fill = f.fill(&tally, Geometry::SINGLE, [0; 2])?;
                tallies.push(tally);
                fill
            }
            Work::Spin(gate) => f.spin(&gates[*gate].1)?.step,
            Work::Call => f.packet_of(PacketKind::AgentDispatch)?,
        };
        let step = step.fences(packet.scopes[0], packet.scopes[1]);
        let step = if packet.barrier_bit { step.barrier() } else { step };
        steps.push(if packet.is_signalled { step } else { step.unsignalled() });
    }
    Ok(Loaded { gates, steps, tallies })
}

fn submit(program: &Program, steps: &[Step], queues: &[ManualQueue<'_>]) -> Checked {
    for (number, (packet, step)) in program.packets.iter().zip(steps).enumerate() {
        let queue = &queues[packet.queue];
        let id = queue.stage([step])?.start;
        queue.publish(id);
        let is_last = program.packets[number + 1..].iter().all(|later| later.queue != packet.queue);
        if packet.is_rung || is_last {
            queue.ring(id);
        }
    }
    Ok(())
}

fn run(f: &Fixture, program: &Program) -> Checked {
    let Loaded { gates, steps, tallies } = load(f, program)?;
    // A failure of one of these must not end the rule, which goes on to shrink the program.
    let queue = |_| f.queue_from(f.unwatched_queue_builder());
    let queues = (0..program.queues()).map(queue).collect::<Checked<Vec<_>>>()?;
    // These markers also acquire what the host has written for packets that have no fence.
    queues.iter().try_for_each(|queue| queue.run_markers(program.lead))?;
    submit(program, &steps, &queues)?;

    let signalled = || {
        let numbered = steps.iter().enumerate();
        numbered.filter(|&(number, _)| program.packets[number].is_signalled)
    };
    for open in 0..=GATES {
        let (must, may) = (program.must_complete(open), program.may_complete(open));
        let missing = || signalled().find(|&(number, step)| must[number] && !step.is_done());
        let is_settled = || {
            for queue in &queues {
                queue.check().map_err(|error| Stop::fail("no queue error", error))?;
            }
            for (number, step) in signalled().filter(|&(number, _)| !may[number]) {
                let expected = format_args!("#{number} stays pending");
                ensure(!step.is_done(), expected, "it completed")
                    .map_err(|stop| stop.at(step.packet()))?;
            }
            Ok(missing().is_none())
        };
        let check = || {
            let seen =
                || missing().map_or(String::new(), |(number, _)| format!("#{number} has not"));
            f.until("each packet that waits for nothing completes", seen, is_settled)?;
            f.wait_briefly()?;
            is_settled()
        };
        in_case(format_args!("{open} of the gates open"), check())?;
        if let Some((signal, flag)) = gates.get(open) {
            flag.write(0, &1_u32)?;
            signal.store(0);
        }
    }
    queues.into_iter().try_for_each(ManualQueue::finish_and_close)?;
    f.completes(signalled().map(|(_, step)| step))?;
    tallies.iter().try_for_each(|tally| tally.check("the count of a kernel's runs", |_| 1))
}
