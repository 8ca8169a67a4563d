//! Whatever goes wrong ends in an error value.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use aql_core::{DeviceAddress, Packet, SignalKind, Status};
use hsa_backend::mock::{Interrupt, Mock, Quirks};
use hsa_backend::{Access, Arg, Error, ErrorKind, MemoryKind, SubmitError, Until, WaitError};

use crate::support::*;

const UNDEFINED: Packet = Packet::from_bytes([0xFF; 64]);

#[test]
fn a_queue_error_frees_blocked_producers_and_waiters() {
    let mock = Mock::new();
    let agent = mock.agent();
    let [open, never] = [1; 2].map(|value| agent.signal(value).unwrap());
    let queue = agent.queue().size(4).build().unwrap();
    let mut batch = agent.batch();
    batch.marker().signal(&never);
    // SAFETY: the signals outlive the queue.
    unsafe { queue.submit_packets(&[gate(&open), UNDEFINED], NOW) }.unwrap();
    let submission = queue.submit(&batch, NOW).unwrap();

    let stopped = |error| match error {
        SubmitError::Wait(error) => error,
        other => panic!("{other}"),
    };
    thread::scope(|scope| {
        let waits = [
            scope.spawn(|| queue.reserve(4, LONG).map(drop).map_err(stopped)),
            scope.spawn(|| queue.submit(&batch, LONG).map(drop).map_err(stopped)),
            scope.spawn(|| submission.wait(LONG)),
            scope.spawn(|| never.wait(Until::ZERO, LONG).map(drop)),
            scope.spawn(|| queue.wait(&never, Until::ZERO, LONG).map(drop)),
        ];
        open.store(0);
        for wait in waits {
            let error = failure(wait.join().unwrap());
            assert_eq!(error.status, Status::INVALID_PACKET_FORMAT);
            assert_eq!(error.packet.map(|(id, packet)| (id.get(), packet)), Some((1, UNDEFINED)));
        }
    });
    never.store(1);
    assert_eq!(
        never.wait(Until::ZERO, NOW),
        Err(WaitError::TimedOut { signal: Some(1) }),
        "a reused signal starts afresh"
    );
}

#[test]
fn a_kernel_that_panics_traps_or_strays_fails_its_queue_alone() {
    let mock = Mock::new();
    let agent = mock.agent();
    let healthy = agent.queue().build().unwrap();
    let buffer = agent.allocate(MemoryKind::Device, 8).unwrap();
    let freed = agent.allocate(MemoryKind::Device, 8).unwrap().address();
    let kernel =
        mock.kernel(describe("bad", &[POINTER, WORD]), |group| match group.arg::<u32>(1)? {
            0 => panic!("on purpose"),
            1 => Err(Interrupt::Trap),
            2 => group.arg::<u64>(1).map(drop),
            _ => group.store(group.pointer(0)?, 1, 0_u64),
        });
    let cases = [
        (buffer.address(), 0_u32, Status::EXCEPTION, "it panicked: on purpose"),
        (buffer.address(), 1, Status::EXCEPTION, "it trapped"),
        (buffer.address(), 2, Status::EXCEPTION, "no argument 1 of 8 bytes"),
        (buffer.address(), 3, Status::MEMORY_FAULT, "runs past the end"),
        (freed, 3, Status::MEMORY_FAULT, "has been freed"),
        (DeviceAddress::new(0x1000), 3, Status::MEMORY_FAULT, "never allocated"),
    ];
    for (address, case, status, words) in cases {
        let queue = agent.queue().build().unwrap();
        let mut batch = agent.batch();
        record(&mut batch, &kernel, &[Arg::Address(address), Arg::of(&case)]);
        let error = failure(queue.submit(&batch, NOW).unwrap().wait(LONG));
        assert_eq!(error.status, status);
        assert_eq!(error.address, (case == 3).then(|| address.checked_add(8).unwrap()));
        assert!(error.to_string().contains(words), "{error}");
        healthy.submit(&agent.batch(), NOW).unwrap().wait(LONG).unwrap();
    }
}

#[test]
fn the_error_callback_may_drop_its_queue() {
    let agent = Mock::new().agent();
    let slot = Arc::new(Mutex::new(None));
    let (sender, receiver) = mpsc::channel();
    let held = Arc::clone(&slot);
    let builder = agent.queue().on_error(move |error| {
        *held.lock().unwrap() = None;
        sender.send(error.status).unwrap();
    });
    // SAFETY: the mock checks every address.
    unsafe {
        slot.lock().unwrap().insert(builder.build().unwrap()).submit_packets(&[UNDEFINED], NOW)
    }
    .unwrap();
    assert_eq!(receiver.recv_timeout(LONG), Ok(Status::INVALID_PACKET_FORMAT));
    assert_eq!(agent.live_queues(), []);
}

#[test]
fn work_that_finished_before_a_failure_counts_as_finished() {
    let (mock, agent) = stepped(Quirks::empty());
    let queue = agent.queue().build().unwrap();
    let submission = queue.submit(&agent.batch(), NOW).unwrap();
    // SAFETY: the mock checks every address.
    unsafe { queue.submit_packets(&[UNDEFINED], NOW) }.unwrap();
    settle(&mock);
    failure(queue.check());
    assert_eq!(submission.wait(NOW), Ok(()));
    drop(queue);
    assert_eq!(submission.wait(NOW), Ok(()));
}

#[test]
fn a_shutdown_ends_waits_and_refuses_new_work() {
    let agent = Mock::new().agent();
    let queue = agent.queue().build().unwrap();
    let closed = agent.signal(1).unwrap();
    let mut batch = agent.batch();
    batch.wait_all(&[&closed]);
    let submission = queue.submit(&batch, NOW).unwrap();
    assert_eq!(agent.live_queues(), [queue.descriptor()]);
    thread::scope(|scope| {
        let wait = scope.spawn(|| submission.wait(LONG));
        agent.shut_down().unwrap();
        assert_eq!(wait.join().unwrap(), Err(WaitError::Inactive));
    });
    assert!(matches!(queue.submit(&batch, LONG), Err(SubmitError::Wait(WaitError::Inactive))));
    assert!(matches!(agent.queue().build(), Err(Error::ShutDown)));
    assert!(matches!(agent.signal(0), Err(Error::ShutDown)));
    assert_eq!(closed.load(), 1);
}

#[test]
fn bad_requests_name_their_cause() {
    let agent = Mock::builder().doorbell(SignalKind::USER).build().unwrap().agent();
    let cases = [
        (agent.queue().size(100).build().unwrap_err(), "100 slots (sizes are powers of two"),
        (agent.queue().access(Access::Direct).build().unwrap_err(), "doorbell is of kind USER"),
        (agent.allocate(MemoryKind::Device, usize::MAX).unwrap_err(), "OUT_OF_RESOURCES"),
        (
            // SAFETY: there is no such file.
            unsafe { agent.load_file("no/such.hsaco") }.unwrap_err(),
            "cannot read no/such.hsaco",
        ),
        (
            agent.allocate(MemoryKind::Device, 3).unwrap().write(0, &0_u32).unwrap_err(),
            "do not fit a buffer of 3 bytes",
        ),
    ];
    for (error, words) in cases {
        assert!(error.to_string().contains(words), "{error}");
    }
    assert_eq!(agent.live_queues(), []);
}

#[test]
fn buffers_of_every_kind_copy_to_each_other() {
    let agent = Mock::new().agent();
    let mut last = agent.allocate(MemoryKind::FineGrained, 5).unwrap();
    last.write(0, b"hello").unwrap();
    for &kind in &agent.info().memory_kinds {
        let next = agent.allocate(kind, last.len() + 1).unwrap();
        next.copy_from(1, &last).unwrap();
        assert_eq!(next.as_ptr().is_none(), kind == MemoryKind::Device);
        last = next;
    }
    assert_eq!(&last.read::<[u8; 10]>(0).unwrap(), b"\0\0\0\0\0hello");
}

#[test]
fn an_error_has_a_kind_and_a_failed_call_is_not_explained_as_a_failed_queue() {
    let (_mock, agent) = stepped(Quirks::empty());
    let too_much = agent.allocate(MemoryKind::Device, usize::MAX).unwrap_err();
    assert_eq!(too_much.kind(), ErrorKind::OutOfResources);
    assert!(too_much.to_string().ends_with("memory or another resource ran out"), "{too_much}");
    assert_eq!(agent.queue().size(3).build().unwrap_err().kind(), ErrorKind::InvalidInput);
    // SAFETY: there is no such file.
    assert_eq!(unsafe { agent.load_file("no-such-file") }.unwrap_err().kind(), ErrorKind::NotFound);

    let queue = agent.queue().build().unwrap();
    let submission = queue.submit(&agent.batch(), NOW).unwrap();
    assert_eq!(submission.wait(NOW).unwrap_err().kind(), ErrorKind::TimedOut);
    queue.inactivate().unwrap();
    assert_eq!(queue.submit(&agent.batch(), NOW).unwrap_err().kind(), ErrorKind::Stopped);
}
