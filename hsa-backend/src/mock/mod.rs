//! An agent that needs no GPU, and checks the code that drives it.
//!
//! Kernels are host functions, registered under their names. The mock reaches memory only through
//! its table of live allocations, so a bad address is a [`QueueError`](crate::QueueError), and it
//! models a GPU's caches, so a missing fence gives stale data. What a producer does wrong is noted
//! as a [`Mistake`]. With [`Quirks`] it is as awkward as HSA allows.
//!
//! ```
//! use std::time::Duration;
//! use hsa_backend::aql_core::Geometry;
//! use hsa_backend::aql_core::kernarg::{ArgKind, ArgSpec};
//! use hsa_backend::{Launch, MemoryKind, code_object::KernelInfo, mock::Mock};
//!
//! let mock = Mock::builder().awkward(7).build()?;
//! let mut info = KernelInfo::new("squares");
//! (info.args, info.kernarg_size) = (vec![ArgSpec::new(0, 8, ArgKind::GlobalBuffer)], 8);
//! let kernel = mock.kernel(info, |group| {
//!     let out = group.pointer(0)?;
//!     for item in group.work_items() {
//!         let [x, ..] = item.global_id();
//!         group.store(out, x.into(), x * x)?;
//!     }
//!     Ok(())
//! });
//!
//! let (agent, timeout) = (mock.agent(), Duration::from_secs(10));
//! let (queue, out) = (agent.queue().build()?, agent.allocate(MemoryKind::Device, 16)?);
//! let args = [(&out).into()];
//! let launch = Launch::new(&kernel, Geometry::from_work_items([4], [2])?, &args);
//! // SAFETY: the kernel writes one word for each work-item.
//! unsafe { queue.launch(&launch, timeout) }?.wait(timeout)?;
//!
//! assert_eq!(out.read::<[u32; 4]>(0)?, [0, 1, 4, 9]);
//! assert_eq!(mock.mistakes(), []);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audit;
mod builder;
mod cache;
mod device;
mod driver;
mod engine;
mod job;
mod machine;
mod mistake;
mod queue;
mod ring;
mod signal;
mod source;
mod space;
mod workgroup;

use std::sync::Arc;

use aql_queue::Activity;

pub use self::builder::{MockBuilder, Quirks};
use self::driver::MockModule;
pub use self::engine::Wiring;
pub use self::job::Job;
use self::machine::Machine;
pub use self::mistake::{Mistake, Obligation};
pub use self::ring::MockRing;
pub use self::workgroup::{Interrupt, Workgroup};
use crate::code_object::KernelInfo;
use crate::{Agent, Kernel};

/// A mock agent, with the controls that a test needs. Clones refer to the same one.
#[derive(Clone, Debug)]
pub struct Mock {
    agent: Agent,
    machine: Arc<Machine>,
}

impl Mock {
    /// A mock with no quirks, which runs packets on a thread of its own.
    ///
    /// # Panics
    ///
    /// If that thread cannot be started.
    pub fn new() -> Self {
        Self::builder().build().expect("the mock's thread should start")
    }

    /// Starts to describe a mock.
    pub fn builder() -> MockBuilder {
        MockBuilder::default()
    }

    /// The agent. It keeps working after the `Mock` is dropped.
    pub fn agent(&self) -> Agent {
        self.agent.clone()
    }

    /// Has `body` stand in for the kernel `name` of any code object. Do this before asking a
    /// [`Module`](crate::Module) for that kernel.
    ///
    /// It is called once for each workgroup. It must not block, since one thread serves every
    /// queue: to wait, it returns [`Interrupt::Yield`].
    pub fn register(
        &self,
        name: impl Into<String>,
        body: impl Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync + 'static,
    ) {
        self.machine.bodies.lock().insert(name.into(), Arc::new(body));
    }

    /// Makes a kernel that has no code object, from its description and a body as for
    /// [`register`](Self::register).
    pub fn kernel(
        &self,
        info: KernelInfo,
        body: impl Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync + 'static,
    ) -> Kernel {
        let module = MockModule::new(&self.machine);
        let object = module.place(&info, Arc::new(body));
        Kernel::lone(self.agent(), Box::new(module), info, object)
    }

    /// What producers have done wrong so far, up to the first 1,024 mistakes. An abandoned
    /// reservation and a missing doorbell show only when their queue is inactivated or dropped.
    pub fn mistakes(&self) -> Vec<Mistake> {
        self.machine.mistakes.all()
    }

    /// Polls each queue once, on this thread. A [stepped](MockBuilder::stepped) mock does nothing
    /// otherwise.
    pub fn step(&self) -> Activity {
        self.machine.step()
    }
}

impl Default for Mock {
    fn default() -> Self {
        Self::new()
    }
}
