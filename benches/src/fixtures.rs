//! What the comparison, the benchmarks and the tests all set up.

use std::ops::Range;
use std::time::Duration;

use aql_core::kernarg::{ArgKind, ArgSpec};
use aql_core::{DeviceAddress, Geometry, KernelDispatch, KernelObject, Packet};
use aql_queue::{
    Consumer, HardwareDoorbell, Mark, Ordered, Producer, RingMemory, RingPointers, SharedIndex,
    SharedRing, Single, Slot, Standard,
};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Batch, Buffer, Graph, Kernel, Launch, MemoryKind, Queue, Submission};

use crate::Error;

/// Longer than any wait here takes.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// A typical packet, which no agent may run.
pub fn dispatch() -> Packet {
    let geometry = Geometry::from_work_items([1920, 1080], [16, 16]).expect("it is in range");
    KernelDispatch::new(KernelObject::new(0x1000), geometry)
        .with_kernarg_address(DeviceAddress::new(0x2000))
        .build()
}

#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Line(pub(crate) SharedIndex);

/// A ring in ordinary memory, with each index and the doorbell on a cache line of its own.
#[derive(Debug)]
pub struct RamRing {
    pub(crate) slots: Box<[Slot]>,
    pub(crate) write: Line,
    pub(crate) read: Line,
    pub(crate) doorbell: Line,
}

type View = SharedRing<HardwareDoorbell>;
/// Both ends of a ring.
pub(crate) type Ends<P> = (Producer<View, P>, Consumer<View>);

impl RamRing {
    /// The size of every ring in the comparison.
    pub const SLOTS: usize = 4096;

    /// An empty ring.
    pub fn new() -> Box<Self> {
        let slots = (0..Self::SLOTS).map(|_| Slot::new()).collect();
        let [write, read, doorbell] = Default::default();
        Box::new(Self { slots, write, read, doorbell })
    }

    /// Both ends, under the single protocol.
    ///
    /// # Safety
    ///
    /// They must not outlive the ring, and it must have no other producer or consumer meanwhile.
    pub unsafe fn single(&self) -> Ends<Single> {
        // SAFETY: the caller's promise is passed on.
        unsafe { (Producer::single(self.view()), Consumer::new(self.view())) }
    }

    /// Both ends, under the ordered protocol.
    ///
    /// # Safety
    ///
    /// As for [`single`](Self::single).
    pub unsafe fn ordered(&self) -> Ends<Ordered<Box<[Mark]>>> {
        let marks = self.slots.iter().map(|_| Mark::new()).collect();
        // SAFETY: the caller's promise is passed on.
        unsafe {
            (
                Producer::ordered(self.view(), marks).expect("each slot has a mark"),
                Consumer::new(self.view()),
            )
        }
    }

    /// Both ends, under the standard protocol.
    ///
    /// # Safety
    ///
    /// As for [`single`](Self::single).
    pub unsafe fn standard(&self) -> Ends<Standard> {
        // SAFETY: the caller's promise is passed on.
        unsafe { (Producer::standard(self.view()), Consumer::new(self.view())) }
    }

    /// # Safety
    ///
    /// The view must not outlive the ring.
    unsafe fn view(&self) -> View {
        let pointers = RingPointers {
            slots: self.slots.as_ptr(),
            size: Self::SLOTS as u32,
            write_index: &self.write.0,
            read_index: &self.read.0,
        };
        let register = (&raw const self.doorbell.0).cast_mut().cast();
        // SAFETY: the memory is the ring's own, on the heap, which is coherent.
        unsafe {
            HardwareDoorbell::new(register)
                .and_then(|doorbell| SharedRing::attach(pointers, doorbell))
                .expect("the parts are aligned")
                .with_memory(RingMemory::Coherent)
        }
    }
}

/// A queue on a mock, and a kernel that takes a buffer and a number and does nothing.
#[derive(Debug)]
pub struct Launcher {
    /// The queue.
    pub queue: Queue,
    kernel: Kernel,
    buffer: Buffer,
}

impl Launcher {
    /// Sets them up on `mock`.
    pub fn new(mock: &Mock) -> Result<Self, Error> {
        let mut info = KernelInfo::new("nothing");
        info.args =
            vec![ArgSpec::new(0, 8, ArgKind::GlobalBuffer), ArgSpec::new(8, 4, ArgKind::ByValue)];
        info.kernarg_size = 16;
        Ok(Self {
            queue: mock.agent().queue().build()?,
            kernel: mock.kernel(info, |_| Ok(())),
            buffer: mock.agent().allocate(MemoryKind::Device, 256)?,
        })
    }

    /// Launches the kernel once.
    pub fn launch(&self) -> Result<Submission, Error> {
        // SAFETY: the kernel does nothing.
        self.describe(|launch| Ok(unsafe { self.queue.launch(launch, TIMEOUT) }?))
    }

    /// Records `count` launches of the kernel.
    pub fn record(&self, count: usize) -> Result<Batch, Error> {
        let mut batch = self.queue.agent().batch();
        for _ in 0..count {
            // SAFETY: the kernel does nothing.
            self.describe(|launch| unsafe { batch.launch(launch) }.map(drop))?;
        }
        Ok(batch)
    }

    /// A graph of `count` launches. `bytes` says what each writes of an arena, and what it reads.
    pub fn graph(
        &self,
        count: usize,
        bytes: impl Fn(usize) -> [Range<usize>; 2],
    ) -> Result<Graph, Error> {
        let agent = self.queue.agent();
        let len = (0..count).flat_map(&bytes).map(|range| range.end).max().unwrap_or(0);
        let (arena, mut graph) = (agent.allocate(MemoryKind::Device, len)?, agent.graph());
        for [written, read] in (0..count).map(bytes) {
            let args = [Arg::Writes(&arena.view(written.start, written.len())?), Arg::of(&7u32)];
            // SAFETY: the kernel does nothing.
            unsafe { graph.launch(&Launch::new(&self.kernel, Geometry::SINGLE, &args)) }?
                .reads(&arena.view(read.start, read.len())?);
        }
        Ok(graph)
    }

    fn describe<T>(&self, then: impl FnOnce(&Launch<'_>) -> T) -> T {
        let args = [Arg::Buffer(&self.buffer), Arg::of(&7u32)];
        then(&Launch::new(&self.kernel, Geometry::SINGLE, &args))
    }
}
