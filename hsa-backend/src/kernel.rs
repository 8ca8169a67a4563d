//! One kernel of a module.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use aql_core::KernelObject;

use crate::code_object::KernelInfo;
use crate::launch::KernargWriter;
use crate::{Agent, LaunchError, Module};

/// A kernel that is ready to [launch](crate::Launch).
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

/// A number that only one kernel of the process ever has. An address would be reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelSerial(u64);

struct Shared {
    serial: KernelSerial,
    module: Module,
    index: usize,
    object: KernelObject,
    /// Its demangled name, once something has asked for it.
    demangled_name: OnceLock<Arc<str>>,
    writer: Result<KernargWriter, LaunchError>,
}

impl Kernel {
    pub(crate) fn new(module: Module, index: usize, object: KernelObject) -> Self {
        static KERNELS: AtomicU64 = AtomicU64::new(0);
        let serial = KernelSerial(KERNELS.fetch_add(1, Relaxed));
        let writer = KernargWriter::new(&module.kernels()[index]);
        Self(Arc::new(Shared {
            serial,
            module,
            index,
            object,
            demangled_name: OnceLock::new(),
            writer,
        }))
    }

    /// Its arguments, and the memory and registers that it needs.
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.0.module.kernels()[self.0.index]
    }

    /// What dispatch packets call it. The host may be unable to read from this address.
    #[inline]
    pub fn object(&self) -> KernelObject {
        self.0.object
    }

    /// The agent that it is loaded on.
    #[inline]
    pub fn agent(&self) -> &Agent {
        self.0.module.agent()
    }

    /// It is an error if the kernel's metadata is not sound.
    #[inline]
    pub(crate) fn writer(&self) -> Result<&KernargWriter, LaunchError> {
        self.0.writer.as_ref().map_err(|error| *error)
    }

    pub(crate) fn demangled_name(&self) -> &Arc<str> {
        self.0.demangled_name.get_or_init(|| self.info().demangled_name().into())
    }

    #[inline]
    pub(crate) fn serial(&self) -> KernelSerial {
        self.0.serial
    }

    /// An address that differs from that of every other live handle.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.info().name).field(&self.object()).finish()
    }
}
