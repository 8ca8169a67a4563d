//! Work that runs in the order in which it is asked for.
//!
//! This file chooses the fences. How a queue holds the steps is in `queue/append` and `queue/segment`.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use aql_core::FenceScope;
use zerocopy::{Immutable, IntoBytes};

use crate::copy::{Job, Source};
use crate::deadline::Countdown;
use crate::launch::{LaunchCache, Needs};
use crate::queue::{Kernargs, StreamStep, drop_when_idle};
use crate::system::HostWrites;
use crate::{
    Batch, Buffer, Deadline, Event, Launch, Queue, QueueHandle, Submission, SubmitError, WaitError,
};

/// Launches, copies and waits that run one after another, as on a HIP stream.
///
/// ```
/// # use std::time::Duration;
/// # use hsa_backend::{MemoryKind, mock::Mock};
/// # let (agent, timeout) = (Mock::new().agent(), Duration::from_secs(10));
/// let mut stream = agent.stream()?;
/// let device = agent.allocate_uninit(MemoryKind::Device, 64)?;
/// let host = agent.allocate(MemoryKind::FineGrained, 8)?;
///
/// stream.fill(&device, &7_u32, timeout)?;
/// stream.label("read back").copy(&host, &device.view(16, 8)?, timeout)?;
/// stream.synchronize(timeout)?;
/// assert_eq!(host.read::<[u32; 2]>(0)?, [7, 7]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Each step sees the writes of the earlier steps, of the host before the call, and of the work behind
/// any event that the stream has waited for. The host sees the stream's writes once it has
/// [synchronized](Self::synchronize), or waited for a later [event](Self::record). A launch has no signal, and has agent-scope fences
/// wherever those are enough.
///
/// A call waits only while the ring is full, until its deadline. If it fails, its step does not run,
/// except for the first parts of a batch that is [longer than the ring](SubmitError::Incomplete).
/// The stream keeps alive what its steps name. It lets go within a second of the end of its work, and
/// as it goes, every 128 steps or sooner. If it waits for work that fails, it stops within a second,
/// with that work's error. A wait for a [`Signal`](crate::Signal) never stops it.
///
/// Dropping it lets its work finish, without waiting for that. To abandon the work,
/// [`inactivate`](QueueHandle::inactivate) it first.
pub struct Stream {
    /// It outlives the stream until its work has finished.
    queue: Arc<Queue>,
    /// What the latest system-scope acquire has seen. `None` if the next launch needs one anyway.
    acquired: Option<HostWrites>,
    /// The next copy waits for this one first, so the copy thread has only one signal to watch.
    latest_copy: Option<Event>,
    /// Its latest segment or batch. The mock's race detector must see the wait for that, even if the
    /// queue has released it.
    latest: Option<Submission>,
    /// The label of the next step, or empty.
    label: String,
    launches: LaunchCache,
}

impl Stream {
    pub(crate) fn new(queue: Queue) -> Self {
        Self {
            queue: Arc::new(queue),
            acquired: None,
            latest_copy: None,
            latest: None,
            label: String::new(),
            launches: LaunchCache::new(),
        }
    }

    /// Says what errors and [timelines](crate::Timeline) are to call the next launch, copy, fill or wait.
    /// A batch or a plan uses the label up, and its steps keep their own.
    pub fn label(&mut self, label: &str) -> &mut Self {
        label.clone_into(&mut self.label);
        self
    }

    /// Runs a kernel.
    ///
    /// # Safety
    ///
    /// The kernel must be sound to run with these arguments: it must stay within its buffers. Other
    /// memory that it uses must be [retained](Launch::retaining), or stay alive until it has finished.
    #[inline]
    pub unsafe fn launch(
        &mut self,
        launch: &Launch<'_>,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        // SAFETY: the caller's promise is passed on.
        self.step(|stream| unsafe { stream.append_launch(launch, deadline.into()) })
    }

    /// Copies all of `from` to `to`, as [`Agent::copy`](crate::Agent::copy) does.
    pub fn copy(
        &mut self,
        to: &Buffer,
        from: &Buffer,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        self.step(|stream| stream.append_copy(to, Source::Buffer(from.clone()), deadline.into()))
    }

    /// Fills `to` with repeats of `pattern`, as [`Agent::fill`](crate::Agent::fill) does.
    pub fn fill<T: IntoBytes + Immutable + ?Sized>(
        &mut self,
        to: &Buffer,
        pattern: &T,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        let source = Source::Pattern(pattern.as_bytes().into());
        self.step(|stream| stream.append_copy(to, source, deadline.into()))
    }

    /// Holds back the later steps until `event` has happened. The host does not wait for that.
    pub fn wait_for(
        &mut self,
        event: impl Into<Event>,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        self.step(|stream| stream.append_wait(&event.into(), deadline.into()))
    }

    /// Runs a batch of any length, after the earlier steps and before the later ones.
    ///
    /// # Errors
    ///
    /// As for [`Queue::submit_in_parts`].
    pub fn submit(
        &mut self,
        batch: &Batch,
        deadline: impl Into<Deadline>,
    ) -> Result<(), SubmitError> {
        self.submit_in_turn(deadline.into(), |queue, deadline| {
            queue.submit_in_parts(batch, deadline)
        })
    }

    /// Gives the event that happens when all steps so far have finished.
    pub fn record(&mut self, deadline: impl Into<Deadline>) -> Result<Event, SubmitError> {
        // Whoever waits for it may then write to what the stream has cached, by any means.
        self.acquired = None;
        self.queue.checkpoint(deadline.into()).map(Event::from)
    }

    /// Sleeps until all steps so far have finished. After a timeout,
    /// [`position`](QueueHandle::position) says where the stream stands.
    pub fn synchronize(&mut self, deadline: impl Into<Deadline>) -> Result<(), WaitError> {
        self.acquired = None;
        let mut countdown = Countdown::new(deadline.into());
        let held = self.queue.end_of_work(countdown.rest())?;
        held.as_ref().or(self.latest.as_ref()).map_or(Ok(()), |end| end.wait(countdown.rest()))
    }

    /// Has `submit` give the queue a batch, behind a checkpoint that orders it after the earlier steps.
    pub(crate) fn submit_in_turn(
        &mut self,
        deadline: Deadline,
        submit: impl FnOnce(&Queue, Deadline) -> Result<Submission, SubmitError>,
    ) -> Result<(), SubmitError> {
        self.step(|stream| {
            let mut countdown = Countdown::new(deadline);
            stream.record(countdown.rest())?;
            stream.latest = Some(submit(&stream.queue, countdown.rest())?);
            Ok(())
        })
    }

    /// Adds a step, which uses up the label.
    #[inline]
    fn step(
        &mut self,
        append: impl FnOnce(&mut Self) -> Result<(), SubmitError>,
    ) -> Result<(), SubmitError> {
        let outcome = append(self);
        self.label.clear();
        outcome
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    unsafe fn append_launch(
        &mut self,
        launch: &Launch<'_>,
        deadline: Deadline,
    ) -> Result<(), SubmitError> {
        let agent = self.queue.agent();
        agent.check_owns(launch.kernel.agent(), "kernel")?;
        let writer = launch.kernel.writer()?;
        let (dispatch, segment) = self.launches.prepare(launch, agent.limits())?;
        if writer.hidden.has_work(launch.supplied) {
            let mut needs = Needs::default();
            writer.hidden.add_needs(segment, launch.supplied, &mut needs);
            if !needs.printf.is_empty() {
                // SAFETY: the caller's promise is passed on.
                return unsafe { self.launch_as_batch(launch, deadline) };
            }
            writer.hidden.write(segment, &self.queue.environment(&needs), launch.supplied)?;
        }

        let writes = Some(agent.system().host_writes());
        let mut may_be_stale = self.acquired != writes || agent.caches_fine_grained_memory();
        let mut has_foreign_buffer = false;
        launch.visit_buffers(|buffer| {
            may_be_stale |= buffer.is_exposed();
            has_foreign_buffer |= buffer.agent() != agent;
        });
        if has_foreign_buffer {
            launch.buffers().try_for_each(|buffer| buffer.check_usable_by(agent))?;
        }
        let acquire = if may_be_stale { FenceScope::System } else { FenceScope::Agent };
        let kernargs = Kernargs { bytes: segment, align: writer.align };
        let step = StreamStep::Launch { launch, dispatch, kernargs, acquire };
        // SAFETY: the kernel and the buffers are checked above, and the caller vouches for the rest.
        unsafe { self.queue.append(&step, non_empty(&self.label), &mut self.latest, deadline) }?;
        self.acquired = writes;
        Ok(())
    }

    /// For a kernel with buffered `printf`, since only a batch waits for that to be printed.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[cold]
    unsafe fn launch_as_batch(
        &mut self,
        launch: &Launch<'_>,
        deadline: Deadline,
    ) -> Result<(), SubmitError> {
        launch.buffers().try_for_each(|buffer| buffer.check_usable_by(self.agent()))?;
        let mut batch = self.agent().batch();
        // SAFETY: the caller's promise is passed on.
        let step = unsafe { batch.launch(launch) }?;
        if let Some(label) = non_empty(&self.label) {
            step.label(label);
        }
        self.submit(&batch, deadline)
    }

    fn append_wait(&mut self, event: &Event, deadline: Deadline) -> Result<(), SubmitError> {
        self.check()?;
        self.acquired = None;
        let Some(signal) = event.dependency_of(self.agent())? else { return Ok(()) };
        signal.check_usable_by(self.agent())?;
        let step = StreamStep::Wait(&signal);
        // SAFETY: the signal is checked above.
        unsafe { self.queue.append(&step, non_empty(&self.label), &mut self.latest, deadline) }
    }

    fn append_copy(
        &mut self,
        to: &Buffer,
        source: Source,
        deadline: Deadline,
    ) -> Result<(), SubmitError> {
        let job = Job::new(self.agent(), to, source)?
            .described(non_empty(&self.label), self.core.track.clone());
        let mut countdown = Countdown::new(deadline);
        let done = job.done().clone();
        let may_start_now = !self.agent().system().detects_races() && self.core.is_idle();
        let earlier = if may_start_now { None } else { Some(self.record(countdown.rest())?) };
        // The copy starts last, so that it does not run if there is no room for the wait.
        self.append_wait(&Event::from(&done), countdown.rest())?;
        let after = self.latest_copy.take().into_iter().chain(earlier);
        self.latest_copy = Some(job.after(after).start()?);
        Ok(())
    }
}

#[inline]
fn non_empty(label: &str) -> Option<&str> {
    Some(label).filter(|label| !label.is_empty())
}

impl Deref for Stream {
    type Target = QueueHandle;

    #[inline]
    fn deref(&self) -> &QueueHandle {
        &self.queue
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.core.is_idle() {
            // If the ring is full, the cleanup timer adds the checkpoint later.
            let _ = self.queue.checkpoint(Duration::ZERO.into());
            drop_when_idle(&self.queue);
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.queue).finish()
    }
}
