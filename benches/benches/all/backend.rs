//! Typed submission, and the mock.

use std::time::{Duration, Instant};

use aql_benches::{Launcher, TIMEOUT};
use aql_core::BarrierAnd;
use aql_queue::Activity;
use criterion::{Bencher, BenchmarkId, Criterion, SamplingMode, Throughput};
use hsa_backend::mock::Mock;
use hsa_backend::{Submission, WaitMode};

pub(crate) fn register(criterion: &mut Criterion) {
    let mock = Mock::builder().stepped().build().unwrap();
    let launcher = Launcher::new(&mock).unwrap();
    let batch = launcher.record(64).unwrap();
    criterion.bench_function("typed/launch", |bencher| {
        host_side(bencher, &mock, 256, || launcher.launch().unwrap());
    });
    criterion.bench_function("typed/replay-64", |bencher| {
        host_side(bencher, &mock, 8, || launcher.queue.submit(&batch, TIMEOUT).unwrap());
    });

    let threaded = Launcher::new(&Mock::new()).unwrap();
    for (name, mode) in [("round-trip/spin", WaitMode::Spin), ("round-trip/sleep", WaitMode::Sleep)]
    {
        criterion.bench_function(name, |bencher| {
            bencher.iter(|| threaded.launch().unwrap().wait_as(mode, TIMEOUT).unwrap());
        });
    }
    sustained(criterion);
}

/// Times `submit` alone. The mock catches up, untimed, after every `burst` calls.
pub(crate) fn host_side(
    bencher: &mut Bencher<'_>,
    mock: &Mock,
    burst: u64,
    mut submit: impl FnMut() -> Submission,
) {
    bencher.iter_custom(|count| {
        let mut total = Duration::ZERO;
        for done in (0..count).step_by(burst as usize) {
            let start = Instant::now();
            (0..burst.min(count - done)).for_each(|_| drop(submit()));
            total += start.elapsed();
            while mock.step() != Activity::Idle {}
        }
        total
    });
}

/// Submitting and running, on a fresh mock each time: the cost must not grow with the count.
fn sustained(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sustained/mock");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for packets in [1_000_000u64, 10_000_000] {
        group.throughput(Throughput::Elements(packets));
        group.bench_function(BenchmarkId::from_parameter(packets), |bencher| {
            bencher.iter(|| {
                let mock = Mock::builder().stepped().build().unwrap();
                let queue = mock.agent().queue().build().unwrap();
                let batch = [BarrierAnd::new().build(); 500];
                for _ in 0..packets / 500 {
                    // SAFETY: the packets hold no address.
                    unsafe { queue.submit_packets(&batch, TIMEOUT) }.unwrap();
                    while mock.step() != Activity::Idle {}
                }
                assert_eq!(queue.read_index().get(), packets);
            });
        });
    }
}
