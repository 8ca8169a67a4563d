use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::FenceScope::{self, Agent as AgentScope, System};
use aql_core::{Geometry, Packet, PacketId, PacketType};
use hsa_backend::MemoryKind::{CoarseGrained, Device, FineGrained};
use hsa_backend::mock::Mock;
use hsa_backend::{ErrorKind, Launch, Stream, WaitError};

use crate::support::*;

/// The packets that a stepped mock has yet to fetch.
fn pending(stream: &Stream) -> Vec<Packet> {
    let ids = stream.read_index().get()..stream.write_index().get();
    ids.map(|id| stream.driver().slots().get(PacketId::new(id)).snapshot()).collect()
}

fn acquires(stream: &Stream) -> Vec<FenceScope> {
    let launches = pending(stream)
        .into_iter()
        .filter(|it| it.header().packet_type() == PacketType::KernelDispatch);
    let check = |launch: Packet| {
        assert!(launch.header().barrier() && launch.completion_signal().is_null());
        assert_eq!(launch.header().release(), AgentScope);
        launch.header().acquire()
    };
    launches.map(check).collect()
}

fn trap(stream: &mut Stream) {
    let trap = kernel(stream.agent(), "trap");
    // SAFETY: the kernel touches no memory.
    unsafe { stream.launch(&Launch::new(&trap, Geometry::SINGLE, &[]), LONG) }.unwrap();
}

#[test]
fn a_launch_acquires_at_system_scope_only_when_it_must() {
    let agent = build(Mock::builder().stepped()).agent();
    let (adder, mut stream) = (Adder::new(&agent), agent.stream().unwrap());
    let [plain, exposed] = [(); 2].map(|()| floats(&agent, CoarseGrained, &[1.0]));
    let gate = agent.signal(0).unwrap();
    exposed.as_ptr().unwrap();
    let mut expected = Vec::new();
    let mut twice = |stream: &mut Stream, buffer, first| {
        adder.launch(stream, [buffer; 3]);
        adder.launch(stream, [&plain; 3]);
        expected.extend([first, AgentScope]);
        assert_eq!(acquires(stream), expected);
    };

    twice(&mut stream, &plain, System);
    twice(&mut stream, &plain, AgentScope);
    plain.read::<f32>(0).unwrap();
    twice(&mut stream, &plain, AgentScope);
    plain.write(0, &2.0_f32).unwrap();
    twice(&mut stream, &plain, System);
    twice(&mut stream, &exposed, System);
    stream.wait_for(&gate, LONG).unwrap();
    twice(&mut stream, &plain, System);
    stream.record(LONG).unwrap();
    twice(&mut stream, &plain, System);
    agent.allocate(Device, 4).unwrap();
    twice(&mut stream, &plain, System);
    agent.fill(&exposed, &0_u8, &[]).unwrap().wait(LONG).unwrap();
    twice(&mut stream, &plain, System);
    stream.inactivate().unwrap();
}

#[test]
fn on_gfx1201_every_launch_does() {
    let agent = build(Mock::builder().stepped().target("gfx1201".parse().unwrap())).agent();
    let (adder, mut stream) = (Adder::new(&agent), agent.stream().unwrap());
    let buffer = floats(&agent, Device, &[1.0]);
    (0..3).for_each(|_| adder.launch(&mut stream, [&buffer; 3]));
    assert_eq!(acquires(&stream), [System; 3]);
    stream.inactivate().unwrap();
}

#[test]
fn a_failure_names_the_kernel_and_the_label() {
    let agent = mock();
    let (adder, mut stream) = (Adder::new(&agent), agent.stream().unwrap());
    let (buffer, gate) = (floats(&agent, Device, &[1.0]), agent.signal(1).unwrap());
    stream.wait_for(&gate, LONG).unwrap();
    adder.launch(stream.label("first"), [&buffer; 3]);
    trap(stream.label("layer\n7"));
    adder.launch(&mut stream, [&buffer; 3]);
    gate.store(0);
    let Err(WaitError::Failed(error)) = stream.synchronize(LONG) else { panic!() };
    assert_eq!((error.kernel.as_deref(), error.label.as_deref()), (Some("trap"), Some("layer\n7")));
    assert_says(error, &[r#"in the step "layer\n7""#]);
}

#[test]
fn a_batch_uses_up_the_label() {
    let agent = mock();
    let mut stream = agent.stream().unwrap();
    stream.label("batch").submit(&agent.batch(), LONG).unwrap();
    trap(&mut stream);
    let Err(WaitError::Failed(error)) = stream.synchronize(LONG) else { panic!() };
    assert_eq!(error.label, None);
}

#[test]
fn synchronizing_orders_the_host_after_work_that_the_queue_has_released() {
    let mock = build(Mock::builder());
    let agent = mock.agent();
    let (adder, mut stream) = (Adder::new(&agent), agent.stream().unwrap());
    for is_batch in [false, true] {
        let ((input, memory), sum) = (registered(&agent, 1), floats(&agent, FineGrained, &[1.0]));
        if is_batch {
            let mut batch = agent.batch();
            adder.record(&mut batch, [&input, &input, &sum]);
            stream.submit(&batch, LONG).unwrap();
        } else {
            adder.launch(&mut stream, [&input, &input, &sum]);
        }
        drop(input);
        eventually(|| memory.strong_count() == 0);
        stream.synchronize(NOW).unwrap();
        assert_eq!((read_floats(&sum), mock.races()), (vec![0.0], vec![]));
    }
}

on_each_agent! {
    fn synchronizing_an_idle_stream_submits_nothing_and_takes_no_time(open) {
        let agent = open();
        let mut stream = agent.stream().unwrap();
        stream.synchronize(NOW).unwrap();
        Adder::new(&agent).launch(&mut stream, [&floats(&agent, Device, &[1.0]); 3]);
        stream.synchronize(LONG).unwrap();
        stream.synchronize(NOW).unwrap();
        assert_eq!(stream.write_index(), PacketId::new(2), "the launch and one checkpoint");
    }

    fn a_full_ring_waits_until_the_deadline_and_loses_nothing(open) {
        let agent = open();
        let (adder, gate) = (Adder::new(&agent), agent.signal(1).unwrap());
        let mut stream = agent.queue().size(64).build_stream().unwrap();
        let (one, sum) = (floats(&agent, Device, &[1.0]), floats(&agent, Device, &[0.0]));
        stream.label("gate").wait_for(&gate, LONG).unwrap();
        let mut accepted = 0_u16;
        let error = loop {
            match adder.try_launch(&mut stream, [&one, &sum, &sum], SHORT) {
                Ok(()) => accepted += 1,
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert_eq!(stream.fill(&sum, &0_u8, NOW).unwrap_err().kind(), ErrorKind::TimedOut);
        assert_says(stream.position(), &[r#"in the step "gate", which waits for signal"#, "(at 1)"]);

        gate.store(0);
        (0..500).for_each(|_| adder.launch(&mut stream, [&one, &sum, &sum]));
        stream.synchronize(LONG).unwrap();
        assert_eq!(read_floats(&sum), [f32::from(accepted + 500)]);
    }

    fn an_event_holds_another_stream_back(open) {
        let agent = open();
        let (adder, gate) = (Adder::new(&agent), agent.signal(1).unwrap());
        let [mut first, mut second] = [(); 2].map(|()| agent.stream().unwrap());
        let [a, b] = [3.0, 0.0].map(|value| floats(&agent, CoarseGrained, &[value]));
        first.wait_for(&gate, LONG).unwrap();
        adder.launch(&mut first, [&a; 3]);
        let doubled = first.record(LONG).unwrap();
        second.wait_for(&doubled, LONG).unwrap();
        adder.launch(&mut second, [&a, &a, &b]);
        let end = second.record(LONG).unwrap();

        assert_eq!(end.wait(SHORT), Err(WaitError::TimedOut { signal: None }));
        assert_eq!(doubled.is_finished(), Ok(false));
        gate.store(0);
        end.finished(LONG).block().unwrap();
        assert_eq!((doubled.is_finished(), read_floats(&b)), (Ok(true), vec![12.0]));
    }

    fn what_a_launch_names_lives_until_it_has_run_and_no_longer(open) {
        let agent = open();
        let (gate, mut stream) = (agent.signal(1).unwrap(), agent.stream().unwrap());
        let (input, memory) = registered(&agent, 1);
        let sum = floats(&agent, FineGrained, &[0.0]);
        input.write(0, &4.0_f32).unwrap();
        stream.wait_for(&gate, LONG).unwrap();
        Adder::new(&agent).launch(&mut stream, [&input, &input, &sum]);
        drop(input);
        assert_eq!(memory.strong_count(), 1);

        // The stream is not called again.
        gate.store(0);
        eventually(|| memory.strong_count() == 0);
        assert_eq!(read_floats(&sum), [8.0]);
    }

    fn a_later_wait_does_not_hold_a_finished_launch(open) {
        let agent = open();
        let ((buffer, memory), mut stream) = (registered(&agent, 1), agent.stream().unwrap());
        Adder::new(&agent).launch(&mut stream, [&buffer; 3]);
        stream.wait_for(&agent.signal(1).unwrap(), LONG).unwrap();
        drop(buffer);
        eventually(|| memory.strong_count() == 0);
        stream.inactivate().unwrap();
    }

    fn failed_work_stops_a_stream_whose_batch_waits_for_it_and_a_signal_does_not(open) {
        let agent = open();
        let (queue, mut batch) = (agent.queue().build().unwrap(), agent.batch());
        let [gate, done] = [(); 2].map(|()| agent.signal(1).unwrap());
        let [mut on_work, mut on_signal] = [(); 2].map(|()| agent.stream().unwrap());
        on_signal.wait_for(&done, LONG).unwrap();
        batch.wait_all(&[&gate]).signal(&done);
        let doomed = queue.submit(&batch, LONG).unwrap();
        batch.clear();
        batch.wait_for(doomed).unwrap();
        on_work.submit(&batch, LONG).unwrap();

        drop(queue);
        assert_eq!(on_work.synchronize(LONG).unwrap_err().kind(), ErrorKind::Stopped);
        assert_eq!(on_signal.synchronize(20 * SHORT).unwrap_err().kind(), ErrorKind::TimedOut);
        done.store(0);
        on_signal.synchronize(LONG).unwrap();
    }

    fn a_dropped_stream_finishes_its_work_and_then_goes(open) {
        let agent = open();
        let (gate, mut stream) = (agent.signal(1).unwrap(), agent.stream().unwrap());
        let (device, (host, memory)) = (floats(&agent, Device, &[5.0]), registered(&agent, 1));
        let memory = memory.upgrade().unwrap();
        stream.wait_for(&gate, LONG).unwrap();
        Adder::new(&agent).launch(&mut stream, [&device; 3]);
        stream.copy(&host, &device, LONG).unwrap();
        drop((stream, device, host));
        assert_eq!(agent.live_queues().len(), 1);

        gate.store(0);
        eventually(|| agent.live_queues().is_empty() && Arc::strong_count(&memory) == 1);
        assert_eq!(f32::from_bits(memory[0].load(Relaxed)), 10.0);
    }

    fn stopping_a_stream_ends_its_copies_and_the_streams_that_wait_for_it(open) {
        let agent = open();
        let gate = agent.signal(1).unwrap();
        let [mut first, mut second] = [(); 2].map(|()| agent.stream().unwrap());
        let (buffer, memory) = registered(&agent, 1);
        first.wait_for(&gate, LONG).unwrap();
        first.fill(&buffer, &1_u8, LONG).unwrap();
        second.wait_for(first.record(LONG).unwrap(), LONG).unwrap();
        let end = second.record(LONG).unwrap();

        first.inactivate().unwrap();
        assert_eq!(end.wait(LONG), Err(WaitError::Inactive));
        assert_eq!(first.synchronize(LONG).unwrap_err().kind(), ErrorKind::Stopped);
        assert_eq!(buffer.read::<u32>(0).unwrap(), 0);
        drop(buffer);
        eventually(|| memory.strong_count() == 0);
    }

    fn a_shutdown_finds_that_launches_with_no_checkpoint_have_finished(open) {
        let agent = open();
        let (buffer, mut stream) = (floats(&agent, Device, &[1.0]), agent.stream().unwrap());
        Adder::new(&agent).launch(&mut stream, [&buffer; 3]);
        agent.shut_down().unwrap();
        assert_eq!(stream.record(NOW).unwrap_err().kind(), ErrorKind::Stopped);
    }

    fn a_launch_that_is_refused_submits_nothing(open) {
        let agent = open();
        let (add, mut stream) = (kernel(&agent, "vector_add"), agent.stream().unwrap());
        // SAFETY: it is refused.
        let refused = unsafe { stream.launch(&Launch::new(&add, Geometry::SINGLE, &[]), LONG) };
        assert_says(refused.unwrap_err(), &["takes 4 arguments", "given 0"]);
        assert_eq!(stream.write_index(), PacketId::new(0));
    }
}

/// Kernels, grids and segments repeat at random, and there are more of them than a stream remembers.
#[test]
fn a_repeated_launch_has_the_packet_and_the_kernargs_of_a_fresh_one() {
    use aql_core::kernarg::{ArgKind, ArgSpec};
    use hsa_backend::Arg;

    let mock = Mock::new();
    let (sender, seen) = std::sync::mpsc::channel();
    let spy = |group_size| {
        let mut info = hsa_backend::code_object::KernelInfo::new("spy");
        info.args.push(ArgSpec::new(0, 4, ArgKind::ByValue));
        info.args.extend(ArgSpec::hidden_block_v5(8).filter(|arg| !arg.kind.is_service()).take(14));
        (info.kernarg_size, info.group_size) = (264, group_size);
        let sender = sender.clone();
        mock.kernel(info, move |group| {
            sender
                .send((group.packet().as_bytes()[2..40].to_vec(), group.kernargs().to_vec()))
                .unwrap();
            Ok(())
        })
    };
    let (mut stream, queue) =
        (mock.agent().stream().unwrap(), mock.agent().queue().build().unwrap());
    let mut random = fastrand::Rng::with_seed(0);
    let mut kernels = [spy(0), spy(8)];
    for value in 0..2000_u32 {
        if value % 100 == 0 {
            stream.synchronize(LONG).unwrap();
            kernels[0] = spy(value);
        }
        let (items, bytes, args) = (random.u32(1..50), [1; 20], [Arg::of(&value)]);
        let geometry =
            Geometry::from_work_items([items.into()], [items + random.u32(..2)]).unwrap();
        let kernel = &kernels[random.usize(..2)];
        let launch = match random.u8(..8) {
            0 => Launch::packed(kernel, geometry, &bytes),
            1 => Launch::new(kernel, geometry, &args).with_dynamic_group_size(value),
            2 => Launch::new(kernel, geometry, &args).with_hidden(&[(ArgKind::HiddenGridDims, 9)]),
            _ => Launch::new(kernel, geometry, &args),
        };
        // SAFETY: it is a host function.
        unsafe {
            stream.launch(&launch, LONG).unwrap();
            queue.launch(&launch, LONG).unwrap();
            if value % 7 == 0 {
                stream
                    .launch(&Launch::new(kernel, geometry, &[Arg::of(&1_u64)]), LONG)
                    .unwrap_err();
            }
        }
        assert_eq!(seen.recv_timeout(LONG).unwrap(), seen.recv_timeout(LONG).unwrap());
    }
}

#[test]
fn dropped_streams_that_have_finished_make_room_for_new_ones() {
    let agent = Mock::new().agent();
    let gate = agent.signal(1).unwrap();
    let dropped = |_| {
        let mut stream = agent.stream().unwrap();
        stream.wait_for(&gate, LONG).unwrap();
        stream.record(LONG).unwrap()
    };
    let ends: Vec<_> = (0..8).map(dropped).collect();
    gate.store(0);
    ends.iter().for_each(|end| end.wait(LONG).unwrap());
    let _new = agent.stream().unwrap();
    // The cleanup thread may be in the middle of dropping one.
    assert!(agent.live_queues().len() <= 2);
}

#[test]
fn a_stopped_stream_is_gone_when_its_drop_returns() {
    let agent = Mock::new().agent();
    let (gate, mut stream) = (agent.signal(1).unwrap(), agent.stream().unwrap());
    stream.wait_for(&gate, LONG).unwrap();
    stream.inactivate().unwrap();
    drop(stream);
    assert_eq!(agent.live_queues().len(), 0);
}
