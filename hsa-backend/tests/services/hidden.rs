//! Hidden arguments that the user supplies, and when a service starts.

use std::sync::mpsc;

use aql_core::kernarg::ArgKind::{self, *};
use aql_core::{Axis, Geometry};
use hsa_backend::mock::Mock;
use hsa_backend::{Kernel, Launch, LaunchError};

use crate::support::{LONG, assert_says, hidden, info_with_hidden_args};

fn kernel(mock: &Mock) -> (Kernel, mpsc::Receiver<Vec<u8>>) {
    let (sender, seen) = mpsc::channel();
    let kernel = mock.kernel(info_with_hidden_args(&["1:0:x"]), move |group| {
        sender.send(group.kernargs().to_vec()).unwrap();
        Ok(())
    });
    (kernel, seen)
}

#[test]
fn any_hidden_argument_can_be_supplied_and_outlasts_a_patch() {
    let mock = Mock::new();
    let (agent, (kernel, seen)) = (mock.agent(), kernel(&mock));
    let kinds = ArgKind::ALL.iter().filter(|kind| kind.is_hidden() && **kind != HiddenNone);
    let supplied: Vec<_> = kinds.copied().zip(0..).collect();
    let launch = Launch::new(&kernel, Geometry::SINGLE, &[]).with_hidden(&supplied);
    let (mut stream, mut batch) = (agent.stream().unwrap(), agent.batch());
    // SAFETY: it is a host function.
    unsafe {
        stream.launch(&launch, LONG).unwrap();
        let step = batch.launch(&launch).unwrap().id();
        stream.submit(&batch, LONG).unwrap();
        batch.set_geometry(step, Geometry::from_workgroups([1], [7]).unwrap()).unwrap();
        stream.submit(&batch, LONG).unwrap();
    }
    for _ in 0..3 {
        let kernargs = seen.recv_timeout(LONG).unwrap();
        for &(kind, value) in &supplied {
            assert_eq!(hidden(&kernargs, kind), value, "{kind}");
        }
    }
}

#[test]
fn what_is_not_hidden_or_does_not_fit_is_refused() {
    let mock = Mock::new();
    let (kernel, _) = kernel(&mock);
    for (kind, value) in
        [(ByValue, 0), (GlobalBuffer, 0), (HiddenNone, 0), (HiddenGroupSize(Axis::X), 1 << 16)]
    {
        let supplied = [(kind, value)];
        let launch = Launch::new(&kernel, Geometry::SINGLE, &[]).with_hidden(&supplied);
        // SAFETY: it is a host function.
        let error = unsafe { mock.agent().batch().launch(&launch).map(drop) };
        assert_eq!(error, Err(LaunchError::Hidden { kind, value }));
    }
}

#[test]
fn packed_arguments_keep_their_services_and_get_the_rest() {
    let mock = Mock::new();
    let (kernel, seen) = kernel(&mock);
    let mut packed = [0; 256];
    packed[80] = 5;
    let queue = mock.agent().queue().build().unwrap();
    // SAFETY: it is a host function.
    unsafe { queue.launch(&Launch::packed(&kernel, Geometry::SINGLE, &packed), LONG) }.unwrap();
    let kernargs = seen.recv_timeout(LONG).unwrap();
    assert_eq!(hidden(&kernargs, HiddenHostcallBuffer), 5);
    assert!(hidden(&kernargs, HiddenHeapV1) != 0 && hidden(&kernargs, HiddenPrintfBuffer) != 0);
}

#[test]
fn queues_have_their_own_buffers_and_share_the_heap() {
    let mock = Mock::new();
    let (kernel, seen) = kernel(&mock);
    let mut batch = mock.agent().batch();
    // SAFETY: it is a host function.
    unsafe { batch.launch(&Launch::new(&kernel, Geometry::SINGLE, &[])) }.unwrap();
    let queues = [(); 2].map(|()| mock.agent().queue().build().unwrap());
    let [one, other] = queues.each_ref().map(|queue| {
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        seen.recv().unwrap()
    });
    let is_shared = |kind| hidden(&one, kind) == hidden(&other, kind);
    assert_eq!(
        [HiddenHostcallBuffer, HiddenPrintfBuffer, HiddenHeapV1].map(is_shared),
        [false, false, true]
    );
}

#[test]
fn a_service_that_cannot_be_had_is_null_and_a_failure_says_so() {
    let mock = Mock::builder().device_memory(4096).build().unwrap();
    let kernel = mock.kernel(info_with_hidden_args(&[]), |group| {
        assert_eq!(hidden(group.kernargs(), HiddenHeapV1), 0);
        Err(hsa_backend::mock::Interrupt::Trap)
    });
    let queue = mock.agent().queue().build().unwrap();
    // SAFETY: it is a host function.
    let submission =
        unsafe { queue.launch(&Launch::new(&kernel, Geometry::SINGLE, &[]), LONG) }.unwrap();
    assert_says(
        submission.wait(LONG).unwrap_err(),
        &["it trapped", "a kernel had no heap: allocating"],
    );
}
