//! The window as an agent of `hsa-backend`.

use std::sync::Arc;

use aql_core::{QueueFeatures, Status};
use aql_window::{Capabilities as Offered, Description, Header, Operation, Queue, VERSION, Window};
use hsa_backend::code_object::CodeObject;
use hsa_backend::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest,
};
use hsa_backend::{AgentInfo, Capabilities, Error, MemoryKind, QueueHandle};
use parking_lot::Mutex;

use super::mapping::Mapping;
use super::objects::{Twins, WindowMemory, WindowSignal};
use super::queue::WindowQueue;
use super::session::{Block, Session};

/// The build of the suite's kernels whose argument layout and segment sizes are used.
const KERNEL_LAYOUT: &str = "amdgcn-amd-amdhsa--gfx906";

#[derive(Debug)]
pub(crate) struct WindowDriver {
    info: AgentInfo,
    mapping: Arc<Mapping>,
    session: Mutex<Option<Arc<Session>>>,
}

impl WindowDriver {
    pub(crate) fn new(mapping: Mapping) -> Self {
        Self {
            info: describe(mapping.description()),
            mapping: Arc::new(mapping),
            session: Mutex::new(None),
        }
    }

    /// The session begins on first use, so that merely asking about an agent disturbs no other host.
    fn session(&self) -> Result<Arc<Session>, Error> {
        let mut slot = self.session.lock();
        let session = slot.take().map_or_else(|| Session::begin(Arc::clone(&self.mapping)), Ok)?;
        Ok(Arc::clone(slot.insert(session)))
    }
}

/// For the rules of the protocol itself.
impl WindowDriver {
    pub(crate) fn memory(&self) -> Window<'_> {
        self.mapping.window()
    }

    /// What the host and the agent share about one of this driver's queues.
    pub(crate) fn queue(&self, queue: &QueueHandle) -> &Queue {
        self.memory().get(queue.address()).expect("a queue lies within its window")
    }

    /// Has the agent destroy every queue. Their handles are then good only to inactivate and drop.
    pub(crate) fn reset(&self) -> Result<(), Error> {
        Ok(self.session()?.reset()?)
    }

    /// Posts an operation that the protocol lacks, as command number `asked` or one beside it.
    pub(crate) fn ask_unknown(&self, operation: Operation, asked: u32) -> Result<Status, Error> {
        Ok(self.session()?.ask(operation, asked)?)
    }

    /// Takes all of an empty window but its last `left` bytes, where new objects must then go.
    pub(crate) fn take_all_but(&self, left: usize) -> Result<Block, Error> {
        let size = self.memory().size().saturating_sub(size_of::<Header>() + left);
        Block::uninit(&self.session()?, size as u64, 64)
    }
}

// SAFETY: each object owns its part of the window, and keeps the mapping alive.
unsafe impl Driver for WindowDriver {
    fn info(&self) -> &AgentInfo {
        &self.info
    }

    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        let size = request.checked_size(&self.info)?;
        Ok(Box::new(WindowQueue::new(&self.session()?, request, size, self.info.features, errors)?))
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        Ok(Box::new(WindowSignal::new(&self.session()?, initial)?))
    }

    fn allocate(&self, _: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        Ok(Box::new(WindowMemory::new(&self.session()?, len)?))
    }

    unsafe fn load(&self, _: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        if !self.info.limits.kernel_dispatch {
            return Err(Error::Unsupported("kernels".into()));
        }
        Ok(Box::new(Twins))
    }
}

fn describe(description: &Description) -> AgentInfo {
    let offers = |capability| description.capabilities().contains(capability);
    let name = description.name.split(|&byte| byte == 0).next().unwrap_or_default();

    let mut info = AgentInfo::default();
    info.name = String::from_utf8_lossy(name).replace(char::is_control, "\u{fffd}");
    info.isa = KERNEL_LAYOUT.into();
    info.runtime =
        format!("window protocol {VERSION}, not ROCm; the ISA only names the kernels' layout");
    info.emulated = !offers(Offered::HARDWARE);
    info.limits = description.limits();
    info.features.set(QueueFeatures::KERNEL_DISPATCH, info.limits.kernel_dispatch);
    info.features.set(QueueFeatures::AGENT_DISPATCH, info.limits.agent_dispatch);
    info.max_queues = description.max_queues.get();
    info.min_queue_size = description.min_queue_size.get();
    info.max_queue_size = description.max_queue_size.get();
    info.memory_kinds =
        vec![MemoryKind::Kernarg, MemoryKind::FineGrained, MemoryKind::CoarseGrained];
    for (offered, capability) in [
        (Offered::CONCURRENT_KERNELS, Capabilities::CONCURRENT_KERNELS),
        (Offered::HOST_ATOMICS, Capabilities::HOST_ATOMICS),
        (Offered::PRESET_PACKET_ID, Capabilities::PRESET_PACKET_ID),
        (Offered::AMD_SEMANTICS, Capabilities::AMD_SEMANTICS),
        (Offered::FAULT_PROOF, Capabilities::FAULT_PROOF),
    ] {
        info.capabilities.set(capability, offers(offered));
    }
    info
}
