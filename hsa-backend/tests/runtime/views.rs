use aql_core::{Geometry, Status};
use hsa_backend::MemoryKind::{Device, FineGrained};
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Buffer, Error, Launch, WaitError};

use crate::support::*;

on_each_agent! {
    fn a_view_is_its_part_of_the_allocation(open) {
        let agent = open();
        for kind in [Device, FineGrained] {
            let whole = floats(&agent, kind, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
            let middle = whole.view(4, 16).unwrap();
            let [left, right] = [0, 8].map(|offset| middle.view(offset, 8).unwrap());
            assert_eq!(right.address().get(), whole.address().get() + 12);
            assert_eq!(right.as_ptr().map(|it| it.addr().get()), whole.as_ptr().map(|it| it.addr().get() + 12));
            left.write(4, &20.0_f32).unwrap();

            let mut stream = agent.stream().unwrap();
            Adder::new(&agent).launch(&mut stream, [&left, &right, &right]);
            stream.synchronize(LONG).unwrap();
            assert_eq!(read_floats(&whole), [0.0, 1.0, 20.0, 4.0, 24.0, 5.0]);
            drop((whole, middle));
            assert_eq!(read_floats(&right), [4.0, 24.0]);
        }
    }
}

#[test]
fn a_range_outside_a_view_is_refused_and_changes_nothing() {
    let whole = mock().allocate(FineGrained, 32).unwrap();
    let view = whole.view(8, 16).unwrap();
    for (offset, len) in [(0, 17), (17, 0), (9, 8), (usize::MAX, 2)] {
        let error = view.view(offset, len).unwrap_err();
        assert_says(error, &[&format!("{len} bytes at offset {offset}"), "of 16 bytes"]);
    }
    assert!(view.view(16, 0).unwrap().is_empty());
    assert!(matches!(view.write(9, &u64::MAX), Err(Error::OutOfBounds { size: 16, .. })));
    assert!(matches!(view.read::<u64>(9), Err(Error::OutOfBounds { size: 16, .. })));
    assert_eq!(read_bytes(&whole), [0; 32]);
}

/// Adds `count` elements on the mock, and gives what it has to say of a fault.
fn fault_of(
    [a, b, sum]: [Arg<'_>; 3],
    count: u32,
    retained: &[&Buffer],
    agent: &hsa_backend::Agent,
) -> Option<String> {
    let (add, args) = (kernel(agent, "vector_add"), [a, b, sum, Arg::of(&count)]);
    let launch =
        Launch::new(&add, Geometry::from_work_items([8], [8]).unwrap(), &args).retaining(retained);
    let (mut stream, queue) = (agent.stream().unwrap(), agent.queue().build().unwrap());
    // SAFETY: the mock checks every address.
    let outcomes = unsafe {
        let in_batch = queue.launch(&launch, LONG).unwrap().wait(LONG);
        stream.launch(&launch, LONG).unwrap();
        [stream.synchronize(LONG), in_batch]
    };
    let [on_stream, in_batch] = outcomes.map(|outcome| match outcome {
        Err(WaitError::Failed(error)) if error.status == Status::MEMORY_FAULT => {
            error.detail.clone()
        }
        other => other.map(|()| None).unwrap(),
    });
    assert_eq!(on_stream, in_batch);
    on_stream
}

#[test]
fn the_mock_reports_an_access_outside_a_view() {
    let agent = mock();
    let arena = agent.allocate(Device, 256).unwrap();
    let [a, b, far] = [0, 16, 128].map(|offset| arena.view(offset, 16).unwrap());
    let wide = arena.view(64, 32).unwrap();
    let fault = |views: [&Buffer; 3], count| fault_of(views.map(Arg::from), count, &[], &agent);
    let outside = |view: &Buffer| format!("outside its view, of 16 bytes at {}", view.address());

    assert_eq!(fault([&a, &b, &far], 4), None);
    assert_says(
        fault([&wide, &wide, &far], 5).unwrap(),
        &["vector_add", "memory written", &outside(&far)],
    );
    // It runs from one of its views into the next.
    assert_says(fault([&a, &wide, &b], 5).unwrap(), &["memory read", &outside(&a)]);

    let hidden = [Arg::Address(wide.address()), Arg::Buffer(&a), Arg::Buffer(&b)];
    assert!(fault_of(hidden, 4, &[], &agent).is_some());
    assert_eq!(fault_of(hidden, 4, &[&wide], &agent), None);
    assert_eq!(fault([&arena; 3], 8), None);
}

#[test]
fn the_bounds_follow_a_patch() {
    let mock = build(Mock::builder());
    let agent = mock.agent();
    let (arena, queue) = (agent.allocate(Device, 64).unwrap(), agent.queue().build().unwrap());
    let [first, second, short] =
        [(0, 16), (16, 16), (32, 12)].map(|(at, len)| arena.view(at, len).unwrap());
    let mut batch = agent.batch();
    let step = Adder::new(&agent).record(&mut batch, [&first; 3]).id();
    let mut run_with = |sum: &Buffer| {
        // SAFETY: the mock checks every address.
        unsafe { batch.set_arg(step, 2, sum.into()) }.unwrap();
        queue.submit(&batch, LONG).unwrap().wait(LONG)
    };
    assert_eq!((run_with(&first), run_with(&second)), (Ok(()), Ok(())));
    assert_says(run_with(&short).unwrap_err(), &["outside its view, of 12 bytes"]);
}
