//! The test bench that every rule is written against.
//!
//! The bench owns all that a rule's packets name, and its queues borrow it. So nothing is freed
//! under the agent, however a rule ends. A queue that is dropped opens every gate and drains first.

mod feed;
mod kernels;
mod lane;
mod pulse;
mod step;
mod stop;
mod wait;

use std::any::Any;
use std::fmt::Display;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::{mem, thread};

use hsa_backend::mock::Mock;
use hsa_backend::{
    Access, Agent, AgentInfo, Buffer, Capabilities, MemoryKind, Module, QueueBuilder, QueueHandle,
    Signal,
};
use parking_lot::Mutex;

pub(crate) use self::feed::Feed;
pub(crate) use self::kernels::Cells;
pub(crate) use self::lane::Lane;
use self::pulse::Hold;
pub(crate) use self::pulse::Pulse;
pub(crate) use self::step::Step;
pub(crate) use self::stop::{Checked, Stop, ensure, ensure_eq, need};
use self::wait::Witness;
use crate::factory::Subject;
use crate::{Options, Outcome, Risk, Rule};

pub(crate) struct Bench {
    pub(crate) agent: Agent,
    mock: Option<Mock>,
    options: Options,
    pulse: Arc<Pulse>,
    random: Mutex<fastrand::Rng>,
    notes: Mutex<Vec<String>>,
    module: OnceLock<Module>,
    witness: Mutex<Witness>,
    kept: Mutex<Vec<Box<dyn Any + Send>>>,
    /// A queue hung. Destroying it may have failed, so the agent may yet follow its addresses.
    must_leak: AtomicBool,
}

impl Bench {
    pub(crate) fn run(
        rule: &Rule,
        subject: Subject,
        mut options: Options,
        pulse: Arc<Pulse>,
    ) -> Outcome {
        if rule.variant.is_some() {
            // Few variants have a doorbell that can be rung directly.
            options.access = Access::Runtime;
        }
        pulse.runtime.get_or_init(|| subject.agent.info().runtime.clone());
        let bench = Self {
            agent: subject.agent,
            mock: subject.mock,
            random: fastrand::Rng::with_seed(options.seed).into(),
            options,
            pulse,
            notes: Mutex::default(),
            module: OnceLock::new(),
            witness: Mutex::default(),
            kept: Mutex::default(),
            must_leak: false.into(),
        };
        let allowed = if rule.risk == Risk::Hazardous { bench.need_hazards() } else { Ok(()) };
        match allowed.and_then(|()| (rule.body)(&bench)).and_then(|()| bench.tick()) {
            Ok(()) => Outcome::Pass { notes: mem::take(&mut bench.notes.lock()) },
            Err(Stop::Skip(reason)) => Outcome::Skip { reason },
            Err(Stop::Fail(mut failure, focus)) => {
                failure.packets = bench.pulse.packets_around(focus);
                Outcome::Fail(*failure)
            }
        }
    }

    pub(crate) fn info(&self) -> &AgentInfo {
        self.agent.info()
    }

    pub(crate) fn has(&self, capability: Capabilities) -> bool {
        self.info().capabilities.contains(capability)
    }

    pub(crate) fn allows_hazards(&self) -> bool {
        self.options.hazardous || self.has(Capabilities::FAULT_PROOF)
    }

    pub(crate) fn need_hazards(&self) -> Checked {
        need(self.allows_hazards(), "--hazardous, as it may hang or reset a GPU")
    }

    pub(crate) fn need_amd_semantics(&self) -> Checked {
        need(self.has(Capabilities::AMD_SEMANTICS), "an agent that behaves as ROCm does")
    }

    pub(crate) fn need_queues(&self, count: u32) -> Checked {
        need(self.info().max_queues >= count, format_args!("{count} queues at once"))
    }

    pub(crate) fn mock(&self) -> Checked<&Mock> {
        self.mock.as_ref().ok_or_else(|| Stop::needs("the mock agent, which watches the producer"))
    }

    /// Adds a remark to the result, should the rule pass.
    pub(crate) fn note(&self, note: impl Display) {
        self.notes.lock().push(note.to_string());
    }

    /// About `usual` rounds, as the iteration scale has it, and at least two.
    pub(crate) fn rounds(&self, usual: u32) -> Range<u32> {
        0..self.options.scaled(usual)
    }

    pub(crate) fn random(&self) -> u64 {
        self.random.lock().u64(..)
    }

    /// The size that the agent allows that is nearest to `wish`, a power of two.
    pub(crate) fn size_near(&self, wish: u32) -> u32 {
        wish.max(self.info().min_queue_size).min(self.info().max_queue_size)
    }

    /// A queue whose failure is its rule's own business.
    pub(crate) fn unwatched_queue(&self) -> QueueBuilder {
        // Small, so that laps are short.
        self.agent.queue().size(self.size_near(16)).access(self.options.access)
    }

    /// A queue whose failure ends the rule.
    pub(crate) fn queue(&self) -> QueueBuilder {
        let pulse = Arc::clone(&self.pulse);
        self.unwatched_queue().on_error(move |error| pulse.stop(Stop::from_queue(&error)))
    }

    pub(crate) fn signal(&self, initial: i64) -> Checked<Signal> {
        Ok(self.keep(self.agent.signal(initial)?))
    }

    /// A signal at 1, which goes to 0 when the rule ends, if not before.
    pub(crate) fn gate(&self) -> Checked<Signal> {
        self.gate_between(1, 0)
    }

    /// A signal at `closed`, which goes to `open` when the rule ends, if not before.
    pub(crate) fn gate_between(&self, closed: i64, open: i64) -> Checked<Signal> {
        let gate = self.signal(closed)?;
        self.pulse.hold(Hold::Signal(gate.clone(), open));
        Ok(gate)
    }

    pub(crate) fn gates(&self, count: usize) -> Checked<Vec<Signal>> {
        (0..count).map(|_| self.gate()).collect()
    }

    /// A word at 0, which goes to 1 when the rule ends, if not before.
    pub(crate) fn flag(&self) -> Checked<Buffer> {
        let flag = self.buffer(MemoryKind::FineGrained, 4)?;
        self.pulse.hold(Hold::Flag(flag.clone()));
        Ok(flag)
    }

    pub(crate) fn buffer(&self, kind: MemoryKind, bytes: usize) -> Checked<Buffer> {
        Ok(self.keep(self.agent.allocate(kind, bytes)?))
    }

    /// Memory of this kind if the agent has it, and otherwise fine-grained.
    fn buffer_like(&self, kind: MemoryKind, bytes: usize) -> Checked<Buffer> {
        let is_offered = self.info().memory_kinds.contains(&kind);
        self.buffer(if is_offered { kind } else { MemoryKind::FineGrained }, bytes)
    }

    /// Runs `body` on `count` threads at once. The first to stop ends the others' waits.
    pub(crate) fn threads<T: Send>(
        &self,
        count: u32,
        body: impl Fn(u32) -> Checked<T> + Sync,
    ) -> Checked<Vec<T>> {
        let start = parking_lot::RwLock::new(());
        let run = |index| {
            drop(start.read());
            body(index).inspect_err(|stop| self.pulse.stop(stop.clone()))
        };
        let results: Vec<_> = thread::scope(|scope| {
            let held = start.write();
            let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || run(index))).collect();
            drop(held);
            threads.into_iter().map(wait::join).collect()
        });
        self.tick()?;
        results.into_iter().collect()
    }

    fn keep<T: Any + Clone + Send>(&self, resource: T) -> T {
        self.kept.lock().push(Box::new(resource.clone()));
        resource
    }

    /// Opens every gate, and lets `queue` finish what it holds. `offer` submits the marker that shows
    /// the end, if there is room.
    fn drain(&self, queue: &QueueHandle, offer: impl FnMut(&Step) -> bool) {
        self.pulse.release();
        if queue.check().is_ok() {
            let is_idle =
                self.marker().is_ok_and(|last| self.try_run(queue, &last.barrier(), offer));
            self.must_leak.fetch_or(!is_idle && queue.check().is_ok(), Relaxed);
        }
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        *self.witness.get_mut() = Witness::Absent;
        if *self.must_leak.get_mut() {
            mem::forget((mem::take(self.kept.get_mut()), self.module.take()));
        }
        self.pulse.release();
    }
}
