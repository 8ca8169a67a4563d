//! Building, decoding and validating.

use std::hint::black_box;

use aql_benches::dispatch;
use aql_core::{
    AgentLimits, BarrierAnd, DeviceAddress, Geometry, KernelDispatch, KernelObject, SignalHandle,
};
use criterion::Criterion;

pub(crate) fn register(criterion: &mut Criterion) {
    let packet = dispatch();
    let limits = AgentLimits::DEFAULT;
    let decode = || black_box(&packet).decode(black_box(limits.dialect));
    let mut group = criterion.benchmark_group("packet");
    group.bench_function("build-dispatch", |bencher| {
        bencher.iter(|| {
            let geometry =
                Geometry::from_work_items(black_box([1920, 1080]), black_box([16, 16])).unwrap();
            KernelDispatch::new(black_box(KernelObject::new(0x1000)), geometry)
                .with_kernarg_address(black_box(DeviceAddress::new(0x2000)))
                .build()
        });
    });
    group.bench_function("build-barrier", |bencher| {
        bencher.iter(|| {
            BarrierAnd::new().with_dependencies(black_box([SignalHandle::new(64); 2])).build()
        });
    });
    group.bench_function("decode", |bencher| bencher.iter(decode));
    group.bench_function("fault", |bencher| {
        bencher.iter(|| decode().fault(black_box(&limits)));
    });
    group.bench_function("validate", |bencher| {
        bencher.iter(|| decode().validate(black_box(&limits)).len());
    });
}
