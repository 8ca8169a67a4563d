//! The suite's `vector_add` on the mock: its machine code, interpreted, against its twin.

use aql_benches::TIMEOUT;
use aql_core::Geometry;
use criterion::{Criterion, SamplingMode};
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Launch, MemoryKind};

const COUNT: u32 = 1 << 20;

pub(crate) fn register(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("vector_add");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    // Device memory goes through the mock's caches, which costs both the same.
    for (memory, kind) in
        [("device", MemoryKind::Device), ("fine-grained", MemoryKind::FineGrained)]
    {
        for how in ["twin", "interpreted"] {
            let mock = Mock::builder().interpreter(aql_shader::Interpreter).build().unwrap();
            if how == "twin" {
                aql_conformance::register_twins(&mock);
            }
            let agent = mock.agent();
            let code = aql_kernels::code_object(&agent.info().isa).unwrap();
            // SAFETY: the mock checks every address.
            let kernel = unsafe { agent.load(code) }.unwrap().kernel("vector_add").unwrap();
            let queue = agent.queue().build().unwrap();
            let [input, sum] = [(); 2].map(|()| agent.allocate(kind, 4 * COUNT as usize).unwrap());
            let other = agent.allocate(kind, input.len()).unwrap();
            input.write(0, &vec![1.5_f32; COUNT as usize][..]).unwrap();
            let args = [(&input).into(), (&other).into(), (&sum).into(), Arg::of(&COUNT)];
            let grid = Geometry::from_work_items([COUNT.into()], [256]).unwrap();
            let launch = Launch::new(&kernel, grid, &args);
            group.bench_function(format!("{memory}/{how}"), |bencher| {
                bencher.iter(|| {
                    // SAFETY: as above.
                    unsafe { queue.launch(&launch, TIMEOUT) }.unwrap().wait(TIMEOUT).unwrap();
                });
                assert_eq!(sum.read::<f32>(sum.len() - 4).unwrap(), 1.5);
            });
        }
    }
}
