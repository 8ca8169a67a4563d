//! Two queues of different priority, each served by an async task, on a core that sleeps when both
//! are idle. A timer interrupt plays the host.
//!
//! Each task has an executor of its own interrupt priority, so urgent work preempts a bulk job. It
//! exits with 0 if no urgent packet had to wait for bulk work, and no idle queue was polled.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;
use core::task::Poll;

use aql_core::{AgentDispatch, AgentLimits, Decoded, FenceScope, PacketId, SignalHandle, Status};
use aql_queue::{Activity, Device, LaunchOutcome, Processor, StaticRing};
use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use embassy_executor::InterruptExecutor;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;

const TICKS: u32 = 400;
/// Every so many ticks, the host submits a batch of long jobs.
const BULK_INTERVAL: u32 = 40;
const BULK_BATCH: u32 = 8;

struct Queue {
    ring: StaticRing<16>,
    /// It remembers a ring that comes between a task's last poll and its wait.
    doorbell: Signal<CriticalSectionRawMutex, ()>,
    executor: InterruptExecutor,
    /// The completion signal of all its packets: how many are unfinished.
    unfinished: AtomicU32,
    steps: AtomicU32,
    idle_polls: AtomicU32,
}

static URGENT: Queue = Queue::new(|_| URGENT.doorbell.signal(()));
static BULK: Queue = Queue::new(|_| BULK.doorbell.signal(()));

impl Queue {
    const fn new(doorbell: fn(PacketId)) -> Self {
        Self {
            ring: StaticRing::new().with_doorbell(doorbell),
            doorbell: Signal::new(),
            executor: InterruptExecutor::new(),
            unfinished: AtomicU32::new(0),
            steps: AtomicU32::new(0),
            idle_polls: AtomicU32::new(0),
        }
    }

    fn submit(&self, steps: u64) {
        let call = AgentDispatch::new(0).with_args([steps, 0, 0, 0]);
        let packet = call.with_completion_signal(SignalHandle::new(64)).build();
        self.unfinished.fetch_add(1, Relaxed);
        // SAFETY: the device follows no address.
        unsafe { self.ring.producer().try_submit(&[packet]) }.unwrap();
    }
}

#[embassy_executor::task(pool_size = 2)]
async fn serve(mut queue: &'static Queue) {
    let mut limits = AgentLimits::DEFAULT;
    limits.agent_dispatch = true;
    let mut processor = Processor::<_, _, 2>::new(queue.ring.consumer().unwrap(), limits);
    loop {
        match processor.poll_with_budget(&mut queue, 1).unwrap() {
            // Other tasks of this priority get their turn.
            Activity::Running | Activity::Progressed => embassy_futures::yield_now().await,
            // If barriers waited for signals, whoever changed one would ring too.
            Activity::Idle | Activity::Blocked => {
                queue.idle_polls.fetch_add(1, Relaxed);
                queue.doorbell.wait().await;
            }
        }
    }
}

impl Device for &Queue {
    /// The steps left.
    type Job = u64;

    fn launch(&mut self, _: PacketId, packet: &Decoded) -> Result<LaunchOutcome<u64>, Status> {
        let Decoded::AgentDispatch(call) = packet else {
            return Err(Status::INVALID_PACKET_FORMAT);
        };
        Ok(LaunchOutcome::Running(call.args()[0]))
    }

    fn poll(&mut self, left: &mut u64) -> Result<Poll<()>, Status> {
        cortex_m::asm::delay(200);
        self.steps.fetch_add(1, Relaxed);
        *left = left.saturating_sub(1);
        Ok(if *left == 0 { Poll::Ready(()) } else { Poll::Pending })
    }

    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        Ok(self.unfinished.load(Relaxed).into())
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        self.unfinished.fetch_sub(1, Relaxed);
        if core::ptr::eq(*self, &URGENT) {
            let steps = BULK.steps.load(Relaxed);
            assert_eq!(steps, BULK_STEPS_AT_TICK.load(Relaxed), "urgent work waited for bulk work");
            OVERTAKES.fetch_add((BULK.unfinished.load(Relaxed) > 0).into(), Relaxed);
        }
        Ok(())
    }

    fn acquire(&mut self, _: FenceScope) {}

    fn release(&mut self, _: FenceScope) {}
}

static TICK: AtomicU32 = AtomicU32::new(0);
static BULK_STEPS_AT_TICK: AtomicU32 = AtomicU32::new(0);
/// The urgent packets that completed while bulk work was unfinished.
static OVERTAKES: AtomicU32 = AtomicU32::new(0);

#[exception]
fn SysTick() {
    let tick = TICK.fetch_add(1, Relaxed);
    if tick < TICKS {
        if tick.is_multiple_of(BULK_INTERVAL) {
            (0..BULK_BATCH).for_each(|_| BULK.submit(50));
        }
        BULK_STEPS_AT_TICK.store(BULK.steps.load(Relaxed), Relaxed);
        URGENT.submit(2);
    }
}

/// An interrupt that no device of the board raises here, and which therefore runs an executor.
#[derive(Clone, Copy)]
struct Irq(u16);

// SAFETY: each number is a different interrupt of the board.
unsafe impl InterruptNumber for Irq {
    fn number(self) -> u16 {
        self.0
    }
}

/// By interrupt number, with that interrupt's priority. Less is more urgent, and the timer has 0.
static QUEUES: [(&Queue, u8); 2] = [(&URGENT, 0x40), (&BULK, 0x80)];

#[exception]
unsafe fn DefaultHandler(irq: i16) {
    // SAFETY: this is the handler of that executor's interrupt, which `start` has unmasked.
    unsafe { QUEUES[irq as usize].0.executor.on_interrupt() }
}

#[entry]
fn main() -> ! {
    let mut core = cortex_m::Peripherals::take().unwrap();
    for (irq, (queue, priority)) in (0..).map(Irq).zip(QUEUES) {
        // SAFETY: no critical section here rests on priorities.
        unsafe { core.NVIC.set_priority(irq, priority) };
        queue.executor.start(irq).spawn(serve(queue).unwrap());
    }
    core.SYST.set_clock_source(SystClkSource::Core);
    core.SYST.set_reload(5000);
    core.SYST.clear_current();
    core.SYST.enable_interrupt();
    core.SYST.enable_counter();

    // This runs only while both tasks wait.
    let mut sleeps = 0;
    while TICK.load(Relaxed) <= TICKS {
        cortex_m::asm::wfi();
        sleeps += 1;
    }

    let overtakes = OVERTAKES.load(Relaxed);
    let batches = TICKS / BULK_INTERVAL;
    semihosting::println!(
        "served {TICKS} urgent and {} bulk packets: {overtakes} overtook bulk work, and the core slept {sleeps} times",
        batches * BULK_BATCH,
    );
    assert_eq!(QUEUES.map(|(queue, _)| queue.unfinished.load(Relaxed)), [0, 0]);
    assert!(overtakes > batches, "the queues hardly met");
    assert!((TICKS / 2..=TICKS + 1).contains(&sleeps), "the core did not sleep from tick to tick");
    // Each task finds its queue idle at the start, and then at most twice for a tick's doorbells.
    assert!(
        URGENT.idle_polls.load(Relaxed) <= 2 * TICKS + 1
            && BULK.idle_polls.load(Relaxed) <= 2 * batches + 1
    );
    semihosting::process::exit(0)
}
