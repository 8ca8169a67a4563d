//! Long batches, labels, priorities and compute units.

use std::sync::{Arc, Mutex};

use aql_core::Geometry;
use hsa_backend::MemoryKind::Device;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::Mock;
use hsa_backend::{ErrorKind, Kernel, Launch, Priority, SubmitError, Until, WaitError};

use crate::support::*;

on_each_agent! {
    fn a_batch_longer_than_its_ring_goes_in_parts(open) {
        let agent = open();
        let queue = agent.queue().size(agent.info().min_queue_size).build().unwrap();
        let (one, sum) = (floats(&agent, Device, &[1.0]), floats(&agent, Device, &[0.0]));
        let (adder, left, mut batch) = (Adder::new(&agent), agent.signal(600).unwrap(), agent.batch());
        for _ in 0..300 {
            adder.record(&mut batch, [&one, &sum, &sum]).signal(&left);
        }
        assert_says(queue.submit(&batch, LONG).unwrap_err(), &["300 packets", "in parts"]);

        let first = queue.submit_in_parts(&batch, LONG).unwrap();
        let second = queue.submit_in_parts(&batch, LONG).unwrap();
        drop(batch);
        second.wait(LONG).unwrap();
        assert_eq!((first.first_id().get(), first.is_finished()), (0, Ok(true)));
        assert_eq!((read_floats(&sum), left.load()), (vec![600.0], 0));
    }

    fn a_long_batch_says_how_much_of_it_was_submitted(open) {
        let agent = open();
        let queue = agent.queue().size(64).build().unwrap();
        let (gate, left, mut batch) = (agent.signal(1).unwrap(), agent.signal(0).unwrap(), agent.batch());
        for _ in 0..200 {
            batch.wait_all(&[&gate]).signal(&left);
        }
        let error = queue.submit_in_parts(&batch, SHORT).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        let SubmitError::Incomplete { submitted, packets: 200, .. } = error else { panic!("{error}") };
        left.store(submitted as i64);
        gate.store(0);
        queue.submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();
        assert_eq!(left.wait(Until::ZERO, NOW), Ok(0));
    }

    fn a_timeout_gives_the_label_of_the_step(open) {
        let agent = open();
        let (queue, gate, mut batch) = (agent.queue().build().unwrap(), agent.signal(1).unwrap(), agent.batch());
        let open_gate = agent.signal(0).unwrap();
        batch.marker().label("start");
        let signals = [&open_gate, &open_gate, &open_gate, &open_gate, &open_gate, &gate];
        batch.wait_all(&signals).label("unused").label("all-reduce");
        batch.wait_all(&[&agent.signal(1).unwrap()]);
        let submission = queue.submit(&batch, LONG).unwrap();
        eventually(|| queue.read_index().get() == 2);
        assert_says(submission.finished(NOW).block().unwrap_err(), &[r#"in the step "all-reduce""#]);
        gate.store(0);
        eventually(|| queue.read_index().get() == 3);
        assert_eq!(queue.position().label, None);
    }

    fn a_queue_runs_with_a_priority_and_a_mask(open) {
        let agent = open();
        let buffer = floats(&agent, Device, &[1.0]);
        for priority in [Priority::Low, Priority::High] {
            let mut stream = agent.queue().priority(priority).compute_units(0..2).build_stream().unwrap();
            Adder::new(&agent).launch(&mut stream, [&buffer; 3]);
            stream.synchronize(LONG).unwrap();
        }
        assert_eq!(read_floats(&buffer), [4.0]);

        let count = agent.info().compute_units;
        let range = format!("from 0 to {}", count - 1);
        assert_says(agent.queue().compute_units(0..).build().unwrap_err(), &[&range, &format!("unit {count}")]);
        assert_says(agent.queue().compute_units([]).build().unwrap_err(), &[&range, "none"]);
    }
}

/// A kernel that lists the width of each grid that it runs, with its compute unit.
fn reporter(mock: &Mock) -> (Kernel, Arc<Mutex<Vec<[u32; 2]>>>) {
    let runs = Arc::<Mutex<Vec<_>>>::default();
    let log = Arc::clone(&runs);
    let kernel = mock.kernel(KernelInfo::new("report"), move |group| {
        log.lock().unwrap().push([group.geometry().grid_size()[0], group.compute_unit()]);
        Ok(())
    });
    (kernel, runs)
}

#[test]
fn the_mock_heeds_priorities_and_masks() {
    let mock = build(Mock::builder().stepped());
    let (agent, (kernel, runs)) = (mock.agent(), reporter(&mock));
    let wishes = [(1, Priority::Low, 2), (2, Priority::High, 0), (3, Priority::Normal, 2)];
    let _queues = wishes.map(|(width, priority, unit)| {
        let queue = agent.queue().priority(priority).compute_units([unit]).build().unwrap();
        let geometry = Geometry::from_workgroups([1], [width]).unwrap();
        // SAFETY: the kernel touches no memory.
        unsafe { queue.launch(&Launch::new(&kernel, geometry, &[]), NOW) }.unwrap();
        queue
    });
    settle(&mock);
    assert_eq!(*runs.lock().unwrap(), [[2, 0], [3, 2], [1, 2]]);
}

#[test]
fn a_failure_in_a_later_part_gives_its_own_label() {
    let agent = mock();
    let (trap, mut batch) = (kernel(&agent, "trap"), agent.batch());
    for index in 0..20 {
        batch.marker().label(&format!("marker {index}"));
    }
    // SAFETY: the kernel touches no memory.
    unsafe { batch.launch(&Launch::new(&trap, Geometry::SINGLE, &[])) }.unwrap().label("the end");
    let queue = agent.queue().size(8).build().unwrap();
    let Err(WaitError::Failed(error)) = queue.submit_in_parts(&batch, LONG).unwrap().wait(LONG)
    else {
        panic!()
    };
    assert_eq!((error.kernel.as_deref(), error.label.as_deref()), (Some("trap"), Some("the end")));
}
