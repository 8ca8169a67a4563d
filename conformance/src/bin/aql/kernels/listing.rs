//! What each output format has to write.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;

use hsa_backend::code_object::{KernelInfo, Metadata, Target};

use crate::cli::Exit;

/// An output that is written as the files are read.
pub(super) trait Listing {
    /// Lists `kernels`, which are those of `code` that were asked for.
    fn kernels(
        &mut self,
        origin: Origin<'_>,
        code: &Metadata,
        kernels: &[Kernel<'_>],
    ) -> io::Result<()>;

    fn targets(&mut self, file: &str, targets: &BTreeMap<Target, Totals>) -> io::Result<()>;

    fn flush(&mut self) -> io::Result<()>;

    fn finish(&mut self, _: Exit) -> io::Result<()> {
        self.flush()
    }
}

/// Where a code object was found.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub file: &'a str,
    /// Counted from 0.
    pub bundle: usize,
}

/// What a file has for one target.
#[derive(Default)]
pub(super) struct Totals {
    pub code_objects: usize,
    pub kernels: usize,
}

/// A kernel whose name is demangled once, and only if it is needed.
pub(super) struct Kernel<'a> {
    pub info: &'a KernelInfo,
    demangled: OnceCell<Cow<'a, str>>,
}

impl<'a> Kernel<'a> {
    pub(super) fn new(info: &'a KernelInfo) -> Self {
        Self { info, demangled: OnceCell::new() }
    }

    pub(super) fn demangled_name(&self) -> &str {
        self.demangled.get_or_init(|| self.info.demangled_name())
    }

    pub(super) fn is_named(&self, text: &str) -> bool {
        self.info.symbol.contains(text) || self.demangled_name().contains(text)
    }
}
