//! Running the mock's queues: a processor for each, and one thread for all.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use aql_core::{AgentLimits, Packet, PacketId};
use aql_queue::{Activity, Device, Fault, PacketSource, Processor, Retirement};
use parking_lot::{Mutex, ReentrantMutex};

use super::device::{MockDevice, Problem};
use super::machine::Machine;
use super::source::Source;
use super::{Job, MockRing, Quirks};
use crate::QueueError;
use crate::driver::ErrorSink;

const IN_FLIGHT: usize = 32;

/// The parts from which a queue's [`Processor`] is about to be made.
///
/// See [`MockBuilder::intercept`](super::MockBuilder::intercept).
#[non_exhaustive]
pub struct Wiring {
    /// Where the processor gets its packets.
    pub source: Box<dyn PacketSource + Send>,
    /// What runs them.
    pub device: Box<dyn Device<Job = Job> + Send>,
    /// What the processor holds them to.
    pub limits: AgentLimits,
    /// When it retires their slots.
    pub retirement: Retirement,
    /// The ring that `source` reads.
    pub ring: Arc<MockRing>,
}

impl fmt::Debug for Wiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wiring").field("ring", &self.ring).finish_non_exhaustive()
    }
}

struct BoxedSource(Box<dyn PacketSource + Send>);

impl PacketSource for BoxedSource {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        self.0.fetch()
    }

    fn retire(&mut self, end: PacketId) {
        self.0.retire(end);
    }
}

struct Pipeline {
    processor: Processor<BoxedSource, Job, IN_FLIGHT>,
    device: Box<dyn Device<Job = Job> + Send>,
}

/// The agent's side of one queue.
pub(super) struct Runner {
    /// Reentrant, so that a host kernel that stops its own queue does not wait for itself.
    pipeline: ReentrantMutex<RefCell<Box<Pipeline>>>,
    is_stopped: AtomicBool,
    problem: Arc<Mutex<Option<Problem>>>,
    ring: Arc<MockRing>,
    errors: ErrorSink,
}

impl Runner {
    /// # Safety
    ///
    /// The ring must have no other consumer.
    pub(super) unsafe fn new(ring: Arc<MockRing>, is_profiling: bool, errors: ErrorSink) -> Self {
        let (machine, problem) = (&ring.machine, Arc::default());
        let is_early = machine.config.quirks.contains(Quirks::EARLY_RETIREMENT);
        let mut wiring = Wiring {
            // SAFETY: the caller's promise is passed on.
            source: Box::new(unsafe { Source::new(Arc::clone(&ring)) }),
            device: Box::new(MockDevice::new(&ring, is_profiling, Arc::clone(&problem))),
            limits: machine.info.limits,
            retirement: if is_early { Retirement::AtLaunch } else { Retirement::AtCompletion },
            ring: Arc::clone(&ring),
        };
        if let Some(intercept) = &machine.config.interceptor {
            wiring = intercept(wiring);
        }
        let processor = Processor::new(BoxedSource(wiring.source), wiring.limits)
            .with_retirement(wiring.retirement);
        let pipeline = ReentrantMutex::new(RefCell::new(Box::new(Pipeline {
            processor,
            device: wiring.device,
        })));
        Self { pipeline, is_stopped: false.into(), problem, ring, errors }
    }

    pub(super) fn poll(&self) -> Activity {
        let held = self.pipeline.lock();
        let outcome = match held.try_borrow_mut() {
            Ok(mut pipeline) if !self.is_stopped.load(Relaxed) => {
                let Pipeline { processor, device } = &mut **pipeline;
                processor.poll(&mut **device)
            }
            _ => return Activity::Idle,
        };
        let fault = match outcome {
            Ok(activity) => return activity,
            Err(fault) => fault,
        };
        self.ring.audit.failing();
        let was_stopped = self.is_stopped.swap(true, Relaxed);
        drop(held);
        if !was_stopped {
            self.report(fault);
        }
        Activity::Progressed
    }

    fn report(&self, fault: Fault) {
        let limits = &self.ring.machine.info.limits;
        let mut error = QueueError::new(fault.status);
        (error.packet, error.dialect) = (Some((fault.id, fault.packet)), limits.dialect);
        let problem = self.problem.lock().take();
        if let Some(Problem { address, detail, blame, .. }) = problem {
            if let Some(obligation) = blame {
                self.ring.audit.note(obligation, fault.id, &detail);
            }
            (error.address, error.detail) = (address, Some(detail));
        } else {
            let findings = fault.packet.decode(limits.dialect).validate(limits);
            error.detail = findings.errors().next().map(ToString::to_string);
        }
        self.errors.report(error);
    }

    /// Waits for any poll in progress, and allows no more.
    pub(super) fn stop(&self) {
        let _held = self.pipeline.lock();
        if !self.is_stopped.swap(true, Relaxed) {
            self.ring.audit.closing(&*self.ring, self.ring.retired(), self.ring.rung());
        }
    }
}

/// Keeps the mock's thread running.
#[derive(Debug)]
pub(super) struct Engine {
    pub(super) machine: Arc<Machine>,
    is_stopping: Arc<AtomicBool>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Engine {
    /// Polls before a sleep, since the next packet is often on its way.
    const PATIENCE: u32 = 32;
    /// How often it looks at what cannot wake it.
    const TICK: Duration = Duration::from_micros(100);

    pub(super) fn start(machine: &Arc<Machine>) -> io::Result<Self> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        let (shared, flag) = (Arc::clone(machine), Arc::clone(&is_stopping));
        let spawn = || {
            thread::Builder::new().name("hsa-mock".into()).spawn(move || Self::run(&shared, &flag))
        };
        let thread = (!machine.config.is_stepped).then(spawn).transpose()?;
        Ok(Self { machine: Arc::clone(machine), is_stopping, thread: thread.into() })
    }

    fn run(machine: &Machine, is_stopping: &AtomicBool) {
        machine.thread.get_or_init(thread::current);
        let mut fruitless = 0;
        while !is_stopping.load(Acquire) {
            let activity = machine.step();
            let must_look = activity == Activity::Running
                || machine.config.quirks.contains(Quirks::EAGER)
                || machine.direct_queues.load(Relaxed) > 0;
            if activity == Activity::Progressed {
                fruitless = 0;
            } else if fruitless < Self::PATIENCE {
                fruitless += 1;
                thread::yield_now();
            } else if must_look {
                thread::sleep(Self::TICK);
            } else {
                machine.wakeup.sleep(thread::park);
            }
        }
    }

    pub(super) fn stop(&self) {
        self.is_stopping.store(true, Release);
        self.machine.wake();
        // A host kernel can hold the last handle, and its thread cannot join itself.
        if self.machine.thread.get().is_some_and(|engine| engine.id() == thread::current().id()) {
            return;
        }
        let mut thread = self.thread.lock();
        if let Some(thread) = thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
    }
}
