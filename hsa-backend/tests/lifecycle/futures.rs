//! Waits in tasks.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{fs, thread};

use aql_core::Condition;
use hsa_backend::{ErrorKind, Signal, Until, Wait, WaitError, WaitFailure};

use crate::support::*;

/// Sends its task's number when it is woken.
struct Sender(usize, mpsc::Sender<usize>);

impl Wake for Sender {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}

/// Runs many waits, and polls only those that are woken.
struct Executor<T> {
    tasks: Vec<Option<(Wait<T>, Waker)>>,
    woken: mpsc::Receiver<usize>,
}

impl<T> Executor<T> {
    /// Polls each wait once. None may be over.
    fn start(waits: impl IntoIterator<Item = Wait<T>>) -> Self {
        let (sender, woken) = mpsc::channel();
        let task = |(index, wait)| Some((wait, Arc::new(Sender(index, sender.clone())).into()));
        let mut executor = Self { tasks: waits.into_iter().enumerate().map(task).collect(), woken };
        assert!((0..executor.tasks.len()).all(|index| executor.poll(index).is_none()));
        executor
    }

    fn poll(&mut self, index: usize) -> Option<Result<T, WaitFailure>> {
        let (wait, waker) = self.tasks[index].as_mut()?;
        let Poll::Ready(result) = Pin::new(wait).poll(&mut Context::from_waker(waker)) else {
            return None;
        };
        self.tasks[index] = None;
        Some(result)
    }

    /// Their results, in the order in which they ended.
    fn finish(mut self) -> Vec<Result<T, WaitFailure>> {
        let mut results = Vec::new();
        while results.len() < self.tasks.len() {
            let index = self.woken.recv_timeout(LONG).expect("a task was never woken");
            results.extend(self.poll(index));
        }
        results
    }
}

/// For each of the process's threads, its name and how often it has gone to sleep.
fn threads() -> Vec<(String, u64)> {
    let statuses = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        statuses.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let field = |status: &str, name| {
        status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
    };
    statuses
        .map(|status| {
            (field(&status, "Name:"), field(&status, "voluntary_ctxt_switches:").parse().unwrap())
        })
        .collect()
}

on_each_agent! {
    fn a_task_is_woken_by_completion_failure_and_its_deadline(open) {
        let agent = open();
        let [gate, done] = [1; 2].map(|value| agent.signal(value).unwrap());
        let queue = agent.queue().build().unwrap();
        let mut batch = gated(&gate);
        batch.marker().signal(&done);
        let good = queue.submit(&batch, LONG).unwrap();
        let bad = queue.submit(&failing(agent.batch()), LONG).unwrap();

        let timeout = block_on(good.finished(SHORT)).unwrap_err();
        assert_eq!((timeout.error, timeout.position.unwrap().id.get()), (WaitError::TimedOut { signal: None }, 0));
        assert_eq!(block_on(done.reached(Until::ZERO, SHORT)), Err(WaitError::TimedOut { signal: Some(1) }.into()));

        let completed = Executor::start([good.finished(LONG)]);
        let signalled = Executor::start([done.reached(Until::ZERO, LONG)]);
        let failed = Executor::start([bad.finished(LONG)]);
        gate.store(0);
        assert_eq!(completed.finish(), [Ok(())]);
        assert_eq!(signalled.finish(), [Ok(0)]);
        assert_eq!(failed.finish().remove(0).unwrap_err().kind(), ErrorKind::Failed);
        assert_eq!(block_on(good.finished(NOW)), Ok(()));
    }

    fn a_task_sees_each_step_that_the_agent_makes_towards_its_condition(open) {
        let agent = open();
        let count = agent.signal(20).unwrap();
        let queue = agent.queue().build().unwrap();
        let mut batch = agent.batch();
        batch.marker().signal(&count);
        thread::scope(|scope| {
            let waits = (0..20).map(|value| Signal::any_reached(&[(&count, Until(Condition::Lt, value + 1))], LONG));
            let executor = Executor::start(waits);
            scope.spawn(|| (0..20).for_each(|_| queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap()));
            assert!(executor.finish().iter().all(Result::is_ok));
        });
    }

    fn a_dropped_wait_lets_go_of_its_task_and_leaves_the_work_alone(open) {
        let agent = open();
        let gate = agent.signal(1).unwrap();
        let queue = agent.queue().build().unwrap();
        let submission = queue.submit(&gated(&gate), LONG).unwrap();
        let Executor { tasks, woken } = Executor::start([submission.finished(LONG)]);
        drop(tasks);
        assert_eq!(woken.recv_timeout(LONG), Err(mpsc::RecvTimeoutError::Disconnected));
        gate.store(0);
        submission.wait(LONG).unwrap();
    }

    fn a_waker_that_panics_stops_no_other(open) {
        struct Panicker;
        impl Wake for Panicker {
            fn wake(self: Arc<Self>) {
                panic!("on purpose");
            }
        }
        let signal = open().signal(1).unwrap();
        let mut first = signal.reached(Until::ZERO, LONG);
        assert!(Pin::new(&mut first).poll(&mut Context::from_waker(&Arc::new(Panicker).into())).is_pending());
        let second = Executor::start([signal.reached(Until::ZERO, LONG)]);
        signal.store(0);
        assert_eq!(second.finish(), [Ok(0)]);
    }

    fn ten_thousand_pending_waits_share_a_few_threads_that_sleep(open) {
        in_own_process(|| {
            let agent = open();
            let gate = agent.signal(1).unwrap();
            let queue = agent.queue().size(16_384).build().unwrap();
            let batch = gated(&gate);
            let submissions: Vec<_> = (0..10_000).map(|_| queue.submit(&batch, LONG).unwrap()).collect();
            let before = threads().len();
            let executor = Executor::start(submissions.iter().map(|submission| submission.finished(LONG)));
            let is_rocm = agent.info().library.is_some();
            assert_eq!(threads().len(), before + if is_rocm { 9 } else { 1 });

            // On ROCm, the signals that no thread watches are polled ever more rarely.
            let most_wakes = if is_rocm { 11 } else { 0 };
            let sleeps = || threads().into_iter().find(|(name, _)| name == "hsa-wake").map(|(_, count)| count);
            eventually(|| {
                let start = sleeps();
                thread::sleep(Duration::from_secs(1));
                start.zip(sleeps()).is_some_and(|(start, end)| end - start <= most_wakes)
            });
            assert!(executor.woken.try_recv().is_err());
            gate.store(0);
            assert!(executor.finish().iter().all(Result::is_ok));
        });
    }
}
