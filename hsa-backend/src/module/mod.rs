//! Loaded code.

mod constructors;
mod variables;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use self::constructors::Destructors;
use self::variables::Managed;
use crate::code_object::{CodeObjectError, KernelInfo, Metadata, Selection, Variable, demangle};
use crate::driver::DriverModule;
use crate::owned::Owned;
use crate::{Agent, Error, Kernel};

/// The code of one file, loaded. It stays loaded while a clone of it or any of its kernels or
/// variables lives.
///
/// Its destructors run before it is unloaded. The last drop waits a second at most for them.
#[derive(Clone)]
pub struct Module {
    shared: Arc<Shared>,
    _destructors: Option<Arc<Destructors>>,
}

struct Shared {
    parts: Vec<Part>,
    kernels: Vec<KernelInfo>,
    /// The kernels that each C++ name stands for, once one has been asked for.
    demangled: OnceLock<HashMap<String, Vec<usize>>>,
    /// The file's bundles that have no code for the agent.
    left_out: Vec<Arc<Metadata>>,
    agent: Agent,
}

/// One loaded code object.
struct Part {
    driver: Owned<dyn DriverModule>,
    /// Where its kernels end in `Shared::kernels`.
    end: usize,
    variables: Vec<Variable>,
    managed: Managed,
}

impl Module {
    /// # Safety
    ///
    /// As for [`Agent::load`].
    pub(crate) unsafe fn load(agent: &Agent, file: &[u8]) -> Result<Self, Error> {
        let info = agent.info();
        let Selection { code, left_out } = Selection::new(file, &info.isa, &info.generic_isas)?;
        let mut parts = Vec::new();
        let mut kernels = Vec::new();
        for code in code {
            let variables = code.variables()?;
            // SAFETY: the caller's promise is passed on.
            let driver = Owned::new(agent.clone(), unsafe { agent.running()?.load(&code) }?);
            let managed = Managed::new(&driver, &variables)?;
            kernels.extend_from_slice(code.kernels());
            parts.push(Part { driver, end: kernels.len(), variables, managed });
        }
        // SAFETY: the caller trusts the code.
        unsafe { Self::new(agent.clone(), parts, kernels, left_out).construct() }
    }

    /// A module of one kernel, which came from no code object.
    pub(crate) fn lone(agent: Agent, driver: Box<dyn DriverModule>, info: KernelInfo) -> Self {
        let driver = Owned::new(agent.clone(), driver);
        let part = Part { driver, end: 1, variables: Vec::new(), managed: Managed::default() };
        Self::new(agent, vec![part], vec![info], Vec::new())
    }

    #[inline]
    pub(crate) fn agent(&self) -> &Agent {
        &self.shared.agent
    }

    fn new(
        agent: Agent,
        parts: Vec<Part>,
        kernels: Vec<KernelInfo>,
        left_out: Vec<Arc<Metadata>>,
    ) -> Self {
        let shared = Shared { parts, kernels, demangled: OnceLock::new(), left_out, agent };
        Self { shared: Arc::new(shared), _destructors: None }
    }

    /// What the code says of its kernels, in all of the file's bundles.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.shared.kernels
    }

    /// The kernel with this name, this symbol or this demangled name.
    ///
    /// A demangled name may leave out the return type, and the parameters too if it is not
    /// overloaded: `ns::scale<float>` finds `void ns::scale<float>(float*, int)`.
    ///
    /// If several bundles have the symbol, as they do for a template that several source files
    /// use, the first is taken. To get another, load its [entry](crate::code_object::Entry) alone.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        self.kernel_at(self.find(name)?)
    }

    fn kernel_at(&self, index: usize) -> Result<Kernel, Error> {
        let part = self.shared.parts.partition_point(|part| part.end <= index);
        let object = self.shared.parts[part].driver.kernel_object(&self.kernels()[index])?;
        Ok(Kernel::new(self.clone(), index, object))
    }

    fn find(&self, name: &str) -> Result<usize, Error> {
        let kernels = self.kernels();
        if let Some(index) = kernels.iter().position(|kernel| is_exactly(kernel, name)) {
            return Ok(index);
        }
        let demangled = self.shared.demangled.get_or_init(|| index_by_demangled_name(kernels));
        match demangled.get(&demangle::key(name)).map(Vec::as_slice) {
            Some(&[only]) => Ok(only),
            Some(several) => Err(Error::AmbiguousKernel {
                name: name.into(),
                candidates: several.iter().map(|&at| kernels[at].demangled_name().into()).collect(),
            }),
            None => Err(self.why_missing(name)),
        }
    }

    fn why_missing(&self, name: &str) -> Error {
        let key = demangle::key(name);
        let is_it = |kernel: &KernelInfo| {
            is_exactly(kernel, name) || demangle::keys(&kernel.name).any(|other| other == key)
        };
        let elsewhere = self.shared.left_out.iter().filter(|code| code.kernels.iter().any(is_it));
        let targets: Vec<_> = elsewhere.map(|code| code.target.clone()).collect();
        if targets.is_empty() {
            let available = self.kernels().iter().map(|kernel| kernel.name.clone()).collect();
            Error::NoSuchKernel { name: name.into(), available }
        } else {
            CodeObjectError::nothing_for(&self.shared.agent.info().isa, targets).into()
        }
    }
}

fn is_exactly(kernel: &KernelInfo, name: &str) -> bool {
    kernel.name == name || kernel.symbol == name
}

/// A symbol that repeats is listed once, at its first place.
fn index_by_demangled_name(kernels: &[KernelInfo]) -> HashMap<String, Vec<usize>> {
    let mut seen = HashSet::new();
    let mut index = HashMap::<_, Vec<_>>::new();
    for (at, kernel) in kernels.iter().enumerate().filter(|(_, kernel)| seen.insert(&kernel.name)) {
        for key in demangle::keys(&kernel.name).collect::<HashSet<_>>() {
            index.entry(key).or_default().push(at);
        }
    }
    index
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("agent", &self.shared.agent)
            .field("kernels", &self.kernels().len())
            .finish_non_exhaustive()
    }
}
