//! Reading AMDGPU code objects, versions 3 to 6, and what compilers wrap around them.
//!
//! | File | From |
//! |---|---|
//! | A code object | clang, an assembler, Triton |
//! | Offload bundles, plain or compressed | `hipcc --genco`; a `.hip_fatbin` section |
//! | Offload binaries | OpenMP; `llvm-offload-binary` |
//! | An ELF executable, shared library, object file or static library | a build with any of those |
//!
//! Nothing here needs a GPU or a runtime.
//!
//! ```no_run
//! use hsa_backend::code_object::Bundles;
//!
//! let file = std::fs::read("libkernels.so")?;
//! for bundle in Bundles::new(&file)? {
//!     for kernel in &bundle?.select("gfx942")?.metadata()?.kernels {
//!         println!("{} uses {} registers", kernel.demangled_name(), kernel.vgpr_count);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Time and memory grow in line with the file. So its parts may not overlap, and its compressed
//! bundles may together expand to at most 256 MiB plus 256 times its size.

mod bounds;
mod bundle;
mod container;
pub(crate) mod demangle;
mod elf;
mod error;
mod format;
mod kernel;
mod metadata;
mod selection;
mod target;

use std::fmt;
use std::sync::Arc;

pub use bundle::{Bundle, Bundles, Entry};
pub(crate) use elf::Variable;
pub use error::CodeObjectError;
pub use kernel::KernelInfo;
pub(crate) use kernel::KernelRole;
pub use metadata::Metadata;
pub(crate) use selection::Selection;
pub use target::Target;

/// The compiled kernels for one target: an ELF file and what its metadata says. Clones share it.
#[derive(Clone)]
pub struct CodeObject {
    bytes: Arc<[u8]>,
    metadata: Arc<Metadata>,
}

impl CodeObject {
    /// Reads every code object in `file`. There is at least one.
    ///
    /// Beside them may be entries for SPIR-V or for other makers' devices, which only [`Bundles`]
    /// shows. That also suits a large library better, since it copies nothing.
    pub fn parse(file: &[u8]) -> Result<Vec<Self>, CodeObjectError> {
        let mut all = Vec::new();
        let mut why_none = CodeObjectError::EmptyBundle;
        for bundle in Bundles::new(file)? {
            for entry in bundle?.entries() {
                match entry.to_code_object() {
                    Ok(code) => all.push(code),
                    Err(CodeObjectError::OtherDevice) => {}
                    Err(CodeObjectError::SpirV) => why_none = CodeObjectError::SpirV,
                    Err(error) => return Err(error),
                }
            }
        }
        if all.is_empty() { Err(why_none) } else { Ok(all) }
    }

    /// Reads the one code object in `file` that runs on `isa`, as [`Bundle::select`] chooses it.
    ///
    /// It is an error if several bundles have one.
    pub fn select(file: &[u8], isa: &str) -> Result<Self, CodeObjectError> {
        match Selection::new(file, isa, &[])?.code.as_slice() {
            [only] => Ok(only.clone()),
            several => Err(CodeObjectError::SeveralBundles { count: several.len() }),
        }
    }

    /// The bare ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What it was built for.
    pub fn target(&self) -> &Target {
        &self.metadata.target
    }

    /// The version of its format.
    pub fn version(&self) -> Version {
        self.metadata.version
    }

    /// Its kernels, in the order of the metadata.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.metadata.kernels
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Option<&KernelInfo> {
        self.kernels().iter().find(|kernel| kernel.name == name)
    }

    /// The global variables that it exports.
    pub(crate) fn variables(&self) -> Result<Vec<Variable>, CodeObjectError> {
        elf::variables(&self.bytes)
    }

    /// The memory that a loader gives it: all from address 0 to its last segment's end.
    pub(crate) fn loaded_size(&self) -> u64 {
        self.metadata.loaded_size
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeObject")
            .field("target", self.target())
            .field("version", &self.version())
            .field("kernels", &self.kernels())
            .finish_non_exhaustive()
    }
}

/// A version of the code object format. It is displayed as a bare number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// The first with kernel descriptors and MessagePack metadata.
    V3 = 3,
    /// Lets code suit either setting of a feature.
    V4 = 4,
    /// Passes the grid in hidden arguments.
    V5 = 5,
    /// Adds generic targets.
    V6 = 6,
}

impl Version {
    /// The number that `-mcode-object-version` takes.
    pub const fn number(self) -> u32 {
        self as u32
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}
