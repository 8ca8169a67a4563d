//! Random safe calls from several threads, on queues that fail and whose callbacks and handlers drop
//! things. Nothing may crash, outlast its deadline or leak.
//!
//! `STRESS_SECONDS` says for how long, and `STRESS_SEED` where to start. The count of live memory is
//! the process's, so the two tests must not run at once.

#[path = "common/counting.rs"]
mod counting;

use std::env;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use aql_core::{AgentDispatch, FenceScope, Status};
use fastrand::Rng;
use hsa_backend::driver::poll;
use hsa_backend::mock::Mock;
use hsa_backend::{
    Agent, Batch, Buffer, Error, Event, Handlers, MemoryKind, Queue, Signal, StillRunning, Stream,
    Timeline, Until, Wait, WaitMode,
};

/// Only a hang takes this long.
const LONG: Duration = Duration::from_secs(60);
/// Deadlines are of 2 ms at most. A busy machine explains no more lateness than this.
const LATE: Duration = Duration::from_secs(5);
const THREADS: u64 = 4;
const CALLS: usize = 300;

/// A few handles, which any thread may use, replace or drop.
struct Slots<T>([Mutex<Option<T>>; 4]);

impl<T> Slots<T> {
    fn new() -> Self {
        Self([const { Mutex::new(None) }; _])
    }

    fn replace(&self, rng: &mut Rng, new: Option<T>) -> Option<T> {
        std::mem::replace(&mut self.0[rng.usize(..4)].lock().unwrap(), new)
    }

    fn get(&self, rng: &mut Rng) -> Option<T>
    where
        T: Clone,
    {
        self.0[rng.usize(..4)].lock().unwrap().clone()
    }
}

struct World {
    agent: Agent,
    queues: Slots<Arc<Queue>>,
    signals: Slots<Signal>,
    buffers: Slots<Buffer>,
    streams: Slots<Stream>,
    events: Slots<Event>,
    timeline: Timeline,
    waits: Slots<Wait<()>>,
    /// Each callback and handler holds a clone, so a leaked one shows.
    token: Arc<()>,
}

/// Runs a call that takes a deadline.
fn timely<T>(rng: &mut Rng, call: impl FnOnce(Duration) -> T) -> T {
    let start = Instant::now();
    let result = call(Duration::from_micros(rng.u64(..2000) * rng.u64(..2)));
    assert!(start.elapsed() < LATE, "a call took {:?}", start.elapsed());
    result
}

/// A stop may find work or a handler unfinished, but nothing else may go wrong.
fn expect_stop(outcome: Result<(), Error>) {
    use StillRunning::{Handler, Work};
    assert!(matches!(outcome, Ok(()) | Err(Error::StillRunning(Work | Handler))), "{outcome:?}");
}

impl World {
    /// Gives `None` if a handle was missing, or the agent or the queue had stopped.
    fn call(self: &Arc<Self>, rng: &mut Rng) -> Option<()> {
        match rng.u32(..130) {
            0..10 => {
                let queue = self.new_queue(rng)?;
                self.queues.replace(rng, Some(queue.into()));
            }
            10..18 => drop(self.signals.replace(rng, self.agent.signal(1).ok())),
            18..22 => drop(
                self.buffers.replace(rng, self.agent.allocate(MemoryKind::FineGrained, 64).ok()),
            ),
            22..50 => {
                let (queue, batch) = (self.queues.get(rng)?, self.new_batch(rng)?);
                let submission = timely(rng, |deadline| queue.submit(&batch, deadline).ok())?;
                self.events.replace(rng, Some(submission.into()));
            }
            50..60 => self.signals.get(rng)?.store(rng.i64(0..2)),
            60..85 => self.wait(rng)?,
            85..87 => {
                let queue = self.queues.get(rng)?;
                timely(rng, |deadline| drop(queue.reserve(3, deadline)));
            }
            87..100 => self.stop_something(rng)?,
            100..105 => {
                let after = [self.events.get(rng)?];
                let copy =
                    self.agent.copy(&self.buffers.get(rng)?, &self.buffers.get(rng)?, &after);
                self.events.replace(rng, copy.ok());
            }
            _ => self.use_stream(rng)?,
        }
        Some(())
    }

    fn new_queue(self: &Arc<Self>, rng: &mut Rng) -> Option<Queue> {
        let meddler = |rng: &mut Rng| {
            let world = Arc::downgrade(self);
            let token = Arc::clone(&self.token);
            let mut rng = rng.fork();
            move || {
                let _held = &token;
                let world = Weak::upgrade(&world)?;
                if rng.bool() { world.stop_something(&mut rng) } else { world.wait(&mut rng) }
            }
        };
        let mut callback = meddler(rng);
        let builder = self.agent.queue().size(64).on_error(move |_| _ = callback());
        if rng.bool() {
            return builder.build().ok();
        }
        let mut handler = meddler(rng);
        let mut rng = rng.fork();
        let handlers = Handlers::new().on(0, move |_| {
            handler();
            if rng.u32(..20) == 0 { Err(Status::ERROR) } else { Ok(0) }
        });
        builder.serve(handlers).build().ok()
    }

    /// The stream is dropped if a call fails, or if it takes the place of another.
    fn use_stream(&self, rng: &mut Rng) -> Option<()> {
        let builder = self.agent.queue().size(64);
        let builder = if rng.bool() { builder.timeline(&self.timeline, "") } else { builder };
        let mut stream = self.streams.replace(rng, None).or_else(|| builder.build_stream().ok())?;
        let (buffer, event) = (self.buffers.get(rng)?, self.events.get(rng)?);
        let (signal, batch) = (self.signals.get(rng)?, self.new_batch(rng)?);
        let (choice, mut recorded) = (rng.u32(..20), None);
        let outcome = timely(rng, |deadline| match choice {
            0 => stream.wait_for(&signal, deadline),
            1..4 => stream.wait_for(event, deadline),
            4..10 => stream.fill(&buffer, &0_u8, deadline),
            10..12 => stream.submit(&batch, deadline),
            12..15 => Ok(stream.synchronize(deadline)?),
            _ => stream.record(deadline).map(|event| recorded = Some(event)),
        });
        self.timeline.clear();
        outcome.ok()?;
        self.streams.replace(rng, Some(stream));
        self.events.replace(rng, Some(recorded?)).map(drop)
    }

    fn new_batch(&self, rng: &mut Rng) -> Option<Batch> {
        let mut batch = self.agent.batch();
        for _ in 0..rng.u32(..4) {
            let mut step = match rng.u32(..30) {
                0 => batch.marker().acquire(FenceScope::Undefined),
                1..5 => batch.wait_all(&[&self.signals.get(rng)?]),
                5..8 => batch.wait_for(&self.events.get(rng)?).ok()?,
                // SAFETY: the packet holds no address. A queue with no handlers refuses it.
                8..13 => unsafe { batch.packet(AgentDispatch::new(0)) }.unwrap(),
                13..16 => batch.marker().concurrent(),
                _ => batch.marker(),
            };
            if let Some(signal) = self.signals.get(rng).filter(|_| rng.bool()) {
                step = step.signal(&signal);
            }
            self.buffers.get(rng).into_iter().fold(step, |step, buffer| step.retain(&buffer));
        }
        Some(batch)
    }

    fn wait(&self, rng: &mut Rng) -> Option<()> {
        let signal = self.signals.get(rng)?;
        let event = self.events.get(rng)?;
        match rng.u32(..6) {
            0 => timely(rng, |deadline| drop(event.wait(deadline))),
            1 => timely(rng, |deadline| drop(event.finished(deadline).block())),
            2 => timely(rng, |deadline| drop(signal.wait(Until::ZERO, deadline))),
            3 => {
                let either = [(&signal, Until::ZERO), (&self.signals.get(rng)?, Until::ZERO)];
                timely(rng, |deadline| drop(Signal::wait_any(WaitMode::Sleep, &either, deadline)));
            }
            4 => {
                let queue = self.queues.get(rng)?;
                timely(rng, |deadline| drop(queue.wait(&signal, Until::ZERO, deadline)));
            }
            _ => {
                let mut wait =
                    self.waits.replace(rng, None).unwrap_or_else(|| event.finished(LONG));
                if Pin::new(&mut wait).poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                    self.waits.replace(rng, Some(wait));
                }
            }
        }
        Some(())
    }

    fn stop_something(&self, rng: &mut Rng) -> Option<()> {
        match rng.u32(..300) {
            0 => expect_stop(self.agent.shut_down()),
            1..30 => expect_stop(self.queues.get(rng)?.inactivate()),
            30..120 => expect_stop(Arc::into_inner(self.queues.replace(rng, None)?)?.close()),
            120..180 => drop(self.signals.replace(rng, None)),
            180..240 => drop(self.buffers.replace(rng, None)),
            _ => drop(self.waits.replace(rng, None)),
        }
        Some(())
    }
}

fn round(agent: Agent, seed: u64) {
    let token = Arc::new(());
    let world = Arc::new(World {
        agent: agent.clone(),
        queues: Slots::new(),
        signals: Slots::new(),
        buffers: Slots::new(),
        streams: Slots::new(),
        events: Slots::new(),
        timeline: Timeline::new(),
        waits: Slots::new(),
        token: Arc::clone(&token),
    });
    let (report, reports) = mpsc::channel();
    for (index, (world, report)) in
        (0..).zip(std::iter::repeat_n((world, report), THREADS as usize))
    {
        let mut rng = Rng::with_seed(seed * THREADS + index);
        thread::spawn(move || {
            (0..CALLS).for_each(|_| _ = world.call(&mut rng));
            drop(world);
            report.send(()).unwrap();
        });
    }
    for _ in 0..THREADS {
        reports.recv_timeout(LONG).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
    let is_freed = poll(LONG, || (Arc::strong_count(&token) == 1).then_some(()));
    assert!(is_freed.is_some(), "seed {seed}: a callback or a handler is never dropped");
    // Copies and dropped streams may be waiting for signals that nobody has any more.
    expect_stop(agent.shut_down());
}

fn stress(open: impl Fn(u64) -> Agent) {
    /// Tables of locks and of failed queues may grow a little. Each round makes some 40 signals.
    const SLACK: usize = 30;
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    // A panic in a callback or a handler would be caught, and go unnoticed.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        hook(panic);
        std::process::abort();
    }));

    let first = setting("STRESS_SEED", 0);
    round(open(first), first);
    let blocks = counting::live_blocks();
    let end = Instant::now() + Duration::from_secs(setting("STRESS_SECONDS", 2));
    let mut seed = first;
    while seed < first + 5 || Instant::now() < end {
        seed += 1;
        round(open(seed), seed);
    }
    let leaked = || counting::live_blocks().saturating_sub(blocks);
    assert!(
        poll(LONG, || (leaked() <= SLACK).then_some(())).is_some(),
        "{} blocks leaked",
        leaked()
    );
    println!("{} rounds of {} calls", seed - first, THREADS as usize * CALLS);
}

#[test]
fn on_the_mock() {
    stress(|seed| Mock::builder().awkward(seed).build().unwrap().agent());
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn on_rocm() {
    stress(|_| hsa_backend::rocm::open(0).unwrap());
}
