//! Loaded code.

use std::sync::Arc;

use aql_core::KernelObject;

use crate::code_object::KernelInfo;
use crate::driver::DriverModule;
use crate::{Agent, Error};

/// A loaded code object. It stays loaded while a clone of it or any of its kernels lives.
#[derive(Clone, Debug)]
pub struct Module(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    driver: Box<dyn DriverModule>,
    kernels: Vec<KernelInfo>,
    agent: Agent,
}

impl Module {
    pub(crate) fn new(
        agent: Agent,
        driver: Box<dyn DriverModule>,
        kernels: Vec<KernelInfo>,
    ) -> Self {
        Self(Arc::new(Shared { driver, kernels, agent }))
    }

    /// What the code object says of its kernels.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.0.kernels
    }

    /// The kernel with this name, or this symbol.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let kernels = self.kernels();
        let Some(index) = kernels.iter().position(|k| k.name == name || k.symbol == name) else {
            let available = kernels.iter().map(|kernel| kernel.name.clone()).collect();
            return Err(Error::NoSuchKernel { name: name.into(), available });
        };
        let object = self.0.driver.kernel_object(&kernels[index])?;
        Ok(Kernel { module: self.clone(), index, object })
    }
}

/// A kernel that is ready to [launch](crate::Launch).
#[derive(Clone, Debug)]
pub struct Kernel {
    module: Module,
    index: usize,
    object: KernelObject,
}

impl Kernel {
    /// The one kernel of a module that came from no code object.
    pub(crate) fn lone(
        agent: Agent,
        driver: Box<dyn DriverModule>,
        info: KernelInfo,
        object: KernelObject,
    ) -> Self {
        Self { module: Module::new(agent, driver, vec![info]), index: 0, object }
    }

    /// Its arguments, and the memory and registers that it needs.
    pub fn info(&self) -> &KernelInfo {
        &self.module.kernels()[self.index]
    }

    /// What dispatch packets call it. The host may be unable to read from this address.
    pub fn object(&self) -> KernelObject {
        self.object
    }

    /// The agent that it is loaded on.
    pub fn agent(&self) -> &Agent {
        &self.module.0.agent
    }
}
