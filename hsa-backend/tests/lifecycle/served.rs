//! Stopping a queue while one of its handlers is at work.

use std::sync::{Arc, Barrier, OnceLock, mpsc};
use std::thread;

use aql_core::AgentDispatch;
use hsa_backend::{
    Agent, Error, Handlers, Queue, StillRunning, Submission, SubmitError, Until, WaitError,
};

use crate::support::*;

/// A served queue whose handler has begun `work`, which is given that queue.
fn busy(agent: &Agent, mut work: impl FnMut(&Queue) + Send + 'static) -> Arc<OnceLock<Queue>> {
    let cell = Arc::new(OnceLock::new());
    let own = Arc::downgrade(&cell);
    let (begin, has_begun) = mpsc::channel();
    let handlers = Handlers::new().on(1, move |_| {
        let own = own.upgrade().unwrap();
        begin.send(()).unwrap();
        work(own.get().unwrap());
        Ok(0)
    });
    let queue = cell.get_or_init(|| agent.queue().size(64).serve(handlers).build().unwrap());
    // SAFETY: the packet holds no address.
    unsafe { queue.submit_packets(&[AgentDispatch::new(1).build()], LONG) }.unwrap();
    has_begun.recv().unwrap();
    cell
}

on_each_agent! {
    fn inactivating_ends_a_handlers_wait_on_its_own_queue(open) {
        let agent = open();
        let gate = agent.signal(1).unwrap();
        let (report, outcome) = mpsc::channel();
        let queue = busy(&agent, move |own| report.send(own.wait(&gate, Until::ZERO, LONG)).unwrap());
        queue.get().unwrap().inactivate().unwrap();
        assert_eq!(outcome.try_recv(), Ok(Err(WaitError::Inactive)));
    }

    fn a_shutdown_ends_a_handlers_wait_on_a_later_queue(open) {
        let agent = open();
        let (give, given) = mpsc::channel::<Submission>();
        let (report, outcome) = mpsc::channel();
        let _served = busy(&agent, move |_| report.send(given.recv().unwrap().wait(LONG)).unwrap());
        let later = agent.queue().build().unwrap();
        give.send(later.submit(&gated(&agent.signal(1).unwrap()), LONG).unwrap()).unwrap();
        agent.shut_down().unwrap();
        assert_eq!(outcome.try_recv(), Ok(Err(WaitError::Inactive)));
    }

    fn a_second_shutdown_also_waits_until_the_agent_has_stopped(open) {
        let agent = open();
        let (release, released) = mpsc::channel::<()>();
        let (report, has_returned) = mpsc::channel();
        let served = busy(&agent, move |_| {
            released.recv().unwrap();
            report.send(()).unwrap();
        });
        let later = agent.queue().build().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| agent.shut_down().unwrap());
            eventually(|| served.get().unwrap().check().is_err() && later.check().is_err());
            assert!(matches!(later.submit(&agent.batch(), NOW), Err(SubmitError::Wait(WaitError::Inactive))));
            scope.spawn(|| {
                thread::sleep(SHORT);
                release.send(()).unwrap();
            });
            agent.shut_down().unwrap();
            assert_eq!(has_returned.try_recv(), Ok(()));
        });
    }

    fn two_handlers_can_stop_each_others_queues(open) {
        let agent = open();
        let meeting = Arc::new(Barrier::new(2));
        let (report, outcomes) = mpsc::channel();
        let [(a, to_a), (b, to_b)] = [(); 2].map(|()| {
            let (give, given) = mpsc::channel::<Arc<OnceLock<Queue>>>();
            let meeting = Arc::clone(&meeting);
            let report = report.clone();
            let work = move |_: &Queue| {
                let other = given.recv().unwrap();
                meeting.wait();
                report.send(other.get().unwrap().inactivate()).unwrap();
            };
            (busy(&agent, work), give)
        });
        to_a.send(Arc::clone(&b)).unwrap();
        to_b.send(Arc::clone(&a)).unwrap();
        // Neither can have ended while the other waited, so the first to return must say so.
        let first = outcomes.recv_timeout(LONG).unwrap();
        assert!(matches!(first, Err(Error::StillRunning(StillRunning::Handler))), "{first:?}");
        let _second = outcomes.recv_timeout(LONG).unwrap();
        [a, b].iter().for_each(|queue| queue.get().unwrap().inactivate().unwrap());
    }
}
