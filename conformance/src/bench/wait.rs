//! Waiting for what must happen, and watching for what must not.

use std::fmt::{self, Display};
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};
use std::{hint, panic};

use aql_core::{Condition, FenceScope};
use hsa_backend::{Queue, QueueHandle, Signal, Until};

use super::{Bench, Checked, Step, Stop, ensure};

/// How long a wait sleeps before it looks for a queue error or an interrupt.
const SLICE: Duration = Duration::from_millis(5);

/// A spare queue, whose markers show that the agent has had its turn.
#[derive(Default)]
pub(super) enum Witness {
    #[default]
    Unasked,
    Ready(Box<Queue>, Step),
    Absent,
}

pub(super) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}

impl Bench {
    /// Tells the watchdog that the rule is alive, and stops the rule if it has been told to.
    pub(crate) fn tick(&self) -> Checked {
        self.pulse.has_beaten.store(true, Relaxed);
        if self.options.interrupt.load(Relaxed) {
            return Err(Stop::Skip("the run was interrupted".into()));
        }
        self.pulse.stopped.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn deadline(&self) -> Duration {
        self.options.deadline()
    }

    /// Polls until `is_met`. `seen` is shown at the deadline, so it can describe that moment.
    pub(crate) fn until(
        &self,
        expected: impl Display,
        seen: impl Fn() -> String,
        mut is_met: impl FnMut() -> Checked<bool>,
    ) -> Checked {
        let start = Instant::now();
        loop {
            // The clock is read first, so that a stall of this thread is not held against the agent.
            let waited = start.elapsed();
            if is_met()? {
                return Ok(());
            }
            self.tick()?;
            let late = fmt::from_fn(|f| write!(f, "{} after {:.1?}", seen(), self.deadline()));
            ensure(waited < self.deadline(), &expected, late)?;
            if waited < Duration::from_micros(50) {
                hint::spin_loop();
            } else {
                thread::sleep((waited / 8).min(SLICE));
            }
        }
    }

    /// Waits for packets to count `signal` down to `value`, and no further.
    pub(crate) fn falls_to(&self, signal: &Signal, value: i64) -> Checked {
        let expected = format_args!("the completion signal falls to {value}");
        let mut seen = value;
        self.until(
            expected,
            || format!("it is {}", signal.load()),
            || {
                let reached = signal.wait(Until(Condition::Lt, value + 1), SLICE);
                Ok(reached.map(|now| seen = now).is_ok())
            },
        )?;
        ensure(seen == value, expected, format_args!("it fell to {seen}"))
    }

    /// Waits for each step to complete.
    pub(crate) fn completes<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Checked {
        steps.into_iter().try_for_each(|step| {
            self.falls_to(&step.done, 0).map_err(|stop| stop.at(step.packet()))
        })
    }

    /// Waits for each step, and checks meanwhile that none is done before an earlier one.
    pub(crate) fn completes_in_order(&self, steps: &[Step]) -> Checked {
        let pending =
            || format!("{} are pending", steps.iter().filter(|step| !step.is_done()).count());
        self.until("every packet completes", pending, || {
            // From last to first, since a packet may finish during the scan.
            let mut rest = steps.iter().rev().skip_while(|step| !step.is_done());
            if let Some(passed) = rest.find(|step| !step.is_done()) {
                let stop = Stop::fail("packets run in id order", "a later one overtook this one");
                return Err(stop.at(passed.packet()));
            }
            Ok(steps.iter().all(Step::is_done))
        })?;
        self.completes(steps)
    }

    /// Checks that no step completes in a quiet period. `why` finishes "stays pending ...".
    pub(crate) fn pending<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a Step>,
        why: impl Display,
    ) -> Checked {
        self.quiet()?;
        steps.into_iter().try_for_each(|step| {
            ensure(!step.is_done(), format_args!("the packet stays pending {why}"), "it completed")
                .map_err(|stop| stop.at(step.packet()))
        })
    }

    /// Gives the agent time to do what it should not.
    pub(crate) fn quiet(&self) -> Checked {
        self.sleep(self.options.quiet_period())?;
        self.settle()
    }

    /// Lets a thread that has just started to wait fall asleep.
    pub(crate) fn doze(&self) -> Checked {
        self.sleep(self.options.quiet_period() / 4 + Duration::from_millis(1))
    }

    fn sleep(&self, duration: Duration) -> Checked {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.tick()?;
            thread::sleep(left.min(SLICE));
        }
        Ok(())
    }

    /// Runs two markers on a spare queue. A slow or starved agent has then looked at its other
    /// queues too, which no sleep could promise.
    pub(crate) fn settle(&self) -> Checked {
        let mut witness = self.witness.lock();
        if let Witness::Unasked = *witness {
            *witness = self.summon_witness().unwrap_or(Witness::Absent);
        }
        if let Witness::Ready(queue, marker) = &*witness {
            let offer = |step: &Step| {
                // SAFETY: the bench keeps the marker's signal for longer than this queue.
                unsafe { queue.submit_packets(&[step.packet()], Duration::ZERO) }.is_ok()
            };
            let round_trip = |_| {
                marker.done.store(1);
                self.try_run(queue, marker, offer)
            };
            // That a second queue runs is another rule's business.
            if !(0..2).all(round_trip) {
                self.must_leak.store(true, Relaxed);
                *witness = Witness::Absent;
            }
        }
        self.tick()
    }

    fn summon_witness(&self) -> Checked<Witness> {
        // No rule that asks for a quiet period has more than three queues of its own.
        self.need_queues(4)?;
        let marker = self.marker()?.fences(FenceScope::None, FenceScope::None);
        Ok(Witness::Ready(Box::new(self.unwatched_queue().build()?), marker))
    }

    /// Submits `step` with `offer` and waits for it, briefly and whatever has stopped the rule.
    pub(super) fn try_run(
        &self,
        queue: &QueueHandle,
        step: &Step,
        mut offer: impl FnMut(&Step) -> bool,
    ) -> bool {
        self.pulse.has_beaten.store(true, Relaxed);
        let end = Instant::now() + self.deadline() / 4;
        while !offer(step) {
            if Instant::now() > end || queue.check().is_err() {
                return false;
            }
            thread::sleep(Duration::from_micros(100));
        }
        queue.wait(&step.done, Until(Condition::Lt, 1), end).is_ok()
    }

    /// Pauses for a random time, to meet the agent in each stage of falling asleep.
    pub(crate) fn dawdle(&self) {
        let random = self.random();
        // Each power of two up to half a millisecond is as likely as the next.
        let pause = Duration::from_nanos((random >> 8) % (1024 << (random % 10)));
        let start = Instant::now();
        if pause > Duration::from_micros(100) {
            thread::sleep(pause);
        }
        while start.elapsed() < pause {
            hint::spin_loop();
        }
    }

    /// Makes a blocking `call` on another thread, runs `prompt` once it has begun, and checks that it
    /// then returns by itself. If it does not, `rescue` should end it.
    ///
    /// The call is given a timeout that lies beyond the deadline.
    pub(crate) fn returns<T: Send>(
        &self,
        expected: impl Display,
        call: impl FnOnce(Duration) -> T + Send,
        prompt: impl FnOnce() -> Checked,
        rescue: impl FnOnce(),
    ) -> Checked<T> {
        let (begun, has_begun) = std::sync::mpsc::channel::<()>();
        thread::scope(|scope| {
            let caller = scope.spawn(|| {
                drop(begun);
                call(self.deadline() * 2 + self.options.quiet_period())
            });
            let _ = has_begun.recv();
            let ended = prompt().and_then(|()| {
                self.until(expected, || "it still waits".into(), || Ok(caller.is_finished()))
            });
            if ended.is_err() {
                rescue();
            }
            let value = join(caller);
            ended.map(|()| value)
        })
    }
}
