//! The agent's side of one queue: its packet processor, and what that is connected to.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use aql_core::{AgentLimits, Packet, PacketId, Status};
use aql_queue::{Activity, Device, Fault, PacketSource, Processor, Retirement};
use parking_lot::{Mutex, ReentrantMutex};

use super::config::Quirks;
use super::device::MockDevice;
use super::error::DeviceError;
use super::job::Job;
use super::ring::MockRing;
use super::source::Source;
use crate::driver::{ErrorSink, QueueRequest};
use crate::{Priority, QueueError};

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

pub(super) type Interceptor = Arc<dyn Fn(Wiring) -> Wiring + Send + Sync>;

/// It shows the race detector each packet as the processor gets it, after any interceptor.
struct ObservedSource {
    source: Box<dyn PacketSource + Send>,
    ring: Arc<MockRing>,
}

impl PacketSource for ObservedSource {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        self.source.fetch().inspect(|&(id, packet)| self.ring.order.fetched(id, packet))
    }

    fn retire(&mut self, end: PacketId) {
        self.source.retire(end);
    }

    fn poll_fetch(&mut self) -> Result<Poll<Option<(PacketId, Packet)>>, Fault> {
        let fetched = self.source.poll_fetch()?;
        if let Poll::Ready(Some((id, packet))) = fetched {
            self.ring.order.fetched(id, packet);
        }
        Ok(fetched)
    }

    fn poll_retire(&mut self, end: PacketId) -> Result<Poll<()>, Fault> {
        self.source.poll_retire(end)
    }

    fn poll_write_back(&mut self, id: PacketId, packet: &Packet) -> Result<Poll<()>, Status> {
        self.source.poll_write_back(id, packet)
    }
}

struct Pipeline {
    processor: Processor<ObservedSource, Job, IN_FLIGHT>,
    device: Box<dyn Device<Job = Job> + Send>,
}

pub(super) struct Runner {
    pub(super) priority: Priority,
    /// Reentrant, so that a host kernel that stops its own queue does not wait for itself.
    pipeline: ReentrantMutex<RefCell<Box<Pipeline>>>,
    is_stopped: AtomicBool,
    device_error: Arc<Mutex<Option<DeviceError>>>,
    ring: Arc<MockRing>,
    errors: ErrorSink,
}

impl Runner {
    /// # Safety
    ///
    /// The ring must have no other consumer.
    pub(super) unsafe fn new(
        ring: Arc<MockRing>,
        request: &QueueRequest,
        interceptor: Option<&Interceptor>,
        errors: ErrorSink,
    ) -> Self {
        let machine = &ring.machine;
        let device_error = Arc::default();
        let is_early = machine.config.quirks.contains(Quirks::EARLY_RETIREMENT);
        let mut wiring = Wiring {
            // SAFETY: the caller's promise is passed on.
            source: Box::new(unsafe { Source::new(Arc::clone(&ring)) }),
            device: Box::new(MockDevice::new(&ring, request, Arc::clone(&device_error))),
            limits: machine.info.limits,
            retirement: if is_early { Retirement::AtLaunch } else { Retirement::AtCompletion },
            ring: Arc::clone(&ring),
        };
        if let Some(intercept) = interceptor {
            wiring = intercept(wiring);
        }
        let source = ObservedSource { source: wiring.source, ring: Arc::clone(&ring) };
        let processor = Processor::new(source, wiring.limits).with_retirement(wiring.retirement);
        let pipeline = ReentrantMutex::new(RefCell::new(Box::new(Pipeline {
            processor,
            device: wiring.device,
        })));
        Self {
            priority: request.priority,
            pipeline,
            is_stopped: false.into(),
            device_error,
            ring,
            errors,
        }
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
        error.packet = Some((fault.id, fault.packet));
        error.dialect = limits.dialect;
        let device_error = self.device_error.lock().take();
        if let Some(DeviceError { address, detail, blame, .. }) = device_error {
            if let Some(obligation) = blame {
                self.ring.audit.note(obligation, fault.id, &detail);
            }
            error.address = address;
            error.detail = Some(detail);
        } else {
            let findings = fault.packet.decode(limits.dialect).validate(limits);
            error.detail = findings.errors().next().map(ToString::to_string);
        }
        self.errors.report(error);
    }

    /// Waits for any poll in progress, and allows no more.
    pub(super) fn stop(&self) {
        let _held = self.pipeline.lock();
        self.ring.order.stopped();
        if !self.is_stopped.swap(true, Relaxed) {
            self.ring.audit.closing(&*self.ring, self.ring.retired(), self.ring.rung());
        }
    }
}
