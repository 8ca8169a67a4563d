//! Kernels that submit. The example `enqueue_from_kernel` covers `submit`.

use std::sync::mpsc;

use aql_core::{AgentDispatch, BarrierAnd, Geometry, Packet};
use hsa_backend::mock::Mock;
use hsa_backend::{Agent, Arg, ErrorKind, Handlers, Launch, MemoryKind, Queue, Standard};

use crate::support::LONG;

/// Has each of a kernel's lanes reserve a slot for one of `packets`, and gives how many found no room.
fn forward(agent: &Agent, to: &Queue<Standard>, packets: &[Packet]) -> u32 {
    let code = include_bytes!("../../examples/kernels/code-objects/enqueue.hsaco");
    // SAFETY: the code object is as the compiler built it.
    let kernel = unsafe { agent.load(code) }.unwrap().kernel("forward").unwrap();
    let source = agent.allocate(MemoryKind::FineGrained, size_of_val(packets)).unwrap();
    source.write(0, packets).unwrap();
    let refused = agent.allocate(MemoryKind::Device, 4).unwrap();
    let args =
        [Arg::Address(to.share_with_kernels().unwrap()), (&source).into(), (&refused).into()];
    let grid = Geometry::from_work_items([packets.len() as u64], [256]).unwrap();
    let queue = agent.queue().build().unwrap();
    // SAFETY: there is a packet for each work-item, and the tests keep what those name alive.
    unsafe { queue.launch(&Launch::new(&kernel, grid, &args), LONG) }.unwrap().wait(LONG).unwrap();
    refused.read(0).unwrap()
}

on_each_agent! {
    /// Nobody rings but the kernel, and the queue's thread sleeps for an hour unless it is woken.
    fn a_doorbell_that_is_a_user_signal_wakes_its_waiter(open) {
        let agent = open();
        let (sender, served) = mpsc::channel();
        let handlers = Handlers::new().on(7, move |[number, ..]| Ok(sender.send(number).map_or(1, |()| 0)));
        let soft = agent.queue().protocol::<Standard>().size(256).serve(handlers).build().unwrap();
        let packets: Vec<_> = (0..100).map(|number| AgentDispatch::new(7).with_args([number, 0, 0, 0]).build()).collect();
        assert_eq!(forward(&agent, &soft, &packets), 0);
        let mut numbers: Vec<_> = packets.iter().map(|_| served.recv_timeout(LONG).unwrap()).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..100));
    }

    /// If the last lanes waited, they would wait for the slots that the first ones hold.
    fn lanes_that_reserve_more_than_the_ring_has_do_not_deadlock(open) {
        let agent = open();
        let (gate, done) = (agent.signal(1).unwrap(), agent.signal(64).unwrap());
        let queue = agent.queue().protocol::<Standard>().size(64).build().unwrap();
        let mut held = agent.batch();
        held.wait_all(&[&gate]);
        for _ in 0..9 {
            held.marker();
        }
        queue.submit(&held, LONG).unwrap();
        let refused = forward(&agent, &queue, &[BarrierAnd::new().with_completion_signal(done.handle()).build(); 64]);
        gate.store(0);
        queue.submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();
        assert!((9..=10).contains(&refused), "{refused}");
        assert_eq!(done.load(), i64::from(refused));
    }
}

#[test]
fn a_doorbell_that_no_kernel_can_ring_is_refused() {
    let agent = Mock::builder().target("gfx803".parse().unwrap()).build().unwrap().agent();
    let queue = agent.queue().protocol::<Standard>().build().unwrap();
    assert_eq!(queue.share_with_kernels().unwrap_err().kind(), ErrorKind::Unsupported);
}
