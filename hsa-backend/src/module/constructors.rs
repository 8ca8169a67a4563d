//! The kernels that the compiler makes of a module's constructors and destructors.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use aql_core::Geometry;

use super::Module;
use crate::code_object::KernelRole;
use crate::services::ServiceThread;
use crate::{Error, Kernel, Launch, SubmitError};

const TIMEOUT: Duration = Duration::from_secs(60);

/// A module's destructor kernels, which run when this is dropped. They were made before it was
/// attached to the module, so they keep the code loaded without forming a cycle.
pub(super) struct Destructors(Vec<Kernel>);

impl Module {
    /// Runs the constructors, and arranges for the destructors.
    ///
    /// # Safety
    ///
    /// Both must be sound to run.
    pub(super) unsafe fn construct(self) -> Result<Self, Error> {
        let mut destructors = self.kernels_with(KernelRole::Fini)?;
        destructors.reverse();
        // SAFETY: the caller's promise is passed on.
        unsafe { run(&self.kernels_with(KernelRole::Init)?) }
            .map_err(|cause| Error::Constructor(cause.into()))?;
        let destructors = (!destructors.is_empty()).then(|| Arc::new(Destructors(destructors)));
        Ok(Self { _destructors: destructors, ..self })
    }

    /// The constructors or the destructors. An agent that runs no machine code gets none, since it
    /// has no variables for them to set.
    fn kernels_with(&self, role: KernelRole) -> Result<Vec<Kernel>, Error> {
        let indices = (0..self.kernels().len()).filter(|&index| self.kernels()[index].role == role);
        let kernels = indices.map(|index| self.kernel_at(index));
        kernels.filter(|kernel| !matches!(kernel, Err(Error::Unsupported(_)))).collect()
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let kernels = mem::take(&mut self.0);
        let Some(agent) = kernels.first().map(|kernel| kernel.agent().clone()) else { return };
        let services = agent.services();
        let warn = move |why: &dyn std::fmt::Display| {
            services.warn(&format!("a module's destructors did not run to their end: {why}"));
        };
        let report = warn.clone();
        // The last handle may go within a call that has a deadline, or on a thread that the agent needs.
        let thread = ServiceThread::spawn("hsa-destructors", move || {
            // SAFETY: whoever loaded the module vouched for them.
            unsafe { run(&kernels) }.unwrap_or_else(|why| report(&why));
        });
        thread.map_or_else(|why| warn(&why), drop);
    }
}

/// Runs each with one work-item, as HIP does, and waits.
///
/// # Safety
///
/// They must be sound to run.
unsafe fn run(kernels: &[Kernel]) -> Result<(), SubmitError> {
    let Some(first) = kernels.first() else { return Ok(()) };
    let queue = first.agent().queue().build()?;
    kernels.iter().try_for_each(|kernel| {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { queue.launch(&Launch::new(kernel, Geometry::SINGLE, &[]), TIMEOUT) }?
            .wait(TIMEOUT)?)
    })
}
