//! The protocols and the processor, on one thread.

use std::convert::Infallible;
use std::hint::black_box;
use std::task::Poll;
use std::time::{Duration, Instant};

use aql_benches::{RamRing, dispatch};
use aql_core::{
    AgentLimits, BarrierAnd, Decoded, FenceScope, Packet, PacketId, SignalHandle, Status,
};
use aql_queue::{
    Activity, Consumer, ConsumerRing, Device, LaunchOutcome, Processor, Producer, ProducerRing,
    Protocol,
};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};

pub(crate) fn register(criterion: &mut Criterion) {
    let ring = RamRing::new();
    // SAFETY: each pair of ends is dropped, with the ring empty, before the next is made.
    unsafe {
        submit(criterion, "single", ring.single());
        submit(criterion, "ordered", ring.ordered());
        submit(criterion, "standard", ring.standard());
        process(criterion, ring.single());
    }
    sustained(criterion);
}

/// Fills the ring in batches.
fn lap<R: ProducerRing>(producer: &Producer<R, impl Protocol<R>>, batch: &[Packet]) -> Duration {
    let start = Instant::now();
    for _ in 0..RamRing::SLOTS / batch.len() {
        // SAFETY: nothing here follows an address.
        unsafe { producer.try_submit(black_box(batch)) }.unwrap();
    }
    start.elapsed()
}

fn empty(consumer: &mut Consumer<impl ConsumerRing>) {
    assert_eq!(consumer.drain(usize::MAX, |_, _| ()), RamRing::SLOTS);
}

/// The time for `count` items, scaled from enough whole laps of the ring.
fn in_laps(count: u64, per_lap: usize, lap: impl FnMut() -> Duration) -> Duration {
    let laps = count.div_ceil(per_lap as u64);
    let total: Duration = std::iter::repeat_with(lap).take(laps as usize).sum();
    total.mul_f64(count as f64 / (laps * per_lap as u64) as f64)
}

fn submit<R: ProducerRing + ConsumerRing>(
    criterion: &mut Criterion,
    protocol: &str,
    (producer, mut consumer): (Producer<R, impl Protocol<R>>, Consumer<R>),
) {
    let mut group = criterion.benchmark_group(format!("submit/{protocol}"));
    for length in [1, 4, 16, 64, 256, 1024] {
        let batch = vec![dispatch(); length];
        group.throughput(Throughput::Elements(length as u64));
        group.bench_function(BenchmarkId::from_parameter(length), |bencher| {
            bencher.iter_custom(|batches| {
                in_laps(batches, RamRing::SLOTS / length, || {
                    let elapsed = lap(&producer, &batch);
                    empty(&mut consumer);
                    elapsed
                })
            });
        });
    }
}

/// Submitting and consuming, on a fresh ring each time: the cost must not grow with the count.
fn sustained(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sustained/ring");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for packets in [1_000_000u64, 10_000_000] {
        let laps = packets.div_ceil(RamRing::SLOTS as u64);
        group.throughput(Throughput::Elements(laps * RamRing::SLOTS as u64));
        group.bench_function(BenchmarkId::from_parameter(packets), |bencher| {
            bencher.iter(|| {
                let ring = RamRing::new();
                // SAFETY: these are its only ends, and they are dropped first.
                let (producer, mut consumer) = unsafe { ring.ordered() };
                for _ in 0..laps {
                    lap(&producer, &[dispatch()]);
                    empty(&mut consumer);
                }
            });
        });
    }
}

fn process<R: ProducerRing + ConsumerRing>(
    criterion: &mut Criterion,
    (producer, consumer): (Producer<R, impl Protocol<R>>, Consumer<R>),
) {
    let mut processor = Processor::<_, _, 8>::new(consumer, black_box(AgentLimits::DEFAULT));
    let barrier = BarrierAnd::new().with_dependencies([SignalHandle::new(64)]).build();
    for (name, packet) in [("processor/dispatch", dispatch()), ("processor/barrier", barrier)] {
        criterion.bench_function(name, |bencher| {
            bencher.iter_custom(|packets| {
                in_laps(packets, RamRing::SLOTS, || {
                    lap(&producer, &[packet; 64]);
                    let start = Instant::now();
                    while processor.poll(&mut Instantaneous).unwrap() != Activity::Idle {}
                    start.elapsed()
                })
            });
        });
    }
}

struct Instantaneous;

impl Device for Instantaneous {
    type Job = Infallible;

    fn launch(
        &mut self,
        id: PacketId,
        packet: &Decoded,
    ) -> Result<LaunchOutcome<Infallible>, Status> {
        black_box((id, packet));
        Ok(LaunchOutcome::Done)
    }

    fn poll(&mut self, job: &mut Infallible) -> Result<Poll<()>, Status> {
        match *job {}
    }

    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        Ok(black_box(0))
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        Ok(())
    }

    fn acquire(&mut self, _: FenceScope) {}

    fn release(&mut self, _: FenceScope) {}
}
