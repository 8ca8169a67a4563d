//! How long a sleeping waiter takes to learn that its queue has failed.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use aql_benches::TIMEOUT;
use aql_core::Geometry;
use criterion::{Criterion, SamplingMode};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock};
use hsa_backend::{Launch, Submission};

pub(crate) fn register(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("failure");
    group.sampling_mode(SamplingMode::Flat);
    let on_a_thread: fn(&Submission) = |submission| assert!(submission.wait(TIMEOUT).is_err());
    for (name, wait) in [("thread", on_a_thread), ("task", in_a_task)] {
        let mock = Mock::new();
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|count| (0..count).map(|_| latency(&mock, wait)).sum());
        });
    }
}

/// From just before the agent reports a trap, to the end of `wait`.
fn latency(mock: &Mock, wait: fn(&Submission)) -> Duration {
    let (report, trapped_at) = mpsc::channel();
    let kernel = mock.kernel(KernelInfo::new("trap"), move |_| {
        // By now the waiter is asleep.
        thread::sleep(Duration::from_millis(3));
        report.send(Instant::now()).unwrap();
        Err(Interrupt::Trap)
    });
    let queue = mock.agent().queue().build().unwrap();
    // SAFETY: the kernel touches no memory.
    wait(&unsafe { queue.launch(&Launch::new(&kernel, Geometry::SINGLE, &[]), TIMEOUT) }.unwrap());
    trapped_at.recv().unwrap().elapsed()
}

fn in_a_task(submission: &Submission) {
    struct Unparker(Thread);
    impl Wake for Unparker {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    let mut wait = pin!(submission.finished(TIMEOUT));
    while wait.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        thread::park();
    }
}
