//! Criterion benchmarks: `cargo bench -p aql-benches`, or add `-- FILTER` for some.

mod backend;
mod failure;
mod graph;
mod packets;
mod ring;
mod shader;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(30)
        .configure_from_args();
    packets::register(&mut criterion);
    ring::register(&mut criterion);
    backend::register(&mut criterion);
    graph::register(&mut criterion);
    failure::register(&mut criterion);
    shader::register(&mut criterion);
    criterion.final_summary();
}
