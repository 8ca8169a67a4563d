//! Making a mock, and controlling it.

use std::fmt;
use std::sync::Arc;

use aql_core::{GfxTarget, SignalKind};
use aql_queue::{Activity, RingMemory};

use super::config::{Config, Quirks};
use super::driver::MockDriver;
use super::engine::Engine;
use super::interpreter::Interpreter;
use super::job::Code;
use super::machine::Machine;
use super::mistake::Mistake;
use super::runner::{Interceptor, Wiring};
use super::system::MockSystem;
use super::workgroup::{Interrupt, Workgroup};
use crate::code_object::KernelInfo;
use crate::race::Race;
use crate::{Agent, Error, Kernel, Module};

/// A mock agent, with the controls that a test needs. Clones refer to the same one.
#[derive(Clone, Debug)]
pub struct Mock {
    agent: Agent,
    driver: MockDriver,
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
    /// [`Module`] for that kernel.
    ///
    /// It is called once for each workgroup. It must not block, since one thread serves every
    /// queue: to wait, it returns [`Interrupt::Yield`].
    pub fn register(
        &self,
        name: impl Into<String>,
        body: impl Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync + 'static,
    ) {
        self.driver.register(name.into(), Arc::new(body));
    }

    /// Makes a kernel that has no code object, from its description and a body as for
    /// [`register`](Self::register).
    pub fn kernel(
        &self,
        info: KernelInfo,
        body: impl Fn(&mut Workgroup<'_>) -> Result<(), Interrupt> + Send + Sync + 'static,
    ) -> Kernel {
        let module = self.driver.module();
        let object = module.place(&info, Code::Host(Arc::new(body)));
        Kernel::new(Module::lone(self.agent(), Box::new(module), info), 0, object)
    }

    /// What producers have done wrong so far, up to the first 1,024 mistakes. An abandoned
    /// reservation and a missing doorbell show only when their queue is inactivated or dropped.
    pub fn mistakes(&self) -> Vec<Mistake> {
        self.driver.engine.machine.mistakes.all()
    }

    /// The [races](crate::race) so far on all GPUs of its system, up to the first 1,024. They are
    /// found from packets and signals, whichever side happened to run first, once both have ended.
    ///
    /// Atomic accesses do not race with each other. Two kernels are trusted to synchronize if one has a fence
    /// in its own code, and both make atomic accesses to the same word. The host is trusted with
    /// fine-grained memory while a kernel runs, and its accesses through a pointer are not seen.
    pub fn races(&self) -> Vec<Race> {
        self.driver.machine().system.races.all()
    }

    /// Polls each queue once, on this thread. A [stepped](MockBuilder::stepped) mock does nothing
    /// otherwise.
    pub fn step(&self) -> Activity {
        self.driver.engine.step()
    }
}

impl Default for Mock {
    fn default() -> Self {
        Self::new()
    }
}

/// The description of a [`Mock`].
#[derive(Clone, Default)]
#[must_use]
pub struct MockBuilder {
    config: Config,
    interceptor: Option<Interceptor>,
    interpreter: Option<Arc<dyn Interpreter>>,
    system: Option<Arc<MockSystem>>,
}

impl MockBuilder {
    /// The GPU whose code objects, vendor packets and limits it takes. The default is gfx90a.
    pub fn target(self, target: GfxTarget) -> Self {
        Self { config: Config { target, ..self.config }, ..self }
    }

    /// Its quirks.
    pub fn quirks(self, quirks: Quirks) -> Self {
        Self { config: Config { quirks, ..self.config }, ..self }
    }

    /// The seed of the random choices that its quirks make.
    pub fn seed(self, seed: u64) -> Self {
        Self { config: Config { seed, ..self.config }, ..self }
    }

    /// Takes both the quirks and their choices from `seed`. Any 16 seeds in a row give every
    /// combination of quirks.
    pub fn awkward(self, seed: u64) -> Self {
        self.seed(seed).quirks(Quirks::from_bits_truncate(seed as u32))
    }

    /// Starts no thread: packets run only in [`Mock::step`].
    pub fn stepped(self) -> Self {
        Self { config: Config { is_stepped: true, ..self.config }, ..self }
    }

    /// The kind of its doorbells. The default is the target's; a profiler would make it `USER`.
    pub fn doorbell(self, kind: SignalKind) -> Self {
        Self { config: Config { doorbell: Some(kind), ..self.config }, ..self }
    }

    /// The memory of its rings. In write-combined memory, a body arrives only at the next fence.
    pub fn ring_memory(self, ring_memory: RingMemory) -> Self {
        Self { config: Config { ring_memory, ..self.config }, ..self }
    }

    /// The size of its device memory. By default there is no limit, and it claims 4 GiB.
    pub fn device_memory(self, bytes: u64) -> Self {
        Self { config: Config { device_memory: Some(bytes), ..self.config }, ..self }
    }

    /// Makes it one more GPU in the system of `other`, so that they can share buffers and signals.
    /// Each has its own caches, thread, kernels and mistakes.
    pub fn peer_of(self, other: &Mock) -> Self {
        Self { system: Some(Arc::clone(&other.driver.machine().system)), ..self }
    }

    /// Runs the machine code of each loaded kernel that has no [host function](Mock::register).
    /// `aql_shader::Interpreter` is one.
    pub fn interpreter(self, interpreter: impl Interpreter + 'static) -> Self {
        Self { interpreter: Some(Arc::new(interpreter)), ..self }
    }

    /// Lets `intercept` wrap or replace the parts of each new queue, to trace it or to break it.
    pub fn intercept(self, intercept: impl Fn(Wiring) -> Wiring + Send + Sync + 'static) -> Self {
        Self { interceptor: Some(Arc::new(intercept)), ..self }
    }

    /// Makes the mock. It fails only if its thread cannot be started.
    pub fn build(self) -> Result<Mock, Error> {
        let system = self.system.unwrap_or_else(|| Arc::new(MockSystem::new()));
        let engine = Engine::start(Machine::new(self.config, system), self.interceptor);
        let engine = engine.map_err(Error::no_thread)?;
        let driver = MockDriver::new(engine, self.interpreter);
        Ok(Mock { agent: Agent::new(driver.clone()), driver })
    }
}

impl fmt::Debug for MockBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { target, quirks, seed, .. } = &self.config;
        f.debug_struct("MockBuilder")
            .field("target", target)
            .field("quirks", quirks)
            .field("seed", seed)
            .finish_non_exhaustive()
    }
}
