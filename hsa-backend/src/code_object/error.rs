use std::fmt::Display;

use super::Target;

/// Why a file gave no code object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeObjectError {
    /// The file is of some other kind.
    #[error("not a code object: it is neither an ELF file nor a clang offload bundle")]
    UnknownFormat,
    /// The file holds HSAIL.
    #[error(
        "this is a BRIG (HSAIL) module, and ROCm no longer has a finalizer for it; \
         compile the source with clang for amdgcn-amd-amdhsa"
    )]
    Brig,
    /// The file is a compressed offload bundle.
    #[error(
        "this offload bundle is compressed; build with --no-offload-compress, \
         or unpack it with clang-offload-bundler --unbundle"
    )]
    CompressedBundle,
    /// The file is an offload bundle with nothing for an AMD GPU.
    #[error("this offload bundle has no entry for amdgcn-amd-amdhsa")]
    EmptyBundle,
    /// The file is ELF for another machine or for another AMDGPU runtime.
    #[error(
        "this ELF file is not for amdgcn-amd-amdhsa (machine {machine}, OS ABI {os_abi}); \
         hipcc writes a code object when given --genco"
    )]
    ForeignElf {
        /// The header's `e_machine`.
        machine: u16,
        /// The header's `EI_OSABI`.
        os_abi: u8,
    },
    /// The file is a relocatable object, which no runtime loads.
    #[error("this object file is not linked yet; link it with ld.lld -shared")]
    NotLinked,
    /// The format is too old or too new.
    #[error(
        "code object version {version} is not supported, only 3 to 6; \
         rebuild with -mcode-object-version=5"
    )]
    UnsupportedVersion {
        /// The file's version.
        version: u32,
    },
    /// The file ends early.
    #[error("the file is truncated: it has {length} bytes but needs at least {needed}")]
    Truncated {
        /// Its length.
        length: u64,
        /// The end of the first part that is missing.
        needed: u64,
    },
    /// The file contradicts its format.
    #[error("the code object is malformed: {reason}")]
    Malformed {
        /// What is wrong.
        reason: String,
    },
    /// Nothing in the file runs on the agent.
    #[error("the code was built for {}, but the agent is {isa}", list(built_for))]
    WrongTarget {
        /// The agent's ISA.
        isa: String,
        /// What the file offers.
        built_for: Vec<Target>,
    },
}

impl CodeObjectError {
    pub(super) fn malformed(reason: impl Display) -> Self {
        Self::Malformed { reason: reason.to_string() }
    }
}

fn list(targets: &[Target]) -> String {
    targets.iter().map(Target::as_str).collect::<Vec<_>>().join(" and ")
}

/// The part of `file` that one of its headers points to.
pub(super) fn part(file: &[u8], offset: u64, size: u64) -> Result<&[u8], CodeObjectError> {
    let (length, needed) = (file.len() as u64, offset.saturating_add(size));
    if needed > length {
        return Err(CodeObjectError::Truncated { length, needed });
    }
    Ok(&file[offset as usize..needed as usize])
}
