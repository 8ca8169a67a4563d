//! Submitting a plan.
//!
//! Its first queue starts and ends it: the other queues and the transfers wait for that queue's first
//! packet, and its last packet waits for them. So a replay is in order with that queue's other work, as
//! a batch is. Each replay in flight has a set of signals of its own.

use std::collections::{HashMap, VecDeque};
use std::ptr;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::Transfer;
use super::plan::{Plan, Planned};
use super::planner::SignalNumber;
use crate::copy::Job;
use crate::deadline::{Countdown, retry};
use crate::role::Role;
use crate::{
    Agent, Batch, Deadline, Error, ErrorKind, Event, Protocol, Queue, QueueHandle, Signal, Stream,
    Submission, SubmitError, WaitError,
};

/// The signals of earlier replays, each set with the end of its replay, the oldest first.
#[derive(Debug, Default)]
pub(super) struct SignalPool(VecDeque<(Vec<Signal>, Submission)>);

impl SignalPool {
    /// Gives `count` signals at 1.
    fn take(&mut self, agent: &Agent, count: usize) -> Result<Vec<Signal>, Error> {
        // The signals of a replay that has failed may yet be completed, so they are not used again.
        let is_finished = |end: &Submission| Role::Bookkeeping.run(|| end.is_finished());
        while self.0.pop_front_if(|(_, end)| is_finished(end).is_err()).is_some() {}
        let idle = self.0.pop_front_if(|(_, end)| is_finished(end) == Ok(true));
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
    /// Threads whose plans share queues take turns.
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
        if self.planned().schedule.signal_count == 0 {
            return queues[0].submit_in_parts(&self.planned().batches[0], deadline);
        }

        // A refusal must come before any queue has its part.
        if self.may_be_unusable {
            self.graph.steps.check_usable()?;
            self.may_be_unusable = false;
        }
        let mut countdown = Countdown::new(deadline.into());
        let _turns = if planned == 1 { Vec::new() } else { take_turns(queues, &mut countdown)? };
        for (queue, batch) in queues.iter().zip(&self.planned().batches) {
            queue.agent().check_owns(self.graph.steps.agent(), "plan")?;
            match wait_for_room(queue, batch, countdown.rest()) {
                Err(SubmitError::PlanTooLong { .. }) if planned == 1 => {}
                outcome => outcome?,
            }
        }
        self.replay(queues, &mut countdown)
    }

    fn replay<P: Protocol>(
        &mut self,
        queues: &[&Queue<P>],
        countdown: &mut Countdown,
    ) -> Result<Submission, SubmitError> {
        let count = self.planned().schedule.signal_count;
        let own = self.signals.take(queues[0].agent(), count)?;
        let outcome = self.start_transfers(queues[0], &own).and_then(|of_transfers| {
            let planned = self.planned.get_mut().expect("it has just been planned");
            planned.set_signals(|it| of_transfers.get(&it).unwrap_or(&own[it.0]));
            // Nothing starts before the first queue's batch, so that goes last.
            for (queue, batch) in queues.iter().zip(&planned.batches).skip(1) {
                if !batch.is_empty() {
                    queue.submit_in_parts(batch, countdown.rest())?;
                }
            }
            queues[0].submit_in_parts(&planned.batches[0], countdown.rest())
        });
        match &outcome {
            Ok(end) => self.signals.0.push_back((own, end.clone())),
            Err(error) => self.break_off(&own, error),
        }
        outcome
    }

    /// Gives the signals that the transfers complete. Each has its own, in place of the replay's.
    fn start_transfers(
        &mut self,
        first: &QueueHandle,
        own: &[Signal],
    ) -> Result<HashMap<SignalNumber, Signal>, SubmitError> {
        // All transfers in flight form one chain, so the copy thread has only one signal to watch.
        let is_pending = |it: &Event| Role::Bookkeeping.run(|| it.is_finished()) == Ok(false);
        let mut previous = self.latest_transfer.take().filter(is_pending);
        let mut signals = HashMap::new();
        for scheduled in &self.planned().schedule.transfers {
            let Transfer { to, source } = &self.graph.transfers[&scheduled.step];
            let waits = scheduled.waits.iter().map(|wait| Event::from(&own[wait.signal.0]));
            let job = Job::new(first.agent(), to, source.clone())?
                .described(self.graph.steps.label_at(scheduled.step), first.core.track.clone())
                .after(previous.take().into_iter().chain(waits));
            signals.extend(scheduled.signal.map(|number| (number, job.done().clone())));
            previous = Some(job.start()?);
        }
        self.latest_transfer = previous;
        Ok(signals)
    }

    /// Ends what a failed submission has started, which would otherwise wait for ever.
    fn break_off(&mut self, own: &[Signal], error: &SubmitError) {
        self.latest_transfer = None;
        // Queues stop with this for good, and a timeout would tell their users to try again.
        let why = match error {
            SubmitError::Wait(why) if why.kind() != ErrorKind::TimedOut => why,
            _ => &WaitError::Inactive,
        };
        own.iter().for_each(|signal| signal.abandon(why));
    }
}

impl Planned {
    fn set_signals<'a>(&mut self, signal: impl Fn(SignalNumber) -> &'a Signal) {
        for &(queue, index) in &self.with_signals {
            let (command, batch) = (&self.schedule.queues[queue][index], &mut self.batches[queue]);
            let step = batch.id_at(index);
            for (place, wait) in command.waits().iter().enumerate() {
                batch
                    .set_dependency(step, place, signal(wait.signal))
                    .expect("the step has the wait");
            }
            if let Some(completed) = command.signal {
                batch.set_signal(step, 0, signal(completed)).expect("the step has the signal");
            }
        }
    }
}

/// Keeps other threads' plans out of `queues`. Two replays that entered two queues in opposite orders
/// would wait for each other for ever.
fn take_turns<'a, P>(
    queues: &[&'a Queue<P>],
    countdown: &mut Countdown,
) -> Result<Vec<MutexGuard<'a, ()>>, WaitError> {
    // Every thread takes them in the same order.
    let mut cores: Vec<_> = queues.iter().map(|queue| &queue.core).collect();
    cores.sort_by_key(|core| Arc::as_ptr(core));
    let turns = cores.into_iter().map(|core| {
        retry(countdown.rest(), || {
            queues.iter().try_for_each(|queue| queue.check())?;
            Ok(core.plan_turn.try_lock())
        })
    });
    turns.collect()
}

/// A copy or a queue that waits for a batch must not be left without it for want of room.
fn wait_for_room(
    queue: &QueueHandle,
    batch: &Batch,
    deadline: Deadline,
) -> Result<(), SubmitError> {
    let (packets, size) = (batch.len(), queue.size());
    let Some(most_taken) = u64::from(size.get()).checked_sub(batch.most_slots() as u64) else {
        return Err(SubmitError::PlanTooLong { packets, size });
    };
    retry(deadline, || {
        queue.check()?;
        let read = queue.read_index();
        let taken = queue.write_index().get().wrapping_sub(read.get());
        Ok((taken <= most_taken).then_some(()))
    })
}

impl Stream {
    /// [Replays](Plan::submit) a plan for one queue, after the earlier steps and before the later ones.
    pub fn submit_plan(
        &mut self,
        plan: &mut Plan,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        self.submit_in_turn(deadline.into(), |queue, deadline| plan.submit(&[queue], deadline))
    }
}
