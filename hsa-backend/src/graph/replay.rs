//! Submitting a plan.
//!
//! Its first queue starts and ends it: the other queues and the transfers wait for that queue's first
//! packet, and its last packet waits for them. So a replay is in order with that queue's other work, as
//! a batch is. Each replay in flight has a set of signals of its own.

use std::collections::{HashMap, VecDeque};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::plan::{Plan, Planned};
use super::{Graph, Transfer};
use crate::copy::Job;
use crate::deadline::{Countdown, poll};
use crate::{
    Agent, Batch, Deadline, Error, Event, Protocol, Queue, QueueHandle, Signal, Stream, Submission,
    SubmitError, WaitError,
};

/// The signals of earlier replays, each set with the end of its replay, the oldest first.
#[derive(Debug, Default)]
pub(super) struct SignalPool(VecDeque<(Vec<Signal>, Submission)>);

impl SignalPool {
    /// Gives `count` signals at 1.
    fn take(&mut self, agent: &Agent, count: usize) -> Result<Vec<Signal>, Error> {
        // The signals of a replay that has failed may yet be completed, so they are not used again.
        while self.0.pop_front_if(|(_, end)| end.is_finished().is_err()).is_some() {}
        let idle = self.0.pop_front_if(|(_, end)| end.is_finished() == Ok(true));
        let mut signals = idle.map(|(signals, _)| signals).unwrap_or_default();
        signals.truncate(count);
        signals.iter().for_each(|signal| signal.store(1));
        while signals.len() < count {
            signals.push(Signal::private(agent)?);
        }
        Ok(signals)
    }
}

impl Plan {
    /// Replays it on as many different queues as it was made for. It can be patched or submitted
    /// again at once.
    ///
    /// It runs after the earlier work of the first queue, and before that queue's later work. The
    /// result stands for the whole replay. If a part fails, each queue that waits for it stops with
    /// that error, within a second.
    ///
    /// A plan for one queue may be longer than the ring, as for [`Queue::submit_in_parts`]. With
    /// several queues, each one's packets must fit its ring, and none is submitted until all do.
    pub fn submit<P: Protocol>(
        &mut self,
        queues: &[&Queue<P>],
        deadline: impl Into<Deadline>,
    ) -> Result<Submission, SubmitError> {
        let is_repeat = |index: usize| queues[..index].iter().any(|it| ptr::eq(*it, queues[index]));
        let (planned, given) = (self.queue_count, queues.len());
        let different = (0..given).filter(|&index| !is_repeat(index)).count();
        if given != planned || different != planned {
            return Err(SubmitError::QueueCount { planned, given, different });
        }
        let (first, others) = (queues[0], &queues[1..]);
        if self.planned().schedule.signal_count == 0 {
            return first.submit_in_parts(&self.planned().batches[0], deadline);
        }

        // A refusal must come before any queue has its part.
        if self.may_be_unusable {
            self.graph.steps.check_usable()?;
            self.may_be_unusable = false;
        }
        let mut countdown = Countdown::new(deadline.into());
        for (queue, batch) in queues.iter().zip(&self.planned().batches) {
            self.prepare(queue)?;
            if !others.is_empty() {
                wait_for_room(queue, batch, countdown.rest())?;
            }
        }
        self.replay(first, |batches| {
            // Nothing starts before the first queue's batch, so that goes last.
            for (queue, batch) in others.iter().zip(&batches[1..]).filter(|(_, it)| !it.is_empty())
            {
                queue.submit(batch, countdown.rest())?;
            }
            first.submit_in_parts(&batches[0], countdown.rest())
        })
    }

    /// Refuses a queue that cannot take a batch of the plan, and has any other stop if a signal
    /// that it waits for is lost.
    fn prepare(&self, queue: &QueueHandle) -> Result<(), SubmitError> {
        queue.agent().check_owns(self.graph.steps.agent(), "plan")?;
        queue.check()?;
        queue.core.is_stream.store(true, Relaxed);
        Ok(())
    }

    /// Gives the batches fresh signals, starts the transfers, and has `submit` submit the batches.
    fn replay(
        &mut self,
        first: &QueueHandle,
        submit: impl FnOnce(&[Batch]) -> Result<Submission, SubmitError>,
    ) -> Result<Submission, SubmitError> {
        let count = self.planned().schedule.signal_count;
        let own = self.signals.take(first.agent(), count)?;
        let planned = self.planned.get_mut().expect("it has just been planned");
        let outcome =
            planned.start(&self.graph, first, &own).and_then(|()| submit(&planned.batches));
        match &outcome {
            Ok(end) => self.signals.0.push_back((own, end.clone())),
            Err(error) => {
                // What has been started would otherwise wait for ever.
                let why =
                    if let SubmitError::Wait(why) = error { why } else { &WaitError::Inactive };
                own.iter().for_each(|signal| signal.abandon(why));
            }
        }
        outcome
    }
}

impl Planned {
    fn start(
        &mut self,
        graph: &Graph,
        first: &QueueHandle,
        own: &[Signal],
    ) -> Result<(), SubmitError> {
        // A transfer brings its own signal, which takes the place of the replay's.
        let mut of_transfers = HashMap::new();
        let mut previous = None;
        for scheduled in &self.schedule.transfers {
            let Transfer { to, source } = &graph.transfers[&scheduled.step];
            let waits = scheduled.waits.iter().map(|wait| Event::from(&own[wait.signal.0]));
            let job = Job::new(first.agent(), to, source.clone())?
                .described(graph.steps.label_at(scheduled.step), first.core.track.clone())
                .after(previous.take().into_iter().chain(waits));
            if let Some(signal) = scheduled.signal {
                of_transfers.insert(signal.0, job.done().clone());
            }
            previous = Some(job.start()?);
        }

        let signal = |number: usize| of_transfers.get(&number).unwrap_or(&own[number]);
        for &(queue, index) in &self.with_signals {
            let (command, batch) = (&self.schedule.queues[queue][index], &mut self.batches[queue]);
            let step = batch.id_at(index);
            for (place, wait) in command.waits().iter().enumerate() {
                batch.set_dependency(step, place, signal(wait.signal.0))?;
            }
            if let Some(completed) = command.signal {
                batch.set_signal(step, 0, signal(completed.0))?;
            }
        }
        Ok(())
    }
}

/// A queue that waits for another's batch must not be left without it for want of room.
fn wait_for_room(
    queue: &QueueHandle,
    batch: &Batch,
    deadline: Deadline,
) -> Result<(), SubmitError> {
    // The queue may add a closing marker.
    let (packets, size) = (batch.len(), queue.size());
    let Some(most_taken) = u64::from(size.get()).checked_sub(packets as u64 + 1) else {
        return Err(SubmitError::PlanTooLong { packets, size });
    };
    let outcome = poll(deadline, || {
        let read = queue.read_index();
        let has_room = queue.write_index().get().wrapping_sub(read.get()) <= most_taken;
        queue.check().map(|()| has_room.then_some(())).transpose()
    });
    Ok(outcome.unwrap_or(Err(WaitError::TimedOut { signal: None }))?)
}

impl Stream {
    /// [Replays](Plan::submit) a plan for one queue, after the earlier steps and before the later ones.
    pub fn submit_plan(
        &mut self,
        plan: &mut Plan,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        let mut countdown = Countdown::new(deadline.into());
        self.record(countdown.rest())?;
        plan.submit(&[&*self.queue], countdown.rest()).map(drop)
    }
}
