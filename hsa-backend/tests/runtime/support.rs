use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Weak};
use std::time::Duration;

use aql_core::Geometry;
use aql_queue::Activity;
use hsa_backend::driver::poll;
use hsa_backend::mock::{Mock, MockBuilder};
use hsa_backend::{
    Agent, Arg, Batch, Buffer, Kernel, Launch, MemoryKind, Step, Stream, SubmitError, rocm,
};

/// Only a hang takes this long.
pub(crate) const LONG: Duration = Duration::from_secs(60);
pub(crate) const NOW: Duration = Duration::ZERO;
/// For a wait that is to time out after it has gone to sleep.
pub(crate) const SHORT: Duration = Duration::from_millis(30);

/// A mock that has the suite's `vector_add` and `trap`.
pub(crate) fn build(builder: MockBuilder) -> Mock {
    let mock = builder.build().unwrap();
    mock.register("vector_add", |group| {
        let [a, b, sum] = [group.pointer(0)?, group.pointer(1)?, group.pointer(2)?];
        let count = group.arg::<u32>(3)?;
        let mut items = group.work_items().map(|item| item.global_id()[0]).filter(|&x| x < count);
        items.try_for_each(|x| {
            let x = x.into();
            group.store(sum, x, group.load::<f32>(a, x)? + group.load::<f32>(b, x)?)
        })
    });
    mock.register("trap", |_| Err(hsa_backend::mock::Interrupt::Trap));
    mock
}

pub(crate) fn mock() -> Agent {
    build(Mock::builder()).agent()
}

pub(crate) fn gpu() -> Agent {
    rocm::open(0).unwrap()
}

/// Steps until nothing more can happen.
pub(crate) fn settle(mock: &Mock) {
    while mock.step() == Activity::Progressed {}
}

pub(crate) fn kernel(agent: &Agent, name: &str) -> Kernel {
    let code = aql_kernels::code_object(&agent.info().isa).unwrap();
    // SAFETY: the code object is the suite's own.
    unsafe { agent.load(code) }.unwrap().kernel(name).unwrap()
}

pub(crate) fn floats(agent: &Agent, kind: MemoryKind, values: &[f32]) -> Buffer {
    let buffer = agent.allocate_uninit(kind, size_of_val(values)).unwrap();
    buffer.write(0, values).unwrap();
    buffer
}

pub(crate) fn read_floats(buffer: &Buffer) -> Vec<f32> {
    let mut values = vec![0.0; buffer.len() / 4];
    buffer.read_into(0, values.as_mut_slice()).unwrap();
    values
}

pub(crate) fn read_bytes(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0; buffer.len()];
    buffer.read_into(0, bytes.as_mut_slice()).unwrap();
    bytes
}

/// The suite's `vector_add`, over all of its last buffer: `[a, b, sum]`.
pub(crate) struct Adder(pub Kernel);

impl Adder {
    pub(crate) fn new(agent: &Agent) -> Self {
        Self(kernel(agent, "vector_add"))
    }

    fn with<T>(&self, [a, b, sum]: [&Buffer; 3], run: impl FnOnce(&Launch<'_>) -> T) -> T {
        let count = sum.len() as u32 / 4;
        assert!(a.len() >= sum.len() && b.len() >= sum.len());
        let args = [a.into(), b.into(), sum.into(), Arg::of(&count)];
        run(&Launch::new(&self.0, Geometry::from_workgroups([count], [1]).unwrap(), &args))
    }

    pub(crate) fn try_launch(
        &self,
        stream: &mut Stream,
        buffers: [&Buffer; 3],
        timeout: Duration,
    ) -> Result<(), SubmitError> {
        // SAFETY: the kernel stays within its buffers.
        self.with(buffers, |launch| unsafe { stream.launch(launch, timeout) })
    }

    #[track_caller]
    pub(crate) fn launch(&self, stream: &mut Stream, buffers: [&Buffer; 3]) {
        self.try_launch(stream, buffers, LONG).unwrap();
    }

    pub(crate) fn record<'a>(&self, batch: &'a mut Batch, buffers: [&Buffer; 3]) -> Step<'a> {
        // SAFETY: the kernel stays within its buffers.
        self.with(buffers, |launch| unsafe { batch.launch(launch) }).unwrap()
    }
}

/// Zeroed memory of the program's own as a buffer, and a way to tell when it has been let go of.
pub(crate) fn registered(agent: &Agent, words: usize) -> (Buffer, Weak<[AtomicU32]>) {
    let memory: Arc<[AtomicU32]> = (0..words).map(|_| AtomicU32::new(0)).collect();
    let watch = Arc::downgrade(&memory);
    let bytes = NonNull::slice_from_raw_parts(NonNull::from(&*memory).cast(), words * 4);
    // SAFETY: the memory lives as long as its owner, and is made of atomics.
    (unsafe { agent.register_memory(bytes, memory) }.unwrap(), watch)
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    poll(LONG, || holds().then_some(())).expect("it never happened");
}

#[track_caller]
pub(crate) fn assert_says(error: impl ToString, parts: &[&str]) {
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
