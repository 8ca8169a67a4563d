//! Planning a graph, and replaying its plan.

use std::ops::Range;

use aql_benches::{Launcher, TIMEOUT};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use hsa_backend::mock::Mock;

use crate::backend::host_side;

/// Groups of three that may overlap, over a few slots that are used again and again.
fn layers(index: usize) -> [Range<usize>; 2] {
    let slot = |index: usize| index % 30..index % 30 + 1;
    [slot(index + 3), slot(index)]
}

/// Each reads all that was written before it, so the dependencies grow with the square of the count.
fn growing(index: usize) -> [Range<usize>; 2] {
    [index..index + 1, 0..index]
}

pub(crate) fn register(criterion: &mut Criterion) {
    let mock = Mock::builder().stepped().build().unwrap();
    let launcher = Launcher::new(&mock).unwrap();
    let mut group = criterion.benchmark_group("graph/plan");
    group.sampling_mode(SamplingMode::Flat);
    let cases = [
        ("layers", layers as fn(_) -> _, 1),
        ("layers-4-queues", layers, 4),
        ("growing", growing, 1),
    ];
    for (name, bytes, queues) in cases {
        for count in [1_000, 10_000] {
            let graph = launcher.graph(count, bytes).unwrap();
            group.throughput(Throughput::Elements(count as u64));
            group.bench_function(BenchmarkId::new(name, count), |bencher| {
                bencher.iter(|| graph.plan_for(queues).unwrap());
            });
        }
    }
    group.finish();

    let batch = launcher.record(255).unwrap();
    criterion.bench_function("graph/replay-255/batch", |bencher| {
        host_side(bencher, &mock, 3, || launcher.queue.submit(&batch, TIMEOUT).unwrap());
    });
    let mut plan = launcher.graph(255, layers).unwrap().plan().unwrap();
    criterion.bench_function("graph/replay-255/plan", |bencher| {
        host_side(bencher, &mock, 3, || plan.submit(&[&launcher.queue], TIMEOUT).unwrap());
    });
}
