//! Reading AMDGPU code objects, versions 3 to 6, bare or in a clang offload bundle.
//!
//! Nothing here needs a GPU or a runtime.
//!
//! ```no_run
//! use hsa_backend::code_object::CodeObject;
//!
//! let file = std::fs::read("kernels.hsaco")?;
//! let code = CodeObject::select(&file, "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-")?;
//! for kernel in code.kernels() {
//!     println!("{} takes {} bytes of arguments", kernel.name, kernel.kernarg_size);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod elf;
mod error;
mod kernel;
mod metadata;
mod target;

use std::fmt;
use std::sync::Arc;

pub use error::CodeObjectError;
pub use kernel::KernelInfo;
pub use target::Target;

/// The compiled kernels for one target: an ELF file and what its metadata says. Clones share it.
#[derive(Clone)]
pub struct CodeObject(Arc<Parsed>);

struct Parsed {
    bytes: Box<[u8]>,
    target: Target,
    version: Version,
    kernels: Vec<KernelInfo>,
}

impl CodeObject {
    /// Reads a bare code object, or every AMD GPU entry of an offload bundle. There is at least one.
    pub fn parse(file: &[u8]) -> Result<Vec<Self>, CodeObjectError> {
        bundle::unpack(file)?.into_iter().map(Self::from_elf).collect()
    }

    /// Reads the code object in `file` that runs on `isa`, a name such as
    /// `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-` or just `gfx942`.
    ///
    /// If several do, one built for that very processor wins over a generic one, and then the one
    /// that fixes more features.
    pub fn select(file: &[u8], isa: &str) -> Result<Self, CodeObjectError> {
        let all = Self::parse(file)?;
        let best = all.iter().filter(|code| code.target().runs_on(isa));
        best.max_by_key(|code| code.target().specificity()).cloned().ok_or_else(|| {
            CodeObjectError::WrongTarget {
                isa: isa.to_owned(),
                built_for: all.iter().map(|code| code.target().clone()).collect(),
            }
        })
    }

    fn from_elf(bytes: &[u8]) -> Result<Self, CodeObjectError> {
        let elf = elf::Elf::parse(bytes)?;
        let (mut stated_target, mut kernels) = (None, Vec::new());
        // The linker leaves one note for each object file that went in.
        for note in &elf.metadata {
            let metadata = metadata::Metadata::parse(note)?;
            stated_target = stated_target.or(metadata.target);
            for kernel in metadata.kernels {
                kernels.push(kernel.into_info(&elf.function_sizes)?);
            }
        }
        let target = match stated_target {
            Some(name) => Target::new(name),
            None => Target::from_elf_flags(elf.flags, elf.version)?,
        };
        Ok(Self(Arc::new(Parsed { bytes: bytes.into(), target, version: elf.version, kernels })))
    }

    /// The bare ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// What it was built for.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// The version of its format.
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// Its kernels, in the order of the metadata.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.0.kernels
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Option<&KernelInfo> {
        self.kernels().iter().find(|kernel| kernel.name == name)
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
