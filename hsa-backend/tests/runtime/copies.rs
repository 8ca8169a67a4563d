use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use hsa_backend::MemoryKind::{CoarseGrained, Device, FineGrained};
use hsa_backend::driver::{
    Driver, DriverMemory, DriverQueue, DriverSignal, ErrorSink, QueueRequest,
};
use hsa_backend::{
    Agent, AgentInfo, Buffer, CopyError, Error, ErrorKind, MemoryKind, Signal, WaitError,
};

use crate::support::*;

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8 + 1).collect()
}

on_each_agent! {
    fn a_copy_between_any_two_views_moves_just_their_bytes(open) {
        let agent = open();
        let make = |kind: Option<MemoryKind>| match kind {
            Some(kind) => agent.allocate(kind, 5000).unwrap(),
            None => registered(&agent, 1250).0,
        };
        let kinds = [Some(Device), Some(FineGrained), Some(CoarseGrained), None];
        for (to, from) in kinds.iter().flat_map(|&to| kinds.map(|from| (to, from))) {
            for (to_offset, from_offset, len) in [(0, 0, 5000), (3, 7, 4099), (1, 2, 1), (9, 9, 0)] {
                let (to, from) = (make(to), make(from));
                from.write(0, counting(5000).as_slice()).unwrap();
                let ends = (to.view(to_offset, len).unwrap(), from.view(from_offset, len).unwrap());
                agent.copy(&ends.0, &ends.1, &[]).unwrap().wait(LONG).unwrap();
                let mut expected = vec![0; 5000];
                expected[to_offset..][..len].copy_from_slice(&counting(5000)[from_offset..][..len]);
                assert!(read_bytes(&to) == expected, "{} from {}, {len} bytes", to.kind(), from.kind());
            }
        }
    }

    fn a_fill_repeats_any_pattern_over_just_its_view(open) {
        let agent = open();
        for kind in [Device, CoarseGrained] {
            for (pattern, repeats) in [(1, 1), (1, 0), (3, 5), (4, 16_384), (3, 100_001), (70_000, 3)] {
                let (pattern, len) = (counting(pattern), pattern * repeats);
                let whole = agent.allocate(kind, len + 2).unwrap();
                agent.fill(&whole.view(1, len).unwrap(), pattern.as_slice(), &[]).unwrap().wait(LONG).unwrap();
                assert!(read_bytes(&whole) == [&[0], &*pattern.repeat(repeats), &[0]].concat(), "{len}");
            }
        }
    }

    fn a_copy_that_waits_holds_up_no_other(open) {
        let agent = open();
        let gate = agent.signal(1).unwrap();
        let [source, gated, free] = [7.0, 0.0, 0.0].map(|value| floats(&agent, Device, &[value]));
        let waiting: Vec<_> = (0..200).map(|_| agent.copy(&gated, &source, &[(&gate).into()]).unwrap()).collect();
        agent.copy(&free, &source, &[]).unwrap().finished(LONG).block().unwrap();
        assert_eq!(waiting[0].wait(SHORT), Err(WaitError::TimedOut { signal: None }));
        assert_eq!([&gated, &free].map(read_floats), [[0.0], [7.0]]);

        gate.store(0);
        waiting.iter().for_each(|copy| copy.wait(LONG).unwrap());
        assert_eq!(read_floats(&gated), [7.0]);
    }

    fn copies_and_batches_wait_for_each_other(open) {
        let agent = open();
        let (queue, gate) = (agent.queue().build().unwrap(), agent.signal(1).unwrap());
        let cells: Vec<_> = (0..300).map(|_| floats(&agent, Device, &[0.0])).collect();
        let mut latest = agent.fill(&cells[0], &1.5_f32, &[(&gate).into()]).unwrap();
        for pair in cells.windows(2) {
            latest = agent.copy(&pair[1], &pair[0], &[latest]).unwrap();
        }
        let mut batch = agent.batch();
        batch.wait_for(latest).unwrap();
        Adder::new(&agent).record(&mut batch, [&cells[299]; 3]);
        let (host, doubled) = (floats(&agent, FineGrained, &[0.0]), queue.submit(&batch, LONG).unwrap());
        let end = agent.copy(&host, &cells[299], &[doubled.into()]).unwrap();
        drop((cells, batch));

        gate.store(0);
        end.wait(LONG).unwrap();
        assert_eq!(read_floats(&host), [3.0]);
    }

    fn a_copy_fails_as_its_dependency_does(open) {
        let agent = open();
        let (queue, gate) = (agent.queue().build().unwrap(), agent.signal(1).unwrap());
        let (buffer, memory) = registered(&agent, 1);
        let mut batch = agent.batch();
        batch.wait_all(&[&gate]);
        let first = agent.fill(&buffer, &1_u8, &[queue.submit(&batch, LONG).unwrap().into()]).unwrap();
        let second = agent.fill(&buffer, &2_u8, std::slice::from_ref(&first)).unwrap();
        let gated = agent.fill(&buffer, &3_u8, &[(&gate).into()]).unwrap();

        queue.inactivate().unwrap();
        assert_eq!([second.wait(LONG), first.wait(NOW)], [const { Err(WaitError::Inactive) }; 2]);
        assert_eq!(first.is_finished(), Err(WaitError::Inactive));
        agent.shut_down().unwrap();
        assert_eq!(gated.wait(LONG), Err(WaitError::Inactive));
        assert_eq!(buffer.read::<u32>(0).unwrap(), 0);
        drop(buffer);
        eventually(|| memory.strong_count() == 0);
    }

    fn a_bad_copy_names_its_values_and_changes_nothing(open) {
        let agent = open();
        let whole = agent.allocate(Device, 16).unwrap();
        whole.write(0, counting(16).as_slice()).unwrap();
        let view = |offset, len| whole.view(offset, len).unwrap();
        let overlap = agent.copy(&view(0, 8), &view(7, 8), &[]).unwrap_err();
        assert_eq!(overlap.kind(), ErrorKind::InvalidInput);
        assert_says(overlap, &["8 bytes", "overlaps", &view(7, 8).address().to_string()]);
        assert!(matches!(whole.copy_from(4, &view(0, 8)), Err(Error::Copy(CopyError::Overlap { .. }))));
        assert_says(agent.copy(&view(0, 4), &view(8, 8), &[]).unwrap_err(), &["8 bytes", "of 4"]);
        assert_says(agent.fill(&view(0, 10), &0_u32, &[]).unwrap_err(), &["10 bytes", "of 4"]);
        assert_says(agent.fill(&whole, &[0_u8; 0], &[]).unwrap_err(), &["16 bytes", "of 0"]);
        whole.copy_from(0, &whole).unwrap();
        assert_eq!(read_bytes(&whole), counting(16));
    }

    fn blocking_copies_take_a_deadline_and_run_side_by_side(open) {
        let agent = open();
        // More than is staged at a time.
        let bytes = counting((4 << 20) + 5);
        let round_trip = || {
            let [first, second] = [(); 2].map(|()| agent.allocate_uninit(Device, bytes.len() + 1).unwrap());
            first.write_within(1, bytes.as_slice(), LONG).unwrap();
            second.copy_from_within(0, &first.view(1, bytes.len()).unwrap(), LONG).unwrap();
            let mut back = vec![0_u8; bytes.len()];
            second.read_within(0, back.as_mut_slice(), LONG).unwrap();
            assert!(back == bytes && read_bytes(&second)[..bytes.len()] == bytes);
        };
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(round_trip))));
    }
}

/// A mock whose copy engine does `engine` and nothing else.
#[derive(Debug)]
struct BrokenEngine {
    mock: Agent,
    engine: fn(&Signal),
    was_reset: Arc<AtomicBool>,
}

// SAFETY: every object is the mock's.
unsafe impl Driver for BrokenEngine {
    fn info(&self) -> &AgentInfo {
        self.mock.info()
    }

    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        self.mock.driver().create_queue(request, errors)
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        self.mock.driver().create_signal(initial)
    }

    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        self.mock.driver().allocate(kind, len)
    }

    unsafe fn start_copy(&self, _: &Buffer, _: &Buffer, done: &Signal) -> Result<(), Error> {
        (self.engine)(done);
        Ok(())
    }

    fn check_running(&self) -> Result<(), Error> {
        if self.was_reset.load(Relaxed) {
            Err(Error::Driver("the GPU was reset".into()))
        } else {
            Ok(())
        }
    }
}

#[test]
fn a_copy_that_fails_stops_its_stream_and_names_its_step() {
    let agent = Agent::new(BrokenEngine {
        mock: mock(),
        engine: |done| done.store(-1),
        was_reset: Arc::default(),
    });
    let (buffer, mut stream) = (agent.allocate(Device, 12).unwrap(), agent.stream().unwrap());
    stream.label("clear the cache").fill(&buffer, &0_u8, LONG).unwrap();
    let Err(WaitError::CopyFailed(failure)) = stream.synchronize(LONG) else { panic!() };
    assert_says(failure, &["12 bytes", r#""clear the cache""#, "the GPU failed to copy"]);
}

#[test]
fn a_copy_that_fails_stops_its_plans_queue_though_another_replay_follows() {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let agent = Agent::new(BrokenEngine {
        mock: mock(),
        engine: |done| {
            done.store(-1);
            HAS_FAILED.store(true, Relaxed);
        },
        was_reset: Arc::default(),
    });
    let (buffer, mut graph) = (agent.allocate(Device, 4).unwrap(), agent.graph());
    graph.fill(&buffer, &0_u8).unwrap();
    let (mut plan, queue) = (graph.plan().unwrap(), agent.queue().build().unwrap());
    let first = plan.submit(&[&queue], LONG).unwrap();
    eventually(|| HAS_FAILED.load(Relaxed));
    // Copies are reported in order, so once this one has failed the plan's is known to have.
    agent.fill(&buffer, &0_u8, &[]).unwrap().wait(LONG).unwrap_err();

    // On a slow machine the queue has stopped by now, and refuses this.
    let _ = plan.submit(&[&queue], LONG);
    assert!(matches!(first.wait(LONG), Err(WaitError::CopyFailed(_))));
}

#[test]
fn a_copy_that_hangs_runs_into_the_deadline_until_a_fault_ends_it() {
    let was_reset = Arc::<AtomicBool>::default();
    let agent = Agent::new(BrokenEngine {
        mock: mock(),
        engine: |_| (),
        was_reset: Arc::clone(&was_reset),
    });
    let [to, from] = [(); 2].map(|()| agent.allocate(Device, 4).unwrap());
    let outcomes = [
        to.write_within(0, &1_u32, SHORT),
        to.read_within(0, &mut 0_u32, SHORT),
        to.copy_from_within(0, &from, SHORT),
    ];
    assert_eq!(outcomes.map(|outcome| outcome.unwrap_err().kind()), [ErrorKind::TimedOut; 3]);

    let copy = agent.copy(&to, &from, &[]).unwrap();
    let timeouts = [copy.wait(NOW).unwrap_err(), copy.finished(NOW).block().unwrap_err().error];
    assert_eq!(timeouts, [const { WaitError::TimedOut { signal: None } }; 2]);
    was_reset.store(true, Relaxed);
    assert_says(copy.wait(LONG).unwrap_err(), &["the GPU was reset"]);
}
