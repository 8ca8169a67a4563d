//! What the metadata says of one kernel.

use std::borrow::Cow;
use std::ffi::CString;
use std::sync::Arc;

use aql_core::kernarg::{ArgSpec, Layout, LayoutError, MIN_ALIGNMENT};

use super::demangle;

/// What a code object's metadata says about a kernel. Sizes are in bytes unless stated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Its name, which is mangled if it was written in C++.
    pub name: String,
    /// The symbol of its descriptor, usually the name and `.kd`.
    pub symbol: String,
    /// Its arguments, the hidden ones included.
    pub args: Vec<ArgSpec>,
    /// The size that it declares for its kernarg block. See [`layout`](Self::layout).
    pub kernarg_size: u32,
    /// The alignment that it asks of that block, a power of two. HSA asks for at least 16 anyway.
    pub kernarg_align: u32,
    /// The group memory of a workgroup, without any dynamic part.
    pub group_size: u32,
    /// The private memory of a work-item, spills included, without any dynamic stack.
    pub private_size: u32,
    /// The scalar registers of a wavefront.
    pub sgpr_count: u32,
    /// The vector registers of a work-item.
    pub vgpr_count: u32,
    /// The accumulation registers of a work-item.
    pub agpr_count: u32,
    /// How many scalar registers are spilled.
    pub sgpr_spill_count: u32,
    /// How many vector registers are spilled.
    pub vgpr_spill_count: u32,
    /// The size of its own machine code, without the functions that it calls. If its symbol has no
    /// size, this runs to the next function. It is 0 if there is no symbol.
    pub code_size: u64,
    /// The work-items in a wavefront.
    pub wavefront_size: u32,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: u32,
    /// The only workgroup size that it takes, if it was compiled for one.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// Whether it assumes that no workgroup is partial.
    pub uniform_workgroups: bool,
    /// Whether it needs stack beyond `private_size`, as it does if it recurses.
    pub dynamic_stack: bool,
    /// The workgroups along each axis of a cluster, if it was compiled for one size.
    pub cluster_dims: Option<[u32; 3]>,
    /// The entries of `amdhsa.printf` that its buffered `printf` records refer to. The kernels of
    /// one code object share them.
    pub printf_formats: Arc<[CString]>,
    /// The positions of the explicit arguments that point to memory which it only reads: those that
    /// the compiler has found to, and those that are declared `const` or `constant`.
    pub read_only_args: Vec<usize>,
    pub(crate) role: KernelRole,
}

/// The metadata's `.kind`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KernelRole {
    /// It runs the constructors.
    Init,
    /// It runs the destructors.
    Fini,
    #[default]
    #[serde(other)]
    Normal,
}

impl KernelInfo {
    /// A kernel with no arguments and no segments, which takes workgroups of up to 1,024
    /// work-items. Set the fields to describe a host kernel that has no code object.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            symbol: format!("{name}.kd"),
            name,
            args: Vec::new(),
            kernarg_size: 0,
            kernarg_align: MIN_ALIGNMENT,
            group_size: 0,
            private_size: 0,
            sgpr_count: 0,
            vgpr_count: 0,
            agpr_count: 0,
            sgpr_spill_count: 0,
            vgpr_spill_count: 0,
            code_size: 0,
            wavefront_size: 64,
            max_workgroup_size: 1024,
            required_workgroup_size: None,
            uniform_workgroups: false,
            dynamic_stack: false,
            cluster_dims: None,
            printf_formats: Arc::default(),
            role: KernelRole::Normal,
            read_only_args: Vec::new(),
        }
    }

    /// Its name as c++filt shows it, such as `void scale<float>(float*, int)`. A name that is not a
    /// mangled one is given as it is.
    pub fn demangled_name(&self) -> Cow<'_, str> {
        demangle::full(&self.name).map_or(Cow::Borrowed(&self.name), Cow::Owned)
    }

    /// The layout of its kernarg block, which can write one.
    ///
    /// The block is longer than `kernarg_size` if an explicit argument ends past that, as in some
    /// of AMD's assembly kernels.
    pub fn layout(&self) -> Result<Layout<'_>, LayoutError> {
        Layout::new(&self.args, self.needed_kernarg_size(), self.group_size)
    }

    pub(crate) fn needed_kernarg_size(&self) -> u32 {
        let explicit = self.args.iter().filter(|arg| !arg.kind.is_hidden());
        explicit.map(|arg| arg.offset.saturating_add(arg.size)).fold(self.kernarg_size, u32::max)
    }
}
