//! The thread that hands a system's copies to their drivers, each when it may run.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::job::{Channel, Job};
use crate::deadline::Backoff;
use crate::role::Role;
use crate::wait::{CLEANUP, park_until_change};
use crate::{Error, Signal, WaitError};

/// ROCr spins with no deadline if its queue for copies is full, and that has at least 64 slots.
const MAX_RUNNING: usize = 32;
/// How often to look for a GPU fault or a shutdown, neither of which changes a signal.
const CHECK: Duration = Duration::from_millis(50);
/// Spares a program that copies now and then a new thread for each.
const LINGER: Duration = Duration::from_millis(500);

/// Where jobs are handed in. Its thread runs only while there are any.
#[derive(Debug, Default)]
pub(crate) struct Copier(Arc<Mutex<Inbox>>);

#[derive(Debug, Default)]
struct Inbox {
    jobs: Vec<Job>,
    thread: Option<Thread>,
}

impl Copier {
    pub(super) fn add(&self, job: Job) -> Result<(), Error> {
        let mut inbox = self.0.lock();
        match &inbox.thread {
            Some(thread) => thread.unpark(),
            None => {
                let shared = Arc::clone(&self.0);
                let started = CLEANUP.lease().and_then(|lease| {
                    thread::Builder::new().name("hsa-copy".into()).spawn(move || {
                        let _lease = lease;
                        Role::Bookkeeping.run(|| Scheduler::default().run(&shared));
                    })
                });
                let started = started.map_err(Error::no_thread);
                // A stream may be waiting for the job already.
                let started =
                    started.inspect_err(|cause| job.done().abandon(&job.failure(cause)))?;
                inbox.thread = Some(started.thread().clone());
            }
        }
        inbox.jobs.push(job);
        Ok(())
    }
}

#[derive(Default)]
struct Scheduler {
    /// Jobs whose dependencies must be looked at.
    unsorted: VecDeque<Job>,
    /// For each unfinished job, by the id of its signal, those that wait for it. They cost nothing
    /// meanwhile, however long a chain is.
    followers: HashMap<usize, Vec<Job>>,
    /// Jobs that wait for anything else, by the id of its signal.
    blocked: HashMap<usize, (Signal, Vec<Job>)>,
    ready: VecDeque<Job>,
    running: Vec<(Job, Channel)>,
    idle_channels: Vec<Channel>,
}

impl Scheduler {
    fn run(mut self, inbox: &Mutex<Inbox>) {
        let restart = || (Backoff::new(Duration::MAX.into()), Instant::now());
        let (mut backoff, mut quiet_since) = restart();
        let mut checked = Instant::now();
        loop {
            let mut locked = inbox.lock();
            let new = mem::take(&mut locked.jobs);
            if new.is_empty() && self.followers.is_empty() && quiet_since.elapsed() >= LINGER {
                locked.thread = None;
                return;
            }
            drop(locked);
            self.followers.extend(new.iter().map(|job| (job.done().id(), Vec::new())));
            self.unsorted.extend(new);

            if checked.elapsed() >= CHECK {
                self.find_stopped_agents();
                checked = Instant::now();
            }
            if self.step() {
                (backoff, quiet_since) = restart();
            } else if backoff.would_sleep() {
                self.sleep();
            } else {
                let _ = backoff.pause();
            }
        }
    }

    /// Gives `false` if nothing has changed.
    fn step(&mut self) -> bool {
        let has_ended = |channel: &Channel| channel.signal.load() < 1;
        let may_go_on = |(job, channel): &mut (Job, Channel)| {
            has_ended(channel) || job.agent.driver().check_running().is_err()
        };
        let ended: Vec<_> = self.running.extract_if(.., may_go_on).collect();
        let freed =
            self.blocked.extract_if(|_, (signal, _)| signal.load() == 0 || signal.check().is_err());
        self.unsorted.extend(freed.flat_map(|(_, (_, jobs))| jobs));
        let has_changed = !ended.is_empty() || !self.unsorted.is_empty();

        ended.into_iter().for_each(|(job, channel)| self.after_transfer(job, channel));
        loop {
            if let Some(job) = self.unsorted.pop_front() {
                self.sort(job);
            } else if let Some(job) = self.ready.pop_front_if(|_| self.running.len() < MAX_RUNNING)
            {
                self.begin(job);
            } else {
                return has_changed;
            }
        }
    }

    fn find_stopped_agents(&mut self) {
        for (_, jobs) in self.blocked.values_mut() {
            self.unsorted.extend(jobs.extract_if(.., |job| job.check_agent().is_err()));
        }
        self.blocked.retain(|_, (_, jobs)| !jobs.is_empty());
    }

    fn sort(&mut self, mut job: Job) {
        match job.blocker() {
            Err(why) => self.finish(job, Err(why)),
            Ok(None) => self.ready.push_back(job),
            Ok(Some(signal)) => match self.followers.get_mut(&signal.id()) {
                Some(followers) => followers.push(job),
                None => self.blocked.entry(signal.id()).or_insert((signal, Vec::new())).1.push(job),
            },
        }
    }

    fn begin(&mut self, job: Job) {
        let is_ours = |channel: &mut Channel| *channel.signal.agent() == job.agent;
        let idle = self.idle_channels.extract_if(.., is_ours).next();
        match idle.map_or_else(|| Channel::new(&job.agent), Ok) {
            Ok(channel) => self.go_on(job, channel),
            Err(cause) => self.fail(job, &cause),
        }
    }

    fn after_transfer(&mut self, job: Job, channel: Channel) {
        match (job.agent.driver().check_running(), channel.signal.load()) {
            (_, 0) => self.go_on(job, channel),
            (Err(fault), 1..) => {
                // The engine is not known to have stopped, so what it may touch is never freed.
                job.leak_buffers();
                mem::forget(channel);
                self.fail(job, &fault);
            }
            (Ok(()), 1..) => self.running.push((job, channel)),
            (_, ..0) => {
                let cause = job.transfer_failed();
                self.fail(job, &cause);
            }
        }
    }

    /// `channel` is idle, and of the job's agent.
    fn go_on(&mut self, mut job: Job, mut channel: Channel) {
        // SAFETY: both stay in `running` until the channel is idle, or are leaked.
        match unsafe { job.start_transfer(&mut channel) } {
            Ok(true) => return self.running.push((job, channel)),
            Ok(false) => self.finish(job, Ok(())),
            Err(cause) => self.fail(job, &cause),
        }
        self.idle_channels.push(channel);
    }

    fn fail(&mut self, job: Job, cause: &Error) {
        let why = job.failure(cause);
        self.finish(job, Err(why));
    }

    fn finish(&mut self, job: Job, outcome: Result<(), WaitError>) {
        self.unsorted.extend(self.followers.remove(&job.done().id()).into_iter().flatten());
        job.finish(outcome);
    }

    /// Sleeps until a signal that matters has changed, or a job is handed in.
    fn sleep(&self) {
        let blockers = self.blocked.values().map(|(signal, _)| signal);
        let transfers = self.running.iter().map(|(_, channel)| &channel.signal);
        let timeout = if self.followers.is_empty() { LINGER } else { CHECK };
        park_until_change(blockers.chain(transfers), timeout);
    }
}
